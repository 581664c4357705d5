"""Batch TRTD clustering of a complete corpus."""

from dataclasses import dataclass

import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.text.tokenization.term_batch import TermBatch
from stream_trtd.trtd.term_groups import assign_to_groups, extract_term_groups
from stream_trtd.window.cooccurrence import CooccurrenceCounts


@dataclass(frozen=True)
class CorpusClusters:
    labels: Ints
    """Each message's group, or -1."""
    overlaps: Ints
    groups: list[list[str]]
    """Each group's words: the seed, then its affiliates by descending frequency."""
    group_terms: list[list[str]]
    """The normalized terms that correspond to `groups`."""


def cluster_corpus(terms: TermBatch, gamma: int, delta: float, theta: float) -> CorpusClusters:
    counts = CooccurrenceCounts()
    counts.add_rows(terms.rows)
    alphabetical_ranks = np.argsort(np.argsort(terms.terms))
    groups = extract_term_groups(counts.build_graph(gamma), alphabetical_ranks, delta, theta)
    ordered_groups = []
    for group in range(len(groups.lengths)):
        seed, *affiliates = groups.get_row(group).tolist()
        ordered_groups.append(
            [seed, *sorted(affiliates, key=lambda term: (-counts.term_counts[term], terms.terms[term]))]
        )
    return CorpusClusters(
        *assign_to_groups(terms.rows, groups, len(terms.terms)),
        groups=[[terms.words[term] for term in group] for group in ordered_groups],
        group_terms=[[terms.terms[term] for term in group] for group in ordered_groups],
    )
