"""The sizes and trends of the live clusters at several event times within the last batch."""

from collections import defaultdict

import numpy as np

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.lifecycle.id_links import follow_links
from stream_trtd.trends.batch_timeline import BatchTimeline
from stream_trtd.trends.records import RankedStory


class ClusterHistory:
    """Methods take an index into the ascending `times`, of which the last is the learner's current time."""

    def __init__(self, learner: Learner, timeline: BatchTimeline, times: list[int]) -> None:
        self._learner, self._past_times = learner, times[:-1]
        self.clusters = {cluster.id: cluster for cluster in learner.list_clusters(with_examples=False)}
        self._ids = np.fromiter(self.clusters, np.int64)
        self._columns = {cluster_id: column for column, cluster_id in enumerate(self.clusters)}
        self._is_muted = np.array([cluster.muted for cluster in self.clusters.values()], np.bool_)
        self._sizes = np.tile(
            np.array([cluster.size for cluster in self.clusters.values()], np.int64), (len(times), 1)
        )
        if self._past_times and self.clusters:
            counts = timeline.count_later_arrivals(self._ids, [np.iinfo(np.int64).min, *self._past_times])
            # Arrivals count labels, but sizes count only members, so the difference can be too low.
            earlier_counts = np.minimum(counts[0] - counts[1:], self._sizes[-1])
            self._sizes[:-1] = np.maximum(self._sizes[-1] - counts[1:], earlier_counts)
        self._past_trends: dict[int, list[float]] = {}

        parent_ids = {
            cluster.id: cluster.parent_id
            for cluster in self.clusters.values()
            if cluster.parent_id in self.clusters
        }
        self._descendant_ids: dict[int, list[int]] = defaultdict(list)
        for cluster_id in parent_ids:
            self._descendant_ids[follow_links(cluster_id, parent_ids.get)].append(cluster_id)

    def is_unmuted_root(self, cluster_id: int) -> bool:
        cluster = self.clusters.get(cluster_id)
        return cluster is not None and not cluster.muted and cluster.parent_id not in self.clusters

    def get_story_ids(self, root_id: int) -> list[int]:
        """Return `root_id`, followed by the ids of its descendants."""
        return [root_id, *self._descendant_ids.get(root_id, ())]

    def rank_by_size(self, index: int, max_count: int) -> list[RankedStory]:
        sizes = self._sizes[index]
        columns = np.flatnonzero(~self._is_muted & (sizes > 0))
        columns = columns[np.argsort(-sizes[columns], kind="stable")[:max_count]]
        return [
            self._build_entry(cluster_id, size, index)
            for cluster_id, size in zip(self._ids[columns].tolist(), sizes[columns].tolist(), strict=True)
        ]

    def get_story_size(self, root_id: int, index: int) -> int:
        """Return the size of `root_id` together with its descendants."""
        return sum(self._sizes.item(index, self._columns[part_id]) for part_id in self.get_story_ids(root_id))

    def build_root_entry(self, root_id: int, index: int) -> RankedStory:
        return self._build_entry(root_id, self.get_story_size(root_id, index), index)

    def _build_entry(self, cluster_id: int, size: int, index: int) -> RankedStory:
        cluster = self.clusters[cluster_id]
        if index == len(self._past_times):
            return RankedStory(cluster_id, cluster.name, size, cluster.trend, cluster.title)
        if cluster_id not in self._past_trends:
            self._past_trends[cluster_id] = self._learner.compute_past_trends(cluster_id, self._past_times)
        return RankedStory(
            cluster_id, cluster.name, size, self._past_trends[cluster_id][index], cluster.title
        )
