"""Splits a compound pre-token into words, with flags for their case, punctuation and form."""

import regex

from stream_trtd.text.tokenization.elongation import shorten_elongated_words
from stream_trtd.text.tokenization.normalization import to_lowercase

LOWER, CAPITAL, UPPER = 1, 2, 4
"""Letter case: fire; Fire, iPhone or D; FIRE. A caseless word has none of these flags."""
SENTENCE_START = 8
"""The word may start a sentence, so its capitalization is uninformative."""
AFTER_PUNCTUATION = 16
"""Punctuation separates the word from the previous word."""
NAME = 32
"""The word's form marks it as a proper name: U.S., $NOW, #WHO, MH370."""
HASHTAG = 64
HASHTAG_PART = 128
"""The word is a component of the preceding hashtag."""
AFTER_SEPARATOR = 256
"""A spaced dash or a vertical bar precedes the word, as it does a publisher's name after a headline."""

MAX_WORD_LENGTH = 64

_ALNUM = r"[\p{L}\p{N}\p{M}]"
_CASED = r"[\p{Lu}\p{Ll}]"
_WORD = regex.compile(
    rf"""(?P<gap>[-.,'&/_+\#]|\$(?![A-Za-z]{{1,6}}\b))?
    (?:(?P<abbreviation>(?i:\d*[ap]\.m|e\.g|i\.e|[wb]/[oc]?)(?!{_ALNUM}))
    |(?P<acronym>{_CASED}(?:\.{_CASED})+(?!{_ALNUM}))
    |\$(?P<cashtag>[A-Za-z]{{1,6}})\b
    |(?P<identifier>[A-Za-z]{{2,10}}-\d{{4}}-\d{{3,}}\b  # CVE-2031-4410
      |[A-Z]{{2,10}}\d*(?:(?:-[0-9a-z]{{4}}){{3}}|-\d{{3,}}(?:-\d+)*)\b)  # GHSA-ab12-cd34-ef56, MS17-010
    |(?P<word>\d+(?:[.,]\d+)+
      |(?<!/)\d/\d\d(?![\d/])  # 9/11
      |(?:{_CASED}{{1,3}}&{_CASED}|{_CASED}&{_CASED}{{2}}|\p{{Lu}}{{2}}&\p{{Lu}}{{2}})(?!{_ALNUM})  # AT&T
      |[A-Za-z]+\+\+|[A-Za-z]\#  # C++, C#
      |(?:{_CASED}|\p{{Lu}}{_CASED}|\p{{Lu}}{{3}})-\d{_ALNUM}*+(?![.,]\d)  # F-16
      |{_CASED}-\p{{L}}{{2}}{_ALNUM}*  # T-Mobile
      |{_ALNUM}+(?:'\p{{L}}[\p{{L}}\p{{M}}]*)*))""",
    regex.VERBOSE,
)
_CAMEL_PART = regex.compile(r"\p{Lu}{2,}(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|\p{N}+|[\p{Lo}\p{M}]+")
_APOSTROPHE = regex.compile(
    r"""(?P<negation>.*n't)
    |(?P<english>.+)'(?:s|d|m|ll|re|ve)
    |(?P<elided>(?:[cdjlmnst]|qu|jusqu|lorsqu|un|(?:de|ne|a|su|da)ll)')(?P<rest>.+)
    |(?P<turkish>.{2,})'(?:n?[dt][ae](?:n|ki)?|n?[ıiuü]n|y[aeıiuü]|y?l[aeıiuü]|[aeıuü]|n[aeıiuü])""",
    regex.IGNORECASE | regex.VERBOSE,
)

Word = tuple[str, int]


def get_case_flag(surface_form: str) -> int:
    if surface_form.islower():
        return LOWER
    if surface_form.isupper():
        return UPPER if len(surface_form) > 1 else CAPITAL
    return CAPITAL if surface_form.istitle() or surface_form != surface_form.lower() else 0


def split_hashtag(tag: str) -> list[str]:
    return _CAMEL_PART.findall(tag)


def split_compound(pretoken: str) -> list[Word]:
    """Return the lowercased words of `pretoken` with their flags, without those over MAX_WORD_LENGTH."""
    pretoken = shorten_elongated_words(pretoken)
    words = (
        _split_tag(pretoken[1:]) if pretoken[0] == "#" else _split_at_punctuation(pretoken.replace("’", "'"))
    )
    return (
        words
        if len(pretoken) < MAX_WORD_LENGTH
        else [word for word in words if len(word[0]) <= MAX_WORD_LENGTH]
    )


def _split_tag(tag: str) -> list[Word]:
    full_tag = to_lowercase(tag).replace("_", "")
    words = [(full_tag, HASHTAG | NAME * tag.isupper())]
    if not (tag.isalpha() and tag[1:].islower()):
        parts = to_lowercase(" ".join(split_hashtag(tag))).split()
        words += [(part, HASHTAG_PART) for part in parts if len(part) > 1 and part != full_tag]
    return words


def _split_at_punctuation(pretoken: str) -> list[Word]:
    words: list[Word] = []
    for gap, _, acronym, cashtag, identifier, surface_form in _WORD.findall(pretoken):
        position_flags = (AFTER_PUNCTUATION | SENTENCE_START * (gap in "._$")) if gap else 0
        if "'" in surface_form:
            (word, flags), *other_words = _split_at_apostrophe(surface_form)
            words += (word, flags | position_flags), *other_words
        elif surface_form:
            words.append((to_lowercase(surface_form), get_case_flag(surface_form) | position_flags))
        elif identifier:  # Its serial number is a second term, since only a pair of terms creates a cluster.
            words += (identifier.lower(), NAME | position_flags), (identifier.lower().rpartition("-")[2], 0)
        elif acronym or cashtag:
            words.append((to_lowercase(cashtag or f"{acronym}."), NAME | position_flags))
    return words


def _split_at_apostrophe(surface_form: str) -> list[Word]:
    """Split `surface_form` at its apostrophe. The clitic remains a function word, for language detection."""
    match = _APOSTROPHE.fullmatch(surface_form)
    if not match:
        return [_lowercase_with_flags(surface_form)]
    if match["negation"]:
        return [("not", 0)]
    if match["elided"]:
        return [(to_lowercase(match["elided"]), 0), _lowercase_with_flags(match["rest"])]
    if match["turkish"]:
        return [_lowercase_with_flags(match["turkish"]), ("'da", 0)]
    word, flags = _lowercase_with_flags(match["english"])
    return [(word, flags | NAME * (match["english"] == "May")), ("'s", 0)]


def _lowercase_with_flags(surface_form: str) -> Word:
    return to_lowercase(surface_form), get_case_flag(surface_form)
