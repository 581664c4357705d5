"""Maintains the descriptions stored in cluster metadata, which outlive the messages' window rows."""

import numpy as np

from stream_trtd.clustering.descriptions.examples import build_example, select_current_examples
from stream_trtd.clustering.descriptions.sources import compute_title
from stream_trtd.clustering.index.deletion_index import Deletions
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.naming.titles import MIN_SOURCE_COUNT
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import Ints

_GROWTH_FACTOR = 3
_TITLE_SAMPLE_SIZE = 24
"""Smaller than an alert's sample, since every cluster is described, including chatter."""
_MIN_MEMBERS_FOR_PEAK_EXAMPLES = 9
"""Smaller clusters are numerous and have no distinct peak, so their examples are not stored."""
_MAX_SEED_IDS = 100


def update_descriptions(
    state: LearnerState,
    arrival_slots: Ints,
    volumes: Ints,
    first_batch_row: int,
    removed_titles: dict[int, str],
) -> set[int]:
    """Describe each cluster that is new, has grown by `_GROWTH_FACTOR`, has changed subject, or has lost
    its title. A growing cluster is thus described a logarithmic number of times.

    Rows before `first_batch_row` have labels. Return the keys of `removed_titles` with a new title.
    """
    registry, membership = state.registry, state.membership
    slots = {*arrival_slots.tolist(), *registry.renamed_slots}
    if removed_titles:
        slots.update(registry.get_slots(np.array(list(removed_titles))).tolist())
    peak_slots, retitled_ids = [], set()
    for slot in sorted(slots - {NO_SLOT}):
        if (metadata := registry.metadata_by_slot.get(slot)) is None:
            continue
        member_count = membership.sizes.item(slot)
        is_due = member_count >= MIN_SOURCE_COUNT and (
            member_count >= _GROWTH_FACTOR * metadata.described_members
            or (slot in registry.renamed_slots and _is_title_outdated(metadata))
        )
        is_new = metadata.id >= registry.first_new_id
        if not (is_due or is_new or metadata.id in removed_titles):
            continue
        rows = (membership.slots == slot).nonzero()[0]
        if is_new:
            _record_first_messages(state, metadata, rows, first_batch_row)
        previous_title = removed_titles.get(metadata.id, metadata.title)
        if is_due:
            metadata.described_members = member_count
            title, title_rows = compute_title(state, rows, metadata, _TITLE_SAMPLE_SIZE)
            if title:
                metadata.title = title
                metadata.title_keys = list(filter(None, state.keys.values[title_rows].ravel().tolist()))
            if member_count >= _MIN_MEMBERS_FOR_PEAK_EXAMPLES:
                peak_slots.append(slot)
        registry.index_message_keys(metadata)
        if metadata.title != previous_title or (is_new and metadata.seed_ids):
            registry.emit_description(slot, int(volumes[slot]))
            if metadata.id in removed_titles:
                retitled_ids.add(metadata.id)
    if peak_slots:
        for slot, examples in zip(
            peak_slots, select_current_examples(state, np.array(peak_slots)), strict=True
        ):
            registry.metadata_by_slot[slot].peak_examples = examples
            registry.index_message_keys(registry.metadata_by_slot[slot])
    return retitled_ids


def _is_title_outdated(metadata: ClusterMetadata) -> bool:
    """Return whether the title lacks the cluster's top word."""
    return not any(word in metadata.title.lower() for word in metadata.words[:1])


def _record_first_messages(
    state: LearnerState, metadata: ClusterMetadata, rows: Ints, first_batch_row: int
) -> None:
    first_message = build_example(state, int(rows[state.window.times[rows].argmin()]))
    metadata.first_message_id, metadata.first_message_keys = first_message.id, first_message.keys
    seed_rows = rows[rows < first_batch_row][:_MAX_SEED_IDS].tolist()
    metadata.seed_ids = tuple(filter(None, map(state.row_metadata.ids.__getitem__, seed_rows)))


def has_deleted_descriptions(state: LearnerState, deletions: Deletions) -> bool:
    deleted_keys = state.registry.message_keys.intersection(deletions.keys.tolist())
    return bool(deleted_keys) and any(
        not deleted_keys.isdisjoint(metadata.get_message_keys())
        for metadata in state.registry.metadata_by_slot.values()
    )


def remove_deleted_descriptions(state: LearnerState, deletions: Deletions) -> dict[int, str]:
    """Remove every stored title, example and message id that depends on one of `deletions`.

    Return the previous title of each cluster that lost its title, by id.
    """
    deleted_keys = state.registry.message_keys.intersection(deletions.keys.tolist())
    removed_titles = {}
    for metadata in state.registry.metadata_by_slot.values() if deleted_keys else ():
        if not deleted_keys.isdisjoint(metadata.first_message_keys):
            metadata.first_message_id, metadata.first_message_keys = "", ()
        if not deleted_keys.isdisjoint(metadata.title_keys):
            removed_titles[metadata.id] = metadata.title
            metadata.title, metadata.title_keys, metadata.described_members = "", [], 0
        metadata.peak_examples = [
            example for example in metadata.peak_examples if deleted_keys.isdisjoint(example.keys)
        ]
    state.registry.message_keys -= deleted_keys
    return removed_titles
