"""Word search over the archive's names, titles and terms. `assets/filter.js` does the same for a report."""

import threading
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property

import regex

from stream_trtd.page.archive import ArchiveEntry
from stream_trtd.text.tokenization.languages import load_languages
from stream_trtd.text.tokenization.tokenizer import Tokenizer

_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_MARKS = regex.compile(r"\p{M}+")
_TERM_PREFIX_LENGTH = 3
"""A text is tokenized only if it contains this many leading characters of each term of the query word."""


class ArchiveSearch:
    """Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer()

    def find_matches(self, query: str, entries: Iterable[ArchiveEntry]) -> Iterator[tuple[ArchiveEntry, str]]:
        """Yield each of `entries` that matches every word of `query`, with its latest matching name."""
        words = _WORD.findall(query)
        words = [word for word in words if word.lower() not in get_function_words()] or words
        query_words = list(zip(map(fold_text, words), self._extract_terms(words), strict=True))
        for entry in entries if words else ():
            for name, text in _list_search_texts(entry):
                if all(self._contains_word(text, word, terms) for word, terms in query_words):
                    yield entry, name
                    break

    def build_stem_table(self, entries: Iterable[ArchiveEntry]) -> dict[str, str]:
        """Map each folded word of `entries` to its folded term, where the two differ."""
        texts = (text for entry in entries for _, text in _list_search_texts(entry))
        words = sorted(set(_WORD.findall(" ".join(texts))))
        pairs = (
            (fold_text(word), fold_text(terms.pop()))
            for word, terms in zip(words, self._extract_terms(words), strict=True)
            if len(terms) == 1
        )
        return {word: term for word, term in pairs if word != term}

    def _contains_word(self, text: str, folded_word: str, terms: set[str]) -> bool:
        folded_text = fold_text(text)
        return folded_word in folded_text or (
            bool(terms)
            and all(fold_text(term)[:_TERM_PREFIX_LENGTH] in folded_text for term in terms)
            and terms <= self._extract_terms([text])[0]
        )

    def _extract_terms(self, texts: list[str]) -> list[set[str]]:
        with self._lock:
            batch = self._tokenizer.tokenize(texts)
        return [set(batch.terms[batch.rows.get_row(row)]) for row in range(len(batch))]


def get_function_words() -> frozenset[str]:
    return load_languages().always_dropped


def fold_text(text: str) -> str:
    """Return `text` in lower case, without combining marks."""
    if text.isascii():
        return text.lower()
    return _MARKS.sub("", unicodedata.normalize("NFKD", text)).lower().replace("ı", "i")


def _list_search_texts(entry: ArchiveEntry) -> list[tuple[str, str]]:
    """Return (name, text) pairs, newest first. The current name's text includes the title and the terms."""
    current_text = " ".join([entry.name, entry.title, *entry.terms])
    return [(entry.name, current_text), *((name, name) for name in reversed(entry.earlier_names))]
