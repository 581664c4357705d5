"""A deployment's topic, group and transactional id names, and each topic's required configuration."""

from collections.abc import Mapping
from dataclasses import dataclass

from stream_trtd.errors import SettingError
from stream_trtd.kafka.clients.interface import Partition, TopicMetadata
from stream_trtd.numeric.time_units import DAY_MS, MINUTE_MS
from stream_trtd.serialization.chunking import CHUNK_BYTES
from stream_trtd.settings.daemon import TOPIC_SUFFIXES, TopicSettings

RECORD_OVERHEAD = 1024
"""Upper bound on the bytes that Kafka's framing adds to a record."""
DEFAULT_MAX_RECORD_BYTES = 1 << 20

_LOG_CONFIG = {"cleanup.policy": "delete", "retention.ms": 7 * DAY_MS, "segment.ms": DAY_MS}
_COMPACTED_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": 50 << 20,  # The minimum that Confluent Cloud accepts.
    "min.cleanable.dirty.ratio": 0.2,
    "min.compaction.lag.ms": 0,
    "max.compaction.lag.ms": DAY_MS,
    "delete.retention.ms": DAY_MS,
    "unclean.leader.election.enable": "false",
}
# These topics are rewritten several times a second and hold message text, so they are compacted early.
_FAST_COMPACTED_CONFIG = _COMPACTED_CONFIG | {
    "max.compaction.lag.ms": MINUTE_MS,
    "delete.retention.ms": 10 * MINUTE_MS,
}
_QUEUE_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": 2 * MINUTE_MS,
    "retention.bytes": 256 << 20,
    "segment.ms": MINUTE_MS,
    "segment.bytes": 64 << 20,
}
_SLOW_START_EFFECT = "replaced records stay longer, so the topic is larger and an instance starts more slowly"
_LONGER_RETENTION_EFFECT = "old records, and any message text in them, may stay longer than the docs state"
OPTIONAL_CONFIG_EFFECTS = {
    "retention.ms": "the broker's default retention applies",
    "retention.bytes": "the topic's size is bounded only by the age of its records",
    "segment.ms": _LONGER_RETENTION_EFFECT,
    "max.compaction.lag.ms": _LONGER_RETENTION_EFFECT,
    "min.compaction.lag.ms": _LONGER_RETENTION_EFFECT,
    "segment.bytes": _SLOW_START_EFFECT,
    "min.cleanable.dirty.ratio": _SLOW_START_EFFECT,
    "delete.retention.ms": _SLOW_START_EFFECT,
    "max.message.bytes": "a large record may be truncated in its dead letter",
    "unclean.leader.election.enable": "the broker's default decides if an out-of-sync replica can be elected",
}
"""Each optional topic config, and the effect of omitting it."""


def get_int_config(configuration: Mapping[str, str], name: str, default: int) -> int:
    """Return config `name` as an integer, or `default`: Kafka-compatible brokers may omit it or its value."""
    text = configuration.get(name, "")
    return int(text) if text.removeprefix("-").isdecimal() else default


@dataclass(frozen=True)
class TopicNames:
    inputs: tuple[str, ...]
    group: str
    output: str
    clusters: str
    dead_letter: str
    evidence: str
    model: str
    state: str
    ids: str
    offsets: str
    trends: str
    edits: str

    @classmethod
    def from_settings(cls, settings: TopicSettings, *, needs_input: bool = True) -> "TopicNames":
        inputs, output = tuple(dict.fromkeys(settings.input_topic)), settings.output_topic
        if not inputs and needs_input:
            raise SettingError("input_topic is required: give --input-topic")
        if output is None:
            raise SettingError("output_topic is required: give --output-topic")
        group = settings.group_id or f"stream-trtd.{output}"
        return cls(inputs, group, output, *(f"{output}.{suffix}" for suffix in TOPIC_SUFFIXES))

    @property
    def learner_group(self) -> str:
        return f"{self.group}.learner"

    @property
    def learner_id(self) -> str:
        """Derived from the output topic, so that two groups cannot both allocate its cluster ids."""
        return f"{self.output}.learner"

    @property
    def learner_topics(self) -> tuple[str, ...]:
        """The topics that only the learner writes, and that it reads back."""
        return self.state, self.model, self.ids, self.clusters

    def get_labeller_id(self, first_partition: Partition) -> str:
        """Return the transactional id of the labeller whose lowest partition is `first_partition`.

        It includes the input topic, or instances with different inputs would fence each other indefinitely.
        """
        return f"{self.output}.labeller-{first_partition.topic}-{first_partition.number}"


