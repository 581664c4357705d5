"""Taking over input partitions: their previous owners may have left transactions open."""

from contextlib import closing, suppress
from functools import partial

import msgspec

from stream_trtd.kafka.clients.interface import (
    Admin,
    Assignment,
    ClientError,
    CommittedOffset,
    ConsumerRecords,
    Partition,
    RefusedError,
    TransactionalProducer,
)
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.labeller.dead_letters import HEADER_PREFIX
from stream_trtd.kafka.store.checkpoints import read_checkpoint_backups
from stream_trtd.kafka.transactions.hanging import HangingTransactions, read_uncommitted_records

_OPEN_TRANSACTION_TIMEOUT_SECONDS = 3.0
"""A live labeller's transaction finishes within this time."""


class _InputPosition(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


def take_over_partitions(
    context: InstanceContext, admin: Admin, assignment: Assignment
) -> TransactionalProducer:
    """Resolve the hanging transactions of the partitions in `assignment`, and return a producer for it.

    A transactional id is derived from a partition, so only that partition's owner may initialize it.
    """
    clock, topic_names, owned_partitions = context.clock, context.topic_names, sorted(assignment.partitions)

    def create_producer(partition: Partition) -> TransactionalProducer:
        id_, batch_bytes = topic_names.get_labeller_id(partition), context.limits.batch_bytes
        return context.clients.create_transactional_producer(id_, batch_bytes, True)

    def has_commit_evidence(partition: Partition, offset: int) -> bool:
        if partition.topic == topic_names.offsets:
            return False  # Every session writes its checkpoint backups again.
        try:
            return _is_output_committed(context, admin, partition, offset)
        except RefusedError as error:
            # The backups are written first, so they are blocked too by a transaction that never ended.
            if any(topic == topic_names.offsets for topic, _ in transactions.find_blocked_partitions()):
                return False
            raise ClientError(f"cannot resolve a hanging transaction in {partition}: {error}") from error

    topics = filter(
        context.topic_monitor.get_if_exists,
        (topic_names.offsets, topic_names.output, topic_names.dead_letter),
    )
    transactions = HangingTransactions(admin, topics, has_commit_evidence)
    for partition in owned_partitions:
        if transactions.find_blocked_partitions():
            create_producer(partition).close()  # Ends any transaction that the coordinator has open.
    deadline = clock.now() + _OPEN_TRANSACTION_TIMEOUT_SECONDS
    while clock.now() < deadline and transactions.find_blocked_partitions():
        clock.sleep(0.05)
    for partition in owned_partitions:
        if transactions.find_blocked_partitions():
            offsets = {partition: CommittedOffset(0)} | admin.get_committed_offsets(
                topic_names.group, [partition]
            )
            with closing(create_producer(partition)) as producer:
                transactions.resolve(
                    producer, send_offsets=partial(producer.send_offsets, offsets, assignment)
                )
    return create_producer(owned_partitions[0])


def _is_output_committed(context: InstanceContext, admin: Admin, partition: Partition, offset: int) -> bool:
    """Return whether the record at `offset` is the last output for an input record that the group committed.

    If it was aborted and the input record was processed again, then a copy follows it in `partition`.
    """
    records = next(read_uncommitted_records(context.clients, admin, partition, offset), None)
    if records is None or (position := _parse_input_position(context, records, 0)) is None:
        return False
    if position.offset >= _fetch_committed_offset(
        context, admin, Partition(position.topic, position.partition)
    ):
        return False
    return not any(
        _parse_input_position(context, later_records, row) == position
        for later_records in read_uncommitted_records(
            context.clients, admin, partition, records.offsets[0] + 1
        )
        for row in range(len(later_records.offsets))
    )


def _fetch_committed_offset(context: InstanceContext, admin: Admin, partition: Partition) -> int:
    """Return the group's offset in `partition`, or else that of its backup, or else 0."""
    topic_names = context.topic_names
    if commit := admin.get_committed_offsets(topic_names.group, [partition]).get(partition):
        return commit.offset
    if context.topic_monitor.get_if_exists(topic_names.offsets):
        backups = read_checkpoint_backups(context.clients, admin, topic_names, [partition], wait=False)
        return backups[partition].offset if backups else 0
    return 0


def _parse_input_position(
    context: InstanceContext, records: ConsumerRecords, row: int
) -> _InputPosition | None:
    """Return the input position in the label or dead letter at `row`, or None for any other record."""
    with suppress(msgspec.DecodeError, UnicodeError):
        if records.partition.topic != context.topic_names.dead_letter:
            return msgspec.json.decode(records.values[row] or b"", type=_InputPosition)
        headers = dict(records.headers(row))
        fields = {
            name: (headers.get(HEADER_PREFIX + name) or b"").decode()
            for name in _InputPosition.__struct_fields__
        }
        return msgspec.convert(fields, _InputPosition, strict=False)
    return None
