"""Contract tests for missing topics and unresponsive brokers, on both client libraries."""

import contextlib
import gc
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_trtd.kafka.clients.interface import CALL_TIMEOUT_SECONDS, ClientError
from stream_trtd.kafka.clients.kafka_python.factory import KafkaPythonClientFactory
from stream_trtd.settings.connection import ConnectionSettings
from tests.kafka.clients.harness import ClientHarness
from tests.support.broker.fixtures import run_broker
from tests.support.broker.node import Broker

LIBRARIES = ("kafka-python", "confluent-kafka")


@pytest.fixture(scope="module")
def dedicated_broker():
    pytest.importorskip("confluent_kafka", reason="confluent-kafka is missing: pip install -e '.[fast]'")
    with run_broker(lambda: Broker({"auto.create.topics.enable": "true"})) as running_broker:
        yield running_broker


def test_reading_a_missing_topic_does_not_create_it(make_harness, dedicated_broker):
    rig = make_harness(dedicated_broker.address)
    consumer, member = rig.create_consumer(), rig.create_group_consumer()
    for _ in range(4):
        assert consumer.poll(0.05, 1) == member.poll(0.05, 1) == []
    assert rig.admin.describe_topic(rig.topic) is None


def get_open_sockets():
    return {
        instance
        for instance in gc.get_objects()
        if type(instance) is socket.socket and instance.fileno() >= 0
    }


def test_refused_connection_does_not_leak_socket(request):
    gc.disable()
    request.addfinalizer(gc.enable)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound_socket.getsockname()[1]}"
        sockets_before = get_open_sockets()
        with pytest.raises(ClientError):
            KafkaPythonClientFactory(ConnectionSettings(bootstrap_servers=address)).probe_broker(address, 1)
        assert get_open_sockets() <= sockets_before


def test_clients_skip_unresponsive_bootstrap_address(make_harness, dedicated_broker):
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        unresponsive_socket.listen(100)
        rig = make_harness(f"127.0.0.1:{unresponsive_socket.getsockname()[1]},{dedicated_broker.address}")
        with ThreadPoolExecutor(12) as pool:  # Enough clients that some try the unresponsive address first.
            admins = [
                rig.close_at_teardown(future.result())
                for future in [pool.submit(rig.clients.create_admin) for _ in range(12)]
            ]
            assert list(pool.map(lambda admin: admin.describe_topic(rig.topic), admins)) == [None] * 12


def prepare_failing_calls(rig):
    """Return calls that must fail during an outage. Their clients are opened while the broker is up."""
    rig.create_topic()
    member, producer = rig.join_group(), rig.close_at_teardown(rig.clients.create_producer())
    commit_producer, offsets_producer, abort_producer = writers = [
        rig.create_transactional_producer(name) for name in "abc"
    ]
    for writer in writers:
        writer.begin()
    for writer in (*writers, producer):
        writer.send(rig.topic, [None], [b"never committed"])
        writer.flush()
    return [
        commit_producer.commit,
        abort_producer.abort,
        lambda: offsets_producer.send_offsets(rig.make_commits({0: 1}), member.get_assignment()),
        lambda: (producer.send(rig.topic, [None], [b"late"]), producer.flush()),
        lambda: member.get_committed_offsets(rig.make_partitions(0)),
        lambda: rig.admin.get_partition_offsets(rig.topic),
        lambda: rig.create_transactional_producer("new"),
        lambda: rig.close_at_teardown(rig.clients.create_admin()).list_group_members(rig.topic),
    ]


def test_no_call_hangs_or_leaks_a_thread_when_the_broker_is_frozen_or_killed(dedicated_broker, unique_name):
    """All calls of both libraries run concurrently against both faults, since each blocks until timeout."""
    threads_before = set(threading.enumerate())
    with Broker() as killed_broker, contextlib.ExitStack() as stack:
        harnesses = [
            ClientHarness(f"{unique_name}-{name}", stack, bootstrap_servers=broker.address, kafka_client=name)
            for name in LIBRARIES
            for broker in (dedicated_broker, killed_broker)
        ]
        calls = [call for rig in harnesses for call in prepare_failing_calls(rig)]
        consumers = [rig.create_consumer({0: 0}) for rig in harnesses]
        dedicated_broker.process.send_signal(signal.SIGSTOP)
        killed_broker.kill()
        with ThreadPoolExecutor(len(calls)) as pool:
            futures = [pool.submit(call) for call in calls]
            for consumer in consumers:
                consumer.poll(0.1, 10)
            errors = [future.exception(3 * CALL_TIMEOUT_SECONDS) for future in futures]
    dedicated_broker.process.send_signal(signal.SIGCONT)

    assert [isinstance(error, ClientError) for error in errors] == [True] * len(calls), errors
    for thread in set(threading.enumerate()) - threads_before:
        thread.join(3 * CALL_TIMEOUT_SECONDS)
        assert not thread.is_alive(), thread
