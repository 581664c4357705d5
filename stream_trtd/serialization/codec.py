"""Serialization to and from zstd-compressed MessagePack."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import msgspec
import numpy as np
import zstandard

from stream_trtd.errors import StateError
from stream_trtd.numeric.arrays import Ints

_Decoded = TypeVar("_Decoded")


def compress_bytes(encoded: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(encoded)


def serialize(value: object) -> bytes:
    return compress_bytes(msgspec.msgpack.encode(value))


def deserialize(serialized: bytes, value_type: type[_Decoded]) -> _Decoded:
    return msgspec.msgpack.decode(zstandard.decompress(serialized), type=value_type)


def read_part(parts: Mapping[str, bytes], key: str, value_type: type[_Decoded]) -> _Decoded:
    require_valid(key in parts, f"snapshot part {key} is missing")
    return deserialize(parts[key], value_type)


def pack_ints(values: Ints, width: int = 8) -> bytes:
    """Encode `values` as `width` byte planes, low byte first, which compresses better than whole integers."""
    return values.astype(f"<i{width}").view(np.uint8).reshape(-1, width).T.tobytes()


def unpack_ints(serialized: bytes, width: int = 8) -> Ints:
    planes = np.frombuffer(serialized, np.uint8).reshape(width, -1)
    return planes.T.copy().view(f"<i{width}").ravel().astype(f"i{width}")


@contextmanager
def wrap_decode_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, zstandard.ZstdError, ValueError, IndexError) as error:
        raise StateError(f"{subject} is damaged: {error}") from error


def require_valid(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)
