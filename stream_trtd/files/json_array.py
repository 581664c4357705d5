"""Reader for a file that is one JSON array. The whole file is loaded into memory."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from stream_trtd.decoding.json_parser import MAX_DEPTH, repair_json
from stream_trtd.files.lines import CorruptFileError, RecordChunk

_RECORDS_PER_CHUNK = 2000
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def read_array_records(chunks: Iterable[bytes]) -> Iterator[RecordChunk]:
    data, elements = _parse_array(b"".join(chunks))
    offset, line = data.index(b"[") + 1, 1 + data.count(b"\n", 0, data.index(b"["))
    for start in range(0, len(elements), _RECORDS_PER_CHUNK):
        values = list(map(bytes, elements[start : start + _RECORDS_PER_CHUNK]))
        line_numbers = []
        for value in values:
            # Only whitespace and a comma separate elements, so searching for the first byte finds the next.
            element_offset = data.index(value[0], offset)
            line_numbers.append(line + data.count(b"\n", offset, element_offset))
            offset, line = element_offset + len(value), line_numbers[-1] + value.count(b"\n")
        yield RecordChunk(values, line_numbers)


def _parse_array(data: bytes) -> tuple[bytes, list[msgspec.Raw]]:
    try:
        try:
            return data, _split_array(data)
        except msgspec.DecodeError:
            data = repair_json(data)
            return data, _split_array(data)
    except RecursionError:
        raise CorruptFileError(f"the JSON array is nested more than {MAX_DEPTH} levels deep") from None
    except msgspec.DecodeError as error:
        offset_match = re.search(r"\(byte (\d+)\)", str(error))
        line = 1 + data.count(b"\n", 0, int(offset_match[1]) if offset_match else len(data.rstrip()))
        raise CorruptFileError(f"the JSON array is invalid at line {line}: {error}") from None
