"""Contract tests of transactions, on both client libraries and the in-memory cluster."""

import os
import time
from contextlib import ExitStack, suppress

import pytest
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient
from kafka.record import MemoryRecords

from stream_trtd.kafka.clients.interface import ClientError, FencedError, RefusedError
from tests.kafka.clients.harness import ClientHarness


def begin_and_send(producer, topic, *values):
    producer.begin()
    producer.send(topic, [b"key"] * len(values), values)
    producer.flush()


def commit_with_offsets(producer, offsets, assignment):
    producer.send_offsets(offsets, assignment)
    producer.commit()


def test_kafka_python_retries_a_request_whose_coordinator_is_unreachable(broker, unique_name, monkeypatch):
    await_ready, failures = KafkaNetClient.await_ready, []

    def fail_or_await_ready(*arguments, **options):
        if failures:
            raise failures.pop()
        return await_ready(*arguments, **options)

    monkeypatch.setattr(KafkaNetClient, "await_ready", fail_or_await_ready)
    with ExitStack() as stack:
        harness = ClientHarness(
            unique_name, stack, bootstrap_servers=broker.address, kafka_client="kafka-python"
        )
        harness.create_topic()
        producer = harness.create_transactional_producer()
        failures.append(KafkaConnectionError())
        begin_and_send(producer, harness.topic, b"1")
        producer.commit()
    assert not failures


def test_consumer_skips_aborted_records_and_markers(harness):
    harness.create_topic()
    producer = harness.create_transactional_producer()
    for value, end_transaction in [
        (b"1", producer.commit),
        (b"2", producer.abort),
        (b"3", producer.commit),
        (b"4", producer.abort),
    ]:
        begin_and_send(producer, harness.topic, value)
        end_transaction()
    harness.create_transactional_producer()
    consumer = harness.create_consumer()

    assert harness.read_values(consumer) == [b"1", b"3"]
    assert consumer.get_positions() == harness.key_by_partition({0: 8})


def test_read_uncommitted_consumer_returns_aborted_and_open_records(harness):
    harness.create_topic()
    producer = harness.create_transactional_producer()
    begin_and_send(producer, harness.topic, b"aborted")
    producer.abort()
    begin_and_send(producer, harness.topic, b"open")
    consumer = harness.close_at_teardown(harness.clients.create_consumer(read_uncommitted=True))
    consumer.seek(harness.key_by_partition({0: 0}))

    assert harness.read_values(consumer) == [b"aborted", b"open"]
    producer.abort()


def has_emptied_marker(broker, topic):
    for path in (broker.directory / "data" / f"{topic}-0").glob("*.log"):
        with suppress(FileNotFoundError):  # The log cleaner has just replaced the segment.
            batches = iter(MemoryRecords(path.read_bytes()).next_batch, None)
            if any(batch.is_control_batch and not list(batch) for batch in batches):
                return True
    return False


def test_consumer_skips_control_batch_emptied_by_compaction(broker_harness, broker):
    broker_harness.create_topic(cleanup_policy="compact", max_compaction_lag_ms="1", delete_retention_ms="0")
    begin_and_send(broker_harness.create_transactional_producer(), broker_harness.topic, b"aborted")
    broker_harness.create_transactional_producer()
    for _ in broker_harness.loop_until_timeout():
        broker_harness.write_records([b"kept"], [b"other"])
        if has_emptied_marker(broker, broker_harness.topic):
            break
        time.sleep(0.1)

    assert set(broker_harness.read_values()) == {b"kept"}


def test_open_transaction_is_invisible_but_advances_high_watermark(harness):
    harness.create_topic()
    producer, consumer = harness.create_transactional_producer(), harness.create_consumer()
    begin_and_send(producer, harness.topic, b"a", b"b")

    assert consumer.poll(0.3, 10) == []
    assert harness.admin.get_partition_offsets(harness.topic) == harness.key_by_partition({0: (0, 0, 2)})
    producer.commit()
    assert harness.read_values(consumer) == [b"a", b"b"]


