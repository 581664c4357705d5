"""A standalone HTML report of an entire replay."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import Cluster, ClusterExample, TermLink, UpdateResult
from stream_trtd.page.detail_limits import (
    MAX_EXAMPLES,
    find_first_message,
    format_examples,
    get_top_term_links,
)
from stream_trtd.page.html import ReportData, render_document
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.overview import PageStory
from stream_trtd.page.recorder import Recorder
from stream_trtd.page.search import ArchiveSearch
from stream_trtd.serialization.codec import read_part, serialize, wrap_decode_errors
from stream_trtd.trends.ranking import rank_by_volume
from stream_trtd.trends.records import TopRecord, TrendRecord

_LIMITS = PageLimits(
    max_by_volume=500,
    max_retired=500,
    max_breaking=1000,
    max_term_graph_loads=800,
    max_step_ms=math.inf,
    max_ranking_bytes=math.inf,
)
_REPORT_KEY = "page/report"
_MAX_RANKINGS = 2000
_SAMPLES_PER_WINDOW = 4
_GROWTH_FOR_NEW_SNAPSHOT = 1.5
_MIN_SNAPSHOT_SIZE = 15
_MAX_RANK_OF_SMALL_CLUSTER = 50
"""Chatter forms thousands of clusters under `_MIN_SNAPSHOT_SIZE`, whose snapshots would cost the most."""
_NO_MESSAGE = ClusterExample((), "")


@dataclass
class _PeakSnapshot:
    cluster: Cluster
    examples: list[ClusterExample]
    links: list[TermLink] | None
    """None after a deletion from the cluster, since the links or terms may contain the deleted words."""
    first_message: ClusterExample = _NO_MESSAGE


class HtmlReport:
    """Builds the report. Most stories are inactive by the end of a file, so each is shown near its peak."""

    def __init__(
        self, learner: Learner, title: str, stored_chunks: Mapping[str, bytes] | None = None
    ) -> None:
        """`stored_chunks` is a result of `create_snapshot`, or a daemon's page state, for the same model."""
        self._learner = learner
        self._title = title
        self._chunks = dict(stored_chunks or {})
        self._recorder = Recorder.from_chunks(learner, self._chunks, limits=_LIMITS)
        self._peak_snapshots: dict[int, _PeakSnapshot] = {}
        self._messages_since_sample = 0
        if _REPORT_KEY in self._chunks:
            with wrap_decode_errors("the report"):
                self._peak_snapshots, self._messages_since_sample = read_part(
                    self._chunks, _REPORT_KEY, tuple[dict[int, _PeakSnapshot], int]
                )

    def create_snapshot(self) -> dict[str, bytes]:
        report_chunk = serialize((self._peak_snapshots, self._messages_since_sample))
        chunks = self._chunks | self._recorder.collect_changes() | {_REPORT_KEY: report_chunk}
        self._chunks = {name: chunk for name, chunk in chunks.items() if chunk is not None}
        return self._chunks

    def record_update(self, result: UpdateResult) -> list[TrendRecord]:
        """Record a model update and return its trend records. Call it right after each `Learner.learn`."""
        trends = self._recorder.record_update(result)
        if result.deleted_keys:
            self._apply_deletions(result)
        self._messages_since_sample += len(result.cluster_ids)
        if self._messages_since_sample * _SAMPLES_PER_WINDOW >= result.stats.messages:
            self._messages_since_sample = 0
            self._update_peak_snapshots()
        return trends

    def render_html(self) -> str:
        overview, archive = self._recorder.build_overview(), self._recorder.get_archive()
        stories = [self._apply_peak_snapshot(story) for story in overview.stories]
        entries, rankings = list(archive.iter_entries()), list(archive.trends.iter_rankings())
        contents = ReportData(
            msgspec.structs.replace(
                overview, stories=stories, alerts=archive.list_alerts()[-_LIMITS.max_breaking :]
            ),
            entries,
            {
                entry.id: archive.resolve_merge_target(entry.id)
                for entry in entries
                if entry.merged_into is not None
            },
            list(map(archive.remove_muted_stories, _thin_rankings(rankings))),
            ArchiveSearch().build_stem_table(entries),
        )
        return render_document(self._title, contents).html

    def _apply_deletions(self, result: UpdateResult) -> None:
        deleted_keys, affected_ids = set(result.deleted_keys), {*result.affected_ids, *result.reworded_ids}
        for cluster_id, snapshot in self._peak_snapshots.items():
            retained_examples = [
                example for example in snapshot.examples if deleted_keys.isdisjoint(example.keys)
            ]
            if cluster_id in affected_ids or len(retained_examples) < len(snapshot.examples):
                snapshot.examples, snapshot.links = retained_examples, None
            if not deleted_keys.isdisjoint(snapshot.first_message.keys):
                snapshot.first_message, snapshot.links = _NO_MESSAGE, None

    def _update_peak_snapshots(self) -> None:
        live_clusters = self._learner.list_clusters(with_examples=False)
        grown_ids = {
            cluster.id
            for rank, cluster in enumerate(rank_by_volume(live_clusters, _LIMITS.max_by_volume))
            if (rank < _MAX_RANK_OF_SMALL_CLUSTER or cluster.size >= _MIN_SNAPSHOT_SIZE)
            and self._has_grown(cluster)
        }
        grown_clusters = self._learner.list_clusters(with_examples=True, cluster_ids=grown_ids)
        examples_by_cluster = self._learner.select_examples([cluster.id for cluster in grown_clusters])
        first_messages = self._learner.select_first_messages() if grown_clusters else {}
        for cluster, examples in zip(grown_clusters, examples_by_cluster, strict=True):
            keys, texts = zip(*examples[:MAX_EXAMPLES], strict=True) if examples else ((), ())
            self._peak_snapshots[cluster.id] = _PeakSnapshot(
                replace(cluster, examples=[]),
                list(map(ClusterExample, keys, format_examples(texts))),
                get_top_term_links(self._learner, cluster.id),
                find_first_message(cluster, first_messages),
            )
        if len(self._peak_snapshots) > 2 * (len(live_clusters) + _LIMITS.max_retired):
            retained_ids = {cluster.id for cluster in live_clusters} | self._recorder.get_retired_ids()
            self._peak_snapshots = {
                cluster_id: snapshot
                for cluster_id, snapshot in self._peak_snapshots.items()
                if cluster_id in retained_ids
            }

    def _has_grown(self, cluster: Cluster) -> bool:
        previous_snapshot = self._peak_snapshots.get(cluster.id)
        return (
            previous_snapshot is None
            or cluster.size > _GROWTH_FOR_NEW_SNAPSHOT * previous_snapshot.cluster.size
        )

    def _apply_peak_snapshot(self, story: PageStory) -> PageStory:
        snapshot = self._peak_snapshots.get(story.id)
        if snapshot is None or snapshot.cluster.size <= _GROWTH_FOR_NEW_SNAPSHOT * story.size:
            return story
        peak, examples = snapshot.cluster, [example.text for example in snapshot.examples]
        story = replace(
            story,
            examples=examples,
            language=peak.language,
            author_count=max(peak.author_count, story.author_count),
        )
        if snapshot.links is None:
            return story
        if not story.renamed:
            story = replace(story, name=peak.name, title=peak.title or story.title)
        return replace(
            story,
            terms=peak.terms,
            links=snapshot.links,
            top_links=peak.top_links,
            example_ids=peak.example_ids,
            first_message=snapshot.first_message.text,
        )


def _thin_rankings(rankings: list[TopRecord]) -> list[TopRecord]:
    """Return at most `_MAX_RANKINGS` evenly spaced `rankings` and the oldest one, newest first."""
    return rankings[: 0 : -(len(rankings) // _MAX_RANKINGS + 1)] + rankings[:1]
