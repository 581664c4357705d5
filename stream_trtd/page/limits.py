"""Size limits of the page's data."""

from dataclasses import dataclass

HOUR_TIMELINE_STEP_MS = 30_000


@dataclass(frozen=True)
class PageLimits:
    """The defaults fit an overview in one Kafka record, cheap to build every few seconds."""

    max_by_volume: int = 250
    max_by_trend: int = 50
    max_featured: int = 100
    """Clusters of trending and breaking stories."""
    max_pinned: int = 100
    max_muted: int = 25
    max_retired: int = 100
    max_breaking: int = 100
    max_term_graph_loads: int = 25
    max_step_ms: float = 128 * HOUR_TIMELINE_STEP_MS
    max_ids: int = 100_000
    max_ranking_hours: int = 20_000
    """Hours of event time that have a ranking. Hours without one do not count."""
    max_ranking_bytes: float = 16 << 20
