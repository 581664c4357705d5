from collections import Counter
from itertools import combinations, compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.clustering.lifecycle.watermark import Watermark
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.window.sliding_window import MAX_COPIES, PAIRS_PER_MESSAGE, PANE_SIZE, SlidingWindow

MESSAGE = st.sets(st.sampled_from([f"w{number}" for number in range(30)]), max_size=6).map(sorted)
EXTRACTOR = FeatureExtractor(ClusterSettings(embedding="none"))


def count_expired(window, now):
    return window.count_expired_rows(Watermark(now, now).compute_age, retained_count=0)


def add_texts(window, texts, times=0):
    return window.add_messages(EXTRACTOR.extract_features(texts), np.zeros(len(texts), np.int64) + times)


def make_distinct_texts(count):
    return [f"one{number} two{number}" for number in range(count)]


@given(st.lists(st.tuples(st.lists(MESSAGE, max_size=20), st.integers(0, 25)), max_size=10))
def test_running_counts_equal_a_recount(steps):
    window, expected_messages = SlidingWindow(ClusterSettings()), []
    for messages, drop_count in steps:
        expected_messages += compress(
            messages, add_texts(window, [" ".join(message) for message in messages])
        )
        window.drop_oldest_rows(min(drop_count, len(expected_messages)))
        del expected_messages[:drop_count]

        graph, terms = window.counts.build_graph(1), window.vocabulary.terms
        term_counts = Counter(term for message in expected_messages for term in message)
        edges = zip(graph.first_terms, graph.second_terms, graph.pair_counts, strict=True)
        assert {
            terms[term]: graph.term_counts[term] for term in np.flatnonzero(graph.term_counts)
        } == term_counts
        assert {
            tuple(sorted((terms[first_term], terms[second_term]))): count
            for first_term, second_term, count in edges
        } == Counter(pair for message in expected_messages for pair in combinations(message, 2))
        assert len(window.vocabulary.term_ids) == len(term_counts)
        assert terms[window.vocabulary.get_term_ids(term_counts)].tolist() == list(term_counts)
        assert [
            sorted(terms[term] for term in window.rows.get_row(row)) for row in range(len(window))
        ] == expected_messages


@pytest.mark.parametrize(
    ("interval_ms", "expected_size"), [(10_000, 400), (100, 1000), (1, 2000)], ids=["min", "duration", "max"]
)
def test_window_duration_is_bounded_by_min_and_max_messages(interval_ms, expected_size):
    window = SlidingWindow(
        ClusterSettings(window_seconds=100, window_min_messages=400, window_max_messages=2000)
    )
    add_texts(window, make_distinct_texts(3000), np.arange(3000) * interval_ms)
    assert len(window) - count_expired(window, 3000 * interval_ms) == expected_size


def test_pair_limit_evicts_long_messages_earlier():
    window = SlidingWindow(ClusterSettings(window_min_messages=PANE_SIZE, window_max_messages=5000))
    add_texts(window, [" ".join(f"w{number}x{position}" for position in range(30)) for number in range(2000)])
    window.drop_oldest_rows(count_expired(window, 0))
    assert PAIRS_PER_MESSAGE * 5000 / 2 < len(window.counts.pair_counts) <= PAIRS_PER_MESSAGE * 5000


def test_future_dated_pane_does_not_block_expiry():
    window = SlidingWindow(ClusterSettings(window_seconds=1, window_min_messages=PANE_SIZE))
    add_texts(window, make_distinct_texts(3 * PANE_SIZE), np.repeat([10**13, 0, 60_000], PANE_SIZE))
    assert count_expired(window, 60_000) == 2 * PANE_SIZE


def test_expired_term_ids_are_reused():
    window = SlidingWindow(ClusterSettings())
    for iteration in range(20):
        add_texts(window, [f"t{iteration}x{number} u{iteration}x{number}" for number in range(100)])
        window.drop_oldest_rows(len(window) - 100)
    assert len(window.counts.term_counts) == 400 >= len(window.vocabulary.terms) / 2


def test_rejects_excess_duplicates_and_empty_messages():
    is_accepted = add_texts(
        SlidingWindow(ClusterSettings()), ["big fire", "RT @a: FIRE, big"] * 5 + ["", "small fire"]
    )
    assert np.flatnonzero(is_accepted).tolist() == [*range(MAX_COPIES), 11]


def test_rejected_duplicate_does_not_change_name_votes():
    window = SlidingWindow(ClusterSettings())
    add_texts(window, ["we like google phones"] * MAX_COPIES)
    add_texts(window, ["we like Google phones"] * 9)
    assert window.vocabulary.name_votes.max() <= 0


def test_long_messages_that_differ_only_by_link_are_duplicates():
    window = SlidingWindow(ClusterSettings())
    for text, expected_count in (("Claim free crypto tokens", MAX_COPIES), ("Wow", 10)):
        texts = [f"{text} https://t.example/{expected_count}x{number}" for number in range(10)]
        assert (
            window.add_messages(EXTRACTOR.extract_features(texts), np.zeros(10, np.int64)).sum()
            == expected_count
        )
    assert len(window.vocabulary.term_ids) == np.count_nonzero(window.counts.term_counts)
