"""The `json` format, whose fields are addressed by dotted paths."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import msgspec

from stream_trtd.decoding.json_parser import parse_untyped_json
from stream_trtd.decoding.outcomes import FailureReason, Post, RecordError, SocialPost
from stream_trtd.decoding.timestamps import join_date_and_time
from stream_trtd.settings.input import InputSettings

_TYPE_DESCRIPTIONS = {
    dict: "an object",
    list: "an array",
    str: "text",
    bool: "true or false",
    type(None): "null",
}


def get_field(record: Any, path: str) -> Any:
    """Return the value at dotted `path`, or None. Keys may contain dots, and a number indexes an array."""
    while path:
        if isinstance(record, dict) and path in record:
            return record[path]
        key, _, path = path.partition(".")
        if isinstance(record, dict):
            record = record.get(key)
        elif isinstance(record, list) and key.isdecimal() and int(key) < len(record):
            record = record[int(key)]
        else:
            return None
        if not path:
            return record
    return None


def iter_field_paths(record: Any, depth: int = 3) -> Iterator[str]:
    """Yield the dotted paths of the fields of `record`, up to `depth` levels deep."""
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict) and value and depth > 1:
            yield from (f"{key}.{path}" for path in iter_field_paths(value, depth - 1))
        else:
            yield key


def get_field_as_string(record: Any, path: str, reason: FailureReason) -> str | None:
    """Return the string or number at `path` as a string. A number keeps its digits, minus a ".0" suffix."""
    value = get_field(record, path)
    if isinstance(value, msgspec.Raw):
        return bytes(value).decode().removesuffix(".0")
    if isinstance(value, dict | list | bool):
        raise RecordError(reason, f"{path!r} is {_describe_type(value)}, not text or a number")
    return None if value is None or value == "" else str(value)


def parse_json_record(value: bytes, settings: InputSettings) -> Post:
    record = parse_untyped_json(value)
    if not isinstance(record, dict):
        raise RecordError("wrong_type", f"the record is {_describe_type(record)}, not an object")
    text = get_field(record, settings.text_field)
    if text is None:
        raise RecordError("missing_text", f"no text in the field {settings.text_field!r}")
    if not isinstance(text, str):
        raise RecordError("wrong_type", f"{settings.text_field!r} is {_describe_type(text)}, not text")
    time = get_field(record, settings.time_field)
    if type(time) is not int:
        time = get_field_as_string(record, settings.time_field, "invalid_time")
    if settings.date_field:
        time = join_date_and_time(get_field_as_string(record, settings.date_field, "invalid_time"), time)
    post = SocialPost(text, get_field_as_string(record, settings.id_field, "invalid_id"), time)
    if settings.author_field:
        post.author = get_field_as_string(record, settings.author_field, "wrong_type")
    if settings.language_field:
        tags = get_field(record, settings.language_field)
        is_tag_list = isinstance(tags, list) and all(isinstance(tag, str) for tag in tags)
        post.language = (
            tags if is_tag_list else get_field_as_string(record, settings.language_field, "wrong_type")
        )
    return post


def build_flat_parser(settings: InputSettings) -> Callable[[bytes], Post] | None:
    """Build a msgspec-only parser for top-level fields, or return None if the field names do not allow one.

    Records that it rejects fall back to `parse_json_record`.
    """
    names = {"text": settings.text_field, "id": settings.id_field, "time": settings.time_field}
    optional_names = {"author": settings.author_field, "language": settings.language_field}
    names |= {field: name for field, name in optional_names.items() if name}
    are_top_level = all(
        name and name.isprintable() and not set(name) & set('."\\') for name in names.values()
    )
    if settings.date_field or not are_top_level or len(set(names.values())) < len(names):
        return None
    fields = [
        (field.name, field.type, field.default)
        for field in msgspec.structs.fields(SocialPost)
        if field.name in names
    ]
    # The other fields of `SocialPost` become class attributes, so that they are not read from the record.
    defaults = {
        field.name: field.default for field in msgspec.structs.fields(SocialPost) if field.name not in names
    }
    struct_type = msgspec.defstruct(
        "FlatPost", fields, bases=(Post,), namespace=defaults, rename=names, gc=False
    )
    return msgspec.json.Decoder(cast(type[Post], struct_type)).decode


def _describe_type(value: Any) -> str:
    return _TYPE_DESCRIPTIONS.get(type(value), "a number")
