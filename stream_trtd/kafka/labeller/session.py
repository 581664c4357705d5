"""A labeller's processing of one partition assignment. Only committed data outlives a session."""

import logging
from contextlib import ExitStack, closing

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.kafka.clients.interface import Assignment, GroupConsumer, Partition
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.labeller.blocked_partitions import OutputMonitor
from stream_trtd.kafka.labeller.decoding import DecodingQueue
from stream_trtd.kafka.labeller.initial_checkpoints import build_initial_checkpoints
from stream_trtd.kafka.labeller.input_buffer import InputBuffer
from stream_trtd.kafka.labeller.input_consumer import InputConsumer
from stream_trtd.kafka.labeller.pending_batches import PendingBatches
from stream_trtd.kafka.labeller.transaction_recovery import take_over_partitions
from stream_trtd.kafka.protocol.model_updates import ModelUpdate
from stream_trtd.kafka.protocol.training_messages import SenderInfo
from stream_trtd.kafka.store.checkpoints import (
    open_checkpoint_transaction,
    read_checkpoints,
    require_own_group,
)
from stream_trtd.monitoring.metric_definitions import Metric
from stream_trtd.settings.clustering import BatchSettings
from stream_trtd.settings.daemon import DaemonSettings
from stream_trtd.text.feature_extractor import FeatureExtractor

log = logging.getLogger(__name__)
_IDLE_SECONDS = 0.5
_SHORT_POLL_SECONDS = 0.05
_POLL_RECORDS = 20_000


