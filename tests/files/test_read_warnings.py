import pytest

from stream_trtd.cli.main import main
from stream_trtd.files.read_statistics import RepeatedIdCounter
from tests.support.payloads import encode_csv, encode_json_lines

ROWS = [{"id": index, "text": "harbour fire", "time": 10**9, "user": None} for index in range(4)]


@pytest.fixture
def read_summary(tmp_path, capsys):
    def read_summary(content, *flags, status=0):
        (tmp_path / "input").write_bytes(content)
        assert main(["cluster", str(tmp_path / "input"), *flags]) == status
        return capsys.readouterr().err

    return read_summary


@pytest.mark.parametrize("encode", [encode_csv, encode_json_lines])
def test_warns_only_of_copy_field_that_no_record_has(read_summary, encode):
    summary = read_summary(encode([*ROWS[:3], ROWS[3] | {"user": "a"}]), "--copy-fields", "user,usr")
    assert "no message has a value at 'usr'" in summary
    assert summary.count("--copy-fields") == 1


def test_warns_if_every_text_is_empty(read_summary):
    empty_rows = [row | {"text": " "} for row in ROWS]
    assert "every text in 'text' is empty" in read_summary(encode_csv(empty_rows))
    assert "empty" not in read_summary(encode_csv([*empty_rows, ROWS[0]]))


def test_counts_repeated_ids(read_summary):
    assert "2 messages had the id of an earlier one" in read_summary(encode_csv([*ROWS, ROWS[0], ROWS[0]]))
    assert "earlier one" not in read_summary(encode_csv(ROWS))


def test_repeated_ids_are_found_across_batches_and_generations():
    counter, ids = RepeatedIdCounter(), list(map(str, range(60_000)))
    assert [counter.count_repeats(batch) for batch in (ids, ["0", "new"], ["0", "new", "1"])] == [0, 1, 3]


def test_bad_rows_are_not_counted_as_messages_without_id(read_summary):
    rows = [{"text": "fire", "time": time} for time in ("2025-01-01", "never", "2025-01-02")]
    summary = read_summary(encode_csv(rows), status=3)
    assert "2 messages, 1 bad row" in summary
    assert "2 messages had no 'id'" in summary
