"""Stemming: maps the inflections and spelling variants of a word to one term."""

import functools
import re
import unicodedata
from collections import defaultdict

import Stemmer

from stream_trtd.text.tokenization.languages import ENGLISH, load_languages
from stream_trtd.text.tokenization.normalization import fold_accents

_MIN_STEM_LENGTH = 3
_LONG_STEM_LENGTH = 6
_TONES = re.compile("[\u0300\u0301\u0303\u0309\u0323]")
_SCRIPT_STEMMERS = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
_REWRITES = {
    # Affixes, for scripts that Snowball does not stem, or whose prefixed forms it stems differently (Arabic).
    "ARABIC": {r"^(?:ال|[وبل]|[فك](?=ال))+(?=...)": "", r"(?<=...)(?:ها|ان|ات|ون|ين|[هيا])+$": ""},
    "HEBREW": {r"^(?:[והבל]|[משכ](?=ה))+(?=...)": "", r"(?<=...)(?:ימ|ות|[התי]){1,2}$": ""},
    "HANGUL": {r"(?<=..)(?:에서|에게|으로|까지|부터|[은는이가을를의에로와과도])+$": ""},
    "BENGALI": {r"(?<=...)(?:ের|তে|কে|য়|[ের])+$": ""},
    # Ukrainian and Bulgarian letters and suffixes, as the Russian stemmer expects them.
    "CYRILLIC": {"ів$": "ов", "їв$": "ев", "ът$": "", "[ії]": "и", "є": "е"},
    # Inflections that Snowball would stem differently.
    "hungarian": {r"(?<=....[^b\n])[eoö]n$": ""},
    "polish": {"ó": "o", "(?<=...)ow(?:ie|a|em|u)?$": "ów", "(?<=....)ek$": "ku", "(?<=[si])c[ey]$": "ka"},
    "portuguese": {"(?:ões|oes|ao)$": "ão", "es$(?<=.[aeiou][rz]es)": ""},
    "spanish": {"ces$(?<=[aeiou]ces)": "z", "es$(?<=.[aeiou][dr]es)": ""},
    "swedish": {"(?<=...)(?:an|or)$": "a"},
    "turkish": {"ı": "i"},
}
"""Substitutions that precede Snowball, by script or stemmer. They are applied to one word per line."""
_BACK_VOWEL_SPAN = re.compile(r"[aou][^eöü\n]*")


class MultilingualStemmer:
    """A multilingual stemmer built on Snowball. Not thread-safe."""

    def __init__(self) -> None:
        self._get_snowball = functools.cache(lambda name: Stemmer.Stemmer(name, 0))
        self._latin_languages, self._function_words = load_languages().latin, load_languages().always_dropped

    def stem_words(self, words: list[str], language: int = ENGLISH) -> list[str]:
        """Return the term of each of `words`. Latin script is stemmed by `language`, and others by script."""
        words = [word if word.isalnum() else _remove_joiners(word) for word in words]
        terms, latin_indices, indices_by_script = fold_accents(words), [], defaultdict(list)
        for index, term in enumerate(terms):
            if words[index] in self._function_words:
                continue  # Not stemmed, since it may be a name: US is not a form of "use".
            if not term:  # The word has only combining marks.
                terms[index] = words[index]
            elif term.isascii():
                latin_indices.append(index)
            else:
                indices_by_script[_get_script(term[0])].append(index)
        latin_words = list(map((terms if language == ENGLISH else words).__getitem__, latin_indices))
        groups = [(latin_indices, self._stem_latin(latin_words, language))]
        for script, indices in indices_by_script.items():
            stems = _apply_rewrites(list(map(terms.__getitem__, indices)), script)
            if script in _SCRIPT_STEMMERS:
                stems = self._apply_snowball(stems, _SCRIPT_STEMMERS[script], repeat=True)
            groups.append((indices, stems))
        for indices, stems in groups:
            for index, stem in zip(indices, stems, strict=True):
                terms[index] = stem or terms[index]
        return terms

    def _stem_latin(self, words: list[str], language: int) -> list[str]:
        """Apply the stemmer of `language`, and then the English one, so that names and words of undetected
        language usually get one term. Long stems also lose a final "a" or "o", which other stemmers strip.
        """
        name, stemmer, stem_mode = self._latin_languages[language]
        if name == "vietnamese":
            words = list(map(_move_tone_to_end, words))
        elif language != ENGLISH:
            words = fold_accents(self._stem_by_language(words, stemmer, stem_mode) if stem_mode else words)
        return [
            stem[:-1]
            if stem[-1:] in "ao" and len(stem) >= _LONG_STEM_LENGTH and stem[-2] not in "aeiou"
            else stem
            for stem in self._get_snowball("english").stemWords(words)
        ]

    def _stem_by_language(self, words: list[str], stemmer: str, stem_mode: str) -> list[str]:
        words = _apply_rewrites(words, stemmer)
        if stemmer == "turkish":  # Uppercase text conflates ı and i; vowel harmony recovers the distinction.
            words = [_BACK_VOWEL_SPAN.sub(lambda span: span[0].replace("i", "ı"), word) for word in words]
        stems = self._apply_snowball(words, stemmer, stem_mode == "repeat")
        if stemmer == "polish":  # r and d alternate with rz and dz before some suffixes.
            return [stem[:-1] if stem.endswith(("rz", "dz")) else stem for stem in stems]
        if stemmer in ("spanish", "portuguese"):  # Costa Rica, Texas and Madrid are the same in English.
            return [
                word if word[len(stem) :] in {"a", "o", "as", "os", "id"} else stem
                for word, stem in zip(words, stems, strict=True)
            ]
        return stems

    def _apply_snowball(self, words: list[str], stemmer: str, repeat: bool) -> list[str]:
        """Apply Snowball. `repeat` iterates it, since a base form may get a shorter stem than inflections."""
        stems, shortened_indices = self._get_snowball(stemmer).stemWords(words), []
        for index, word in enumerate(words):
            if len(stems[index]) < _MIN_STEM_LENGTH:
                stems[index] = word
            elif repeat and len(stems[index]) < len(word):
                shortened_indices.append(index)
        if shortened_indices:
            shorter_stems = self._apply_snowball(
                [stems[index] for index in shortened_indices], stemmer, repeat
            )
            for index, stem in zip(shortened_indices, shorter_stems, strict=True):
                stems[index] = stem
        return list(stems)


def _remove_joiners(word: str) -> str:
    """Remove the dots of an acronym, which ends with one, and otherwise hyphens and apostrophes."""
    return word.replace(".", "") if word[-1] == "." else word.replace("-", "").replace("'", "")


@functools.cache
def _get_script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def _apply_rewrites(words: list[str], key: str) -> list[str]:
    if key not in _REWRITES or not words:
        return words
    lines = "\n".join(words)
    for pattern, replacement in _REWRITES[key].items():
        lines = re.sub(pattern, replacement, lines, flags=re.MULTILINE)
    return lines.split("\n")


def _move_tone_to_end(word: str) -> str:
    """Move Vietnamese tone marks to the end: they distinguish words, but their vowel varies (hòa, hoà)."""
    decomposed_word = unicodedata.normalize("NFD", word)
    return _TONES.sub("", decomposed_word) + "".join(_TONES.findall(decomposed_word))
