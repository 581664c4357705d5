"""The forest of `parent_id` links between clusters. It never has a cycle, even through ended ids."""

from collections.abc import Iterable

import numpy as np

from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.id_links import follow_links
from stream_trtd.clustering.lifecycle.id_registry import IdRegistry
from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.numeric.arrays import Ints


def compute_parent_slots(registry: IdRegistry) -> Ints:
    """Return each slot's live parent slot or NO_SLOT, with a trailing element that NO_SLOT indexes."""
    parent_slots = np.full(len(registry.ids), NO_SLOT)
    links = {
        slot: data.parent_id for slot, data in registry.metadata_by_slot.items() if data.parent_id is not None
    }
    if links:
        parent_slots[list(links)] = registry.get_slots(np.array(list(links.values())))
    return parent_slots


def compute_root_slots(registry: IdRegistry) -> Ints:
    """Return each slot's topmost live ancestor, or the slot itself. The last element is NO_SLOT."""
    parent_slots = compute_parent_slots(registry)
    root_slots = np.arange(len(parent_slots))
    root_slots[-1] = NO_SLOT
    child_slots = (parent_slots != NO_SLOT).nonzero()[0]
    while len(child_slots):
        root_slots[child_slots] = parent_slots[root_slots[child_slots]]
        child_slots = child_slots[parent_slots[root_slots[child_slots]] != NO_SLOT]
    return root_slots


def set_parent(registry: IdRegistry, slot: int, parent_id: int | None, size: int) -> None:
    """Announce `parent_id` as the parent of `slot`, or no parent if that would close a cycle."""
    metadata = registry.metadata_by_slot[slot]
    if parent_id is not None:
        parent_ids = {
            data.id: data.parent_id for data in registry.metadata_by_slot.values() if data is not metadata
        }
        if follow_links(parent_id, parent_ids.get) == metadata.id:
            parent_id = None
    if parent_id != metadata.parent_id:
        metadata.parent_id = parent_id
        registry.emit_update(slot, size)


def relink_orphans(registry: IdRegistry, events: Iterable[ClusterEvent]) -> None:
    """Move the children of each cluster that `events` end to its merge target, or else to its own parent.

    The children of a retired root keep it as their parent, so that they still resolve to one story.
    """
    successor_ids = {
        event.cluster_id: event.parent_id if event.merged_into is None else event.merged_into
        for event in events
        if event.event in ("merged", "retired")
    }
    if successor_ids:
        for slot, metadata in registry.metadata_by_slot.items():
            if metadata.parent_id is not None and metadata.parent_id in successor_ids:
                parent_id = follow_links(metadata.parent_id, successor_ids.get)
                set_parent(registry, slot, parent_id, metadata.announced_size)
