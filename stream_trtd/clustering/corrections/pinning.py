"""Keeps the pins consistent with the clusters, and assigns the rows that they match.

A pinned cluster is matched only by its pin, so it cannot drift. A renamed cluster is matched like any other,
and also by its pin while it has fewer members than the pin has examples.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from stream_trtd.clustering.hyperparameters import REFERENCE_WINDOW_SIZE
from stream_trtd.clustering.index.deletion_index import KEYS_PER_MESSAGE
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.pins.examples import Pin
from stream_trtd.clustering.pins.pin_index import PinIndex
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.training_batch import MAX_STORED_CHARACTERS, sample_evenly
from stream_trtd.errors import EditError
from stream_trtd.numeric.arrays import Ints, pad_to_length
from stream_trtd.text.features import Features

MAX_EXAMPLES = 100
"""Maximum examples of one pin."""
MAX_TOTAL_EXAMPLES = 10_000
"""Maximum examples of all pinned clusters. Each message is compared with every one."""
_SAMPLED_EXAMPLES = 50
_DISPLAY_WORD_COUNT = 10


def pin_cluster(state: LearnerState, slot: int) -> None:
    metadata = state.registry.metadata_by_slot[slot]
    if metadata.pinned:
        return
    pin = sample_members(state, slot)
    pin = max(pin, state.pins.get(metadata.id, pin), key=len)
    if not len(pin):
        raise EditError(f"cluster {metadata.id} has no messages in the window to use as examples")
    _require_capacity(state, len(pin))
    state.pins[metadata.id], metadata.pinned, state.membership.is_dormant[slot] = pin, True, True
    metadata.parent_id = None


def unpin_cluster(state: LearnerState, slot: int) -> None:
    metadata = state.registry.metadata_by_slot[slot]
    if metadata.pinned:
        metadata.pinned = state.membership.is_dormant[slot] = False


def create_cluster(state: LearnerState, name: str, texts: list[str], features: Features) -> None:
    """Register a pinned cluster with the examples `texts`, and move the recent rows that match to it."""
    registry, membership = state.registry, state.membership
    for metadata in registry.metadata_by_slot.values():
        if metadata.pinned and metadata.name == name:
            raise EditError(f"cluster {metadata.id} is already pinned under the name {name!r}")
    keys = np.zeros((len(texts), KEYS_PER_MESSAGE), np.int64)
    pin = Pin([text[:MAX_STORED_CHARACTERS] for text in texts], keys, features)
    if not len(pin := pin.take_examples(np.flatnonzero(features.terms.lengths))):
        raise EditError("no example has a term: all of their words are stop words")
    _require_capacity(state, len(pin))
    state.set_dimensions(membership.centering.dimensions or features.vectors.shape[1])
    slot = int(membership.allocate_slots(1, registry.is_slot_taken)[0])
    registry.reserve_slots(len(membership.sizes))
    state.arrival_counts = pad_to_length(state.arrival_counts, len(membership.sizes))
    terms = pin.features.terms
    word_counts = Counter(filter(None, terms.words[terms.rows.indices].tolist()))
    words = [word for word, _ in word_counts.most_common(_DISPLAY_WORD_COUNT)]
    metadata = ClusterMetadata(
        registry.next_id, state.watermark.now, name, words=words, renamed=True, pinned=True
    )
    state.pins[metadata.id], membership.is_dormant[slot] = pin, True
    registry.register_cluster(slot, metadata)
    registry.next_id += 1
    if index := get_pin_index(state):
        _move_matching_rows(state, index, np.arange(len(state.window))[-REFERENCE_WINDOW_SIZE:])
    registry.totals[slot] = membership.sizes[slot]
    registry.emit_creation(slot, int(membership.sizes[slot]))


def add_examples(state: LearnerState, source_slot: int, target_slot: int) -> None:
    """Before a manual merge, add examples of `source_slot` to the pin of `target_slot`, if it has one."""
    source_id, target_id = state.registry.ids[[source_slot, target_slot]].tolist()
    if target_id in state.pins:
        source_pin = state.pins.get(source_id) or sample_members(state, source_slot)
        pin = Pin.concatenate([state.pins[target_id], source_pin])
        state.pins[target_id] = pin.take_examples(sample_evenly(np.arange(len(pin)), MAX_EXAMPLES))


def reconcile_pins(state: LearnerState) -> None:
    """Give each pinned or renamed cluster a pin, and drop the others. A pin follows an automatic merge."""
    registry, pins = state.registry, state.pins
    slots_by_id = {
        metadata.id: slot for slot, metadata in registry.metadata_by_slot.items() if metadata.is_persistent
    }
    for cluster_id in sorted(pins.keys() - slots_by_id.keys()):
        pin, slot = pins.pop(cluster_id), registry.resolve_slot(cluster_id)
        if slot is not None and registry.metadata_by_slot[slot].is_persistent:
            pins.setdefault(registry.metadata_by_slot[slot].id, pin)
    for cluster_id in sorted(slots_by_id.keys() - pins.keys()):
        pins[cluster_id] = sample_members(state, slots_by_id[cluster_id])


def get_pin_index(state: LearnerState, new_row_count: int = 0) -> PinIndex | None:
    """Return the index of the pins that can match, or None if there are none.

    The last `new_row_count` rows are not yet assigned, so they do not count towards its coverage.
    """
    if not state.pins:
        return None
    membership, cluster_ids = state.membership, sorted(state.pins)
    slots = state.registry.get_slots(np.array(cluster_ids))
    # A pinned slot is dormant, so it counts as empty.
    sizes = (membership.sizes * ~membership.is_dormant)[slots]
    pins_by_slot = {
        slot: pin
        for slot, size, cluster_id in zip(slots.tolist(), sizes.tolist(), cluster_ids, strict=True)
        if slot != NO_SLOT and size < len(pin := state.pins[cluster_id])
    }
    if (index := state.pins.get_index(pins_by_slot, membership.centering)) is None:
        return None
    recent_slots = membership.slots[: len(state.window) - new_row_count][-REFERENCE_WINDOW_SIZE:]
    covered_count = int(np.isin(recent_slots, index.slots).sum())
    return index._replace(coverage=(covered_count + 1) / (len(recent_slots) + 1))


@contextmanager
def assign_pinned_rows(state: LearnerState) -> Iterator[Ints]:
    """Move the new rows that a pin takes to its cluster, and yield the slots of the pins that can match.

    The block may move those rows. On exit, the confident ones return, and the rest are matched again.
    """
    if (index := get_pin_index(state, len(state.window) - state.first_new_row)) is None:
        yield np.zeros(0, np.int64)
        return
    membership = state.membership
    if state.position == state.progress.new_row_count:  # Clusters created before any message had no time.
        for slot in index.slots.tolist():
            state.registry.metadata_by_slot[slot].born = state.watermark.now
    _move_matching_rows(state, index, np.arange(state.first_new_row, len(state.window)))
    previous_slots, was_confident = membership.slots.copy(), membership.is_confident.copy()
    yield index.slots
    moved_rows = np.flatnonzero(membership.slots != previous_slots)
    moved_rows = moved_rows[np.isin(previous_slots[moved_rows], index.slots)]
    confident_rows = moved_rows[was_confident[moved_rows]]
    membership.move_rows(confident_rows, previous_slots[confident_rows])
    membership.is_confident[confident_rows] = True
    _move_matching_rows(state, index, moved_rows[~was_confident[moved_rows]])


def _move_matching_rows(state: LearnerState, index: PinIndex, rows: Ints) -> None:
    if not len(rows):
        return
    membership, terms = (
        state.membership,
        state.window.vocabulary.build_term_batch(state.window.rows.take_rows(rows)),
    )
    slots, _, is_confident = index.match_messages(
        terms, membership.vectors[rows], membership.slots[rows], membership.inverted_index.centroids
    )
    # A message whose names are all absent from the pin may be a like event elsewhere.
    names = terms.rows.filter_entries(terms.name_votes[terms.rows.indices] > 0)
    known_names = names.filter_entries(
        index.contains_terms(slots[names.row_indices], terms.keys[names.indices])
    )
    is_confident &= (known_names.lengths > 0) | (names.lengths == 0)
    is_taken = slots != NO_SLOT
    membership.move_rows(rows[is_taken], slots[is_taken])
    membership.is_confident[rows[is_taken]] = is_confident[is_taken]


def sample_members(state: LearnerState, slot: int, excluded_rows: Ints | None = None) -> Pin:
    """Return a pin of evenly spaced members of `slot`, other than `excluded_rows`."""
    window, rows = state.window, np.flatnonzero(state.membership.slots == slot)
    rows = sample_evenly(
        rows if excluded_rows is None else np.setdiff1d(rows, excluded_rows), _SAMPLED_EXAMPLES
    )
    terms = window.vocabulary.build_term_batch(window.rows.take_rows(rows))
    features = Features(terms, window.vectors[rows], window.languages[rows])
    return Pin([state.texts[row] for row in rows.tolist()], state.keys.values[rows], features)


def _require_capacity(state: LearnerState, example_count: int) -> None:
    pinned_ids = [metadata.id for metadata in state.registry.metadata_by_slot.values() if metadata.pinned]
    total = example_count + sum(len(state.pins[cluster_id]) for cluster_id in pinned_ids)
    if total > MAX_TOTAL_EXAMPLES:
        raise EditError(
            f"pinned clusters would have {total:,} examples, and the limit is {MAX_TOTAL_EXAMPLES:,}"
        )
