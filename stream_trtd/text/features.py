"""The features (terms and vectors) of a batch of messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from stream_trtd.numeric.arrays import Ints, pad_to_length
from stream_trtd.text.embedding.quantization import Vectors
from stream_trtd.text.tokenization.term_batch import StoredTerms, TermBatch


class StoredFeatures(msgspec.Struct):
    terms: StoredTerms
    vectors: bytes
    dimensions: int
    languages: bytes = b""


@dataclass(frozen=True)
class Features:
    terms: TermBatch
    vectors: Vectors
    languages: Ints = field(default_factory=lambda: np.zeros(0, np.int16))
    """int16. Each message's language code (see `language_codes`). If omitted, all are UNKNOWN_LANGUAGE."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "languages", pad_to_length(self.languages, len(self.vectors)))

    def __len__(self) -> int:
        return len(self.vectors)

    def take_rows(self, row_indices: Ints) -> "Features":
        return Features(
            self.terms.take_rows(row_indices), self.vectors[row_indices], self.languages[row_indices]
        )

    @staticmethod
    def concatenate(batches: Sequence["Features"]) -> "Features":
        terms = TermBatch.concatenate([batch.terms for batch in batches])
        # Pad narrower batches: empty ones, and those whose input vectors could not be recomputed.
        width = max(batch.vectors.shape[1] for batch in batches)
        vectors = np.concatenate([_pad_to_width(batch.vectors, width) for batch in batches])
        return Features(terms, vectors, np.concatenate([batch.languages for batch in batches]))

    def to_stored(self) -> StoredFeatures:
        languages = self.languages.astype("<i2").tobytes()
        return StoredFeatures(
            self.terms.to_stored(), self.vectors.tobytes(), self.vectors.shape[1], languages
        )

    @staticmethod
    def from_stored(stored: StoredFeatures) -> "Features":
        terms = TermBatch.from_stored(stored.terms)
        vectors = np.frombuffer(stored.vectors, np.int8).reshape(len(terms), stored.dimensions)
        languages = np.frombuffer(stored.languages, "<i2").astype(np.int16)
        if len(languages) not in (0, len(terms)):
            raise ValueError(f"{len(terms)} messages have {len(languages)} language codes")
        return Features(terms, vectors.copy(), languages)


def _pad_to_width(vectors: Vectors, width: int) -> Vectors:
    return np.pad(vectors, ((0, 0), (0, padding))) if (padding := width - vectors.shape[1]) else vectors
