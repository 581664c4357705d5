"""Links a cluster to the larger story that it is a part of. Unlike a merge, a link can be undone."""

from collections.abc import Callable, Mapping

import numpy as np

from stream_trtd.clustering.hyperparameters import MIN_STEADY_SIZE
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.parent_links import compute_parent_slots, compute_root_slots, set_parent
from stream_trtd.clustering.networks.features import PairFeatures
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.update.pair_similarity import PairComparison
from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.numeric.time_units import DAY_MS


def select_parents(
    state: LearnerState, pairs: Ints, comparison: PairComparison, parent_slots: Ints, totals: Ints
) -> dict[int, int]:
    """Return, for each first slot of `pairs` that has a likely parent, the likeliest second slot.

    That must be its current parent in `parent_slots`, or have higher `totals`.
    """
    hyperparameters, (slots, other_slots) = state.membership.hyperparameters, pairs.T
    log_odds = comparison.compute_log_odds(hyperparameters.networks.parent)
    is_current = parent_slots[slots] == other_slots
    hysteresis = hyperparameters.parent_hysteresis * is_current
    # The parts of "Sandy" may have nothing else in common. "New York" is no story, since it never bursts.
    name_strengths = PairFeatures(*comparison.features.T).name ** 2 * (1 + hysteresis)
    if (has_shared_name := name_strengths >= hyperparameters.rival_share).any():
        root_slots = compute_root_slots(state.registry)
        burst_slots = list(state.active_bursts.get_positions_by_root(state.registry, root_slots))
        is_part = has_shared_name & np.isin(root_slots[other_slots], burst_slots)
        log_odds[is_part] = np.maximum(log_odds[is_part], hyperparameters.parent_log_odds)
    log_odds += hysteresis + hyperparameters.steady_parent_bonus * _get_steady_mask(state, other_slots)
    is_eligible = is_current | (totals[other_slots] > totals[slots])
    is_likely = is_eligible & (log_odds >= hyperparameters.parent_log_odds)
    return dict(pairs[is_likely][log_odds[is_likely].argsort(kind="stable")].tolist())


def _get_steady_mask(state: LearnerState, slots: Ints) -> Bools:
    """Return whether each of `slots` has MIN_STEADY_SIZE members, and an id older than `idle_days`."""
    max_birth_time = state.watermark.now - state.membership.hyperparameters.idle_days * DAY_MS
    all_metadata = map(state.registry.metadata_by_slot.get, slots.tolist())
    is_old = np.array([metadata is not None and metadata.born < max_birth_time for metadata in all_metadata])
    is_steady: Bools = is_old & (state.membership.sizes[slots] >= MIN_STEADY_SIZE)
    return is_steady


def link_parents(
    state: LearnerState,
    selected_parents: Mapping[int, int],
    volumes: Ints,
    is_refused: Callable[[int, int], bool],
) -> None:
    """Set, change or remove the parent of each slot in `selected_parents`, unless either has since ended."""
    if not selected_parents:
        return
    registry, sizes = state.registry, state.membership.sizes
    current_slots = compute_parent_slots(registry)
    for slot, parent_slot in selected_parents.items():
        metadata, current_slot = registry.metadata_by_slot.get(slot), current_slots[slot]
        if metadata is None or parent_slot == current_slot:
            continue
        # A parent that has faded from the window has too few members left to judge the link by.
        has_faded = current_slot == NO_SLOT or 4 * sizes[current_slot] < sizes[slot]
        if metadata.parent_id is not None and has_faded:
            continue
        if parent_slot == NO_SLOT:
            set_parent(registry, slot, None, int(volumes[slot]))
        elif parent := registry.metadata_by_slot.get(parent_slot):
            # An editor has said what a muted or pinned cluster is, so it joins no story.
            is_edited = metadata.pinned or metadata.muted or parent.muted
            if not is_edited and not is_refused(slot, parent_slot):
                set_parent(registry, slot, parent.id, int(volumes[slot]))
