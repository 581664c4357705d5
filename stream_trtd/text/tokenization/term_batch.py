"""A batch of tokenized messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from stream_trtd.numeric.arrays import Bools, CsrRows, Ints, Strings, pad_to_length
from stream_trtd.text.tokenization.term_hashing import compute_term_keys

MAX_NAME_VOTES = 12
"""Name votes are clamped to plus or minus this, so that a term adapts quickly to its current usage."""


class StoredTerms(msgspec.Struct):
    lengths: bytes = b""
    items: bytes = b""
    terms: list[str] = []
    words: list[str] = []
    name_votes: bytes = b""


class WordBatch(NamedTuple):
    """Each message's word ids in order: the words that produced a term, and English function words."""

    rows: CsrRows
    spellings: Strings
    id_namespace: object
    """An identity token that stays the same object for as long as the word ids remain valid."""


@dataclass(frozen=True)
class TermBatch:
    """Each message's distinct terms, as indices into the batch's per-term arrays."""

    rows: CsrRows
    keys: Ints
    terms: Strings
    words: Strings
    """The most frequent spelling of each term in the batch."""
    name_votes: Ints
    """int8. Per term: occurrences written as a proper name minus occurrences in lower case."""

    def __len__(self) -> int:
        return len(self.rows.indptr) - 1

    @property
    def lengths(self) -> Ints:
        return self.rows.lengths

    @cached_property
    def is_link(self) -> Bools:
        """Per term, whether it stands for a link, which has an empty spelling."""
        return ~self.words.astype(np.bool_)

    def take_rows(self, row_indices: Ints) -> "TermBatch":
        return replace(self, rows=self.rows.take_rows(np.asarray(row_indices, np.int64))).drop_unused_terms()

    def drop_unused_terms(self) -> "TermBatch":
        """Return the batch without the terms that no row references."""
        used_terms, rows = self.rows.compact_columns(len(self.keys))
        return TermBatch(
            rows,
            self.keys[used_terms],
            self.terms[used_terms],
            self.words[used_terms],
            self.name_votes[used_terms],
        )

    @staticmethod
    def concatenate(batches: Sequence["TermBatch"]) -> "TermBatch":
        if len(batches) < 2:
            return batches[0] if batches else TermBatch.from_stored(StoredTerms())
        columns = [
            (
                term_batch.lengths,
                term_batch.rows.indices,
                term_batch.keys,
                term_batch.terms,
                term_batch.words,
                term_batch.name_votes,
            )
            for term_batch in batches
        ]
        lengths, indices, keys, terms, words, batch_votes = map(np.concatenate, zip(*columns, strict=True))
        keys, merged_indices = np.unique(keys, return_inverse=True)
        # For a term in several batches, the last spelling and the last nonzero vote take precedence.
        last_occurrences, votes = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int8)
        last_occurrences[merged_indices], votes[merged_indices[batch_votes != 0]] = (
            np.arange(len(merged_indices)),
            batch_votes[batch_votes != 0],
        )
        term_offsets = np.cumsum([0, *[len(batch.keys) for batch in batches[:-1]]])
        indices = merged_indices[
            indices + term_offsets.repeat([len(batch.rows.indices) for batch in batches])
        ]
        return TermBatch(
            CsrRows.from_lengths(lengths, indices.astype(np.int32)),
            keys,
            terms[last_occurrences],
            words[last_occurrences],
            votes,
        )

    def to_stored(self) -> StoredTerms:
        lengths, indices = self.lengths.astype("u1").tobytes(), self.rows.indices.astype("<i4").tobytes()
        return StoredTerms(
            lengths, indices, self.terms.tolist(), self.words.tolist(), self.name_votes.tobytes()
        )

    @staticmethod
    def from_stored(stored: StoredTerms) -> "TermBatch":
        indices = np.frombuffer(stored.items, "<i4").astype(np.int32)
        rows, keys = (
            CsrRows.from_lengths(np.frombuffer(stored.lengths, "u1"), indices),
            compute_term_keys(stored.terms),
        )
        if not len(keys) == len(stored.terms) == len(stored.words):
            raise ValueError(f"{len(stored.terms)} terms have {len(keys)} keys and {len(stored.words)} words")
        rows.check_bounds(len(keys))
        votes = pad_to_length(np.frombuffer(stored.name_votes, np.int8), len(keys))[: len(keys)]
        return TermBatch(
            rows, keys, np.array(stored.terms, np.object_), np.array(stored.words, np.object_), votes
        )
