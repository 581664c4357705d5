"""Broker fixtures. Each broker starts on first use and lasts for the test session."""

import contextlib
import uuid

import pytest

from tests.support.broker.jars import MissingToolError
from tests.support.broker.node import Broker
from tests.support.broker.secured import SecuredBroker


@contextlib.contextmanager
def run_broker(make_broker):
    try:
        with make_broker() as running_broker:
            yield running_broker
    except MissingToolError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def broker():
    """A broker shared by all tests. A test that kills it must restart it."""
    with run_broker(Broker) as running_broker:
        yield running_broker


@pytest.fixture(scope="session")
def secured_broker():
    with run_broker(SecuredBroker) as running_broker:
        yield running_broker


@pytest.fixture
def unique_name():
    """A name for topics and groups that no other test uses."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture(params=("kafka-python", "confluent-kafka"))
def library(request):
    """Runs a test once for each value of the setting `kafka_client`."""
    if request.param == "confluent-kafka":
        pytest.importorskip("confluent_kafka", reason="confluent-kafka is missing: pip install -e '.[fast]'")
    return request.param
