"""Collocation detection: adjacent terms that form a name, or segments of one Chinese or Thai word."""

from collections.abc import Callable
from typing import Final, Literal

import numpy as np

from stream_trtd.numeric.arrays import CsrRows, Ints, Strings
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.text.link_terms import LINK_SPELLING
from stream_trtd.text.tokenization.segmentation import is_unspaced, join_segments

MIN_COLLOCATION_SHARE = 0.7
"""A neighbor forms a collocation with a term if it is adjacent in this fraction of the term's messages."""
_SAME_WORD_SHARE = 0.9
_MAX_WORDS = 3
_MAX_SEGMENTS = 10

_NeighborCounts = tuple[tuple[int, int], int, float, tuple[int, int]]
"""For a term: (top predecessor, count), message count, mean relative position, (top successor, count)."""
_BEFORE: Final = 0
_COUNT: Final = 1
_POSITION: Final = 2
_AFTER: Final = -1


class Collocations:
    """Collocations in the `messages` subset of `rows`, which list term indices into `words` in text order."""

    def __init__(self, rows: CsrRows, messages: Ints, words: Strings) -> None:
        self._messages, self._words = (rows.indptr, rows.indices, messages), words
        self._neighbor_cache: dict[int, _NeighborCounts] = {}

    def expand_phrase(
        self, term: int, min_share: float, rank: Callable[[list[int], int], float]
    ) -> list[int]:
        """Return `term` extended with the neighbors adjacent to it in at least `min_share` of its messages.

        `rank(phrase, neighbor)` returns a neighbor's priority: the highest is added first, and 0 rejects it.
        """
        phrase, min_count = [term], min_share * self._get_neighbor_counts(term)[_COUNT]
        max_length = _MAX_SEGMENTS if is_unspaced(self._words[term]) else _MAX_WORDS
        while len(phrase) < max_length:
            candidates = [
                (priority, side, neighbor)
                for side in (_AFTER, _BEFORE)
                if (neighbor := self._find_collocate(phrase[side], side, min_count)) is not None
                and neighbor not in phrase
                and (priority := rank(phrase, neighbor))
            ]
            if not candidates:
                break
            _, side, neighbor = max(candidates)
            phrase.insert(len(phrase) if side == _AFTER else 0, neighbor)
        return phrase

    def is_mutual_bigram(self, first: int, second: int) -> bool:
        """Return whether `second` is the top successor of `first`, and `first` its top predecessor."""
        return (
            self._get_neighbor_counts(first)[_AFTER][0] == second
            and self._get_neighbor_counts(second)[_BEFORE][0] == first
        )

    def compute_collocation_strength(self, term: int) -> float:
        """Return the bigram count of `term` and its top successor, over the larger of their frequencies."""
        _, term_count, _, (successor, bigram_count) = self._get_neighbor_counts(term)
        return bigram_count / max(term_count, self._get_neighbor_counts(successor)[_COUNT])

    def get_mean_position(self, term: int) -> float:
        """Return the mean relative position of `term` in its messages, from 0 to 1."""
        return self._get_neighbor_counts(term)[_POSITION]

    def _get_neighbor_counts(self, term: int) -> _NeighborCounts:
        if term not in self._neighbor_cache:
            self._neighbor_cache[term] = _count_neighbors(*self._messages, term)
        return self._neighbor_cache[term]

    def _find_collocate(self, term: int, side: Literal[0, -1], min_count: float) -> int | None:
        neighbor_counts = self._get_neighbor_counts(term)
        neighbor_term, count = neighbor_counts[side]
        if not count or self._words[neighbor_term] == LINK_SPELLING:
            return None
        word, neighbor_word = self._words[term], self._words[neighbor_term]
        if not is_unspaced(word):
            return neighbor_term if count >= min_count and not is_unspaced(neighbor_word) else None
        joined_word = (
            join_segments(word, neighbor_word) if side == _AFTER else join_segments(neighbor_word, word)
        )
        # A phrase must not end inside a word.
        return (
            neighbor_term
            if joined_word and count >= min(min_count, _SAME_WORD_SHARE * neighbor_counts[_COUNT])
            else None
        )

    def format_phrase(self, phrase: list[int]) -> str:
        words: list[str] = self._words[phrase].tolist()
        text, *remaining_words = words
        for word in remaining_words:
            text = join_segments(text, word) or f"{text} {word}"
        return text

    def get_whole_words(self, terms: list[int]) -> dict[int, str]:
        """Map each of `terms` to the full word that contains it, omitting segments of an earlier word."""
        words_by_term, used_terms = {}, set[int]()
        for term in terms:
            segments = (
                self.expand_phrase(term, MIN_COLLOCATION_SHARE, lambda *_: 1)
                if is_unspaced(self._words[term])
                else [term]
            )
            if used_terms.isdisjoint(segments):
                words_by_term[term] = self.format_phrase(segments)
                used_terms.update(segments)
        return words_by_term


@jit_compile
def _count_neighbors(indptr: Ints, indices: Ints, messages: Ints, term: int) -> _NeighborCounts:
    predecessors, successors, count = np.empty(len(messages), np.int64), np.empty(len(messages), np.int64), 0
    position_sum = 0.0
    for message in messages:
        start, end = indptr[message], indptr[message + 1]
        for position in range(start, end):
            if indices[position] == term:
                predecessors[count] = indices[position - 1] if position > start else -1
                successors[count] = indices[position + 1] if position + 1 < end else -1
                count, position_sum = count + 1, position_sum + (position - start) / (end - start)
                break
    return _find_mode(predecessors, count), count, position_sum / max(count, 1), _find_mode(successors, count)


@register_jit_helper
def _find_mode(terms: Ints, count: int) -> tuple[int, int]:
    """Return the first mode of `terms[:count]` and its count, or (-1, 0) if none repeats. Mutates `terms`."""
    mode, mode_count = -1, 1
    for index in range(count):
        term, occurrences = terms[index], 0
        for later_index in range(index, count if term >= 0 else 0):
            if terms[later_index] == term:
                terms[later_index], occurrences = -1, occurrences + 1
        if occurrences > mode_count:
            mode, mode_count = term, occurrences
    return mode, mode_count if mode >= 0 else 0
