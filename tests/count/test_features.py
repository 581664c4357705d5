import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.count.features import FEATURES, GRAPH_FEATURES, _orient_edges, compute_count_features
from stream_trtd.count.static_window import build_static_window
from stream_trtd.text.tokenization.tokenizer import Tokenizer
from tests.support.countable import generate_labelled_texts


def build_window(texts):
    return build_static_window(Tokenizer().tokenize(texts))


def compute_named_features(window):
    return dict(zip(FEATURES, np.expm1(compute_count_features(*window)), strict=True))


def compute_reference_features(graph):
    size, count = graph.counted_messages, {term: n for term, n in enumerate(graph.term_counts.tolist()) if n}
    strong_edges = np.column_stack([graph.first_terms, graph.second_terms, graph.pair_counts]).astype(
        np.uint32
    )
    strong_edges = strong_edges[strong_edges[:, 2] * 10 >= graph.term_counts[strong_edges[:, :2]].min(axis=1)]
    _orient_edges(graph.term_counts, strong_edges)  # Used only to break ties between equally frequent terms.
    edges = [
        (*sorted(pair, key=lambda term: -count[term]), shared) for *pair, shared in strong_edges.tolist()
    ]
    non_boilerplate_edges = [edge for edge in edges if count[edge[0]] < 0.95 * size]
    above_chance_edges = [edge for edge in edges if edge[2] * size >= 1.2 * count[edge[0]] * count[edge[1]]]

    def compute_hold(term, edges):
        return max((shared for common, _, shared in edges if common == term), default=0)

    def compute_pull(term, edges):
        return max((shared for _, rare, shared in edges if rare == term), default=0)

    def compute_lead(holding, pulling):
        return sum(
            max(compute_hold(term, holding) - compute_pull(term, pulling), 0) / count[term]
            for term in recurring_terms
        )

    recurring_terms = [term for term in count if count[term] >= 5]
    specific_edges = [
        edge
        for edge in above_chance_edges
        if max(compute_hold(edge[0], above_chance_edges), compute_pull(edge[0], above_chance_edges))
        >= 0.2 * count[edge[0]]
    ]
    hosts = [
        [
            count[common]
            for common, rare, shared in above_chance_edges
            if rare == term and 2 * shared >= count[term]
        ]
        for term in recurring_terms
    ]
    shares = [n / sum(count.values()) for n in count.values()]
    return {
        "messages": size,
        "perplexity": math.exp(-sum(share * math.log(share) for share in shares)),
        "lead": compute_lead(non_boilerplate_edges, non_boilerplate_edges),
        "lead_above_chance": compute_lead(above_chance_edges, above_chance_edges),
        "lead_without_generic_terms": compute_lead(above_chance_edges, specific_edges),
        "leading_terms": sum(
            compute_hold(term, non_boilerplate_edges) - compute_pull(term, non_boilerplate_edges) >= 3
            for term in count
        ),
        "free_terms": sum(
            compute_pull(term, non_boilerplate_edges) < 0.15 * count[term] for term in recurring_terms
        ),
        "free_holders": sum(
            compute_hold(term, above_chance_edges) >= 4
            and compute_pull(term, above_chance_edges) < count[term] / 4
            for term in count
        ),
        "messages_over_host": np.mean([size / max(host) for host in hosts if host] or [0]),
    }


@given(st.integers(1, 12), st.integers(1, 200), st.integers(0, 1000), st.sampled_from([0, 1, 2]))
def test_features_equal_their_definitions(count, messages, seed, keyword_interval):
    texts, _ = generate_labelled_texts(count, messages, seed=seed, chatter=0.2)
    window = build_window(
        [
            f"keyword {text}" if keyword_interval and row % keyword_interval == 0 else text
            for row, text in enumerate(texts)
        ]
    )
    features, expected = compute_named_features(window), compute_reference_features(window[0])
    assert {name: features[name] for name in GRAPH_FEATURES} == pytest.approx(expected, rel=1e-5)


def test_features_ignore_edge_order_and_unused_terms():
    graph, rows = build_window(generate_labelled_texts(8, 400)[0])
    reordered_graph = replace(
        graph,
        first_terms=graph.second_terms[::-1].copy(),
        second_terms=graph.first_terms[::-1].copy(),
        pair_counts=graph.pair_counts[::-1].copy(),
        term_counts=np.pad(graph.term_counts, (0, 50)),
    )
    assert compute_named_features((reordered_graph, rows)) == compute_named_features((graph, rows))


def test_features_ignore_excess_duplicates():
    texts, _ = generate_labelled_texts(8, 400)
    assert compute_named_features(build_window(texts + ["buy cheap pills"] * 5000)) == compute_named_features(
        build_window(texts + ["buy cheap pills"] * 10)
    )


@pytest.mark.parametrize("texts", [[], ["", "the"]])
def test_a_window_without_terms_gives_zeros(texts):
    assert not compute_count_features(*build_window(texts)).any()


def build_chatter_with_story(story_rows):
    """Return 2,000 texts. Every 50th has a collocation, and those in `story_rows` have five story terms."""
    return [
        f"w{row}x" + " san diego" * (row % 50 == 0) + " quake chile coast tsunami alert" * (row in story_rows)
        for row in range(2000)
    ]


@pytest.mark.parametrize(
    ("story_rows", "expected"),
    [((), (0, 0)), (range(1, 2000, 100), (0, 1)), (range(701, 900, 10), (1, 1))],
    ids=["no story", "steady story", "bursting story"],
)
def test_chatter_features_count_stories_and_not_collocations(story_rows, expected):
    texts = build_chatter_with_story(story_rows)
    texts = [text + " quake" * (row - 1 in story_rows[:2]) for row, text in enumerate(texts)]
    features = compute_named_features(build_window(texts))
    assert (features["burst_leaders"], features["hub_terms"]) == pytest.approx(expected, abs=1e-4)
