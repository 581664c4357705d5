"""Aggregate features of a window's term graph, computed in O(edges + terms) without clustering.

A term's *hold* is its maximum co-occurrence count with a less frequent term, and its *pull* is the maximum
with a more frequent term. A story tends to have one term with a high hold and a low pull, regardless of its
vocabulary size, so most features are soft counts of such terms. Chatter has such terms too, as in
"san diego", so CHATTER_FEATURES count only those that burst or that have many associated terms.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_trtd.count.burst_terms import MIN_TERM_FREQUENCY, compute_burst_scores
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints
from stream_trtd.numeric.int_hash_map import mix_hash
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.window.cooccurrence import TermGraph

GRAPH_FEATURES = (
    "messages",
    "perplexity",
    "lead",
    "lead_above_chance",
    "lead_without_generic_terms",
    "leading_terms",
    "free_terms",
    "free_holders",
    "messages_over_host",
)
FEATURES = (*GRAPH_FEATURES, "cohesion", "burst_leaders", "burst_lead", "hub_terms")
DETECTOR_FEATURES = (*GRAPH_FEATURES, "cohesion")
"""The inputs of the SVM that decides whether a window is mostly chatter."""
CHATTER_FEATURES = ("messages", "burst_leaders", "burst_lead", "hub_terms")
"""The inputs of the count for a window that is mostly chatter. Other windows use GRAPH_FEATURES."""

_MIN_BURST_SCORE = 12
"""A term bursts if its log-likelihood ratio is at least this."""
_MIN_ASSOCIATION_LIFT = 5
_MIN_ASSOCIATION_SHARE = 0.3
"""A term is associated with a more frequent term that is in at least this fraction of its messages."""
_MIN_HUB_DEGREE = 4
_BOILERPLATE_SHARE = 0.95
_MIN_LIFT = 1.2
_GENERIC_TERM_THRESHOLD = 0.2
"""A term is generic (used by many stories) if its heaviest edge is below this fraction of its frequency."""
_WEAK_EDGE_DIVISOR = 10
"""Edges below 1/this of their rarer term's frequency are skipped, as most edges of a large window are."""

# Columns of the per-term table. A term's host is the most frequent term present in half of its messages.
_PULL, _HOLD, _PULL_ABOVE_CHANCE, _HOLD_ABOVE_CHANCE, _SPECIFIC_PULL, _HOST_COUNT = _COLUMNS = range(6)


def select_features(features: Floats, names: Sequence[str]) -> Floats:
    """Return the columns `names` of `features`, whose last axis has all FEATURES."""
    return features[..., [FEATURES.index(name) for name in names]]


def compute_count_features(graph: TermGraph, rows: CsrRows) -> Floats:
    """Return log(1 + x) of each of FEATURES for a window's `graph` and its `rows`, in arrival order."""
    message_count, counts = graph.counted_messages, graph.term_counts
    edges = np.empty((len(graph.pair_counts), 3), np.uint32)
    edges = edges[
        : _list_strong_edges(counts, graph.first_terms, graph.second_terms, graph.pair_counts, edges)
    ]
    _orient_edges(counts, edges)
    table = np.zeros((len(counts), len(_COLUMNS)), np.int32)
    _fill_term_table(message_count, counts, edges, table)
    is_bursting = compute_burst_scores(rows, counts) >= _MIN_BURST_SCORE
    aggregates = (
        message_count,
        *_aggregate_terms(message_count, counts, table),
        *_aggregate_chatter_terms(message_count, counts, edges, table, is_bursting),
    )
    # Rounding removes the dependence on summation order, which differs in a restored window.
    features: Floats = np.log1p(aggregates).round(6)
    return features


# These loops are branchless (they multiply by conditions): edges are unordered, so branches would mispredict.
@jit_compile
def _list_strong_edges(
    counts: Ints, first: Ints, second: Ints, pair_counts: Ints, edges: NDArray[np.uint32]
) -> int:
    """Fill `edges` with rows of (term, term, co-occurrence count). Returns the number of rows written."""
    edge_count = 0
    for edge in range(len(pair_counts)):
        first_term, second_term, pair_count = (
            np.uint32(first[edge]),
            np.uint32(second[edge]),
            pair_counts[edge],
        )
        edges[edge_count, 0], edges[edge_count, 1], edges[edge_count, 2] = first_term, second_term, pair_count
        edge_count += pair_count * _WEAK_EDGE_DIVISOR >= min(counts[first_term], counts[second_term])
    return edge_count


@jit_compile
def _orient_edges(counts: Ints, edges: NDArray[np.uint32]) -> None:
    """Reorder each row of `edges` so that its more frequent term comes first.

    Ties are broken by a hash of each term's graph neighborhood, because a restored window renumbers terms.
    """
    hashes = counts.copy()
    for _ in range(2):
        neighborhood_hashes = counts.copy()
        for edge in range(len(edges)):
            first_term, second_term, pair_count = edges[edge, 0], edges[edge, 1], np.int64(edges[edge, 2])
            neighborhood_hashes[first_term] += mix_hash(hashes[second_term] ^ pair_count << 32)
            neighborhood_hashes[second_term] += mix_hash(hashes[first_term] ^ pair_count << 32)
        hashes = neighborhood_hashes
    for edge in range(len(edges)):
        first_term, second_term = edges[edge, 0], edges[edge, 1]
        should_swap = (counts[first_term] < counts[second_term]) | (
            counts[first_term] == counts[second_term]
        ) & (hashes[first_term] < hashes[second_term])
        edges[edge, 0], edges[edge, 1] = (
            second_term if should_swap else first_term,
            first_term if should_swap else second_term,
        )


