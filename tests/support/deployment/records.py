"""Kafka records for tests, and generators of input records."""

import json
from typing import NamedTuple

from stream_trtd.demo.generator import generate_stream


class StoredRecord(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list | None


def generate_messages(rate=3.0):
    """Return an infinite iterator of demo messages, as dicts."""
    return (message._asdict() for message in generate_stream(seed=0, rate=rate))


def encode_keyed_records(messages, key_count=37):
    """Encode `messages` as (key, value) pairs with only `key_count` keys, to exercise per-key ordering."""
    return [
        (b"user%d" % (index % key_count), json.dumps(message).encode())
        for index, message in enumerate(messages)
    ]
