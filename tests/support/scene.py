"""A scripted stream, rendered both on a live page and as a report."""

from unittest.mock import patch

from stream_trtd.page.recorder import Recorder
from stream_trtd.page.report import HtmlReport
from stream_trtd.trends.records import BreakingRecord, RankedStory, TopRecord
from stream_trtd.trends.tracker import TrendTracker
from tests.support.scripted import MINUTE, NOON, ScriptedLearner, build_cluster

END_TIME = NOON + 120 * MINUTE


class PageScenario:
    """Its trend records are scripted too: each update has a ranking, with the roots in `trending_ids`."""

    def __init__(self, page, *clusters, limits=None, title="A file"):
        self.page, self.learner, self.trending_ids = page, ScriptedLearner(*clusters), []
        self.recorder, self.report = Recorder(self.learner, limits=limits), HtmlReport(self.learner, title)

    def record_update(self, *arguments, breaking_ids=(), **options):
        result = self.learner.build_update(*arguments, **options)
        trend_records = self._build_trend_records(result.stats.time, breaking_ids)
        with patch.object(TrendTracker, "record_update", return_value=trend_records):
            self.recorder.record_update(result)
            self.report.record_update(result)
        return self

    def record_two_hours(self):
        """Record two hours of one message per minute for each cluster, plus one unassigned message."""
        for minute in range(120):
            self.record_update([*self.learner.live_clusters, -1], NOON + (minute + 1) * MINUTE - 1)
        return self

    def publish_overview(self):
        overview = self.recorder.build_overview()
        self.page.load_chunks(self.recorder.collect_changes())
        self.page.set_overview(overview)
        return f"{self.page.url}/"

    def publish_as(self, mode, directory):
        if mode == "live":
            return self.publish_overview()
        report_path = directory / "report.html"
        report_path.write_text(self.report.render_html(), "utf-8")
        return report_path.as_uri()

    def _build_trend_records(self, time, breaking_ids):
        clusters = self.learner.live_clusters
        entries = {
            cluster.id: RankedStory(cluster.id, cluster.name, cluster.size, cluster.trend, cluster.title)
            for cluster in sorted(clusters.values(), key=lambda cluster: -cluster.size)
            if not cluster.muted
        }
        trending = [entries[root_id] for root_id in self.trending_ids if root_id in entries]
        alerts = [
            BreakingRecord(cluster.id, cluster.name, cluster.terms, cluster.size, 9.0, time, cluster.title)
            for cluster in map(clusters.get, breaking_ids)
        ]
        return [*alerts, TopRecord(time, list(entries.values())[:20], trending)]


def build_three_story_scenario(page, **options):
    clusters = (
        build_cluster(1, size=90, name="harbour whale"),
        build_cluster(
            2, size=40, trend=6.5, name="tram strike", examples=["no trams today", "walking to work"]
        ),
        build_cluster(3, size=60, trend=0.2, name="cup final"),
    )
    return PageScenario(page, *clusters, **options).record_two_hours()


def build_forty_story_scenario(page):
    names = (f"northern harbour bridge closure {number}" for number in range(40))
    clusters = [
        build_cluster(index, size=900 - index, name=name, examples=["word " * 70] * 3)
        for index, name in enumerate(names)
    ]
    return PageScenario(page, *clusters).record_two_hours()


def trigger_poll(tab):
    """Trigger an immediate poll of /api/overview, instead of waiting for the poll interval."""
    with tab.expect_request("**/api/overview"):
        tab.evaluate("dispatchEvent(new Event('visibilitychange'))")
