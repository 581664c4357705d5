"""The immutable snapshot that the page renders. Times are event times in epoch milliseconds."""

from dataclasses import dataclass
from typing import Self

import msgspec

from stream_trtd.clustering.results import Cluster, ClusterEvent, TermLink, WindowStats
from stream_trtd.serialization.codec import deserialize, serialize, wrap_decode_errors
from stream_trtd.trends.records import BreakingRecord, RankedStory


class Timeline(msgspec.Struct, frozen=True):
    """Time series with a fixed `step` in milliseconds. The last step is incomplete."""

    start: int
    step: int
    messages: list[int]
    unassigned: list[int]
    found: list[int | None]
    predicted: list[float | None]


@dataclass(frozen=True, kw_only=True)
class PageStory(Cluster):
    """A live or retired cluster with its time series, term graph and lineage."""

    retired: bool
    volumes: list[list[int]]
    """Message counts per timeline and step, including the clusters merged into this one."""
    links: list[TermLink]
    lineage: list[ClusterEvent]
    """The latest merge, split and edit events that involve this cluster."""
    root_id: int | None = None
    """The end of its chain of `parent_id` and `merged_into` links, or None if it is a root."""
    first_message: str = ""
    """The text of the first of `example_ids`, or "" once it has left the window."""


class PageAlert(BreakingRecord, frozen=True, kw_only=True, tag="breaking"):
    expiry_time: int
    """When the story stops being breaking: at its merge or retirement, or a day after the alert."""


class Overview(msgspec.Struct, frozen=True):
    model: int
    stats: WindowStats
    live_clusters: int
    """The count of unmuted live clusters. `stories` contains only the top ones by size and by trend."""
    retired_clusters: int
    """The cumulative count of retired clusters. `stories` contains only the largest."""
    timelines: list[Timeline]
    """The last hour, then a longer span. Empty until the first message."""
    stories: list[PageStory]
    events: list[ClusterEvent]
    """The latest `born`, `merged`, `split` and `retired` events, oldest first."""
    edits: list[ClusterEvent] = []
    """The latest events caused by edits, oldest first."""
    breaking: list[BreakingRecord] = []
    """The latest breaking stories, oldest first."""
    deletions: int = 0
    """The cumulative count of deletions. A client must reload cached examples when it changes."""
    alerts: list[PageAlert] = []
    """The alerts that have not expired, oldest first."""
    trending: list[RankedStory] = []
    """The trending roots of the latest ranking."""
    muted_stories: list[PageStory] = []
    rankings_start: int | None = None
    """The time of the oldest stored ranking."""
    redacted_ids: list[int] = []
    """The latest clusters whose words were reset or erased by a deletion, oldest first."""
    redaction_count: int = 0
    """The cumulative count of `redacted_ids`."""

    @property
    def live_stories(self) -> list[PageStory]:
        return [story for story in self.stories if not story.retired]

    @property
    def all_stories(self) -> list[PageStory]:
        return self.stories + self.muted_stories

    def to_bytes(self) -> bytes:
        return serialize(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with wrap_decode_errors("the page overview"):
            return deserialize(data, cls)