class LabellerSession:
    """Runs `InputConsumer`, `DecodingQueue`, `InputBuffer`, `PendingBatches` and `OutputBatch` in order."""

    def __init__(
        self,
        context: InstanceContext,
        consumer: GroupConsumer,
        assignment: Assignment,
        decoder: Decoder,
        extractor: FeatureExtractor,
        latest_update: ModelUpdate,
        cleanup: ExitStack,
    ) -> None:
        self._context, self._clock, self._consumer, self._assignment = (
            context,
            context.clock,
            consumer,
            assignment,
        )
        clients, topic_names, settings, owned_partitions = (
            context.clients,
            context.topic_names,
            context.settings,
            assignment.partitions,
        )
        self._generation = context.topic_monitor.generation
        admin = cleanup.enter_context(closing(clients.create_admin()))
        require_own_group(admin, topic_names, context.client_ids)
        self._producer = take_over_partitions(context, admin, assignment)
        cleanup.callback(self._producer.close)
        self._input_consumer = InputConsumer(context, admin, consumer, owned_partitions)
        topic_ids = {name: topic.id for name, topic in self._input_consumer.topics.items()}
        partition_topic_ids = {partition: topic_ids[partition.topic] for partition in owned_partitions}
        backup_topic = context.topic_monitor.get_if_exists(topic_names.offsets)
        checkpoints = read_checkpoints(
            clients, admin, consumer, topic_names, partition_topic_ids, backup_topic
        )
        checkpoints |= build_initial_checkpoints(
            context, admin, self._input_consumer.topics, partition_topic_ids.keys() - checkpoints.keys()
        )
        start_checkpoints = self._input_consumer.resume_from_checkpoints(checkpoints)
        self._output_monitor = OutputMonitor(context, admin)
        self._decoding_queue = DecodingQueue(context, decoder)
        self._buffer = InputBuffer(
            owned_partitions, settings[BatchSettings], settings[DaemonSettings].max_wait
        )
        sender_info = SenderInfo(
            context.client_ids.oldest_first,
            {topic.id: topic.partition_count for topic in self._input_consumer.topics.values()},
            frozenset((topic_id, partition.number) for partition, topic_id in partition_topic_ids.items()),
            self._decoding_queue.fingerprint,
        )
        training_producer = cleanup.enter_context(closing(clients.create_producer()))
        self._pending_batches = PendingBatches(
            context, sender_info, topic_ids, extractor, training_producer, latest_update
        )
        self._paused_partitions: set[Partition] = set()
        self._batch_size = self._last_batch_size = settings[BatchSettings].batch_size
        self._last_poll_time = 0.0
        self._report_lag()
        # Gives even an idle partition a checkpoint, and marks the group as belonging to this output.
        with open_checkpoint_transaction(
            self._producer, topic_names, start_checkpoints, assignment, backup_topic
        ):
            pass
        if learned_count := self._input_consumer.count_learned_offsets(
            latest_update.summary.progress.covered
        ):
            log.info(
                "records already in the window are labelled but not learned again",
                extra={"records": learned_count},
            )

    @property
    def is_current(self) -> bool:
        """False once the assignment has changed, or an output topic has been recreated."""
        return (
            self._consumer.get_assignment() is self._assignment
            and self._generation == self._context.topic_monitor.generation
        )

    def run_step(self) -> None:
        """Run one iteration: submit a batch, commit labelled batches, poll the input and report the lag."""
        self._input_consumer.refresh_metadata()
        self._output_monitor.check_partitions()
        has_submitted = self._submit_batch()
        self._pending_batches.sync_with_learner(self._has_backlog())
        self._label_and_commit(0 if has_submitted else self._get_poll_timeout())
        if (
            self._pending_batches.has_capacity and not has_submitted
        ) or self._clock.now() - self._last_poll_time > _IDLE_SECONDS:
            self._poll_input()
        if self.is_current:
            self._report_lag()

    def drain_pending_batches(self, deadline: float) -> None:
        """Commit pending batches until `deadline`, so that the next owner need not reprocess them."""
        while self._pending_batches and self._clock.now() < deadline:
            self._pending_batches.sync_with_learner(has_lag=False)
            self._label_and_commit(_SHORT_POLL_SECONDS)

    def _submit_batch(self) -> bool:
        if not self._pending_batches.has_capacity or self._decoding_queue.should_delay_failures():
            return False
        if selection := self._buffer.take_batch(self._input_consumer.get_lags(), self._clock.now()):
            self._input_consumer.verify_topic_ids()
            self._last_batch_size = sum(map(len, selection.slices))
            self._pending_batches.submit_batch(selection, self._has_backlog())
        return selection is not None

    def _label_and_commit(self, timeout: float) -> None:
        self._pending_batches.poll_models(timeout)
        self._decoding_queue.apply_progress(self._pending_batches.latest_update.summary.progress)
        if output_batch := self._pending_batches.label_covered_batches():
            with self._context.metrics.time_stage("commit"):
                output_batch.commit(self._producer, self._assignment)
            self._context.health.record_heartbeat("labeller")

    def _has_backlog(self) -> bool:
        backlog = sum(self._input_consumer.get_lags().values()) + sum(
            self._buffer.count_buffered_records().values()
        )
        return backlog > max(self._last_batch_size, self._batch_size)

    def _can_fetch(self) -> bool:
        return any(
            lag
            for partition, lag in self._input_consumer.get_lags().items()
            if partition not in self._paused_partitions
        )

    def _get_poll_timeout(self) -> float:
        """Return the seconds to wait for a model. Waiting also gives a live stream fewer, larger polls."""
        deadline = self._buffer.deadline
        if self._pending_batches.has_capacity and (
            self._can_fetch() or (deadline is None and not self._pending_batches)
        ):
            return 0
        remaining_seconds = (deadline or 0) - self._clock.now()
        return min(remaining_seconds, _SHORT_POLL_SECONDS) if remaining_seconds > 0 else _SHORT_POLL_SECONDS

    def _poll_input(self) -> None:
        context = self._context
        full_partitions = (
            set(self._assignment.partitions)
            if self._decoding_queue.is_blocked
            else self._buffer.get_full_partitions()
        )
        if full_partitions != self._paused_partitions:
            self._consumer.pause(full_partitions)
            self._paused_partitions = full_partitions
        is_idle = not self._pending_batches and self._buffer.deadline is None
        timeout = _IDLE_SECONDS if is_idle else _SHORT_POLL_SECONDS if self._can_fetch() else 0
        # Without capacity for another batch, poll only to keep the group membership.
        poll_arguments = (timeout, _POLL_RECORDS) if self._pending_batches.has_capacity else (0, 1)
        with context.metrics.time_stage("poll"):
            polled_records = self._input_consumer.poll(*poll_arguments, self._buffer.poll_bytes)
        self._last_poll_time = self._clock.now()
        if not self.is_current:
            return
        if is_idle and not polled_records and not self._decoding_queue.is_blocked:
            context.health.record_heartbeat("labeller")
        with context.metrics.time_stage("decode"):
            for chunk in self._decoding_queue.decode_records(polled_records):
                self._buffer.add_chunk(chunk, self._last_poll_time)

    def _report_lag(self) -> None:
        in_flight_counts, buffered_counts = (
            self._decoding_queue.count_queued_records() + self._pending_batches.count_records(),
            self._buffer.count_buffered_records(),
        )
        lags = (
            (partition, lag + buffered_counts[partition] + in_flight_counts[partition])
            for partition, lag in self._input_consumer.get_lags().items()
        )
        self._context.metrics.set_by_partition(Metric.LAG_MESSAGES, lags)
