"""Pins through Kafka, against the in-memory cluster."""

from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.kafka.commands.edit import request_edit
from tests.clustering.corrections.test_pinning import generate_texts
from tests.kafka.simulation.test_commands import produce_stories
from tests.support.deployment.audit import audit_deployment


def test_created_cluster_labels_on_every_instance_and_outlives_a_restart_with_new_words(memory):
    instances = [memory.create_input(2).start_instance().wait_until_ready(), memory.start_instance()]
    edit = Edit("create", name="Ants", examples=generate_texts("ant"))
    cluster_id = request_edit(*memory.command_arguments, edit, 30).cluster_id
    memory.clock.sleep(10)
    produce_stories(memory, ["ant"], 40)
    for instance in instances:
        instance.stop()
    memory.start_instance(stop_words=("ant1x",))
    produce_stories(memory, ["ant"], 40)

    assert {(label["cluster_id"], label["name"]) for label in audit_deployment(memory)} == {
        (cluster_id, "Ants")
    }
    assert [event["edit"] for event in memory.read_events() if event["event"] == "born"] == ["create"]
