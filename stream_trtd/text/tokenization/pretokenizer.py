"""Splits texts into pre-tokens, which repeat often enough that their analysis is cached.

A pre-token is a word, a pair of Han characters, or a compound: a hashtag, a cashtag, an elongated word, or
words that are joined by punctuation, which `word_splitter` analyses.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.text.tokenization.characters import (
    CLAUSE_PUNCTUATION,
    CONNECTOR,
    DIGIT,
    IDEOGRAPH,
    LAST_CLASSIFIED,
    SPACE,
    WORD,
    CodePoints,
    EncodedTexts,
    load_character_classes,
)
from stream_trtd.text.tokenization.cleaning import clean_texts
from stream_trtd.text.tokenization.normalization import to_lowercase
from stream_trtd.text.tokenization.word_splitter import (
    AFTER_PUNCTUATION,
    AFTER_SEPARATOR,
    MAX_WORD_LENGTH,
    SENTENCE_START,
    Word,
    get_case_flag,
    split_compound,
)

MAX_CHARACTERS = 4000
MAX_PRETOKENS = 256

_NUMBER_SIGN, _DOLLAR_SIGN, _PLUS_SIGN, _COMMA, _SLASH, _UNDERSCORE = b"#$+,/_"
_SEPARATORS = tuple(map(ord, "-|\u2013\u2014·•"))
_HASH_SEED, _HASH_MULTIPLIER = 0x4BF29CE484222325, 0x2545F4914F6CDD1D


class PreTokenBatch(NamedTuple):
    texts: EncodedTexts
    indptr: Ints
    """The index of each text's first pre-token."""
    hashes: Ints
    flags: Ints
    """SENTENCE_START, AFTER_PUNCTUATION and AFTER_SEPARATOR."""
    is_compound: Bools
    starts: Ints
    ends: Ints

    def get_strings(self, indices: Ints | slice) -> list[str]:
        joined, spans = (
            self.texts.joined,
            zip(self.starts[indices].tolist(), self.ends[indices].tolist(), strict=True),
        )
        return [joined[start:end] for start, end in spans]


def pretokenize_texts(texts: Sequence[str]) -> PreTokenBatch:
    if max(map(len, texts), default=0) > MAX_CHARACTERS:
        texts = [text[:MAX_CHARACTERS] for text in texts]
    cleaned = clean_texts(texts)
    capacity = min(len(cleaned.joined), len(texts) * MAX_PRETOKENS)
    indptr = np.zeros(len(texts) + 1, np.int64)
    columns: list[NDArray[Any]] = [
        np.empty(capacity, dtype) for dtype in (np.int64, np.int16, np.bool_, np.int64, np.int64)
    ]
    _split_pretokens(
        cleaned.code_points, cleaned.starts, cleaned.ends, load_character_classes(), indptr, *columns
    )
    return PreTokenBatch(cleaned, indptr, *(column[: indptr[-1]] for column in columns))


def split_words(texts: Sequence[str]) -> list[list[Word]]:
    """Return the lowercased words of each of `texts` with their flags, without a cache."""
    batch = pretokenize_texts(texts)
    words = [
        split_compound(pretoken) if is_compound else [(to_lowercase(pretoken), get_case_flag(pretoken))]
        for pretoken, is_compound in zip(batch.get_strings(slice(None)), batch.is_compound, strict=True)
    ]
    return [list(chain.from_iterable(words[start:end])) for start, end in pairwise(batch.indptr)]


@jit_compile
def _split_pretokens(
    codes: CodePoints,
    text_starts: Ints,
    text_ends: Ints,
    classes: NDArray[np.uint8],
    indptr: Ints,
    hashes: Ints,
    flags: Ints,
    is_compound: Bools,
    starts: Ints,
    ends: Ints,
) -> None:
    """Fill `indptr` and the arrays after it, which are the fields of a `PreTokenBatch`."""
    count = 0
    for text in range(len(text_starts)):
        position, position_flags = text_starts[text], SENTENCE_START | AFTER_PUNCTUATION
        while position < text_ends[text] and count - indptr[text] < MAX_PRETOKENS:
            start, code = position, codes[np.uint64(position)]
            character_class, position, has_punctuation = _get_class(codes, classes, start), start + 1, False
            if character_class & SPACE:
                continue
            if character_class & IDEOGRAPH:  # Overlapping pairs, since a dictionary would fragment new names.
                end = position + (_get_class(codes, classes, position) & IDEOGRAPH != 0)
                if end == position and _get_class(codes, classes, start - 1) & IDEOGRAPH:
                    continue
            elif character_class & WORD or (
                _NUMBER_SIGN <= code <= _DOLLAR_SIGN and _get_class(codes, classes, position) & WORD
            ):
                end, has_punctuation = _find_pretoken_end(codes, classes, start)
                position = end
            else:
                is_spaced = _get_class(codes, classes, start - 1) & SPACE != 0
                position_flags |= (
                    AFTER_PUNCTUATION
                    | SENTENCE_START * (is_spaced | (character_class & CLAUSE_PUNCTUATION == 0))
                    | AFTER_SEPARATOR * (is_spaced & (code in _SEPARATORS))
                )
                continue
            digest, is_elongated = _HASH_SEED, False
            for offset in range(np.uint64(start), np.uint64(end)):
                code = codes[offset]
                digest = (digest ^ code) * _HASH_MULTIPLIER
                is_elongated |= (code == codes[offset - np.uint64(1)]) & (
                    code == codes[offset - np.uint64(2)]
                )
            index = np.uint64(count)
            hashes[index], flags[index], starts[index], ends[index] = digest, position_flags, start, end
            is_compound[index] = (
                has_punctuation
                | (is_elongated & (character_class & WORD != 0))
                | (end - start > MAX_WORD_LENGTH)
            )
            count, position_flags = count + 1, 0
        indptr[text + 1] = count


@register_jit_helper
def _get_class(codes: CodePoints, classes: NDArray[np.uint8], position: int) -> int:
    code = codes[np.uint64(position)]
    character_class: int = classes[np.uint64(code if code < LAST_CLASSIFIED else LAST_CLASSIFIED)]
    return character_class


@register_jit_helper
def _find_pretoken_end(codes: CodePoints, classes: NDArray[np.uint8], start: int) -> tuple[int, bool]:
    """Return the end of the pre-token at `start`, and whether the pre-token contains punctuation."""
    end, has_punctuation = start, _NUMBER_SIGN <= codes[start] <= _DOLLAR_SIGN
    while True:
        end += 1
        while _get_class(codes, classes, end) & WORD:
            end += 1
        code, next_class = codes[np.uint64(end)], _get_class(codes, classes, end + 1)
        if codes[np.uint64(start)] == _NUMBER_SIGN:
            is_joined = code == _UNDERSCORE
        elif code == _COMMA:
            is_joined = next_class & _get_class(codes, classes, end - 1) & DIGIT != 0
        elif code == _PLUS_SIGN and codes[end + 1] == _PLUS_SIGN:  # C++
            return end + 2, True
        elif (
            (code == _NUMBER_SIGN) | (code == _SLASH) and end == start + 1 and not next_class & WORD
        ):  # C#, w/
            return end + 1, True
        else:
            is_joined = _get_class(codes, classes, end) & CONNECTOR != 0
        if not (is_joined and next_class & WORD):
            return end, has_punctuation
        has_punctuation = True
