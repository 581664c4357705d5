"""Manual cluster edits, and enforcement of the constraints that stop model updates from undoing them."""

import unicodedata

import msgspec
import numpy as np

from stream_trtd.clustering.corrections import pinning
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.edit_constraints import EditConstraint
from stream_trtd.clustering.naming.cluster_names import extract_keywords
from stream_trtd.clustering.results import EditKind
from stream_trtd.clustering.state import LearnerState
from stream_trtd.errors import EditError
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.text.feature_extractor import FeatureExtractor

MAX_NAME_LENGTH = 100


class Edit(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: EditKind
    cluster_id: int | None = None
    name: str | None = None
    """The new name, if `kind` is "rename" or "create"."""
    into: int | None = None
    """The target cluster id, if `kind` is "merge"."""
    examples: list[str] | None = None
    """The example texts, if `kind` is "create"."""
    vectors: list[list[float]] | None = None
    """One vector for each of `examples`, if the messages carry their own."""


def apply_edit(state: LearnerState, edit: Edit, extractor: FeatureExtractor) -> None:
    """Apply `edit` to `state`. An invalid edit raises EditError and leaves `state` unchanged."""
    if edit.kind == "create":
        name, texts = validate_name(edit.name or ""), validate_examples(edit.examples or [])
        pinning.create_cluster(state, name, texts, extractor.extract_features(texts, _validate_vectors(edit)))
    else:
        _edit_cluster(state, edit, _get_live_slot(state, edit.cluster_id))
        pinning.reconcile_pins(state)


def _edit_cluster(state: LearnerState, edit: Edit, slot: int) -> None:
    registry, metadata = state.registry, state.registry.metadata_by_slot[slot]
    if metadata.pinned and edit.kind in ("merge", "dissolve"):
        raise EditError(f"cannot {edit.kind} cluster {metadata.id} while it is pinned: unpin it first")
    if edit.kind == "merge":
        slot = _merge_slots(state, slot, _get_live_slot(state, edit.into))
        registry.emit_update(slot, int(state.compute_volumes()[slot]))
    elif edit.kind == "dissolve":
        _add_constraints(state, [slot], None)
        state.clear_slot(slot, is_confident=True)
        registry.retire_cluster(slot, "dissolve")
    else:
        if edit.kind == "rename":
            metadata.name, metadata.renamed = validate_name(edit.name or ""), True
        elif edit.kind == "pin":
            pinning.pin_cluster(state, slot)
        elif edit.kind == "unpin":
            pinning.unpin_cluster(state, slot)
        else:
            metadata.muted = edit.kind == "mute"
        registry.emit_update(slot, int(state.compute_volumes()[slot]), edit.kind)


def validate_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise EditError(f"a cluster name must have 1 to {MAX_NAME_LENGTH} characters, got {len(name)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise EditError("a cluster name must not contain control characters or surrogate code points")
    return name


def validate_examples(texts: list[str]) -> list[str]:
    if not texts:
        raise EditError("a cluster needs at least one example")
    if len(texts) > pinning.MAX_EXAMPLES:
        raise EditError(f"a cluster can have at most {pinning.MAX_EXAMPLES} examples")
    return texts


def _validate_vectors(edit: Edit) -> Floats | None:
    if edit.vectors is None:
        return None
    lengths = {len(vector) for vector in edit.vectors}
    if len(edit.vectors) != len(edit.examples or []) or len(lengths) != 1 or lengths == {0}:
        raise EditError("vectors must have one row for each example, all of the same length")
    return np.array(edit.vectors)


def is_merge_compatible_with_edits(
    state: LearnerState, previous_slots: Ints, source_slot: int, target_slot: int
) -> bool:
    """Return whether an automatic merge preserves the edits of the ids that the two slots will have.

    An id follows its members to a new slot only at the end of the update. So a slot without an id is
    tested as the slot that most of its members had in `previous_slots`.
    """
    source_id_slot, target_id_slot = (
        _find_id_slot(state, previous_slots, slot) for slot in (source_slot, target_slot)
    )
    return source_id_slot == target_id_slot or state.registry.is_merge_allowed(source_id_slot, target_id_slot)


def _find_id_slot(state: LearnerState, previous_slots: Ints, slot: int) -> int:
    metadata_by_slot = state.registry.metadata_by_slot
    if slot in metadata_by_slot:
        return slot
    origins = previous_slots[(state.membership.slots == slot).nonzero()[0]]
    if not len(origins := origins[origins != NO_SLOT]):
        return slot
    origin = int(np.bincount(origins).argmax())
    # A pinned id never leaves its slot.
    return origin if origin in metadata_by_slot and not metadata_by_slot[origin].pinned else slot


def enforce_edit_constraints(state: LearnerState, has_new_statistics: bool) -> None:
    """Remove each new cluster that recreates a dissolved cluster or one side of a manual merge.

    If `has_new_statistics`, also check existing unedited clusters, which may have become similar since.
    """
    membership, registry, constraints = state.membership, state.registry, state.edit_constraints
    if not constraints.all:
        return
    registry.reserve_slots(len(membership.sizes))
    constraints.all = [
        stored_constraint
        for stored_constraint in constraints.all
        if _is_constraint_active(state, stored_constraint, has_new_statistics)
    ]
    new_slots = np.flatnonzero(~registry.is_slot_taken & (membership.sizes > 0))
    candidates = {
        slot: (registry.next_id, terms) for slot, terms in _compute_top_terms(state, new_slots).items()
    }
    if has_new_statistics:
        candidates |= {
            slot: (metadata.id, metadata.lifetime_term_weights)
            for slot, metadata in registry.metadata_by_slot.items()
            if not metadata.is_edited
        }
    for slot, (cluster_id, terms) in sorted(candidates.items()):
        if constraint := constraints.find_nearest(terms, cluster_id):
            constraint.seen = state.position
            target_slot = None if constraint.into is None else registry.resolve_slot(constraint.into)
            rows = np.flatnonzero(membership.slots == slot)
            membership.move_rows(rows, NO_SLOT if target_slot is None else target_slot)
            membership.is_confident[rows] = True


def _is_constraint_active(state: LearnerState, constraint: EditConstraint, has_new_statistics: bool) -> bool:
    """A merge constraint is active while its target is live; a dissolve, while the window has a match."""
    if constraint.into is None:
        return constraint.seen > state.window.first_position
    return not has_new_statistics or state.registry.resolve_slot(constraint.into) is not None


def _get_live_slot(state: LearnerState, cluster_id: int | None) -> int:
    registry = state.registry
    if cluster_id is None or not 0 <= cluster_id < registry.next_id:
        raise EditError(f"there is no cluster {cluster_id}: that id has not been allocated")
    if (slot := registry.resolve_slot(cluster_id)) is None:
        raise EditError(f"cluster {cluster_id} has ended, and only a live cluster can be edited")
    return slot


def _merge_slots(state: LearnerState, slot: int, target_slot: int) -> int:
    membership, registry = state.membership, state.registry
    target_metadata = registry.metadata_by_slot[target_slot]
    if slot == target_slot:
        raise EditError(
            f"cannot merge: the source and target are already one cluster, with id {target_metadata.id}"
        )
    _add_constraints(state, [slot, target_slot], target_metadata.id)
    pinning.add_examples(state, slot, target_slot)
    size = int(state.compute_volumes()[slot])
    state.clear_slot(slot, is_confident=True, target_slot=target_slot)
    membership.is_confident[membership.slots == target_slot] = True
    membership.is_dormant[target_slot] &= membership.is_dormant[slot] or target_metadata.pinned
    registry.merge_cluster(slot, target_slot, size, "merge")
    target_metadata.has_manual_merge = True
    return target_slot


def _add_constraints(state: LearnerState, slots: list[int], target_id: int | None) -> None:
    for terms in _compute_top_terms(state, np.array(slots)).values():
        state.edit_constraints.add_constraint(
            EditConstraint(terms, target_id, state.registry.next_id, state.position)
        )


def _compute_top_terms(state: LearnerState, slots: Ints) -> dict[int, dict[str, float]]:
    """Return the term weights of each of `slots` that has members. New stop words can empty a cluster."""
    if not len(slots := slots[state.membership.sizes[slots] > 0]):
        return {}
    return {
        slot: dict(zip(keywords.stems, keywords.weights, strict=True))
        for slot, keywords in zip(slots.tolist(), extract_keywords(state.membership, slots), strict=True)
    }
