"""Inverted index from terms to per-cluster counts, with each cluster's size and vector sum.

Inside the learner a cluster is identified by its slot, a small reusable integer. Ids are used in output.
"""

from typing import NamedTuple

import numpy as np

from stream_trtd.numeric.arrays import CsrRows, Ints, pad_to_length
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.simd import dot_int8
from stream_trtd.text.embedding.quantization import Vectors, dot_int64, rescale_int_row

NO_SLOT = -1


class InvertedIndex(NamedTuple):
    starts: Ints
    """Per term, its posting list's offset in `slots` and `counts`. The last element is the free offset."""
    lengths: Ints
    capacities: Ints
    """Posting list capacity per term. It is at least the term's frequency, so a move cannot overflow it."""
    slots: Ints
    counts: Ints
    sizes: Ints
    """Member count per slot."""
    vector_sums: Ints
    """Sum of the members' vectors per slot."""
    squared_norms: Ints
    """Squared norm of each of `vector_sums`."""
    centroids: Vectors
    """Normalized `vector_sums`. Matching uses these; only moving members requires the sums."""

    @staticmethod
    def create_empty() -> "InvertedIndex":
        empty_int64, empty_int32 = np.zeros(0, np.int64), np.zeros(0, np.int32)
        sums = np.zeros((0, 0), np.int32)
        return InvertedIndex(
            np.zeros(1, np.int64),
            empty_int64,
            empty_int64,
            empty_int32,
            empty_int32,
            empty_int64,
            sums,
            empty_int64,
            sums.astype(np.int8),
        )

    def with_slots(self, slot_count: int) -> "InvertedIndex":
        if slot_count <= len(self.sizes):
            return self
        return self._replace(
            sizes=pad_to_length(self.sizes, slot_count),
            vector_sums=pad_to_length(self.vector_sums, slot_count),
            squared_norms=pad_to_length(self.squared_norms, slot_count),
            centroids=pad_to_length(self.centroids, slot_count),
        )

    def with_sums(self, sums: Ints) -> "InvertedIndex":
        squared_norms, centroids = _normalize_sums(sums)
        return self._replace(vector_sums=sums, squared_norms=squared_norms, centroids=centroids)

    def with_capacity(self, terms: Ints, frequencies: Ints) -> "InvertedIndex":
        """Return an index with capacity for `terms` at `frequencies`, in amortized O(len(terms)) time."""
        entries = self.starts, self.lengths, self.capacities, self.slots, self.counts
        if len(frequencies) <= len(self.lengths) and _grow_posting_lists(*entries, terms, frequencies):
            return self
        capacities = pad_to_length(frequencies + frequencies // 2, len(frequencies) * 5 // 4)
        return self._reallocate_entries(capacities, spare_capacity=int(capacities.sum()))

    def create_read_only_copy(self) -> "InvertedIndex":
        """Return a compact copy that supports matching but not moving rows."""
        copy = self._reallocate_entries(self.lengths.copy(), spare_capacity=0)
        return copy._replace(
            sizes=self.sizes.copy(),
            vector_sums=self.vector_sums[:0].copy(),
            squared_norms=self.squared_norms.copy(),
            centroids=self.centroids.copy(),
        )

    def _reallocate_entries(self, capacities: Ints, spare_capacity: int) -> "InvertedIndex":
        starts = CsrRows.from_lengths(capacities, self.slots).indptr
        slots, counts = np.zeros((2, starts[-1] + spare_capacity), np.int32)
        _copy_entries(self.starts, self.lengths, self.slots, self.counts, starts, slots, counts)
        lengths = pad_to_length(self.lengths, len(capacities))[: len(capacities)].copy()
        return self._replace(
            starts=starts, lengths=lengths, capacities=capacities, slots=slots, counts=counts
        )


@jit_compile
def _normalize_sums(sums: Ints) -> tuple[Ints, Vectors]:
    """Quantize `sums` exactly as `move_row` does, so that a restored state gives the same matches."""
    squared_norms, centroids = np.zeros(len(sums), np.int64), np.zeros(sums.shape, np.int8)
    for slot in range(len(sums)):
        squared_norms[slot] = dot_int64(sums[slot], sums[slot])
        rescale_int_row(sums[slot], squared_norms[slot], centroids[slot])
    return squared_norms, centroids


@jit_compile
def move_rows(
    rows: CsrRows,
    vectors: Vectors,
    row_indices: Ints,
    target_slots: Ints,
    slots: Ints,
    inverted_index: InvertedIndex,
) -> None:
    """Move each of `row_indices` to its entry in `target_slots`, which may be NO_SLOT."""
    for index, row in enumerate(row_indices):
        move_row(rows, vectors, row, target_slots[index], slots, inverted_index)


@register_jit_helper
def move_row(
    rows: CsrRows, vectors: Vectors, row: int, target_slot: int, slots: Ints, inverted_index: InvertedIndex
) -> None:
    if slots[row] == target_slot:
        return
    for delta in range(-1, 2, 2):
        slot = slots[row] if delta < 0 else target_slot
        if slot != NO_SLOT:
            _update_term_counts(
                rows.indices[rows.indptr[row] : rows.indptr[row + 1]], slot, delta, inverted_index
            )
            vector_sum, vector = inverted_index.vector_sums[slot], vectors[row]
            squared_norm_change = 2 * delta * dot_int64(vector_sum, vector) + dot_int8(vector, vector)
            inverted_index.squared_norms[slot] += squared_norm_change
            for axis in range(len(vector_sum)):
                vector_sum[axis] += delta * vector[axis]
            inverted_index.sizes[slot] += delta
            rescale_int_row(vector_sum, inverted_index.squared_norms[slot], inverted_index.centroids[slot])
    slots[row] = target_slot


@register_jit_helper
def find_entry(term: int, slot: int, inverted_index: InvertedIndex) -> int:
    """Return the index of the posting entry for `term` and `slot`, or -1."""
    first_entry, length = inverted_index.starts[term], inverted_index.lengths[term]
    # The loop has no early exit, so that the compiler can vectorize it.
    posting_slots, offset_from_end = inverted_index.slots[first_entry : first_entry + length], np.int32(0)
    for offset in range(length):
        offset_from_end = np.int32(
            offset_from_end + (posting_slots[offset] == np.int32(slot)) * (length - offset)
        )
    return int(first_entry + length - offset_from_end) if offset_from_end else -1


@register_jit_helper
def _update_term_counts(terms: Ints, slot: int, delta: int, inverted_index: InvertedIndex) -> None:
    for term in terms:
        entry, end = (
            find_entry(term, slot, inverted_index),
            inverted_index.starts[term] + inverted_index.lengths[term],
        )
        if entry < 0:
            entry = end
            inverted_index.slots[entry], inverted_index.counts[entry] = slot, 0
            inverted_index.lengths[term] += 1
        inverted_index.counts[entry] += delta
        if inverted_index.counts[entry] == 0:
            inverted_index.slots[entry], inverted_index.counts[entry] = (
                inverted_index.slots[end - 1],
                inverted_index.counts[end - 1],
            )
            inverted_index.lengths[term] -= 1


@jit_compile
def _grow_posting_lists(
    starts: Ints, lengths: Ints, capacities: Ints, slots: Ints, counts: Ints, terms: Ints, frequencies: Ints
) -> bool:
    """Move each posting list that is too small to the free space. Return False if that is exhausted."""
    for term in terms:
        if capacities[term] < frequencies[term]:
            old_start, new_start, capacity = starts[term], starts[-1], 2 * frequencies[term]
            if new_start + capacity > len(slots):
                return False
            for offset in range(lengths[term]):
                slots[new_start + offset], counts[new_start + offset] = (
                    slots[old_start + offset],
                    counts[old_start + offset],
                )
            starts[term], capacities[term], starts[-1] = new_start, capacity, new_start + capacity
    return True


@jit_compile
def _copy_entries(
    old_starts: Ints,
    lengths: Ints,
    old_slots: Ints,
    old_counts: Ints,
    starts: Ints,
    slots: Ints,
    counts: Ints,
) -> None:
    for term in range(len(lengths)):
        for offset in range(lengths[term]):
            slots[starts[term] + offset] = old_slots[old_starts[term] + offset]
            counts[starts[term] + offset] = old_counts[old_starts[term] + offset]
