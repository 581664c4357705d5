"""Matching of messages to pins.

Each pin is a one-class kernel ridge regression: its examples have the target 1, and a message's score is the
prediction. Pins are fitted independently, so adding one changes no other's scores. The pin with the highest
score takes the message if it is similar enough, and no distinct ordinary cluster is more similar.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from stream_trtd.clustering.index.centering import Centering
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.pins.examples import Pin
from stream_trtd.clustering.results import Matches
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.serialization.codec import pack_ints, require_valid, unpack_ints
from stream_trtd.text.embedding.quantization import QUANTIZED_NORM, Vectors, dot_int32, quantize_vectors
from stream_trtd.text.tokenization.term_batch import TermBatch

_TERM_WEIGHT = 0.2
"""similarity = _TERM_WEIGHT × cosine of the term sets + (1 - _TERM_WEIGHT) × cosine of the vectors."""
_KERNEL_POWER = 6
"""kernel = ((1 + similarity) / 2) ** _KERNEL_POWER."""
_RIDGE = 0.25
_MIN_SIMILARITY, _MIN_RELATIVE_SIMILARITY = 0.25, 0.55
"""A match needs either, to the mean of the pin. A relative similarity is divided by a typical example's."""
_CONFIDENT_RELATIVE_SIMILARITY = 0.7
"""Below this, a message stays in the pool."""
_SAME_SUBJECT_RELATIVE_SIMILARITY = 1.1
"""An ordinary cluster whose centroid reaches this is a part of the pin's subject, and keeps no message."""
_RIVAL_MARGIN = 0.4
"""Any other cluster keeps a message if its cosine exceeds the pin's similarity by this × `coverage`."""
_PRIOR_COHESION, _MIN_COHESION = 0.3, 0.05
"""Cohesion is the mean similarity between a pin's examples, smoothed with one pair of `_PRIOR_COHESION`."""
_LOG_ODDS_PER_SIMILARITY = 8
"""Puts a pin's matches on the scale of the other clusters' log odds."""


class StoredPinIndex(msgspec.Struct):
    columns: list[bytes]
    weights: bytes
    norms: bytes
    vectors: bytes
    coverage: float


class _Examples(NamedTuple):
    """Example messages as the kernels read them."""

    vectors: Vectors
    term_counts: Ints
    has_vectors: Ints
    indptr: Ints
    """With `indices`, the examples that contain each term."""
    indices: Ints


class PinMatches(NamedTuple):
    slots: Ints
    """The slot of the pin that takes each message, or NO_SLOT."""
    similarities: Floats
    is_confident: Bools
    """False if the message should stay in the pool, where it can seed a cluster."""


