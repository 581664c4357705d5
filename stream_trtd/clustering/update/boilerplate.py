"""Updates the boilerplate mask, and dissolves the clusters that boilerplate terms created."""

import numpy as np

from stream_trtd.clustering.hyperparameters import BOILERPLATE, REFERENCE_WINDOW_SIZE
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import pad_to_length
from stream_trtd.window.boilerplate_detection import detect_boilerplate


def update_boilerplate(state: LearnerState) -> bool:
    """Update the boilerplate mask from the window's latest messages, and return whether it changed."""
    window, membership = state.window, state.membership
    was_boilerplate = pad_to_length(membership.is_boilerplate, len(window.counts.term_counts))
    rows = window.slice_rows(max(0, len(window) - REFERENCE_WINDOW_SIZE), len(window))
    is_boilerplate = detect_boilerplate(rows, window.vocabulary.name_votes, was_boilerplate, BOILERPLATE) | (
        was_boilerplate & window.is_warming_up
    )
    if len(new_terms := np.flatnonzero(is_boilerplate & ~was_boilerplate)):
        _dissolve_boilerplate_clusters(state, set(window.vocabulary.terms[new_terms]))
    membership.set_boilerplate(is_boilerplate)
    return not np.array_equal(was_boilerplate, is_boilerplate)


def _dissolve_boilerplate_clusters(state: LearnerState, boilerplate_terms: set[str]) -> None:
    """Return to the pool the members of each unedited cluster whose name has one of `boilerplate_terms`."""
    for slot, metadata in state.registry.metadata_by_slot.items():
        if not boilerplate_terms.isdisjoint(metadata.name_terms) and not metadata.is_edited:
            state.clear_slot(slot, is_confident=False)
