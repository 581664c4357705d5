"""Scores how far each term's messages are concentrated in one part of a window, with a scan statistic."""

import numpy as np

from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper

MIN_TERM_FREQUENCY = 5
_BIN_COUNT = 64
_INTERVAL_WIDTHS = (1, 2, 4, 8, 16, 32)
"""The scanned intervals' widths, in bins."""


def compute_burst_scores(rows: CsrRows, term_counts: Ints) -> Floats:
    """Return each term's largest log-likelihood ratio of a burst in one interval against a uniform rate.

    Intervals are ranges of `rows`, so the message rate has no effect. A term with a count below
    MIN_TERM_FREQUENCY scores 0. The time is linear in the entries of `rows`.
    """
    recurring_terms = np.flatnonzero(term_counts >= MIN_TERM_FREQUENCY)
    histogram_indices = np.full(len(term_counts), len(recurring_terms), np.int32)
    histogram_indices[recurring_terms] = np.arange(len(recurring_terms))
    histograms = np.zeros((_BIN_COUNT + 1, len(recurring_terms) + 1), np.int32)
    bin_starts = rows.indptr[(len(rows.indptr) - 1) * np.arange(_BIN_COUNT + 1) // _BIN_COUNT]
    _count_bins(bin_starts, rows.indices, histogram_indices, histograms)
    scores = np.zeros(len(term_counts))
    _score_intervals(histograms, recurring_terms, term_counts, scores)
    return scores


@jit_compile
def _count_bins(bin_starts: Ints, terms: Ints, histogram_indices: Ints, histograms: Ints) -> None:
    """Fill row `i + 1` of `histograms` with the cumulative term counts up to and including bin `i`."""
    for bin_index in range(_BIN_COUNT):
        previous_histogram, histogram = histograms[bin_index], histograms[bin_index + 1]
        for index in range(len(histogram)):
            histogram[index] = previous_histogram[index]
        for entry in range(bin_starts[bin_index], bin_starts[bin_index + 1]):
            histogram[histogram_indices[terms[entry]]] += 1


@jit_compile
def _score_intervals(histograms: Ints, terms: Ints, term_counts: Ints, scores: Floats) -> None:
    for width in _INTERVAL_WIDTHS:
        peak_counts = np.zeros(len(terms), np.int32)
        for first_bin in range(_BIN_COUNT - width + 1):
            before, after = histograms[first_bin], histograms[first_bin + width]
            for index in range(len(peak_counts)):
                peak_counts[index] = max(peak_counts[index], np.int32(after[index] - before[index]))
        for index, term in enumerate(terms):
            score = _compute_likelihood_ratio(peak_counts[index], term_counts[term], width / _BIN_COUNT)
            scores[term] = max(scores[term], score)


@register_jit_helper
def _compute_likelihood_ratio(inside_count: int, total_count: int, expected_share: float) -> float:
    """Return the binomial log-likelihood ratio of `inside_count` in `total_count`, or 0 without an excess."""
    expected_count, outside_count = total_count * expected_share, total_count - inside_count
    if inside_count <= expected_count:
        return 0.0
    return float(
        inside_count * np.log(inside_count / expected_count)
        + outside_count * np.log(max(outside_count, 1) / (total_count - expected_count))
    )
