"""Converts texts to features, normalizing vectors from every source to one representation."""

import hashlib
from collections.abc import Sequence

import numpy as np

from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.embedding.model_loader import load_model
from stream_trtd.text.embedding.onnx_encoder import SentenceEncoder
from stream_trtd.text.embedding.quantization import (
    Vectors,
    generate_hash_vectors,
    quantize_vectors,
    sum_weighted_vectors,
)
from stream_trtd.text.embedding.static_embedding import StaticEmbedding, WordVectorCache
from stream_trtd.text.features import Features
from stream_trtd.text.link_terms import append_link_terms
from stream_trtd.text.links import find_links
from stream_trtd.text.tokenization.language_codes import UNKNOWN_LANGUAGE
from stream_trtd.text.tokenization.term_batch import TermBatch, WordBatch
from stream_trtd.text.tokenization.tokenizer import Tokenizer

RULES_VERSION = 3
"""Increment when a code change alters a text's vector for the same model, so stored windows are rebuilt."""

_HASHED_DIMENSIONS = 128


class FeatureExtractor:
    """Extracts terms and vectors from texts. Not thread-safe."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.tokenizer = Tokenizer(settings)
        self._uses_vector_field = settings.vector_field is not None
        self._model: WordVectorCache | SentenceEncoder | None = None
        source = f"field {settings.vector_field}" if self._uses_vector_field else "none"
        if not self._uses_vector_field and settings.embedding != "none":
            model, source = load_model(settings.embedding)
            self._model = WordVectorCache(model) if isinstance(model, StaticEmbedding) else model
        self.has_sentence_vectors = self._uses_vector_field or isinstance(self._model, SentenceEncoder)
        """Vectors from `vector_field` are assumed to come from a sentence encoder."""
        self.has_hashed_vectors = not self._uses_vector_field and self._model is None
        """Hashed vectors of texts that share no term are similar only by chance."""
        rules = ascii((self.tokenizer.fingerprint, RULES_VERSION, source))
        self.fingerprint = hashlib.sha256(rules.encode()).hexdigest()[:16]
        """Equal for two extractors only if they produce the same features for every text."""

    def extract_features(
        self,
        texts: Sequence[str],
        vectors: Floats | None = None,
        languages: Ints | None = None,
        links: Sequence[tuple[str, ...]] | None = None,
    ) -> Features:
        """Return the features of `texts`. `vectors` override the model; `vector_field` disables the model.

        `languages` holds the records' language codes. Each overrides detection unless it is UNKNOWN_LANGUAGE.
        `links` holds the records' links, and defaults to the URLs in `texts`.
        """
        terms, words, language_codes = self.tokenizer.tokenize_with_words(texts)
        if languages is not None and len(languages):  # State of format 1 has no codes.
            np.copyto(language_codes, languages, where=languages != UNKNOWN_LANGUAGE)
        quantized = (
            self._embed_messages(texts, terms, words) if vectors is None else quantize_vectors(vectors)
        )
        terms = append_link_terms(terms, find_links(texts) if links is None else links)
        return Features(terms, quantized, language_codes)

    def _embed_messages(self, texts: Sequence[str], terms: TermBatch, words: WordBatch) -> Vectors:
        if self._uses_vector_field:
            return np.zeros((len(texts), 0), np.int8)
        if isinstance(self._model, WordVectorCache):
            return self._model.embed_messages(words)
        if self._model:
            return self._model.embed_texts(self.tokenizer.clean_for_encoder(texts))
        term_vectors = generate_hash_vectors(terms.keys, _HASHED_DIMENSIONS)
        return sum_weighted_vectors(*terms.rows, term_vectors, np.ones(len(term_vectors), np.int16))
