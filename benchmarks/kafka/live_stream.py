"""Produces records at a constant rate, and measures the latency of their labels."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_TICK_SECONDS = 0.02


def run_live_stream(harness, daemons, input_topic, output_topic, lines, rate, first_key):
    """Produce `lines` at `rate`, with keys from `first_key`, and wait for their labels.

    Return each line's latency in seconds, from its scheduled send time to a `read_committed` consumer.
    """
    receive_times = np.full(len(lines), np.nan)
    with harness.open_consumer(output_topic, from_end=True) as consumer, ThreadPoolExecutor() as pool:
        producer_future = pool.submit(_produce_at_rate, harness, input_topic, lines, rate, first_key)
        for _ in harness.iterate_until_timeout(*daemons, extra_seconds=len(lines) / rate):
            for records in consumer.poll(0.1, 50_000):
                receive_times[[int(key) - first_key for key in records.keys]] = time.monotonic()
            if producer_future.done() and not np.isnan(receive_times).any():
                break
    return receive_times - producer_future.result()


def _produce_at_rate(harness, topic, lines, rate, first_key):
    """Return the scheduled send times, so that producer lag counts as latency."""
    scheduled_times = time.monotonic() + np.arange(1, len(lines) + 1) / rate
    sent_count = 0
    while sent_count < len(lines):
        time.sleep(max(scheduled_times[sent_count] - time.monotonic(), _TICK_SECONDS))
        due_count = int(np.searchsorted(scheduled_times, time.monotonic()))
        harness.produce_lines(topic, lines[sent_count:due_count], first_key + sent_count)
        sent_count = due_count
    return scheduled_times
