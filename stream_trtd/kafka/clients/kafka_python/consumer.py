"""The kafka-python consumers: one with manual partition assignment, and one in a consumer group."""

import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any

from kafka import TopicPartition, errors

from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    MAX_POLL_BYTES,
    Assignment,
    CommittedOffset,
    ConsumerRecords,
    OutOfRangeError,
    Partition,
)
from stream_trtd.kafka.clients.kafka_python.errors import translate_errors
from stream_trtd.kafka.clients.kafka_python.patches import ByteLimit

CLOSE_TIMEOUT_MS = 2000


class KafkaPythonConsumer:
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._byte_limit = ByteLimit(consumer._fetcher)
        self._active_partitions: dict[Partition, TopicPartition] = {}

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._active_partitions |= {partition: TopicPartition(*partition) for partition in offsets}
        self._assign_partitions(list(self._active_partitions.values()))
        for partition, offset in offsets.items():
            self._consumer.seek(self._active_partitions[partition], offset)
            self._consumer.resume(self._active_partitions[partition])

    def poll(
        self, timeout: float, max_records: int, max_bytes: int = MAX_POLL_BYTES
    ) -> list[ConsumerRecords]:
        self._byte_limit.remaining_bytes = max_bytes
        with translate_errors("read"):
            try:
                records_by_partition = self._consumer.poll(timeout * 1000, max_records)
            except errors.OffsetOutOfRangeError as error:
                ((topic_partition, offset),) = error.args[0].items()
                self._consumer.pause(self._active_partitions.pop(Partition(*topic_partition)))
                raise OutOfRangeError(f"{Partition(*topic_partition)} has no offset {offset}") from error
        return [
            _build_record_batch(Partition(*topic_partition), epoch, list(epoch_records))
            for topic_partition, records in records_by_partition.items()
            for epoch, epoch_records in groupby(records, attrgetter("leader_epoch"))
        ]

    def get_positions(self) -> dict[Partition, int]:
        # KafkaConsumer.position returns None while it validates a position with a new leader.
        states = self._consumer._subscription.assignment
        return {
            partition: states[topic_partition].position.offset
            for partition, topic_partition in self._active_partitions.items()
            if topic_partition in states
        }

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=CLOSE_TIMEOUT_MS)

    def _assign_partitions(self, topic_partitions: Collection[TopicPartition]) -> None:
        """Assign `topic_partitions` to the consumer, which `seek` requires."""
        self._consumer.assign(topic_partitions)


def _build_record_batch(partition: Partition, leader_epoch: int, records: list[Any]) -> ConsumerRecords:
    return ConsumerRecords(
        partition,
        leader_epoch,
        offsets=[record.offset for record in records],
        timestamps=[record.timestamp for record in records],
        keys=[record.key for record in records],
        values=[record.value for record in records],
        headers=[record.headers for record in records].__getitem__,
    )


class KafkaPythonGroupConsumer(KafkaPythonConsumer):
    """A group consumer that runs each group join to completion on kafka-python's I/O thread.

    By default kafka-python discards a join that completes between two polls, and then either triggers another
    rebalance or stops sending heartbeats. With short polls, nearly every join completes between polls.
    """

    def __init__(self, consumer: Any, topics: Sequence[str], group: str) -> None:
        super().__init__(consumer)
        self._topics, self._group = topics, group
        self._assignment: Assignment | None = None
        self._join_future: Any = None
        self._join_finished = threading.Event()
        self._coordinator = consumer._coordinator
        self._coordinator.ensure_active_group = self._start_join
        consumer.subscribe(list(topics))

    def poll(
        self, timeout: float, max_records: int, max_bytes: int = MAX_POLL_BYTES
    ) -> list[ConsumerRecords]:
        if self._join_future is None:
            return super().poll(timeout, max_records, max_bytes)
        with translate_errors(f"join group {self._group}"):
            self._finish_join(timeout)
        return []

    def get_assignment(self) -> Assignment | None:
        return self._assignment

    def get_committed_offsets(self, partitions: Collection[Partition]) -> dict[Partition, CommittedOffset]:
        topic_partitions = [TopicPartition(*partition) for partition in partitions]
        with translate_errors(f"fetch the committed offsets of group {self._group}"):
            offsets = self._coordinator.fetch_committed_offsets(
                topic_partitions, timeout_ms=CALL_TIMEOUT_SECONDS * 1000
            )
        return {
            Partition(*topic_partition): CommittedOffset(commit.offset, commit.metadata or "")
            for topic_partition, commit in offsets.items()
        }

    def pause(self, partitions: Collection[Partition]) -> None:
        for partition, topic_partition in self._active_partitions.items():
            (self._consumer.pause if partition in partitions else self._consumer.resume)(topic_partition)

    def get_high_watermarks(self) -> dict[Partition, int]:
        high_watermarks = {
            partition: self._consumer.highwater(topic_partition)
            for partition, topic_partition in self._active_partitions.items()
        }
        return {partition: offset for partition, offset in high_watermarks.items() if offset is not None}

    def _assign_partitions(self, topic_partitions: Collection[TopicPartition]) -> None:
        """Do nothing: the group has already assigned the partitions."""

    def _start_join(self, timeout_ms: float) -> bool:
        if self._join_future is None:
            self._assignment = None
            self._active_partitions = {}
            self._join_finished.clear()
            self._join_future = self._consumer._manager.call_soon(self._join_group)
            self._join_future.add_both(lambda _: self._join_finished.set())
        return self._finish_join(timeout_ms / 1000)

    async def _join_group(self) -> None:
        # A group leader without the topic's metadata would assign no partitions, then rebalance again.
        cluster = self._consumer._cluster
        if None in map(cluster.partitions_for_topic, self._topics):
            with suppress(errors.RetriableError):
                await cluster.refresh_metadata()
        await self._coordinator.ensure_active_group_async()

    def _finish_join(self, timeout: float) -> bool:
        if not self._join_finished.wait(timeout):
            return False
        join_future, self._join_future = self._join_future, None
        if join_future.failed():
            raise join_future.exception
        topic_partitions = self._consumer.assignment()
        for topic_partition in topic_partitions:
            # Set a placeholder position, or kafka-python would fetch the group's committed offset.
            self._consumer.seek(topic_partition, 0)
            self._consumer.pause(topic_partition)
        group_metadata = self._consumer.group_metadata()
        # An evicted member has generation -1, whose commits the broker accepts. It will rejoin.
        if group_metadata.generation_id >= 0:
            self._assignment = Assignment(
                frozenset(Partition(*topic_partition) for topic_partition in topic_partitions), group_metadata
            )
        return True