@dataclass(frozen=True)
class TopicSpec:
    name: str
    partitions: int
    settings: dict[str, str]
    is_internal: bool = False
    """Whether the daemon reads the topic back, which requires exactly one partition."""
    allows_any_cleanup_policy: bool = False
    effect_if_missing: str | None = None
    """For an optional topic, the functionality that is lost while it is missing. None if it is required."""

    def format_create_command(self, replication_factor: int | None) -> str:
        """Return the `kafka-topics.sh` command that creates this topic."""
        arguments = ['kafka-topics.sh --bootstrap-server "$BROKER" --create', f"--topic {self.name}"]
        arguments.append(f"--partitions {self.partitions}")
        if replication_factor:
            arguments.append(f"--replication-factor {replication_factor}")
        return " ".join(arguments + [f"--config {name}={value}" for name, value in self.settings.items()])

    def find_config_errors(self, topic: TopicMetadata, configuration: Mapping[str, str]) -> list[str]:
        """Return a message, with its remedy, for each config of `topic` that would lose state."""
        required_configs = {}
        policy = self.settings["cleanup.policy"]
        if not self.allows_any_cleanup_policy and configuration.get("cleanup.policy", policy) != policy:
            required_configs["cleanup.policy"] = policy
        max_message_bytes = get_int_config(configuration, "max.message.bytes", DEFAULT_MAX_RECORD_BYTES)
        if self.is_internal and max_message_bytes < CHUNK_BYTES + RECORD_OVERHEAD:
            required_configs["max.message.bytes"] = str(DEFAULT_MAX_RECORD_BYTES)
        if self.is_internal and policy == "compact":
            if configuration.get("unclean.leader.election.enable") == "true":
                required_configs["unclean.leader.election.enable"] = "false"
            # A restore that takes longer than this would miss tombstones. A negative value is unlimited.
            if 0 <= get_int_config(configuration, "delete.retention.ms", -1) < MINUTE_MS:
                required_configs["delete.retention.ms"] = self.settings["delete.retention.ms"]
        errors = self._format_remedies(required_configs, configuration)
        if self.is_internal and topic.partition_count != 1:
            errors.append(f"{self.name} has {topic.partition_count} partitions: create it again with 1")
        return errors

    def find_retention_warnings(self, configuration: Mapping[str, str]) -> list[str]:
        """Return a message for each entry of `configuration` that retains records longer than specified."""
        exceeded_configs = {
            name: expected_value
            for name in ("retention.ms", "max.compaction.lag.ms")
            if self.is_internal
            and (expected_value := self.settings.get(name))
            and not 0 <= get_int_config(configuration, name, -1) <= int(expected_value)
        }
        return self._format_remedies(exceeded_configs, configuration)

    def _format_remedies(
        self, required_configs: Mapping[str, str], configuration: Mapping[str, str]
    ) -> list[str]:
        return [
            f"{self.name} has {name}={configuration.get(name)}: set it to {value}"
            for name, value in required_configs.items()
        ]


def build_topic_specs(topic_names: TopicNames, partition_count: int) -> list[TopicSpec]:
    """Return the spec of every topic that the daemon writes. The output gets `partition_count` partitions."""
    # A dead letter is an input record (at most 1 MiB with default broker settings) plus headers.
    dead_letter_config = _LOG_CONFIG | {"max.message.bytes": 2 << 20}
    return [
        TopicSpec(
            topic_names.output,
            partition_count,
            _stringify_values(_LOG_CONFIG),
            allows_any_cleanup_policy=True,
        ),
        TopicSpec(topic_names.dead_letter, 1, _stringify_values(dead_letter_config)),
        TopicSpec(topic_names.clusters, 1, _stringify_values(_COMPACTED_CONFIG)),
        TopicSpec(topic_names.evidence, 1, _stringify_values(_QUEUE_CONFIG), is_internal=True),
        TopicSpec(topic_names.model, 1, _stringify_values(_FAST_COMPACTED_CONFIG), is_internal=True),
        TopicSpec(topic_names.state, 1, _stringify_values(_FAST_COMPACTED_CONFIG), is_internal=True),
        TopicSpec(topic_names.ids, 1, _stringify_values(_COMPACTED_CONFIG), is_internal=True),
        TopicSpec(
            topic_names.offsets,
            1,
            _stringify_values(_COMPACTED_CONFIG | {"max.compaction.lag.ms": 10 * MINUTE_MS}),
            is_internal=True,
            effect_if_missing="the input is labelled again if the group's offsets expire",
        ),
        TopicSpec(
            topic_names.trends,
            1,
            _stringify_values(_LOG_CONFIG | {"retention.ms": 30 * DAY_MS}),
            effect_if_missing="breaking and top stories are not published",
        ),
        TopicSpec(
            topic_names.edits,
            1,
            _stringify_values(_LOG_CONFIG),
            is_internal=True,
            effect_if_missing="clusters cannot be edited",
        ),
    ]


def _stringify_values(settings: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}
