"""Post a deployment's breaking stories to a webhook, until stopped.

The body suits Slack and Mattermost. Delivery is at least once, from the time of the first start.
"""

import argparse
import signal

from stream_trtd.cli import kafka_connection
from stream_trtd.errors import SettingError
from stream_trtd.settings.loader import Settings
from stream_trtd.settings.monitoring import MonitoringSettings
from stream_trtd.settings.notify import NotifySettings
from stream_trtd.settings.text_files import read_text_file

SECTIONS = (NotifySettings, *kafka_connection.SECTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no arguments: `notify` takes only settings."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.kafka.commands.notify import Notifier
    from stream_trtd.monitoring.logs import configure_logs
    from stream_trtd.notifications.webhook import Webhook

    notify_settings = settings[NotifySettings]
    path = notify_settings.webhook_url_file
    if path is None:
        raise SettingError("webhook_url_file is required: give --webhook-url-file")
    if "://" in path:  # The error for a missing file would print the secret.
        raise SettingError("webhook_url_file must be the path of a file that contains the URL, not the URL")
    webhook = Webhook(read_text_file(path, "webhook_url_file").strip())
    configure_logs(MonitoringSettings())
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with kafka_connection.connect_to_deployment(settings, "Kafka is unavailable") as (
            clients,
            topic_names,
        ):
            Notifier(clients, topic_names, notify_settings, webhook).run()
    except KeyboardInterrupt:
        return 0
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
