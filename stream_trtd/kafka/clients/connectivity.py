"""The initial connectivity check. By default both client libraries retry a wrong password until timeout."""

import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.factory import ClientFactory
from stream_trtd.kafka.clients.interface import ClientError
from stream_trtd.settings.connection import ConnectionSettings

RETRY_INTERVAL_SECONDS = 0.5
CONNECTION_CLOSED = "connection closed"
AUTHENTICATION_FAILED = "authentication failed"
TIMED_OUT = "timed out"


class ConnectionErrorCause(NamedTuple):
    pattern: str
    """A regular expression that matches either client library's error message."""
    advice: str
    is_retriable: bool = False
    """Whether to retry, because a broker that is still starting causes the same error."""


CONNECTION_ERROR_CAUSES = (
    ConnectionErrorCause(
        "certificate verify failed",
        "the broker certificate is untrusted, expired or for another host: check ssl_ca_file and the address",
    ),
    ConnectionErrorCause(
        "alert.*(certificate|unknown.ca)",
        "the broker requires a trusted client certificate: check ssl_cert_file and ssl_key_file",
    ),
    ConnectionErrorCause(
        "IllegalSaslState|current SASL state", "the listener does not use SASL: check security_protocol"
    ),
    ConnectionErrorCause(
        "Unsupported ?SASL ?mechanism", "the SASL mechanism is not enabled: check sasl_mechanism"
    ),
    ConnectionErrorCause(
        "authentication", "the login was rejected: check sasl_username, the password and sasl_mechanism"
    ),
    ConnectionErrorCause(
        "resol(ve|ution)", "the host name does not resolve: check the address", is_retriable=True
    ),
    ConnectionErrorCause(
        "refused", "connection refused: check the address, and that Kafka is running", is_retriable=True
    ),
    ConnectionErrorCause(
        "timed out|unreach", "no response from the host: check the address and firewall", is_retriable=True
    ),
    ConnectionErrorCause(
        "",
        "the server closed the connection: check the port, security_protocol and any client certificate",
        is_retriable=True,
    ),
)


def check_connectivity(client_factory: ClientFactory, settings: ConnectionSettings) -> None:
    """Require one reachable bootstrap address and one reachable advertised address. Others may be down."""
    deadline = time.monotonic() + settings.connect_timeout
    bootstrap_addresses = settings.parse_addresses()
    reachable_address, advertised_addresses = _probe_any_address(
        client_factory, bootstrap_addresses, deadline, ""
    )
    if reachable_address not in advertised_addresses:
        deadline = time.monotonic() + settings.connect_timeout
        _probe_any_address(
            client_factory,
            advertised_addresses,
            deadline,
            f" (from advertised.listeners of {reachable_address})",
        )


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _probe_any_address(
    client_factory: ClientFactory, addresses: Sequence[str], deadline: float, origin: str
) -> tuple[str, list[str]]:
    stop_event = threading.Event()
    pool = ThreadPoolExecutor(len(addresses), "kafka-probe")
    address_by_future = {
        pool.submit(_probe_with_retry, client_factory, address, deadline, stop_event): address
        for address in addresses
    }
    try:
        for future in as_completed(address_by_future):
            address = address_by_future[future]
            try:
                return address, future.result()
            except ClientError as error:
                cause = _classify_error(error, address)
                error_message = f"cannot connect to Kafka at {address}{origin}: {cause.advice} [{error}]"
                if not cause.is_retriable:
                    break
        raise UserError(" ".join(error_message.split()))
    finally:
        stop_event.set()
        pool.shutdown(wait=False)


def _probe_with_retry(
    client_factory: ClientFactory, address: str, deadline: float, stop_event: threading.Event
) -> list[str]:
    while True:
        try:
            return client_factory.probe_broker(
                address, max(deadline - time.monotonic(), RETRY_INTERVAL_SECONDS)
            )
        except ClientError as error:
            is_near_deadline = time.monotonic() + 2 * RETRY_INTERVAL_SECONDS > deadline
            if (
                is_near_deadline
                or not _classify_error(error, address).is_retriable
                or stop_event.wait(RETRY_INTERVAL_SECONDS)
            ):
                raise


def _classify_error(error: ClientError, address: str) -> ConnectionErrorCause:
    message = str(error).replace(address, "")
    return next(
        cause for cause in CONNECTION_ERROR_CAUSES if re.search(cause.pattern, message, re.IGNORECASE)
    )
