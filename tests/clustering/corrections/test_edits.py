"""Manual edits emit events, are persisted, and are not undone by model updates."""

from dataclasses import replace

import numpy as np
import pytest

from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.update.pair_similarity import PairComparison
from stream_trtd.errors import EditError
from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights, build_vocabulary

STORIES = build_uniform_weights(*"abcdef")


class EditableStream(PipelineHarness):
    """A stream that restores its learner from a snapshot after each edit."""

    def __init__(self):
        super().__init__(window_min_messages=600, window_seconds=60)
        self.writer = MessageGenerator()
        self.feed_stories()

    def feed_stories(self, count=400, stories=STORIES, batch=50):
        self.id_counts.clear()
        return self.feed_messages(self.writer.generate_messages(stories, count), batch)

    def apply_edit(self, *fields, **keyword_fields):
        version = self.learner.model.version
        result = self.learner.apply_edit(Edit(*fields, **keyword_fields))
        assert result.version == self.learner.model.version == version + 1
        self.events += result.events
        self.pipeline.learner = Learner.from_snapshot(self.settings, self.learner.create_snapshot())
        return result.events

    def feed_drifting_story(self, story):
        for first_word in range(20):
            words = build_vocabulary(story, first_word)
            background_messages = self.writer.generate_messages(build_uniform_weights(*"bcdef"), 100)
            self.feed_messages(
                [(story, self.writer.generate_text(words)) for _ in range(40)] + background_messages, 70
            )


@pytest.fixture
def editable_stream():
    return EditableStream()


def test_manual_name_persists_through_drift_and_rebuild(editable_stream):
    [event] = editable_stream.apply_edit(
        "rename", cluster_id := editable_stream.get_cluster_id("a"), " The  whale "
    )
    assert (event.event, event.edit, event.name) == ("updated", "rename", "The whale")
    event_count = len(editable_stream.events)
    editable_stream.feed_drifting_story("a")
    later_events = [event for event in editable_stream.events[event_count:] if event.cluster_id == cluster_id]
    assert {(event.event, event.name) for event in later_events} == {("updated", "The whale")}
    editable_stream.pipeline.learner = Learner.from_snapshot(
        replace(editable_stream.settings, embedding="none"), editable_stream.learner.create_snapshot()
    )
    editable_stream.pipeline.extractor = editable_stream.learner.extractor
    editable_stream.feed_stories(100)
    assert [
        (cluster.id, cluster.name) for cluster in editable_stream.learner.list_clusters() if cluster.renamed
    ] == [(cluster_id, "The whale")]


def test_mute_preserves_labels_and_flags_every_event(editable_stream):
    event_count = len(editable_stream.events)
    editable_stream.apply_edit("mute", cluster_id := editable_stream.get_cluster_id("a"))
    assert editable_stream.feed_stories().get_cluster_id("a") == cluster_id
    assert editable_stream.get_cluster("a").muted
    editable_stream.feed_stories(1000, build_uniform_weights(*"bcd"))
    events = [event for event in editable_stream.events[event_count:] if event.cluster_id == cluster_id]
    assert events[-1].event == "retired"
    assert all(event.muted for event in events)


def test_unmute_clears_muted_flag(editable_stream):
    editable_stream.apply_edit("mute", editable_stream.get_cluster_id("a"))
    [event] = editable_stream.apply_edit("unmute", editable_stream.get_cluster_id("a"))
    assert (event.edit, event.muted, editable_stream.get_cluster("a").muted) == ("unmute", False, False)