class PinIndex(NamedTuple):
    """The fitted pins of one model. Immutable."""

    slots: Ints
    starts: Ints
    """Index of each pin's first example, followed by the example count."""
    term_keys: Ints
    """The examples' term keys, sorted."""
    examples: _Examples
    weights: Floats
    """Regression weight per example."""
    norms: Floats
    """Per pin, the norm of the sum of its examples."""
    centroids: Vectors
    coverage: float = 1.0
    """Fraction of the recent messages that are in `slots`: the prior that a message belongs to a pin."""

    @staticmethod
    def fit_pins(slots: Ints, pins: Sequence[Pin], centering: Centering) -> "PinIndex":
        """Return the index of `pins`, which must not be empty, for the clusters in `slots`."""
        vectors = [centering.center_vectors(pin.features.vectors, pin.features.languages) for pin in pins]
        terms = [pin.features.terms for pin in pins]
        entry_keys = np.concatenate([batch.keys[batch.rows.indices] for batch in terms])
        term_keys, entry_terms = np.unique(entry_keys, return_inverse=True)
        rows = CsrRows.from_lengths(
            np.concatenate([batch.lengths for batch in terms]), entry_terms.astype(np.int32)
        )
        examples = _build_examples(np.concatenate(vectors), rows.transpose(len(term_keys)))
        starts = np.cumsum([0, *map(len, pins)])
        weights, norms = [], []
        for first, end in pairwise(starts):
            similarities, kernel = _compute_gram_matrices(*rows, examples[:], first, end)
            weights.append(np.linalg.solve(kernel + _RIDGE * np.eye(end - first), np.ones(end - first)))
            norms.append(math.sqrt(max(similarities.sum(), 1)))
        centroids = _compute_centroids(examples.vectors, starts)
        return PinIndex(
            slots, starts, term_keys, examples, np.concatenate(weights), np.array(norms), centroids
        )

    def match_messages(
        self, terms: TermBatch, vectors: Vectors, rival_slots: Ints, centroids: Vectors
    ) -> PinMatches:
        """Match messages with centered `vectors`. `rival_slots` are their matches among `centroids`."""
        indices = np.searchsorted(self.term_keys, terms.keys)
        is_known = np.searchsorted(self.term_keys, terms.keys, "right") > indices
        entries = np.where(is_known, indices, -1)[terms.rows.indices]
        pins, similarities = _find_best_pins(
            terms.rows.indptr, entries, vectors, self.examples[:], self.starts, self.weights, self.norms
        )
        counts = np.diff(self.starts)
        cohesions = (self.norms**2 - counts + 2 * _PRIOR_COHESION) / (counts * (counts - 1) + 2)
        typical_similarities = (counts * cohesions.clip(_MIN_COHESION) / self.norms)[pins]
        is_taken = similarities >= np.minimum(
            _MIN_SIMILARITY, _MIN_RELATIVE_SIMILARITY * typical_similarities
        )

        rows = np.flatnonzero(is_taken & (rival_slots != NO_SLOT) & self.centroids[pins].any(axis=1))
        rivals = centroids[rival_slots[rows]]
        is_closer = (
            _compute_cosines(vectors[rows], rivals) > similarities[rows] + _RIVAL_MARGIN * self.coverage
        )
        overlaps = _compute_cosines(self.centroids[pins[rows]], rivals) / typical_similarities[rows]
        is_taken[rows[is_closer & (overlaps < _SAME_SUBJECT_RELATIVE_SIMILARITY)]] = False
        is_confident = similarities >= _CONFIDENT_RELATIVE_SIMILARITY * typical_similarities
        return PinMatches(np.where(is_taken, self.slots[pins], NO_SLOT), similarities, is_confident)

    def contains_terms(self, slots: Ints, keys: Ints) -> Bools:
        """Return whether an example of the pin in each of `slots` has the corresponding one of `keys`."""
        postings = CsrRows(self.examples.indptr, self.examples.indices)
        example_slots = np.repeat(self.slots, np.diff(self.starts))
        return np.isin(keys ^ slots, self.term_keys[postings.row_indices] ^ example_slots[postings.indices])

    def override_matches(
        self, matches: Matches, terms: TermBatch, vectors: Vectors, centroids: Vectors
    ) -> None:
        """Replace, in place, the `matches` of the messages that a pin takes."""
        slots, similarities, _ = self.match_messages(terms, vectors, matches.slots, centroids)
        is_taken = slots != NO_SLOT
        matches.slots[is_taken] = slots[is_taken]
        matches.log_odds[is_taken] = _LOG_ODDS_PER_SIMILARITY * (similarities[is_taken] - _MIN_SIMILARITY)

    def to_stored(self) -> StoredPinIndex:
        examples = self.examples
        columns = self.slots, self.starts, self.term_keys, examples.indptr, examples.indices
        weights, norms = (column.astype("<f8").tobytes() for column in (self.weights, self.norms))
        return StoredPinIndex(
            list(map(pack_ints, columns)), weights, norms, examples.vectors.tobytes(), self.coverage
        )

    @staticmethod
    def from_stored(stored: StoredPinIndex, slot_count: int, dimensions: int) -> "PinIndex":
        slots, starts, term_keys, indptr, indices = map(unpack_ints, stored.columns)
        weights, norms = (np.frombuffer(column, "<f8").copy() for column in (stored.weights, stored.norms))
        vectors = np.frombuffer(stored.vectors, np.int8).reshape(len(weights), dimensions).copy()
        (postings := CsrRows(indptr, indices)).check_bounds(len(weights))
        CsrRows(np.array([0, len(slots)]), slots).check_bounds(slot_count)
        CsrRows(starts, np.arange(len(weights))).check_bounds(len(weights))
        require_valid(
            0 < len(slots) == len(norms) == len(starts) - 1 and len(term_keys) == len(indptr) - 1,
            "the columns of the pin index differ in length",
        )
        examples, centroids = _build_examples(vectors, postings), _compute_centroids(vectors, starts)
        return PinIndex(slots, starts, term_keys, examples, weights, norms, centroids, stored.coverage)


