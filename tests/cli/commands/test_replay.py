import csv
import gzip
import json
import os
import pty
import re
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress

import pandas
import pytest

from stream_trtd.cli.main import main
from tests.support.command import COMMAND, generate_sample_rows, read_json_lines, run_command
from tests.support.payloads import FILE_ENCODERS, PAYLOAD_BUILDERS, encode_json_lines, encode_plain_lines

ROWS = generate_sample_rows(1500)


@pytest.fixture(scope="module")
def stream_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "stream.jsonl"
    path.write_bytes(encode_json_lines(ROWS))
    return path


@pytest.fixture
def replay(tmp_path):
    def replay(content, *flags, name="in.jsonl", status=0):
        (tmp_path / name).write_bytes(content)
        assert main(["replay", str(tmp_path / name), "--output", str(tmp_path / "out"), *flags]) == status
        return read_json_lines((tmp_path / "out").read_bytes())

    return replay


@pytest.fixture(scope="module")
def baseline_labels(stream_file):
    result = run_command("replay", stream_file, check=True)
    labels = read_json_lines(result.stdout)
    assert len({label["cluster_id"] for label in labels}) > 5
    return labels


def strip_ids(labels):
    return [label | {"id": None} for label in labels]


def test_labels_every_message_in_input_order(baseline_labels):
    assert [label["id"] for label in baseline_labels] == [row["id"] for row in ROWS]


@pytest.mark.parametrize("name", FILE_ENCODERS)
def test_labels_are_independent_of_file_format(replay, baseline_labels, name):
    assert replay(FILE_ENCODERS[name](ROWS), name=name) == baseline_labels


@pytest.mark.parametrize("name", PAYLOAD_BUILDERS)
def test_labels_are_independent_of_record_format(replay, baseline_labels, name):
    assert strip_ids(
        replay(encode_json_lines(map(PAYLOAD_BUILDERS[name], ROWS)), "--format", name)
    ) == strip_ids(baseline_labels)


def test_plain_lines_match_json_without_timestamps(replay):
    expected_labels = replay(encode_json_lines({"text": row["text"]} for row in ROWS))
    assert replay(encode_plain_lines(ROWS), "--format", "text") == expected_labels


def test_output_is_identical_for_file_and_pipe(stream_file, tmp_path):
    runs = []
    for seed, source in (("1", stream_file), ("2", "-")):
        events = tmp_path / f"events{seed}.jsonl.gz"
        options = {
            "input": gzip.compress(stream_file.read_bytes()),
            "env": os.environ | {"PYTHONHASHSEED": seed},
        }
        result = run_command("replay", source, "--events", events, check=True, **options)
        runs.append((result.stdout, events.read_bytes()))
    assert runs[0] == runs[1]


def test_events_resolve_every_id_and_match_summary(replay, tmp_path, capsys):
    labels = replay(encode_json_lines(ROWS), "--events", str(tmp_path / "events"))
    latest_events = {
        event["cluster_id"]: event for event in read_json_lines((tmp_path / "events").read_bytes())
    }

    def resolve_merge_target(cluster_id):
        return (
            resolve_merge_target(latest_events[cluster_id]["merged_into"])
            if latest_events[cluster_id]["event"] == "merged"
            else cluster_id
        )

    sizes = Counter(
        resolve_merge_target(label["cluster_id"]) for label in labels if label["cluster_id"] is not None
    )
    summary = capsys.readouterr().err
    assert "1,500 messages" in summary
    assert f"{len(sizes)} clusters" in summary
    assert "\x1b" not in summary
    rows = [line.split()[:2] for line in summary.partition("largest clusters\n")[2].splitlines()]
    expected = sorted(sizes.items(), key=lambda pair: (-pair[1], pair[0]))[:10]
    assert rows == [[f"{size:,}", str(cluster_id)] for cluster_id, size in expected]


