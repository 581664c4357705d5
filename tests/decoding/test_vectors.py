import pytest

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.messages import Messages
from stream_trtd.files.reader import MessageFile
from stream_trtd.settings.input import FileSettings, InputSettings
from tests.support.payloads import FILE_ENCODERS


def make_records(*vectors):
    return [b'{"text": "a", "meta": {"v": %s}}' % str(vector).encode() for vector in vectors]


def make_decoder(**settings):
    return Decoder(InputSettings(vector_field="meta.v", **settings))


@pytest.mark.parametrize(
    "invalid_vector",
    [
        [1],
        [1, 2, 3],
        [],
        "null",
        "[1, NaN]",
        "[1, 1e39]",
        "[1, 1e999]",
        "[1, true]",
        '["1", "2"]',
        [[1, 2]],
        3,
    ],
)
def test_invalid_first_vector_fails_only_its_record(invalid_vector):
    decoded = make_decoder().decode(make_records(invalid_vector, [1, 0.5], '"[2, 3]"'))
    assert [(failure.row, failure.reason) for failure in decoded.failures] == [(0, "invalid_vector")]
    assert decoded.messages.vectors.tolist() == [[1, 0.5], [2, 3]]
    assert decoded.messages.vectors.dtype == "float32"


def test_vector_length_is_inferred_once_or_configured():
    inferring_decoder, configured_decoder = make_decoder(), make_decoder(vector_length=2)
    assert not inferring_decoder.decode(make_records([0] * 4097)).rows
    inferring_decoder.decode(make_records([1, 2]))
    assert (
        inferring_decoder.decode(make_records([1], [1], [1, 2])).rows
        == configured_decoder.decode(make_records([1], [1], [1, 2])).rows
        == [2]
    )


def test_vector_length_inference_requires_margin():
    record_decoder = make_decoder()
    assert record_decoder.infer_vector_length(make_records("null"), min_margin=2)
    assert not record_decoder.infer_vector_length(make_records([1], [1, 2], [1, 2]), min_margin=2)
    assert record_decoder.infer_vector_length(make_records([1], [1, 2], [1, 2], [1, 2]), min_margin=2)
    assert record_decoder.vector_length == 2


@pytest.mark.parametrize("name", FILE_ENCODERS)
def test_vector_length_inference_spans_file_chunks(tmp_path, name):
    rows = [
        {"text": "a" * 300_000, "v": [9]},
        *({"text": "b" * 300_000, "v": [index, 1]} for index in range(3)),
    ]
    (tmp_path / name).write_bytes(FILE_ENCODERS[name](rows))
    file = MessageFile(tmp_path / name, InputSettings(vector_field="v"), FileSettings())
    assert Messages.concatenate(list(file.read())).vectors.tolist() == [[0, 1], [1, 1], [2, 1]]
    assert file.statistics.failure_counts == {"invalid_vector": 1}