def _compute_centroids(vectors: Vectors, starts: Ints) -> Vectors:
    return quantize_vectors(np.add.reduceat(vectors, starts[:-1], dtype=np.int64))


def _compute_cosines(left: Vectors, right: Vectors) -> Floats:
    cosines: Floats = np.einsum("ij,ij->i", left, right, dtype=np.int32) / QUANTIZED_NORM**2
    return cosines


def _build_examples(vectors: Vectors, postings: CsrRows) -> _Examples:
    term_counts = np.bincount(postings.indices, minlength=len(vectors))
    has_vectors = np.asarray(vectors.any(axis=1), np.int64)
    return _Examples(vectors, term_counts, has_vectors, *(column.astype(np.int64) for column in postings))


@register_jit_helper
def _compute_similarities(
    terms: Ints, vector: Vectors, examples: _Examples, first: int, end: int, similarities: Floats
) -> None:
    """Write a message's similarity to each example from `first` to `end`. Term id -1 is in no example."""
    for example in range(first, end):
        similarities[example] = 0
    for term in terms:
        if term >= 0:
            for entry in range(examples.indptr[term], examples.indptr[term + 1]):
                similarities[examples.indices[entry]] += 1
    has_vector = dot_int32(vector, vector) > 0
    for example in range(first, end):
        similarity = similarities[example]
        if similarity > 0:
            similarity /= math.sqrt(len(terms) * examples.term_counts[example])
        if has_vector and examples.has_vectors[example]:
            cosine = dot_int32(vector, examples.vectors[example]) * (1 / QUANTIZED_NORM**2)
            similarity = _TERM_WEIGHT * similarity + (1 - _TERM_WEIGHT) * cosine
        similarities[example] = similarity


@register_jit_helper
def _apply_kernel(similarity: float) -> float:
    return ((1 + similarity) / 2) ** _KERNEL_POWER


@jit_compile
def _compute_gram_matrices(
    indptr: Ints, terms: Ints, example_columns: tuple[Ints, ...], first: int, end: int
) -> tuple[Floats, Floats]:
    """Return the similarities and the kernel values among the examples from `first` to `end`."""
    examples = _Examples(*example_columns)
    similarities, gram = np.zeros(len(examples.vectors)), np.zeros((2, end - first, end - first))
    for row in range(first, end):
        row_terms = terms[indptr[row] : indptr[row + 1]]
        _compute_similarities(row_terms, examples.vectors[row], examples, first, end, similarities)
        for column in range(first, end):
            gram[0, row - first, column - first] = similarities[column]
            gram[1, row - first, column - first] = _apply_kernel(similarities[column])
    return gram[0], gram[1]


@jit_compile
def _find_best_pins(
    indptr: Ints,
    terms: Ints,
    vectors: Vectors,
    example_columns: tuple[Ints, ...],
    starts: Ints,
    weights: Floats,
    norms: Floats,
) -> tuple[Ints, Floats]:
    """Return each message's pin with the highest score, and its similarity to that pin's mean."""
    examples = _Examples(*example_columns)
    best_pins, best_similarities = np.zeros(len(vectors), np.int64), np.zeros(len(vectors))
    similarities = np.zeros(len(weights))
    for row in range(len(vectors)):
        if indptr[row] == indptr[row + 1]:
            continue
        row_terms, best_score = terms[indptr[row] : indptr[row + 1]], -np.inf
        _compute_similarities(row_terms, vectors[row], examples, 0, len(weights), similarities)
        for pin in range(len(norms)):
            score = total = 0.0
            for example in range(starts[pin], starts[pin + 1]):
                score += weights[example] * _apply_kernel(similarities[example])
                total += similarities[example]
            if score > best_score:
                best_score, best_pins[row], best_similarities[row] = score, pin, total / norms[pin]
    return best_pins, best_similarities
