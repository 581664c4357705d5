"""Selection of a message's candidate clusters: three by its terms, and one by its vector."""

import math

import numpy as np
from numpy.typing import NDArray

from stream_trtd.clustering.hyperparameters import (
    COUNT_DISCOUNT,
    COUNT_SMOOTHING,
    LENGTH_POWER,
    MIN_CLUSTER_SIZE,
    REFERENCE_TERM_COUNT,
)
from stream_trtd.clustering.index.inverted_index import NO_SLOT, InvertedIndex
from stream_trtd.clustering.index.match_weights import MatchWeights
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.numeric.jit import register_jit_helper
from stream_trtd.numeric.simd import dot_int8
from stream_trtd.text.embedding.quantization import QUANTIZED_NORM, Vectors, dot_int64

CANDIDATE_COUNT = 4
MAX_CLUSTERS_PER_TERM = 100
"""A term in more clusters selects no candidate, which bounds the cost of a message."""
_MAX_BACKGROUND_RATE = 0.2
"""A higher rate is that of a story that has filled the stream, and its terms must still count for it."""

_Slots = NDArray[np.uint32]
_Candidate = tuple[float, int]
"""(term lift multiplied by prior, slot)."""


@register_jit_helper
def select_candidates(
    terms: Ints,
    vector: Vectors,
    current_slot: int,
    inverted_index: InvertedIndex,
    weights: MatchWeights,
    buffers: tuple[Floats, _Slots],
    slots: Ints,
    evidence: Floats,
) -> None:
    """Write each candidate's slot, or NO_SLOT, to `slots`, and its term evidence and cosine to `evidence`.

    `buffers` are a zero per slot, and MAX_CLUSTERS_PER_TERM entries per term.
    """
    lifts, touched_slots = buffers
    touched_count, term_count = _accumulate_lifts(
        terms, current_slot, inverted_index, weights, lifts, touched_slots
    )
    length_weight = (REFERENCE_TERM_COUNT / max(term_count, 1)) ** LENGTH_POWER
    for rank, (odds, slot) in enumerate(
        _select_top_lifts(touched_slots[:touched_count], lifts, weights.priors)
    ):
        slots[rank], evidence[rank, 0], evidence[rank, 1] = slot, 0.0, 0.0
        if slot != NO_SLOT:
            evidence[rank, 0] = math.sqrt(length_weight * max(math.log(odds / weights.priors[slot]), 0.0))
            evidence[rank, 1] = _compute_cosine(vector, slot, slot == current_slot, inverted_index)
    best_slot, best_cosine = NO_SLOT, 0.0
    for index in range(len(weights.active_slots) * (term_count > 0)):
        slot = weights.active_slots[index]
        cosine = _compute_cosine(vector, slot, slot == current_slot, inverted_index)
        is_new = slot != slots[0] and slot != slots[1] and slot != slots[2]
        if cosine > best_cosine and is_new and inverted_index.sizes[slot] >= MIN_CLUSTER_SIZE:
            best_slot, best_cosine = slot, cosine
    slots[-1], evidence[-1, 0], evidence[-1, 1] = best_slot, 0.0, best_cosine


@register_jit_helper
def _accumulate_lifts(
    terms: Ints,
    current_slot: int,
    inverted_index: InvertedIndex,
    weights: MatchWeights,
    lifts: Floats,
    touched_slots: _Slots,
) -> tuple[int, int]:
    """Multiply each slot's lift by 1 + P(term | cluster) / P(term | not cluster) for each of `terms`.

    The denominator is the higher of the term's background rate and its rate in the rest of the window.
    Return the numbers of posting entries visited, and of terms that are neither boilerplate nor links.
    """
    touched_count, term_count = np.uint64(0), 0
    for term in terms:
        frequency = weights.frequencies[term] if term >= 0 else 0
        term_count += term < 0 or (frequency > 0 and not weights.is_link[term])
        if frequency == 0 or inverted_index.lengths[term] > MAX_CLUSTERS_PER_TERM:
            continue
        # Unsigned indices remove Numba's negative-index check, which is a third of this loop's time.
        first_entry = np.uint64(inverted_index.starts[term])
        background_rate = min(weights.background_rates[term], _MAX_BACKGROUND_RATE)
        for entry in range(first_entry, first_entry + np.uint64(inverted_index.lengths[term])):
            slot, count = np.uint32(inverted_index.slots[entry]), inverted_index.counts[entry]
            size = inverted_index.sizes[slot]
            inside_count = max(count - (slot == current_slot) - COUNT_DISCOUNT, 0.0)
            inside_size = max(size - (slot == current_slot), 1)
            # The lower bound keeps the terms of a story that fills the window from counting as common.
            outside_size = max(weights.message_count - inside_size, weights.message_count // 2)
            outside_count = max(frequency - count + COUNT_SMOOTHING, background_rate * outside_size)
            lift = 1 + inside_count * outside_size / (inside_size * outside_count)
            # Accumulate a product: one logarithm per entry would dominate the loop's cost.
            lifts[slot] = max(lifts[slot], 1.0) * lift * (size >= MIN_CLUSTER_SIZE)
            touched_slots[touched_count] = slot
            touched_count += np.uint64(1)
    return int(touched_count), term_count


@register_jit_helper
def _select_top_lifts(
    touched_slots: _Slots, lifts: Floats, priors: Floats
) -> tuple[_Candidate, _Candidate, _Candidate]:
    """Return the three slots with the highest lift × prior, and reset `lifts` to 0."""
    first = second = third = (1e-300, NO_SLOT)
    for slot in touched_slots:
        candidate, lifts[slot] = (lifts[slot] * priors[slot], int(slot)), 0
        if candidate[0] >= third[0] and candidate > third:
            if candidate > first:
                first, second, third = candidate, first, second
            elif candidate > second:
                second, third = candidate, second
            else:
                third = candidate
    return first, second, third


@register_jit_helper
def _compute_cosine(vector: Vectors, slot: int, is_member: bool, inverted_index: InvertedIndex) -> float:
    """Return the cosine of `vector` and the sum of the other members of `slot`."""
    if not is_member:
        return dot_int8(inverted_index.centroids[np.uint64(slot)], vector) / QUANTIZED_NORM**2
    dot_product, squared_norm = dot_int64(inverted_index.vector_sums[slot], vector), dot_int8(vector, vector)
    remainder = inverted_index.squared_norms[slot] - 2 * dot_product + squared_norm
    return (dot_product - squared_norm) / (QUANTIZED_NORM * math.sqrt(remainder)) if remainder else 0.0
