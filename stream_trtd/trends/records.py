"""Records of `<output>.trends`. They contain no message text. Times are event time in epoch milliseconds."""

from collections.abc import Iterable

import msgspec

from stream_trtd.decoding.outcomes import RecordError
from stream_trtd.decoding.timestamps import format_time, parse_time


class BreakingRecord(msgspec.Struct, frozen=True, tag_field="kind", tag="breaking"):
    """An alert that a story has started or surged."""

    cluster_id: int
    name: str
    terms: list[str]
    size: int
    trend: float
    time: int
    title: str = ""
    author_count: int = 0
    example_ids: list[str] = []
    top_links: list[str] = []


class RankedStory(msgspec.Struct, frozen=True):
    cluster_id: int
    name: str
    size: int
    trend: float
    title: str = ""


class TopRecord(msgspec.Struct, frozen=True, tag_field="kind", tag="top"):
    """The largest stories in the window, largest first. Valid until the next `top` record."""

    time: int
    stories: list[RankedStory]
    trending: list[RankedStory] = []
    """Root clusters, ordered by how far they exceed their usual rate."""


TrendRecord = BreakingRecord | TopRecord


def encode_trend(record: TrendRecord) -> bytes:
    return msgspec.json.encode(msgspec.to_builtins(record) | {"time": format_time(record.time)})


def encode_trends(records: Iterable[TrendRecord]) -> bytes:
    """Encode `records` as JSON Lines."""
    return b"".join(encode_trend(record) + b"\n" for record in records)


def decode_trend(encoded: bytes) -> TrendRecord:
    fields = msgspec.json.decode(encoded, type=dict[str, object])
    record: TrendRecord = msgspec.convert(fields | {"time": parse_time(str(fields.get("time")))}, TrendRecord)
    return record


def parse_trend(value: bytes | None) -> TrendRecord | None:
    """Decode a Kafka record's `value`. Return None for a tombstone or a malformed record."""
    try:
        return decode_trend(value or b"")
    except (msgspec.DecodeError, UnicodeError, RecordError):
        return None
