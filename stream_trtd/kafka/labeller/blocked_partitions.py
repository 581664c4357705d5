"""Detection of partitions in which an open transaction blocks `read_committed` consumers."""

import logging
from collections.abc import Mapping

from stream_trtd.kafka.clients.interface import METADATA_MAX_AGE_SECONDS, Admin, Partition, PartitionOffsets
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.monitoring.metric_definitions import Metric

log = logging.getLogger(__name__)


class BlockedPartitionTracker:
    """Sets the gauge `metric` to each partition's blocked seconds, and logs `warning` when it is blocked."""

    def __init__(self, context: InstanceContext, metric: Metric, warning: str) -> None:
        self._context, self._metric, self._warning = context, metric, warning
        self._bounds: Mapping[Partition, PartitionOffsets] = {}
        self._blocked_since: dict[Partition, float] = {}
        self._last_update_time = 0.0

    def update_bounds(self, bounds: Mapping[Partition, PartitionOffsets]) -> None:
        """Mark a partition as blocked if one transaction is its oldest in `bounds` and in the last call."""
        now, blocked_since = self._context.clock.now(), {}
        for partition, previous in self._bounds.items():
            if partition in bounds and bounds[partition].last_stable == previous.last_stable < min(
                previous.high_watermark, bounds[partition].high_watermark
            ):
                blocked_since[partition] = self._blocked_since.get(partition, self._last_update_time)
                if partition not in self._blocked_since:
                    log_fields = {"topic": partition.topic, "partition": partition.number}
                    log.warning(self._warning, extra=log_fields | {"offset": previous.last_stable})
        self._bounds, self._blocked_since, self._last_update_time = bounds, blocked_since, now
        seconds = ((partition, now - blocked_since.get(partition, now)) for partition in bounds)
        self._context.metrics.set_by_partition(self._metric, seconds)


class OutputMonitor:
    """Reports labels and dead letters that consumers cannot read, because a transaction's marker is lost."""

    def __init__(self, context: InstanceContext, admin: Admin) -> None:
        self._context, self._admin = context, admin
        self._tracker = BlockedPartitionTracker(
            context, Metric.OUTPUT_BLOCKED_SECONDS, "an output partition is blocked by an open transaction"
        )
        self._next_check_time = 0.0

    def check_partitions(self) -> None:
        """Check the output and dead-letter topics, at most once every `METADATA_MAX_AGE_SECONDS`."""
        topic_names, clock = self._context.topic_names, self._context.clock
        if clock.now() >= self._next_check_time:
            self._tracker.update_bounds(
                self._admin.get_partition_offsets(topic_names.output)
                | self._admin.get_partition_offsets(topic_names.dead_letter)
            )
            self._next_check_time = clock.now() + METADATA_MAX_AGE_SECONDS
