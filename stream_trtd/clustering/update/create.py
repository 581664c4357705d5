"""Creation step: TRTD finds term groups in the pool's co-occurrence counts, and each seeds a cluster.

Only a pair of terms in a new low-confidence row can have become an edge, so only those pairs are counted.
"""

from functools import cache

import numpy as np

from stream_trtd.clustering.hyperparameters import MIN_CLUSTER_SIZE, REFERENCE_WINDOW_SIZE
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.update.assign import find_first_pool_row
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints, compute_mode_by_key
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.trtd.term_groups import assign_to_groups, extract_term_groups
from stream_trtd.window.cooccurrence import TermGraph

MIN_SHARED_TERMS = 2
"""Number of terms that a message must share with a term group to seed its cluster."""
_MAX_BOUNDED_COUNT, _BOUND_ITERATIONS = 256, 50


def create_clusters(state: LearnerState) -> None:
    """Create a cluster for each term group of the pool, and reassign the rows that contain its terms."""
    membership, window, hyperparameters = state.membership, state.window, state.membership.hyperparameters
    first_row, term_counts = find_first_pool_row(state), _count_current_terms(state)
    # Without this lower bound, no pair would be significant in a small window and no cluster created.
    message_count = max(len(window), REFERENCE_WINDOW_SIZE)
    significance = term_counts, message_count, hyperparameters.min_pair_significance
    pool, pool_counts, pair_keys = _scan_pool(
        membership.rows.indptr,
        membership.rows.indices,
        membership.is_confident,
        membership.is_boilerplate,
        first_row,
        state.first_new_row,
        term_counts,
        message_count * _bound_expected_counts(hyperparameters.min_pair_significance),
    )
    pair_keys.sort()
    edges = _select_significant_pairs(pair_keys, *significance)
    if not len(edges):
        return

    is_graph_term = np.zeros(len(term_counts), np.bool_)
    is_graph_term[edges[:, :2]] = True
    terms, graph_indices = is_graph_term.nonzero()[0], np.empty(len(term_counts), np.int32)
    graph_indices[terms] = np.arange(len(terms))
    first_terms, second_terms = graph_indices[edges[:, 0]], graph_indices[edges[:, 1]]
    graph = TermGraph(
        len(pool),
        len(pool),
        pool_counts[terms],
        len(edges),
        first_terms,
        second_terms,
        edges[:, 2].astype(np.int32),
    )
    groups = extract_term_groups(
        graph, window.vocabulary.keys[terms], hyperparameters.delta, hyperparameters.theta
    )
    if len(groups.indices) == 0:
        return
    rows = membership.rows.take_rows(pool)
    graph_rows = rows.filter_entries(is_graph_term.take(rows.indices))
    graph_rows = CsrRows(graph_rows.indptr, graph_indices.take(graph_rows.indices))
    group_indices, overlaps = assign_to_groups(graph_rows, groups, len(terms))

    # Require a third message for near duplicates, or if the window is too small to detect footers.
    seeds = np.flatnonzero(overlaps >= MIN_SHARED_TERMS)
    seed_groups = group_indices[seeds]
    has_copies = np.bincount(seed_groups, overlaps[seeds] >= rows.lengths[seeds] - 1) > 0
    is_created = np.bincount(seed_groups) >= MIN_CLUSTER_SIZE + (has_copies | window.is_warming_up)
    if not len(seeds := seeds[is_created[seed_groups]]):
        return
    name_ranks = np.empty(len(terms), np.int64)
    name_ranks[np.lexsort((window.vocabulary.keys[terms], pool_counts[terms]))] = np.arange(1, len(terms) + 1)
    name_ranks[window.vocabulary.name_votes[terms] <= 0] = 0
    cluster_indices = _partition_by_name(group_indices[seeds], graph_rows.take_rows(seeds), name_ranks)
    # A group that has most of a cluster's members would only recreate that cluster.
    _, source_slots, source_counts = compute_mode_by_key(cluster_indices, membership.slots[pool[seeds]])
    source_sizes = np.append(membership.sizes * ~membership.is_dormant, 0)[source_slots]
    is_new = (source_sizes == 0) | (2 * source_counts <= source_sizes)
    slots = source_slots.astype(np.int64)
    slots[is_new] = membership.allocate_slots(int(is_new.sum()), state.registry.is_slot_taken)
    membership.move_rows(pool[seeds], slots[cluster_indices])

    group_terms = terms[groups.take_rows(np.flatnonzero(is_created)).indices]
    is_open = ~membership.is_confident
    is_open[state.first_new_row :] = True
    membership.assign_rows(
        _find_rows_with_terms(*membership.rows, is_open, first_row, group_terms, len(term_counts))
    )


