"""Which clusters outlast a silence of the whole stream."""

from copy import deepcopy

import pytest

from stream_trtd.clustering.results import UNASSIGNED
from stream_trtd.numeric.time_units import DAY_MS, HOUR_MS
from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights

SUBJECTS = build_uniform_weights("ant", "bee", "cow", "doe")


def feed_around_silence(weights_before, weights_after, silent_days, batch_size=50):
    """Feed 150 messages for each of `weights_before`, and after the silence 600 with `weights_after`."""
    generator, stream = MessageGenerator(), PipelineHarness(step=HOUR_MS // 6, embedding="none")
    for weights in weights_before:
        stream.feed_messages(generator.generate_messages(weights, 150), batch_size)
    stream.first_new_id, stream.counts_before = stream.learner.next_id, deepcopy(stream.id_counts)
    stream.time += silent_days * DAY_MS
    return stream.feed_messages(generator.generate_messages(weights_after, 600), batch_size)


def get_new_id_share(stream, story):
    """Return the fraction of the labels of `story` after the silence whose id was created after it."""
    counts = stream.id_counts[story] - stream.counts_before[story]
    del counts[UNASSIGNED]
    return sum(count for key, count in counts.items() if key >= stream.first_new_id) / counts.total()


@pytest.mark.parametrize("batch_size", [3, 150])
def test_steady_subjects_keep_their_ids(batch_size):
    stream = feed_around_silence([SUBJECTS] * 4, SUBJECTS, 10, batch_size)
    stream.assert_distinct_clusters(SUBJECTS)


def test_steady_subject_retires_if_the_stream_resumes_without_it():
    stream = feed_around_silence([SUBJECTS | {"elk": 1}] * 4, SUBJECTS, 10)
    assert [event.cluster_id for event in stream.get_events("retired")] == [stream.get_cluster_id("elk")]


@pytest.mark.parametrize(
    "weights_before",
    [
        [{"quake": 1}] * 4,
        [SUBJECTS] * 3 + [SUBJECTS | {"quake": 2}],
        [SUBJECTS | {"quake": weight} for weight in (8, 1, 0.3, 0.3)],
    ],
    ids=["whole stream", "recent burst", "decaying rate"],
)
def test_story_that_recurs_gets_a_new_id(weights_before):
    stream = feed_around_silence(weights_before, SUBJECTS | {"quake": 2}, 10)
    assert get_new_id_share(stream, "quake") == 1


def test_silence_far_longer_than_the_lifetime_ends_steady_subjects():
    assert get_new_id_share(feed_around_silence([SUBJECTS] * 4, SUBJECTS, 25), "ant") == 1
