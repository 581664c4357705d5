"""Correction of the timestamps that were assigned before a watermark jump was detected."""

from dataclasses import replace

import numpy as np

from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.watermark import TimeJump, find_first_reverted_index
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.time_units import DAY_MS


def apply_time_jump(state: LearnerState, jump: TimeJump) -> None:
    """Set the timestamps of the messages that arrived before `jump` was detected to `jump.to_time`."""
    window, membership, row_count = state.window, state.membership, len(state.window)
    if jump.is_reversal:
        first_row = find_first_reverted_index(window.times, jump.from_time, jump.to_time)
        state.overflow.times[
            np.abs(state.overflow.times - jump.from_time) < np.abs(state.overflow.times - jump.to_time)
        ] = jump.to_time
    else:
        first_row = min(
            row_count, max(0, row_count - jump.message_count + sum(map(len, state.deferred_batches)))
        )
    state.deferred_batches = [
        replace(batch, times=np.full(len(batch), jump.to_time)) for batch in state.deferred_batches
    ]
    window.times[first_row:] = jump.to_time
    if (
        not jump.is_reversal
        and abs(jump.to_time - jump.from_time) > membership.hyperparameters.idle_days * DAY_MS
    ):
        # Unassign these rows, or their new timestamps would keep pre-jump clusters from expiring.
        membership.move_rows(np.arange(first_row, row_count), NO_SLOT)
        membership.is_confident[first_row:] = False
