"""Merges clusters of the same story."""

from collections.abc import Callable

import numpy as np

from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.numeric.arrays import CsrRows, Floats, Ints


def merge_pairs(
    membership: ClusterMembership,
    members: CsrRows,
    pairs: Ints,
    log_odds: Floats,
    totals: Ints,
    is_allowed: Callable[[int, int], bool],
) -> bool:
    """Merge each likely one of `pairs` into its slot with higher `totals`. Return whether any did."""
    sizes, is_likely = membership.sizes, log_odds > membership.hyperparameters.merge_log_odds
    order = np.argsort(-log_odds, kind="stable")[: np.count_nonzero(is_likely)]
    target_by_source: dict[int, int] = {}
    target_slots: set[int] = set()
    for left_slot, right_slot in pairs[order].tolist():
        source_slot, target_slot = sorted((left_slot, right_slot), key=lambda slot: (totals[slot], -slot))
        if not is_allowed(source_slot, target_slot):
            continue
        # No transitive merges in one pass: only the pairs that were compared may merge.
        if (
            target_slot not in target_by_source
            and source_slot not in target_by_source
            and source_slot not in target_slots
        ):
            target_by_source[source_slot] = target_slot
            target_slots.add(target_slot)
        elif target_by_source.get(source_slot) != target_slot:
            membership.gained_counts[left_slot] = sizes[left_slot]
    if not target_by_source:
        return False
    moved_rows = members.take_rows(np.array(list(target_by_source), np.int64))
    membership.move_rows(
        moved_rows.indices.astype(np.int64),
        np.repeat(np.array(list(target_by_source.values()), np.int64), moved_rows.lengths),
    )
    return True
