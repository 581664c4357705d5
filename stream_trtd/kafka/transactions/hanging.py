"""Resolution of hanging transactions: a broker lost their markers, which blocks consumers.

The next marker with the same transactional id ends one, so the next commit would commit it even if it was
aborted or partially written. Each new holder of an id therefore aborts it first, unless there is positive
evidence that it was committed.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count

from stream_trtd.kafka.clients.interface import (
    Admin,
    ConsumerRecords,
    KafkaClients,
    Partition,
    TransactionalProducer,
)
from stream_trtd.kafka.clients.partitioner import compute_partitions
from stream_trtd.kafka.clients.reading import scan_offset_ranges
from stream_trtd.kafka.transactions.transaction import open_transaction

log = logging.getLogger(__name__)


class HangingTransactions:
    """The transactions that are open in `topics` at construction, until they end.

    `has_commit_evidence(partition, offset)` returns whether the one that begins there was committed.
    """

    def __init__(
        self,
        admin: Admin,
        topics: Iterable[str],
        has_commit_evidence: Callable[[Partition, int], bool],
    ) -> None:
        self._admin, self._has_commit_evidence = admin, has_commit_evidence
        self._initial_end_offsets = {
            partition: offsets.high_watermark
            for topic in topics
            for partition, offsets in admin.get_partition_offsets(topic).items()
            if offsets.last_stable < offsets.high_watermark
        }

    def find_blocked_partitions(self) -> dict[Partition, int]:
        """Return the offset at which each partition is still blocked by one of these transactions."""
        return {
            partition: offsets.last_stable
            for topic in sorted({partition.topic for partition in self._initial_end_offsets})
            for partition, offsets in self._admin.get_partition_offsets(topic).items()
            if offsets.last_stable < self._initial_end_offsets.get(partition, 0)
        }

    def resolve(
        self,
        producer: TransactionalProducer,
        tombstone_topics: Collection[str] = (),
        send_offsets: Callable[[], None] = lambda: None,
    ) -> None:
        """End the transactions that have `producer`'s transactional id, by writing a marker after each.

        A commit marker needs a committed record, so it is written only to `tombstone_topics`, whose consumers
        accept a tombstone. Elsewhere the producer's next commit supplies it. `send_offsets` adds a group's
        offsets to the aborted transaction, which discards any that were left pending.
        """
        committed_partitions, aborted_partitions = [], []
        for partition, offset in self.find_blocked_partitions().items():
            if not self._has_commit_evidence(partition, offset):
                aborted_partitions.append(partition)
            elif partition.topic in tombstone_topics:
                committed_partitions.append(partition)
        if aborted_partitions:
            _log_resolution("aborting a transaction that has no marker", aborted_partitions)
            producer.begin()
            send_offsets()  # First: after an interruption, only the partitions show that a transaction hangs.
            self._write_tombstones(producer, aborted_partitions)
            producer.abort()
        if committed_partitions:
            _log_resolution("committing a transaction that has no marker", committed_partitions)
            with open_transaction(producer):
                self._write_tombstones(producer, committed_partitions)

    def _write_tombstones(self, producer: TransactionalProducer, partitions: list[Partition]) -> None:
        keys_by_topic = defaultdict(list)
        for topic, number in partitions:
            partition_count = len(self._admin.get_partition_offsets(topic))
            keys_by_topic[topic].append(_find_key_for_partition(number, partition_count))
        for topic, keys in keys_by_topic.items():
            producer.send(topic, keys, [None] * len(keys))
        producer.flush()


def read_uncommitted_records(
    clients: KafkaClients, admin: Admin, partition: Partition, start: int
) -> Iterator[ConsumerRecords]:
    """Yield the records of `partition` from offset `start` to its current end, whether committed or not."""
    end = admin.get_partition_offsets(partition.topic)[partition].high_watermark
    return scan_offset_ranges(clients, {partition: range(start, end)}, read_uncommitted=True)


def _log_resolution(message: str, partitions: list[Partition]) -> None:
    log.warning(message, extra={"partitions": list(map(str, partitions))})


def _find_key_for_partition(partition: int, partition_count: int) -> bytes:
    """Return a negative integer, which is no cluster id, that the partitioner maps to `partition`."""
    keys = (b"%d" % number for number in count(-1, -1))
    return next(key for key in keys if compute_partitions([key], partition_count) == [partition])
