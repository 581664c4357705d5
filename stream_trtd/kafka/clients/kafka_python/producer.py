"""The producers for kafka-python."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    Assignment,
    CommittedOffset,
    HeaderLists,
    Partition,
    Payloads,
)
from stream_trtd.kafka.clients.kafka_python.configuration import CALL_TIMEOUT_MS
from stream_trtd.kafka.clients.kafka_python.errors import translate_error
from stream_trtd.kafka.clients.kafka_python.patches import fill_open_batch, patch_readiness_check
from stream_trtd.kafka.clients.partitioner import compute_partitions


class KafkaPythonProducer:
    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self._manager = producer._transaction_manager
        self._pending_futures: dict[str, list[Any]] = {}

    def send(self, topic: str, keys: Payloads, values: Payloads, headers: HeaderLists = None) -> None:
        # kafka-python cannot write a null header value, so it becomes an empty one.
        header_lists = (
            ([(name, value or b"") for name, value in record_headers] for record_headers in headers)
            if headers
            else repeat(None)
        )
        with self._translate_errors(f"write to {topic}"):
            partition_count = len(self._producer.partitions_for(topic))
            partitions = compute_partitions(keys, partition_count) if partition_count > 1 else repeat(0)
            futures = map(self._producer.send, repeat(topic), values, keys, header_lists, partitions)
            self._pending_futures.setdefault(topic, []).extend(futures)

    def flush(self) -> None:
        pending_futures, self._pending_futures = self._pending_futures, {}
        with self._translate_errors(f"write to {', '.join(pending_futures)}"):
            self._producer.flush(CALL_TIMEOUT_SECONDS)
        for topic, futures in pending_futures.items():
            with self._translate_errors(f"write to {topic}"):
                for future in futures:
                    if future.value is None:
                        future.get(CALL_TIMEOUT_SECONDS)

    def close(self) -> None:
        # `close` starts with a flush, and leaves the sender running if that times out.
        self._producer._sender.force_close()
        with suppress(errors.KafkaError):
            self._producer.close(0)

    @contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        """Translate errors using the transaction manager's `last_error`: calls raise a bare KafkaError."""
        try:
            yield
        except errors.KafkaError as error:
            raise translate_error(action, self._manager.last_error or error) from error


class KafkaPythonTransactionalProducer(KafkaPythonProducer):
    """A producer that calls the transaction manager directly, as KafkaProducer's methods have no timeout."""

    def __init__(self, producer: Any) -> None:
        super().__init__(producer)
        patch_readiness_check(producer._sender._client)

    def send(self, topic: str, keys: Payloads, values: Payloads, headers: HeaderLists = None) -> None:
        if headers or None in keys:
            return super().send(topic, keys, values, headers)
        with self._translate_errors(f"write to {topic}"):
            records_by_partition = defaultdict(list)
            partitions = compute_partitions(keys, len(self._producer.partitions_for(topic)))
            for partition, record in zip(partitions, zip(keys, values, strict=True), strict=True):
                records_by_partition[partition].append(record)
            for partition, partition_records in records_by_partition.items():
                records = iter(partition_records)
                first_record = next(records, None)
                while first_record:
                    future = self._producer.send(topic, first_record[1], first_record[0], partition=partition)
                    self._pending_futures.setdefault(topic, []).append(future)
                    first_record = fill_open_batch(self._producer, TopicPartition(topic, partition), records)
        return None

    def init_transactions(self, transactional_id: str) -> None:
        with self._translate_errors(f"initialize transactional id {transactional_id}"):
            self._producer.init_transactions()

    def begin(self) -> None:
        with self._translate_errors("begin a transaction"):
            self._producer.begin_transaction()

    def send_offsets(self, offsets: Mapping[Partition, CommittedOffset], assignment: Assignment) -> None:
        kafka_offsets = {
            TopicPartition(*partition): OffsetAndMetadata(*commit) for partition, commit in offsets.items()
        }
        with self._translate_errors("commit offsets"):
            self._wait_for_result(
                self._manager.send_offsets_to_transaction(kafka_offsets, assignment.group_metadata)
            )

    def commit(self) -> None:
        self.flush()
        with self._translate_errors("commit a transaction"):
            self._wait_for_result(self._manager.begin_commit())

    def abort(self) -> None:
        self._pending_futures = {}
        with self._translate_errors("abort a transaction"):
            self._wait_for_result(self._manager.begin_abort())

    def _wait_for_result(self, result: Any) -> None:
        self._producer._sender.wakeup()
        if not result.wait(CALL_TIMEOUT_MS):
            raise errors.KafkaTimeoutError(f"no response from the broker within {CALL_TIMEOUT_SECONDS:g} s")
