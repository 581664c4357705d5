"""The in-memory log of one partition."""

from dataclasses import dataclass
from typing import NamedTuple

from stream_trtd.kafka.clients.interface import PartitionOffsets


@dataclass
class PartitionTransaction:
    """The state of one transaction in one partition."""

    transactional_id: str
    first_offset: int
    is_committed: bool = False


class PartitionLogEntry(NamedTuple):
    leader_epoch: int
    timestamp: int = -1
    key: bytes | None = None
    value: bytes | None = None
    headers: tuple = ()
    transaction: PartitionTransaction | None = None
    is_record: bool = True
    """False for a transaction marker, and for a record removed by compaction."""


class PartitionLog:
    def __init__(self):
        self.entries = []
        self.log_start = self.leader_epoch = 0
        self._open_transactions = {}

    @property
    def last_stable(self):
        return (
            min(open_transaction.first_offset for open_transaction in self._open_transactions.values())
            if self._open_transactions
            else len(self.entries)
        )

    @property
    def partition_offsets(self):
        return PartitionOffsets(self.log_start, self.last_stable, len(self.entries))

    def append(self, timestamp, key, value, headers=(), transactional_id=None):
        transaction = None
        if transactional_id:
            transaction = self._open_transactions.setdefault(
                transactional_id, PartitionTransaction(transactional_id, len(self.entries))
            )
        self.entries.append(PartitionLogEntry(self.leader_epoch, timestamp, key, value, headers, transaction))

    def append_marker(self, transactional_id, is_committed):
        if transaction := self._open_transactions.pop(transactional_id, None):
            transaction.is_committed = is_committed
        self.entries.append(PartitionLogEntry(self.leader_epoch, transaction=transaction, is_record=False))

    def iter_committed(self, start_offset=0):
        """Yield (offset, entry) for each committed record from `start_offset` to the last stable offset."""
        for offset in range(max(start_offset, self.log_start), self.last_stable):
            entry = self.entries[offset]
            if entry.is_record and (entry.transaction is None or entry.transaction.is_committed):
                yield offset, entry

    def iter_uncommitted(self, start_offset):
        """Yield (offset, entry) for each record from `start_offset` on, whatever its transaction's state."""
        for offset in range(max(start_offset, self.log_start), len(self.entries)):
            if self.entries[offset].is_record:
                yield offset, self.entries[offset]

    def compact(self):
        latest = {entry.key: offset for offset, entry in self.iter_committed()}
        for offset, entry in list(self.iter_committed()):
            if latest[entry.key] != offset:
                self.entries[offset] = PartitionLogEntry(entry.leader_epoch, is_record=False)

    def truncate_tail(self, count):
        """Drop the last `count` entries and bump the leader epoch. A lost marker reopens its transaction."""
        for _ in range(count):
            entry = self.entries.pop()
            if entry.transaction and not entry.is_record:
                self._open_transactions[entry.transaction.transactional_id] = entry.transaction
        self._open_transactions = {
            name: open_transaction
            for name, open_transaction in self._open_transactions.items()
            if open_transaction.first_offset < len(self.entries)
        }
        self.leader_epoch += 1
