"""Thread management for an instance: startup, failure propagation and the shutdown deadline."""

import faulthandler
import logging
import threading
import time
from collections.abc import Callable

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.kafka.clients.connect import connect
from stream_trtd.kafka.runtime.instance import DaemonInstance
from stream_trtd.kafka.runtime.warm_up import warm_up_jit
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.monitoring.server import Monitor
from stream_trtd.page.server import Page
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.connection import ConnectionSettings
from stream_trtd.settings.daemon import DaemonSettings
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings
from stream_trtd.text.feature_extractor import FeatureExtractor

log = logging.getLogger(__name__)
_STOP_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0


def schedule_forced_exit(seconds: float) -> None:
    """Dump all tracebacks and exit the process after `seconds`, even if a blocked library holds the GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True)


class Daemon:
    def __init__(self, settings: Settings, topic_names: TopicNames, monitor: Monitor, page: Page) -> None:
        self._settings, self._topic_names, self._health = settings, topic_names, monitor.health
        self._instance = DaemonInstance(settings, topic_names, monitor, page)
        self._threads: list[threading.Thread] = []
        self.failure: BaseException | None = None

    def run(self, is_stop_requested: Callable[[], bool]) -> bool:
        """Run until `is_stop_requested()` or `failure` is set. Return whether all threads met the deadline.

        The calling thread makes no Kafka calls, so a blocked call cannot delay the shutdown.
        """
        instance = self._instance
        self._spawn_thread("labeller", self._run_instance)
        while not is_stop_requested() and not instance.stop.wait(_STOP_POLL_SECONDS):
            self._health.ready = instance.is_ready
        self._health.ready = False
        instance.stop.set()
        if self.failure is None:
            log.info("stopping")
        shutdown_seconds = self._settings[DaemonSettings].shutdown_seconds
        deadline = time.monotonic() + shutdown_seconds
        schedule_forced_exit(shutdown_seconds + _GRACE_SECONDS)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
            instance.stop_learning.set()
        faulthandler.cancel_dump_traceback_later()
        return not any(thread.is_alive() for thread in self._threads)

    def _spawn_thread(self, name: str, target: Callable[[], None]) -> None:
        def run_and_capture_failure() -> None:
            try:
                target()
            except BaseException as failure:
                self.failure = self.failure or failure
                self._instance.stop.set()

        thread = threading.Thread(target=run_and_capture_failure, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _run_instance(self) -> None:
        settings = self._settings
        decoder = Decoder(settings[InputSettings], registry=settings[RegistrySettings])
        extractor = FeatureExtractor(settings[ClusterSettings])
        clients = connect(settings[ConnectionSettings], self._topic_names.group)
        warm_up_jit(settings[ClusterSettings])
        # Monitoring starts here, since a model download or the first compilation can exceed `stall_seconds`.
        self._health.record_heartbeat("labeller")
        self._instance.run(clients, decoder, extractor, self._spawn_thread)
