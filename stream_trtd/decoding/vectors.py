"""Parsing of precomputed vectors in records."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import numpy as np

from stream_trtd.decoding.formats.json_fields import get_field
from stream_trtd.decoding.json_parser import parse_json
from stream_trtd.decoding.outcomes import RecordError
from stream_trtd.numeric.arrays import Floats
from stream_trtd.settings.input import MAX_VECTOR_LENGTH

_decode_record = msgspec.json.Decoder(float_hook=float).decode
_decode_numbers = msgspec.json.Decoder(list[float]).decode


def parse_vector(value: bytes, path: str) -> Floats:
    """Parse the array at `path` in the JSON `value`. It may be a JSON string, as in a CSV cell."""
    field_value = get_field(parse_json(value, _decode_record), path)
    if field_value is None or field_value == "":
        raise RecordError("invalid_vector", f"no vector in the field {path!r}")
    with suppress(msgspec.DecodeError), np.errstate(over="ignore"):
        numbers = (
            _decode_numbers(field_value)
            if isinstance(field_value, str)
            else msgspec.convert(field_value, list[float])
        )
        if not 0 < len(numbers) <= MAX_VECTOR_LENGTH:
            cause = f"the vector has a length of {len(numbers)}, not 1 to {MAX_VECTOR_LENGTH}"
            raise RecordError("invalid_vector", cause)
        if np.isfinite(vector := np.array(numbers, np.float32)).all():
            return vector
    raise RecordError("invalid_vector", f"{path!r} is not a JSON array of finite numbers")


def find_most_common_length(vectors: Iterable[Floats], min_margin: int) -> int | None:
    """Return the most common length if it leads by `min_margin` vectors, else None. The longer wins a tie."""
    ranked_lengths = sorted(
        ((count, length) for length, count in Counter(map(len, vectors)).items()), reverse=True
    )
    (top_count, length), (second_count, _), *_ = [*ranked_lengths, (0, 0), (0, 0)]
    return length if top_count and top_count - second_count >= min_margin else None
