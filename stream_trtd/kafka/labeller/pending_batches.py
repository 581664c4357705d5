"""A FIFO queue of the batches sent to the learner, each held until a committed model covers it."""

import logging
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from stream_trtd.clustering.index.deletion_index import Deletions
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.decoding.messages import Messages
from stream_trtd.kafka.clients.interface import ClientError, Partition, Producer
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.labeller.deletions import compute_sample_deletion_keys, extract_deletions
from stream_trtd.kafka.labeller.input_buffer import MAX_BYTES, BatchSelection
from stream_trtd.kafka.labeller.output_batch import OutputBatch
from stream_trtd.kafka.labeller.slices import RecordSlice
from stream_trtd.kafka.protocol.model_updates import ModelUpdate
from stream_trtd.kafka.protocol.training_messages import (
    OffsetSpan,
    SenderInfo,
    TrainingMessage,
    send_training_message,
)
from stream_trtd.pipeline.message_columns import build_row_metadata, encode_languages
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.text.features import Features

log = logging.getLogger(__name__)
_MAX_LARGE_BATCHES = 3
_MAX_SMALL_BATCHES = 8
_MAX_SMALL_BATCH_MESSAGES = 4000
_RESEND_SECONDS = 20.0


@dataclass
class _PendingBatch:
    slices: list[RecordSlice]
    messages: Messages
    features: Features
    training_message: TrainingMessage
    covered_by: ModelUpdate | None = None
    """The first update that covers the batch. In a later one, its stories may have left the window."""

    @cached_property
    def size_bytes(self) -> int:
        return sum(record_slice.size_bytes for record_slice in self.slices)

    def update_coverage(self, model_update: ModelUpdate) -> None:
        learned_offsets = model_update.summary.progress.covered
        if self.covered_by is None and all(
            span.last_position in learned_offsets for span in self.training_message.spans
        ):
            self.covered_by = model_update


