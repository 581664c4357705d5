"""Word segmentation for scripts that are written without spaces."""

import re
from collections.abc import Iterator
from itertools import accumulate

import regex
from icu4py.breakers import WordBreaker

from stream_trtd.text.tokenization.languages import load_languages

HAN = r"[\p{Han}々]"
_KANA = r"[\p{Hiragana}\p{Katakana}ー]"
_SOUTHEAST_ASIAN = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{M}]]"
DICTIONARY_SCRIPTS = f"[{_KANA}{_SOUTHEAST_ASIAN}]"
"""The characters that `insert_word_breaks` segments."""

_UNSPACED = regex.compile(rf"{HAN}|{_SOUTHEAST_ASIAN}", regex.V1)
_HAN = regex.compile(HAN)
_DICTIONARY_BLOCKS = re.compile("[\u0e00-\u17ff\u3040-\u30ff]")
"""A search for these Unicode blocks is much faster than `_DICTIONARY_RUN`, and rules out most texts."""
_DICTIONARY_RUN = regex.compile(rf"({_SOUTHEAST_ASIAN}+)|{HAN}*+(*SKIP){_KANA}[{HAN}{_KANA}]*", regex.V1)
_HIRAGANA = regex.compile(r"\p{Hiragana}[\p{Hiragana}ー]*")
_HAN_OR_KATAKANA_RUN = regex.compile(rf"{HAN}+|\p{{Katakana}}[\p{{Katakana}}ー]+")
_JAPANESE_PARTICLE = "の"
"""A function word that stands for the removed hiragana, so that the text is still detected as Japanese."""
_VERB_ENDING = regex.compile(r"(?:っ[たて]?|[しれいん][たてだ]|ま[すせし]|ない|[てでれ]い?る)$")
_MIN_WHOLE_WORD_LENGTH = 3
"""A hiragana segment of at least this length is a whole word, not a fragment of an unknown word."""


def insert_word_breaks(text: str) -> str:
    """Put spaces between the words of Japanese and Southeast Asian `text`. Runs of Han are left whole."""
    return _DICTIONARY_RUN.sub(_segment_run, text) if _DICTIONARY_BLOCKS.search(text) else text


def _segment_run(run: regex.Match[str]) -> str:
    if run[1]:
        return f" {' '.join(WordBreaker(run[0], 'th'))} "
    positioned_words = [(match.start(), match[0]) for match in _HAN_OR_KATAKANA_RUN.finditer(run[0])]
    if _HIRAGANA.search(run[0]):
        positioned_words += *_find_hiragana_nouns(run[0]), (len(run[0]), _JAPANESE_PARTICLE)
    return f" {' '.join(word for _, word in sorted(positioned_words))} "


def _find_hiragana_nouns(text: str) -> Iterator[tuple[int, str]]:
    """Yield (offset, noun). Most hiragana are grammatical; a noun starts the text or follows a particle."""
    function_words = load_languages().always_dropped
    noun, in_suffix = "", False
    segments = [*WordBreaker(text, "ja"), ""]  # ICU's offsets are in UTF-16 code units, so they are not used.
    for start, segment in zip(accumulate(map(len, segments), initial=0), segments, strict=False):
        hiragana, is_whole_word = _HIRAGANA.fullmatch(segment), len(segment) >= _MIN_WHOLE_WORD_LENGTH
        # A noun may start with a character that is also a particle.
        is_function_word = segment in function_words and (in_suffix or len(segment) > 1 or len(noun) > 1)
        if hiragana and not (is_whole_word or is_function_word or in_suffix):
            noun += segment
            continue
        if len(noun) > 1 and not _VERB_ENDING.search(noun):
            yield start - len(noun), noun
        noun = segment if hiragana and is_whole_word and not is_function_word else ""
        in_suffix = not (is_function_word or noun)


def is_unspaced(word: str) -> bool:
    """Return whether `word` is in a script without spaces, and so may be only a segment of a word."""
    return not word.isascii() and _UNSPACED.match(word) is not None


def join_segments(prefix: str, segment: str) -> str:
    """Join `prefix` and `segment` as in the original text. Returns "" if they cannot be part of one word."""
    if _HAN.match(segment):
        return prefix + segment[1:] if len(segment) > 1 and prefix.endswith(segment[0]) else ""
    return prefix + segment if is_unspaced(segment) and is_unspaced(prefix[-1]) else ""
