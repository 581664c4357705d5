"""One term as the learner, from fencing the previous learner until losing the role or failing."""

import logging
import uuid
from contextlib import ExitStack, closing
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.errors import StateError
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.group_membership import REBALANCE_SECONDS
from stream_trtd.kafka.learner.batch_scheduler import BatchScheduler
from stream_trtd.kafka.learner.edit_queue import EditQueue
from stream_trtd.kafka.learner.id_expiry import ExpiredIdScanner
from stream_trtd.kafka.learner.publisher import ModelPublisher
from stream_trtd.kafka.protocol.training_messages import TrainingMessage, TrainingMessageAssembler
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.store.cluster_events import read_events
from stream_trtd.kafka.store.learned_offsets import InputProgress
from stream_trtd.kafka.store.learner_producer import create_learner_producer
from stream_trtd.kafka.store.state import StoredState
from stream_trtd.kafka.topics.provisioning import wait_for_topic
from stream_trtd.kafka.transactions.transaction import commit_empty_transaction
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.settings.daemon import DaemonSettings

log = logging.getLogger(__name__)
_IDLE_SECONDS = 0.5


class LearnerSession:
    def __init__(self, context: InstanceContext, cleanup: ExitStack) -> None:
        self._context = context
        clients, topic_names, settings = context.clients, context.topic_names, context.settings
        start_time = context.clock.now()
        context.health.record_heartbeat("learner")
        cleanup.callback(context.health.unregister_loop, "learner")
        admin = self._admin = cleanup.enter_context(closing(clients.create_admin()))
        producer = create_learner_producer(clients, admin, topic_names, context.limits.batch_bytes)
        cleanup.callback(producer.close)
        with context.metrics.time_stage("restore"):
            try:
                self._state = StoredState(
                    clients, admin, topic_names, settings[ClusterSettings], context.fingerprint
                )
            except StateError:
                # Valid state looks corrupt to a learner fenced while reading it. This commit then fails.
                commit_empty_transaction(producer, [topic_names.ids])
                raise
            model_records = read_latest_values(clients, admin, topic_names.model)
        self._consumer = cleanup.enter_context(closing(clients.create_consumer()))
        self._consumer.seek(
            {
                partition: offsets.high_watermark
                for partition, offsets in admin.get_partition_offsets(topic_names.evidence).items()
            }
        )
        self._expired_id_scanner = cleanup.enter_context(
            closing(ExpiredIdScanner(clients, admin, topic_names))
        )
        past_events = cache(partial(read_events, clients, admin, topic_names.clusters))
        self._publisher = ModelPublisher(context, producer, self._state, model_records, past_events)
        if (
            topic := wait_for_topic(admin, context.clock, topic_names.clusters).id
        ) != self._state.clusters_topic:
            self._publisher.queue_missing_events(past_events())
            self._state.clusters_topic = topic
        self._max_messages_per_commit = settings[ClusterSettings].window_min_messages // 3
        self._was_busy = False
        self._edit_queue: EditQueue | None = None
        cleanup.callback(context.training_queue.set_epoch, None)
        self._begin_epoch()
        self.update_followers()
        context.metrics.set_learner_role(True)
        cleanup.callback(context.metrics.set_learner_role, False)
        model = self._state.learner.model
        seconds = round(context.clock.now() - start_time, 2)
        log_fields = {"model": model.version, "window_messages": model.stats.messages, "seconds": seconds}
        log.info("this instance is now the learner", extra=log_fields)

    def run_step(self) -> None:
        if self._edit_queue is None and (
            topic := self._context.topic_monitor.get_if_exists(self._context.topic_names.edits)
        ):
            self._edit_queue = EditQueue(self._admin, self._consumer, self._context.clock, topic)
        has_followers, timeout = self._publisher.has_followers, 0 if self._was_busy else _IDLE_SECONDS
        for training_message in self._context.training_queue.take_messages(0 if has_followers else timeout):
            self._scheduler.add_message(training_message, self._context.clock.now())
        for records in self._consumer.poll(timeout if has_followers else 0, 64):
            if self._edit_queue and records.partition == self._edit_queue.partition:
                self._edit_queue.add_records(records)
                continue
            for training_message in self._assembler.assemble_messages(records):
                self._scheduler.add_message(training_message, self._context.clock.now())
        responses = (
            self._edit_queue.apply_edits(self._state.learner, self._publisher.record_update)
            if self._edit_queue
            else None
        )
        self._was_busy = self._learn_ready_batches() or responses is not None
        expired_ids = self._expired_id_scanner.poll_expired_keys()
        if self._was_busy or expired_ids or self._publisher.is_commit_due:
            with self._context.metrics.time_stage("publish"):
                self._publisher.commit(self._epoch, expired_ids, responses)
        self._context.health.record_heartbeat("learner")

    def update_followers(self) -> None:
        """Call after each rebalance. The commit gives a new instance a model, and shows that it is live."""
        has_followers = len(self._admin.list_group_members(self._context.topic_names.learner_group)) != 1
        if has_followers != self._publisher.has_followers:
            self._publisher.has_followers = has_followers
            self._begin_epoch()  # To stay in order, an epoch's messages must all take one route.
        self._publisher.commit(self._epoch)

    def _begin_epoch(self) -> None:
        """Start a new epoch. Once it is published, labellers resend every batch that no model covers."""
        settings = self._context.settings
        self._epoch = uuid.uuid4().hex
        self._assembler = TrainingMessageAssembler(self._epoch, self._state.learner.extractor)
        self._context.training_queue.set_epoch(None if self._publisher.has_followers else self._epoch)
        timeout_seconds = settings[DaemonSettings].session_seconds + REBALANCE_SECONDS
        self._scheduler = BatchScheduler(settings[BatchSettings], timeout_seconds)

    def _learn_ready_batches(self) -> bool:
        """Learn the ready steps, limited so that the final model's window still holds all their messages."""
        learned_messages: list[TrainingMessage] = []
        while sum(message.message_count for message in learned_messages) < self._max_messages_per_commit:
            if not (step := self._scheduler.take_next_step(self._context.clock.now(), learned_messages)):
                break
            self._state.progress, new_batches, has_gap = deduplicate_batches(step, self._state.progress)
            if new_batches:
                with self._context.metrics.time_stage("learn"):
                    self._publisher.record_update(
                        self._state.learner.learn_batch(TrainingBatch.concatenate(new_batches))
                    )
            if has_gap:
                log.warning("a training batch is missing; starting a new epoch so that labellers resend it")
                self._begin_epoch()
            learned_messages += step
        return bool(learned_messages)


