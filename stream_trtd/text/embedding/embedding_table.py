"""Reads a static model's table from a safetensors file, at one byte per dimension."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.text.embedding.quantization import (
    MAX_DIMENSIONS,
    QUANTIZED_NORM,
    Vectors,
    reduce_dimensions,
)

MEDIAN_WEIGHT = 256
MAX_WEIGHT = 32 * MEDIAN_WEIGHT
_TENSOR_NAMES = ("embeddings", "embedding.weight")
"""model2vec's name for the table, and that of WordLlama and Sentence Transformers."""
_CHUNK_ROWS = 2048


class EmbeddingTable(NamedTuple):
    """A token's vector is proportional to `weights[token_id] * vectors[token_rows[token_id]]`."""

    vectors: Vectors
    token_rows: Ints
    weights: Ints


def find_table_name(path: Path) -> str | None:
    """Return the name of the table in the safetensors file `path`, or None if it holds other tensors."""
    with safe_open(path, "numpy") as tensors:
        return min(set(_TENSOR_NAMES) & set(tensors.keys()), default=None)


def read_table(path: Path, vocabulary_size: int) -> EmbeddingTable:
    name = find_table_name(path) or _TENSOR_NAMES[0]
    with safe_open(path, "numpy") as file:
        shape = tuple(file.get_slice(name).get_shape())
        extras = {key: file.get_tensor(key) for key in {"mapping", "weights"} & set(file.keys())}
    token_rows = extras.get("mapping", np.arange(shape[0])).astype(np.int64)
    weights = extras.get("weights", np.ones(len(token_rows)))
    is_complete = len(shape) == 2 and vocabulary_size <= len(token_rows) == len(weights)
    if not is_complete or not 0 <= token_rows.min() <= token_rows.max() < shape[0]:
        raise ValueError(f"the embedding table of shape {shape} does not have a row for each token")
    vectors, norms = np.zeros((shape[0], min(shape[1], MAX_DIMENSIONS)), np.int8), np.zeros(shape[0])
    for start in range(0, shape[0], _CHUNK_ROWS):
        rows = slice(start, min(start + _CHUNK_ROWS, shape[0]))
        with safe_open(path, "numpy") as file:  # Reopened, so that only one chunk's pages are mapped.
            vectors[rows], norms[rows] = _quantize_chunk(file.get_slice(name)[rows])
    weights = weights * norms[token_rows]
    weights *= MEDIAN_WEIGHT / (np.median(weights) or weights.max() or 1)
    return EmbeddingTable(vectors, token_rows, np.rint(weights.clip(0, MAX_WEIGHT)).astype(np.int16))


def _quantize_chunk(rows: Floats) -> tuple[Floats, Floats]:
    """Return `rows` scaled to QUANTIZED_NORM and rounded, and their original norms."""
    rows = reduce_dimensions(rows.astype(np.float32))
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if not np.isfinite(norms).all():
        raise ValueError("the embedding table contains NaN or infinity")
    rows *= (QUANTIZED_NORM / np.where(norms > 0, norms, 1))[:, None]
    return np.rint(rows, out=rows), norms
