"""Browser tests of the initial viewport, URL state, mobile layout and live updates."""

import pytest

from tests.support.browser import NAME_SELECTOR, expect
from tests.support.scene import (
    END_TIME,
    PageScenario,
    build_forty_story_scenario,
    build_three_story_scenario,
    trigger_poll,
)
from tests.support.scripted import MINUTE, build_cluster, build_event

MOBILE_VIEWPORT = {"width": 390, "height": 720}


def expect_scroll(tab, expected_offset):
    """Assert the scroll offset. `wait_for_function` evaluates a string, which the page's CSP forbids."""
    expect(tab.locator("html")).to_have_js_property("scrollTop", expected_offset)


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 800}, MOBILE_VIEWPORT])
def test_initial_viewport_contains_breaking_and_largest_stories(tab, page, viewport):
    scenario = build_forty_story_scenario(page)
    scenario.learner.update_cluster(0, trend=0.1)
    for number, name in enumerate(["tram strike", "cup final", "power cut"], 50):
        scenario.record_update(
            [number] * 60, END_TIME, [build_event("born", number, name=name)], breaking_ids=[number]
        )
    tab.set_viewport_size(viewport)
    tab.goto(scenario.publish_overview())
    expect(tab.locator("#breaking a").first).to_contain_text("power cut")
    for locator in (tab.locator("#breaking"), tab.locator("#clusters a").nth(2)):
        expect(locator).to_be_in_viewport(ratio=1)
    expect(tab.locator("#summary")).not_to_be_in_viewport()
    assert tab.locator("#clusters .name bdi").first.evaluate("name => name.scrollWidth <= name.clientWidth")
    expect(tab.locator("#detail h2")).to_contain_text("closure 1")
    expect(tab.locator("#detail .peak")).to_contain_text("Peak: 1 a minute, around 12:0")


def test_a_reload_keeps_the_filter_order_span_and_scroll(tab, page):
    tab.goto(build_forty_story_scenario(page).publish_overview())
    tab.get_by_role("searchbox").fill("bridge")
    for name in ("By volume", "Last hour", "Show more"):
        tab.get_by_role("button", name=name).click()
    tab.evaluate("scrollTo(0, 900)")
    tab.reload()
    expect(tab.locator("#clusters a")).to_have_count(30)
    expect(tab.get_by_role("searchbox")).to_have_value("bridge")
    expect(tab.locator("[aria-pressed=true]")).to_have_text(["Last hour", "By volume"])
    expect_scroll(tab, 900)


def test_mobile_detail_replaces_list_and_back_restores_scroll(tab, page):
    url, title = build_forty_story_scenario(page).publish_overview(), tab.locator("#detail h2")
    tab.set_viewport_size(MOBILE_VIEWPORT)
    tab.goto(f"{url}#7")
    expect(title).to_contain_text("closure 7")
    expect(title).to_be_in_viewport()
    tab.get_by_role("link", name="All stories").click()
    row = tab.locator("#clusters a").first
    expect(row).to_be_visible()
    for navigate_back in (tab.go_back, tab.get_by_role("link", name="All stories").click):
        tab.evaluate("scrollTo(0, 120)")
        row.click()
        expect(title).to_contain_text("closure 0")
        expect_scroll(tab, 0)
        navigate_back()
        expect(title).to_be_hidden()
        expect_scroll(tab, 120)


@pytest.mark.parametrize("fragment", ["", "#1"])
def test_mobile_layout_has_no_horizontal_overflow(tab, page, fragment):
    scenario = PageScenario(
        page, build_cluster(1, name="long" * 40 + " name", examples=["word" * 90])
    ).record_two_hours()
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(scenario.publish_overview() + fragment)
    expect(tab.locator("#detail .examples" if fragment else "#clusters a")).to_be_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_rtl_text_is_right_aligned_and_truncated_at_end(tab, page):
    post = "RT @harbour_news_desk: حوت كبير في الميناء https://example.org/a-long-address"
    tab.goto(
        PageScenario(page, build_cluster(1, name="حوت الميناء " * 12, examples=[post, "a whale"]))
        .record_two_hours()
        .publish_overview()
    )
    examples = tab.locator("#detail .examples li")
    expect(examples.first).to_have_css("direction", "rtl")
    expect(examples.last).to_have_css("direction", "ltr")
    first_letter_visible_script = """line => {
        const letter = new Range(), box = line.getBoundingClientRect();
        letter.setStart(line.firstChild, 0), letter.setEnd(line.firstChild, 1);
        const { left, right } = letter.getBoundingClientRect();
        return line.scrollWidth > line.clientWidth && left >= box.left && right <= box.right + 1;
    }"""
    lines = tab.locator("#clusters .clipped, #stories .clipped").all()
    assert [line.evaluate(first_letter_visible_script) for line in lines] == [True] * 3


