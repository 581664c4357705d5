"""SentencePiece's BPE and unigram segmentation of normalized words, over a hash table of the pieces.

The `tokenizers` library needs 600 MB for a unigram vocabulary of 500,000 pieces, where this needs 16 MB,
and 2 to 25 microseconds per word.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.numeric.int_hash_map import IntHashMap, find_slot
from stream_trtd.numeric.jit import jit_compile, register_jit_helper

Bytes = NDArray[np.uint8]

_WORD_PREFIX = "▁"
_HASH_MULTIPLIER = np.uint64(0x2545F4914F6CDD1D)
_MAX_PIECE_BYTES = 64
_MAX_WORD_BYTES = 512
_FIRST_NON_LATIN_BYTE = 0xC9
"""The UTF-8 lead byte of U+0240, near the end of Latin Extended-B."""
_REDUNDANT_NORMALIZERS = {"Lowercase", "NFC", "NFKC", "Nmt", "Precompiled", "Replace", "Strip"}
"""Normalizers that leave the letters and digits of a lower-case NFKC word unchanged."""


class _Model(msgspec.Struct):
    vocab: msgspec.Raw
    type: str = ""


class _TokenizerFile(msgspec.Struct):
    model: _Model
    normalizer: dict[str, Any] | None = None
    pre_tokenizer: dict[str, Any] | None = None


class LatinBpeTokenizer:
    """BPE over Latin-script words, for a vocabulary whose token ids are in merge order, as Llama 2's are."""

    def __init__(self, path: Path) -> None:
        vocabulary = msgspec.json.decode(_read_tokenizer_file(path).model.vocab, type=dict[str, int])
        self.vocabulary_size = len(vocabulary)
        self._pieces = _index_pieces(sorted(vocabulary, key=vocabulary.__getitem__))

    def encode_words(self, words: Sequence[str]) -> CsrRows:
        """Return each word's token ids, or an empty row if the vocabulary cannot spell the word."""
        return CsrRows(*_segment_by_merges(_join_words(words), len(words), *self._pieces.arrays))


class UnigramTokenizer:
    def __init__(self, pieces: list[tuple[str, float]]) -> None:
        self.vocabulary_size = len(pieces)
        self._pieces = _index_pieces(piece for piece, _ in pieces)
        self._log_probabilities = np.array([score for _, score in pieces], np.float32)

    @staticmethod
    def from_file(path: Path) -> "UnigramTokenizer | None":
        """Load `path`, or return None if it holds another model or requires its own preprocessing."""
        file = _read_tokenizer_file(path)
        pre_tokenizers = _list_component_types(file.pre_tokenizer, "pretokenizers") - {"WhitespaceSplit"}
        normalizers = _list_component_types(file.normalizer, "normalizers") - _REDUNDANT_NORMALIZERS
        if file.model.type != "Unigram" or pre_tokenizers != {"Metaspace"} or normalizers:
            return None
        return UnigramTokenizer(msgspec.json.decode(file.model.vocab, type=list[tuple[str, float]]))

    def encode_words(self, words: Sequence[str]) -> CsrRows:
        """Return each word's token ids, or an empty row if the vocabulary cannot spell the word."""
        return CsrRows(
            *_segment_by_viterbi(
                _join_words(words), len(words), *self._pieces.arrays, self._log_probabilities
            )
        )


def _read_tokenizer_file(path: Path) -> _TokenizerFile:
    return msgspec.json.decode(path.read_bytes(), type=_TokenizerFile)


def _list_component_types(component: dict[str, Any] | None, children_key: str) -> set[str]:
    """Return the types of `component`'s leaves. A `Sequence` lists its children under `children_key`."""
    if component is None:
        return set()
    if component["type"] != "Sequence":
        return {component["type"]}
    return set().union(*(_list_component_types(child, children_key) for child in component[children_key]))


def _join_words(words: Sequence[str]) -> Bytes:
    """Encode `words` as UTF-8, each with a leading space and a NUL terminator."""
    return np.frombuffer(bytearray(" " + "\0 ".join(words) + "\0", "utf-8"), np.uint8)


def _index_pieces(pieces: Iterable[str]) -> IntHashMap:
    """Map each piece's hash to its index plus 1. The word prefix is hashed as a space."""
    encoded_pieces = [piece.replace(_WORD_PREFIX, " ").encode() for piece in pieces]
    offsets = np.cumsum([0, *map(len, encoded_pieces)])
    keys = _hash_pieces(np.frombuffer(bytearray().join(encoded_pieces), np.uint8), offsets)
    distinct_keys, token_ids = np.unique(keys, return_index=True)
    table = IntHashMap()
    table.add(distinct_keys, token_ids + 1)
    return table


