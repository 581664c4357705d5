"""Scores of `breaking` records and `trending` lists against a file's true stories."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from stream_trtd.trends.records import BreakingRecord, TrendRecord

_NEIGHBOUR_COUNT = 20
_SCORED_TRENDING_ENTRIES = 10


def score_trends(
    records: Iterable[TrendRecord],
    stories: Sequence[str | None],
    cluster_ids: Sequence[int],
    times: Sequence[int],
) -> dict[str, float | None]:
    """Score `records`, given each message's true story (None for chatter), label and time, oldest first.

    An entry is correct if one story has a majority of the `_NEIGHBOUR_COUNT` messages of its cluster that
    are nearest to the record's position in the stream.
    """
    indices_by_cluster = defaultdict(list)
    for index, cluster_id in enumerate(cluster_ids):
        indices_by_cluster[cluster_id].append(index)

    def find_majority_story(cluster_id: int, position: int) -> str | None:
        neighbours = _find_nearest_indices(indices_by_cluster[cluster_id], position)
        counts = Counter(stories[index] for index in neighbours)
        return next((story for story, count in counts.items() if count > len(neighbours) / 2), None)

    alert_counts: Counter[str | None] = Counter()
    trending_counts: Counter[str | None] = Counter()
    first_alert_positions: dict[str | None, int] = {}
    for record in records:
        position = bisect(times, record.time)
        if isinstance(record, BreakingRecord):
            alert_counts[story := find_majority_story(record.cluster_id, position)] += 1
            first_alert_positions.setdefault(story, position)
        else:
            entries = record.trending[:_SCORED_TRENDING_ENTRIES]
            trending_counts.update(find_majority_story(entry.cluster_id, position) for entry in entries)
    first_alert_positions.pop(None, None)
    earlier_counts = Counter(
        story for index, story in enumerate(stories) if index < first_alert_positions.get(story, 0)
    )
    delays = [earlier_counts[story] for story in first_alert_positions]
    entry_count = trending_counts.total()
    return {
        "alerts": alert_counts.total(),
        "false_alerts": alert_counts[None],
        "stories_announced": len(delays),
        "median_delay_messages": median(delays) if delays else None,
        "trending_precision": round(1 - trending_counts[None] / entry_count, 3) if entry_count else None,
        "stories_trending": len(trending_counts.keys() - {None}),
    }


def _find_nearest_indices(indices: list[int], position: int) -> list[int]:
    """Return the `_NEIGHBOUR_COUNT` sorted `indices` nearest to `position`. The lower wins a tie."""
    start = max(bisect(indices, position) - _NEIGHBOUR_COUNT, 0)
    candidates = indices[start : start + 2 * _NEIGHBOUR_COUNT]
    return sorted(candidates, key=lambda index: abs(index - position))[:_NEIGHBOUR_COUNT]
