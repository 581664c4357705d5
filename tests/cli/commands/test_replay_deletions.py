"""`replay` applies the delete events in its input file."""

import json

import pytest

from stream_trtd.cli.main import main
from tests.clustering.corrections.test_apply_deletions import RUMOUR
from tests.support.command import generate_sample_rows, read_json_lines

ROWS = generate_sample_rows(600)


def _make_commit(number, operation, **extra_fields):
    commit = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": str(number), **extra_fields}
    return {"did": "did:plc:x", "kind": "commit", "commit": commit}


FORMATS = {
    "twitter-v1": (
        lambda n, text, time: {"id_str": str(n), "text": text, "created_at": time},
        lambda n: {"delete": {"status": {"id": n}}},
    ),
    "twitter-v2": (
        lambda n, text, time: {"data": {"id": str(n), "text": text, "created_at": time}},
        lambda n: {"data": {"delete": {"tweet": {"id": str(n)}}}},
    ),
    "bluesky": (
        lambda n, text, time: _make_commit(n, "create", record={"text": text}) | {"time": time},
        lambda n: _make_commit(n, "delete"),
    ),
    "mastodon": (
        lambda n, text, time: {"id": str(n), "uri": f"tag:{n}", "content": text, "created_at": time},
        lambda n: {"event": "delete", "payload": str(n)},
    ),
}
REPOSTS = {
    "twitter-v1": lambda n, text: {"retweeted_status": {"id_str": str(n), "text": text}},
    "mastodon": lambda n, text: {"reblog": {"id": str(n), "content": text}},
}


def make_posts(format_name):
    texts = RUMOUR + [row["text"] for row in ROWS[4:]]
    return [
        FORMATS[format_name][0](post_id, *post)
        for post_id, post in enumerate(zip(texts, (row["time"] for row in ROWS), strict=True), 1)
    ]


def is_quoted_in_report(directory, format_name, records):
    (directory / "in").write_text("".join(json.dumps(record) + "\n" for record in records))
    outputs = ["--output", directory / "out", "--report", directory / "report.html", "--batch-size", 100]
    assert main(list(map(str, ["replay", directory / "in", "--format", format_name, *outputs]))) == 0
    assert len(read_json_lines((directory / "out").read_bytes())) == len(ROWS)
    return "quillon" in (directory / "report.html").read_text().lower()


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("index", "direction"), [(50, 1), (100, 1), (600, 1), (350, -1), (0, -1)])
def test_report_omits_deleted_posts(tmp_path, name, index, direction):
    records = make_posts(name)
    records[index:index] = map(FORMATS[name][1], (1, 2, 3, 4))
    assert not is_quoted_in_report(tmp_path, name, records[::direction])


def test_report_quotes_undeleted_posts(tmp_path):
    assert is_quoted_in_report(tmp_path, "bluesky", [*make_posts("bluesky"), FORMATS["bluesky"][1](77)])


@pytest.mark.parametrize("name", REPOSTS)
def test_deleting_original_removes_reposts(tmp_path, name):
    records = make_posts(name)
    for index, text in enumerate(RUMOUR):
        records[index] |= REPOSTS[name](9000 + index, text)
    assert not is_quoted_in_report(tmp_path, name, [*records, *map(FORMATS[name][1], range(9000, 9004))])


def make_account_posts(format_name):
    """Return posts of which the account "5" wrote the first ones, with the texts of RUMOUR."""
    posts = make_posts(format_name)
    for post in posts[: len(RUMOUR)]:
        post.get("data", post).update(did="5", author_id="5", user={"id": 5})
    return posts


def make_account_event(is_active):
    return {"did": "5", "kind": "account", "account": {"active": is_active}}


ACCOUNT_DELETIONS = {
    "twitter-v1": {"user_suspend": {"id": 5}},
    "twitter-v2": {"data": {"user_protect": {"user": {"id": "5"}}}},
    "bluesky": make_account_event(is_active=False),
}


@pytest.mark.parametrize("name", ACCOUNT_DELETIONS)
@pytest.mark.parametrize("index", [0, 50, 600])
def test_report_omits_posts_of_deleted_account(tmp_path, name, index):
    records = make_account_posts(name)
    records.insert(index, ACCOUNT_DELETIONS[name])
    assert not is_quoted_in_report(tmp_path, name, records)


@pytest.mark.parametrize("field", ["retweeted_status", "quoted_status"])
@pytest.mark.parametrize(
    "deletion", [ACCOUNT_DELETIONS["twitter-v1"], {"drop": {"status": {"id": 9000}}}, {"limit": {}}]
)
def test_deletion_removes_reposts_and_quotes(tmp_path, field, deletion):
    records = make_posts("twitter-v1")
    for index, text in enumerate(RUMOUR):
        records[index] |= {"text": "Wow", field: {"id": 9000, "text": text, "user": {"id": 5}}}
    assert is_quoted_in_report(tmp_path, "twitter-v1", [*records, deletion]) == ("limit" in deletion)


@pytest.mark.parametrize(("index", "is_quoted"), [(0, True), (50, False), (200, False)])
def test_reactivation_admits_only_later_posts(tmp_path, index, is_quoted):
    records = make_account_posts("bluesky")
    records[index:index] = make_account_event(is_active=False), make_account_event(is_active=True)
    assert is_quoted_in_report(tmp_path, "bluesky", records) == is_quoted
