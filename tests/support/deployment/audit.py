"""Verification of the daemon's delivery guarantees, from the contents of its topics alone."""

import json
from collections import Counter, defaultdict

TERMINAL_EVENTS = ("merged", "retired")


def audit_deployment(deployment, *, learned=None):
    """Wait until the input is processed, verify every guarantee, and return the labels.

    `learned` is the expected number of messages added to the window. It defaults to the number of labels.
    """
    deployment.wait_until_drained()
    kafka = deployment.kafka
    inputs = {
        (topic, input_record.partition, input_record.offset): input_record
        for topic in deployment.inputs
        for input_record in kafka.read_records(topic)
        if input_record.value is not None
    }
    outputs = kafka.read_records(deployment.output)
    labels = [json.loads(record.value) for record in outputs]
    check_exactly_once(inputs, labels, kafka.read_records(deployment.get_topic_name("dead-letter")))
    check_keys_and_order(inputs, outputs, labels)
    check_cluster_id_lifecycle(labels, deployment.read_events())
    assert deployment.read_summary()["progress"]["learned"] == (len(labels) if learned is None else learned)
    return labels


def get_label_position(label):
    return label["topic"], label["partition"], label["offset"]


def get_dead_letter_position(record):
    headers = dict(record.headers)
    return (
        headers["stream-trtd.topic"].decode(),
        int(headers["stream-trtd.partition"]),
        int(headers["stream-trtd.offset"]),
    )


def check_exactly_once(inputs, labels, dead_letters):
    output_counts = Counter([*map(get_label_position, labels), *map(get_dead_letter_position, dead_letters)])
    missing_positions, unexpected_positions = (
        inputs.keys() - output_counts.keys(),
        output_counts.keys() - inputs.keys(),
    )
    duplicate_positions = [position for position, count in output_counts.items() if count > 1]
    assert not missing_positions, (
        f"{len(missing_positions)} input records have no label or dead letter, "
        f"such as {min(missing_positions)}"
    )
    assert not duplicate_positions, (
        f"{len(duplicate_positions)} input records have duplicate outputs, such as {duplicate_positions[0]}"
    )
    assert not unexpected_positions, (
        f"{len(unexpected_positions)} outputs match no committed input record, "
        f"such as {min(unexpected_positions)}"
    )


def check_keys_and_order(inputs, outputs, labels):
    last_offsets = {}
    for record, label in zip(outputs, labels, strict=True):
        key = inputs[get_label_position(label)].key
        assert record.key == (label["id"].encode() if key is None else key)
        ordering_key = (record.key, label["topic"], label["partition"])
        assert label["offset"] > last_offsets.get(ordering_key, -1), f"{label} is out of order"
        last_offsets[ordering_key] = label["offset"]


def check_cluster_id_lifecycle(labels, events):
    """Check that each id is created and ended once, and labels use it only in between, by its latest name."""
    histories = defaultdict(list)
    for event in events:
        if event["event"] != "merged" or event["name"]:  # A nameless merge only redacts deleted posts' words.
            histories[event["cluster_id"]].append(event)
    for cluster_id, (first_event, *later_events) in histories.items():
        assert first_event["event"] in ("born", "split"), (
            f"first event of cluster {cluster_id} is {first_event}"
        )
        assert not any(event["event"] in ("born", "split") for event in later_events), (
            f"{cluster_id} created twice"
        )
        assert not any(event["event"] in TERMINAL_EVENTS for event in later_events[:-1]), (
            f"{cluster_id} active after its end"
        )
        assert all(event["merged_into"] in histories for event in later_events if event["event"] == "merged")
    id_references = {
        (label["cluster_id"], label["model"], label["name"])
        for label in labels
        if label["cluster_id"] is not None
    }
    for cluster_id, model, name in id_references:
        prior_events = [event for event in histories.get(cluster_id, ()) if event["model"] <= model]
        assert prior_events, f"model {model} used cluster {cluster_id} before its creation"
        assert prior_events[-1]["event"] not in TERMINAL_EVENTS, (
            f"model {model} used cluster {cluster_id} after its end"
        )
        assert prior_events[-1]["name"] == name, (
            f"model {model}: name {name!r} differs from event {prior_events[-1]}"
        )
