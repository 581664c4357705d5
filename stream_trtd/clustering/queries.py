"""Read-only queries on the live clusters, computed on demand."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import combinations, compress, count

import numpy as np

from stream_trtd.clustering.descriptions import sources
from stream_trtd.clustering.descriptions.examples import build_example, select_examples
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.term_statistics import compute_term_statistics
from stream_trtd.clustering.naming.collocations import Collocations
from stream_trtd.clustering.results import Cluster, ClusterExample, TermLink
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.text.tokenization.language_codes import decode_language_code
from stream_trtd.window.sliding_window import PANE_SIZE

_GRAPH_TERM_COUNT = 12
_RECENT_SHARE = 1 / 6
"""Fraction of the window's time span that counts as recent in a trend."""
_TREND_SMOOTHING_COUNT = 3
"""Added to the numerator and denominator of a trend, so that one or two messages are not a spike."""


def list_clusters(
    state: LearnerState, with_examples: bool, cluster_ids: Container[int] | None
) -> list[Cluster]:
    metadata_by_slot = {
        slot: slot_metadata
        for slot, slot_metadata in state.registry.metadata_by_slot.items()
        if cluster_ids is None or slot_metadata.id in cluster_ids
    }
    if not metadata_by_slot:
        return []
    volumes = state.compute_volumes()
    sizes, (trends, last_seen) = volumes.tolist(), _compute_trends(state, volumes)
    totals = state.registry.totals.tolist()
    slots = sorted(metadata_by_slot, key=lambda slot: (-sizes[slot], metadata_by_slot[slot].id))
    clusters = [
        Cluster(
            id=(metadata := metadata_by_slot[slot]).id,
            name=metadata.name,
            terms=list(metadata.words),
            size=sizes[slot],
            total=totals[slot],
            trend=trends[slot],
            born=metadata.born,
            last_seen=last_seen[slot],
            examples=[],
            muted=metadata.muted,
            renamed=metadata.renamed,
            parent_id=metadata.parent_id,
            title=metadata.title,
            pinned=metadata.pinned,
        )
        for slot in slots
    ]
    return list(_add_details(state, slots, clusters)) if with_examples else clusters


def _add_details(state: LearnerState, slots: list[int], clusters: list[Cluster]) -> Iterator[Cluster]:
    """Yield `clusters` with the fields that are computed from their members."""
    members, copy_sources = state.membership.group_rows_by_slot(), sources.group_copy_sources(state)
    for slot, cluster, examples in zip(slots, clusters, select_examples(state, np.array(slots)), strict=True):
        rows = members.get_row(slot)
        language_counts = Counter(filter(None, state.window.languages[rows].tolist()))
        yield replace(
            cluster,
            examples=[example.text for example in examples],
            language=decode_language_code(max(language_counts, key=language_counts.__getitem__, default=0)),
            author_count=sources.count_authors(state, rows, copy_sources.get_row(slot)),
            top_links=sources.find_top_links(state, rows),
            example_ids=sources.get_example_ids(state.registry.metadata_by_slot[slot], examples),
        )


def select_first_messages(state: LearnerState) -> dict[str, ClusterExample]:
    first_ids = {metadata.first_message_id for metadata in state.registry.metadata_by_slot.values()} - {""}
    rows = compress(count(), map(first_ids.__contains__, state.row_metadata.ids))
    examples = [build_example(state, row) for row in rows]
    # An id that several rows have does not identify the message.
    row_counts = Counter(example.id for example in examples)
    return {
        example.id: ClusterExample(example.keys, example.text)
        for example in examples
        if row_counts[example.id] == 1
    }


