"""Deserialization of Protobuf records from descriptors, without generated classes."""

# mypy: disable-error-code="import-untyped, import-not-found"

import base64
import io
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401  Loads the types that need no reference.
from confluent_kafka.schema_registry.common.serde import SchemaId
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict, SerializeToJsonError
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from stream_trtd.decoding.schema_registry.fields import replace_field
from stream_trtd.decoding.schema_registry.proto_compiler import compile_proto, find_imports

_ROOT = "$root"
_CONVERSION_ERRORS = (TypeError, ValueError, DecodeError, SerializeToJsonError)
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]*")


def build_protobuf_deserializer(
    schema_text: str, references: Mapping[str, str], text_field: str
) -> Callable[[bytes], Any]:
    """Build a deserializer that takes the whole record, because the header selects the message type.

    A `bytes` value at `text_field` is returned as bytes, and any other as base64.
    """
    pool = descriptor_pool.DescriptorPool()
    file = _add_file_descriptor(pool, _ROOT, {**references, _ROOT: schema_text}, {})
    descriptors = [
        pool.FindFileByName(_ROOT).message_types_by_name[message_type.name]
        for message_type in file.message_type
    ]
    convert_to_dict = partial(MessageToDict, preserving_proto_field_name=True, descriptor_pool=pool)
    has_bytes_text = cache(partial(_is_bytes_field, path=text_field))

    def deserialize_record(value: bytes) -> Any:
        header = SchemaId("PROTOBUF")
        body = header.from_bytes(io.BytesIO(value)).read()
        first_index, *nested_indices = header.message_indexes or [0]
        descriptor = descriptors[first_index]
        for index in nested_indices:
            descriptor = descriptor.nested_types[index]
        message = GetMessageClass(descriptor).FromString(body)
        try:
            record = convert_to_dict(message)
        except _CONVERSION_ERRORS:
            _clear_unconvertible_fields(message, convert_to_dict)
            record = convert_to_dict(message)
        _restore_empty_strings(record, descriptor)
        if has_bytes_text(descriptor):
            replace_field(record, text_field, base64.b64decode)
        return record

    return deserialize_record


def _add_file_descriptor(pool: Any, name: str, texts: Mapping[str, str], files: dict[str, Any]) -> Any:
    """Add the file descriptor `name` to `pool` and `files`, after its dependencies.

    An entry of `texts` is a base64 descriptor or .proto text. Other names must be built-in files.
    """
    if name in files:
        return files[name]
    text, file = texts.get(name), None
    if text is None:
        file = FileDescriptorProto.FromString(descriptor_pool.Default().FindFileByName(name).serialized_pb)
    elif _BASE64.fullmatch(text):
        file = FileDescriptorProto.FromString(base64.b64decode(text))
    for dependency in find_imports(text or "") if file is None else file.dependency:
        _add_file_descriptor(pool, dependency, texts, files)
    files[name] = file = compile_proto(text or "", files.values()) if file is None else file
    file.name = name
    pool.Add(file)
    return file


def _is_bytes_field(descriptor: Any, path: str) -> bool:
    """Return whether the dotted `path` in the message type `descriptor` is `bytes` or a `BytesValue`."""
    field = None
    for key in path.split("."):
        if descriptor and descriptor.GetOptions().map_entry:
            key = "value"
        elif key.isdecimal():
            continue
        if not descriptor or not (field := descriptor.fields_by_name.get(key)):
            return False
        descriptor = field.message_type
    if descriptor:
        return bool(descriptor.full_name == "google.protobuf.BytesValue")
    return field is not None and bool(field.type == field.TYPE_BYTES)


def _clear_unconvertible_fields(message: Any, convert_to_dict: Callable[[Any], Any]) -> None:
    """Clear the values in `message` that have no JSON form, such as an `Any` of an unknown type."""
    for field, value in message.ListFields():
        is_singular = isinstance(value, Message)
        if not field.message_type:
            continue
        for child in [value] if is_singular else value.values() if isinstance(value, Mapping) else value:
            if not isinstance(child, Message):
                continue
            if child.DESCRIPTOR.file.package != "google.protobuf":
                _clear_unconvertible_fields(child, convert_to_dict)
                continue
            try:
                convert_to_dict(child)
            except _CONVERSION_ERRORS:
                if is_singular and not field.is_extension:
                    message.ClearField(field.name)
                else:
                    child.Clear()


def _restore_empty_strings(record: Any, descriptor: Any) -> None:
    """Restore the empty strings that Protobuf omits. Other defaults stay absent: a time of 0 means unset."""
    for field in descriptor.fields if isinstance(record, dict) else ():
        if not field.has_presence and field.default_value in ("", b""):
            record.setdefault(field.name, "")
        elif field.has_presence and field.message_type and field.name in record:
            _restore_empty_strings(record[field.name], field.message_type)
