"""Cluster naming: readable names that contain the story's subject and are stable between updates."""

from collections.abc import Iterator
from itertools import chain, permutations, repeat
from typing import NamedTuple

import numpy as np

from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.index.term_statistics import TermStatistics
from stream_trtd.clustering.naming.collocations import MIN_COLLOCATION_SHARE, Collocations
from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.text.link_terms import LINK_SPELLING
from stream_trtd.text.tokenization.segmentation import is_unspaced
from stream_trtd.window.vocabulary import Vocabulary

TOP_TERM_COUNT = 10
_NAME_WORD_COUNT = 3
"""Target number of words in a name. One more is allowed to keep a phrase complete."""
_SUBJECT_WEIGHT = 2.0
"""Weight multiplier for a proper name (place, person or hashtag) relative to a common word."""
_MINOR_WEIGHT_RATIO = 0.3
"""A term below this fraction of another term's weight is excluded from a name without that term."""
_MIN_SHARED_LETTERS = 4
"""Approximate length of the common prefix or suffix at which two terms count as variants."""
_UNSPACED_PHRASE_THRESHOLD = 0.5
"""In a script without spaces, a phrase is extended while this fraction of the messages continue it."""


class ClusterKeywords(NamedTuple):
    """A cluster's top terms, from which its name and display words are built."""

    terms: list[int]
    """Vocabulary term ids, by descending weight."""
    weights: list[float]
    stems: list[str]
    """The stem of each of `terms`."""
    spellings: list[str]
    members: Ints
    """Window rows of the cluster's most recent messages."""
    membership: ClusterMembership
    vocabulary: Vocabulary

    def is_name_current(self, name_stems: list[str]) -> bool:
        """Return False if one of `name_stems` is far outweighed by a term that could be added to the name."""
        indices = [index for index, stem in enumerate(self.stems) if stem in name_stems]
        if not 0 < len(indices) == len(name_stems) or not (min_weight := self.weights[indices[-1]]):
            return False
        name_terms = [self.terms[index] for index in indices]
        has_subject = any(map(self._is_proper_name, name_terms))
        for term, weight in zip(self.terms[: indices[-1]], self.weights, strict=False):
            is_missing_subject = not has_subject and self._is_proper_name(term) and weight > min_weight
            if (is_missing_subject or min_weight < _MINOR_WEIGHT_RATIO * weight) and self._adds_information(
                term, name_terms
            ):
                return False
        return True

    def get_display_words(self) -> list[str]:
        """Return the top terms in their original spellings, as whole words."""
        words = [word for word in self.spellings if word != LINK_SPELLING]
        if not "".join(words).isascii() and any(map(is_unspaced, words)):
            return list(self._build_phrases().get_whole_words(self.terms).values())
        return words

    def build_name(self) -> tuple[str, list[str]]:
        """Return a name and the stems of the top terms that it contains."""
        phrases = self._build_phrases()
        parts = self._select_phrases(phrases) or [self.terms[:1]]
        used_terms = list(chain.from_iterable(parts))
        for left_part, right_part in permutations(parts, 2):
            if not (left_part and right_part and phrases.is_mutual_bigram(left_part[-1], right_part[0])):
                continue
            # A common word precedes a proper name only in a collocation: "big bang", but "Boston explosion".
            is_common_word_before_name = self.vocabulary.name_votes[
                left_part[-1]
            ] < 0 and self._is_proper_name(right_part[0])
            if not is_common_word_before_name or (
                len(left_part) == 1
                and phrases.compute_collocation_strength(left_part[0]) >= MIN_COLLOCATION_SHARE
            ):
                left_part += right_part
                right_part.clear()

        def get_sort_key(part: list[int]) -> tuple[bool, float]:
            """Sort proper names first, then by position in the messages."""
            return not any(map(self._is_proper_name, part)), phrases.get_mean_position(part[0])

        name = " ".join(map(phrases.format_phrase, sorted(filter(None, parts), key=get_sort_key)))
        return name, [stem for term, stem in zip(self.terms, self.stems, strict=True) if term in used_terms]

    def _select_phrases(self, phrases: Collocations) -> list[list[int]]:
        """Return non-redundant phrases around the highest-weighted terms."""
        parts: list[list[int]] = []
        used_terms: list[int] = []
        word_count = 0
        for term in self._order_candidates():
            if word_count >= _NAME_WORD_COUNT or (word_count >= 2 and self._is_minor_term(term)):
                break
            if not self._adds_information(term, used_terms):
                continue
            if is_unspaced(self.vocabulary.words[term]):
                part = phrases.expand_phrase(term, _UNSPACED_PHRASE_THRESHOLD, lambda *_: 1)
                part_word_count, is_new = min(2, len(part)), set(part).isdisjoint(used_terms)
            else:
                part = [
                    phrase_term
                    for phrase_term in phrases.expand_phrase(
                        term, MIN_COLLOCATION_SHARE, self._rank_extension
                    )
                    if phrase_term not in used_terms
                ]
                part_word_count, is_new = (
                    len(part),
                    not any(
                        self._are_variants(part_term, used_term)
                        for part_term in part
                        for used_term in used_terms
                    ),
                )
                is_new = is_new and not any(
                    self._is_abbreviation(used_term, part) for used_term in used_terms
                )
            if (
                is_new
                and word_count + part_word_count <= _NAME_WORD_COUNT + 1
                and _is_informative(phrases.format_phrase(part))
            ):
                parts.append(part)
                used_terms += part
                word_count += part_word_count
        return parts

    def _order_candidates(self) -> list[int]:
        """Return the terms by descending weight, with the top common word second to describe the event."""
        common_term = next((term for term in self.terms if not self._is_proper_name(term)), self.terms[0])
        leading_terms = self.terms[:1] if self._is_minor_term(common_term) else [self.terms[0], common_term]
        return list(dict.fromkeys(leading_terms + self.terms))

    def _build_phrases(self) -> Collocations:
        return Collocations(self.membership.rows, self.members, self.vocabulary.words)

    def _is_proper_name(self, term: int) -> bool:
        return self.vocabulary.name_votes.item(term) > 0

    def _is_minor_term(self, term: int) -> bool:
        """Return whether `term` is below `_MINOR_WEIGHT_RATIO` of the top term, ignoring the name bonus."""
        top_weight, weight = (
            self.weights[index] / (_SUBJECT_WEIGHT if self._is_proper_name(self.terms[index]) else 1)
            for index in (0, self.terms.index(term))
        )
        return weight < _MINOR_WEIGHT_RATIO * top_weight

    def _rank_extension(self, phrase: list[int], candidate: int) -> float:
        """Rank `candidate` as an extension of `phrase`; 0 rejects it.

        Proper names extend proper names, and common words extend common words. A one-term phrase can also
        take the other kind, at a lower rank.
        """
        if self._is_compound_hashtag(candidate) or any(
            self._are_variants(candidate, term) for term in phrase
        ):
            return 0
        is_name = any(map(self._is_proper_name, phrase))
        if is_name == self._is_proper_name(candidate) and not self.membership.is_boilerplate[candidate]:
            return 2
        return len(phrase) == 1 and (is_name or not _is_informative(self.vocabulary.words[phrase[0]]))

    def _adds_information(self, term: int, used_terms: list[int]) -> bool:
        return not (
            term in used_terms
            or any(self._are_variants(term, used_term) for used_term in used_terms)
            or self._is_compound_hashtag(term)
            or self._is_abbreviation(term, used_terms)
        )

    def _is_abbreviation(self, term: int, phrase: list[int]) -> bool:
        terms = self.vocabulary.terms
        return 1 < len(terms[term]) <= len(phrase) and terms[term] in "".join(
            terms[phrase_term][0] for phrase_term in phrase
        )

    def _is_compound_hashtag(self, term: int) -> bool:
        """Return whether `term` concatenates other top terms, which are more readable than the hashtag."""
        word = self.vocabulary.words[term]
        contained_words = [part for part in self.spellings if part in word]
        parts = (
            [part for part in contained_words if 1 < len(part) < len(word)]
            if len(contained_words) > 1
            else []
        )
        return len(parts) > 1 and any(map(word.startswith, parts))

    def _are_variants(self, left_term: int, right_term: int) -> bool:
        """Return whether two terms are variants: Italy/Italian, flood/#yycflood, #yycflood/#abflood."""
        terms = self.vocabulary.terms
        if terms[left_term][:2] != terms[right_term][:2] and terms[left_term][-2:] != terms[right_term][-2:]:
            return False
        shorter_term, longer_term = sorted((terms[left_term], terms[right_term]), key=len)
        if any(self.vocabulary.words[term].endswith(f"-{shorter_term}") for term in (left_term, right_term)):
            return True  # An identifier and its serial number.
        if not (shorter_term + longer_term).isalpha() or is_unspaced(shorter_term):
            return False
        prefix_length, suffix_length = (
            _get_common_prefix_length(shorter_term, longer_term),
            _get_common_prefix_length(shorter_term[::-1], longer_term[::-1]),
        )
        if max(prefix_length, suffix_length) == len(shorter_term):
            return len(shorter_term) >= _MIN_SHARED_LETTERS - 1
        if prefix_length == len(shorter_term) - 1:
            return prefix_length >= _MIN_SHARED_LETTERS
        return (
            suffix_length > _MIN_SHARED_LETTERS
            and self._is_proper_name(left_term)
            and self._is_proper_name(right_term)
        )


