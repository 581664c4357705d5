"""Connection failures that a loopback broker cannot produce, stubbed with the libraries' error messages."""

import pytest

from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.connectivity import check_connectivity
from stream_trtd.kafka.clients.interface import ClientError
from stream_trtd.settings.connection import ConnectionSettings

ADDRESS = "authentication.invalid:9092"


class StubClientFactory:
    def __init__(self, *failures):
        self.failures = list(failures)

    def probe_broker(self, address, timeout):
        if self.failures:
            raise ClientError(self.failures.pop(0))
        return [address]


@pytest.mark.parametrize(
    "words",
    ["KafkaConnectionError: DNS Resolution failure", f"{ADDRESS}/bootstrap: Failed to resolve '{ADDRESS}'"],
)
def test_dns_failure_is_classified_regardless_of_host_name(words):
    with pytest.raises(UserError, match="host name does not resolve"):
        check_connectivity(StubClientFactory(words), ConnectionSettings(ADDRESS, connect_timeout=0.1))


def test_retries_while_broker_is_starting():
    client_factory = StubClientFactory("111 ECONNREFUSED", "socket disconnected")
    check_connectivity(client_factory, ConnectionSettings(ADDRESS, connect_timeout=60))
    assert client_factory.failures == []
