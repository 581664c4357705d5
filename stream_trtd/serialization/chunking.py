"""Splits values into chunks below Kafka's record size limit, each with a format version and a checksum."""

import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from stream_trtd.errors import StateError

FORMAT_VERSION = 3
CHUNK_BYTES = 512 << 10
RESET_REMEDY = "reinitialize the state with `stream-trtd reset`, which never reuses a cluster id"
_MAGIC = b"TRTD"
# Every future format must start with the magic bytes and its version, so that this release can detect it.
_PREFIX = struct.Struct(">4sH")
_CHUNK_HEADER = struct.Struct(">III")
RECORD_BYTES = _PREFIX.size + _CHUNK_HEADER.size + CHUNK_BYTES
"""Size of each of a value's records except the last."""


class NewerFormatError(StateError):
    def __init__(self, format_version: int) -> None:
        super().__init__(
            f"the stored state has format {format_version}, "
            f"and this release reads formats up to {FORMAT_VERSION}: "
            f"run the newer release, or {RESET_REMEDY}"
        )
        self.format_version = format_version


class CorruptDataError(StateError):
    """Stored bytes are missing, malformed or fail their checksum."""


class ValueChunk(NamedTuple):
    chunk_index: int
    chunk_count: int
    checksum: int
    """CRC-32 of the complete value."""
    body: bytes
    format_version: int

    @classmethod
    def from_record(cls, record: bytes) -> "ValueChunk":
        if len(record) < _PREFIX.size or not record.startswith(_MAGIC):
            raise CorruptDataError(
                f"a record does not start with the magic bytes {_MAGIC!r} and a format version"
            )
        _, version = _PREFIX.unpack_from(record)
        if version > FORMAT_VERSION:
            raise NewerFormatError(version)
        start = _PREFIX.size + _CHUNK_HEADER.size
        if version < 1 or len(record) < start:
            raise CorruptDataError(
                f"invalid chunk header: format version {version}, record size {len(record)}"
            )
        chunk_index, chunk_count, checksum = _CHUNK_HEADER.unpack_from(record, _PREFIX.size)
        return cls(chunk_index, chunk_count, checksum, record[start:], version)


def split_into_chunks(value: bytes) -> list[bytes]:
    starts = range(0, max(len(value), 1), CHUNK_BYTES)
    prefix, checksum = _PREFIX.pack(_MAGIC, FORMAT_VERSION), zlib.crc32(value)
    return [
        prefix + _CHUNK_HEADER.pack(chunk_index, len(starts), checksum) + value[start : start + CHUNK_BYTES]
        for chunk_index, start in enumerate(starts)
    ]


def join_chunks(chunks: Mapping[int, ValueChunk]) -> bytes:
    """Reassemble the value that chunk 0 describes. Extra chunks from a longer, earlier value are ignored."""
    if 0 not in chunks or any(chunk_index not in chunks for chunk_index in range(chunks[0].chunk_count)):
        raise CorruptDataError(f"a chunk is missing: found only chunk indices {sorted(chunks)}")
    value = b"".join(chunks[chunk_index].body for chunk_index in range(chunks[0].chunk_count))
    if zlib.crc32(value) != chunks[0].checksum:
        raise CorruptDataError(
            f"the CRC-32 checksum does not match the stored value {chunks[0].checksum:#010x}"
        )
    return value
