"""Serialization of learner state, models and training batches."""

from collections import Counter

import numpy as np
import pytest

from stream_trtd.clustering.index.row_metadata import RowMetadata
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.snapshot.model_columns import ModelColumnsCodec
from stream_trtd.clustering.snapshot.model_parts import join_model, split_model
from stream_trtd.clustering.training_batch import MAX_STORED_CHARACTERS, TrainingBatch
from stream_trtd.errors import StateError
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.links import find_links
from tests.support.command import generate_sample_rows
from tests.support.stories import PipelineHarness
from tests.support.terms import to_term_lists

MESSAGES = [(row["label"], row["text"] + " - The Daily Bugle") for row in generate_sample_rows(6000)]
TEXTS = [text for _, text in MESSAGES]


def feed_and_collect_parts(stream, messages, batch):
    """Feed `messages` to `stream`, and return the snapshot parts that a compacted topic would retain."""
    parts = {}
    for start in range(0, len(messages), batch):
        stream.feed_messages(messages[start : start + batch], batch)
        parts = {
            key: part for key, part in (parts | stream.learner.collect_changes()).items() if part is not None
        }
    return parts


def compute_labels(model, stream):
    assignments = model.label_messages(stream.pipeline.extractor.extract_features(TEXTS))
    return assignments.model, assignments.cluster_ids.tolist(), assignments.scores.tolist(), assignments.names


@pytest.mark.parametrize("batch", [37, 500])
def test_restored_learner_equals_original(batch):
    stream = PipelineHarness(window_min_messages=1000, window_seconds=60)
    parts = feed_and_collect_parts(stream, MESSAGES[:5000], batch)
    restored_learner = Learner.from_snapshot(stream.settings, parts)
    assert (
        restored_learner.list_clusters(with_examples=False)
        == stream.learner.list_clusters(with_examples=False)
        != []
    )
    assert compute_labels(restored_learner.model, stream) == compute_labels(stream.learner.model, stream)
    assert restored_learner.next_id == stream.learner.next_id
    assert parts.keys() == stream.learner.create_snapshot().keys()
    assert sum(name.startswith("pane/") for name in parts) <= 6, "expired panes must be deleted"

    story = Counter(story for story, _ in MESSAGES[4900:5100] if story).most_common(1)[0][0]
    stream.pipeline.learner = restored_learner
    stream.feed_messages(MESSAGES[5000:], batch).get_cluster_id(story)


def test_deferred_batches_are_stored():
    stream = PipelineHarness(step=1, window_min_messages=50).feed_messages(MESSAGES, 500)
    version = stream.learner.model.version
    stream.feed_messages([("new", "alpha beta")], 1)
    assert stream.learner.model.version == version
    restored_learner = Learner.from_snapshot(stream.settings, stream.learner.collect_changes())
    assert compute_labels(restored_learner.model, stream) == compute_labels(stream.learner.model, stream)
    assert restored_learner.create_snapshot()["header"] == stream.learner.create_snapshot()["header"]
    stream.pipeline.learner = restored_learner
    assert stream.feed_messages(MESSAGES[:100]).last_update.stats.messages == len(MESSAGES) + 101


def test_empty_learner_restores_next_id_and_version():
    restored_learner = Learner.from_snapshot(
        ClusterSettings(), Learner(ClusterSettings(), next_id=7, version=9).collect_changes()
    )
    assert (restored_learner.next_id, restored_learner.model.version, restored_learner.list_clusters()) == (
        7,
        9,
        [],
    )


def test_small_batch_changes_few_snapshot_parts():
    stream = PipelineHarness(step=1).feed_messages(MESSAGES, 500)
    all_parts = stream.learner.collect_changes()
    assert stream.learner.collect_changes() == {}
    assert len(stream.feed_messages(MESSAGES[:10]).learner.collect_changes()) < len(all_parts) / 4


