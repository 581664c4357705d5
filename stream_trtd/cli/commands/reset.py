"""Delete a deployment's window and clusters, so that it starts from an empty state.

Stop every instance first. Cluster ids are never reused, and the group's offsets are unchanged.
"""

import argparse

from stream_trtd.cli import kafka_connection
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.loader import Settings

SECTIONS = kafka_connection.SECTIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no arguments: `reset` takes only settings."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.kafka.commands.reset import reset_deployment

    with kafka_connection.connect_to_deployment(settings, "the reset did not finish") as (
        clients,
        topic_names,
    ):
        result = reset_deployment(clients, topic_names, settings[TopicSettings].replication_factor)
    print(
        f"Reset {topic_names.output} for the group {topic_names.group}: "
        f"{result.retired_count:,} clusters retired, and new ids start at {result.next_id}."
    )
    return 0