@pytest.mark.parametrize("writes_more", [False, True])
def test_new_producer_fences_old_with_same_transactional_id(harness, writes_more):
    harness.create_topic()
    old_producer = harness.create_transactional_producer()
    begin_and_send(old_producer, harness.topic, b"zombie")
    new_producer = harness.create_transactional_producer()

    def use_fenced_producer():
        if writes_more:
            old_producer.send(harness.topic, [b"key"], [b"more"])
        old_producer.commit()

    with pytest.raises(FencedError):
        use_fenced_producer()

    begin_and_send(new_producer, harness.topic, b"heir")
    new_producer.commit()
    assert harness.read_values() == [b"heir"]


def test_flush_raises_fenced_error(harness):
    harness.create_topic(2)
    old_producer = harness.create_transactional_producer()
    old_producer.begin()
    harness.create_transactional_producer()

    def use_fenced_producer():
        old_producer.send(harness.topic, [b"%d" % number for number in range(50)], [b"zombie"] * 50)
        old_producer.flush()

    with pytest.raises(FencedError):
        use_fenced_producer()


def test_offsets_are_committed_with_their_transaction_or_not_at_all(harness):
    harness.create_topic(2)
    member, producer = harness.join_group(), harness.create_transactional_producer()
    assert member.get_committed_offsets(harness.make_partitions(0, 1)) == {}

    producer.begin()
    commit_with_offsets(producer, harness.make_commits({0: 5}), member.get_assignment())
    producer.begin()
    producer.send_offsets(harness.make_commits({0: 9, 1: 9}), member.get_assignment())
    producer.abort()

    assert (
        member.get_committed_offsets(harness.make_partitions(0, 1))
        == harness.admin.get_committed_offsets(harness.topic, harness.make_partitions(0, 1))
        == harness.make_commits({0: 5})
    )


def test_committed_waits_for_an_open_transaction(harness):
    harness.create_topic()
    member, producer = harness.join_group(), harness.create_transactional_producer()
    producer.begin()
    producer.send_offsets(harness.make_commits({0: 7}), member.get_assignment())

    results = []
    harness.run_in_background(
        lambda: results.append(member.get_committed_offsets(harness.make_partitions(0)))
    )
    harness.clock.sleep(0.3)
    assert not results
    assert harness.admin.get_committed_offsets(harness.topic, harness.make_partitions(0)) == {}, (
        "an admin client does not wait"
    )
    producer.commit()
    next(_ for _ in harness.loop_until_timeout() if harness.clock.sleep(0.02) or results)
    assert results == [harness.make_commits({0: 7})]


def test_a_stale_assignment_cannot_commit(harness):
    harness.create_topic(2)
    first, producer = harness.join_group(), harness.create_transactional_producer()
    stale_assignment = first.get_assignment()
    harness.wait_for_assignments({first: {0}, harness.create_group_consumer("b"): {1}})
    begin_and_send(producer, harness.topic, b"late")

    with pytest.raises(FencedError):
        commit_with_offsets(producer, harness.make_commits({1: 5}), stale_assignment)

    producer.abort()
    assert first.get_committed_offsets(harness.make_partitions(0, 1)) == {}
    assert harness.read_all() == []


# kafka-python does not report the cause if it splits a batch during a flush.
@pytest.mark.parametrize(("batch_bytes", "error"), [(900, RefusedError), (9000, (RefusedError, ClientError))])
def test_oversized_record_fails_commit(harness, batch_bytes, error):
    harness.create_topic(max_message_bytes="1000")
    producer = harness.create_transactional_producer(batch_bytes=batch_bytes)
    producer.begin()
    producer.send(harness.topic, [b"a", b"b"], [b"fits", os.urandom(2000)])

    with pytest.raises(error):
        producer.commit()

    producer.abort()
    assert harness.read_values() == []


def test_batches_respect_batch_bytes(harness):
    harness.create_topic(max_message_bytes="5000")
    values = [os.urandom(100) for _ in range(500)]
    producer = harness.create_transactional_producer(batch_bytes=5000, compress=False)
    begin_and_send(producer, harness.topic, *values)
    producer.commit()
    assert harness.read_values() == values
