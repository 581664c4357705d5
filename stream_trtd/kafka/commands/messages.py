"""The `messages` command: look up a story's input records through its cluster events and labels."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.interface import Admin, KafkaClients, Partition
from stream_trtd.kafka.clients.reading import fetch_partition_offsets, read_offset_ranges, scan_offset_ranges
from stream_trtd.kafka.store.cluster_events import is_terminal_event, parse_event, parse_since_header
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.trends.cluster_table import ClusterTable

_MAX_CLOCK_SKEW_MS = 30_000
"""Maximum clock difference between two instances, in milliseconds."""
_MAX_LABEL_DELAY_MS = 30_000
"""Maximum delay between a cluster's retirement and its last label, in milliseconds."""
_RECORDS_PER_BATCH = 5000
_MIN_SEEK_GAP = 20_000


class StoryExtent(NamedTuple):
    last_event: ClusterEvent
    """The last event of the root."""
    ids: set[int]
    start: int | None
    end: int | None
    """`start` and `end` bound the Kafka timestamps of all the story's labels. None if unknown."""
    seed_ids: frozenset[str]
    """Ids of the messages that created the story's clusters. Their labels can precede `start`."""


class _InputRecord(NamedTuple):
    key: bytes | None
    value: bytes


class LabelPosition(msgspec.Struct, frozen=True, gc=False):
    """The fields of a label that locate and identify its input record."""

    time: str
    topic: str
    partition: int
    offset: int
    id: str
    checksum: int | None = None
    key: bytes | None = None
    """The label record's key. It is set only if the label has no `checksum`."""

    def matches_record(self, record: _InputRecord) -> bool:
        """Return whether `record` was labelled. A truncated or recreated topic reuses offsets."""
        if self.checksum is None:
            return self.key == (self.id.encode() if record.key is None else record.key)
        return self.checksum == zlib.crc32(record.value)


class _LabelIds(msgspec.Struct, gc=False):
    id: str
    cluster_id: int | None


_decode_label_ids = msgspec.json.Decoder(_LabelIds).decode


def find_story(clients: KafkaClients, admin: Admin, topic_names: TopicNames, cluster_id: int) -> StoryExtent:
    """Resolve `cluster_id` to its root, and collect every id that resolves to that root."""
    events: dict[int, ClusterEvent] = {}
    times: dict[int, tuple[int | None, int]] = {}
    ranges = {
        partition: range(bounds.log_start, bounds.last_stable)
        for partition, bounds in fetch_partition_offsets(admin, topic_names.clusters).items()
    }
    for records in scan_offset_ranges(clients, ranges):
        for row, event in enumerate(map(parse_event, records.values)):
            if event:
                creation_time = parse_since_header(records.headers(row))
                if event.cluster_id in times:
                    creation_time = times[event.cluster_id][0]
                events[event.cluster_id] = event
                times[event.cluster_id] = creation_time, records.timestamps[row]
    if cluster_id not in events:
        raise UserError(f"there is no cluster {cluster_id} in {topic_names.clusters}")
    table = ClusterTable()
    for event in events.values():
        table.apply(event)
    root_ids = {member_id: root.id for member_id in events if (root := table.resolve_root(member_id))}
    ids = {member_id for member_id, root_id in root_ids.items() if root_id == root_ids[cluster_id]}
    start = min(times[member_id][0] or 0 for member_id in ids)
    end = (
        max(times[member_id][1] for member_id in ids) + _MAX_CLOCK_SKEW_MS + _MAX_LABEL_DELAY_MS
        if root_ids[cluster_id] in events and all(is_terminal_event(events[member_id]) for member_id in ids)
        else None
    )
    return StoryExtent(
        events.get(root_ids[cluster_id], events[cluster_id]),
        ids,
        start - _MAX_CLOCK_SKEW_MS if start else None,
        end,
        frozenset(seed_id for member_id in ids for seed_id in events[member_id].seed_ids),
    )


