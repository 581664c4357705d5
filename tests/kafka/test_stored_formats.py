"""Every release must open the state that earlier ones stored."""

import json
from collections import Counter
from itertools import islice

import pytest

from stream_trtd.serialization.chunking import FORMAT_VERSION
from tests.support.deployment import snapshot
from tests.support.deployment.audit import TERMINAL_EVENTS
from tests.support.deployment.records import generate_messages
from tests.support.memory.clients import MemoryClients

FIELDS_ADDED_IN_FORMAT_3 = {"mostly_chatter": False}


def get_live_clusters(records_by_suffix):
    events = [json.loads(event) for event in records_by_suffix["clusters"].values()]
    return {event["cluster_id"]: event["name"] for event in events if event["event"] not in TERMINAL_EVENTS}


@pytest.fixture
def format_1_deployment(memory):
    """An in-memory deployment with the format 1 state that the first release stored."""
    memory.group, memory.produced_count = snapshot.GROUP_IDS[1], snapshot.MESSAGE_COUNT
    memory.settings["embedding"] = "builtin"
    snapshot.restore_snapshot(memory.create_input(2), snapshot.load_snapshot(1))
    return memory


def test_instances_that_start_together_on_format_1_label_only_with_a_migrated_model(format_1_deployment):
    old_model = format_1_deployment.read_summary()["model"]
    assert format_1_deployment.run_check()["stored state"].startswith(
        f"note: `run` would migrate it from format 1 to {FORMAT_VERSION}"
    )

    instances = [format_1_deployment.produce_messages(50).start_instance() for _ in range(3)]
    format_1_deployment.wait_until_drained()

    assert all(instance.is_running for instance in instances)
    assert min(label["model"] for label in format_1_deployment.read_labels()) > old_model
    assert format_1_deployment.read_summary()["format"] == FORMAT_VERSION
    for instance in instances:
        instance.stop()
    assert format_1_deployment.run_check()["stored state"].startswith(
        "ok: `run` would resume with 1,350 messages"
    )


def test_input_format_stays_confirmed_after_migration(format_1_deployment):
    format_1_deployment.kafka.write_records("in", [(None, b"not json")] * 500)
    format_1_deployment.start_instance()
    format_1_deployment.wait_until_drained()
    assert (
        len(format_1_deployment.kafka.read_records(format_1_deployment.get_topic_name("dead-letter"))) == 500
    )


def test_instance_exits_while_format_1_learner_is_running(format_1_deployment):
    clients = MemoryClients(format_1_deployment.kafka)
    format_1_deployment.kafka.create_topic(format_1_deployment.get_topic_name("evidence"))
    old_learner = clients.create_group_consumer(
        [format_1_deployment.get_topic_name("evidence")],
        f"{format_1_deployment.group}.learner",
        "stream-trtd-0",
        10,
    )
    summary, new_instance = (
        format_1_deployment.kafka.read_table(format_1_deployment.get_topic_name("model"))[b"summary"],
        format_1_deployment.produce_messages(50).start_instance(),
    )
    for _ in range(50):
        old_learner.poll(0.1, 1)
    assert new_instance.is_running, (
        "a summary written before the instance started may be stale, so it is ignored"
    )

    format_1_deployment.kafka.write_records(
        format_1_deployment.get_topic_name("model"), [(b"summary", summary)]
    )

    assert "earlier release, with format 1: stop every instance" in new_instance.get_exit_message()
    assert not format_1_deployment.read_labels()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_resumes_from_each_state_format(deployment, version):
    records_by_suffix = snapshot.load_snapshot(version)
    deployment.group = snapshot.GROUP_IDS[version]
    snapshot.restore_snapshot(deployment.create_input(1), records_by_suffix)
    for _ in range(snapshot.MESSAGE_COUNT):
        next(deployment.stream)
    stored_names = get_live_clusters(records_by_suffix)

    instance = deployment.start_instance().wait_until_ready()

    assert instance.wait_for_log_entry("now the learner")["window_messages"] == snapshot.MESSAGE_COUNT
    stored_window = json.loads(records_by_suffix["model"][b"summary"])["window"]
    assert deployment.read_summary()["window"] == FIELDS_ADDED_IN_FORMAT_3 | stored_window
    stories = json.loads(instance.http_get("page", "/api/overview")[1])["stories"]
    assert {story["id"]: story["name"] for story in stories if not story["retired"]} == stored_names
    deployment.produce_messages(100)
    deployment.wait_until_drained()
    labels = deployment.read_labels()
    messages = list(islice(generate_messages(), snapshot.MESSAGE_COUNT + 100))
    sizes = Counter(message["label"] for message in messages[: snapshot.MESSAGE_COUNT] if message["label"])
    live_story_message_ids = {message["id"] for message in messages if sizes[message["label"]] >= 5}
    has_stored_id = [
        label["cluster_id"] in stored_names for label in labels if label["id"] in live_story_message_ids
    ]
    assert sum(has_stored_id) >= 0.9 * len(has_stored_id) > 30
    assert deployment.read_summary()["progress"]["learned"] == snapshot.MESSAGE_COUNT + 100
