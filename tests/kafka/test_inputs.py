"""Input edge cases on a real broker: codecs, tombstones, transactions, large records and retention."""

import json
import os
import random
from collections import Counter
from itertools import islice

import pytest

from tests.support.deployment.audit import audit_deployment, get_dead_letter_position
from tests.support.deployment.instance import wait_until
from tests.support.deployment.records import encode_keyed_records


def test_handles_all_codecs_tombstones_and_aborted_transactions(deployment, library):
    kafka = deployment.create_input().kafka
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        deployment.produce_messages(200, producer=kafka.create_producer({"compression.type": codec}))
    kafka.write_records(deployment.input, [(b"gone%d" % n, None) for n in range(7)])
    producer = kafka.create_producer({"transactional.id": deployment.input})
    producer.init_transactions(60)
    for end_transaction in (producer.commit_transaction, producer.abort_transaction) * 2:
        producer.begin_transaction()
        deployment.produce_messages(200, producer=producer)
        end_transaction()
    producer.begin_transaction()
    deployment.produce_messages(300, producer=producer, partition=0)
    deployment.produce_messages(100, partition=1)
    instance = deployment.start_instance("--kafka-client", library)

    assert len(audit_deployment(deployment)) == 800 + 400 + 100, (
        "an open transaction must block only its own partition"
    )
    producer.commit_transaction()
    assert len(audit_deployment(deployment)) == 1600
    assert instance.get_metric("messages_total", outcome="skipped", reason="tombstone") == 7
    wait_until(lambda: instance.get_metric("lag_messages") == 0, "markers not to count as lag")


def test_dead_letters_preserve_records_and_truncate_oversized_ones(deployment, library):
    kafka = deployment.create_input(1, {"max.message.bytes": 20_000_000}).kafka
    oversized_value, large_json = (
        os.urandom(10_000_000),
        json.dumps({"text": "wide", "more": os.urandom(600_000).hex()}).encode(),
    )
    kafka.write_records(deployment.input, [(b"key", b"\xff\x00")], headers=[("trace", b"\x01")])
    kafka.write_records(
        deployment.input,
        [(None, b""), (b"huge", oversized_value), (b"wide", large_json), (None, b'{"text": "no id"}')],
    )
    deployment.start_instance(
        "--kafka-client", library, "--copy-fields", "*", "--max-record-bytes", "2000000"
    )

    [label] = audit_deployment(deployment, learned=2)

    assert (label["id"], label["input"]) == (f"{deployment.input}:0:4", {"text": "no id"})
    dead_letters = kafka.read_records(deployment.get_topic_name("dead-letter"))
    assert [get_dead_letter_position(record) for record in dead_letters] == [
        (deployment.input, 0, offset) for offset in range(4)
    ]
    binary_record, empty_record, truncated_record, large_record = dead_letters
    assert (binary_record.key, binary_record.value, binary_record.headers[0]) == (
        b"key",
        b"\xff\x00",
        ("trace", b"\x01"),
    )
    assert (empty_record.key, empty_record.value) == (None, b"")
    assert len(truncated_record.value) > 1_000_000
    assert oversized_value.startswith(truncated_record.value)
    assert dict(truncated_record.headers)["stream-trtd.truncated-from"] == b"10000004"
    assert (large_record.value, dict(large_record.headers)["stream-trtd.reason"]) == (
        large_json,
        b"too_large",
    )


def test_multiple_input_topics_resume_after_group_deletion(deployment):
    kafka, second_topic = deployment.create_input(1).kafka, f"{deployment.input}2"
    kafka.create_topic(second_topic)
    for round_number, client in enumerate(("kafka-python", "confluent-kafka"), 1):
        deployment.produce_messages(100)
        kafka.write_records(second_topic, encode_keyed_records(islice(deployment.stream, 100)))
        instance = deployment.start_instance("--input-topic", second_topic, "--kafka-client", client)
        wait_until(
            lambda instance=instance: instance.get_metric("messages_total") >= 200, "both topics' labels"
        )
        instance.stop()
        kafka.admin.delete_consumer_groups([deployment.group])[deployment.group].result()
        assert Counter(label["topic"] for label in deployment.read_labels()) == dict.fromkeys(
            (deployment.input, second_topic), 100 * round_number
        )


@pytest.mark.long
@pytest.mark.parametrize(("count", "size"), [(120_000, 8000), (3000, 900_000)])
def test_a_compressible_backlog_stays_under_a_gigabyte(deployment, library, count, size):
    kafka, text = deployment.create_input().kafka, "river floods the old town again " * (size // 32)
    producer = kafka.create_producer({"compression.type": "zstd", "linger.ms": 200})
    for first_id in range(0, count, step := count // 30):
        rows = (
            {"id": number, "text": f"{number % 97} {text}"} for number in range(first_id, first_id + step)
        )
        kafka.write_records(deployment.input, encode_keyed_records(rows), producer=producer)
    instance = deployment.start_instance("--kafka-client", library)

    wait_until(lambda: instance.get_metric("messages_total") == count, "the labels", 280)

    print(f"\n{library}, {count:,} of {size:,} bytes: {instance.peak_megabytes} MB")
    assert instance.peak_megabytes < 1000


@pytest.mark.long
def test_distinct_random_tokens_stay_under_a_gigabyte(deployment):
    rng, kafka = random.Random(0), deployment.create_input().kafka
    letters = bytes(ord("a") + number % 26 for number in range(256))
    texts = (b" ".join(rng.randbytes(7).translate(letters) for _ in range(200)) for _ in range(30_000))
    kafka.write_records(deployment.input, encode_keyed_records({"text": text.decode()} for text in texts))
    instance = deployment.start_instance()

    wait_until(lambda: instance.get_metric("messages_total") == 30_000, "the labels", 280)

    print(f"\nrandom tokens: {instance.peak_megabytes} MB")
    assert instance.peak_megabytes < 1000


@pytest.mark.long
def test_recovers_from_retention_gap_and_recreated_input_topic(deployment, library):
    deployment.create_input(1).produce_messages(600)
    deployment.flags = ["--kafka-client", library, "--session-seconds", "30"]
    instance = deployment.start_instance()
    deployment.wait_until_drained()

    # The open transaction hides the records from the instance until after their deletion.
    producer = deployment.kafka.create_producer({"transactional.id": deployment.input})
    producer.init_transactions(60)
    producer.begin_transaction()
    deployment.produce_messages(900, producer=producer)
    deployment.kafka.delete_records(deployment.input, 0, before=1000)
    producer.commit_transaction()
    assert instance.wait_for_log_entry("retention deleted")["gap"] == 400
    deployment.wait_until_drained()

    instance.suspend()
    deployment.kafka.delete_topic(deployment.input)
    deployment.create_input(1).produce_messages(4000)
    instance.resume()
    wait_until(lambda: len(deployment.read_labels()) >= 1100 + 4000, "labels for the new topic")
    deployment.wait_until_drained()
    assert [label["offset"] for label in deployment.read_labels()[1100:]] == [*range(4000)]
