"""Conversion to JSON of Confluent's wire format: a zero byte, a four-byte schema id, and the body."""

import math
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from stream_trtd.decoding.json_parser import decode_utf8, encode_record
from stream_trtd.decoding.outcomes import RecordError, RegistryUnavailableError
from stream_trtd.decoding.schema_registry.avro import build_avro_deserializer
from stream_trtd.decoding.schema_registry.client import RegistryClient, SchemaNotFoundError
from stream_trtd.decoding.schema_registry.fields import replace_field
from stream_trtd.decoding.schema_registry.protobuf import build_protobuf_deserializer

_HEADER_BYTES = 5
_MAX_CACHED_SCHEMAS = 1000
_NEGATIVE_CACHE_SECONDS = 10
"""How long a failed schema lookup is cached, to avoid one request per record."""
_HOLD_SECONDS = 20
"""How long records wait for a schema that the registry reports as missing, before they fail."""
_MAX_EXPIRED_HOLDS, _HOLD_BUDGET_SECONDS = 3, 600
"""Limits the holds that expire per period, so that corrupt records with random ids cannot stall the input."""


class RegistryDeserializer:
    def __init__(self, registry: RegistryClient, text_field: str) -> None:
        self.registry, self._text_field = registry, text_field
        self._hold_deadlines: dict[int, float] = {}
        self._expired_hold_times: deque[float] = deque(maxlen=_MAX_EXPIRED_HOLDS)
        self._deserializers: dict[int, Callable[[bytes], Any]] = {}
        self._failed_lookups: dict[int, tuple[float, str]] = {}

    def convert_to_json(self, value: bytes) -> bytes:
        """Convert `value` to JSON. A record with no header is returned as is, so a topic may mix both."""
        if len(value) < _HEADER_BYTES or value[0]:
            return value
        schema_id = int.from_bytes(value[1:_HEADER_BYTES])
        deserialize = self._deserializers.get(schema_id) or self._load_deserializer(schema_id)
        try:
            record = deserialize(value)
            if isinstance(record, str):
                return record.encode()
            if isinstance(record, bytes):
                return record
            replace_field(record, self._text_field, _decode_text)
            return encode_record(record)
        except RecordError:
            raise
        except Exception as error:  # A corrupt body can raise any type, and the message may quote the text.
            cause = f"the record does not match schema {schema_id} ({type(error).__name__})"
            raise RecordError("schema_mismatch", cause) from None

    def _load_deserializer(self, schema_id: int) -> Callable[[bytes], Any]:
        if len(self._deserializers) + len(self._failed_lookups) >= _MAX_CACHED_SCHEMAS:
            self._deserializers, self._failed_lookups, self._hold_deadlines = {}, {}, {}
        retry_time, cause = self._failed_lookups.get(schema_id, (-math.inf, ""))
        if monotonic() >= retry_time:
            try:
                return self._deserializers.setdefault(schema_id, self._build_deserializer(schema_id))
            except RegistryUnavailableError:
                self._hold_deadlines.pop(schema_id, None)  # An outage does not count towards the hold.
                raise
            except Exception as error:  # Each library raises its own exception types for an invalid schema.
                cause = f"cannot load schema {schema_id}: {str(error)[:200]}"
                if isinstance(error, SchemaNotFoundError) and self._should_hold(schema_id):
                    raise RegistryUnavailableError(
                        f"{cause}; retrying for {_HOLD_SECONDS} s, in case a replica lags"
                    ) from None
                self._failed_lookups[schema_id] = monotonic() + _NEGATIVE_CACHE_SECONDS, cause
        raise RecordError("no_schema", cause)

    def _should_hold(self, schema_id: int) -> bool:
        """Return whether the lookup of `schema_id`, which was not found, should be retried."""
        now = monotonic()
        if schema_id in self._failed_lookups:
            return False
        if schema_id not in self._hold_deadlines:
            expired_times = self._expired_hold_times
            if len(expired_times) == _MAX_EXPIRED_HOLDS and now - expired_times[0] < _HOLD_BUDGET_SECONDS:
                return False
            self._hold_deadlines[schema_id] = now + _HOLD_SECONDS
        if now < self._hold_deadlines[schema_id]:
            return True
        self._expired_hold_times.append(now)
        return False

    def _build_deserializer(self, schema_id: int) -> Callable[[bytes], Any]:
        schema = self.registry.fetch_schema(schema_id)
        if schema.schema_type == "JSON":
            return lambda value: value[_HEADER_BYTES:]
        schema_text, references = schema.schema_str or "", self.registry.fetch_references(schema)
        if schema.schema_type == "PROTOBUF":
            return build_protobuf_deserializer(schema_text, references, self._text_field)
        deserialize = build_avro_deserializer(schema_text, references)
        return lambda value: deserialize(value[_HEADER_BYTES:])


def _decode_text(value: Any) -> Any:
    """Decode a `bytes` text as UTF-8. JSON encoding would turn it into base64."""
    return decode_utf8(value) if isinstance(value, bytes) else value
