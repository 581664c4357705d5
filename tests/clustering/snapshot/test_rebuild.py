"""Restoring a snapshot with different tokenizer or embedding settings."""

import numpy as np
import pytest

from stream_trtd.clustering.learner import Learner
from stream_trtd.settings.clustering import ClusterSettings
from tests.support.command import generate_sample_rows
from tests.support.data import require_encoder
from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights

MESSAGES = [(row["label"], row["text"]) for row in generate_sample_rows(2200)]


def restore_with_settings(stream, **settings):
    parts = stream.learner.collect_changes()
    restored_stream = PipelineHarness(**settings)
    restored_stream.time, restored_stream.pipeline.learner = (
        stream.time,
        Learner.from_snapshot(ClusterSettings(**settings), parts),
    )
    assert restored_stream.learner.collect_changes().keys() >= {
        key for key in parts if key.startswith("pane/")
    }
    return restored_stream


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"stop_words": ["zebra"]}),
        ({}, {"embedding": "none"}),
        ({"embedding": "none"}, {}),
        ({}, {"embedding": require_encoder}),
    ],
)
def test_rebuild_preserves_cluster_ids_and_history(before, after):
    after = {name: value() if callable(value) else value for name, value in after.items()}
    stream = PipelineHarness(**before).feed_messages(MESSAGES[:2000], 500)
    restored_stream = restore_with_settings(stream, **after)
    summaries = [
        [
            (cluster.id, cluster.name, cluster.total, cluster.born)
            for cluster in compared_stream.learner.list_clusters()
        ]
        for compared_stream in (stream, restored_stream)
    ]
    assert summaries[0] == summaries[1] != []
    restored_stream.feed_messages(MESSAGES[2000:], 20)
    retained_shares = [
        ids[stream.get_cluster_id(story)] / ids.total()
        for story, ids in restored_stream.id_counts.items()
        if story and story in stream.id_counts
    ]
    assert len(retained_shares) > 3
    assert min(retained_shares) >= 0.9


def test_new_stop_words_are_removed_from_names_and_retire_empty_cluster():
    writer = MessageGenerator()
    stream = PipelineHarness().feed_messages(
        writer.generate_messages(build_uniform_weights("ant", "bee"), 200) + [("spam", "buy pills")] * 5
    )
    restored_stream = restore_with_settings(stream, stop_words=["ant0x", "buy", "pills"])
    assert restored_stream.learner.list_clusters()[-1].examples == []
    restored_stream.feed_messages(writer.generate_messages(build_uniform_weights("ant", "bee"), 20))
    assert restored_stream.get_cluster_id("ant") == stream.get_cluster_id("ant")
    assert "ant0x" not in restored_stream.get_cluster("ant").name
    assert [event.cluster_id for event in restored_stream.get_events("retired")] == [
        stream.get_cluster_id("spam")
    ]


def test_ids_persist_when_record_vector_dimensions_change():
    stories, writer, rng = (
        build_uniform_weights("ant", "bee", "cow", "doe"),
        MessageGenerator(),
        np.random.default_rng(0),
    )
    stream = PipelineHarness().feed_messages(writer.generate_messages(stories, 1000))
    restored_stream = restore_with_settings(stream, vector_field="vector")
    for length in (48, 48, 48, 96, 96):
        names, texts = zip(*writer.generate_messages(stories, 200), strict=True)
        vectors = np.eye(4, length)[list(map(list(stories).index, names))] + rng.normal(0, 0.1, (200, length))
        labels, _ = restored_stream.pipeline.process_batch(texts, np.full(200, restored_stream.time), vectors)
        assert labels.cluster_ids.tolist() == list(map(stream.get_cluster_id, names))
