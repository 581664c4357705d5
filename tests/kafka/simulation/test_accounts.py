"""Account deletions, filters and author hashes in the daemon."""

import json

from tests.cli.commands.test_replay_deletions import make_account_event, make_account_posts
from tests.clustering.corrections.test_apply_deletions import RUMOUR

SETTINGS = {"format": "bluesky", "languages": ("und",)}


def produce_records(memory, records):
    memory.kafka.write_records("in", [(None, json.dumps(record).encode()) for record in records])
    memory.wait_until_drained()


def get_window_size(memory):
    return memory.read_summary()["window"]["messages"]


def test_account_deletion_and_reactivation_survive_restarts(memory):
    posts = make_account_posts("bluesky")
    instance = memory.create_input(2).start_instance(**SETTINGS)
    produce_records(memory, posts[:100])
    author_key = memory.read_summary()["author_key"]
    assert author_key
    # Each step has 20 other posts, so that its batch is not deferred. The account wrote `posts[:4]`.
    steps = [
        ([make_account_event(is_active=False), *posts[100:120]], 116),
        ([posts[0], *posts[120:140]], 136),
        ([make_account_event(is_active=True)], 136),
        ([posts[1], *posts[140:160]], 157),
    ]
    for records, expected_size in steps:
        instance.stop()
        instance = memory.start_instance(**SETTINGS)
        produce_records(memory, records)
        assert (get_window_size(memory), memory.read_summary()["author_key"]) == (expected_size, author_key)


def test_filtered_records_are_counted_and_committed(memory):
    posts = make_account_posts("bluesky")[:20]
    instance = memory.create_input().start_instance(**SETTINGS, exclude_authors=("5",))
    produce_records(memory, posts)
    assert [label["offset"] for label in memory.read_labels()] == list(range(len(RUMOUR), 20))
    assert instance.get_metric("messages_total", reason="filtered") == len(RUMOUR)
