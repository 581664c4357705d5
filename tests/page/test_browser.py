"""The live page and the report, in headless Chromium."""

import itertools
import json
import re
import sys
from collections import Counter

import pytest

from stream_trtd.demo.generator import generate_stream
from stream_trtd.page import detail_limits
from stream_trtd.page.limits import PageLimits
from stream_trtd.trends.cluster_table import ClusterTable
from tests.support.browser import NAME_SELECTOR, expect, parametrize_page_modes
from tests.support.programs import run_and_capture
from tests.support.scene import END_TIME, PageScenario, build_three_story_scenario, trigger_poll
from tests.support.scripted import MINUTE, NOON, build_cluster, build_event

MARKUP = "</script><img src=x onerror=document.title='ran'><!-- <b>bold</b> $data &amp;"


def test_user_can_sort_filter_and_open_clusters(tab, page):
    scenario = build_three_story_scenario(page)
    scenario.trending_ids = [2]
    tab.goto(f"{scenario.record_update([]).publish_overview()}?order=volume")
    names = tab.locator(NAME_SELECTOR)
    expect(names).to_have_text(["harbour whale", "cup final", "tram strike"])
    expect(tab.locator("#summary b")).to_contain_text(["4", "3", "3", "25%"])
    expect(tab.locator("#clusters .spark .line[d^='M']")).to_have_count(3)
    expect(tab.locator("#stories a")).to_have_count(3)
    expect(tab.locator("#detail h2")).to_have_text("harbour whale")

    tab.get_by_role("button", name="Last hour").click()
    expect(tab.locator("#summary")).to_contain_text("240 in this span")
    tab.get_by_role("button", name="Trending").click()
    expect(names).to_have_text(["tram strike", "harbour whale", "cup final"])

    tab.locator("#stories a", has_text="cup final").click()
    expect(tab.locator("#detail .graph text")).to_have_text(["cup", "final"])
    tab.get_by_role("searchbox").fill("TRAM")
    expect(names).to_have_text(["tram strike"])
    names.click()
    expect(tab.locator("#detail .examples li")).to_have_text(["no trams today", "walking to work"])


@parametrize_page_modes
def test_merged_id_or_earlier_name_resolves_to_story(tab, page, tmp_path, mode):
    scenario = build_three_story_scenario(page, limits=PageLimits(max_retired=0))
    scenario.record_update(
        [],
        events=[build_event("born", 4, name="beached giant"), build_event("born", 44, name="route 4 shut")],
    )
    scenario.record_update([4, 44], END_TIME, [build_event("updated", 4, name="pier animal")])
    scenario.record_update([], events=[build_event("merged", 4, name="pier animal", merged_into=3)])
    scenario.record_update([], events=[build_event("merged", 3, name="cup final", merged_into=1)])
    scenario.record_update([], events=[build_event("retired", 44, name="route 4 shut")])
    for number in range(100, 220):  # More events than the overview retains.
        scenario.record_update(
            [], events=[build_event("born", number), build_event("merged", number, merged_into=1)]
        )
    url, panel = scenario.publish_as(mode, tmp_path), tab.locator("#detail")

    tab.goto(f"{url}#4")
    expect(panel).to_contain_text(re.compile("harbour whale.*#4 merged into this one.*241messages in all"))
    tab.goto(f"{url}#44")
    expect(panel).to_contain_text(re.compile("route 4 shut.*born 12:00 · last seen 14:00.*Retired.*Terms"))
    tab.goto(f"{url}#999")
    expect(panel).to_contain_text("#999 is not known")
    for query, names in (
        ("Beached", ["harbour whale"]),
        ("route", ["route 4 shut"]),
        ("#4", ["harbour whale"]),
    ):
        tab.get_by_role("searchbox").fill(query)
        expect(tab.locator(NAME_SELECTOR)).to_have_text(names)
    expect(tab.locator("#clusters a")).to_contain_text("also known as #4")


@parametrize_page_modes
def test_displays_ranking_at_past_time(tab, page, tmp_path, mode):
    scenario = build_three_story_scenario(page)
    scenario.learner.update_cluster(2, size=500)
    url = scenario.record_update([2], END_TIME + MINUTE).publish_as(mode, tmp_path)
    tab.goto(f"{url}?at=2024-01-01T14:30:00+01:00")
    expect(tab.locator("#list-title")).to_contain_text("13:30:00 UTC")
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["harbour whale", "cup final", "tram strike"])
    tab.locator("#at").fill("2024-01-01T14:05")
    expect(tab.locator("#clusters a").first).to_contain_text(re.compile("tram strike.*500"))
    assert tab.url.endswith("?at=2024-01-01T14:05")
    tab.locator("#at").fill("2023-01-01T00:00")
    expect(tab.locator("#clusters")).to_contain_text("No ranking is kept from then.")
    tab.get_by_role("button", name="Latest").click()
    expect(tab.locator(NAME_SELECTOR)).to_have_count(3)
    tab.goto(f"{url}?at=teatime")
    expect(tab.locator("#clusters .notice")).to_contain_text("“teatime” is not a time")


def test_displays_rename_and_mute_edits(tab, page):
    scenario = build_three_story_scenario(page)
    rename = build_event("updated", 1, name="Whale in the harbour", edit="rename")
    mute = build_event("updated", 3, name="cup final", edit="mute", muted=True)
    tab.goto(scenario.record_update([1], END_TIME, [rename, mute]).publish_overview())
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["Whale in the harbour", "tram strike"])
    expect(tab.locator("#edits .kind")).to_have_text(["muted", "renamed"])
    expect(tab.locator("#detail .notice")).to_have_text("An editor gave it this name.")
    tab.locator("#edits a", has_text="cup final").click()
    expect(tab.locator("#detail .notice")).to_contain_text("An editor muted it")
    expect(tab.locator("#detail .examples")).to_have_text("a message")


