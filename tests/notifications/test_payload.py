import json
import re

import pytest
from markdown_it import MarkdownIt

from stream_trtd.notifications.payload import build_payload, matches_filters
from stream_trtd.settings.notify import NotifySettings
from stream_trtd.trends.records import BreakingRecord, encode_trend


def build_record(title="Floods close the harbour", **fields):
    return BreakingRecord(42, "harbour flood", ["pier", "港口封闭"], 14, 31.0, 0, title, **fields)


def test_payload_has_chat_text_and_record():
    record = build_record(author_count=12, top_links=["https://example.com/a?b=1&c=2"])
    assert json.loads(build_payload(record, "out:42:0", "https://example.org/")) == {
        "text": "Breaking: Floods close the harbour\n14 messages from 12 authors: https://example.org/#42\n"
        "https://example.com/a?b=1&amp;c=2",
        "unfurl_links": False,
        "unfurl_media": False,
        "key": "out:42:0",
        "page_url": "https://example.org/#42",
        "record": json.loads(encode_trend(record)),
    }


@pytest.mark.parametrize(
    "text",
    [
        "<!channel> <@U123> <https://example.com|click>",
        "@channel @here ~town-square",
        "*bold* _italic_ ~~strike~~ `code` ![image](example.com) :tada:",
        "one\n# two\n> three &lt;b&gt;",
    ],
)
def test_user_text_is_neither_mention_nor_markup(text):
    record = build_record(text, top_links=[f"https://example.com/{text}", "javascript:alert(1)"])
    message = json.loads(build_payload(record, "key", "https://example.org/"))["text"]
    title_line, _, link_line = message.split("\n")
    # Slack's control characters are &, < and >. It decodes only these three entities.
    assert not re.search(r"[<>@*~`|]|&(?!amp;|lt;|gt;)", title_line + link_line)
    assert not re.search(r"example\.com|:tada:|_", title_line)
    assert re.findall(r"<(\w+)", MarkdownIt().enable("strikethrough").render(message)) == ["p"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, True),
        ({"min_size": 14}, True),
        ({"min_size": 15, "match": ("flood",)}, False),
        ({"match": ("election", "PIER flood")}, True),
        ({"match": ("pier fire",)}, False),
        ({"match": ("our",)}, False),
        ({"match": ("封闭",)}, True),
    ],
)
def test_filters(filters, expected):
    assert matches_filters(build_record(), NotifySettings(**filters)) is expected
