"""Periodic window statistics: background, boilerplate, term groups, predicted count and centering."""

import numpy as np

from stream_trtd.clustering.hyperparameters import STALE_AFTER_MS
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.update.boilerplate import update_boilerplate
from stream_trtd.count.predictor import CountPredictor
from stream_trtd.trtd.term_groups import extract_term_groups
from stream_trtd.window.sliding_window import GAMMA, PANE_SIZE


def update_window_statistics(state: LearnerState, predictor: CountPredictor) -> bool:
    """Update the statistics if enough rows are new or `STALE_AFTER_MS` has elapsed; return whether it did."""
    window, membership, progress = state.window, state.membership, state.progress
    hyperparameters, now = membership.hyperparameters, state.watermark.now
    # Large batches soon reach the row threshold, so only small ones use the time threshold.
    is_stale = progress.new_row_count < PANE_SIZE and abs(now - progress.statistics_time) >= STALE_AFTER_MS
    # During warm-up, update on every batch, to detect a footer before it creates a cluster.
    min_new_rows = (
        1 if window.is_warming_up else max(PANE_SIZE / 2, hyperparameters.review_share * len(window))
    )
    if state.position - progress.statistics_position < min_new_rows and not is_stale:
        return False
    progress.statistics_position, progress.statistics_time = state.position, now

    membership.background.add_pending_rows()
    graph = window.counts.build_graph(GAMMA, int(state.overflow.counts.sum()))
    has_new_boilerplate = update_boilerplate(state)
    groups = extract_term_groups(
        graph.exclude_terms(membership.is_boilerplate),
        window.vocabulary.keys,
        hyperparameters.delta,
        hyperparameters.theta,
    )
    progress.groups = len(groups.indptr) - 1
    progress.predicted, _, progress.is_chatter = predictor.predict(graph, window.rows)

    rows_since_centering = state.position - progress.centering_position
    if rows_since_centering > min(progress.centering_position / 4, len(window) / 2) or has_new_boilerplate:
        update_centering(state, rows_since_centering)
    return True


def update_centering(state: LearnerState, recent_row_count: int) -> None:
    """Update the centering from the last `recent_row_count` rows, and re-center all the window's vectors."""
    window, membership = state.window, state.membership
    recent_rows = slice(max(0, len(window) - recent_row_count), None)
    centering = membership.centering.update_means(
        window.vectors[recent_rows], window.languages[recent_rows], membership.hyperparameters.mean_prior
    )
    boilerplate_term_ids = sorted(
        np.flatnonzero(membership.is_boilerplate).tolist(), key=window.vocabulary.terms.__getitem__
    )
    rows = window.rows
    rows_by_term = rows.filter_entries(membership.is_boilerplate[rows.indices]).transpose(
        len(membership.is_boilerplate)
    )
    membership.set_centering(
        centering.fit_boilerplate_directions(
            window.vectors, rows_by_term.take_rows(np.array(boilerplate_term_ids, np.int64))
        )
    )
    state.progress.centering_position = state.position
