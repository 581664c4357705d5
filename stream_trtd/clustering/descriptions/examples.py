"""Representative messages of a cluster."""

import numpy as np

from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.metadata import ExampleMessage
from stream_trtd.clustering.naming.cluster_names import find_representative_members
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import CsrRows, Ints

_EXAMPLE_COUNT = 3
_CANDIDATE_COUNT = 40


def select_examples(state: LearnerState, slots: Ints) -> list[list[ExampleMessage]]:
    """Return the examples of each of `slots`: those of its peak if it is fading, and else current ones."""
    examples_by_cluster = select_current_examples(state, slots)
    for index, slot in enumerate(slots.tolist()):
        metadata = state.registry.metadata_by_slot.get(slot)
        if metadata and metadata.peak_examples and metadata.is_fading(int(state.membership.sizes[slot])):
            examples_by_cluster[index] = list(metadata.peak_examples)
        elif metadata and not examples_by_cluster[index] and (pin := state.pins.get(metadata.id)):
            examples_by_cluster[index] = [
                ExampleMessage(tuple(filter(None, keys)), text, "")
                for keys, text in zip(pin.keys[:_EXAMPLE_COUNT].tolist(), pin.texts, strict=False)
            ]
    return examples_by_cluster


def select_current_examples(state: LearnerState, slots: Ints) -> list[list[ExampleMessage]]:
    membership = state.membership
    # New stop words may have emptied a cluster; it retires in the next model update.
    slots = np.where(np.append(membership.sizes, 0)[slots] > 0, slots, NO_SLOT)
    statistics = membership.compute_recent_statistics(
        membership.group_rows_by_slot(), slots[slots != NO_SLOT]
    )
    representatives = find_representative_members(membership, statistics, _CANDIDATE_COUNT)
    candidates = iter(representatives.split_values(statistics.members.indices[representatives.indices]))
    selected_rows = (
        [] if slot == NO_SLOT else _select_distinct_rows(membership.rows, next(candidates)) for slot in slots
    )
    return [[build_example(state, row) for row in rows] for rows in selected_rows]


def build_example(state: LearnerState, row: int) -> ExampleMessage:
    keys = tuple(filter(None, state.keys.values[row].tolist()))
    return ExampleMessage(keys, state.texts[row], state.row_metadata.ids[row])


def _select_distinct_rows(rows: CsrRows, candidates: list[int]) -> list[int]:
    """Return the first `_EXAMPLE_COUNT` of `candidates` that are not near duplicates of each other."""
    terms_by_selected_row: dict[int, set[int]] = {}
    for row in candidates:
        terms = set(rows.get_row(row).tolist())
        for selected_terms in terms_by_selected_row.values():
            shared_count = len(terms & selected_terms)
            if shared_count >= 0.7 * (len(terms) + len(selected_terms) - shared_count):
                break
        else:
            terms_by_selected_row[row] = terms
            if len(terms_by_selected_row) == _EXAMPLE_COUNT:
                break
    return list(terms_by_selected_row)