def _is_informative(text: str) -> bool:
    """Return False if `text` is a single character or has no letter."""
    return len(text) > 1 and any(map(str.isalpha, text))


def _get_common_prefix_length(shorter_term: str, longer_term: str) -> int:
    return next(
        (index for index, letter in enumerate(shorter_term) if letter != longer_term[index]),
        len(shorter_term),
    )


def extract_keywords(membership: ClusterMembership, slots: Ints) -> Iterator[ClusterKeywords]:
    statistics = membership.compute_recent_statistics(membership.group_rows_by_slot(), slots)
    is_name = membership.window.vocabulary.name_votes[statistics.terms.indices] > 0
    weights = _compute_term_weights(membership, statistics) * np.where(is_name, _SUBJECT_WEIGHT, 1)
    # Before sorting, drop the terms that occur once or are below 10% of the cluster's maximum weight.
    row_indices = statistics.terms.row_indices
    max_weights = np.maximum.reduceat(weights, statistics.terms.indptr[:-1])[row_indices]
    is_repeated = statistics.shares * statistics.members.lengths[row_indices] > 1.5
    is_candidate = (weights == max_weights) | (is_repeated & (weights >= 0.1 * max_weights))
    terms, weights = statistics.terms.filter_entries(is_candidate), weights[is_candidate]
    top_indices = _select_top_weighted(terms, weights, TOP_TERM_COUNT)
    members = (statistics.members.get_row(index) for index in range(len(slots)))
    vocabulary, term_ids = membership.window.vocabulary, terms.indices[top_indices.indices]
    columns = term_ids, weights[top_indices.indices], vocabulary.terms[term_ids], vocabulary.words[term_ids]
    return map(
        ClusterKeywords,
        *map(top_indices.split_values, columns),
        members,
        repeat(membership),
        repeat(vocabulary),
    )


