"""Language codes: int16 packings of primary language subtags, which are stable across processes."""

import functools
import re

from icu4py.locale import Locale

UNKNOWN_LANGUAGE = 0

_RADIX = 27
_PRIMARY_SUBTAG = re.compile(r"\s*([A-Za-z]{2,3})(?:[-_]|\s*$)")
_NO_LANGUAGE = re.compile(r"|art|mis|mul|zxx|q[a-t].")
"""The special and private-use subtags of ISO 639, which Twitter gives to posts of only links or emoji."""
_ALIASES = {"in": "id", "iw": "he", "ji": "yi", "nb": "no", "nn": "no", "fil": "tl"}


@functools.lru_cache(maxsize=1024)
def encode_language_tag(tag: str | None) -> int:
    """Return the code of the primary subtag of the BCP 47 `tag`, or UNKNOWN_LANGUAGE if it names none."""
    match = _PRIMARY_SUBTAG.match(tag or "")
    subtag = Locale(match[1]).language if match else ""
    if _NO_LANGUAGE.fullmatch(subtag):
        return UNKNOWN_LANGUAGE
    letters = _ALIASES.get(subtag, subtag)
    return sum((ord(letter) - ord("a") + 1) * _RADIX**index for index, letter in enumerate(letters))


def decode_language_code(code: int) -> str:
    """Return the primary subtag that `code` packs, or "" for UNKNOWN_LANGUAGE."""
    digits = (int(code) // _RADIX**index % _RADIX for index in range(3))
    return "".join(chr(ord("a") + digit - 1) for digit in digits if digit)
