"""Client ids that encode an instance's start time. Kafka's assignors favour the ids that sort first."""

import re
import uuid
from collections.abc import Iterable
from typing import NamedTuple

_CLIENT_ID_PATTERN = re.compile(r"stream-trtd-\d{15}-[0-9a-f]{8}-(.+)")


class ClientIds(NamedTuple):
    oldest_first: str
    """Client id in the learner group: the oldest instance sorts first, so it remains the learner."""
    oldest_last: str
    """Client id in the input group: the learner sorts last, so it gets the fewest partitions, or none."""

    @staticmethod
    def generate_ids(start_seconds: float, output: str) -> "ClientIds":
        start_ms, suffix = int(start_seconds * 1000), f"{uuid.uuid4().hex[:8]}-{output}"
        return ClientIds(
            f"stream-trtd-{start_ms:015d}-{suffix}", f"stream-trtd-{10**15 - start_ms:015d}-{suffix}"
        )


def get_oldest_member_output(client_ids: Iterable[str]) -> str:
    """Return the output topic of the oldest instance in `client_ids`, the members of the input group."""
    return max(
        (match[0], match[1]) for client_id in client_ids if (match := _CLIENT_ID_PATTERN.fullmatch(client_id))
    )[1]
