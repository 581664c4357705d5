"""Runs a labelled stream through the pipeline and batching of `replay`, and scores the output."""

from dataclasses import dataclass, replace

import numpy as np

from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.timestamps import parse_time
from stream_trtd.evaluation import compute_scores, resolve_merges, resolve_parents
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.pipeline.replay import replay_stream
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.trends.scoring import score_trends
from stream_trtd.trends.tracker import TrendTracker

LIVE_BATCH_SIZE = 10
"""About the batch size of a daemon that keeps up with its input."""


@dataclass(frozen=True)
class StreamRun:
    stories: list
    times: np.ndarray
    cluster_ids: np.ndarray
    label_scores: np.ndarray
    events: list
    trend_records: list

    def compute_scores(self):
        """Return the scores of `evaluate`, without those of the trend records."""
        return compute_scores(self.stories, self.cluster_ids) | {
            "after_merges": compute_scores(self.stories, resolve_merges(self.cluster_ids, self.events)),
            "by_parent": compute_scores(self.stories, resolve_parents(self.cluster_ids, self.events)),
        }

    def score_trends(self):
        return score_trends(self.trend_records, self.stories, self.cluster_ids.tolist(), self.times.tolist())


def run_stream(stream, rate=None, batch_size=500, hyperparameters=None, with_trends=False, **settings):
    """Cluster `stream` at its own timestamps, or else at `rate` messages per second."""
    if rate is None:
        times = np.array([parse_time(message["time"]) for message in stream])
    else:
        times = (np.arange(len(stream)) * 1000 / rate).astype(np.int64)
    messages = Messages([message["id"] for message in stream], [message["text"] for message in stream], times)
    pipeline = Pipeline(ClusterSettings(**settings), hyperparameters)
    tracker, assignments, events, trend_records = TrendTracker(pipeline.learner), [], [], []
    for step in replay_stream(pipeline, [messages], BatchSettings(batch_size=batch_size)):
        assignments.append(step.assignments)
        events += step.update.events
        trend_records += tracker.record_update(step.update) if with_trends else []
    return StreamRun(
        [message["label"] for message in stream],
        times,
        np.concatenate([batch.cluster_ids for batch in assignments]),
        np.concatenate([batch.scores for batch in assignments]),
        events,
        trend_records,
    )


def score_stream(stream, **options):
    return run_stream(stream, **options).compute_scores()


def override_hyperparameters(**overrides):
    """Return the default hyperparameters with overrides. A nested field is `bursts__min_sources`."""
    hyperparameters = Hyperparameters()
    for path, value in overrides.items():
        group, _, name = path.rpartition("__")
        change = (
            {group: getattr(hyperparameters, group)._replace(**{name: value})} if group else {name: value}
        )
        hyperparameters = replace(hyperparameters, **change)
    return hyperparameters
