"""Applies `start_from` to the input partitions that have no checkpoint."""

from collections.abc import Collection, Mapping

from stream_trtd.kafka.clients.interface import Admin, Partition, TopicMetadata
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.store.checkpoints import Checkpoint, read_topic_checkpoints
from stream_trtd.settings.daemon import DaemonSettings


def build_initial_checkpoints(
    context: InstanceContext,
    admin: Admin,
    topics: Mapping[str, TopicMetadata],
    partitions: Collection[Partition],
) -> dict[Partition, Checkpoint]:
    """Return a checkpoint at `start_from` for each of `partitions` that existed when the group began.

    A partition that was added or recreated later gets none, so it is read from its start and loses no record.
    """
    settings, topic_names = context.settings[DaemonSettings], context.topic_names
    checkpoints: dict[Partition, Checkpoint] = {}
    if settings.start_from == "earliest":
        return checkpoints
    has_backups = context.topic_monitor.get_if_exists(topic_names.offsets) is not None
    for name in sorted({partition.topic for partition in partitions}):
        topic, bounds = topics[name], admin.get_partition_offsets(name)
        initial_count = max(
            (
                checkpoint.initial_partition_count * (checkpoint.source == topic.id)
                for checkpoint in read_topic_checkpoints(
                    context.clients, admin, topic_names, list(bounds), has_backups
                )
            ),
            default=topic.partition_count,
        )
        start_time = settings.start_time_ms
        offsets = {} if start_time is None else admin.get_offsets_for_timestamp(name, start_time)
        for partition, (_, end, _) in bounds.items():
            if partition in partitions and partition.number < initial_count:
                offset = min(offsets.get(partition, end), end)
                checkpoints[partition] = Checkpoint(
                    topic_names.output, topic.id, offset, initial_partition_count=initial_count
                )
    return checkpoints
