"""Locates records that are nested in a JSON document, such as a chat export, to suggest a jq command."""

import re
import shlex
from collections import Counter

from stream_trtd.decoding.json_parser import MAX_DEPTH
from stream_trtd.settings.input import InputSettings

_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[\[\]{}]', re.DOTALL)
_IDENTIFIER = re.compile(r'"[A-Za-z_]\w*"', re.ASCII)
_RECORD_KEYS = {"twitter-v1": "id_str", "mastodon": "content", "bluesky": "did"}
"""For each format, a key that its records have. Twitter v2 pages are read whole."""
_ARRAY = "[]"


def suggest_extraction(head: bytes, settings: InputSettings) -> str | None:
    """Return advice to extract the array that holds the records in `head`, or None if none is nested."""
    key = (
        settings.text_field.partition(".")[0]
        if settings.format == "json"
        else _RECORD_KEYS.get(settings.format)
    )
    paths_by_key = _count_object_paths(head.decode(errors="replace")) if key else {}
    paths = paths_by_key.get(f'"{key}"')
    if paths is None and settings.format == "json":  # The text field has another name, so count all keys.
        paths = sum(paths_by_key.values(), Counter())
        paths = Counter(dict(paths.most_common(1)))
    if not paths:
        return None
    path = min(paths, key=lambda path: (path.count(_ARRAY) if path else -1, -paths[path]))
    if _ARRAY not in path:
        return None
    command = f"jq -c {shlex.quote(jq_path := ''.join(path))} FILE"
    return f"the records are in the array {jq_path}: extract them with `{command}`"


def _count_object_paths(text: str) -> dict[str, Counter[tuple[str, ...]]]:
    """For each quoted key in the JSON prefix `text`, count the jq paths of the objects that have it."""
    paths_by_key: dict[str, Counter[tuple[str, ...]]] = {}
    stack: list[str] = []
    for match in _TOKEN.finditer(text):
        token, key = match[0], match[1]
        if token in "[{":
            stack.append(_ARRAY if token == "[" else "")
        elif token in "]}":
            del stack[-1:]
        elif match[2] and stack:
            paths_by_key.setdefault(key, Counter())[tuple(stack[:-1])] += 1
            stack[-1] = "." + (key[1:-1] if _IDENTIFIER.fullmatch(key) else key)
        if len(stack) > MAX_DEPTH:
            return {}
    return paths_by_key
