"""Deleted messages are removed from the window, the snapshot, the model and the report."""

import random

import numpy as np
import pytest
import zstandard

from stream_trtd.clustering.index.deletion_index import (
    DELETION_BLOCK_SIZE,
    KEYS_PER_MESSAGE,
    DeletedIds,
    Deletions,
)
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.snapshot.model_parts import split_model
from stream_trtd.decoding.deletion_keys import hash_ids, hash_record_keys
from stream_trtd.page.report import HtmlReport
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings
from tests.support.stories import MessageGenerator, build_uniform_weights, build_vocabulary

RUMOUR = [
    "Police hunt Quillon Vantreece over harbour arson",
    "Harbour arson suspect is Quillon Vantreece",
    "Quillon Vantreece named in harbour arson",
    "Neighbours say Quillon Vantreece fled after harbour arson",
]


class DeletionHarness:
    """A pipeline that records its snapshot, events and report. A message's id defaults to its text."""

    def __init__(self, **settings):
        self.settings = ClusterSettings(**settings)
        self.pipeline, self.writer = Pipeline(self.settings), MessageGenerator()
        self.learner = self.pipeline.learner
        self.report, self.parts, self.events, self.time = HtmlReport(self.learner, "test"), {}, [], 0

    def learn_batch(self, texts=(), ids=None, keys=None, deleted_ids=(), tombstones=()):
        """Process one batch. `tombstones` are (record key, position in the batch) pairs."""
        rows = np.zeros((len(texts), KEYS_PER_MESSAGE), np.int64)
        rows[:, 0], rows[:, 2] = (
            hash_ids(ids or texts),
            hash_record_keys(keys or [None] * len(texts), "posts"),
        )
        tombstone_deletions = Deletions(
            hash_record_keys([key for key, _ in tombstones], "posts"),
            np.array([position for _, position in tombstones], int),
        )
        deletions = Deletions.concatenate(
            [Deletions.from_id_keys(hash_ids(deleted_ids)), tombstone_deletions], [0, 0]
        )
        times, self.time = self.time + 10 * np.arange(len(texts)), self.time + 10 * len(texts)
        self.labels, self.update_result = self.pipeline.process_batch(
            texts, times, None, rows.__getitem__, deletions
        )
        self.report.record_update(self.update_result)
        self.events += self.update_result.events
        self.parts = {
            key: part for key, part in (self.parts | self.learner.collect_changes()).items() if part
        }
        return self

    def generate_background_texts(self, count=150):
        return [
            text for _, text in self.writer.generate_messages(build_uniform_weights("a", "b", "c"), count)
        ]

    def contains_word(self, word):
        """Return whether `word` occurs in the snapshot, the serialized model or the report."""
        stored_values = map(
            zstandard.decompress, [*self.parts.values(), split_model(self.learner.model).header]
        )
        return any(
            word.encode() in content.lower()
            for content in (*stored_values, self.report.render_html().encode())
        )

    @property
    def message_count(self):
        return self.learner.current_model.stats.messages


@pytest.mark.parametrize("deletions_per_batch", [1, 4])
def test_cluster_of_deleted_posts_retires_without_name_or_terms(deletions_per_batch):
    harness = DeletionHarness()
    rumour_id = harness.learn_batch(RUMOUR + harness.generate_background_texts()).labels.cluster_ids[0]
    assert rumour_id >= 0
    assert harness.learn_batch(harness.generate_background_texts(400)).contains_word("quillon")
    for start in range(0, 4, deletions_per_batch):
        harness.learn_batch(deleted_ids=RUMOUR[start : start + deletions_per_batch])
    last_event = [event for event in harness.events if event.cluster_id == rumour_id][-1]
    assert (last_event.event, last_event.name, last_event.terms) == ("retired", "", [])
    assert not harness.contains_word("quillon")
    assert harness.message_count == 550
    assert len(harness.learner.list_clusters()) == 3


def test_cluster_keeps_id_and_drops_terms_of_deleted_posts():
    harness = DeletionHarness()
    fire_texts = [
        f"Harbour arson {suffix}" for suffix in ("probed", "at dawn", "shuts the docks", "ruins boats")
    ]
    cluster_id = harness.learn_batch(
        fire_texts + RUMOUR + harness.generate_background_texts()
    ).labels.cluster_ids[0]
    assert any("quillon" in event.terms for event in harness.events if event.cluster_id == cluster_id)
    harness.learn_batch(deleted_ids=RUMOUR)
    [cluster] = [candidate for candidate in harness.learner.list_clusters() if candidate.id == cluster_id]
    assert (cluster.name, cluster.size, cluster.total) == ("harbour arson", 4, 4)
    assert (
        harness.update_result.affected_ids,
        harness.update_result.reworded_ids,
        harness.update_result.erased_ids,
    ) == ([cluster_id], [cluster_id], [])
    assert [(event.event, event.cluster_id) for event in harness.update_result.events] == [
        ("updated", cluster_id)
    ]
    assert not harness.contains_word("quillon")


