"""A deployment on a real broker: an input topic, an output topic and daemon processes."""

import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition
from kafka.errors import KafkaError

from tests.support.deployment.instance import COMMAND, TIMEOUT_SECONDS, DaemonProcess, wait_until
from tests.support.deployment.output import OutputTopicsMixin
from tests.support.deployment.records import encode_keyed_records, generate_messages
from tests.support.deployment.topics import ExternalKafkaClient

FAST_FAILOVER_FLAGS = ("--session-seconds", "3")


class Deployment(OutputTopicsMixin):
    """A deployment whose context manager kills its instances on exit. Logs remain in `log_directory`."""

    def __init__(self, broker, name, log_directory, flags=FAST_FAILOVER_FLAGS):
        self.broker, self.kafka = broker, ExternalKafkaClient(broker.address)
        self.input, self.output, self.group = f"{name}-in", f"{name}-out", f"{name}-group"
        self.flags = list(flags)
        self.bootstrap_servers = broker.address
        self.instances = []
        self.stream = generate_messages()
        self.produced_count = 0
        self._log_directory = log_directory

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for instance in self.instances:
            instance.kill()

    @property
    def inputs(self):
        return [self.input]

    def get_topic_name(self, suffix):
        return f"{self.output}.{suffix}"

    def create_input(self, partitions=3, settings=None):
        self.kafka.create_topic(self.input, partitions, settings)
        return self

    def start_instance(self, *flags):
        log_path = self._log_directory / f"{self.output}-{len(self.instances)}.log"
        self.instances.append(DaemonProcess([*self._build_name_flags(), *self.flags, *flags], log_path))
        return self.instances[-1]

    def start_instances(self, count):
        """Start `count` instances, and block until each is assigned partitions."""
        instances = [self.start_instance() for _ in range(count)]
        wait_until(
            lambda: all(instance.wait_until_ready().partitions for instance in instances),
            "partition assignments",
        )
        return instances

    def run_reset(self, *flags):
        command = [*COMMAND, "reset", *self._build_name_flags(), *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)

    def produce_messages(self, count, **options):
        """Write the next `count` messages of `stream` to the input topic."""
        self.kafka.write_records(self.input, encode_keyed_records(islice(self.stream, count)), **options)
        self.produced_count += count

    @contextmanager
    def generate_load(self, messages_per_second):
        """Write `messages_per_second` to the input topic while the block runs."""
        stop_event = threading.Event()
        # With librdkafka's default timeouts, a suspended broker would stall the producer for a minute.
        short_timeouts = {"socket.timeout.ms": 2000, "topic.metadata.refresh.interval.ms": 1000}
        producer = self.kafka.create_producer(short_timeouts | {"request.timeout.ms": 2000})

        def produce_until_stopped():
            while not stop_event.wait(0.1):
                self.produce_messages(messages_per_second // 10, producer=producer)

        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(produce_until_stopped)
            try:
                yield
            finally:
                stop_event.set()
            future.result()

    def sum_committed_offsets(self):
        """Return the sum of the group's committed offsets."""
        return sum(self.kafka.get_committed_offsets(self.group).values())

    def wait_for_progress(self, record_count=1):
        target_offset_sum = self.sum_committed_offsets() + record_count
        wait_until(lambda: self.sum_committed_offsets() >= target_offset_sum, "more labels")

    def wait_for_new_labels(self):
        """Block until each partition commits past its current end offset, and return the elapsed seconds."""
        start_time, end_offsets = time.monotonic(), {}

        def has_new_labels():
            # Use a new client on each attempt, since the previous one may be waiting on a suspended broker.
            short_timeouts = {"request_timeout_ms": 1000, "bootstrap_timeout_ms": 1000}
            with (
                suppress(KafkaError),
                KafkaAdminClient(
                    bootstrap_servers=self.broker.responsive_addresses, **short_timeouts
                ) as admin,
            ):
                if not end_offsets:
                    (topic,) = admin.describe_topics([self.input])
                    topic_partitions = [
                        TopicPartition(self.input, partition["partition_index"])
                        for partition in topic["partitions"]
                    ]
                    end_offsets.update(
                        admin.list_partition_offsets(
                            dict.fromkeys(topic_partitions, OffsetSpec.LATEST), timeout_ms=1000
                        )
                    )
                committed = admin.list_group_offsets(self.group)[self.group]
                return all(
                    partition in committed and committed[partition].offset > end.offset
                    for partition, end in end_offsets.items()
                )
            return False

        wait_until(lambda: time.sleep(0.2) or has_new_labels(), "labels in every partition")
        return time.monotonic() - start_time

    def wait_until_drained(self, timeout_seconds=TIMEOUT_SECONDS):
        """Wait until the group has committed every record of the input."""
        end_offsets = {record.partition: record.offset + 1 for record in self.kafka.read_records(self.input)}

        def is_drained():
            assert any(instance.is_running for instance in self.instances), self.instances[-1].output
            committed = self.kafka.get_committed_offsets(self.group)
            return all(committed.get(partition, 0) >= end for partition, end in end_offsets.items())

        wait_until(is_drained, "the input to be labelled", timeout_seconds)
        # A transaction's markers are written to the offsets topic and the output topic at different times.
        wait_until(lambda: self.kafka.has_no_open_transaction(self.output), "the last transaction's markers")

    def _build_name_flags(self):
        names = {"input-topic": self.input, "output-topic": self.output, "group-id": self.group}
        return [
            f"--{flag}={value}"
            for flag, value in (names | {"bootstrap-servers": self.bootstrap_servers}).items()
        ]
