"""Seeded fault schedules, each verified by the same audit as the chaos tests."""

import json
import logging
import random
import uuid
from itertools import combinations
from typing import get_args
from unittest.mock import patch

import pytest

from stream_trtd.clustering.results import EditKind
from stream_trtd.kafka.clients.interface import Partition
from tests.support.deployment.audit import audit_deployment
from tests.support.memory.deployment import MemoryDeployment

FAULTS_PER_SCHEDULE = 4


class FaultInjector:
    """Each public method injects one kind of fault."""

    def __init__(self, deployment, rng):
        self._deployment, self._kafka, self._rng = deployment, deployment.kafka, rng
        self._running_instances = [deployment.start_instance() for _ in range(rng.randint(1, 3))]

    def kill_instance(self):
        self._replace_instance(self._choose_instance()).kill()

    def terminate_instance(self):
        self._replace_instance(self._choose_instance()).terminate()

    def freeze_instance(self):
        """Pause an instance for less than the session timeout, more, or more than the transaction timeout."""
        instance = self._choose_instance()
        instance.suspend()
        self._deployment.clock.sleep(self._rng.choice((1, 5, 12)))
        instance.suspend(False)

    def stop_all_until_the_offsets_expire(self):
        for instance in self._running_instances:
            instance.kill()
        self._deployment.clock.sleep(12)
        self._kafka.groups[self._deployment.group].offsets.clear()
        self._running_instances = [self._deployment.start_instance() for _ in self._running_instances]

    def restart_broker(self):
        self._kafka.is_down = True
        if self._rng.random() < 0.5:
            self._kafka.drop_markers()
        self._deployment.clock.sleep(self._rng.choice((1, 11)))
        for topic in self._kafka.topics.values():
            for log in topic.logs:
                log.leader_epoch += 1
        self._kafka.is_down = False

    def drop_requests_and_responses(self):
        self._kafka.failure_rate = 0.1
        self._deployment.clock.sleep(2)
        self._kafka.failure_rate = 0

    def corrupt_training_messages(self):
        def corrupt_value(topic, value):
            should_corrupt = topic == self._deployment.get_topic_name("evidence") and self._rng.random() < 0.3
            return value[:-1] if should_corrupt else value

        previous_hook, self._kafka.transform_value = self._kafka.transform_value, corrupt_value
        self._deployment.produce_messages(20).clock.sleep(1)
        self._kafka.transform_value = previous_hook

    def add_partition(self):
        self._kafka.add_partitions(self._rng.choice(self._deployment.inputs))

    def delete_topic(self):
        topic = self._deployment.get_topic_name(self._rng.choice(("evidence", "model")))
        if topic in self._kafka.topics:
            self._kafka.delete_topic(topic)

    def compact_topics(self):
        for suffix in ("state", "model", "ids", "offsets"):
            if log := self._kafka.get_log(Partition(self._deployment.get_topic_name(suffix), 0)):
                log.compact()

    def _choose_instance(self):
        learners = [instance for instance in self._running_instances if instance.is_learner]
        return self._rng.choice(learners + self._running_instances)

    def _replace_instance(self, instance):
        self._running_instances[self._running_instances.index(instance)] = self._deployment.start_instance()
        return instance


def run_schedule(seed):
    rng, fault_names = random.Random(seed), [name for name in vars(FaultInjector) if not name.startswith("_")]
    # Client ids determine the order of instances in the group, so UUIDs are seeded too.
    get_random_bits = random.Random(seed).getrandbits
    with (
        patch("uuid.uuid4", lambda: uuid.UUID(int=get_random_bits(128))),
        MemoryDeployment(seed) as deployment,
    ):
        deployment.inputs = ["in", "other"][: rng.randint(1, 2)]
        deployment.settings["batch_size"] = rng.choice((15, 500))
        kafka = deployment.create_input(rng.randint(1, 3)).produce_messages(40).kafka
        faults = FaultInjector(deployment, rng)
        deployment.clock.sleep(rng.choice((0.3, 2)))
        for name in rng.choices(fault_names, k=FAULTS_PER_SCHEDULE):
            topic = rng.choice(deployment.inputs)
            deployment.produce_messages(rng.randint(1, 30), topic)
            kafka.write_records(topic, [(b"bad", b"not json"), (b"user%d" % rng.randrange(37), None)])
            if deployment.get_topic_name("edits") in kafka.topics:
                edit = {"kind": rng.choice(get_args(EditKind)), "name": "Ours", "into": 0}
                kafka.write_records(
                    deployment.get_topic_name("edits"),
                    [(None, json.dumps(edit | {"cluster_id": rng.randrange(4)}).encode())],
                )
            # Counting requests rather than time injects the fault between the steps of a commit.
            goal = kafka.request_count + rng.randint(1, 40)
            deployment.clock.wait_until(lambda goal=goal: kafka.request_count >= goal, 2)
            getattr(faults, name)()

        assert len(audit_deployment(deployment.produce_messages(5))) == deployment.produced_count
        assert not [instance.failure for instance in deployment.instances if instance.failure]
        check_edits_and_trends(deployment)


def check_edits_and_trends(deployment):
    """Assert one response per edit, one event per applied edit, and no duplicate breaking story."""

    def read_topic(suffix):
        return {
            record.offset: json.loads(record.value)
            for record in deployment.kafka.read_records(deployment.get_topic_name(suffix))
            if record.value
        }

    def are_all_edits_answered():
        requests = [offset for offset, record in read_topic("edits").items() if "kind" in record]
        return requests == [
            record["answers"] for record in read_topic("edits").values() if "answers" in record
        ]

    deployment.wait_until(are_all_edits_answered, "a response to each edit request")
    applied_versions = [record["model"] for record in read_topic("edits").values() if "model" in record]
    assert [event["model"] for event in deployment.read_events() if "edit" in event] == applied_versions
    breaking = [record for record in read_topic("trends").values() if record["kind"] == "breaking"]
    for record, later_record in combinations(breaking, 2):
        # A cluster may be reported as breaking again only if most of its terms have changed.
        if record["cluster_id"] == later_record["cluster_id"]:
            assert 2 * len(set(record["terms"]) & set(later_record["terms"])) < len(later_record["terms"])
    assert {record["cluster_id"] for record in breaking} <= {
        event["cluster_id"] for event in deployment.read_events()
    }


@pytest.mark.parametrize(
    "first",
    [*range(0, 200, 20), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(200, 3000, 20))],
)
def test_audit_passes_for_twenty_fault_schedules(first, caplog):
    caplog.set_level(logging.ERROR)
    for seed in range(first, first + 20):
        print(f"seed {seed}")
        run_schedule(seed)
