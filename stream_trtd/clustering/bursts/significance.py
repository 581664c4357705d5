"""The likelihood-ratio test of a burst, and the scans that apply it to every term and to announced stories.

Time is measured in messages, so the test is the same at any message rate.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_trtd.clustering.hyperparameters import BACKGROUND_PRIOR_MESSAGES
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.numeric.arrays import Bools, Floats, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.window.background import MESSAGE_KEY, Sketch, estimate_count

SAMPLE_SIZE = 32
"""A burst is attributed to a cluster, and checked for copies, by this many of its latest rows."""

_MAX_IDLE_GAPS = 5
"""A burst has ended when its term has been absent for this many of its mean gaps."""
_LANGUAGE_MASK = 2**15 - 1


class TermBursts(NamedTuple):
    """For each bursting term, the most significant span of the window that ends at its last row."""

    terms: Ints
    significances: Floats
    counts: Floats
    """Number of the span's rows that contain the term, in the language of the latest of them."""
    earlier_counts: Floats
    """The same count for all of the history before the span."""
    null_shares: Floats
    """Fraction of all occurrences that would be in the span under the null hypothesis."""
    rows: Ints
    """The latest `SAMPLE_SIZE` of those rows, newest first, padded with -1."""

    def get_rows(self, index: int) -> Ints:
        return self.rows[index, : int(self.counts.item(index))].astype(np.int64)


@register_jit_helper
def compute_significance(count: float, earlier_count: float, null_share: float) -> float:
    """Return the binomial log-likelihood ratio that more than `null_share` of all occurrences are recent."""
    total = count + earlier_count
    if count <= null_share * total:
        return 0.0
    earlier_part = (
        earlier_count * math.log(earlier_count / total / (1 - null_share)) if earlier_count else 0.0
    )
    return count * math.log(count / total / null_share) + earlier_part


def scan_terms(
    membership: ClusterMembership, min_significance: float, row_count: int, new_row_count: int = 0
) -> TermBursts:
    """Return the terms with an ongoing burst of `min_significance` or more in the last `row_count` rows.

    A burst that reaches the last `new_row_count` rows is ongoing, even if it ended within them.
    """
    window, background, parameters = (
        membership.window,
        membership.background,
        membership.hyperparameters.bursts,
    )
    is_candidate = (window.counts.term_counts >= parameters.min_sources) & ~membership.is_boilerplate
    terms = is_candidate.nonzero()[0]
    indptr, indices = membership.rows
    results, languages = _scan_terms(
        indptr,
        indices,
        window.languages,
        len(is_candidate),
        terms,
        window.vocabulary.keys,
        background.sketch,
        background.message_count,
        background.first_pending_row,
        max(len(window) - row_count, 0),
        new_row_count,
        parameters.min_rate_ratio,
        parameters.min_sources,
        min_significance,
    )
    selected = (results[:, 0] >= min_significance).nonzero()[0]
    terms, (significances, counts, earlier_counts, null_shares) = terms[selected], results[selected, :4].T
    row_counts = np.minimum(counts, SAMPLE_SIZE)
    rows = _collect_rows(
        indptr,
        indices,
        window.languages,
        len(is_candidate),
        terms,
        languages[selected] - 1,
        row_counts,
        SAMPLE_SIZE,
    )
    return TermBursts(terms, significances, counts, earlier_counts, null_shares, rows)


@register_jit_helper
def _compute_null_share(span: int, count: int, history_size: float, rate_ratio: float) -> float:
    # The span is extended by a mean gap, since it was chosen to start at an occurrence.
    exposure = rate_ratio * span * (1 + 1 / count)
    return exposure / (exposure + max(history_size, 0.0) + BACKGROUND_PRIOR_MESSAGES)


