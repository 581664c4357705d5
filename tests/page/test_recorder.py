import dataclasses
import math
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.errors import StateError
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.overview import Overview
from stream_trtd.page.recorder import Recorder
from stream_trtd.page.time_series import STEP_COUNT
from tests.support.scripted import (
    MINUTE,
    NOON,
    ScriptedLearner,
    build_cluster,
    build_event,
    build_window_stats,
)

DAY = 24 * 60 * MINUTE


def index_stories_by_id(overview):
    return {story.id: story for story in overview.stories}


def count_messages_by_step(arrivals, timeline, cluster_ids):
    steps = [
        (time - timeline.start) // timeline.step for cluster_id, time in arrivals if cluster_id in cluster_ids
    ]
    return [steps.count(step) for step in range(len(timeline.messages))]


@given(
    st.lists(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 200 * MINUTE)), min_size=1), min_size=1)
)
def test_volumes_match_reference_count_for_any_timestamp_order(batches):
    learner = ScriptedLearner(build_cluster(0), build_cluster(1), build_cluster(2))
    recorder = Recorder(learner)
    for batch in batches:
        recorder.record_update(learner.build_update(*zip(*batch, strict=True)))
        overview = recorder.build_overview()
    arrivals = [arrival for batch in batches for arrival in batch]
    timeline = overview.timelines[1]
    assert sum(timeline.messages) == len(arrivals)
    assert len(timeline.messages) <= STEP_COUNT
    assert timeline.unassigned == count_messages_by_step(arrivals, timeline, {-1})
    for story in overview.stories:
        assert story.volumes[1] == count_messages_by_step(arrivals, timeline, {story.id})


def test_hour_timeline_slides_while_long_timeline_grows():
    learner = ScriptedLearner(build_cluster(0))
    recorder = Recorder(learner)
    for minute in range(180):
        recorder.record_update(
            learner.build_update([0, -1], NOON + minute * MINUTE, found=minute, predicted=None)
        )
        overview = recorder.build_overview()
    hour, long_timeline = overview.timelines
    assert (hour.step * len(hour.messages), sum(hour.messages), sum(long_timeline.messages)) == (
        60 * MINUTE,
        120,
        360,
    )
    assert long_timeline.found == list(range(1, 180, 2))
    assert set(long_timeline.predicted) == {None}


@pytest.mark.parametrize("invalid_time", [0, NOON + 365_000 * DAY])
def test_history_recovers_after_event_time_jump(invalid_time):
    learner = ScriptedLearner(build_cluster(0))
    recorder = Recorder(learner)
    for time in (invalid_time, NOON):
        recorder.record_update(learner.build_update([0, 0], time))
        overview = recorder.build_overview()
    assert [(timeline.start, timeline.messages) for timeline in overview.timelines] == [(NOON, [2])] * 2


@pytest.mark.parametrize("batches", [[[NOON, 0, NOON]], [[NOON] * 2, [0]]])
def test_epoch_zero_outlier_does_not_extend_unbounded_timeline(batches):
    learner = ScriptedLearner(build_cluster(0))
    recorder = Recorder(learner, limits=PageLimits(max_step_ms=math.inf))
    for times in batches:
        result = learner.build_update([0] * len(times), times)
        recorder.record_update(dataclasses.replace(result, stats=build_window_stats(NOON)))
        overview = recorder.build_overview()
    assert [(timeline.start, timeline.messages) for timeline in overview.timelines] == [(NOON, [2])] * 2


def test_merge_target_combines_volumes_and_lineage():
    learner = ScriptedLearner(build_cluster(1), build_cluster(2))
    recorder = Recorder(learner)
    merge, split = build_event("merged", 2, merged_into=1), build_event("split", 3, split_from=1)
    recorder.record_update(learner.build_update([1, 1, 2]))
    recorder.record_update(learner.build_update([1, 3], events=[merge, split, build_event("updated", 1)]))
    overview = recorder.build_overview()
    assert {
        cluster_id: (story.volumes[0], story.lineage)
        for cluster_id, story in index_stories_by_id(overview).items()
    } == {
        1: ([4], [merge, split]),
        3: ([1], [split]),
    }
    assert overview.events == [merge, split]


