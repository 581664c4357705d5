"""The sliding window: a queue of panes of tokenized messages, with running counts."""

from collections.abc import Callable

import numpy as np

from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Bools, CsrRows, Ints, pad_to_length
from stream_trtd.numeric.int_hash_map import IntHashMap, mix_hash
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.embedding.quantization import Vectors
from stream_trtd.text.features import Features
from stream_trtd.window.cooccurrence import CooccurrenceCounts
from stream_trtd.window.vocabulary import Vocabulary

PANE_SIZE = 200
"""Messages per pane. Panes are count-based, so results depend little on exact timestamps."""
GAMMA = 3
MAX_COPIES = 3
"""Maximum duplicates of a message accepted per deduplication period. Further ones count only as volume."""
_MIN_WORDS_TO_IGNORE_LINKS = 3
"""Messages with this many word terms are duplicates even if their links differ, as a bot's short links do."""
PAIRS_PER_MESSAGE = 60
"""The window also holds at most this × `window_max_messages` term pairs, which limits long messages."""


class SlidingWindow:
    """Rows are indices into the current window. `first_position` messages have expired before row 0."""

    def __init__(self, settings: ClusterSettings, first_position: int = 0) -> None:
        self.first_position = first_position
        self.vocabulary = Vocabulary()
        self.counts = CooccurrenceCounts()
        self._settings = settings
        self._copy_counts, self.deduplication_row_count = IntHashMap(), 0
        self._indices, self._indptr, self._times = (
            ArrayQueue(np.int32),
            ArrayQueue(np.int64),
            ArrayQueue(np.int64),
        )
        self._pair_totals, self._vectors = ArrayQueue(np.int64), ArrayQueue(np.int8, 0)
        self._languages = ArrayQueue(np.int16)
        self._indptr.append(np.zeros(1))
        self._pair_totals.append(np.zeros(1))

    def __len__(self) -> int:
        return self.counts.message_count

    @property
    def is_warming_up(self) -> bool:
        """Whether the window has too few messages for reliable counts."""
        return len(self) <= PANE_SIZE // 2

    @property
    def excess_row_count(self) -> int:
        """Number of rows above `window_min_messages`; negative if there are fewer."""
        return len(self) - self._settings.window_min_messages

    @property
    def times(self) -> Ints:
        return self._times.values

    @property
    def vectors(self) -> Vectors:
        return self._vectors.values

    @property
    def languages(self) -> Ints:
        return self._languages.values

    @property
    def rows(self) -> CsrRows:
        return self.slice_rows(0, len(self))

    def slice_rows(self, first_row: int, end_row: int) -> CsrRows:
        starts = self._indptr.values[first_row : end_row + 1]
        base = self._indptr.values[0]
        return CsrRows(starts - starts[0], self._indices.values[starts[0] - base : starts[-1] - base])

    def add_messages(self, batch: Features, times: Ints) -> Bools:
        """Append `batch`, except messages without terms and excess duplicates. Return the accepted mask."""
        # Reset the copy counts well before the copies expire, so that a sustained flood always has rows.
        settings, tracked_count = self._settings, self.deduplication_row_count
        is_aging = (
            tracked_count
            and len(times)
            and times[-1] - self.times[-tracked_count] > 500 * settings.window_max_seconds
        )
        if is_aging or tracked_count + len(batch) > settings.window_min_messages // 2:
            self.reset_copy_counts(0)
        terms, term_ids = batch.terms, self.vocabulary.add_terms(batch.terms)
        rows = CsrRows(terms.rows.indptr, term_ids[terms.rows.indices])
        is_accepted = rows.lengths > 0
        is_link = terms.is_link
        signatures = _hash_rows(rows, is_link[terms.rows.indices])
        is_accepted[is_accepted] = self._copy_counts.add(signatures[is_accepted], limit=MAX_COPIES) > 0
        self.deduplication_row_count += int(is_accepted.sum())
        # Spellings are stored with their rows, so a rejected duplicate must not change any spelling.
        used_terms, _ = terms.rows.take_rows(accepted_indices := np.flatnonzero(is_accepted)).compact_columns(
            len(term_ids)
        )
        self.vocabulary.record_spellings(terms, term_ids, used_terms)
        self._append_rows(
            rows.take_rows(accepted_indices),
            batch.vectors[accepted_indices],
            batch.languages[accepted_indices],
            times[accepted_indices],
        )
        if len(used_terms) < len(term_ids):  # Only a rejected duplicate may have had one of the links.
            link_ids = np.unique(term_ids[is_link])
            term_counts = pad_to_length(self.counts.term_counts, len(self.vocabulary.keys))
            self.vocabulary.release_terms(link_ids[term_counts[link_ids] == 0])
        return is_accepted

    def restore_messages(self, batch: Features, times: Ints, with_totals: bool) -> None:
        """Append previously accepted messages. If `with_totals`, name votes are totals, not increments."""
        terms, term_ids = batch.terms, self.vocabulary.add_terms(batch.terms)
        self.vocabulary.record_spellings(terms, term_ids, slice(None), with_totals)
        self._append_rows(
            CsrRows(terms.rows.indptr, term_ids[terms.rows.indices]), batch.vectors, batch.languages, times
        )

    def reset_copy_counts(self, row_count: int) -> None:
        """Rebuild the duplicate counts from the last `row_count` rows."""
        self._copy_counts, self.deduplication_row_count = IntHashMap(), row_count
        self._copy_counts.add(self._hash_stored_rows(self.slice_rows(len(self) - row_count, len(self))))

    def _hash_stored_rows(self, rows: CsrRows) -> Ints:
        return _hash_rows(rows, self.vocabulary.is_link[rows.indices])

    def clear_vectors(self, dimensions: int) -> None:
        self._vectors = ArrayQueue(np.int8, dimensions)
        self._vectors.append(np.zeros((len(self), dimensions), np.int8))

    def _append_rows(self, rows: CsrRows, vectors: Vectors, languages: Ints, times: Ints) -> None:
        shape = len(vectors), self.vectors.shape[1]
        self._vectors.append(vectors if vectors.shape == shape else np.zeros(shape, np.int8))
        self._languages.append(languages)
        self._times.append(times)
        self._append_terms(rows)
        self.counts.add_rows(rows)

    def _append_terms(self, rows: CsrRows) -> None:
        self._indptr.append(rows.indptr[1:] + self._indptr.values[-1])
        self._indices.append(rows.indices)
        self._pair_totals.append(
            self._pair_totals.values[-1] + np.cumsum(rows.lengths * (rows.lengths - 1) // 2)
        )

    @property
    def capacity(self) -> int:
        """Estimated maximum row count, at the current mean number of term pairs per message."""
        totals, cap = self._pair_totals.values, self._settings.window_max_messages
        return min(cap, PAIRS_PER_MESSAGE * cap * len(self) // max(1, int(totals[-1] - totals[0])) or cap)

    def count_overage_rows(self, compute_age: Callable[[int], int]) -> int:
        """Return the number of leading rows that are older than `window_max_seconds`."""
        max_age_ms, times, row_count = self._settings.window_max_seconds * 1000, self.times, 0
        while row_count < len(times) and compute_age(int(times[row_count])) > max_age_ms:
            row_count += 1
        return row_count

    def count_expired_rows(self, compute_age: Callable[[int], int], retained_count: int) -> int:
        """Return the number of leading rows to expire, in whole panes. The last `retained_count` are kept."""
        max_expired = len(self) - max(retained_count, self._settings.window_min_messages)
        span_ms, row_count, pane_end = (
            self._settings.window_seconds * 1000,
            0,
            PANE_SIZE - self.first_position % PANE_SIZE,
        )
        over_cap_count = self._count_rows_over_cap() if pane_end <= max_expired else 0
        while pane_end <= max_expired and (
            row_count < over_cap_count or compute_age(int(self.times[(row_count + pane_end) // 2])) > span_ms
        ):
            row_count, pane_end = pane_end, pane_end + PANE_SIZE
        return row_count

    def _count_rows_over_cap(self) -> int:
        """Return the number of leading rows that exceed `window_max_messages` or the term-pair limit."""
        cap, totals = self._settings.window_max_messages, self._pair_totals.values
        return max(len(self) - cap, int(np.searchsorted(totals, totals[-1] - PAIRS_PER_MESSAGE * cap)))

    def clear_rows(self, rows: Ints) -> None:
        """Remove the terms and vectors of `rows`, which must be strictly increasing."""
        first_row, cleared_rows = int(rows[0]), self.rows.take_rows(rows)
        self._copy_counts.subtract(
            self._hash_stored_rows(cleared_rows)[rows >= len(self) - self.deduplication_row_count]
        )
        self._subtract_rows(cleared_rows)
        self.counts.message_count += len(rows)
        self.vectors[rows] = 0
        tail = self.slice_rows(first_row, len(self))
        is_kept = np.ones(len(self) - first_row, np.bool_)
        is_kept[rows - first_row] = False
        items, lengths = tail.indices[np.repeat(is_kept, tail.lengths)], tail.lengths * is_kept
        self._indices.drop_last(len(tail.indices))
        for column in (self._indptr, self._pair_totals):
            column.drop_last(len(lengths))
        self._append_terms(CsrRows.from_lengths(lengths, items))

    def _subtract_rows(self, rows: CsrRows) -> None:
        self.counts.subtract_rows(rows)
        self.vocabulary.release_terms(np.unique(rows.indices[self.counts.term_counts[rows.indices] == 0]))

    def drop_oldest_rows(self, row_count: int) -> None:
        rows = self.slice_rows(0, row_count)
        self._subtract_rows(rows)
        self._indices.drop_first(len(rows.indices))
        self._indptr.drop_first(row_count)
        self._pair_totals.drop_first(row_count)
        self._times.drop_first(row_count)
        self._languages.drop_first(row_count)
        self._vectors.drop_first(row_count)
        self.first_position += row_count
        if len(self) < self.deduplication_row_count:
            self.reset_copy_counts(0)


@jit_compile
def _hash_rows(rows: CsrRows, is_link: Bools) -> Ints:
    """Return an order-independent hash of each row's terms. `is_link` is aligned with `rows.indices`."""
    signatures = np.zeros(len(rows.indptr) - 1, np.int64)
    for row in range(len(signatures)):
        word_count = 0
        for index in range(rows.indptr[row], rows.indptr[row + 1]):  # Link terms follow the word terms.
            word_count += not is_link[index]
            if not is_link[index] or word_count < _MIN_WORDS_TO_IGNORE_LINKS:
                signatures[row] += mix_hash(rows.indices[index] + 1)
    return signatures