def find_representative_members(
    membership: ClusterMembership, statistics: TermStatistics, count: int
) -> CsrRows:
    """Return, per set, the indices in `statistics.members` of its `count` most representative messages."""
    scores = statistics.sum_by_member(_compute_term_weights(membership, statistics)) / np.sqrt(
        statistics.entries.lengths + 2
    )
    return _select_top_weighted(statistics.members, scores, count)


def _compute_term_weights(membership: ClusterMembership, statistics: TermStatistics) -> Floats:
    """Return share × sqrt(idf) per term. The square root makes names favour a story's frequent words."""
    slots, terms = (
        membership.slots[statistics.members.indices[statistics.members.indptr[:-1]]],
        statistics.terms.indices,
    )
    # Compensate for the low idf of the key terms of a cluster that fills most of the window.
    dominance = (membership.sizes[slots] / len(membership.slots))[statistics.terms.row_indices] ** 2
    weights: Floats = statistics.shares * np.sqrt(
        membership.idf[terms] + dominance * ~membership.is_boilerplate[terms]
    )
    weights[membership.window.vocabulary.is_link[terms]] = 0
    return weights


def _select_top_weighted(rows: CsrRows, weights: Floats, count: int) -> CsrRows:
    """Return, per row, the entry indices of its `count` largest `weights`, in descending order."""
    row_indices = rows.row_indices
    order = np.argsort(row_indices - weights / (weights.max(initial=0) + 1), kind="stable")
    return CsrRows(rows.indptr, order).filter_entries(
        np.arange(len(order)) - rows.indptr[row_indices] < count
    )