def test_merge_target_inherits_earliest_creation_time():
    learner = ScriptedLearner(build_cluster(1))
    recorder, later_time = Recorder(learner), NOON + 30 * MINUTE
    recorder.record_update(learner.build_update([1]))
    recorder.record_update(learner.build_update([2], later_time, [build_event("born", 2, later_time)]))
    learner.update_cluster(2, size=1)
    assert index_stories_by_id(recorder.build_overview())[2].born == later_time
    recorder.record_update(
        learner.build_update([2], later_time, [build_event("merged", 1, later_time, merged_into=2)])
    )
    assert [(story.born, story.total) for story in recorder.build_overview().stories] == [(NOON, 3)]


def test_retired_story_keeps_volumes_but_no_examples():
    learner = ScriptedLearner(build_cluster(1, examples=["a private message"]))
    recorder = Recorder(learner)
    recorder.record_update(learner.build_update([1, 1, 1]))
    assert recorder.build_overview().stories[0].examples == ["a private message"]
    recorder.record_update(learner.build_update([], events=[build_event("retired", 1)]))
    overview = recorder.build_overview()
    [story] = overview.stories
    assert (story.retired, story.total, story.volumes[0], story.examples, overview.live_stories) == (
        True,
        3,
        [3],
        [],
        [],
    )


def test_recorder_memory_is_bounded_over_months():
    learner = ScriptedLearner()
    recorder = Recorder(learner, limits=PageLimits(max_ids=200, max_ranking_hours=48, max_breaking=5))
    sizes = []
    for hour in range(1000, 1000 + 24 * 60):
        events = [build_event("born", hour), build_event("split", 9000 + hour, split_from=hour)]
        if hour > 1000:
            events += [
                build_event("merged", 8999 + hour, merged_into=hour - 1),
                build_event("retired", hour - 1),
            ]
        recorder.record_update(learner.build_update([hour, 9000 + hour], NOON + hour * 60 * MINUTE, events))
        if hour % 24 == 0:
            recorder.build_overview()
            learner.term_graph_requests.clear()
            sizes.append(len(pickle.dumps(recorder)))
    assert sizes[-1] <= 1.05 * max(sizes[10:15])


def test_pending_updates_are_bounded_without_overview_calls():
    learner = ScriptedLearner(build_cluster(0))
    recorder = Recorder(learner)
    for _ in range(99):
        recorder.record_update(learner.build_update(np.zeros(20_000)))
    assert len(pickle.dumps(recorder)) < 2_000_000
    assert recorder.build_overview().stories[0].volumes[0] == [99 * 20_000]


def test_overview_of_thousands_of_clusters_fits_one_kafka_record():
    rng = random.Random(0)

    def generate_random_text(length):
        return "".join(map(chr, rng.choices(range(0x20000, 0x2A000), k=length)))

    examples = [generate_random_text(150) for _ in range(4000)]
    learner = ScriptedLearner()
    for index in range(3000):
        name = " ".join(generate_random_text(8) for _ in range(10))
        learner.live_clusters[index] = build_cluster(
            index, size=10 + index, trend=-index, name=name, examples=rng.sample(examples, 9)
        )
    recorder = Recorder(learner)
    numpy_rng = np.random.default_rng(0)
    recorder.record_update(
        learner.build_update(
            numpy_rng.integers(0, 3000, 10**6), NOON + numpy_rng.integers(0, 59 * MINUTE, 10**6)
        )
    )
    overview = recorder.build_overview()
    assert (overview.live_clusters, set(index_stories_by_id(overview))) == (
        3000,
        {*range(50), *range(2750, 3000)},
    )
    assert len(overview.to_bytes()) < 900_000
    assert Overview.from_bytes(overview.to_bytes()) == overview


def test_term_graphs_load_round_robin_within_limit():
    learner = ScriptedLearner(*(build_cluster(index, size=100 - index) for index in range(5)))
    recorder = Recorder(learner, limits=PageLimits(max_term_graph_loads=2))
    for _ in range(5):
        overview = recorder.build_overview()
    assert learner.term_graph_requests == [0, 1, 2, 3, 4] * 2
    assert all(story.links for story in overview.stories)


@pytest.mark.parametrize("data", [b"", b"junk", Recorder(ScriptedLearner()).build_overview().to_bytes()[:-3]])
def test_rejects_corrupt_overview_bytes(data):
    with pytest.raises(StateError):
        Overview.from_bytes(data)
