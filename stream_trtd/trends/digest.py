"""The digest of a period. Times are ISO 8601 event times in UTC."""

import msgspec


class DigestStory(msgspec.Struct, frozen=True):
    cluster_id: int
    """The id of the root."""
    title: str
    """The root's title, or its name if it has no title."""
    name: str
    total: int
    """The number of messages in the period, including those of merged and child clusters."""
    peak: int
    """The largest number of those messages in one clock hour."""
    peak_time: str
    """The start of that hour."""
    announced: str | None
    """The time of the story's first `breaking` record in the period."""


class Digest(msgspec.Struct, frozen=True, tag_field="kind", tag="digest"):
    since: str
    until: str | None
    stories: list[DigestStory]
    truncated: bool
    """Whether labels of the period may have expired, which makes the totals too low."""
