"""The producers for confluent-kafka."""

from collections import deque
from collections.abc import Mapping
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaException, TopicPartition

from stream_trtd.kafka.clients.confluent.errors import translate_errors
from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    Assignment,
    ClientError,
    CommittedOffset,
    HeaderLists,
    Partition,
    Payloads,
)


class ConfluentProducer:
    def __init__(self, producer: Any, failures: list[Exception]) -> None:
        self._producer = producer
        self._failures = failures
        self._known_topics: set[str] = set()

    def send(self, topic: str, keys: Payloads, values: Payloads, headers: HeaderLists = None) -> None:
        with translate_errors(f"write to {topic}"):
            self._prefetch_metadata(topic)
            if headers:
                for key, value, record_headers in zip(keys, values, headers, strict=True):
                    self._producer.produce(topic, value, key, headers=list(record_headers))
            else:
                deque(map(self._producer.produce, repeat(topic), values, keys), maxlen=0)

    def flush(self) -> None:
        with translate_errors("write"):
            unsent_count = self._producer.flush(CALL_TIMEOUT_SECONDS)
        if self._failures:
            raise self._failures[0]
        if unsent_count:
            raise ClientError(f"cannot write: flush timed out after {CALL_TIMEOUT_SECONDS:g} s")

    def close(self) -> None:
        # Producer.close blocks to flush and abort. Dropping the last reference shuts it down immediately.
        self._producer = None

    def _prefetch_metadata(self, topic: str) -> None:
        """Fetch metadata for a new `topic`, which librdkafka's timer would delay by up to one second."""
        if topic not in self._known_topics:
            if error := self._producer.list_topics(topic, CALL_TIMEOUT_SECONDS).topics[topic].error:
                raise KafkaException(error)
            self._known_topics.add(topic)


class ConfluentTransactionalProducer(ConfluentProducer):
    def init_transactions(self, transactional_id: str) -> None:
        with translate_errors(f"initialize transactional id {transactional_id}"):
            self._producer.init_transactions(CALL_TIMEOUT_SECONDS)

    def begin(self) -> None:
        with translate_errors("begin a transaction"):
            self._producer.begin_transaction()

    def send_offsets(self, offsets: Mapping[Partition, CommittedOffset], assignment: Assignment) -> None:
        topic_partitions = [TopicPartition(*partition, *commit) for partition, commit in offsets.items()]
        with translate_errors("commit offsets"):
            self._producer.send_offsets_to_transaction(
                topic_partitions, assignment.group_metadata, CALL_TIMEOUT_SECONDS
            )

    def commit(self) -> None:
        with translate_errors("commit a transaction"):
            self._producer.commit_transaction(CALL_TIMEOUT_SECONDS)

    def abort(self) -> None:
        with translate_errors("abort a transaction"):
            self._producer.abort_transaction(CALL_TIMEOUT_SECONDS)
        self._failures.clear()
