"""The admin client for confluent-kafka."""

import uuid
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import closing
from typing import Any

import confluent_kafka
from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec  # type: ignore[attr-defined]

from stream_trtd.kafka.clients.confluent.consumer import ConfluentConsumer
from stream_trtd.kafka.clients.confluent.errors import translate_errors
from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    CommittedOffset,
    Partition,
    TopicMetadata,
)
from stream_trtd.kafka.clients.retrying_admin import (
    GroupDescription,
    NewTopic,
    OffsetQuery,
    RetryingAdmin,
    TopicDescription,
    format_topic_id,
)

_UINT64_MASK = (1 << 64) - 1


class ConfluentAdmin(RetryingAdmin):
    def __init__(self, admin: Any, create_consumer: Callable[[str], ConfluentConsumer]) -> None:
        self._admin, self._create_consumer = admin, create_consumer

    def close(self) -> None:
        """Drop the reference to the AdminClient, which has no `close` and shuts down when it is freed."""
        self._admin = None

    def _describe_topic(self, topic: str) -> TopicDescription | None:
        with translate_errors(f"describe topic {topic}", ignored_code=KafkaError.UNKNOWN_TOPIC_OR_PART):
            (description,) = self._call_admin(
                "describe_topics", TopicCollection([topic]), include_authorized_operations=True
            )
            high_bits, low_bits = (
                description.topic_id.get_most_significant_bits(),
                description.topic_id.get_least_significant_bits(),
            )
            formatted_id = format_topic_id(
                uuid.UUID(int=(high_bits & _UINT64_MASK) << 64 | low_bits & _UINT64_MASK)
            )
            return TopicDescription(
                TopicMetadata(formatted_id, len(description.partitions)), _get_permissions(description)
            )
        return None

    def _fetch_topic_config(self, topic: str) -> dict[str, str]:
        with translate_errors(f"read the configuration of topic {topic}"):
            (entries,) = self._call_admin("describe_configs", [ConfigResource("topic", topic)])
        return {name: entry.value or "" for name, entry in entries.items()}

    def _create_topic(self, topic: NewTopic, validate_only: bool) -> None:
        new_topic = confluent_kafka.cimpl.NewTopic(
            topic.name, topic.partition_count, topic.replication_factor, config=topic.config
        )
        with translate_errors(f"create topic {topic.name}", ignored_code=KafkaError.TOPIC_ALREADY_EXISTS):
            self._call_admin("create_topics", [new_topic], validate_only=validate_only)

    def _list_offsets(self, topic: str, partitions: range, bound: OffsetQuery) -> dict[int, int]:
        offset_spec = OffsetSpec.earliest() if bound == "earliest" else OffsetSpec.latest()  # type: ignore[no-untyped-call]
        if isinstance(bound, int):
            offset_spec = OffsetSpec.for_timestamp(bound)
        isolation = IsolationLevel.READ_COMMITTED if bound == "stable" else IsolationLevel.READ_UNCOMMITTED
        request = {TopicPartition(topic, partition): offset_spec for partition in partitions}
        with translate_errors(f"list the offsets of topic {topic}"):
            results = self._call_admin("list_offsets", request, isolation_level=isolation)
        return {partition: result.offset for partition, result in zip(partitions, results, strict=True)}

    def _describe_group(self, group: str) -> GroupDescription:
        with translate_errors(f"describe group {group}"):
            (description,) = self._call_admin(
                "describe_consumer_groups", [group], include_authorized_operations=True
            )
        return GroupDescription(
            [member.client_id for member in description.members], _get_permissions(description)
        )

    def _fetch_committed_offsets(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, CommittedOffset]:
        """Fetch offsets with a consumer: AdminClient's call crashes if the group coordinator has moved."""
        with closing(self._create_consumer(group)) as consumer:
            return consumer.get_committed_offsets(partitions)

    def _call_admin(self, method_name: str, resources: object, **options: object) -> list[Any]:
        """Call the AdminClient method `method_name`, and return one result per resource, in order.

        No local variable references the client, or a traceback would keep it alive after `close`. librdkafka
        aborts the process if a live client receives a late response to a group request that has timed out.
        """
        options["request_timeout"] = CALL_TIMEOUT_SECONDS
        futures: dict[object, Future[Any]] = getattr(self._admin, method_name)(resources, **options)
        try:
            return [future.result() for future in futures.values()]
        finally:
            # librdkafka queues log messages until `poll` is called.
            self._admin.poll(0)


def _get_permissions(description: Any) -> set[str]:
    return {operation.name for operation in description.authorized_operations or ()}
