"""Regression tests for the accuracy scores in docs/evaluation.md."""

import random
from collections import defaultdict
from functools import cache

import pytest

from benchmarks.runs import score_stream
from tests.support.data import read_stream, require_encoder

# Minimum NMI, ARI and B-cubed F1 at the default batch size, each about 0.015 below the measured score,
# and the maximum ratio of detected to true clusters.
SCORE_BOUNDS = {
    "tweets": (0.925, 0.82, 0.855, 1.8),
    "tweets-t": (0.961, 0.947, 0.94, 1.4),
    "news": (0.865, 0.625, 0.788, 1.8),
    "news-t": (0.917, 0.795, 0.867, 1.4),
    "news-snippets": (0.897, 0.777, 0.834, 1.6),
    "headlines": (0.889, 0.54, 0.746, 1.2),
    "crisis": (0.862, 0.695, 0.778, 9),
    "crisis-timed": (0.936, 0.875, 0.855, 5),
    "chinese": (0.95, 0.94, 0.955, 3),
    "stackoverflow": (0.739, 0.52, 0.704, 8),
    "banking": (0.608, 0.24, 0.393, 2),
}


@cache
def compute_cached_scores(name, **options):
    return score_stream(read_stream(name), **options)


@pytest.mark.parametrize("name", SCORE_BOUNDS)
def test_scores_meet_bounds_before_and_after_merges(name):
    scores, (nmi, ari, bcubed_f1, max_cluster_ratio) = compute_cached_scores(name), SCORE_BOUNDS[name]
    assert scores["nmi"] >= nmi
    assert scores["ari"] >= ari
    assert scores["bcubed_f1"] >= bcubed_f1
    assert scores["clusters"] <= max_cluster_ratio * scores["true_clusters"]
    assert scores["after_merges"]["nmi"] >= scores["nmi"] - 0.005


@pytest.mark.parametrize("name", ["tweets-t", "news", "news-t", "crisis", "chinese"])
@pytest.mark.parametrize("rate", [0.1, 200])
def test_nmi_is_stable_across_message_rates(name, rate):
    assert compute_cached_scores(name, rate=rate)["nmi"] >= compute_cached_scores(name)["nmi"] - 0.04


def test_chatter_is_unassigned_and_story_messages_are_assigned():
    assert compute_cached_scores("crisis")["chatter_unassigned"] >= 0.6
    assert compute_cached_scores("crisis")["unassigned"] <= 0.02


def test_misfiled_ratio_is_low_after_merges():
    assert compute_cached_scores("crisis")["after_merges"]["misfiled"] <= 0.125
    assert compute_cached_scores("crisis", batch_size=10)["after_merges"]["misfiled"] <= 0.145
    assert compute_cached_scores("crisis-timed")["after_merges"]["misfiled"] <= 0.03
    assert compute_cached_scores("crisis-timed", batch_size=10)["after_merges"]["misfiled"] <= 0.03


@pytest.mark.parametrize(("name", "nmi"), [("news", 0.855), ("news-t", 0.89), ("chinese", 0.896)])
def test_nmi_meets_bound_at_batch_size_ten(name, nmi):
    assert compute_cached_scores(name, batch_size=10)["nmi"] >= nmi


def test_encoder_outperforms_builtin_on_narrow_topics():
    scores = compute_cached_scores("banking", embedding=require_encoder())
    assert scores["nmi"] > compute_cached_scores("banking")["nmi"]
    assert scores["nmi"] >= 0.625


def test_cluster_count_decreases_with_breadth():
    narrow_count, default_count, broad_count = (
        score_stream(read_stream("news"), breadth=breadth)["clusters"] for breadth in (0.5, 1, 2)
    )
    assert narrow_count > 1.15 * default_count > 1.15**2 * broad_count


def test_long_posts_do_not_merge_on_random_shared_words():
    stream, rng, texts = read_stream("news")[:6000], random.Random(0), defaultdict(list)
    for message in stream:
        texts[message["label"]].append(message["text"])
    words = [word for message in stream for word in message["text"].split()]
    posts = [
        message | {"text": " ".join(rng.choices(texts[message["label"]], k=7) + rng.choices(words, k=30))}
        for message in stream
    ]
    assert score_stream(posts)["ari"] >= 0.7
