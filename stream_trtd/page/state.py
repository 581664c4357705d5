"""The page's aggregated history of model updates, in bounded memory."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import msgspec
import numpy as np

from stream_trtd.clustering.results import UNASSIGNED, Cluster, ClusterEvent, UpdateResult
from stream_trtd.page.archive import Archive, ArchiveEntry, ClusterTotals, redact_records
from stream_trtd.page.journal import JournalEntry, compute_chart_times
from stream_trtd.page.limits import HOUR_TIMELINE_STEP_MS, PageLimits
from stream_trtd.page.overview import Overview
from stream_trtd.page.time_series import MIN_STEP_MS, StoredTimeSeries, TimeSeries
from stream_trtd.serialization.codec import deserialize, serialize
from stream_trtd.trends.records import BreakingRecord, RankedStory

_MAX_EVENTS = 100
_MAX_LINEAGE = 8
_MAX_REDACTED_IDS = 500


class PageEventLog(msgspec.Struct):
    """Per-cluster totals and recent events. Lists are sorted oldest first."""

    tallies: dict[int, ClusterTotals] = {}
    events: list[ClusterEvent] = []
    edits: list[ClusterEvent] = []
    breaking: list[BreakingRecord] = []
    lineages: dict[int, list[ClusterEvent]] = {}
    retired: dict[int, ArchiveEntry] = {}
    """The retired clusters with the most messages in the longer timeline."""
    retired_count: int = 0
    deletions: int = 0
    trending: list[RankedStory] = []
    redacted_ids: list[int] = []
    redaction_count: int = 0


class PageState:
    def __init__(self, limits: PageLimits) -> None:
        self._limits = limits
        self.time_series = (TimeSeries(HOUR_TIMELINE_STEP_MS), TimeSeries(limits.max_step_ms))
        self.archive = Archive()
        self.log = PageEventLog()

    def create_checkpoint(self) -> bytes:
        """Serialize the log and the time series. The archive is stored in separate chunks."""
        return serialize((self.log, [series.to_stored() for series in self.time_series]))

    def load_checkpoint(self, checkpoint: bytes) -> None:
        self.log, stored_series = deserialize(checkpoint, tuple[PageEventLog, list[StoredTimeSeries]])
        for series, stored in zip(self.time_series, stored_series, strict=True):
            series.load_stored(stored)
        for record in self.log.breaking:  # State format 2 has no alerts in its archive.
            self.archive.trends.add_record(record)

    def load_overview(self, overview: Overview) -> None:
        """Initialize the state from `overview`, which is all that state format 1 stored."""
        for index, timeline in enumerate(overview.timelines):
            self.time_series[index].load_timeline(
                timeline,
                {overview_story.id: overview_story.volumes[index] for overview_story in overview.stories},
            )
        for story in overview.stories:
            total = max(story.total, sum(story.volumes[-1]))
            entry = ArchiveEntry(story.id, story.name, story.terms, story.born, story.last_seen, total)
            self.archive.put_entry(entry := msgspec.structs.replace(entry, retired=story.retired))
            self.log.lineages[story.id] = story.lineage
            if story.retired:
                self.log.retired[story.id] = entry
            else:
                self.log.tallies[story.id] = ClusterTotals(total, story.born, story.last_seen)
        self.log.events, self.log.retired_count = list(overview.events), overview.retired_clusters
        self.archive_past_events(
            [*overview.events, *(event for story in overview.stories for event in story.lineage)]
        )

    def archive_past_events(self, events: Iterable[ClusterEvent]) -> None:
        """Archive the merged and retired clusters in `events`, unless their end is already archived."""
        for event in events:
            entry = self.archive.get_entry(event.cluster_id)
            if event.event in ("merged", "retired") and not (entry and entry.has_ended):
                self.archive.apply_event(event, None)

    def reconcile_clusters(self, live_clusters: Sequence[Cluster], now: int) -> None:
        """Add and retire clusters to match `live_clusters`, in case this state has missed model updates."""
        log, live_ids = self.log, {cluster.id for cluster in live_clusters}
        for live_cluster in live_clusters:
            if live_cluster.id not in log.tallies:
                log.tallies[live_cluster.id] = ClusterTotals(
                    live_cluster.total, live_cluster.born, live_cluster.last_seen
                )
                self.archive.put_entry(msgspec.convert(live_cluster, ArchiveEntry, from_attributes=True))
        for cluster_id in sorted(log.tallies.keys() - live_ids):
            previous_entry = self.archive.get_entry(cluster_id) or ArchiveEntry(
                cluster_id, "", [], now, now, 0
            )
            kind: Literal["merged", "retired"] = "retired" if previous_entry.merged_into is None else "merged"
            self._apply_event(
                ClusterEvent(
                    kind,
                    previous_entry.id,
                    previous_entry.name,
                    previous_entry.terms,
                    0,
                    0,
                    now,
                    previous_entry.merged_into,
                )
            )
        self._enforce_limits()

    def apply_updates(self, updates: Sequence[JournalEntry]) -> None:
        self._count_messages([update.result for update in updates])
        log = self.log
        for result, trends in updates:
            for event in result.events:
                self._apply_event(event)
            log.events += [event for event in result.events if event.event != "updated"]
            log.edits += [event for event in result.events if event.edit]
            for record in trends:
                self.archive.add_trend_record(record)
                if isinstance(record, BreakingRecord):
                    log.breaking.append(record)
                else:
                    log.trending = record.trending
            log.deletions += len(result.deleted_keys)
            if redacted_ids := [*result.reworded_ids, *result.erased_ids]:
                # A root's alerts and rankings can have a title or links from the messages of its parts.
                root_ids = set(map(self.archive.resolve_root, redacted_ids)).difference(redacted_ids)
                self._redact_log(self.archive.reset_names([*result.reworded_ids, *sorted(root_ids)]))
            if result.erased_ids:
                self._redact_log(self.archive.erase_clusters(result.erased_ids))
        self._enforce_limits()

    def _count_messages(self, results: Sequence[UpdateResult]) -> None:
        if not any(len(result.cluster_ids) for result in results):
            return
        arrivals = np.concatenate([result.cluster_ids for result in results])
        times = np.concatenate(list(map(compute_chart_times, results))) // MIN_STEP_MS * MIN_STEP_MS
        cluster_ids, cluster_indices, counts = np.unique(arrivals, return_inverse=True, return_counts=True)
        for series in self.time_series:
            series.add_messages(cluster_ids, cluster_indices, times, [result.stats for result in results])
        first_times, last_times = (
            np.full(len(cluster_ids), times.max()),
            np.full(len(cluster_ids), times.min()),
        )
        np.minimum.at(first_times, cluster_indices, times)
        np.maximum.at(last_times, cluster_indices, times)
        # Clamp, so that an outlier timestamp does not become a cluster's creation time.
        first_times = first_times.clip(min(self.time_series[-1].start, results[0].stats.time), None)
        for cluster_id, *totals in np.column_stack([cluster_ids, counts, first_times, last_times]).tolist():
            if cluster_id != UNASSIGNED:
                self._add_to_totals(cluster_id, ClusterTotals(*totals))

    def _add_to_totals(self, cluster_id: int, increment: ClusterTotals) -> None:
        totals = self.log.tallies.setdefault(
            cluster_id, ClusterTotals(0, increment.born, increment.last_seen)
        )
        totals.born = min(totals.born, increment.born)
        totals.total, totals.last_seen = (
            totals.total + increment.total,
            max(totals.last_seen, increment.last_seen),
        )

    def _apply_event(self, event: ClusterEvent) -> None:
        log, cluster_id = self.log, event.cluster_id
        totals = log.tallies.setdefault(cluster_id, ClusterTotals(0, event.time, event.time))
        archived_totals = (
            totals if event.event in ("merged", "retired") else ClusterTotals(0, event.time, event.time)
        )
        entry = self.archive.apply_event(event, archived_totals)
        if event.merged_into is not None:
            for series in self.time_series:
                series.merge_cluster(cluster_id, event.merged_into)
            self._add_to_totals(event.merged_into, log.tallies.pop(cluster_id))
            log.lineages.pop(cluster_id, None)
            self._add_to_lineage(event.merged_into, event)
        elif event.split_from is not None:
            self._add_to_lineage(cluster_id, event)
            self._add_to_lineage(event.split_from, event)
        elif entry.retired:
            del log.tallies[cluster_id]
            log.retired_count += 1
            log.retired[cluster_id] = entry
            if entry.muted or entry.dissolved:
                self._drop_retired(cluster_id)
        elif event.edit:
            self._add_to_lineage(cluster_id, event)

    def _add_to_lineage(self, cluster_id: int, event: ClusterEvent) -> None:
        self.log.lineages[cluster_id] = [*self.log.lineages.get(cluster_id, []), event][-_MAX_LINEAGE:]

    def _drop_retired(self, cluster_id: int) -> None:
        del self.log.retired[cluster_id]
        self.log.lineages.pop(cluster_id, None)
        for series in self.time_series:
            series.remove_cluster(cluster_id)

    def _redact_log(self, entries: dict[int, ArchiveEntry]) -> None:
        """Give logged records the words of `entries`, since earlier words may quote deleted posts."""
        log, erased_ids = self.log, {entry.id for entry in entries.values() if entry.erased}
        for cluster_id in sorted(erased_ids & log.retired.keys()):
            self._drop_retired(cluster_id)
        for events in (log.events, log.edits, *log.lineages.values()):
            events[:] = [
                replace(event, name=entry.name, terms=entry.terms, title=entry.title)
                if (entry := entries.get(event.cluster_id))
                else event
                for event in events
                if event.cluster_id not in erased_ids
            ]
        log.breaking, log.trending = (
            redact_records(entries, log.breaking),
            redact_records(entries, log.trending),
        )
        log.redacted_ids = [*log.redacted_ids, *entries][-_MAX_REDACTED_IDS:]
        log.redaction_count += len(entries)

    def _enforce_limits(self) -> None:
        log, limits = self.log, self._limits
        del log.events[:-_MAX_EVENTS], log.edits[:-_MAX_EVENTS], log.breaking[: -limits.max_breaking]
        if (excess_count := len(log.retired) - limits.max_retired) > 0:
            volumes = self.time_series[-1].get_volumes(log.retired).sum(axis=1).tolist()
            for _, cluster_id in heapq.nsmallest(excess_count, zip(volumes, log.retired, strict=True)):
                self._drop_retired(cluster_id)
        self.archive.compact_blocks(limits, [*log.tallies, *log.retired])
