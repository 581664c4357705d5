"""Expiry of idle clusters, with a timeout that scales with each cluster's message interval."""

import numpy as np

from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.time_units import DAY_MS, HOUR_MS

_RECENT_MEMBER_COUNT = 10
_HOLIDAY_MS = 14 * DAY_MS
"""A steady cluster outlasts a silence of the whole stream that is as long as this, or as its own lifetime."""
_MIN_MEAN_TIME = 1 / 3
"""Minimum mean time of a steady cluster's members, as a fraction of their time span. A burst's is lower."""


def expire_idle_clusters(state: LearnerState, batch_start_time: int) -> None:
    """Empty each cluster that has been idle for over `idle_days` and over `idle_gaps` of its mean gaps.

    A steady cluster must also have missed `idle_gaps` of its mean gaps counted in the stream's messages.
    Until a time jump is confirmed, an idle cluster is only marked dormant.
    """
    membership, watermark, hyperparameters = (
        state.membership,
        state.watermark,
        state.membership.hyperparameters,
    )
    if state.progress.idle_check_hours == (
        hours := (watermark.now // HOUR_MS, watermark.confirmed_time // HOUR_MS)
    ):
        return
    state.progress.idle_check_hours = hours
    slots = np.flatnonzero(membership.sizes)
    members = membership.group_rows_by_slot()
    recent_members = members.take_rows(slots, last=_RECENT_MEMBER_COUNT)
    first_times, last_times = state.window.times[
        recent_members.indices[np.stack([recent_members.indptr[:-1], recent_members.indptr[1:] - 1])]
    ]
    idle_timeouts = np.maximum(
        hyperparameters.idle_days * DAY_MS,
        hyperparameters.idle_gaps * (last_times - first_times) / recent_members.lengths,
    )
    # Extend the timeouts by the span of the current batch, which is unassigned and may match these clusters.
    idle_timeouts += min(abs(watermark.now - batch_start_time), 2 * hyperparameters.idle_days * DAY_MS)
    overflow_times = np.full(len(membership.sizes) + 1, np.iinfo(np.int64).min)
    np.maximum.at(overflow_times, state.overflow.slots, state.overflow.times)
    last_times = np.maximum(last_times, overflow_times[slots])

    for index in np.flatnonzero(np.abs(watermark.now - last_times) > idle_timeouts).tolist():
        if _is_steady(state, members.get_row(slots[index])):
            lifetime = last_times[index] - state.registry.metadata_by_slot[slots[index]].born
            idle_timeouts[index] += max(_HOLIDAY_MS, lifetime)

    is_idle = np.abs(watermark.now - last_times) > idle_timeouts
    is_pinned = [state.registry.metadata_by_slot[slot].pinned for slot in slots.tolist()]
    membership.is_dormant[slots] = is_idle | np.array(is_pinned, np.bool_)
    for slot, last_time, idle_timeout in zip(
        slots[is_idle], last_times[is_idle].tolist(), idle_timeouts[is_idle], strict=True
    ):
        rows = np.flatnonzero(membership.slots == slot)
        membership.is_confident[rows] = True  # Keeps the rows out of the pool, or they would recreate it.
        if watermark.compute_age(last_time) > idle_timeout:
            membership.move_rows(rows, NO_SLOT)


def _is_steady(state: LearnerState, rows: Ints) -> bool:
    """Return whether the cluster with the member `rows` is a constant part of the stream, up to its end.

    It must span most of the window without a decaying rate. It must also be a minority of that span: if one
    story is the stream, the stream's silence is the end of that story.
    """
    row_span = int(rows[-1] - rows[0])
    missed_gaps = (len(state.window) - 1 - rows[-1]) * (len(rows) - 1) / max(row_span, 1)
    if missed_gaps > state.membership.hyperparameters.idle_gaps or row_span < max(rows[0], 2 * len(rows)):
        return False
    gaps = np.abs(np.diff(state.window.times[rows[0] : rows[-1] + 1], prepend=state.window.times[rows[0]]))
    active_times = np.cumsum(gaps * (gaps <= DAY_MS))[rows - rows[0]]  # Excludes earlier silences.
    return bool(active_times.mean() >= _MIN_MEAN_TIME * active_times[-1])
