"""The producer of the learner's transactional id, which tags each record with its transaction.

A transaction is atomic, so a committed record with the same tag is evidence that a hanging one was committed.
"""

import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache, partial

from stream_trtd.kafka.clients.interface import (
    Admin,
    Assignment,
    CommittedOffset,
    HeaderLists,
    Headers,
    KafkaClients,
    Partition,
    Payloads,
    TransactionalProducer,
)
from stream_trtd.kafka.clients.reading import scan_offset_ranges
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.kafka.transactions.hanging import HangingTransactions, read_uncommitted_records

_TRANSACTION_HEADER = "stream-trtd.transaction"
"""Its value is PRODUCER/NUMBER: a random id of the producer, and the number of its transaction, from 1."""


def create_learner_producer(
    clients: KafkaClients, admin: Admin, topic_names: TopicNames, batch_bytes: int
) -> TransactionalProducer:
    """Fence the previous learner, resolve any transaction that it left hanging, and return a producer."""
    read_committed_numbers = cache(partial(_read_committed_numbers, clients, admin, topic_names))

    def has_commit_evidence(partition: Partition, offset: int) -> bool:
        records = next(read_uncommitted_records(clients, admin, partition, offset), None)
        producer_id, number = _parse_transaction_header(records.headers(0) if records else ())
        # A producer is discarded after any failure, so each transaction before a committed one is committed.
        return 0 < number <= read_committed_numbers().get(producer_id, 0)

    with ExitStack() as cleanup:
        producer = clients.create_transactional_producer(topic_names.learner_id, batch_bytes, True)
        cleanup.callback(producer.close)
        tombstone_topics = *topic_names.learner_topics, topic_names.edits
        topics = filter(admin.describe_topic, (*tombstone_topics, topic_names.trends))
        HangingTransactions(admin, topics, has_commit_evidence).resolve(producer, tombstone_topics)
        cleanup.pop_all()
    return _TaggingProducer(producer)


def _read_committed_numbers(clients: KafkaClients, admin: Admin, topic_names: TopicNames) -> dict[bytes, int]:
    """Return the highest transaction number of each producer id in the learner's committed records."""
    ranges = {
        partition: range(offsets.log_start, offsets.last_stable)
        for topic in filter(admin.describe_topic, topic_names.learner_topics)
        for partition, offsets in admin.get_partition_offsets(topic).items()
    }
    numbers: dict[bytes, int] = {}
    for records in scan_offset_ranges(clients, ranges):
        for row in range(len(records.offsets)):
            producer_id, number = _parse_transaction_header(records.headers(row))
            numbers[producer_id] = max(number, numbers.get(producer_id, 0))
    return numbers


def _parse_transaction_header(headers: Headers) -> tuple[bytes, int]:
    """Return the producer id and the transaction number, which is 0 if the header is missing."""
    producer_id, _, number = (dict(headers).get(_TRANSACTION_HEADER) or b"").partition(b"/")
    return producer_id, int(number) if number.isdigit() else 0


class _TaggingProducer:
    def __init__(self, producer: TransactionalProducer) -> None:
        self._producer, self._producer_id, self._transaction_number = producer, uuid.uuid4().hex, 0

    def begin(self) -> None:
        self._transaction_number += 1
        self._producer.begin()

    def send(self, topic: str, keys: Payloads, values: Payloads, headers: HeaderLists = None) -> None:
        tag = _TRANSACTION_HEADER, f"{self._producer_id}/{self._transaction_number}".encode()
        tagged_headers = [[*record_headers, tag] for record_headers in headers or [()] * len(keys)]
        self._producer.send(topic, keys, values, tagged_headers)

    def send_offsets(self, offsets: Mapping[Partition, CommittedOffset], assignment: Assignment) -> None:
        self._producer.send_offsets(offsets, assignment)

    def flush(self) -> None:
        self._producer.flush()

    def commit(self) -> None:
        self._producer.commit()

    def abort(self) -> None:
        self._producer.abort()

    def close(self) -> None:
        self._producer.close()
