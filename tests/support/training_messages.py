"""Builds training messages as a labeller sends them."""

import numpy as np

from stream_trtd.clustering.model import Model
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.kafka.protocol.training_messages import OffsetSpan, SenderInfo, TrainingMessage
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor

EXTRACTOR = FeatureExtractor(ClusterSettings(embedding="none"))


def build_training_message(
    partition, offsets, *, span=(0, 0), behind=False, source="topic", leader_epoch=0, texts=None
):
    """Build a message from the owner of `partition`, one of two. Each event time equals its offset."""
    offsets = np.array(offsets, np.int64)
    origin = SenderInfo(f"owner of {partition}", {source: 2}, frozenset([(source, partition)]), "json")
    if not len(offsets):
        return TrainingMessage(origin, behind)
    texts = texts or ["flood warning"] * len(offsets)
    features = EXTRACTOR.extract_features(texts)
    training_batch = TrainingBatch.sample_messages(Model.create_empty(), features, offsets, texts)
    return TrainingMessage(
        origin, behind, *span, [OffsetSpan(source, partition, leader_epoch, offsets)], training_batch
    )
