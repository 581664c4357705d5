"""Skewed timestamps, time jumps, and expiry of idle and low-rate clusters."""

import random

import numpy as np
import pytest

from stream_trtd import StreamClusterer
from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.lifecycle.watermark import Watermark
from stream_trtd.numeric.time_units import DAY_MS, HOUR_MS
from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights, build_vocabulary

START_TIME = 1_700_000_000_123
BACKGROUND_STORIES = build_uniform_weights("ant", "bee", "cow", "doe")
SKEW_PATTERNS = {
    "in bursts": lambda index: (index + 200) % 450 < 150,
    "on one partition": lambda index: index % 3 == 0,
    "once": lambda index: index == 77,
}


@pytest.mark.parametrize("batch", [30, 500])
@pytest.mark.parametrize("error", [HOUR_MS, 400 * DAY_MS, -HOUR_MS, -START_TIME])
@pytest.mark.parametrize("pattern", SKEW_PATTERNS)
def test_minority_of_skewed_timestamps_retires_no_cluster(pattern, error, batch):
    writer, stream = MessageGenerator(), PipelineHarness(step=33, window_min_messages=200, embedding="none")
    stream.time = START_TIME
    stream.feed_messages(
        writer.generate_messages(build_uniform_weights("early"), 100)
        + writer.generate_messages(BACKGROUND_STORIES, 900),
        500,
    )
    indices = np.arange(1500)
    stream.feed_messages(
        writer.generate_messages(BACKGROUND_STORIES, 1500),
        batch,
        stream.time + 33 * indices + error * SKEW_PATTERNS[pattern](indices),
    )
    assert not stream.get_events("retired")
    assert stream.last_update.stats.messages == 2500
    assert stream.last_update.stats.time == START_TIME + 33 * 2499
    stream.assert_distinct_clusters(["early", *BACKGROUND_STORIES])


@pytest.mark.parametrize("gap", [33, 500, 60_000, HOUR_MS])
def test_future_timestamp_bursts_do_not_advance_confirmed_time(gap):
    indices, watermark = np.arange(6000), Watermark()
    times = START_TIME + gap * indices + 365 * DAY_MS * ((indices >= 3000) & (indices % 90 < 30))
    for index in range(0, 6000, 10):
        watermark.assign_timestamps(times[index : index + 10])
        assert watermark.compute_age(START_TIME) <= gap * (index + 10) + (0 if gap < 1000 else 300 * gap)
    assert watermark.now == watermark.confirmed_time == times[-1]


def test_random_timestamps_do_not_move_watermark():
    rng, watermark = random.Random(0), Watermark()
    watermark.assign_timestamps(START_TIME + 100 * np.arange(3000))
    watermark.assign_timestamps(np.array([rng.randrange(10**13) for _ in range(500)]))
    assert watermark.compute_age(START_TIME) < HOUR_MS
    assert (
        watermark.assign_timestamps(START_TIME + 100 * np.arange(3000, 3010))[0][-1]
        == START_TIME + 100 * 3009
    )


@pytest.mark.parametrize("jump", [2 * HOUR_MS, -100 * DAY_MS])
def test_watermark_follows_sustained_time_jump(jump):
    writer, stream = MessageGenerator(), PipelineHarness(step=100, window_min_messages=400)
    stream.time = START_TIME
    stream.feed_messages(
        writer.generate_messages(build_uniform_weights("before"), 300)
        + writer.generate_messages(BACKGROUND_STORIES, 2700),
        500,
    )
    stream.time += jump
    stream.feed_messages(writer.generate_messages(BACKGROUND_STORIES, 3000), 500)
    assert stream.last_update.stats.time == stream.time - 100
    assert 1000 < stream.last_update.stats.messages <= 3000
    assert stream.get_cluster_id("before") in [event.cluster_id for event in stream.get_events("retired")]


def test_outlier_first_timestamp_is_outvoted():
    assert Watermark().assign_timestamps(np.array([10**13, START_TIME, START_TIME + 1, START_TIME + 2]))[0][
        1:
    ].tolist() == [
        START_TIME,
        START_TIME + 1,
        START_TIME + 2,
    ]


def test_same_terms_years_later_create_new_cluster():
    texts = ["Storm closes {} harbour", "{} harbour shut by storm", "Ferries wait out storm in {} harbour"]
    clusterer = StreamClusterer()
    labels = clusterer.learn(
        [text.format(town) for town in ("Bergen", "Cork") for text in texts],
        ["2015-02-01"] * 3 + ["2018-11-20"] * 3,
    )
    assert [label.cluster_id for label in labels] == [0, 0, 0, 1, 1, 1]
    assert "cork" in labels[-1].name
    assert [(event.event, event.cluster_id) for event in clusterer.events][1] == ("retired", 0)


