"""Per-message cost of `replay` at the firehose's rate, with a base cluster count and ten times that count.

python -m benchmarks.many_clusters [--messages 500000] [--stories 500]

The two streams differ only in their number of stories. A message has five of its story's twelve words and
five common words. Start-up time is measured separately and subtracted, since it would bias the ratio to 1.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.firehose import RATE, add_ids_and_times, write_lines
from benchmarks.processes import CLI_COMMAND, measure_command
from benchmarks.tables import print_table

STORY_WORDS, COMMON_WORDS, WORDS_PER_KIND = 12, 20_000, 5


def generate_bodies(message_count, story_count):
    rng = np.random.default_rng(0)
    spellings = ("".join(letters) + "o" for letters in itertools.product("bcdfghjklmnprtvz", repeat=5))
    words = np.array(
        list(itertools.islice(spellings, COMMON_WORDS + story_count * STORY_WORDS)), dtype=object
    )
    story = rng.integers(story_count, size=(message_count, 1))
    story_word_indices = rng.random((message_count, STORY_WORDS)).argsort()[:, :WORDS_PER_KIND]
    # A Zipf distribution without its top 100 ranks, which would be stop words.
    weights = 1 / (np.arange(COMMON_WORDS) + 100)
    common_word_indices = rng.choice(COMMON_WORDS, (message_count, WORDS_PER_KIND), p=weights / weights.sum())
    for text in words[
        np.hstack([COMMON_WORDS + story * STORY_WORDS + story_word_indices, common_word_indices])
    ]:
        yield f'"text": "{" ".join(text)}"'


def measure_replay(directory, message_count, story_count, repeats):
    stream_path, labels_path = directory / "stream.jsonl", directory / "labels.jsonl"
    with stream_path.open("wb") as file:
        write_lines(add_ids_and_times(generate_bodies(message_count, story_count), RATE), file)
    usage = measure_command(*CLI_COMMAND, "replay", stream_path, "--output", labels_path, repeats=repeats)
    last_lines = labels_path.read_bytes().splitlines()[-100_000:]
    return usage, len({json.loads(line)["cluster_id"] for line in last_lines} - {None})


def main(directory, messages, stories, repeats):
    start_up_seconds = measure_replay(directory, 100, 2, repeats)[0].cpu
    rows, costs = [], []
    for story_count in (stories, 10 * stories):
        usage, cluster_count = measure_replay(directory, messages, story_count, repeats)
        costs.append(1e6 * (usage.cpu - start_up_seconds) / messages)
        times = [f"{usage.cpu:.1f}", f"{usage.wall:.1f}", f"{costs[-1]:.2f}", f"{costs[-1] / costs[0]:.2f}"]
        rows.append([f"{story_count:,}", f"{cluster_count:,}", *times, f"{usage.megabytes:.0f}"])
    print_table(
        ["stories", "clusters found", "CPU s", "wall s", "CPU µs a message", "ratio", "peak MB"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=500_000)
    parser.add_argument("--stories", type=int, default=500, help="story count of the smaller case")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each replay; the median is shown")
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), **vars(parser.parse_args()))
