"""Past `top` and `breaking` records, by event time."""

import math
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from stream_trtd.numeric.time_units import HOUR_MS
from stream_trtd.page.block_store import BlockStore
from stream_trtd.trends.records import BreakingRecord, RankedStory, TopRecord, TrendRecord


class TrendHistory:
    def __init__(self) -> None:
        self._rankings = BlockStore("page/top/", HOUR_MS, dict[int, TopRecord])
        self._alerts = BlockStore("page/breaking/", HOUR_MS, dict[int, list[BreakingRecord]])

    def add_record(self, record: TrendRecord) -> None:
        if isinstance(record, TopRecord):
            self._rankings.put(record.time, record)
        elif record not in (alerts := self._alerts.get(record.time) or []):
            self._alerts.put(record.time, [*alerts, record])

    def get_start_time(self) -> int | None:
        """Return the time of the oldest ranking, or None if there is none."""
        return next((ranking.time for ranking in self.iter_rankings()), None)

    def get_ranking_at(self, time: int) -> TopRecord | None:
        """Return the latest ranking at or before `time`."""
        return next(self._rankings.iter_values(end=time, reverse=True), None)

    def iter_rankings(self) -> Iterator[TopRecord]:
        """Yield all rankings, oldest first."""
        return self._rankings.iter_values()

    def iter_alerts(self, start: float = -math.inf, end: float = math.inf) -> Iterator[BreakingRecord]:
        """Yield the alerts from `start` to `end` inclusive, oldest first."""
        return (alert for alerts in self._alerts.iter_values(start, end) for alert in alerts)

    def rewrite_records(
        self,
        start: float,
        rewrite_stories: Callable[[list[RankedStory]], list[RankedStory]],
        rewrite_alerts: Callable[[list[BreakingRecord]], list[BreakingRecord]],
    ) -> None:
        """Apply the functions to every ranking list and alert list from the time `start`."""
        for ranking in self._rankings.iter_values(start):
            stories, trending = rewrite_stories(ranking.stories), rewrite_stories(ranking.trending)
            if (stories, trending) != (ranking.stories, ranking.trending):
                self.add_record(replace(ranking, stories=stories, trending=trending))
        for alerts in self._alerts.iter_values(start):
            if (new_alerts := rewrite_alerts(alerts)) != alerts:
                self._alerts.put(alerts[0].time, new_alerts)

    def compact_blocks(self, max_hours: int, max_bytes: float) -> None:
        for store in (self._rankings, self._alerts):
            store.compact_blocks(max_hours, max_bytes=max_bytes)

    def collect_changes(self) -> dict[str, bytes | None]:
        return self._rankings.collect_changes() | self._alerts.collect_changes()

    def load_chunks(self, chunks: Mapping[str, bytes | None]) -> None:
        self._rankings.load_chunks(chunks)
        self._alerts.load_chunks(chunks)
