"""Failover time: the gap in label output after an instance is stopped or killed.

python -m benchmarks.failover [--repeats 3]

The daemon uses its default settings, and the broker its default delays. The load is 500 messages per second
on six partitions. Time is measured from the signal until every partition has a committed label for a record
produced after the process exited. A single instance is restarted as soon as it exits. The table shows the
maximum over the repeats, in seconds.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.tables import print_table
from tests.support.broker.node import Broker
from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.deployment import Deployment
from tests.support.deployment.instance import DaemonProcess

DEFAULT_BROKER_DELAYS = {
    "group.initial.rebalance.delay.ms": 3000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 10_000,
}
SIGNALS = {"SIGTERM": DaemonProcess.stop, "`kill -9`": DaemonProcess.kill}
TARGETS = {
    "the only instance": (1, True),
    "the learner of three": (3, True),
    "a labeller of three": (3, False),
}
PARTITIONS = 6


def measure_failover(deployment, instance_count, targets_learner, terminate):
    running_instances = [instance for instance in deployment.instances if instance.is_running]
    running_instances += deployment.start_instances(instance_count - len(running_instances))
    deployment.wait_for_new_labels()
    target = next(instance for instance in running_instances if instance.is_learner == targets_learner)
    signal_time = time.monotonic()
    terminate(target)
    if instance_count == 1:
        deployment.start_instance()
    deployment.wait_for_new_labels()
    return time.monotonic() - signal_time


def measure_client(broker, client, repeats):
    flags = ["--kafka-client", client]
    with (
        tempfile.TemporaryDirectory() as log_directory,
        Deployment(broker, client, Path(log_directory), flags) as deployment,
    ):
        with deployment.create_input(PARTITIONS).generate_load(500):
            max_durations = [
                max(measure_failover(deployment, *target, terminate) for _ in range(repeats))
                for target in TARGETS.values()
                for terminate in SIGNALS.values()
            ]
        audit_deployment(deployment)
    return [f"{seconds:.1f}" for seconds in max_durations]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    clients = ("kafka-python", "confluent-kafka")
    with Broker(DEFAULT_BROKER_DELAYS) as kafka_broker:
        columns = [measure_client(kafka_broker, client, arguments.repeats) for client in clients]
    cases = [f"{name} to {target}" for target in TARGETS for name in SIGNALS]
    print_table(["seconds until labels resume", *clients], zip(cases, *columns, strict=True))
