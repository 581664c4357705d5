"""The clusters topic: the latest event of each cluster, keyed by cluster id."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.decoding.outcomes import RecordError
from stream_trtd.decoding.timestamps import parse_time
from stream_trtd.kafka.clients.interface import Admin, Headers, KafkaClients, Producer
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.pipeline.output_records import encode_events

_SINCE_HEADER = "stream-trtd.since"


def send_events(
    producer: Producer,
    topic: str,
    events: Sequence[ClusterEvent],
    get_creation_time: Callable[[int], int | None] = lambda _: None,
) -> None:
    """Send `events`. `get_creation_time(id)` goes in a header, since compaction removes `born` events."""
    headers = [
        [(_SINCE_HEADER, b"%d" % time)] if (time := get_creation_time(event.cluster_id)) else []
        for event in events
    ]
    keys = [b"%d" % event.cluster_id for event in events]
    producer.send(topic, keys, encode_events(events).splitlines(), headers)


def parse_since_header(headers: Headers) -> int | None:
    time = dict(headers).get(_SINCE_HEADER)
    return int(time) if time and time.isdigit() else None


def read_events(clients: KafkaClients, admin: Admin, topic: str) -> list[ClusterEvent]:
    return [
        event
        for record in read_latest_values(clients, admin, topic).values()
        if (event := parse_event(record))
    ]


def parse_event(record: bytes | None) -> ClusterEvent | None:
    """Parse `record` as a cluster event. Return None for a tombstone or a malformed record."""
    try:
        fields = msgspec.json.decode(record or b"", type=dict[str, Any])
        return msgspec.convert(fields | {"time": parse_time(str(fields.get("time")), None)}, ClusterEvent)
    except (msgspec.DecodeError, UnicodeError, RecordError):
        return None


def is_terminal_event(event: ClusterEvent) -> bool:
    return event.event in ("merged", "retired")
