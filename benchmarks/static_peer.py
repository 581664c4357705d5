"""Speed of `replay` against the static peer and the Python API, on raw streams and without start-up.

python -m benchmarks.static_peer [STREAM...] [--repeats 3]

Start-up is the cost of a replay of the stream's first messages. `replay` runs on one core, and then on all.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.peers import cluster_raw_texts
from benchmarks.processes import CLI_COMMAND, measure_command
from benchmarks.replay import write_stream
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd import StreamClusterer

HEADER = ["stream", "peer CPU s", "`replay` CPU s", "times the peer", "API", "API, no history", "two cores"]
_START_UP_MESSAGES = 100
_CALL_SIZE = 10_000


def measure_replay(directory, stream, cores):
    """Return the CPU and wall seconds of a replay of `stream` on `cores`, less those of start-up."""
    all_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    start_up, whole = (
        measure_command(*CLI_COMMAND, "replay", write_stream(directory / "stream.jsonl", messages), repeats=1)
        for messages in (stream[:_START_UP_MESSAGES], stream)
    )
    os.sched_setaffinity(0, all_cores)
    return whole.cpu - start_up.cpu, whole.wall - start_up.wall


def measure_api(stream, **settings):
    clusterer = StreamClusterer(**settings)
    texts, times, ids = ([message[field] for message in stream] for field in ("text", "time", "id"))
    start_time = time.process_time()
    for start in range(0, len(stream), _CALL_SIZE):
        rows = slice(start, start + _CALL_SIZE)
        clusterer.learn(texts[rows], times[rows], ids=ids[rows])
    return time.process_time() - start_time


def measure_stream(directory, name, repeats):
    """Return a table row. The last three cells are rates relative to `replay` on one core."""
    stream, cores = read_stream(name), os.sched_getaffinity(0)
    measure_api(stream[:_CALL_SIZE])  # Compiles and loads the kernels.
    runs = [
        (
            cluster_raw_texts([message["text"] for message in stream]).cpu_seconds,
            *measure_replay(directory, stream, {max(cores)}),
            measure_replay(directory, stream, cores)[1],
            measure_api(stream),
            measure_api(stream, record_history=False),
        )
        for _ in range(repeats)
    ]
    peer, cpu, wall, overlapped_wall, api, plain_api = map(median, zip(*runs, strict=True))
    values = peer, cpu, peer / cpu, cpu / api, cpu / plain_api, wall / overlapped_wall
    return name, *(f"{value:.2f}" for value in values)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", nargs="*", default=["unfiltered", "crisis", "headlines-long", "ntrex"])
    parser.add_argument("--repeats", type=int, default=3, help="runs of each case; the median is shown")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as path:
        print_table(
            HEADER, (measure_stream(Path(path), name, arguments.repeats) for name in arguments.streams)
        )
