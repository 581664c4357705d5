"""Transcoding of a file to UTF-8 and splitting into lines, in constant memory."""

import codecs
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from stream_trtd.decoding.outcomes import RecordError
from stream_trtd.errors import UserError


class CorruptFileError(UserError):
    """The file is corrupt or truncated, so the rest of it cannot be read."""


@dataclass(frozen=True)
class RecordChunk:
    """A chunk of consecutive records from a file, as input for the decoder."""

    values: list[bytes]
    line_numbers: Sequence[int]
    """The one-based line number on which each record starts."""
    errors: dict[int, RecordError] = field(default_factory=dict)
    """Errors by index, for rows that could not be converted to a record. Their values are empty."""
    fraction_read: float | None = None
    """The fraction of the file read so far, for formats in which the file offset does not indicate it."""


def transcode_chunks(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Transcode `chunks` to UTF-8 with LF line endings and no BOM. Invalid bytes are kept to fail per row."""
    character_decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(character_decoder, translate=True)
    bom = "\ufeff"
    try:
        while True:
            data = next(chunks, b"")
            if text := decoder.decode(data, final=not data):
                yield text.removeprefix(bom).encode(errors="surrogateescape")
                bom = ""
            if not data:
                return
    except UnicodeError as error:
        raise CorruptFileError(f"the text is not valid {encoding}, so check --encoding: {error}") from None


def split_lines(chunks: Iterable[bytes], max_line_bytes: int) -> Iterator[list[bytes]]:
    """Split `chunks` into lines. One over `max_line_bytes` may be truncated, but still exceeds the limit."""
    partial_line = b""
    for chunk in chunks:
        lines = chunk.split(b"\n")
        lines[0] = partial_line + lines[0]
        partial_line = lines.pop()[: max_line_bytes + 1]
        if lines:
            yield lines
    if partial_line:
        yield [partial_line]


def read_line_records(chunks: Iterable[bytes], max_line_bytes: int) -> Iterator[RecordChunk]:
    """Yield one record per non-blank line."""
    first_line_number = 1
    for lines in split_lines(chunks, max_line_bytes):
        line_numbers = range(first_line_number, first_line_number + len(lines))
        first_line_number += len(lines)
        if all(map(bytes.strip, lines)):
            yield RecordChunk(lines, line_numbers)
        else:
            non_blank_numbers = [
                line_number for line_number, line in zip(line_numbers, lines, strict=True) if line.strip()
            ]
            yield RecordChunk(
                [lines[line_number - line_numbers.start] for line_number in non_blank_numbers],
                non_blank_numbers,
            )
