"""Deserialization of Avro record bodies."""

import io
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fastavro import schemaless_reader
from fastavro.read import LOGICAL_READERS
from fastavro.repository import AbstractSchemaRepository, SchemaRepositoryError
from fastavro.schema import load_schema

_ROOT = "$root"
_LENIENT_PREFIX = "stream-trtd-lenient-"


def _read_logical_value(reader_key: str, value: Any, *schemas: Any) -> Any:
    """Convert `value` with fastavro's reader `reader_key`. If that fails, keep it, but not as a number.

    An out-of-range time becomes text like "date(9999999)", so that it is never read in another unit.
    """
    try:
        return LOGICAL_READERS[reader_key](value, *schemas)
    except (ValueError, ArithmeticError):
        return f"{reader_key.partition('-')[2]}({value})" if isinstance(value, int) else value


def _use_lenient_logical_type(schema: dict[str, Any]) -> dict[str, Any]:
    """Rename the logical type of `schema` to a variant in which one invalid value does not fail the record.

    fastavro's reader table is global, so the variants are added under new names.
    """
    base_type, logical_type = schema.get("type"), schema.get("logicalType")
    if (reader_key := f"{base_type}-{logical_type}") in LOGICAL_READERS:
        schema["logicalType"] = lenient_type = f"{_LENIENT_PREFIX}{logical_type}"
        LOGICAL_READERS[f"{base_type}-{lenient_type}"] = partial(_read_logical_value, reader_key)
    return schema


class _InMemorySchemaRepository(AbstractSchemaRepository):
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._schemas = {
            name: json.loads(text, object_hook=_use_lenient_logical_type) for name, text in texts.items()
        }
        # A reference's name is arbitrary, but schemas refer to types by full name, so register both.
        for schema in list(self._schemas.values()):
            if isinstance(schema, dict) and (name := schema.get("name")):
                namespace = None if "." in name else schema.get("namespace")
                self._schemas.setdefault(f"{namespace}.{name}" if namespace else name, schema)

    def load(self, name: str) -> Any:
        if name not in self._schemas:
            raise SchemaRepositoryError(name)
        return self._schemas[name]


def build_avro_deserializer(schema_text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    schema = load_schema(_ROOT, repo=_InMemorySchemaRepository({**references, _ROOT: schema_text}))
    if schema == "bytes":  # Confluent's serializers write a bytes schema with no length prefix.
        return bytes

    def deserialize_body(body: bytes) -> Any:
        record = schemaless_reader(stream := io.BytesIO(body), schema, None)
        if stream.read(1):
            raise ValueError("trailing bytes after the Avro record")
        return record

    return deserialize_body
