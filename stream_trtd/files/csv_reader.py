"""CSV and TSV reader. Rows are converted to JSON records for the shared decoder."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import msgspec

from stream_trtd.decoding.outcomes import RecordError
from stream_trtd.files.csv_header import CsvHeader
from stream_trtd.files.lines import RecordChunk, split_lines
from stream_trtd.files.read_statistics import format_count
from stream_trtd.settings.input import WHOLE_INPUT, InputSettings

_ROWS_PER_CHUNK = 500
_NULL_MARKERS = frozenset({"NULL", "null", "None", "NaN", "nan", "NaT", "NA", "N/A", "#N/A", "\\N"})
"""The missing-value markers of databases, pandas, R and spreadsheets."""

_encode = msgspec.json.Encoder().encode


def read_csv_records(
    chunks: Iterable[bytes], header: CsvHeader, settings: InputSettings, label_field: str | None
) -> Iterator[RecordChunk]:
    converter = _RowConverter(header, settings, label_field)
    lines = chain.from_iterable(split_lines(chunks, settings.max_record_bytes))
    rows = _parse_rows(islice(lines, header.line_number, None), header, settings.max_record_bytes)
    values: list[bytes] = []
    line_numbers: list[int] = []
    errors: dict[int, RecordError] = {}
    for line_number, row in rows:
        if isinstance(row, list) and converter.is_blank_or_header(row):
            continue
        record = converter.convert_row(row) if isinstance(row, list) else row
        if isinstance(record, RecordError):
            errors[len(values)], record = record, b""
        values.append(record)
        line_numbers.append(line_number)
        if len(values) == _ROWS_PER_CHUNK:
            yield RecordChunk(values, line_numbers, errors)
            values, line_numbers, errors = [], [], {}
    yield RecordChunk(values, line_numbers, errors)


class _RowConverter:
    def __init__(self, header: CsvHeader, settings: InputSettings, label_field: str | None) -> None:
        self._header_cells = header.cells
        nullable_fields = [
            settings.id_field,
            settings.time_field,
            *filter(None, [label_field, settings.date_field, settings.author_field, settings.language_field]),
        ]
        fields = [
            settings.text_field,
            *nullable_fields,
            *settings.copy_fields,
            *filter(None, [settings.vector_field]),
        ]
        column_indices = {
            field: index for field in fields if (index := header.find_column(field)) is not None
        }
        self._min_cell_count = max(column_indices.values()) + 1
        self._nullable_fields = [
            field for field in nullable_fields if field in column_indices and field != settings.text_field
        ]
        if WHOLE_INPUT in settings.copy_fields:
            field_by_index = {index: field for field, index in column_indices.items()}
            column_indices = {
                field_by_index.get(index, cell): index for index, cell in enumerate(header.cells) if cell
            } | column_indices
        self._column_indices = list(column_indices.items())

    def is_blank_or_header(self, row: list[str]) -> bool:
        """Return whether `row` is blank or repeats the header. In a one-column file, "" is an empty text."""
        if not any(map(str.strip, row)):
            return not (row == [""] and len(self._header_cells) == 1)
        return (
            len(row) > 1
            and row[1:] == self._header_cells[1:]
            and row[0].lstrip("\ufeff") == self._header_cells[0]
        )

    def convert_row(self, row: list[str]) -> bytes | RecordError:
        width = len(self._header_cells)
        if len(row) != width:
            if len(row) < self._min_cell_count or any(map(str.strip, row[width:])):
                cause = f"the header has {format_count(width, 'cell')} and this row has {len(row)}"
                return RecordError("invalid_row", cause)
            row += [""] * (width - len(row))
        record = {field: row[index] for field, index in self._column_indices}
        for field in self._nullable_fields:
            value = record[field].strip()
            if value.endswith(".0") and value[:-2].isdecimal():  # pandas writes 12.0 if the column has nulls.
                value = value[:-2]
            record[field] = "" if value in _NULL_MARKERS else value
        try:
            return _encode(record)
        except UnicodeEncodeError:
            return RecordError("invalid_utf8", "not valid UTF-8")


class _PushbackLineIterator:
    """Line iterator for `csv.reader` that can push back the lines consumed after an unmatched quote."""

    def __init__(self, lines: Iterator[bytes], max_record_bytes: int) -> None:
        self._lines, self._max_record_bytes = lines, max_record_bytes
        self._pushed_back_lines: deque[bytes] = deque()
        self._row_bytes = 0
        self.row_lines: list[bytes] = []

    def __iter__(self) -> "_PushbackLineIterator":
        return self

    def __next__(self) -> str:
        line = self._pushed_back_lines.popleft() if self._pushed_back_lines else next(self._lines)
        self._row_bytes = len(line) + (self._row_bytes + 1 if self.row_lines else 0)
        self.row_lines.append(line)
        if self._row_bytes > self._max_record_bytes:
            raise csv.Error
        return line.decode(errors="surrogateescape") + "\n"

    def keep_first_line(self) -> bytes:
        self._pushed_back_lines.extendleft(reversed(self.row_lines[1:]))
        del self.row_lines[1:]
        return self.row_lines[0]


def _parse_rows(
    lines: Iterator[bytes], header: CsvHeader, max_record_bytes: int
) -> Iterator[tuple[int, list[str] | RecordError]]:
    csv.field_size_limit(max(csv.field_size_limit(), max_record_bytes + 1))
    line_iterator = _PushbackLineIterator(lines, max_record_bytes)
    reader = csv.reader(line_iterator, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line_number = header.line_number + 1
    while True:
        row: list[str] | RecordError
        try:
            row = next(reader)
            if (
                header.delimiter == "\t"
                and len(line_iterator.row_lines) > 1
                and _are_complete_rows(line_iterator.row_lines, header)
            ):
                raise csv.Error
        except StopIteration:
            return
        except csv.Error:
            row = _parse_misquoted_line(line_iterator.keep_first_line(), header.delimiter, max_record_bytes)
        yield line_number, row
        line_number += len(line_iterator.row_lines)
        line_iterator.row_lines.clear()


def _are_complete_rows(lines: Sequence[bytes], header: CsvHeader) -> bool:
    """Return whether each of `lines` has all the header's cells, so the quotes that joined them are text."""
    return len(header.cells) > 1 and all(line.count(b"\t") + 1 == len(header.cells) for line in lines)


def _parse_misquoted_line(line: bytes, delimiter: str, max_record_bytes: int) -> list[str] | RecordError:
    if len(line) > max_record_bytes:
        return RecordError.from_size_limit(max_record_bytes)
    if delimiter == "\t":  # Most TSV files have no quoting, and a text may start with a quote.
        return line.decode(errors="surrogateescape").split("\t")
    return RecordError("invalid_row", "a quoted cell is not closed, or has text after its closing quote")
