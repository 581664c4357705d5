"""Pinned, created and renamed clusters outlast their messages."""

import numpy as np
import pytest

from stream_trtd import StreamClusterer
from stream_trtd.clustering.corrections import pinning
from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.snapshot.model_parts import join_model, split_model
from stream_trtd.clustering.update.pair_similarity import PairComparison
from stream_trtd.errors import EditError
from stream_trtd.numeric.time_units import DAY_MS
from tests.clustering.corrections.test_edits import EditableStream
from tests.support.stories import MessageGenerator, build_uniform_weights, build_vocabulary

OTHER_STORIES = build_uniform_weights(*"bcdef")
CARD_EXAMPLES = [
    "My new card has not arrived",
    "When will my card be delivered?",
    "Still waiting for the card",
]
PASSWORD_EXAMPLES = ["I forgot my password", "How do I reset my password?", "My login password is rejected"]


@pytest.fixture
def stream():
    return EditableStream()


def generate_texts(story, count=10, seed=1):
    return [text for _, text in MessageGenerator(seed).generate_messages({story: 1}, count)]


def label_texts(learner, texts):
    """Return the ids that a follower's copy of the model gives to `texts`."""
    features = learner.extractor.extract_features(texts)
    labels = join_model(split_model(learner.model)).label_messages(features)
    assert labels.scores.tolist() == learner.current_model.label_messages(features).scores.tolist()
    return set(labels.cluster_ids.tolist())


def find_cluster(learner, cluster_id):
    return next(iter(learner.list_clusters(cluster_ids=[cluster_id])), None)


def get_ids(labels):
    return [label.cluster_id for label in labels]


@pytest.mark.parametrize("batch_size", [1, 50])
@pytest.mark.parametrize("edit", [{"kind": "pin"}, {"kind": "rename", "name": "Kept"}], ids=str)
@pytest.mark.parametrize("silent_days", [0, 100])
def test_cluster_matches_after_its_messages_expire(stream, edit, silent_days, batch_size):
    cluster_id = stream.get_cluster_id("a")
    stream.apply_edit(cluster_id=cluster_id, **edit)
    stream.time += silent_days * DAY_MS
    stream.feed_stories(1200, OTHER_STORIES, 200)
    assert find_cluster(stream.learner, cluster_id).size == 0
    assert label_texts(stream.learner, generate_texts("a")) == {cluster_id}
    stream.feed_stories(150, batch=batch_size)
    assert stream.get_cluster_id("a") == cluster_id
    assert find_cluster(stream.learner, cluster_id).size >= 0.8 * stream.id_counts["a"].total()
    stream.assert_distinct_clusters("abcdef", 0.8)


def test_pinned_cluster_does_not_drift(stream):
    cluster_id = stream.get_cluster_id("a")
    [event] = stream.apply_edit("pin", cluster_id)
    assert (event.edit, event.pinned) == ("pin", True)
    stream.feed_drifting_story("a")
    drifted_texts = [stream.writer.generate_text(build_vocabulary("a", 19)) for _ in range(10)]
    assert not label_texts(stream.learner, drifted_texts) & {cluster_id, -1}
    assert label_texts(stream.learner, generate_texts("a")) == {cluster_id}


def test_pinned_cluster_is_never_merged_automatically(stream, monkeypatch):
    cluster_id = stream.get_cluster_id("a")
    stream.apply_edit("pin", cluster_id)
    monkeypatch.setattr(
        PairComparison, "compute_log_odds", lambda comparison, _: np.ones(len(comparison.features))
    )
    monkeypatch.setattr(ClusterMetadata, "compute_similarity", lambda *_: 1.0)

    def find_adjacent_slots(membership, _members, slots, _totals):
        return np.column_stack([slots - 1, slots + 1]) % len(membership.sizes)

    monkeypatch.setattr("stream_trtd.clustering.update.review.find_neighbors", find_adjacent_slots)
    stream.feed_stories(800)
    merges = stream.get_events("merged")
    assert merges
    assert all(cluster_id not in (event.cluster_id, event.merged_into) for event in merges)
    assert stream.get_cluster_id("a") == cluster_id


def test_unpinned_cluster_retires_and_leaves_no_examples(stream):
    cluster_id = stream.get_cluster_id("a")
    stream.apply_edit("pin", cluster_id)
    for edit in (Edit("dissolve", cluster_id), Edit("merge", cluster_id, into=stream.get_cluster_id("b"))):
        with pytest.raises(EditError, match="unpin it first"):
            stream.learner.apply_edit(edit)
    assert not stream.apply_edit("unpin", cluster_id)[0].pinned
    assert stream.feed_stories().get_cluster_id("a") == cluster_id
    stream.feed_stories(1200, OTHER_STORIES, 200)
    assert find_cluster(stream.learner, cluster_id) is None
    assert not any(name.startswith("pin/") for name in stream.learner.create_snapshot())


def test_merge_into_pinned_cluster_adds_examples(stream):
    target_id = stream.get_cluster_id("b")
    stream.apply_edit("pin", target_id)
    stream.apply_edit("merge", stream.get_cluster_id("a"), into=target_id)
    stream.feed_stories()
    assert stream.get_cluster_id("a") == stream.get_cluster_id("b") == target_id


def test_created_cluster_takes_over_its_story_and_others_still_form(stream):
    [event] = stream.apply_edit("create", name="Story A", examples=generate_texts("a"))
    assert (event.event, event.edit, event.name, event.pinned) == ("born", "create", "Story A", True)
    assert event.size > 40
    stream.feed_stories(400, build_uniform_weights("a", "b", "unseen"))
    assert stream.get_cluster_id("a") == event.cluster_id
    stream.assert_distinct_clusters(["a", "b", "unseen"], 0.8)


