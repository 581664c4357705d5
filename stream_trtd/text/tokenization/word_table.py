"""Builds the flags and language cues of new words, a batch at a time."""

import functools
from itertools import compress

import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.tokenization.characters import CodePoints, encode_texts
from stream_trtd.text.tokenization.languages import (
    ENDING_MASK,
    ENGLISH,
    HINT_MASK,
    LETTER_MASK,
    MIN_ENDING_OFFSET,
    load_languages,
)
from stream_trtd.text.tokenization.normalization import strip_vowel_points
from stream_trtd.text.tokenization.token_filter import (
    ALWAYS_DROPPED,
    COLUMN_COUNT,
    COMMON,
    FOREIGN,
    FUNCTION_WORD,
    FUNCTION_WORD_IN,
    NAME_SUFFIX,
    NEVER_NAME,
    NOISE,
    NOUN_IN,
    SENTENCE_INITIAL_NAME,
    SHORT,
    SINGLE_CHARACTER,
    STRONG_CUES,
    WEAK_CUES,
)
from stream_trtd.text.tokenization.word_splitter import NAME

_ZERO, _NINE, _LOWERCASE_A = b"09a"
_MAX_ACRONYM_LENGTH = 4
_MIN_IDENTIFIER_DIGITS = 3
"""A word that starts with a letter and has this many digits is an identifier, and so a name: MH370."""
_FIRST_SYLLABARY = 0x2E80
"""From this code point upward, a single character can be a word."""
_LOANWORD_LETTERS = tuple(map(ord, "áéíóúñ"))
"""Letters that also occur in English loanwords and names, such as café and Sánchez."""


def build_word_rows(words: list[str]) -> tuple[Ints, Ints]:
    """Return the token flags of lowercase `words`, and their rows of the word table with TERM unset."""
    trie, encoded = load_languages().cue_trie, encode_texts(words)
    flags, rows = np.zeros(len(words), np.int64), np.zeros((len(words), COLUMN_COUNT), np.int64)
    _match_cues(encoded.code_points, encoded.starts, encoded.ends, *trie, flags, rows)
    function_words = _load_function_words()
    keys = words
    if not encoded.joined.isascii():
        keys = [strip_vowel_points(word) if "\u0590" < word < "\u0700" else word for word in words]
    for index in compress(range(len(keys)), map(function_words.__contains__, keys)):
        word_flags, rows[index] = function_words[keys[index]]
        flags[index] |= word_flags
    _flag_foreign_words(rows, flags)
    return flags, rows


@functools.cache
def _load_function_words() -> dict[str, tuple[int, list[int]]]:
    """Return the flags and the word table row of each function word."""
    tables, entries = load_languages(), {}
    for word in tables.always_dropped.union(tables.function_word_masks):
        row = [0] * COLUMN_COUNT
        row[FUNCTION_WORD_IN] = tables.function_word_masks.get(word, 0)
        row[NOUN_IN], row[STRONG_CUES] = tables.noun_masks.get(word, 0), tables.common_word_masks.get(word, 0)
        flags = (
            FUNCTION_WORD
            | ALWAYS_DROPPED * (word in tables.always_dropped)
            | COMMON * (row[STRONG_CUES] != 0 and word.isascii())
            | NOISE * (word in tables.noise_words)
            | NEVER_NAME * (word in tables.never_names)
            | SHORT * (len(word) <= _MAX_ACRONYM_LENGTH)
            | SENTENCE_INITIAL_NAME * (word == "may")
        )
        entries[word] = flags, row
    return entries


@jit_compile
def _flag_foreign_words(rows: Ints, flags: Ints) -> None:
    for word in range(len(flags)):
        cue_mask = rows[word, FUNCTION_WORD_IN] | rows[word, STRONG_CUES] | rows[word, WEAK_CUES]
        if cue_mask and not cue_mask >> ENGLISH & 1:
            flags[word] |= FOREIGN


@jit_compile
def _match_cues(
    codes: CodePoints,
    starts: Ints,
    ends: Ints,
    symbols: Ints,
    children: Ints,
    cues: Ints,
    flags: Ints,
    rows: Ints,
) -> None:
    """Set each word's `flags` that follow from its spelling, and the cue columns of its entry in `rows`.

    `symbols`, `children` and `cues` are the fields of a `CueTrie`.
    """
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        letter_mask, ending_mask, hint_mask, digit_count, is_ascii, is_loanword = -1, 0, 0, 0, True, True
        for first in range(start, end):
            code = codes[first]
            digit_count += (code >= _ZERO) & (code <= _NINE)
            is_ascii &= code < 128
            is_loanword &= (code < 128) | (code in _LOANWORD_LETTERS)
            node, position, longest_hint = 0, first, 0
            while position <= end and codes[position] < len(symbols):
                node, position = children[node, symbols[codes[position]]], position + 1
                if not node:
                    break
                letter_mask &= cues[node, LETTER_MASK]
                ending_mask |= cues[node, ENDING_MASK] * (first - start >= cues[node, MIN_ENDING_OFFSET])
                longest_hint = cues[node, HINT_MASK] or longest_hint
            hint_mask = hint_mask or longest_hint
        if is_ascii:
            rows[word, STRONG_CUES], rows[word, WEAK_CUES] = ending_mask, 0 if ending_mask else hint_mask
        elif ending_mask & letter_mask and not ending_mask >> ENGLISH & 1:
            rows[word, STRONG_CUES] = ending_mask & letter_mask
        elif letter_mask != -1:
            rows[word, WEAK_CUES if is_loanword else STRONG_CUES] = letter_mask
        if end - start == 1 and codes[start] < _FIRST_SYLLABARY:
            flags[word] = SINGLE_CHARACTER | NAME_SUFFIX * is_ascii
        elif digit_count >= _MIN_IDENTIFIER_DIGITS and codes[start] >= _LOWERCASE_A:
            flags[word] = NAME
