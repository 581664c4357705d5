"""A high-rate labelled stream of any length, as JSON Lines.

python -m benchmarks.firehose MESSAGES [--rate 20000] [--stream headlines-long] > firehose.jsonl

The source stream is repeated in rounds, each shuffled, so all its stories are concurrent. From the second
round on, words of five letters or more get a per-round prefix, which creates new terms and new stories.
"""

import argparse
import itertools
import json
import re
import string
import sys

import numpy as np

from benchmarks.streams import read_stream
from stream_trtd.pipeline.output_records import format_times

RATE = 20_000
_START_TIME_MS = 1_704_067_200_000
_LINES_PER_BLOCK = 10_000
_LONG_WORD = re.compile(r"\b(?!http)[^\W\d]{5}")
_PREFIX_PLACEHOLDER = "\0"
"""Placeholder for the round's prefix. It cannot occur unescaped in JSON text."""


def generate_firehose(messages, rate=RATE, stream="headlines-long"):
    """Return blocks of JSON lines (bytes, no line ending) with the fields `id`, `time`, `text`, `label`."""
    return add_ids_and_times(itertools.islice(_generate_rounds(read_stream(stream)), messages), rate)


def add_ids_and_times(bodies, rate):
    """Yield blocks of JSON lines, adding `id` and `time` to the serialized fields in each of `bodies`."""
    for start in itertools.count(0, _LINES_PER_BLOCK):
        block = list(itertools.islice(bodies, _LINES_PER_BLOCK))
        if not block:
            return
        numbers = np.arange(start, start + len(block))
        times = format_times(_START_TIME_MS + (numbers * 1000 // rate).astype(np.int64))
        rows = zip(numbers.tolist(), times, block, strict=True)
        yield [f'{{"id": "{number}", "time": "{time}", {body}}}'.encode() for number, time, body in rows]


def write_lines(blocks, file):
    for lines in blocks:
        file.write(b"\n".join(lines) + b"\n")


def _generate_rounds(source):
    bodies = [_build_body_template(message) for message in source]
    prefixes = ("".join(letters) + "z" for letters in itertools.product(string.ascii_lowercase, repeat=3))
    for seed, prefix in enumerate(itertools.chain([""], prefixes)):
        for index in np.random.default_rng(seed).permutation(len(bodies)).tolist():
            yield bodies[index].replace(_PREFIX_PLACEHOLDER, prefix)


def _build_body_template(message):
    text = _LONG_WORD.sub(lambda word: _PREFIX_PLACEHOLDER + word[0], message["text"])
    story = message["label"] and f"{_PREFIX_PLACEHOLDER}:{message['label']}"
    return json.dumps({"text": text, "label": story})[1:-1].replace("\\u0000", _PREFIX_PLACEHOLDER)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", type=int)
    parser.add_argument("--rate", type=float, default=RATE, help="messages per second of event time")
    parser.add_argument("--stream", default="headlines-long")
    write_lines(generate_firehose(**vars(parser.parse_args())), sys.stdout.buffer)
