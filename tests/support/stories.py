"""Synthetic messages with known stories, and a harness that feeds them to a pipeline."""

import random
from collections import Counter, defaultdict

import numpy as np

from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings


def build_vocabulary(story, first=0, count=8):
    return [f"{story}{number}x" for number in range(first, first + count)]


class MessageGenerator:
    def __init__(self, seed=0):
        self.rng = random.Random(seed)

    def generate_text(self, words):
        """Return a text of `words[0]`, three other random `words`, and two random filler words."""
        filler = [f"filler{self.rng.randrange(600)}x" for _ in range(2)]
        return " ".join([words[0], *self.rng.sample(words[1:], 3), *filler])

    def generate_messages(self, weights, count):
        """Return `count` (story, text) pairs, with stories sampled by `weights`."""
        stories = self.rng.choices(list(weights), list(weights.values()), k=count)
        return [(story, self.generate_text(build_vocabulary(story))) for story in stories]


def build_uniform_weights(*stories):
    return dict.fromkeys(stories, 1)


class PipelineHarness:
    """Runs a pipeline, and collects its events and the cluster ids assigned to each story."""

    def __init__(self, step=500, **settings):
        self.settings = ClusterSettings(**settings)
        self.pipeline = Pipeline(self.settings)
        self.step, self.time = step, 0
        self.events = []
        self.id_counts = defaultdict(Counter)

    @property
    def learner(self):
        return self.pipeline.learner

    def feed_messages(self, messages, batch_size=200, times=None):
        for start in range(0, len(messages), batch_size):
            stories, texts = zip(*messages[start : start + batch_size], strict=True)
            default_times = self.time + self.step * np.arange(len(texts))
            self.time += self.step * len(texts)
            labels, self.last_update = self.pipeline.process_batch(
                texts, default_times if times is None else times[start : start + batch_size]
            )
            self.events += self.last_update.events
            for story, cluster_id in zip(stories, labels.cluster_ids.tolist(), strict=True):
                self.id_counts[story][cluster_id] += 1
        return self

    def get_cluster_id(self, story, min_share=0.9):
        """Return the most common cluster id of `story`, asserting that it has at least `min_share`."""
        cluster_id, count = self.id_counts[story].most_common(1)[0]
        assert cluster_id >= 0, story
        assert count >= min_share * self.id_counts[story].total(), (story, self.id_counts[story])
        return cluster_id

    def assert_distinct_clusters(self, stories, min_share=0.9):
        assert len({self.get_cluster_id(story, min_share) for story in stories}) == len(stories)

    def get_cluster(self, story):
        return next(
            cluster for cluster in self.learner.list_clusters() if cluster.id == self.get_cluster_id(story)
        )

    def get_events(self, kind):
        return [event for event in self.events if event.event == kind]
