"""Conversion of ConnectionSettings to librdkafka configuration properties."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import KafkaException

from stream_trtd.errors import SettingError
from stream_trtd.kafka.clients.interface import CALL_TIMEOUT_SECONDS, METADATA_MAX_AGE_SECONDS
from stream_trtd.kafka.clients.oauth import encode_client_credentials
from stream_trtd.kafka.clients.options import validate_client_options
from stream_trtd.settings.connection import ConnectionSettings

_Client = TypeVar("_Client")
_TUNING = {
    "client.id": "stream-trtd",
    "socket.timeout.ms": int(CALL_TIMEOUT_SECONDS * 1000),
    "socket.nagle.disable": True,
    "topic.metadata.refresh.interval.ms": int(METADATA_MAX_AGE_SECONDS * 1000),
    "reconnect.backoff.max.ms": 1000,
    "enable.metrics.push": False,
}
_REQUIRED = {"allow.auto.create.topics": False, "logger": logging.getLogger("kafka.librdkafka")}


class ConfluentConfiguration:
    def __init__(self, settings: ConnectionSettings) -> None:
        connection = {
            "bootstrap.servers": ",".join(settings.parse_addresses()),
            "security.protocol": settings.security_protocol,
            "ssl.ca.location": settings.ssl_ca_file,
            "ssl.certificate.location": settings.ssl_cert_file,
            "ssl.key.location": settings.ssl_key_file,
            "ssl.key.password": settings.ssl_key_password,
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password,
        }
        if settings.sasl_oauth_token_url:
            del connection["sasl.username"], connection["sasl.password"]
            client_id, client_secret = encode_client_credentials(settings)  # librdkafka sends them as given.
            # librdkafka refreshes OIDC tokens on its own thread, whereas a Python callback needs polling.
            connection |= {
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.token.endpoint.url": settings.sasl_oauth_token_url,
                "sasl.oauthbearer.client.id": client_id,
                "sasl.oauthbearer.client.secret": client_secret,
                "sasl.oauthbearer.scope": settings.sasl_oauth_scope,
                "sasl.oauthbearer.extensions": ",".join(settings.sasl_oauth_extensions),
                "https.ca.location": settings.sasl_oauth_ca_file,
            }
        self._user_options = {
            name: value for name, value in connection.items() if value
        } | validate_client_options(settings)

    def create_client(
        self,
        client_class: Callable[[dict[str, Any]], _Client],
        tuning: Mapping[str, object],
        required: Mapping[str, object],
    ) -> _Client:
        """Instantiate `client_class`. User options override `tuning`, and `required` overrides both."""
        try:
            return client_class({**_TUNING, **tuning, **self._user_options, **_REQUIRED, **required})
        except KafkaException as error:
            raise SettingError(f"confluent-kafka rejected a client option: {error.args[0].str()}") from None
        except (TypeError, ValueError) as error:
            raise SettingError(f"confluent-kafka rejected a client option: {error}") from None
