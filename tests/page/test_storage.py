"""Persistence of the page history across restarts, format upgrades, edits and deletions."""

import random

import numpy as np
import pytest
import zstandard

from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.recorder import Recorder
from stream_trtd.page.report import HtmlReport
from stream_trtd.serialization.codec import serialize
from tests.support.scene import PageScenario
from tests.support.scripted import (
    MINUTE,
    NOON,
    ScriptedLearner,
    build_cluster,
    build_event,
    build_window_stats,
)


def commit_changes(recorder, chunks):
    changes = recorder.collect_changes()
    for name, value in changes.items():
        if value is None:
            del chunks[name]
        else:
            chunks[name] = value
    return changes


def decompress_chunks(chunks):
    return b"".join(map(zstandard.decompress, chunks.values()))


@pytest.mark.parametrize("seed", range(3))
def test_restore_after_any_commit_matches_uninterrupted_recorder(seed):
    rng, learner, chunks = random.Random(seed), ScriptedLearner(build_cluster(0), build_cluster(1)), {}
    reference_recorder, restored_recorder = Recorder(learner), Recorder(learner)
    for cluster_id in range(2, 80):
        source_id, target_id = rng.sample(sorted(learner.live_clusters), 2)
        final_event = rng.choice(
            [build_event("merged", source_id, merged_into=target_id), build_event("retired", source_id)]
        )
        events = [build_event("born", cluster_id), final_event][: rng.randint(1, 2)]
        arrivals = [cluster_id] * 30 + [target_id, -1]
        times = NOON + cluster_id * 2 * MINUTE + np.arange(len(arrivals)) * 700
        result = learner.build_update(arrivals, times, events, deleted=["gone"] * rng.randint(0, 1))
        assert restored_recorder.record_update(result) == reference_recorder.record_update(result)
        if rng.random() < 0.2:
            restored_recorder.build_overview()
        commit_changes(restored_recorder, chunks)
        if rng.random() < 0.3:
            restored_recorder = Recorder.from_chunks(learner, chunks)
    for _ in range(3):  # Each overview loads a limited number of term graphs.
        actual, expected = restored_recorder.build_overview(), reference_recorder.build_overview()
    assert (actual.timelines[1].messages, actual.stories) == (
        expected.timelines[1].messages,
        expected.stories,
    )
    assert (actual.events, actual.breaking, actual.deletions) == (
        expected.events,
        expected.breaking,
        expected.deletions,
    )
    assert sum(actual.timelines[1].messages) == 78 * 32
    assert list(restored_recorder.get_archive().iter_entries()) == list(
        reference_recorder.get_archive().iter_entries()
    )
    assert list(restored_recorder.get_archive().trends.iter_rankings()) == list(
        reference_recorder.get_archive().trends.iter_rankings()
    )


def test_a_commit_between_overviews_is_small_and_the_journal_is_bounded():
    learner, chunks = ScriptedLearner(*map(build_cluster, range(50))), {}
    recorder = Recorder(learner)
    commit_changes(recorder, chunks)
    recorder.record_update(learner.build_update(np.arange(40_000) % 50))
    assert sum(map(len, commit_changes(recorder, chunks).values())) < 2000
    assert commit_changes(recorder, chunks) == {}
    for _ in range(600):
        recorder.record_update(learner.build_update([1]))
        commit_changes(recorder, chunks)
    assert len(chunks) < 150
    assert sum(Recorder.from_chunks(learner, chunks).build_overview().timelines[0].messages) == 40_600


def build_v1_overview():
    def build_story(cluster_id, volume, retired):
        fields = {"id": cluster_id, "name": f"story {cluster_id}", "terms": ["story"], "size": 1, "total": 1}
        fields |= {"trend": 1.0, "born": NOON, "last_seen": NOON, "examples": [], "retired": retired}
        return fields | {"volumes": [volume, volume], "links": [], "lineage": []}

    timeline = {"start": NOON, "step": 1875, "messages": [5, 4], "unassigned": [1, 0]}
    timeline |= {"found": [1, None], "predicted": [1.5, None]}
    return serialize(
        {"model": 3, "stats": build_window_stats(), "live_clusters": 2, "retired_clusters": 1}
        | {"timelines": [timeline] * 2, "events": [build_event("merged", 4, merged_into=1)]}
        | {
            "stories": [
                build_story(1, [1, 4], False),
                build_story(2, [2, 0], True),
                build_story(3, [1, 0], False),
            ]
        }
    )


@pytest.mark.parametrize("extra_chunks", [{}, {"page/checkpoint": b"damaged", "page/journal/0": b"damaged"}])
def test_restores_history_from_v1_overview(extra_chunks):
    learner, chunks = (
        ScriptedLearner(build_cluster(1, size=1)),
        {"overview": build_v1_overview(), **extra_chunks},
    )
    recorder = Recorder.from_chunks(learner, chunks, lambda: [build_event("merged", 9, merged_into=4)])
    recorder.record_update(learner.build_update([1], NOON + 1875))
    commit_changes(recorder, chunks)
    assert "page/journal/0" not in chunks
    recorder = Recorder.from_chunks(learner, chunks)
    overview = recorder.build_overview()
    assert overview.timelines[1].messages == [5, 5]
    assert [(story.id, story.retired, story.total, story.volumes[1]) for story in overview.stories] == [
        (1, False, 6, [1, 5]),
        (2, True, 2, [2, 0]),
        (3, True, 1, [1, 0]),
    ]
    assert recorder.get_archive().resolve_merge_target(9) == 1


