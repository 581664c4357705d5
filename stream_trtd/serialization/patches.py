"""Patches, which encode a value as its difference from an earlier version."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import zstandard

from stream_trtd.serialization.codec import compress_bytes

_Value = TypeVar("_Value")
_PATCH_LEVEL = 5
"""The lowest zstd level that finds the matches in a dictionary of several hundred kilobytes."""


class PatchCodec(Protocol[_Value]):
    """Values are immutable. Decoding corrupt data raises an error that `wrap_decode_errors` handles."""

    def encode_value(self, value: _Value) -> bytes: ...

    def decode_value(self, encoded: bytes) -> _Value: ...

    def create_patch(self, previous: _Value, value: _Value) -> bytes: ...

    def apply_patches(self, previous: _Value, patches: Sequence[bytes]) -> _Value: ...


class FrameCodec:
    """A value is a zstd frame. A patch is a frame whose dictionary is the previous value's content."""

    def encode_value(self, value: bytes) -> bytes:
        return value

    def decode_value(self, encoded: bytes) -> bytes:
        return encoded

    def create_patch(self, previous: bytes, value: bytes) -> bytes:
        dictionary = _build_dictionary(zstandard.decompress(previous))
        compressor = zstandard.ZstdCompressor(_PATCH_LEVEL, dictionary, write_checksum=True)
        return compressor.compress(zstandard.decompress(value))

    def apply_patches(self, previous: bytes, patches: Sequence[bytes]) -> bytes:
        content = zstandard.decompress(previous)
        for patch in patches:
            content = zstandard.ZstdDecompressor(_build_dictionary(content)).decompress(patch)
        return compress_bytes(content)


def _build_dictionary(content: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(content, zstandard.DICT_TYPE_RAWCONTENT)
