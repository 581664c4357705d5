"""The HTTP server for the live page and its JSON API."""

import ipaddress
import itertools
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import unquote

import msgspec
from msgspec.structs import asdict

from stream_trtd.decoding.timestamps import format_time
from stream_trtd.monitoring.http_server import HttpRequest, HttpResponse, serve_http
from stream_trtd.page.archive import Archive
from stream_trtd.page.html import render_document
from stream_trtd.page.label_api import LabelApi, RequestError
from stream_trtd.page.overview import Overview, PageStory
from stream_trtd.page.search import ArchiveSearch
from stream_trtd.settings.monitoring import DEFAULT_PAGE_PORT, PageSettings

_API_ROUTE = re.compile(r"/api/(?:overview|(clusters|top)/(-?[0-9]{1,18})|(search)/(.{1,2000}))")
_LABEL_PATH = "/api/label"
_DETAIL_FIELDS = ("examples", "first_message", "links", "lineage")
_MAX_SEARCH_RESULTS = 200


class Page:
    """Serves the overview last passed to `set_overview`, and answers lookups from the recorder's archive."""

    def __init__(self, title: str, allowed_hosts: tuple[str, ...]) -> None:
        self.url: str | None = None
        self.get_problem: Callable[[], str | None] = lambda: None
        """Returns why the overview is stale, or None if unknown. Called on the HTTP server's threads."""
        self.label_api: LabelApi | None = None
        self._document = render_document(title)
        self._allowed_hosts = {"localhost", *(host.lower() for host in allowed_hosts)}
        self._overview: Overview | None = None
        self._overview_time = 0.0
        self._archive, self._search = Archive(), ArchiveSearch()

    def set_overview(self, overview: Overview) -> None:
        self._overview_time, self._overview = time.monotonic(), overview

    def load_chunks(self, chunks: Mapping[str, bytes | None]) -> None:
        """Load the archive chunks from a result of `Recorder.collect_changes`. Other keys are ignored."""
        self._archive.load_chunks(chunks)

    def handle_request(self, request: HttpRequest) -> HttpResponse:
        if not self._is_allowed_host(request.headers.get("Host", "")):
            return _build_error_response(403, "unknown host name: add it to page_allowed_hosts")
        path = request.path
        if (request.method == "POST") != (path == _LABEL_PATH):
            response = _build_error_response(405, f"use POST for {_LABEL_PATH}, and GET for every other path")
            return replace(response, headers={"Allow": "POST" if path == _LABEL_PATH else "GET, HEAD"})
        if path == _LABEL_PATH:
            return self._build_label_response(request)
        if path == "/":
            policy = {"Content-Security-Policy": self._document.policy + "; frame-ancestors 'none'"}
            return HttpResponse(self._document.html.encode(), 200, "text/html; charset=utf-8", policy)
        if not (route := _API_ROUTE.fullmatch(path)):
            return _build_error_response(
                404, "not found: try /, /api/overview, /api/clusters/ID, /api/search/WORDS or /api/top/TIME"
            )
        if (overview := self._overview) is None:
            return _build_json_response(
                {"error": "the daemon is starting", "problem": self.get_problem()}, 503
            )
        if route[1] == "clusters":
            return self._build_cluster_response(overview, int(route[2]))
        if route[1] == "top":
            return self._build_ranking_response(overview, int(route[2]))
        if route[3]:
            return _build_json_response(self._search_clusters(overview, unquote(route[4])))
        summaries = {
            "stories": list(map(_summarize_story, overview.stories)),
            "muted_stories": list(map(_summarize_story, overview.muted_stories)),
        }
        status = {"age": round(time.monotonic() - self._overview_time, 1), "problem": self.get_problem()}
        return _build_json_response(asdict(overview) | summaries | status)

    def _build_ranking_response(self, overview: Overview, event_time: int) -> HttpResponse:
        if ranking := self._archive.get_ranking_at(event_time):
            return _build_json_response(ranking)
        start = overview.rankings_start
        hint = "" if start is None else f": the oldest is at {format_time(start)}"
        return _build_error_response(404, f"no ranking is stored at or before this time{hint}")

    def _build_label_response(self, request: HttpRequest) -> HttpResponse:
        if self.label_api is None:
            return _build_error_response(503, "the daemon is starting")
        try:
            return _build_json_response(self.label_api.label_request(request))
        except RequestError as error:
            return _build_error_response(error.status, str(error))

    def _build_cluster_response(self, overview: Overview, cluster_id: int) -> HttpResponse:
        target_id = self._archive.resolve_merge_target(cluster_id)
        entry = self._archive.get_entry(target_id)
        if story := next((story for story in overview.all_stories if story.id == target_id), None):
            return _build_json_response(vars(story) | {"earlier_names": entry.earlier_names if entry else []})
        return (
            _build_json_response(entry)
            if entry
            else _build_error_response(404, f"unknown cluster id {cluster_id}")
        )

    def _search_clusters(self, overview: Overview, query: str) -> list[dict[str, object]]:
        """Return the merge targets of the matching clusters: those of `overview` first, then the newest."""
        results: dict[int, dict[str, object]] = {}
        listed_entries = filter(None, (self._archive.get_entry(story.id) for story in overview.stories))
        entries = itertools.chain(listed_entries, self._archive.iter_entries())
        for entry, name in self._search.find_matches(query, entries):
            target_entry = self._archive.get_entry(self._archive.resolve_merge_target(entry.id))
            if target_entry and not target_entry.muted and target_entry.id not in results:
                results[target_entry.id] = msgspec.to_builtins(target_entry) | {"matched": name}
                if len(results) == _MAX_SEARCH_RESULTS:
                    break
        return list(results.values())

    def _is_allowed_host(self, header: str) -> bool:
        """Validate the Host header, to prevent DNS rebinding.

        A site that resolves its own name to 127.0.0.1 could read the page through a visitor's browser. The
        browser sends that name, so only IP addresses and the configured host names are allowed.
        """
        name = re.sub(r":[0-9]*$", "", header).lower()
        try:
            ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
        except ValueError:
            return name in self._allowed_hosts
        return True


@contextmanager
def serve_page(settings: PageSettings, title: str = "Live stream") -> Iterator[Page]:
    page = Page(title, (settings.page_host, *settings.page_allowed_hosts))
    if not settings.page:
        yield page
        return
    with serve_http(
        "page", settings.page_host, settings.page_port, DEFAULT_PAGE_PORT, page.handle_request
    ) as url:
        page.url = url
        yield page


def _summarize_story(story: PageStory) -> dict[str, object]:
    return {name: value for name, value in vars(story).items() if name not in _DETAIL_FIELDS}


def _build_json_response(value: object, status: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(value), status, "application/json")


def _build_error_response(status: int, message: str) -> HttpResponse:
    return _build_json_response({"error": message}, status)