@jit_compile
def _scan_terms(
    indptr: Ints,
    indices: Ints,
    row_languages: Ints,
    term_count: int,
    terms: Ints,
    keys: Ints,
    sketch: Sketch,
    history_size: int,
    first_pending_row: int,
    first_row: int,
    new_row_count: int,
    rate_ratio: float,
    min_count: int,
    min_significance: float,
) -> tuple[Floats, Ints]:
    """Return, for each of `terms`, a row of four `TermBursts` values, and its latest row's language + 1.

    A burst must be significant against the whole stream, and half as significant within its language:
    otherwise every common word would burst when the speakers of its language wake up.
    """
    index_by_term = np.zeros(term_count, np.int32)
    for term_index, term in enumerate(terms):
        index_by_term[term] = term_index + 1
    # The working columns of a term are adjacent, since the rows reach the terms in random order.
    table, results = np.zeros((len(terms) + 1, 8), np.int32), np.zeros((len(terms) + 1, 4))
    language_column, count_column, next_test_column, earlier_column, idle_column = 0, 1, 2, 3, 4
    table[0, language_column] = -1  # Row 0 stands for the terms that are not tested.
    spans, counted_spans = np.zeros(_LANGUAGE_MASK + 1, np.int32), np.zeros(_LANGUAGE_MASK + 1, np.int32)
    for row in range(len(row_languages) - 1, first_row - 1, -1):
        language, is_counted = row_languages[row] & _LANGUAGE_MASK, row < first_pending_row
        spans[language] += 1
        counted_spans[language] += is_counted
        span, history_size = len(row_languages) - row, history_size - is_counted
        for position in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            index = np.uint32(index_by_term[np.uint32(indices[position])])
            if not table[index, language_column]:
                table[index, language_column], table[index, idle_column] = language + 1, span - new_row_count
                table[index, next_test_column] = min_count - 1
            is_match = table[index, language_column] == language + 1
            table[index, count_column] += is_match
            table[index, earlier_column] -= is_match & is_counted
            count = table[index, count_column]
            if count <= table[index, next_test_column]:
                continue
            if count == min_count:
                table[index, earlier_column] += estimate_count(sketch, keys[terms[index - 1]], language)
            table[index, next_test_column] = count + count // 8
            earlier_count = max(float(table[index, earlier_column]), 0.0)
            null_share = _compute_null_share(span, count, float(history_size), rate_ratio)
            # The chi-squared statistic bounds the significance, and needs no logarithm.
            expected_count = null_share * (count + earlier_count)
            if (count - expected_count) * abs(count - expected_count) < (
                0.999 * min_significance * expected_count * (1 - null_share)
            ):
                continue
            significance = compute_significance(float(count), earlier_count, null_share)
            if significance <= results[index, 0] or table[index, idle_column] * count > _MAX_IDLE_GAPS * span:
                continue
            language_history = float(estimate_count(sketch, MESSAGE_KEY, language) - counted_spans[language])
            language_share = _compute_null_share(spans[language], count, language_history, rate_ratio)
            significance = min(
                significance, 2 * compute_significance(float(count), earlier_count, language_share)
            )
            if significance > results[index, 0]:
                results[index, 0], results[index, 1] = significance, count
                results[index, 2], results[index, 3] = earlier_count, null_share
    return results[1:], table[1:, language_column]


@jit_compile
def _collect_rows(
    indptr: Ints,
    indices: Ints,
    row_languages: Ints,
    term_count: int,
    terms: Ints,
    languages: Ints,
    row_counts: Floats,
    width: int,
) -> Ints:
    """Return, for each of `terms`, its latest `row_counts` rows in its entry of `languages`."""
    rows, index_by_term = np.full((len(terms), width), -1, np.int32), np.zeros(term_count, np.int32)
    found_counts, incomplete_count = np.zeros(len(terms), np.int32), len(terms)
    for index, term in enumerate(terms):
        index_by_term[term] = index + 1
    for row in range(len(row_languages) - 1, -1, -1):
        if not incomplete_count:
            break
        for term in indices[indptr[row] : indptr[row + 1]]:
            index = index_by_term[term] - 1
            if index >= 0 and languages[index] == row_languages[row] & _LANGUAGE_MASK:
                rows[index, found_counts[index]] = row
                found_counts[index] += 1
                if found_counts[index] == row_counts[index]:
                    index_by_term[term], incomplete_count = 0, incomplete_count - 1
    return rows


def estimate_detection_time(membership: ClusterMembership, bursts: TermBursts, index: int) -> int:
    """Return the event time at which burst `index` became significant, possibly early in a batch."""
    window, parameters = membership.window, membership.hyperparameters.bursts
    terms, row_counts = bursts.terms[index : index + 1], bursts.counts[index : index + 1].copy()
    languages = window.languages[bursts.rows[index, :1]].astype(np.int32) & _LANGUAGE_MASK
    rows = _collect_rows(
        *membership.rows,
        window.languages,
        len(membership.is_boilerplate),
        terms,
        languages,
        row_counts,
        int(row_counts[0]),
    )[0, ::-1]
    # The odds of the null share are proportional to the exposure, so they scale to each prefix of the span.
    null_share, counts = bursts.null_shares[index], np.arange(1, len(rows) + 1)
    exposure = (len(window) - rows[0]) * (1 + 1 / len(rows))
    odds = null_share / (1 - null_share) * (rows - rows[0] + 1) * (1 + 1 / counts) / exposure
    earlier_count = bursts.earlier_counts.item(index)
    for count, prefix_share in enumerate((odds / (1 + odds)).tolist(), 1):
        significance = compute_significance(count, earlier_count, prefix_share)
        if count >= parameters.min_sources and significance >= parameters.min_significance:
            break
    return int(window.times[rows[:count]].max())


@jit_compile
def is_surging(
    slots: Ints,
    is_story_slot: Bools,
    times: Ints,
    min_baseline_rows: int,
    surge_ratio: float,
    min_count: int,
    min_significance: float,
) -> bool:
    """Return whether the rate of the rows whose `slots` are in `is_story_slot` has risen `surge_ratio` times.

    It must rise both per message and per second: a story does not surge because the others go quiet.
    """
    total = count = 0
    for row in range(len(slots)):
        total += is_story_slot[slots[row]]
    duration = max(times[-1] - times[0], 1)
    for row in range(len(slots) - 1, min_baseline_rows - 1, -1):
        if is_story_slot[slots[row]]:
            count, exposure = count + 1, max(1 - row / len(times), (times[-1] - times[row]) / duration)
            null_share = surge_ratio * exposure / (1 + (surge_ratio - 1) * exposure)
            significance = compute_significance(float(count), float(total - count), null_share)
            if count >= min_count and null_share > 0 and significance >= min_significance:
                return True
    return False
