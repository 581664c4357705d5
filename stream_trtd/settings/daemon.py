"""Settings of the daemon."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, define_setting

# Kafka allows 249 characters in a topic name, and the longest suffix (".dead-letter") has 12.
_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,237}")
TOPIC_SUFFIXES = (
    "clusters",
    "dead-letter",
    "evidence",
    "model",
    "state",
    "ids",
    "offsets",
    "trends",
    "edits",
)


@dataclass(frozen=True)
class TopicSettings(Section):
    """Topics"""

    input_topic: tuple[str, ...] = define_setting((), "topics to consume messages from (required by `run`)")
    output_topic: str | None = define_setting(
        None, "topic for labels, and prefix of the other topics (required)"
    )
    group_id: str | None = define_setting(
        None, "consumer group of all instances; by default stream-trtd.<output>"
    )
    replication_factor: int | None = define_setting(
        None, "replication factor of created topics; by default the broker's", low=1, high=100
    )

    def validate_fields(self) -> None:
        for name, topic in [
            *(("input_topic", input_topic) for input_topic in self.input_topic),
            ("output_topic", self.output_topic),
        ]:
            if topic is not None and not _TOPIC_NAME.fullmatch(topic):
                raise SettingError(f"{name} must be 1 to 237 letters, digits, '.', '_' or '-', not {topic!r}")
        if self.group_id is not None and not self.group_id.strip():
            raise SettingError("group_id must not be empty")
        output_topics = [self.output_topic, *(f"{self.output_topic}.{suffix}" for suffix in TOPIC_SUFFIXES)]
        for topic in self.input_topic:
            if topic in output_topics:
                raise SettingError(f"input_topic must not be {topic!r}, which the daemon writes to")


@dataclass(frozen=True)
class DaemonSettings(Section):
    """Daemon"""

    start_from: str = define_setting(
        "earliest", "where a group with no offsets begins: `earliest`, `latest` or an ISO 8601 time"
    )
    max_wait: float = define_setting(
        0.25,
        "seconds after which a partial batch closes; a lower value also stops coalescing fetches",
        low=0.001,
        high=30,
    )
    session_seconds: float = define_setting(
        10.0, "session timeout, after which an instance's partitions are reassigned", low=3, high=300
    )
    shutdown_seconds: float = define_setting(20.0, "shutdown timeout after SIGTERM", low=1, high=3600)

    def validate_fields(self) -> None:
        try:
            _ = self.start_time_ms
        except ValueError:
            raise SettingError(
                "start_from must be earliest, latest or an ISO 8601 time such as 2024-05-01T09:00Z, "
                f"not {self.start_from!r}"
            ) from None

    @property
    def start_time_ms(self) -> int | None:
        """`start_from` in epoch milliseconds, or None if it is not a time. The default time zone is UTC."""
        if self.start_from in ("earliest", "latest"):
            return None
        time = datetime.fromisoformat(self.start_from)
        # Kafka interprets negative timestamps as special offsets.
        return max(round(1000 * time.replace(tzinfo=time.tzinfo or UTC).timestamp()), 0)
