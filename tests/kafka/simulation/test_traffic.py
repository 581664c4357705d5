"""What the daemon writes to its internal topics."""

import json
from types import SimpleNamespace

import pytest

from stream_trtd.kafka.store.patch_chains import MAX_PATCH_AGE_SECONDS
from stream_trtd.kafka.store.state import StoredState
from stream_trtd.settings.clustering import ClusterSettings
from tests.support.deployment.audit import audit_deployment
from tests.support.memory.deployment import MemoryDeployment

HEADERS = {"Host": "localhost"}


def produce_live_messages(memory, batch_count):
    for _ in range(batch_count):
        memory.produce_messages(15).clock.sleep(0.3)
    memory.wait_until_drained()


def count_bytes(memory, topic):
    return sum(len(record.value or b"") for record in memory.kafka.read_records(topic))


def test_only_instance_writes_no_model_or_training_batch_until_another_joins(memory):
    def has_stored_model():
        return b"model/0" in memory.kafka.read_table("out.model")

    memory.create_input(2).start_instance().wait_until_ready()
    produce_live_messages(memory, 10)
    assert not has_stored_model()
    assert not memory.kafka.read_records("out.evidence")

    follower = memory.start_instance().wait_until_ready()
    produce_live_messages(memory, 10)
    assert has_stored_model()
    assert follower.get_metric("model_version") == memory.read_summary()["model"]

    follower.stop()
    memory.wait_until(lambda: not has_stored_model(), "the model to be deleted")
    assert len(audit_deployment(memory.produce_messages(10))) == 310


@pytest.mark.parametrize("suffix", ["state", "model", "evidence"])
def test_live_stream_writes_changes_only(memory, suffix):
    memory.create_input().produce_messages(3000)
    memory.start_instance().wait_until_ready(), memory.start_instance().wait_until_ready()
    memory.wait_until_drained()
    initial_bytes = {topic: count_bytes(memory, topic) for topic in ("in", f"out.{suffix}")}
    produce_live_messages(memory, 60)
    input_bytes, written_bytes = (
        count_bytes(memory, topic) - count for topic, count in initial_bytes.items()
    )
    assert written_bytes < 4 * input_bytes


def test_only_the_oldest_pane_is_rewritten_after_its_patches(memory):
    memory.create_input().start_instance().wait_until_ready()
    produce_live_messages(memory, 40)
    memory.clock.sleep(MAX_PATCH_AGE_SECONDS + 70)
    patched_names = {key.partition(b"+")[0] for key in memory.kafka.read_table("out.state") if b"+" in key}
    assert patched_names == {b"core/pane/1", b"core/pane/2"}


def test_state_restored_from_patches_equals_the_learners(memory, monkeypatch):
    states, serialize_changes = [], StoredState.serialize_changes

    def record_state(state, *arguments, **options):
        states.append(state)
        return serialize_changes(state, *arguments, **options)

    monkeypatch.setattr(StoredState, "serialize_changes", record_state)
    clients, topic_names = memory.command_arguments
    for _ in range(2):
        instance = memory.create_input().start_instance() if not states else memory.start_instance()
        produce_live_messages(memory, 30)
        instance.kill()
        assert any(b"+" in key for key in memory.kafka.read_table("out.state"))
        settings = ClusterSettings(embedding="none")
        restored = StoredState(clients, clients.create_admin(), topic_names, settings, None, wait=False)
        assert restored.learner.create_snapshot() == states[-1].learner.create_snapshot()
        assert restored.creation_times == states[-1].creation_times


def test_instances_serve_same_overview_from_patches_across_failover():
    def fetch_overview(instance):
        response = instance.page.handle_request(
            SimpleNamespace(method="GET", path="/api/overview", headers=HEADERS)
        )
        return json.loads(response.body) | {"age": None}

    with MemoryDeployment() as deployment:
        learner = deployment.create_input().start_instance().wait_until_ready()
        successor = deployment.start_instance().wait_until_ready()
        for _ in range(3):
            deployment.produce_messages(200).wait_until_drained()
            deployment.clock.sleep(11)
        assert b"overview+0/0" in deployment.kafka.read_table(deployment.get_topic_name("model"))
        late_follower = deployment.start_instance().wait_until_ready()
        assert fetch_overview(learner) == fetch_overview(successor) == fetch_overview(late_follower)
        learner.kill()
        deployment.produce_messages(200).wait_until_drained()
        deployment.clock.sleep(11)
        assert fetch_overview(successor) == fetch_overview(late_follower)
        assert sum(fetch_overview(successor)["timelines"][1]["messages"]) == 800
