"""Contract tests of consumers and producers, on both client libraries and the in-memory cluster."""

import os
import random
import shutil
import subprocess

import pytest
from kafka import KafkaProducer
from kafka.partitioner.default import murmur2

from stream_trtd.kafka.clients.interface import MAX_RECORD_BYTES, OutOfRangeError, RefusedError


def make_numbered_values(count):
    return [b"%d" % number for number in range(count)]


def test_records_round_trip(harness):
    harness.create_topic()
    keys, values = [b"k", None, b"gone", b""], [b"\xff\x00", b"no key", None, b""]
    headers = [[("cause", b"x"), ("cause", b"y")], [], [], [("é", b"")]]
    start_ms = int(harness.clock.time() * 1000)
    harness.write_records(values, keys, headers)

    batches = harness.read_all()

    assert [key for batch in batches for key in batch.keys] == keys
    assert [value for batch in batches for value in batch.values] == values
    assert {batch.leader_epoch for batch in batches} == {0}
    assert [offset for batch in batches for offset in batch.offsets] == [0, 1, 2, 3]
    assert [list(batch.headers(i)) for batch in batches for i in range(len(batch.keys))] == headers
    assert all(
        start_ms <= timestamp <= harness.clock.time() * 1000
        for batch in batches
        for timestamp in batch.timestamps
    )


def test_a_null_header_value_is_accepted(harness):
    harness.create_topic()
    harness.write_records([b"v"], headers=[[("trace", None)]])
    ((name, value),) = harness.read_all()[0].headers(0)
    assert (name, value or b"") == ("trace", b"")


def test_a_header_name_that_is_not_utf8_does_not_block_its_partition(broker_harness, broker):
    if not shutil.which("kcat"):
        pytest.skip("kcat is missing: apt-get install kcat")
    broker_harness.create_topic()
    command = ["kcat", "-P", "-b", broker.address, "-t", broker_harness.topic, "-H", b"\xff=v"]
    subprocess.run(command, input=b"first\nsecond\n", check=True)

    batches = broker_harness.read_all()

    assert [value for batch in batches for value in batch.values] == [b"first", b"second"]
    assert list(batches[0].headers(0)) in ([], [("\ufffd", b"v")])


def test_partitioning_matches_java_murmur2_and_preserves_order(harness):
    harness.create_topic(7)
    rng = random.Random(1)
    keys = [rng.randbytes(rng.randrange(20)) for _ in range(2000)]
    harness.write_records(make_numbered_values(2000), keys)

    batches = harness.read_all()

    for partition in range(7):
        expected = [b"%d" % n for n, key in enumerate(keys) if (murmur2(key) & 0x7FFFFFFF) % 7 == partition]
        assert [
            value for batch in batches if batch.partition.number == partition for value in batch.values
        ] == expected


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_is_read(broker_harness, broker, codec):
    broker_harness.create_topic()
    values = [b"the same words again %d" % number for number in range(300)]
    with KafkaProducer(bootstrap_servers=broker.address, compression_type=codec, linger_ms=1000) as producer:
        for value in values:
            producer.send(broker_harness.topic, value)
    assert broker_harness.read_values() == values


def test_poll_respects_max_records_with_one_batch_per_partition(harness):
    harness.create_topic(3)
    harness.write_records(make_numbered_values(500), make_numbered_values(500))
    consumer, record_count = harness.create_consumer({0: 0, 1: 0, 2: 0}), 0
    for _ in harness.loop_until_timeout():
        batches = consumer.poll(1, 200)
        assert sum(len(batch.values) for batch in batches) <= 200
        assert len({batch.partition for batch in batches}) == len(batches)
        record_count += sum(len(batch.values) for batch in batches)
        if record_count == 500:
            break


def test_a_poll_does_not_wait_for_a_full_batch(harness):
    harness.create_topic()
    harness.write_records([b"only"])
    # Blocking for the whole poll timeout would exceed the test's timeout.
    assert harness.create_consumer().poll(3600, 1000)[0].values == [b"only"]


def test_poll_handles_multiple_partition_eof_events(harness):
    harness.create_topic()
    consumer = harness.create_consumer()
    for value in make_numbered_values(3):
        harness.write_records([value])
        harness.clock.sleep(0.1)
    assert harness.read_values(consumer) == make_numbered_values(3)


def test_seek_discards_prefetched_records(harness):
    harness.create_topic()
    harness.write_records(make_numbered_values(100))
    consumer = harness.create_consumer()
    assert consumer.poll(30, 10)[0].offsets[0] == 0
    consumer.seek(harness.key_by_partition({0: 3}))
    assert consumer.get_positions() == harness.key_by_partition({0: 3})
    assert harness.read_values(consumer) == make_numbered_values(100)[3:]


def test_deleted_offset_raises_out_of_range_without_reset(harness):
    harness.create_topic()
    harness.write_records(make_numbered_values(10))
    harness.delete_records(before=6)
    consumer = harness.create_consumer({0: 2})

    with pytest.raises(OutOfRangeError, match="no offset 2"):
        harness.read_values(consumer)

    assert consumer.poll(0.2, 10) == []
    assert harness.admin.get_partition_offsets(harness.topic) == harness.key_by_partition({0: (6, 10, 10)})
    consumer.seek(harness.key_by_partition({0: 6}))
    assert harness.read_values(consumer) == make_numbered_values(10)[6:]


def test_max_size_record_round_trips(harness):
    harness.create_topic(max_message_bytes=str(MAX_RECORD_BYTES + 1024))
    values = [b"before", os.urandom(MAX_RECORD_BYTES), b"after"]
    harness.write_records(values)
    assert harness.read_values() == values


def test_oversized_record_fails_flush(harness):
    harness.create_topic(max_message_bytes="1000")
    with pytest.raises(RefusedError, match=harness.topic):
        harness.write_records([os.urandom(2000)])


def test_poll_max_bytes_applies_to_decompressed_size(harness):
    harness.create_topic()
    producer = harness.create_transactional_producer(batch_bytes=900_000)
    producer.begin()
    producer.send(harness.topic, [None] * 1000, [b"again " * 2000] * 1000)
    producer.commit()
    consumer, counts = harness.create_consumer(), []
    for _ in harness.loop_until_timeout():
        counts += [len(batch.values) for batch in consumer.poll(0.05, 1000, max_bytes=100_000)]
        if sum(counts) == 1000:
            break
    assert max(counts) <= 60
