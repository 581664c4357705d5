"""Browser tests of breaking stories, and of the view at a past time."""

import re

import numpy as np
import pytest

from stream_trtd.decoding.messages import Messages
from stream_trtd.numeric.time_units import DAY_MS, HOUR_MS
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.recorder import Recorder
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.pipeline.replay import replay_stream
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from tests.support.browser import NAME_SELECTOR, expect, parametrize_page_modes
from tests.support.scene import END_TIME, PageScenario, build_three_story_scenario, trigger_poll
from tests.support.scripted import MINUTE, NOON, build_cluster, build_event

ALERT_SELECTOR = "#breaking bdi"


def test_ranking_is_kept_after_a_thousand_later_hours(tab, page):
    scenario = PageScenario(page, build_cluster(1, name="harbour whale")).record_update([1])
    scenario.learner.update_cluster(1, name="later name")
    for hour in range(1, 1000):
        scenario.record_update([1], NOON + hour * HOUR_MS)
    tab.goto(f"{scenario.publish_overview()}?at=2024-01-01T12:30")
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["harbour whale"])
    expect(tab.locator("#clusters .notice")).to_have_count(0)
    expect(tab.locator("#stories")).to_contain_text("The charts reach back to 6 Feb 2024")


def test_states_oldest_ranking_time_and_age_of_stale_ranking(tab, page):
    scenario = PageScenario(page, build_cluster(1), limits=PageLimits(max_ranking_hours=2))
    for day in (0, 10, 60):
        scenario.record_update([1], NOON + day * DAY_MS)
    tab.goto(f"{scenario.publish_overview()}?at=2024-01-02")
    expect(tab.locator("#clusters")).to_contain_text("The page reaches back to 11 Jan 2024, 12:00:00 UTC")
    tab.locator("#at").fill("2024-02-22T12:00")
    expect(tab.locator("#clusters .notice")).to_contain_text("42 days older than the time asked for")


def test_alert_is_removed_when_its_story_ends_or_after_a_day(tab, page):
    scenario = PageScenario(page, *map(build_cluster, range(1, 6)))
    tab.goto(f"{scenario.record_update([1], breaking_ids=range(1, 6)).publish_overview()}?breaking=all")
    expect(tab.locator(ALERT_SELECTOR)).to_have_count(5)
    events = [
        build_event("retired", 2, edit="dissolve"),
        build_event("merged", 3, merged_into=1),
        build_event("retired", 4),
        build_event("updated", 5, edit="mute", muted=True),
    ]
    scenario.record_update([1], NOON + MINUTE, events).publish_overview()
    trigger_poll(tab)
    expect(tab.locator(ALERT_SELECTOR)).to_have_text(["story 1"])
    scenario.record_update([1], NOON + DAY_MS).publish_overview()
    trigger_poll(tab)
    expect(tab.locator("#breaking .alerts")).to_have_text("Nothing now.")


@parametrize_page_modes
def test_past_view_displays_only_what_was_known_then(tab, page, tmp_path, mode):
    scenario, later_time = build_three_story_scenario(page), END_TIME + 60 * MINUTE
    scenario.trending_ids = [2]
    scenario.record_update([2], END_TIME, breaking_ids=[2])
    events = [
        build_event("updated", 2, later_time, name="union deal"),
        build_event("updated", 3, later_time, name="cup final", edit="mute", muted=True),
    ]
    scenario.learner.update_cluster(2, size=700, examples=["a later post"])
    scenario.record_update([2] * 900, later_time, events)
    for number in range(100, 210):  # More alerts than the overview retains.
        born = build_event("born", number, later_time)
        scenario.record_update([number], later_time + number, [born], breaking_ids=[number])
    tab.goto(f"{scenario.publish_as(mode, tmp_path)}?at=2024-01-01T14:10")
    expect(tab.locator(ALERT_SELECTOR)).to_have_text(["tram strike"])
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["tram strike", "harbour whale"])
    expect(tab.locator("#clusters .notice")).to_have_text("Left out, since muted by an editor: #3")
    expect(tab.locator("#stories a", has_text="tram strike")).to_contain_text("121")
    expect(tab.locator("#detail")).to_contain_text(
        re.compile("tram strike.*40in the window.*Peak: 1 a minute")
    )
    expect(tab.locator("body")).not_to_contain_text(
        re.compile("union deal|a later post|story 2\\d\\d"), use_inner_text=True
    )
    tab.get_by_role("button", name="Show its latest state").click()
    expect(tab.locator("#detail")).to_contain_text(re.compile("union deal.*a later post"))


def test_report_alert_displays_size_at_alert_time(tab, page, tmp_path):
    scenario = PageScenario(page, build_cluster(1, size=17)).record_update([1] * 17, breaking_ids=[1])
    tab.goto(scenario.record_two_hours().publish_as("file", tmp_path))
    expect(tab.locator("#breaking a")).to_contain_text("12:00 · 17 messages then")


@pytest.mark.parametrize(
    ("text", "expected_time"),
    [
        ("2024", "1 Jan 2024, 00:00:00"),
        ("2024-02-29", "29 Feb 2024, 00:00:00"),
        ("1704114000", "1 Jan 2024, 13:00:00"),
        ("2024-02-31", None),
        ("20240131", None),
    ],
)
def test_parses_or_rejects_time_parameter(tab, page, text, expected_time):
    tab.goto(f"{PageScenario(page, build_cluster(1)).record_update([1]).publish_overview()}?at={text}")
    if expected_time:
        expect(tab.locator("#list-title")).to_have_text(f"Stories at {expected_time} UTC")
    else:
        expect(tab.locator("#clusters .notice")).to_contain_text(f"“{text}” is not a time")


def test_id_from_before_reset_has_no_creation_time(tab, page):
    scenario = PageScenario(page, build_cluster(9))
    retirement = build_event("retired", 4, NOON - DAY_MS, name="harbour whale")
    scenario.recorder = Recorder.from_chunks(scenario.learner, {}, lambda: [retirement])
    tab.goto(f"{scenario.record_update([9]).publish_overview()}#4")
    expect(tab.locator("#detail h2 + span")).to_have_text("Cluster #4 · last event 31 Dec 2023, 12:00:00")


def test_chart_of_597_days_has_month_ticks(tab, page, tmp_path):
    scenario = PageScenario(page, build_cluster(1))
    for day in range(0, 598, 3):
        scenario.record_update([1], NOON + day * DAY_MS)
    tab.goto(scenario.publish_as("file", tmp_path))
    expect(tab.locator("#detail .axis span")).to_have_text(["Jul 2024", "Jan 2025", "Jul 2025"])


def test_backlog_read_by_partition_is_charted_by_message_time(tab, page):
    pipeline, indices = Pipeline(ClusterSettings(embedding="none")), np.arange(3000)
    recorder, texts = Recorder(pipeline.learner), ["Whale seen in the harbour", "Tram drivers on strike"]
    partitions = [
        Messages(list(map(str, rows)), [f"{texts[row % 2]}, post{row}" for row in rows], NOON + 500 * rows)
        for rows in (indices[partition::3] for partition in range(3))
    ]
    for step in replay_stream(pipeline, iter(partitions), BatchSettings()):
        recorder.record_update(step.update)
    page.set_overview(recorder.build_overview())
    tab.goto(page.url)
    expect(tab.locator("#summary")).to_contain_text("3,000 in this span")
    expect(tab.locator("#summary .top").first).to_have_text(re.compile("^12[0-3] a minute"))
    expect(tab.locator("#detail .first-message")).to_contain_text(re.compile(r"post[03]$"))
