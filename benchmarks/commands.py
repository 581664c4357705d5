"""Cost of every file command, input format and the Python API, at a base input size and ten times that size.

python -m benchmarks.commands [--messages 20000] [--only TEXT]

Each case is a separate process on a prefix of headlines-long. "Added" is the CPU time per message beyond the
smaller input, so it excludes start-up. "Growth" includes start-up, so a linear case stays well under 10.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import CLI_COMMAND, measure_command
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from tests.support.payloads import FILE_ENCODERS, PAYLOAD_BUILDERS, encode_json_lines, encode_plain_lines

API_SCRIPT = """
import json, sys
import stream_trtd
size, texts = int(sys.argv[1]), [json.loads(line)["text"] for line in open(sys.argv[2], "rb")]
clusterer = stream_trtd.StreamClusterer()
for start in range(0, len(texts), size):
    clusterer.learn(texts[start : start + size])
"""
HEADER = [
    "case",
    "messages",
    "CPU s",
    "wall s",
    "10x CPU s",
    "10x wall s",
    "growth",
    "added µs",
    "10x peak MB",
]


def generate_cases(directory, message_count):
    """Yield each case's name, base message count, input file name, serializer and command prefix."""
    default_input = ("stream.jsonl", encode_json_lines)
    for command in ("cluster", "evaluate", "count predict", "count evaluate", "count train"):
        yield f"`{command}`", message_count, *default_input, [*CLI_COMMAND, *command.split()]
    for name, serialize in FILE_ENCODERS.items():
        yield (
            f"`replay` of {name.removeprefix('stream')}",
            message_count,
            name,
            serialize,
            [*CLI_COMMAND, "replay"],
        )
    writers = {
        name: lambda rows, build_payload=build_payload: encode_json_lines(map(build_payload, rows))
        for name, build_payload in PAYLOAD_BUILDERS.items()
    }
    for name, serialize in {"text": encode_plain_lines, **writers}.items():
        yield (
            f"`replay --format {name}`",
            message_count,
            "stream",
            serialize,
            [*CLI_COMMAND, "replay", "--format", name],
        )
    for flags in ("--output-format csv", "--copy-fields *", "--author-field label"):
        yield f"`replay {flags}`", message_count, *default_input, [*CLI_COMMAND, "replay", *flags.split()]
    for flag in ("--events", "--trends", "--report", "--save"):
        yield (
            f"`replay {flag}`",
            message_count,
            *default_input,
            [*CLI_COMMAND, "replay", flag, directory / "out"],
        )
    yield (
        "Python API, batches of 1",
        message_count // 20,
        *default_input,
        [sys.executable, "-c", API_SCRIPT, 1],
    )
    yield (
        "Python API, batches of 10,000",
        message_count,
        *default_input,
        [sys.executable, "-c", API_SCRIPT, 10_000],
    )


def measure_start_up(directory, stream):
    (directory / "short.jsonl").write_bytes(encode_json_lines(stream[:1000]))
    for name, arguments in {
        "`--help`": ["--help"],
        "`replay` of 1,000 lines": ["replay", directory / "short.jsonl"],
    }.items():
        usage = measure_command(*CLI_COMMAND, *arguments, repeats=5)
        yield name, f"{usage.cpu:.2f}", f"{usage.wall:.2f}"


def measure_growth(directory, stream, name, message_count, file_name, serialize, command):
    usages = []
    for size, repeats in ((message_count, 3), (10 * message_count, 1)):
        (directory / file_name).write_bytes(serialize(stream[:size]))
        usages.append(measure_command(*command, directory / file_name, repeats=repeats))
    small_usage, large_usage = usages
    times = [f"{seconds:.2f}" for usage in usages for seconds in (usage.cpu, usage.wall)]
    marginal_microseconds = 1e6 * (large_usage.cpu - small_usage.cpu) / (9 * message_count)
    return (
        name,
        f"{message_count:,}",
        *times,
        f"{large_usage.cpu / small_usage.cpu:.1f}",
        f"{marginal_microseconds:.1f}",
        f"{large_usage.megabytes:.0f}",
    )


def main(directory, messages, only):
    stream = read_stream("headlines-long")
    if 10 * messages > len(stream):
        raise SystemExit(f"--messages must be at most {len(stream) // 10:,}")
    print_table(["case", "CPU s", "wall s"], measure_start_up(directory, stream))
    print_table(
        HEADER,
        (
            measure_growth(directory, stream, *case)
            for case in generate_cases(directory, messages)
            if only in case[0]
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=20_000, help="message count of the smaller input")
    parser.add_argument("--only", default="", help="run the cases whose name contains this text")
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), **vars(parser.parse_args()))
