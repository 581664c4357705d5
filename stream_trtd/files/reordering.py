"""Reversal of a newest-first file for clustering, and of its labels back into input order."""

import pickle
import tempfile
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Generic, TypeVar

from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.sort_order import TimeSample
from stream_trtd.files.console import print_status
from stream_trtd.files.os_errors import attribute_errors_to_temporary_file, close_quietly
from stream_trtd.files.reader import MessageFile

_ORDER_CHECK_MESSAGES = 20_000
"""The number of messages that must be oldest first before the rest of a file is assumed to be."""
_MAX_SPOOL_MEMORY_BYTES = 8 << 20

_Item = TypeVar("_Item")


class OldestFirstReader:
    """Buffers messages until their timestamps are found to ascend, or until the input ends.

    A pipe may be a live stream, so it is buffered further only if its first batch is in descending order.
    """

    def __init__(self, source: MessageFile, batch_size: int) -> None:
        self._source, self._batches = source, source.read()
        self._next_check_count = batch_size if source.is_pipe else _ORDER_CHECK_MESSAGES
        self._sample = TimeSample()
        self._is_reversed = False

    def read(self) -> Iterator[Messages]:
        source = self._source
        with _Spool[Messages].open() as spool:
            for batch in self._batches:
                spool.append(batch)
                if self._detect_ascending_order(batch):
                    break
            else:
                self._is_reversed = self._sample.compute_direction() < 0
            if self._is_reversed:
                print_status(f"{source.name} is sorted newest first, so it is clustered in reverse order")
            spooled_fraction = source.fraction_read
            for batch_count, batch in enumerate(spool.read_items(self._is_reversed), 1):
                source.fraction_read = spooled_fraction and spooled_fraction * batch_count / len(spool)
                yield batch.to_reversed() if self._is_reversed else batch
        for batch in self._batches:
            self._sample.add_times(batch.times)
            yield batch
        if not self._is_reversed and self._sample.compute_direction() < 0:
            hint = "pass it as a file" if source.is_pipe else "sort it by time"
            print_status(
                f"{source.name} is sorted newest first, except at its start. For correct results, {hint}"
            )

    @contextmanager
    def restore_input_order(
        self, write: Callable[[list[_Item]], None]
    ) -> Iterator[Callable[[list[_Item]], None]]:
        """Yield a wrapper of `write` that takes labels in the order of `read` and writes in input order."""
        with _Spool[list[_Item]].open() as spool:
            yield lambda labels: spool.append(labels) if self._is_reversed else write(labels)
            for labels in spool.read_items(reverse=True):
                write(labels[::-1])

    def _detect_ascending_order(self, batch: Messages) -> bool:
        """Sample `batch` and test its order at fixed message counts, independent of how a pipe is chunked."""
        times, min_direction = batch.times, 0 if self._source.is_pipe else 1
        is_ascending = False
        while len(times) >= (remaining_count := self._next_check_count - self._sample.seen_count):
            self._sample.add_times(times[:remaining_count])
            times, self._next_check_count = times[remaining_count:], 2 * self._next_check_count
            is_ascending = is_ascending or self._sample.compute_direction() >= min_direction
        self._sample.add_times(times)
        return is_ascending


class _Spool(Generic[_Item]):
    """A list pickled to a temporary file. The file is anonymous, so no other process supplies a pickle."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offsets = file, array("q")

    @classmethod
    @contextmanager
    def open(cls) -> Iterator["_Spool[_Item]"]:
        with close_quietly(tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES)) as file:
            yield cls(file)

    def __len__(self) -> int:
        return len(self._offsets)

    def append(self, item: _Item) -> None:
        self._offsets.append(self._file.tell())
        with attribute_errors_to_temporary_file():
            pickle.dump(item, self._file)
            self._file.flush()

    def read_items(self, reverse: bool) -> Iterator[_Item]:
        for offset in reversed(self._offsets) if reverse else self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)
