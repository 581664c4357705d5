"""Computes the `MatchFeatures` of a message and a candidate cluster."""

import math
from typing import NamedTuple

from stream_trtd.clustering.hyperparameters import COUNT_DISCOUNT, DOMINANT_TERM_SHARE
from stream_trtd.clustering.index.inverted_index import InvertedIndex, find_entry
from stream_trtd.clustering.index.match_weights import MatchWeights
from stream_trtd.clustering.networks.features import MatchFeatures
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.numeric.jit import register_jit_helper
from stream_trtd.numeric.simd import dot_int8
from stream_trtd.text.embedding.quantization import QUANTIZED_NORM, Vectors, dot_int64

_FOREIGN_NAME_SHARE = 0.05
"""A name is foreign to a cluster if at most this fraction of the members has it."""
_PRIOR_COHESION = 0.3
"""A cluster's cohesion is smoothed with one more pair of this cosine."""


class Query(NamedTuple):
    """One message, as `compute_match_features` reads it."""

    terms: Ints
    vector: Vectors
    current_slot: int
    """The slot that it is a member of, and whose counts are taken without it."""
    idf: Floats
    """Per entry of `terms`; 0 for boilerplate and links."""
    total_idf: float
    term_count: int
    """Number of `terms` that are neither boilerplate nor links, and at least 1."""
    novel_count: int
    name_count: int


@register_jit_helper
def build_query(
    terms: Ints,
    vector: Vectors,
    current_slot: int,
    inverted_index: InvertedIndex,
    weights: MatchWeights,
    idf: Floats,
) -> Query:
    """`idf` is a buffer with an entry per term. Term id -1 is unknown."""
    total_idf, term_count, novel_count, name_count = 1e-9, 0, 0, 0
    for index, term in enumerate(terms):
        idf[index] = 0.0
        if term >= 0 and (weights.frequencies[term] == 0 or weights.is_link[term]):
            continue
        # A published model omits the terms that are in no cluster, so they must count like unknown ones.
        is_novel = term < 0 or inverted_index.lengths[term] == 0
        if not is_novel and inverted_index.lengths[term] == 1:
            entry = inverted_index.starts[term]
            is_novel = inverted_index.slots[entry] == current_slot and inverted_index.counts[entry] == 1
        idf[index] = math.log(
            (weights.message_count + 2) / (2 if is_novel else weights.frequencies[term] + 1)
        )
        total_idf, term_count, novel_count = total_idf + idf[index], term_count + 1, novel_count + is_novel
        name_count += term >= 0 and weights.name_votes[term] > 0
    return Query(terms, vector, current_slot, idf, total_idf, max(term_count, 1), novel_count, name_count)


@register_jit_helper
def compute_match_features(
    query: Query, slot: int, rank: int, evidence: Floats, inverted_index: InvertedIndex, weights: MatchWeights
) -> tuple[MatchFeatures, bool]:
    """Return the features of candidate `rank` of `evidence`, which is in `slot`, and whether the message has
    a dominant term that most members have."""
    is_member, has_subject = slot == query.current_slot, False
    size = max(inverted_index.sizes[slot] - is_member, 1)
    support = name_support = covered_idf = max_share = 0.0
    covered_count, foreign_count = 0, query.name_count
    for index, term in enumerate(query.terms):
        entry = find_entry(term, slot, inverted_index) if term >= 0 and weights.frequencies[term] else -1
        count = inverted_index.counts[entry] - is_member if entry >= 0 else 0
        if count:
            share, exclusivity = (count - COUNT_DISCOUNT) / size, count / weights.frequencies[term]
            support, max_share = support + share * exclusivity, max(max_share, share)
            covered_count += not weights.is_link[term]
            covered_idf += query.idf[index] * count / (count + 1)
            has_subject |= (
                2 * share >= 1 and weights.frequencies[term] >= DOMINANT_TERM_SHARE * weights.message_count
            )
            if weights.name_votes[term] > 0 and not weights.is_link[term]:
                name_support = max(name_support, share * math.sqrt(exclusivity))
                foreign_count -= count > _FOREIGN_NAME_SHARE * size
    rival_term_evidence = rival_cosine = 0.0
    for other_rank in range(len(evidence)):
        if other_rank != rank:
            rival_term_evidence = max(rival_term_evidence, evidence[other_rank, 0])
            rival_cosine = max(rival_cosine, evidence[other_rank, 1])
    squared_norm, vector = inverted_index.squared_norms[slot], query.vector
    if is_member:
        squared_norm += dot_int8(vector, vector) - 2 * dot_int64(inverted_index.vector_sums[slot], vector)
    pair_sum = max(squared_norm / QUANTIZED_NORM**2 - size, 0.0)
    cosine, weighted_coverage = evidence[rank, 1], covered_idf / query.total_idf
    if cosine == 0 and not (squared_norm and dot_int8(vector, vector)):
        cosine = math.sqrt(weighted_coverage)  # An estimate, since the message or the cluster has no vector.
    features = MatchFeatures(
        term_evidence=evidence[rank, 0],
        cosine=cosine,
        rival_term_evidence=rival_term_evidence,
        rival_cosine=rival_cosine,
        keyword_support=math.sqrt(min(support, 1.0)),
        name_support=math.sqrt(name_support),
        foreign_names=math.log(1 + foreign_count),
        coverage=covered_count / query.term_count,
        weighted_coverage=weighted_coverage,
        max_term_share=max_share,
        novel_share=query.novel_count / query.term_count,
        log_term_count=math.log(query.term_count),
        log_name_count=math.log(1 + query.name_count),
        log_size=math.log(size),
        inverse_size=1 / size,
        cohesion=(pair_sum + 2 * _PRIOR_COHESION) / (size * (size - 1) + 2),
        log_prior=math.log(weights.priors[slot]),
        idle_time=weights.idle_times[slot],
        is_hashed=1.0 * weights.is_hashed,
        is_sentence=1.0 * weights.is_sentence,
    )
    return features, has_subject
