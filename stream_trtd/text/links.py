"""Extraction and normalization of the URLs that messages share."""

import re
from collections.abc import Iterable, Sequence

MAX_LINKS_PER_MESSAGE = 4
MAX_LINK_LENGTH = 500

_URL_IN_TEXT = re.compile(r"https?://[^\s<>\"“”«»\[\]{}|\\^`\u3000-\u303f\uff00-\uffef]+")
_PLAIN_LINK = re.compile(r"https?://[a-z0-9-]++(?:\.[a-z0-9-]++)++/[\w/-]{1,200}+(?=\s|$)", re.ASCII)
_URL = re.compile(
    r"(https?://([\w-]+(?:\.[\w-]+)+)(?::\d+)?)(/[^\s?#]*)?(?:\?([^\s#]*))?(#\S*)?", re.IGNORECASE
)
_TRACKING_PARAMETER = re.compile(
    r"(?:(?:utm|at|ns|mc|pk|mtm|hsa|ga|guce|wt)[_.]\w+|\w*clid|[gw]braid|igsh(?:id)?|mibextid|mkt_tok|_hs\w+|_g[al]"
    r"|ref|ref_src|ref_url|cmp|cmpid|ocid|ncid|smid|smtyp|sfnsn|taid|xtor|ito|guccounter)(?:=|$)",
    re.IGNORECASE,
)
_SHARE_PARAMETERS_BY_HOST = {
    "twitter.com": ("s=", "t="),
    "x.com": ("s=", "t="),
    "youtube.com": ("si=", "feature=", "pp="),
    "youtu.be": ("si=", "feature="),
    "open.spotify.com": ("si=",),
}
"""Parameters that identify the sender on these hosts, but may select the content on others."""


def find_links(texts: Sequence[str]) -> list[tuple[str, ...]]:
    """Return the normalized URLs in each of `texts`."""
    return [_find_links_in_text(text) if "://" in text else () for text in texts]


def find_urls(text: str) -> list[str]:
    """Return the URLs in `text` without the punctuation after them. A truncated URL is omitted."""
    urls = []
    for match in _URL_IN_TEXT.findall(text):
        if "…" not in match and not match.endswith("..."):
            url = match.rstrip(".,;:!?'’)*")
            has_open_parenthesis = url.count("(") > url.count(")") and match.startswith(")", len(url))
            urls.append((f"{url})" if has_open_parenthesis else url).replace("&amp;", "&"))
    return urls


def normalize_links(urls: Iterable[str | None]) -> tuple[str, ...]:
    """Return the first MAX_LINKS_PER_MESSAGE distinct HTTP `urls`, without tracking parameters."""
    links = dict.fromkeys(filter(None, map(_normalize_url, filter(None, urls))))
    return tuple(links)[:MAX_LINKS_PER_MESSAGE]


def _find_links_in_text(text: str) -> tuple[str, ...]:
    links = _PLAIN_LINK.findall(text)
    if len(links) == 1 == text.count("://") and len(links[0]) <= MAX_LINK_LENGTH:
        return (links[0],)  # The common case needs no normalization.
    return normalize_links(find_urls(text))


def _normalize_url(url: str) -> str | None:
    """Return None if `url` is not HTTP, has credentials, or exceeds MAX_LINK_LENGTH once normalized."""
    if not (match := _URL.fullmatch(url)):
        return None
    origin, host, path, query, fragment = match.groups("")
    if query:
        share_parameters = _SHARE_PARAMETERS_BY_HOST.get(host.lower().removeprefix("www."), ())
        query = "&".join(
            parameter
            for parameter in query.split("&")
            if parameter
            and not (_TRACKING_PARAMETER.match(parameter) or parameter.startswith(share_parameters))
        )
    route = fragment if fragment.startswith(("#/", "#!")) else ""  # Other fragments do not select the page.
    link = f"{origin.lower()}{path or '/'}{query and '?'}{query}{route}"
    return link if len(link) <= MAX_LINK_LENGTH else None