def test_restored_learner_equals_the_stored_one(stream):
    stream.learner.apply_edit(Edit("create", name="Story A", examples=generate_texts("a")))
    stream.learner.apply_edit(Edit("rename", stream.get_cluster_id("b"), "Story B"))
    restored_learner = Learner.from_snapshot(stream.settings, stream.learner.create_snapshot())
    messages, results = stream.writer.generate_messages(build_uniform_weights(*"acg"), 900), []
    start_time = stream.time
    for learner in (stream.learner, restored_learner):
        stream.pipeline.learner, stream.time, stream.events = learner, start_time, []
        stream.feed_messages(messages, 100)
        results.append((stream.events, stream.learner.list_clusters(), stream.learner.model.thresholds))
    assert results[0] == results[1]


@pytest.mark.parametrize("settings", [{}, {"embedding": "none"}, {"stop_words": ["delivered"]}], ids=str)
def test_clusters_created_before_any_message_outlive_new_settings(tmp_path, settings):
    clusterer = StreamClusterer()
    ids = [
        clusterer.create_cluster("Card", CARD_EXAMPLES),
        clusterer.create_cluster("Login", PASSWORD_EXAMPLES),
    ]
    assert [(cluster.name, cluster.size, cluster.examples) for cluster in clusterer.clusters()] == [
        ("Card", 0, CARD_EXAMPLES),
        ("Login", 0, PASSWORD_EXAMPLES),
    ]
    clusterer.save(tmp_path / "state")
    clusterer = StreamClusterer.load(tmp_path / "state", **settings)
    texts = ["The card never arrived", "Please reset the password", "Lovely mountain weather"]
    assert (
        get_ids(clusterer.label(texts)) == get_ids(clusterer.learn(texts, ["2024-05-01"] * 3)) == [*ids, None]
    )
    assert {(cluster.size, cluster.born) for cluster in clusterer.clusters()} == {(1, 1_714_521_600_000)}
    assert "Login" in clusterer.report().html


def test_created_cluster_uses_the_given_vectors():
    clusterer, vectors = StreamClusterer(), np.eye(8)
    ids = [clusterer.create_cluster(name, ["alpha"], vectors[[row]]) for row, name in enumerate("AB")]
    assert get_ids(clusterer.learn(["gamma", "delta", "omega"], vectors=vectors[[1, 0, 5]])) == [
        *ids[::-1],
        None,
    ]


def test_like_event_elsewhere_gets_its_own_cluster():
    templates = [
        "Strong earthquake hits {}",
        "Earthquake in {} kills dozens",
        "Rescuers reach {} earthquake zone",
    ]
    templates += ["Aftershocks follow {} earthquake", "Death toll rises in {} earthquake"]
    clusterer = StreamClusterer()
    clusterer.learn([text for story in "bcdef" for text in generate_texts(story, 40)])
    pinned_id = clusterer.create_cluster("Chile", [template.format("Chile") for template in templates])
    labels = clusterer.learn(
        [template.format(place) for place in ("Chile", "Turkey") for template in templates]
    )
    assert get_ids(labels) == [pinned_id] * 5 + [pinned_id + 1] * 5


@pytest.mark.parametrize("is_expired", [False, True])
def test_deleted_posts_leave_the_pin(is_expired):
    clusterer = StreamClusterer(window_min_messages=200, window_seconds=1)
    texts = [*generate_texts("a", 6), "a0x a1x a2x zorblat"]
    cluster_id = clusterer.learn(texts, ids=range(7))[-1].cluster_id
    clusterer.pin(cluster_id)
    for story in "bcd" * is_expired:
        clusterer.learn(generate_texts(story, 200))
    learner = clusterer._pipeline.learner
    assert texts[-1] in learner._state.pins[cluster_id].texts

    clusterer.forget(range(1, 7))
    assert learner._state.pins[cluster_id].texts == texts[:1]
    assert "zorblat" not in f"{learner._state.pins[cluster_id].stored}{clusterer.clusters()}"
    assert get_ids(clusterer.label(texts[:1])) == [cluster_id]
    clusterer.forget([0])
    assert [(event.event, event.name) for event in clusterer.events] == [("retired", "")]
    assert not learner._state.pins


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (Edit("create", name="New"), "at least one example"),
        (Edit("create", name="New", examples=["card"] * 101), "at most 100 examples"),
        (Edit("create", name="New", examples=["the", ""]), "no example has a term"),
        (Edit("create", name=" ", examples=["card"]), "1 to 100 characters"),
        (Edit("create", name="Card", examples=["card"]), "cluster 0 is already pinned"),
        (Edit("create", name="New", examples=["card"], vectors=[[1], [2]]), "one row for each example"),
        (Edit("create", name="New", examples=["card"] * 3), "6 examples, and the limit is 5"),
        (Edit("pin"), "there is no cluster"),
    ],
)
def test_rejected_edit_changes_nothing(monkeypatch, edit, expected_message):
    monkeypatch.setattr(pinning, "MAX_TOTAL_EXAMPLES", 5)
    clusterer = StreamClusterer(embedding="none")
    clusterer.create_cluster("Card", CARD_EXAMPLES)
    learner = clusterer._pipeline.learner
    snapshot = learner.create_snapshot()
    with pytest.raises(EditError, match=expected_message):
        learner.apply_edit(edit)
    assert learner.create_snapshot() == snapshot
