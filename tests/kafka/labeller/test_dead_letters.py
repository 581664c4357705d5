from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.decoding.outcomes import DecodeFailure
from stream_trtd.kafka.clients.interface import ConsumerRecords, Partition
from stream_trtd.kafka.labeller.dead_letters import build_dead_letter

MAX_BYTES = 2000
SIZES = st.integers(0, 3000)


@given(SIZES, SIZES, SIZES)
def test_dead_letter_fits_limit_and_marks_truncation(key_size, value_size, header_size):
    record = (b"k" * key_size, b"v" * value_size, [("trace", b"h" * header_size)])
    records = ConsumerRecords(
        Partition("input", 3), 0, [17], [0], [record[0]], [record[1]], lambda _: record[2]
    )

    letter = build_dead_letter(records, DecodeFailure(0, "invalid_json", "a cause"), MAX_BYTES)

    headers = dict(letter.headers)
    assert len(letter.key) + len(letter.value) + sum(len(n) + len(v) for n, v in letter.headers) <= MAX_BYTES
    assert (headers["stream-trtd.partition"], headers["stream-trtd.offset"]) == (b"3", b"17")
    if "stream-trtd.truncated-from" in headers:
        assert key_size + value_size + header_size > MAX_BYTES - 300
    else:
        assert (letter.key, letter.value, letter.headers[:1]) == record
