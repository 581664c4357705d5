"""Selection of breaking stories, and their webhook body, which Slack and Mattermost both accept."""

import html
import re
from urllib.parse import quote

import msgspec
import regex

from stream_trtd.settings.notify import NotifySettings
from stream_trtd.text.tokenization.segmentation import is_unspaced
from stream_trtd.trends.records import BreakingRecord, encode_trend

# Slack has no escape for these characters, and Mattermost ignores Slack's `mrkdwn` and `parse` options.
_FULLWIDTH_MARKUP = {ord(character): ord(character) + 0xFEE0 for character in "@#*_~`[]|\\$"}
_AUTOLINK_PUNCTUATION = re.compile(r"(?<=[.:])(?=\S)")
"""Matches inside a domain name, a URL scheme or an emoji code, where a word joiner disables the markup."""
_WORD_JOINER = "\u2060"
_CONTROL_CHARACTERS = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]")


def matches_filters(record: BreakingRecord, settings: NotifySettings) -> bool:
    """Return whether `record` passes `min_size` and `match`. A word matches as a prefix, in any case."""
    text = " ".join([record.title, record.name, *record.terms]).casefold()

    def contains_word(word: str) -> bool:
        return word in text if is_unspaced(word) else bool(re.search(rf"(?<!\w){re.escape(word)}", text))

    return record.size >= settings.min_size and (
        not settings.match
        or any(all(map(contains_word, phrase.casefold().split())) for phrase in settings.match)
    )


def build_payload(record: BreakingRecord, key: str, page_url: str) -> bytes:
    """Return a JSON body with `text` for chat services, and `key` and `record` for other receivers."""
    story_url = f"{page_url}#{record.cluster_id}"
    authors = f" from {record.author_count:,} authors" if record.author_count > 1 else ""
    lines = [
        f"Breaking: {_escape_text(record.title or record.name)}",
        f"{record.size:,} messages{authors}: {html.escape(story_url, quote=False)}",
        *(_escape_link(link) for link in record.top_links if link.startswith(("http://", "https://"))),
    ]
    return msgspec.json.encode(
        {
            "text": "\n".join(lines),
            "unfurl_links": False,
            "unfurl_media": False,
            "key": key,
            "page_url": story_url,
            "record": msgspec.Raw(encode_trend(record)),
        }
    )


def _escape_text(text: str) -> str:
    text = _CONTROL_CHARACTERS.sub(" ", text).translate(_FULLWIDTH_MARKUP)
    return html.escape(_AUTOLINK_PUNCTUATION.sub(_WORD_JOINER, text), quote=False)


def _escape_link(link: str) -> str:
    scheme, _, remainder = link.partition("://")
    return f"{scheme}://{html.escape(quote(remainder, safe='/?&=%#+,'))}".replace("~", "%7E")
