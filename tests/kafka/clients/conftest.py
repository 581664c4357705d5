import contextlib

import pytest

from tests.kafka.clients.harness import ClientHarness, MemoryClientHarness


@pytest.fixture
def make_harness(unique_name, library):
    with contextlib.ExitStack() as stack:
        yield lambda address, **settings: ClientHarness(
            unique_name, stack, **{"bootstrap_servers": address, "kafka_client": library} | settings
        )


@pytest.fixture
def broker_harness(make_harness, broker):
    """A harness on a real broker, for behaviour that depends on the wire protocol."""
    return make_harness(broker.address)


@pytest.fixture(params=("kafka-python", "confluent-kafka", "memory"))
def harness(request, unique_name):
    with contextlib.ExitStack() as stack:
        if request.param == "memory":
            yield MemoryClientHarness(unique_name, stack)
            return
        if request.param == "confluent-kafka":
            pytest.importorskip("confluent_kafka", reason="not installed: pip install -e '.[fast]'")
        address = request.getfixturevalue("broker").address
        yield ClientHarness(unique_name, stack, bootstrap_servers=address, kafka_client=request.param)
