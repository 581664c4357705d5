"""The test harness for the client contract tests."""

import contextlib
import threading

import pytest
from kafka import KafkaAdminClient, TopicPartition

from stream_trtd.kafka.clients.connect import connect
from stream_trtd.kafka.clients.interface import CommittedOffset, Partition
from stream_trtd.settings.connection import ConnectionSettings
from tests.support.memory.clients import MemoryClients
from tests.support.memory.cluster import MemoryCluster
from tests.support.memory.scheduler import SimulatedProcess


class ClientHarness:
    """One client library's clients for one topic. Every client that it opens is closed at teardown."""

    def __init__(self, topic, stack, **settings):
        self._address = settings["bootstrap_servers"]
        self._init_clients(topic, stack, connect(ConnectionSettings(**settings)))

    def _init_clients(self, topic, stack, clients):
        self.topic, self.clients, self.clock, self._stack = topic, clients, clients.clock, stack
        self.admin = self.close_at_teardown(clients.create_admin())

    def key_by_partition(self, by_number):
        """Convert the keys of `by_number` from partition numbers to the topic's Partition objects."""
        return {Partition(self.topic, number): value for number, value in by_number.items()}

    def make_partitions(self, *numbers):
        return {Partition(self.topic, number) for number in numbers}

    def make_commits(self, offsets):
        return self.key_by_partition(
            {number: CommittedOffset(offset, f"up to {offset}") for number, offset in offsets.items()}
        )

    def delete_topic(self):
        with KafkaAdminClient(bootstrap_servers=self._address) as admin:
            admin.delete_topics([self.topic])

    def delete_records(self, before):
        with KafkaAdminClient(bootstrap_servers=self._address) as admin:
            admin.delete_records({TopicPartition(self.topic, 0): before})

    def run_in_background(self, function):
        threading.Thread(target=function).start()

    def close_at_teardown(self, client):
        return self._stack.enter_context(contextlib.closing(client))

    def create_topic(self, partitions=1, **settings):
        self.admin.create_topic(
            self.topic, partitions, None, {name.replace("_", "."): value for name, value in settings.items()}
        )

    def write_records(self, values, keys=None, headers=None):
        with contextlib.closing(self.clients.create_producer()) as producer:
            producer.send(self.topic, keys or [None] * len(values), values, headers)
            producer.flush()

    def create_transactional_producer(self, name="", batch_bytes=100_000, compress=True):
        return self.close_at_teardown(
            self.clients.create_transactional_producer(self.topic + name, batch_bytes, compress)
        )

    def create_consumer(self, offsets=None):
        consumer = self.close_at_teardown(self.clients.create_consumer())
        consumer.seek(self.key_by_partition(offsets or {0: 0}))
        return consumer

    def create_group_consumer(self, name="a", session_seconds=10, topics=None):
        return self.close_at_teardown(
            self.clients.create_group_consumer(topics or [self.topic], self.topic, name, session_seconds)
        )

    def join_group(self):
        member = self.create_group_consumer()
        self.wait_for_assignments({member: range(self.admin.describe_topic(self.topic).partition_count)})
        return member

    def wait_for_assignments(self, expected_partitions):
        """Poll with a timeout of 0 until each member is assigned its `expected_partitions`."""
        for _ in self.loop_until_timeout():
            for member in expected_partitions:
                member.poll(0, 100)
            self.clock.sleep(0.02)
            if all(
                consumer.get_assignment()
                and consumer.get_assignment().partitions == self.make_partitions(*partition_numbers)
                for consumer, partition_numbers in expected_partitions.items()
            ):
                return

    def read_to_end(self, consumer, max_records=1000):
        end_offsets = {
            partition: bounds.high_watermark
            for partition, bounds in self.admin.get_partition_offsets(self.topic).items()
        }
        batches = []
        for _ in self.loop_until_timeout():
            batches += consumer.poll(0.05, max_records)
            if all(
                position >= end_offsets[partition] for partition, position in consumer.get_positions().items()
            ):
                break
        return batches

    def read_values(self, consumer=None):
        return [
            value for batch in self.read_to_end(consumer or self.create_consumer()) for value in batch.values
        ]

    def read_all(self):
        return self.read_to_end(
            self.create_consumer(
                {partition.number: 0 for partition in self.admin.get_partition_offsets(self.topic)}
            )
        )

    def loop_until_timeout(self, timeout_seconds=60):
        deadline = self.clock.now() + timeout_seconds
        while self.clock.now() < deadline:
            yield
        pytest.fail(f"condition not met within {timeout_seconds} s")


class MemoryClientHarness(ClientHarness):
    def __init__(self, topic, stack):
        self._cluster = MemoryCluster()
        stack.callback(self._cluster.close)
        self._init_clients(topic, stack, MemoryClients(self._cluster))

    def delete_topic(self):
        self._cluster.delete_topic(self.topic)

    def delete_records(self, before):
        self._cluster.delete_records(self.topic, 0, before)

    def run_in_background(self, function):
        self.clock.spawn_task(function, SimulatedProcess())
