"""The page's connection and staleness indicator, served directly and behind nginx."""

import time

from stream_trtd.page import server
from stream_trtd.page.server import serve_page
from stream_trtd.settings.monitoring import PageSettings
from tests.support.browser import expect
from tests.support.memory.deployment import MemoryDeployment
from tests.support.nginx import run_nginx
from tests.support.scene import END_TIME, PageScenario, build_three_story_scenario, trigger_poll
from tests.support.scripted import build_event


def test_keeps_last_view_with_age_and_cause_during_restart(tab):
    status, rows = tab.get_by_role("status"), tab.locator("#clusters a")
    with serve_page(PageSettings(page_port=0)) as page:
        scenario = build_three_story_scenario(page)
        tab.goto(scenario.publish_overview())
        expect(status).to_have_text("Live")
    trigger_poll(tab)
    expect(status).to_contain_text("Not connected · this view is")
    rows.filter(has_text="tram strike").click()
    expect(tab.locator("#detail")).to_contain_text("Not loaded. Not connected.")
    with serve_page(PageSettings(page_port=int(page.url.rpartition(":")[2]))) as scenario.page:
        trigger_poll(tab)
        expect(status).to_contain_text("The daemon is starting · this view is")
        expect(rows).to_have_count(3)
        scenario.publish_overview()
        trigger_poll(tab)
        expect(status).to_have_text("Live")
        expect(tab.locator("#detail .examples")).to_contain_text("no trams today")


def test_initial_load_reports_stale_overview(tab, page, monkeypatch):
    scenario, past_time = build_three_story_scenario(page), time.monotonic() - 600
    with monkeypatch.context() as patch:
        patch.setattr(server.time, "monotonic", lambda: past_time)
        url = scenario.publish_overview()
    tab.goto(url)
    expect(tab.get_by_role("status")).to_have_text("Nothing new for 10 min")
    page.get_problem = lambda: "Kafka is not answering"
    tab.reload()
    expect(tab.get_by_role("status")).to_have_text("Kafka is not answering · this view is 10 min old")


def test_status_distinguishes_startup_from_empty_stream(tab, page):
    tab.goto(page.url)
    expect(tab.get_by_role("status")).to_have_text("The daemon is starting")
    expect(tab.locator("#waiting")).to_have_text("Nothing to show yet.")
    PageScenario(page).publish_overview()
    trigger_poll(tab)
    expect(tab.get_by_role("status")).to_have_text("Waiting for messages")
    expect(tab.locator("#waiting")).to_have_text("No messages yet.")


def test_works_behind_nginx_path_prefix_and_reports_proxy_errors(tab, page, tmp_path):
    scenario = build_three_story_scenario(page).record_update(
        [], events=[build_event("born", 4, name="São Paulo 5%")]
    )
    scenario.record_update(
        [1], END_TIME, [build_event("merged", 4, name="São Paulo 5%", merged_into=1)]
    ).publish_overview()
    configuration = f"""
        default_type application/json;
        if (-f {tmp_path}/failing) {{ return 502 '{{"error": "no upstream"}}'; }}
        if (-f {tmp_path}/signed-out) {{ return 200 '{{"error": "sign in"}}'; }}
        location /news/stories/ {{ proxy_pass {page.url}/; }}
    """
    status, names = tab.get_by_role("status"), tab.locator("#clusters .name bdi")
    with run_nginx(tmp_path, configuration) as proxy:
        tab.goto(f"{proxy}/news/stories?at=2024-01-01T13:00#2")
        expect(status).to_have_text("Live")
        expect(names).to_have_count(3)
        tab.get_by_role("button", name="Latest", exact=True).click()
        expect(tab.locator("#detail .examples")).to_contain_text("no trams today")
        tab.get_by_role("searchbox").fill("são 5%")
        expect(names).to_have_text(["harbour whale"])
        assert tab.url.startswith(f"{proxy}/news/stories/?q=")
        for fault, cause in (("signed-out", "the answer is not the daemon's"), ("failing", "HTTP 502")):
            (tmp_path / fault).touch()
            trigger_poll(tab)
            expect(status).to_contain_text(f"Not connected: {cause} · this view is")
            expect(names).to_have_text(["harbour whale"])


def test_status_names_missing_input_topic(tab, page):
    with MemoryDeployment() as deployment:
        instance = deployment.start_instance()
        deployment.clock.wait_until(instance.page.get_problem, 10)
        page.get_problem = instance.page.get_problem
        tab.goto(page.url)
        expect(tab.get_by_role("status")).to_have_text("Waiting for the input topic in to be created")
