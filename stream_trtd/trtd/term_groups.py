"""Topic representative term groups.

Yang, Huang and Cai, "Discovering Topic Representative Terms for Short Text Clustering", IEEE Access, 2019.
"""

import numpy as np

from stream_trtd.numeric.arrays import Bools, CsrRows, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.window.cooccurrence import TermGraph


def extract_term_groups(graph: TermGraph, ranks: Ints, delta: float, theta: float) -> CsrRows:
    """Return one row per group, seed first, ordered by descending seed frequency and then by `ranks`.

    Rule 2 follows the authors' program, not the paper: any term that no seed has claimed can be a seed.
    """
    # Rule 1: the graph contains only edges with count >= γ. Either endpoint can be the seed.
    term_counts = graph.term_counts
    affiliations = _find_affiliations(
        graph.first_terms, graph.second_terms, graph.pair_counts, term_counts, delta, theta
    )
    affiliates = CsrRows.from_pairs(*affiliations, len(term_counts))

    # Rule 2: most frequent first, each unclaimed term with affiliates becomes a seed and claims them.
    candidates = np.flatnonzero(affiliates.lengths)
    candidates = candidates[np.lexsort((ranks[candidates], -term_counts[candidates]))]
    seeds = candidates[_select_seeds(candidates, affiliates)]

    groups = affiliates.take_rows(seeds)
    return CsrRows(*_prepend_seeds(seeds, *groups))


def assign_to_groups(messages: CsrRows, groups: CsrRows, term_count: int) -> tuple[Ints, Ints]:
    """Equation 1: return each message's group with the most shared terms (the first on a tie, -1 if none),
    and the number of shared terms."""
    return _find_largest_overlaps(messages, groups.transpose(term_count), len(groups.indptr) - 1)


@jit_compile
def _find_affiliations(
    first_terms: Ints, second_terms: Ints, pair_counts: Ints, term_counts: Ints, delta: float, theta: float
) -> tuple[Ints, Ints]:
    """Rule 3: a term is an affiliate if pair count / term count >= theta and term / seed count >= delta.

    Return parallel arrays of seeds and affiliates.
    """
    seeds, terms, affiliation_count = (
        np.zeros(2 * len(first_terms), np.int32),
        np.zeros(2 * len(first_terms), np.int32),
        0,
    )
    for side in range(2):
        for edge, pair_count in enumerate(pair_counts):
            seed, term = (
                (second_terms[edge], first_terms[edge]) if side else (first_terms[edge], second_terms[edge])
            )
            seeds[affiliation_count], terms[affiliation_count] = seed, term
            affiliation_count += (pair_count / term_counts[term] >= theta) & (
                term_counts[term] / term_counts[seed] >= delta
            )
    return seeds[:affiliation_count], terms[:affiliation_count]


@jit_compile
def _prepend_seeds(seeds: Ints, indptr: Ints, indices: Ints) -> tuple[Ints, Ints]:
    """Return the CSR rows (`indptr`, `indices`) with each row's entry of `seeds` prepended."""
    new_indptr, new_indices = np.zeros(len(indptr), np.int64), np.zeros(len(indices) + len(seeds), np.int32)
    for row, seed in enumerate(seeds):
        new_indices[new_indptr[row]], new_indptr[row + 1] = seed, indptr[row + 1] + row + 1
        for index in range(indptr[row], indptr[row + 1]):
            new_indices[index + row + 1] = indices[index]
    return new_indptr, new_indices


@jit_compile
def _select_seeds(candidates: Ints, affiliates: CsrRows) -> Bools:
    is_claimed, is_seed = np.zeros(len(affiliates.indptr), np.bool_), np.zeros(len(candidates), np.bool_)
    for candidate_index, candidate in enumerate(candidates):
        if not is_claimed[candidate]:
            is_seed[candidate_index] = True
            for index in range(affiliates.indptr[candidate], affiliates.indptr[candidate + 1]):
                is_claimed[affiliates.indices[index]] = True
    return is_seed


@jit_compile
def _find_largest_overlaps(messages: CsrRows, groups_by_term: CsrRows, group_count: int) -> tuple[Ints, Ints]:
    message_count = len(messages.indptr) - 1
    best_indices, overlaps = np.zeros(message_count, np.int64), np.zeros(message_count, np.int64)
    shared_counts, last_message = np.zeros(group_count, np.int64), np.zeros(group_count, np.int64)
    for message in range(message_count):
        best_group, max_overlap = -1, 0
        for term in messages.indices[messages.indptr[message] : messages.indptr[message + 1]]:
            for index in range(groups_by_term.indptr[term], groups_by_term.indptr[term + 1]):
                group = groups_by_term.indices[index]
                shared_counts[group] = shared_counts[group] + 1 if last_message[group] == message else 1
                last_message[group] = message
                if shared_counts[group] > max_overlap or (
                    shared_counts[group] == max_overlap and group < best_group
                ):
                    best_group, max_overlap = group, shared_counts[group]
        best_indices[message], overlaps[message] = best_group, max_overlap
    return best_indices, overlaps
