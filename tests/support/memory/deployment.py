"""Daemon instances on the in-memory cluster, with scheduler tasks in place of threads."""

import json
from functools import cache
from itertools import islice

from prometheus_client import CollectorRegistry

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.interface import Partition
from stream_trtd.kafka.commands.check import check_deployment
from stream_trtd.kafka.commands.reset import reset_deployment
from stream_trtd.kafka.runtime.instance import DaemonInstance, compute_feature_fingerprint
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.monitoring.health import Health
from stream_trtd.monitoring.metrics import Metrics
from stream_trtd.monitoring.server import Monitor
from stream_trtd.page.server import Page
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings
from stream_trtd.text.feature_extractor import FeatureExtractor
from tests.support.deployment.output import OutputTopicsMixin
from tests.support.deployment.records import encode_keyed_records, generate_messages
from tests.support.memory.clients import MemoryClients
from tests.support.memory.cluster import MemoryCluster
from tests.support.memory.scheduler import SimulatedProcess

TIMEOUT_SECONDS = 200
get_extractor = cache(FeatureExtractor)


@cache
def get_demo_messages():
    return list(islice(generate_messages(), 6000))


@cache
class CachedSettings(Settings):
    def __init__(self, **values):
        super().__init__(values)
        self._section = cache(super().__getitem__)

    def __getitem__(self, section):
        return self._section(section)


class MemoryInstance:
    def __init__(self, cluster, settings):
        self._clock, self._process, self._registry = cluster.clock, SimulatedProcess(), CollectorRegistry()
        self.health, self.page = Health(60, cluster.clock.now), Page("test", ())
        monitor = Monitor(Metrics(self._registry, self.health, clock=cluster.clock.now), self.health, "")
        self._instance = DaemonInstance(
            settings, TopicNames.from_settings(settings[TopicSettings]), monitor, self.page
        )
        self._task_count, self.failure = 0, None
        clients, extractor = MemoryClients(cluster, self._process), get_extractor(settings[ClusterSettings])
        decoder = Decoder(settings[InputSettings], registry=settings[RegistrySettings])
        self._spawn_task(
            "labeller", lambda: self._instance.run(clients, decoder, extractor, self._spawn_task)
        )

    @property
    def is_running(self):
        return self._task_count > 0 and not self._process.is_dead

    @property
    def is_learner(self):
        return self.is_running and self.get_metric("role", role="learner") == 1

    def wait_until_ready(self):
        assert self._clock.wait_until(lambda: self._instance.is_ready or self.failure, TIMEOUT_SECONDS)
        assert not self.failure
        return self

    def get_metric(self, name, /, **labels):
        """Return the sum of the samples of metric `name` that match `labels`."""
        samples = (sample for family in self._registry.collect() for sample in family.samples)
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"stream_trtd_{name}" and labels.items() <= sample.labels.items()
        )

    def get_exit_message(self):
        """Wait for the instance to exit, and return its error message."""
        assert self._clock.wait_until(lambda: not self.is_running, TIMEOUT_SECONDS), (
            "the instance did not exit"
        )
        return str(self.failure)

    def terminate(self):
        self._instance.stop.set()

    def stop(self):
        self.terminate()
        assert self.get_exit_message() == "None"

    def kill(self):
        self._clock.kill_process(self._process)

    def suspend(self, is_frozen=True):
        self._process.is_frozen = is_frozen

    def _spawn_task(self, name, function):
        def run_task():
            try:
                function()
            except UserError as failure:
                self.failure = self.failure or failure
                self._instance.stop.set()
            finally:
                self._task_count -= 1
                if name == "labeller":
                    self._instance.stop_learning.set()

        self._task_count += 1
        self._clock.spawn_task(run_task, self._process)


