import random

import pytest
import zstandard

from stream_trtd.errors import StateError
from stream_trtd.kafka.store.chunked_table import ChunkedTable, ChunkedTableWriter
from stream_trtd.kafka.store.patch_chains import MAX_PATCH_AGE_SECONDS, PatchReader, PatchWriter
from stream_trtd.serialization.codec import compress_bytes
from stream_trtd.serialization.patches import FrameCodec

NAMES = "abcdef"
CONTENT = random.Random(0).randbytes(1000)


class PatchedTopic:
    """A writer, and a follower that reads each of its records."""

    def __init__(self):
        self.table = ChunkedTable()
        self.follower = PatchReader(self.table, FrameCodec())
        self.restart_writer()

    def restart_writer(self):
        self._writer = PatchWriter(FrameCodec(), self.restore_values(), self.table)
        self._table_writer = ChunkedTableWriter("", self.table.get_chunk_counts())

    def restore_values(self):
        return PatchReader(self.table, FrameCodec()).get_values(NAMES)

    def write_contents(self, contents, now=0, rebase=False):
        values = {name: content and compress_bytes(content) for name, content in contents.items()}
        stored_changes = self._writer.encode_changes(values, now, rebase=rebase)
        self._table_writer.write_changes(self, stored_changes)
        return stored_changes

    def send(self, topic, keys, records):
        for key, record in zip(keys, records, strict=True):
            self.follower.invalidate_value(self.table.apply_record(key, record))

    def contains_bytes(self, content):
        return any(content in self.table.get_value(name) for name in self.table)


@pytest.mark.parametrize("seed", range(5))
def test_follower_and_restarted_writer_decode_every_change(seed):
    rng, topic, contents = random.Random(seed), PatchedTopic(), {}
    for commit_index in range(200):
        changes = {
            name: None if rng.random() < 0.1 else (contents.get(name) or b"")[-300:] + rng.randbytes(20)
            for name in rng.sample(NAMES, rng.randrange(4))
        }
        topic.write_contents(changes, 10 * commit_index, rebase=rng.random() < 0.05)
        contents |= changes
        expected = {name: compress_bytes(content) for name, content in contents.items() if content}
        assert topic.restore_values() == expected
        if rng.random() < 0.5:
            assert topic.follower.get_values(NAMES) == expected
        if rng.random() < 0.05:
            topic.restart_writer()


def test_small_change_to_large_value_is_stored_as_small_patch():
    content, topic = random.Random(0).randbytes(500_000), PatchedTopic()
    topic.write_contents({"a": content})
    assert topic.write_contents({"a": content}) == {}
    [patch] = topic.write_contents({"a": content[:999] + b"new" + content[999:]}).values()
    assert len(patch) < 1000


@pytest.mark.parametrize("cause", ["rebase", "age", "size", "restart"])
def test_earlier_content_is_removed(cause):
    topic, rng = PatchedTopic(), random.Random(1)
    for content in (CONTENT + b"quorlin", CONTENT):
        topic.write_contents({"a": content})
    assert topic.contains_bytes(b"quorlin")
    if cause == "restart":
        topic.restart_writer()
    for _ in range(6 if cause == "size" else 1):
        changes = {"a": rng.randbytes(1000)} if cause in ("rebase", "size") else {}
        topic.write_contents(changes, MAX_PATCH_AGE_SECONDS * (cause == "age"), rebase=cause == "rebase")
    assert not topic.contains_bytes(b"quorlin")
    assert list(topic.table) == ["a"]


def test_corrupt_patch_is_an_error_until_next_rebase():
    topic = PatchedTopic()
    for content in (CONTENT, CONTENT[::-1]):
        topic.write_contents({"a": content})
    ChunkedTableWriter("", {}).write_changes(topic, {"a+0": b"junk"})
    with pytest.raises(StateError, match="damaged"):
        topic.follower.get_value("a")
    topic.write_contents({}, MAX_PATCH_AGE_SECONDS)
    assert zstandard.decompress(topic.follower.get_value("a")) == CONTENT[::-1]
