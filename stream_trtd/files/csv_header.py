"""Detection of a CSV or TSV header row, its delimiter, and the columns named in the settings."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from stream_trtd.decoding.format_guard import format_names
from stream_trtd.errors import UserError
from stream_trtd.settings.input import InputSettings

MAX_HEADER_LINE = 50
_DELIMITERS = ",\t;|"


@dataclass(frozen=True)
class CsvHeader:
    line_number: int
    delimiter: str
    cells: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))

    def find_column(self, field: str) -> int | None:
        """Return the column index of `field`, or None. Without an exact match, ignore case and separators."""
        exact_indices = [index for index, cell in enumerate(self.cells) if cell == field]
        matching_indices = exact_indices or [
            index
            for index, cell in enumerate(self.cells)
            if cell and _normalize_name(cell) == _normalize_name(field)
        ]
        if len(matching_indices) > 1:
            raise UserError(f"line {self.line_number} has {len(matching_indices)} columns named {field!r}")
        return matching_indices[0] if matching_indices else None

    def matches_following_rows(self, head: bytes) -> bool:
        """Return whether most following rows have as many cells, unlike after "Call, text, or write"."""
        lines = head.decode(errors="replace").split("\n")[self.line_number :][:MAX_HEADER_LINE]
        rows = [row for row in csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True) if row]
        return 2 * sum(len(row) == len(self.cells) for row in rows) > len(rows)


def find_header(head: bytes, settings: InputSettings, default_delimiter: str) -> CsvHeader | None:
    """Return the best-ranked row in `head` that contains `text_field`, or None. Earlier rows are titles."""
    text_name, other_names = (
        _normalize_name(settings.text_field),
        {_normalize_name(settings.id_field), _normalize_name(settings.time_field)},
    )

    def compute_rank(row: CsvHeader) -> tuple[int, ...]:
        # A title may also contain "text", so prefer a row with more configured fields, or more columns.
        return (
            len(other_names - set(map(_normalize_name, row.cells))),
            row.width == 1,
            row.line_number,
            -len(row.cells),
        )

    candidates = (
        row
        for row in _iter_header_candidates(head, default_delimiter)
        if text_name in map(_normalize_name, row.cells)
    )
    return min(candidates, key=compute_rank, default=None)


def build_missing_column_error(head: bytes, text_field: str) -> UserError:
    widest_row = max(_iter_header_candidates(head, ","), key=lambda row: row.width, default=None)
    columns_text = (
        f": line {widest_row.line_number} has {format_names(filter(None, widest_row.cells))}"
        if widest_row
        else ""
    )
    return UserError(f"no column is named {text_field!r}{columns_text}. Set --text-field, or add a header")


def _iter_header_candidates(head: bytes, default_delimiter: str) -> Iterator[CsvHeader]:
    lines = head.decode(errors="replace").split("\n")[:MAX_HEADER_LINE]
    for line_number, line in enumerate(lines, 1):
        for delimiter in dict.fromkeys(default_delimiter + _DELIMITERS):
            if cells := _split_cells(line, delimiter):
                yield CsvHeader(line_number, delimiter, cells)


def _split_cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return []


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())
