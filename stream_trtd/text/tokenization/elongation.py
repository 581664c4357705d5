"""Restores the spelling of words that are elongated for emphasis, such as "gooooal"."""

import functools
import re
from operator import itemgetter

from stream_trtd.text.tokenization.languages import load_languages

_ELONGATED_WORD = re.compile(r"\b(?=[^\W\d_]*?([^\W\d_])\1\1)[^\W\d_]{1,200}\b")
_CORRECT_SPELLING = re.compile(r"(?i:(.)\1\1|[ivx]+)|[A-Z]{4}")
"""Abbreviations and Roman numerals: AAA, VIII, IEEE."""
_TRIPLE = re.compile(r"(.)\1\1")
_get_letter = itemgetter(1)
"""Replaces a run by its letter, several times faster than a template."""
_TRIPLED_LETTER = re.compile(r"(.)\1\1+", re.IGNORECASE)
_REPEATED_LETTER = re.compile(r"(.)\1+")


def shorten_elongated_words(text: str) -> str:
    """Reduce each run of three or more equal letters to one, or to two in a word known to have two."""
    return _ELONGATED_WORD.sub(lambda match: _shorten_word(match[0]), text) if _TRIPLE.search(text) else text


def _shorten_word(word: str) -> str:
    if _CORRECT_SPELLING.fullmatch(word):
        return word
    doubled = _TRIPLED_LETTER.sub(lambda run: 2 * run[1], word).lower()
    known_word = _load_doubled_words().get(_REPEATED_LETTER.sub(_get_letter, doubled))
    if known_word and all(pair[0] in doubled for pair in _REPEATED_LETTER.finditer(known_word)):
        return known_word.upper() if word.isupper() else word[0] + known_word[1:]
    return _TRIPLED_LETTER.sub(_get_letter, word)


@functools.cache
def _load_doubled_words() -> dict[str, str]:
    """Return the words with a double letter, keyed by their spelling with single letters."""
    return {_REPEATED_LETTER.sub(_get_letter, word): word for word in load_languages().doubled_words}