@jit_compile
def _hash_pieces(text: Bytes, offsets: Ints) -> Ints:
    keys = np.zeros(len(offsets) - 1, np.int64)
    for index in range(len(keys)):
        keys[index] = _hash_bytes(text, offsets[index], offsets[index + 1])
    return keys


@register_jit_helper
def _hash_bytes(text: Bytes, start: int, end: int) -> int:
    key = 1
    for position in range(start, end):
        key = int(np.int64(np.uint64(key + text[position]) * _HASH_MULTIPLIER))
    return key


@register_jit_helper
def _find_token_id(keys: Ints, values: Ints, text: Bytes, start: int, end: int) -> int:
    """Return the id of the piece `text[start:end]`, or -1."""
    token_id: int = values[find_slot(keys, values, _hash_bytes(text, start, end))] - 1
    return token_id


@register_jit_helper
def _find_next_character(text: Bytes, position: int) -> int:
    position += 1
    while text[position] & 0xC0 == 0x80:
        position += 1
    return position


@jit_compile
def _segment_by_merges(text: Bytes, word_count: int, keys: Ints, values: Ints) -> tuple[Ints, Ints]:
    """Start from characters, and repeatedly merge the adjacent pair that forms the lowest token id."""
    indptr, token_ids = np.zeros(word_count + 1, np.int64), np.zeros(len(text), np.int32)
    # Both are indexed by a piece's first byte. `merged_ids` is -2 until the pair has been looked up.
    piece_ends, merged_ids = np.zeros(len(text), np.int64), np.zeros(len(text), np.int64)
    end, token_count = -1, 0
    for word in range(word_count):
        start = end = end + 1
        is_known = True
        while text[end]:
            is_known &= text[end] < _FIRST_NON_LATIN_BYTE and end - start < _MAX_WORD_BYTES
            piece_ends[end], merged_ids[end] = _find_next_character(text, end), -2
            end = piece_ends[end]
        while is_known:
            best, before_best, previous, piece = -1, -1, start, start
            while piece_ends[piece] < end:
                if merged_ids[piece] == -2:
                    merged_ids[piece] = _find_token_id(
                        keys, values, text, piece, piece_ends[piece_ends[piece]]
                    )
                if merged_ids[piece] >= 0 and (best < 0 or merged_ids[piece] < merged_ids[best]):
                    best, before_best = piece, previous
                previous, piece = piece, piece_ends[piece]
            if best < 0:
                break
            piece_ends[best] = piece_ends[piece_ends[best]]
            merged_ids[best] = merged_ids[before_best] = -2
        while is_known and start < end:
            token_ids[token_count] = _find_token_id(keys, values, text, start, piece_ends[start])
            is_known = token_ids[token_count] >= 0
            token_count, start = token_count + 1, piece_ends[start]
        indptr[word + 1] = token_count = token_count if is_known else indptr[word]
    return indptr, token_ids[:token_count]


@jit_compile
def _segment_by_viterbi(
    text: Bytes, word_count: int, keys: Ints, values: Ints, log_probabilities: Floats
) -> tuple[Ints, Ints]:
    """Find the segmentation of each word with the highest sum of `log_probabilities`."""
    indptr, token_ids = np.zeros(word_count + 1, np.int64), np.zeros(len(text), np.int32)
    # By byte position: the score, the first token and its end, of the best segmentation from there.
    scores = np.zeros(len(text), np.float64)
    first_ids, piece_ends = np.zeros(len(text), np.int64), np.zeros(len(text), np.int64)
    end, token_count = -1, 0
    for word in range(word_count):
        start = end = end + 1
        while text[end]:
            scores[end], end = -np.inf, end + 1
        for piece in range(end - 1, start - 1, -1):
            piece_end = piece
            while text[piece] & 0xC0 != 0x80 and piece_end < end and piece_end - piece < _MAX_PIECE_BYTES:
                piece_end = _find_next_character(text, piece_end)
                token_id = _find_token_id(keys, values, text, piece, piece_end)
                if token_id >= 0 and log_probabilities[token_id] + scores[piece_end] > scores[piece]:
                    scores[piece] = log_probabilities[token_id] + scores[piece_end]
                    first_ids[piece], piece_ends[piece] = token_id, piece_end
        is_known = scores[start] > -np.inf and end - start <= _MAX_WORD_BYTES
        while is_known and start < end:
            token_ids[token_count] = first_ids[start]
            token_count, start = token_count + 1, piece_ends[start]
        indptr[word + 1] = token_count
    return indptr, token_ids[:token_count]