def test_the_report_is_one_html_file(replay, tmp_path):
    replay(encode_json_lines(ROWS), "--report", str(tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<html" in page
    assert "in.jsonl" in page


def test_reports_texts_without_terms_and_bad_rows(replay, capsys):
    texts = ["", "😀😀", "https://example.org/a", "\ud83d"]
    labels = replay(encode_json_lines({"text": text} for text in texts) + b"{\n", status=3)
    assert [(label["cluster_id"], label["reason"]) for label in labels] == [(None, "no_terms")] * 4
    report = capsys.readouterr().err
    assert "line 5: not valid JSON" in report
    assert "4 messages, 1 bad row (invalid_json 1)" in report


def test_empty_file_produces_no_labels(replay, tmp_path):
    assert replay(b"", "--report", str(tmp_path / "report.html")) == []


def test_csv_output_includes_copied_fields(stream_file, baseline_labels, tmp_path):
    assert (
        main(["replay", str(stream_file), "--output", str(tmp_path / "a.csv"), "--copy-fields", "label"]) == 0
    )
    with open(tmp_path / "a.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [json.loads(row["cluster_id"] or "null") for row in rows] == [
        label["cluster_id"] for label in baseline_labels
    ]
    assert [row["input.label"] or None for row in rows] == [row["label"] for row in ROWS]


@pytest.mark.parametrize("flag", ["--output", "--events", "--report"])
def test_no_output_overwrites_the_input(stream_file, tmp_path, capsys, flag):
    (tmp_path / "link").symlink_to(stream_file)
    assert main(["replay", str(stream_file), flag, str(tmp_path / "link")]) == 2
    assert f"{flag} would overwrite the input" in capsys.readouterr().err
    assert stream_file.read_bytes() == encode_json_lines(ROWS)


def test_rejects_redirection_that_overwrites_input(stream_file):
    with stream_file.open("rb") as read_handle, stream_file.open("ab") as append_handle:
        assert run_command("replay", "-", "--output", stream_file, stdin=read_handle).returncode == 2
        assert (
            subprocess.run([*COMMAND, "replay", stream_file], stdout=append_handle, timeout=60).returncode
            == 2
        )
    assert stream_file.read_bytes() == encode_json_lines(ROWS)


def test_invalid_input_preserves_existing_output(replay):
    existing_labels = replay(b'{"text": "a"}')
    assert replay(b'{"body": "a"}', status=1) == existing_labels


@pytest.mark.parametrize("report", ["absent/report.html", "."])
def test_unwritable_output_preserves_other_outputs(replay, tmp_path, capsys, report):
    existing_labels = replay(b'{"text": "a"}')
    assert replay(b'{"text": "b"}', "--report", str(tmp_path / report), status=2) == existing_labels
    assert "--report cannot be written" in capsys.readouterr().err


def test_broken_pipe_exits_without_error_message(stream_file):
    with subprocess.Popen(
        [*COMMAND, "replay", stream_file], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
        assert child.wait() == 141


def test_full_disk_prints_one_line_error(stream_file):
    with open("/dev/full", "wb") as full_device:
        result = subprocess.run(
            [*COMMAND, "replay", stream_file, "--batch-size=1"], stdout=full_device, stderr=subprocess.PIPE
        )
    [line] = result.stderr.splitlines()
    assert (result.returncode, b"standard output: No space left" in line) == (1, True)


@pytest.mark.parametrize("name", ["full", "full.gz"])
@pytest.mark.parametrize("flag", ["--output", "--events", "--trends", "--report"])
def test_full_disk_error_names_the_file(stream_file, tmp_path, capsys, flag, name):
    (path := tmp_path / name).symlink_to("/dev/full")
    assert main(["replay", str(stream_file), flag, str(path)]) == 1
    assert capsys.readouterr().err == f"stream-trtd: {path}: No space left on device\n"


@pytest.mark.parametrize("factory_name", ["TemporaryFile", "SpooledTemporaryFile"])
def test_full_temporary_directory_error_names_it(replay, tmp_path, capsys, monkeypatch, factory_name):
    monkeypatch.setattr(tempfile, factory_name, lambda *_: open("/dev/full", "w+b"))  # noqa: SIM115
    (tmp_path / "out").touch()
    replay(gzip.compress(pandas.DataFrame(ROWS[:10]).to_parquet()), status=1)
    assert f"{tempfile.gettempdir()} (see TMPDIR): No space left" in capsys.readouterr().err


def test_writes_labels_before_pipe_eof():
    command = [*COMMAND, "replay", "-", "--batch-size", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        child.stdin.write(encode_json_lines(ROWS[:1]))
        assert json.loads(child.stdout.readline())["id"] == ROWS[0]["id"]


def test_progress_shows_on_a_terminal(stream_file):
    primary_fd, secondary_fd = pty.openpty()
    with subprocess.Popen([*COMMAND, "replay", stream_file], stdout=subprocess.DEVNULL, stderr=secondary_fd):
        os.close(secondary_fd)
        output = b""
        with suppress(OSError):
            while chunk := os.read(primary_fd, 4096):
                output += chunk
    os.close(primary_fd)
    assert re.search(rb"% \|.*\| [\d,]+ messages, .*/s", output)


def test_oversized_records_are_rejected_or_truncated_within_memory_limit(tmp_path):
    records = [
        b'{"text": "' + b"large " * 2_000_000 + b'"}',
        b'{"text": "deep", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        *(
            json.dumps({"text": " ".join(f"w{copy}x{index}" for index in range(50_000))}).encode()
            for copy in range(9)
        ),
    ]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(records))
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "from stream_trtd.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "replay", tmp_path / "a.jsonl"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert b"9 messages, 2 bad rows (too_deep 1, too_large 1)" in result.stderr
    assert (result.returncode, len(result.stdout.splitlines())) == (3, 9)


def test_labels_are_same_with_and_without_worker_process(replay, monkeypatch):
    labels = []
    for core_count in (1, 2):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, count=core_count: range(count), raising=False)
        labels.append(replay(encode_json_lines(ROWS), "--batch-size", "100"))
    assert labels[0] == labels[1]
