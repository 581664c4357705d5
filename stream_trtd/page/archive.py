"""The page's lookup tables: metadata by cluster id, and past rankings and alerts by time."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from stream_trtd.clustering.lifecycle.id_links import follow_links
from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.page.block_store import BlockStore
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.overview import PageAlert
from stream_trtd.page.trend_history import TrendHistory
from stream_trtd.trends.records import BreakingRecord, RankedStory, TopRecord, TrendRecord

_IDS_PER_BLOCK = 64
_MAX_EARLIER_NAMES = 30
_MAX_ALERT_AGE_MS = DAY_MS

_NamedRecord = TypeVar("_NamedRecord", RankedStory, BreakingRecord)


class ClusterTotals(msgspec.Struct, array_like=True):
    """Message count and time range of a live cluster, including the clusters merged into it."""

    total: int
    born: int
    last_seen: int


class ArchiveEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """The archived metadata of one cluster id. It contains no message text."""

    id: int
    name: str
    terms: list[str]
    born: int | None
    """None if only the cluster's last event is known, as after `reset`."""
    last_seen: int
    """The time of its last event if the cluster is live or `born` is None."""
    total: int
    """The total message count, set when the cluster is merged or retired."""
    earlier_names: list[str] = []
    merged_into: int | None = None
    absorbed: list[int] = []
    retired: bool = False
    muted: bool = False
    renamed: bool = False
    dissolved: bool = False
    erased: bool = False
    """True if all of the cluster's messages were deleted, which also clears its names and terms."""
    title: str = ""
    parent_id: int | None = None
    pinned: bool = False
    ended: int | None = None
    """The time of its `merged` or `retired` event."""
    first_published: int | None = None
    """The time of its oldest ranking or alert. In a backlog, that can precede its first event."""

    @property
    def has_ended(self) -> bool:
        return self.retired or self.merged_into is not None


class PastRanking(TopRecord, frozen=True, kw_only=True, tag="top"):
    """A ranking without the stories that are now muted, and the alerts at the requested time."""

    muted_ids: list[int]
    alerts: list[PageAlert]


