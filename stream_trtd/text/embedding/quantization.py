"""Vector quantization: vectors are stored as int8 with a fixed norm, so that their sums are exact."""

import math

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.numeric.int_hash_map import mix_hash
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.prefetch import prefetch_array

Vectors = NDArray[np.int8]
"""One row per message, with norm QUANTIZED_NORM, or all zeros if the message has no vector."""

QUANTIZED_NORM = 127
MAX_DIMENSIONS = 384
_PREFETCH_DISTANCE = 8


def quantize_vectors(rows: Floats | Ints) -> Vectors:
    """Reduce `rows` to at most MAX_DIMENSIONS, normalize them and quantize them to int8."""
    return _quantize_float_rows(reduce_dimensions(rows.astype(np.float64, order="C")))


def reduce_dimensions(rows: Floats) -> Floats:
    """Project to MAX_DIMENSIONS by signed column sums. Bounds memory, and preserves cosines to about 0.05."""
    if rows.shape[1] <= MAX_DIMENSIONS:
        return rows
    signs = np.random.RandomState(0).choice(np.array([-1, 1], rows.dtype), rows.shape[1])
    padded_rows = np.pad(rows * signs, ((0, 0), (0, -rows.shape[1] % MAX_DIMENSIONS)))
    sums: Floats = padded_rows.reshape(len(rows), padded_rows.shape[1] // MAX_DIMENSIONS, MAX_DIMENSIONS).sum(
        axis=1
    )
    return sums


@jit_compile
def _quantize_float_rows(rows: Floats) -> Vectors:
    vectors = np.zeros(rows.shape, np.int8)
    for row in range(len(rows)):
        squared_norm = 0.0
        for axis in range(rows.shape[1]):
            squared_norm += rows[row, axis] * rows[row, axis]
        factor = QUANTIZED_NORM / math.sqrt(squared_norm) if squared_norm > 0 else 0.0
        for axis in range(rows.shape[1]):
            vectors[row, axis] = np.int32(np.rint(rows[row, axis] * factor))
    return vectors


@jit_compile
def generate_hash_vectors(seeds: Ints, dimensions: int) -> Vectors:
    """Return a deterministic pseudorandom vector per seed. Distinct seeds are nearly orthogonal."""
    vectors = np.zeros((len(seeds), dimensions), np.int8)
    for row in range(len(seeds)):
        fill_hash_vector(seeds[row], vectors[row])
    return vectors


@register_jit_helper
def fill_hash_vector(seed: int, vector: Vectors) -> None:
    magnitude = round(QUANTIZED_NORM / math.sqrt(len(vector)))
    for start in range(0, len(vector), 64):
        bits, block = mix_hash(seed + start + 1), vector[start : start + 64]
        for axis in range(len(block)):
            block[axis] = magnitude * (2 * (bits >> axis & 1) - 1)


@jit_compile
def sum_weighted_vectors(indptr: Ints, indices: Ints, vectors: Vectors, weights: Ints) -> Vectors:
    """Return, for each CSR row, the normalized weighted sum of the `vectors` that it indexes."""
    sums, total = np.zeros((len(indptr) - 1, vectors.shape[1]), np.int8), np.zeros(vectors.shape[1], np.int32)
    for row in range(len(sums)):
        total[:] = 0
        for position in range(indptr[row], indptr[row + 1]):
            prefetch_array(vectors[indices[min(position + _PREFETCH_DISTANCE, len(indices) - 1)]])
            vector, weight = vectors[indices[position]], weights[indices[position]]
            for axis in range(len(total)):
                total[axis] += weight * vector[axis]
        quantize_int_row(total, sums[row])
    return sums


@register_jit_helper
def quantize_int_row(row: Ints, vector: Vectors) -> float:
    """Write `row`, scaled to QUANTIZED_NORM, into `vector`. Returns the L2 norm of `row`."""
    return rescale_int_row(row, dot_int64(row, row), vector)


@register_jit_helper
def rescale_int_row(row: Ints, squared_norm: int, vector: Vectors) -> float:
    """`quantize_int_row` for a `row` whose `squared_norm` is known."""
    scale = np.float32(QUANTIZED_NORM / math.sqrt(squared_norm) if squared_norm else 0)
    for axis in range(len(row)):
        vector[axis] = np.int32(np.rint(np.float32(row[axis]) * scale))
    return math.sqrt(squared_norm)


@register_jit_helper
def dot_int32(left: Vectors | Ints, right: Vectors | Ints) -> int:
    """Return the dot product, accumulated in int32, which is several times faster than int64."""
    total = np.int32(0)
    for axis in range(len(left)):
        total = np.int32(total + left[axis] * right[axis])
    return np.int64(total)  # type: ignore[return-value]


@register_jit_helper
def dot_int64(left: Ints, right: Vectors | Ints) -> int:
    total = 0
    for axis in range(len(left)):
        total += left[axis] * right[axis]
    return total
