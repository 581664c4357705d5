"""Print the input records of one story, oldest first.

The story is the id's root, with every cluster that is merged into it or is a part of it. The messages that
created those clusters are included, although their labels came earlier.
"""

import argparse
import re
import sys
from contextlib import closing, suppress

from stream_trtd.cli import kafka_connection
from stream_trtd.files.console import print_status
from stream_trtd.files.read_statistics import format_count
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings

SECTIONS = (*kafka_connection.SECTIONS, RegistrySettings)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", metavar="ID", type=kafka_connection.parse_cluster_id, help="any cluster id of the story"
    )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.decoding.decoder import Decoder
    from stream_trtd.kafka.commands.messages import find_input_positions, find_story, read_input_records

    registry, printed_count = settings[RegistrySettings], 0
    decoder = Decoder(InputSettings(), registry=registry) if registry.schema_registry_url else None
    with (
        kafka_connection.connect_to_deployment(settings, "the messages could not all be read") as (
            clients,
            topic_names,
        ),
        closing(clients.create_admin()) as admin,
    ):
        story = find_story(clients, admin, topic_names, arguments.id)
        positions = find_input_positions(clients, admin, topic_names, story)
        for values in read_input_records(clients, admin, positions):
            decoded_values = decoder.decode(values).values if decoder else values
            sys.stdout.buffer.writelines(
                format_record_line(decoded_value or raw_value)
                for decoded_value, raw_value in zip(decoded_values, values, strict=True)
            )
            printed_count += len(values)
    sys.stdout.flush()
    last_event = story.last_event
    count_text = f"{format_count(printed_count, 'message')} under {format_count(len(story.ids), 'id')}"
    print_status(f'Cluster {last_event.cluster_id}, "{last_event.name}": {count_text}')
    if printed_count < len(positions):
        print_status(
            f"{len(positions) - printed_count:,} more records are no longer in the input topics: "
            "they have expired, or other records now have their offsets"
        )
    return 0


def format_record_line(value: bytes) -> bytes:
    """Return `value` as one output line: plain text, or escaped JSON if it contains control characters."""
    import msgspec

    text = value.decode(errors="replace").rstrip("\r\n")
    if _CONTROL_CHARACTER.search(text):
        with suppress(msgspec.DecodeError, RecursionError):
            return _escape_control_characters(msgspec.json.format(text, indent=-1))
        return _escape_control_characters(msgspec.json.encode(text).decode())
    return text.encode() + b"\n"


def _escape_control_characters(json_text: str) -> bytes:
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text).encode() + b"\n"
