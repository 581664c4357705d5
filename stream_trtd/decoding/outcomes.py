"""The outcomes of decoding a record: a message, a skip or a failure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import msgspec

from stream_trtd.decoding.messages import Deletion, Messages
from stream_trtd.errors import UserError

FailureReason = Literal[
    "too_large",
    "too_deep",
    "invalid_utf8",
    "invalid_json",
    "invalid_row",
    "missing_text",
    "wrong_type",
    "invalid_id",
    "invalid_time",
    "ambiguous_time",
    "invalid_vector",
    "many_posts",
    "no_schema",
    "schema_mismatch",
]
SkipReason = Literal[
    "tombstone", "delete", "edit", "filtered", "like", "limit", "notice", "not_a_post", "private"
]
FAILURE_REASONS: tuple[FailureReason, ...] = get_args(FailureReason)
SKIP_REASONS: tuple[SkipReason, ...] = get_args(SkipReason)


class Post(msgspec.Struct, gc=False):
    """The fields that a format parser extracts from a record. `id` and `time` are not yet normalized."""

    text: str
    id: str | int | None = None
    time: str | int | float | None = None


class SocialPost(Post, gc=False):
    """A post with the fields that social networks add. It is deleted with the posts whose text it holds."""

    author: str | int | None = None
    """The account's permanent id."""
    handle: str | None = None
    """The account's user name, which only `exclude_authors` reads."""
    language: str | list[str] | None = None
    links: tuple[str, ...] = ()
    created_at: str | None = None
    """When the post was written, if `time` is when it arrived."""
    local_id: str | int | None = None
    """Mastodon's server-local status id, which is the only id in a delete event."""
    original_id: str | int | None = None
    original_author: str | int | None = None
    quoted_id: str | int | None = None
    quoted_author: str | int | None = None
    replaced_ids: Sequence[str] = ()
    """The ids of the earlier versions of an edited tweet."""


ParseResult = Post | list[Deletion] | SkipReason
"""The result of a format parser for a valid record. The list is empty if the deleted object is not a post."""


class RecordError(Exception):
    """One record cannot be decoded. The rest of the batch is unaffected."""

    def __init__(self, reason: FailureReason, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason

    @staticmethod
    def from_size_limit(limit: int) -> "RecordError":
        return RecordError("too_large", f"the record is larger than max_record_bytes ({limit:,})")


class RegistryUnavailableError(UserError):
    """The Schema Registry request failed. The records may be valid, so retry decoding later."""


class DecodeFailure(NamedTuple):
    row: int
    reason: FailureReason
    cause: str
    """A short description of the error. It may quote an invalid time, but never the message text."""


class SkippedRecord(NamedTuple):
    row: int
    reason: SkipReason


class DeletionRecord(NamedTuple):
    row: int
    deletion: Deletion


@dataclass(frozen=True)
class DecodedBatch:
    """A decoded batch. Each input index appears in exactly one of `rows`, `failures` and `skips`."""

    messages: Messages
    rows: Sequence[int]
    """The input index of each message, in ascending order."""
    failures: list[DecodeFailure]
    skips: list[SkippedRecord]
    values: Sequence[bytes | None] = ()
    """The record values as passed to the format parser: schema-encoded records are converted to JSON."""
    deletions: list[DeletionRecord] = field(default_factory=list)
    """In row order. A row may be a skipped record, or a message that replaces its earlier versions."""