def test_rejects_missing_or_corrupt_snapshot_part():
    stream = PipelineHarness()
    parts = feed_and_collect_parts(stream, MESSAGES[:1000], 500)
    for key, part in parts.items():
        with pytest.raises(StateError, match=key):
            Learner.from_snapshot(
                stream.settings,
                {remaining_key: parts[remaining_key] for remaining_key in parts.keys() - {key}},
            )
        with pytest.raises(StateError, match="damaged"):
            Learner.from_snapshot(
                stream.settings, parts | {key: part[:-9] + bytes([part[-9] ^ 1]) + part[-8:]}
            )


def test_patched_model_gives_same_labels_from_a_fraction_of_the_bytes():
    stream, codec = PipelineHarness(window_min_messages=1000, window_seconds=60), ModelColumnsCodec()
    previous = split_model(stream.learner.model)
    decoded, patch_sizes = codec.decode_value(codec.encode_value(previous.columns)), []
    for start in range(0, 2000, 20):
        parts = split_model(stream.feed_messages(MESSAGES[start : start + 20], 20).learner.model)
        patch, previous = codec.create_patch(previous.columns, parts.columns), parts
        decoded = codec.apply_patches(decoded, [patch])
        patch_sizes.append(len(patch))
    model = join_model(parts._replace(columns=decoded))
    assert compute_labels(model, stream) == compute_labels(stream.learner.model, stream)
    assert np.median(patch_sizes) < len(codec.encode_value(decoded)) / 4
    with pytest.raises(ValueError, match="follows version"):
        codec.apply_patches(decoded, [patch])
    with pytest.raises(StateError):
        join_model(parts._replace(header=parts.header[:-1]))


def test_panes_omit_only_the_vectors_that_their_texts_determine():
    long_text = "storm " * MAX_STORED_CHARACTERS + "volcano"
    stream = PipelineHarness().feed_messages([*MESSAGES[:900], ("long", long_text)], 500)
    parts, snapshot = stream.learner.collect_changes(), stream.learner.create_snapshot()
    assert len(parts["pane/0"]) < len(snapshot["pane/0"]) / 2
    assert Learner.from_snapshot(stream.settings, parts).create_snapshot() == snapshot


@pytest.mark.parametrize("last_text", ["ein kurzer Text https://example.org/a", "storm " * 200 + "volcano"])
def test_training_batch_without_features_is_restored_exactly(last_text):
    pipeline, texts = PipelineHarness().pipeline, [*TEXTS[:20], last_text]
    metadata = RowMetadata([""] * 21, find_links(texts), np.zeros(21, np.bool_))
    features = pipeline.extractor.extract_features(texts, None, np.arange(21, dtype=np.int16))
    batch = TrainingBatch.sample_messages(
        pipeline.learner.model, features, np.arange(21), texts, metadata=metadata
    )
    serialized = batch.to_bytes(omit_features=True)
    assert TrainingBatch.from_bytes(serialized, pipeline.extractor).to_bytes() == batch.to_bytes()
    assert (len(serialized) < len(batch.to_bytes()) / 2) == (len(last_text) < MAX_STORED_CHARACTERS)


def test_sampled_training_batch_round_trips_through_split_and_concatenation():
    stream = PipelineHarness(step=1, window_min_messages=500, window_max_messages=1000).feed_messages(
        MESSAGES, 1000
    )
    features = stream.pipeline.extractor.extract_features(TEXTS)
    full_batch = TrainingBatch.sample_messages(stream.learner.model, features, np.arange(len(TEXTS)), TEXTS)
    is_early = full_batch.times < 1234
    joined_batch = TrainingBatch.from_bytes(
        TrainingBatch.concatenate(
            [full_batch.select_messages(is_early), full_batch.select_messages(~is_early)]
        ).to_bytes(),
        stream.pipeline.extractor,
    )
    sample = np.flatnonzero(joined_batch.is_sampled)
    assert 0 < len(sample) < len(TEXTS) == len(joined_batch)
    assert joined_batch.cluster_ids.tolist() == full_batch.cluster_ids.tolist()
    assert joined_batch.texts == [TEXTS[message] for message in sample]
    assert to_term_lists(joined_batch.features.terms) == list(
        map(to_term_lists(features.terms).__getitem__, sample)
    )
