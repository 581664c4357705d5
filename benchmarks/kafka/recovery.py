"""Recovery time of the daemon after a restart."""

import itertools

from benchmarks.firehose import generate_firehose
from benchmarks.tables import print_table

HISTORY_MESSAGES = 300_000
"""A message count that fills the window."""


def measure_recovery(harness):
    """Measure the time from process start to the first committed label, after a short and a long history.

    The restart is immediate, so the broker has had little time to compact the state topic.
    """
    rows = {client: [client] for client in harness.clients}
    history_sizes = [int(HISTORY_MESSAGES * harness.size) * multiplier for multiplier in (1, 10)]
    for history_size in history_sizes:
        input_topic, output_topic = harness.create_topic(), harness.generate_name()
        lines = itertools.chain.from_iterable(generate_firehose(history_size + len(harness.clients)))
        for start in range(0, history_size, 10_000):
            harness.produce_lines(
                input_topic, list(itertools.islice(lines, min(10_000, history_size - start))), start
            )
        with harness.start_daemon(harness.clients[-1], input_topic, output_topic) as daemon:
            harness.await_committed(output_topic, history_size, daemon)
        for number, client in enumerate(harness.clients, history_size):
            harness.produce_lines(input_topic, [next(lines)], number)
            with harness.start_daemon(client, input_topic, output_topic) as daemon:
                harness.await_committed(output_topic, number + 1, daemon)
                usage = daemon.get_usage()
            rows[client] += [f"{usage.wall:.1f}", f"{usage.cpu:.1f}", f"{usage.megabytes:.0f}"]
    header = [[f"wall s after {history_size:,}", "CPU s", "peak MB"] for history_size in history_sizes]
    print_table(["client", *itertools.chain(*header)], rows.values())
