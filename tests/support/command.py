"""Helpers for running the command line in a subprocess."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from itertools import islice

from stream_trtd.demo.generator import generate_stream
from tests.support.stories import MessageGenerator, build_vocabulary

COMMAND = [sys.executable, "-m", "stream_trtd"]


def run_command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=200, **options)


def read_json_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def generate_sample_rows(count):
    """Return `count` labelled demo messages. Times are whole seconds, which every format can represent."""
    rows = [message._asdict() for message in islice(generate_stream(), count)]
    return [row | {"time": datetime.fromtimestamp(row["time"] // 1000, UTC).isoformat()} for row in rows]


def generate_rows_with_burst(count):
    """Return `generate_sample_rows(count)`, with a breaking story from row 1,190 on."""
    generator, rows = MessageGenerator(), generate_sample_rows(count)
    for row in rows[1190:1230:2]:
        row.update(text=generator.generate_text(build_vocabulary("quake")), label="quake")
    return rows
