"""Selection of the live clusters that an overview includes."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from stream_trtd.clustering.results import Cluster
from stream_trtd.page.limits import PageLimits
from stream_trtd.trends.ranking import rank_by_trend, rank_by_volume

_MAX_PARTS = 40


def select_clusters(
    clusters: Sequence[Cluster], root_ids: Mapping[int, int], featured_ids: Sequence[int], limits: PageLimits
) -> list[int]:
    """Return the ids of the largest roots, and of `featured_ids` and pins, each with its largest parts.

    `root_ids` maps the id of each of `clusters` to the id of its root.
    """
    members_by_root: dict[int, list[Cluster]] = defaultdict(list)
    for cluster in clusters:
        members_by_root[root_ids[cluster.id]].append(cluster)

    def list_members(story_ids: Sequence[int], limit: int) -> list[int]:
        member_ids = (
            member_id
            for root_id in dict.fromkeys(root_ids[story_id] for story_id in story_ids if story_id in root_ids)
            for member_id in dict.fromkeys(
                [root_id, *(member.id for member in rank_by_volume(members_by_root[root_id], _MAX_PARTS))]
            )
            if member_id in root_ids
        )
        return list(itertools.islice(member_ids, limit))

    groups = sorted(members_by_root.values(), key=lambda members: -sum(member.size for member in members))
    pinned_clusters = rank_by_volume((cluster for cluster in clusters if cluster.pinned), limits.max_pinned)
    selected_ids = [
        *list_members(featured_ids, limits.max_featured),
        *list_members([members[0].id for members in groups], limits.max_by_volume),
        *(cluster.id for cluster in pinned_clusters + rank_by_trend(clusters, limits.max_by_trend)),
    ]
    return list(dict.fromkeys(selected_ids))
