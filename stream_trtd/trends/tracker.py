"""Converts a learner's model updates into `breaking` and `top` records."""

import zlib
from collections.abc import Iterator

import msgspec

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import UpdateResult
from stream_trtd.numeric.time_units import MINUTE_MS
from stream_trtd.serialization.codec import deserialize, serialize, wrap_decode_errors
from stream_trtd.trends.batch_timeline import BatchTimeline
from stream_trtd.trends.cluster_history import ClusterHistory
from stream_trtd.trends.records import BreakingRecord, TopRecord, TrendRecord

TOP_STORIES = 20


class _TrackerState(msgspec.Struct):
    minute: int | None = None
    """The event-time minute in which the ranking was last computed."""
    ranking: int = 0
    """The checksum of the last published ranking, so that the state contains no words."""
    time: int | None = None
    """The event time of the last computed ranking."""
    trending_ids: list[int] = []
    """The roots that were trending then."""


class TrendTracker:
    """Deterministic for a given sequence of updates. Call `record_update` right after each learner update."""

    def __init__(self, learner: Learner, serialized_state: bytes | None = None) -> None:
        """`serialized_state` is the output of `to_bytes`, saved together with the state of `learner`."""
        self._learner = learner
        with wrap_decode_errors("the trend tracker state"):
            self._state = (
                _TrackerState() if serialized_state is None else deserialize(serialized_state, _TrackerState)
            )

    def to_bytes(self) -> bytes:
        return serialize(self._state)

    def record_update(self, update: UpdateResult) -> list[TrendRecord]:
        state, time = self._state, update.stats.time
        # Publish corrections immediately: a quiet stream may take hours to reach the next event-time minute.
        is_corrected = bool(update.erased_ids or update.reworded_ids) or any(
            event.edit for event in update.events
        )
        if not (update.breaking_ids or is_corrected or time // MINUTE_MS != state.minute):
            return []
        records = list(self._generate_records(update))
        state.minute, state.time = time // MINUTE_MS, time
        return records

    def _generate_records(self, update: UpdateResult) -> Iterator[TrendRecord]:
        """Yield the records of each event-time minute and alert in `update`, and then those of its end."""
        state, now, timeline = self._state, update.stats.time, BatchTimeline(update)
        min_time = int(update.times.min(initial=now))
        if state.time is not None:  # Late messages must not put records out of order.
            min_time = min(max(min_time, state.time), now)
        alert_times = {
            root_id: min(max(self._learner.alert_times[root_id], min_time), now)
            for root_id in update.breaking_ids
        }
        times, history = self._build_history(timeline, alert_times, now)
        # A term can burst before its story has a message. The alert then waits for the story's first one.
        if delayed_times := {
            root_id: min(arrivals.start, now)
            for root_id, time in alert_times.items()
            if not history.get_story_size(root_id, times.index(time))
            and (arrivals := timeline.get_arrival_range(history.get_story_ids(root_id)))
        }:
            alert_times |= delayed_times
            times, history = self._build_history(timeline, alert_times, now)
        trending_periods = self._compute_trending_periods(
            history, timeline, alert_times, range(min_time, now + 1)
        )
        for index, time in enumerate(times):
            for root_id in (root_id for root_id, alert_time in alert_times.items() if alert_time == time):
                yield self._build_alert(history, root_id, index, time)
            stories = history.rank_by_size(index, TOP_STORIES)
            trending_ids = [root_id for root_id, period in trending_periods.items() if time in period]
            trending = [history.build_root_entry(root_id, index) for root_id in trending_ids[:TOP_STORIES]]
            checksum = zlib.crc32(msgspec.msgpack.encode([stories, trending])) if stories else 0
            if checksum != state.ranking:
                state.ranking = checksum
                yield TopRecord(time, stories, trending)

    def _build_history(
        self, timeline: BatchTimeline, alert_times: dict[int, int], now: int
    ) -> tuple[list[int], ClusterHistory]:
        """Return the ascending times of the batch's records, and the clusters' history at those times."""
        ranking_times = timeline.select_ranking_times(self._state.minute, now // MINUTE_MS)
        times = sorted({*ranking_times, *alert_times.values(), now})
        return times, ClusterHistory(self._learner, timeline, times)

    def _compute_trending_periods(
        self,
        history: ClusterHistory,
        timeline: BatchTimeline,
        alert_times: dict[int, int],
        batch_period: range,
    ) -> dict[int, range]:
        """Return the part of `batch_period` in which each root is trending, most significant first.

        The learner knows only what is trending at the end. A root starts at its alert or first message, and
        one that has stopped ends at its last message.
        """
        previous_ids, current_ids = self._state.trending_ids, self._learner.list_trending_ids(TOP_STORIES)
        self._state.trending_ids, periods, now = current_ids, {}, batch_period[-1]
        for root_id in filter(
            history.is_unmuted_root, dict.fromkeys([*current_ids, *alert_times, *previous_ids])
        ):
            if root_id in previous_ids and root_id in current_ids:
                periods[root_id] = batch_period
                continue
            arrivals = timeline.get_arrival_range(history.get_story_ids(root_id))
            start = alert_times.get(root_id, min(arrivals.start, now) if arrivals else now)
            periods[root_id] = range(
                batch_period.start if root_id in previous_ids else start,
                batch_period.stop
                if root_id in current_ids
                else min(arrivals.stop, now)
                if arrivals
                else batch_period.start,
            )
        return periods

    def _build_alert(self, history: ClusterHistory, root_id: int, index: int, time: int) -> BreakingRecord:
        entry, terms = history.build_root_entry(root_id, index), history.clusters[root_id].terms
        description = self._learner.describe_story(history.get_story_ids(root_id), until=time)
        description = description._replace(author_count=min(description.author_count, entry.size))
        return BreakingRecord(root_id, entry.name, terms, entry.size, entry.trend, time, *description)
