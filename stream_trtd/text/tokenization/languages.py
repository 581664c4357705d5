"""Loads languages.toml: each language's function words, and the spelling cues for language detection."""

import functools
import hashlib
import re
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.text.tokenization.language_codes import encode_language_tag
from stream_trtd.text.tokenization.normalization import strip_vowel_points

ENGLISH = 0
"""The index of English, which is also the default when no language is detected."""
LETTER_MASK, ENDING_MASK, HINT_MASK, MIN_ENDING_OFFSET = range(4)
"""Column indices of `CueTrie.cues`."""


class Language(NamedTuple):
    name: str
    stemmer: str
    stem_mode: str


class CueTrie(NamedTuple):
    """The letters, endings and hints of all languages. Node 0 is the root, and a line break ends a word."""

    symbols: Ints
    """By code point: its column of `children`."""
    children: Ints
    """By node and symbol: the next node, or 0."""
    cues: Ints
    """By node: the language bitmasks of its cue, and the number of letters that must precede an ending."""


class LanguageTables:
    """The parsed language tables. A set of languages is a bitmask with one bit per index in `latin`."""

    def __init__(self, source: bytes) -> None:
        self.digest = hashlib.sha256(source).hexdigest()
        tables = tomllib.loads(source.decode())
        self.latin = [
            Language(name, table.get("stemmer", name), table.get("stem", ""))
            for name, table in tables["latin"].items()
        ]
        tags = [table["tag"] for table in tables["latin"].values()]
        self.letter_table = np.zeros((1 << 16, 2), np.int8)
        """By code point: the language index of its script's default language (0 for Latin), and its own."""
        for script_languages in tables["scripts"].values():
            default_index = len(tags)
            for tag, letters in script_languages.items():
                for first, last in re.findall("(.)(?:-(.))?", letters):
                    self.letter_table[ord(first) : ord(last or first) + 1] = default_index, len(tags)
                tags.append(tag)
        self.codes = np.array(list(map(encode_language_tag, tags)), np.int16)
        """The language code of each language index: those of `latin`, then those of the other scripts."""
        masks: dict[str, dict[str, int]] = defaultdict(dict)
        for language_index, table in enumerate(tables["latin"].values()):
            for key, entries in table.items():
                for entry in entries if key == "letters" else strip_vowel_points(entries).split():
                    masks[key][entry] = masks[key].get(entry, 0) | 1 << language_index
        self.common_word_masks, self.noun_masks = masks["common"], masks["nouns"]
        self.function_word_masks = {
            word: self.common_word_masks.get(word, 0) | masks["other"].get(word, 0)
            for word in self.common_word_masks | masks["other"]
        }
        """The language bitmask of each function word."""
        self.noise_words = frozenset(tables["function_words"]["noise"].split())
        self.never_names = self.noise_words.union(tables["function_words"]["stressed"].split())
        self.always_dropped = frozenset(
            strip_vowel_points(" ".join(tables["function_words"].values())).split()
        ).union(
            word
            for word, mask in self.function_word_masks.items()
            if mask >> ENGLISH & 1 or not word.isascii()
        )
        self.doubled_words = tables["elongation"]["doubled"].split()
        self.cue_trie = _build_cue_trie(masks["letters"], masks["endings"], masks["hints"])


def _build_cue_trie(letters: dict[str, int], endings: dict[str, int], hints: dict[str, int]) -> CueTrie:
    entries = [
        *((letter, LETTER_MASK, mask) for letter, mask in letters.items()),
        *((f"{ending}\n", ENDING_MASK, mask) for ending, mask in endings.items()),
        *((f"{ending}\n", MIN_ENDING_OFFSET, 2 * ending.isascii()) for ending in endings),
        *((hint.replace("$", "\n"), HINT_MASK, mask) for hint, mask in hints.items()),
    ]
    prefixes = sorted({cue[:length] for cue, _, _ in entries for length in range(len(cue) + 1)})
    nodes = {prefix: node for node, prefix in enumerate(prefixes)}
    alphabet = sorted({ord(prefix[-1]) for prefix in prefixes[1:]})
    symbols = np.zeros(alphabet[-1] + 1, np.int16)
    symbols[alphabet] = np.arange(1, len(alphabet) + 1)
    children, cues = np.zeros((len(nodes), len(alphabet) + 1), np.int16), np.zeros((len(nodes), 4), np.int64)
    for prefix in prefixes[1:]:
        children[nodes[prefix[:-1]], symbols[ord(prefix[-1])]] = nodes[prefix]
    cues[:, LETTER_MASK] = -1
    for cue, column, value in entries:
        cues[nodes[cue], column] = value
    return CueTrie(symbols, children, cues)


@functools.cache
def load_languages() -> LanguageTables:
    return LanguageTables(Path(__file__).with_suffix(".toml").read_bytes())
