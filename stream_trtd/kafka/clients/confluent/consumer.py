"""The confluent-kafka consumers: one with manual partition assignment, and one in a consumer group."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_trtd.kafka.clients.confluent.errors import translate_error, translate_errors
from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    MAX_POLL_BYTES,
    NO_EPOCH,
    Assignment,
    CommittedOffset,
    ConsumerRecords,
    Headers,
    OutOfRangeError,
    Partition,
)

_RECORDS_PER_CHUNK = 48

# librdkafka reports these errors and keeps retrying.
_TRANSIENT_CODES = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._TRANSPORT,
}


class ConfluentConsumer:
    """A consumer that tracks its own positions, from record offsets and partition EOF events."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._positions: dict[Partition, int] = {}
        self._failures: dict[Partition | None, Exception] = {}

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        for partition in offsets:
            self._failures.pop(partition, None)
        new_topics = {topic_partition.topic for topic_partition in offsets} - {
            topic_partition.topic for topic_partition in self._positions
        }
        self._positions |= offsets
        with translate_errors("read"):
            for topic in new_topics:  # Fetch metadata now: librdkafka's timer would take 0.5 s.
                self._consumer.list_topics(topic, CALL_TIMEOUT_SECONDS)
            self._reassign_partitions()

    def poll(
        self, timeout: float, max_records: int, max_bytes: int = MAX_POLL_BYTES
    ) -> list[ConsumerRecords]:
        if not self._failures:
            with translate_errors("read"):
                messages = self._consume_messages(timeout, max_records, max_bytes)
            if batches := self._group_by_partition(messages):
                return batches
        if self._failures:
            raise self._failures.popitem()[1]
        return []

    def get_positions(self) -> dict[Partition, int]:
        return dict(self._positions)

    def get_committed_offsets(self, partitions: Collection[Partition]) -> dict[Partition, CommittedOffset]:
        if not partitions:
            return {}
        with translate_errors("fetch the group's committed offsets"):
            topic_partitions = self._consumer.committed(
                self._to_topic_partitions(partitions), CALL_TIMEOUT_SECONDS
            )
            for topic_partition in topic_partitions:
                if topic_partition.error:
                    raise KafkaException(topic_partition.error)
        return {
            Partition(topic_partition.topic, topic_partition.partition): CommittedOffset(
                topic_partition.offset, topic_partition.metadata or ""
            )
            for topic_partition in topic_partitions
            if topic_partition.offset >= 0
        }

    def close(self) -> None:
        with suppress(KafkaException, RuntimeError):
            self._consumer.close()

    def _reassign_partitions(self) -> None:
        self._consumer.assign(self._to_topic_partitions(self._positions))

    def _to_topic_partitions(self, partitions: Iterable[Partition]) -> list[TopicPartition]:
        return [TopicPartition(*partition, self._positions.get(partition, 0)) for partition in partitions]

    def _consume_messages(self, timeout: float, max_records: int, max_bytes: int) -> list[Any]:
        """Poll, then drain in chunks: `consume` alone blocks until a batch is full and has no byte limit."""
        if (first_message := self._consumer.poll(timeout)) is None:
            return []
        messages, total_bytes = [first_message], len(first_message)
        while len(messages) < max_records and total_bytes < max_bytes:
            if not (chunk := self._consumer.consume(min(max_records - len(messages), _RECORDS_PER_CHUNK), 0)):
                break
            messages += chunk
            total_bytes += sum(map(len, chunk))
        return messages

    def _group_by_partition(self, messages: list[Any]) -> list[ConsumerRecords]:
        message_groups: dict[tuple[Partition, int | None], list[Any]] = defaultdict(list)
        for topic, topic_messages in groupby(filterfalse(Message.error, messages), Message.topic):
            for number, partition_messages in groupby(topic_messages, Message.partition):
                if (partition := Partition(str(topic), number or 0)) in self._positions:
                    for epoch, epoch_messages in groupby(partition_messages, Message.leader_epoch):
                        message_groups[partition, epoch] += epoch_messages
                        self._positions[partition] = message_groups[partition, epoch][-1].offset() + 1
        for event in filter(Message.error, messages):
            self._handle_error_event(event)
        return [
            _build_record_batch(partition, epoch, epoch_messages)
            for (partition, epoch), epoch_messages in message_groups.items()
        ]

    def _handle_error_event(self, event: Any) -> None:
        error, partition = event.error(), Partition(event.topic(), event.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            if partition in self._positions:
                self._positions[partition] = max(self._positions[partition], event.offset())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            if partition in self._positions:
                offset = self._positions.pop(partition)
                self._failures[partition] = OutOfRangeError(f"{partition} has no offset {offset}")
        elif error.code() not in _TRANSIENT_CODES:
            self._failures[None] = translate_error(f"read {partition.topic or ''}".strip(), error)


def _build_record_batch(
    partition: Partition, leader_epoch: int | None, messages: list[Any]
) -> ConsumerRecords:
    return ConsumerRecords(
        partition,
        NO_EPOCH if leader_epoch is None else leader_epoch,
        offsets=list(map(Message.offset, messages)),  # type: ignore[arg-type]
        timestamps=list(map(itemgetter(1), map(Message.timestamp, messages))),
        keys=list(map(Message.key, messages)),
        values=list(map(Message.value, messages)),
        headers=lambda index: _read_headers(messages[index]),
    )


def _read_headers(message: Any) -> Headers:
    try:
        return message.headers() or ()
    except SystemError:  # Raised by confluent-kafka for a non-UTF-8 header name, which brokers accept.
        return ()


class ConfluentGroupConsumer(ConfluentConsumer):
    def __init__(self, consumer: Any, topics: Sequence[str]) -> None:
        super().__init__(consumer)
        self._assignment: Assignment | None = None
        self._paused_partitions: set[Partition] = set()
        consumer.subscribe(
            list(topics), on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_revoke
        )

    def get_assignment(self) -> Assignment | None:
        return self._assignment

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self.pause(self._paused_partitions - offsets.keys())
        super().seek(offsets)

    def pause(self, partitions: Collection[Partition]) -> None:
        target_partitions = self._positions.keys() & partitions
        with translate_errors("read"):
            if partitions_to_pause := target_partitions - self._paused_partitions:
                self._consumer.pause(self._to_topic_partitions(partitions_to_pause))
            if partitions_to_resume := self._paused_partitions - target_partitions:
                self._resume_partitions(partitions_to_resume)
        self._paused_partitions = target_partitions

    def get_high_watermarks(self) -> dict[Partition, int]:
        with translate_errors("read"):
            high_watermarks = {
                Partition(
                    topic_partition.topic, topic_partition.partition
                ): self._consumer.get_watermark_offsets(topic_partition, cached=True)[1]
                for topic_partition in self._to_topic_partitions(self._positions)
            }
        return {partition: offset for partition, offset in high_watermarks.items() if offset >= 0}

    def _resume_partitions(self, partitions: set[Partition]) -> None:
        """Resume `partitions` and seek to their positions, since pausing discarded prefetched records."""
        self._consumer.resume(self._to_topic_partitions(partitions))
        try:
            for topic_partition in self._to_topic_partitions(partitions & self._positions.keys()):
                self._consumer.seek(topic_partition)
        except KafkaException:  # The partition's fetcher has not started yet.
            self._reassign_partitions()

    def _on_assign(self, consumer: Any, assigned_partitions: list[TopicPartition]) -> None:
        # No assigned partition is fetched before its first `seek`.
        consumer.assign([])
        group_metadata = consumer.consumer_group_metadata()
        # An evicted member has no member id, and the broker would accept its commits. It will rejoin.
        if consumer.memberid():
            self._assignment = Assignment(
                frozenset(
                    Partition(topic_partition.topic, topic_partition.partition)
                    for topic_partition in assigned_partitions
                ),
                group_metadata,
            )

    def _on_revoke(self, consumer: Any, revoked_partitions: list[TopicPartition]) -> None:
        self._assignment = None
        self._positions.clear()
        self._failures.clear()
        self.pause(())
