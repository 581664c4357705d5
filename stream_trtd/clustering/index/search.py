"""Cluster search: scores each message's candidates with the match network, and selects the best."""

from typing import Any, NamedTuple

import numpy as np

from stream_trtd.clustering.hyperparameters import (
    FOREIGN_NAME_PENALTY,
    IDLE_PENALTY,
    PRIOR_POWER,
    SIZE_PREFERENCE,
)
from stream_trtd.clustering.index.candidates import CANDIDATE_COUNT, MAX_CLUSTERS_PER_TERM, select_candidates
from stream_trtd.clustering.index.inverted_index import NO_SLOT, InvertedIndex, move_row
from stream_trtd.clustering.index.match_features import Query, build_query, compute_match_features
from stream_trtd.clustering.index.match_weights import MatchWeights
from stream_trtd.clustering.networks.features import MatchFeatures
from stream_trtd.clustering.networks.network import UNIT_COUNT, Floats32, evaluate_network
from stream_trtd.clustering.results import Matches
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.prefetch import prefetch
from stream_trtd.text.embedding.quantization import Vectors

_FEATURE_COUNT = len(MatchFeatures._fields)


class SearchResult(NamedTuple):
    slots: Ints
    log_odds: Floats
    has_only_foreign_names: Bools
    """Whether the row has names, and its best cluster lacks them all."""
    candidate_slots: Ints
    """Per row, CANDIDATE_COUNT slots or NO_SLOT. Without `keeps_candidates` it holds only the last row's."""
    candidate_features: Floats32


def find_best_matches(
    rows: CsrRows, vectors: Vectors, inverted_index: InvertedIndex, weights: MatchWeights
) -> Matches:
    """Return each row's most likely slot. Term id -1 is unknown."""
    row_count = len(rows.indptr) - 1
    slots, plain_tuples = np.full(row_count, NO_SLOT, np.int32), (rows[:], inverted_index[:], weights[:])
    return Matches(*_match_rows(plain_tuples, vectors, np.arange(row_count), slots, np.nan, False)[:2])


def reassign_rows(
    rows: CsrRows,
    vectors: Vectors,
    row_indices: Ints,
    slots: Ints,
    inverted_index: InvertedIndex,
    weights: MatchWeights,
    min_log_odds: float,
    keeps_candidates: bool = False,
) -> SearchResult:
    """Move each of `row_indices` in order to its best leave-one-out match, or to NO_SLOT below
    `min_log_odds`. If that is NaN, no row is moved."""
    # Numba infers the type of a plain tuple in C, but of a named tuple in Python, which is much slower.
    plain_tuples = rows[:], inverted_index[:], weights[:]
    return SearchResult(
        *_match_rows(plain_tuples, vectors, row_indices, slots, min_log_odds, keeps_candidates)
    )


@jit_compile
def _match_rows(
    plain_tuples: tuple[Any, ...],
    vectors: Vectors,
    row_indices: Ints,
    slots: Ints,
    min_log_odds: float,
    keeps_candidates: bool,
) -> tuple[Ints, Floats, Bools, Ints, Floats32]:
    rows, inverted_index = CsrRows(*plain_tuples[0]), InvertedIndex(*plain_tuples[1])
    weights = MatchWeights(*plain_tuples[2])
    row_count, max_row_length = len(row_indices), 0
    for row in row_indices:
        max_row_length = max(max_row_length, rows.indptr[row + 1] - rows.indptr[row])
    kept_count = row_count if keeps_candidates else 1
    result = SearchResult(
        np.empty(row_count, np.int32),
        np.empty(row_count, np.float64),
        np.empty(row_count, np.bool_),
        np.empty((kept_count, CANDIDATE_COUNT), np.int32),
        np.empty((kept_count, CANDIDATE_COUNT, _FEATURE_COUNT), np.float32),
    )
    buffers = (
        (np.zeros(len(weights.priors)), np.empty(max_row_length * MAX_CLUSTERS_PER_TERM, np.uint32)),
        np.empty((CANDIDATE_COUNT, 2), np.float64),
        np.empty(max_row_length, np.float64),
        np.empty(UNIT_COUNT, np.float32),
    )
    _search_rows(rows, vectors, row_indices, slots, inverted_index, weights, min_log_odds, buffers, result)
    return result[0], result[1], result[2], result[3], result[4]


