"""Memory and per-message CPU time over a long `replay` with an unbounded vocabulary. Needs Linux's /proc.

python -m benchmarks.memory [--messages 20000000] [--rate 20000]
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.firehose import RATE
from benchmarks.processes import CLI_COMMAND
from benchmarks.tables import print_table

INTERVAL_COUNT = 10
WARM_UP_INTERVALS = 2
"""Initial intervals excluded from the comparison, because they cover start-up and filling the window."""


class IntervalUsage(NamedTuple):
    end_index: int
    messages: int
    cpu: float
    wall: float
    megabytes: float


def read_cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def read_peak_megabytes(pid):
    """Return the peak resident memory of process `pid` since the previous call, and reset it."""
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return int(peak[1]) * 1024 / 1e6


def sample_usage(replay, messages):
    """Count the labels that `replay` writes, and sample its resource usage after each tenth of `messages`."""
    intervals, label_count = [], 0
    last_label_count, last_cpu, last_wall = 0, 0.0, time.perf_counter()
    while len(intervals) < INTERVAL_COUNT:
        chunk = replay.stdout.read1(1 << 20)
        if not chunk:
            raise SystemExit(f"replay exited after {label_count:,} labels, expected {messages:,}")
        label_count += chunk.count(b"\n")
        if label_count >= messages * (len(intervals) + 1) / INTERVAL_COUNT:
            cpu, wall, peak = (
                read_cpu_seconds(replay.pid),
                time.perf_counter(),
                read_peak_megabytes(replay.pid),
            )
            intervals.append(
                IntervalUsage(
                    label_count, label_count - last_label_count, cpu - last_cpu, wall - last_wall, peak
                )
            )
            last_label_count, last_cpu, last_wall = label_count, cpu, wall
    return intervals


def compute_microseconds_per_message(intervals):
    return (
        1e6 * sum(interval.cpu for interval in intervals) / sum(interval.messages for interval in intervals)
    )


def main(messages, rate):
    # Generate extra messages, so that the replay process is still running at the last sample.
    generator_command = [
        sys.executable,
        "-m",
        "benchmarks.firehose",
        str(messages + 100_000),
        f"--rate={rate}",
    ]
    output_options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(generator_command, stdout=subprocess.PIPE) as generator,
        subprocess.Popen([*CLI_COMMAND, "replay", "-"], stdin=generator.stdout, **output_options) as replay,
    ):
        try:
            intervals = sample_usage(replay, messages)
        finally:
            generator.kill()
            replay.kill()
    print_table(
        ["up to message", "CPU µs a message", "wall s", "peak MB"],
        [
            [
                f"{sample.end_index:,}",
                f"{compute_microseconds_per_message([sample]):.2f}",
                f"{sample.wall:.1f}",
                f"{sample.megabytes:.0f}",
            ]
            for sample in intervals
        ],
    )
    early_intervals, late_intervals = intervals[WARM_UP_INTERVALS : WARM_UP_INTERVALS + 2], intervals[-2:]
    memory_ratio = max(interval.megabytes for interval in late_intervals) / max(
        interval.megabytes for interval in early_intervals
    )
    cpu_ratio = compute_microseconds_per_message(late_intervals) / compute_microseconds_per_message(
        early_intervals
    )
    print(f"Last fifth over second fifth: cost {cpu_ratio:.2f}, memory {memory_ratio:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=20_000_000)
    parser.add_argument("--rate", type=float, default=RATE, help="messages per second of event time")
    main(**vars(parser.parse_args()))
