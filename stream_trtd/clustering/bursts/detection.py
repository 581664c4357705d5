"""Attributes term bursts to root clusters, and decides which of those are breaking or trending."""

import numpy as np

from stream_trtd.clustering.bursts.significance import (
    TermBursts,
    compute_significance,
    estimate_detection_time,
    is_surging,
    scan_terms,
)
from stream_trtd.clustering.hyperparameters import (
    CORE_TERM_SHARE,
    DOMINANT_TERM_SHARE,
    MIN_CLUSTER_SIZE,
    REFERENCE_WINDOW_SIZE,
)
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.parent_links import compute_root_slots
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import Bools, CsrRows, Ints
from stream_trtd.numeric.jit import jit_compile

_NEAR_COPY_JACCARD = 0.7
_HISTORY_TERM_COUNT = 3
_MAX_EVERYDAY_SHARE = 0.03
_RECENT_ROW_COUNT = 2 * REFERENCE_WINDOW_SIZE


def find_term_bursts(state: LearnerState) -> TermBursts:
    """Return the bursting terms, from half the threshold on, which keeps a burst from flapping."""
    min_significance, new_row_count = (
        state.membership.hyperparameters.bursts.min_significance,
        state.progress.new_row_count,
    )
    row_count = len(state.window) if _is_full_scan_due(state) else _RECENT_ROW_COUNT
    return scan_terms(state.membership, min_significance / 2, row_count, new_row_count)


def _is_full_scan_due(state: LearnerState) -> bool:
    """Return whether to scan the whole window, which only a sparse story in a fast stream needs."""
    is_periodic = state.position % _RECENT_ROW_COUNT < state.progress.new_row_count
    return is_periodic or len(state.window) <= _RECENT_ROW_COUNT


def separate_bursts(state: LearnerState, bursts: TermBursts) -> None:
    """Give a new burst a cluster of its own if its rows have joined an older one on another subject.

    Otherwise the first reports from Costa Rica would be announced under the everyday cluster "Costa Mesa".
    """
    membership, registry, active = state.membership, state.registry, state.active_bursts
    keys, known_keys = state.window.vocabulary.keys[bursts.terms].tolist(), set(active.term_keys)
    if known_keys.issuperset(keys):
        return
    own_slots = np.append(np.arange(len(membership.sizes)), NO_SLOT)
    burst_slots = _attribute_bursts(bursts.rows, membership.slots, own_slots)
    for slot, indices in _group_by_slot(state, bursts, burst_slots).items():
        metadata = registry.metadata_by_slot.get(slot)
        if metadata is None or metadata.is_edited or metadata.id in active.positions:
            continue
        for index in (index for index in indices if keys[index] not in known_keys):
            rows, members = bursts.get_rows(index), (membership.slots == slot).nonzero()[0]
            older_members = members[members < rows[-1]]
            older_terms = membership.rows.take_rows(older_members).indices
            is_new_term = np.count_nonzero(older_terms == bursts.terms[index]) < CORE_TERM_SHARE * len(
                older_members
            )
            is_misplaced = (
                is_new_term and len(older_members) >= len(rows) and _is_everyday_cluster(state, slot)
            )
            if is_misplaced and _is_independent(state, bursts, index):
                [new_slot] = membership.allocate_slots(1, registry.is_slot_taken)
                membership.move_rows(rows[np.isin(membership.slots[rows], (slot, NO_SLOT))], new_slot)
                membership.assign_rows(np.setdiff1d(members[len(older_members) :], rows))
                membership.gained_counts[[slot, new_slot]] = 0  # No merge test before it has an id.
                break


def is_burst_absorbed(state: LearnerState, source_slot: int, target_slot: int) -> bool:
    """Return whether a merge would put an announced story into an older, everyday cluster."""
    state.registry.reserve_slots(len(state.membership.sizes))
    source_id, target_id = state.registry.ids[[source_slot, target_slot]].tolist()
    is_older = source_id in state.active_bursts.positions and 0 <= target_id < source_id
    return is_older and _is_everyday_cluster(state, target_slot)


def _is_everyday_cluster(state: LearnerState, slot: int) -> bool:
    """Return whether `slot` is a small part of the stream, and no part of a story that has had a burst."""
    membership, root_slots = state.membership, compute_root_slots(state.registry)
    is_small = membership.sizes[slot] < _MAX_EVERYDAY_SHARE * len(state.window)
    return is_small and root_slots[slot] not in state.active_bursts.get_positions_by_root(
        state.registry, root_slots
    )


