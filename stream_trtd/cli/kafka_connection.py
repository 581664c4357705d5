"""Connection setup and argument types shared by the commands that access a running deployment."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stream_trtd.errors import UserError
from stream_trtd.settings.connection import ConnectionSettings
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.loader import Settings

if TYPE_CHECKING:
    from stream_trtd.kafka.clients.interface import KafkaClients
    from stream_trtd.kafka.topics.specs import TopicNames

SECTIONS = (TopicSettings, ConnectionSettings)


@contextmanager
def connect_to_deployment(
    settings: Settings, error_prefix: str
) -> "Iterator[tuple[KafkaClients, TopicNames]]":
    """Yield the Kafka clients and topic names. A ClientError becomes a UserError with `error_prefix`."""
    from stream_trtd.kafka.clients.connect import connect
    from stream_trtd.kafka.clients.interface import ClientError
    from stream_trtd.kafka.topics.specs import TopicNames

    topic_names = TopicNames.from_settings(settings[TopicSettings], needs_input=False)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    try:
        yield connect(settings[ConnectionSettings], topic_names.group), topic_names
    except ClientError as error:
        raise UserError(f"{error_prefix} ({error}): retry the command") from None


def parse_cluster_id(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise argparse.ArgumentTypeError(f"{text!r} is not a cluster id")
    return int(text)
