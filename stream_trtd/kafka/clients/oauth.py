"""Access tokens for OAUTHBEARER, by the client credentials grant (RFC 6749, section 4.4)."""

import base64
import math
import ssl
import threading
import time
import urllib.error
import urllib.request
from http.client import HTTPException
from urllib.parse import quote_plus, urlencode

import msgspec

from stream_trtd.kafka.clients.interface import CALL_TIMEOUT_SECONDS, ClientError
from stream_trtd.settings.connection import ConnectionSettings

_REFRESH_FRACTION = 0.5
"""Fraction of a token's lifetime. A connection reauthenticates shortly before expiry, with a new token."""


class _TokenResponse(msgspec.Struct):
    access_token: str
    expires_in: float = 60


def encode_client_credentials(settings: ConnectionSettings) -> tuple[str, str]:
    """Return the client id and secret, form-encoded as HTTP Basic requires in RFC 6749, section 2.3.1."""
    return quote_plus(settings.sasl_username or ""), quote_plus(settings.sasl_password or "")


class OAuthTokenCache:
    """A thread-safe cache of the OAuth access token, which it refreshes before expiry."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._token = ""
        self._refresh_time = self._expiry_time = -math.inf

    def get_token(self) -> str:
        """Return a valid access token, or raise a ClientError whose message contains no secret."""
        with self._lock:
            if (now := time.monotonic()) >= self._refresh_time:
                try:
                    response = self._request_token()
                except ClientError:
                    if now >= self._expiry_time:
                        raise
                else:
                    self._token, self._expiry_time = response.access_token, now + response.expires_in
                    self._refresh_time = now + _REFRESH_FRACTION * response.expires_in
            return self._token

    def _request_token(self) -> _TokenResponse:
        settings = self._settings
        form = {"grant_type": "client_credentials", "scope": settings.sasl_oauth_scope}
        body = urlencode({name: value for name, value in form.items() if value}).encode()
        request = urllib.request.Request(settings.sasl_oauth_token_url or "", body)
        credentials = ":".join(encode_client_credentials(settings))
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(credentials.encode()).decode()}"
        )
        try:
            ssl_context = ssl.create_default_context(cafile=settings.sasl_oauth_ca_file)
            with urllib.request.urlopen(
                request, timeout=CALL_TIMEOUT_SECONDS / 2, context=ssl_context
            ) as response:
                return msgspec.json.decode(response.read(), type=_TokenResponse, strict=False)
        except urllib.error.HTTPError as http_error:
            http_error.close()
            cause = f"HTTP status {http_error.code}"
            if http_error.code in (400, 401, 403):
                cause += ": check sasl_username, the password and sasl_oauth_scope"
        except (OSError, HTTPException) as error:
            cause = str(getattr(error, "reason", type(error).__name__))
        except (msgspec.DecodeError, UnicodeError):
            cause = "the response contains no access_token"
        raise ClientError(f"cannot get a token from sasl_oauth_token_url: {cause}")
