"""Counts of the duplicate and unsampled messages, which add to a cluster's volume but have no window row."""

from bisect import bisect_left

import numpy as np

from stream_trtd.clustering.index.deletion_index import KEYS_PER_MESSAGE, Deletions
from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Ints

_MAX_KEYED_COPIES_PER_PANE = 1000
"""Bounds memory use in a flood. Further copies are counted without keys, like unsampled messages."""


class OverflowCounts:
    """Message counts per (pane, slot). An entry expires with its pane."""

    def __init__(self) -> None:
        self._columns = tuple(ArrayQueue(np.int64) for _ in range(4))
        self.copies = ArrayQueue(np.int64, 2 + KEYS_PER_MESSAGE)
        """One row per copy with deletion keys: its pane, its entry's offset in that pane, and the keys."""

    @property
    def panes(self) -> Ints:
        return self._columns[0].values

    @property
    def slots(self) -> Ints:
        return self._columns[1].values

    @property
    def counts(self) -> Ints:
        return self._columns[2].values

    @property
    def times(self) -> Ints:
        return self._columns[3].values

    def add_messages(self, pane: int, slots: Ints, time: int) -> None:
        """Count one message for each of `slots`. One entry per slot and `pane` bounds memory in a flood."""
        if not len(slots):
            return
        counts = np.bincount(slots + 1)
        first_entry = int(np.searchsorted(self.panes, pane))
        for entry in first_entry + np.unique(self.slots[first_entry:], return_index=True)[1]:
            shifted_slot = self.slots[entry] + 1
            if shifted_slot < len(counts) and counts[shifted_slot]:
                self.counts[entry] += counts[shifted_slot]
                self.times[entry], counts[shifted_slot] = time, 0
        shifted_slots = np.flatnonzero(counts)
        self.append_entries(
            np.full(len(shifted_slots), pane),
            shifted_slots - 1,
            counts[shifted_slots],
            np.full(len(shifted_slots), time),
        )

    def add_keys(self, pane: int, slots: Ints, keys: Ints) -> None:
        """Store the deletion `keys` of copies that `add_messages` has just counted."""
        copies = self.get_copies(pane)
        keyed_indices = np.flatnonzero(keys.any(axis=1))[: _MAX_KEYED_COPIES_PER_PANE - len(copies)]
        if len(keyed_indices):
            used_slots, entries = np.unique(
                self.slots[self.get_entries_before(pane).stop :], return_index=True
            )
            entries = entries[np.searchsorted(used_slots, slots[keyed_indices])]
            self.copies.append(
                np.column_stack([np.full(len(keyed_indices), pane), entries, keys[keyed_indices]])
            )

    def get_copies(self, pane: int) -> Ints:
        copies, panes = self.copies.values, self.copies.values[:, 0]
        return copies[bisect_left(panes, pane) : bisect_left(panes, pane + 1)]

    def find_deleted_copies(self, deletions: Deletions) -> Ints:
        return deletions.find_deleted_rows(self.copies.values[:, 2:])

    def delete_copies(self, copy_indices: Ints) -> tuple[Ints, Ints]:
        """Decrement the counts for `copy_indices`, rows of `copies`, and return their panes and slots."""
        panes, offsets = self.copies.values[copy_indices, :2].T
        entries = np.searchsorted(self.panes, panes) + offsets
        np.subtract.at(self.counts, entries, 1)
        self.copies.values[copy_indices, 2:] = 0
        return panes, self.slots[entries]

    def append_entries(self, *columns: Ints) -> None:
        for column, values in zip(self._columns, columns, strict=True):
            column.append(values)

    def get_entries_before(self, pane: int) -> slice:
        return slice(int(np.searchsorted(self.panes, pane)))

    def drop_before(self, pane: int) -> None:
        entries = self.get_entries_before(pane)
        for column in self._columns:
            column.drop_first(entries.stop)
        self.copies.drop_first(bisect_left(self.copies.values[:, 0], pane))