@pytest.mark.parametrize("is_earlier", [False, True])
def test_deletion_applies_to_post_in_same_or_later_batch(is_earlier):
    harness = DeletionHarness()
    if is_earlier:
        harness.learn_batch(deleted_ids=RUMOUR)
    harness.learn_batch(
        RUMOUR + harness.generate_background_texts(), deleted_ids=[] if is_earlier else RUMOUR
    )
    assert len(harness.labels.names) == 154
    assert harness.message_count == 150
    assert not harness.contains_word("quillon")


def test_deletion_applies_to_deferred_batch():
    harness = DeletionHarness(window_min_messages=50)
    version = harness.learn_batch(harness.generate_background_texts(2500)).update_result.version
    assert harness.learn_batch(RUMOUR[:1]).update_result.version == version
    assert not harness.learn_batch(deleted_ids=RUMOUR[:1]).contains_word("quillon")


def test_deletion_decrements_overflow_counts():
    harness, ids = DeletionHarness(), list(map(str, range(10)))
    harness.learn_batch(RUMOUR[:1] * 10 + harness.generate_background_texts(), ids + ["other"] * 150)
    harness.pipeline.learner = harness.learner = Learner.from_snapshot(harness.settings, harness.parts)
    harness.learn_batch(deleted_ids=ids[6:]).learn_batch(deleted_ids=ids[6:])
    assert sorted(cluster.size for cluster in harness.learner.list_clusters())[0] == 6
    assert harness.message_count == 156


def test_tombstone_deletes_only_earlier_messages_with_its_key():
    harness = DeletionHarness()
    harness.learn_batch(RUMOUR[:2] + harness.generate_background_texts(), keys=[b"ann"] * 2 + [b"bob"] * 150)
    harness.learn_batch(
        [*RUMOUR[2:], "Zeppelin sighted"], keys=[b"ann"] * 3, tombstones=[(b"ann", 2), (None, 3)]
    )
    assert not harness.contains_word("quillon")
    assert harness.contains_word("zeppelin")
    assert (
        harness.learn_batch([f"Zeppelin {n} lands" for n in range(10, 20)], keys=[b"ann"] * 10).message_count
        == 161
    )


def test_deletion_keys_differ_across_scopes():
    keys = (
        hash_ids(["7"]),
        hash_ids(["7"], "posts"),
        hash_record_keys([b"7"], "posts"),
        hash_record_keys([b"7"], "news"),
    )
    assert len(np.unique(keys)) == 4
    numbers = hash_ids([str(10**18 + number) for number in range(200_000)])
    assert len(np.unique(numbers)) == len(numbers)


def test_deletion_of_unknown_post_is_no_op():
    harness, control_harness = DeletionHarness(), DeletionHarness()
    for _ in range(3):
        version = harness.learn_batch(
            harness.generate_background_texts(), deleted_ids=["x"]
        ).update_result.version
        assert harness.learn_batch(deleted_ids=["y"]).update_result.version == version
        assert harness.labels.names == []
        control_harness.learn_batch(control_harness.generate_background_texts())
    assert harness.events == control_harness.events


def test_deletion_reverts_spelling_from_deleted_post():
    harness = DeletionHarness()
    harness.learn_batch(
        [f"Harbour whale {word}" for word in build_vocabulary("w", count=5)]
        + harness.generate_background_texts()
    )
    assert harness.learn_batch(["Harbour whaling"]).contains_word("whaling")
    assert not harness.learn_batch(deleted_ids=["Harbour whaling"]).contains_word("whaling")


def test_counts_after_deletions_equal_restored_counts():
    harness, rng, posted_texts = (
        DeletionHarness(window_min_messages=400, window_seconds=1),
        random.Random(0),
        [],
    )
    for _ in range(15):
        posted_texts += (texts := harness.generate_background_texts(90))
        harness.learn_batch(texts, deleted_ids=rng.sample(posted_texts, 30))
    restored_learner = Learner.from_snapshot(harness.settings, harness.parts)
    texts = harness.generate_background_texts()
    features, models = (
        harness.pipeline.extractor.extract_features(texts),
        (restored_learner.model, harness.learner.model),
    )
    assert np.array_equal(*(model.label_messages(features).scores for model in models))
    stats = harness.learn_batch(texts).update_result.stats
    harness.pipeline.learner, harness.time = restored_learner, harness.time - 1500
    assert harness.learn_batch(texts).update_result.stats == stats


def test_oldest_deleted_ids_are_evicted():
    deleted_ids = DeletedIds()
    deleted_ids.add_keys(np.arange(1, 150 * DELETION_BLOCK_SIZE + 2))
    assert len(deleted_ids.keys) == 100 * DELETION_BLOCK_SIZE + 1
    assert deleted_ids.get_deleted_mask(
        np.array([[1, 0, 0], [0, 150 * DELETION_BLOCK_SIZE, 0]])
    ).tolist() == [False, True]
