"""Input topic failures: truncation, expiry, open transactions, recreation and malformed records."""

import json
from itertools import islice

import pytest

from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.records import encode_keyed_records, generate_messages
from tests.support.registry import run_registry


def get_offsets(labels):
    return [label["offset"] for label in labels]


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("refilled", [0, 4, 10, 25])
def test_log_truncation_causes_no_duplicate_or_skipped_labels(memory, find_log_entries, is_running, refilled):
    instance = memory.create_input().produce_messages(310).start_instance()
    memory.wait_until_drained()
    instance.suspend() if is_running else instance.stop()
    memory.get_log("in").truncate_tail(10)
    memory.produce_messages(refilled)
    instance.suspend(False)
    instance = instance if is_running else memory.start_instance()
    memory.clock.sleep(5)
    memory.produce_messages(20).wait_until_drained()

    labels = memory.read_labels()
    assert get_offsets(labels) == [*range(310), *range(300, 320 + refilled)]
    assert (
        len({label["id"] for label in labels})
        == memory.read_summary()["progress"]["learned"]
        == memory.produced_count
    )
    assert instance.get_metric("truncated_messages_total") == 10
    assert [entry.offset for entry in find_log_entries("the broker truncated records")] == [300]


def test_leader_change_on_compacted_input_is_not_truncation(memory):
    memory.create_input().run_once(100)
    memory.get_log("in").leader_epoch += 1
    memory.produce_messages(100).get_log("in").compact()
    instance = memory.start_instance()
    memory.wait_until_drained()
    assert get_offsets(memory.read_labels()[100:]) == [
        record.offset for record in memory.kafka.read_records("in")
    ]
    assert instance.get_metric("truncated_messages_total") == 0


def test_resumes_from_backup_after_group_offsets_expire(memory):
    memory.create_input(3).run_once(200)
    memory.kafka.groups[memory.group].offsets.clear()
    memory.produce_messages(100).start_instance()
    assert len(audit_deployment(memory)) == 300


def test_expired_records_are_reported_once_and_rewound_ones_not_learned_again(memory, find_log_entries):
    memory.create_input().run_once(60)
    memory.produce_messages(90).kafka.delete_records("in", 0, before=100)
    assert memory.run_once(0).get_metric("expired_messages_total") == 40
    assert get_offsets(memory.read_labels()) == [*range(60), *range(100, 150)]

    offsets = memory.kafka.groups[memory.group].offsets
    offsets |= {partition: commit._replace(offset=120, metadata="") for partition, commit in offsets.items()}
    memory.run_once(10)
    assert [entry.gap for entry in find_log_entries("retention deleted")] == [40]
    assert [entry.records for entry in find_log_entries("not learned again")] == [30]
    assert get_offsets(memory.read_labels()[110:]) == [*range(120, 160)]
    assert memory.read_summary()["progress"]["learned"] == 120


def test_open_transaction_is_reported_and_blocks_only_its_partition(memory, find_log_entries):
    instance = (
        memory.create_input(2)
        .produce_messages(20, partition=0, transactional_id="theirs")
        .produce_messages(30, partition=1)
        .start_instance()
    )
    memory.wait_until(
        lambda: instance.get_metric("blocked_seconds", topic="in", partition="0") > 60, "blocked_seconds > 60"
    )
    assert [(entry.partition, entry.offset) for entry in find_log_entries("input partition is blocked")] == [
        (0, 0)
    ]
    assert len(memory.read_labels()) == 30

    memory.get_log("in").append_marker("theirs", is_committed=True)
    assert len(audit_deployment(memory)) == 50
    memory.wait_until(lambda: not instance.get_metric("blocked_seconds"), "blocked_seconds to return to 0")