@pytest.mark.parametrize("batch", [1, 20])
def test_low_rate_stream_retires_idle_cluster_and_keeps_sparse_cluster(batch):
    writer, stream = MessageGenerator(), PipelineHarness(step=6 * HOUR_MS)
    days = [
        [("slow", writer.generate_text(build_vocabulary("slow")))] * (day % 3 == 0)
        + writer.generate_messages(build_uniform_weights("ant", "bee"), 4)
        for day in range(90)
    ]
    for day, story in ((10, "first"), (30, "second")):
        days[day] += [(story, writer.generate_text(build_vocabulary("quake"))) for _ in range(30)]
    times = [
        START_TIME + day * DAY_MS + index * DAY_MS // len(day_messages)
        for day, day_messages in enumerate(days)
        for index in range(len(day_messages))
    ]
    stream.feed_messages([message for day in days for message in day], batch, np.array(times))
    stream.assert_distinct_clusters(["slow", "first", "second"], min_share=0.8)
    assert [event.cluster_id for event in stream.get_events("retired")] == [
        stream.get_cluster_id(story, 0.8) for story in ("first", "second")
    ]


def test_messages_expire_after_window_max_seconds():
    stream = PipelineHarness(step=60_000, window_max_seconds=3600).feed_messages(
        MessageGenerator().generate_messages(BACKGROUND_STORIES, 300), batch_size=7
    )
    assert 60 <= stream.last_update.stats.messages <= 61
    assert sum(name.startswith("pane/") for name in stream.learner.collect_changes()) == 1


def test_id_retires_after_topic_drift():
    writer, stream = MessageGenerator(), PipelineHarness(window_min_messages=400, window_seconds=60)
    for step in [0] * 20 + list(range(16)):
        words = build_vocabulary("elk", first=step)
        stream.feed_messages(
            [(step, writer.generate_text(words)) for _ in range(40)]
            + writer.generate_messages(BACKGROUND_STORIES, 160)
        )
    assert stream.get_cluster_id(0) != stream.get_cluster_id(15, 0.5)
    assert stream.get_cluster_id(0) in [event.cluster_id for event in stream.get_events("retired")]


def test_id_merge_requires_similarity_and_member_share():
    typhoon = ClusterMetadata(
        1, 0, most_members=200, lifetime_term_weights={"typhoon": 9, "bopha": 8, "relief": 2}
    )
    similar_cluster, dissimilar_cluster = (
        ClusterMetadata(2, 0, lifetime_term_weights={name: 9, "relief": 3}) for name in ("bopha", "nightclub")
    )
    assert typhoon.can_merge_into(similar_cluster, 150, Hyperparameters())
    assert not typhoon.can_merge_into(similar_cluster, 3, Hyperparameters())
    assert not typhoon.can_merge_into(dissimilar_cluster, 150, Hyperparameters())


@pytest.mark.parametrize("batch", [10, 500])
@pytest.mark.parametrize("error", [7 * DAY_MS, -7 * DAY_MS, -365 * DAY_MS])
def test_reverted_time_jump_retires_no_cluster(error, batch):
    writer, stream, indices = MessageGenerator(), PipelineHarness(step=1000), np.arange(1400)
    stream.time = START_TIME
    stream.feed_messages(writer.generate_messages(BACKGROUND_STORIES, 1000), 500)
    ids = set(map(stream.get_cluster_id, BACKGROUND_STORIES))
    stream.feed_messages(
        writer.generate_messages(BACKGROUND_STORIES, 1400),
        batch,
        stream.time + 1000 * indices + error * (abs(indices - 450) < 150),
    )
    assert not ids & {event.cluster_id for event in stream.get_events("retired")}
    assert np.ptp(stream.learner._state.window.times) < HOUR_MS


def test_cluster_keeps_id_at_one_message_per_day():
    writer, times = (
        MessageGenerator(),
        START_TIME + np.append(60_000 * np.arange(12), DAY_MS * np.arange(1, 21)),
    )
    stream = PipelineHarness().feed_messages(
        [("it", writer.generate_text(build_vocabulary("elk"))) for _ in times], 1, times
    )
    assert [event.event for event in stream.events if event.event != "updated"] == ["born"]


def test_messages_before_jump_detection_do_not_extend_old_cluster():
    writer, stream = MessageGenerator(), PipelineHarness(step=1000)
    stream.time = START_TIME
    stream.feed_messages(
        writer.generate_messages(BACKGROUND_STORIES | build_uniform_weights("quake"), 1000), 500
    )
    old_id, stream.time = stream.get_cluster_id("quake"), stream.time + 700 * DAY_MS
    stream.feed_messages(
        writer.generate_messages(BACKGROUND_STORIES | build_uniform_weights("quake"), 300), 10
    ).id_counts.clear()
    assert (
        stream.feed_messages(
            writer.generate_messages(BACKGROUND_STORIES | build_uniform_weights("quake"), 100), 10
        ).get_cluster_id("quake")
        != old_id
    )


def test_copies_keep_id_beyond_window_max_seconds():
    stream = PipelineHarness(step=1000, window_max_seconds=60).feed_messages(
        [("flood", "win a free holiday")] * 300, 5
    )
    assert len(stream.id_counts["flood"]) == 1
