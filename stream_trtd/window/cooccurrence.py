"""Term and term-pair counts of the sliding window, and the co-occurrence graph built from them."""

from dataclasses import dataclass, replace

import numpy as np

from stream_trtd.numeric.arrays import Bools, CsrRows, Ints, pad_to_length
from stream_trtd.numeric.int_hash_map import IntHashMap
from stream_trtd.numeric.jit import jit_compile


@dataclass(frozen=True)
class TermGraph:
    """Undirected graph over term ids, with edges in arbitrary order. A term counts once per message."""

    message_count: int
    """Number of all messages, including duplicates and messages without terms."""
    counted_messages: int
    """Number of messages included in `term_counts` and `pair_counts`."""
    term_counts: Ints
    """Document frequency per term id; 0 for unused ids."""
    distinct_pair_count: int
    """Number of distinct term pairs, including those with a count below γ."""
    first_terms: Ints
    second_terms: Ints
    pair_counts: Ints
    """Per edge, the number of messages with both terms. Edges with a count below γ are omitted (Rule 1)."""

    def exclude_terms(self, term_mask: Bools) -> "TermGraph":
        """Return the graph without the edges incident to the terms in `term_mask`."""
        return (
            self.select_edges(~(term_mask[self.first_terms] | term_mask[self.second_terms]))
            if term_mask.any()
            else self
        )

    def select_edges(self, edge_mask: Bools) -> "TermGraph":
        """Return the graph with only the edges in `edge_mask`."""
        return replace(
            self,
            first_terms=self.first_terms[edge_mask],
            second_terms=self.second_terms[edge_mask],
            pair_counts=self.pair_counts[edge_mask],
        )


_ROWS_PER_STEP = 500  # Bounds the size of the temporary array of pair keys.


class CooccurrenceCounts:
    def __init__(self) -> None:
        self.message_count = 0
        self.term_counts: Ints = np.zeros(0, np.int64)
        self.pair_counts = IntHashMap()

    def add_rows(self, rows: CsrRows) -> None:
        self.term_counts = pad_to_length(self.term_counts, int(rows.indices.max(initial=-1)) + 1)
        self._update_counts(rows, 1)

    def subtract_rows(self, rows: CsrRows) -> None:
        self._update_counts(rows, -1)

    def build_graph(self, gamma: int, uncounted_messages: int = 0) -> TermGraph:
        keys, pair_counts = self.pair_counts.get_items_at_least(gamma)
        first_terms, second_terms = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        message_count = self.message_count + uncounted_messages
        return TermGraph(
            message_count,
            self.message_count,
            self.term_counts,
            len(self.pair_counts),
            first_terms,
            second_terms,
            pair_counts,
        )

    def get_pair_counts(self, left_terms: Ints, right_terms: Ints) -> Ints:
        """Return the matrix of co-occurrence counts of `left_terms` and `right_terms`."""
        keys = np.minimum.outer(left_terms, right_terms) << 32 | np.maximum.outer(left_terms, right_terms)
        return self.pair_counts.get(keys.ravel()).reshape(keys.shape)

    def _update_counts(self, rows: CsrRows, delta: int) -> None:
        row_count = len(rows.indptr) - 1
        self.message_count += delta * row_count
        np.add.at(self.term_counts, rows.indices, delta)
        update_pairs = self.pair_counts.add if delta > 0 else self.pair_counts.subtract
        for first_row in range(0, row_count, _ROWS_PER_STEP):
            update_pairs(
                _build_pair_keys(rows.indptr[first_row : first_row + _ROWS_PER_STEP + 1], rows.indices)
            )


@jit_compile
def _build_pair_keys(indptr: Ints, indices: Ints) -> Ints:
    capacity = 0
    for row in range(len(indptr) - 1):
        length = indptr[row + 1] - indptr[row]
        capacity += length * (length - 1) // 2
    keys, key_count = np.zeros(capacity, np.int64), 0
    for row in range(len(indptr) - 1):
        for left_index in range(indptr[row], indptr[row + 1]):
            for right_index in range(indptr[row], left_index):
                low, high = (
                    min(indices[left_index], indices[right_index]),
                    max(indices[left_index], indices[right_index]),
                )
                keys[key_count] = np.int64(low) << 32 | high
                key_count += 1
    return keys
