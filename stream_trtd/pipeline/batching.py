"""Batch boundaries: `batch_size` messages or, under load, about one second of event time."""

from collections.abc import Iterable, Iterator

import numpy as np

from stream_trtd.decoding.messages import Messages
from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.settings.clustering import BatchSettings

MAX_BATCH_SPAN_MS = 3 * DAY_MS
"""In event time. A longer batch could span two successive stories on one subject, which need separate ids."""
_SECOND_MS = 1000
_INITIAL_SCAN_BLOCKS = 64
"""Blocks of `batch_size` scanned first, so that a small batch does not scan the entire backlog."""
_LOW_RATE_IQR_MS = 10 * _SECOND_MS
"""An interquartile range of timestamps in one block too large for out-of-order arrival in a busy stream."""


def get_max_batch_size(settings: BatchSettings) -> int:
    """Return the batch size limit. A `batch_size` below the default asks for low latency, so it is fixed."""
    if settings.batch_size < BatchSettings.batch_size:
        return settings.batch_size
    return max(settings.batch_size, settings.max_batch_size)


def compute_batch_length(
    times: Ints, settings: BatchSettings, *, is_stream_open: bool, previous_time: int | None = None
) -> int:
    """Return the length of the next batch of pending `times`, or 0 if it depends on future messages.

    A nonzero result does not change when more messages are pending. At the end of the stream, `previous_time`
    (the timestamp before `times`) substitutes for later ones, so a stopped run ends on the same batch.
    """
    size, max_size = settings.batch_size, get_max_batch_size(settings)
    if len(times) < size and is_stream_open:
        return 0
    if (length := _count_within_max_span(times[:size])) < size:
        return length
    if size == max_size or _compute_iqr(times[:size]) > _LOW_RATE_IQR_MS:
        return size
    times = times[:max_size]
    # Compare block medians, so that late messages and outlier timestamps do not move the boundary.
    for scan_length in (min(_INITIAL_SCAN_BLOCKS * size, len(times)), len(times)):
        blocks = times[: scan_length // size * size].reshape(-1, size)
        medians = np.partition(blocks, size // 2, axis=1)[:, size // 2].astype(np.float64)
        if len(later_blocks := np.flatnonzero(np.abs(medians - medians[0]) >= _SECOND_MS)):
            break
    if not len(later_blocks) and is_stream_open and len(times) < max_size:
        return 0
    length = int(later_blocks[0]) * size if len(later_blocks) else len(times)
    if length <= size:
        return size
    context_times = (
        times[: length + size]
        if len(later_blocks) or previous_time is None
        else np.append(times, previous_time)
    )
    return length if _has_second_resolution(context_times) else size


def iter_batches(stream: Iterable[Messages], settings: BatchSettings) -> Iterator[Messages]:
    """Yield batches whose boundaries do not depend on how `stream` is split into parts."""
    parts: list[Messages] = []
    pending_count, required_count, previous_time = 0, settings.batch_size, None
    for part in stream:
        parts.append(part)
        pending_count += len(part)
        if pending_count >= required_count:
            pending_messages = Messages.concatenate(parts)
            start = 0
            while length := compute_batch_length(
                pending_messages.times[start:], settings, is_stream_open=True
            ):
                yield pending_messages[start : start + length]
                start += length
                previous_time = int(pending_messages.times[start - 1])
            parts, pending_count = [pending_messages[start:]], pending_count - start
            # Retrying only after the pending count doubles keeps the total concatenation cost linear.
            is_undecided = pending_count >= settings.batch_size
            required_count = (
                min(2 * pending_count, get_max_batch_size(settings)) if is_undecided else settings.batch_size
            )
    pending_messages = Messages.concatenate(parts)
    while length := compute_batch_length(
        pending_messages.times, settings, is_stream_open=False, previous_time=previous_time
    ):
        yield pending_messages[:length]
        pending_messages = pending_messages[length:]


def _count_within_max_span(times: Ints) -> int:
    """Return the length of the prefix that ends at the last time within MAX_BATCH_SPAN_MS of `times[0]`."""
    if not len(times) or times[-1] - times[0] <= MAX_BATCH_SPAN_MS:
        return len(times)
    return int(np.flatnonzero(times - times[0] <= MAX_BATCH_SPAN_MS)[-1]) + 1


def _compute_iqr(times: Ints) -> int:
    sorted_times = np.sort(times)
    return int(sorted_times[len(times) * 3 // 4]) - int(sorted_times[len(times) // 4])


def _has_second_resolution(times: Ints) -> bool:
    """Return False if `times` are all equal or coarser than a second, so that no rate can be measured."""
    intervals = np.diff(np.unique(times).astype(np.float64))
    return len(intervals) > 0 and bool(np.median(intervals) <= _SECOND_MS)
