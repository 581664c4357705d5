"""Assignment step: moves rows to their best clusters, and leaves the low-confidence ones in the pool."""

import numpy as np

from stream_trtd.clustering.hyperparameters import REFERENCE_WINDOW_SIZE
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import Ints


def assign_new_rows(state: LearnerState) -> None:
    """Assign the rows that the last batch added."""
    state.membership.prepare_matching()
    state.membership.assign_rows(np.arange(state.first_new_row, len(state.window)))


def reassign_new_rows(state: LearnerState, exempt_slots: Ints) -> None:
    """Assign the new rows again, except the members of `exempt_slots`."""
    rows = np.arange(state.first_new_row, len(state.window))
    state.membership.assign_rows(rows[~np.isin(state.membership.slots[rows], exempt_slots)])


def find_first_pool_row(state: LearnerState) -> int:
    """Return the index of the oldest row that can still seed a cluster."""
    # Until a time jump is confirmed, the window still contains the rows from before the jump.
    outdated_count = state.window.count_overage_rows(lambda time: abs(state.watermark.now - time))
    return min(state.first_new_row, max(outdated_count, state.first_new_row - REFERENCE_WINDOW_SIZE))
