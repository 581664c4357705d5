"""Result types of the clusterer. Times are event times in epoch milliseconds."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from stream_trtd.numeric.arrays import Floats, Ints

EditKind = Literal["rename", "mute", "unmute", "merge", "dissolve", "pin", "unpin", "create"]

UNASSIGNED = -1
REASONS = (None, "no_terms", "no_match")
"""Reasons why a message is unassigned, indexed by the codes in `Assignments.reasons`."""


class Matches(NamedTuple):
    """Each message's best cluster, as a slot of one model."""

    slots: Ints
    log_odds: Floats
    """Log odds of the cluster against the rest of the window."""


@dataclass(frozen=True)
class Assignments:
    """One model's labels for a batch, as columns."""

    model: int
    cluster_ids: Ints
    """UNASSIGNED where there is no cluster."""
    scores: Floats
    """From 0 to 1."""
    reasons: Ints
    """Indexes into REASONS."""
    names: list[str | None]

    @staticmethod
    def create_empty(model: int) -> "Assignments":
        return Assignments(model, np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64), [])


# ClusterEvent and Cluster are public. They are dataclasses because pandas and Polars cannot read Structs.
@dataclass(frozen=True)
class ClusterEvent:
    """A change to a cluster. The latest event for an id gives that id's current state."""

    event: Literal["born", "updated", "merged", "split", "retired"]
    cluster_id: int
    name: str
    terms: list[str]
    size: int
    model: int
    time: int
    merged_into: int | None = None
    split_from: int | None = None
    """Id of the cluster that was split. A `split` is the first event of the new cluster."""
    edit: EditKind | None = None
    """The kind of manual edit that caused this event, if any."""
    muted: bool = False
    parent_id: int | None = None
    """Id of the cluster that this one is a part of. A later event can change or remove it."""
    title: str = ""
    pinned: bool = False
    seed_ids: tuple[str, ...] = ()
    """Ids of the messages that created the cluster but were labelled before it existed."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields by name, without those that have their default value."""
        return {name: value for name, value in vars(self).items() if value != _EVENT_DEFAULTS[name]}


_EVENT_DEFAULTS = {event_field.name: event_field.default for event_field in fields(ClusterEvent)}


@dataclass(frozen=True)
class Cluster:
    """A live cluster."""

    id: int
    name: str
    terms: list[str]
    """Top words, by descending weight."""
    size: int
    """Number of messages in the window, including duplicates and unsampled messages."""
    total: int
    """Number of messages since the cluster was created."""
    trend: float
    """Recent message rate divided by the earlier rate: 1 is steady, and above 1 is rising."""
    born: int
    last_seen: int
    examples: list[str]
    """Representative messages. These are user content: never write them to events, metrics or logs."""
    muted: bool = False
    renamed: bool = False
    """Whether `name` was set by a manual edit."""
    parent_id: int | None = None
    """Id of the cluster that this one is a part of."""
    title: str = ""
    """A phrase that at least three authors have used, or "" if there is none."""
    pinned: bool = False
    language: str = ""
    """The most frequent primary language tag of its messages, or "" if unknown."""
    author_count: int = 0
    """Number of distinct authors in the window. A message without an author counts as one."""
    top_links: list[str] = field(default_factory=list)
    """The URLs that the most authors have shared, with at least three authors each."""
    example_ids: list[str] = field(default_factory=list)
    """Ids of the first message and of representative messages."""


class ClusterExample(NamedTuple):
    """A representative message."""

    keys: tuple[int, ...]
    """`UpdateResult.deleted_keys` contains one of these keys when the message is deleted."""
    text: str


class StoryDescription(NamedTuple):
    """The fields of these names in `Cluster`, for a root cluster together with its descendants."""

    title: str
    author_count: int
    example_ids: list[str]
    top_links: list[str]


class TermLink(msgspec.Struct, frozen=True):
    """An edge of a cluster's term graph."""

    first: str
    second: str
    count: int


class WindowStats(msgspec.Struct, frozen=True):
    """Statistics of the window at one model version."""

    time: int
    messages: int
    terms: int
    pairs: int
    sampled_share: float
    groups: int
    clusters_found: int
    """Clusters with at least five messages in the window."""
    clusters_predicted: float | None
    """None when the window is far outside the count model's training range."""
    mostly_chatter: bool = False
    """Whether the count model takes the window for mostly chatter, and so counts no steady subjects."""


@dataclass(frozen=True)
class UpdateResult:
    """The result of one call of `Learner.learn_batch` or `Learner.apply_edit`."""

    version: int
    stats: WindowStats
    events: list[ClusterEvent]
    cluster_ids: Ints
    """The cluster id, or UNASSIGNED, under which each message of the training batch was counted."""
    times: Ints
    """Each message's timestamp, with late and outlier values replaced by the watermark."""
    deleted_keys: list[int] = field(default_factory=list)
    """Keys of the batch's deletions. Any stored `ClusterExample` with one of them must be discarded."""
    affected_ids: list[int] = field(default_factory=list)
    """Ids of the clusters from which a message was deleted."""
    reworded_ids: list[int] = field(default_factory=list)
    """The `affected_ids` that have used a word found only in deleted messages, e.g. in an earlier name."""
    erased_ids: list[int] = field(default_factory=list)
    """The `affected_ids` that fell below the minimum size. Their names and terms must not be displayed."""
    matches: Matches | None = None
    """Matches of the batch's sampled messages under the new model."""
    record_times: Ints | None = field(default=None, kw_only=True)
    """Each message's own timestamp, which `times` may have replaced."""
    has_matching_deletions: bool = field(default=False, kw_only=True)
    """Whether a deletion matched a message of the batch or of the state."""
    breaking_ids: list[int] = field(default_factory=list)
    """Ids of the root clusters whose burst began in this update, most significant first."""
