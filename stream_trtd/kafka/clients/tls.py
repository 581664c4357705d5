"""Validation of the TLS files before connecting, so that an error names the setting at fault."""

import ssl

from stream_trtd.errors import SettingError
from stream_trtd.settings.connection import ConnectionSettings


def check_tls_files(settings: ConnectionSettings) -> None:
    for name in ("ssl_ca_file", "ssl_cert_file", "sasl_oauth_ca_file"):
        if path := getattr(settings, name):
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
            except ssl.SSLError:
                raise SettingError(f"{name}: {path} contains no PEM certificate") from None
            except OSError as error:
                raise SettingError(f"{name}: cannot read {path}: {error.strerror}") from None
    if settings.ssl_cert_file:
        _check_private_key(settings.ssl_cert_file, settings.ssl_key_file, settings.ssl_key_password)


def _check_private_key(certificate: str, key: str | None, password: str | None) -> None:
    try:
        # With no password at all, OpenSSL would prompt for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(certificate, key, password or "")
    except ssl.SSLError as error:
        if error.reason == "KEY_VALUES_MISMATCH":
            raise SettingError(f"ssl_key_file: {key} does not match certificate {certificate}") from None
        raise SettingError(f"ssl_key_file: {key} is not a PEM key, or ssl_key_password is wrong") from None
    except OSError as error:
        raise SettingError(f"ssl_key_file: cannot read {key}: {error.strerror}") from None
