"""Reading a file in any supported format as a stream of message batches."""

import io
import os
import re
import sys
from bisect import bisect
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.field_coverage import FieldCoverage
from stream_trtd.decoding.format_guard import FormatGuard, WrongFormatError
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.outcomes import DecodedBatch, DecodeFailure
from stream_trtd.decoding.timestamps import NO_TIME, SYNTHETIC_TIME_STEP_MS, ReaderState
from stream_trtd.errors import UserError
from stream_trtd.files.console import print_status
from stream_trtd.files.format_detection import FileFormat, open_records
from stream_trtd.files.lines import CorruptFileError, RecordChunk
from stream_trtd.files.nested_records import suggest_extraction
from stream_trtd.files.read_statistics import ReadStatistics, RepeatedIdCounter
from stream_trtd.numeric.arrays import Ints
from stream_trtd.settings.input import FileSettings, InputSettings

STANDARD_STREAM = "-"
_VECTOR_LENGTH_MARGIN = 10
_ROUNDED_ID = re.compile(r"\n\d(?:[.,]\d+[Ee]\+?|[Ee]\+)\d\d(?=\n)")


class MessageFile:
    """A single-use reader. It reports each bad row on standard error, and counts all rows in `statistics`."""

    def __init__(
        self,
        path: str,
        settings: InputSettings,
        file_settings: FileSettings,
        label_field: str | None = None,
        reader_state: ReaderState | None = None,
    ) -> None:
        self.path = str(path)
        self.name = "standard input" if path == STANDARD_STREAM else self.path
        self.statistics = ReadStatistics()
        self.field_coverage = FieldCoverage(settings)
        self.format_name = ""
        self.is_pipe = False
        self.fraction_read: float | None = None
        self._settings, self._encoding, self._label_field = settings, file_settings.encoding, label_field
        self.reader_state = reader_state or ReaderState()
        self._last_line_number = 0
        self._unit = "line"
        self._reported_fraction: float | None = None
        self._pending_reports: list[str] = []
        self._default_id_rows: set[int] = set()
        self._repeat_counter = RepeatedIdCounter()

    def read(self) -> Iterator[Messages]:
        """Iterate over batches. The first is read eagerly, so a wrong file fails before any output opens."""
        batches = self._read_batches()
        first_batch = next(batches, None)
        return batches if first_batch is None else chain([first_batch], batches)

    def _read_batches(self) -> Iterator[Messages]:
        try:
            with (
                self._open_file() as file,
                open_records(
                    file, self.path, self._settings, self._encoding, self._label_field
                ) as file_format,
            ):
                self.is_pipe = not file.seekable()
                size = os.fstat(file.fileno()).st_size if file.seekable() else 0
                self.format_name, self._unit = file_format.name, file_format.unit
                for messages in self._decode_records(file_format):
                    self.fraction_read = self._reported_fraction or (
                        min(file.tell() / size, 1) if size else None
                    )
                    yield messages
        except WrongFormatError as error:
            advice = suggest_extraction(file_format.head, self._settings)
            raise UserError(f"{self.name}: {error}" + (f". Perhaps {advice}" if advice else "")) from None
        except UserError as error:
            if not (isinstance(error, CorruptFileError) and self.statistics.message_count):
                raise UserError(f"{self.name}: {error}") from None
            # The messages before the corrupt section are still labelled.
            self.statistics.failure_counts["damaged_file"] += 1
            print_status(
                f"{self.name}: nothing after {self._unit} {self._last_line_number} can be read: {error}"
            )

    def _open_file(self) -> AbstractContextManager[io.BufferedReader]:
        if self.path == STANDARD_STREAM:
            return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))
        return open(self.path, "rb")

    def _decode_records(self, file_format: FileFormat) -> Iterator[Messages]:
        if self._label_field and file_format.settings.format == "text":
            raise UserError("plain lines have no field for the true story: use JSON Lines or CSV")
        decoder = Decoder(
            file_format.settings, self._label_field, in_file=True, reader_state=self.reader_state
        )
        guard = FormatGuard(
            file_format.settings, file_format.name if file_format.settings.format == "json" else None
        )
        for records in _buffer_until_vector_length(file_format.records, decoder):
            decoded = decoder.decode(records.values, self._assign_default_id)
            decoded = replace(
                decoded, failures=[_adapt_failure_to_file(failure, records) for failure in decoded.failures]
            )
            guard.check_batch(records.values, decoded)
            self._update_statistics(records, decoded)
            # Defer per-row errors while the format may be wrong: one format error would replace them all.
            while self._pending_reports and not guard.has_only_failures:
                print_status(self._pending_reports.pop())
            deletions = [(bisect(decoded.rows, row), deletion) for row, deletion in decoded.deletions]
            if decoded.messages:
                self.reader_state.vector_length = (
                    decoder.vector_length if file_format.settings.vector_field else 0
                )
            if decoded.messages or deletions:
                times = self._fill_missing_times(decoded.messages.times)
                yield replace(decoded.messages, times=times, deletions=deletions)
        if guard.has_only_failures:
            raise guard.build_error()

    def _assign_default_id(self, row: int) -> str:
        self._default_id_rows.add(row)
        return str(self.reader_state.records + row)

    def _update_statistics(self, records: RecordChunk, decoded: DecodedBatch) -> None:
        self.reader_state.records += len(records.values)
        self._last_line_number = records.line_numbers[-1] if records.line_numbers else self._last_line_number
        self._reported_fraction = records.fraction_read
        self.statistics.rounded_id_count += len(
            _ROUNDED_ID.findall("\n".join(["", *decoded.messages.ids, ""]))
        )
        self.statistics.message_count += len(decoded.messages)
        if self._default_id_rows:  # A record can still fail after it has been given a default id.
            self.statistics.missing_id_count += len(self._default_id_rows.intersection(decoded.rows))
            self._default_id_rows.clear()
        self.statistics.repeated_id_count += self._repeat_counter.count_repeats(decoded.messages.ids)
        self.field_coverage.add_messages(decoded.messages)
        self.statistics.skip_counts.update(skip.reason for skip in decoded.skips)
        self.statistics.failure_counts.update(failure.reason for failure in decoded.failures)
        reports = [
            f"{self.name}: {self._unit} {records.line_numbers[decode_failure.row]}: {decode_failure.cause}"
            for decode_failure in decoded.failures
        ]
        self._pending_reports[:0] = reversed(reports)

    def _fill_missing_times(self, times: Ints) -> Ints:
        """Replace each NO_TIME with the previous timestamp or, if there is none, one from the row index."""
        has_time = times != NO_TIME
        indices, reader_state = np.arange(len(times)), self.reader_state
        if reader_state.last_time is None:
            fallback_times = reader_state.next_time + indices * SYNTHETIC_TIME_STEP_MS
            reader_state.next_time += len(times) * SYNTHETIC_TIME_STEP_MS
        else:
            fallback_times = np.full(len(times), reader_state.last_time)
        last_timed_indices = np.maximum.accumulate(np.where(has_time, indices, -1))
        self.statistics.missing_time_count += len(times) - int(has_time.sum())
        if has_time.any():
            reader_state.last_time = int(times[last_timed_indices[-1]])
            reader_state.next_time = reader_state.last_time + SYNTHETIC_TIME_STEP_MS
        return np.where(last_timed_indices < 0, fallback_times, times[last_timed_indices])


def _buffer_until_vector_length(chunks: Iterator[RecordChunk], decoder: Decoder) -> Iterator[RecordChunk]:
    """Buffer the first of `chunks` until `decoder` has enough records to infer the vector length."""
    buffered_chunks: list[RecordChunk] = []
    values: list[bytes] = []
    try:
        for records in chunks:
            buffered_chunks.append(records)
            values += records.values
            if (
                decoder.infer_vector_length(values, _VECTOR_LENGTH_MARGIN)
                or len(values) >= _VECTOR_LENGTH_MARGIN**2
            ):
                decoder.infer_vector_length(values, min_margin=0)
                yield from buffered_chunks
                buffered_chunks, values = [], []
    except CorruptFileError:
        decoder.infer_vector_length(values, min_margin=0)
        yield from buffered_chunks
        raise
    decoder.infer_vector_length(values, min_margin=0)
    yield from buffered_chunks


def _adapt_failure_to_file(failure: DecodeFailure, records: RecordChunk) -> DecodeFailure:
    if error := records.errors.get(failure.row):
        failure = DecodeFailure(failure.row, error.reason, str(error))
    if failure.reason == "invalid_utf8":
        return failure._replace(cause=f"{failure.cause}: set --encoding if the file uses another encoding")
    return failure
