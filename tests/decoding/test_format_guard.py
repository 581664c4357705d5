import pytest

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.format_guard import FormatGuard, WrongFormatError
from stream_trtd.settings.input import InputSettings

VALID_RECORD = b'{"text": "fine"}'
WRONG_FORMAT_RECORD = b'{"body": "private words", "user": {"name": "x"}}'


def check_batches(batches, **options):
    settings = InputSettings(**options)
    guard = FormatGuard(settings)
    for values in batches:
        guard.check_batch(values, Decoder(settings).decode(values))
    return guard


@pytest.mark.parametrize(
    "batches", [[[WRONG_FORMAT_RECORD] * 200 + [VALID_RECORD]], [[WRONG_FORMAT_RECORD, None]] * 200]
)
def test_error_lists_record_fields(batches):
    with pytest.raises(
        WrongFormatError, match=r"no text in the field 'text'.*'body', 'user.name'"
    ) as exc_info:
        check_batches(batches)
    assert "private" not in str(exc_info.value)


def test_error_suggests_format():
    with pytest.raises(WrongFormatError, match="--format bluesky"):
        check_batches([[b'{"did": "x", "time_us": 1}'] * 200])
    with pytest.raises(WrongFormatError, match="--format text"):
        check_batches([[b"plain words"] * 200])


def test_valid_record_disables_guard():
    assert check_batches([[WRONG_FORMAT_RECORD] * 199]).has_only_failures
    assert not check_batches(
        [
            [WRONG_FORMAT_RECORD] * 199,
            [VALID_RECORD, *[WRONG_FORMAT_RECORD] * 1000],
            [WRONG_FORMAT_RECORD] * 1000,
        ]
    ).has_only_failures


def test_zero_wrong_format_after_disables_guard():
    assert not check_batches([[WRONG_FORMAT_RECORD] * 1000], wrong_format_after=0).has_only_failures


def test_record_batch_never_raises_and_any_message_disables_guard():
    settings = InputSettings(time_field="note", wrong_format_after=2)
    guard, invalid_record = FormatGuard(settings), b'{"text": "a", "note": "secret"}'
    guard.record_batch([invalid_record] * 3, Decoder(settings).decode([invalid_record] * 3))
    assert guard.has_reached_limit
    assert "secret" in str(guard.build_error())
    assert "secret" not in str(guard.build_error(quote_values=False))
    guard.record_batch(
        [invalid_record, b'{"text": "a"}'], Decoder(settings).decode([invalid_record, b'{"text": "a"}'])
    )
    assert not guard.has_only_failures
