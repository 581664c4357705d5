"""A stream of everyday chatter with scripted stories, run through the pipeline and the trend tracker."""

import random
from collections import Counter, defaultdict

import numpy as np

from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.trends.records import BreakingRecord, TopRecord
from stream_trtd.trends.tracker import TrendTracker
from tests.support.scripted import NOON
from tests.support.stories import MessageGenerator, build_vocabulary


class NewsFeed:
    def __init__(self, gap_ms=500, batch_size=50, hyperparameters=None, **settings):
        self.settings = ClusterSettings(embedding="none", **settings)
        self.pipeline, self.gap_ms, self.batch_size = (
            Pipeline(self.settings, hyperparameters),
            gap_ms,
            batch_size,
        )
        self.tracker, self.time = TrendTracker(self.pipeline.learner), NOON
        self.rng, self.generator = random.Random(0), MessageGenerator()
        self.records, self.events, self.story_counts = [], [], defaultdict(Counter)

    @property
    def learner(self):
        return self.pipeline.learner

    def generate_text(self, story):
        """Return a text of `story`, which is a name, a function that returns a text, or None for chatter."""
        if story is None:
            return " ".join(f"word{int(20 * 300 ** self.rng.random())}x" for _ in range(6))
        return story() if callable(story) else self.generator.generate_text(build_vocabulary(story))

    def play(self, message_count, shares=None):
        """Feed `message_count` messages, with the stories in `shares` amid chatter."""
        shares = shares or {}
        stories = self.rng.choices(
            [*shares, None], [*shares.values(), 1 - sum(shares.values())], k=message_count
        )
        for start in range(0, message_count, self.batch_size):
            batch = stories[start : start + self.batch_size]
            times = self.time + self.gap_ms * np.arange(1, len(batch) + 1)
            self.time = int(times[-1])
            _, update = self.pipeline.process_batch(list(map(self.generate_text, batch)), times)
            for story, cluster_id in zip(batch, update.cluster_ids.tolist(), strict=True):
                self.story_counts[cluster_id][story] += 1
            self.record_update(update)
        return self

    def record_update(self, update):
        self.events += update.events
        self.records += self.tracker.record_update(update)

    def get_story(self, cluster_id):
        return self.story_counts[cluster_id].most_common(1)[0][0]

    def get_cluster_id(self, story):
        return max(
            self.story_counts.keys() - {-1}, key=lambda cluster_id: self.story_counts[cluster_id][story]
        )

    @property
    def announced_stories(self):
        return [
            self.get_story(record.cluster_id) for record in self.records if isinstance(record, BreakingRecord)
        ]

    @property
    def rankings(self):
        return [record for record in self.records if isinstance(record, TopRecord)]

    @property
    def trending_stories(self):
        return [self.get_story(story.cluster_id) for story in self.rankings[-1].trending]
