"""Checkpoints: the offset up to which each input partition is labelled, and for which output topic.

The group's offsets take precedence, so that an operator can move them. Kafka expires them once the group has
been empty for some days. The fallback is a backup in a compacted topic, written in the same transaction.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from stream_trtd.errors import UserError
from stream_trtd.kafka.client_ids import ClientIds, get_oldest_member_output
from stream_trtd.kafka.clients.interface import (
    NO_EPOCH,
    Admin,
    Assignment,
    CommittedOffset,
    GroupConsumer,
    KafkaClients,
    Partition,
    TransactionalProducer,
)
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.kafka.transactions.transaction import open_transaction


class Checkpoint(msgspec.Struct, frozen=True):
    """Serialized as JSON, both in the metadata of the group's offset and as the value of the backup."""

    output: str
    source: str
    """The input topic's id."""
    offset: int
    """The next offset to label."""
    leader_epoch: int = NO_EPOCH
    """The leader epoch of the record before `offset`."""
    initial_partition_count: int = 0
    """The topic's partition count when `start_from` was applied to it, or 0 if it never was."""


@contextmanager
def open_checkpoint_transaction(
    producer: TransactionalProducer,
    topic_names: TopicNames,
    checkpoints: Mapping[Partition, Checkpoint],
    assignment: Assignment,
    backup_topic: str | None,
) -> Iterator[None]:
    """Commit `checkpoints` with the block's writes. `take_over_partitions` relies on the write order."""
    values = {partition: msgspec.json.encode(checkpoint) for partition, checkpoint in checkpoints.items()}
    commits = {
        topic_partition: CommittedOffset(checkpoints[topic_partition].offset, value.decode())
        for topic_partition, value in values.items()
    }
    with open_transaction(producer):
        if backup_topic:
            producer.send(
                backup_topic,
                [_build_backup_key(topic_names, topic_partition) for topic_partition in values],
                list(values.values()),
            )
            producer.flush()
        yield
        producer.flush()
        producer.send_offsets(commits, assignment)


def read_checkpoints(
    clients: KafkaClients,
    admin: Admin,
    consumer: GroupConsumer,
    topic_names: TopicNames,
    topic_ids: Mapping[Partition, str],
    backup_topic: str | None,
) -> dict[Partition, Checkpoint]:
    """Return the checkpoints of the partitions in `topic_ids` that have one with a matching topic id."""
    checkpoints: dict[Partition, Checkpoint] = {}
    for partition, commit in consumer.get_committed_offsets(topic_ids).items():
        stored_checkpoint = _parse_checkpoint(commit.metadata) or Checkpoint(
            topic_names.output, topic_ids[partition], commit.offset
        )
        moved_checkpoint = replace(stored_checkpoint, offset=commit.offset, leader_epoch=NO_EPOCH)
        checkpoints[partition] = (
            stored_checkpoint if stored_checkpoint.offset == commit.offset else moved_checkpoint
        )
    if backup_topic and (missing_partitions := topic_ids.keys() - checkpoints.keys()):
        checkpoints |= read_checkpoint_backups(clients, admin, topic_names, missing_partitions)
    return {
        partition: checkpoint
        for partition, checkpoint in checkpoints.items()
        if checkpoint.source == topic_ids[partition]
    }


def read_checkpoint_backups(
    clients: KafkaClients,
    admin: Admin,
    topic_names: TopicNames,
    partitions: Iterable[Partition],
    *,
    wait: bool = True,
) -> dict[Partition, Checkpoint]:
    backups = read_latest_values(clients, admin, topic_names.offsets, wait=wait)
    return {
        partition: checkpoint
        for partition in partitions
        if (checkpoint := _parse_checkpoint(backups.get(_build_backup_key(topic_names, partition), b"")))
    }


def read_topic_checkpoints(
    clients: KafkaClients,
    admin: Admin,
    topic_names: TopicNames,
    partitions: list[Partition],
    has_backups: bool,
) -> list[Checkpoint]:
    """Return the group's checkpoints and backups of `partitions`, whichever member owns them."""
    checkpoints = [
        _parse_checkpoint(commit.metadata) or Checkpoint(topic_names.output, "", commit.offset)
        for commit in admin.get_committed_offsets(topic_names.group, partitions).values()
    ]
    if has_backups:
        checkpoints += read_checkpoint_backups(clients, admin, topic_names, partitions).values()
    return checkpoints


def require_own_group(admin: Admin, topic_names: TopicNames, client_ids: ClientIds) -> None:
    """Raise `UserError` if the group's offsets, or else its oldest member, name a different output topic."""
    topics = {name: topic for name in topic_names.inputs if (topic := admin.describe_topic(name))}
    partitions = [
        Partition(name, number) for name in topics for number in range(topics[name].partition_count)
    ]
    commits = admin.get_committed_offsets(topic_names.group, partitions).values()
    outputs = {checkpoint.output for commit in commits if (checkpoint := _parse_checkpoint(commit.metadata))}
    outputs = outputs or {
        get_oldest_member_output([*admin.list_group_members(topic_names.group), client_ids.oldest_last])
    }
    if other_outputs := sorted(outputs - {topic_names.output}):
        raise UserError(
            f"the group {topic_names.group!r} reads for the output {other_outputs[0]}, and each output "
            f"would get only part of the input: set a separate group_id for {topic_names.output}, "
            "or delete the group if that output is no longer in use"
        )


def _build_backup_key(topic_names: TopicNames, partition: Partition) -> bytes:
    return f"{topic_names.group}/{partition}".encode()


def _parse_checkpoint(text: str | bytes) -> Checkpoint | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(text, type=Checkpoint)
    return None
