"""Alerts, trending lists and labels of the daemon on unfiltered, scored from its output topics."""

import json

import numpy as np

from benchmarks.breaking import HEADER, build_row, format_scores
from benchmarks.kafka.live_stream import run_live_stream
from benchmarks.runs import LIVE_BATCH_SIZE, StreamRun
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.clustering.results import UNASSIGNED
from stream_trtd.decoding.timestamps import parse_time
from stream_trtd.kafka.store.cluster_events import parse_event
from stream_trtd.trends.records import decode_trend

SPEEDUP = 5
_STREAM_RATE = 50
_BATCH_SECONDS = 0.4
"""The interval between batches at that rate with default settings: two coalesced fetches."""


def measure_alerts(harness, speedup=SPEEDUP):
    """Score the daemon on unfiltered as `python -m benchmarks.breaking` scores the pipeline.

    The live run sends the stream `speedup` times as fast as its event times, with a `max_wait` that
    gives batches as large as in real time. The backlog run has default settings.
    """
    print_table(HEADER, _generate_rows(harness, speedup))


def _generate_rows(harness, speedup):
    stream = read_stream("unfiltered")
    lines = [json.dumps(message).encode() for message in stream]
    yield [f"pipeline, batches of {LIVE_BATCH_SIZE}", *build_row("unfiltered")[1:]]
    for client in harness.clients:
        live_options = ["--max-wait", str(_BATCH_SECONDS / speedup)] if speedup > 1 else []
        for name, preloaded_count, options in (("live", 1, live_options), ("backlog", len(lines), [])):
            input_topic, output_topic = harness.create_topic(), harness.generate_name()
            harness.produce_lines(input_topic, lines[:preloaded_count], 0)
            with harness.start_daemon(client, input_topic, output_topic, *options) as daemon:
                harness.await_committed(output_topic, preloaded_count, daemon)
                rate, live_lines = speedup * _STREAM_RATE, lines[preloaded_count:]
                run_live_stream(
                    harness, [daemon], input_topic, output_topic, live_lines, rate, preloaded_count
                )
            yield [f"{name} on {client}", *format_scores(_read_run(harness, stream, output_topic))]


def _read_run(harness, stream, output_topic):
    labels_by_id = {label["id"]: label for label in map(json.loads, harness.read_values(output_topic))}
    labels = [labels_by_id[message["id"]] for message in stream]
    return StreamRun(
        [message["label"] for message in stream],
        np.array([parse_time(message["time"]) for message in stream]),
        np.array([UNASSIGNED if label["cluster_id"] is None else label["cluster_id"] for label in labels]),
        np.array([label.get("score", 0.0) for label in labels]),
        list(filter(None, map(parse_event, harness.read_values(f"{output_topic}.clusters")))),
        list(map(decode_trend, harness.read_values(f"{output_topic}.trends"))),
    )
