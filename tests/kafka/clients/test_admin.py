"""Contract tests of the admin client, on both client libraries and the in-memory cluster."""

import uuid
from types import SimpleNamespace

import pytest

from stream_trtd.kafka.clients.interface import RefusedError
from stream_trtd.kafka.clients.kafka_python.admin import KafkaPythonAdmin
from stream_trtd.kafka.clients.retrying_admin import format_topic_id


def test_create_topic_is_idempotent_and_applies_config(harness):
    assert harness.admin.describe_topic(harness.topic) is None
    harness.create_topic(3, cleanup_policy="compact")
    harness.create_topic(5)

    assert harness.admin.describe_topic(harness.topic).partition_count == 3
    assert harness.admin.get_partition_offsets(harness.topic) == harness.key_by_partition(
        dict.fromkeys(range(3), (0, 0, 0))
    )
    configuration = harness.admin.get_topic_config(harness.topic)
    assert configuration["cleanup.policy"] == "compact"
    assert configuration["retention.bytes"] == "-1"
    assert {"READ", "WRITE", "DESCRIBE_CONFIGS"} <= harness.admin.get_topic_permissions(harness.topic)


def test_recreated_topic_has_new_id(harness):
    harness.create_topic()
    original_metadata = harness.admin.describe_topic(harness.topic)
    harness.delete_topic()
    next(_ for _ in harness.loop_until_timeout() if harness.admin.describe_topic(harness.topic) is None)
    harness.create_topic()
    assert harness.admin.describe_topic(harness.topic).id != original_metadata.id


def test_validate_create_topic_raises_same_errors_without_creating(harness):
    harness.admin.validate_create_topic(harness.topic, 1, None, {})
    for create in (harness.admin.validate_create_topic, harness.admin.create_topic):
        with pytest.raises(RefusedError, match="replication factor"):
            create(harness.topic, 1, 3, {})
    assert harness.admin.describe_topic(harness.topic) is None


def test_an_unknown_group_has_no_members(harness):
    assert harness.admin.list_group_members(harness.topic) == []
    harness.create_topic()
    assert harness.admin.get_committed_offsets(harness.topic, harness.make_partitions(0)) == {}


def test_rejects_broker_without_topic_ids():
    """Before Kafka 2.8 the response has no topic_id field, which librdkafka reports as a zero UUID."""
    old_broker_admin = SimpleNamespace(
        describe_topics=lambda _: [{"error_code": 0, "name": "posts", "partitions": [{}]}]
    )
    for describe in (
        lambda: KafkaPythonAdmin(old_broker_admin).describe_topic("posts"),
        lambda: format_topic_id(uuid.UUID(int=0)),
    ):
        with pytest.raises(RefusedError, match=r"needs Kafka 2\.8"):
            describe()


def test_offsets_by_timestamp(harness):
    harness.create_topic(2)
    harness.write_records([b"early"] * 3, [b"key"] * 3)
    harness.clock.sleep(0.02)
    timestamp_ms = int(1000 * harness.clock.time())
    harness.write_records([b"late"], [b"key"])
    assert list(harness.admin.get_offsets_for_timestamp(harness.topic, timestamp_ms).values()) == [3]
    assert harness.admin.get_offsets_for_timestamp(harness.topic, timestamp_ms + 600_000) == {}
