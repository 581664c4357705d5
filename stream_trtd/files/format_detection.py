"""Detection of a file's format from its first lines and its name, and selection of its record reader."""

import codecs
import dataclasses
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

from stream_trtd.decoding.formats.mastodon import SSE_LINE_START
from stream_trtd.errors import UserError
from stream_trtd.files.compression import open_decompressed, open_seekable
from stream_trtd.files.csv_header import MAX_HEADER_LINE, build_missing_column_error, find_header
from stream_trtd.files.csv_reader import read_csv_records
from stream_trtd.files.json_array import read_array_records
from stream_trtd.files.lines import RecordChunk, read_line_records, transcode_chunks
from stream_trtd.files.nested_records import suggest_extraction
from stream_trtd.files.saved_feeds import PAGE_SIZE_FACTOR, join_events, split_pages
from stream_trtd.settings.input import InputSettings

_HEAD_BYTES = 1 << 16
_TABLE_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_OBJECT = re.compile(rb'\s*\{\s*"')
_OBJECT_LINE = re.compile(rb'^[ \t]*\{[ \t]*"', re.MULTILINE)
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*[{\]]")
_ARRAY_LINE = re.compile(rb"(?<=\n)\[\s*\{")
_ARRAY_THEN_OBJECT_LINE = re.compile(rb"\s*\[[^\n]*\][ \t]*\n\s*\{")
_ARCHIVE_SCRIPT = re.compile(rb"\A[ \t]*(window\.YTD|Grailbird\.data)\.[\w.]+ *=")
_SERVER_SENT_EVENT = re.compile(rb"^event: ?[\w.]+\ndata:", re.MULTILINE)
_MULTILINE_OBJECT = re.compile(rb'\s*\{[ \t]*\n\s*"|\s*\{\s*"[^\n]*[\[{][ \t]*\n[ \t]+\S')


class FileFormat(NamedTuple):
    name: str
    records: Iterator[RecordChunk]
    settings: InputSettings
    """The settings with which to decode `records`."""
    unit: str = "line"
    """The unit of `RecordChunk.line_numbers`: "line" or "row"."""
    head: bytes = b""
    """The first bytes of a JSON Lines file, for diagnosing a wrong format."""


@contextmanager
def open_records(
    file: io.BufferedReader, path: str, settings: InputSettings, encoding: str, label_field: str | None
) -> Iterator[FileFormat]:
    with open_decompressed(file, path) as content:
        if not content.is_parquet:
            file_format = _detect_text_format(
                transcode_chunks(content.chunks, encoding), content.name, settings, label_field
            )
            yield (
                file_format._replace(records=split_pages(file_format.records))
                if settings.format == "twitter-v2"
                else file_format
            )
            return
        if settings.format == "text":
            raise UserError("the file is Parquet, which has columns: set --text-field, not --format text")
        try:
            from stream_trtd.files.parquet import read_parquet_records
        except ImportError:
            raise UserError(
                "reading Parquet requires the parquet extra: pip install 'stream-trtd[parquet]'"
            ) from None
        with open_seekable(None if content.was_compressed else file, content.chunks) as seekable_file:
            yield FileFormat(
                "Parquet", read_parquet_records(seekable_file, settings, label_field), settings, "row"
            )


def _detect_text_format(
    chunks: Iterator[bytes], path: str, settings: InputSettings, label_field: str | None
) -> FileFormat:
    initial_bytes = _ARCHIVE_SCRIPT.sub(b"", _read_head(chunks, settings))
    chunks, head = chain([initial_bytes], chunks), initial_bytes[:_HEAD_BYTES]
    suffix = PurePath(path.lower()).suffix
    lines = read_line_records(
        chunks, settings.max_record_bytes * (PAGE_SIZE_FACTOR if settings.format == "twitter-v2" else 1)
    )
    has_objects = bool(_OBJECT_LINE.search(head))
    if not has_objects:
        _reject_binary(head)
    if settings.format == "text":
        return FileFormat("plain lines", lines, settings)
    if settings.format == "mastodon" and SSE_LINE_START.match(head):
        return FileFormat("server-sent events", join_events(lines), settings)
    if SSE_LINE_START.match(head) and _SERVER_SENT_EVENT.search(head):
        raise UserError("the file contains server-sent events: for Mastodon, set --format mastodon")
    if _is_json_array(head, suffix):
        return FileFormat("a JSON array", read_array_records(chunks), settings)
    if _MULTILINE_OBJECT.match(head):
        advice = suggest_extraction(head, settings) or "write one per line with `jq -c . FILE`"
        raise UserError(f"the first JSON object spans several lines; {advice}")
    if suffix == ".json" and not _OBJECT.match(head) and (array := _ARRAY_LINE.search(head)):
        line = 1 + head.count(b"\n", 0, array.start())
        raise UserError(
            f"there is text before the JSON array, which starts at line {line}: "
            f"remove it with `tail -n +{line} FILE`"
        )
    is_json = _OBJECT.match(head) or suffix in _JSON_SUFFIXES or not head.strip()
    if settings.format == "json" and not is_json:
        header = find_header(head, settings, _TABLE_DELIMITERS.get(suffix, ","))
        may_be_plain = (
            suffix == ".txt" and not has_objects and settings.text_field == InputSettings.text_field
        )
        if header and may_be_plain and not header.matches_following_rows(head):
            header = None
        if header and (suffix in _TABLE_DELIMITERS or header.width > 1 or header.line_number == 1):
            name = "TSV" if header.delimiter == "\t" else "CSV"
            return FileFormat(name, read_csv_records(chunks, header, settings, label_field), settings)
        if suffix in _TABLE_DELIMITERS:
            raise build_missing_column_error(head, settings.text_field)
        if may_be_plain:
            return FileFormat("plain lines", lines, dataclasses.replace(settings, format="text"))
    return FileFormat("JSON Lines", lines, settings, head=head)


def _read_head(chunks: Iterator[bytes], settings: InputSettings) -> bytes:
    """Read only as many chunks as format detection needs, because standard input may be a live stream."""
    head = b""
    for chunk in chunks:
        head += chunk
        line_count = head.count(b"\n")
        is_plain = settings.format == "text" or (_OBJECT.match(head) and re.match(rb"\s*.*\}\s*\n", head))
        is_sse = settings.format == "mastodon" and SSE_LINE_START.match(head)
        if ((is_plain or is_sse) and line_count) or line_count > MAX_HEADER_LINE or len(head) >= _HEAD_BYTES:
            break
    return head


def _is_json_array(head: bytes, suffix: str) -> bool:
    starts_with_array = _ARRAY_OF_OBJECTS.match(head) or (
        suffix == ".json" and head.lstrip().startswith(b"[")
    )
    return bool(starts_with_array) and not _ARRAY_THEN_OBJECT_LINE.match(head)


def _reject_binary(head: bytes) -> None:
    if b"\0" in head and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError("the file is UTF-16 or UTF-32, not UTF-8: set --encoding, for example to utf-16")
    if head.count(b"\0", 0, 16) > 1:
        raise UserError(
            "the file is not UTF-8 text: decompress it, export it as JSON Lines or CSV, "
            "or set --encoding, for example to utf-16-le"
        )
