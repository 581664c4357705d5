"""Authors, languages, link cards, quotes, edits and account events in each format."""

import json

import pytest

from stream_trtd.decoding.formats.twitter_v2 import split_page
from stream_trtd.decoding.messages import Deletion
from tests.decoding.test_filters import decode_records
from tests.decoding.test_formats import decode_record, make_commit, make_frame

LINK = "https://news.example/dam"
TRACKED_LINK = f"{LINK}?utm_source=app"
CARD = {"external": {"uri": TRACKED_LINK, "title": "Dam bursts", "description": "Subscribe"}}
QUOTED_URI = "at://did:plc:q/app.bsky.feed.post/7"
QUOTE_FALLBACK = '<p class="quote-inline">RE: <a href="https://m.example/7"><span>m.example/7</span></a></p>'


def make_post(**record):
    return make_commit("create", "app.bsky.feed.post", **record)


def make_v2_quote(name, **author):
    return {
        "data": {"id": "8", "text": "Wow", f"referenced_{name}s": [{"type": "quoted", "id": "7"}]},
        "includes": {
            f"{name}s": [
                {"id": "7", "author_id": "70", "text": "Dam", f"note_{name}": {"text": "Dam bursts"}}
            ],
            "users": [{"id": "70", **author}],
        },
    }


def make_v1_quote(**author):
    return {"text": "Wow", "quoted_status": {"id": 7, "text": "Dam bursts", "user": {"id": 70, **author}}}


def make_mastodon_quote(state="accepted", **fields):
    quoted = {"id": "7", "content": "<p>Dam bursts</p>", "account": {"id": "70"}, **fields}
    return {"content": f"{QUOTE_FALLBACK}<p>Wow</p>", "quote": {"state": state, "quoted_status": quoted}}


@pytest.mark.parametrize(
    ("name", "record", "author"),
    [
        ("twitter-v1", {"text": "a", "lang": "de", "user": {"id": 5.0, "id_str": "5"}}, "5"),
        ("twitter-v2", {"data": {"text": "a", "lang": "de", "author_id": "5"}}, "5"),
        ("twitter-v2", {"text": "a", "lang": "de", "author": {"id": "5"}}, "5"),
        ("bluesky", make_post(text="a", langs=["de", "en"]), "did:plc:x"),
        ("mastodon", {"content": "a", "language": "de", "account": {"id": "5", "url": "u"}}, "u"),
    ],
)
def test_each_format_has_author_and_language(name, record, author):
    messages = decode_record(name, record).messages
    assert (messages.authors, messages.languages) == ([author], ["de"])


def test_json_format_reads_author_and_language_only_from_configured_fields():
    records = [{"text": "a", "by": 5, "author": {}, "language": 1}, {"text": "b"}, {"text": "c", "by": []}]
    decoded = decode_records(records, author_field="by")
    assert (decoded.messages.authors, decoded.messages.languages) == (["5", ""], None)
    assert [failure[:2] for failure in decoded.failures] == [(2, "wrong_type")]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("bluesky", make_post(text="Wow", embed=CARD)),
        ("bluesky", make_post(text="Wow", embed={"media": CARD})),
        ("mastodon", {"content": "Wow", "card": {"url": TRACKED_LINK, "title": "Dam bursts"}}),
        (
            "twitter-v1",
            {
                "text": "Wow",
                "entities": {"urls": [{"unwound": {"url": TRACKED_LINK, "title": "Dam bursts"}}]},
            },
        ),
        (
            "twitter-v2",
            {"text": "Wow", "entities": {"urls": [{"unwound_url": TRACKED_LINK, "title": "Dam bursts"}]}},
        ),
    ],
)
def test_link_card_adds_title_and_link(name, record):
    messages = decode_record(name, record).messages
    assert (messages.texts, messages.links) == (["Wow\nDam bursts"], [(LINK,)])


ENTITIES = {"urls": [{"url": "https://t.co/a", "expanded_url": TRACKED_LINK}]}


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("json", {"text": f"see {TRACKED_LINK}."}),
        (
            "twitter-v1",
            {"text": "cut", "extended_tweet": {"full_text": "https://t.co/a", "entities": ENTITIES}},
        ),
        ("twitter-v2", {"text": "cut", "note_post": {"text": "https://t.co/a", "entities": ENTITIES}}),
        (
            "bluesky",
            make_post(text="news.exa...", facets=[{"features": [{"tag": "a"}, {"uri": TRACKED_LINK}]}]),
        ),
        (
            "mastodon",
            {"content": f'<a href="https://m.example/@a" class="u-url mention">a</a> <a href="{LINK}">b</a>'},
        ),
    ],
)
def test_links_are_expanded(name, record):
    assert decode_record(name, record).messages.links == [(LINK,)]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("twitter-v1", make_v1_quote()),
        ("twitter-v2", make_v2_quote("tweet")),
        ("twitter-v2", make_v2_quote("post")),
        ("mastodon", make_mastodon_quote()),
    ],
)
def test_quote_adds_text_and_deletion_keys(name, record):
    messages = decode_record(name, record).messages
    assert (messages.texts, messages.quoted_ids, messages.quoted_authors) == (
        ["Wow\nDam bursts"],
        ["7"],
        ["70"],
    )


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("twitter-v1", make_v1_quote(protected=True)),
        ("twitter-v2", make_v2_quote("post", protected=True)),
        ("twitter-v2", {"data": make_v2_quote("post")["data"]}),
        ("mastodon", make_mastodon_quote(visibility="unlisted")),
        ("mastodon", make_mastodon_quote(state="revoked")),
    ],
)
def test_private_or_deleted_quote_is_omitted(name, record):
    messages = decode_record(name, record).messages
    assert (messages.texts, messages.quoted_ids, messages.links) == (["Wow"], [""], [()])


