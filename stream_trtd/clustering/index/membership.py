"""The assignment of window rows to cluster slots."""

from functools import cached_property

import numpy as np

from stream_trtd.clustering.hyperparameters import (
    BACKGROUND_PRIOR_MESSAGES,
    COUNT_SMOOTHING,
    MIN_CLUSTER_SIZE,
    REFERENCE_WINDOW_SIZE,
    Hyperparameters,
)
from stream_trtd.clustering.index import inverted_index, search
from stream_trtd.clustering.index.centering import Centering
from stream_trtd.clustering.index.inverted_index import NO_SLOT, InvertedIndex
from stream_trtd.clustering.index.match_weights import MatchWeights
from stream_trtd.clustering.index.priors import compute_activity, select_active_slots
from stream_trtd.clustering.index.term_statistics import TermStatistics, compute_term_statistics, sum_vectors
from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints, pad_to_length
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.embedding.quantization import Vectors
from stream_trtd.window.background import BackgroundModel
from stream_trtd.window.sliding_window import SlidingWindow


class ClusterMembership:
    """Mirrors a window: call `append_new_rows` after it grows, and `drop_oldest_rows` before it shrinks."""

    def __init__(self, window: SlidingWindow, hyperparameters: Hyperparameters) -> None:
        self.window, self.hyperparameters = window, hyperparameters
        self.background = BackgroundModel(window, COUNT_SMOOTHING, BACKGROUND_PRIOR_MESSAGES)
        self.rows = window.rows
        self.centering = Centering.create_empty(0)
        self.inverted_index = InvertedIndex.create_empty()
        self.is_boilerplate: Bools = np.zeros(0, np.bool_)
        """Boilerplate mask per term. A boilerplate term has idf 0."""
        self.gained_counts: Ints = np.zeros(0, np.int64)
        """Per slot, the number of members added since its last merge test."""
        self.is_dormant: Bools = np.zeros(0, np.bool_)
        """Per slot, whether it has exceeded its idle timeout and is excluded from matching."""
        self._slots, self._is_confident = ArrayQueue(np.int32), ArrayQueue(np.bool_)
        self._vectors = ArrayQueue(np.int8, 0)
        self._frequencies: Ints = np.zeros(0, np.int64)

    @property
    def slots(self) -> Ints:
        return self._slots.values

    @property
    def is_confident(self) -> Bools:
        """Confidence mask per row. The other rows are the pool: they can be reassigned or seed a cluster."""
        return self._is_confident.values

    @property
    def vectors(self) -> Vectors:
        """The centered vector of each row."""
        return self._vectors.values

    @property
    def sizes(self) -> Ints:
        return self.inverted_index.sizes

    @property
    def effective_message_count(self) -> int:
        """The denominator of term frequencies. It includes expired messages, up to `REFERENCE_WINDOW_SIZE`,
        so that the terms of a story that fills a shrunken window still count as rare."""
        window = self.window
        seen_count = window.first_position + len(window) + 2 * int(self.hyperparameters.mean_prior)
        return max(len(window), min(seen_count, REFERENCE_WINDOW_SIZE))

    @cached_property
    def idf(self) -> Floats:
        counts = self.window.counts.term_counts  # Far fewer distinct counts than terms need a logarithm.
        idf_by_count = np.log((self.effective_message_count + 2) / np.arange(1, counts.max(initial=0) + 2))
        idf: Floats = idf_by_count.take(counts)
        idf[self.is_boilerplate] = 0
        return idf

    def append_new_rows(self) -> None:
        window, first_new_row = self.window, len(self.slots)
        self._slots.append(np.full(len(window) - first_new_row, NO_SLOT))
        self._is_confident.append(np.zeros(len(window) - first_new_row))
        new_vectors, new_languages = window.vectors[first_new_row:], window.languages[first_new_row:]
        self._vectors.append(self.centering.center_vectors(new_vectors, new_languages))
        self.background.update_rates(first_new_row)
        self.rows = window.rows
        self.inverted_index = self.inverted_index.with_capacity(
            self.rows.indices[self.rows.indptr[first_new_row] :], window.counts.term_counts
        )

    def drop_oldest_rows(self, row_count: int) -> None:
        self.background.prepare_expiry(row_count)
        self.move_rows(np.arange(row_count), NO_SLOT)
        for column in (self._slots, self._is_confident, self._vectors):
            column.drop_first(row_count)

    def set_centering(self, centering: Centering) -> None:
        if centering.dimensions != self.centering.dimensions:
            self._vectors = ArrayQueue(np.int8, centering.dimensions)
            self._vectors.append(np.zeros((len(self.slots), centering.dimensions), np.int8))
        self.centering = centering
        centering.center_vectors(self.window.vectors[: len(self.slots)], self.window.languages, self.vectors)
        self.inverted_index = self.inverted_index.with_sums(
            sum_vectors(self.vectors, self.group_rows_by_slot())
        )

    def set_boilerplate(self, is_boilerplate: Bools) -> None:
        """Set the boilerplate mask. Rows with a new boilerplate term return to the pool, and those with a
        former one count towards their cluster's next review, since that term may unite several clusters."""
        rows, was_boilerplate = self.window.rows, pad_to_length(self.is_boilerplate, len(is_boilerplate))
        if (is_released := was_boilerplate & ~is_boilerplate).any():
            slots = self.slots[rows.filter_entries(is_released[rows.indices]).lengths > 0]
            self.gained_counts += self.sum_by_slot(slots).astype(np.int64)
        if (is_new_boilerplate := is_boilerplate & ~was_boilerplate).any():
            self.is_confident[rows.filter_entries(is_new_boilerplate[rows.indices]).lengths > 0] = False
        self.is_boilerplate = is_boilerplate

    def prepare_matching(self) -> None:
        """Update the term frequencies from the window. Call it after the window changes, before matching."""
        window = self.window
        self.rows = window.rows
        frequencies = window.counts.term_counts
        self.is_boilerplate = pad_to_length(self.is_boilerplate, len(frequencies)) & (frequencies > 0)
        self._frequencies = frequencies * ~self.is_boilerplate
        self.__dict__.pop("idf", None)

    def reserve_slots(self, slot_count: int) -> None:
        self.inverted_index = self.inverted_index.with_slots(slot_count)
        self.gained_counts, self.is_dormant = (
            pad_to_length(self.gained_counts, slot_count),
            pad_to_length(self.is_dormant, slot_count),
        )

    def allocate_slots(self, slot_count: int, is_slot_taken: Bools) -> Ints:
        """Return `slot_count` empty slots that are not marked in `is_slot_taken`, adding slots if needed."""
        is_free = self.sizes == 0
        is_free[: len(is_slot_taken)] &= ~is_slot_taken
        slots = np.concatenate([np.flatnonzero(is_free), len(is_free) + np.arange(slot_count)])[:slot_count]
        self.reserve_slots(int(slots.max(initial=-1)) + 1)
        self.is_dormant[slots] = False
        return slots

    def build_weights(self) -> MatchWeights:
        window, hyperparameters = self.window, self.hyperparameters
        priors, idle_times = compute_activity(self.slots, window.times, self.sizes * ~self.is_dormant)
        return MatchWeights(
            self._frequencies,
            self.background.rates,
            window.vocabulary.name_votes,
            window.vocabulary.is_link,
            self.effective_message_count,
            priors,
            idle_times,
            select_active_slots(priors, hyperparameters.active_cluster_count),
            hyperparameters.networks.match,
            *hyperparameters.vector_kind,
        )

    def sum_by_slot(self, slots: Ints, weights: Floats | Ints | None = None) -> Floats:
        return np.bincount(slots + 1, weights, len(self.sizes) + 1)[1:].astype(np.float64)

    def search_rows(
        self, rows: Ints, min_log_odds: float, keeps_candidates: bool = False
    ) -> search.SearchResult:
        """Call `search.reassign_rows` on the window's `rows`."""
        index_and_weights = self.inverted_index, self.build_weights()
        return search.reassign_rows(
            self.rows, self.vectors, rows, self.slots, *index_and_weights, min_log_odds, keeps_candidates
        )

    def assign_rows(self, rows: Ints) -> None:
        """Move each of `rows` to its best cluster. It stays in the pool if the match is weak, or if all its
        names are foreign to that cluster, since it may be a like event elsewhere."""
        previous_sizes = self.sizes.copy()
        result = self.search_rows(rows, self.hyperparameters.member_log_odds)
        is_strong = result.log_odds >= self.hyperparameters.confident_log_odds
        self.is_confident[rows] = is_strong & ~result.has_only_foreign_names & (self.slots[rows] != NO_SLOT)
        self.gained_counts += np.maximum(self.sizes - previous_sizes, 0)

    def move_rows(self, rows: Ints, target_slots: Ints | int) -> None:
        previous_sizes, target_slots = self.sizes.copy(), np.full(len(rows), target_slots, np.int32)
        inverted_index.move_rows(
            self.window.rows, self.vectors, rows, target_slots, self.slots, self.inverted_index
        )
        self.gained_counts += np.maximum(self.sizes - previous_sizes, 0)

    def dissolve_small_clusters(self, exempt_slots: Ints) -> None:
        is_small = np.append((self.sizes > 0) & (self.sizes < MIN_CLUSTER_SIZE), False)
        is_small[exempt_slots] = False
        if is_small.any():
            rows = np.flatnonzero(is_small[self.slots])
            self.move_rows(rows, NO_SLOT)
            self.is_confident[rows] = False

    def group_rows_by_slot(self) -> CsrRows:
        """Return the member rows of each slot, oldest first."""
        # The unassigned rows come first, where NO_SLOT + 1 indexes their cursor.
        cursors = np.zeros(len(self.sizes) + 2, np.int64)
        self.sizes.cumsum(out=cursors[2:])
        cursors[1:] += len(self.slots) - cursors[-1]
        rows = np.empty(len(self.slots), np.int32)
        _scatter_rows(self.slots, cursors, rows)
        return CsrRows(cursors[:-1], rows)

    def compute_recent_statistics(self, members: CsrRows, slots: Ints) -> TermStatistics:
        """Return term statistics of the last `recent_members` rows of each slot, which bounds the cost."""
        return compute_term_statistics(
            self.rows,
            members.take_rows(slots, last=self.hyperparameters.recent_members),
            len(self.is_boilerplate),
        )


@jit_compile
def _scatter_rows(slots: Ints, cursors: Ints, rows: Ints) -> None:
    """Write each row's index to `rows`, at the cursor of its slot, and advance that cursor."""
    for row in range(len(slots)):
        cursor_index = np.uint64(slots[row] + 1)
        rows[np.uint64(cursors[cursor_index])] = row
        cursors[cursor_index] += 1
