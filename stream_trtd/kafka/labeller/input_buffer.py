"""The input buffer: it forms batches by interleaving partitions by event time, whatever the fetch order."""

from collections import deque
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from stream_trtd.kafka.clients.interface import MAX_POLL_BYTES, Partition
from stream_trtd.kafka.labeller.slices import DecodedChunk, RecordSlice
from stream_trtd.numeric.arrays import Ints
from stream_trtd.pipeline.batching import compute_batch_length, get_max_batch_size
from stream_trtd.settings.clustering import BatchSettings

MAX_RECORDS = 60_000
MAX_BYTES = 64 << 20
MAX_FAILURES = 20_000
"""Buffered failures all go into the next batch, whose transaction must finish well within its timeout."""
MAX_BATCH_CHARACTERS = 3 << 19
"""Bounds a batch's memory: terms take many times the size of their text."""
_NEGLIGIBLE_LAG = 50
_STARVATION_TIMEOUT_SECONDS = 1.5
"""Maximum wait for a partition that has lag but returns no records, as with an open transaction."""


class BatchSelection(NamedTuple):
    slices: list[RecordSlice]
    start: int
    end: int
    """`start` and `end` are the batch's event time range."""


def get_ordering_timestamps(times: Ints) -> Ints:
    """Return `times` sorted, with outliers clipped, as monotonic timestamps for ordering a partition."""
    sorted_times = np.sort(times, kind="stable")
    if not len(sorted_times):
        return sorted_times
    last_index = len(sorted_times) - 1
    lower_quartile, upper_quartile = (
        int(sorted_times[last_index // 4]),
        int(sorted_times[last_index - (last_index + 3) // 4]),
    )
    margin = 3 * (upper_quartile - lower_quartile) + 1000
    start, stop = np.searchsorted(sorted_times, [lower_quartile - margin, upper_quartile + margin])
    return np.clip(sorted_times, sorted_times[start], sorted_times[stop - 1])


class _PartitionQueue:
    def __init__(self) -> None:
        self.slices: deque[RecordSlice] = deque()
        self.timestamps: Ints = np.zeros(0, np.int64)
        self.record_count = self.failure_count = self.size_bytes = self.character_count = 0
        self.starved_since: float | None = None

    @property
    def load(self) -> float:
        """This queue's largest fraction of the buffer-wide record, failure and byte limits."""
        return max(
            self.record_count / MAX_RECORDS, self.failure_count / MAX_FAILURES, self.size_bytes / MAX_BYTES
        )

    @property
    def mean_characters(self) -> float:
        return self.character_count / max(
            sum(len(record_slice.chunk.decoded.rows) for record_slice in self.slices), 1
        )

    def add_chunk(self, chunk: DecodedChunk) -> None:
        self.slices.append(RecordSlice.from_chunk(chunk))
        self.record_count += len(chunk.records.offsets)
        self.failure_count += len(chunk.decoded.failures)
        self.size_bytes += chunk.size_bytes
        self.character_count += chunk.character_count
        self.starved_since = None
        self.timestamps = get_ordering_timestamps(
            np.concatenate([self.timestamps, chunk.decoded.messages.times])
        )

    def take_messages(self, message_count: int) -> list[RecordSlice]:
        self.timestamps = self.timestamps[message_count:]
        taken_slices = []
        while self.slices and len(self.slices[0]) <= message_count:
            taken_slices.append(self.slices.popleft())
            message_count -= len(taken_slices[-1])
            self.failure_count -= len(taken_slices[-1].chunk.decoded.failures)
            self.size_bytes -= taken_slices[-1].chunk.size_bytes
            self.character_count -= taken_slices[-1].chunk.character_count
        if message_count:
            head_slice, self.slices[0] = self.slices[0].split_at(message_count)
            taken_slices.append(head_slice)
        self.record_count -= sum(len(record_slice.rows) for record_slice in taken_slices)
        return taken_slices


class InputBuffer:
    def __init__(self, partitions: Collection[Partition], settings: BatchSettings, max_wait: float) -> None:
        self._queues = {partition: _PartitionQueue() for partition in sorted(partitions)}
        self._settings = settings
        self._max_wait = max_wait
        self._full_partitions: set[Partition] = set()
        self.deadline: float | None = None
        """The time at which the next batch closes regardless of size. None while the buffer is empty."""

    def add_chunk(self, chunk: DecodedChunk, now: float) -> None:
        self._queues[chunk.records.partition].add_chunk(chunk)
        self.deadline = self.deadline or now + self._max_wait

    def count_buffered_records(self) -> dict[Partition, int]:
        return {partition: queue.record_count for partition, queue in self._queues.items()}

    @property
    def poll_bytes(self) -> int:
        """The byte limit of one poll, so that no partition greatly exceeds its share of `MAX_BYTES`."""
        return min(MAX_POLL_BYTES, MAX_BYTES // len(self._queues))

    @property
    def _is_overfull(self) -> bool:
        """Whether the buffer holds twice `MAX_BYTES`, as large records in many partitions can cause."""
        return sum(queue.size_bytes for queue in self._queues.values()) >= 2 * MAX_BYTES

    def get_full_partitions(self) -> set[Partition]:
        """Return the partitions to pause. Each stays paused until half empty: resuming costs a fetch."""
        if self._is_overfull:
            return set(self._queues)
        self._full_partitions = {
            partition
            for partition, queue in self._queues.items()
            if queue.load * len(self._queues) >= (0.5 if partition in self._full_partitions else 1)
        }
        return self._full_partitions

    def take_batch(self, lags: Mapping[Partition, int], now: float) -> BatchSelection | None:
        """Remove and return the next batch, or None if it is not ready. `lags` counts unfetched records."""
        if self.deadline is None:
            return None
        watermark = self._compute_watermark(lags, now)
        # A slow stream's batch is determined by its first messages, which avoids sorting the whole buffer.
        for limit in (self._settings.batch_size, get_max_batch_size(self._settings)):
            times, queue_indices = self._find_oldest_timestamps(limit, watermark)
            length = compute_batch_length(times, self._settings, is_stream_open=True)
            if length or len(times) < limit:
                break
        if not length and now < self.deadline:
            return None
        length = length or compute_batch_length(times, self._settings, is_stream_open=False)
        characters = np.array([queue.mean_characters for queue in self._queues.values()])[
            queue_indices[:length]
        ]
        length = min(length, int(np.searchsorted(characters.cumsum(), MAX_BATCH_CHARACTERS)) + 1)
        counts = np.bincount(queue_indices[:length], minlength=len(self._queues)).tolist()
        slices = [
            record_slice
            for queue, message_count in zip(self._queues.values(), counts, strict=True)
            for record_slice in queue.take_messages(message_count)
        ]
        if not slices:
            return None
        self.deadline = now + self._max_wait if any(self.count_buffered_records().values()) else None
        return (
            BatchSelection(slices, int(times[0]), int(times[length - 1]))
            if length
            else BatchSelection(slices, 0, 0)
        )

    def _compute_watermark(self, lags: Mapping[Partition, int], now: float) -> int:
        """Return the event time up to which no partition has older messages left to fetch."""
        watermark = np.iinfo(np.int64).max
        if self._is_overfull:
            return watermark
        for partition, queue in self._queues.items():
            if lags[partition] < _NEGLIGIBLE_LAG:
                queue.starved_since = None
            elif len(queue.timestamps):
                watermark = min(watermark, int(queue.timestamps[-1]))
            else:
                queue.starved_since = queue.starved_since or now
                if now - queue.starved_since < _STARVATION_TIMEOUT_SECONDS:
                    watermark = np.iinfo(np.int64).min
        return watermark

    def _find_oldest_timestamps(self, limit: int, watermark: int) -> tuple[Ints, Ints]:
        """Return the `limit` oldest timestamps up to `watermark`, sorted, and the queue index of each."""
        heads = [queue.timestamps[:limit] for queue in self._queues.values()]
        heads = [head[: np.searchsorted(head, watermark, side="right")] for head in heads]
        times = np.concatenate(heads)
        order = np.argsort(times, kind="stable")[:limit]
        return times[order], np.repeat(np.arange(len(heads)), [len(head) for head in heads])[order]
