"""End-to-end labelling on a real broker."""

import json
import shutil
import subprocess

import pytest

from tests.support.data import read_stream
from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.instance import wait_until
from tests.support.deployment.records import encode_keyed_records
from tests.support.deployment.scores import compute_label_nmi, compute_replay_nmi

INVALID_VALUES = {
    "invalid_json": b'{"text": "cut sh',
    "invalid_utf8": b'{"text": "\xff\xfe"}',
    "missing_text": b'{"id": 1}',
}


def read_with_kcat(deployment, topic):
    if not shutil.which("kcat"):
        pytest.skip("kcat is missing: apt-get install kcat")
    command = ["kcat", "-C", "-e", "-q", "-b", deployment.broker.address, "-t", topic]
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.splitlines()


def test_crisis_gets_one_label_or_dead_letter_for_each_record(deployment):
    messages = read_stream("crisis")
    records = encode_keyed_records(messages)
    for index in range(0, len(records), 1000):
        records[index:index] = [(b"bad", value) for value in INVALID_VALUES.values()]
    deployment.create_input().kafka.write_records(deployment.input, records)
    instance = deployment.start_instance()

    labels = audit_deployment(deployment)

    assert sorted(label["id"] for label in labels) == sorted(str(message["id"]) for message in messages)
    assert {label["topic"] for label in labels} == {deployment.input}
    assert sorted(read_with_kcat(deployment, deployment.output)) == sorted(
        record.value for record in deployment.kafka.read_records(deployment.output)
    )
    dead_letters = deployment.kafka.read_records(deployment.get_topic_name("dead-letter"))
    assert {
        (dict(dead_letter.headers)["stream-trtd.reason"].decode(), dead_letter.value)
        for dead_letter in dead_letters
    } == set(INVALID_VALUES.items())
    wait_until(
        lambda: instance.get_metric("messages_total") == len(records), "the metrics to count each record"
    )
    assert instance.get_metric("messages_total", outcome="dead_letter") == len(dead_letters)
    assert compute_label_nmi(messages, labels) > compute_replay_nmi("crisis") - 0.03
    instance.stop()


def test_instances_share_one_model_and_expose_it(deployment, library):
    deployment.flags += ["--kafka-client", library]
    instances = deployment.create_input().start_instances(2)
    deployment.produce_messages(3000)

    labels = audit_deployment(deployment)

    assert sum(label["cluster_id"] is not None for label in labels) > 1500
    assert sorted(instance.is_learner for instance in instances) == [False, True]
    summary = deployment.read_summary()
    assert summary["window"]["messages"] == 3000
    assert summary["window"]["clusters_found"] > 1
    assert summary["window"]["clusters_predicted"] > 1

    def serves_current_model(instance):
        status, body = instance.http_get("page", "/api/overview")
        return status == 200 and json.loads(body)["model"] == summary["model"]

    for instance in instances:
        wait_until(lambda: serves_current_model(instance), "the page to show the model")  # noqa: B023
        # The gauge is set at the end of the step that commits.
        wait_until(lambda: instance.get_metric("lag_messages") == 0, "the lag to clear")  # noqa: B023
        assert instance.get_metric("messages_total") > 0
        assert instance.get_metric("model_version") == summary["model"]
        assert instance.get_metric("clusters_predicted") == summary["window"]["clusters_predicted"]
        assert instance.get_metric("lag_messages") == 0
        assert instance.get_samples("top_cluster_messages")
        assert instance.http_get("metrics", "/healthz")[0] == 200
    table = deployment.kafka.read_table(deployment.get_topic_name("clusters"))
    assert all(json.loads(event)["cluster_id"] == int(key) for key, event in table.items())
