"""The NMI on a backlog in six partitions is within TOLERANCE of `replay` on the same stream."""

import pytest

from tests.support.data import read_stream
from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.instance import wait_until
from tests.support.deployment.records import encode_keyed_records
from tests.support.deployment.scores import compute_label_nmi, compute_replay_nmi

TOLERANCE = 0.03


def write_skewed_backlog(deployment, name):
    """Write stream `name` skewed to partition 0, so that equal read rates would mix distant timestamps."""
    messages = read_stream(name)
    records = encode_keyed_records(messages)
    deployment.create_input(6)
    for partition in range(6):
        partition_records = [
            record for index, record in enumerate(records) if max(index % 9 - 3, 0) == partition
        ]
        deployment.kafka.write_records(deployment.input, partition_records, partition=partition)
    return messages


def assert_nmi_near_replay(deployment, name, messages, case):
    actual_nmi, expected_nmi = (
        compute_label_nmi(messages, audit_deployment(deployment)),
        compute_replay_nmi(name),
    )
    print(f"\n{name}, {case}: NMI {actual_nmi:.3f}, and replay's is {expected_nmi:.3f}")
    assert actual_nmi >= expected_nmi - TOLERANCE


@pytest.mark.parametrize("name", ["tweets-t", pytest.param("headlines", marks=pytest.mark.long)])
def test_nmi_matches_replay_with_three_instances(deployment, name):
    messages = write_skewed_backlog(deployment, name)
    for _ in range(3):
        deployment.start_instance()
    deployment.wait_until_drained()
    assert all(instance.get_metric("messages_total") for instance in deployment.instances)
    assert_nmi_near_replay(deployment, name, messages, "3 instances")


@pytest.mark.long
@pytest.mark.parametrize("name", ["tweets-t", "headlines"])
def test_nmi_matches_replay_after_ten_kills(deployment, name):
    messages = write_skewed_backlog(deployment, name)
    for _ in range(10):
        instance = deployment.start_instance()
        deployment.wait_for_progress()
        instance.kill()
    assert deployment.sum_committed_offsets() < len(messages), "the backlog was drained before the last kill"
    deployment.start_instance()
    assert_nmi_near_replay(deployment, name, messages, "1 instance killed ten times")


@pytest.mark.long
def test_an_instance_that_waits_for_an_older_backlog_is_healthy(deployment):
    deployment.create_input(2).produce_messages(300_000, partition=0)
    deployment.produce_messages(5000, partition=1)
    deployment.flags += ["--stall-seconds", "5"]
    instances = deployment.start_instances(2)

    def is_done():
        assert [instance.http_get("metrics", "/healthz")[0] for instance in instances] == [200, 200]
        return deployment.sum_committed_offsets() == deployment.produced_count

    wait_until(is_done, "both backlogs")
    assert not any(instance.find_log_entries("timed out waiting for a model") for instance in instances)
    assert deployment.read_summary()["progress"]["learned"] == deployment.produced_count
