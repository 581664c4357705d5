"""Vector centering: subtracts the mean vector of a message's language and projects out boilerplate.

After centering, one cosine threshold works for broad and narrow streams, and sharing a language is no
evidence of sharing a story.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from stream_trtd.clustering.index.term_statistics import sum_vectors
from stream_trtd.numeric.arrays import Bools, CsrRows, Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.serialization.codec import pack_ints, unpack_ints
from stream_trtd.text.embedding.quantization import (
    QUANTIZED_NORM,
    Vectors,
    dot_int32,
    quantize_vectors,
    rescale_int_row,
)

_MEAN_SCALE = 64
"""Fixed-point units of `Centering.means` per unit of a quantized vector."""
_MAX_MEAN_MESSAGES = 20_000
"""Maximum weight of the previous mean in an update, in messages."""
_FLOOD_COSINE = 0.8
_MAX_LANGUAGES = 100
"""Further languages are centered on the stream's mean."""


class StoredCentering(msgspec.Struct):
    mean: bytes
    messages: int
    boilerplate: list[bytes]
    languages: list[tuple[int, bytes, int]] = []
    """The code, mean and message count of each language."""


class Centering(NamedTuple):
    means: Ints
    """Row 0 is the mean of the whole stream, and row `i + 1` that of `languages[i]`."""
    message_counts: tuple[int, ...]
    """Weight of each of `means`, in messages."""
    languages: Ints
    boilerplate_directions: Vectors
    """Mutually orthogonal quantized unit vectors."""

    @staticmethod
    def create_empty(dimensions: int) -> "Centering":
        directions = np.zeros((0, dimensions), np.int8)
        return Centering(np.zeros((1, dimensions), np.int32), (0,), np.zeros(0, np.int64), directions)

    @property
    def dimensions(self) -> int:
        return int(self.means.shape[1])

    def to_stored(self) -> StoredCentering:
        mean, *language_means = (pack_ints(mean, 4) for mean in self.means)
        message_count, *language_counts = self.message_counts
        return StoredCentering(
            mean,
            message_count,
            [direction.tobytes() for direction in self.boilerplate_directions],
            list(zip(self.languages.tolist(), language_means, language_counts, strict=True)),
        )

    @staticmethod
    def from_stored(stored: StoredCentering) -> "Centering":
        codes, packed_means, counts = zip((0, stored.mean, stored.messages), *stored.languages, strict=True)
        means = np.stack([unpack_ints(packed_mean, 4) for packed_mean in packed_means])
        directions = np.frombuffer(b"".join(stored.boilerplate), np.int8)
        directions = directions.reshape(len(stored.boilerplate), means.shape[1]).copy()
        return Centering(means, counts, np.array(codes[1:], np.int64), directions)

    def center_vectors(self, vectors: Vectors, languages: Ints, output: Vectors | None = None) -> Vectors:
        """Return the centered `vectors`, or zero vectors if their dimension differs from that of `means`."""
        output = np.empty((len(vectors), self.dimensions), np.int8) if output is None else output
        output.fill(0)
        if vectors.shape[1] == self.dimensions:
            _center_vectors(
                vectors, languages, self.means, self.languages, self.boilerplate_directions, output
            )
        return output

    def update_means(self, new_vectors: Vectors, new_languages: Ints, prior_count: float) -> "Centering":
        """Return a copy whose means include `new_vectors`.

        The stream's mean starts as `prior_count` zero vectors, and a language's as that many of the stream's
        mean, so that a story that fills the window or a language is not centered to zero.
        """
        rows = np.flatnonzero(new_vectors.any(axis=1) & ~_get_flood_mask(new_vectors))
        present_languages, group_indices = np.unique(new_languages[rows], return_inverse=True)
        groups = CsrRows.from_pairs(group_indices, rows, len(present_languages))
        sums, counts = sum_vectors(new_vectors, groups).astype(np.int64), groups.lengths.tolist()
        means, weights, languages = list(self.means), list(self.message_counts), self.languages.tolist()

        def add_to_mean(index: int, vector_sum: Ints, count: int) -> None:
            weight = min(weights[index] or prior_count, _MAX_MEAN_MESSAGES)
            total = means[index] * float(weight) + _MEAN_SCALE * vector_sum
            means[index], weights[index] = (
                np.rint(total / (weight + count)).astype(np.int32),
                int(weight + count),
            )

        for language, vector_sum, count in zip(present_languages.tolist(), sums, counts, strict=True):
            if language not in languages and len(languages) < _MAX_LANGUAGES:
                languages.append(language)
                means.append(means[0])
                weights.append(0)
            if language in languages:
                add_to_mean(1 + languages.index(language), vector_sum, count)
        add_to_mean(0, sums.sum(axis=0), len(rows))
        return Centering(
            np.stack(means), tuple(weights), np.array(languages, np.int64), self.boilerplate_directions
        )

    def fit_boilerplate_directions(self, vectors: Vectors, rows_by_term: CsrRows) -> "Centering":
        """Return a copy with the orthonormalized offsets from the mean of each boilerplate term's rows."""
        directions: list[Floats] = []
        for offset in (
            sum_vectors(vectors, rows_by_term) / rows_by_term.lengths[:, None] - self.means[0] / _MEAN_SCALE
        ):
            for direction in directions:
                offset -= (offset @ direction) * direction
            # Skip small residuals: for a second term of the same footer, the residual is noise.
            if (length := np.linalg.norm(offset)) > 0.1 * QUANTIZED_NORM:
                directions.append(offset / length)
        return self._replace(
            boilerplate_directions=quantize_vectors(
                np.reshape(directions, (len(directions), self.dimensions))
            )
        )


def _get_flood_mask(vectors: Vectors) -> Bools:
    """Return the mask of the near copies in `vectors` that exceed the number of the other vectors.

    If they dominated the mean, all other centered vectors would be alike. A stream of only copies has none.
    """
    mean = quantize_vectors(vectors.sum(axis=0, dtype=np.int64, keepdims=True))[0]
    is_near = np.einsum("ij,j->i", vectors, mean, dtype=np.int32) > _FLOOD_COSINE * QUANTIZED_NORM**2
    other_count = len(vectors) - int(is_near.sum())
    is_flood: Bools = is_near & (is_near.cumsum() > other_count) & (other_count > 0.05 * len(vectors))
    return is_flood


@jit_compile
def _center_vectors(
    vectors: Vectors,
    languages: Ints,
    means: Ints,
    mean_languages: Ints,
    boilerplate_directions: Vectors,
    centered_vectors: Vectors,
) -> None:
    # An offset's norm is at most 2 × _MEAN_SCALE × QUANTIZED_NORM, so its dot products fit in int32.
    offset = np.zeros(means.shape[1], np.int32)
    for row in range(len(vectors)):
        vector = vectors[row]
        if dot_int32(vector, vector):
            mean_index = 0
            for index, language in enumerate(mean_languages):
                mean_index += (index + 1) * (language == languages[row])
            mean = means[mean_index]
            for axis in range(len(offset)):
                offset[axis] = np.int32(_MEAN_SCALE * vector[axis] - mean[axis])
            for direction in boilerplate_directions:
                projection = np.int32(dot_int32(offset, direction) // QUANTIZED_NORM)
                for axis in range(len(offset)):
                    offset[axis] -= np.int32(projection * direction[axis]) >> 7
            rescale_int_row(offset, dot_int32(offset, offset), centered_vectors[row])
