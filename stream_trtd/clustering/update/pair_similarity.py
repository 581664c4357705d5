"""Computes the `PairFeatures` of two clusters, which decide whether they are merged or linked.

The main statistic is the mean similarity of messages between the clusters, divided by that within each. It is
1 for two samples of one story, independently of their sizes and of the messages' length and variety.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_trtd.clustering.hyperparameters import MIN_STEADY_SIZE
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.index.term_statistics import sum_vectors
from stream_trtd.clustering.networks.features import PairFeatures
from stream_trtd.clustering.networks.network import Floats32, compute_log_odds
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.simd import dot_int8
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.text.embedding.quantization import QUANTIZED_NORM, Vectors, dot_int64
from stream_trtd.window.sliding_window import PANE_SIZE

_MIN_WITHIN_SIMILARITY, _MIN_WITHIN_COSINE, _MAX_RATIO = 0.01, 0.14, 1.1
"""Bounds on the ratios, in which a denominator near zero would amplify chance similarity."""
_MIN_WORD_COSINE, _DUPLICATE_COSINE = 0.15, 0.97
_FEATURE_COUNT, _WORD_FEATURE_COUNT = len(PairFeatures._fields), PairFeatures._fields.index("vector_ratio")


class PairComparison(NamedTuple):
    features: Floats32
    """A row of `PairFeatures` per pair."""
    are_distinct: Bools
    """Whether they are rivals, such as Chile and Turkey, or have one language and almost no common term."""
    are_duplicates: Bools
    """Whether they have the same term frequencies, as two parts of a flood of near copies do."""

    def compute_log_odds(self, network: Floats32) -> Floats:
        log_odds = compute_log_odds(network, self.features)
        log_odds[self.are_distinct] = -np.inf
        # A flood dominates the stream's mean, so centering leaves nothing of it to compare.
        log_odds[self.are_duplicates] = np.inf
        return log_odds


def compare_clusters(membership: ClusterMembership, members: CsrRows, pairs: Ints) -> PairComparison:
    """Compare the two slots in each row of `pairs` by their most recent `members`."""
    window, hyperparameters = membership.window, membership.hyperparameters
    is_swapped = membership.sizes[pairs[:, :1]] > membership.sizes[pairs[:, 1:]]
    slots, set_indices = np.unique(np.where(is_swapped, pairs[:, ::-1], pairs).ravel(), return_inverse=True)
    statistics, set_pairs = membership.compute_recent_statistics(members, slots), set_indices.reshape(-1, 2)
    features, sizes = np.empty((len(pairs), _FEATURE_COUNT), np.float32), membership.sizes[slots]
    plain_cosines = _compare_words(
        *statistics.terms,
        statistics.shares,
        statistics.members.lengths,
        sizes,
        window.counts.term_counts,
        membership.idf,
        window.vocabulary.name_votes,
        membership.effective_message_count,
        len(membership.slots),
        set_pairs,
        features,
    )
    _compare_rows(
        membership.vectors,
        window.times,
        window.languages,
        *statistics.members,
        sum_vectors(membership.vectors, statistics.members),
        sizes,
        membership.effective_message_count,
        set_pairs,
        features,
    )
    features[:, -len(hyperparameters.vector_kind) :] = hyperparameters.vector_kind
    columns = PairFeatures(*features.T)
    are_rivals = np.logical_and(
        columns.rival_names >= hyperparameters.rival_share, columns.name**2 < 0.1 * columns.rival_names
    )
    # Under a flood, which dominates the mean vector, all other centered vectors are alike.
    are_unrelated = np.logical_and(columns.word_cosine < _MIN_WORD_COSINE, columns.other_language == 0)
    return PairComparison(features, are_rivals | are_unrelated, plain_cosines > _DUPLICATE_COSINE)


@jit_compile
def _compare_rows(
    vectors: Vectors,
    times: Ints,
    languages: Ints,
    indptr: Ints,
    rows: Ints,
    sums: Ints,
    sizes: Ints,
    message_count: int,
    pairs: Ints,
    features: Floats32,
) -> None:
    """Write the features from `vector_ratio` to `other_language`. The word features must be in place."""
    moments = np.zeros((5, len(sums)))
    counts, norms, cohesions, means, variances = moments[0], moments[1], moments[2], moments[3], moments[4]
    for index, vector_sum in enumerate(sums):
        size = indptr[index + 1] - indptr[index]
        for row in rows[indptr[index] : indptr[index + 1]]:
            counts[index] += dot_int8(vectors[row], vectors[row]) > 0
            means[index] += row / size
            variances[index] += float(row) ** 2 / size
        # The order of rows within a pane is not informative.
        variances[index] += PANE_SIZE**2 - means[index] ** 2
        norms[index] = math.sqrt(dot_int64(vector_sum, vector_sum)) / QUANTIZED_NORM
        cohesions[index] = (norms[index] ** 2 - counts[index]) / max(counts[index] * (counts[index] - 1), 1)
    for pair in range(len(pairs)):
        small, large = pairs[pair, 0], pairs[pair, 1]
        ratio, cosine = float(features[pair, 0]), float(features[pair, 1])  # Estimates for missing vectors.
        if min(counts[small], counts[large]) > 1:
            product = dot_int64(sums[small], sums[large]) / QUANTIZED_NORM**2
            within = max(cohesions[small], _MIN_WITHIN_COSINE) * max(cohesions[large], _MIN_WITHIN_COSINE)
            ratio = min(product / (counts[small] * counts[large] * math.sqrt(within)), _MAX_RATIO)
            cosine = product / (norms[small] * norms[large] + 1e-9)
        variance = variances[small] + variances[large]
        small_time = times[rows[(indptr[small] + indptr[small + 1]) // 2]]
        large_time = times[rows[(indptr[large] + indptr[large + 1]) // 2]]
        large_span = abs(times[rows[indptr[large + 1] - 1]] - times[rows[indptr[large]]])
        time_gap = max(abs(small_time - large_time) - large_span * (sizes[large] >= MIN_STEADY_SIZE), 0)
        values = (
            ratio,
            cosine,
            cohesions[small],
            cohesions[large],
            math.log(indptr[small + 1] - indptr[small]),
            math.log(sizes[large]),
            math.log1p((means[small] - means[large]) ** 2 / variance),
            -math.log(min(6 * variance / message_count**2, 1.0)),
            math.log1p(time_gap / DAY_MS),
            1.0 * (languages[rows[indptr[small + 1] - 1]] != languages[rows[indptr[large + 1] - 1]]),
        )
        for column, value in enumerate(values):
            features[pair, _WORD_FEATURE_COUNT + column] = value


@jit_compile
def _compare_words(
    indptr: Ints,
    terms: Ints,
    shares: Floats,
    sizes: Ints,
    full_sizes: Ints,
    frequencies: Ints,
    idf: Floats,
    name_votes: Ints,
    message_count: int,
    window_size: int,
    pairs: Ints,
    features: Floats32,
) -> Floats:
    """Write the features from `word_ratio` to `log_term_count`, and return each pair's unweighted cosine.

    `word_ratio` uses tf-idf vectors centered on the window's mean.
    """
    mean_square = 0  # An integer sum, so that the result does not depend on the order of the terms.
    for term in range(len(idf)):
        mean_square += int((1024 * frequencies[term] * idf[term]) ** 2 / message_count)
    mean_squared_norm, moments = mean_square / 1024**2 / message_count, np.zeros((5, len(sizes)))
    mean_products, within_similarity, squared_norms = moments[0], moments[1], moments[2]
    plain_norms, mean_lengths = moments[3], moments[4]
    for set_index, size in enumerate(sizes):
        for index in range(indptr[set_index], indptr[set_index + 1]):
            share, weight = shares[index], idf[terms[index]] ** 2
            mean_products[set_index] += share * weight * frequencies[terms[index]] / message_count
            within_similarity[set_index] += share * weight * (share * size - 1) / (size - 1)
            squared_norms[set_index] += share * weight * share
            plain_norms[set_index] += share * share * (weight > 0)
            mean_lengths[set_index] += share * (weight > 0)
        within_similarity[set_index] = max(
            within_similarity[set_index] - 2 * mean_products[set_index] + mean_squared_norm,
            _MIN_WITHIN_SIMILARITY,
        )

    plain_cosines, other_shares, rival_names = np.zeros(len(pairs)), np.zeros(len(idf)), np.zeros(2)
    for pair in range(len(pairs)):
        # Only the rival name is asymmetric: the other values are the same on both sides.
        for side in range(2):
            own, other = pairs[pair, side], pairs[pair, 1 - side]
            for index in range(indptr[other], indptr[other + 1]):
                other_shares[terms[index]] = shares[index]
            product = plain_product = top_contribution = keyword = name = shared_term = dominant_term = 0.0
            rival_names[side] = 0.0
            for index in range(indptr[own], indptr[own + 1]):
                term = terms[index]
                share, other_share, is_name = shares[index], other_shares[term], name_votes[term] > 0
                if not idf[term]:
                    continue
                if is_name:
                    exclusivity = math.sqrt(min(share * full_sizes[own] / frequencies[term], 1))
                    strength = (share - 1 / sizes[own]) * (1 - 3 * other_share / share) * exclusivity
                    rival_names[side] = max(rival_names[side], strength * (share * sizes[own] > 1.5))
                contribution = share * other_share * idf[term] ** 2
                product, top_contribution = product + contribution, max(top_contribution, contribution)
                plain_product += share * other_share
                if min(share * sizes[own], other_share * sizes[other]) > 1.5:
                    coverage = (share * full_sizes[own] + other_share * full_sizes[other]) / frequencies[term]
                    # A non-boilerplate term in every message of the window is the keyword of its only story.
                    coverage += (frequencies[term] / window_size) ** 2
                    strength = min(share, other_share) * min(coverage, 1.0)
                    keyword, name = max(keyword, strength), max(name, strength * is_name)
                    shared_term = max(shared_term, share * other_share)
                    dominant_term = max(
                        dominant_term, share * other_share * frequencies[term] / message_count
                    )
            for index in range(indptr[other], indptr[other + 1]):
                other_shares[terms[index]] = 0.0
        similarity = product + mean_squared_norm - mean_products[own] - mean_products[other]
        norm = math.sqrt(squared_norms[own] * squared_norms[other] + 1e-9)
        values = (
            min(similarity / math.sqrt(within_similarity[own] * within_similarity[other]), _MAX_RATIO),
            math.sqrt(product / norm),
            math.sqrt(top_contribution / norm),
            math.sqrt(keyword),
            math.sqrt(name),
            math.sqrt(shared_term),
            math.sqrt(dominant_term),
            rival_names[0],
            rival_names[1],
            min(rival_names[0], rival_names[1]),
            math.log(max(min(mean_lengths[own], mean_lengths[other]), 1.0)),
        )
        for column, value in enumerate(values):
            features[pair, column] = value
        plain_cosines[pair] = plain_product / math.sqrt(plain_norms[own] * plain_norms[other] + 1e-9)
    return plain_cosines
