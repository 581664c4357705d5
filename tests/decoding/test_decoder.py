import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.decoding.decoder import MAX_ID_LENGTH, Decoder
from stream_trtd.decoding.json_parser import MAX_DEPTH
from stream_trtd.decoding.timestamps import NO_TIME
from stream_trtd.settings.input import InputSettings
from stream_trtd.text.tokenization.tokenizer import MAX_TERMS, Tokenizer
from tests.support.payloads import PAYLOAD_BUILDERS

FORMATS = ["json", "text", *PAYLOAD_BUILDERS]
VALID_RECORD = b'{"id": "7", "text": "fine", "time": 1700000000}'


def decode_values(*values, **settings):
    raw_values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    return Decoder(InputSettings(**settings)).decode(raw_values)


def make_nested_record(depth):
    return b'{"text": "a", "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_dotted_paths_index_objects_and_arrays():
    record = {"post": {"parts": [{"body": "hello"}]}, "meta.id": 4, "meta": {"at": "2024-01-01"}}
    messages = decode_values(
        record, text_field="post.parts.0.body", id_field="meta.id", time_field="meta.at"
    ).messages
    assert (messages.texts, messages.ids, messages.times.tolist()) == (["hello"], ["4"], [1704067200000])


@pytest.mark.parametrize(
    "number", ["0", "-5", "9223372036854775807", "18446744073709551615", "1" * 30, "1.25"]
)
def test_numeric_ids_keep_every_digit(number):
    assert decode_values(b'{"text": "a", "id": %s}' % number.encode()).messages.ids == [number]


def test_missing_id_and_time_default_to_position_and_timestamp():
    values = [None, VALID_RECORD, b'{"text": "a", "id": null, "time": ""}']
    messages = Decoder(InputSettings()).decode(values, lambda row: f"in:0:{row}", [10, 20, 30]).messages
    assert messages.ids == ["7", "in:0:2"]
    assert messages.times.tolist() == [1700000000000, 30]
    assert decode_values({"text": "a"}).messages.times.tolist() == [NO_TIME]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "invalid_json"),
        (b'{"text": "cut', "invalid_json"),
        (b'{"text": "caf\xe9"}', "invalid_utf8"),
        (b"\xff\xfe", "invalid_utf8"),
        (b'{"body": "a"}', "missing_text"),
        (b'{"text": null}', "missing_text"),
        (b'{"text": 5}', "wrong_type"),
        (b'["text"]', "wrong_type"),
        (b'{"text": "a", "id": {}}', "invalid_id"),
        (b'{"text": "a", "id": "%s"}' % (b"x" * (MAX_ID_LENGTH + 1)), "invalid_id"),
        (b'{"text": "a", "time": true}', "invalid_time"),
        (b'{"text": "a", "time": "soon"}', "invalid_time"),
        (b'{"text": "a", "time": "01/02/2024"}', "ambiguous_time"),
        (b'{"text": "%s"}' % (b"a" * 10_000_000), "too_large"),
        (make_nested_record(MAX_DEPTH + 1), "too_deep"),
        (make_nested_record(100_000), "too_deep"),
        (b"[" * 100_000, "too_deep"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_invalid_record_does_not_fail_batch(value, reason):
    decoded = decode_values(VALID_RECORD, value, VALID_RECORD)
    assert [(failure.row, failure.reason) for failure in decoded.failures] == [(1, reason)]
    assert list(decoded.rows) == [0, 2]
    assert decoded.messages.texts == ["fine", "fine"]


def test_depth_limit_ignores_brackets_in_strings_and_siblings():
    assert not decode_values(
        make_nested_record(MAX_DEPTH), {"text": '"[{' * 1000}, {"text": "a", "x": [[]] * 1000}
    ).failures


@pytest.mark.parametrize(
    ("escaped_text", "text"),
    [
        (rb"cut \ud83d", "cut \ufffd"),
        (rb"\udE00 \ud83d\ud83d\ude00", "\ufffd \ufffd😀"),
        (rb"\\ud83d NaN \ud83d...", "\\ud83d NaN \ufffd..."),
    ],
)
def test_replaces_unpaired_surrogates(escaped_text, text):
    assert decode_values(b'{"text": "%s"}' % escaped_text).messages.texts == [text]


def test_accepts_bom_and_nan():
    assert decode_values(
        b"\xef\xbb\xbf" + VALID_RECORD, {"text": "a", "time": float("nan")}
    ).messages.texts == ["fine", "a"]


def test_text_format_does_not_parse_json():
    decoded = decode_values(b'{"not": "json"', b"", None, b"\xff", format="text")
    assert decoded.messages.texts == ['{"not": "json"', ""]
    assert [skip.reason for skip in decoded.skips] == ["tombstone"]
    assert [failure.reason for failure in decoded.failures] == ["invalid_utf8"]


def test_story_labels_are_strings_or_none():
    values = [json.dumps({"text": "a", "y": story}).encode() for story in (" a ", 0, 3.0, None, "")]
    assert Decoder(InputSettings(), "y").decode(values).messages.stories == ["a", "0", "3", None, None]


any_text = st.text(st.characters(exclude_categories=()))
keys = st.sampled_from(
    [
        "text",
        "id",
        "time",
        "data",
        "commit",
        "record",
        "did",
        "kind",
        "operation",
        "collection",
        "rkey",
        "content",
        "reblog",
        "event",
        "payload",
        "retweeted_status",
        "full_text",
        "created_at",
        "time_us",
        "includes",
        "tweets",
        "delete",
    ]
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text | st.just("update"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=8,
)
any_record = st.none() | st.binary() | any_json.map(lambda value: json.dumps(value).encode())


@given(st.lists(any_record, max_size=6), st.booleans())
def test_every_record_has_exactly_one_outcome(values, copying):
    for name in FORMATS:
        decoded = decode_values(*values, format=name, copy_fields=("*",) * copying)
        excluded_rows = [outcome.row for outcome in (*decoded.failures, *decoded.skips)]
        assert sorted([*decoded.rows, *excluded_rows]) == list(range(len(values)))
        assert len(decoded.messages) == len(decoded.messages.times) == len(decoded.rows)


tokenizer = Tokenizer()


@given(any_text)
def test_any_unicode_is_decoded_and_tokenized(text):
    row = {"id": "1", "text": text, "time": "2024-01-01T00:00:00Z"}
    for name, payload in {"json": dict, **PAYLOAD_BUILDERS}.items():
        texts = decode_values(payload(row), format=name).messages.texts
        assert len(texts) == 1
        assert texts[0].encode().decode() == texts[0]
        assert tokenizer.tokenize(texts).lengths[0] <= MAX_TERMS


@given(st.fixed_dictionaries({}, optional={"text": any_json, "id": any_json, "time": any_json}))
def test_top_level_and_nested_fields_decode_identically(record):
    flat_batch = decode_values(record)
    nested_batch = decode_values({"in": record}, text_field="in.text", id_field="in.id", time_field="in.time")
    assert (flat_batch.messages.texts, flat_batch.messages.ids) == (
        nested_batch.messages.texts,
        nested_batch.messages.ids,
    )
    assert flat_batch.messages.times.tolist() == nested_batch.messages.times.tolist()
    assert [failure.reason for failure in flat_batch.failures] == [
        failure.reason for failure in nested_batch.failures
    ]
