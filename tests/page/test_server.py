from urllib.parse import quote, urlsplit

import pytest

from stream_trtd.page.recorder import Recorder
from stream_trtd.page.server import serve_page
from stream_trtd.settings.monitoring import PageSettings
from tests.support.scripted import NOON, ScriptedLearner, build_cluster, build_event
from tests.support.web import fetch_url


@pytest.fixture(scope="module")
def url():
    learner = ScriptedLearner(build_cluster(7, examples=["a private message"]))
    recorder = Recorder(learner)
    recorder.record_update(learner.build_update([7, 7, -1]))
    recorder.record_update(learner.build_update([], events=[build_event("born", 5, name="São Paulo/fire")]))
    recorder.record_update(learner.build_update([], events=[build_event("merged", 5, merged_into=7)]))
    with serve_page(PageSettings(page_port=0, page_allowed_hosts=("Stories.example",))) as page:
        assert fetch_url(f"{page.url}/api/overview").status == 503
        page.load_chunks(recorder.collect_changes())
        page.set_overview(recorder.build_overview())
        yield page.url


def test_overview_lists_summaries_and_cluster_route_adds_details(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    overview = fetch_url(f"{url}/api/overview").json()
    [summary] = overview["stories"]
    assert (overview["timelines"][0]["messages"], summary["volumes"][0]) == ([3], [2])
    assert fetch_url(f"{url}/api/clusters/7").json() == summary | {
        "examples": ["a private message"],
        "first_message": "",
        "links": [{"first": "story", "second": "7", "count": 9}],
        "lineage": [overview["events"][-1]],
        "earlier_names": [],
    }


def test_merged_id_and_earlier_name_resolve_to_merge_target(url):
    assert fetch_url(f"{url}/api/clusters/5").json()["id"] == 7
    [search_result] = fetch_url(f"{url}/api/search/{quote('paulo/fire SÃO', safe='')}").json()
    assert (search_result["id"], search_result["matched"]) == (7, "São Paulo/fire")
    assert fetch_url(f"{url}/api/search/flood").json() == []


def test_top_route_returns_latest_ranking_at_or_before_time(url):
    assert [
        story["cluster_id"] for story in fetch_url(f"{url}/api/top/{NOON + 10**9}").json()["stories"]
    ] == [7]
    assert fetch_url(f"{url}/api/top/{NOON - 1}").status == 404


@pytest.mark.parametrize(
    "path", ["/api/clusters/8", "/api/top/noon", "/api/clusters/" + "9" * 5000, "/metrics", "/../server.py"]
)
def test_unknown_path_returns_404(url, path):
    response = fetch_url(url + path)
    assert (response.status, list(response.json())) == (404, ["error"])


def test_wrong_method_returns_405(url):
    assert fetch_url(f"{url}/api/overview", "POST").status == 405
    assert fetch_url(f"{url}/api/label").headers["Allow"] == "POST"


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:9000", "127.0.0.1:80", "[::1]:8464", "stories.example"]
)
def test_accepts_allowed_host_headers(url, host):
    assert fetch_url(f"{url}/api/clusters/7", Host=host).status == 200


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example:80", "127.0.0.1.other.example", ""]
)
def test_rejects_unknown_host_header(url, host):
    response = fetch_url(f"{url}/api/clusters/7", Host=host)
    assert (response.status, response.json()) == (
        403,
        {"error": "unknown host name: add it to page_allowed_hosts"},
    )


def test_headers_forbid_framing_and_cross_origin_reads(url):
    assert "frame-ancestors 'none'" in fetch_url(url).headers["Content-Security-Policy"]
    assert (
        "Access-Control-Allow-Origin"
        not in fetch_url(f"{url}/api/overview", Origin="http://other.example").headers
    )


def test_disabled_page_starts_no_server():
    with serve_page(PageSettings(page=False)) as page:
        assert page.url is None
