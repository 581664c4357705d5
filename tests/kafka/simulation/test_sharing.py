"""Sharing of a consumer group, an output topic and a learner between instances."""

import pytest

from stream_trtd.serialization import chunking
from tests.support.deployment.audit import audit_deployment


def test_learner_gets_no_partition_when_instances_exceed_partitions(memory, find_log_entries):
    first_instance = memory.create_input().start_instance().wait_until_ready()
    memory.start_instance().wait_until_ready()
    memory.clock.sleep(2)
    assert len(audit_deployment(memory.produce_messages(50))) == 50
    assert first_instance.is_learner
    assert not first_instance.get_metric("messages_total")
    assert len(find_log_entries("now the learner")) == 1


def test_rejects_second_group_on_one_output_without_fencing(memory, find_log_entries):
    memory.create_input().produce_messages(50).start_instance().wait_until_ready()
    assert "belongs to the group 'group'" in memory.start_instance(group_id="second").get_exit_message()
    assert len(audit_deployment(memory)) == 50
    assert len(find_log_entries("now the learner")) == 1


@pytest.mark.parametrize("first_is_running", [True, False])
def test_a_second_output_on_one_group_is_refused(memory, first_is_running):
    first_instance = memory.create_input(2).produce_messages(50).start_instance()
    memory.wait_until_drained()
    if not first_is_running:
        first_instance.stop()
    memory.produce_messages(50)

    assert memory.run_check(output_topic="second")["group group"].startswith(
        "FAIL: the group 'group' reads for"
    )
    assert "reads for the output out" in memory.start_instance(output_topic="second").get_exit_message()

    assert "second" not in memory.kafka.topics
    memory.start_instance()
    assert len(audit_deployment(memory)) == 100


@pytest.mark.parametrize("setting", ["group_id", "output_topic"])
@pytest.mark.parametrize("head_start", [0, 0.05, 0.2, 0.4])
def test_rejects_one_of_two_conflicting_concurrent_instances(memory, setting, head_start):
    instances = {"one": memory.create_input(2).produce_messages(50).start_instance(**{setting: "one"})}
    memory.clock.sleep(head_start)
    instances["two"] = memory.start_instance(**{setting: "two"})
    memory.clock.sleep(20)

    [winner] = [name for name, instance in instances.items() if instance.is_running]
    setattr(memory, {"group_id": "group", "output_topic": "output"}[setting], winner)
    assert len(audit_deployment(memory)) == 50


def test_rejects_instance_with_different_fingerprint_immediately(memory):
    memory.create_input(2).produce_messages(50).start_instance()
    memory.wait_until_drained()
    memory.clock.sleep(5)
    assert memory.run_check()["stored state"].startswith("ok: `run` would join")
    assert memory.run_check(stop_words=("zebra",))["stored state"].startswith(
        "FAIL: the running learner has different"
    )

    start_time, mismatched_instance = memory.clock.now(), memory.start_instance(stop_words=("zebra",))

    assert "the running learner has different stop_words" in mismatched_instance.get_exit_message()
    assert memory.clock.now() - start_time < 5
    assert not mismatched_instance.get_metric("messages_total")
    assert len(audit_deployment(memory.produce_messages(50))) == 100


def test_follower_reads_multi_chunk_model(memory, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 300)
    memory.create_input().start_instance().wait_until_ready()
    follower = memory.start_instance().wait_until_ready()
    memory.clock.sleep(2)

    labels = audit_deployment(memory.produce_messages(600))

    assert b"model/3" in memory.kafka.read_table(memory.get_topic_name("model"))
    assert follower.get_metric("messages_total", outcome="assigned") > 200
    assert follower.get_metric("messages_total") == len(labels)


def test_resends_corrupt_training_batch_before_learning_successors(memory, find_log_entries):
    memory.create_input().start_instance(batch_size=10).wait_until_ready()
    memory.start_instance(batch_size=10).wait_until_ready()
    memory.clock.sleep(2)
    send_counter = iter(range(1000))
    memory.kafka.transform_value = lambda topic, value: (
        value[:-1] if topic.endswith("evidence") and next(send_counter) == 1 else value
    )

    memory.produce_messages(40).clock.sleep(3)

    assert len(memory.read_labels()) == 40, "without waiting for a timeout"
    assert len(audit_deployment(memory)) == 40
    assert find_log_entries("unreadable training batch")


def test_a_slow_learner_causes_back_pressure_and_no_rebalance(memory):
    learner = memory.create_input().start_instance(session_seconds=300).wait_until_ready()
    labeller = memory.start_instance(batch_size=10).wait_until_ready()
    memory.clock.sleep(2)
    rebalances, sent_count = (
        labeller.get_metric("rebalances_total"),
        len(memory.kafka.read_records(memory.get_topic_name("evidence"))),
    )

    learner.suspend()
    memory.produce_messages(400).clock.sleep(15)
    assert len(memory.kafka.read_records(memory.get_topic_name("evidence"))) - sent_count == 8
    memory.wait_until(labeller.health.get_stalled_loops, "the health check to report a stall")
    assert labeller.get_metric("lag_messages") == 400
    learner.suspend(False)

    assert len(audit_deployment(memory)) == 400
    assert labeller.get_metric("rebalances_total") == rebalances


def test_page_reports_unresponsive_broker(memory):
    instance = memory.create_input().start_instance().wait_until_ready()
    for memory.kafka.is_down, problem in ((False, None), (True, "Kafka is not answering"), (False, None)):
        memory.clock.sleep(30)
        assert instance.page.get_problem() == problem


@pytest.mark.parametrize("requests", range(4, 12))
def test_learner_fenced_during_restore_does_not_report_corruption(memory, requests):
    paused_instance = memory.create_input().produce_messages(300).start_instance()
    assert memory.clock.wait_until(lambda: memory.kafka.producer_epochs["out.learner"], 10)
    target_request_count = memory.kafka.request_count + requests
    memory.clock.wait_until(lambda: memory.kafka.request_count >= target_request_count, 10)
    paused_instance.suspend()
    memory.start_instance()
    memory.wait_until_drained()

    paused_instance.suspend(False)
    memory.clock.sleep(5)

    assert paused_instance.is_running
    assert len(audit_deployment(memory.produce_messages(10))) == 310
