"""Unicode normalization, lowercasing and accent folding."""

import functools
import re
import unicodedata
from collections.abc import Callable

import regex

INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\u0640]"
"""Zero-width characters, soft hyphens, variation selectors and the Arabic tatweel affect only rendering."""
SMALL_CAPITALS = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ"

_INVISIBLE = regex.compile(INVISIBLE)
# NFKC would expand ™, № and ℃ to letters and attach them to the adjacent word.
_LETTERLIKE_SYMBOL = regex.compile(r"[\p{So}&&\p{Block=Letterlike_Symbols}]", regex.V1)
_LOOKALIKES = dict(zip(f"’‘ʼ´‐‑{SMALL_CAPITALS}", "''''--abcdefghijklmnopqrstuvwyz", strict=True))
_VOWEL_POINT = regex.compile(r"[\p{Mn}&&[\u0591-\u06ff]]", regex.V1)
_PERSIAN_TO_ARABIC = {"ک": "ك", "ی": "ي"}
_ACCENT = re.compile("[\u0300-\u036f]")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
# Letters with no Unicode decomposition, and letters that writers of a language use interchangeably.
_VARIANTS = str.maketrans(
    dict(zip("ıłøđðħŧəёґىےةۀہھךםןףץ", "iloddhteегييههههכמנפצ", strict=True))
    | {"æ": "ae", "œ": "oe", "þ": "th"}
)
_cache_by_character = functools.lru_cache(maxsize=1 << 15)


def _convert_characters(text: str, convert: Callable[[str], str]) -> str:
    """Apply the idempotent `convert` to each character. This is several times faster than `str.translate`."""
    for character in set(text):
        if (replacement := convert(character)) != character:
            text = text.replace(character, replacement)
    return text


@_cache_by_character
def _replace_lookalike(character: str) -> str:
    if _LETTERLIKE_SYMBOL.match(character):
        return " "
    return "" if _INVISIBLE.match(character) else _LOOKALIKES.get(character, character)


@_cache_by_character
def _strip_vowel_point(character: str) -> str:
    return "" if _VOWEL_POINT.match(character) else _PERSIAN_TO_ARABIC.get(character, character)


@_cache_by_character
def _fold_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    folded = character.casefold()
    if not _CYRILLIC.match(character):  # Cyrillic й and ї are letters, not accented forms.
        folded = strip_vowel_points(_ACCENT.sub("", unicodedata.normalize("NFD", folded)))
    return unicodedata.normalize("NFC", folded).translate(_VARIANTS)


def normalize_text(text: str) -> str:
    """Return `text` in NFKC, without invisible characters, and with small capitals as ASCII letters."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", _convert_characters(text, _replace_lookalike))
    # NFKC decomposes the Thai and Lao vowel AM. Recompose it, as dictionaries and readers expect.
    return text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")


def to_lowercase(text: str) -> str:
    return text.replace("İ", "i").lower()


def strip_vowel_points(text: str) -> str:
    """Remove Arabic and Hebrew vowel points from `text`, and map Persian kaf and yeh to the Arabic forms."""
    return _convert_characters(text, _strip_vowel_point)


def fold_accents(words: list[str]) -> list[str]:
    """Casefold lowercase `words`, remove their accents, and map letter and digit variants to base forms."""
    joined_words = " ".join(words)
    return (
        list(words)
        if joined_words.isascii()
        else _convert_characters(joined_words, _fold_character).split(" ")
    )
