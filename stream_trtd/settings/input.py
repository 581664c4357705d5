"""Settings of record decoding and input files."""

import re
from dataclasses import dataclass
from typing import Literal

from stream_trtd.errors import SettingError
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.settings.base import Section, define_setting
from stream_trtd.settings.clustering import VectorSettings

WHOLE_INPUT = "*"
MAX_VECTOR_LENGTH = 4096
OLD_MESSAGE_AGE_MS = DAY_MS
"""A message that was written longer than this before it arrived is flagged as old."""

_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*")
_YEAR_DIRECTIVES = frozenset({"%Y", "%y", "%G", "%c", "%x"})
_REGISTRY_PREFIX = "schema_registry_"
_REGISTRY_URL = re.compile(r"https?://(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?(/[^\s@?#]*)?")
_REGISTRY_REQUIRED_SETTINGS = {
    "username": "password",
    "password": "username",
    "cert_file": "key_file",
    "key_file": "cert_file",
    "key_password": "key_file",
}


@dataclass(frozen=True)
class InputSettings(VectorSettings):
    """Input"""

    format: Literal["json", "text", "twitter-v1", "twitter-v2", "bluesky", "mastodon"] = define_setting(
        "json", "payload format of the records"
    )
    text_field: str = define_setting("text", "dotted path, or column, of the text in the json format")
    id_field: str = define_setting("id", "dotted path, or column, of the id in the json format")
    time_field: str = define_setting("time", "dotted path, or column, of the time in the json format")
    date_field: str | None = define_setting(
        None, "dotted path, or column, of the date, if `time_field` has only the time of day"
    )
    time_format: str | None = define_setting(
        None, "strptime pattern of the times, such as `%d/%m/%Y %H:%M`; or `spreadsheet`, or `epoch`"
    )
    author_field: str | None = define_setting(
        None, "dotted path, or column, of the author in the json format"
    )
    language_field: str | None = define_setting(
        None, "dotted path, or column, of the language tag in the json format"
    )
    languages: tuple[str, ...] = define_setting(
        (), "skip posts in other languages; `en` matches `en-GB`, and `und` matches posts with no tag"
    )
    exclude_authors: tuple[str, ...] = define_setting((), "skip posts by these account ids or user names")
    vector_length: int | None = define_setting(
        None,
        "length of the vectors in `vector_field`; by default the most common length",
        low=1,
        high=MAX_VECTOR_LENGTH,
    )
    copy_fields: tuple[str, ...] = define_setting(
        (), "input fields to copy into each label; `*` copies them all"
    )
    max_record_bytes: int = define_setting(
        1_000_000, "size above which a record is rejected", low=100, high=1e9
    )
    wrong_format_after: int = define_setting(
        200, "stop if this many first records all fail; 0 never stops", low=0
    )

    @property
    def is_social_format(self) -> bool:
        """Whether the format defines its own author, language tag and links."""
        return self.format not in ("json", "text")

    def validate_fields(self) -> None:
        self._validate_filters()
        if not self.text_field:
            raise SettingError("text_field must not be empty")
        self._validate_times()
        if self.format == "text" and set(self.copy_fields) - {WHOLE_INPUT}:
            raise SettingError("copy_fields can only be * in the text format, which has no fields")
        if self.vector_field == "" or (self.vector_field and self.format == "text"):
            raise SettingError("vector_field must name a field, in a format that has fields")
        if self.vector_length and not self.vector_field:
            raise SettingError("vector_length needs vector_field")
        if self.format != "json":
            for name in (
                "text_field",
                "id_field",
                "time_field",
                "date_field",
                "author_field",
                "language_field",
            ):
                if getattr(self, name) != getattr(InputSettings, name):
                    raise SettingError(f"{name} applies only to the json format, not to {self.format}")

    def _validate_times(self) -> None:
        if self.date_field == self.time_field:
            raise SettingError("date_field must differ from time_field, which may hold a date alone")
        if (pattern := self.time_format) is None or pattern in ("spreadsheet", "epoch"):
            return
        if "%" not in pattern:
            raise SettingError(f"time_format must be a pattern such as %d/%m/%Y, not {pattern!r}")
        if not _YEAR_DIRECTIVES.intersection(re.findall("%.", pattern)):
            raise SettingError(
                f"time_format {pattern!r} has no date with a year. If the date is in another field, set "
                "date_field: a pattern then covers the date, a space and the time, as in '%d/%m/%Y %H:%M'. "
                "To use no times, set time_field to ''"
            )

    def _validate_filters(self) -> None:
        for name, field_name in (("languages", "language_field"), ("exclude_authors", "author_field")):
            if getattr(self, name) and not self.is_social_format and not getattr(self, field_name):
                raise SettingError(f"{name} needs {field_name}, or a Twitter, Bluesky or Mastodon format")
        for tag in self.languages:
            if not _LANGUAGE_TAG.fullmatch(tag):
                raise SettingError(f"languages must be language tags such as en or pt-BR, not {tag!r}")


@dataclass(frozen=True)
class RegistrySettings(Section):
    """Schema Registry"""

    schema_registry_url: str | None = define_setting(
        None, "registry of Avro, Protobuf and JSON Schema records; needs stream-trtd[registry]"
    )
    schema_registry_username: str | None = define_setting(None, "username, or API key, for the registry")
    schema_registry_password: str | None = define_setting(None, "password, or API secret", secret=True)
    schema_registry_ca_file: str | None = define_setting(
        None, "PEM CA certificates to trust; by default the system's"
    )
    schema_registry_cert_file: str | None = define_setting(None, "PEM client certificate, for mutual TLS")
    schema_registry_key_file: str | None = define_setting(None, "PEM key of the client certificate")
    schema_registry_key_password: str | None = define_setting(
        None, "password of an encrypted key", secret=True
    )

    def validate_fields(self) -> None:
        configured_names = [
            definition.name.removeprefix(_REGISTRY_PREFIX)
            for definition in self.iter_settings()
            if getattr(self, definition.name)
        ]
        for name in configured_names:
            for required_name in ("url", _REGISTRY_REQUIRED_SETTINGS.get(name, "url")):
                if required_name not in configured_names:
                    raise SettingError(f"{_REGISTRY_PREFIX}{name} needs {_REGISTRY_PREFIX}{required_name}")
        for url in self.parse_urls():
            # The URL is not quoted, since it may contain a password.
            if not _REGISTRY_URL.fullmatch(url):
                raise SettingError(
                    "schema_registry_url must be like https://host:8081, with any credentials in "
                    "schema_registry_username and schema_registry_password"
                )
            if url.startswith("http:") and {"ca_file", "cert_file"} & set(configured_names):
                raise SettingError(
                    "schema_registry_ca_file or schema_registry_cert_file is set, "
                    "but schema_registry_url is not https"
                )

    def parse_urls(self) -> list[str]:
        return (
            [url.strip() for url in self.schema_registry_url.split(",")] if self.schema_registry_url else []
        )


@dataclass(frozen=True)
class FileSettings(Section):
    """Files"""

    encoding: str = define_setting("utf-8", "character encoding of input files, such as `cp1252` or `utf-16`")

    def validate_fields(self) -> None:
        try:
            "text".encode(self.encoding)
        except (LookupError, ValueError):
            raise SettingError(f"encoding must name a character encoding, not {self.encoding!r}") from None


@dataclass(frozen=True)
class LabelledSettings(Section):
    """Labelled files"""

    label_field: str = define_setting(
        "label", "dotted path, or column, of the true story; null or empty is chatter"
    )