def _count_current_terms(state: LearnerState) -> Ints:
    """Return the window's term counts without the rows of clusters that expired for being idle.

    Otherwise the terms of an ended story would be too common for the next such event to be significant.
    """
    membership, window = state.membership, state.window
    term_counts = window.counts.term_counts
    if not len(window) or window.times[-1] - window.times[0] < membership.hyperparameters.idle_days * DAY_MS:
        return term_counts
    expired_rows = membership.rows.take_rows(
        np.flatnonzero(membership.is_confident & (membership.slots == NO_SLOT))
    )
    return (term_counts - np.bincount(expired_rows.indices, minlength=len(term_counts))).astype(
        term_counts.dtype
    )


def _partition_by_name(group_indices: Ints, rows: CsrRows, name_ranks: Ints) -> Ints:
    """Return a cluster index per row: the rows of a group whose names never co-occur are separated.

    Like events share a term group. If the parts are not rivals, they merge before they get ids.
    `name_ranks` is 0 for a term that is not a name, and rises with a name's frequency.
    """
    ranks = name_ranks[rows.indices]
    top_names = np.maximum.reduceat(ranks, rows.indptr[:-1])
    parts = group_indices * (len(name_ranks) + 1) + top_names
    part_indices = _rank_values(parts)
    sizes = np.bincount(part_indices)[part_indices]
    is_separate = (sizes > MIN_CLUSTER_SIZE) & (top_names > 0) & (sizes == np.bincount(ranks)[top_names])
    groups, largest_parts, _ = compute_mode_by_key(group_indices, part_indices)
    part_indices = np.where(is_separate, part_indices, largest_parts[np.searchsorted(groups, group_indices)])
    return _rank_values(part_indices)


def _rank_values(values: Ints) -> Ints:
    """Return the index of each of `values` among the sorted distinct values."""
    return np.unique(values).searchsorted(values)


@register_jit_helper
def _is_significant(count: int, expected_count: float, min_significance: float) -> bool:
    """Return whether the negative log Poisson probability of `count` reaches `min_significance`."""
    return count > expected_count and bool(
        count * (np.log(count / expected_count) - 1) + expected_count >= min_significance
    )


@cache
def _bound_expected_counts(min_significance: float) -> Floats:
    """Return, by count, an upper bound on the expected counts for which `_is_significant` is true.

    The last element, which stands for all higher counts, is infinite.
    """
    counts = np.arange(1.0, _MAX_BOUNDED_COUNT)
    bounds = counts
    for _ in range(_BOUND_ITERATIONS):  # A fixed-point iteration, which descends towards the exact limit.
        bounds = counts * np.exp((bounds - min_significance) / counts - 1)
    return np.concatenate([[0.0], bounds * (1 + 1e-9), [np.inf]])


