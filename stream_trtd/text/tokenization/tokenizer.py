"""The tokenizer, which converts texts to a `TermBatch`."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version

import icu4py
import numpy as np

from stream_trtd.errors import SettingError
from stream_trtd.numeric.arrays import CsrRows, Ints, pad_to_length
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.settings.clustering import TermSettings
from stream_trtd.text.tokenization.encoder_text import EncoderTextCleaner
from stream_trtd.text.tokenization.languages import load_languages
from stream_trtd.text.tokenization.pretokenizer import pretokenize_texts, split_words
from stream_trtd.text.tokenization.term_batch import MAX_NAME_VOTES, TermBatch, WordBatch
from stream_trtd.text.tokenization.token_cache import NO_TERM, PhraseList, TokenCache
from stream_trtd.text.tokenization.token_filter import FUNCTION_WORD_TERM
from stream_trtd.text.tokenization.word_splitter import HASHTAG_PART

MAX_TERMS = 64
RULES_VERSION = 3
"""Increment when a code change alters a text's terms, so that stored state is rebuilt."""

_MAX_CACHE_SIZE = 900_000


class Tokenizer:
    """Extracts the first MAX_TERMS distinct terms of each text. Not thread-safe."""

    def __init__(self, settings: TermSettings | None = None) -> None:
        settings = settings or TermSettings()
        for entry in settings.keep_words:
            if not _parse_phrases([entry]):
                raise SettingError(f"keep_words entry {entry!r} is a link, mention or symbol, not a word")
        stop_phrases, self._keep_phrases = (
            _parse_phrases(settings.stop_words),
            _parse_phrases(settings.keep_words),
        )
        # Also drop a stop phrase that is written as one word, as in a hashtag.
        self._stop_phrases = sorted({*stop_phrases, *(("".join(phrase),) for phrase in stop_phrases)})
        library_versions = version("PyStemmer"), icu4py.icu_version
        rules = (
            RULES_VERSION,
            library_versions,
            load_languages().digest,
            self._stop_phrases,
            self._keep_phrases,
        )
        self.fingerprint = hashlib.sha256(ascii(rules).encode()).hexdigest()[:16]
        """Equal for two tokenizers only if they produce the same terms for every text."""
        self._cache = TokenCache(self._stop_phrases, self._keep_phrases)
        self._is_updating_cache = False
        """Remains True after an interrupted call, which may have left the cache inconsistent."""
        self._text_cleaner = EncoderTextCleaner(self._stop_phrases, self._keep_phrases)
        self._local_indices: Ints = np.zeros(0, np.int32)

    def tokenize(self, texts: Sequence[str]) -> TermBatch:
        return self.tokenize_with_words(texts)[0]

    def tokenize_with_words(self, texts: Sequence[str]) -> tuple[TermBatch, WordBatch, Ints]:
        """Return the terms, the words and the detected language code of each of `texts`."""
        if self._cache.size > _MAX_CACHE_SIZE or self._is_updating_cache:
            self._cache = TokenCache(self._stop_phrases, self._keep_phrases)
        cache = self._cache
        self._is_updating_cache = True
        languages, input_indptr, input_words, input_terms, votes = cache.select_words(
            pretokenize_texts(texts)
        )
        self._is_updating_cache = False
        keys, terms, words = cache.get_arrays()
        if len(self._local_indices) < len(keys):
            self._local_indices = pad_to_length(self._local_indices, 2 * len(keys))
        indptr, indices, term_ids, spellings, name_votes, word_indptr, word_ids = _build_batch_arrays(
            input_indptr, input_words, input_terms, votes, self._local_indices
        )
        batch = TermBatch(
            CsrRows(indptr, indices), keys[term_ids], terms[term_ids], words[spellings], name_votes
        )
        return batch, WordBatch(CsrRows(word_indptr, word_ids), words, cache), languages

    def clean_for_encoder(self, texts: Sequence[str]) -> list[str]:
        """Return `texts` cleaned for a sentence encoder."""
        return [self._text_cleaner.clean_text(text) for text in texts]


def _parse_phrases(entries: Sequence[str]) -> PhraseList:
    phrases = (
        tuple(word for word, flags in words if not flags & HASHTAG_PART) for words in split_words(entries)
    )
    return sorted(set(filter(None, phrases)))


@jit_compile
def _build_batch_arrays(
    input_indptr: Ints, words: Ints, word_terms: Ints, votes: Ints, local_indices: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints]:
    """Return CSR rows of batch-local terms; each term's cache id, spelling and votes; and CSR rows of words.

    `local_indices` is scratch space for each term's batch-local index plus 1. It is all 0 on return.
    """
    capacity = len(words)
    indptr, indices = np.zeros(len(input_indptr), np.int64), np.empty(capacity, np.int32)
    terms, spellings = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    majority_counts, last_message_ends, vote_totals = (
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int32),
    )
    word_indptr, word_ids = np.zeros(len(input_indptr), np.int64), np.empty(capacity, np.int32)
    entry_count = term_count = word_count = 0
    for message in range(len(indptr) - 1):
        entry_limit = entry_count + MAX_TERMS
        for position in range(np.uint64(input_indptr[message]), np.uint64(input_indptr[message + 1])):
            word, term = words[position], word_terms[position]
            if term == NO_TERM or entry_count == entry_limit:
                continue
            word_ids[np.uint64(word_count)] = word
            word_count += 1
            if term == FUNCTION_WORD_TERM:
                continue
            if not local_indices[np.uint32(term)]:
                (
                    terms[term_count],
                    majority_counts[term_count],
                    last_message_ends[term_count],
                    vote_totals[term_count],
                ) = term, 0, 0, 0
                term_count += 1
                local_indices[term] = term_count
            local_index = np.uint32(local_indices[np.uint32(term)] - 1)
            if majority_counts[local_index] == 0:  # The Boyer-Moore majority vote algorithm.
                spellings[local_index] = word
            majority_counts[local_index] += 1 if spellings[local_index] == word else -1
            vote_totals[local_index] += votes[position]
            if last_message_ends[local_index] <= message:
                last_message_ends[local_index] = message + 1
                indices[np.uint64(entry_count)] = local_index
                entry_count += 1
        indptr[message + 1], word_indptr[message + 1] = entry_count, word_count
    name_votes = np.empty(term_count, np.int8)
    for term_index in range(term_count):
        local_indices[terms[term_index]] = 0
        name_votes[term_index] = max(-MAX_NAME_VOTES, min(MAX_NAME_VOTES, vote_totals[term_index]))
    return (
        indptr,
        indices[:entry_count],
        terms[:term_count],
        spellings[:term_count],
        name_votes,
        word_indptr,
        word_ids[:word_count],
    )
