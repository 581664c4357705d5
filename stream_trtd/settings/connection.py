"""Settings of the Kafka connection."""

import re
from dataclasses import dataclass
from typing import Literal

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, define_setting
from stream_trtd.settings.text_files import read_text_file

_ADDRESS = re.compile(r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{1,5}))?")
_OPTION = re.compile(r"\s*([\w.]+)\s*=(.*)")
_EXTENSION = re.compile(r"([A-Za-z]+)=([!-+\--~]+)")
_TOKEN_URL = re.compile(
    r"(https://([\w.-]+|\[[0-9a-f:]+\])|http://(localhost|127\.0\.0\.1|\[::1\]))(:\d{1,5})?(/[!-~]*)?",
    re.ASCII,
)

# Setting a key without its required value would leave the connection less secure than the user intends.
_REQUIRED_PROTOCOLS = {"ssl_": "SSL", "sasl_": "SASL"}
_REQUIRED_SETTINGS = {
    "ssl_cert_file": "ssl_key_file",
    "ssl_key_file": "ssl_cert_file",
    "ssl_key_password": "ssl_key_file",
    "sasl_mechanism": "sasl_username",
    "sasl_username": "sasl_mechanism",
    "sasl_oauth_scope": "sasl_oauth_token_url",
    "sasl_oauth_extensions": "sasl_oauth_token_url",
    "sasl_oauth_ca_file": "sasl_oauth_token_url",
}


@dataclass(frozen=True)
class ConnectionSettings(Section):
    """Kafka connection"""

    bootstrap_servers: str | None = define_setting(None, "brokers, as host:port,host:port (required)")
    kafka_client: Literal["kafka-python", "confluent-kafka"] = define_setting(
        "kafka-python", "client library; confluent-kafka is faster, and comes with stream-trtd[fast]"
    )
    connect_timeout: float = define_setting(10.0, "seconds to wait for a broker at start", low=0.1, high=3600)
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = define_setting(
        "PLAINTEXT", "protocol of the broker's listener"
    )
    ssl_ca_file: str | None = define_setting(None, "PEM CA certificates to trust; by default the system's")
    ssl_cert_file: str | None = define_setting(None, "PEM client certificate, for mutual TLS")
    ssl_key_file: str | None = define_setting(None, "PEM key of the client certificate")
    ssl_key_password: str | None = define_setting(None, "password of an encrypted key", secret=True)
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = define_setting(
        None, "SASL authentication mechanism"
    )
    sasl_username: str | None = define_setting(None, "SASL username, or the OAuth client id")
    sasl_password: str | None = define_setting(None, "SASL password, or the OAuth client secret", secret=True)
    sasl_oauth_token_url: str | None = define_setting(
        None, "token endpoint of the identity provider, for OAUTHBEARER"
    )
    sasl_oauth_scope: str | None = define_setting(None, "OAuth scope to request")
    sasl_oauth_extensions: tuple[str, ...] = define_setting(
        (), "SASL extensions that the broker requires, as name=value"
    )
    sasl_oauth_ca_file: str | None = define_setting(
        None, "PEM CA certificates of the token endpoint; by default the system's"
    )
    client_options: tuple[str, ...] = define_setting(
        (), "any other options of the client library, as name=value"
    )
    client_options_file: str | None = define_setting(
        None, "file of client options, one per line, for secret values"
    )

    def validate_fields(self) -> None:
        self._check_addresses()
        configured_names = {
            definition.name
            for definition in self.iter_settings()
            if getattr(self, definition.name) not in (None, ())
        }
        for name in sorted(configured_names):
            for prefix, required_protocol in _REQUIRED_PROTOCOLS.items():
                if name.startswith(prefix) and required_protocol not in self.security_protocol:
                    raise SettingError(f"{name} is set, but security_protocol is {self.security_protocol}")
            if _REQUIRED_SETTINGS.get(name, name) not in configured_names:
                raise SettingError(f"{name} needs {_REQUIRED_SETTINGS[name]}")
        if self.sasl_mechanism and not self.sasl_password:
            raise SettingError("sasl_mechanism needs STREAM_TRTD_SASL_PASSWORD or sasl_password_file")
        has_mechanism = (
            any("mechanism" in name for name in self.parse_client_options()) or self.sasl_mechanism
        )
        if "SASL" in self.security_protocol and not has_mechanism:
            raise SettingError(f"security_protocol {self.security_protocol} needs sasl_mechanism")
        self._check_oauth()

    def parse_addresses(self) -> list[str]:
        return [address.strip() for address in (self.bootstrap_servers or "").split(",")]

    def parse_client_options(self) -> dict[str, str]:
        """Parse the client library's options. Errors never quote an option, since it may contain a secret."""
        lines = (
            read_text_file(self.client_options_file, "client_options_file").splitlines()
            if self.client_options_file
            else []
        )
        options = {}
        for source, entries in (
            ("client_options_file: line", lines),
            ("client_options: entry", self.client_options),
        ):
            for number, entry in enumerate(entries, 1):
                if match := _OPTION.fullmatch(entry):
                    options[match[1]] = match[2].strip()
                elif entry.strip() and not entry.lstrip().startswith("#"):
                    raise SettingError(f"{source} {number} must be name=value")
        return options

    def parse_oauth_extensions(self) -> dict[str, str]:
        matches = list(map(_EXTENSION.fullmatch, self.sasl_oauth_extensions))
        if not all(matches):
            raise SettingError("each of sasl_oauth_extensions must be name=value")
        return {match[1]: match[2] for match in matches if match}

    def _check_oauth(self) -> None:
        if (self.sasl_mechanism == "OAUTHBEARER") != bool(self.sasl_oauth_token_url):
            raise SettingError("sasl_mechanism OAUTHBEARER and sasl_oauth_token_url must be set together")
        if self.sasl_oauth_token_url and not _TOKEN_URL.fullmatch(self.sasl_oauth_token_url):
            raise SettingError(
                "sasl_oauth_token_url must be an https:// URL without credentials, since it receives "
                "the client secret; http:// is allowed only for localhost"
            )
        self.parse_oauth_extensions()

    def _check_addresses(self) -> None:
        if not self.bootstrap_servers:
            raise SettingError("bootstrap_servers is required: give --bootstrap-servers HOST:PORT")
        for address in self.parse_addresses():
            match = _ADDRESS.fullmatch(address)
            if not match or not 0 < int(match["port"] or 9092) < 65536:
                # The value is not quoted: a URL may contain a password.
                raise SettingError("bootstrap_servers must be host:port pairs, separated by commas")
