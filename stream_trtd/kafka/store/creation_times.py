"""An index of the wall-clock time, as in Kafka's timestamps, at which each live id was first published."""

from bisect import bisect
from collections.abc import Iterable

import msgspec

_RESOLUTION_MS = 5000


class CreationTimeIndex(msgspec.Struct):
    """Cluster ids increase with time, so a few (id, time) marks give a lower bound for every id."""

    marks: list[tuple[int, int]] = []
    """(first_id, epoch milliseconds) pairs: no id >= first_id was published before that time."""

    def record_creation(self, first_id: int, now_ms: int, live_ids: Iterable[int]) -> None:
        """Call before publishing ids >= `first_id`. `live_ids` must hold every id that may get an event."""
        if not self.marks or now_ms - self.marks[-1][1] >= _RESOLUTION_MS:
            used_indices = {
                self._find_mark_index(cluster_id) for cluster_id in live_ids if cluster_id < first_id
            }
            self.marks = [*(self.marks[index] for index in sorted(used_indices - {-1})), (first_id, now_ms)]

    def get_creation_time(self, cluster_id: int) -> int | None:
        index = self._find_mark_index(cluster_id)
        return self.marks[index][1] if index >= 0 else None

    def _find_mark_index(self, cluster_id: int) -> int:
        return bisect(self.marks, cluster_id, key=lambda mark: mark[0]) - 1
