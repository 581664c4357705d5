"""State in Kafka: restore, rebuild, rejection of corrupt state, reset, and recovery."""

import json

import pytest

from stream_trtd.errors import UserError
from tests.support.deployment.audit import TERMINAL_EVENTS, audit_deployment


def get_cluster_ids(labels):
    return {label["cluster_id"] for label in labels} - {None}


def read_live_clusters(memory):
    events = map(json.loads, memory.kafka.read_table(memory.get_topic_name("clusters")).values())
    return {event["cluster_id"]: event["name"] for event in events if event["event"] not in TERMINAL_EVENTS}


def test_restart_restores_clusters_and_reset_does_not_reuse_ids(memory, find_log_entries):
    assert memory.create_input().run_check()["stored state"] == "ok: `run` would start with an empty window"
    memory.run_once(1000)
    assert memory.run_check()["stored state"].startswith("ok: `run` would resume with 1,000 messages")
    instance = memory.produce_messages(200).start_instance()
    labels = audit_deployment(memory)
    assert find_log_entries("now the learner")[-1].window_messages == 1000
    assert sum(label["cluster_id"] in get_cluster_ids(labels[:1000]) for label in labels[1000:]) > 80

    with pytest.raises(UserError, match="stop every instance"):
        memory.run_reset()
    instance.stop()
    memory.run_reset()
    assert not read_live_clusters(memory)

    memory.produce_messages(500).start_instance()
    new_labels = audit_deployment(memory, learned=500)[1200:]
    assert min(get_cluster_ids(new_labels)) > max(
        event["cluster_id"] for event in memory.read_events() if event["model"] <= labels[-1]["model"]
    )
    assert new_labels[0]["model"] > labels[-1]["model"]


def test_changed_stop_words_rebuild_window_and_keep_ids(memory, find_log_entries):
    killed_instance = memory.create_input(2).produce_messages(1000).start_instance()
    memory.wait_until_drained()
    killed_instance.kill()
    known_clusters, changed_settings = read_live_clusters(memory), {"stop_words": ("zebra",)}
    memory.clock.sleep(5)
    assert memory.run_check(**changed_settings)["stored state"].startswith("note: `run` would rebuild")

    instances = [memory.start_instance(**changed_settings) for _ in range(3)]
    labels = audit_deployment(memory.produce_messages(200))

    assert all(instance.is_running for instance in instances), "a stale model must not stop an instance"
    assert find_log_entries("rebuilding the window")
    assert sum(
        label["cluster_id"] in known_clusters for label in labels if label["model"] == labels[-1]["model"]
    )
    assert memory.read_summary()["window"]["messages"] == 1200


CORRUPTIONS = {
    "checksum does not match": lambda key, state: [(key, state[key][:-1] + bytes([state[key][-1] ^ 1]))],
    "has format 99": lambda key, state: [(key, b"TRTD\x00\x63 and then whatever it likes")],
    "do not match its manifest": lambda key, state: [(key, None)],
    "it is empty": lambda key, state: [(state_key, None) for state_key in state],
}


@pytest.mark.parametrize("cause", CORRUPTIONS)
def test_corrupt_state_exits_with_cause_and_remedy(memory, cause):
    memory.create_input().run_once(300)
    kafka, topic = memory.kafka, memory.get_topic_name("state")
    state = kafka.read_table(topic)
    kafka.write_records(topic, CORRUPTIONS[cause](max(state, key=lambda key: len(state[key])), state))

    exit_message = memory.produce_messages(50).start_instance().get_exit_message()

    assert cause in exit_message
    assert "stream-trtd reset" in exit_message
    assert memory.run_check()["stored state"] == f"FAIL: {exit_message}"
    assert len(memory.read_labels()) == 300
    kafka.write_records(topic, [(b"junk", b"junk")])
    kafka.write_records(memory.get_topic_name("ids"), [(b"ledger", b"junk")])
    memory.run_reset()
    memory.start_instance()
    assert len(audit_deployment(memory, learned=50)) == 350


def test_a_reset_of_a_topic_that_was_never_an_output_creates_nothing(memory):
    memory.kafka.create_topic(memory.output)
    with pytest.raises(UserError, match="nothing to reset"):
        memory.run_reset()
    assert list(memory.kafka.topics) == [memory.output]


@pytest.mark.parametrize("suffix", ["ids", "state", "model", "clusters", "offsets"])
@pytest.mark.parametrize("resets", [False, True])
def test_resolves_transaction_without_marker(memory, suffix, resets):
    memory.create_input().run_once(300)
    log = memory.get_log(memory.get_topic_name(suffix))
    log.truncate_tail(1)
    assert log.last_stable < len(log.entries)
    assert memory.run_check()["stored state"].startswith("ok: `run` would resume")

    if resets:
        memory.run_reset()
    memory.produce_messages(50).start_instance()

    assert len(audit_deployment(memory, learned=50 if resets else 350)) == 350


def test_keeps_labels_when_output_and_checkpoint_markers_are_lost(memory):
    instance = memory.create_input().produce_messages(300).start_instance()
    memory.wait_until_drained()
    memory.produce_messages(40).wait_until_drained()
    instance.kill()
    for topic in (memory.output, memory.get_topic_name("offsets")):
        memory.get_log(topic).truncate_tail(1)

    memory.produce_messages(50).start_instance()

    assert len(audit_deployment(memory)) == 390


def test_next_commit_unblocks_output_with_lost_marker(memory):
    memory.create_input(1).run_once(300)
    memory.get_log(memory.output).truncate_tail(1)
    assert len(memory.read_labels()) < 300

    memory.produce_messages(50).start_instance()

    assert len(audit_deployment(memory)) == 350


