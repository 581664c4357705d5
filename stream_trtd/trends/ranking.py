"""Selection of the top clusters by size or by trend."""

import heapq
from collections.abc import Iterable
from typing import TypeVar

from stream_trtd.clustering.results import Cluster

MIN_TRENDING_SIZE = 10
"""Minimum cluster size for ranking by trend. Below it, the trend is mostly sampling noise."""

_Cluster = TypeVar("_Cluster", bound=Cluster)


def rank_by_volume(clusters: Iterable[_Cluster], limit: int) -> list[_Cluster]:
    return heapq.nlargest(limit, clusters, key=lambda cluster: cluster.size)


def rank_by_trend(clusters: Iterable[_Cluster], limit: int) -> list[_Cluster]:
    eligible_clusters = (cluster for cluster in clusters if cluster.size >= MIN_TRENDING_SIZE)
    return heapq.nlargest(limit, eligible_clusters, key=lambda cluster: cluster.trend)
