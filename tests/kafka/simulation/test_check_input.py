"""`check` decodes a sample of each input topic."""

import json


def write_bluesky_posts(memory, count):
    commit = {
        "operation": "create",
        "collection": "app.bsky.feed.post",
        "record": {"text": "a private remark"},
    }
    events = (
        {"did": "did:plc:a", "time_us": 10**15, "kind": "commit", "commit": commit | {"rkey": f"r{number}"}}
        for number in range(count)
    )
    memory.kafka.write_records("in", [(None, json.dumps(event).encode()) for event in events], partition=1)


def test_wrong_format_fails_with_advice_that_passes(memory):
    write_bluesky_posts(memory.create_input(2), 200)

    result = memory.run_check()["records of in"]

    assert result.startswith("FAIL")
    assert result.endswith("Try --format bluesky")
    assert "private remark" not in result
    assert memory.run_check(format="bluesky")["records of in"].startswith("ok: a sample has 50 messages")
    assert not memory.kafka.groups[memory.group].offsets


def test_empty_topic_and_partial_failures_are_notes(memory):
    assert memory.create_input().run_check()["records of in"].startswith("note: none yet")
    memory.kafka.write_records("in", [(None, b"not json")] * 100)

    assert memory.produce_messages(20).run_check()["records of in"] == (
        "note: a sample has 20 messages, 0 skipped records and 30 dead letters as json"
    )
