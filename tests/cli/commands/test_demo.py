import itertools
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from datetime import datetime

import pytest

from stream_trtd.cli.main import main
from stream_trtd.demo.generator import DEMO_CHATTER_SHARE, generate_stream
from tests.support.web import fetch_url

DEMO_COMMAND = (sys.executable, "-m", "stream_trtd", "demo")


def test_prints_events_and_summary_then_exits_without_terminal(capsys):
    assert main(["demo", "--messages", "5000", "--page-port", "0"]) == 0
    output = capsys.readouterr().out
    assert "is generated" in output.splitlines()[0]
    assert len(re.findall(r"^\d\d:\d\d  born +#\d+  \w", output, re.MULTILINE)) >= 8
    assert re.search(r"5,000 generated messages\n.*unassigned\n.*largest clusters\n +[\d,]+ +\d+  \w", output)
    assert "\x1b" not in output


def test_serves_page_until_sigint_on_terminal():
    primary_fd, secondary_fd = pty.openpty()
    command = (*DEMO_COMMAND, "--messages", "1000", "--page-port", "0")
    with (
        subprocess.Popen(command, stdout=secondary_fd, stderr=secondary_fd) as demo,
        open(primary_fd) as terminal,
    ):
        os.close(secondary_fd)
        try:
            url = next(match[1] for line in terminal if (match := re.search(r"still at (\S+);", line)))
            assert "generated" in fetch_url(url).text
            overview = fetch_url(f"{url}/api/overview").json()
            assert sum(overview["timelines"][0]["messages"]) == 1000
            assert overview["problem"] == "The demo has ended"
            demo.send_signal(signal.SIGINT)
            assert demo.wait(30) == 0
        finally:
            demo.kill()


def test_emit_writes_only_labelled_stream(capsys):
    assert main(["demo", "--emit", "--messages", "200", "--seed", "3"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for row in rows:
        row["time"] = round(datetime.fromisoformat(row["time"]).timestamp() * 1000)
    stream = generate_stream(3, chatter_share=DEMO_CHATTER_SHARE)
    assert rows == [message._asdict() for message in itertools.islice(stream, 200)]
    assert 0.6 < sum(row["label"] is None for row in rows) / len(rows) < 0.95


def test_live_emit_uses_current_time_and_exits_on_broken_pipe():
    start_time = time.time()
    command = (*DEMO_COMMAND, "--emit", "--live", "--rate", "50")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        timestamp = datetime.fromisoformat(json.loads(process.stdout.readline())["time"])
        assert start_time <= timestamp.timestamp() <= time.time()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("argv", [["--messages", "0"], ["--rate", "0"], ["--rate", "nan"], ["--live"]])
def test_invalid_flag_prints_one_line_error(capsys, argv):
    assert main(["demo", *argv]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert argv[0] in line
