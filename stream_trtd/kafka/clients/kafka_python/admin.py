"""The admin client for kafka-python."""

import uuid
from collections.abc import Collection
from typing import Any

from kafka import IsolationLevel, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.admin import DescribeGroupsRequest

from stream_trtd.kafka.clients.interface import CommittedOffset, Partition, TopicMetadata
from stream_trtd.kafka.clients.kafka_python.errors import raise_for_error_code, translate_errors
from stream_trtd.kafka.clients.retrying_admin import (
    GroupDescription,
    NewTopic,
    OffsetQuery,
    RetryingAdmin,
    TopicDescription,
    format_topic_id,
)


class KafkaPythonAdmin(RetryingAdmin):
    def __init__(self, admin: Any) -> None:
        self._admin = admin
        admin._describe_groups_request = _build_describe_groups_request

    def close(self) -> None:
        self._admin.close()

    def _describe_topic(self, topic: str) -> TopicDescription | None:
        with translate_errors(f"describe topic {topic}"):
            (description,) = self._admin.describe_topics([topic])
            if description["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            raise_for_error_code(description["error_code"])
        permissions = set(description.get("authorized_operations") or ())
        formatted_id = format_topic_id(
            uuid.UUID(str(description["topic_id"])) if description.get("topic_id") else None
        )
        return TopicDescription(TopicMetadata(formatted_id, len(description["partitions"])), permissions)

    def _fetch_topic_config(self, topic: str) -> dict[str, str]:
        with translate_errors(f"read the configuration of topic {topic}"):
            response = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
            entries = response["topic"][topic]
            # kafka-python discards the broker's error code and returns no entries instead.
            if not entries:
                is_allowed = "DESCRIBE_CONFIGS" in self._describe_existing_topic(topic).permissions
                raise (
                    errors.UnknownTopicOrPartitionError
                    if is_allowed
                    else errors.TopicAuthorizationFailedError
                )
        return {name: entry["value"] or "" for name, entry in entries.items()}

    def _create_topic(self, topic: NewTopic, validate_only: bool) -> None:
        topic_spec = {"num_partitions": topic.partition_count, "replication_factor": topic.replication_factor}
        with translate_errors(f"create topic {topic.name}"):
            (result,) = self._admin.create_topics(
                {topic.name: topic_spec | {"configs": topic.config}},
                validate_only=validate_only,
                raise_errors=False,
            )["topics"]
            if result["error_code"] != errors.TopicAlreadyExistsError.errno:
                raise_for_error_code(result["error_code"], result["error_message"])

    def _list_offsets(self, topic: str, partitions: range, bound: OffsetQuery) -> dict[int, int]:
        offset_spec = OffsetSpec.EARLIEST if bound == "earliest" else OffsetSpec.LATEST
        isolation = IsolationLevel.READ_COMMITTED if bound == "stable" else IsolationLevel.READ_UNCOMMITTED
        request = {
            TopicPartition(topic, number): bound if isinstance(bound, int) else offset_spec
            for number in partitions
        }
        with translate_errors(f"list the offsets of topic {topic}"):
            results = self._admin.list_partition_offsets(request, isolation)
        return {topic_partition.partition: result.offset for topic_partition, result in results.items()}

    def _describe_group(self, group: str) -> GroupDescription:
        with translate_errors(f"describe group {group}"):
            description = self._admin.describe_groups([group])[group]
            # kafka-python returns this error only as a string.
            if description["error"]:
                raise errors.KafkaError(description["error"])
        members = [member["client_id"] for member in description["members"]]
        return GroupDescription(members, set(description["authorized_operations"] or ()))

    def _fetch_committed_offsets(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, CommittedOffset]:
        with translate_errors(f"fetch the committed offsets of group {group}"):
            offsets = self._admin.list_group_offsets(
                {group: [TopicPartition(*partition) for partition in partitions]}
            )[group]
        return {
            Partition(*topic_partition): CommittedOffset(commit.offset, commit.metadata or "")
            for topic_partition, commit in offsets.items()
            if commit.offset >= 0
        }


def _build_describe_groups_request(groups: list[str]) -> Any:
    """Cap DescribeGroups at version 5: from 6, an unknown group is an error without authorized operations."""
    return DescribeGroupsRequest(groups=list(groups), include_authorized_operations=True, max_version=5)
