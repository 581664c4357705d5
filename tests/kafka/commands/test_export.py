import pytest

from stream_trtd import StreamClusterer
from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.errors import UserError
from stream_trtd.kafka.commands.edit import request_edit
from stream_trtd.kafka.commands.export import export_state
from stream_trtd.settings.clustering import ClusterSettings
from tests.support.deployment.audit import audit_deployment
from tests.support.memory.deployment import get_demo_messages

SETTINGS = ClusterSettings(embedding="none")


def test_export_of_running_deployment_loads_with_its_ids_edits_and_labels(memory, tmp_path):
    path = tmp_path / "state.trtd"
    instance = memory.create_input().produce_messages(400).start_instance()
    memory.wait_until_drained()
    labels = memory.read_labels()
    cluster_id = next(label["cluster_id"] for label in reversed(labels) if label["cluster_id"] is not None)
    request_edit(*memory.command_arguments, Edit("rename", cluster_id, "Edited name"), 30)

    assert not export_state(*memory.command_arguments, SETTINGS, str(path)).is_rebuilt
    clusterer = StreamClusterer.load(path)
    texts = [message["text"] for message in get_demo_messages()[:450]]
    assert [label.cluster_id for label in clusterer.label(texts[:400])] == [
        label["cluster_id"] for label in labels
    ]
    clusterer.learn(texts[400:])
    assert {cluster.id: cluster.name for cluster in clusterer.clusters()}[cluster_id] == "Edited name"
    assert "Edited name" in clusterer.report().html

    other_settings = ClusterSettings(embedding="none", stop_words=("storm",))
    assert export_state(*memory.command_arguments, other_settings, str(path)).is_rebuilt
    assert cluster_id in {cluster.id for cluster in StreamClusterer.load(path).clusters()}
    assert len(audit_deployment(memory.produce_messages(50))) == 450
    assert instance.get_metric("aborted_transactions_total") == 0


def test_export_needs_no_group_id(memory, tmp_path):
    memory.create_input().run_once(100)
    memory.group = None
    learner = export_state(*memory.command_arguments, SETTINGS, str(tmp_path / "state.trtd"))
    assert learner.model.stats.messages == 100


def test_export_without_state_writes_no_file(memory, tmp_path):
    with pytest.raises(UserError, match=r"no state to export in out\.state"):
        export_state(*memory.command_arguments, SETTINGS, str(tmp_path / "state.trtd"))
    assert not list(tmp_path.iterdir())
