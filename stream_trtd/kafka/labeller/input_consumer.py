"""Consumption of one assignment's input partitions: start offsets, lag, truncation and blocking."""

import logging
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from stream_trtd.kafka.clients.interface import (
    METADATA_MAX_AGE_SECONDS,
    NO_EPOCH,
    Admin,
    ClientError,
    ConsumerRecords,
    GroupConsumer,
    Partition,
    PartitionOffsets,
)
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.labeller.blocked_partitions import BlockedPartitionTracker
from stream_trtd.kafka.labeller.truncation import find_divergence_offset
from stream_trtd.kafka.store.checkpoints import Checkpoint
from stream_trtd.kafka.store.learned_offsets import LearnedOffsets
from stream_trtd.monitoring.metric_definitions import Metric

log = logging.getLogger(__name__)


class InputConsumer:
    """Reads the assigned input partitions. Call `resume_from_checkpoints` before any other method."""

    def __init__(
        self,
        context: InstanceContext,
        admin: Admin,
        consumer: GroupConsumer,
        partitions: Collection[Partition],
    ) -> None:
        self._context, self._admin, self._consumer = context, admin, consumer
        self._partitions = sorted(partitions)
        self.topics = {
            name: topic for name in context.topic_names.inputs if (topic := admin.describe_topic(name))
        }
        self._owned_topics = sorted({partition.topic for partition in partitions})
        self._require_inputs(self._owned_topics, self.topics.keys())
        self._bounds: dict[Partition, PartitionOffsets] = {}
        self._checkpoints: dict[Partition, Checkpoint] = {}
        """For each partition, the position after the last record that `poll` returned."""
        self._blocked_tracker = BlockedPartitionTracker(
            context, Metric.BLOCKED_SECONDS, "an input partition is blocked by a producer's open transaction"
        )
        self._unverified_topics: set[str] = set()
        self._last_refresh_time = context.clock.now()

    def resume_from_checkpoints(
        self, checkpoints: Mapping[Partition, Checkpoint]
    ) -> dict[Partition, Checkpoint]:
        """Seek to `checkpoints`, or to the nearest offsets in the log. Return the actual start positions."""
        self._bounds = self._fetch_bounds()
        self._checkpoints = {
            topic_partition: self._get_start_checkpoint(topic_partition, checkpoints.get(topic_partition))
            for topic_partition in self._partitions
        }
        # Reread the last record: its leader epoch shows whether it is still the record that was labelled.
        self._consumer.seek(
            {
                partition: max(
                    checkpoint.offset - (checkpoint.leader_epoch != NO_EPOCH),
                    self._bounds[partition].log_start,
                )
                for partition, checkpoint in self._checkpoints.items()
            }
        )
        self._blocked_tracker.update_bounds(
            {partition: self._bounds[partition] for partition in self._partitions}
        )
        return dict(self._checkpoints)

    def poll(self, timeout: float, max_records: int, max_bytes: int) -> list[ConsumerRecords]:
        """Return each record exactly once, including those at offsets reused after a log truncation."""
        new_records, rewound_partitions = [], set()
        for records in self._consumer.poll(timeout, max_records, max_bytes):
            partition, checkpoint = records.partition, self._checkpoints[records.partition]
            if partition in rewound_partitions:
                continue
            self._unverified_topics.add(partition.topic)
            if NO_EPOCH < checkpoint.leader_epoch < records.leader_epoch:
                self.verify_topic_ids()
                valid_checkpoint = self._rewind_if_truncated(
                    partition, checkpoint, self._admin.get_partition_offsets(partition.topic)[partition]
                )
                if valid_checkpoint is not checkpoint:
                    self._checkpoints[partition] = valid_checkpoint
                    self._consumer.seek({partition: valid_checkpoint.offset})
                    rewound_partitions.add(partition)
                    continue
            if (duplicate_count := bisect_left(records.offsets, checkpoint.offset)) < len(records.offsets):
                new_records.append(records.slice_records(duplicate_count) if duplicate_count else records)
                self._checkpoints[partition] = replace(
                    checkpoint, offset=records.offsets[-1] + 1, leader_epoch=records.leader_epoch
                )
        return new_records

    def get_lags(self) -> dict[Partition, int]:
        """Return each partition's number of unfetched offsets."""
        ends = self._consumer.get_high_watermarks()
        return {
            partition: max(self._bounds[partition].high_watermark, ends.get(partition, 0), position)
            - position
            for partition, position in self._get_positions().items()
        }

    def count_learned_offsets(self, learned_offsets: LearnedOffsets) -> int:
        """Return the number of unread offsets that `learned_offsets` already covers."""
        return sum(
            max(
                learned_offsets.get_next_offset(checkpoint.source, partition.number, NO_EPOCH)
                - checkpoint.offset,
                0,
            )
            for partition, checkpoint in self._checkpoints.items()
        )

    def refresh_metadata(self) -> None:
        """Refresh metadata every `METADATA_MAX_AGE_SECONDS`, since polls do not report a broker outage."""
        if self._context.clock.now() - self._last_refresh_time < METADATA_MAX_AGE_SECONDS:
            return
        self._unverified_topics.update(self._owned_topics)
        self.verify_topic_ids()
        self._bounds, reached_bounds = self._fetch_bounds(), {}
        for partition, position in self._get_positions().items():
            bounds = self._bounds[partition]
            # An open transaction blocks this consumer only once its position has reached that transaction.
            has_reached = position >= bounds.last_stable
            reached_bounds[partition] = (
                bounds if has_reached else bounds._replace(high_watermark=bounds.last_stable)
            )
        self._blocked_tracker.update_bounds(reached_bounds)
        self._last_refresh_time = self._context.clock.now()

    def verify_topic_ids(self) -> None:
        """Call before using polled records: a client keeps its old offsets when a topic is recreated."""
        for name in sorted(self._unverified_topics):
            topic = self._admin.describe_topic(name)
            if topic is None or topic.id != self.topics[name].id:
                raise ClientError(f"the input topic {name} was deleted")
        self._unverified_topics.clear()

    def _get_positions(self) -> dict[Partition, int]:
        positions = self._consumer.get_positions()
        return {
            partition: max(checkpoint.offset, positions.get(partition, 0))
            for partition, checkpoint in self._checkpoints.items()
        }

    def _fetch_bounds(self) -> dict[Partition, PartitionOffsets]:
        bounds = {
            partition: offsets
            for topic in self._owned_topics
            for partition, offsets in self._admin.get_partition_offsets(topic).items()
        }
        self._require_inputs(self._partitions, bounds.keys())
        return bounds

    @staticmethod
    def _require_inputs(expected_inputs: Iterable[object], existing_inputs: Collection[object]) -> None:
        for expected_input in expected_inputs:
            if expected_input not in existing_inputs:
                raise ClientError(f"the input {expected_input} no longer exists")

    def _get_start_checkpoint(self, partition: Partition, checkpoint: Checkpoint | None) -> Checkpoint:
        bounds = self._bounds[partition]
        earliest = Checkpoint(
            self._context.topic_names.output, self.topics[partition.topic].id, bounds.log_start
        )
        if checkpoint is None:
            return earliest
        if (gap := bounds.log_start - checkpoint.offset) > 0:
            log_fields = _build_log_fields(partition) | {
                "committed": checkpoint.offset,
                "earliest": bounds.log_start,
            }
            log.warning(
                "retention deleted unread records; resuming from the earliest offset",
                extra=log_fields | {"gap": gap},
            )
            self._context.metrics.increment_counter(Metric.EXPIRED_MESSAGES_TOTAL, gap)
            return earliest
        return (
            self._rewind_if_truncated(partition, checkpoint, bounds)
            if checkpoint.offset > bounds.last_stable
            else checkpoint
        )

    def _rewind_if_truncated(
        self, partition: Partition, checkpoint: Checkpoint, bounds: PartitionOffsets
    ) -> Checkpoint:
        offset = find_divergence_offset(
            self._context.clients, partition, bounds, checkpoint.offset, checkpoint.leader_epoch
        )
        if offset == checkpoint.offset:
            return checkpoint
        log_fields = _build_log_fields(partition) | {"offset": offset, "lost": checkpoint.offset - offset}
        log.warning(
            "the broker truncated records that were already consumed; resuming from the divergence offset",
            extra=log_fields,
        )
        self._context.metrics.increment_counter(Metric.TRUNCATED_MESSAGES_TOTAL, checkpoint.offset - offset)
        return replace(checkpoint, offset=offset)


def _build_log_fields(partition: Partition) -> dict[str, object]:
    return {"topic": partition.topic, "partition": partition.number}
