"""Decompression of input files. The compression is detected from the magic bytes, not the file name."""

import bz2
import gzip
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, NamedTuple, cast

import zstandard

from stream_trtd.decoding.format_guard import format_names
from stream_trtd.errors import UserError
from stream_trtd.files.lines import CorruptFileError
from stream_trtd.files.os_errors import attribute_errors_to_temporary_file, close_quietly

_CHUNK_BYTES = 1 << 18
_ZSTD_READ_BYTES = 1 << 10
"""Small, because zstandard returns a block's whole output at once, up to 32,768 times its size."""
_ZSTD_WINDOW_BYTES = 1 << 31
"""The window size of large dumps compressed with `--long=31`."""

_COMPRESSION_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "Zstandard": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_EXPORT_HINT = "export it as CSV, JSON Lines or Parquet"
_UNSUPPORTED_SIGNATURES = {
    "a tar archive: extract it, or pipe in one member with tar -xOf": rb".{257}ustar[\0 ][0 ]",
    "a 7z archive: extract it": rb"7z\xbc\xaf\x27\x1c",
    "a RAR archive: extract it": rb"Rar!\x1a\x07",
    "LZ4 data: decompress it": rb"\x04\x22\x4d\x18",
    "Snappy data: decompress it": rb"\xff\x06\0\0sNaPpY|\x82SNAPPY",
    "compressed twice: decompress it once": b"|".join(_COMPRESSION_SIGNATURES.values()),
    f"an Excel or other Office file: {_EXPORT_HINT}": rb"\xd0\xcf\x11\xe0",
    f"an Avro container file: {_EXPORT_HINT}": rb"Obj\x01",
    f"an Arrow or Feather file: {_EXPORT_HINT}": rb"ARROW1\0|FEA1\0",
    f"an ORC file: {_EXPORT_HINT}": rb"ORC.{0,20}\0",
    f"an SQLite database: {_EXPORT_HINT}": rb"SQLite format 3\0",
    f"a Python pickle: {_EXPORT_HINT}": rb"\x80[\x02-\x05]",
    f"XML or HTML: {_EXPORT_HINT}": rb"(\xef\xbb\xbf)?\s*<(\?xml |(?i:!doctype html))",
    "a PDF, which contains no records": rb"%PDF-\d",
}
_SPREADSHEET_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_PARQUET_SIGNATURE = b"PAR1\x15"


class FileContent(NamedTuple):
    name: str
    """The file name without its compression suffix."""
    chunks: Iterator[bytes]
    is_parquet: bool
    was_compressed: bool


@contextmanager
def open_decompressed(file: io.BufferedReader, path: str) -> Iterator[FileContent]:
    compression = _match_signature(_COMPRESSION_SIGNATURES, file.peek(1))
    if compression != "zip":
        chunks = (
            _iter_checked_chunks(_DECOMPRESSORS[compression](file), compression)
            if compression
            else _iter_chunks(file)
        )
        yield _inspect_content(re.sub(r"(?i)\.(gz|zstd?|bz2|xz)$", "", path), chunks, bool(compression))
        return
    with open_seekable(file, _iter_chunks(file)) as seekable_file:
        with _wrap_decompression_errors("zip"):
            archive = zipfile.ZipFile(seekable_file)
            member = archive.open(_get_single_member(archive))
        with archive, member:
            yield _inspect_content(
                member.name, _iter_checked_chunks(_iter_chunks(member), "zip"), was_compressed=True
            )


@contextmanager
def open_seekable(file: IO[bytes] | None, chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """Yield `file` if seekable, else a temporary copy of `chunks`, for formats with a trailing index."""
    if file is not None and file.seekable():
        yield file
        return
    with close_quietly(tempfile.TemporaryFile()) as copy:
        with attribute_errors_to_temporary_file():
            copy.writelines(chunks)
            copy.flush()
        yield copy


def _inspect_content(name: str, chunks: Iterator[bytes], was_compressed: bool) -> FileContent:
    first_chunk = next(chunks, b"")
    if description := _match_signature(_UNSUPPORTED_SIGNATURES, first_chunk):
        raise UserError(f"the file is {description}")
    return FileContent(
        name, chain([first_chunk], chunks), first_chunk.startswith(_PARQUET_SIGNATURE), was_compressed
    )


def _match_signature(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, head, re.DOTALL)), None)


def _get_single_member(archive: zipfile.ZipFile) -> str:
    if _SPREADSHEET_MEMBERS & set(archive.namelist()):
        raise UserError(f"the file is an Excel or OpenDocument file: {_EXPORT_HINT}")
    # Ignore directories and the metadata files that macOS adds to every archive.
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$|\.DS_Store$", name)]
    if len(names) != 1:
        contents_text = f"{len(names)} files ({format_names(names)})" if names else "no file"
        raise UserError(
            f"the file is a zip archive of {contents_text}: pass one file, or pipe it in with unzip -p"
        )
    if archive.getinfo(names[0]).flag_bits & 1:
        raise UserError("the file is an encrypted zip archive: extract it")
    return names[0]


def _iter_chunks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """Iterate over chunks of `stream` as soon as bytes are available, because a pipe may be a live stream."""
    return iter(partial(cast(io.BufferedIOBase, stream).read1, _CHUNK_BYTES), b"")


def _iter_zstd_chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """Decompress `file` frame by frame, because zstandard's stream reader does not detect truncation."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW_BYTES)
    frame = decompressor.decompressobj()
    for compressed_block in iter(partial(file.read1, _ZSTD_READ_BYTES), b""):
        while compressed_block:
            if frame.eof:
                frame = decompressor.decompressobj()
            data = frame.decompress(compressed_block)
            yield from (data[offset : offset + _CHUNK_BYTES] for offset in range(0, len(data), _CHUNK_BYTES))
            compressed_block = frame.unused_data
    if not frame.eof:
        raise EOFError("unexpected end of file inside a frame")


_DECOMPRESSORS: dict[str, Callable[[io.BufferedReader], Iterator[bytes]]] = {
    "gzip": lambda file: _iter_chunks(gzip.GzipFile(fileobj=file)),
    "Zstandard": _iter_zstd_chunks,
    "bzip2": lambda file: _iter_chunks(bz2.BZ2File(file)),
    "xz": lambda file: _iter_chunks(lzma.LZMAFile(file)),  # noqa: SIM115  Its only resource is `file`.
}


def _iter_checked_chunks(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    with _wrap_decompression_errors(compression):
        yield from chunks


@contextmanager
def _wrap_decompression_errors(compression: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise UserError(f"unsupported {compression} variant, so decompress the file first: {error}") from None
    except (
        OSError,
        EOFError,
        ValueError,
        zlib.error,
        lzma.LZMAError,
        zstandard.ZstdError,
        zipfile.BadZipFile,
    ) as error:
        raise CorruptFileError(f"the {compression} data is corrupt or truncated: {error}") from None
