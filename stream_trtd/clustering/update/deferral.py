"""Deferral of small batches: they are labelled by the current model and learned in a later update."""

from operator import attrgetter

import numpy as np

from stream_trtd.clustering.hyperparameters import REFERENCE_WINDOW_SIZE, STALE_AFTER_MS
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.model import Model
from stream_trtd.clustering.results import Matches
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.clustering.update.create import MIN_SHARED_TERMS

_TINY_BATCH_SIZE = 10
_MAX_DEFERRED_SHARE, _MAX_DEFERRED_MESSAGES = 0.03, 100
"""Limits on deferred tiny batches: a fraction of the window size, and a message count."""


def match_if_deferrable(state: LearnerState, model: Model, batch: TrainingBatch) -> Matches | None:
    """Return the matches of `batch` under `model` if the batch can be deferred, otherwise None.

    It can if it is negligible relative to the window, or is tiny and has no outlier that can seed a cluster.
    """
    window = state.window
    if abs(state.watermark.now - model.stats.time) > STALE_AFTER_MS:
        return None
    deferred_count = sum(map(len, map(attrgetter("times"), state.deferred_batches)), len(batch))
    if deferred_count <= window.excess_row_count // 1000:
        return model.match_messages(batch.features)
    is_low_rate = (
        len(batch) < _TINY_BATCH_SIZE
        and state.progress.new_row_count < _MAX_DEFERRED_MESSAGES + _TINY_BATCH_SIZE
    )
    if not is_low_rate or deferred_count > min(len(window) * _MAX_DEFERRED_SHARE, _MAX_DEFERRED_MESSAGES):
        return None
    matches, terms = model.match_messages(batch.features), batch.features.terms
    outlier_term_sets = [
        set(terms.keys[terms.rows.get_row(row)].tolist())
        for row, slot in enumerate(matches.slots.tolist())
        if slot == NO_SLOT
    ]
    can_seed_cluster = (
        _has_seed_partner(state, term_set, outlier_term_sets[:index])
        for index, term_set in enumerate(outlier_term_sets)
    )
    return None if any(can_seed_cluster) else matches


def _has_seed_partner(state: LearnerState, terms: set[int], batch_term_sets: list[set[int]]) -> bool:
    """Return whether one of `batch_term_sets`, a deferred batch or a pool row shares enough of `terms`."""
    candidate_sets = (
        *batch_term_sets,
        *(batch.features.terms.keys.tolist() for batch in state.deferred_batches),
    )
    if any(len(terms.intersection(candidate_set)) >= MIN_SHARED_TERMS for candidate_set in candidate_sets):
        return True
    window, membership = state.window, state.membership
    term_ids = window.vocabulary.term_ids.get_ids(np.fromiter(terms, np.int64))
    if len(term_ids := term_ids[term_ids >= 0]) < MIN_SHARED_TERMS:
        return False
    is_message_term = np.zeros(len(window.vocabulary.terms), np.bool_)
    is_message_term[term_ids] = True
    first_row = max(0, len(window) - REFERENCE_WINDOW_SIZE)
    pool = membership.rows.take_rows(first_row + np.flatnonzero(~membership.is_confident[first_row:]))
    return bool((pool.filter_entries(is_message_term[pool.indices]).lengths >= MIN_SHARED_TERMS).any())
