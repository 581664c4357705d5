"""Persistent cluster ids and names, and their lifecycle events."""

import dataclasses
from typing import Literal

import numpy as np
from msgspec.structs import replace

from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.naming.cluster_names import extract_keywords
from stream_trtd.clustering.results import UNASSIGNED, ClusterEvent, EditKind
from stream_trtd.numeric.arrays import Bools, Ints, Strings, compute_mode_by_key, pad_to_length
from stream_trtd.numeric.int_hash_map import IntHashMap

_EventKind = Literal["born", "updated", "merged", "retired"]
_MAX_KEYS_PER_SLOT = 100


class IdRegistry:
    """Maps slots to ids. An id follows its members while their terms stay similar to its lifetime terms."""

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id
        self.metadata_by_slot: dict[int, ClusterMetadata] = {}
        """`names`, `ids` and `totals` are also indexed by slot."""
        self.names: Strings = np.array([None])
        self.ids: Ints = np.full(1, UNASSIGNED)
        """`names`, `ids` and `totals` have one trailing element, which NO_SLOT indexes."""
        self.totals: Ints = np.zeros(1, np.int64)
        """Number of labels with the slot's id or an id merged into it."""
        self.message_keys: set[int] = set()
        """A superset of the live clusters' `get_message_keys`, so that most deletions need no search."""
        self.first_new_id = next_id
        """The first id allocated in the current update."""
        self.renamed_slots: set[int] = set()
        """Slots that the current update has named or renamed."""
        self._events: list[ClusterEvent] = []
        self._last_event_indices: dict[int, int] = {}
        """By cluster id."""
        self._version = self._time = 0

    @property
    def is_slot_taken(self) -> Bools:
        is_taken: Bools = self.ids[:-1] != UNASSIGNED
        return is_taken

    def reserve_slots(self, slot_count: int) -> None:
        if slot_count >= len(self.ids):
            self.names = np.append(self.names, [None] * (slot_count + 1 - len(self.names)))
            self.ids = pad_to_length(self.ids + 1, slot_count + 1) - 1
            self.totals = pad_to_length(self.totals[:-1], slot_count + 1)

    def get_slots(self, ids: Ints) -> Ints:
        """Return the slot of each of `ids`, or NO_SLOT if it is not live."""
        live_slots, slot_by_id = self.is_slot_taken.nonzero()[0], IntHashMap()
        slot_by_id.add(self.ids[live_slots], live_slots + 1)
        return slot_by_id.get(np.ascontiguousarray(ids, np.int64)).astype(np.int64) - 1

    def resolve_slot(self, cluster_id: int) -> int | None:
        """Return the slot of `cluster_id` or of its merge target, or None if neither is live."""
        for slot, metadata in self.metadata_by_slot.items():
            if cluster_id == metadata.id or cluster_id in metadata.absorbed:
                return slot
        return None

    def is_merge_allowed(self, slot: int, target_slot: int) -> bool:
        metadata, target = self.metadata_by_slot.get(slot), self.metadata_by_slot.get(target_slot)
        if (metadata and metadata.pinned) or (target and target.pinned):
            return False
        return not metadata or not target or metadata.is_merge_allowed(target)

    def register_cluster(self, slot: int, metadata: ClusterMetadata, total: int = 0) -> None:
        self.metadata_by_slot[slot], self.names[slot] = metadata, metadata.name
        self.ids[slot], self.totals[slot] = metadata.id, total
        self.index_message_keys(metadata)

    def index_message_keys(self, metadata: ClusterMetadata) -> None:
        """Add the keys of `metadata` to `message_keys`, which is rebuilt when most of it is obsolete."""
        if len(self.message_keys) > _MAX_KEYS_PER_SLOT * len(self.ids):
            self.message_keys = {
                key
                for live_metadata in self.metadata_by_slot.values()
                for key in live_metadata.get_message_keys()
            }
        self.message_keys.update(metadata.get_message_keys())

    def begin_update(self, version: int, time: int) -> list[ClusterEvent]:
        """Start and return the list that collects the events of model `version`."""
        self._version, self._time, self._events = version, time, []
        self._last_event_indices = {}
        self.first_new_id, self.renamed_slots = self.next_id, set()
        return self._events

    def resolve_empty_slots(self, membership: ClusterMembership, previous_slots: Ints) -> Ints | None:
        """Merge, move or retire the id of each empty slot, based on the rows' `previous_slots`.

        Return the target slot of every slot, or None if no slot with an id is empty.
        """
        self.reserve_slots(len(membership.sizes))
        empty_slots = (self.is_slot_taken & (membership.sizes == 0)).nonzero()[0]
        if not len(empty_slots):
            return None
        target_slots = np.append(np.arange(len(membership.sizes)), NO_SLOT)
        target_slots[empty_slots] = NO_SLOT
        rows = np.flatnonzero((target_slots[previous_slots] == NO_SLOT) & (previous_slots != NO_SLOT))
        slots, destinations, counts = compute_mode_by_key(previous_slots[rows], membership.slots[rows])
        target_slots[slots], moved_counts = (
            destinations,
            dict(zip(slots.tolist(), counts.tolist(), strict=True)),
        )
        for slot in sorted(
            empty_slots.tolist(), key=lambda slot: (-moved_counts.get(slot, 0), self.ids[slot])
        ):
            target_slot, total = int(target_slots[slot]), int(self.totals[slot])
            metadata, target_metadata = self.metadata_by_slot[slot], self.metadata_by_slot.get(target_slot)
            if target_slot == NO_SLOT or not metadata.can_merge_into(
                target_metadata, moved_counts[slot], membership.hyperparameters
            ):
                target_slots[slot] = slot if metadata.is_persistent else NO_SLOT
                if not metadata.is_persistent:
                    self.retire_cluster(slot)
            elif target_metadata and metadata.renamed and not target_metadata.is_edited:
                # The id that an editor has named survives, even if it is the smaller side.
                self.register_cluster(slot, target_metadata, int(self.totals[target_slot]))
                self.register_cluster(target_slot, metadata, total)
                size = int(membership.sizes[target_slot])
                self.merge_cluster(slot, target_slot, size - moved_counts[slot])
                self.emit_update(target_slot, size)
            elif target_metadata:
                previous_name = target_metadata.name
                self.merge_cluster(slot, target_slot, moved_counts[slot])
                if target_metadata.name != previous_name:
                    self.emit_update(target_slot, int(membership.sizes[target_slot]))
            else:
                self.register_cluster(target_slot, self._remove_cluster(slot), total)
        return target_slots

    def merge_cluster(
        self, slot: int, target_slot: int, moved_count: int, edit: EditKind | None = None
    ) -> None:
        self.totals[target_slot] += self.totals[slot]
        metadata, target_metadata = self._remove_cluster(slot), self.metadata_by_slot[target_slot]
        target_metadata.absorb_cluster(metadata)
        self._emit_event("merged", metadata, moved_count, merged_into=target_metadata.id, edit=edit)

    def retire_cluster(self, slot: int, edit: EditKind | None = None) -> None:
        self._emit_event("retired", self._remove_cluster(slot), 0, edit=edit)

    def erase_cluster(self, slot: int) -> None:
        """Retire `slot` with an empty name and terms, and re-emit its absorbed ids' events likewise."""
        metadata = self.metadata_by_slot[slot]
        metadata.name, metadata.words, metadata.title, metadata.seed_ids = "", [], "", ()
        for cluster_id in metadata.absorbed:
            self._emit_event("merged", replace(metadata, id=cluster_id), 0, merged_into=metadata.id)
        self.retire_cluster(slot)

    def emit_creation(self, slot: int, size: int) -> None:
        self._emit_event("born", self.metadata_by_slot[slot], size, edit="create")

    def emit_update(self, slot: int, size: int, edit: EditKind | None = None) -> None:
        metadata = self.metadata_by_slot[slot]
        self.names[slot], metadata.announced_size = metadata.name, size
        self._emit_event("updated", metadata, size, edit=edit)

    def emit_description(self, slot: int, size: int) -> None:
        """Add the title and seed ids of `slot` to its last event of this update, or else emit an update."""
        metadata = self.metadata_by_slot[slot]
        if (index := self._last_event_indices.get(metadata.id)) is None:
            self.emit_update(slot, size)
        else:
            self._events[index] = dataclasses.replace(
                self._events[index], title=metadata.title, seed_ids=metadata.seed_ids
            )

    def update_metadata(self, membership: ClusterMembership, review_slots: Ints, volumes: Ints) -> None:
        """Allocate ids for new clusters, and update the names and terms of those and of `review_slots`."""
        self.reserve_slots(len(membership.sizes))
        needs_update = ~self.is_slot_taken
        needs_update[review_slots] = True
        slots = (needs_update & (membership.sizes > 0)).nonzero()[0]
        if not len(slots):
            return
        columns = slots.tolist(), volumes[slots].tolist(), membership.sizes[slots].tolist()
        for slot, size, member_count, keywords in zip(
            *columns, extract_keywords(membership, slots), strict=True
        ):
            term_weights = {
                term: member_count * weight
                for term, weight in zip(keywords.stems, keywords.weights, strict=True)
            }
            metadata = self.metadata_by_slot.get(slot)
            if (
                metadata
                and not metadata.is_edited
                and metadata.compute_similarity(term_weights) < membership.hyperparameters.drift_similarity
            ):
                self.retire_cluster(slot)
                metadata = None
            kind: _EventKind = "updated"
            if metadata is None:
                kind, metadata = "born", ClusterMetadata(self.next_id, self._time)
                self.next_id += 1
                self.register_cluster(slot, metadata)
            # Deletions clear `name_terms`, and new stop words clear the lifetime terms: both need a new name.
            keeps_peak_name = (
                metadata.is_fading(member_count) and metadata.name_terms and metadata.lifetime_term_weights
            )
            metadata.add_term_weights(term_weights)
            metadata.most_members = max(metadata.most_members, member_count)
            is_renamed = not (
                metadata.renamed or keeps_peak_name or keywords.is_name_current(metadata.name_terms)
            )
            if is_renamed:
                metadata.name, metadata.name_terms = keywords.build_name()
                self.names[slot] = metadata.name
                self.renamed_slots.add(slot)
            words = metadata.words if keeps_peak_name else keywords.get_display_words()
            is_reworded = 2 * len(set(words).difference(metadata.words)) > len(words)
            if is_renamed or is_reworded or not 2 / 3 < metadata.announced_size / size < 3 / 2:
                metadata.words, metadata.announced_size = words, size
                self._emit_event(kind, metadata, size)

    def _remove_cluster(self, slot: int) -> ClusterMetadata:
        self.ids[slot], self.names[slot], self.totals[slot] = UNASSIGNED, None, 0
        return self.metadata_by_slot.pop(slot)

    def _emit_event(
        self,
        kind: _EventKind,
        metadata: ClusterMetadata,
        size: int,
        merged_into: int | None = None,
        edit: EditKind | None = None,
    ) -> None:
        event_fields = metadata.id, metadata.name, metadata.words, size, self._version, self._time
        self._last_event_indices[metadata.id] = len(self._events)
        self._events.append(
            ClusterEvent(
                kind,
                *event_fields,
                merged_into=merged_into,
                edit=edit,
                muted=metadata.muted,
                parent_id=metadata.parent_id if merged_into is None else None,
                # No later deletion could remove the title of a merged id, and its target has one.
                title=metadata.title if merged_into is None else "",
                pinned=metadata.pinned,
                seed_ids=metadata.seed_ids,
            )
        )