@pytest.mark.parametrize("batch", [10, 200])
def test_manual_merge_is_not_undone_by_creation(editable_stream, batch):
    source_id, target_id, size = (
        editable_stream.get_cluster_id("a"),
        editable_stream.get_cluster_id("b"),
        editable_stream.get_cluster("a").size + editable_stream.get_cluster("b").size,
    )
    editable_stream.apply_edit("rename", source_id, "Both")
    merged_event, updated_event = editable_stream.apply_edit("merge", source_id, into=target_id)
    assert (merged_event.event, merged_event.cluster_id, merged_event.merged_into, merged_event.edit) == (
        "merged",
        source_id,
        target_id,
        "merge",
    )
    assert (updated_event.cluster_id, updated_event.name, updated_event.size) == (target_id, "Both", size)
    next_id = editable_stream.learner.next_id
    editable_stream.feed_stories(1000, batch=batch)
    assert editable_stream.get_cluster_id("a") == editable_stream.get_cluster_id("b") == target_id
    # The merge also persists after one side's messages have expired from the window.
    editable_stream.feed_stories(1000, build_uniform_weights(*"bcdef"), batch).feed_stories(400, batch=batch)
    # The returning terms are usual in the background, so they match once the cluster holds about fifteen.
    assert editable_stream.get_cluster_id("a", 0.75) == target_id
    assert set(editable_stream.id_counts["a"]) <= {target_id, -1}
    assert editable_stream.learner.next_id == next_id
    [event] = editable_stream.apply_edit("mute", source_id)
    assert event.cluster_id == target_id


@pytest.mark.parametrize("batch", [10, 200])
def test_dissolved_cluster_is_not_recreated_while_its_messages_arrive(editable_stream, batch):
    [event] = editable_stream.apply_edit("dissolve", cluster_id := editable_stream.get_cluster_id("a"))
    assert (event.event, event.edit) == ("retired", "dissolve")
    editable_stream.feed_stories(1500, STORIES | {"g": 1}, batch).assert_distinct_clusters("bcdefg")
    assert editable_stream.id_counts["a"].most_common(1)[0][0] == -1
    assert len(editable_stream.learner.list_clusters()) == 6
    with pytest.raises(EditError, match="has ended"):
        editable_stream.apply_edit("rename", cluster_id, "Late")
    editable_stream.feed_stories(1000, build_uniform_weights(*"bcd"), batch).feed_stories(
        batch=batch
    ).get_cluster_id("a")


@pytest.mark.parametrize(
    ("edits", "expected_flags"),
    [
        ({}, [(False, False)]),
        ({"small": "rename"}, [(True, False)]),
        ({"large": "mute"}, [(False, True)]),
        ({"small": "mute"}, [(False, False), (False, True)]),
        ({"small": "rename", "large": "rename"}, [(True, False), (True, False)]),
    ],
)
def test_automatic_merge_preserves_edits(monkeypatch, edits, expected_flags):
    writer, stream = MessageGenerator(), PipelineHarness()
    stream.feed_messages(writer.generate_messages({"large": 2, "small": 1}, 60))
    for story, kind in edits.items():
        stream.learner.apply_edit(Edit(kind, stream.get_cluster_id(story), story))
    monkeypatch.setattr(
        PairComparison, "compute_log_odds", lambda comparison, _: np.ones(len(comparison.features))
    )
    monkeypatch.setattr(ClusterMetadata, "compute_similarity", lambda *_: 1.0)
    stream.feed_messages(
        [(story, f"shared {text}") for story, text in writer.generate_messages({"large": 2, "small": 1}, 60)]
    )
    assert [(cluster.renamed, cluster.muted) for cluster in stream.learner.list_clusters()] == expected_flags


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (Edit("mute", 999), "no cluster 999"),
        (Edit("mute", -1), "no cluster -1"),
        (Edit("merge", 0, into=999), "no cluster 999"),
        (Edit("merge", 0, into=0), "already one"),
        (Edit("rename", 0, " "), "1 to 100"),
        (Edit("rename", 0, "x" * 101), "1 to 100"),
        (Edit("rename", 0, "a\x1b[2J"), "control"),
    ],
)
def test_rejected_edit_leaves_state_unchanged(editable_stream, edit, expected_message):
    previous_snapshot = editable_stream.learner.create_snapshot()
    with pytest.raises(EditError, match=expected_message):
        editable_stream.learner.apply_edit(edit)
    assert editable_stream.learner.create_snapshot() == previous_snapshot
