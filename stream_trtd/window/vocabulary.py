"""Integer ids for the terms in the window."""

from collections.abc import Iterable

import numpy as np

from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Bools, CsrRows, Ints, Strings, pad_to_length
from stream_trtd.text.tokenization.term_batch import MAX_NAME_VOTES, TermBatch
from stream_trtd.text.tokenization.term_hashing import TermIdMap, compute_term_keys


class Vocabulary:
    """Allocates term ids. Released ids are reused, so per-term arrays stay proportional to the window."""

    def __init__(self) -> None:
        self.term_ids = TermIdMap()
        self.keys: Ints = np.zeros(0, np.int64)
        """Indexed by term id, like `terms`, `words` and `name_votes`. All four have spare capacity."""
        self.terms: Strings = np.zeros(0, np.object_)
        self.words: Strings = np.zeros(0, np.object_)
        self.name_votes: Ints = np.zeros(0, np.int8)
        """Positive if the term has recently been written as a proper name."""
        self.is_link: Bools = np.zeros(0, np.bool_)
        """Whether the term stands for a link, and not for a word."""
        self._free_ids = ArrayQueue(np.int32)

    def get_term_ids(self, terms: Iterable[str]) -> Ints:
        """Return the id of each of `terms`, or -1 if it is unknown."""
        return self.term_ids.get_ids(compute_term_keys(terms))

    def add_terms(self, batch: TermBatch) -> Ints:
        """Return the id of each term in `batch`, allocating ids for new terms."""
        term_ids = self.term_ids.get_ids(batch.keys)
        if len(new_indices := (term_ids < 0).nonzero()[0]):
            keys, first_indices, inverse_indices = np.unique(
                batch.keys[new_indices], return_index=True, return_inverse=True
            )
            allocated_ids = self._allocate_ids(len(keys))
            self.term_ids.add(keys, allocated_ids)
            self.keys[allocated_ids], self.terms[allocated_ids], term_ids[new_indices] = (
                keys,
                batch.terms[new_indices[first_indices]],
                allocated_ids[inverse_indices],
            )
        return term_ids

    def record_spellings(
        self, batch: TermBatch, batch_ids: Ints, selection: Ints | slice, are_totals: bool = False
    ) -> None:
        """Store the spellings and name votes of the terms of `batch` in `selection`, whose ids are those in
        `batch_ids`. The latest spelling is kept: the current story's."""
        term_ids, votes = batch_ids[selection].astype(np.intp), batch.name_votes[selection]
        self.words[term_ids], self.is_link[term_ids] = batch.words[selection], batch.is_link[selection]
        votes = votes if are_totals else self.name_votes[term_ids] + votes
        self.name_votes[term_ids] = np.maximum(np.minimum(votes, MAX_NAME_VOTES), -MAX_NAME_VOTES)

    def build_term_batch(self, rows: CsrRows) -> TermBatch:
        """Return `rows` of term ids as a TermBatch, with their keys, terms, spellings and name votes."""
        return TermBatch(rows, self.keys, self.terms, self.words, self.name_votes).drop_unused_terms()

    def release_terms(self, term_ids: Ints) -> None:
        self.term_ids.remove(self.keys[term_ids])
        self.terms[term_ids] = self.words[term_ids] = ""
        self.name_votes[term_ids] = 0
        self._free_ids.append(term_ids)

    def _allocate_ids(self, count: int) -> Ints:
        if (missing_count := count - len(self._free_ids.values)) > 0:
            first_id = len(self.term_ids) + len(self._free_ids.values)
            self._free_ids.append(np.arange(first_id, end_id := first_id + missing_count))
            if end_id > len(self.keys):
                self.is_link = pad_to_length(self.is_link, 2 * end_id)
                columns = self.keys, self.terms, self.words, self.name_votes
                self.keys, self.terms, self.words, self.name_votes = (
                    pad_to_length(column, 2 * end_id) for column in columns
                )
        allocated_ids: Ints = self._free_ids.values[:count].copy()
        self._free_ids.drop_first(count)
        return allocated_ids
