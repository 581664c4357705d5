"""Label the messages of Kafka topics with their clusters, until stopped.

To scale out, start more instances with the same settings.
"""

import argparse
import atexit
import gc
import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stream_trtd.errors import UserError
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.settings.connection import ConnectionSettings
from stream_trtd.settings.daemon import DaemonSettings, TopicSettings
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings
from stream_trtd.settings.monitoring import MonitoringSettings

SECTIONS = (
    TopicSettings,
    ConnectionSettings,
    InputSettings,
    RegistrySettings,
    ClusterSettings,
    BatchSettings,
    DaemonSettings,
    MonitoringSettings,
)
log = logging.getLogger(__name__)
_EXIT_TIMEOUT_SECONDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no arguments: `run` takes only settings."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    with _catch_signals() as received_signals:
        return _run_daemon(settings, lambda: bool(received_signals))


def _run_daemon(settings: Settings, is_stop_requested: Callable[[], bool]) -> int:
    from stream_trtd.kafka.runtime.daemon import Daemon, schedule_forced_exit
    from stream_trtd.kafka.topics.specs import TopicNames
    from stream_trtd.monitoring.logs import configure_logs
    from stream_trtd.monitoring.server import serve_metrics
    from stream_trtd.page.server import serve_page

    topic_names, monitoring = TopicNames.from_settings(settings[TopicSettings]), settings[MonitoringSettings]
    configure_logs(monitoring)

    inputs = ",".join(topic_names.inputs)
    gc.freeze()  # Excludes the imported libraries' objects from later garbage collections.
    with serve_metrics(monitoring) as monitor, serve_page(monitoring, inputs) as page:
        log_fields = {"input": inputs, "output": topic_names.output, "group": topic_names.group}
        log.info("starting", extra=log_fields | {"metrics": monitor.url, "page": page.url})
        daemon = Daemon(settings, topic_names, monitor, page)
        stopped_before_deadline = daemon.run(is_stop_requested)
    if not stopped_before_deadline:
        log.warning("the shutdown deadline has passed; uncommitted records will be processed again")
    if daemon.failure is None:
        os._exit(0)  # Interpreter shutdown would join the Kafka clients' threads, which may never exit.
    atexit.register(schedule_forced_exit, _EXIT_TIMEOUT_SECONDS)
    if isinstance(daemon.failure, UserError):
        raise daemon.failure
    log.error("stopped by an internal error", exc_info=daemon.failure)
    return 1


@contextmanager
def _catch_signals() -> Iterator[list[int]]:
    """Yield a list of the SIGTERM and SIGINT signals received. No lock is used: a handler could deadlock."""
    received_signals: list[int] = []

    def handle_signal(signal_number: int, _: object) -> None:
        received_signals.append(signal_number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C exits immediately, which is also safe.

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield received_signals
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
