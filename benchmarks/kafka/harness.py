"""The harness that the Kafka benchmarks share: it creates topics, produces input and starts daemons."""

import itertools
import time
from contextlib import ExitStack, closing

from benchmarks.firehose import generate_firehose
from benchmarks.kafka.process import MeasuredProcess
from benchmarks.processes import CLI_COMMAND
from stream_trtd.kafka.clients.connect import connect
from stream_trtd.kafka.clients.reading import scan_offset_ranges
from stream_trtd.settings.connection import ConnectionSettings

CLIENTS = ("kafka-python", "confluent-kafka")
PARTITIONS = 6
FIREHOSE_MESSAGES = 1_000_000
TIMEOUT_SECONDS = 600


class BenchmarkHarness(ExitStack):
    def __init__(self, broker, proxy, size, client):
        super().__init__()
        self.address, self.proxy, self.size = broker.address, proxy, size
        self.clients = [client] if client else CLIENTS
        self.messages = int(FIREHOSE_MESSAGES * size)
        # The harness uses confluent-kafka, to minimize its CPU contention with the daemon.
        self._client_factory = connect(ConnectionSettings(broker.address, "confluent-kafka"))
        self.admin = self.enter_context(closing(self._client_factory.create_admin()))
        self._producer = self.enter_context(closing(self._client_factory.create_producer()))
        self._group_admin = self.enter_context(broker.create_admin())
        self._name_counter = itertools.count()
        self._preloaded_topics = {}
        self._drain_results = {}
        self.admin.list_group_members(
            self.generate_name()
        )  # Blocks until the broker has created __consumer_offsets.
        # Warm-up runs fill the JIT cache on disk.
        for client_name in self.clients:
            self.drain_backlog(client_name, 30_000)

    def generate_name(self):
        return f"bench{next(self._name_counter)}"

    def create_topic(self, partitions=PARTITIONS):
        name = self.generate_name()
        self.admin.create_topic(name, partitions, None, {})
        # Waits for the leaders: a producer can lose its first batch to a partition that is still starting.
        self.admin.get_partition_offsets(name)
        return name

    def produce_lines(self, topic, lines, first_key):
        """Produce `lines` to `topic`, keyed by consecutive sequence numbers."""
        self._producer.send(
            topic, [b"%d" % number for number in range(first_key, first_key + len(lines))], lines
        )
        self._producer.flush()

    def get_preloaded_topic(self, messages, partitions=PARTITIONS):
        """Return a topic that contains the first `messages` firehose messages, creating it on first use."""
        if (messages, partitions) not in self._preloaded_topics:
            self._preloaded_topics[messages, partitions] = topic = self.create_topic(partitions)
            sent_count = 0
            for lines in generate_firehose(messages):
                self.produce_lines(topic, lines, sent_count)
                sent_count += len(lines)
        return self._preloaded_topics[messages, partitions]

    def start_daemon(self, client, input_topic, output_topic, *options, address=None):
        """Start a daemon with the command-line `options`, whose group id is the name of its output topic."""
        topics = ["--input-topic", input_topic, "--output-topic", output_topic, "--group-id", output_topic]
        ports = ["--metrics-port", "0", "--page-port", "0"]
        return MeasuredProcess(
            [
                *CLI_COMMAND,
                "run",
                "--bootstrap-servers",
                address or self.address,
                "--kafka-client",
                client,
                *topics,
                *ports,
                *options,
            ]
        )

    def open_consumer(self, topic, from_end=False):
        consumer, bounds = self._client_factory.create_consumer(), self.admin.get_partition_offsets(topic)
        consumer.seek(
            {partition: bounds[partition].high_watermark if from_end else 0 for partition in bounds}
        )
        return closing(consumer)

    def await_members(self, group, *processes):
        for _ in self.iterate_until_timeout(*processes):
            if len(self.admin.list_group_members(group)) == len(processes):
                return
            time.sleep(0.1)

    def await_committed(self, group, message_count, *processes):
        for _ in self.iterate_until_timeout(*processes):
            if (
                sum(
                    committed_offset.offset
                    for committed_offset in self._group_admin.list_group_offsets(group)[group].values()
                )
                >= message_count
            ):
                return
            time.sleep(0.1)

    def drain_backlog(self, client, messages, instances=1, partitions=PARTITIONS):
        """Label a preloaded topic. Return each instance's resource usage from start to the last commit."""
        if (case := (client, messages, instances, partitions)) not in self._drain_results:
            input_topic, output_topic = self.get_preloaded_topic(messages, partitions), self.generate_name()
            with ExitStack() as exit_stack:
                daemons = [
                    exit_stack.enter_context(self.start_daemon(client, input_topic, output_topic))
                    for _ in range(instances)
                ]
                self.await_committed(output_topic, messages, *daemons)
                self._drain_results[case] = [daemon.get_usage() for daemon in daemons]
            self.require_records(output_topic, messages)
        return self._drain_results[case]

    def read_values(self, topic):
        """Yield the value of each committed record of `topic`."""
        ranges = {
            partition: range(bounds.log_start, bounds.high_watermark)
            for partition, bounds in self.admin.get_partition_offsets(topic).items()
        }
        for records in scan_offset_ranges(self._client_factory, ranges):
            yield from records.values

    def require_records(self, topic, expected):
        record_count = sum(1 for _ in self.read_values(topic))
        if record_count != expected:
            raise SystemExit(f"topic {topic} has {record_count:,} committed records, expected {expected:,}")

    @staticmethod
    def iterate_until_timeout(*processes, extra_seconds=0):
        """Yield repeatedly. Raise SystemExit if one of `processes` exits or the timeout elapses."""
        deadline = time.monotonic() + TIMEOUT_SECONDS + extra_seconds
        while time.monotonic() < deadline:
            for process in processes:
                process.require_alive()
            yield
        raise SystemExit(f"timed out after {TIMEOUT_SECONDS} s waiting for output")
