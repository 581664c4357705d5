"""`top --since`: the stories of a period of event time, counted from the labels and grouped by root."""

from collections import Counter, defaultdict
from contextlib import closing
from typing import NamedTuple

import msgspec

from stream_trtd.decoding.timestamps import format_time
from stream_trtd.kafka.clients.interface import Admin, KafkaClients, Partition
from stream_trtd.kafka.clients.reading import fetch_partition_offsets, scan_offset_ranges
from stream_trtd.kafka.store.cluster_events import read_events
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.numeric.time_units import HOUR_MS
from stream_trtd.trends.cluster_table import ClusterTable
from stream_trtd.trends.digest import Digest, DigestStory
from stream_trtd.trends.records import BreakingRecord, parse_trend

_HOUR_PREFIX_LENGTH = len("2024-01-01T09")
_MAX_FUTURE_EVENT_TIME_MS = HOUR_MS
"""The margin by which an event time may exceed the Kafka timestamp of its label, due to clock skew."""


class _Period(NamedTuple):
    """ISO 8601 times in UTC, which sort as strings. `until` is exclusive, and None if unbounded."""

    since: str
    until: str | None

    def contains_time(self, time: str) -> bool:
        return self.since <= time and (self.until is None or time < self.until)


class _Label(msgspec.Struct, gc=False):
    cluster_id: int | None
    time: str


def build_digest(
    clients: KafkaClients, topic_names: TopicNames, since: int, until: int | None, only_trending: bool
) -> Digest:
    """Return the unmuted roots with labels in the period, largest first.

    If `only_trending`, include only the roots that were announced or trending in the period.
    """
    period = _Period(format_time(since), None if until is None else format_time(until))
    with closing(clients.create_admin()) as admin:
        label_ranges = _find_offset_ranges(clients, admin, topic_names.output, since)
        counts = _count_labels(clients, label_ranges, period)
        announcement_times, trending_ids = _read_trends(clients, admin, topic_names.trends, since, period)
        table = ClusterTable()
        for event in read_events(clients, admin, topic_names.clusters):
            table.apply(event)
        is_truncated = any(
            0 < bounds.log_start == label_ranges[partition].start
            for partition, bounds in admin.get_partition_offsets(topic_names.output).items()
        )

    def get_root_id(cluster_id: int) -> int:
        root = table.resolve_root(cluster_id)
        return root.id if root else cluster_id

    hourly_counts: dict[int, Counter[str]] = defaultdict(Counter)
    for (cluster_id, hour), count in sorted(counts.items()):
        if (cluster := table.resolve(cluster_id)) and not cluster.muted:
            hourly_counts[get_root_id(cluster_id)][hour] += count
    first_announcements = {
        get_root_id(cluster_id): time for time, cluster_id in sorted(announcement_times, reverse=True)
    }
    trending_root_ids = first_announcements.keys() | map(get_root_id, trending_ids)
    stories = []
    for root_id, root_counts in hourly_counts.items():
        root = table.resolve(root_id)
        # A cluster whose messages were all deleted has no name.
        if root and root.name and not root.muted and (root_id in trending_root_ids or not only_trending):
            [(peak_hour, peak)] = root_counts.most_common(1)
            stories.append(
                DigestStory(
                    root_id,
                    root.title or root.name,
                    root.name,
                    root_counts.total(),
                    peak,
                    f"{peak_hour}:00:00.000Z",
                    first_announcements.get(root_id),
                )
            )
    stories.sort(key=lambda story: (-story.total, story.cluster_id))
    return Digest(*period, stories, is_truncated)


def _find_offset_ranges(
    clients: KafkaClients, admin: Admin, topic: str, since: int
) -> dict[Partition, range]:
    """Return the offsets of `topic` that can have an event time from `since`. A backlog prevents an end."""
    all_bounds = fetch_partition_offsets(admin, topic)
    starts = {partition: bounds.log_start for partition, bounds in all_bounds.items()}
    # A `since` in the future implies event times that are unrelated to the Kafka timestamps.
    if _MAX_FUTURE_EVENT_TIME_MS < since <= 1000 * clients.clock.time():
        starts = admin.get_offsets_for_timestamp(topic, since - _MAX_FUTURE_EVENT_TIME_MS)
    return {
        partition: range(starts.get(partition, bounds.last_stable), bounds.last_stable)
        for partition, bounds in all_bounds.items()
    }


def _count_labels(
    clients: KafkaClients, ranges: dict[Partition, range], period: _Period
) -> Counter[tuple[int, str]]:
    """Return the number of labels in `period` by cluster id and hour."""
    counts: Counter[tuple[int, str]] = Counter()
    decode_label = msgspec.json.Decoder(_Label).decode
    for records in scan_offset_ranges(clients, ranges):
        for value in records.values:
            try:
                label = decode_label(value or b"")
            except (msgspec.DecodeError, UnicodeError):
                continue
            if label.cluster_id is not None and period.contains_time(label.time):
                counts[label.cluster_id, label.time[:_HOUR_PREFIX_LENGTH]] += 1
    return counts


def _read_trends(
    clients: KafkaClients, admin: Admin, topic: str, since: int, period: _Period
) -> tuple[list[tuple[str, int]], set[int]]:
    """Return the (time, cluster id) of each alert in `period`, and the ids that were trending in it."""
    announcements, trending_ids = [], set[int]()
    ranges = _find_offset_ranges(clients, admin, topic, since) if admin.describe_topic(topic) else {}
    for records in scan_offset_ranges(clients, ranges):
        for record in map(parse_trend, records.values):
            if record and period.contains_time(time := format_time(record.time)):
                if isinstance(record, BreakingRecord):
                    announcements.append((time, record.cluster_id))
                else:
                    trending_ids.update(story.cluster_id for story in record.trending)
    return announcements, trending_ids
