"""Random faults on three instances under load."""

import random
import time
from collections import Counter

import pytest

from tests.support.broker.fixtures import run_broker
from tests.support.broker.quorum import Quorum
from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.deployment import Deployment
from tests.support.deployment.instance import wait_until

INSTANCE_COUNT = 3
QUIET_SECONDS = 12


class ChaosRunner:
    def __init__(self, deployment, clients, seed):
        self._deployment, self._clients = deployment, clients
        self._rng = random.Random(seed)
        self.instances = [self._start_instance() for _ in range(INSTANCE_COUNT)]
        self.faults = Counter()

    def inject_fault(self, fault):
        """Inject `fault`: 75% of the time after progress resumes, otherwise possibly during recovery."""
        if self._rng.random() < 0.75:
            self._deployment.wait_for_progress()
        time.sleep(self._rng.uniform(0, 1.5))
        for instance in self.instances:
            assert instance.is_running, f"exit status {instance.process.returncode}:\n{instance.output}"
        getattr(self, fault)()
        self.faults[fault] += 1

    def kill(self):
        self._replace_instance(self._rng.choice(self.instances)).kill()

    def kill_learner(self):
        self._replace_instance(self._wait_for_learner()).kill()

    def kill_all(self):
        for instance in list(self.instances):
            self._replace_instance(instance).kill()

    def terminate(self):
        self._replace_instance(self._rng.choice(self.instances).wait_until_ready()).stop()

    def freeze(self, instance=None):
        """Suspend an instance for less than the session timeout, more, or past the transaction timeout."""
        instance = instance or self._rng.choice(self.instances)
        instance.suspend()
        time.sleep(self._rng.choice((1, 5, 6, 12)))
        instance.resume()

    def freeze_learner(self):
        self.freeze(self._wait_for_learner())

    def kill_broker(self):
        for instance in self.instances:
            instance.wait_until_ready()  # An instance exits if its first connection fails.
        broker = self._rng.choice(self._deployment.broker.nodes)
        broker.kill()
        broker.start()
        self._deployment.broker.wait_until_in_sync()

    def freeze_broker(self):
        """Suspend a broker, and check that labelling continues, also across an instance restart."""
        broker = self._rng.choice(self._deployment.broker.nodes)
        with broker.suspend_process():
            self._deployment.wait_for_new_labels()
            self.kill()
            self._deployment.wait_for_new_labels()
        self._deployment.broker.wait_until_in_sync()

    def add_partition(self):
        kafka, topic = self._deployment.kafka, self._deployment.input
        kafka.add_partitions(topic, kafka.count_partitions(topic) + 1)

    def _start_instance(self):
        return self._deployment.start_instance("--kafka-client", self._rng.choice(self._clients))

    def _replace_instance(self, instance):
        self.instances[self.instances.index(instance)] = self._start_instance()
        return instance

    def _wait_for_learner(self):
        return wait_until(
            lambda: next((instance for instance in self.instances if instance.is_learner), None), "a learner"
        )


def run_chaos(deployment, clients, faults, message_count, messages_per_second):
    kafka = deployment.create_input(6).kafka
    # Delay compaction, because the audit reads every cluster id's full event history.
    kafka.create_topic(
        deployment.get_topic_name("clusters"),
        1,
        {"cleanup.policy": "compact", "min.compaction.lag.ms": 10**8},
    )
    injector = ChaosRunner(deployment, clients, seed=len(faults))
    with deployment.generate_load(messages_per_second):
        for fault in faults:
            injector.inject_fault(fault)
            kafka.write_records(deployment.input, [(b"bad", b"not json"), (b"gone", None)])
        wait_until(
            lambda: deployment.produced_count >= message_count,
            "enough messages",
            message_count / messages_per_second * 2,
        )

    deployment.wait_until_drained(600)
    labels = audit_deployment(deployment)

    assert len(labels) == deployment.produced_count
    assert all(instance.is_running for instance in injector.instances)
    cluster_count = len({label["cluster_id"] for label in labels} - {None})
    print(f"\n{clients}: {len(labels):,} messages, {cluster_count:,} ids, faults {dict(injector.faults)}")


@pytest.fixture
def replicated_deployment(unique_name, tmp_path):
    with run_broker(Quorum) as brokers, Deployment(brokers, unique_name, tmp_path) as deployment:
        yield deployment


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_random_faults_on_three_brokers(replicated_deployment, library):
    """The brokers are newly started, so the instances also encounter coordinator elections in progress."""
    faults = ["kill", "kill_learner", "terminate", "freeze", "kill_broker", "freeze_broker"] * 2
    random.Random(library).shuffle(faults)
    run_chaos(replicated_deployment, (library,), faults, 50_000, 500)


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_labels_resume_within_30_seconds_of_any_brokers_freeze(replicated_deployment, library):
    replicated_deployment.flags = ["--kafka-client", library]
    instance = replicated_deployment.create_input().start_instance()
    with replicated_deployment.generate_load(50):
        for broker in replicated_deployment.broker.nodes:
            replicated_deployment.wait_for_new_labels()
            with broker.suspend_process():
                resume_seconds = replicated_deployment.wait_for_new_labels()
                instance.stop()
                instance = replicated_deployment.start_instance()
                startup_seconds = replicated_deployment.wait_for_new_labels()
            print(
                f"\n{library}: labels after {resume_seconds:.0f} s when running, "
                f"and {startup_seconds:.0f} s from a start"
            )
            assert max(resume_seconds, startup_seconds) < 30
            replicated_deployment.broker.wait_until_in_sync()
    assert len(audit_deployment(replicated_deployment)) == replicated_deployment.produced_count


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_labels_resume_within_30_seconds_of_a_clean_stop_under_a_quiet_input(replicated_deployment, library):
    """A rolling restart. librdkafka hangs when the coordinator stops between two transactions."""
    deployment = replicated_deployment
    deployment.flags = ["--kafka-client", library]
    instance = deployment.create_input().start_instance()
    for broker in deployment.broker.nodes:
        with deployment.generate_load(50):
            deployment.wait_for_new_labels()
        deployment.wait_until_drained()
        broker.stop()
        time.sleep(QUIET_SECONDS)
        with deployment.generate_load(50):
            resume_seconds = deployment.wait_for_new_labels()
        causes = [entry["cause"] for entry in instance.find_log_entries("restarting from")]
        print(f"\n{library}: labels after {resume_seconds:.0f} s; restarts so far: {causes}")
        assert resume_seconds < 30
        broker.start()
        deployment.broker.wait_until_in_sync()
    assert len(audit_deployment(deployment)) == deployment.produced_count


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_random_faults_on_one_broker(deployment, library):
    fault_counts = Counter(
        kill=12,
        kill_learner=10,
        kill_all=3,
        terminate=8,
        freeze=6,
        freeze_learner=6,
        kill_broker=3,
        add_partition=2,
    )
    faults = list(fault_counts.elements())
    random.Random(library).shuffle(faults)
    run_chaos(deployment, (library,), faults, 500_000, 2000)