@jit_compile
def _scan_pool(
    indptr: Ints,
    indices: Ints,
    is_confident: Bools,
    is_boilerplate: Bools,
    first_row: int,
    first_new_row: int,
    term_counts: Ints,
    max_products: Floats,
) -> tuple[Ints, Ints, Ints]:
    """Return the pool rows that share two terms with a new pool row; the pool frequency of each term of the
    new pool rows; and one key per occurrence of a pair that is in a new pool row.

    A pair is omitted if its terms' counts have a product above `max_products` at its highest possible count.
    """
    # Each new row has one of 64 bits, and a term has the bits of the new rows that contain it.
    masks, pool_counts = np.zeros(len(term_counts), np.int64), np.zeros(len(term_counts), np.int64)
    has_new_rows = False
    for row in range(first_new_row, len(is_confident)):
        if not is_confident[row]:
            has_new_rows = True
            for term in indices[indptr[row] : indptr[row + 1]]:
                masks[term] |= np.int64(not is_boilerplate[term]) << (row & 63)
    pool, pool_size, capacity = np.empty(len(is_confident) - first_row, np.int64), 0, 0
    for row in range(first_row, len(is_confident) if has_new_rows else 0):
        if not is_confident[row]:
            seen_once = seen_twice = shared_count = 0
            for index in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                term = np.uint32(indices[index])
                mask = masks[term]
                if mask:
                    seen_once, seen_twice = seen_once | mask, seen_twice | seen_once & mask
                    pool_counts[term] += 1
                    shared_count += 1
            if seen_twice:
                pool[pool_size], pool_size = row, pool_size + 1
                capacity += shared_count * (shared_count - 1) // 2
    keys, key_count, shared_terms = np.empty(capacity, np.int64), 0, np.empty(256, np.int64)
    for row in pool[:pool_size]:
        shared_count = 0
        for term in indices[indptr[row] : indptr[row + 1]]:
            if pool_counts[term] >= MIN_CLUSTER_SIZE:
                for other_term in shared_terms[:shared_count]:
                    max_count = min(pool_counts[term], pool_counts[other_term], len(max_products) - 1)
                    # Branchless, since the CPU cannot predict either condition.
                    keys[key_count] = min(np.int64(term), other_term) << 32 | max(term, other_term)
                    key_count += (masks[term] & masks[other_term] != 0) & (
                        term_counts[term] * term_counts[other_term] <= max_products[max_count]
                    )
                shared_terms[shared_count], shared_count = term, shared_count + 1
    return pool[:pool_size], pool_counts, keys[:key_count]


@jit_compile
def _select_significant_pairs(
    sorted_keys: Ints, term_counts: Ints, message_count: int, min_significance: float
) -> Ints:
    """Return a row (term, term, count) for each pair that occurs far more often than chance predicts."""
    edges, edge_count, count = np.empty((len(sorted_keys) // MIN_CLUSTER_SIZE, 3), np.int64), 0, 0
    for index, key in enumerate(sorted_keys):
        count += 1
        if index + 1 == len(sorted_keys) or sorted_keys[index + 1] != key:
            first_term, second_term = key >> 32, key & 0xFFFFFFFF
            expected_count = term_counts[first_term] * term_counts[second_term] / message_count
            if count >= MIN_CLUSTER_SIZE and _is_significant(count, expected_count, min_significance):
                edges[edge_count, 0], edges[edge_count, 1] = first_term, second_term
                edges[edge_count, 2] = count
                edge_count += 1
            count = 0
    return edges[:edge_count]


@jit_compile
def _find_rows_with_terms(
    indptr: Ints, indices: Ints, is_eligible: Bools, first_row: int, terms: Ints, term_count: int
) -> Ints:
    """Return the eligible rows from `first_row` on that contain one of `terms`."""
    is_selected, rows, row_count = (
        np.zeros(term_count, np.bool_),
        np.empty(len(indptr) - first_row, np.int64),
        0,
    )
    for term in terms:
        is_selected[term] = True
    for row in range(first_row, len(is_eligible)):
        if is_eligible[row]:
            for term in indices[indptr[row] : indptr[row + 1]]:
                if is_selected[term]:
                    rows[row_count], row_count = row, row_count + 1
                    break
    return rows[:row_count]
