import logging

import pytest

from tests.support.memory.deployment import MemoryDeployment


@pytest.fixture
def deployment(broker, unique_name, tmp_path):
    """A deployment on a real broker, with no topics yet."""
    # Imported lazily, because the import raises a pytest skip if confluent-kafka is missing.
    from tests.support.deployment.deployment import Deployment

    with Deployment(broker, unique_name, tmp_path) as new_deployment:
        yield new_deployment


@pytest.fixture
def memory(caplog):
    """A deployment on Kafka in memory, with no topics yet."""
    caplog.set_level(logging.INFO, "stream_trtd")
    with MemoryDeployment() as new_deployment:
        yield new_deployment


@pytest.fixture
def find_log_entries(caplog):
    """A function that returns the in-memory instances' log records whose message contains a substring."""
    return lambda substring: [entry for entry in caplog.records if substring in entry.getMessage()]
