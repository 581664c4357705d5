"""Single faults on a real broker under load. Most are marked long: in-memory fault schedules cover them."""

import random
import time
from contextlib import ExitStack, closing
from itertools import product

import pytest

from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.deployment import FAST_FAILOVER_FLAGS, Deployment
from tests.support.deployment.instance import wait_until
from tests.support.deployment.topics import ExternalKafkaClient, confluent

MESSAGES_PER_SECOND = 1000
CONSUMER_OFFSETS = "__consumer_offsets"


def wait_for_learner(instances):
    return wait_until(
        lambda: next((instance for instance in instances if instance.is_learner), None), "a learner"
    )


@pytest.mark.long
def test_exactly_once_after_sigkill_at_random_times(deployment):
    rng = random.Random(5)
    deployment.create_input().flags += ["--window-min-messages", "100000"]
    with deployment.generate_load(MESSAGES_PER_SECOND // 2):
        for _ in range(2):
            instance = deployment.start_instance()
            deployment.wait_for_progress()
            time.sleep(rng.random())
            instance.kill()
        deployment.start_instance()

    assert (
        len(audit_deployment(deployment))
        == deployment.read_summary()["window"]["messages"]
        == deployment.produced_count
    )


@pytest.mark.long
def test_instances_of_both_clients_join_and_leave(deployment):
    first = deployment.create_input().start_instance()
    with deployment.generate_load(MESSAGES_PER_SECOND):
        deployment.wait_for_progress()
        second = deployment.start_instance("--kafka-client", "confluent-kafka")
        wait_until(lambda: second.get_metric("messages_total"), "labels from the second instance")
        assert len(first.find_log_entries("now the learner")) == 1, (
            "a joining instance must not restart the learner"
        )
        first.stop()
        wait_for_learner([second])
        deployment.wait_for_progress(MESSAGES_PER_SECOND)

    assert len(audit_deployment(deployment)) == deployment.produced_count


@pytest.mark.long
def test_a_frozen_labeller_and_a_frozen_learner_are_replaced_then_resumed(deployment, library):
    deployment.flags += ["--kafka-client", library]
    instances = deployment.create_input().start_instances(2)
    learner = wait_for_learner(instances)
    [labeller] = [instance for instance in instances if instance is not learner]
    with deployment.generate_load(MESSAGES_PER_SECOND):
        for suspended_instance, active_instance in ((labeller, learner), (learner, labeller)):
            deployment.wait_for_progress(MESSAGES_PER_SECOND // 2)
            suspended_instance.suspend()
            wait_until(
                lambda instance=active_instance: instance.partitions == {0, 1, 2} and instance.is_learner,
                "failover",
            )
            deployment.wait_for_progress(MESSAGES_PER_SECOND // 2)
            suspended_instance.resume()
            wait_until(
                lambda instance=active_instance: 0 < len(instance.partitions) < 3,
                "the resumed instance to rejoin",
            )

    assert len(audit_deployment(deployment)) == deployment.produced_count


@pytest.mark.parametrize("client", ["kafka-python", pytest.param("confluent-kafka", marks=pytest.mark.long)])
def test_recovers_from_broker_restart(deployment, client):
    deployment.flags += ["--kafka-client", client, "--stall-seconds", "3", "--shutdown-seconds", "2"]
    surviving_instance, terminated_instance = deployment.create_input().start_instances(2)
    deployment.produce_messages(30_000)
    wait_until(lambda: surviving_instance.get_metric("messages_total"), "the first labels")
    deployment.broker.kill()
    try:
        terminated_instance.process.terminate()
        assert terminated_instance.process.wait(10) == 0, (
            "shutdown must meet its deadline while the broker is down"
        )
        wait_until(
            lambda: surviving_instance.http_get("metrics", "/healthz")[0] == 503, "/healthz to return 503"
        )
        wait_until(
            lambda: surviving_instance.find_log_entries("restarting from the last committed state"),
            "a warning",
        )
    finally:
        deployment.broker.start()

    assert len(audit_deployment(deployment)) == deployment.produced_count
    wait_until(lambda: surviving_instance.http_get("metrics", "/healthz")[0] == 200, "/healthz to return 200")


def begin_labeller_transaction(deployment):
    """Open a labeller transaction that, if committed, would add a spurious label and skip future records."""
    kafka = deployment.kafka
    producer = kafka.create_producer(
        {"transactional.id": deployment.get_topic_name(f"labeller-{deployment.input}-1")}
    )
    producer.init_transactions()
    producer.begin_transaction()
    kafka.write_records(deployment.get_topic_name("offsets"), [(b"key", b"{}")], producer)
    kafka.write_records(deployment.output, [(b"key", b'{"id": "stray"}')], producer, partition=0)
    with closing(kafka.create_consumer(deployment.group)) as consumer:
        offsets = [confluent.TopicPartition(deployment.input, 1, 220)]
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
    return producer


@pytest.mark.parametrize("is_running", [False, pytest.param(True, marks=pytest.mark.long)])
def test_recovers_from_log_truncation_and_hanging_transaction(broker, unique_name, tmp_path, is_running):
    """Runs one deployment per client library. One of two input partitions is refilled before it is polled.

    The learner's last commit loses one marker, and an abort by an exited labeller loses all its markers.
    """
    with ExitStack() as stack:
        deployments = [
            stack.enter_context(
                Deployment(
                    broker,
                    f"{unique_name}{client}",
                    tmp_path,
                    [*FAST_FAILOVER_FLAGS, "--kafka-client", client],
                )
            )
            for client in ("kafka-python", "confluent-kafka")
        ]
        for deployment in deployments:
            deployment.create_input(2).start_instance()
            for count, partition in product((200, 10), (0, 1)):
                deployment.produce_messages(count, partition=partition)
        for deployment in deployments:
            deployment.wait_until_drained()
            deployment.instances[0].suspend() if is_running else deployment.instances[0].stop()
        open_producers = list(map(begin_labeller_transaction, deployments))
        topics = [
            CONSUMER_OFFSETS,
            *(
                name
                for client_deployment in deployments
                for name in (client_deployment.output, client_deployment.get_topic_name("offsets"))
            ),
        ]
        end_offsets = {topic: deployments[0].kafka.get_end_offsets(topic)[0] for topic in topics}
        for producer in open_producers:
            producer.abort_transaction()
        wait_until(lambda: all(map(deployments[0].kafka.has_no_open_transaction, topics)), "the markers")
        broker.kill()
        for topic, end in end_offsets.items():
            broker.truncate_log(topic, 0, end_offset=end)
        for deployment in deployments:
            broker.truncate_log(deployment.input, 0, end_offset=200)
            broker.truncate_log(deployment.input, 1, end_offset=200)
            broker.truncate_log(deployment.get_topic_name("ids"), 0, end_offset=1)
        broker.start()
        for deployment in deployments:
            deployment.kafka = ExternalKafkaClient(
                broker.address
            )  # The old client still has the last leader epoch.
            deployment.produce_messages(10, partition=0)
            assert not deployment.kafka.has_no_open_transaction(deployment.get_topic_name("ids"))
            deployment.instances[0].resume() if is_running else deployment.start_instance()

        for deployment in deployments:
            instance = deployment.instances[-1]
            wait_until(
                lambda bound_instance=instance: bound_instance.get_metric("truncated_messages_total") == 20,
                "truncation detection",
            )
            deployment.produce_messages(20, partition=1)
            wait_until(
                lambda bound_deployment=deployment: (
                    len(bound_deployment.read_labels()) >= bound_deployment.produced_count
                ),
                "the new records' labels",
            )
            ids = [label["id"] for label in deployment.read_labels()]
            assert (
                len(ids)
                == len(set(ids))
                == deployment.read_summary()["progress"]["learned"]
                == deployment.produced_count
            )
            assert is_running or deployment.kafka.has_no_open_transaction(deployment.get_topic_name("ids"))
