"""`check` and `run` on a broker that grants the documented ACLs, or fewer."""

import json
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from stream_trtd.cli.main import main
from stream_trtd.kafka.clients.connect import connect
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.store.id_allocation import IdAllocation
from stream_trtd.kafka.topics.provisioning import provision_topics
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.settings.connection import ConnectionSettings
from stream_trtd.settings.daemon import TopicSettings
from tests.support.broker.secured import LIMITED_USER, MANAGED, PASSWORD
from tests.support.deployment.instance import wait_until

SECURITY_PAGE = Path(__file__).parents[3] / "docs" / "security.md"
ACL_ROW_PATTERN = re.compile(r"^\| (\w+) \| `(.+)` \| (literal|prefixed) \| (.+) \|$", re.MULTILINE)
DOCUMENTED_ACLS = [
    (resource, name, pattern, operation)
    for resource, name, pattern, operations in ACL_ROW_PATTERN.findall(SECURITY_PAGE.read_text())
    for operation in operations.split(", ")
]


def to_constant_case(camel_case_name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", camel_case_name).upper()


class SecuredDeployment:
    """An input topic on the secured broker, and a user with no permissions until `grant_acls` is called."""

    def __init__(self, broker, name, library):
        self.broker = broker
        self.topic_names = TopicNames.from_settings(TopicSettings(f"{name}-in", f"{name}-out"))
        self.input = f"{name}-in"
        self.superuser_clients = connect(ConnectionSettings(broker.address))
        with closing(self.superuser_clients.create_admin()) as admin:
            admin.create_topic(self.input, 2, None, {})
        self.flags = [
            *("--bootstrap-servers", broker.addresses["SASLTLS"], "--kafka-client", library),
            *("--input-topic", self.input, "--output-topic", self.topic_names.output),
            *("--security-protocol", "SASL_SSL", "--ssl-ca-file", str(broker.authority.certificate)),
            *("--sasl-mechanism", "PLAIN", "--sasl-username", LIMITED_USER),
        ]

    def grant_acls(self, rows):
        names = {"input": self.input, "output": self.topic_names.output, "group": self.topic_names.group}
        acls = [
            ACL(
                f"User:{LIMITED_USER}",
                "*",
                ACLOperation[to_constant_case(operation)],
                ACLPermissionType.ALLOW,
                ResourcePattern(
                    ResourceType[to_constant_case(resource)],
                    re.sub(r"<(\w+)>", lambda match: names[match[1]], name),
                    ACLResourcePatternType[pattern.upper()],
                ),
            )
            for resource, name, pattern, operation in rows
        ]
        with self.broker.create_admin() as admin:
            assert not admin.create_acls(acls)["failed"]
            # The broker applies metadata changes in order, so the ACLs are active once this topic is visible.
            admin.create_topics([f"{self.input}-marker"], wait_for_metadata=True)

    def provision_topics(self):
        with closing(self.superuser_clients.create_admin()) as admin:
            provision_topics(admin, self.superuser_clients.clock, self.topic_names, 2, None)

    def write_records(self, topic, values):
        with closing(self.superuser_clients.create_producer()) as producer:
            producer.send(topic, [None] * len(values), values)
            producer.flush()

    def start_instance(self, *flags):
        ports = ["--metrics-port", "0", "--page-port", "0"]
        command = [sys.executable, "-m", "stream_trtd", "run", *self.flags, *ports, *flags]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def deployment(secured_broker, unique_name, library, monkeypatch):
    monkeypatch.setenv("STREAM_TRTD_SASL_PASSWORD", PASSWORD)
    return SecuredDeployment(secured_broker, unique_name, library)


@pytest.fixture
def run_check(deployment, capsys):
    def get_check_failures():
        status = main(["check", *deployment.flags])
        report = capsys.readouterr()
        assert PASSWORD not in report.out + report.err
        failure_lines = [line for line in report.out.splitlines() if line.startswith("FAIL")]
        assert status == (1 if failure_lines else 0), report
        return "\n".join(failure_lines)

    return get_check_failures


def count_records(deployment, topic):
    with closing(deployment.superuser_clients.create_admin()) as admin:
        return (
            len(read_latest_values(deployment.superuser_clients, admin, topic))
            if admin.describe_topic(topic)
            else 0
        )


def test_documented_acls_are_sufficient(deployment, run_check):
    topic_names = deployment.topic_names
    deployment.grant_acls(DOCUMENTED_ACLS)
    assert run_check() == ""
    messages = [json.dumps({"id": n, "text": f"storm floods the coast {n % 7}"}).encode() for n in range(200)]
    deployment.write_records(deployment.input, [*messages, b"not json"])

    with deployment.start_instance("--log-level", "debug") as daemon:
        try:

            def is_done():
                assert daemon.poll() is None, daemon.stderr.read()
                return [
                    count_records(deployment, topic)
                    for topic in (topic_names.output, topic_names.dead_letter)
                ] == [
                    200,
                    1,
                ]

            wait_until(is_done, "the labels and the dead letter")
            assert run_check() == ""
        finally:
            daemon.terminate()
        log = daemon.stderr.read()

    assert daemon.returncode == 0
    assert PASSWORD not in log
    assert "authoriz" not in log.lower()
    assert main(["reset", *deployment.flags]) == 0


@pytest.mark.parametrize("withheld", DOCUMENTED_ACLS, ids=" ".join)
def test_check_reports_each_missing_acl(deployment, run_check, withheld, capsys):
    deployment.grant_acls([row for row in DOCUMENTED_ACLS if row != withheld])
    if withheld[-1] == "Create":
        assert "kafka-topics.sh" in run_check()
    elif withheld == ("Topic", "<output>", "literal", "Read"):  # Only recovery needs it, so it is a note.
        deployment.provision_topics()
        assert main(["check", *deployment.flags]) == 0
        assert f"note  topic {deployment.topic_names.output}: grant Read" in capsys.readouterr().out
    else:
        deployment.provision_topics()
        assert re.search("lacks (an|the) ACL", run_check())


@pytest.mark.parametrize("may_edit", [False, True])
def test_edit_requires_write_acl(deployment, library, capsys, monkeypatch, may_edit):
    monkeypatch.setattr("stream_trtd.cli.commands.edit._RESPONSE_TIMEOUT_SECONDS", 0.5)
    deployment.provision_topics()
    rows = [("Topic", f"<output>.{suffix}", "literal", "Read") for suffix in ("trends", "edits")]
    rows += [("Topic", "<output>.edits", "literal", "Write")] * may_edit
    deployment.grant_acls(
        rows + [("Group", "<group>", "literal", "Describe")] * (library == "confluent-kafka")
    )
    assert main(["top", *deployment.flags]) == main(["edit", "mute", "0", *deployment.flags]) == 1
    top, edit = capsys.readouterr().err.splitlines()
    assert "no ranking yet" in top
    assert ("no response from the learner" if may_edit else "ACL") in edit
    assert count_records(deployment, deployment.topic_names.edits) == may_edit


def test_check_reports_fatal_misconfigurations(deployment, run_check):
    topic_names = deployment.topic_names
    deployment.grant_acls(DOCUMENTED_ACLS)
    with closing(deployment.superuser_clients.create_admin()) as admin:
        admin.create_topic(topic_names.ids, 1, None, {"cleanup.policy": "delete"})
    with closing(deployment.superuser_clients.create_producer()) as producer:
        IdAllocation("another-group").write_record(producer, topic_names)
        producer.flush()
    with deployment.broker.create_admin() as admin:
        admin.delete_topics([deployment.input])
        wait_until(lambda: deployment.input not in admin.list_topics(), "deletion of the input topic")

    failures = run_check()

    assert f"{deployment.input}: does not exist" in failures
    assert "cleanup.policy=delete: set it to compact" in failures
    assert "belongs to the group 'another-group'" in failures


def test_run_prints_one_line_error_for_wrong_password(deployment, tmp_path):
    (tmp_path / "password").write_text("not-the-password\n")
    with deployment.start_instance(
        "--sasl-password-file", tmp_path / "password", "--log-level", "warning"
    ) as daemon:
        (line,) = daemon.stderr.read().splitlines()
    assert daemon.returncode == 1
    assert "the login was rejected" in line
    assert "not-the-password" not in line


def test_provisioning_drops_configs_rejected_by_broker_policy(
    secured_broker, unique_name, library, caplog, capsys
):
    topic_names = TopicNames.from_settings(TopicSettings(f"{unique_name}-in", f"{unique_name}-{MANAGED}"))
    clients = connect(ConnectionSettings(secured_broker.address, library))
    names = ["--input-topic", *topic_names.inputs, "--output-topic", topic_names.output]
    with closing(clients.create_admin()) as admin:
        admin.create_topic(*topic_names.inputs, 1, None, {})
        assert (
            main(["check", "--bootstrap-servers", secured_broker.address, "--kafka-client", library, *names])
            == 0
        )
        provision_topics(admin, clients.clock, topic_names, 1, None)
        state = admin.get_topic_config(topic_names.state)

    assert (state["cleanup.policy"], state["delete.retention.ms"]) == ("compact", "600000")
    effects = [
        entry.effect
        for entry in caplog.records
        if "rejected a topic config" in entry.message and entry.topic == topic_names.state
    ]
    assert len(effects) == 3
    assert (
        "without max.compaction.lag.ms=60000, old records, and any message text in them, may stay longer"
        in effects[-1]
    )
    assert "; ".join(effects) in capsys.readouterr().out


def test_check_names_a_missing_embedding_model(tmp_path, capsys):
    assert (
        main(
            [
                "check",
                "--bootstrap-servers",
                "127.0.0.1:1",
                "--connect-timeout",
                "0.1",
                "--embedding",
                str(tmp_path),
            ]
        )
        != 0
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert str(tmp_path) in line
