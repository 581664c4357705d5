"""In-place conversion of one field of a deserialized record."""

from collections.abc import Callable
from typing import Any

from stream_trtd.decoding.formats.json_fields import get_field


def replace_field(record: Any, path: str, convert: Callable[[Any], Any]) -> None:
    """Replace the value at dotted `path` in `record` with `convert(value)`, unless it is null or missing."""
    parent_path, _, key = path.rpartition(".")
    parent = get_field(record, parent_path) if parent_path else record
    if (value := get_field(parent, key)) is not None:
        parent[int(key) if isinstance(parent, list) else key] = convert(value)
