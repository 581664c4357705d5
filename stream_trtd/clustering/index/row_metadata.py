"""The id, the links and the age flag of each message in a training batch or in the window."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import msgspec
import numpy as np

from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.serialization.codec import require_valid


class StoredRowMetadata(msgspec.Struct, array_like=True):
    """Sparse, since most messages have no link and are not old. The defaults serve formats 1 and 2."""

    ids: list[str] = []
    links: dict[int, tuple[str, ...]] = {}
    old_rows: list[int] = []


@dataclass
class RowMetadata:
    ids: list[str]
    """An empty string for a message with no id."""
    links: list[tuple[str, ...]]
    is_old: Bools
    """Whether the message was written long before it arrived, so that it is not evidence of a burst."""

    @staticmethod
    def create_blank(row_count: int = 0) -> "RowMetadata":
        return RowMetadata([""] * row_count, [()] * row_count, np.zeros(row_count, np.bool_))

    def __getitem__(self, span: slice) -> "RowMetadata":
        return RowMetadata(self.ids[span], self.links[span], self.is_old[span])

    def select_rows(self, mask: Bools) -> "RowMetadata":
        flags = mask.tolist()
        return RowMetadata(
            list(compress(self.ids, flags)), list(compress(self.links, flags)), self.is_old[mask]
        )

    @staticmethod
    def concatenate(parts: Sequence["RowMetadata"]) -> "RowMetadata":
        result = RowMetadata.create_blank()
        for part in parts:
            result.extend(part)
        return result

    def extend(self, other: "RowMetadata") -> None:
        self.ids += other.ids
        self.links += other.links
        self.is_old = np.concatenate([self.is_old, other.is_old])

    def drop_oldest_rows(self, row_count: int) -> None:
        del self.ids[:row_count], self.links[:row_count]
        self.is_old = self.is_old[row_count:]

    def clear_rows(self, rows: Ints) -> None:
        for row in rows.tolist():
            self.ids[row], self.links[row] = "", ()
        self.is_old[rows] = False

    def to_stored(self) -> StoredRowMetadata:
        links = dict(compress(enumerate(self.links), self.links))
        return StoredRowMetadata(
            self.ids if any(self.ids) else [], links, np.flatnonzero(self.is_old).tolist()
        )

    @staticmethod
    def from_stored(stored: StoredRowMetadata, row_count: int) -> "RowMetadata":
        require_valid(len(stored.ids) in (0, row_count), f"{row_count} messages have {len(stored.ids)} ids")
        metadata = RowMetadata.create_blank(row_count)
        metadata.ids = stored.ids or metadata.ids
        for row, links in stored.links.items():
            metadata.links[row] = links
        metadata.is_old[stored.old_rows] = True
        return metadata
