"""What the burst detector remembers. It holds cluster ids and term keys, and no words."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from operator import itemgetter

import msgspec
import numpy as np

from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.id_registry import IdRegistry
from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.time_units import DAY_MS

_RECURRENCE_DAYS = (1, 2)
_RECURRENCE_TOLERANCE_MS = DAY_MS // 16
_MAX_PAST_BURSTS = 2000
_get_time = itemgetter(0)


class ActiveBursts(msgspec.Struct):
    positions: dict[int, int] = {}
    """For each live cluster that has had a burst, the stream position at which it was detected."""
    recurring_ids: list[int] = []
    """Those whose last burst recurs daily. They are neither announced nor trending."""
    term_keys: list[int] = []
    """The sorted keys of the terms that are still bursting in those clusters."""

    def apply_events(self, events: Iterable[ClusterEvent]) -> None:
        """Drop the clusters that have ended. A merge target inherits the burst of its source."""
        for event in events:
            if event.event in ("merged", "retired") and event.cluster_id in self.positions:
                position, is_recurring = (
                    self.positions.pop(event.cluster_id),
                    event.cluster_id in self.recurring_ids,
                )
                self.set_recurring(event.cluster_id, False)
                if event.merged_into is not None and event.merged_into not in self.positions:
                    self.positions[event.merged_into] = position
                    self.set_recurring(event.merged_into, is_recurring)

    def get_positions_by_root(self, registry: IdRegistry, root_slots: Ints) -> dict[int, int]:
        """Return, by root slot, the position of the latest burst of the root or of any of its parts."""
        cluster_ids = sorted(self.positions, key=self.positions.__getitem__)
        slots = root_slots[registry.get_slots(np.array(cluster_ids, np.int64))].tolist()
        pairs = zip(slots, cluster_ids, strict=True)
        return {slot: self.positions[cluster_id] for slot, cluster_id in pairs if slot != NO_SLOT}

    def set_recurring(self, cluster_id: int, is_recurring: bool) -> None:
        other_ids = [other_id for other_id in self.recurring_ids if other_id != cluster_id]
        self.recurring_ids = other_ids + [cluster_id] * is_recurring


class BurstHistory(msgspec.Struct):
    entries: list[tuple[int, list[int]]] = []
    """The event time and the strongest term keys of each burst of the last days, oldest first."""

    def add_burst(self, time: int, term_keys: list[int]) -> None:
        max_age = max(_RECURRENCE_DAYS) * DAY_MS + _RECURRENCE_TOLERANCE_MS
        insort(self.entries, (time, term_keys), key=_get_time)
        self.entries = self._get_entries_near(time, max_age)[-_MAX_PAST_BURSTS:]

    def is_recurring(self, time: int, term_key: int) -> bool:
        """Return whether `term_key` had a burst at about this time of day on one of the last two days."""
        return any(
            term_key in term_keys
            for days in _RECURRENCE_DAYS
            for _, term_keys in self._get_entries_near(time - days * DAY_MS, _RECURRENCE_TOLERANCE_MS)
        )

    def _get_entries_near(self, time: int, max_distance: int) -> list[tuple[int, list[int]]]:
        start = bisect_left(self.entries, time - max_distance, key=_get_time)
        return self.entries[start : bisect_right(self.entries, time + max_distance, key=_get_time)]
