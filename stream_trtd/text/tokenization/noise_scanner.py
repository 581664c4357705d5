"""One compiled pass over raw texts, which masks links and mentions and finds the texts that need cleaning."""

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.text.tokenization.characters import (
    DIGIT,
    HIDDEN,
    IDEOGRAPH,
    LAST_CLASSIFIED,
    NEEDS_CLEANING,
    WORD,
    CodePoints,
    EncodedTexts,
    load_character_classes,
)
from stream_trtd.text.tokenization.contact_details import MIN_PHONE_DIGITS

_LINE_BREAK, _SPACE, _AT_SIGN, _COLON, _SEMICOLON, _DOT, _SLASH = b"\n @:;./"
_BYTES_PREFIX, _APOSTROPHE, _QUOTE, _HYPHEN = b"b'\"-"
_ASCII_CASE_BIT = 32
_LETTER, _HOST, _HANDLE, _HANDLE_JOINER, _URL, _PHONE_SEPARATOR, _EMOJI_NAME = (1 << bit for bit in range(7))
_HTTP, _HTTPS, _WWW = (int.from_bytes(prefix) for prefix in (b"http", b"ttps", b"www"))
_BRACKETED_AT, _PARENTHESIZED_AT, _OPENING_BRACKET = map(int.from_bytes, (b"{at}", b"(at)", b"["))


def _build_ascii_tables() -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Return the roles of each ASCII character, and the character pairs that may begin markup."""
    letters = bytes([*range(ord("a"), ord("z") + 1), *range(ord("A"), ord("Z") + 1)])
    alphanumerics = letters + b"0123456789"
    roles, markup_pairs = np.zeros(128, np.uint8), np.zeros((128, 128), np.bool_)
    for role, characters in {
        _LETTER: letters,
        _HOST: alphanumerics + b".-",
        _HANDLE: alphanumerics + b"_",
        _HANDLE_JOINER: b".@-",
        _URL: set(range(ord("!"), ord("~") + 1)) - set(b'<>"\\'),
        _PHONE_SEPARATOR: b" ()./-\x7f",
        _EMOJI_NAME: alphanumerics + b"_+-",
    }.items():
        roles[list(characters)] |= role
    for first, followers in {"<": letters + b"/!?:@#", "&": letters + b"#", "]": b"(", "[": b"/"}.items():
        markup_pairs[ord(first), list(followers)] = True
    return roles, markup_pairs


_ROLES, _MARKUP_PAIRS = _build_ascii_tables()


def mask_links(texts: EncodedTexts) -> Bools:
    """Overwrite the links, mentions and emoticons in `texts.code_points` with line breaks.

    Returns whether each text may have escapes, markup, contact details or unnormalized characters. False
    positives cost only time.
    """
    flags = np.empty(len(texts.starts), np.bool_)
    _scan_texts(texts.code_points, texts.starts, texts.ends, load_character_classes(), flags)
    return flags


@jit_compile
def _scan_texts(
    codes: CodePoints, starts: Ints, ends: Ints, classes: NDArray[np.uint8], flags: Bools
) -> None:
    for text in range(len(starts)):
        position, seen_classes, previous_class, digit_count = starts[text], 0, 0, 0
        is_noisy = codes[position] == _OPENING_BRACKET or (
            codes[position] == _BYTES_PREFIX
            and (codes[position + 1] == _APOSTROPHE or codes[position + 1] == _QUOTE)
        )
        while position < ends[text]:
            code: int = codes[np.uint64(position)]
            character_class = classes[np.uint64(code if code < LAST_CLASSIFIED else LAST_CLASSIFIED)]
            seen_classes |= character_class
            # One branch for letters and spaces, since the CPU cannot predict where a word ends.
            if (character_class & (WORD | DIGIT) == WORD) | (code == _SPACE):
                digit_count *= code == _SPACE
            elif character_class & DIGIT:
                digit_count += 1
                is_noisy |= digit_count >= MIN_PHONE_DIGITS
            else:
                digit_count *= _get_roles(code) & _PHONE_SEPARATOR != 0
                is_in_word = previous_class & (WORD | IDEOGRAPH) != 0
                is_noisy |= is_in_word & ((character_class & HIDDEN != 0) | (code == _AT_SIGN))
                is_noisy |= _starts_markup(codes, position)
                start, end = _find_masked_span(codes, position)
                while start < end:
                    codes[start], position, start = _LINE_BREAK, start, start + 1
            position, previous_class = position + 1, character_class
        flags[text] = is_noisy | (seen_classes & NEEDS_CLEANING != 0)


@register_jit_helper
def _get_roles(code: int) -> int:
    return np.int64(_ROLES[code if code < 127 else 127])  # type: ignore[return-value]


@register_jit_helper
def _skip_run(codes: CodePoints, position: int, step: int, role: int) -> int:
    """Return the first index from `position`, in the direction `step`, whose character lacks `role`."""
    while _get_roles(codes[position]) & role:
        position += step
    return position


@register_jit_helper
def _pack_lowercase(codes: CodePoints, start: int) -> int:
    """Return the four characters from `start` as one integer, with ASCII letters in lower case."""
    packed = 0
    for position in range(start, start + 4):
        packed = packed << 8 | (codes[position] | _ASCII_CASE_BIT if codes[position] < 128 else 0)
    return packed


@register_jit_helper
def _starts_markup(codes: CodePoints, position: int) -> bool:
    code, next_code = codes[position], codes[position + 1]
    if code == _COLON:
        end = _skip_run(codes, position + 1, 1, _EMOJI_NAME)
        return bool(end > position + 1 and codes[end] == _COLON)
    packed = _pack_lowercase(codes, position)
    is_obfuscated_address = (packed == _BRACKETED_AT) | (packed == _PARENTHESIZED_AT)
    return bool(is_obfuscated_address or (code | next_code < 128 and _MARKUP_PAIRS[code, next_code]))


@register_jit_helper
def _find_masked_span(codes: CodePoints, position: int) -> tuple[int, int]:
    """Return the bounds of the link, mention or emoticon that the punctuation at `position` identifies."""
    code, start, end = codes[position], position, position + 1
    if code == _AT_SIGN:
        while _get_roles(codes[end - 1]) & _HANDLE_JOINER and _get_roles(codes[end]) & _HANDLE:
            end = _skip_run(codes, end, 1, _HANDLE) + 1
        return start, end - 1
    prefix = _pack_lowercase(codes, position - 4)
    if code == _COLON and (prefix == _HTTP or (prefix == _HTTPS and codes[position - 5] > _SPACE)):
        start -= 4 + (prefix == _HTTPS)
    elif code == _DOT and prefix & 0xFFFFFF == _WWW and _get_roles(codes[end]) & _HANDLE:
        start -= 3
    elif code == _SLASH:  # A host with no scheme: example.org/
        dot = _skip_run(codes, position - 1, -1, _LETTER)
        if codes[dot] == _DOT and 2 < position - dot <= 7 and _get_roles(codes[dot - 1]) & _HANDLE:
            start = _skip_run(codes, dot, -1, _HOST) + 1
    elif _COLON <= code <= _SEMICOLON and codes[position - 1] <= _SPACE:  # An emoticon: :D or ;-p
        end += codes[end] == _HYPHEN
        return start, end + 1 if _get_roles(codes[end]) & _HANDLE and codes[end + 1] <= _SPACE else start
    return start, _skip_run(codes, position, 1, _URL) if start < position else start
