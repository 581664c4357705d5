"""Load extremes: single-message batches, and more stories than a reference-size window can contain."""

from collections import Counter

import numpy as np

from stream_trtd.clustering.learner import Learner
from stream_trtd.pipeline.pipeline import Pipeline
from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights

KNOWN_STORIES = build_uniform_weights("ant", "bee", "cow", "doe", "eel", "fox")


def test_single_message_batches_are_deferred_and_counted():
    writer = MessageGenerator()
    stream = PipelineHarness().feed_messages(writer.generate_messages(KNOWN_STORIES, 2000))
    initial_version = stream.learner.current_model.version

    stream.feed_messages(writer.generate_messages(KNOWN_STORIES, 300), batch_size=1)

    assert 5 <= stream.learner.current_model.version - initial_version <= 30
    stream.assert_distinct_clusters(KNOWN_STORIES)
    assert stream.get_cluster("ant").total == stream.id_counts["ant"][stream.get_cluster_id("ant")]


def test_new_story_in_single_message_batches_gets_id_by_fourth_message():
    writer = MessageGenerator()
    stream = (
        PipelineHarness()
        .feed_messages(writer.generate_messages(KNOWN_STORIES, 2000))
        .feed_messages(writer.generate_messages(KNOWN_STORIES, 10), batch_size=1)
    )

    for direction in ("north", "south", "east", "west"):
        stream.feed_messages(
            [
                ("fire", f"harbour warehouse blaze {direction} pier{direction}"),
                *writer.generate_messages(KNOWN_STORIES, 3),
            ],
            1,
        )

    assert set(stream.id_counts["fire"]) - {-1} - set(map(stream.get_cluster_id, KNOWN_STORIES))


def feed_overlapping_stories(stream, writer, batch_count):
    """Return (story, cluster id) counts of the last batch. Vector = story vector + noise + fixed offset."""
    rng, stories = np.random.default_rng(0), [f"topic{number}q" for number in range(600)]
    story_vectors = dict(zip(stories, rng.normal(size=(600, 64)), strict=True))
    for _ in range(batch_count):
        batch_stories, texts = zip(
            *writer.generate_messages(build_uniform_weights(*stories), 3000), strict=True
        )
        vectors = (
            np.array([story_vectors[story] for story in batch_stories]) + rng.normal(size=(3000, 64)) + 1
        )
        stream.time += 3000
        labels, _ = stream.pipeline.process_batch(texts, stream.time + np.arange(3000), vectors)
    return Counter(zip(batch_stories, labels.cluster_ids.tolist(), strict=True))


def test_hundreds_of_overlapping_stories_stay_separate_and_state_restores():
    writer, stream = MessageGenerator(), PipelineHarness()

    pairs = feed_overlapping_stories(stream, writer, 6)

    assert 540 <= len({cluster_id for _, cluster_id in pairs}) <= len(pairs) <= 750
    resumed_pipeline = Pipeline(
        stream.settings, learner=Learner.from_snapshot(stream.settings, stream.learner.create_snapshot())
    )
    assert (
        resumed_pipeline.learner.current_model.weights.priors.tolist()
        == stream.learner.current_model.weights.priors.tolist()
    )
