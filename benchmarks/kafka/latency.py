"""End-to-end label latency on a live stream, and CPU utilization while idle."""

import itertools
import time
from contextlib import ExitStack

import numpy as np

from benchmarks.firehose import generate_firehose
from benchmarks.kafka.live_stream import run_live_stream
from benchmarks.tables import print_table

LOW_RATE = 5
LOW_RATE_SECONDS, HIGH_RATE_SECONDS, IDLE_SECONDS = 30, 15, 20


def measure_latency(harness):
    """Measure each message's latency from its scheduled send time until a `read_committed` consumer reads it.

    The high rate is half the throughput case's wall-time rate, excluding start-up. The window starts empty.
    """
    rows = []
    for client in harness.clients:
        drain_seconds = (
            harness.drain_backlog(client, harness.messages)[0].wall
            - harness.drain_backlog(client, 100)[0].wall
        )
        for rate, duration in (
            (LOW_RATE, LOW_RATE_SECONDS),
            (harness.messages / drain_seconds / 2, HIGH_RATE_SECONDS),
        ):
            latencies, utilization = _run_firehose(harness, client, rate, max(duration * harness.size, 4))
            quantiles = [f"{quantile:.2f}" for quantile in np.quantile(latencies, [0.5, 0.99, 1])]
            second_half_p99 = f"{np.quantile(latencies[len(latencies) // 2 :], 0.99):.2f}"
            rows.append(
                [
                    client,
                    f"{rate:,.0f}",
                    f"{len(latencies):,}",
                    *quantiles,
                    second_half_p99,
                    f"{utilization:.0%}",
                ]
            )
    latency_columns = ["median s", "p99 s", "worst s", "p99 s in the second half"]
    print_table(["client", "messages a second", "messages", *latency_columns, "of a core"], rows)


def measure_idle_cpu(harness):
    """Measure the idle CPU utilization of a single instance (labeller and learner) after 30,000 messages."""
    with ExitStack() as exit_stack:
        daemons = {}
        for client in harness.clients:
            output_topic = harness.generate_name()
            daemons[client] = exit_stack.enter_context(
                harness.start_daemon(client, harness.get_preloaded_topic(30_000), output_topic)
            )
            harness.await_committed(output_topic, 30_000, daemons[client])
        time.sleep(3)
        initial_usage = {client: daemon.get_usage() for client, daemon in daemons.items()}
        time.sleep(max(IDLE_SECONDS * harness.size, 10))
        rows = [
            [client, f"{_compute_cpu_utilization(initial_usage[client], process.get_usage()):.2%}"]
            for client, process in daemons.items()
        ]
    print_table(["client", "of a core"], rows)


def _run_firehose(harness, client, rate, seconds):
    lines = list(itertools.chain.from_iterable(generate_firehose(1 + int(rate * seconds), rate)))
    input_topic, output_topic = harness.create_topic(), harness.generate_name()
    with harness.start_daemon(client, input_topic, output_topic) as daemon:
        # The first message is a readiness check, and is excluded from the results.
        harness.produce_lines(input_topic, lines[:1], 0)
        harness.await_committed(output_topic, 1, daemon)
        initial_usage = daemon.get_usage()
        latencies = run_live_stream(harness, [daemon], input_topic, output_topic, lines[1:], rate, 1)
        return latencies, _compute_cpu_utilization(initial_usage, daemon.get_usage())


def _compute_cpu_utilization(before, after):
    return (after.cpu - before.cpu) / (after.wall - before.wall)
