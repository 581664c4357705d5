"""An HTTP webhook client. The URL is a secret, so no message contains any part of it."""

import email.utils
import http.client
import re
import urllib.error
import urllib.request
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from stream_trtd.errors import SettingError, UserError

_TIMEOUT_SECONDS = 15.0
_RETRIABLE_CLIENT_ERRORS = (408, 425, 429)


class DeliveryFailure(NamedTuple):
    """A failure after which the request should be repeated."""

    reason: str
    retry_after_seconds: float = 0.0


class _RejectRedirects(urllib.request.HTTPRedirectHandler):
    """urllib follows a redirect with a GET that has no body, which would report a lost alert as delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    def __init__(self, url: str) -> None:
        if not _is_valid_url(url):
            raise SettingError(
                "webhook_url_file must contain one HTTP(S) URL, in ASCII and without a user name or password"
            )
        self.url = url
        self._opener = urllib.request.build_opener(_RejectRedirects)

    def post_payload(self, payload: bytes, key: str, unix_time: float) -> DeliveryFailure | None:
        """POST `payload` once. Return None on success, and raise UserError if a retry cannot succeed."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": key, "User-Agent": "stream-trtd"}
        try:
            self._opener.open(
                urllib.request.Request(self.url, payload, headers), None, _TIMEOUT_SECONDS
            ).close()
        except urllib.error.HTTPError as error:
            error.close()
            if error.code < 500 and error.code not in _RETRIABLE_CLIENT_ERRORS:
                raise UserError(
                    f"the webhook responded with HTTP {error.code}: check the URL in webhook_url_file; "
                    "the alert stays pending"
                ) from None
            return DeliveryFailure(
                f"HTTP {error.code}", _parse_retry_after(error.headers.get("Retry-After", ""), unix_time)
            )
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            return DeliveryFailure(type(cause).__name__)
        return None


def _is_valid_url(url: str) -> bool:
    with suppress(ValueError):  # Raised for an invalid port, IPv6 address or host label.
        parts = urlsplit(url)
        return bool(
            re.fullmatch(r"https?://[!-~]+", url)
            and (parts.hostname or "").encode("idna")
            and parts.port != 0
            and parts.username is None
        )
    return False


def _parse_retry_after(header: str, unix_time: float) -> float:
    """Return the delay in seconds of a Retry-After `header` (seconds or an HTTP date), or 0 if invalid."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header := header.strip()):
        return float(header)
    try:
        return email.utils.parsedate_to_datetime(header).timestamp() - unix_time
    except (ValueError, OverflowError):
        return 0.0
