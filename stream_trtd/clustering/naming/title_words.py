"""Splits display texts into the words and clauses from which a title is selected."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import regex
from icu4py.breakers import WordBreaker
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.int_hash_map import IntHashMap, find_slot, mix_hash
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.text.tokenization.characters import (
    DIGIT,
    IDEOGRAPH,
    LAST_CLASSIFIED,
    WORD,
    CodePoints,
    encode_texts,
    load_character_classes,
    to_code_points,
)
from stream_trtd.text.tokenization.languages import load_languages
from stream_trtd.text.tokenization.normalization import to_lowercase
from stream_trtd.text.tokenization.term_hashing import compute_term_keys

FUNCTION_WORD, NEGATION = 1, 2
QUOTATION_MARKS = "'\"‘’“”"
_PREFIX_SIGNS = "#$€£"
_MAX_TEXT_LENGTH = 300

_SEGMENT_BREAK = "\x1f"
"""Inserted between the words of a script without spaces. No display text contains it."""
_UNSPACED_BLOCKS = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U000323ff]")
"""A search for these Unicode blocks is much faster than `_UNSPACED_RUN`, and rules out most texts."""
_UNSPACED_RUN = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+)")
_NEGATIONS = frozenset(
    """no not never cannot without neither nor none nothing nobody unable dont doesnt didnt isnt arent wasnt
    werent hasnt havent hadnt cant wont couldnt wouldnt shouldnt deny denies denied false fake hoax untrue
    nunca sin ni tampoco não nao nem sem ne pas jamais sans aucun aucune nicht kein keine keinen nie ohne non
    senza niet geen ikke inte ej ei nem değil yok tidak bukan belum hindi không не нет ні без δεν לא אין
    لا لم لن ليس نہیں नहीं ไม่ 안 못 ない なし ません 否认 否認 辟谣 闢謠 谣言 謠言 并非 並非""".split()  # noqa: SIM905
)
_NEGATION_AFFIXES = re.compile(r"n['’]t$|^n['’]|^[不没沒未无無]|않|없|ない$")
_CLITIC = re.compile("n?['’]")

_LETTER, _DIGIT, _JOINER, _DIGIT_JOINER, _SUFFIX_SIGN, _QUOTE, _PREFIX_SIGN = (1 << bit for bit in range(7))
_BREAK, _SPACE, _COMMA, _DOT, _AMPERSAND, _NUMBER_SIGN, _CAPITAL_A, _CAPITAL_Z = b"\x1f ,.&#AZ"
_APOSTROPHE = ord("'")
_ABBREVIATIONS = tuple(
    ord(word[0]) << 32 | ord(word[1]) for word in ("Mr", "Ms", "Dr", "Mt", "St", "Jr", "vs")
)

START, END, MESSAGE, CLAUSE, WORD_ID = range(5)
"""The columns of `TitleWords.tokens`."""


class TitleWords(NamedTuple):
    text: str
    """The texts, joined."""
    tokens: Ints
    """A row per occurrence of a word: its span in `text`, its message and clause indices, and its word id."""
    flags: Ints
    """FUNCTION_WORD and NEGATION, by word id."""
    repeated_words: dict[int, str]
    """By word id, in lower case: the words that occur `min_count` times or are not plain ASCII."""

    def get_spelling(self, start: int, end: int) -> str:
        """Return `text[start:end]` as it was written, with a sign that precedes it."""
        return self.text[start - (self.text[start - 1] in _PREFIX_SIGNS) : end].replace(_SEGMENT_BREAK, "")


def split_title_words(texts: Sequence[str], min_count: int) -> TitleWords:
    """Split `texts` into words, and into clauses at punctuation other than commas and quotation marks."""
    encoded = encode_texts(texts := [_truncate_text(text) for text in texts])
    if not encoded.joined.isascii() and _UNSPACED_BLOCKS.search(encoded.joined):
        encoded = encode_texts(_insert_segment_breaks(texts))
    lowercase, capacity = to_lowercase(encoded.joined), len(encoded.joined) // 2
    tokens, flags = np.empty((capacity, 5), np.int64), np.empty(capacity, np.int64)
    repeated_spans = np.empty((capacity, 3), np.int64)
    token_count, word_count, repeated_count = _scan_words(
        encoded.code_points,
        to_code_points(lowercase),
        encoded.starts,
        encoded.ends,
        _load_character_roles(),
        *_load_word_flags().arrays,
        min_count,
        tokens,
        flags,
        repeated_spans,
    )
    words = {
        word_id: lowercase[start:end] for word_id, start, end in repeated_spans[:repeated_count].tolist()
    }
    for word_id, word in words.items():
        if not (word.isascii() and "'" not in word):
            flags[word_id] = _classify_word(word)
    return TitleWords(encoded.joined, tokens[:token_count], flags[:word_count], words)


def _truncate_text(text: str) -> str:
    if len(text) <= _MAX_TEXT_LENGTH and not text.endswith(("…", "...")):
        return text
    text = text[:_MAX_TEXT_LENGTH]
    return text.rpartition(" ")[0] or text  # The last word may be incomplete.


def _insert_segment_breaks(texts: list[str]) -> list[str]:
    parts = _UNSPACED_RUN.split("\n".join(texts))
    if runs := parts[1::2]:  # One call for all runs, since creating a breaker is slow.
        parts[1::2] = _SEGMENT_BREAK.join(WordBreaker("\n".join(runs), "zh")).split("\n")
    return _SEGMENT_BREAK.join(parts).split("\n")


@lru_cache(1 << 14)
def _classify_word(word: str) -> int:
    tables, base = load_languages(), _CLITIC.split(word)[0]
    # A longer function word of another language may be an English noun, such as "war" or "die".
    foreign_words = tables.function_word_masks if len(base) <= 2 else tables.common_word_masks
    is_function_word = base in tables.always_dropped or base in foreign_words or word in ("can't", "won't")
    is_negation = word in _NEGATIONS or _NEGATION_AFFIXES.search(word) is not None
    # At the edge of a title, "us" is nearly always the country.
    return FUNCTION_WORD * (is_function_word and word != "us") | NEGATION * is_negation


@cache
def _load_word_flags() -> IntHashMap:
    """Return the flags of the listed words, by their term keys."""
    words = sorted(_NEGATIONS.union(load_languages().always_dropped, load_languages().function_word_masks))
    words = [word for word in words if word.isascii()]
    flags = IntHashMap()
    flags.add(compute_term_keys(words), np.array(list(map(_classify_word.__wrapped__, words))))
    return flags


@cache
def _load_character_roles() -> NDArray[np.uint8]:
    classes = load_character_classes()
    roles = np.zeros(len(classes), np.uint8)
    roles[classes & (WORD | IDEOGRAPH) != 0] = _LETTER
    roles[classes & DIGIT != 0] |= _DIGIT
    for role, characters in {
        _LETTER: "_\u200c\u200d",
        _JOINER: "-'’.&/+",
        _DIGIT_JOINER: ",:",
        _SUFFIX_SIGN: "%+",
        _QUOTE: QUOTATION_MARKS,
        _PREFIX_SIGN: _PREFIX_SIGNS,
    }.items():
        roles[list(map(ord, characters))] |= role
    return roles


@jit_compile
def _scan_words(
    codes: CodePoints,
    lowercase_codes: CodePoints,
    starts: Ints,
    ends: Ints,
    roles: NDArray[np.uint8],
    listed_keys: Ints,
    listed_flags: Ints,
    min_count: int,
    tokens: Ints,
    flags: Ints,
    repeated_spans: Ints,
) -> tuple[int, int, int]:
    """Fill `tokens`, the `flags` of plain ASCII words, and the id and span of each of `repeated_words`.

    Return the numbers of rows written to the three.
    """
    slot_count = 2
    while slot_count <= len(tokens):
        slot_count *= 2
    table_keys, table_ids = np.empty(slot_count, np.int64), np.zeros(slot_count, np.int32)
    counts = np.zeros(len(tokens), np.int32)
    token_count = word_count = repeated_count = clause = previous_start = previous_end = 0
    for message in range(len(starts)):
        start = starts[message]
        while start < ends[message]:
            if not _get_roles(codes, roles, start) & _LETTER:
                start += 1
                continue
            end, key, is_plain = _find_word_end(codes, roles, start), 1, True
            for position in range(start, end):
                code = lowercase_codes[position]
                key, is_plain = mix_hash(key + code), is_plain & (code < 128) & (code != _APOSTROPHE)
            slot = find_slot(table_keys, table_ids, key)
            if not table_ids[slot]:
                flags[word_count] = listed_flags[find_slot(listed_keys, listed_flags, key)]
                word_count += 1
                table_keys[slot], table_ids[slot] = key, word_count
            word = table_ids[slot] - 1
            counts[word] += 1
            if counts[word] == (min_count if is_plain else 1):
                span, repeated_count = repeated_spans[repeated_count], repeated_count + 1
                span[0], span[1], span[2] = word, start, end
            clause += not _continues_clause(codes, roles, previous_start, previous_end, start)
            token = tokens[token_count]
            token[START], token[END], token[MESSAGE] = start, end, message
            token[CLAUSE], token[WORD_ID] = clause, word
            token_count, previous_start, previous_end, start = token_count + 1, start, end, end
    return token_count, word_count, repeated_count


@register_jit_helper
def _get_roles(codes: CodePoints, roles: NDArray[np.uint8], position: int) -> int:
    code = codes[np.uint64(position)]
    character_roles: int = roles[np.uint64(code if code < LAST_CLASSIFIED else LAST_CLASSIFIED)]
    return character_roles


@register_jit_helper
def _find_word_end(codes: CodePoints, roles: NDArray[np.uint8], end: int) -> int:
    """A word includes inner punctuation and trailing signs: Cross-Bay, AT&T, 1,000, 10:30, 50%, C++."""
    while True:
        while _get_roles(codes, roles, end) & _LETTER:
            end += 1
        role, next_role = _get_roles(codes, roles, end), _get_roles(codes, roles, end + 1)
        is_in_number = role & _DIGIT_JOINER and next_role & _get_roles(codes, roles, end - 1) & _DIGIT
        if not (is_in_number or (role & _JOINER and next_role & _LETTER)):
            break
        end += 1
    while _get_roles(codes, roles, end) & _SUFFIX_SIGN:
        end += 1
    return end


@register_jit_helper
def _continues_clause(
    codes: CodePoints, roles: NDArray[np.uint8], start: int, end: int, next_start: int
) -> bool:
    """Return whether the word at `next_start` is in the same clause as the word from `start` to `end`."""
    position = end
    while codes[position] == _BREAK:
        position += 1
    if end < position == next_start:
        return True
    if codes[position] == _DOT:  # It must end an initial or an abbreviation.
        is_initial = _CAPITAL_A <= codes[end - 1] <= _CAPITAL_Z
        is_initial &= not _get_roles(codes, roles, end - 2) & _LETTER
        is_abbreviation = end == start + 2 and (codes[start] << 32 | codes[start + 1]) in _ABBREVIATIONS
        is_spaced = (codes[end + 1] == _SPACE) & (next_start == end + 2)
        return bool(is_spaced & (is_initial | is_abbreviation))
    if (codes[start - 1] == _NUMBER_SIGN) & (codes[next_start - 1] == _NUMBER_SIGN) & (next_start == end + 2):
        return False
    position += _get_roles(codes, roles, position) & _QUOTE != 0
    if codes[position] == _COMMA:
        position += 1
    elif (codes[position] == _SPACE) & (codes[position + 1] == _AMPERSAND):
        position += 2
    if codes[position] != _SPACE:
        return False
    position += 1 + (_get_roles(codes, roles, position + 1) & _QUOTE != 0)
    position += _get_roles(codes, roles, position) & _PREFIX_SIGN != 0
    while codes[position] == _BREAK:
        position += 1
    return position == next_start
