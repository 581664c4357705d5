"""Term frequencies and vector sums of selected message sets."""

from typing import NamedTuple

import numpy as np

from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.prefetch import prefetch, prefetch_array
from stream_trtd.text.embedding.quantization import Vectors

_PREFETCH_DISTANCE = 8


class TermStatistics(NamedTuple):
    members: CsrRows
    """The window rows of each set."""
    terms: CsrRows
    """The distinct terms of each set."""
    shares: Floats
    """For each entry of `terms`, the fraction of the set's messages that contain the term."""
    entries: CsrRows
    """For each entry of `members`, the indices of its terms among the entries of `terms`."""

    def sum_by_member(self, values: Floats) -> Floats:
        """Return, per member, the sum of `values` over its terms. `values` is aligned with `shares`."""
        return np.add.reduceat(values[self.entries.indices], self.entries.indptr[:-1])


def compute_term_statistics(rows: CsrRows, members: CsrRows, term_count: int) -> TermStatistics:
    starts, items, shares, entry_starts, entries = _count_terms(rows, members, term_count)
    return TermStatistics(members, CsrRows(starts, items), shares, CsrRows(entry_starts, entries))


@jit_compile
def _count_terms(rows: CsrRows, members: CsrRows, term_count: int) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    entry_starts = np.zeros(len(members.indices) + 1, np.int64)
    for member_index, row in enumerate(members.indices):
        entry_starts[member_index + 1] = entry_starts[member_index] + rows.indptr[row + 1] - rows.indptr[row]
    capacity = entry_starts[-1]
    items, shares, entries = (
        np.empty(capacity, np.int32),
        np.empty(capacity, np.float64),
        np.empty(capacity, np.int32),
    )
    starts, entry_end_by_term = np.zeros(len(members.indptr), np.int64), np.zeros(term_count, np.int32)
    used_count = written_count = 0
    for set_index in range(len(starts) - 1):
        start, end = members.indptr[set_index], members.indptr[set_index + 1]
        share, previous_count = 1 / (end - start), used_count
        for member_index in range(start, end):
            prefetch(
                rows.indices,
                rows.indptr[
                    members.indices[min(member_index + _PREFETCH_DISTANCE, len(members.indices) - 1)]
                ],
            )
            row = members.indices[member_index]
            for index in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
                # Branchless, since the CPU cannot predict whether a term is new.
                term = np.uint32(rows.indices[index])
                is_new = entry_end_by_term[term] <= previous_count
                items[np.uint64(used_count)], shares[np.uint64(used_count)] = term, 0.0
                used_count += is_new
                entry = used_count - 1 if is_new else entry_end_by_term[term] - 1
                entry_end_by_term[term], entries[np.uint64(written_count)] = entry + 1, entry
                shares[np.uint64(entry)] += share
                written_count += 1
        starts[set_index + 1] = used_count
    return starts, items[:used_count], shares[:used_count], entry_starts, entries


@jit_compile
def sum_vectors(vectors: Vectors, members: CsrRows) -> Ints:
    sums = np.zeros((len(members.indptr) - 1, vectors.shape[1]), np.int32)
    for set_index in range(len(sums)):
        vector_sum = sums[set_index]
        for member_index in range(members.indptr[set_index], members.indptr[set_index + 1]):
            prefetch_array(
                vectors[members.indices[min(member_index + _PREFETCH_DISTANCE, len(members.indices) - 1)]]
            )
            vector = vectors[members.indices[member_index]]
            for axis in range(len(vector_sum)):
                vector_sum[axis] += vector[axis]
    return sums
