"""Contract tests of the group consumer, on both client libraries and the in-memory cluster."""

import pytest

from stream_trtd.kafka.clients.interface import OutOfRangeError

KEYS = [b"%d" % number for number in range(200)]


def test_partition_is_not_fetched_before_seek_or_while_paused(harness):
    harness.create_topic(2)
    harness.write_records(KEYS, KEYS)
    end_offsets = {
        partition: bounds.high_watermark
        for partition, bounds in harness.admin.get_partition_offsets(harness.topic).items()
    }
    member = harness.join_group()
    assert member.poll(0.2, 1000) == []

    member.seek(harness.key_by_partition({0: 0, 1: 0}))
    member.pause(harness.make_partitions(1))
    offsets = {0: [], 1: []}
    for paused_partitions, expected_partition in [([1], 0), ([0], 1)]:
        member.pause(harness.make_partitions(*paused_partitions))
        for _ in harness.loop_until_timeout():
            if batches := member.poll(0.05, 10):
                assert [batch.partition.number for batch in batches] == [expected_partition]
                offsets[expected_partition] += batches[0].offsets
                break
    member.pause([])
    for batch in harness.read_to_end(member):
        offsets[batch.partition.number] += batch.offsets

    assert offsets == {partition.number: list(range(end)) for partition, end in end_offsets.items()}
    assert member.get_high_watermarks() == member.get_positions() == end_offsets


def test_first_assignment_is_not_empty(harness):
    harness.create_topic(2)
    member = harness.create_group_consumer()
    for _ in harness.loop_until_timeout():
        member.poll(0, 1)
        if member.get_assignment():
            break
    assert member.get_assignment().partitions == harness.make_partitions(0, 1)


def test_consumer_recovers_from_offset_out_of_range(harness):
    harness.create_topic()
    harness.write_records(KEYS)
    member = harness.join_group()
    member.seek(harness.key_by_partition({0: 1000}))
    with pytest.raises(OutOfRangeError):
        next(_ for _ in harness.loop_until_timeout() if member.poll(0.05, 10))
    member.seek(harness.key_by_partition({0: 0}))
    assert harness.read_values(member) == KEYS


def test_rebalance_replaces_assignment_and_resets_positions(harness):
    harness.create_topic(3)
    harness.write_records(KEYS, KEYS)
    first = harness.create_group_consumer("m")
    harness.wait_for_assignments({first: {0, 1, 2}})
    first.seek(harness.key_by_partition({0: 0, 1: 0, 2: 0}))
    first.pause(harness.make_partitions(0, 1, 2))

    second = harness.create_group_consumer("a")
    harness.wait_for_assignments({second: {0, 1}, first: {2}})
    first.pause([])

    assert sorted(harness.admin.list_group_members(harness.topic)) == ["a", "m"]
    assert first.get_positions() == {}
    assert first.poll(0.2, 10) == []
    second.close()
    harness.wait_for_assignments({first: {0, 1, 2}})


def test_heartbeats_keep_assignment_between_polls(harness):
    harness.create_topic()
    member = harness.create_group_consumer(session_seconds=2)
    harness.wait_for_assignments({member: {0}})
    assignment, producer = member.get_assignment(), harness.create_transactional_producer()

    harness.clock.sleep(3)
    member.poll(0, 1)

    assert member.get_assignment() is assignment
    producer.begin()
    producer.send_offsets(harness.make_commits({0: 1}), assignment)
    producer.commit()


def test_both_libraries_share_a_group(broker_harness, make_harness, broker, library):
    pytest.importorskip("confluent_kafka", reason="confluent-kafka is missing: pip install -e '.[fast]'")
    broker_harness.create_topic(2)
    other_library = {"kafka-python": "confluent-kafka", "confluent-kafka": "kafka-python"}[library]
    other_harness = make_harness(broker.address, kafka_client=other_library)
    broker_harness.wait_for_assignments(
        {broker_harness.join_group(): {0}, other_harness.create_group_consumer("b"): {1}}
    )
    assert other_harness.admin.describe_topic(broker_harness.topic) == broker_harness.admin.describe_topic(
        broker_harness.topic
    )


def test_multiple_topics_are_assigned_evenly(harness):
    topics = [f"{harness.topic}-{number}" for number in range(3)]
    for topic in topics:
        harness.admin.create_topic(topic, 1, None, {})
    members = [harness.create_group_consumer(name, topics=topics) for name in "ab"]
    for _ in harness.loop_until_timeout():
        assignments = [(member.poll(0.02, 1), member.get_assignment())[1] for member in members]
        if all(assignments) and len(assignments[1].partitions) == 1 and len(assignments[0].partitions) == 2:
            break
    assert {partition.topic for assignment in assignments for partition in assignment.partitions} == set(
        topics
    )