class DeduplicationResult(NamedTuple):
    progress: InputProgress
    training_batches: list[TrainingBatch]
    has_gap: bool
    """Whether a training message was skipped because one of its predecessors is missing."""


def deduplicate_batches(
    training_messages: list[TrainingMessage], progress: InputProgress
) -> DeduplicationResult:
    """Return the updated `progress`, and the batches of `training_messages` minus the learned records."""
    new_batches, has_gap = [], False
    for training_message in training_messages:
        learned_offsets, masks, deletion_masks = progress.covered, [], []
        vector_length = progress.vector_length or training_message.vector_length
        if training_message.vector_length not in (None, vector_length):
            continue  # Its labeller reads the established vector length, and decodes its records again.
        if not all(position in learned_offsets for position in training_message.predecessors):
            has_gap = True
            continue
        for span in training_message.spans:
            first_new_offset = learned_offsets.get_next_offset(
                span.topic_id, span.partition, span.leader_epoch
            )
            masks.append(span.offsets >= first_new_offset)
            deletion_masks.append(span.deletions >= first_new_offset)
            learned_offsets = learned_offsets.advance_to(span.last_position)
        decodings = progress.decodings | (
            {training_message.origin.decoding} if training_message.message_count else set()
        )
        progress = replace(
            progress, covered=learned_offsets, decodings=decodings, vector_length=vector_length
        )
        if (training_batch := training_message.training_batch) is not None:
            message_mask, deletion_mask = np.concatenate(masks), np.concatenate(deletion_masks)
            if message_mask.any() or deletion_mask.any():
                new_batches.append(
                    training_batch
                    if message_mask.all() and deletion_mask.all()
                    else training_batch.select_messages(message_mask, deletion_mask)
                )
    return DeduplicationResult(
        replace(progress, learned=progress.learned + sum(map(len, new_batches))), new_batches, has_gap
    )
