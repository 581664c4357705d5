import random

import pytest

from stream_trtd.kafka.store.chunked_table import ChunkedTable, ChunkedTableWriter
from stream_trtd.serialization.chunking import (
    CHUNK_BYTES,
    CorruptDataError,
    NewerFormatError,
    ValueChunk,
    join_chunks,
    split_into_chunks,
)


class CompactedTopic(dict):
    def send(self, topic, keys, values):
        self.update(zip(keys, values, strict=True))

    def read_table(self):
        table = ChunkedTable()
        for key, record in self.items():
            table.apply_record(key, record)
        return table


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES])
def test_value_round_trips_through_chunks_under_size_limit(size):
    value = random.Random(size).randbytes(size)
    records = split_into_chunks(value)
    assert max(map(len, records)) < 1_000_000
    assert join_chunks(dict(enumerate(map(ValueChunk.from_record, records)))) == value


def test_detects_flipped_bit_in_body_or_checksum():
    [record] = split_into_chunks(b"some state")
    for index in range(len(record) - len(b"some state") - 4, len(record)):
        corrupt_record = bytearray(record)
        corrupt_record[index] ^= 4
        with pytest.raises(CorruptDataError):
            join_chunks({0: ValueChunk.from_record(bytes(corrupt_record))})


def test_distinguishes_truncated_record_from_newer_format():
    [record] = split_into_chunks(b"some state")
    for length in range(len(record)):
        with pytest.raises(CorruptDataError):
            join_chunks({0: ValueChunk.from_record(record[:length])})
    with pytest.raises(NewerFormatError, match="format 7"):
        ValueChunk.from_record(b"TRTD\x00\x07")


def test_new_writer_deletes_unused_chunks():
    topic = CompactedTopic()
    ChunkedTableWriter("", {}).write_changes(
        topic, {"a/b": bytes(3 * CHUNK_BYTES), "gone": bytes(2 * CHUNK_BYTES)}
    )

    ChunkedTableWriter("", topic.read_table().get_chunk_counts()).write_changes(
        topic, {"a/b": b"short", "gone": None}
    )

    assert [key for key, record in topic.items() if record is not None] == [b"a/b/0"]
    assert list(topic.read_table()) == ["a/b"]
    assert topic.read_table().get_value("a/b") == b"short"


def test_detects_missing_chunk():
    topic = CompactedTopic()
    ChunkedTableWriter("", {}).write_changes(topic, {"value": bytes(3 * CHUNK_BYTES)})
    del topic[b"value/1"]
    with pytest.raises(CorruptDataError, match="missing"):
        topic.read_table().get_value("value")
