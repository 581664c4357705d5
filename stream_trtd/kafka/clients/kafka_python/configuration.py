"""Conversion of ConnectionSettings to kafka-python configuration options."""

import importlib.util
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net import KafkaConnectionManager
from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_trtd.errors import SettingError
from stream_trtd.kafka.clients.interface import CALL_TIMEOUT_SECONDS, METADATA_MAX_AGE_SECONDS, ClientError
from stream_trtd.kafka.clients.oauth import OAuthTokenCache
from stream_trtd.kafka.clients.options import validate_client_options
from stream_trtd.settings.connection import ConnectionSettings

CALL_TIMEOUT_MS = int(CALL_TIMEOUT_SECONDS * 1000)

_DEFAULTS = {
    name: default
    for kind in (KafkaConnectionManager, KafkaAdminClient, KafkaConsumer, KafkaProducer)
    for name, default in kind.DEFAULT_CONFIG.items()
}
_OBJECT_OPTION_SUFFIXES = ("serializer", "ssl_context", "_provider", "metrics")
_MECHANISM_PACKAGES = {"AWS_MSK_IAM": "botocore", "GSSAPI": "gssapi"}
_TUNING = {
    "client_id": "stream-trtd",
    "bootstrap_timeout_ms": CALL_TIMEOUT_MS,
    "request_timeout_ms": CALL_TIMEOUT_MS,
    "metadata_max_age_ms": int(METADATA_MAX_AGE_SECONDS * 1000),
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
}


class KafkaPythonConfiguration:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._connection: dict[str, object] = {
            "bootstrap_servers": settings.parse_addresses(),
            "security_protocol": settings.security_protocol,
            "ssl_cafile": settings.ssl_ca_file,
            "ssl_certfile": settings.ssl_cert_file,
            "ssl_keyfile": settings.ssl_key_file,
            "ssl_password": settings.ssl_key_password,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password,
        }
        self._options = {
            name: _parse_option(name, text) for name, text in validate_client_options(settings).items()
        }
        if settings.sasl_oauth_token_url:
            self._connection["sasl_oauth_token_provider"] = _TokenProvider(settings)
        else:
            _check_mechanism(str(self._options.get("sasl_mechanism")))

    def build_config(self, client_class: Any, **tuning: object) -> dict[str, Any]:
        """Return the options that `client_class` accepts. User options override `tuning`."""
        merged_options = _TUNING | tuning | self._connection | self._options
        return {name: value for name, value in merged_options.items() if name in client_class.DEFAULT_CONFIG}


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: ConnectionSettings) -> None:
        self._token_cache, self._extensions = OAuthTokenCache(settings), settings.parse_oauth_extensions()

    def token(self) -> str:
        try:
            return self._token_cache.get_token()
        except ClientError as error:  # kafka-python retries a KafkaConnectionError.
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


def _check_mechanism(name: str) -> None:
    if name == "OAUTHBEARER":
        raise SettingError("for OAUTHBEARER, use the settings sasl_mechanism and sasl_oauth_token_url")
    if (package := _MECHANISM_PACKAGES.get(name)) and not importlib.util.find_spec(package):
        raise SettingError(f"SASL mechanism {name} requires a missing package: pip install {package}")


def _parse_option(name: str, text: str) -> bool | int | str:
    if name not in _DEFAULTS:
        raise SettingError(f"client option {name} is unknown to kafka-python")
    default = _DEFAULTS[name]
    if name.endswith(_OBJECT_OPTION_SUFFIXES) or not isinstance(default, bool | int | float | str | None):
        raise SettingError(f"client option {name} takes a Python object, so it cannot be set from text")
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise SettingError(f"client option {name} must be true or false")
        return text.lower() == "true"
    if isinstance(default, int | float) or name.endswith("_bytes"):
        if not text.isdecimal():
            raise SettingError(f"client option {name} must be a non-negative integer")
        return int(text)
    return text
