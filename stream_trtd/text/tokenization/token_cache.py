"""A cache of the pre-tokens, words and terms that a tokenizer has seen, in arrays read by compiled code."""

from itertools import chain, compress

import numpy as np

from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Bools, Ints, Strings
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.tokenization import token_filter
from stream_trtd.text.tokenization.key_interner import KeyInterner
from stream_trtd.text.tokenization.languages import load_languages
from stream_trtd.text.tokenization.normalization import to_lowercase
from stream_trtd.text.tokenization.pretokenizer import PreTokenBatch
from stream_trtd.text.tokenization.scripts import detect_script_languages
from stream_trtd.text.tokenization.stemmer import MultilingualStemmer
from stream_trtd.text.tokenization.term_hashing import compute_term_keys
from stream_trtd.text.tokenization.word_splitter import get_case_flag, split_compound
from stream_trtd.text.tokenization.word_table import build_word_rows

PhraseList = list[tuple[str, ...]]
"""The entries of `stop_words` or `keep_words`, each as a tuple of words."""

NO_TERM = -1
"""The term id of an inflected form of a stop word."""


class TokenCache:
    """New entries are analysed a batch at a time. If a call raises, the cache must be discarded."""

    def __init__(self, stop_phrases: PhraseList, keep_phrases: PhraseList) -> None:
        self._stemmer = MultilingualStemmer()
        self._pretoken_ids, self._word_ids, self._term_ids, self._foreign_ids = (
            KeyInterner() for _ in range(4)
        )
        self._pretoken_spans, self._tokens = ArrayQueue(np.int64, 2), ArrayQueue(np.int64)
        """By pre-token id: the start and end of its entries in `_tokens`."""
        self._words, self._word_flags = ArrayQueue(object), ArrayQueue(np.int64)
        self._word_table = ArrayQueue(np.int64, token_filter.COLUMN_COUNT)
        self._terms, self._term_keys = ArrayQueue(object), ArrayQueue(np.int64)
        self._foreign_terms = ArrayQueue(np.int32)
        """By the id of a (word, language) key: its term id."""
        self._stop_phrases, self._keep_phrases = stop_phrases, keep_phrases
        self._stop_terms_by_language: dict[int, set[str]] = {}
        self._phrases = self._build_phrase_table()

    @property
    def size(self) -> int:
        """The memory in use, in units of about 50 bytes."""
        return (
            len(self._pretoken_ids)
            + len(self._tokens.values)
            + 5 * (len(self._word_ids) + len(self._foreign_ids))
        )

    def select_words(self, pretokens: PreTokenBatch) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """Return per-message language codes and offsets, and each selected word's id, term id and vote."""
        pretoken_ids, new_indices = self._pretoken_ids.intern_keys(pretokens.hashes)
        if len(new_indices):
            self._add_pretokens(pretokens, new_indices)
        indptr, languages, words, terms, votes, foreign_indices, keys = token_filter.select_tokens(
            pretokens.indptr,
            pretoken_ids,
            pretokens.flags,
            self._pretoken_spans.values,
            self._tokens.values,
            self._word_table.values,
            self._phrases,
        )
        if len(foreign_indices):
            terms[foreign_indices] = self._get_foreign_term_ids(keys)
        detect_script_languages(pretokens.texts, languages)
        return load_languages().codes[languages], indptr, words, terms, votes

    def get_arrays(self) -> tuple[Ints, Strings, Strings]:
        """Return the term keys and terms, indexed by term id, and the words, indexed by word id."""
        return self._term_keys.values, self._terms.values, self._words.values

    def _add_pretokens(self, pretokens: PreTokenBatch, indices: Ints) -> None:
        is_compound = pretokens.is_compound[indices]
        strings = pretokens.get_strings(indices)
        surface_forms = list(compress(strings, (~is_compound).tolist()))
        words, flags = to_lowercase(" ".join(surface_forms)).split(), list(map(get_case_flag, surface_forms))
        compounds = list(map(split_compound, compress(strings, is_compound.tolist())))
        for word, word_flags in chain.from_iterable(compounds):
            words.append(word)
            flags.append(word_flags)
        spans, lengths = np.empty((len(indices), 2), np.int64), np.fromiter(map(len, compounds), np.int64)
        _compute_token_spans(is_compound, lengths, len(self._tokens.values), spans)
        self._pretoken_spans.append(spans)
        word_ids = self._intern_words(words).astype(np.int64)
        self._tokens.append(
            word_ids << token_filter.FLAG_BITS | self._word_flags.values[word_ids] | np.array(flags, np.int64)
        )

    def _intern_words(self, words: list[str]) -> Ints:
        word_ids, new_indices = self._word_ids.intern_keys(compute_term_keys(words))
        if len(new_indices):
            new_words = np.array(words, object)[new_indices]
            flags, rows = build_word_rows(word_list := new_words.tolist())
            rows[:, token_filter.TERM] = term_ids = self._intern_terms(self._stemmer.stem_words(word_list))
            if len(self._phrases):
                flags[np.isin(term_ids, self._phrases[:, 2])] |= token_filter.PHRASE_START
            self._words.append(new_words)
            self._word_flags.append(flags)
            self._word_table.append(rows)
        return word_ids

    def _intern_terms(self, terms: list[str]) -> Ints:
        keys = compute_term_keys(terms)
        term_ids, new_indices = self._term_ids.intern_keys(keys)
        self._terms.append(np.array(terms, object)[new_indices])
        self._term_keys.append(keys[new_indices])
        return term_ids

    def _get_foreign_term_ids(self, keys: Ints) -> Ints:
        """Return the term id of each of `keys`, which pack a word id and a language index."""
        foreign_ids, new_indices = self._foreign_ids.intern_keys(keys)
        if len(new_indices):
            word_ids, languages = np.divmod(keys[new_indices], 1 << token_filter.LANGUAGE_BITS)
            terms, is_stop_term = np.empty(len(word_ids), object), np.zeros(len(word_ids), np.bool_)
            for language in set(languages.tolist()):
                is_selected = languages == language
                stems = self._stemmer.stem_words(self._words.values[word_ids[is_selected]].tolist(), language)
                terms[is_selected] = stems
                if stop_terms := self._get_stop_terms(language):
                    is_stop_term[is_selected] = [stem in stop_terms for stem in stems]
            self._foreign_terms.append(np.where(is_stop_term, NO_TERM, self._intern_terms(terms.tolist())))
        return self._foreign_terms.values[foreign_ids]

    def _get_stop_terms(self, language: int) -> set[str]:
        if language not in self._stop_terms_by_language:
            stop_words = [phrase[0] for phrase in self._stop_phrases if len(phrase) == 1]
            keep_words = list(chain.from_iterable(self._keep_phrases))
            stop_terms, keep_terms = (
                set(self._stemmer.stem_words(words, language)) for words in (stop_words, keep_words)
            )
            self._stop_terms_by_language[language] = stop_terms - keep_terms
        return self._stop_terms_by_language[language]

    def _build_phrase_table(self) -> Ints:
        rows = [
            [flag, len(phrase), *self._intern_terms(self._stemmer.stem_words(list(phrase)))]
            for flag, phrases in (
                (token_filter.STOP_WORD, self._stop_phrases),
                (token_filter.KEEP_WORD, self._keep_phrases),
            )
            for phrase in phrases
        ]
        table = np.zeros((len(rows), max(map(len, rows), default=3)), np.int64)
        for index, row in enumerate(sorted(rows, key=lambda row: row[2])):
            table[index, : len(row)] = row
        return table


@jit_compile
def _compute_token_spans(is_compound: Bools, compound_lengths: Ints, start: int, spans: Ints) -> None:
    """Fill `spans` for tokens that are stored from `start`: those of single words, then of the compounds."""
    compound_index, compound_start = 0, start + len(spans) - len(compound_lengths)
    for index in range(len(spans)):
        if is_compound[index]:
            spans[index, 0] = compound_start
            spans[index, 1] = compound_start = compound_start + compound_lengths[compound_index]
            compound_index += 1
        else:
            spans[index, 0], spans[index, 1], start = start, start + 1, start + 1
