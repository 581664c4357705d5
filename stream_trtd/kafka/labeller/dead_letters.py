"""Dead letters: a failed record's original key, value and headers, plus its failure cause and position."""

from typing import NamedTuple

from stream_trtd.decoding.outcomes import DecodeFailure
from stream_trtd.kafka.clients.interface import ConsumerRecords, Headers

HEADER_PREFIX = "stream-trtd."
_HEADER_OVERHEAD = 10


class DeadLetter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers


def build_dead_letter(records: ConsumerRecords, failure: DecodeFailure, max_bytes: int) -> DeadLetter:
    """Build the dead letter for `failure`. Truncate and mark it above `max_bytes`, so it can be produced."""
    row = failure.row
    key, value, headers = records.keys[row], records.values[row], list(records.headers(row))
    added_headers = _build_headers(
        reason=failure.reason,
        cause=failure.cause,
        topic=records.partition.topic,
        partition=records.partition.number,
        offset=records.offsets[row],
        timestamp=records.timestamps[row],
    )
    size = len(key or b"") + len(value or b"") + _get_headers_size(headers)
    if size + _get_headers_size(added_headers) <= max_bytes:
        return DeadLetter(key, value, headers + added_headers)
    added_headers += _build_headers(truncated_from=size)
    available_bytes = max(max_bytes - _get_headers_size(added_headers), 0)
    key = key and key[: available_bytes // 4]
    headers = headers if _get_headers_size(headers) <= available_bytes // 4 else []
    return DeadLetter(
        key,
        value and value[: available_bytes - len(key or b"") - _get_headers_size(headers)],
        headers + added_headers,
    )


def _build_headers(**fields: object) -> list[tuple[str, bytes | None]]:
    return [
        (HEADER_PREFIX + name.replace("_", "-"), str(value).encode(errors="replace"))
        for name, value in fields.items()
    ]


def _get_headers_size(headers: Headers) -> int:
    return sum(len(name.encode()) + len(value or b"") + _HEADER_OVERHEAD for name, value in headers)