@register_jit_helper
def _search_rows(
    rows: CsrRows,
    vectors: Vectors,
    row_indices: Ints,
    slots: Ints,
    inverted_index: InvertedIndex,
    weights: MatchWeights,
    min_log_odds: float,
    buffers: tuple[Any, ...],
    result: SearchResult,
) -> None:
    lift_buffers, evidence, idf, units = buffers
    for index, row in enumerate(row_indices):
        _prefetch_entries(rows, row_indices, index, inverted_index, weights)
        terms, current_slot = rows.indices[rows.indptr[row] : rows.indptr[row + 1]], int(slots[row])
        kept_index = min(index, len(result.candidate_slots) - 1)
        candidates = result.candidate_slots[kept_index]
        select_candidates(
            terms, vectors[row], current_slot, inverted_index, weights, lift_buffers, candidates, evidence
        )
        query = build_query(terms, vectors[row], current_slot, inverted_index, weights, idf)
        result.slots[index], result.log_odds[index], result.has_only_foreign_names[index] = _select_match(
            query, candidates, evidence, inverted_index, weights, result.candidate_features[kept_index], units
        )
        if not np.isnan(min_log_odds):
            target_slot = result.slots[index] if result.log_odds[index] >= min_log_odds else NO_SLOT
            move_row(rows, vectors, row, target_slot, slots, inverted_index)


@register_jit_helper
def _select_match(
    query: Query,
    slots: Ints,
    evidence: Floats,
    inverted_index: InvertedIndex,
    weights: MatchWeights,
    feature_rows: Floats32,
    units: Floats32,
) -> tuple[int, float, bool]:
    """Return the first three fields of `SearchResult` for the best of `slots`, and fill `feature_rows`."""
    best_slot, best_log_odds, best_preference, is_best_foreign = NO_SLOT, -np.inf, -np.inf, False
    for rank in range(len(slots)):
        if slots[rank] == NO_SLOT:
            continue
        features, has_subject = compute_match_features(
            query, slots[rank], rank, evidence, inverted_index, weights
        )
        for column in range(_FEATURE_COUNT):
            feature_rows[rank, column] = features[column]
        log_odds = evaluate_network(weights.network, feature_rows[rank], units)
        log_odds -= IDLE_PENALTY * features.idle_time
        is_foreign = 0 < features.foreign_names == features.log_name_count
        size_bonus = SIZE_PREFERENCE * (features.log_size + features.log_prior / PRIOR_POWER)
        preference = log_odds + size_bonus - FOREIGN_NAME_PENALTY * is_foreign
        if preference > best_preference:
            best_slot, best_log_odds = slots[rank], log_odds
            best_preference, is_best_foreign = preference, is_foreign
            if has_subject:  # A dominant term has little lift, but if most members have it, it earns a label.
                best_log_odds = max(log_odds, 0.0)
    return best_slot, best_log_odds, is_best_foreign


@register_jit_helper
def _prefetch_entries(
    rows: CsrRows, row_indices: Ints, index: int, inverted_index: InvertedIndex, weights: MatchWeights
) -> None:
    """Prefetch the posting list offsets for row `index + 2` and the posting entries for row `index + 1`."""
    row = row_indices[min(index + 2, len(row_indices) - 1)]
    for term in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
        prefetch(inverted_index.starts, term)
        prefetch(inverted_index.lengths, term)
        prefetch(weights.frequencies, term)
    row = row_indices[min(index + 1, len(row_indices) - 1)]
    for term in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
        if term >= 0:
            prefetch(inverted_index.slots, inverted_index.starts[term])
            prefetch(inverted_index.counts, inverted_index.starts[term])