class PendingBatches:
    def __init__(
        self,
        context: InstanceContext,
        sender_info: SenderInfo,
        topic_ids: Mapping[str, str],
        extractor: FeatureExtractor,
        producer: Producer,
        latest_update: ModelUpdate,
    ) -> None:
        """`topic_ids` maps each input topic's name to its id."""
        self._context, self._sender_info, self._topic_ids = context, sender_info, topic_ids
        self._extractor, self._producer = extractor, producer
        self._batches: deque[_PendingBatch] = deque()
        self._epoch: str | None = None
        """The learner epoch to which all uncovered batches have been sent."""
        self._has_reported_lag = False
        self._last_progress_time = context.clock.now()
        self._is_learner_serving_others = False
        """Whether the learner has processed other labellers' backlogs since this one last sent a batch."""
        self.latest_update = latest_update

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def has_capacity(self) -> bool:
        """Whether another batch may be submitted. The limit keeps the learner busy, as back-pressure."""
        if sum(batch.size_bytes for batch in self._batches) >= MAX_BYTES:
            return False
        batch_count, message_count = len(self._batches), sum(len(batch.messages) for batch in self._batches)
        return batch_count < _MAX_LARGE_BATCHES or (
            batch_count < _MAX_SMALL_BATCHES and message_count < _MAX_SMALL_BATCH_MESSAGES
        )

    def count_records(self) -> Counter[Partition]:
        counts: Counter[Partition] = Counter()
        for batch in self._batches:
            for record_slice in batch.slices:
                counts[record_slice.partition] += len(record_slice.rows)
        return counts

    def submit_batch(self, selection: BatchSelection, has_lag: bool) -> None:
        metrics, author_key = self._context.metrics, self.latest_update.summary.author_key
        messages = Messages.concatenate([record_slice.messages for record_slice in selection.slices])
        metadata = build_row_metadata(messages)
        with metrics.time_stage("tokenize"):
            features = self._extractor.extract_features(
                messages.texts, messages.vectors, encode_languages(messages), metadata.links
            )
        deleted_offsets, deletions = zip(
            *(extract_deletions(record_slice, author_key) for record_slice in selection.slices), strict=True
        )
        spans = [
            OffsetSpan(
                self._topic_ids[record_slice.partition.topic],
                record_slice.partition.number,
                record_slice.leader_epoch,
                record_slice.offsets,
                deletion_offsets,
            )
            for record_slice, deletion_offsets in zip(selection.slices, deleted_offsets, strict=True)
            if len(record_slice) or len(deletion_offsets)
        ]
        batch = _PendingBatch(
            selection.slices,
            messages,
            features,
            TrainingMessage(self._sender_info, has_lag, selection.start, selection.end, spans),
        )
        if not self._batches:
            self._last_progress_time = self._context.clock.now()
        earlier_messages = self._get_uncovered_messages()
        self._batches.append(batch)
        batch.update_coverage(self.latest_update)
        if batch.covered_by is None:
            with metrics.time_stage("evidence"):
                get_keys, batch_deletions = (
                    partial(compute_sample_deletion_keys, selection.slices, messages, author_key),
                    Deletions.concatenate(deletions, list(map(len, selection.slices))),
                )
                training_batch = TrainingBatch.sample_messages(
                    self.latest_update.get_model(),
                    features,
                    messages.times,
                    messages.texts,
                    get_keys,
                    batch_deletions,
                    metadata,
                )
                vector_length = (
                    None if messages.vectors is None or not len(messages) else messages.vectors.shape[1]
                )
                batch.training_message = batch.training_message._replace(
                    training_batch=training_batch, vector_length=vector_length
                )
                if self._epoch == self.latest_update.summary.epoch:
                    self._send_message(batch.training_message, earlier_messages)

    def poll_models(self, timeout: float) -> None:
        """Apply new model updates to the pending batches, waiting up to `timeout` seconds for one."""
        with self._context.metrics.time_stage("wait"):
            model_updates = self._context.model_updates.take_updates(0 if self._can_label else timeout)
        learned_count = self.latest_update.summary.progress.learned
        author_key = self.latest_update.summary.author_key
        for self.latest_update in model_updates:
            if self.latest_update.summary.author_key != author_key and self._has_hashed_authors:
                raise ClientError(
                    "the learner has a new author key, so the pending batches must be read again"
                )
            for batch in self._batches:
                batch.update_coverage(self.latest_update)
        if self.latest_update.summary.progress.learned > learned_count:
            self._record_learner_progress()

    def sync_with_learner(self, has_lag: bool) -> None:
        """Resend uncovered batches after an epoch change or a timeout, and report the end of a backlog."""
        uncovered_messages = self._get_uncovered_messages()
        if self._epoch != self.latest_update.summary.epoch or (uncovered_messages and self._is_overdue()):
            self._epoch, self._last_progress_time = (
                self.latest_update.summary.epoch,
                self._context.clock.now(),
            )
            for index, training_message in enumerate(
                uncovered_messages or [TrainingMessage(self._sender_info, has_lag)]
            ):
                self._send_message(training_message, uncovered_messages[:index])
        elif self._has_reported_lag and not has_lag and not uncovered_messages:
            self._send_message(TrainingMessage(self._sender_info, has_lag), [])

    def label_covered_batches(self) -> OutputBatch | None:
        """Label the covered batches at the head of the queue. Return None if there are none."""
        if not self._can_label:
            return None
        output_batch = OutputBatch(self._context, self._topic_ids)
        with self._context.metrics.time_stage("label"):
            while (
                not output_batch.is_full and self._batches and (model_update := self._batches[0].covered_by)
            ):
                batch = self._batches.popleft()
                assignments = (
                    model_update.get_model().label_messages(batch.features) if len(batch.messages) else None
                )
                output_batch.add_batch(batch.slices, batch.messages, assignments)
        self._last_progress_time = self._context.clock.now()
        return output_batch

    @property
    def _can_label(self) -> bool:
        return bool(self._batches) and self._batches[0].covered_by is not None

    @property
    def _has_hashed_authors(self) -> bool:
        return any(batch.messages.authors is not None for batch in self._batches)

    def _get_uncovered_messages(self) -> list[TrainingMessage]:
        return [batch.training_message for batch in self._batches if batch.covered_by is None]

    def _record_learner_progress(self) -> None:
        """Stay healthy while the learner processes older backlogs: a restart would not shorten the wait."""
        if self._batches and not self._can_label and self._batches[0].training_message.has_lag:
            self._context.health.record_heartbeat("labeller")
            self._is_learner_serving_others = True

    def _is_overdue(self) -> bool:
        if self._context.clock.now() - self._last_progress_time <= _RESEND_SECONDS:
            return False
        if self._is_learner_serving_others:
            log.info("waiting for the learner to process other instances' older backlogs")
        else:
            log.warning("timed out waiting for a model from the learner; resending the training batches")
        return True

    def _send_message(
        self, training_message: TrainingMessage, earlier_messages: list[TrainingMessage]
    ) -> None:
        last_positions = {
            (span.topic_id, span.partition): span.last_position
            for earlier_message in earlier_messages
            for span in earlier_message.spans
        }
        training_message = training_message._replace(predecessors=list(last_positions.values()))
        context, epoch = self._context, self.latest_update.summary.epoch
        if not context.training_queue.offer_message(training_message, epoch):
            send_training_message(
                self._producer, context.topic_names.evidence, training_message, epoch, self._extractor
            )
        self._has_reported_lag, self._is_learner_serving_others = training_message.has_lag, False
