"""`top`, `messages` and `edit`, as a user runs them against a real broker."""

import json
import subprocess

import pytest

from stream_trtd.cli.commands.messages import format_record_line
from stream_trtd.cli.main import main
from stream_trtd.trends.records import BreakingRecord, encode_trend
from tests.clustering.corrections.test_apply_deletions import RUMOUR
from tests.support.deployment.instance import COMMAND, wait_until
from tests.support.webhook import serve_webhook


def test_top_edit_and_messages_commands_end_to_end(deployment, library, capfd):
    flags = [f"--bootstrap-servers={deployment.broker.address}", f"--output-topic={deployment.output}"]
    flags.append(f"--kafka-client={library}")

    def run_command(*arguments, status=0):
        assert main([*map(str, arguments), *flags]) == status
        captured_output = capfd.readouterr()
        return captured_output.err if status else captured_output.out

    assert "does not exist" in run_command("top", status=1)
    deployment.create_input(2).produce_messages(900)
    deployment.kafka.write_records(
        deployment.input, [(b"ann", json.dumps({"text": text}).encode()) for text in RUMOUR]
    )
    deployment.start_instance("--kafka-client", library)
    deployment.wait_until_drained()
    first_id, second_id, *_ = (
        story["cluster_id"] for story in json.loads(run_command("top", "--json"))["stories"]
    )

    with subprocess.Popen(
        [*COMMAND, "top", "--follow", "--json", *flags], stdout=subprocess.PIPE
    ) as follower:
        try:
            initial_ranking = json.loads(follower.stdout.readline())
            assert f'cluster {first_id}, "Our story"' in run_command("edit", "rename", first_id, "Our story")
            assert "Our story" in [
                story["name"] for story in json.loads(follower.stdout.readline())["stories"]
            ]
        finally:
            follower.kill()
    assert f"Merged into cluster {first_id}" in run_command("edit", "merge", second_id, first_id)
    assert "no cluster 9999" in run_command("edit", "mute", 9999, status=1)
    assert (
        run_command("top", "--at", initial_ranking["time"].replace("T", " ")).splitlines()[0].split()[0]
        == "messages"
    )
    assert "at or before 2001-01-01" in run_command("top", "--at", "2001-01-01", status=1)

    merged_ids = {first_id, second_id}
    for event in reversed(deployment.read_events()):
        if event.get("merged_into") in merged_ids:
            merged_ids.add(event["cluster_id"])
    expected_ids = sorted(
        label["id"] for label in deployment.read_labels() if label["cluster_id"] in merged_ids
    )
    assert (
        sorted(str(json.loads(line)["id"]) for line in run_command("messages", second_id).splitlines())
        == expected_ids
    )

    digest = json.loads(run_command("top", "--since", "2001-01-01", "--limit", 99, "--json"))
    assert sum(story["total"] for story in digest["stories"]) == sum(
        label["cluster_id"] is not None for label in deployment.read_labels()
    )
    assert len(run_command("top", "--since", "2001-01-01", "--limit", 2, "--markdown").split("|\n")) == 5
    assert "trending stories" in run_command("top", "--trending")

    message_count = deployment.read_summary()["window"]["messages"]
    deployment.kafka.write_records(deployment.input, [(b"ann", None)])
    wait_until(
        lambda: deployment.read_summary()["window"]["messages"] == message_count - 4, "deletion of the posts"
    )


def test_notify_posts_alerts_across_restart(deployment, library, tmp_path):
    deployment.kafka.create_topic(topic := f"{deployment.output}.trends")
    flags = [f"--bootstrap-servers={deployment.broker.address}", f"--output-topic={deployment.output}"]
    flags += [f"--kafka-client={library}", f"--webhook-url-file={tmp_path / 'url'}"]

    def announce_story(cluster_id):
        record = BreakingRecord(cluster_id, "whale", [], 12, 2.0, 10**12)
        deployment.kafka.write_records(topic, [(b"trends", encode_trend(record))])

    with serve_webhook() as receiver:
        (tmp_path / "url").write_text(receiver.url + "\n")

        def get_posted_ids():
            return {request.body["record"]["cluster_id"] for request in receiver.requests}

        for cluster_id in (1, 3):
            announce_story(cluster_id)
            with subprocess.Popen([*COMMAND, "notify", *flags], stderr=subprocess.PIPE, text=True) as process:
                try:
                    assert any("waiting for breaking stories" in line for line in process.stderr)
                    announce_story(last_id := cluster_id + 1)
                    wait_until(lambda last_id=last_id: last_id in get_posted_ids(), "the alert")
                finally:
                    process.terminate()
                assert process.wait() == 0
        assert get_posted_ids() == {2, 3, 4}


@pytest.mark.parametrize(
    ("record", "line"),
    [
        (b'{"text":  "caf\xc3\xa9"}\n', b'{"text":  "caf\xc3\xa9"}\n'),
        (b'{\n "id": 1.50\n}', b'{"id":1.50}\n'),
        (b"one\ntwo\x1b[2J\xc2\x9b", b'"one\\ntwo\\u001b[2J\\u009b"\n'),
    ],
)
def test_record_is_printed_on_one_line_with_control_characters_escaped(record, line):
    assert format_record_line(record) == line
