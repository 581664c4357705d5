"""Serializes the learner's state as named snapshot parts, of which a model update changes only a few."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from stream_trtd.clustering.index.deletion_index import DELETION_BLOCK_SIZE, pack_keys
from stream_trtd.clustering.index.row_metadata import StoredRowMetadata
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.lifecycle.watermark import Watermark
from stream_trtd.clustering.model import Model, Thresholds
from stream_trtd.clustering.results import WindowStats
from stream_trtd.clustering.state import LearnerState, UpdateProgress
from stream_trtd.clustering.training_batch import get_complete_mask
from stream_trtd.numeric.arrays import CsrRows
from stream_trtd.serialization.codec import compress_bytes, pack_ints, serialize
from stream_trtd.text.features import Features, StoredFeatures
from stream_trtd.text.tokenization.term_batch import TermBatch
from stream_trtd.window.sliding_window import PANE_SIZE

_PANES_PER_BLOCK = 10
_SLOTS_PER_BLOCK = 64


class SnapshotHeader(msgspec.Struct):
    fingerprint: str
    """Fingerprint of the extractor that produced the stored features."""
    version: int
    stats: WindowStats
    rules: Thresholds
    next_id: int
    first: int
    messages: int
    counted_for_copies: int
    clock: Watermark
    progress: UpdateProgress
    boilerplate: list[str]
    slots: int
    by_slot: bytes
    """Four rows, indexed by slot: label totals, arrival counts, gained counts and dormant flags."""
    waiting: list[bytes]
    deleted_ids: tuple[int, int] = (0, 0)
    """Numbers of evicted and of retained keys in `DeletedIds`."""
    keyed_panes: list[int] = []
    """Numbers of the panes that have overflow copies with deletion keys."""
    author_key: bytes = b""
    background_position: int | None = None
    """`BackgroundModel.position`. Formats 1 and 2 have no background."""
    omits_vectors: bool = False
    """Like `StoredPane.omits_vectors`, for the batches in `waiting`."""


class StoredPane(msgspec.Struct):
    features: StoredFeatures
    times: bytes
    texts: list[str]
    keys: bytes
    metadata: StoredRowMetadata = msgspec.field(default_factory=StoredRowMetadata)
    omits_vectors: bool = False
    """Whether the rows with complete texts have zero vectors, which the reader must recompute."""


class StoredCopies(msgspec.Struct):
    """A pane's rows of `OverflowCounts.copies`. Format 2 stored only `columns`, of which it had five."""

    row_count: int
    columns: bytes


class MembershipBlock(msgspec.Struct):
    """The data of a block of panes that can change after the panes are full."""

    slots: bytes
    explained: bytes
    surplus: tuple[bytes, bytes, bytes, bytes]


def get_pane_range(first_position: int, message_count: int) -> range:
    return range(
        first_position // PANE_SIZE, -(-(first_position + message_count) // PANE_SIZE) if message_count else 0
    )


def get_membership_block_range(first_position: int, message_count: int) -> range:
    return range(
        first_position // PANE_SIZE // _PANES_PER_BLOCK,
        (first_position + message_count) // PANE_SIZE // _PANES_PER_BLOCK + 1,
    )


