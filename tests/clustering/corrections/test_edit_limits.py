"""Edits of clusters that have no members, or that have absorbed many ids."""

from dataclasses import replace

import pytest

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.lifecycle.id_registry import IdRegistry
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from tests.clustering.corrections.test_edits import EditableStream
from tests.support.stories import build_vocabulary


@pytest.mark.parametrize(
    ("kind", "source", "target"),
    [
        ("dissolve", "a", None),
        ("mute", "a", None),
        ("merge", "a", "c"),
        ("merge", "c", "a"),
        ("merge", "a", "b"),
    ],
)
def test_edits_cluster_that_new_stop_words_have_emptied(kind, source, target):
    editable_stream = EditableStream()
    ids = {story: editable_stream.get_cluster_id(story) for story in "abc"}
    stop_words = (*build_vocabulary("a"), *build_vocabulary("b"), *build_vocabulary("filler", count=600))
    editable_stream.settings = replace(editable_stream.settings, stop_words=stop_words)
    editable_stream.pipeline.learner = Learner.from_snapshot(
        editable_stream.settings, editable_stream.learner.create_snapshot()
    )
    editable_stream.pipeline.extractor = editable_stream.learner.extractor
    assert editable_stream.get_cluster("a").size == 0
    event, *_ = editable_stream.apply_edit(kind, ids[source], into=ids.get(target))
    assert (event.cluster_id, event.edit) == (ids[source], kind)
    editable_stream.feed_stories().assert_distinct_clusters("cdef")


def test_resolves_and_erases_every_merged_id():
    registry = IdRegistry(2000)
    registry.reserve_slots(2)
    registry.register_cluster(0, ClusterMetadata(0, 0, "harbour fire"))
    for cluster_id in range(1, 1200):
        registry.register_cluster(1, ClusterMetadata(cluster_id, 0, "harbour fire"))
        registry.merge_cluster(1, 0, 2)
    assert registry.resolve_slot(1) == 0
    events = registry.begin_update(1, 0)
    registry.erase_cluster(0)
    assert {event.cluster_id: event.name for event in events} == dict.fromkeys(range(1200), "")
