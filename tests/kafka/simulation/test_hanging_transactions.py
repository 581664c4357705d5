"""Transactions whose markers a broker has lost: each keeps its outcome."""

import pytest

from stream_trtd.kafka.clients.interface import RefusedError
from tests.support.command import generate_rows_with_burst
from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.records import encode_keyed_records
from tests.support.memory.clients import MemoryConsumer

LEARNER, LABELLER = "out.learner", "out.labeller-in-0"


def kill_with_open_transaction(memory, instances, writer, topic, substring=b""):
    """Kill `instances` once `writer` has an open transaction with `substring` in partition 0 of `topic`."""

    def has_open_record():
        return writer in memory.kafka.transactions and any(
            entry.transaction.transactional_id == writer and substring in (entry.value or b"")
            for log in filter(None, [memory.get_log(topic)])
            for _, entry in log.iter_uncommitted(log.last_stable)
        )

    assert memory.clock.wait_until(has_open_record, 60)
    for instance in instances:
        instance.kill()


def drop_last_marker(memory, topic):
    log = memory.get_log(topic)
    log.truncate_tail(1)
    assert log.last_stable < len(log.entries)


@pytest.mark.parametrize(
    ("writer", "topic", "substring"),
    [
        (LEARNER, "out.clusters", b'"born"'),
        (LEARNER, "out.trends", b'"breaking"'),
        (LEARNER, "out.model", b""),
        (LEARNER, "out.ids", b""),
        (LABELLER, "out", b""),
        (LABELLER, "out.dead-letter", b""),
    ],
)
def test_aborted_transaction_stays_aborted_when_one_marker_is_lost(memory, writer, topic, substring):
    records = encode_keyed_records(generate_rows_with_burst(1300)[700:])
    memory.create_input().kafka.write_records("in", [*records, (None, b"not json")])
    kill_with_open_transaction(memory, [memory.start_instance()], writer, topic, substring)
    log = memory.get_log(topic)
    transaction = log.entries[log.last_stable].transaction
    memory.kafka.fence_producer(writer)
    drop_last_marker(memory, topic)

    memory.start_instance()

    assert len(audit_deployment(memory)) == 600
    assert log.last_stable == len(log.entries)
    assert not transaction.is_committed


def test_reset_does_not_commit_aborted_events(memory):
    instance = memory.create_input().produce_messages(600).start_instance()
    kill_with_open_transaction(memory, [instance], LEARNER, "out.clusters", b'"born"')
    memory.kafka.fence_producer(LEARNER)
    drop_last_marker(memory, "out.clusters")
    memory.clock.sleep(5)

    assert memory.run_reset().retired_count == 0
    assert memory.read_events() == []


def test_aborted_labels_stay_aborted_after_another_instance_relabels_their_input(memory):
    instance = memory.create_input(2).produce_messages(100, partition=1).start_instance()
    memory.kafka.create_topic(memory.output)
    kill_with_open_transaction(memory, [instance], LABELLER, "out")
    memory.kafka.fence_producer(LABELLER)
    drop_last_marker(memory, "out")
    log = memory.get_log("out")
    aborted_labels = [(entry.key, entry.value) for _, entry in log.iter_uncommitted(0)]
    memory.kafka.write_records("out", aborted_labels)
    offsets = memory.kafka.groups[memory.group].offsets
    offsets[max(offsets)] = offsets[max(offsets)]._replace(offset=len(aborted_labels))

    memory.produce_messages(10, partition=1).start_instance()

    assert len(audit_deployment(memory)) == 110


def test_committed_transaction_survives_loss_of_all_markers_but_one(memory):
    instance = memory.create_input().produce_messages(400).start_instance()
    assert memory.clock.wait_until(lambda: "out.clusters" in memory.kafka.topics and memory.read_events(), 60)
    instance.kill()
    for topic in ("out.state", "out.model"):
        drop_last_marker(memory, topic)

    memory.start_instance()

    assert len(audit_deployment(memory)) == 400


def test_committed_labels_survive_a_lost_marker_after_the_group_offsets_expire(memory):
    memory.create_input().run_once(300)
    drop_last_marker(memory, "out")
    memory.kafka.groups[memory.group].offsets.clear()

    memory.produce_messages(50).start_instance()

    assert len(audit_deployment(memory)) == 350


@pytest.mark.parametrize(("writer", "topic"), [(LEARNER, "out.clusters"), (LABELLER, "out")])
@pytest.mark.parametrize("fault", ["kill", "drop markers"])
@pytest.mark.parametrize("request_count", range(4))
def test_interrupted_resolution_is_repeated(memory, writer, topic, fault, request_count):
    """The second fault comes `request_count` requests after the first write of the aborting transaction."""
    kafka = memory.create_input().produce_messages(600).kafka
    kill_with_open_transaction(memory, [memory.start_instance()], writer, topic)
    kafka.drop_markers()
    instance = memory.start_instance()
    assert memory.clock.wait_until(
        lambda: writer in kafka.transactions and kafka.transactions[writer].logs, 60
    )
    target_request_count = kafka.request_count + request_count
    memory.clock.wait_until(lambda: kafka.request_count >= target_request_count, 1)
    instance.kill()
    if fault == "drop markers":
        kafka.drop_markers()

    memory.start_instance()

    assert len(audit_deployment(memory)) == 600


def test_labels_held_back_by_a_lost_commit_marker_are_reported(memory, find_log_entries):
    memory.create_input().run_once(300)
    drop_last_marker(memory, "out")
    instance = memory.start_instance()

    memory.wait_until(
        lambda: instance.get_metric("output_blocked_seconds", topic="out", partition="0") > 60, "the gauge"
    )
    assert [(entry.topic, entry.offset) for entry in find_log_entries("output partition is blocked")] == [
        ("out", memory.get_log("out").last_stable)
    ]

    assert len(audit_deployment(memory.produce_messages(1))) == 301
    memory.wait_until(lambda: not instance.get_metric("output_blocked_seconds"), "the gauge to return to 0")


@pytest.mark.parametrize("has_ended", [False, True])
def test_without_read_access_to_the_output_only_an_unended_transaction_is_resolved(
    memory, monkeypatch, find_log_entries, has_ended
):
    instance = memory.create_input().produce_messages(100).start_instance()
    kill_with_open_transaction(memory, [instance], LABELLER, "out")
    if has_ended:
        memory.kafka.fence_producer(LABELLER)
        drop_last_marker(memory, "out")
    else:
        memory.kafka.drop_markers()
    seek = MemoryConsumer.seek

    def seek_unless_output(consumer, offsets):
        if any(partition.topic == "out" for partition in offsets):
            raise RefusedError("cannot read out: this user lacks an ACL")
        seek(consumer, offsets)

    with monkeypatch.context() as patch:
        patch.setattr(MemoryConsumer, "seek", seek_unless_output)
        memory.start_instance()
        memory.clock.sleep(30)
        assert len(memory.read_labels()) == (0 if has_ended else 100)
        assert any("lacks an ACL" in entry.cause for entry in find_log_entries("restarting")) == has_ended

    assert len(audit_deployment(memory)) == 100