def find_input_positions(
    clients: KafkaClients, admin: Admin, topic_names: TopicNames, story: StoryExtent
) -> list[LabelPosition]:
    """Return the distinct input positions of the messages of `story`, sorted by event time."""
    all_bounds = fetch_partition_offsets(admin, topic_names.output)
    log_starts = {partition: bounds.log_start for partition, bounds in all_bounds.items()}

    def find_offsets(timestamp: int | None) -> dict[Partition, int]:
        """Return each partition's first offset from `timestamp`, or its end if `timestamp` is None."""
        offsets = {} if timestamp is None else admin.get_offsets_for_timestamp(topic_names.output, timestamp)
        return {
            partition: min(offsets.get(partition, bounds.last_stable), bounds.last_stable)
            for partition, bounds in all_bounds.items()
        }

    starts = log_starts if story.start is None else find_offsets(story.start)
    positions = set(_scan_labels(clients, starts, find_offsets(story.end), story.ids, story.seed_ids))
    # Scan backwards over doubling time ranges, until every seed message is found or the log starts.
    lookback_ms = _MAX_CLOCK_SKEW_MS
    missing_ids = story.seed_ids - {position.id for position in positions}
    while missing_ids and story.start is not None and lookback_ms <= story.start and starts != log_starts:
        starts, ends = find_offsets(story.start - lookback_ms), starts
        seed_positions = set(_scan_labels(clients, starts, ends, set(), missing_ids))
        positions |= seed_positions
        missing_ids -= {position.id for position in seed_positions}
        lookback_ms *= 2
    return sorted(positions, key=attrgetter("time", "topic", "partition", "offset"))


def _scan_labels(
    clients: KafkaClients,
    starts: dict[Partition, int],
    ends: dict[Partition, int],
    cluster_ids: set[int],
    message_ids: frozenset[str],
) -> Iterator[LabelPosition]:
    """Yield the labels from `starts` to `ends` that have one of `cluster_ids` or of `message_ids`."""
    for partition, start in starts.items():
        for records in scan_offset_ranges(clients, {partition: range(start, ends[partition])}):
            for key, label in zip(records.keys, records.values, strict=True):
                try:
                    ids = _decode_label_ids(label or b"")
                    if ids.cluster_id in cluster_ids or ids.id in message_ids:
                        position = msgspec.json.decode(label or b"", type=LabelPosition)
                        yield replace(position, key=key) if position.checksum is None else position
                except (msgspec.DecodeError, UnicodeError):
                    continue


def read_input_records(
    clients: KafkaClients, admin: Admin, positions: list[LabelPosition]
) -> Iterator[list[bytes]]:
    """Yield the record values at `positions`, in order and in batches.

    A record is omitted if it has expired, or if another record now has its offset.
    """
    topics = {position.topic for position in positions}
    bounds = {
        source_partition: partition_offsets
        for topic in topics
        if admin.describe_topic(topic)
        for source_partition, partition_offsets in admin.get_partition_offsets(topic).items()
    }
    yielded_offsets: dict[Partition, set[int]] = defaultdict(set)
    for batch_start in range(0, len(positions), _RECORDS_PER_BATCH):
        batch = [
            (Partition(position.topic, position.partition), position)
            for position in positions[batch_start : batch_start + _RECORDS_PER_BATCH]
        ]
        requested_offsets: dict[Partition, set[int]] = defaultdict(set)
        for partition, position in batch:
            if (
                partition in bounds
                and bounds[partition].log_start <= position.offset < bounds[partition].last_stable
            ):
                requested_offsets[partition].add(position.offset)
        records_by_partition = {
            partition: _read_records(clients, partition, offsets)
            for partition, offsets in requested_offsets.items()
        }
        values = []
        for partition, position in batch:
            record = records_by_partition.get(partition, {}).get(position.offset)
            if (
                record
                and position.matches_record(record)
                and position.offset not in yielded_offsets[partition]
            ):
                yielded_offsets[partition].add(position.offset)
                values.append(record.value)
        yield values


def _read_records(clients: KafkaClients, partition: Partition, offsets: set[int]) -> dict[int, _InputRecord]:
    spans: list[list[int]] = []
    for offset in sorted(offsets):
        if not spans or offset - spans[-1][1] > _MIN_SEEK_GAP:
            spans.append([offset, offset])
        spans[-1][1] = offset + 1
    with closing(clients.create_consumer(for_input=True)) as consumer:
        return {
            offset: _InputRecord(key, value)
            for start, end in spans
            for records in read_offset_ranges(consumer, clients.clock, {partition: range(start, end)})
            for offset, key, value in zip(records.offsets, records.keys, records.values, strict=True)
            if offset in offsets and value is not None
        }
