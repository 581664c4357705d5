"""The labeller loop: it stays in the consumer group, and starts a session per assignment or failure."""

import logging
import threading
from contextlib import ExitStack, closing

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.kafka.clients.interface import Assignment, GroupConsumer
from stream_trtd.kafka.context import InstanceContext, suppress_client_errors
from stream_trtd.kafka.group_membership import GroupMembership
from stream_trtd.kafka.labeller.session import LabellerSession
from stream_trtd.monitoring.metric_definitions import Metric
from stream_trtd.settings.daemon import DaemonSettings
from stream_trtd.text.feature_extractor import FeatureExtractor

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25
_FINISH_SECONDS = 2.0


class Labeller:
    def __init__(
        self, context: InstanceContext, decoder: Decoder, extractor: FeatureExtractor, stop: threading.Event
    ) -> None:
        self._context, self._decoder, self._extractor, self._stop = context, decoder, extractor, stop
        self._finish_seconds = min(_FINISH_SECONDS, context.settings[DaemonSettings].shutdown_seconds / 4)
        self._assignment: Assignment | None = None

    def run(self) -> None:
        context, topic_names = self._context, self._context.topic_names
        while not self._stop.is_set():
            context.health.record_iteration("labeller")
            with (
                suppress_client_errors("consumer", context.metrics, context.clock, self._stop),
                closing(
                    GroupMembership(
                        context, topic_names.inputs, topic_names.group, context.client_ids.oldest_last
                    )
                ) as membership,
            ):
                while not self._stop.is_set():
                    context.health.record_iteration("labeller")
                    if assignment := membership.poll(_POLL_SECONDS):
                        self._run_assignment(membership.consumer, assignment)

    def _run_assignment(self, consumer: GroupConsumer, assignment: Assignment) -> None:
        context = self._context
        if assignment is not self._assignment:
            self._record_assignment(assignment)
        if not assignment.partitions or (latest_update := context.model_updates.latest) is None:
            context.model_updates.take_updates(_POLL_SECONDS)
            context.health.record_heartbeat("labeller")
            return
        with (
            suppress_client_errors("labeller", context.metrics, context.clock, self._stop),
            ExitStack() as cleanup,
        ):
            session = LabellerSession(
                context, consumer, assignment, self._decoder, self._extractor, latest_update, cleanup
            )
            while session.is_current:
                if self._stop.is_set():
                    session.drain_pending_batches(context.clock.now() + self._finish_seconds)
                    return
                context.health.record_iteration("labeller")
                session.run_step()

    def _record_assignment(self, assignment: Assignment) -> None:
        self._assignment, metrics = assignment, self._context.metrics
        metrics.increment_counter(Metric.REBALANCES_TOTAL)
        for gauge in (Metric.LAG_MESSAGES, Metric.BLOCKED_SECONDS, Metric.OUTPUT_BLOCKED_SECONDS):
            metrics.set_by_partition(gauge, ())
        partitions_by_topic: dict[str, list[int]] = {}
        for topic, number in sorted(assignment.partitions):
            partitions_by_topic.setdefault(topic, []).append(number)
        for topic, numbers in partitions_by_topic.items() or [
            (",".join(self._context.topic_names.inputs), [])
        ]:
            log.info("partitions assigned", extra={"topic": topic, "partitions": numbers})
