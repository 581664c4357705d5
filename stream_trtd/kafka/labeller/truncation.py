"""Log truncation detection: find the offset at which a partition diverges from the records consumed.

A restarted leader has a higher epoch, and epochs never decrease along a log. An offset that was consumed in
one epoch has therefore been reused if it now holds a record of a later epoch.
"""

from bisect import bisect_left
from contextlib import closing

from stream_trtd.kafka.clients.interface import (
    NO_EPOCH,
    ConsumerRecords,
    KafkaClients,
    Partition,
    PartitionOffsets,
)
from stream_trtd.kafka.clients.reading import read_offset_ranges


def find_divergence_offset(
    clients: KafkaClients, partition: Partition, bounds: PartitionOffsets, offset: int, leader_epoch: int
) -> int:
    """Return the first offset that differs from what was consumed up to `leader_epoch`, at most `offset`."""
    if leader_epoch == NO_EPOCH:
        return min(offset, bounds.high_watermark)
    # Consumed records are committed, so an open transaction that begins below `offset` is new too.
    search_end = min(offset, bounds.last_stable)
    if search_end <= bounds.log_start:
        return search_end
    with closing(clients.create_consumer(for_input=True)) as consumer:

        def read_first_record(start: int) -> ConsumerRecords | None:
            return next(
                read_offset_ranges(consumer, clients.clock, {partition: range(start, search_end)}), None
            )

        def is_past_divergence(start: int) -> bool:
            found = read_first_record(start)
            return found is None or found.leader_epoch > leader_epoch

        # A truncation is usually short, so search backwards exponentially before the binary search.
        high, step = search_end, 1
        while high > bounds.log_start and is_past_divergence(low := max(high - step, bounds.log_start)):
            high, step = low, step * 8
        if high > bounds.log_start:
            high = low + 1 + bisect_left(range(low + 1, high), True, key=is_past_divergence)
        found = read_first_record(high) if high < search_end else None
    return found.offsets[0] if found else search_end