def test_an_update_keeps_focus_and_selected_text(tab, page):
    scenario = build_three_story_scenario(page)
    tab.goto(f"{scenario.publish_overview()}#2")
    row = tab.locator("#clusters a", has_text="tram strike")
    row.focus()
    tab.locator("#detail .examples li").first.evaluate("post => getSelection().selectAllChildren(post)")
    scenario.learner.update_cluster(2, size=999, examples=["a newer post"])
    scenario.record_update([2], END_TIME + MINUTE).publish_overview()
    trigger_poll(tab)
    expect(tab.locator("#clusters a").first).to_contain_text("999")
    expect(tab.locator("#detail .facts")).to_contain_text("999")
    expect(row).to_be_focused()
    assert tab.evaluate("getSelection().toString()") == "no trams today"
    tab.evaluate("getSelection().empty()")
    trigger_poll(tab)
    expect(tab.locator("#detail .examples")).to_have_text("a newer post")


def test_filter_input_keeps_position_and_detail_scroll_resets(tab, page):
    tab.goto(build_forty_story_scenario(page).publish_overview())
    panel, box = tab.locator("#detail"), tab.get_by_role("searchbox")
    expect(panel.locator(".graph")).to_be_attached()
    assert panel.evaluate("panel => (panel.scrollTop = 150, panel.scrollTop)") == 150
    tab.locator("#clusters a").nth(1).click()
    expect(panel.locator("h2")).to_contain_text("closure 1")
    expect(panel.locator(".graph")).to_be_attached()
    expect(panel).to_have_js_property("scrollTop", 0)
    tab.evaluate("scrollTo(0, 40)")
    initial_bounds = box.bounding_box()
    box.press_sequentially("closure zzz")
    expect(tab.locator("#clusters")).to_have_text("No story matches.")
    assert box.bounding_box() == initial_bounds


def reverse_sizes(scenario):
    for cluster_id in scenario.learner.live_clusters:
        scenario.learner.update_cluster(cluster_id, size=100 + cluster_id)
    scenario.record_update([0], END_TIME + MINUTE).publish_overview()


def test_scroll_offset_is_unchanged_when_rows_are_reordered(tab, page):
    scenario = build_forty_story_scenario(page)
    tab.goto(f"{scenario.publish_overview()}?rows=40")
    expect(tab.locator("#clusters a")).to_have_count(40)
    tab.evaluate("scrollTo(0, 330)")
    tab.screenshot()  # Chromium selects its scroll anchor when it renders a frame.
    reverse_sizes(scenario)
    trigger_poll(tab)
    expect(tab.locator(NAME_SELECTOR).first).to_contain_text("closure 39")
    expect_scroll(tab, 330)


def test_back_restores_options_of_earlier_history_entry(tab, page):
    url = build_three_story_scenario(page).publish_overview()
    tab.goto(url)
    tab.locator("#clusters a", has_text="cup final").click()
    for name in ("By volume", "Last hour"):
        tab.get_by_role("button", name=name).click()
    tab.get_by_role("searchbox").fill("cup")
    expect(tab.locator(NAME_SELECTOR)).to_have_count(1)
    tab.go_back()
    expect(tab.locator(NAME_SELECTOR)).to_have_count(3)
    expect(tab.get_by_role("searchbox")).to_have_value("")
    expect(tab.locator("[aria-pressed=true]")).to_have_text(["2 hours", "Trending"])
    expect(tab.locator("#clusters a", has_text="cup final")).to_be_focused()
    assert tab.url == url


def test_focus_stays_in_list_when_focused_element_is_removed(tab, page):
    scenario, rows = build_forty_story_scenario(page), tab.locator("#clusters a")
    tab.goto(f"{scenario.publish_overview()}?at=2024-01-01T13:00")
    latest_button = tab.get_by_role("button", name="Latest", exact=True)
    latest_button.press("Enter")
    expect(tab.locator("#list-title")).to_have_text("Stories")
    expect(latest_button).to_be_focused()
    rows.nth(2).focus()
    reverse_sizes(scenario)
    trigger_poll(tab)
    expect(rows.filter(has_text="closure 37")).to_be_focused()
    for first_new_index in (10, 30):
        tab.get_by_role("button", name="Show more").press("Enter")
        expect(rows.nth(first_new_index)).to_be_focused()


def test_keyboard_opens_scrolls_and_leaves_panel(tab, page):
    tab.goto(build_forty_story_scenario(page).publish_overview())
    row, panel = tab.locator("#clusters a").nth(1), tab.locator("#detail")
    row.press("Enter")
    expect(panel).to_be_focused()
    expect(panel.locator(".graph")).to_be_attached()
    tab.screenshot()  # Chromium finds that the panel can scroll when it renders a frame.
    tab.keyboard.press("ArrowDown")
    expect(panel).not_to_have_js_property("scrollTop", 0)
    tab.keyboard.press("Escape")
    expect(row).to_be_focused()


def test_mobile_controls_are_44_pixels_high(tab, page):
    tab.set_viewport_size(MOBILE_VIEWPORT)
    tab.goto(build_forty_story_scenario(page).publish_overview())
    expect(tab.get_by_role("button", name="Show more")).to_be_visible()
    assert min(control.bounding_box()["height"] for control in tab.locator("button, input").all()) >= 44
