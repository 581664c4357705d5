"""Dependencies shared by an instance's labeller and learner threads, and their error handling."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from stream_trtd.kafka.client_ids import ClientIds
from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.clients.interface import (
    HEARTBEAT_INTERVAL_SECONDS,
    ClientError,
    FencedError,
    KafkaClients,
)
from stream_trtd.kafka.protocol.local_queue import LocalTrainingQueue
from stream_trtd.kafka.protocol.model_updates import ModelUpdate, ModelUpdateQueue
from stream_trtd.kafka.topics.monitor import TopicMonitor
from stream_trtd.kafka.topics.provisioning import TopicLimits
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.kafka.transactions.transaction import TransactionError
from stream_trtd.monitoring.health import Health
from stream_trtd.monitoring.metric_definitions import Metric
from stream_trtd.monitoring.metrics import Metrics
from stream_trtd.page.overview import Overview
from stream_trtd.page.server import Page
from stream_trtd.settings.loader import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InstanceContext:
    settings: Settings
    clients: KafkaClients
    topic_names: TopicNames
    limits: TopicLimits
    topic_monitor: TopicMonitor
    client_ids: ClientIds
    fingerprint: str
    metrics: Metrics
    health: Health
    page: Page
    model_updates: ModelUpdateQueue
    training_queue: LocalTrainingQueue

    @property
    def clock(self) -> Clock:
        return self.clients.clock

    def publish_model_update(self, model_update: ModelUpdate) -> None:
        self.model_updates.publish_update(model_update)
        self.metrics.set_model(model_update.summary.model, model_update.summary.window)

    def publish_overview(self, overview: Overview) -> None:
        self.page.set_overview(overview)
        self.metrics.set_top_clusters(overview.live_stories)
        self.metrics.set_breaking_stories(
            [(story.cluster_id, story.name, story.time) for story in overview.breaking], overview.stats.time
        )


@contextmanager
def suppress_client_errors(
    role: str, metrics: Metrics, clock: Clock, stop: threading.Event
) -> Iterator[None]:
    """Count, log and suppress a `ClientError`, then back off. The caller restarts from committed state."""
    try:
        yield
    except ClientError as failure:
        if isinstance(failure, TransactionError):
            metrics.increment_counter(Metric.ABORTED_TRANSACTIONS_TOTAL)
        if not isinstance(failure.__cause__, FencedError):
            metrics.increment_counter(Metric.BROKER_ERRORS_TOTAL)
        log.warning("restarting from the last committed state", extra={"role": role, "cause": str(failure)})
        # A replaced instance sees the rebalance within this delay, so it does not fence its successor.
        clock.wait(stop, 1.5 * HEARTBEAT_INTERVAL_SECONDS)
