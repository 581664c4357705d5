"""The daemon's Prometheus collector, updated once per batch. Every method is thread-safe."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version as release_of
from typing import Literal, get_args

import numpy as np
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.utils import floatToGoString

from stream_trtd.clustering.results import REASONS, Cluster, ClusterEvent, WindowStats
from stream_trtd.decoding.outcomes import FAILURE_REASONS, SKIP_REASONS
from stream_trtd.monitoring.health import Health
from stream_trtd.monitoring.metric_definitions import Metric
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.trends.ranking import rank_by_trend, rank_by_volume

Stage = Literal[
    "poll", "decode", "tokenize", "evidence", "wait", "label", "commit", "learn", "publish", "restore"
]
_LATENCY_BOUNDS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 5, 10, 30, 60, 300, 1800, np.inf])
_BREAKING_SECONDS = 300
_Series = dict[tuple[str, ...], float]


class Metrics:
    def __init__(
        self,
        registry: CollectorRegistry,
        health: Health,
        top_clusters: int = 10,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._health = health
        self._top_clusters = top_clusters
        self._clock = clock
        self._lock = threading.Lock()
        self._series: dict[Metric, _Series] = {metric: {} for metric in Metric}
        self._latency_counts = np.zeros(len(_LATENCY_BOUNDS), np.int64)
        self._latency_sum = 0.0
        self._model_load_time: float | None = None
        self._breaking_stories: dict[tuple[int, int], tuple[str, float]] | None = None
        """Maps (cluster id, event time) to the story's name and the expiry time of its gauge."""
        self._initialize_series()
        registry.register(self)

    def increment_counter(self, metric: Metric, amount: float = 1, *labels: str) -> None:
        """Add `amount` to the series of counter `metric` that has the label values `labels`."""
        with self._lock:
            series = self._series[metric]
            series[labels] = series.get(labels, 0) + amount

    def record_committed_batch(
        self, reasons: Ints, skipped: Mapping[str, int], dead_letters: Mapping[str, int], latencies: Floats
    ) -> None:
        """Count a committed batch by outcome, and observe its `latencies`, in seconds.

        `reasons` are the assignments' reason codes. The keys of `skipped` and `dead_letters` become label
        values, so they must be fixed codes and never message text.
        """
        self.increment_counter(Metric.BATCHES_TOTAL)
        self._count_labels(reasons)
        for outcome, counts in (("skipped", skipped), ("dead_letter", dead_letters)):
            for reason, count in counts.items():
                self.increment_counter(Metric.MESSAGES_TOTAL, count, outcome, reason)
        latencies = np.maximum(latencies, 0)  # A producer's clock may be ahead of this host's.
        bucket_counts = np.bincount(
            np.searchsorted(_LATENCY_BOUNDS, latencies), minlength=len(_LATENCY_BOUNDS)
        )
        with self._lock:
            self._latency_counts += bucket_counts
            self._latency_sum += float(latencies.sum())

    def record_published_events(self, events: Iterable[ClusterEvent]) -> None:
        for event, count in Counter(event.event for event in events).items():
            self.increment_counter(Metric.CLUSTER_EVENTS_TOTAL, count, event)

    @contextmanager
    def time_stage(self, stage: Stage) -> Iterator[None]:
        start = self._clock()
        try:
            yield
        finally:
            self.increment_counter(Metric.STAGE_SECONDS_TOTAL, self._clock() - start, stage)

    def set_by_partition(self, metric: Metric, values: Iterable[tuple[tuple[str, int], float]]) -> None:
        """Replace all series of `metric` with `values`, which are ((topic, partition), value) pairs."""
        self._replace_series(
            {metric: {(topic, str(partition)): value for (topic, partition), value in values}}
        )

    def set_learner_role(self, is_learner: bool) -> None:
        self._replace_series({Metric.ROLE: {("labeller",): 1, ("learner",): is_learner}})

    def set_model(self, version: int, stats: WindowStats) -> None:
        if self._series[Metric.MODEL_VERSION].get(()) != version:
            self._model_load_time = self._clock()
        self._set_gauges(
            {
                Metric.MODEL_VERSION: version,
                Metric.WINDOW_MESSAGES: stats.messages,
                Metric.WINDOW_TERMS: stats.terms,
                Metric.WINDOW_PAIRS: stats.pairs,
                Metric.WINDOW_SAMPLED_RATIO: stats.sampled_share,
                Metric.WINDOW_CHATTER: int(stats.mostly_chatter),
                Metric.TERM_GROUPS: stats.groups,
                Metric.CLUSTERS_FOUND: stats.clusters_found,
                Metric.CLUSTERS_PREDICTED: stats.clusters_predicted,
            }
        )

    def set_top_clusters(self, live_clusters: Sequence[Cluster]) -> None:
        top_clusters = rank_by_volume(live_clusters, self._top_clusters) + rank_by_trend(
            live_clusters, self._top_clusters
        )
        self._replace_series(
            {
                Metric.TOP_CLUSTER_MESSAGES: {
                    (str(cluster.id), cluster.name): cluster.size for cluster in top_clusters
                },
                Metric.TOP_CLUSTER_TREND: {
                    (str(cluster.id), cluster.name): cluster.trend for cluster in top_clusters
                },
            }
        )

    def set_breaking_stories(self, stories: Sequence[tuple[int, str, int]], now: int) -> None:
        """Set the breaking-story gauge from `stories`, the latest (cluster id, name, event time) tuples.

        On the first call, stories more than `_BREAKING_SECONDS` before `now` are treated as expired.
        """
        previous_stories, default_expiry, current_stories = (
            self._breaking_stories,
            self._clock() + _BREAKING_SECONDS,
            {},
        )
        for cluster_id, name, event_time in stories:
            is_old = previous_stories is None and now - event_time > 1000 * _BREAKING_SECONDS
            _, expiry = (previous_stories or {}).get(
                (cluster_id, event_time), (name, -np.inf if is_old else default_expiry)
            )
            current_stories[cluster_id, event_time] = name, expiry
        self._breaking_stories = current_stories

    def collect(self) -> list[Family]:
        """Return all metric families. The registry calls this on each scrape."""
        model_load_time, breaking_stories = (
            self._model_load_time,
            (self._breaking_stories or {}) if self._top_clusters else {},
        )
        active_labels = [
            (str(cluster_id), name)
            for (cluster_id, _), (name, expiry) in breaking_stories.items()
            if expiry > self._clock()
        ]
        self._replace_series({Metric.BREAKING_STORY: dict.fromkeys(active_labels, 1)})
        self._set_gauges(
            {
                Metric.MODEL_AGE_SECONDS: None
                if model_load_time is None
                else self._clock() - model_load_time,
                Metric.READY: self._health.ready,
                Metric.HEALTHY: not self._health.get_stalled_loops(),
            }
        )
        with self._lock:
            return [self._build_family(metric) for metric in Metric]

    def _count_labels(self, reasons: Ints) -> None:
        for reason, count in zip(REASONS, np.bincount(reasons, minlength=len(REASONS)).tolist(), strict=True):
            self.increment_counter(
                Metric.MESSAGES_TOTAL, count, "unassigned" if reason else "assigned", reason or ""
            )

    def _initialize_series(self) -> None:
        # Prometheus misses a counter's first increase unless it has scraped the counter at zero.
        for metric in Metric:
            if metric.value.kind == "counter" and not metric.value.labels:
                self.increment_counter(metric, 0)
        for reason in FAILURE_REASONS:
            self.increment_counter(Metric.MESSAGES_TOTAL, 0, "dead_letter", reason)
        for skip_reason in SKIP_REASONS:
            self.increment_counter(Metric.MESSAGES_TOTAL, 0, "skipped", skip_reason)
        self._count_labels(np.zeros(0, np.int64))
        for stage in get_args(Stage):
            self.increment_counter(Metric.STAGE_SECONDS_TOTAL, 0, stage)
        for event in get_args(ClusterEvent.__annotations__["event"]):
            self.increment_counter(Metric.CLUSTER_EVENTS_TOTAL, 0, event)
        self.set_learner_role(False)
        self._replace_series({Metric.BUILD_INFO: {(release_of("stream-trtd"),): 1}})

    def _set_gauges(self, gauges: Mapping[Metric, float | None]) -> None:
        self._replace_series(
            {metric: {} if value is None else {(): value} for metric, value in gauges.items()}
        )

    def _replace_series(self, series: Mapping[Metric, _Series]) -> None:
        with self._lock:
            self._series.update(series)

    def _build_family(self, metric: Metric) -> Family:
        name, definition = metric.full_name, metric.value
        if definition.kind == "histogram":
            buckets = zip(map(floatToGoString, _LATENCY_BOUNDS), self._latency_counts.cumsum(), strict=True)
            return HistogramMetricFamily(name, definition.description, list(buckets), self._latency_sum)
        family_class = CounterMetricFamily if definition.kind == "counter" else GaugeMetricFamily
        family = family_class(name, definition.description, labels=definition.labels)
        for labels, value in self._series[metric].items():
            family.add_metric(labels, value)
        return family