def detect_breaking_roots(state: LearnerState, bursts: TermBursts) -> dict[int, int]:
    """Record the bursts that have just begun, and return the alert time of each root cluster to announce."""
    active, ids, keys = state.active_bursts, state.registry.ids, state.window.vocabulary.keys[bursts.terms]
    retained_keys = [] if _is_full_scan_due(state) else active.term_keys
    if not len(keys):
        active.term_keys = retained_keys
        return {}
    root_slots = compute_root_slots(state.registry)
    burst_slots = _attribute_bursts(bursts.rows, state.membership.slots, root_slots)
    positions, known_keys = (
        state.active_bursts.get_positions_by_root(state.registry, root_slots),
        set(active.term_keys),
    )
    is_known = np.array([key in known_keys for key in keys.tolist()])
    new_slots = set(root_slots[state.membership.slots[state.first_new_row :]].tolist())
    breaking_times: dict[int, int] = {}
    for slot, indices in _group_by_slot(state, bursts, burst_slots).items():
        if slot not in new_slots:
            continue
        if slot in positions:
            if not _is_root_surging(state, slot, root_slots, positions[slot]):
                continue
        else:
            # A term that is bursting in an announced story is no news in another cluster.
            indices = [index for index in indices if not is_known[index]]
            if indices and _is_part_of_known_story(
                state, bursts, indices[0], is_known & (burst_slots != slot)
            ):
                continue
        if (
            top_index := next((index for index in indices if _is_independent(state, bursts, index)), None)
        ) is None:
            continue
        cluster_id, now = int(ids[slot]), state.watermark.now
        is_recurring = state.burst_history.is_recurring(now, int(keys[top_index]))
        state.burst_history.add_burst(now, _select_history_keys(state, bursts, top_index))
        positions[slot] = active.positions[cluster_id] = state.position
        active.set_recurring(cluster_id, is_recurring)
        if not is_recurring and not state.registry.metadata_by_slot[slot].muted:
            breaking_times[cluster_id] = estimate_detection_time(state.membership, bursts, top_index)
    is_known |= np.array([slot in positions for slot in burst_slots.tolist()])
    active.term_keys = sorted({*retained_keys, *keys[is_known].tolist()})
    return breaking_times


def list_trending_roots(state: LearnerState, max_count: int) -> list[int]:
    """Return the ids of the announced root clusters that are still bursting, most significant first."""
    membership, root_slots = state.membership, compute_root_slots(state.registry)
    bursts = scan_terms(membership, membership.hyperparameters.bursts.min_significance, len(state.window))
    burst_slots = _attribute_bursts(bursts.rows, state.membership.slots, root_slots)
    positions, trending_ids = state.active_bursts.get_positions_by_root(state.registry, root_slots), []
    for slot, indices in _group_by_slot(state, bursts, burst_slots).items():
        metadata = state.registry.metadata_by_slot[slot]
        is_eligible = (
            slot in positions and not metadata.muted and metadata.id not in state.active_bursts.recurring_ids
        )
        if is_eligible and any(_is_independent(state, bursts, index) for index in indices):
            trending_ids.append(metadata.id)
            if len(trending_ids) == max_count:
                break
    return trending_ids


def _group_by_slot(state: LearnerState, bursts: TermBursts, burst_slots: Ints) -> dict[int, list[int]]:
    """Return the indices of each slot's significant bursts. Slots and indices are by falling significance."""
    min_significance = state.membership.hyperparameters.bursts.min_significance
    indices = ((bursts.significances >= min_significance) & (burst_slots != NO_SLOT)).nonzero()[0]
    # Ties go by key, since a restored window has other term ids.
    indices = indices[
        np.lexsort((state.window.vocabulary.keys[bursts.terms[indices]], -bursts.significances[indices]))
    ]
    indices_by_slot: dict[int, list[int]] = {}
    for index, slot in zip(indices.tolist(), burst_slots[indices].tolist(), strict=True):
        indices_by_slot.setdefault(slot, []).append(index)
    return indices_by_slot


def _is_part_of_known_story(state: LearnerState, bursts: TermBursts, index: int, is_known: Bools) -> bool:
    """Return whether half of the rows of burst `index` have a name or dominant term of an announced burst."""
    window, known_terms = state.window, bursts.terms[is_known]
    dominant_count = DOMINANT_TERM_SHARE * len(window)
    is_subject = (window.vocabulary.name_votes[known_terms] > 0) | (
        window.counts.term_counts[known_terms] >= dominant_count
    )
    rows = state.membership.rows.take_rows(bursts.get_rows(index))
    is_subject_term = np.zeros(len(window.counts.term_counts), np.bool_)
    is_subject_term[known_terms[is_subject]] = True
    subject_counts = rows.filter_entries(is_subject_term.take(rows.indices)).lengths
    return 2 * int(np.count_nonzero(subject_counts)) >= len(subject_counts)


