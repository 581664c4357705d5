import itertools
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.runs import LIVE_BATCH_SIZE, run_stream
from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.clustering.results import StoryDescription
from stream_trtd.demo.generator import generate_stream
from stream_trtd.errors import StateError
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.trends.records import (
    BreakingRecord,
    RankedStory,
    TopRecord,
    decode_trend,
    encode_trend,
    encode_trends,
)
from stream_trtd.trends.scoring import score_trends
from stream_trtd.trends.tracker import TrendTracker
from tests.support.data import read_stream
from tests.support.news import NewsFeed
from tests.support.scripted import MINUTE, NOON, ScriptedLearner, build_cluster


def test_muted_story_is_neither_announced_nor_ranked():
    feed = NewsFeed().play(2000, {"muted": 0.01})
    muted_id = feed.get_cluster_id("muted")
    assert muted_id in [story.cluster_id for story in feed.rankings[-1].stories]
    ranking_count = len(feed.rankings)
    feed.record_update(feed.learner.apply_edit(Edit("mute", muted_id)))
    assert len(feed.rankings) == ranking_count + 1
    assert feed.play(500, {"muted": 0.4, "other": 0.2}).announced_stories == ["other"]
    rankings = feed.rankings[ranking_count:]
    assert muted_id not in [story.cluster_id for top in rankings for story in top.stories + top.trending]


def test_ranking_is_published_each_minute_if_changed():
    feed = NewsFeed(batch_size=10).play(600, {"small": 0.05, "large": 0.1})
    assert [top.time // MINUTE - NOON // MINUTE for top in feed.rankings][-5:] == [1, 2, 3, 4, 5]
    assert [feed.get_story(story.cluster_id) for story in feed.rankings[-1].stories[:2]] == ["large", "small"]
    feed.record_update(feed.learner.apply_edit(Edit("unmute", feed.get_cluster_id("large"))))
    assert feed.rankings[-1].time != feed.rankings[-2].time


def test_generated_stories_are_announced_and_a_resumed_tracker_gives_the_same_bytes():
    pipeline, messages = Pipeline(ClusterSettings()), list(itertools.islice(generate_stream(), 8000))
    continuous_tracker, resumed_tracker, announced_stories = (
        TrendTracker(pipeline.learner),
        TrendTracker(pipeline.learner),
        [],
    )
    for start in range(0, len(messages), 100):
        _, texts, times, stories = zip(*messages[start : start + 100], strict=True)
        _, update = pipeline.process_batch(texts, np.array(times))
        records = continuous_tracker.record_update(update)
        assert encode_trends(resumed_tracker.record_update(update)) == encode_trends(records)
        resumed_tracker = TrendTracker(pipeline.learner, resumed_tracker.to_bytes())
        for record in records:
            if isinstance(record, BreakingRecord):
                cluster_stories = (
                    true_story
                    for true_story, cluster_id in zip(stories, update.cluster_ids, strict=True)
                    if cluster_id == record.cluster_id
                )
                announced_stories.append(Counter(cluster_stories).most_common(1)[0][0])
    sizes = Counter(message.label for message in messages if message.label)
    # A cold start has no background against which the stories that are already running could rise.
    running_stories = {message.label for message in messages[:100]}
    new_stories = {story for story, size in sizes.items() if size >= 100} - running_stories
    assert len(new_stories) >= 5
    assert new_stories <= set(announced_stories)
    assert announced_stories.count(None) <= 2, "too many breaking records for chatter"
    assert all(announced_stories.count(story) <= 1 for story in sizes)
    assert resumed_tracker.to_bytes() == continuous_tracker.to_bytes()
    assert len(continuous_tracker.to_bytes()) < 2000


def test_real_disasters_are_announced_early_in_few_records():
    run = run_stream(read_stream("crisis-timed"), batch_size=LIVE_BATCH_SIZE, with_trends=True)
    alerts = [record for record in run.trend_records if isinstance(record, BreakingRecord)]

    def compute_delay(story):
        stories = [label if label == story else None for label in run.stories]
        scores = score_trends(alerts, stories, run.cluster_ids.tolist(), run.times.tolist())
        return scores["median_delay_messages"]

    delays = [compute_delay(story) for story in set(run.stories) - {None}]
    assert sum(delay is not None and delay <= 50 for delay in delays) >= 25, delays
    assert len(alerts) <= 45


@pytest.mark.parametrize(("alert_offset", "expected_offset", "expected_size"), [(3, 3, 2), (0, 2, 1)])
def test_alert_inside_a_batch_counts_the_labels_up_to_its_time(alert_offset, expected_offset, expected_size):
    learner = ScriptedLearner(build_cluster(7, size=4))  # Only 4 of its 8 labels are members.
    learner.alert_times = {7: NOON + alert_offset}
    learner.describe_story = lambda cluster_ids, until: StoryDescription("", 4, [], [])
    update = learner.build_update([-1, -1, *[7] * 8], NOON + np.arange(10))
    alert, *_ = TrendTracker(learner).record_update(replace(update, breaking_ids=[7]))
    assert (alert.time - NOON, alert.size) == (expected_offset, expected_size)


def test_rejects_corrupt_state():
    with pytest.raises(StateError):
        TrendTracker(ScriptedLearner(), TrendTracker(ScriptedLearner()).to_bytes()[:-2])


def test_records_match_documented_json_format():
    breaking, top = (
        BreakingRecord(42, "whale", ["pier"], 14, 31.0, NOON),
        TopRecord(NOON, [RankedStory(42, "whale", 90, 1.5)]),
    )
    assert encode_trend(breaking) == (
        b'{"kind":"breaking","cluster_id":42,"name":"whale","terms":["pier"],"size":14,"trend":31.0,'
        b'"time":"2024-01-01T12:00:00.000Z","title":"","author_count":0,"example_ids":[],"top_links":[]}'
    )
    assert json.loads(encode_trend(top)) == {
        "kind": "top",
        "time": "2024-01-01T12:00:00.000Z",
        "stories": [{"cluster_id": 42, "name": "whale", "size": 90, "trend": 1.5, "title": ""}],
        "trending": [],
    }
    assert list(map(decode_trend, encode_trends([breaking, top]).splitlines())) == [breaking, top]