def test_commit_without_new_model_survives_lost_marker(memory):
    instance, version = memory.create_input().produce_messages(1000).start_instance(), None
    memory.wait_until_drained()
    while version != (version := memory.read_summary()["model"]):
        memory.produce_messages(1).wait_until_drained()
    instance.kill()
    memory.get_log(memory.get_topic_name("state")).truncate_tail(1)

    memory.produce_messages(50).start_instance()

    assert len(audit_deployment(memory)) == memory.produced_count


@pytest.mark.parametrize("requests", range(6))
@pytest.mark.parametrize("writer", ["learner", "labeller-in-2"])
def test_aborts_partial_hanging_transaction(memory, writer, requests):
    """One instance replaces two, so the second labeller's transactional id is not used again."""
    kafka, instances = (
        memory.create_input(3).produce_messages(100).kafka,
        [memory.start_instance(), memory.start_instance()],
    )
    memory.clock.sleep(10)
    memory.produce_messages(200)
    assert memory.clock.wait_until(lambda: memory.get_topic_name(writer) in kafka.transactions, 10)
    target_request_count = kafka.request_count + requests
    memory.clock.wait_until(lambda: kafka.request_count >= target_request_count, 1)
    kafka.drop_markers()
    for instance in instances:
        instance.kill()

    memory.produce_messages(50).start_instance()

    assert len(audit_deployment(memory)) == 350


@pytest.mark.parametrize("is_running", [False, True])
def test_republishes_live_clusters_to_recreated_topic(memory, is_running):
    instance = memory.create_input().produce_messages(600).start_instance()
    memory.wait_until_drained()
    known_clusters = read_live_clusters(memory)
    assert known_clusters
    if not is_running:
        instance.stop()

    memory.kafka.delete_topic(memory.get_topic_name("clusters"))
    memory.start_instance()

    memory.wait_until(
        lambda: memory.get_topic_name("clusters") in memory.kafka.topics and memory.read_events(), "events"
    )
    assert read_live_clusters(memory) == known_clusters


@pytest.mark.parametrize("suffix", ["evidence", "model", "ids", "offsets", "dead-letter"])
def test_recreates_deleted_recoverable_topic(memory, suffix):
    instances = [memory.create_input(2).start_instance() for _ in range(2)]
    memory.produce_messages(100).wait_until_drained()

    memory.kafka.delete_topic(memory.get_topic_name(suffix))
    memory.produce_messages(100).kafka.write_records("in", [(None, b"not json")])

    memory.clock.sleep(30)
    assert len(memory.read_labels()) == len(audit_deployment(memory)) == 200
    assert memory.kafka.read_records(memory.get_topic_name(suffix))
    assert sum(instance.get_metric("broker_errors_total") for instance in instances)


def test_lag_metric_is_correct_while_topic_is_missing(memory):
    memory.create_input().produce_messages(10).start_instance().wait_until_ready()
    instance = memory.start_instance().wait_until_ready()
    memory.wait_until_drained()
    memory.clock.sleep(2)
    memory.kafka.delete_topic(memory.get_topic_name("evidence"))
    memory.produce_messages(100).clock.sleep(2)
    assert instance.get_metric("lag_messages") == 100


@pytest.mark.parametrize("topic", ["out", "out.state"])
def test_exits_when_output_or_state_topic_is_deleted(memory, topic):
    instances = [memory.create_input(2).start_instance() for _ in range(2)]
    memory.produce_messages(100).wait_until_drained()
    memory.kafka.delete_topic(topic)
    assert all(instance.get_exit_message().startswith(f"{topic} was deleted") for instance in instances)


def test_topics_that_would_lose_state_are_refused(memory):
    memory.create_input().kafka.create_topic(memory.get_topic_name("state"))
    memory.kafka.create_topic(memory.get_topic_name("evidence"), 2)

    exit_message = memory.start_instance().get_exit_message()

    assert "out.state has cleanup.policy=delete: set it to compact" in exit_message
    assert "out.evidence has 2 partitions" in exit_message


def test_accepts_broker_that_omits_topic_configs(memory):
    memory.create_input().run_once(10)
    for topic in memory.kafka.topics.values():
        topic.settings = {"delete.retention.ms": "-1"}
    memory.produce_messages(10).start_instance()
    assert len(audit_deployment(memory)) == 20


def test_prints_create_commands_when_topic_creation_is_rejected(memory):
    instance = memory.create_input().start_instance(replication_factor=3)
    assert "replication factor" in instance.get_exit_message()
    commands = instance.failure.__notes__
    assert len(commands) == 10
    [state] = [command for command in commands if "--topic out.state " in command]
    assert "--partitions 1 --replication-factor 3 --config cleanup.policy=compact" in state


def test_deletes_ended_id_after_its_labels_expire(memory):
    kafka, topic = memory.create_input().kafka, memory.get_topic_name("clusters")
    kafka.create_topic(memory.output, 1, {"retention.ms": "3600000", "segment.ms": "3600000"})
    memory.start_instance().wait_until_ready().stop()
    for number, (event, hours_ago) in enumerate([("retired", 9), ("born", 9), ("merged", 9), ("retired", 2)]):
        fields = {
            "event": event,
            "cluster_id": number,
            "name": "a",
            "terms": [],
            "size": 0,
            "model": 1,
            "time": "2024-01-01T00:00:00.000Z",
        }
        record = (b"%d" % number, json.dumps(fields).encode())
        kafka.write_records(topic, [record], timestamp=int(memory.clock.time() - 3600 * hours_ago) * 1000)

    memory.start_instance()

    memory.wait_until(lambda: set(kafka.read_table(topic)) == {b"1", b"3"}, "expired ids to be deleted")