def _is_root_surging(state: LearnerState, slot: int, root_slots: Ints, burst_position: int) -> bool:
    """Return whether the root in `slot` has surged since `burst_position`, against its rate since then."""
    first_row = max(burst_position - state.window.first_position, 0)
    min_baseline_rows = min(len(state.window), REFERENCE_WINDOW_SIZE) // 2
    if len(state.window) - first_row <= min_baseline_rows:
        return False
    parameters = state.membership.hyperparameters.bursts
    return is_surging(
        state.membership.slots[first_row:],
        root_slots == slot,
        state.window.times[first_row:],
        min_baseline_rows,
        parameters.surge_ratio,
        parameters.min_sources,
        parameters.min_significance,
    )


def _is_independent(state: LearnerState, bursts: TermBursts, index: int) -> bool:
    """Return whether burst `index` stays significant without copies, old posts and repeated authors."""
    rows = bursts.get_rows(index)
    sample_size, parameters = len(rows), state.membership.hyperparameters.bursts
    rows = rows[~state.row_metadata.is_old[rows]]
    terms = state.membership.rows.take_rows(rows)
    words = terms.filter_entries(~state.window.vocabulary.is_link[terms.indices])
    source_count = _count_sources(words, state.get_source_keys(rows))
    count = bursts.counts[index] * source_count / sample_size
    significance = compute_significance(count, bursts.earlier_counts[index], bursts.null_shares[index])
    return source_count >= parameters.min_sources and significance >= parameters.min_significance


def _select_history_keys(state: LearnerState, bursts: TermBursts, index: int) -> list[int]:
    """Return the key of burst `index` and of its most frequent companions, which may lead another day."""
    rows = bursts.get_rows(index)
    keys, counts = np.unique(
        state.window.vocabulary.keys[state.membership.rows.take_rows(rows).indices], return_counts=True
    )
    order = np.argsort(-counts, kind="stable")[:_HISTORY_TERM_COUNT]
    return sorted(
        {
            int(state.window.vocabulary.keys[bursts.terms[index]]),
            *keys[order[2 * counts[order] > len(rows)]].tolist(),
        }
    )


@jit_compile
def _attribute_bursts(burst_rows: Ints, slots: Ints, root_slots: Ints) -> Ints:
    """Return, per burst, the root slot that has at least half of its assigned rows, or NO_SLOT."""
    burst_slots, counts = np.full(len(burst_rows), NO_SLOT, np.int64), np.zeros(len(root_slots), np.int32)
    for index in range(len(burst_rows)):
        assigned_count = max_count = 0
        for row in burst_rows[index]:
            if row >= 0 and slots[row] != NO_SLOT:
                slot, assigned_count = root_slots[slots[row]], assigned_count + 1
                counts[slot] += 1
                if counts[slot] > max_count:
                    burst_slots[index], max_count = slot, counts[slot]
        for row in burst_rows[index]:
            counts[root_slots[slots[row]]] = 0
        if max_count <= MIN_CLUSTER_SIZE or 2 * max_count < assigned_count:
            burst_slots[index] = NO_SLOT
    return burst_slots


@jit_compile
def _count_sources(rows: CsrRows, source_keys: Ints) -> int:
    """Return the number of `rows` that have neither the source nor nearly the terms of a counted row."""
    is_counted = np.zeros(len(source_keys), np.bool_)
    source_count = 0
    for row in range(len(source_keys)):
        terms, is_counted[row] = rows.indices[rows.indptr[row] : rows.indptr[row + 1]], True
        for other_row in range(row):
            if is_counted[other_row] and is_counted[row]:
                other_terms, shared_count = (
                    rows.indices[rows.indptr[other_row] : rows.indptr[other_row + 1]],
                    0,
                )
                for term in terms:
                    for other_term in other_terms:
                        shared_count += term == other_term
                is_copy = shared_count >= _NEAR_COPY_JACCARD * (len(terms) + len(other_terms) - shared_count)
                is_counted[row] = not is_copy and source_keys[row] != source_keys[other_row]
        source_count += is_counted[row]
    return source_count