def test_handles_input_created_late_expanded_and_recreated(memory, find_log_entries):
    instance = memory.start_instance()
    memory.clock.sleep(100)
    assert find_log_entries("waiting for the input topic")
    assert not instance.health.get_stalled_loops()
    memory.create_input().produce_messages(50).wait_until_drained()
    memory.kafka.add_partitions("in")
    assert {label["partition"] for label in audit_deployment(memory.produce_messages(50))} == {0, 1}

    instance.suspend()
    memory.kafka.delete_topic("in")
    memory.create_input(2).produce_messages(400)
    instance.suspend(False)
    memory.wait_until_drained()
    assert len(memory.read_labels()) == memory.read_summary()["progress"]["learned"] == 500


def test_distributes_inputs_and_missing_input_blocks_none(memory):
    memory.inputs = [f"in{number}" for number in range(6)]
    memory.settings["input_topic"] = (*memory.inputs, "late")
    for topic in memory.create_input().inputs:
        memory.produce_messages(30, topic)
    instances = [memory.start_instance() for _ in range(2)]
    assert {label["topic"] for label in audit_deployment(memory)} == set(memory.inputs)
    assert all(instance.get_metric("messages_total") for instance in instances)

    memory.inputs.append("late")
    assert len(audit_deployment(memory.create_input().produce_messages(30, "late"))) == 210


def test_validated_formats_persist_for_instances_with_different_inputs(memory):
    memory.inputs = ["in", "plain"]
    memory.create_input().produce_messages(30).kafka.write_records(
        "plain", [(None, b"river flood town")] * 30
    )
    instance_settings = [{"input_topic": ("in",)}, {"input_topic": ("plain",), "format": "text"}]
    instances = [memory.start_instance(**settings) for settings in instance_settings]
    memory.wait_until_drained()
    for instance in instances:
        assert instance.get_metric("aborted_transactions_total") <= 1, "fencing must not repeat"
        instance.stop()

    for topic, settings in zip(memory.inputs, instance_settings, strict=True):
        memory.kafka.write_records(topic, [(None, b"\xff")] * 500)
        memory.start_instance(**settings)
    assert len(audit_deployment(memory)) == 60


def test_wrong_format_exits_without_dead_letters(memory):
    exit_message = (
        memory.create_input(3).produce_messages(300).start_instance(text_field="body").get_exit_message()
    )
    assert "'text'" in exit_message
    assert "--text-field" in exit_message
    assert not memory.kafka.read_records(memory.get_topic_name("dead-letter"))
    memory.start_instance()
    assert len(audit_deployment(memory)) == 300


def test_wrong_time_field_does_not_log_message_text(memory, caplog):
    memory.create_input().kafka.write_records("in", [(None, b'{"text": "zebra crossing closed"}')] * 300)
    exit_message = memory.start_instance(time_field="text").get_exit_message()
    assert "time" in exit_message
    assert "zebra" not in exit_message + repr([vars(entry) for entry in caplog.records])


def test_late_and_outlier_timestamps_are_labelled_without_eviction(memory):
    messages = list(islice(generate_messages(), 3000))
    messages[1500]["time"] = messages[-1]["time"] = "3000-01-01T00:00:00Z"
    messages[2000]["time"] = "1971-01-01T00:00:00Z"
    messages[2100:2600] = messages[2100:2600][::-1]
    memory.create_input(3).kafka.write_records("in", encode_keyed_records(messages))
    memory.start_instance(window_min_messages=100)

    assert sum(label["time"].startswith("3000") for label in audit_deployment(memory)) == 2
    assert memory.read_summary()["window"]["messages"] == 3000


def test_sparse_backlog_uses_one_model_per_story(memory):
    stories = [
        "river floods the old town",
        "votes counted in the election",
        "cup final goes to penalties",
    ] * 2
    rows = [
        {"text": f"{story} {number}", "time": 1_600_000_000 + weeks * 14 * 86_400 + number}
        for weeks, story in enumerate(stories)
        for number in range(40)
    ]
    memory.create_input().kafka.write_records("in", encode_keyed_records(rows))
    memory.start_instance()
    labels = audit_deployment(memory)
    assert len({label["model"] for label in labels}) == len(stories)
    assert None not in [label["cluster_id"] for label in labels[:80]]


