import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.kafka.clients.interface import ConsumerRecords, Partition
from stream_trtd.kafka.labeller.input_buffer import (
    MAX_BATCH_CHARACTERS,
    MAX_BYTES,
    InputBuffer,
    get_ordering_timestamps,
)
from stream_trtd.kafka.labeller.slices import DecodedChunk
from stream_trtd.settings.clustering import BatchSettings
from stream_trtd.settings.input import InputSettings
from stream_trtd.text.tokenization.pretokenizer import MAX_CHARACTERS

START = 1_700_000_000
A, B = PARTITIONS = Partition("one", 0), Partition("other", 0)
NO_LAG = {A: 0, B: 0}


def make_chunk(partition, seconds, first_offset=0):
    """Build a chunk. An integer entry is a message at that second; any other is a raw record value."""
    values = [
        json.dumps({"text": "a", "time": START + entry}).encode() if isinstance(entry, int) else entry
        for entry in seconds
    ]
    offsets = list(range(first_offset, first_offset + len(values)))
    records = ConsumerRecords(
        partition, 0, offsets, [0] * len(values), [None] * len(values), values, lambda _: ()
    )
    return DecodedChunk(records, Decoder(InputSettings()).decode(values))


def make_buffer(*chunks, batch_size=500):
    buffer = InputBuffer(PARTITIONS, BatchSettings(batch_size), max_wait=0.25)
    for decoded_chunk in chunks:
        buffer.add_chunk(decoded_chunk, now=1)
    return buffer


def get_batch_seconds(selection):
    return sorted(
        int(time) // 1000 - START for record_slice in selection.slices for time in record_slice.messages.times
    )


def test_uneven_partitions_are_interleaved_by_time():
    buffer = make_buffer(make_chunk(A, [s for s in range(2000) if s % 10]), make_chunk(B, range(0, 2000, 10)))
    for start in range(0, 2000, 500):
        assert get_batch_seconds(buffer.take_batch(NO_LAG, now=1)) == list(range(start, start + 500))


def test_waits_for_lagging_partition_until_timeout():
    buffer, lags = make_buffer(make_chunk(A, range(1000))), {A: 0, B: 5000}
    assert buffer.take_batch(lags, now=2) is None
    assert get_batch_seconds(buffer.take_batch(lags, now=4)) == list(range(500))


def test_a_small_batch_closes_after_max_wait():
    buffer = make_buffer(make_chunk(A, range(3)))
    assert buffer.take_batch(NO_LAG, now=1.2) is None
    assert get_batch_seconds(buffer.take_batch(NO_LAG, now=1.3)) == [0, 1, 2]
    assert buffer.deadline is None


def test_high_rate_stream_batches_span_one_second():
    buffer = make_buffer(
        *(make_chunk(partition, [n // 2000 for n in range(8000)]) for partition in PARTITIONS)
    )
    assert get_batch_seconds(buffer.take_batch(NO_LAG, now=1)) == [0] * 4000


def test_clips_outlier_timestamps():
    times = np.arange(1000) * 1000
    times[0], times[500] = 10**15, -(10**15)
    assert np.abs(get_ordering_timestamps(times) - np.arange(1000) * 1000).max() <= 1000


def test_pauses_partition_over_byte_limit_until_drained():
    buffer = make_buffer(make_chunk(A, [bytes(MAX_BYTES // 2)]), make_chunk(B, range(5)))
    assert buffer.get_full_partitions() == {A}
    buffer.take_batch(NO_LAG, now=2)
    assert buffer.get_full_partitions() == set()


def test_overfull_buffer_pauses_all_partitions_and_returns_batches():
    partitions = [Partition("wide", number) for number in range(100)]
    buffer = InputBuffer(partitions, BatchSettings(), max_wait=0.25)
    for partition in partitions[:2]:
        buffer.add_chunk(make_chunk(partition, [bytes(MAX_BYTES), 1]), now=1)
    assert buffer.get_full_partitions() == set(partitions)
    assert len(buffer.take_batch(dict.fromkeys(partitions, 5000), now=2).slices) == 2


def test_limits_batch_by_character_count():
    long_record = json.dumps({"text": "a" * 2 * MAX_CHARACTERS, "time": START}).encode()
    buffer = make_buffer(make_chunk(A, [long_record] * 1500), batch_size=2000)
    assert (
        sum(map(len, buffer.take_batch(NO_LAG, now=2).slices)) == MAX_BATCH_CHARACTERS // MAX_CHARACTERS + 1
    )


RECORDS = st.lists(st.integers(0, 10**9) | st.sampled_from([None, b"bad"]), min_size=1, max_size=12)


@given(st.lists(st.tuples(st.sampled_from(PARTITIONS), RECORDS), max_size=8), st.integers(1, 6))
def test_every_record_is_in_one_batch_in_order(polls, batch_size):
    buffer, ends = make_buffer(batch_size=batch_size), {A: 0, B: 0}
    for partition, seconds in polls:
        buffer.add_chunk(make_chunk(partition, seconds, ends[partition]), now=0.5)
        ends[partition] += len(seconds)

    next_offsets, now = {A: 0, B: 0}, 1
    while selection := buffer.take_batch(NO_LAG, now := now + 1):
        assert sum(map(len, selection.slices)) <= batch_size
        for record_slice in selection.slices:
            non_message_offsets = [
                record_slice.chunk.records.offsets[outcome.row]
                for outcome in (*record_slice.failures, *record_slice.skips)
            ]
            assert sorted([*record_slice.offsets, *non_message_offsets]) == list(
                range(next_offsets[record_slice.partition], record_slice.next_offset)
            )
            next_offsets[record_slice.partition] = record_slice.next_offset

    assert next_offsets == ends
    assert buffer.count_buffered_records() == {A: 0, B: 0}
