"""Removes deleted messages from the window, and their terms from cluster names and metadata."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_trtd.clustering.corrections.pinning import sample_members
from stream_trtd.clustering.hyperparameters import MIN_CLUSTER_SIZE
from stream_trtd.clustering.index.deletion_index import Deletions
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import CsrRows, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.tokenization.segmentation import is_unspaced
from stream_trtd.text.tokenization.term_batch import MAX_NAME_VOTES, TermBatch

_Tokenize = Callable[[Sequence[str]], TermBatch]


class DeletionResult(NamedTuple):
    """Ids of the clusters changed by deletions. See the fields of the same names in `UpdateResult`."""

    affected_ids: list[int]
    reworded_ids: list[int]
    erased_ids: list[int]


def apply_deletions(
    state: LearnerState, rows: Ints, deletions: Deletions, tokenize: _Tokenize
) -> DeletionResult:
    """Clear `rows`, remove the pins' examples that match `deletions`, and update their clusters.

    The rows keep their indices, so pane boundaries do not move.
    """
    result, membership, registry = DeletionResult([], [], []), state.membership, state.registry
    if state.pins.has_deleted_examples(deletions):
        for cluster_id in sorted(state.pins):
            _remove_deleted_examples(state, cluster_id, deletions, rows, result)
    if not len(rows):
        return result
    vocabulary, deleted_rows, slots = (
        state.window.vocabulary,
        state.window.rows.take_rows(rows),
        membership.slots[rows],
    )
    expired_counts = registry.totals[:-1] - state.compute_volumes()
    # A published word may have the vocabulary's current spelling or that of a deleted message.
    deleted_terms = tokenize([state.texts[row] for row in rows.tolist()])
    spellings = {term: {word} for term, word in zip(deleted_terms.terms, deleted_terms.words, strict=True)}
    terms = {term_id: vocabulary.terms[term_id] for term_id in np.unique(deleted_rows.indices).tolist()}
    for term_id, term in terms.items():
        spellings.setdefault(term, set()).add(vocabulary.words[term_id])

    state.clear_rows(rows)
    obsolete_spellings = _revert_spellings(state, deleted_terms, tokenize)
    state.edit_constraints.drop_terms(
        [term for term_id, term in terms.items() if not vocabulary.terms[term_id]]
    )
    review_slots = []
    for slot in np.unique(slots[slots != NO_SLOT]).tolist():
        metadata, slot_rows = registry.metadata_by_slot[slot], np.flatnonzero(slots == slot)
        deleted_counts = Counter(deleted_rows.take_rows(slot_rows).indices.tolist())
        term_counts = {
            terms[term_id]: (_count_members_with_term(state, term_id, slot), count)
            for term_id, count in deleted_counts.items()
        }
        lost_words = {
            word
            for term, (remaining_count, _) in term_counts.items()
            if not remaining_count
            for word in spellings[term]
        }
        is_reworded = _remove_deleted_terms(metadata, term_counts, lost_words | obsolete_spellings)
        registry.totals[slot] = max(registry.totals[slot] - len(slot_rows), 0)
        state.arrival_counts[slot] += len(slot_rows)
        result.affected_ids.append(metadata.id)

        is_old = expired_counts[slot] >= MIN_CLUSTER_SIZE and metadata.born <= state.window.times[0]
        if membership.sizes[slot] >= MIN_CLUSTER_SIZE:
            if (
                is_reworded
                or len(slot_rows) > membership.hyperparameters.review_share * membership.sizes[slot]
            ):
                review_slots.append(slot)
        elif len(state.pins.get(metadata.id, ())) >= (1 if metadata.pinned else MIN_CLUSTER_SIZE):
            if is_reworded:
                registry.emit_update(slot, int(membership.sizes[slot]))
        elif not (is_old and metadata.name):
            # A single remaining message could not have created a cluster, and may be deleted next.
            result.erased_ids.append(metadata.id)
            state.clear_slot(slot, is_confident=False)
            registry.erase_cluster(slot)
            continue
        if is_reworded:
            result.reworded_ids.append(metadata.id)
    if review_slots:
        membership.prepare_matching()
        registry.update_metadata(membership, np.array(review_slots), state.compute_volumes())
    return result


def _remove_deleted_examples(
    state: LearnerState, cluster_id: int, deletions: Deletions, deleted_rows: Ints, result: DeletionResult
) -> None:
    """Update the pin of `cluster_id`. With no example left, refill it from members, or erase the cluster."""
    registry, old_pin = state.registry, state.pins[cluster_id]
    if not len(deleted_indices := deletions.find_deleted_rows(old_pin.keys)):
        return
    slot = int(registry.get_slots(np.array([cluster_id]))[0])
    pin = old_pin.take_examples(np.setdiff1d(np.arange(len(old_pin)), deleted_indices))
    state.pins[cluster_id] = pin = pin or sample_members(state, slot, deleted_rows)
    result.affected_ids.append(cluster_id)
    if not pin:
        result.erased_ids.append(cluster_id)
        state.clear_slot(slot, is_confident=False)
        registry.erase_cluster(slot)
        return
    terms, remaining_terms = old_pin.features.terms, set(pin.features.terms.terms)
    term_ids = state.window.vocabulary.term_ids.get_ids(terms.keys).tolist()
    lost_words = {
        term: word
        for term, word, term_id in zip(terms.terms, terms.words, term_ids, strict=True)
        if term not in remaining_terms and (term_id < 0 or not _count_members_with_term(state, term_id, slot))
    }
    metadata = registry.metadata_by_slot[slot]
    if _remove_deleted_terms(metadata, dict.fromkeys(lost_words, (0, 1)), set(lost_words.values())):
        result.reworded_ids.append(cluster_id)
        registry.emit_update(slot, int(state.membership.sizes[slot]))


def _count_members_with_term(state: LearnerState, term: int, slot: int) -> int:
    inverted_index = state.membership.inverted_index
    entries = slice(inverted_index.starts[term], inverted_index.starts[term] + inverted_index.lengths[term])
    return int(inverted_index.counts[entries][inverted_index.slots[entries] == slot].sum())


def _remove_deleted_terms(
    metadata: ClusterMetadata, term_counts: dict[str, tuple[int, int]], lost_words: set[str]
) -> bool:
    """Remove `lost_words` from `metadata`. Return whether it used a word that only deleted members had.

    `term_counts` maps each term to its counts in (remaining members, deleted members).
    """

    def is_lost_word(word: str) -> bool:
        return word in lost_words or (
            is_unspaced(word) and any(lost_word in word for lost_word in lost_words if is_unspaced(lost_word))
        )

    lost_terms = {term for term, (remaining_count, _) in term_counts.items() if not remaining_count}
    words = [word for word in metadata.words if not is_lost_word(word)]
    name = " ".join(word for word in metadata.name.split() if metadata.renamed or not is_lost_word(word))
    is_reworded = (words, name) != (metadata.words, metadata.name) or not lost_terms.isdisjoint(
        metadata.lifetime_term_weights
    )
    for term in term_counts.keys() & metadata.lifetime_term_weights.keys():
        remaining_count, deleted_count = term_counts[term]
        metadata.lifetime_term_weights[term] *= remaining_count / (remaining_count + deleted_count)
    metadata.lifetime_term_weights = {
        term: weight for term, weight in metadata.lifetime_term_weights.items() if weight
    }
    if is_reworded:
        metadata.name, metadata.words, metadata.announced_size = name or " ".join(words[:3]), words, 0
        metadata.name_terms = []
    return is_reworded


def _revert_spellings(state: LearnerState, deleted_terms: TermBatch, tokenize: _Tokenize) -> set[str]:
    """Revert the name votes and spellings from `deleted_terms`. Return the spellings that were replaced."""
    vocabulary = state.window.vocabulary
    term_ids = vocabulary.term_ids.get_ids(deleted_terms.keys)
    term_ids, deleted_votes = term_ids[term_ids >= 0], deleted_terms.name_votes[term_ids >= 0]
    votes = vocabulary.name_votes[term_ids]
    reduced_votes = (votes.astype(np.int64) - deleted_votes).clip(-MAX_NAME_VOTES, MAX_NAME_VOTES)
    # Votes saturate at MAX_NAME_VOTES, so the subtraction could flip their sign: clamp at 0.
    vocabulary.name_votes[term_ids] = np.where(reduced_votes * votes < 0, 0, reduced_votes)

    latest_rows = _find_latest_rows(state.window.rows, term_ids, len(vocabulary.terms)).tolist()
    unverified_rows = {
        vocabulary.terms[term_id]: row
        for term_id, row in zip(term_ids.tolist(), latest_rows, strict=True)
        if vocabulary.words[term_id] not in state.texts[row].lower()
    }
    obsolete_spellings: set[str] = set()
    if unverified_rows:
        retokenized_terms = tokenize([state.texts[row] for row in sorted(set(unverified_rows.values()))])
        for term, word, term_id in zip(
            retokenized_terms.terms,
            retokenized_terms.words,
            vocabulary.term_ids.get_ids(retokenized_terms.keys),
            strict=True,
        ):
            if term in unverified_rows and word != vocabulary.words[term_id]:
                obsolete_spellings.add(vocabulary.words[term_id])
                vocabulary.words[term_id] = word
                state.mark_rows_dirty(np.array([unverified_rows[term]]))
    return obsolete_spellings


@jit_compile
def _find_latest_rows(rows: CsrRows, terms: Ints, vocabulary_size: int) -> Ints:
    latest_rows, missing_count = np.zeros(vocabulary_size, np.int64), len(terms)
    for term in terms:
        latest_rows[term] = -1
    for row in range(len(rows.indptr) - 2, -1, -1):
        for index in range(rows.indptr[row], rows.indptr[row + 1]):
            if latest_rows[rows.indices[index]] < 0:
                latest_rows[rows.indices[index]], missing_count = row, missing_count - 1
        if not missing_count:
            break
    return latest_rows[terms]