class Archive:
    def __init__(self) -> None:
        self._entries = BlockStore("page/ids/", _IDS_PER_BLOCK, dict[int, ArchiveEntry])
        self.trends = TrendHistory()

    def get_entry(self, cluster_id: int) -> ArchiveEntry | None:
        return self._entries.get(cluster_id)

    def iter_entries(self) -> Iterator[ArchiveEntry]:
        """Yield all entries, newest first."""
        return self._entries.iter_values(reverse=True)

    def resolve_merge_target(self, cluster_id: int) -> int:
        return follow_links(
            cluster_id, lambda source_id: entry.merged_into if (entry := self.get_entry(source_id)) else None
        )

    def resolve_root(self, cluster_id: int) -> int:
        def get_next_id(source_id: int) -> int | None:
            if (entry := self.get_entry(source_id)) is None:
                return None
            return entry.parent_id if entry.merged_into is None else entry.merged_into

        return follow_links(cluster_id, get_next_id)

    def is_muted(self, cluster_id: int) -> bool:
        entry = self.get_entry(self.resolve_merge_target(cluster_id))
        return entry is not None and entry.muted

    def is_withdrawn(self, cluster_id: int) -> bool:
        """Return whether an editor has muted or dissolved `cluster_id` or its merge target."""
        entry = self.get_entry(self.resolve_merge_target(cluster_id))
        return entry is not None and (entry.muted or entry.dissolved)

    def get_ranking_at(self, time: int) -> PastRanking | None:
        """Return the latest ranking at or before `time`."""
        if (ranking := self.trends.get_ranking_at(time)) is None:
            return None
        return replace(self.remove_muted_stories(ranking), alerts=self.list_active_alerts(time))

    def remove_muted_stories(self, ranking: TopRecord) -> PastRanking:
        ranked_ids = {story.cluster_id for story in (*ranking.stories, *ranking.trending)}
        muted_ids = sorted(filter(self.is_muted, ranked_ids))
        stories, trending = (
            [story for story in ranked_stories if story.cluster_id not in muted_ids]
            for ranked_stories in (ranking.stories, ranking.trending)
        )
        return PastRanking(ranking.time, stories, trending, muted_ids=muted_ids, alerts=[])

    def list_alerts(self, start: float = -math.inf, end: float = math.inf) -> list[PageAlert]:
        """Return the alerts from `start` to `end`, oldest first, except those of withdrawn clusters."""
        alerts = []
        for record in self.trends.iter_alerts(start, end):
            if (entry := self.get_entry(record.cluster_id)) and not self.is_withdrawn(entry.id):
                expiry_time = record.time + _MAX_ALERT_AGE_MS
                if entry.has_ended:
                    expiry_time = min(expiry_time, entry.last_seen if entry.ended is None else entry.ended)
                alerts.append(PageAlert(**asdict(record), expiry_time=expiry_time))
        return alerts

    def list_active_alerts(self, time: int) -> list[PageAlert]:
        return [
            alert for alert in self.list_alerts(time - _MAX_ALERT_AGE_MS, time) if time < alert.expiry_time
        ]

    def put_entry(self, entry: ArchiveEntry) -> None:
        self._entries.put(entry.id, entry)

    def apply_event(self, event: ClusterEvent, totals: ClusterTotals | None) -> ArchiveEntry:
        """Update the entry of `event.cluster_id`. `totals` is None if its messages were not recorded."""
        previous_entry = self.get_entry(event.cluster_id) or ArchiveEntry(
            event.cluster_id, event.name, [], None, 0, 0
        )
        born_times = (previous_entry.born, totals.born if totals else None)
        names = [name for name in (*previous_entry.earlier_names, previous_entry.name) if name != event.name]
        entry = replace(
            previous_entry,
            name=event.name,
            terms=event.terms,
            born=min((time for time in born_times if time is not None), default=None),
            last_seen=totals.last_seen if totals else event.time,
            total=totals.total if totals else previous_entry.total,
            earlier_names=names[-_MAX_EARLIER_NAMES:],
            merged_into=event.merged_into,
            retired=event.event == "retired",
            muted=event.muted,
            renamed=previous_entry.renamed or event.edit == "rename",
            dissolved=event.edit == "dissolve",
            title=event.title,
            parent_id=event.parent_id,
            pinned=event.pinned,
            ended=event.time if event.event in ("merged", "retired") else None,
        )
        self.put_entry(entry)
        if event.merged_into is not None and (target_entry := self.get_entry(event.merged_into)):
            self.put_entry(replace(target_entry, absorbed=[*target_entry.absorbed, entry.id]))
        return entry

    def add_trend_record(self, record: TrendRecord) -> None:
        self.trends.add_record(record)
        stories: list[RankedStory | BreakingRecord] = (
            [*record.stories, *record.trending] if isinstance(record, TopRecord) else [record]
        )
        for entry in filter(None, (self.get_entry(story.cluster_id) for story in stories)):
            if entry.first_published is None or record.time < entry.first_published:
                self.put_entry(replace(entry, first_published=record.time))

    def reset_names(self, cluster_ids: Iterable[int]) -> dict[int, ArchiveEntry]:
        """Give `cluster_ids`, and the clusters merged into them, only the current name, title and terms."""
        entries: dict[int, ArchiveEntry] = {}
        for current_entry in filter(None, map(self.get_entry, cluster_ids)):
            for entry in self._iter_merged_entries([current_entry.id]):
                entries[entry.id] = replace(
                    entry,
                    name=current_entry.name,
                    title=current_entry.title,
                    terms=current_entry.terms,
                    earlier_names=[],
                )
        self._update_entries_and_trends(entries)
        return entries

    def erase_clusters(self, cluster_ids: list[int]) -> dict[int, ArchiveEntry]:
        """Clear the names and terms of `cluster_ids` and of the clusters merged into them."""
        entries = {
            entry.id: replace(entry, name="", title="", terms=[], earlier_names=[], absorbed=[], erased=True)
            for entry in self._iter_merged_entries(cluster_ids)
        }
        self._update_entries_and_trends(entries)
        return entries

    def _iter_merged_entries(self, cluster_ids: list[int]) -> Iterator[ArchiveEntry]:
        pending_ids = list(cluster_ids)
        while pending_ids:
            if entry := self.get_entry(pending_ids.pop()):
                pending_ids += entry.absorbed
                yield entry

    def _update_entries_and_trends(self, entries: dict[int, ArchiveEntry]) -> None:
        """Store `entries`, and apply `redact_records` to past rankings and alerts."""
        for entry in entries.values():
            self.put_entry(entry)
        # State format 2 has no `first_published`.
        times = (time for entry in entries.values() for time in (entry.born, entry.first_published))
        start = min((time for time in times if time is not None), default=math.inf)
        self.trends.rewrite_records(start, partial(redact_records, entries), partial(redact_records, entries))

    def compact_blocks(self, limits: PageLimits, pinned_ids: Iterable[int]) -> None:
        self._entries.compact_blocks(limits.max_ids // _IDS_PER_BLOCK + 1, pinned_ids)
        self.trends.compact_blocks(limits.max_ranking_hours, limits.max_ranking_bytes)

    def collect_changes(self) -> dict[str, bytes | None]:
        return self._entries.collect_changes() | self.trends.collect_changes()

    def load_chunks(self, chunks: Mapping[str, bytes | None]) -> None:
        self._entries.load_chunks(chunks)
        self.trends.load_chunks(chunks)


def redact_records(entries: Mapping[int, ArchiveEntry], records: list[_NamedRecord]) -> list[_NamedRecord]:
    """Give `records` the words of their clusters' `entries`, and drop the records of erased clusters."""
    redacted_records = []
    for record in records:
        if (entry := entries.get(record.cluster_id)) is None:
            redacted_records.append(record)
        elif not entry.erased:
            words: dict[str, object] = {"name": entry.name, "title": entry.title}
            if isinstance(record, BreakingRecord):
                words |= {"terms": entry.terms, "top_links": [], "example_ids": []}
            redacted_records.append(replace(record, **words))
    return redacted_records
