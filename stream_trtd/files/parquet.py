"""Parquet reader. Rows are converted to JSON records for the shared decoder. Requires the `parquet` extra."""

# mypy: disable-error-code="import-untyped, import-not-found"

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from stream_trtd.decoding.json_parser import encode_record
from stream_trtd.files.lines import CorruptFileError, RecordChunk
from stream_trtd.settings.input import WHOLE_INPUT, InputSettings

_ROWS_PER_CHUNK = 500
_BUFFER_BYTES = 1 << 20


def read_parquet_records(
    file: IO[bytes], settings: InputSettings, label_field: str | None
) -> Iterator[RecordChunk]:
    try:
        table = ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        columns = _select_columns(table.schema_arrow.names, settings, label_field)
        row_count = 0
        for batch in table.iter_batches(_ROWS_PER_CHUNK, columns=columns, use_threads=False):
            normalized_batch = pa.RecordBatch.from_arrays(
                list(map(_normalize_column, batch.columns)), batch.schema.names
            )
            values = list(map(encode_record, normalized_batch.to_pylist(maps_as_pydicts="lossy")))
            first_row, row_count = row_count + 1, row_count + len(values)
            yield RecordChunk(
                values, range(first_row, row_count + 1), fraction_read=row_count / table.metadata.num_rows
            )
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise CorruptFileError(f"the Parquet data is corrupt or truncated: {error}") from None


def _select_columns(names: list[str], settings: InputSettings, label_field: str | None) -> list[str] | None:
    """Return the columns to read, or None for all, so that a wrong `text_field` error can list them."""

    def find_columns(*paths: str | None) -> list[str]:
        return [name for name in names if any(f"{path}.".startswith(f"{name}.") for path in paths if path)]

    if (
        settings.format != "json"
        or WHOLE_INPUT in settings.copy_fields
        or not find_columns(settings.text_field)
    ):
        return None
    fields = settings.text_field, settings.id_field, settings.time_field, settings.vector_field
    return find_columns(
        *fields,
        settings.date_field,
        settings.author_field,
        settings.language_field,
        label_field,
        *settings.copy_fields,
    )


def _normalize_column(column: Any) -> Any:
    """Cast timestamps to microseconds, Python's precision, and binary columns of valid UTF-8 to strings."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.large_string())
    return column
