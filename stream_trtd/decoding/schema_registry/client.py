"""Schema Registry client that distinguishes a missing schema from an unavailable registry."""

import ssl
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_trtd.decoding.outcomes import RegistryUnavailableError
from stream_trtd.errors import SettingError
from stream_trtd.settings.input import RegistrySettings

_TIMEOUT_SECONDS = 4
_NOT_FOUND_CODES = (40401, 40402, 40403)
"""Error codes for a missing subject, version and schema. A plain HTTP 404 may come from a proxy."""
_AUTH_FAILURE_STATUSES = (401, 403)

_ResponseT = TypeVar("_ResponseT")


class SchemaNotFoundError(Exception):
    """The registry reports that a schema does not exist. A lagging replica does so for a new schema."""


class RegistryClient:
    def __init__(self, settings: RegistrySettings) -> None:
        self._url = settings.schema_registry_url
        default_paths = ssl.get_default_verify_paths()
        user, key_file = settings.schema_registry_username, settings.schema_registry_key_file
        options = {
            "url": self._url,
            "timeout": _TIMEOUT_SECONDS / len(settings.parse_urls()),
            "max.retries": 0,  # The caller retries, and must keep its group membership in the meantime.
            "basic.auth.user.info": user and f"{user}:{settings.schema_registry_password}",
            "ssl.ca.location": settings.schema_registry_ca_file
            or default_paths.cafile
            or default_paths.capath,
            "ssl.certificate.location": settings.schema_registry_cert_file,
            "ssl.key.location": key_file,
            # Without a password, even an empty one, OpenSSL would prompt on the terminal.
            "ssl.key.password": key_file and (settings.schema_registry_key_password or ""),
        }
        try:
            self._client = SchemaRegistryClient(
                {name: value for name, value in options.items() if value is not None}
            )
        except OSError as error:
            setting_names = "schema_registry_ca_file, _cert_file, _key_file or _key_password"
            raise SettingError(f"cannot load {setting_names}: {error.strerror}") from None

    def check_connectivity(self) -> None:
        self._send_request(self._client.get_schema_types)

    def fetch_schema(self, schema_id: int, schema_format: str | None = None) -> Schema:
        # The client's cache would retain an invalid response, and its key ignores the `fmt` argument.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        schema = self._send_request(lambda: self._client.get_schema(schema_id, fmt=schema_format))
        if not schema.schema_str:
            raise self._build_unavailable_error(f"the response for schema {schema_id} is empty")
        if schema.schema_type == "PROTOBUF" and schema_format is None:  # A descriptor needs no compiling.
            return self.fetch_schema(schema_id, "serialized")
        return schema

    def fetch_references(self, schema: Schema) -> dict[str, str]:
        """Fetch the text of every schema that `schema` references, transitively, keyed by reference name."""
        schema_format = "serialized" if schema.schema_type == "PROTOBUF" else None
        schema_texts: dict[str, str] = {}
        pending_references = list(schema.references or ())
        for reference in pending_references:
            if reference.name not in schema_texts:
                referenced_schema = self._send_request(
                    partial(
                        self._client.get_version,
                        reference.subject or "",
                        reference.version or "latest",
                        True,
                        schema_format,
                    )
                ).schema
                schema_texts[reference.name or ""] = referenced_schema.schema_str or ""
                pending_references += referenced_schema.references or ()
        return schema_texts

    def _send_request(self, request: Callable[[], _ResponseT]) -> _ResponseT:
        try:
            return request()
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND_CODES:
                raise SchemaNotFoundError(
                    "the schema or one of its references is not in the registry"
                ) from None
            cause = f"it returned HTTP {error.http_status_code}"
            if error.http_status_code in _AUTH_FAILURE_STATUSES:
                cause += ": check schema_registry_username, its password and its permissions"
        except Exception as error:  # An HTTP client error, or any error from parsing a non-registry response.
            cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise self._build_unavailable_error(cause)

    def _build_unavailable_error(self, cause: str) -> RegistryUnavailableError:
        return RegistryUnavailableError(f"the Schema Registry at {self._url} is not available: {cause}")
