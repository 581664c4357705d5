"""The arrivals of one batch by event time, from which the tracker reconstructs rankings inside the batch."""

from collections.abc import Sequence

import numpy as np

from stream_trtd.clustering.results import UpdateResult
from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.time_units import MINUTE_MS

_MIN_MESSAGES_PER_RANKING = 10
"""In a sparse backlog, nearly every message starts a new minute."""


class BatchTimeline:
    def __init__(self, update: UpdateResult) -> None:
        order = np.argsort(update.times, kind="stable")
        self._times, self._cluster_ids = update.times[order], update.cluster_ids[order]

    def select_ranking_times(self, after_minute: int | None, before_minute: int) -> list[int]:
        """Return the time of the first message of each minute between the two exclusive bounds."""
        minutes, indices = np.unique(self._times // MINUTE_MS, return_index=True)
        is_in_range = (minutes < before_minute) & (after_minute is None or minutes > after_minute)
        selected_indices = [0]
        for index in indices[is_in_range].tolist():
            if index - selected_indices[-1] >= _MIN_MESSAGES_PER_RANKING:
                selected_indices.append(index)
        times: list[int] = self._times[selected_indices[1:]].tolist()
        return times

    def count_later_arrivals(self, cluster_ids: Ints, times: Sequence[int]) -> Ints:
        """Return the number of messages after each of the ascending `times` (rows), per cluster (columns)."""
        order = np.argsort(cluster_ids)
        columns = order[
            np.searchsorted(cluster_ids, self._cluster_ids, sorter=order).clip(max=len(order) - 1)
        ]
        is_counted = cluster_ids[columns] == self._cluster_ids
        cells = np.searchsorted(times, self._times) * len(order) + columns
        counts = np.bincount(cells[is_counted], minlength=(len(times) + 1) * len(order)).reshape(
            -1, len(order)
        )
        return counts[:0:-1].cumsum(axis=0)[::-1]

    def get_arrival_range(self, cluster_ids: Sequence[int]) -> range:
        """Return the times from the first to the last message of `cluster_ids`, which may be none."""
        times = self._times[(self._cluster_ids == np.array(cluster_ids)[:, None]).any(axis=0)].tolist()
        return range(times[0], times[-1] + 1) if times else range(0)