def test_paused_page_applies_only_deletions(tab, page):
    scenario = build_three_story_scenario(page)
    tab.goto(f"{scenario.publish_overview()}#2")
    expect(tab.locator("#detail .examples li")).to_have_count(2)
    tab.get_by_role("button", name="Pause").click()
    scenario.record_update(
        [4], END_TIME, [build_event("born", 4)], deleted=["no trams today"], forgotten=[2]
    ).publish_overview()
    trigger_poll(tab)
    expect(tab.locator("#detail .examples li")).to_have_text(["walking to work"])
    expect(tab.locator(NAME_SELECTOR)).to_have_count(3)
    tab.get_by_role("button", name="Resume").click()
    expect(tab.locator(NAME_SELECTOR)).to_have_count(4)


@pytest.mark.parametrize(("gap", "rate"), [(10, "6 an hour"), (240, "6 a day")])
def test_rate_unit_scales_to_slow_stream(tab, page, gap, rate):
    scenario = PageScenario(page, build_cluster(1))
    for number in range(20):
        scenario.record_update([1], NOON + number * gap * MINUTE)
    tab.goto(f"{scenario.publish_overview()}?span={'hour' if gap == 10 else 'all'}")
    expect(tab.locator("#summary .figures").first).to_contain_text(re.compile(rf"^(5\.\d|6|6\.\d){rate[1:]}"))
    expect(tab.locator("#detail .top")).to_contain_text(rate[1:])
    expect(tab.locator("#detail .peak")).to_contain_text(rate if gap == 10 else "1 message in the")


@parametrize_page_modes
def test_markup_is_escaped_in_every_element(tab, page, tmp_path, mode, monkeypatch):
    monkeypatch.setattr(detail_limits, "to_display_texts", list)  # It would strip the examples' markup.
    sources = {"top_links": [MARKUP], "example_ids": [MARKUP]}
    scenario = PageScenario(
        page, build_cluster(1, name=MARKUP, examples=[MARKUP], **sources), title=MARKUP
    ).record_two_hours()
    scenario.record_update(
        [1], END_TIME, [build_event("updated", 1, name=MARKUP, edit="rename")], breaking_ids=[1]
    )
    tab.goto(f"{scenario.publish_as(mode, tmp_path)}?at={MARKUP.replace('&', '')}")
    for selector in (
        "#detail h2",
        "#detail .examples li",
        NAME_SELECTOR,
        "#detail .urls bdi",
        "#detail .message-id bdi",
        "#stories bdi",
        "#breaking bdi",
        "#edits bdi",
    ):
        expect(tab.locator(selector)).to_have_text(MARKUP)
    expect(tab.locator("img, b:text('bold')")).to_have_count(0)
    assert tab.title() == f"{'Live stream' if mode == 'live' else MARKUP} · stream-trtd"


def generate_report(messages, directory):
    stream, report = directory / "stream.jsonl", directory / "report.html"
    stream.write_text("".join(json.dumps(message) + "\n" for message in messages))
    command = ("replay", stream, "--output", directory / "labels.jsonl", "--report", report)
    command += ("--events", directory / "events.jsonl")
    run_and_capture(sys.executable, "-m", "stream_trtd", *command)
    return report.as_uri()


def test_report_includes_retired_story_with_examples(tab, tmp_path):
    messages = [demo_message._asdict() for demo_message in itertools.islice(generate_stream(), 15_000)]
    for message in messages[:1500:4]:
        message["text"] = f"Zeppelin moored at Quillhaven tower <img src=x onerror=alert({message['id']})>"
    tab.goto(generate_report(messages, tmp_path))
    expect(tab.locator("#summary")).to_contain_text("15,000 in this span")
    tab.get_by_role("searchbox").fill("zeppelin")
    expect(tab.locator("#clusters a").first).to_contain_text("retired")
    tab.locator("#clusters a").first.click()
    expect(tab.locator("#detail .examples li").first).to_have_text("Zeppelin moored at Quillhaven tower")
    expect(tab.locator("#detail .graph")).to_contain_text(re.compile("moored", re.IGNORECASE))
    expect(tab.locator("img")).to_have_count(0)

    table = ClusterTable()
    for line in (tmp_path / "events.jsonl").read_bytes().splitlines():
        table.apply(line)
    labels = map(json.loads, (tmp_path / "labels.jsonl").read_bytes().splitlines())
    counts = Counter(story.id for label in labels if (story := table.resolve_root(label["cluster_id"])))
    for cluster_id, count in counts.most_common(3):
        tab.get_by_role("searchbox").fill(f"#{cluster_id}")
        expect(tab.locator("#clusters a > :nth-child(4)")).to_have_text(f"{count:,}")
        tab.locator("#clusters a").click()
        expect(tab.locator("#detail .facts")).to_contain_text(f"{count:,}messages in all")


@pytest.mark.parametrize(
    ("texts", "note"), [([], "No messages yet."), (["hello"], "No cluster has formed yet.")]
)
def test_report_without_clusters_displays_empty_state(tab, tmp_path, texts, note):
    tab.goto(generate_report([{"text": text} for text in texts], tmp_path))
    expect(tab.get_by_text(note)).to_be_visible()
    expect(tab.get_by_text("largest")).to_have_count(0)
