import json

import pytest

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.timestamps import NO_TIME
from stream_trtd.settings.input import InputSettings
from tests.support.payloads import PAYLOAD_BUILDERS

ROW = {"id": "1", "text": "hello", "time": "2011-04-03T23:48:36Z"}


def decode_record(name, record):
    return Decoder(InputSettings(format=name)).decode([json.dumps(record).encode()])


def make_commit(operation, collection, **record):
    details = {"operation": operation, "collection": collection, "rkey": "r", "record": record}
    return {"did": "did:plc:x", "time_us": 1, "kind": "commit", "commit": details}


def make_frame(kind, **fields):
    return {
        "$type": "message",
        "payload": {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", **fields},
    }


@pytest.mark.parametrize("name", PAYLOAD_BUILDERS)
def test_each_format_extracts_text_id_and_time(name):
    messages = decode_record(name, PAYLOAD_BUILDERS[name](ROW)).messages
    assert messages.texts == ["hello"]
    assert messages.ids == ["at://did:plc:one/app.bsky.feed.post/1" if name == "bluesky" else "1"]
    assert messages.times.tolist() == [1301874516000]


@pytest.mark.parametrize(
    ("name", "record", "text"),
    [
        ("twitter-v1", {"text": "short"}, "short"),
        ("twitter-v1", {"text": "", "extended_tweet": None}, ""),
        ("twitter-v1", {"text": "short", "full_text": "full"}, "full"),
        ("twitter-v1", {"full_text": "full", "extended_tweet": {"full_text": "long"}}, "long"),
        ("twitter-v1", {"full_text": "RT cut", "retweeted_status": {"text": "whole"}}, "whole"),
        ("twitter-v1", {"text": "mine", "quoted_status": {"text": "theirs"}}, "mine\ntheirs"),
        ("twitter-v2", {"data": {"text": "cut", "note_tweet": {"text": "long"}}}, "long"),
        (
            "twitter-v2",
            {
                "data": {"text": "mine", "referenced_tweets": [{"type": "quoted", "id": "2"}]},
                "includes": {"tweets": [{"id": "2", "text": "theirs"}]},
            },
            "mine\ntheirs",
        ),
        (
            "twitter-v2",
            {
                "data": {"text": "RT cut", "referenced_tweets": [{"type": "retweeted", "id": "2"}]},
                "errors": [],
            },
            "RT cut",
        ),
        ("mastodon", {"content": "", "reblog": {"content": "<p>boosted</p>"}}, "boosted"),
        ("mastodon", {"content": "<p>one<br />two</p><p>three</p>"}, "one two  three"),
        ("mastodon", {"content": '<a href="x">#<span>tag</span></a> &lt;b&gt; &amp;'}, "#tag <b> &"),
        (
            "mastodon",
            {"content": '<a><span class="invisible">https://</span><span>a.org/b</span><span>c</span></a>'},
            "https://a.org/bc",
        ),
        ("mastodon", {"event": "update", "payload": json.dumps({"content": "<p>live</p>"})}, "live"),
        ("twitter-v1", {"tweet": {"id_str": "1", "full_text": "archived"}}, "archived"),
        ("twitter-v2", {"data": [{"text": "alone", "withheld": {}}], "meta": {"result_count": 1}}, "alone"),
        (
            "twitter-v2",
            {"text": "RT cut", "referenced_tweets": [{"type": "retweeted", "id": "2", "text": "flat"}]},
            "flat",
        ),
        (
            "mastodon",
            {"spoiler_text": "Fire <3", "content": "<p>out</p>", "visibility": "public"},
            "Fire <3\nout",
        ),
        (
            "mastodon",
            {"content": ":blob_cat::fox2: at 10:30:15 std::vec::new :wave:"},
            "at 10:30:15 std::vec::new",
        ),
    ],
)
def test_selects_untruncated_text(name, record, text):
    messages = decode_record(name, record).messages
    assert messages.texts == [text]
    assert messages.times.tolist() == [NO_TIME]


@pytest.mark.parametrize(
    ("name", "record", "reason"),
    [
        ("twitter-v1", {"delete": {"status": {"id_str": "1"}}}, "delete"),
        ("twitter-v1", {"limit": {"track": 12}}, "limit"),
        ("twitter-v1", {"scrub_geo": {}}, "notice"),
        ("twitter-v2", {"errors": [{"title": "operational-disconnect"}]}, "notice"),
        ("twitter-v2", {"data": {"delete": {"tweet": {"id": "1"}}}}, "delete"),
        ("bluesky", make_commit("create", "app.bsky.feed.like"), "like"),
        ("bluesky", make_commit("create", "org.example.note", text={"any": "shape"}), "not_a_post"),
        ("bluesky", make_commit("delete", "app.bsky.feed.post"), "delete"),
        ("bluesky", make_commit("update", "app.bsky.feed.post", text="edited"), "edit"),
        ("bluesky", {"did": "did:plc:x", "kind": "identity", "identity": {}}, "notice"),
        ("mastodon", {"event": "delete", "payload": "103"}, "delete"),
        ("mastodon", {"content": "secret", "visibility": "private"}, "private"),
        ("mastodon", {"content": "quiet", "visibility": "unlisted"}, "private"),
        ("mastodon", {"reblog": {"content": "quiet", "visibility": "unlisted"}}, "private"),
        (
            "mastodon",
            {"event": "update", "payload": '{"content": "secret", "visibility": "direct"}'},
            "private",
        ),
        (
            "mastodon",
            {"visibility": "public", "reblog": {"content": "secret", "visibility": "private"}},
            "private",
        ),
        ("twitter-v2", {"meta": {"result_count": 0}}, "notice"),
        ("twitter-v2", {"data": []}, "notice"),
        ("twitter-v2", {"data": {"withheld": {"tweet": {"id": "1"}}}}, "delete"),
        ("twitter-v2", {"data": {"scrub_geo": {"up_to_tweet_id": "1"}}}, "notice"),
        ("twitter-v2", {"data": {"tweet_edit": {}}}, "edit"),
        (
            "twitter-v2",
            {"title": "ConnectionException", "detail": "Too many", "type": "about:blank"},
            "notice",
        ),
        ("bluesky", make_frame("info", name="OutdatedCursor"), "notice"),
        ("bluesky", make_frame("account", did="did:plc:x", account={}), "notice"),
        ("bluesky", {"$type": "error", "error": "ConsumerTooSlow"}, "notice"),
    ],
)
def test_skips_non_post_records(name, record, reason):
    assert [skip.reason for skip in decode_record(name, record).skips] == [reason]


@pytest.mark.parametrize(
    ("name", "other_name"), [(a, b) for a in PAYLOAD_BUILDERS for b in PAYLOAD_BUILDERS if a != b]
)
def test_record_in_other_format_fails_instead_of_skipping(name, other_name):
    assert len(decode_record(name, PAYLOAD_BUILDERS[other_name](ROW)).failures) == 1


POST = {"did": "did:plc:x", "collection": "app.bsky.feed.post", "rkey": "r", "time": ROW["time"]}
MASTODON_STATUS = {"id": "103", "uri": "https://example.org/103", "content": "hello"}


def test_framed_and_unframed_jetstream_events_decode_identically():
    frame = make_frame("commit", operation="create", record={"text": "hello"}, **POST)
    for record in (frame, frame["payload"]):
        messages = decode_record("bluesky", record).messages
        assert (messages.ids, messages.texts) == (["at://did:plc:x/app.bsky.feed.post/r"], ["hello"])
        assert messages.times.tolist() == [1301874516000]


@pytest.mark.parametrize(
    ("name", "post", "deletion"),
    [
        ("twitter-v1", {"id": 7, "text": "a"}, {"delete": {"status": {"id": 7.0, "id_str": "7"}}}),
        ("twitter-v1", {"id_str": "7", "text": "a"}, {"delete": {"status": {"id": 7}}}),
        ("twitter-v2", {"data": {"id": "7", "text": "a"}}, {"data": {"delete": {"tweet": {"id": "7"}}}}),
        ("twitter-v2", {"id": "7", "text": "a"}, {"id": "7", "action": "delete", "reason": "deleted"}),
        (
            "bluesky",
            make_commit("create", POST["collection"], text="a"),
            make_commit("delete", POST["collection"]),
        ),
        (
            "bluesky",
            make_commit("create", POST["collection"], text="a"),
            make_frame("commit", operation="delete", **POST),
        ),
        ("mastodon", MASTODON_STATUS, {"event": "delete", "payload": "103"}),
    ],
)
def test_deleted_id_matches_message_deletion_id(name, post, deletion):
    messages = Messages.concatenate([decode_record(name, post).messages[:1]])
    deletions = [record.deletion for record in decode_record(name, deletion).deletions]
    assert [item.id for item in deletions if not item.is_account] == messages.deletion_ids


def test_deleted_like_and_tombstone_have_no_deleted_id():
    values = [json.dumps(make_commit("delete", "app.bsky.feed.like")).encode(), None]
    decoded = Decoder(InputSettings(format="bluesky")).decode(values)
    assert (decoded.skips, decoded.deletions) == ([(0, "delete"), (1, "tombstone")], [])


def test_rejects_page_with_multiple_tweets():
    [failure] = decode_record("twitter-v2", {"data": [{"text": "a"}, {"text": "b"}]}).failures
    assert (failure.reason, "page of 2 tweets" in failure.cause) == ("many_posts", True)


@pytest.mark.parametrize(
    "split_event", [lambda event: [event], lambda event: event.split("\n")], ids=["whole", "lines"]
)
def test_decodes_server_sent_events(split_event):
    events = [
        ":thump",
        f"event: update\ndata: {json.dumps(MASTODON_STATUS)}",
        f"event: status.update\ndata: {json.dumps(MASTODON_STATUS | {'edited_at': ROW['time']})}",
        'event: announcement\ndata: {"id": "1", "content": "Downtime"}',
        "event: filters_changed\ndata: undefined",
        "event: delete\ndata: 103",
    ]
    values = [fragment.encode() for event in events for fragment in split_event(event)]
    decoded = Decoder(InputSettings(format="mastodon", copy_fields=("payload.id",))).decode(values)
    assert (decoded.messages.texts, decoded.messages.copies) == (["hello"], [{"payload.id": "103"}])
    assert [skip.reason for skip in decoded.skips if skip.reason != "notice"] == ["edit", "delete"]
    assert [record.deletion.id for record in decoded.deletions] == ["103"]
    assert not decoded.failures
