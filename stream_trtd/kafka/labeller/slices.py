"""Decoded chunks of records, and the slices of them through which a batch refers to its input."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.outcomes import DecodedBatch, DecodeFailure, DeletionRecord, SkippedRecord
from stream_trtd.kafka.clients.interface import ConsumerRecords, Partition
from stream_trtd.numeric.arrays import Ints
from stream_trtd.text.tokenization.pretokenizer import MAX_CHARACTERS

_Outcome = TypeVar("_Outcome", DecodeFailure, DeletionRecord, SkippedRecord)
_Value = TypeVar("_Value")


def get_size_bytes(records: ConsumerRecords) -> int:
    return sum(map(len, filter(None, records.values))) + sum(map(len, filter(None, records.keys)))


@dataclass(frozen=True)
class DecodedChunk:
    """The records of one partition from one poll, with their decoding results."""

    records: ConsumerRecords
    decoded: DecodedBatch

    @cached_property
    def size_bytes(self) -> int:
        return get_size_bytes(self.records)

    @cached_property
    def character_count(self) -> int:
        """The number of characters that the tokenizer will read."""
        return int(
            np.fromiter(map(len, self.decoded.messages.texts), np.int64).clip(max=MAX_CHARACTERS).sum()
        )


@dataclass(frozen=True)
class RecordSlice:
    """A chunk's messages from `start` to `stop`, each with the failed and skipped records that follow it."""

    chunk: DecodedChunk
    start: int
    stop: int

    @classmethod
    def from_chunk(cls, chunk: DecodedChunk) -> "RecordSlice":
        return cls(chunk, 0, len(chunk.decoded.rows))

    def __len__(self) -> int:
        return self.stop - self.start

    def split_at(self, length: int) -> tuple["RecordSlice", "RecordSlice"]:
        """Split after `length` messages. Both slices must contain at least one message."""
        middle = self.start + length
        return RecordSlice(self.chunk, self.start, middle), RecordSlice(self.chunk, middle, self.stop)

    @property
    def partition(self) -> Partition:
        return self.chunk.records.partition

    @property
    def leader_epoch(self) -> int:
        return self.chunk.records.leader_epoch

    @property
    def rows(self) -> range:
        rows = self.chunk.decoded.rows
        end = rows[self.stop] if self.stop < len(rows) else len(self.chunk.records.offsets)
        return range(rows[self.start] if self.start else 0, end)

    @property
    def size_bytes(self) -> int:
        """An estimate, proportional to this slice's share of the chunk's records."""
        return self.chunk.size_bytes * len(self.rows) // len(self.chunk.records.offsets)

    @property
    def next_offset(self) -> int:
        return self.chunk.records.offsets[self.rows[-1]] + 1

    @property
    def messages(self) -> Messages:
        return self.chunk.decoded.messages[self.start : self.stop]

    @cached_property
    def offsets(self) -> Ints:
        return np.array(self.select_message_entries(self.chunk.records.offsets), np.int64)

    @property
    def failures(self) -> list[DecodeFailure]:
        return self._select_outcomes(self.chunk.decoded.failures)

    @property
    def skips(self) -> list[SkippedRecord]:
        return self._select_outcomes(self.chunk.decoded.skips)

    @property
    def deletions(self) -> list[DeletionRecord]:
        return self._select_outcomes(self.chunk.decoded.deletions)

    def select_message_entries(self, column: list[_Value]) -> list[_Value]:
        """Return the entries of `column`, which has one per chunk record, for this slice's messages."""
        rows = self.chunk.decoded.rows
        if len(rows) == len(column):
            return column[self.start : self.stop]
        return [column[row] for row in rows[self.start : self.stop]]

    def _select_outcomes(self, outcomes: list[_Outcome]) -> list[_Outcome]:
        rows = self.rows
        start, stop = (
            bisect_left(outcomes, row, key=lambda outcome: outcome.row) for row in (rows.start, rows.stop)
        )
        return outcomes[start:stop]
