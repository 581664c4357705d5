"""Training messages, which carry training batches from a labeller to the learner.

Each is addressed to one learner epoch. When a new epoch begins, labellers resend every batch that no model
covers, so the evidence topic needs only a short retention, and stale messages are ignored.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import zstandard

from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.errors import StateError
from stream_trtd.kafka.clients.interface import ConsumerRecords, Producer
from stream_trtd.kafka.store.learned_offsets import RecordPosition
from stream_trtd.numeric.arrays import Ints
from stream_trtd.serialization.chunking import ValueChunk, join_chunks, split_into_chunks
from stream_trtd.text.feature_extractor import FeatureExtractor

log = logging.getLogger(__name__)
_MAX_PARTIAL_MESSAGES = 256


class SenderInfo(msgspec.Struct, frozen=True):
    """The sending labeller and its partition assignment."""

    sender: str
    sources: dict[str, int]
    """The id of each input topic, and its number of partitions."""
    owned: frozenset[tuple[str, int]]
    decoding: str


class OffsetSpan(NamedTuple):
    """The offsets of consecutive records in one partition and leader epoch."""

    topic_id: str
    partition: int
    leader_epoch: int
    offsets: Ints
    """The offsets of the span's messages."""
    deletions: Ints = np.zeros(0, np.int64)
    """The offsets of the span's deletions and tombstones."""

    @property
    def last_position(self) -> RecordPosition:
        return RecordPosition(
            self.topic_id,
            self.partition,
            self.leader_epoch,
            int(max([*self.offsets[-1:], *self.deletions[-1:]])),
        )


class TrainingMessage(NamedTuple):
    origin: SenderInfo
    has_lag: bool
    """Whether the sender has a backlog after this batch."""
    start: int = 0
    end: int = 0
    """`start` and `end` are the batch's event time range."""
    spans: Sequence[OffsetSpan] = ()
    training_batch: TrainingBatch | None = None
    """None in a status message, which reports only partition ownership and `has_lag`."""
    predecessors: Sequence[RecordPosition] = ()
    """Positions sent earlier, which must be learned first or the learner's offsets would skip them."""
    vector_length: int | None = None

    @property
    def message_count(self) -> int:
        """The number of input messages. If it is 0, `start` and `end` are meaningless."""
        return sum(len(span.offsets) for span in self.spans)

    @property
    def sampled_count(self) -> int:
        return 0 if self.training_batch is None else int(self.training_batch.is_sampled.sum())


class _SerializedTrainingMessage(msgspec.Struct, frozen=True):
    origin: SenderInfo
    behind: bool
    start: int
    end: int
    spans: list[tuple[str, int, int, bytes, bytes]]
    evidence: bytes | None
    follows: list[RecordPosition]
    vector_length: int | None


def send_training_message(
    producer: Producer, topic: str, training_message: TrainingMessage, epoch: str, extractor: FeatureExtractor
) -> None:
    """Send `training_message`, whose features are those of `extractor`."""
    sender_info, has_lag, start, end, spans, training_batch, predecessors, vector_length = training_message
    encoded_spans = [
        (
            span.topic_id,
            span.partition,
            span.leader_epoch,
            _encode_offset_deltas(span.offsets),
            _encode_offset_deltas(span.deletions),
        )
        for span in spans
    ]
    # Features are most of a batch's bytes. The learner recomputes them only if it has CPU time to spare.
    omit_features = not (has_lag or extractor.has_sentence_vectors)
    serialized_batch = None if training_batch is None else training_batch.to_bytes(omit_features)
    serialized_message = _SerializedTrainingMessage(
        sender_info, has_lag, start, end, encoded_spans, serialized_batch, list(predecessors), vector_length
    )
    chunks = split_into_chunks(msgspec.msgpack.encode(serialized_message))
    producer.send(topic, [f"{epoch}/{sender_info.sender}".encode()] * len(chunks), chunks)
    producer.flush()


class TrainingMessageAssembler:
    """Reassembles one epoch's training messages from chunks, which different senders may interleave."""

    def __init__(self, epoch: str, extractor: FeatureExtractor) -> None:
        self._key_prefix, self._extractor = f"{epoch}/".encode(), extractor
        self._partial_messages: dict[bytes, dict[int, ValueChunk]] = {}

    def assemble_messages(self, records: ConsumerRecords) -> Iterator[TrainingMessage]:
        for key, record in zip(records.keys, records.values, strict=True):
            if key and record and key.startswith(self._key_prefix):
                try:
                    if (payload := self._add_chunk(key, ValueChunk.from_record(record))) is not None:
                        yield _deserialize_message(
                            msgspec.msgpack.decode(payload, type=_SerializedTrainingMessage), self._extractor
                        )
                except (StateError, msgspec.DecodeError, zstandard.ZstdError):
                    log.warning("ignored an unreadable training batch; its labeller will resend it")

    def _add_chunk(self, key: bytes, chunk: ValueChunk) -> bytes | None:
        earlier_chunks = self._partial_messages.pop(key, {})
        chunks = (earlier_chunks if chunk.chunk_index else {}) | {chunk.chunk_index: chunk}
        if chunk.chunk_index + 1 == chunk.chunk_count:
            return join_chunks(chunks)
        self._partial_messages[key] = chunks
        if (
            len(self._partial_messages) > _MAX_PARTIAL_MESSAGES
        ):  # Left by senders that crashed between two chunks.
            del self._partial_messages[next(iter(self._partial_messages))]
        return None


def _encode_offset_deltas(offsets: Ints) -> bytes:
    return zstandard.compress(np.diff(offsets, prepend=0).astype("<i8").tobytes(), 1) if len(offsets) else b""


def _decode_offset_deltas(deltas: bytes) -> Ints:
    return np.frombuffer(deltas and zstandard.decompress(deltas), "<i8").cumsum()


def _deserialize_message(
    serialized: _SerializedTrainingMessage, extractor: FeatureExtractor
) -> TrainingMessage:
    spans = [
        OffsetSpan(
            topic_id,
            partition,
            leader_epoch,
            _decode_offset_deltas(messages),
            _decode_offset_deltas(deletions),
        )
        for topic_id, partition, leader_epoch, messages, deletions in serialized.spans
    ]
    training_batch = (
        None if serialized.evidence is None else TrainingBatch.from_bytes(serialized.evidence, extractor)
    )
    return TrainingMessage(
        serialized.origin,
        serialized.behind,
        serialized.start,
        serialized.end,
        spans,
        training_batch,
        serialized.follows,
        serialized.vector_length,
    )
