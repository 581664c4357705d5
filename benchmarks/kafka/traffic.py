"""The bytes that the daemon exchanges with its broker on a live stream."""

import itertools
import json
import time
from collections import Counter
from contextlib import ExitStack

import numpy as np

from benchmarks.kafka.live_stream import run_live_stream
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.decoding.timestamps import format_time
from stream_trtd.settings.clustering import ClusterSettings

RATES = 50, 1000
WINDOWS = "empty", "full"
INSTANCE_COUNTS = 1, 2
LIVE_SECONDS = 300
"""Longer than the interval at which a patched value is rewritten."""
_TOPIC_SUFFIXES = "", ".evidence", ".state", ".model"
_START_TIME_MS = 1_700_000_000_000
_REBALANCE_SECONDS = 5


def measure_traffic(harness, rates=RATES, windows=WINDOWS, instance_counts=INSTANCE_COUNTS):
    """Count the TCP payload of all instances on unfiltered, as a multiple of the input values' bytes.

    The stream is repeated, with new ids and with times at the rate. A full window is preloaded. "Other" is
    the remaining topics, and Kafka's own requests: transactions, fetches and heartbeats.
    """
    header = ["client", "messages a second", "window", "instances", "sent", "received"]
    header += ["labels", *_TOPIC_SUFFIXES[1:], "other", "median s", "p99 s"]
    cases = itertools.product(harness.clients, rates, windows, instance_counts)
    print_table(header, ([*case, *_measure_case(harness, *case)] for case in cases))


def _measure_case(harness, client, rate, window, instance_count):
    preloaded_count = ClusterSettings.window_max_messages if window == "full" else 1
    lines = _build_lines(preloaded_count + int(rate * LIVE_SECONDS * harness.size), rate)
    input_topic, output_topic = harness.create_topic(), harness.generate_name()
    harness.produce_lines(input_topic, lines[:preloaded_count], 0)
    live_lines = lines[preloaded_count:]
    with ExitStack() as exit_stack:
        daemons = [
            exit_stack.enter_context(
                harness.start_daemon(client, input_topic, output_topic, address=harness.proxy.address)
            )
            for _ in range(instance_count)
        ]
        harness.await_members(output_topic, *daemons)
        harness.await_committed(output_topic, preloaded_count, *daemons)
        time.sleep(_REBALANCE_SECONDS)
        harness.proxy.take_counts()
        latencies = run_live_stream(
            harness, daemons, input_topic, output_topic, live_lines, rate, preloaded_count
        )
        sent_bytes, received_bytes = harness.proxy.take_counts()
    topic_bytes = Counter({suffix: sent_bytes[output_topic + suffix] for suffix in _TOPIC_SUFFIXES})
    counts = (
        sent_bytes.total(),
        received_bytes,
        *topic_bytes.values(),
        sent_bytes.total() - topic_bytes.total(),
    )
    input_bytes = sum(map(len, live_lines))
    return [
        *(f"{count / input_bytes:.2f}" for count in counts),
        *(f"{quantile:.2f}" for quantile in np.quantile(latencies, [0.5, 0.99])),
    ]


def _build_lines(message_count, rate):
    return [
        json.dumps(
            message | {"id": str(index), "time": format_time(_START_TIME_MS + index * 1000 // rate)},
            ensure_ascii=False,
        ).encode()
        for index, message in zip(range(message_count), itertools.cycle(read_stream("unfiltered")))
    ]