class MemoryDeployment(OutputTopicsMixin):
    """An in-memory deployment with the part of Deployment's interface that `audit_deployment` uses."""

    def __init__(self, seed=0):
        self.kafka = MemoryCluster(seed)
        self.clock = self.kafka.clock
        self.inputs, self.output, self.group = ["in"], "out", "group"
        self.settings = {"embedding": "none", "session_seconds": 3}
        self.instances = []
        self.produced_count = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for instance in self.instances:
            instance.kill()
        self.kafka.close()

    def get_topic_name(self, suffix):
        return f"{self.output}.{suffix}"

    def get_log(self, topic, partition=0):
        return self.kafka.get_log(Partition(topic, partition))

    def create_input(self, partitions=1):
        for topic in self.inputs:
            self.kafka.create_topic(topic, partitions)
        return self

    def produce_messages(self, count, topic=None, **options):
        """Write the next `count` demo messages to `topic`, by default the first input topic."""
        records = encode_keyed_records(get_demo_messages()[self.produced_count : self.produced_count + count])
        assert len(records) == count
        self.kafka.write_records(topic or self.inputs[0], records, **options)
        self.produced_count += count
        return self

    def start_instance(self, **settings):
        self.instances.append(MemoryInstance(self.kafka, self._build_settings(settings)))
        return self.instances[-1]

    def run_once(self, count, **settings):
        """Write `count` more messages, run an instance until they are labelled, and stop it."""
        instance = self.produce_messages(count).start_instance(**settings)
        self.wait_until_drained()
        instance.stop()
        return instance

    def run_check(self, **settings):
        """Run `check_deployment`, and return "verdict: detail" for each subject."""
        merged_settings = self._build_settings(settings)
        fingerprint = compute_feature_fingerprint(
            merged_settings, get_extractor(merged_settings[ClusterSettings])
        )
        findings = check_deployment(
            MemoryClients(self.kafka),
            TopicNames.from_settings(merged_settings[TopicSettings]),
            merged_settings,
            fingerprint,
        )
        return {subject: f"{verdict}: {detail}" for verdict, subject, detail in findings}

    def run_reset(self):
        return reset_deployment(*self.command_arguments, None)

    @property
    def command_arguments(self):
        """The (clients, topic names) arguments that the command functions take."""
        return MemoryClients(self.kafka), TopicNames.from_settings(self._build_settings({})[TopicSettings])

    def wait_until(self, condition, description, timeout_seconds=TIMEOUT_SECONDS):
        deadline = self.clock.now() + timeout_seconds
        while not (value := condition()):
            failures = [instance.failure for instance in self.instances]
            assert self.clock.now() < deadline, f"timed out waiting for {description}; failures: {failures}"
            self.clock.sleep(0.5)
        return value

    def wait_until_drained(self):
        """Wait until the group has committed every record of the input."""
        end_offsets = {
            Partition(name, record.partition): record.offset + 1
            for name in self.inputs
            for record in self.kafka.read_records(name)
        }

        def is_drained():
            offsets, output_topic = self.kafka.groups[self.group].offsets, self.kafka.topics.get(self.output)
            committed = {
                partition: json.loads(commit.metadata or "{}") | commit._asdict()
                for partition, commit in offsets.items()
            }
            return all(
                self._covers_offset(committed.get(partition), partition, end)
                for partition, end in end_offsets.items()
            ) and all(log.last_stable == len(log.entries) for log in output_topic.logs)

        self.wait_until(lambda: self.output in self.kafka.topics and is_drained(), "the input to be labelled")

    def _covers_offset(self, checkpoint, partition, end_offset):
        """Return whether `checkpoint` covers `end_offset`. One from before a log truncation does not."""
        epoch = self.kafka.get_log(partition).entries[end_offset - 1].leader_epoch
        return (
            bool(checkpoint)
            and checkpoint["offset"] >= end_offset
            and checkpoint.get("leader_epoch", -1) >= epoch
        )

    def _build_settings(self, overrides):
        names = {"input_topic": tuple(self.inputs), "output_topic": self.output, "group_id": self.group}
        return CachedSettings(**names | self.settings | overrides)
