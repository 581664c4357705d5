"""Restores the learner's state from snapshot parts. Invalid parts raise ValueError or a decoder error."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stream_trtd.clustering.corrections.pinning import reconcile_pins
from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.clustering.index.centering import Centering, StoredCentering
from stream_trtd.clustering.index.deletion_index import KEYS_PER_MESSAGE, DeletedIds, unpack_keys
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.row_metadata import RowMetadata
from stream_trtd.clustering.lifecycle.burst_history import ActiveBursts, BurstHistory
from stream_trtd.clustering.lifecycle.edit_constraints import EditConstraints
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.pins.examples import Pin, StoredPin
from stream_trtd.clustering.snapshot import migrate_v1
from stream_trtd.clustering.snapshot.writer import (
    MembershipBlock,
    SnapshotHeader,
    StoredCopies,
    StoredPane,
    get_deletion_block_range,
    get_membership_block_range,
    get_pane_range,
    get_slot_block_range,
)
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.training_batch import TrainingBatch, get_complete_mask
from stream_trtd.clustering.update.window_statistics import update_centering
from stream_trtd.numeric.arrays import Ints
from stream_trtd.serialization.codec import read_part, require_valid, unpack_ints
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.text.features import Features
from stream_trtd.window.background import BackgroundCheckpoint
from stream_trtd.window.sliding_window import PANE_SIZE

_COPIES_PART_TYPE: Any = StoredCopies | bytes
_FORMAT_2_COPY_BYTES = 5 * 8


def restore_state(
    parts: Mapping[str, bytes],
    settings: ClusterSettings,
    hyperparameters: Hyperparameters,
    extractor: FeatureExtractor,
    keeps_vectors: bool,
) -> tuple[LearnerState, SnapshotHeader]:
    """Restore from `parts`. Features are recomputed from the texts if `extractor` has another fingerprint."""
    if migrate_v1.is_format_1(parts):
        parts = migrate_v1.migrate_parts(parts)
    header = read_part(parts, "header", SnapshotHeader)
    is_rebuilt = header.fingerprint != extractor.fingerprint
    state = LearnerState.create_empty(settings, hyperparameters, header.next_id, header.first)
    state.watermark, state.progress, state.author_key = header.clock, header.progress, header.author_key
    state.deferred_batches = [TrainingBatch.from_bytes(batch, extractor) for batch in header.waiting]

    def extract_features(texts: list[str], old_features: Features, metadata: RowMetadata | None) -> Features:
        vectors = old_features.vectors.astype(np.float32) if keeps_vectors else None
        return extractor.extract_features(
            texts, vectors, old_features.languages, metadata.links if metadata else None
        )

    centering = Centering.from_stored(read_part(parts, "centre", StoredCentering))
    if not is_rebuilt:
        state.set_dimensions(centering.dimensions)
        state.membership.set_centering(centering)
    for number in get_pane_range(header.first, header.messages):
        pane = read_part(parts, f"pane/{number}", StoredPane)
        features = Features.from_stored(pane.features)
        metadata = RowMetadata.from_stored(pane.metadata, len(pane.texts))
        if is_rebuilt:
            features = extract_features(pane.texts, features, metadata)
        elif pane.omits_vectors:
            _recompute_vectors(features, pane.texts, extractor)
        times = unpack_ints(pane.times)
        require_valid(
            len(features) == len(times) == len(pane.texts),
            f"pane/{number} has {len(features)} feature rows, {len(times)} times and {len(pane.texts)} texts",
        )
        state.set_dimensions(features.vectors.shape[1])
        state.window.restore_messages(features, times, with_totals=not is_rebuilt)
        state.texts += pane.texts
        state.keys.append(unpack_keys(pane.keys, len(times)))
        state.row_metadata.extend(metadata)
    require_valid(
        len(state.window) == header.messages >= header.counted_for_copies,
        f"the panes have {len(state.window)} messages, but the header has messages={header.messages} "
        f"and counted_for_copies={header.counted_for_copies}",
    )
    state.window.reset_copy_counts(header.counted_for_copies)
    state.deleted_row_count, state.edit_constraints = (
        state.texts.count(""),
        read_part(parts, "precedents", EditConstraints),
    )
    state.deleted_ids = DeletedIds(header.deleted_ids[0])
    for number in get_deletion_block_range(*header.deleted_ids):
        state.deleted_ids.add_keys(unpack_ints(read_part(parts, f"deleted/{number}", bytes)))

    membership = state.membership
    membership.append_new_rows()
    _restore_clusters(state, header, parts)
    for name in (name for name in parts if name.startswith("pin/")):
        pin = Pin.from_stored(read_part(parts, name, StoredPin))
        if is_rebuilt:
            pin = replace(pin, features=extract_features(pin.texts, pin.features, None))
            state.set_dimensions(membership.centering.dimensions or pin.features.vectors.shape[1])
        state.pins[int(name.removeprefix("pin/"))] = pin
    reconcile_pins(state)  # Formats 1 and 2 have renamed clusters with no pin.
    _restore_background(state, header, parts)
    boilerplate_term_ids = state.window.vocabulary.get_term_ids(header.boilerplate)
    membership.is_boilerplate = np.isin(np.arange(len(state.window.counts.term_counts)), boilerplate_term_ids)
    if is_rebuilt:
        state.deferred_batches = [
            replace(batch, features=extract_features(batch.texts, batch.features, batch.metadata))
            for batch in state.deferred_batches
        ]
        _reset_derived_state(state)
    elif header.omits_vectors:
        for batch in state.deferred_batches:
            _recompute_vectors(batch.features, batch.texts, extractor)
    membership.prepare_matching()
    return state, header


def _recompute_vectors(features: Features, texts: list[str], extractor: FeatureExtractor) -> None:
    """Fill in the vectors of `features` that the writer omitted."""
    if (is_omitted := get_complete_mask(texts)).any():
        vectors = extractor.extract_features(texts, links=[()] * len(texts)).vectors
        features.vectors[is_omitted] = vectors[is_omitted]


def _restore_background(state: LearnerState, header: SnapshotHeader, parts: Mapping[str, bytes]) -> None:
    background = state.membership.background
    if header.background_position is None:
        # Formats 1 and 2: the window is all the history, and its stories must not be announced again.
        background.add_pending_rows()
        live_ids = sorted(metadata.id for metadata in state.registry.metadata_by_slot.values())
        state.active_bursts = ActiveBursts(dict.fromkeys(live_ids, state.position))
    else:
        background.restore(read_part(parts, "background", BackgroundCheckpoint), header.background_position)
        state.active_bursts = read_part(parts, "bursts", ActiveBursts)
        state.burst_history = read_part(parts, "burst-history", BurstHistory)


def _restore_clusters(state: LearnerState, header: SnapshotHeader, parts: Mapping[str, bytes]) -> None:
    membership, registry = state.membership, state.registry
    membership_blocks = [
        read_part(parts, f"places/{block_number}", MembershipBlock)
        for block_number in get_membership_block_range(header.first, header.messages)
    ]
    slots = np.concatenate([unpack_ints(block.slots, 4) for block in membership_blocks])
    is_confident = np.frombuffer(b"".join(block.explained for block in membership_blocks), np.bool_)
    require_valid(
        len(slots) == len(is_confident) == header.messages,
        f"found {len(slots)} slots and {len(is_confident)} confidence flags for {header.messages} messages",
    )
    for block in membership_blocks:
        state.overflow.append_entries(*map(unpack_ints, block.surplus))
    for number in header.keyed_panes:
        copies = read_part(parts, f"copies/{number}", _COPIES_PART_TYPE)
        if isinstance(copies, bytes):
            copies = StoredCopies(len(copies) // _FORMAT_2_COPY_BYTES, copies)
        state.overflow.copies.append(unpack_keys(copies.columns, copies.row_count, 2 + KEYS_PER_MESSAGE))

    totals, state.arrival_counts, gained_counts, is_dormant = unpack_ints(header.by_slot).reshape(
        4, header.slots
    )
    membership.reserve_slots(header.slots)
    registry.reserve_slots(header.slots)
    for number in get_slot_block_range(header.slots):
        for slot, metadata in read_part(parts, f"clusters/{number}", dict[int, ClusterMetadata]).items():
            require_valid(
                0 <= slot < header.slots and metadata.id < header.next_id,
                f"cluster {metadata.id} in slot {slot} is out of range: "
                f"the header has slots={header.slots} and next_id={header.next_id}",
            )
            registry.register_cluster(slot, metadata, totals[slot])
    used_slots = set(np.union1d(slots, state.overflow.slots).tolist()) - {NO_SLOT}
    require_valid(
        used_slots <= registry.metadata_by_slot.keys(),
        "a message is assigned to a slot that has no cluster id",
    )

    # A message whose terms have all become stop words stays unassigned.
    rows: Ints = np.flatnonzero(state.window.rows.lengths)
    membership.move_rows(rows, slots[rows])
    membership.is_confident[:], membership.gained_counts[:], membership.is_dormant[:] = (
        is_confident,
        gained_counts,
        is_dormant,
    )


def _reset_derived_state(state: LearnerState) -> None:
    """Reset the state derived from the old features, and schedule all names for the next model update."""
    update_centering(state, len(state.window))
    for metadata in state.registry.metadata_by_slot.values():
        metadata.lifetime_term_weights = {}
    state.arrival_counts[:] = state.compute_volumes()
    state.progress.statistics_position = -state.position - PANE_SIZE
