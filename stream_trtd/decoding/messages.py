"""A batch of decoded messages, stored by column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from stream_trtd.numeric.arrays import Bools, Floats, Ints


class Deletion(NamedTuple):
    id: str
    """A post's entry in `Messages.deletion_ids`, or an account's in `Messages.authors`."""
    is_account: bool = False
    is_reversal: bool = False
    """Whether the post or account is public again, so that later messages are no longer deleted."""


@dataclass(frozen=True)
class Messages:
    ids: list[str]
    texts: list[str]
    """Message texts, with no unpaired surrogates."""
    times: Ints
    """Epoch milliseconds."""
    copies: list[Any] | None = None
    """The `copy_fields` values of each record, to be copied into its label."""
    stories: list[str | None] | None = None
    """Each message's true story in a labelled file, or None for chatter."""
    vectors: Floats | None = None
    """A float32 row per message, or None if the records have no vectors."""
    local_ids: list[str] | None = None
    """Mastodon's server-local status ids. Delete events refer to these, not to the `uri`."""
    original_ids: list[str] | None = None
    """The deletion id of each repost's original, or an empty string for other messages."""
    authors: list[str] | None = None
    """The account id of each message's author, or an empty string."""
    languages: list[str] | None = None
    """The language tag of each record, or an empty string."""
    links: list[tuple[str, ...]] | None = None
    """The normalized URLs that each message shares."""
    is_old: Bools | None = None
    """Whether each post was written long before it arrived."""
    original_authors: list[str] | None = None
    """The author of each repost's original, or an empty string."""
    quoted_ids: list[str] | None = None
    """The deletion id of the post whose text each message quotes, or an empty string."""
    quoted_authors: list[str] | None = None
    """The author of the post whose text each message quotes, or an empty string."""
    deletions: Sequence[tuple[int, Deletion]] = ()
    """Files only: (number of preceding messages, deletion) pairs. Slicing and concatenation drop them."""

    @property
    def deletion_ids(self) -> list[str]:
        """The id by which a `Deletion` refers to each message."""
        return self.ids if self.local_ids is None else self.local_ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, span: slice) -> "Messages":
        columns: list[Any] = [None if column is None else column[span] for column in _get_columns(self)]
        return Messages(*columns)

    def take_rows(self, indices: list[int]) -> "Messages":
        return Messages(*[_take_entries(column, indices) for column in _get_columns(self)])

    def to_reversed(self) -> "Messages":
        return replace(
            self[::-1],
            deletions=[(len(self) - index, deletion) for index, deletion in self.deletions[::-1]],
        )

    @staticmethod
    def concatenate(batches: Sequence["Messages"]) -> "Messages":
        """Concatenate `batches`. All that are not empty must have the same columns."""
        batches = [batch for batch in batches if batch.ids] or batches[:1]
        if len(batches) < 2:
            return batches[0][:] if batches else Messages([], [], np.zeros(0, np.int64))
        return Messages(*map(_concatenate_column, zip(*map(_get_columns, batches), strict=True)))


_get_columns = attrgetter(*(field.name for field in fields(Messages) if field.name != "deletions"))


def _take_entries(column: Any, indices: list[int]) -> Any:
    if isinstance(column, np.ndarray):
        return column[indices]
    return None if column is None else list(map(column.__getitem__, indices))


def _concatenate_column(parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    column: list[Any] = []
    for part in parts:
        column += part
    return column