@pytest.mark.parametrize("reference", [{"uri": QUOTED_URI}, {"record": {"uri": QUOTED_URI}}])
def test_bluesky_quote_is_a_link(reference):
    messages = decode_record("bluesky", make_post(text="Wow", embed={"record": reference})).messages
    assert messages.links == [("https://bsky.app/profile/did:plc:q/post/7",)]


def test_bluesky_post_with_malformed_fields_keeps_text():
    assert decode_record("bluesky", make_post(text="a", langs="en", embed=[1])).messages.texts == ["a"]


def test_bluesky_post_created_long_before_event_is_old():
    creation_times = ["2019-01-01T00:00:00Z", "2027-01-07T11:59:00Z", "invalid", None]
    records = [
        make_post(text="a", createdAt=time) | {"time": "2027-01-07T12:00:00Z"} for time in creation_times
    ]
    assert decode_records(records, format="bluesky").messages.is_old.tolist() == [True, False, False, False]


@pytest.mark.parametrize("name", ["tweet", "post"])
def test_page_keeps_referenced_tweets_and_their_authors(name):
    page = make_v2_quote(name, protected=True)
    repost = {"id": "9", "text": "RT cut", f"referenced_{name}s": [{"type": "retweeted", "id": "7"}]}
    values = split_page(json.dumps(page | {"data": [page["data"], repost]}).encode())
    messages = decode_records(map(json.loads, values), format="twitter-v2").messages
    assert messages.texts == ["Wow", "Dam bursts"]
    assert (messages.original_ids, messages.original_authors) == (["", "7"], ["", "70"])


@pytest.mark.parametrize(
    ("name", "history"),
    [
        ("twitter-v1", {"edit_history": {"edit_tweet_ids": ["1", "2", "3"]}}),
        ("twitter-v2", {"edit_history_tweet_ids": ["1", "2", "3"]}),
        ("twitter-v2", {"edit_history_post_ids": ["1", "2", "3"]}),
    ],
)
def test_edited_tweet_deletes_only_earlier_versions(name, history):
    decoded = decode_record(name, {"id": "2", "text": "a", **history})
    assert (decoded.messages.ids, decoded.deletions) == (["2"], [(0, Deletion("1"))])


ACCOUNT, REACTIVATION = Deletion("5", is_account=True), Deletion("5", is_account=True, is_reversal=True)


@pytest.mark.parametrize(
    ("name", "record", "deletion"),
    [
        (
            "bluesky",
            make_frame("account", did="5", account={"active": False, "status": "takendown"}),
            ACCOUNT,
        ),
        ("bluesky", {"did": "5", "kind": "account", "account": {"active": False}}, ACCOUNT),
        ("bluesky", make_frame("account", did="5", account={"active": True}), REACTIVATION),
        *(
            ("twitter-v2", {"data": {f"user_{event}": {"user": {"id": "5"}}}}, ACCOUNT)
            for event in ("delete", "protect", "suspend", "withheld")
        ),
        *(
            ("twitter-v2", {"data": {f"user_{event}": {"user": {"id": "5"}}}}, REACTIVATION)
            for event in ("undelete", "unprotect", "unsuspend")
        ),
        ("twitter-v2", {"data": {"withheld": {"tweet": {"id": "7", "author_id": "5"}}}}, Deletion("7")),
        ("twitter-v2", {"data": {"drop": {"tweet": {"id": "7"}}}}, Deletion("7")),
        ("twitter-v2", {"data": {"undrop": {"tweet": {"id": "7"}}}}, Deletion("7", is_reversal=True)),
        ("twitter-v1", {"user_delete": {"id": 5}}, ACCOUNT),
        ("twitter-v1", {"user_withheld": {"user": {"id": 5.0, "id_str": "5"}}}, ACCOUNT),
        ("twitter-v1", {"status_withheld": {"id": 7, "user_id": 5}}, Deletion("7")),
    ],
)
def test_compliance_event_becomes_deletion(name, record, deletion):
    decoded = decode_record(name, record)
    assert decoded.deletions == [(0, deletion)]
    assert decoded.skips == [(0, "notice" if deletion.is_reversal else "delete")]