def get_slot_block_range(slot_count: int) -> range:
    return range(-(-slot_count // _SLOTS_PER_BLOCK))


def get_deletion_block_range(evicted_count: int, key_count: int) -> range:
    return range(evicted_count // DELETION_BLOCK_SIZE, -(-(evicted_count + key_count) // DELETION_BLOCK_SIZE))


def select_append_only_parts(names: Iterable[str]) -> list[str]:
    """Return the part `names` that lose text only to deletions: all panes but the oldest."""
    pane_names = (name for name in names if name.startswith("pane/"))
    return sorted(pane_names, key=lambda name: int(name.removeprefix("pane/")))[1:]


class SnapshotWriter:
    """Tracks the snapshot parts last written, so that only changed parts are written again."""

    def __init__(self, keys: frozenset[str] = frozenset(), written_state: LearnerState | None = None) -> None:
        self._keys = keys
        extents = _compute_extents(written_state) if written_state else {}
        self._extents = {key: extent for key, extent in extents.items() if key in keys}
        self._encoded_parts: dict[str, bytes] = {}

    def collect_changes(
        self, state: LearnerState, model: Model, fingerprint: str, omit_vectors: bool = False
    ) -> dict[str, bytes | None]:
        """Set `omit_vectors` only if each row's vector is the extractor's vector of its text."""
        encoded_parts = {
            key: msgspec.msgpack.encode(value)
            for key, value in _build_small_parts(state, model, fingerprint, omit_vectors)
        }
        changes: dict[str, bytes | None] = {
            key: compress_bytes(part)
            for key, part in encoded_parts.items()
            if part != self._encoded_parts.get(key)
        }
        extents = _compute_extents(state)
        for key, (first, end, *_) in extents.items() - self._extents.items():
            changes[key] = serialize(
                _build_large_part(state, key.partition("/")[0], first, end, omit_vectors)
            )
        keys = frozenset(encoded_parts).union(extents)
        changes.update(dict.fromkeys(self._keys - keys))
        self._keys, self._extents, self._encoded_parts = keys, extents, encoded_parts
        return dict(sorted(changes.items()))


def _compute_extents(state: LearnerState) -> dict[str, tuple[int, ...]]:
    """Return a change-detection tuple (bounds, revision, ...) for each part too large to encode each time."""
    first, end, dimensions = state.window.first_position, state.position, state.window.vectors.shape[1]
    extents: dict[str, tuple[int, ...]] = {}
    for pane in get_pane_range(first, end - first):
        bounds = max(first, pane * PANE_SIZE), min(end, (pane + 1) * PANE_SIZE)
        extents[f"pane/{pane}"] = (
            *bounds,
            dimensions,
            state.revisions[pane],
            int(state.window.times[bounds[1] - 1 - first]),
        )
    extents["background"] = 0, state.membership.background.checkpoint.position
    for pane, count in _count_copies_by_pane(state).items():
        extents[f"copies/{pane}"] = pane, count, state.revisions[pane]
    first, count = state.deleted_ids.evicted_count, len(state.deleted_ids.keys)
    for block in get_deletion_block_range(first, count):
        extents[f"deleted/{block}"] = (
            block * DELETION_BLOCK_SIZE,
            min(first + count, (block + 1) * DELETION_BLOCK_SIZE),
            state.deleted_ids.revisions[block],
        )
    return extents


def _count_copies_by_pane(state: LearnerState) -> dict[int, int]:
    pane_numbers, counts = np.unique(state.overflow.copies.values[:, 0], return_counts=True)
    return dict(zip(pane_numbers.tolist(), counts.tolist(), strict=True))


def _build_large_part(state: LearnerState, kind: str, first: int, end: int, omit_vectors: bool) -> object:
    if kind == "background":
        return state.membership.background.checkpoint
    if kind == "pane":
        return _build_pane(
            state, first - state.window.first_position, end - state.window.first_position, omit_vectors
        )
    if kind == "copies":
        copies = state.overflow.get_copies(first)
        return StoredCopies(len(copies), pack_keys(copies))
    return pack_ints(
        state.deleted_ids.keys[
            first - state.deleted_ids.evicted_count : end - state.deleted_ids.evicted_count
        ]
    )


def _build_pane(state: LearnerState, first_row: int, end_row: int, omit_vectors: bool) -> StoredPane:
    window, texts = state.window, state.texts[first_row:end_row]
    features = Features(
        _sort_by_first_use(window.vocabulary.build_term_batch(window.slice_rows(first_row, end_row))),
        window.vectors[first_row:end_row],
        window.languages[first_row:end_row],
    )
    return StoredPane(
        (_clear_vectors(features, texts) if omit_vectors else features).to_stored(),
        pack_ints(window.times[first_row:end_row]),
        texts,
        pack_keys(state.keys.values[first_row:end_row]),
        state.row_metadata[first_row:end_row].to_stored(),
        omit_vectors,
    )


def _clear_vectors(features: Features, texts: list[str]) -> Features:
    return replace(features, vectors=features.vectors * ~get_complete_mask(texts)[:, None])


def _sort_by_first_use(terms: TermBatch) -> TermBatch:
    """Renumber `terms` in order of first use, so that a new row changes no index of the earlier rows."""
    order = np.unique(terms.rows.indices, return_index=True)[1].argsort()
    rows = CsrRows(terms.rows.indptr, order.argsort().astype(np.int32)[terms.rows.indices])
    return TermBatch(rows, terms.keys[order], terms.terms[order], terms.words[order], terms.name_votes[order])


def _build_small_parts(
    state: LearnerState, model: Model, fingerprint: str, omit_vectors: bool
) -> Iterator[tuple[str, object]]:
    window, membership, overflow, registry = state.window, state.membership, state.overflow, state.registry
    slot_counters = (
        registry.totals[:-1],
        state.arrival_counts,
        membership.gained_counts,
        membership.is_dormant,
    )
    deferred_batches = [
        replace(batch, features=_clear_vectors(batch.features, batch.texts)) if omit_vectors else batch
        for batch in state.deferred_batches
    ]
    header = SnapshotHeader(
        fingerprint,
        model.version,
        model.stats,
        model.thresholds,
        registry.next_id,
        window.first_position,
        len(window),
        window.deduplication_row_count,
        state.watermark,
        state.progress,
        boilerplate=sorted(
            window.vocabulary.terms[term] for term in np.flatnonzero(membership.is_boilerplate)
        ),
        slots=len(membership.sizes),
        by_slot=pack_ints(np.concatenate(slot_counters)),
        waiting=[batch.to_bytes() for batch in deferred_batches],
        deleted_ids=(state.deleted_ids.evicted_count, len(state.deleted_ids.keys)),
        keyed_panes=list(_count_copies_by_pane(state)),
        author_key=state.author_key,
        background_position=membership.background.position,
        omits_vectors=omit_vectors,
    )
    yield "header", header
    yield "centre", membership.centering.to_stored()
    yield "bursts", state.active_bursts
    yield "burst-history", state.burst_history
    yield "precedents", state.edit_constraints
    for cluster_id, pin in state.pins.items():
        yield f"pin/{cluster_id}", pin.stored

    for block in get_membership_block_range(window.first_position, len(window)):
        bounds = block * _PANES_PER_BLOCK, (block + 1) * _PANES_PER_BLOCK
        rows = slice(*(max(0, pane * PANE_SIZE - window.first_position) for pane in bounds))
        entries = slice(*(overflow.get_entries_before(pane).stop for pane in bounds))
        packed_panes, packed_slots, packed_counts, packed_times = (
            pack_ints(column[entries])
            for column in (overflow.panes, overflow.slots, overflow.counts, overflow.times)
        )
        yield (
            f"places/{block}",
            MembershipBlock(
                pack_ints(membership.slots[rows], 4),
                membership.is_confident[rows].tobytes(),
                (packed_panes, packed_slots, packed_counts, packed_times),
            ),
        )

    metadata_blocks: list[dict[int, ClusterMetadata]] = [{} for _ in get_slot_block_range(header.slots)]
    for slot in sorted(registry.metadata_by_slot):
        metadata_blocks[slot // _SLOTS_PER_BLOCK][slot] = registry.metadata_by_slot[slot]
    for block, part in enumerate(metadata_blocks):
        yield f"clusters/{block}", part
