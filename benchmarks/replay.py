"""Speed and accuracy of `replay`, as a process from raw JSON to written labels, compared with the peers.

python -m benchmarks.replay [--scale 0.1] [--repeats 3] [--firehose FILE]

The peers run in this process, with their models already loaded. The slow cases run once, on fewer messages.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import API_SCRIPT
from benchmarks.firehose import generate_firehose, write_lines
from benchmarks.peers import MINILM, PEERS, load_minilm_embedder, time_labelling
from benchmarks.processes import CLI_COMMAND, measure_command
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.evaluation import compute_scores
from stream_trtd.text.tokenization.tokenizer import Tokenizer

HEADER = ["case", "messages", "CPU s", "wall s", "a CPU second", "times River's", "NMI", "peak MB"]
SINGLE_MESSAGE_BATCH_FLAGS = "--batch-size", 1, "--max-batch-size", 1


def read_column(path, field):
    with open(path, "rb") as lines:
        return [json.loads(line)[field] for line in lines]


def write_stream(path, stream):
    path.write_text("".join(json.dumps(message) + "\n" for message in stream))
    return path


def compute_nmi(stories, cluster_ids):
    return compute_scores(
        stories, np.array([-1 if cluster_id is None else cluster_id for cluster_id in cluster_ids])
    )["nmi"]


def measure_peer(case, name, stream):
    run = PEERS[name]([message["text"] for message in stream])
    nmi_score = compute_nmi([message["label"] for message in stream], run.labels)
    return case, len(stream), run.cpu_seconds, run.wall_seconds, nmi_score, None


def measure_replay(case, path, *flags, repeats=1, directory):
    labels, stories = directory / "labels.jsonl", read_column(path, "label")
    usage = measure_command(*CLI_COMMAND, "replay", path, "--output", labels, *flags, repeats=repeats)
    return (
        case,
        len(stories),
        usage.cpu,
        usage.wall,
        compute_nmi(stories, read_column(labels, "cluster_id")),
        usage.megabytes,
    )


def measure_encoder(stream):
    embed, texts = (
        load_minilm_embedder(),
        Tokenizer().clean_for_encoder([message["text"] for message in stream]),
    )
    run = time_labelling(
        lambda: (len(embed(texts[start : start + 500])) for start in range(0, len(texts), 500))
    )
    return "the bare MiniLM encoder on the same", len(texts), run.cpu_seconds, run.wall_seconds, None, None


def run_cases(arguments, directory):
    """Yield (name, message count, CPU seconds, wall seconds, NMI, megabytes) for each case, River first."""

    def take_prefix(stream, messages):
        return stream[: round(messages * arguments.scale)]

    headlines, long_stream = read_stream("headlines"), read_stream("headlines-long")
    short_stream, repeat_options = (
        take_prefix(headlines, 20_000),
        {"repeats": arguments.repeats, "directory": directory},
    )
    yield measure_peer(
        "River on headlines, tokenizing left out", "River TextClust", take_prefix(headlines, len(headlines))
    )
    yield measure_peer("the static peer on headlines", "static peer", short_stream)
    yield measure_peer("the MiniLM peer on headlines", "MiniLM peer", take_prefix(headlines, 10_000))

    path = write_stream(directory / "long.jsonl", take_prefix(long_stream, len(long_stream)))
    yield measure_replay("`replay` on headlines-long", path, **repeat_options)
    yield measure_replay("the same with `--embedding none`", path, "--embedding", "none", **repeat_options)

    path = arguments.firehose or directory / "firehose.jsonl"
    if not arguments.firehose:
        with path.open("wb") as file:
            write_lines(generate_firehose(round(1_000_000 * arguments.scale)), file)
    yield measure_replay("`replay` on the firehose", path, **repeat_options)

    path = write_stream(directory / "short.jsonl", short_stream)
    yield measure_replay(
        "`replay` on headlines in batches of 1", path, *SINGLE_MESSAGE_BATCH_FLAGS, directory=directory
    )
    usage = measure_command(sys.executable, "-c", API_SCRIPT, 1, path, repeats=1)
    yield "the same in the Python API", len(short_stream), usage.cpu, usage.wall, None, usage.megabytes
    yield measure_replay(
        "`replay` on headlines with the MiniLM encoder", path, "--embedding", MINILM, directory=directory
    )
    yield measure_encoder(short_stream)


def main(arguments, directory):
    rows, river_rate = [], None
    for case, messages, cpu, wall, nmi_score, megabytes in run_cases(arguments, directory):
        rate = messages / cpu
        river_rate = river_rate or rate
        speed_cells = f"{cpu:.1f}", f"{wall:.1f}", f"{rate:,.0f}", f"{rate / river_rate:.1f}"
        optional_cells = (
            "" if nmi_score is None else f"{nmi_score:.3f}",
            "" if megabytes is None else f"{megabytes:.0f}",
        )
        rows.append([case, f"{messages:,}", *speed_cells, *optional_cells])
    print_table(HEADER, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="fraction of each stream to use")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each fast case; the median is shown")
    parser.add_argument(
        "--firehose", type=Path, help="a labelled JSON Lines file, instead of the generated one"
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(parser.parse_args(), Path(temporary_directory))