def make_vector_records(length, count):
    rows = [{"text": "river flood town", "vector": [1.0 + n] * length} for n in range(count)]
    return [(None, json.dumps(row).encode()) for row in rows]


def test_a_tombstone_may_come_before_the_first_vector(memory):
    memory.settings["vector_field"] = "vector"
    memory.create_input().kafka.write_records("in", [(b"gone", None)], partition=0)
    memory.start_instance().wait_until_ready()
    memory.clock.sleep(10)

    memory.kafka.write_records("in", make_vector_records(4, 20), partition=0)

    memory.wait_until(lambda: len(memory.read_labels()) == 20, "labels")


def test_instances_and_restarts_agree_on_the_length_of_vectors(memory):
    memory.settings["vector_field"] = "vector"
    kafka = memory.create_input(2).kafka
    kafka.write_records("in", make_vector_records(3, 1), partition=0)
    instances = [memory.start_instance().wait_until_ready() for _ in range(2)]
    memory.clock.sleep(5)
    assert not memory.read_labels(), "one record must not determine the vector length"
    kafka.write_records("in", make_vector_records(8, 20), partition=0)
    kafka.write_records("in", make_vector_records(5, 20), partition=1)
    assert len(audit_deployment(memory)) == 20

    for instance in instances:
        instance.stop()
    kafka.write_records("in", make_vector_records(3, 50), partition=0)
    restarted_instance = memory.start_instance()
    assert len(audit_deployment(memory)) == 20

    restarted_instance.stop()
    kafka.write_records("in", make_vector_records(3, 50), partition=0)
    memory.start_instance(vector_length=3)
    assert len(audit_deployment(memory)) == 70


def test_waits_for_unavailable_schema_registry(memory, find_log_entries):
    with run_registry() as registry:
        serialize = registry.create_serializer("avro")
        records = [(None, serialize({"id": str(n), "text": "river flood town"})) for n in range(300)]
        memory.create_input().kafka.write_records("in", records)
        registry.status = 503
        instance = memory.start_instance(schema_registry_url=registry.url)

        memory.clock.sleep(10)
        assert len(find_log_entries("waiting for the schema registry")) == 1
        assert instance.get_metric("lag_messages") == 300
        memory.clock.sleep(190)
        assert (list(instance.health.get_stalled_loops()), instance.health.get_hung_loops()) == (
            ["labeller"],
            {},
        )
        registry.status = None

        assert len(audit_deployment(memory)) == 300
    assert instance.get_metric("rebalances_total") == 1


def test_dead_letters_multi_tweet_page_and_labels_single_tweet_page(memory):
    pages = [{"data": [{"id": str(n), "text": "river flood town"} for n in range(count)]} for count in (1, 3)]
    memory.create_input().kafka.write_records("in", [(None, json.dumps(page).encode()) for page in pages])
    memory.start_instance(format="twitter-v2")
    assert len(audit_deployment(memory)) == 1
    [letter] = memory.kafka.read_records(memory.get_topic_name("dead-letter"))
    assert dict(letter.headers)["stream-trtd.reason"] == b"many_posts"


def test_holds_records_while_registry_replica_lags(memory, monkeypatch):
    monkeypatch.setattr("stream_trtd.decoding.schema_registry.deserializer.monotonic", memory.clock.now)
    with run_registry() as registry:
        serialize = registry.create_serializer("avro")
        records = [(None, serialize({"id": str(n), "text": "river flood town"})) for n in range(50)]
        memory.create_input().kafka.write_records("in", records)
        schemas, registry.schemas = registry.schemas, []
        memory.start_instance(schema_registry_url=registry.url)
        memory.clock.sleep(10)
        registry.schemas = schemas
        assert len(audit_deployment(memory)) == 50


def test_logs_copy_field_that_no_record_has(memory, find_log_entries):
    memory.create_input().produce_messages(300).start_instance(copy_fields=("text", "absent"))
    memory.wait_until_drained()
    [entry] = find_log_entries("a configured field is empty")
    assert ("'absent'" in entry.cause, "'text'" in entry.cause) == (True, False)