def build_term_graph(state: LearnerState, cluster_id: int) -> list[TermLink]:
    """Return co-occurrence counts of the top terms in the most recent messages of `cluster_id`."""
    membership = state.membership
    [slot] = state.registry.get_slots(np.array([cluster_id]))
    if slot == NO_SLOT:
        return []
    rows = (membership.slots == slot).nonzero()[0][-membership.hyperparameters.recent_members :]
    if not len(rows):
        return []
    vocabulary, members = state.window.vocabulary, CsrRows(np.array([0, len(rows)]), rows.astype(np.int32))
    statistics = compute_term_statistics(membership.rows, members, len(membership.is_boilerplate))
    terms, entries = statistics.terms.indices, statistics.entries
    weights = np.bincount(entries.indices) * np.sqrt(membership.idf[terms])
    top_indices = (-weights).argsort(kind="stable")
    top_indices = top_indices[~vocabulary.is_link[terms[top_indices]]][:_GRAPH_TERM_COUNT]
    index_by_term = dict(zip(terms[top_indices].tolist(), top_indices.tolist(), strict=True))
    whole_words = Collocations(membership.rows, members.indices, vocabulary.words).get_whole_words(
        list(index_by_term)
    )
    columns = np.full(len(terms), -1)  # The last column of `incidence` stands for all other terms.
    columns[list(map(index_by_term.__getitem__, whole_words))] = np.arange(len(whole_words))
    incidence = np.zeros((len(rows), len(whole_words) + 1), np.float32)
    incidence[entries.row_indices, columns[entries.indices]] = 1
    pair_counts = (incidence.T @ incidence).astype(np.int64).tolist()
    return [
        TermLink(first_word, second_word, pair_count)
        for (first_index, first_word), (second_index, second_word) in combinations(
            enumerate(whole_words.values()), 2
        )
        if (pair_count := pair_counts[first_index][second_index]) > 1
    ]


def _compute_trends(state: LearnerState, volumes: Ints) -> tuple[list[float], list[int]]:
    """Return, per slot, its recent rate divided by its rate in the rest of the window, and its last time."""
    membership, overflow, now = state.membership, state.overflow, state.watermark.now
    slots = np.concatenate([membership.slots, overflow.slots])
    times = np.concatenate([state.window.times, overflow.times])
    if not len(times):  # A cluster with a pin needs no members.
        return [1.0] * len(volumes), [now] * len(volumes)
    span = now - int(times[0])
    start_time = now - _RECENT_SHARE * span
    recent_counts = membership.sum_by_slot(
        slots,
        np.concatenate(
            [state.window.times > start_time, _count_overflow_since(state, start_time)], dtype=np.float64
        ),
    )
    trends = _compute_rate_ratios(recent_counts, volumes) if span > 0 else np.ones(len(volumes))
    last_seen = np.full(len(volumes) + 1, times.min())
    np.maximum.at(last_seen, slots, times)
    return trends.round(2).tolist(), last_seen.tolist()


def compute_past_trends(state: LearnerState, cluster_id: int, times: Ints) -> list[float]:
    slot = (state.registry.ids == cluster_id).argmax()
    member_times = state.window.times[state.membership.slots == slot]
    member_times.sort()
    start_times = times - _RECENT_SHARE * (times - state.window.times[0])
    counts = member_times.searchsorted(times, "right")
    recent_counts = np.maximum(counts - member_times.searchsorted(start_times, "right"), 0)
    trends: list[float] = _compute_rate_ratios(recent_counts, counts).round(2).tolist()
    return trends


def _compute_rate_ratios(recent_counts: Floats | Ints, total_counts: Ints) -> Floats:
    expected_counts = (total_counts - recent_counts) * _RECENT_SHARE / (1 - _RECENT_SHARE)
    ratios: Floats = (recent_counts + _TREND_SMOOTHING_COUNT) / (expected_counts + _TREND_SMOOTHING_COUNT)
    return ratios


def _count_overflow_since(state: LearnerState, start_time: float) -> Floats:
    """Estimate each overflow entry's message count after `start_time`.

    An entry stores only its last time, so its count is spread evenly from the start of its pane or cluster.
    """
    window, overflow = state.window, state.overflow
    pane_start_times = window.times[
        (overflow.panes * PANE_SIZE - window.first_position).clip(0, len(window) - 1)
    ]
    creation_times = np.zeros(len(state.membership.sizes) + 1, np.int64)
    for slot, metadata in state.registry.metadata_by_slot.items():
        creation_times[slot] = metadata.born
    spans = np.maximum(overflow.times - np.maximum(pane_start_times, creation_times[overflow.slots]), 1)
    counts: Floats = overflow.counts * np.clip((overflow.times - start_time) / spans, 0, 1)
    return counts
