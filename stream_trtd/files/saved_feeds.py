"""Readers for saved API feeds whose lines do not map one-to-one to records."""

import re
from collections.abc import Iterable, Iterator

from stream_trtd.decoding.formats.twitter_v2 import split_page
from stream_trtd.files.lines import RecordChunk

PAGE_SIZE_FACTOR = 32
"""A page's size limit, in multiples of `max_record_bytes`. 500 expanded tweets are several megabytes."""

_IGNORED_SSE_LINE = re.compile(rb"(id|retry)?:")


def split_pages(chunks: Iterable[RecordChunk]) -> Iterator[RecordChunk]:
    """Split Twitter v2 pages into one record per tweet, each with the line number of its page."""
    for chunk in chunks:
        pages = list(map(split_page, chunk.values))
        line_numbers = [
            line_number for line_number, page in zip(chunk.line_numbers, pages, strict=True) for _ in page
        ]
        yield RecordChunk([value for page in pages for value in page], line_numbers)


def join_events(chunks: Iterable[RecordChunk]) -> Iterator[RecordChunk]:
    """Join each server-sent `data` line to the preceding `event` line, and drop heartbeats."""
    event = b""
    for chunk in chunks:
        values, line_numbers = [], []
        for value, line_number in zip(chunk.values, chunk.line_numbers, strict=True):
            if value.startswith(b"event:"):
                event = value + b"\n"
            elif not _IGNORED_SSE_LINE.match(value):
                values.append(event + value if value.startswith(b"data:") else value)
                line_numbers.append(line_number)
                event = b""
        yield RecordChunk(values, line_numbers)
