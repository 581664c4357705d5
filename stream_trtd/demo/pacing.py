"""Throttling of a stream to wall-clock time."""

import math
import time
from collections.abc import Iterable, Iterator

from stream_trtd.demo.generator import GeneratedMessage

_MIN_SLEEP_SECONDS = 0.005
_MAX_LAG_SECONDS = 1.0


def throttle_stream(stream: Iterable[GeneratedMessage], speed: float) -> Iterator[GeneratedMessage]:
    """Yield `speed` seconds of event time per second. A lag over `_MAX_LAG_SECONDS` is not caught up."""
    offset = -math.inf
    for message in stream:
        due_time, now = message.time / 1000 / speed, time.monotonic()
        if now - (due_time + offset) > _MAX_LAG_SECONDS:
            offset = now - due_time
        if (delay_seconds := due_time + offset - now) > _MIN_SLEEP_SECONDS:
            time.sleep(delay_seconds)
        yield message
