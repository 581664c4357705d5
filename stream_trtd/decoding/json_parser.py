"""JSON parsing of one record, with a depth limit and a RecordError for each kind of failure."""

import codecs
import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from stream_trtd.decoding.outcomes import RecordError

MAX_DEPTH = 200
MAX_UNCHECKED_BYTES = 2 * MAX_DEPTH
"""Valid JSON of at most this many bytes cannot exceed MAX_DEPTH."""

_Parsed = TypeVar("_Parsed")

_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_ALL_BUT_BRACKETS = re.compile(_STRING + rb'|[^"\[\]{}]++', re.DOTALL)
_STRING_OR_NAN = re.compile(b"(" + _STRING + rb")|NaN|-?Infinity", re.DOTALL)
_VALID_ESCAPE_OR_LONE_SURROGATE = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)
_DEPTH_DELTA = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))

# Floats are kept as raw text, so that a copied field loses no digits.
_decode_untyped = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
encode_record = msgspec.json.Encoder(enc_hook=str).encode
"""Encodes a Parquet, Avro or Protobuf record as JSON."""


def parse_untyped_json(value: bytes) -> Any:
    """Parse `value` into dicts and lists. A number with a fraction or an exponent becomes a msgspec.Raw."""
    return parse_json(value, _decode_untyped)


def parse_json(value: bytes, decode: Callable[[bytes], _Parsed]) -> _Parsed:
    if is_too_deep(value):
        raise RecordError("too_deep", f"the JSON is nested more than {MAX_DEPTH} levels deep")
    try:
        try:
            return decode(value)
        except msgspec.DecodeError:
            return decode(repair_json(value))
    except msgspec.ValidationError as error:
        raise RecordError("wrong_type", str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        decode_utf8(value)
        raise RecordError("invalid_json", f"not valid JSON: {error}") from None


def decode_utf8(value: bytes) -> str:
    try:
        return value.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise RecordError("invalid_utf8", f"not valid UTF-8 (byte {error.start})") from None


def repair_json(value: bytes) -> bytes:
    """Repair common JSON violations in `value`: a BOM, unpaired surrogate escapes, NaN and Infinity."""
    value = value.removeprefix(codecs.BOM_UTF8)
    value = _VALID_ESCAPE_OR_LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", value)
    if b"NaN" in value or b"Infinity" in value:
        value = _STRING_OR_NAN.sub(lambda match: match[1] or b"null", value)
    return value


def is_too_deep(value: bytes) -> bool:
    if len(value) <= MAX_UNCHECKED_BYTES or value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    depths = accumulate(map(_DEPTH_DELTA.__getitem__, _ALL_BUT_BRACKETS.sub(b"", value)))
    return any(depth > MAX_DEPTH for depth in depths)
