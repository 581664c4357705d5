"""Renders the page as one HTML document with inline styles and scripts."""

import base64
import hashlib
import html
from dataclasses import dataclass
from importlib.resources import files
from string import Template

import msgspec

from stream_trtd.page.archive import ArchiveEntry, PastRanking
from stream_trtd.page.overview import Overview
from stream_trtd.page.search import get_function_words

_SCRIPTS = (
    *("dom", "format", "rates", "charts", "graph", "summary", "stories", "alerts", "events", "source"),
    *("filter", "clusters", "detail", "address", "view", "redaction", "controls", "focus", "status", "main"),
)


class ReportData(msgspec.Struct, frozen=True):
    """The data that a standalone report embeds instead of calling the JSON API."""

    overview: Overview
    entries: list[ArchiveEntry]
    survivors: dict[int, int]
    """Maps each merged cluster id to its final merge target."""
    rankings: list[PastRanking]
    """Sorted newest first. The report's alerts, expired or not, are in `overview.alerts`."""
    stems: dict[str, str]
    """Maps each folded word of `entries` to its term, where the two differ."""


@dataclass(frozen=True)
class HtmlDocument:
    html: str
    policy: str
    """The Content-Security-Policy, which allows only the document's inline script and styles."""


def render_document(title: str, contents: ReportData | None = None) -> HtmlDocument:
    """Render a standalone report that embeds `contents`, or if it is None, the live page that polls /api."""
    assets = files("stream_trtd.page") / "assets"
    style = (assets / "page.css").read_text("utf-8")
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_compute_csp_hash(script)}; "
        f"style-src {_compute_csp_hash(style)}; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    # Escape "<", the only character that could close the script element that contains the data.
    data = (
        msgspec.json.encode({"report": contents, "function_words": sorted(get_function_words())})
        .decode()
        .replace("<", r"\u003c")
    )
    template = Template((assets / "page.html").read_text("utf-8"))
    text = template.substitute(title=html.escape(title), policy=policy, style=style, script=script, data=data)
    return HtmlDocument(text, policy)


def _compute_csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
