"""A stub learner with scripted results, for cases that are hard to produce with a real stream."""

import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from stream_trtd.clustering.results import (
    Cluster,
    ClusterEvent,
    ClusterExample,
    StoryDescription,
    TermLink,
    UpdateResult,
    WindowStats,
)

NOON = 1_704_110_400_000
MINUTE = 60_000


def build_window_stats(time=NOON, found=3, predicted=2.5, messages=100):
    return WindowStats(time, messages, 40, 300, 1.0, 7, found, predicted)


def build_cluster(cluster_id, size=20, trend=1.0, name=None, examples=("a message",), **fields):
    name = name or f"story {cluster_id}"
    return Cluster(cluster_id, name, name.split(), size, 0, trend, NOON, NOON, list(examples), **fields)


def build_event(kind, cluster_id, time=NOON, name=None, **extra_fields):
    name = name or f"story {cluster_id}"
    return ClusterEvent(kind, cluster_id, name, name.split(), 5, 1, time, **extra_fields)


def compute_message_key(text):
    return zlib.crc32(text.encode())


class ScriptedLearner:
    def __init__(self, *clusters):
        self.live_clusters = {live_cluster.id: live_cluster for live_cluster in clusters}
        self.current_model = SimpleNamespace(version=0, stats=build_window_stats())
        self.term_graph_requests, self.first_messages = [], {}

    def list_clusters(self, with_examples, cluster_ids=None):
        assert cluster_ids is not None or not with_examples, (
            "with_examples=True is too expensive for all clusters"
        )
        return [
            live_cluster if with_examples else replace(live_cluster, examples=[])
            for live_cluster in self.live_clusters.values()
            if cluster_ids is None or live_cluster.id in cluster_ids
        ]

    def select_examples(self, cluster_ids):
        return [
            [
                ClusterExample((compute_message_key(text),), text)
                for text in self.live_clusters[cluster_id].examples
            ]
            for cluster_id in cluster_ids
        ]

    def list_trending_ids(self, max_count):
        return []

    def compute_past_trends(self, cluster_id, times):
        return [self.live_clusters[cluster_id].trend] * len(times)

    def select_first_messages(self):
        return {
            message_id: ClusterExample((compute_message_key(text),), text)
            for message_id, text in self.first_messages.items()
        }

    def describe_story(self, cluster_ids):
        root, *_ = members = [self.live_clusters[cluster_id] for cluster_id in cluster_ids]
        author_count = sum(member.author_count for member in members)
        return StoryDescription(root.title, author_count, root.example_ids, root.top_links)

    def update_cluster(self, cluster_id, **fields):
        self.live_clusters[cluster_id] = replace(self.live_clusters[cluster_id], **fields)

    def build_term_graph(self, cluster_id):
        self.term_graph_requests.append(cluster_id)
        first_term, *other_terms = self.live_clusters[cluster_id].terms
        return [TermLink(first_term, term, 9) for term in other_terms]

    def build_update(
        self, arrivals, times=NOON, events=(), deleted=(), forgotten=(), reworded=(), erased=(), **stats
    ):
        """Apply `events` and return the model update. `deleted` contains message texts, not keys."""
        times = np.broadcast_to(np.array(times, np.int64), len(arrivals))
        for cluster_event in events:
            if cluster_event.event in ("merged", "retired"):
                del self.live_clusters[cluster_event.cluster_id]
            elif cluster_event.cluster_id not in self.live_clusters:
                self.live_clusters[cluster_event.cluster_id] = build_cluster(
                    cluster_event.cluster_id, name=cluster_event.name
                )
            else:
                renamed = (
                    cluster_event.edit == "rename" or self.live_clusters[cluster_event.cluster_id].renamed
                )
                self.update_cluster(
                    cluster_event.cluster_id,
                    name=cluster_event.name,
                    terms=cluster_event.terms,
                    muted=cluster_event.muted,
                    renamed=renamed,
                )
        for live_cluster in self.live_clusters.copy().values() if deleted else ():
            self.update_cluster(
                live_cluster.id, examples=[text for text in live_cluster.examples if text not in deleted]
            )
        stats = build_window_stats(int(times.max()) if len(times) else self.current_model.stats.time, **stats)
        self.current_model = SimpleNamespace(version=self.current_model.version + 1, stats=stats)
        deletions = list(map(compute_message_key, deleted)), list(forgotten), list(reworded), list(erased)
        return UpdateResult(
            self.current_model.version, stats, list(events), np.array(arrivals, np.int64), times, *deletions
        )
