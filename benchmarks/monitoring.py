"""Cost of a metrics scrape and of the page, at a typical cluster count and ten times that count.

python -m benchmarks.monitoring
"""

import random
import statistics
import string
import timeit
import urllib.request

import numpy as np

from benchmarks.tables import print_table
from stream_trtd.monitoring.server import serve_metrics
from stream_trtd.page.overview import Overview
from stream_trtd.page.recorder import Recorder
from stream_trtd.page.server import serve_page
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.monitoring import MonitoringSettings

BASE_STORY_COUNT = 350
BATCHES, BATCH_SIZE = 20, 5000
MESSAGE_INTERVAL_MS = 15


def train_learner(story_count):
    """Fill a window with stories of disjoint vocabulary. Return the learner and its update results."""
    rng = random.Random(0)
    stories = [
        ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(12)] for _ in range(story_count)
    ]
    pipeline, updates = Pipeline(ClusterSettings()), []
    for times in np.arange(BATCHES * BATCH_SIZE).reshape(BATCHES, -1) * MESSAGE_INTERVAL_MS:
        texts = [
            " ".join(words[:3] + rng.sample(words[3:], 4)) for words in rng.choices(stories, k=BATCH_SIZE)
        ]
        updates.append(pipeline.process_batch(texts, times)[1])
    return pipeline.learner, updates


def measure_milliseconds(function):
    return 1000 * statistics.median(timeit.repeat(function, number=1, repeat=15))


def fetch_url(url):
    with urllib.request.urlopen(url) as response:
        return response.read()


def measure_costs(story_count):
    learner, updates = train_learner(story_count)

    def record_updates():
        recorder = Recorder(learner)
        for update in updates:
            recorder.record_update(update)
        return recorder

    recorder = record_updates()
    overview_milliseconds = measure_milliseconds(recorder.build_overview)
    overview = recorder.build_overview()
    data = overview.to_bytes()
    settings = MonitoringSettings(metrics_port=0, page_port=0)
    with serve_metrics(settings) as monitor, serve_page(settings) as page:
        page.set_overview(overview)
        monitor.metrics.set_model(overview.model, overview.stats)
        monitor.metrics.set_top_clusters(overview.live_stories)
        return {
            "live clusters": overview.live_clusters,
            "a scrape, ms": measure_milliseconds(lambda: fetch_url(f"{monitor.url}/metrics")),
            "/api/overview, ms": measure_milliseconds(lambda: fetch_url(f"{page.url}/api/overview")),
            "/api/clusters/ID, ms": measure_milliseconds(
                lambda: fetch_url(f"{page.url}/api/clusters/{overview.live_stories[-1].id}")
            ),
            "recording, µs a message": 1000 * measure_milliseconds(record_updates) / (BATCHES * BATCH_SIZE),
            "making an overview, ms": overview_milliseconds,
            "packing and unpacking it, ms": measure_milliseconds(
                lambda: Overview.from_bytes(overview.to_bytes())
            ),
            "its size, kB": len(data) / 1000,
        }


if __name__ == "__main__":
    base_costs, scaled_costs = measure_costs(BASE_STORY_COUNT), measure_costs(10 * BASE_STORY_COUNT)
    rows = [
        (
            name,
            f"{base_costs[name]:.4g}",
            f"{scaled_costs[name]:.4g}",
            f"{scaled_costs[name] / base_costs[name]:.1f}",
        )
        for name in base_costs
    ]
    print_table(("", "usual", "ten times", "ratio"), rows)