@jit_compile
def _fill_term_table(message_count: int, counts: Ints, edges: NDArray[np.uint32], table: Ints) -> None:
    """Fill the per-term `table`, and zero the count of each edge whose co-occurrence is not above chance."""
    for edge in range(len(edges)):
        frequent_term, rare_term, pair_count = edges[edge, 0], edges[edge, 1], edges[edge, 2]
        non_boilerplate_count = pair_count * (counts[frequent_term] < _BOILERPLATE_SHARE * message_count)
        table[rare_term, _PULL] = max(table[rare_term, _PULL], non_boilerplate_count)
        table[frequent_term, _HOLD] = max(table[frequent_term, _HOLD], non_boilerplate_count)
        above_chance_count = edges[edge, 2] = pair_count * (
            pair_count * message_count >= _MIN_LIFT * counts[frequent_term] * counts[rare_term]
        )
        table[rare_term, _PULL_ABOVE_CHANCE] = max(table[rare_term, _PULL_ABOVE_CHANCE], above_chance_count)
        table[frequent_term, _HOLD_ABOVE_CHANCE] = max(
            table[frequent_term, _HOLD_ABOVE_CHANCE], above_chance_count
        )
        table[rare_term, _HOST_COUNT] = max(
            table[rare_term, _HOST_COUNT],
            counts[frequent_term] * (2 * above_chance_count >= counts[rare_term]),
        )
    for edge in range(len(edges)):
        frequent_term, rare_term = edges[edge, 0], edges[edge, 1]
        max_edge_count = max(
            table[frequent_term, _PULL_ABOVE_CHANCE], table[frequent_term, _HOLD_ABOVE_CHANCE]
        )
        specific_count = edges[edge, 2] * (max_edge_count >= _GENERIC_TERM_THRESHOLD * counts[frequent_term])
        table[rare_term, _SPECIFIC_PULL] = max(table[rare_term, _SPECIFIC_PULL], specific_count)


@jit_compile
def _aggregate_terms(message_count: int, counts: Ints, table: Ints) -> tuple[float, ...]:
    """Return the values of GRAPH_FEATURES[1:]."""
    occurrence_count = weighted_logs = lead = lead_above_chance = specific_lead = 0.0
    leading_term_count = free_term_count = free_holders = hosted_term_count = messages_over_host = 0.0
    for term in range(len(counts)):
        count = counts[term]
        occurrence_count += count
        if count < 2:
            continue
        weighted_logs += count * np.log(count)
        pull, hold = table[term, _PULL_ABOVE_CHANCE], table[term, _HOLD_ABOVE_CHANCE]
        margin = table[term, _HOLD] - table[term, _PULL]
        leading_term_count += margin >= 3
        free_holders += hold >= 4 and pull < 0.25 * count
        if count < MIN_TERM_FREQUENCY:
            continue
        lead += max(margin, 0) / count
        lead_above_chance += max(hold - pull, 0) / count
        specific_lead += max(hold - table[term, _SPECIFIC_PULL], 0) / count
        free_term_count += table[term, _PULL] < 0.15 * count
        if table[term, _HOST_COUNT]:
            hosted_term_count += 1
            messages_over_host += message_count / table[term, _HOST_COUNT]
    perplexity = occurrence_count / np.exp(weighted_logs / occurrence_count) if occurrence_count else 0.0
    mean_over_host = messages_over_host / max(hosted_term_count, 1)
    return (
        perplexity,
        lead,
        lead_above_chance,
        specific_lead,
        leading_term_count,
        free_term_count,
        free_holders,
        mean_over_host,
    )


@jit_compile
def _aggregate_chatter_terms(
    message_count: int, counts: Ints, edges: NDArray[np.uint32], table: Ints, is_bursting: Bools
) -> tuple[float, ...]:
    """Return the values of the FEATURES after GRAPH_FEATURES. `edges` at chance level have a count of 0."""
    burst_holds, burst_pulls = np.zeros(len(counts), np.int32), np.zeros(len(counts), np.int32)
    degrees = np.zeros(len(counts), np.int32)
    for edge in range(len(edges)):
        frequent_term, rare_term, pair_count = edges[edge, 0], edges[edge, 1], edges[edge, 2]
        degrees[frequent_term] += (pair_count >= _MIN_ASSOCIATION_SHARE * counts[rare_term]) & (
            pair_count * message_count >= _MIN_ASSOCIATION_LIFT * counts[frequent_term] * counts[rare_term]
        )
        burst_count = pair_count * (is_bursting[frequent_term] & is_bursting[rare_term])
        burst_holds[frequent_term] = max(burst_holds[frequent_term], burst_count)
        burst_pulls[rare_term] = max(burst_pulls[rare_term], burst_count)

    occurrence_count = cohesive_count = burst_leaders = burst_lead = hub_count = 0.0
    for term in range(len(counts)):
        count, pull, hold = counts[term], table[term, _PULL_ABOVE_CHANCE], table[term, _HOLD_ABOVE_CHANCE]
        occurrence_count += count
        cohesive_count += max(pull, hold)
        if degrees[term] >= _MIN_HUB_DEGREE:
            hub_count += hold > pull and 2 * pull < count <= 4 * hold
        if burst_holds[term] > burst_pulls[term]:
            burst_leaders += 2 * burst_pulls[term] < count
            burst_lead += (burst_holds[term] - burst_pulls[term]) / count
    return 100 * cohesive_count / max(occurrence_count, 1), burst_leaders, burst_lead, hub_count
