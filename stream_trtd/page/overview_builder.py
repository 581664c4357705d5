"""Builds the page's overview from the page state and the learner's live clusters."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import Cluster, TermLink
from stream_trtd.page.archive import ArchiveEntry
from stream_trtd.page.detail_limits import (
    MAX_EXAMPLES,
    find_first_message,
    format_examples,
    get_top_term_links,
)
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.overview import Overview, PageStory
from stream_trtd.page.state import PageState
from stream_trtd.page.story_selection import select_clusters
from stream_trtd.trends.ranking import rank_by_volume


class OverviewBuilder:
    def __init__(self, learner: Learner, limits: PageLimits) -> None:
        self._learner, self._limits = learner, limits
        self._term_graphs: dict[int, list[TermLink]] = {}  # Least recently loaded first.

    def load_term_graphs(self, overview: Overview) -> None:
        self._term_graphs = {story.id: story.links for story in overview.all_stories}

    def discard_term_graphs(self, cluster_ids: Iterable[int]) -> None:
        for cluster_id in cluster_ids:
            self._term_graphs.pop(cluster_id, None)

    def build_overview(self, state: PageState) -> Overview:
        log, archive, model, limits = state.log, state.archive, self._learner.current_model, self._limits
        live_clusters = self._learner.list_clusters(with_examples=False)
        muted_clusters = [cluster for cluster in live_clusters if cluster.muted]
        muted_ids = {cluster.id for cluster in muted_clusters}
        unmuted_clusters = [cluster for cluster in live_clusters if not cluster.muted]
        root_ids = {cluster.id: _resolve_root(state, cluster) for cluster in unmuted_clusters}
        trending = [story for story in log.trending if story.cluster_id in root_ids]
        alerts = archive.list_active_alerts(model.stats.time)[-limits.max_breaking :]
        featured_ids = [story.cluster_id for story in trending] + [alert.cluster_id for alert in alerts[::-1]]
        selected_ids = select_clusters(unmuted_clusters, root_ids, featured_ids, limits)
        selected_ids += [cluster.id for cluster in rank_by_volume(muted_clusters, limits.max_muted)]
        first_messages = self._learner.select_first_messages()
        stories = [
            replace(story, first_message=find_first_message(story, first_messages).text)
            for story in self._describe_roots(self._build_stories(state, selected_ids), root_ids)
        ]
        return Overview(
            model=model.version,
            stats=model.stats,
            live_clusters=len(unmuted_clusters),
            retired_clusters=log.retired_count,
            timelines=[
                timeline for series in state.time_series if (timeline := series.build_timeline()).messages
            ],
            stories=[story for story in stories if not story.muted],
            events=[event for event in log.events if event.cluster_id not in muted_ids and not event.muted],
            edits=list(log.edits),
            breaking=[record for record in log.breaking if not archive.is_withdrawn(record.cluster_id)],
            deletions=log.deletions,
            alerts=alerts,
            trending=trending,
            muted_stories=[story for story in stories if story.muted],
            rankings_start=archive.trends.get_start_time(),
            redacted_ids=log.redacted_ids,
            redaction_count=log.redaction_count,
        )

    def _build_stories(self, state: PageState, live_ids: list[int]) -> list[PageStory]:
        log = state.log
        self._reload_term_graphs(live_ids)
        clusters = {}
        for cluster in self._learner.list_clusters(with_examples=True, cluster_ids=set(live_ids)):
            # The page's totals match the charts. They count labels, but `size` also counts the messages
            # that joined the cluster after they were labelled.
            totals = log.tallies.get(cluster.id, cluster)
            clusters[cluster.id] = replace(
                cluster,
                total=max(totals.total, cluster.size),
                born=totals.born,
                examples=format_examples(cluster.examples[:MAX_EXAMPLES]),
            )
        clusters |= {entry.id: _convert_to_cluster(entry) for entry in log.retired.values()}
        volumes = zip(*(series.get_volumes(clusters).tolist() for series in state.time_series), strict=True)
        return [
            PageStory(
                **vars(cluster),
                retired=cluster.id in log.retired,
                volumes=list(volume),
                links=self._term_graphs.get(cluster.id, []),
                lineage=list(log.lineages.get(cluster.id, [])),
                root_id=None if (root_id := _resolve_root(state, cluster)) == cluster.id else root_id,
            )
            for cluster, volume in zip(clusters.values(), volumes, strict=True)
        ]

    def _describe_roots(self, stories: list[PageStory], root_ids: dict[int, int]) -> list[PageStory]:
        """Give each live root in `stories` the authors, first message and links of all its parts too."""
        part_ids = defaultdict(list)
        for cluster_id, root_id in root_ids.items():
            if cluster_id != root_id and root_id in root_ids:
                part_ids[root_id].append(cluster_id)

        def describe_root(story: PageStory) -> PageStory:
            description = self._learner.describe_story([story.id, *part_ids[story.id]])
            return replace(story, **description._replace(title=story.title or description.title)._asdict())

        return [describe_root(story) if story.id in part_ids else story for story in stories]

    def _reload_term_graphs(self, displayed_ids: list[int]) -> None:
        """Load up to `max_term_graph_loads` term graphs: missing ones first, then least recently loaded."""
        displayed_id_set = set(displayed_ids)
        graphs = {
            story_id: links for story_id, links in self._term_graphs.items() if story_id in displayed_id_set
        }
        load_order = [story_id for story_id in displayed_ids if story_id not in graphs] + list(graphs)
        for cluster_id in load_order[: self._limits.max_term_graph_loads]:
            graphs.pop(cluster_id, None)
            graphs[cluster_id] = get_top_term_links(self._learner, cluster_id)
        self._term_graphs = graphs


def _resolve_root(state: PageState, cluster: Cluster) -> int:
    return cluster.id if cluster.parent_id is None else state.archive.resolve_root(cluster.parent_id)


def _convert_to_cluster(entry: ArchiveEntry) -> Cluster:
    born = entry.last_seen if entry.born is None else entry.born
    fields = entry.id, entry.name, entry.terms, 0, entry.total, 0.0, born, entry.last_seen
    return Cluster(*fields, examples=[], renamed=entry.renamed, parent_id=entry.parent_id, title=entry.title)
