"""Detection of boilerplate: terms independent of the story, such as a footer, a filter keyword or "update".

The statistic is the mean similarity of two messages, after the candidate term and its constant companions are
removed from both. Messages that contain a story's term are alike, and unlike the other messages. Those that
contain boilerplate are a random sample of the window.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.window.sliding_window import GAMMA

_WITHIN, _BETWEEN, _CHANCE, _FOOTER_LENGTH, _OTHER_LENGTH = range(5)


class BoilerplateParameters(NamedTuple):
    """The thresholds of `detect_boilerplate`. `clustering.hyperparameters` sets and explains them."""

    min_share: float
    constant_share: float
    max_distance: float
    max_footer_similarity: float


def detect_boilerplate(
    rows: CsrRows, name_votes: Ints, was_boilerplate: Bools, parameters: BoilerplateParameters
) -> Bools:
    """Return the boilerplate mask per term, from the messages in `rows`.

    For hysteresis, the thresholds are twice as loose for the terms in `was_boilerplate`.
    """
    row_count, is_boilerplate = len(rows.lengths), np.zeros(len(was_boilerplate), np.bool_)
    counts = np.bincount(rows.indices, minlength=len(was_boilerplate))
    is_frequent = counts * (1 + was_boilerplate) >= parameters.min_share * row_count
    candidates = np.flatnonzero(is_frequent & (counts >= GAMMA))
    if row_count < GAMMA**2 or not len(candidates):
        return is_boilerplate
    is_footer = _find_footer_terms(rows, counts, candidates, name_votes, parameters.constant_share)
    weights = np.log(row_count / np.maximum(counts, 1)) * ~is_footer
    within, between, chance, footer_lengths, other_lengths = _compute_similarities(
        rows, rows.transpose(len(counts)), candidates, weights, is_footer, parameters.constant_share
    )
    counts, is_footer, tolerance = counts[candidates], is_footer[candidates], 1 + was_boilerplate[candidates]

    # The squared distance between the mean message with the term and the mean message without it.
    absent_shares = np.maximum(1 - counts / row_count, 1 - parameters.constant_share)
    distance = np.maximum(within - 2 * between + chance, 0) / absent_shares**2
    # A story that fills the window is a random sample of it too, but then no term's messages stand out.
    story_counts = counts * ~is_footer
    typical_excess = math.fsum((within - chance) * story_counts) / max(1, story_counts.sum())
    max_distance = parameters.max_distance * np.minimum(chance, typical_excess - chance)
    # The prior is one pair of identical messages. A long footer outweighs it, being rarely a coincidence.
    prior = 2 / (counts * (counts - 1) * np.where(is_footer, footer_lengths, 1) ** 2)
    is_independent = distance + prior < tolerance * max_distance
    is_independent |= is_footer & (within + prior < tolerance * parameters.max_footer_similarity)
    # A name in most messages is a story that fills the window. A filter keyword would be in all of them.
    is_independent &= ~(
        (name_votes[candidates] > 0) & (0.6 * row_count < counts) & (counts < 0.97 * row_count)
    )
    # Without a pair of other terms per message, the term is the content, as in a log template.
    is_boilerplate[candidates] = is_independent & (other_lengths >= 2)
    return is_boilerplate


def _find_footer_terms(
    rows: CsrRows, counts: Ints, candidates: Ints, name_votes: Ints, min_share: float
) -> Bools:
    """Return the mask of the `candidates` that only such terms follow, in `min_share` of their messages.

    A footer contains no name, and ends in lower case, which excludes the parts of a hashtag.
    """
    is_footer, candidates = np.zeros(len(counts), np.bool_), candidates[name_votes[candidates] <= 0]
    positions, row_starts = rows.indptr[1:] - 1, rows.indptr[:-1]
    is_open = positions >= row_starts
    is_open[is_open] = name_votes[rows.indices[positions[is_open]]] < 0
    while True:
        positions, row_starts = positions[is_open], row_starts[is_open]
        last_terms = rows.indices[positions]
        if not is_footer[last_terms].any():
            last_counts = np.bincount(last_terms, minlength=len(counts))[candidates]
            if not len(new_terms := candidates[last_counts >= min_share * counts[candidates]]):
                return is_footer
            is_footer[new_terms] = True
        positions = positions - is_footer[last_terms]
        is_open = positions >= row_starts


@jit_compile
def _compute_similarities(
    rows: CsrRows,
    rows_by_term: CsrRows,
    candidates: Ints,
    weights: Floats,
    is_footer: Bools,
    constant_share: float,
) -> Floats:
    """Return five rows with a column per candidate.

    They are the mean similarity of two messages with the candidate, of one such and any other, and of any
    two; the number of footer terms among its constant companions; and the mean number of its messages' terms
    that are neither companions nor footer terms.

    Similarity is the sum of `weights` over the shared terms, relative to the mean sum over one message.
    """
    results, pair_counts = np.zeros((5, len(candidates))), np.zeros(len(weights), np.int64)
    row_count, term_indptr, window_chance = len(rows.indptr) - 1, rows_by_term.indptr, 0.0
    for term in rows.indices:  # Not in the order of term ids, which change on restore and affect rounding.
        window_chance += weights[term] * (term_indptr[term + 1] - term_indptr[term] - 1)
    for index in range(len(candidates)):
        start, end = term_indptr[candidates[index]], term_indptr[candidates[index] + 1]
        count, within, between, chance, total = end - start, 0.0, 0.0, window_chance, 0.0
        for entry in range(start, end):
            row = rows_by_term.indices[entry]
            for position in range(rows.indptr[row], rows.indptr[row + 1]):
                pair_counts[rows.indices[position]] += 1
        for entry in range(start, end):
            row = rows_by_term.indices[entry]
            for position in range(rows.indptr[row], rows.indptr[row + 1]):
                term = rows.indices[position]
                pair_count, pair_counts[term] = pair_counts[term], 0
                term_count = term_indptr[term + 1] - term_indptr[term]
                if pair_count >= constant_share * count:
                    chance -= weights[term] * term_count * (term_count - 1)
                    results[_FOOTER_LENGTH, index] += is_footer[term]
                else:
                    total += weights[term] * pair_count
                    within += weights[term] * pair_count * (pair_count - 1)
                    between += weights[term] * pair_count * (term_count - 1)
                    results[_OTHER_LENGTH, index] += pair_count / count * (not is_footer[term])
        if total > 0:
            results[_WITHIN, index] = within / (total * (count - 1))
            results[_BETWEEN, index] = between / (total * (row_count - 1))
            results[_CHANCE, index] = chance * count / (total * row_count * (row_count - 1))
    return results
