import re
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from stream_trtd.monitoring.health import Health
from stream_trtd.monitoring.metric_definitions import METRIC_PREFIX, Metric
from stream_trtd.monitoring.metrics import Metrics
from tests.support.programs import require_program, run_and_capture
from tests.support.scripted import build_cluster, build_event, build_window_stats

NAME_WITH_SPECIAL_CHARACTERS = 'say "hi"\\ }\nfake_metric 1'


@pytest.fixture
def harness():
    rig = SimpleNamespace(now=0.0, registry=CollectorRegistry())
    rig.health = Health(60, lambda: rig.now)
    rig.metrics = Metrics(rig.registry, rig.health, top_clusters=2, clock=lambda: rig.now)
    rig.value = lambda name, /, **labels: rig.registry.get_sample_value(METRIC_PREFIX + name, labels)
    return rig


def test_a_batch_is_counted_by_outcome_and_reason(harness):
    for _ in range(2):
        harness.metrics.record_committed_batch(
            np.array([0, 0, 0, 2, 1]), {"like": 4}, {"invalid_json": 5}, np.zeros(5)
        )
    expected = {
        ("assigned", ""): 6,
        ("unassigned", "no_match"): 2,
        ("unassigned", "no_terms"): 2,
        ("skipped", "like"): 8,
        ("dead_letter", "invalid_json"): 10,
        ("dead_letter", "too_large"): 0,
    }
    assert {
        key: harness.value("messages_total", outcome=key[0], reason=key[1]) for key in expected
    } == expected
    assert harness.value("batches_total") == 2


def test_latency_buckets_are_inclusive_and_clamp_negative_values(harness):
    harness.metrics.record_committed_batch(np.zeros(4, int), {}, {}, np.array([-30, 0.5, 0.51, 1e6]))
    buckets = {
        le: harness.value("label_latency_seconds_bucket", le=le) for le in ("0.05", "0.5", "1800.0", "+Inf")
    }
    assert buckets == {"0.05": 1, "0.5": 2, "1800.0": 3, "+Inf": 4}
    assert harness.value("label_latency_seconds_sum") == pytest.approx(1e6 + 1.01)


def test_breaking_story_gauge_expires_after_five_minutes_or_on_removal(harness):
    def get_active_ids():
        return [
            cluster_id
            for cluster_id in "0123"
            if harness.value("breaking_story", cluster_id=cluster_id, name="whale")
        ]

    stories = [(0, "whale", 0), (1, "whale", 900_000), (2, "whale", 900_000), (3, "whale", 900_001)]
    harness.metrics.set_breaking_stories(stories[:3], 900_000)
    assert get_active_ids() == ["1", "2"]
    harness.now = 200
    harness.metrics.set_breaking_stories([*stories[:2], stories[3]], 9_000_000)
    assert get_active_ids() == ["1", "3"]
    harness.now = 301
    assert get_active_ids() == ["3"]


def test_a_revoked_partition_has_no_lag(harness):
    harness.metrics.set_by_partition(Metric.LAG_MESSAGES, [(("in", 0), 5), (("in", 1), 7)])
    harness.metrics.set_by_partition(Metric.LAG_MESSAGES, [(("in", 1), 3)])
    assert [harness.value("lag_messages", topic="in", partition=partition) for partition in "01"] == [None, 3]


@pytest.mark.parametrize("mostly_chatter", [False, True])
def test_window_chatter_gauge_follows_window_stats(harness, mostly_chatter):
    harness.metrics.set_model(4, msgspec.structs.replace(build_window_stats(), mostly_chatter=mostly_chatter))
    assert harness.value("window_chatter") == mostly_chatter


def test_model_age_resets_when_version_changes(harness):
    assert harness.value("model_age_seconds") is None
    harness.metrics.set_model(4, build_window_stats())
    harness.now = 9
    harness.metrics.set_model(4, build_window_stats())
    assert (harness.value("model_age_seconds"), harness.value("clusters_predicted")) == (9, 2.5)
    harness.metrics.set_model(5, build_window_stats(predicted=None))
    assert (harness.value("model_age_seconds"), harness.value("clusters_predicted")) == (0, None)


def test_a_stage_is_timed_even_when_it_fails(harness):
    def run_failing_stage():
        with harness.metrics.time_stage("commit"):
            harness.now += 2
            raise TimeoutError

    with pytest.raises(TimeoutError):
        run_failing_stage()
    assert harness.value("stage_seconds_total", stage="commit") == 2


def test_only_top_clusters_have_series(harness):
    harness.metrics.set_top_clusters([build_cluster(999)])
    small_trending_cluster = build_cluster(500, size=2, trend=99)
    harness.metrics.set_top_clusters(
        [
            small_trending_cluster,
            *(build_cluster(index, size=10 + index, trend=100 - index) for index in range(100)),
        ]
    )
    [family] = [
        metric_family
        for metric_family in harness.registry.collect()
        if metric_family.name == METRIC_PREFIX + "top_cluster_trend"
    ]
    assert {sample.labels["cluster_id"] for sample in family.samples} == {"0", "1", "98", "99"}


def test_promtool_accepts_all_metrics_and_label_values_are_escaped(harness):
    harness.metrics.set_by_partition(Metric.LAG_MESSAGES, [(("in", 0), 1)])
    harness.metrics.set_by_partition(Metric.BLOCKED_SECONDS, [(("in", 0), 1)])
    harness.metrics.set_by_partition(Metric.OUTPUT_BLOCKED_SECONDS, [(("out", 0), 1)])
    harness.metrics.set_model(1, build_window_stats())
    harness.metrics.set_breaking_stories([(1, NAME_WITH_SPECIAL_CHARACTERS, 0)], 0)
    harness.metrics.set_top_clusters([build_cluster(1, name=NAME_WITH_SPECIAL_CHARACTERS)])
    harness.metrics.record_published_events([build_event("born", 1)])
    text = generate_latest(harness.registry).decode()
    assert run_and_capture(require_program("promtool", "prometheus"), "check", "metrics", input=text) == ""
    families = list(text_string_to_metric_families(text))
    assert len([family for family in families if family.samples]) == len(Metric)
    assert {sample.labels.get("name") for family in families for sample in family.samples} == {
        None,
        NAME_WITH_SPECIAL_CHARACTERS,
    }


def test_documented_metrics_match_definitions():
    markdown = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (counter|gauge|histogram) \|(.*)\| (.*) \|$", markdown, re.MULTILINE)
    documented_metrics = [
        (name, kind, tuple(re.findall(r"\w+", labels)), text) for name, kind, labels, text in rows
    ]
    assert documented_metrics == [
        (metric.full_name, metric.value.kind, metric.value.labels, metric.value.description)
        for metric in Metric
    ]
