"""Static subword embeddings. A message's vector is the weighted sum of its word vectors."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import CsrRows, Ints, pad_to_length
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.embedding.embedding_table import MAX_WEIGHT, MEDIAN_WEIGHT, read_table
from stream_trtd.text.embedding.quantization import (
    QUANTIZED_NORM,
    Vectors,
    fill_hash_vector,
    generate_hash_vectors,
    quantize_int_row,
    sum_weighted_vectors,
)
from stream_trtd.text.tokenization.term_batch import WordBatch
from stream_trtd.text.tokenization.term_hashing import compute_term_keys

_MIN_BYTES_PER_SUBWORD = 3
"""Shorter subwords, after a word's first, encode its spelling and not its meaning."""
_HASHED_PREFIX_LENGTH = 5
"""An unknown non-ASCII word is hashed by this many characters, so that its inflections share a vector."""
_FIRST_HAN, _LAST_HAN = "\u3400", "\u9fff"


class WordEncoder(Protocol):
    vocabulary_size: int

    def encode_words(self, words: Sequence[str]) -> CsrRows: ...


class StaticEmbedding:
    """A subword embedding table. Immutable, and therefore thread-safe."""

    def __init__(self, tokenizer: WordEncoder, table_path: Path) -> None:
        self._tokenizer, self._table = tokenizer, read_table(table_path, tokenizer.vocabulary_size)
        self.dimensions = self._table.vectors.shape[1]

    def embed_words(self, words: Sequence[str]) -> tuple[Vectors, Ints]:
        """Return each word's vector and weight. An out-of-vocabulary word gets a pseudorandom vector."""
        byte_counts = np.fromiter(map(len, map(str.encode, words)), np.int64, len(words))
        seeds = compute_term_keys(
            [word if word.isascii() else word[:_HASHED_PREFIX_LENGTH] for word in words]
        )
        tokens = self._tokenizer.encode_words(words)
        vectors, weights = _sum_subword_vectors(*tokens, byte_counts, seeds, *self._table)
        unknown_indices = (tokens.lengths == 0).nonzero()[0].tolist()
        if han_indices := [index for index in unknown_indices if _FIRST_HAN <= words[index][:1] <= _LAST_HAN]:
            vectors[han_indices] = self._hash_characters([words[index] for index in han_indices])
        return vectors, weights

    def _hash_characters(self, words: list[str]) -> Vectors:
        """Sum the pseudorandom vectors of each word and its characters: a Han character is a morpheme."""
        keys = compute_term_keys(part for word in words for part in (word, *word))
        rows = CsrRows.from_lengths(
            np.array([1 + len(word) for word in words]), np.arange(len(keys), dtype=np.int32)
        )
        return sum_weighted_vectors(
            *rows, generate_hash_vectors(keys, self.dimensions), np.ones(len(keys), np.int16)
        )


class WordVectorCache:
    """Caches the vector of each word of a tokenizer's vocabulary. Not thread-safe."""

    def __init__(self, embedding: StaticEmbedding) -> None:
        self._embedding = embedding
        self._reset_cache(None)

    def _reset_cache(self, id_namespace: object) -> None:
        self._id_namespace, self._cached_count = id_namespace, 0
        self._cache_rows: Ints = np.zeros(0, np.int32)
        """By word id: its row in `_vectors` and `_weights` plus 1, or 0 if it is not cached."""
        self._vectors, self._weights = ArrayQueue(np.int8, self._embedding.dimensions), ArrayQueue(np.int16)

    def embed_messages(self, words: WordBatch) -> Vectors:
        # The counts differ if an earlier call was interrupted.
        if words.id_namespace is not self._id_namespace or self._cached_count != len(self._weights.values):
            self._reset_cache(words.id_namespace)
        if len(self._cache_rows) < len(words.spellings):
            self._cache_rows = pad_to_length(self._cache_rows, 2 * len(words.spellings))
        cache_rows, new_words = _assign_cache_rows(words.rows.indices, self._cache_rows, self._cached_count)
        if len(new_words):
            self._cached_count += len(new_words)
            vectors, weights = self._embedding.embed_words(words.spellings[new_words].tolist())
            self._vectors.append(vectors)
            self._weights.append(weights)
        return sum_weighted_vectors(words.rows.indptr, cache_rows, self._vectors.values, self._weights.values)


@jit_compile
def _assign_cache_rows(words: Ints, cache_rows: Ints, cached_count: int) -> tuple[Ints, Ints]:
    """Return each word's cache row, and the uncached words, which are assigned rows from `cached_count`."""
    word_rows, new_words, new_count = np.zeros(len(words), np.int32), np.zeros(len(words), np.int32), 0
    for index, word in enumerate(words):
        if not cache_rows[word]:
            new_words[new_count], new_count = word, new_count + 1
            cache_rows[word] = cached_count + new_count
        word_rows[index] = cache_rows[word] - 1
    return word_rows, new_words[:new_count]


@jit_compile
def _sum_subword_vectors(
    indptr: Ints,
    token_ids: Ints,
    byte_counts: Ints,
    seeds: Ints,
    table: Vectors,
    token_rows: Ints,
    weights: Ints,
) -> tuple[Vectors, Ints]:
    """Return each word's normalized subword sum and weight. More subwords (a rarer word) raise the weight."""
    word_count, total = len(indptr) - 1, np.zeros(table.shape[1], np.int32)
    vectors, word_weights = np.zeros((word_count, len(total)), np.int8), np.zeros(word_count, np.int16)
    for word in range(word_count):
        token_count = indptr[word + 1] - indptr[word]
        if not 0 < token_count <= 1 + byte_counts[word] // _MIN_BYTES_PER_SUBWORD:
            fill_hash_vector(seeds[word], vectors[word])
            word_weights[word] = MEDIAN_WEIGHT
            continue
        total[:] = 0
        for position in range(indptr[word], indptr[word + 1]):
            vector, weight = table[token_rows[token_ids[position]]], weights[token_ids[position]]
            for axis in range(len(total)):
                total[axis] += weight * vector[axis]
        word_weight = quantize_int_row(total, vectors[word]) / QUANTIZED_NORM * math.sqrt(token_count)
        word_weights[word] = word_weight + 0.5 if word_weight < MAX_WEIGHT else MAX_WEIGHT
    return vectors, word_weights
