"""One daemon instance: it provisions the topics, then runs a labeller and either a learner or a follower."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from stream_trtd.clustering.model import Model
from stream_trtd.decoding.decoder import Decoder
from stream_trtd.kafka.client_ids import ClientIds
from stream_trtd.kafka.clients.interface import Admin, KafkaClients
from stream_trtd.kafka.context import InstanceContext, suppress_client_errors
from stream_trtd.kafka.labeller.loop import Labeller
from stream_trtd.kafka.learner.election import run_election_loop
from stream_trtd.kafka.protocol.local_queue import LocalTrainingQueue
from stream_trtd.kafka.protocol.model_updates import ModelUpdateQueue
from stream_trtd.kafka.store.checkpoints import require_own_group
from stream_trtd.kafka.store.id_allocation import read_id_allocation
from stream_trtd.kafka.topics.monitor import TopicMonitor
from stream_trtd.kafka.topics.provisioning import provision_topics
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.monitoring.server import Monitor
from stream_trtd.page.label_api import LabelApi
from stream_trtd.page.server import Page
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.input import InputSettings
from stream_trtd.settings.loader import Settings
from stream_trtd.text.feature_extractor import FeatureExtractor

log = logging.getLogger(__name__)

SpawnFunction = Callable[[str, Callable[[], None]], None]
"""Runs a function concurrently with the caller, as a task with the given name."""


def compute_feature_fingerprint(settings: Settings, extractor: FeatureExtractor) -> str:
    """Return the feature fingerprint. All instances must share it, and a change rebuilds the window."""
    vector_length = settings[InputSettings].vector_length
    return f"{extractor.fingerprint}/{vector_length}" if vector_length else extractor.fingerprint


class DaemonInstance:
    """The labeller and learner loops. Threads and the clock are injected through `run`."""

    def __init__(self, settings: Settings, topic_names: TopicNames, monitor: Monitor, page: Page) -> None:
        self._settings, self._topic_names, self._monitor, self._page = settings, topic_names, monitor, page
        self._context: InstanceContext | None = None
        page.label_api = LabelApi(settings[ClusterSettings], self._get_latest_model)
        self.stop = threading.Event()
        self.stop_learning = threading.Event()
        """Set only after `run` has returned, since the final batches need the learner's models."""

    @property
    def is_ready(self) -> bool:
        return bool(self._context and self._context.model_updates.latest)

    def run(
        self, clients: KafkaClients, decoder: Decoder, extractor: FeatureExtractor, spawn: SpawnFunction
    ) -> None:
        while self._context is None and not self.stop.is_set():
            self._monitor.health.record_iteration("labeller")
            with (
                suppress_client_errors("start", self._monitor.metrics, clients.clock, self.stop),
                closing(clients.create_admin()) as admin,
            ):
                self._context = self._build_context(
                    clients, admin, compute_feature_fingerprint(self._settings, extractor)
                )
        if context := self._context:
            self._page.get_problem = lambda: (
                "Kafka is not answering" if context.topic_monitor.is_broker_unresponsive else None
            )
            spawn("learner", lambda: run_election_loop(context, self.stop_learning))
            Labeller(context, decoder, extractor, self.stop).run()

    def _get_latest_model(self) -> tuple[Model, int] | None:
        update = self._context.model_updates.latest if self._context else None
        return (update.get_model(), update.summary.progress.vector_length or 0) if update else None

    def _build_context(self, clients: KafkaClients, admin: Admin, fingerprint: str) -> InstanceContext | None:
        """Wait for an input topic, then provision the other topics. Return None if `stop` is set first."""
        topic_names, clock = self._topic_names, clients.clock
        if (partition_count := self._wait_for_input_topic(clients, admin)) is None:
            return None
        # Both ownership checks run before this instance joins a group or fences a producer.
        client_ids = ClientIds.generate_ids(clock.time(), topic_names.output)
        require_own_group(admin, topic_names, client_ids)
        replication_factor = self._settings[TopicSettings].replication_factor
        limits = provision_topics(admin, clock, topic_names, partition_count, replication_factor)
        read_id_allocation(clients, admin, topic_names, wait=False)
        return InstanceContext(
            settings=self._settings,
            clients=clients,
            topic_names=topic_names,
            limits=limits,
            topic_monitor=TopicMonitor(clients, admin, topic_names, replication_factor),
            client_ids=client_ids,
            fingerprint=fingerprint,
            metrics=self._monitor.metrics,
            health=self._monitor.health,
            page=self._page,
            model_updates=ModelUpdateQueue(clock),
            training_queue=LocalTrainingQueue(clock),
        )

    def _wait_for_input_topic(self, clients: KafkaClients, admin: Admin) -> int | None:
        """Wait for any input topic and return the largest partition count. Later inputs are read too."""
        input_topics = {name: admin.describe_topic(name) for name in self._topic_names.inputs}
        for name in (name for name, topic in input_topics.items() if topic is None):
            log.warning("waiting for the input topic to be created", extra={"topic": name})
        problem = f"Waiting for the input topic {' or '.join(input_topics)} to be created"
        while not any(input_topics.values()):
            self._page.get_problem = lambda: problem
            self._monitor.health.record_heartbeat("labeller")
            if clients.clock.wait(self.stop, 1):
                return None
            input_topics = {name: admin.describe_topic(name) for name in input_topics}
        self._page.get_problem = lambda: None
        return max(topic.partition_count for topic in input_topics.values() if topic)
