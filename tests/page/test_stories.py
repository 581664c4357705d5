"""Browser tests of trending roots, story details and the filter."""

import re

from tests.support.browser import NAME_SELECTOR, expect, parametrize_page_modes
from tests.support.scene import END_TIME, PageScenario, build_three_story_scenario, trigger_poll
from tests.support.scripted import build_cluster, build_event

STORM_TITLE = "Storm floods the old harbour"


def build_storm_scenario(page):
    sources = {"example_ids": ["post-17", "post-31"], "top_links": ["https://news.example/storm", "ftp://x"]}
    scenario = PageScenario(
        page,
        build_cluster(1, size=90, name="buenos días", language="es"),
        build_cluster(2, size=30, name="storm harbour", title=STORM_TITLE, author_count=21, **sources),
        build_cluster(3, size=25, name="shark photo", parent_id=2, author_count=9, language="en"),
        build_cluster(4, size=10, name="subway closed", parent_id=3, language="en"),
        build_cluster(5, size=0, name="Card refunds", renamed=True, pinned=True, title="My refund"),
    )
    scenario.trending_ids, scenario.learner.first_messages = [2], {"post-17": "Water on the quay"}
    return scenario.record_two_hours()


@parametrize_page_modes
def test_lists_trending_roots_first_with_parts_in_panel(tab, page, tmp_path, mode):
    url, panel = build_storm_scenario(page).publish_as(mode, tmp_path), tab.locator("#detail")
    tab.goto(url if mode == "live" else f"{url}?order=trend")
    expect(tab.locator(NAME_SELECTOR)).to_have_text([STORM_TITLE, "buenos días", "Card refunds"])
    expect(tab.locator("#clusters .titles")).to_contain_text(["Trending", "Not trending, by volume"])
    expect(tab.locator("#clusters .badge")).to_have_text(["2 parts", "pinned"])
    expect(panel.locator("h2")).to_have_text(STORM_TITLE)
    expect(panel.locator(".facts")).to_contain_text(
        re.compile("360messages in all65in the window30.?authors")
    )
    expect(panel.locator(".first-message")).to_have_text("Water on the quay")
    expect(panel.locator(".message-id")).to_have_text("id post-17")
    expect(panel.locator(".urls li")).to_have_count(2)
    expect(panel.locator(".urls a")).to_have_attribute("href", "https://news.example/storm")
    expect(panel.locator(".part bdi")).to_have_text(["shark photo", "subway closed"])
    panel.get_by_role("link", name="subway closed").click()
    expect(panel.locator(".notice")).to_have_text(f"It is a part of {STORM_TITLE}")
    tab.get_by_role("button", name="By volume").click()
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["buenos días", STORM_TITLE, "Card refunds"])
    tab.get_by_role("searchbox").fill("sharks")
    expect(tab.locator("#clusters a")).to_contain_text([re.compile(f"{STORM_TITLE}.*includes shark photo")])


def test_language_filter_requires_several_languages(tab, page):
    select = tab.get_by_label("Language")
    tab.goto(build_three_story_scenario(page).publish_overview())
    expect(tab.locator(NAME_SELECTOR)).to_have_count(3)
    expect(select).to_be_hidden()
    tab.goto(build_storm_scenario(page).publish_overview())
    select.select_option(label="Spanish")
    tab.reload()
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["buenos días"])
    select.select_option(label="English")
    expect(tab.locator(NAME_SELECTOR)).to_have_text([STORM_TITLE])


@parametrize_page_modes
def test_filter_matches_by_tokenizer_terms(tab, page, tmp_path, mode):
    names = ["boston marathon bombs", "méxico sismo", "istanbul cities", "bombay rain"]
    scenario = PageScenario(page, *(build_cluster(index, name=name) for index, name in enumerate(names)))
    tab.goto(scenario.record_update(range(4)).publish_as(mode, tmp_path))
    for query, index in (
        ("boston bombing", 0),
        ("mexico", 1),
        ('"boston"', 0),
        ("İstanbul", 2),
        ("the bombings in Boston", 0),
        ("city", 2),
        ("bombay", 3),
    ):
        tab.get_by_role("searchbox").fill(query)
        expect(tab.locator(NAME_SELECTOR)).to_have_text([names[index]])


def test_panel_follows_filter(tab, page):
    url, panel = build_three_story_scenario(page).publish_overview(), tab.locator("#detail")
    tab.goto(f"{url}?q=cup#2")
    expect(panel.locator(".notice")).to_have_text("The filter excludes it from the list.")
    tab.get_by_role("searchbox").fill("whale")
    expect(panel.locator("h2")).to_have_text("harbour whale")
    tab.get_by_role("searchbox").fill("zzz")
    expect(panel.locator(".empty")).to_have_text("No story matches.")


def test_total_is_at_least_window_size_and_examples_are_unescaped(tab, page):
    scenario = PageScenario(page, build_cluster(1, size=8, examples=["Fish &amp; chips"]))
    tab.goto(scenario.record_update([1] * 3).publish_overview())
    expect(tab.locator("#detail .facts")).to_contain_text("8messages in all8in the window")
    expect(tab.locator("#detail .examples")).to_have_text("Fish & chips")


def test_paused_page_removes_words_of_deleted_posts(tab, page):
    scenario = build_three_story_scenario(page)
    scenario.record_update([1], END_TIME, [build_event("born", 4, name="quorlin seen")], breaking_ids=[2, 4])
    tab.goto(f"{scenario.publish_overview()}#2")
    expect(tab.locator("#detail .terms")).to_contain_text("tram")
    tab.get_by_role("button", name="Pause").click()
    events = [build_event("retired", 2), build_event("updated", 4, name="suspect seen")]
    scenario.learner.update_cluster(1, size=555)
    scenario.record_update([1], END_TIME, events, deleted=["no trams today"], reworded=[4], erased=[2])
    scenario.publish_overview()
    trigger_poll(tab)
    expect(tab.locator("#detail")).to_contain_text("its words are gone too")
    expect(tab.locator(NAME_SELECTOR)).to_have_text(["harbour whale", "cup final", "suspect seen"])
    expect(tab.locator("main")).not_to_contain_text(re.compile("tram|quorlin|555"))