def test_archive_evicts_oldest_ids_except_live_ones():
    learner = ScriptedLearner(build_cluster(0))
    recorder = Recorder(learner, limits=PageLimits(max_ids=200, max_retired=1))
    for new_id in range(1, 1000):
        recorder.record_update(
            learner.build_update([0], events=[build_event("born", new_id), build_event("retired", new_id)])
        )
    archive = recorder.get_archive()
    assert [archive.get_entry(cluster_id) is not None for cluster_id in (0, 500, 900)] == [True, False, True]


def test_muted_story_is_hidden_from_list_alerts_and_rankings():
    scenario = PageScenario(
        None, build_cluster(1, name="harbour whale"), build_cluster(2, name="tram strike")
    )
    learner, recorder = scenario.learner, scenario.recorder
    scenario.record_update([1, 2] * 20, breaking_ids=[1, 2])

    def get_visible_ids():
        overview, past_ranking = recorder.build_overview(), recorder.get_archive().get_ranking_at(NOON)
        lists = (
            [story.id for story in overview.live_stories],
            [story.cluster_id for story in overview.breaking],
        )
        return *lists, [story.cluster_id for story in past_ranking.stories]

    recorder.record_update(
        learner.build_update([1], NOON + MINUTE, [build_event("updated", 2, edit="mute", muted=True)])
    )
    assert get_visible_ids() == ([1], [1], [1])
    recorder.record_update(
        learner.build_update([1], NOON + MINUTE, [build_event("updated", 2, edit="unmute")])
    )
    assert get_visible_ids() == ([1, 2], [1, 2], [1, 2])


def test_erased_cluster_text_is_absent_from_overview_chunks_and_report():
    learner, chunks = ScriptedLearner(build_cluster(1)), {}
    recorder, report = Recorder(learner), HtmlReport(learner, "title")

    def record_and_commit(*arguments, **options):
        result = learner.build_update(*arguments, **options)
        recorder.record_update(result)
        report.record_update(result)
        chunks["overview"] = recorder.build_overview().to_bytes()
        commit_changes(recorder, chunks)

    record_and_commit(
        [1, 2] * 40,
        NOON,
        [build_event("born", 2, name="suspect quorlin"), build_event("born", 3, name="quorlin seen")],
    )
    learner.update_cluster(2, examples=["it was quorlin"])
    record_and_commit(
        [2] * 40, NOON + 90 * MINUTE, [build_event("merged", 3, name="quorlin seen", merged_into=2)]
    )
    record_and_commit(
        [2], NOON + 91 * MINUTE, [build_event("updated", 2, name="quorlin named", edit="rename")]
    )
    assert all(b"quorlin" in zstandard.decompress(chunks[name]) for name in ("overview", "page/ids/0"))
    assert "quorlin" in report.render_html()
    final_event = build_event("retired", 2, name="quorlin named")
    record_and_commit([], events=[final_event], deleted=["it was quorlin"], forgotten=[2], erased=[2])
    assert b"quorlin" not in decompress_chunks(chunks)
    assert "quorlin" not in report.render_html()
    assert recorder.get_archive().get_entry(2).erased


def test_report_removes_example_deleted_after_retirement():
    learner = ScriptedLearner(build_cluster(1, name="harbour whale", examples=["stays up", "taken down"]))
    report = HtmlReport(learner, "title")
    report.record_update(learner.build_update([1] * 40))
    report.record_update(learner.build_update([-1], NOON + 90 * MINUTE, [build_event("retired", 1)]))
    assert "taken down" in report.render_html()
    report.record_update(learner.build_update([], deleted=["taken down"]))
    assert ["stays up" in report.render_html(), "taken down" in report.render_html()] == [True, False]


def test_report_removes_first_message_deleted_after_retirement():
    learner = ScriptedLearner(build_cluster(1, example_ids=["post-1"]))
    learner.first_messages, report = {"post-1": "taken down"}, HtmlReport(learner, "title")
    report.record_update(learner.build_update([1] * 40))
    report.record_update(learner.build_update([-1], NOON + 90 * MINUTE, [build_event("retired", 1)]))
    assert "taken down" in report.render_html()
    report.record_update(learner.build_update([], deleted=["taken down"]))
    assert "taken down" not in report.render_html()


def test_deletion_in_part_redacts_root_rankings_that_precede_first_event():
    scenario = PageScenario(None)
    events = [build_event("born", 1, NOON + DAY_MS), build_event("born", 2, NOON + DAY_MS, parent_id=1)]
    scenario.record_update([1, 2], NOON + DAY_MS, events)
    scenario.learner.update_cluster(1, title="Quorlin seen")
    scenario.record_update([], breaking_ids=[1]).record_update([1], NOON, breaking_ids=[1])
    scenario.learner.update_cluster(1, title="")
    scenario.record_update([1], NOON + DAY_MS + 1, deleted=["a post"], reworded=[2])
    assert b"Quorlin" not in decompress_chunks(scenario.recorder.collect_changes())


def test_term_graph_reloads_first_after_deletion():
    learner = ScriptedLearner(build_cluster(1), build_cluster(2, name="whale quorlin"), build_cluster(3))
    recorder = Recorder(learner, limits=PageLimits(max_term_graph_loads=1))
    for _ in range(3):
        recorder.build_overview()
    learner.update_cluster(2, terms=["whale", "harbour"])
    recorder.record_update(learner.build_update([], deleted=["a post"], forgotten=[2]))
    assert [link.second for link in recorder.build_overview().stories[1].links] == ["harbour"]
