"""Throughput and scaling of the daemon on a backlog."""

import sys

from benchmarks.kafka.process import MeasuredProcess
from benchmarks.tables import print_table


def measure_throughput(harness):
    """Measure throughput on a preloaded firehose topic, from process start to the last commit."""
    usages = {"copy loop on kafka-python": _measure_copy_loop(harness)}
    usages |= {
        f"`run` on {client}": harness.drain_backlog(client, harness.messages)[0] for client in harness.clients
    }
    rows, previous = [], None
    for name, usage in usages.items():
        ratios = (
            [f"{previous.cpu / usage.cpu:.2f}×", f"{previous.wall / usage.wall:.2f}×"]
            if previous
            else ["", ""]
        )
        rates = [f"{harness.messages / seconds:,.0f}" for seconds in (usage.cpu, usage.wall)]
        rows.append(
            [name, f"{usage.cpu:.1f}", f"{usage.wall:.1f}", *rates, *ratios, f"{usage.megabytes:.0f}"]
        )
        previous = usage
    header = [f"{harness.messages:,} messages", "CPU s", "wall s", "a CPU second", "a wall second"]
    print_table([*header, "to the row above, by CPU", "by wall", "peak MB"], rows)


def measure_scaling(harness):
    """Measure throughput with two labellers, each assigned half the partitions. The learner runs either in
    one of them or in a third instance.

    The gain is in messages per CPU second of the busiest instance. The learner's share is the difference in
    CPU time between the two instances, divided by the CPU time of a single instance.
    """
    rows = []
    for client in harness.clients:
        (single_cpu,) = (usage.cpu for usage in harness.drain_backlog(client, harness.messages))
        two_instance_cpu = sorted(
            usage.cpu for usage in harness.drain_backlog(client, harness.messages, instances=2)
        )
        three_instance_cpu = sorted(
            usage.cpu for usage in harness.drain_backlog(client, harness.messages, instances=3, partitions=2)
        )
        row = [client, f"{single_cpu:.1f}"]
        for seconds in (two_instance_cpu, three_instance_cpu):
            row += [", ".join(f"{cpu:.1f}" for cpu in seconds), f"{single_cpu / seconds[-1]:.2f}×"]
        rows.append([*row, f"{(two_instance_cpu[1] - two_instance_cpu[0]) / single_cpu:.0%}"])
    header = [
        "client",
        "CPU s alone",
        "two instances",
        "gain",
        "two and a learner",
        "gain",
        "learner's share",
    ]
    print_table(header, rows)


def _measure_copy_loop(harness):
    input_topic, output_topic = harness.get_preloaded_topic(harness.messages), harness.create_topic()
    with MeasuredProcess(
        [sys.executable, "-m", "benchmarks.kafka.copy_loop", harness.address, input_topic, output_topic]
    ) as loop:
        harness.await_committed(output_topic, harness.messages, loop)
        usage = loop.get_usage()
    harness.require_records(output_topic, harness.messages)
    return usage
