"""Writers of labels in JSON Lines and CSV format."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import msgspec

from stream_trtd.pipeline.output_records import LabelRecord, encode_label_lines
from stream_trtd.settings.input import WHOLE_INPUT

_COLUMNS = ("id", "cluster_id", "name", "score", "reason", "model", "time")
_FORMULA_PREFIX = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@－＝＋＠]")


class JsonLinesWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, labels: Sequence[LabelRecord]) -> None:
        self._file.write(encode_label_lines(labels))
        self._file.flush()


class CsvWriter:
    """Quotes every string, and prefixes an apostrophe to any that a spreadsheet would run as a formula."""

    def __init__(self, file: BinaryIO, copy_fields: Sequence[str]) -> None:
        self._file = file
        self._copies_whole_input = WHOLE_INPUT in copy_fields
        paths = dict.fromkeys(copy_fields)
        self._write_rows(
            [[*_COLUMNS, *(["input"] if self._copies_whole_input else [f"input.{path}" for path in paths])]]
        )

    def write(self, labels: Sequence[LabelRecord]) -> None:
        self._write_rows(map(self._build_row, labels))

    def _build_row(self, label: LabelRecord) -> list[Any]:
        copied_values = [label.input] if self._copies_whole_input else (label.input or {}).values()
        leading_cells = [_format_cell(label.id), label.cluster_id, _format_cell(label.name)]
        return [
            *leading_cells,
            label.score,
            label.reason,
            label.model,
            label.time,
            *map(_format_cell, copied_values),
        ]

    def _write_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        self._file.write(text.getvalue().encode())
        self._file.flush()


class _ExactNumber(float):
    """A JSON number that `csv.writer` writes unquoted, with its original digits."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _format_cell(value: Any) -> Any:
    if value is None or type(value) is int:
        return value
    if isinstance(value, msgspec.Raw):
        return _ExactNumber(bytes(value).decode())
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return "'" + text if _FORMULA_PREFIX.match(text) else text
