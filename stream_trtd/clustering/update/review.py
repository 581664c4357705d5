"""Review step: compares each cluster that has grown with its neighbors, to merge it or to find its parent."""

from collections.abc import Callable

import numpy as np

from stream_trtd.clustering.hyperparameters import MIN_CLUSTER_SIZE
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.lifecycle.parent_links import compute_parent_slots
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.update.merge import merge_pairs
from stream_trtd.clustering.update.neighbors import find_neighbors
from stream_trtd.clustering.update.pair_similarity import compare_clusters
from stream_trtd.clustering.update.parents import select_parents
from stream_trtd.numeric.arrays import Ints

_MAX_PASSES = 4
"""A pass merges only pairs, so a story in several fragments needs more than one."""


def review_clusters(state: LearnerState, is_merge_allowed: Callable[[int, int], bool]) -> dict[int, int]:
    """Merge the clusters of one story, and return the best parent slot, or NO_SLOT, of each reviewed slot."""
    membership, registry = state.membership, state.registry
    selected_parents: dict[int, int] = {}
    for _ in range(_MAX_PASSES):
        if not len(slots := _take_grown_slots(membership)):
            break
        registry.reserve_slots(len(membership.sizes))
        members, parent_slots = membership.group_rows_by_slot(), compute_parent_slots(registry)
        totals = np.maximum(registry.totals[:-1], membership.sizes)
        neighbors = find_neighbors(membership, members, slots, totals).tolist()
        can_match = np.append((membership.sizes >= MIN_CLUSTER_SIZE) & ~membership.is_dormant, False)
        pair_list = [
            (slot, other_slot)
            for slot, other_slots in zip(slots.tolist(), neighbors, strict=True)
            for other_slot in sorted({*other_slots, int(parent_slots[slot])})
            if can_match[other_slot]
        ]
        selected_parents |= dict.fromkeys(slots.tolist(), NO_SLOT)
        if not len(pairs := np.array(pair_list, np.int64)):
            break
        comparison = compare_clusters(membership, members, pairs)
        selected_parents |= select_parents(state, pairs, comparison, parent_slots, totals)
        merge_log_odds = comparison.compute_log_odds(membership.hyperparameters.networks.merge)
        if not merge_pairs(membership, members, pairs, merge_log_odds, totals, is_merge_allowed):
            break
    # A slot that a merge has emptied can be given to another cluster before the links are made.
    return {
        slot: parent
        for slot, parent in selected_parents.items()
        if parent == NO_SLOT or membership.sizes[parent]
    }


def _take_grown_slots(membership: ClusterMembership) -> Ints:
    """Return the slots that are due for a review, and reset their `gained_counts`."""
    hyperparameters, sizes = membership.hyperparameters, membership.sizes
    min_gains = hyperparameters.review_share * np.minimum(sizes, hyperparameters.recent_members)
    slots = ((sizes >= MIN_CLUSTER_SIZE) & (membership.gained_counts > min_gains)).nonzero()[0]
    membership.gained_counts[slots] = 0
    return slots
