"""Time series of message counts per cluster, in a fixed number of time steps."""

import math
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from stream_trtd.clustering.results import UNASSIGNED, WindowStats
from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.page.overview import Timeline
from stream_trtd.serialization.codec import pack_ints, unpack_ints

STEP_COUNT = 120
MIN_STEP_MS = 1875
"""In milliseconds. Four doublings give 30 seconds, and `STEP_COUNT` steps of 30 seconds span one hour."""


class StoredTimeSeries(msgspec.Struct):
    timeline: Timeline
    cluster_ids: list[int]
    cells: bytes
    """Delta-encoded flat indices of the nonzero volumes."""
    counts: bytes


class TimeSeries:
    """Message counts by step. The step doubles to fit all times, up to `max_step_ms`; then old steps drop."""

    def __init__(self, max_step_ms: float) -> None:
        self._max_step_ms = max_step_ms
        self._step_ms = MIN_STEP_MS
        self.start = 0
        self._step_count = 0
        self._message_counts = np.zeros(STEP_COUNT, np.int64)
        self._cluster_counts = np.full(
            (STEP_COUNT, 2), np.nan
        )  # Columns: clusters_found, clusters_predicted.
        self._volumes = np.zeros((STEP_COUNT, 0), np.int64)
        self._columns: dict[int, int] = {}
        self._free_columns: list[int] = []

    def add_messages(
        self, cluster_ids: Ints, cluster_indices: Ints, times: Ints, stats: Sequence[WindowStats]
    ) -> None:
        """Count message `i` under `cluster_ids[cluster_indices[i]]`. `stats` come from the same updates."""
        self._extend_range(times, stats[-1].time)
        columns = self._get_columns(cluster_ids.tolist())[cluster_indices]
        steps = (times - self.start) // self._step_ms
        in_range = (steps >= 0) & (steps < self._step_count)
        steps = steps[in_range]
        np.add.at(self._volumes.reshape(-1), steps * self._volumes.shape[1] + columns[in_range], 1)
        self._message_counts += np.bincount(steps, minlength=STEP_COUNT)
        for window_stats in stats:
            if 0 <= (step := (window_stats.time - self.start) // self._step_ms) < self._step_count:
                self._cluster_counts[step] = window_stats.clusters_found, window_stats.clusters_predicted

    def merge_cluster(self, cluster_id: int, target_id: int) -> None:
        source_column, target_column = self._get_columns([cluster_id, target_id])
        self._volumes[:, target_column] += self._volumes[:, source_column]
        self.remove_cluster(cluster_id)

    def remove_cluster(self, cluster_id: int) -> None:
        if (column := self._columns.pop(cluster_id, None)) is not None:
            self._volumes[:, column] = 0
            self._free_columns.append(column)

    def get_volumes(self, cluster_ids: Iterable[int]) -> Ints:
        """Return the message counts, with one row per id in `cluster_ids` and one column per step."""
        columns = self._get_columns(cluster_ids)
        return self._volumes[: self._step_count, columns].T

    def build_timeline(self) -> Timeline:
        found_counts, predicted_counts = self._cluster_counts[: self._step_count].T.tolist()
        return Timeline(
            self.start,
            self._step_ms,
            self._message_counts[: self._step_count].tolist(),
            self.get_volumes([UNASSIGNED])[0].tolist(),
            [None if math.isnan(count) else int(count) for count in found_counts],
            [None if math.isnan(count) else round(count, 1) for count in predicted_counts],
        )

    def to_stored(self) -> StoredTimeSeries:
        cluster_ids = list(self._columns)
        volumes = self.get_volumes(cluster_ids).ravel()
        cells = np.flatnonzero(volumes)
        return StoredTimeSeries(
            self.build_timeline(),
            cluster_ids,
            pack_ints(np.diff(cells, prepend=0)),
            pack_ints(volumes[cells]),
        )

    def load_stored(self, stored: StoredTimeSeries) -> None:
        volumes = np.zeros((len(stored.cluster_ids), len(stored.timeline.messages)), np.int64)
        volumes.flat[np.cumsum(unpack_ints(stored.cells))] = unpack_ints(stored.counts)
        self.load_timeline(stored.timeline, dict(zip(stored.cluster_ids, volumes.tolist(), strict=True)))

    def load_timeline(self, timeline: Timeline, volumes: Mapping[int, list[int]]) -> None:
        """Initialize an empty time series from `timeline` and the per-cluster `volumes` of an overview."""
        self.start, self._step_ms, self._step_count = timeline.start, timeline.step, len(timeline.messages)
        self._message_counts[: self._step_count] = timeline.messages
        self._cluster_counts[: self._step_count] = np.array([timeline.found, timeline.predicted], float).T
        columns = self._get_columns([UNASSIGNED, *volumes])
        self._volumes[: self._step_count, columns] = np.array([timeline.unassigned, *volumes.values()]).T

    def _get_columns(self, cluster_ids: Iterable[int]) -> Ints:
        columns = self._columns
        return np.array(
            [
                columns[cluster_id] if cluster_id in columns else self._allocate_column(cluster_id)
                for cluster_id in cluster_ids
            ],
            np.int64,
        )

    def _allocate_column(self, cluster_id: int) -> int:
        if not self._free_columns:
            width = self._volumes.shape[1]
            self._volumes = np.pad(self._volumes, ((0, 0), (0, width + 64)))
            self._free_columns.extend(range(width, self._volumes.shape[1]))
        self._columns[cluster_id] = self._free_columns.pop()
        return self._columns[cluster_id]

    def _find_oldest_inlier(self, times: Ints, newest_time: int) -> int:
        """Return the oldest of `times`, ignoring outliers such as 0 that would put the rest in one step."""
        max_outlier_count = 1 + (int(self._message_counts.sum()) + len(times)) // 100
        percentile_time = (
            int(np.partition(times, max_outlier_count)[max_outlier_count])
            if max_outlier_count < len(times)
            else newest_time
        )
        if self._step_count:
            percentile_time = min(percentile_time, self.start)
        return int(
            times.min(
                where=times >= percentile_time - max(newest_time - percentile_time, DAY_MS),
                initial=percentile_time,
            )
        )

    @property
    def _last_step_start(self) -> int:
        return self.start + (self._step_count - 1) * self._step_ms

    def _extend_range(self, times: Ints, watermark: int) -> None:
        max_span_ms = STEP_COUNT * self._max_step_ms
        if not self.start - max_span_ms < watermark < self._last_step_start + max_span_ms:
            # Event time has jumped so far that every stored step is out of range.
            self._step_count = 0
            self._resample_steps(0, MIN_STEP_MS)
        newest_time = max(int(times.max()), watermark)
        if self._step_count:
            newest_time = max(newest_time, self._last_step_start)
        oldest_time, step = self._find_oldest_inlier(times, newest_time), self._step_ms
        while newest_time // step - oldest_time // step >= STEP_COUNT and step < self._max_step_ms:
            step *= 2
        first_step = max(oldest_time // step, newest_time // step - STEP_COUNT + 1)
        if (first_step * step, step) != (self.start, self._step_ms):
            self._resample_steps(first_step * step, step)
        self._step_count = newest_time // step - first_step + 1

    def _resample_steps(self, start: int, step: int) -> None:
        messages, volumes = np.zeros_like(self._message_counts), np.zeros_like(self._volumes)
        cluster_counts = np.full_like(self._cluster_counts, np.nan)
        for old_index in range(self._step_count):
            if 0 <= (new_index := (self.start + old_index * self._step_ms - start) // step) < STEP_COUNT:
                messages[new_index] += self._message_counts[old_index]
                volumes[new_index] += self._volumes[old_index]
                if not math.isnan(self._cluster_counts[old_index, 0]):
                    cluster_counts[new_index] = self._cluster_counts[old_index]
        self.start, self._step_ms = start, step
        self._message_counts, self._volumes, self._cluster_counts = messages, volumes, cluster_counts
