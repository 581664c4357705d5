"""Training batches: the learner's input, with sampling and serialization."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import msgspec
import numpy as np

from stream_trtd.clustering.index.deletion_index import (
    KEYS_PER_MESSAGE,
    NO_DELETIONS,
    Deletions,
    pack_keys,
    unpack_keys,
)
from stream_trtd.clustering.index.row_metadata import RowMetadata, StoredRowMetadata
from stream_trtd.clustering.model import Model
from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.serialization.codec import (
    deserialize,
    pack_ints,
    require_valid,
    serialize,
    unpack_ints,
    wrap_decode_errors,
)
from stream_trtd.settings.input import OLD_MESSAGE_AGE_MS
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.text.features import Features, StoredFeatures
from stream_trtd.text.tokenization.term_batch import TermBatch

MAX_STORED_CHARACTERS = 600
_SAMPLED = -2
_MIN_SAMPLE_SIZE = 500
_LOW_CONFIDENCE_SHARE = 0.75


@dataclass(frozen=True)
class TrainingBatch:
    """A batch to learn. All messages have a time; only sampled messages have the other columns."""

    times: Ints
    cluster_ids: Ints
    """For an unsampled message, its cluster id under the sampling model; otherwise `_SAMPLED`."""
    features: Features
    texts: list[str]
    keys: Ints
    metadata: RowMetadata
    deletions: Deletions = NO_DELETIONS

    def __len__(self) -> int:
        return len(self.times)

    @property
    def is_sampled(self) -> Bools:
        is_sampled: Bools = self.cluster_ids == _SAMPLED
        return is_sampled

    @staticmethod
    def from_deletions(deletions: Deletions) -> "TrainingBatch":
        empty_array, features = (
            np.zeros(0, np.int64),
            Features(TermBatch.concatenate([]), np.zeros((0, 0), np.int8)),
        )
        keys = empty_array.reshape(0, KEYS_PER_MESSAGE)
        return TrainingBatch(
            empty_array, empty_array, features, [], keys, RowMetadata.create_blank(), deletions
        )

    @staticmethod
    def sample_messages(
        model: Model,
        features: Features,
        times: Ints,
        texts: Sequence[str],
        get_keys: Callable[[Ints], Ints] | None = None,
        deletions: Deletions = NO_DELETIONS,
        metadata: RowMetadata | None = None,
    ) -> "TrainingBatch":
        """Sample at the rate that `model` sets, with up to `_LOW_CONFIDENCE_SHARE` for weak matches first.

        `get_keys` returns the deletion keys for given message indices. It is called only for the sample.
        """
        cluster_ids, sample = np.full(len(features), _SAMPLED), np.arange(len(features))
        metadata = metadata or RowMetadata.create_blank(len(features))
        sample_size = max(_MIN_SAMPLE_SIZE, round(model.thresholds.sample_share * len(features)))
        if sample_size < len(features):
            matches = model.match_messages(features)
            cluster_ids = model.ids[matches.slots]
            is_low_confidence = (matches.log_odds < model.thresholds.explained_odds) & (
                features.terms.lengths > 0
            )
            priority_indices = sample_evenly(
                np.flatnonzero(is_low_confidence), int(sample_size * _LOW_CONFIDENCE_SHARE)
            )
            cluster_ids[priority_indices] = _SAMPLED
            cluster_ids[
                sample_evenly(np.flatnonzero(cluster_ids != _SAMPLED), sample_size - len(priority_indices))
            ] = _SAMPLED
            sample = np.flatnonzero(cluster_ids == _SAMPLED)
            features, texts = features.take_rows(sample), list(map(texts.__getitem__, sample.tolist()))
            metadata = metadata.select_rows(cluster_ids == _SAMPLED)
        sample_keys = get_keys(sample) if get_keys else np.zeros((len(sample), KEYS_PER_MESSAGE), np.int64)
        texts = [text[:MAX_STORED_CHARACTERS] for text in texts]
        return TrainingBatch(times, cluster_ids, features, texts, sample_keys, metadata, deletions)

    def with_times(self, times: Ints) -> "TrainingBatch":
        """Replace the records' times by the effective `times`, and flag the messages that arrived late."""
        metadata, is_late = self.metadata, self.times + OLD_MESSAGE_AGE_MS < times
        if np.count_nonzero(is_late):
            metadata = replace(metadata, is_old=metadata.is_old | is_late[self.is_sampled])
        return TrainingBatch(
            times, self.cluster_ids, self.features, self.texts, self.keys, metadata, self.deletions
        )

    def select_messages(
        self, message_mask: Bools, deletion_mask: Bools | slice = slice(None)
    ) -> "TrainingBatch":
        sample_mask = message_mask[self.is_sampled]
        features, texts = (
            self.features.take_rows(np.flatnonzero(sample_mask)),
            compress(self.texts, sample_mask),
        )
        deletions = Deletions(*(column[deletion_mask] for column in self.deletions))
        positions = deletions.map_positions(np.flatnonzero(message_mask).searchsorted)
        return TrainingBatch(
            self.times[message_mask],
            self.cluster_ids[message_mask],
            features,
            list(texts),
            self.keys[sample_mask],
            self.metadata.select_rows(sample_mask),
            Deletions(deletions.keys, positions),
        )

    @staticmethod
    def concatenate(parts: Sequence["TrainingBatch"]) -> "TrainingBatch":
        if len(parts) == 1:
            return parts[0]
        return TrainingBatch(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.cluster_ids for part in parts]),
            Features.concatenate([part.features for part in parts]),
            list(chain.from_iterable(part.texts for part in parts)),
            np.concatenate([part.keys for part in parts]),
            RowMetadata.concatenate([part.metadata for part in parts]),
            Deletions.concatenate([part.deletions for part in parts], list(map(len, parts))),
        )

    def to_bytes(self, omit_features: bool = False) -> bytes:
        """With `omit_features`, a small batch of complete texts leaves them for `from_bytes` to recompute."""
        omit_features &= 0 < len(self) <= _MIN_SAMPLE_SIZE and bool(get_complete_mask(self.texts).all())
        features = (
            self.features.languages.astype("<i2").tobytes() if omit_features else self.features.to_stored()
        )
        columns = [
            pack_ints(self.times),
            pack_ints(self.cluster_ids),
            pack_keys(self.keys),
            *map(pack_ints, self.deletions),
        ]
        return serialize(_StoredTrainingBatch(columns, features, self.texts, self.metadata.to_stored()))

    @staticmethod
    def from_bytes(serialized: bytes, extractor: FeatureExtractor) -> "TrainingBatch":
        with wrap_decode_errors("a training batch"):
            stored = deserialize(serialized, _StoredTrainingBatch)
            times, cluster_ids, _, deleted_keys, positions = map(unpack_ints, stored.columns)
            metadata = RowMetadata.from_stored(stored.metadata, len(stored.texts))
            if isinstance(stored.features, bytes):
                languages = np.frombuffer(stored.features, "<i2")
                features = extractor.extract_features(stored.texts, None, languages, metadata.links)
            else:
                features = Features.from_stored(stored.features)
            batch = TrainingBatch(
                times,
                cluster_ids,
                features,
                stored.texts,
                unpack_keys(stored.columns[2], len(stored.texts)),
                metadata,
                Deletions(deleted_keys, positions),
            )
            require_valid(
                len(deleted_keys) == len(positions),
                f"{len(deleted_keys)} deletion keys have {len(positions)} positions",
            )
            require_valid(
                len(times) == len(cluster_ids), f"{len(cluster_ids)} messages have {len(times)} times"
            )
            require_valid(
                batch.is_sampled.sum() == len(batch.features) == len(batch.texts),
                f"the sample mask does not match {len(features)} feature rows and {len(batch.texts)} texts",
            )
        return batch


class _StoredTrainingBatch(msgspec.Struct):
    columns: list[bytes]
    features: StoredFeatures | bytes
    """Only the language codes, if the features are omitted."""
    texts: list[str]
    metadata: StoredRowMetadata = msgspec.field(default_factory=StoredRowMetadata)


def get_complete_mask(texts: Sequence[str]) -> Bools:
    """Return, for each of the stored `texts`, whether it is certain not to have been truncated."""
    return np.fromiter(map(len, texts), np.int64, len(texts)) < MAX_STORED_CHARACTERS


def sample_evenly(indices: Ints, count: int) -> Ints:
    return indices if count >= len(indices) else indices[np.arange(count) * len(indices) // count]
