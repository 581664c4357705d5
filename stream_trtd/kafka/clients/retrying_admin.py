"""Admin client logic shared by both client libraries, including retries."""

import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple, TypeVar

from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    ClientError,
    CommittedOffset,
    Partition,
    PartitionOffsets,
    RefusedError,
    TopicMetadata,
)

OffsetQuery = Literal["earliest", "stable", "end"] | int
"""Which offset to list: a named bound, or the first offset at or after a timestamp in milliseconds."""
_Result = TypeVar("_Result")


class TopicDescription(NamedTuple):
    topic: TopicMetadata
    permissions: set[str]


class GroupDescription(NamedTuple):
    members: list[str]
    permissions: set[str]


class NewTopic(NamedTuple):
    name: str
    partition_count: int
    replication_factor: int
    config: dict[str, str]


def format_topic_id(topic_uuid: uuid.UUID | None) -> str:
    """Format a topic id, which is required: without it a recreated topic's first records would be skipped."""
    if topic_uuid is None or not topic_uuid.int:
        raise RefusedError("the broker reports no topic ids: stream-trtd needs Kafka 2.8 or later")
    return str(topic_uuid)


class RetryingAdmin(ABC):
    """An admin client that retries transient errors, such as a pending leader election.

    Each abstract method makes one attempt.
    """

    def describe_topic(self, topic: str) -> TopicMetadata | None:
        description = _call_with_retry(self._describe_topic, topic)
        return description.topic if description else None

    def get_topic_permissions(self, topic: str) -> set[str]:
        return _call_with_retry(self._describe_existing_topic, topic).permissions

    def get_topic_config(self, topic: str) -> dict[str, str]:
        return _call_with_retry(self._fetch_topic_config, topic)

    def create_topic(
        self, topic: str, partition_count: int, replication_factor: int | None, config: Mapping[str, str]
    ) -> None:
        _call_with_retry(
            self._create_topic,
            NewTopic(topic, partition_count, replication_factor or -1, dict(config)),
            False,
        )
        _call_with_retry(self._describe_existing_topic, topic)

    def validate_create_topic(
        self, topic: str, partition_count: int, replication_factor: int | None, config: Mapping[str, str]
    ) -> None:
        _call_with_retry(
            self._create_topic, NewTopic(topic, partition_count, replication_factor or -1, dict(config)), True
        )

    def get_partition_offsets(self, topic: str) -> dict[Partition, PartitionOffsets]:
        def fetch_offsets() -> dict[Partition, PartitionOffsets]:
            numbers = range(self._describe_existing_topic(topic).topic.partition_count)
            # Query in ascending order, so that log_start <= last_stable <= high_watermark under writes.
            columns = [self._list_offsets(topic, numbers, bound) for bound in ("earliest", "stable", "end")]
            return {
                Partition(topic, number): PartitionOffsets(*(column[number] for column in columns))
                for number in numbers
            }

        return _call_with_retry(fetch_offsets)

    def get_offsets_for_timestamp(self, topic: str, timestamp: int) -> dict[Partition, int]:
        partition_numbers = range(
            _call_with_retry(self._describe_existing_topic, topic).topic.partition_count
        )
        offsets = _call_with_retry(self._list_offsets, topic, partition_numbers, timestamp)
        return {Partition(topic, number): offset for number, offset in offsets.items() if offset >= 0}

    def list_group_members(self, group: str) -> list[str]:
        return _call_with_retry(self._describe_group, group).members

    def get_committed_offsets(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, CommittedOffset]:
        return _call_with_retry(self._fetch_committed_offsets, group, partitions) if partitions else {}

    def get_group_permissions(self, group: str) -> set[str]:
        return _call_with_retry(self._describe_group, group).permissions

    def _describe_existing_topic(self, topic: str) -> TopicDescription:
        description = self._describe_topic(topic)
        if description is None:
            raise ClientError(f"topic {topic} does not exist")
        return description

    @abstractmethod
    def _describe_topic(self, topic: str) -> TopicDescription | None: ...

    @abstractmethod
    def _fetch_topic_config(self, topic: str) -> dict[str, str]: ...

    @abstractmethod
    def _create_topic(self, topic: NewTopic, validate_only: bool) -> None: ...

    @abstractmethod
    def _list_offsets(self, topic: str, partitions: range, bound: OffsetQuery) -> dict[int, int]: ...

    @abstractmethod
    def _describe_group(self, group: str) -> GroupDescription: ...

    @abstractmethod
    def _fetch_committed_offsets(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, CommittedOffset]: ...


def _call_with_retry(function: Callable[..., _Result], *arguments: object) -> _Result:
    # Retry for only half of the call timeout, since a single attempt may take all of it.
    deadline = time.monotonic() + CALL_TIMEOUT_SECONDS / 2
    while True:
        try:
            return function(*arguments)
        except ClientError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)
