"""Finds the clusters that a cluster may merge with, or be a part of."""

import numpy as np

from stream_trtd.clustering.hyperparameters import CORE_TERM_SHARE, COUNT_DISCOUNT
from stream_trtd.clustering.index.candidates import MAX_CLUSTERS_PER_TERM
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.index.priors import select_active_slots
from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.simd import dot_int8
from stream_trtd.text.embedding.quantization import QUANTIZED_NORM, Vectors

_MAX_VECTOR_NEIGHBORS = 300
"""Only this many of the busiest clusters can be a neighbor without a shared term, which bounds the cost."""


def find_neighbors(membership: ClusterMembership, members: CsrRows, slots: Ints, totals: Ints) -> Ints:
    """Return two columns for `slots`: the nearest cluster, and the nearest one with higher `totals`.

    Similarity is the cosine of the centroids plus the idf-weighted overlap with the core terms.
    """
    statistics, index = membership.compute_recent_statistics(members, slots), membership.inverted_index
    priors = membership.build_weights().priors
    return _find_neighbors(
        slots,
        *statistics.terms,
        statistics.shares,
        membership.idf,
        (index.starts, index.lengths, index.slots, index.counts),
        index.sizes * (priors > 0),
        index.centroids,
        select_active_slots(priors, _MAX_VECTOR_NEIGHBORS),
        totals,
    )


@jit_compile
def _find_neighbors(
    slots: Ints,
    indptr: Ints,
    terms: Ints,
    shares: Floats,
    idf: Floats,
    postings: tuple[Ints, Ints, Ints, Ints],
    sizes: Ints,
    centroids: Vectors,
    active_slots: Ints,
    totals: Ints,
) -> Ints:
    starts, lengths, posting_slots, counts = postings
    neighbors, overlaps = np.empty((len(slots), 2), np.int64), np.zeros(len(sizes), np.int64)
    for index, slot in enumerate(slots):
        for other_slot in active_slots:
            overlaps[other_slot] = 1
        # Fixed-point sums, so that the result does not depend on the order of the terms.
        total_weight = 1
        for position in range(indptr[index], indptr[index + 1]):
            term, share = terms[position], shares[position]
            if share < CORE_TERM_SHARE:
                continue
            total_weight += int(1024 * idf[term] * share)
            for entry in range(
                starts[term], starts[term] + lengths[term] * (lengths[term] <= MAX_CLUSTERS_PER_TERM)
            ):
                other_slot = posting_slots[entry]
                if sizes[other_slot]:
                    other_share = (counts[entry] - COUNT_DISCOUNT) / sizes[other_slot]
                    overlaps[other_slot] += int(1024 * idf[term] * min(share, other_share))
        best_similarity = best_larger_similarity = 0.0
        neighbors[index, 0] = neighbors[index, 1] = NO_SLOT
        for other_slot in range(len(sizes)):
            if overlaps[other_slot] and other_slot != slot:
                similarity = dot_int8(centroids[slot], centroids[other_slot]) / QUANTIZED_NORM**2
                similarity += overlaps[other_slot] / total_weight
                if similarity > best_similarity:
                    best_similarity, neighbors[index, 0] = similarity, other_slot
                if similarity > best_larger_similarity and totals[other_slot] > totals[slot]:
                    best_larger_similarity, neighbors[index, 1] = similarity, other_slot
            overlaps[other_slot] = 0
    return neighbors
