"""A single connection attempt with confluent-kafka that reports the cause of a failure."""

import re
import time

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from stream_trtd.kafka.clients.confluent.configuration import ConfluentConfiguration
from stream_trtd.kafka.clients.connectivity import CONNECTION_CLOSED, TIMED_OUT, format_address
from stream_trtd.kafka.clients.interface import ClientError

# Errors start with the broker's name: host:port/id once it is advertised, and host:port/bootstrap before.
_ADVERTISED_ADDRESS_PATTERN = re.compile(r"(?:\w+://)?(\S+:\d+)/\d+: ")
_DEADLINE_MARGIN_SECONDS = 2.0


def probe_broker(configuration: ConfluentConfiguration, address: str, timeout: float) -> list[str]:
    failures: list[str] = []
    unreachable_addresses: list[str] = []

    def record_error(error: KafkaError) -> None:
        if address_match := _ADVERTISED_ADDRESS_PATTERN.match(error.str()):
            unreachable_addresses.append(address_match[1])
        else:
            failures.append(
                CONNECTION_CLOSED if error.code() == KafkaError._ALL_BROKERS_DOWN else error.str()
            )

    admin = configuration.create_client(
        AdminClient, {}, {"bootstrap.servers": address, "error_cb": record_error}
    )
    cluster_future = admin.describe_cluster(request_timeout=timeout)
    deadline = time.monotonic() + timeout + _DEADLINE_MARGIN_SECONDS
    while not (cluster_future.done() or failures):
        admin.poll(0.02)
        if time.monotonic() > deadline:
            failures.append(TIMED_OUT)
    try:
        if cluster_future.done():
            return [format_address(node.host, node.port) for node in cluster_future.result().nodes]
    except KafkaException:
        failures.append(TIMED_OUT)
    finally:
        del admin
    if unreachable_addresses:
        return list(dict.fromkeys(unreachable_addresses))
    raise ClientError(failures[0])
