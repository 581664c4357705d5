"""Reading offset ranges of partitions."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import closing

from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    Admin,
    ClientError,
    Consumer,
    ConsumerRecords,
    KafkaClients,
    Partition,
    PartitionOffsets,
)

_POLL_RECORDS = 5000
_NO_PROGRESS_TIMEOUT_SECONDS = 3 * CALL_TIMEOUT_SECONDS


def fetch_partition_offsets(admin: Admin, topic: str) -> dict[Partition, PartitionOffsets]:
    if admin.describe_topic(topic) is None:
        raise UserError(f"{topic} does not exist: check --output-topic, or run `stream-trtd check`")
    return admin.get_partition_offsets(topic)


def read_offset_ranges(
    consumer: Consumer, clock: Clock, ranges: Mapping[Partition, range]
) -> Iterator[ConsumerRecords]:
    """Yield exactly the records whose offsets are in their partition's entry of `ranges`.

    `consumer` must be reading no other partition. A range past the last stable offset waits for open
    transactions, and raises `ClientError` if they do not end.
    """
    unread_ranges = {partition: offsets for partition, offsets in ranges.items() if offsets}
    if unread_ranges:
        consumer.seek({partition: offsets.start for partition, offsets in unread_ranges.items()})
    last_progress_time = clock.now()
    while unread_ranges:
        for records in consumer.poll(0.1, min(sum(map(len, unread_ranges.values())), _POLL_RECORDS)):
            if record_count := bisect_left(records.offsets, ranges[records.partition].stop):
                yield records.slice_records(0, record_count)
        positions, previous_ranges = consumer.get_positions(), unread_ranges
        unread_ranges = {
            partition: remainder
            for partition, offsets in previous_ranges.items()
            if (remainder := range(positions.get(partition, offsets.start), offsets.stop))
        }
        if unread_ranges != previous_ranges:
            last_progress_time = clock.now()
        elif clock.now() - last_progress_time > _NO_PROGRESS_TIMEOUT_SECONDS:
            raise ClientError(
                f"reading {', '.join(map(str, unread_ranges))} makes no progress: "
                "`kafka-transactions.sh find-hanging` shows whether a transaction hangs"
            )


def scan_offset_ranges(
    clients: KafkaClients, ranges: Mapping[Partition, range], *, read_uncommitted: bool = False
) -> Iterator[ConsumerRecords]:
    """Call `read_offset_ranges` with a new consumer, which is created only if a range is not empty."""
    if any(ranges.values()):
        with closing(clients.create_consumer(read_uncommitted=read_uncommitted)) as consumer:
            yield from read_offset_ranges(consumer, clients.clock, ranges)
