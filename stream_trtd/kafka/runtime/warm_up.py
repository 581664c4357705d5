"""JIT warm-up: run the core once before joining the group, so that failover never waits for compilation."""

import numpy as np

from stream_trtd.clustering.index.deletion_index import (
    ID_COLUMN,
    KEYS_PER_MESSAGE,
    RECORD_KEY_COLUMN,
    Deletions,
)
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.snapshot.model_parts import join_model, split_model
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.decoding.deletion_keys import hash_ids, hash_record_keys
from stream_trtd.decoding.messages import Messages
from stream_trtd.kafka.clients.partitioner import compute_partitions
from stream_trtd.pipeline.output_records import build_labels
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings

_STORIES = ("river flood town", "election vote count", "football cup final")
_DETAILS = ("north", "south", "east", "west", "morning", "evening", "night")


def warm_up_jit(settings: ClusterSettings) -> None:
    """Compile the core by running it on synthetic texts. Every instance thus validates the count model."""
    texts = [
        f"{story} {first_detail} {second_detail}"
        for story in _STORIES
        for first_detail in _DETAILS
        for second_detail in _DETAILS
    ]
    pipeline = Pipeline(settings)
    times = np.zeros(len(texts), np.int64)
    for _ in range(2):
        pipeline.process_batch(texts, times)
    chunks = {name: chunk for name, chunk in pipeline.learner.collect_changes().items() if chunk is not None}
    learner = Learner.from_snapshot(settings, chunks)
    learner.list_clusters()
    texts = [f"{text} {number}x" for number, text in enumerate(texts)]  # Avoids the duplicate limit.
    model, features = join_model(split_model(learner.model)), pipeline.extractor.extract_features(texts)
    build_labels(Messages(texts, texts, times), model.label_messages(features))
    keys = np.zeros((len(texts), KEYS_PER_MESSAGE), np.int64)
    keys[:, ID_COLUMN], keys[:, RECORD_KEY_COLUMN] = (
        hash_ids(texts),
        hash_record_keys([b"key"] * len(texts), "topic"),
    )
    training_batch = TrainingBatch.sample_messages(model, features, times, texts, keys.__getitem__)
    learner.learn_batch(TrainingBatch.from_bytes(training_batch.to_bytes(), learner.extractor))
    learner.learn_batch(TrainingBatch.from_deletions(Deletions.from_id_keys(keys[::2, ID_COLUMN])))
    compute_partitions([b"key"], 2)


if __name__ == "__main__":
    warm_up_jit(ClusterSettings())
