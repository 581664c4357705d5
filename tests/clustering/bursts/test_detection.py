"""What is announced and what trends."""

import itertools

import numpy as np
import pytest

from stream_trtd import StreamClusterer
from stream_trtd.clustering.learner import Learner
from stream_trtd.numeric.time_units import DAY_MS, MINUTE_MS
from stream_trtd.trends.tracker import TrendTracker
from tests.support.news import NewsFeed


@pytest.mark.parametrize(("gap_ms", "batch_size"), [(1, 50), (500, 10), (500, 500), (600_000, 50)])
def test_story_is_announced_at_its_start_and_at_a_surge_at_any_rate(gap_ms, batch_size):
    feed = NewsFeed(gap_ms, batch_size).play(2000, {"steady": 0.05}).play(2500, {"steady": 0.05, "new": 0.03})
    assert (feed.announced_stories, feed.trending_stories) == (["new"], ["new"])
    assert feed.play(500, {"steady": 0.05, "new": 0.5}).announced_stories == ["new", "new"]


def test_story_that_starts_and_ends_inside_one_batch_is_announced():
    feed = NewsFeed().play(3000)
    texts = [feed.generate_text("brief" if 100 <= index < 130 else None) for index in range(500)]
    _, update = feed.pipeline.process_batch(texts, feed.time + 500 * np.arange(1, 501))
    assert update.breaking_ids == [update.cluster_ids[110]]


def test_cold_start_announces_only_a_dominant_story():
    assert NewsFeed().play(1000, {"dominant": 0.5, "small": 0.05}).announced_stories == ["dominant"]


def test_growing_story_is_announced_once():
    feed = NewsFeed().play(1000)
    for share in np.linspace(0.02, 0.7, 30):
        feed.play(100, {"growing": share})
    assert feed.announced_stories == ["growing"]


def test_story_does_not_surge_because_the_rest_goes_quiet():
    feed = NewsFeed().play(1000).play(3000, {"story": 0.1})
    feed.gap_ms *= 9
    assert feed.play(1000, {"story": 0.9}).announced_stories == ["story"]


def test_ended_story_stops_trending_and_keeps_its_rank_by_size():
    feed = NewsFeed().play(2000).play(500, {"brief": 0.2}).play(800)
    assert (feed.announced_stories, feed.trending_stories) == (["brief"], [])
    assert feed.get_story(feed.rankings[-1].stories[0].cluster_id) == "brief"


def test_sparse_story_in_a_fast_stream_is_announced():
    feed = NewsFeed(gap_ms=1, batch_size=500).play(70_000).play(16_500, {"sparse": 0.001})
    assert feed.announced_stories == ["sparse"]


def test_daily_burst_is_announced_once_but_the_same_burst_at_another_hour_is_news():
    feed = NewsFeed(gap_ms=MINUTE_MS, window_min_messages=600)
    for _ in range(4):
        feed.play(1380).play(60, {"greeting": 0.7})
    assert feed.announced_stories == ["greeting"]
    assert feed.play(700).play(100, {"greeting": 0.9}).announced_stories == ["greeting"] * 2


def test_language_that_wakes_up_is_not_a_story():
    feed, counter = NewsFeed(), itertools.count()

    def generate_russian_text():
        words = ["привет", "утро", "работа", "кофе", "погода", "город", "друзья", "музыка"]
        return " ".join([*feed.rng.sample(words, 3), *(f"слово{next(counter)}" for _ in range(3))])

    feed.play(1500, {generate_russian_text: 0.3}).play(12_000).play(500, {generate_russian_text: 0.6})
    assert feed.announced_stories == []


def test_restored_learner_does_not_announce_again():
    feed = NewsFeed().play(2000).play(500, {"story": 0.1})
    feed.pipeline.learner = Learner.from_snapshot(feed.settings, feed.learner.create_snapshot())
    feed.tracker = TrendTracker(feed.learner)
    assert feed.play(500, {"story": 0.1}).announced_stories == feed.trending_stories == ["story"]


def test_burst_inside_an_everyday_cluster_gets_its_own_id():
    feed = NewsFeed(batch_size=10)

    def generate_check_in():
        return f"at Costa Beach {feed.generate_text(None)}"

    def generate_report():
        return f"earthquake at Costa Beach {feed.generate_text(None)}"

    feed.play(3500, {generate_check_in: 0.01}).play(600, {generate_check_in: 0.01, generate_report: 0.03})
    assert feed.announced_stories == [generate_report]


@pytest.mark.parametrize(
    ("has_one_author", "has_one_text", "expected_count"),
    [(False, False, 1), (True, False, 0), (False, True, 0)],
)
def test_people_make_a_story_and_copies_do_not(has_one_author, has_one_text, expected_count):
    feed, clusterer = NewsFeed(), StreamClusterer(embedding=None)
    clusterer.learn([feed.generate_text(None) for _ in range(2000)])
    texts = [
        f"win a free holiday today with code {n}x" if has_one_text else feed.generate_text("story")
        for n in range(100)
    ]
    learner, messages = clusterer._pipeline.learner, len(texts)
    clusterer.learn(
        texts, authors=["bot" if has_one_author else f"user{number}" for number in range(messages)]
    )
    assert max(cluster.size for cluster in clusterer.clusters()) >= 0.95 * messages
    assert len(learner.list_trending_ids(10)) == expected_count


def test_burst_history_is_bounded_in_time():
    feed = NewsFeed().play(2000).play(300, {"first": 0.2})
    feed.time += 3 * DAY_MS
    assert feed.play(2500).play(300, {"second": 0.2}).announced_stories == ["first", "second"]
    assert len(feed.learner._state.burst_history.entries) == 1
