"""Topic provisioning: create missing topics, and reject configurations that would lose state."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    MAX_RECORD_BYTES,
    Admin,
    ClientError,
    RefusedError,
    TopicMetadata,
)
from stream_trtd.kafka.topics.specs import (
    DEFAULT_MAX_RECORD_BYTES,
    OPTIONAL_CONFIG_EFFECTS,
    RECORD_OVERHEAD,
    TopicNames,
    TopicSpec,
    build_topic_specs,
    get_int_config,
)
from stream_trtd.numeric.time_units import DAY_MS, HOUR_MS, MINUTE_MS
from stream_trtd.serialization.chunking import CHUNK_BYTES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopicLimits:
    """Size limits and the keepalive interval, derived from the topics' actual configuration."""

    label_bytes: int
    dead_letter_bytes: int
    batch_bytes: int
    keepalive_interval_seconds: float
    """Maximum time between commits. Kafka compacts only closed segments, and rolls one only on a write."""


def provision_topics(
    admin: Admin, clock: Clock, topic_names: TopicNames, partition_count: int, replication_factor: int | None
) -> TopicLimits:
    specs = build_topic_specs(topic_names, partition_count)
    skipped_specs = _create_topics(
        [spec for spec in specs if admin.describe_topic(spec.name) is None], admin, replication_factor
    )
    config_errors, configurations = [], {}
    for spec in (candidate for candidate in specs if candidate not in skipped_specs):
        topic = wait_for_topic(admin, clock, spec.name)
        configurations[spec.name] = admin.get_topic_config(spec.name)
        config_errors += spec.find_config_errors(topic, configurations[spec.name])
        for warning in spec.find_retention_warnings(configurations[spec.name]):
            log.warning("topic retention is longer than recommended", extra={"remedy": warning})
    if config_errors:
        raise UserError("topic settings would lose state: " + "; ".join(config_errors))
    max_record_bytes = {
        name: min(
            get_int_config(configuration, "max.message.bytes", DEFAULT_MAX_RECORD_BYTES), MAX_RECORD_BYTES
        )
        - RECORD_OVERHEAD
        for name, configuration in configurations.items()
    }
    segment_roll_ms = min(
        get_int_config(configurations[topic_names.state], name, MINUTE_MS)
        for name in ("segment.ms", "max.compaction.lag.ms")
    )
    keepalive_seconds = min(max(segment_roll_ms, 1000), MINUTE_MS) / 1000
    return TopicLimits(
        max_record_bytes[topic_names.output],
        max_record_bytes[topic_names.dead_letter],
        min(CHUNK_BYTES, *max_record_bytes.values()),
        keepalive_seconds,
    )


def compute_label_lifetime_ms(output_configuration: Mapping[str, str]) -> int | None:
    """Return the milliseconds after which every label has expired, or None if retention is unlimited."""
    retention = get_int_config(output_configuration, "retention.ms", -1)
    if retention < 0 or "delete" not in output_configuration.get("cleanup.policy", ""):
        return None
    # Kafka deletes whole segments, and checks retention only periodically.
    return retention + get_int_config(output_configuration, "segment.ms", 14 * DAY_MS) + HOUR_MS


def drop_rejected_configs(admin: Admin, spec: TopicSpec, replication_factor: int | None) -> TopicSpec:
    """Return `spec` without the optional configs that the broker rejects. No topic is created."""

    def is_accepted(settings: Mapping[str, str]) -> bool:
        try:
            admin.validate_create_topic(spec.name, spec.partitions, replication_factor, settings)
        except RefusedError:
            return False
        return True

    if is_accepted(spec.settings):
        return spec
    accepted_configs = {
        name: value for name, value in spec.settings.items() if name not in OPTIONAL_CONFIG_EFFECTS
    }
    admin.validate_create_topic(spec.name, spec.partitions, replication_factor, accepted_configs)
    for name, value in spec.settings.items():
        if name not in accepted_configs and is_accepted(accepted_configs | {name: value}):
            accepted_configs[name] = value
    return replace(spec, settings=accepted_configs)


def describe_dropped_configs(spec: TopicSpec, accepted_spec: TopicSpec) -> list[str]:
    return [
        f"without {name}={value}, {OPTIONAL_CONFIG_EFFECTS[name]}"
        for name, value in spec.settings.items()
        if name not in accepted_spec.settings
    ]


def wait_for_topic(admin: Admin, clock: Clock, name: str) -> TopicMetadata:
    """Wait until topic `name` appears in the metadata, which reaches brokers shortly after creation."""
    deadline = clock.now() + CALL_TIMEOUT_SECONDS
    while (topic := admin.describe_topic(name)) is None:
        if clock.now() > deadline:
            raise ClientError(
                f"topic {name} is not in the metadata {CALL_TIMEOUT_SECONDS:g} s after its creation"
            )
        clock.sleep(0.05)
    return topic


def _create_topics(
    missing_specs: list[TopicSpec], admin: Admin, replication_factor: int | None
) -> list[TopicSpec]:
    """Create the topics in `missing_specs`. Return the optional ones that the broker refused to create."""
    skipped_specs = []
    for index, spec in enumerate(missing_specs):
        try:
            accepted_spec = drop_rejected_configs(admin, spec, replication_factor)
            admin.create_topic(spec.name, spec.partitions, replication_factor, accepted_spec.settings)
        except RefusedError as rejection:
            if spec.effect_if_missing:
                fields = {
                    "topic": spec.name,
                    "effect": spec.effect_if_missing,
                    "remedy": spec.format_create_command(replication_factor),
                }
                log.warning("continuing without an optional topic that cannot be created", extra=fields)
                skipped_specs.append(spec)
                continue
            error = UserError(f"{rejection}. Create the topics with these commands:")
            for remaining_spec in missing_specs[index:]:
                error.add_note(remaining_spec.format_create_command(replication_factor))
            raise error from None
        log.info("topic created", extra={"topic": spec.name})
        for effect in describe_dropped_configs(spec, accepted_spec):
            log.warning("the broker rejected a topic config", extra={"topic": spec.name, "effect": effect})
    return skipped_specs
