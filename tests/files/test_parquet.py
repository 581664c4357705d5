import gzip
import json
import sys

import pytest

from stream_trtd.decoding.messages import Messages
from stream_trtd.errors import UserError
from stream_trtd.files.reader import MessageFile
from stream_trtd.settings.input import FileSettings, InputSettings
from tests.support.command import run_command

pd, pl, pa, pq = (
    pytest.importorskip(name, reason="pip install -e '.[dev]'")
    for name in ("pandas", "polars", "pyarrow", "pyarrow.parquet")
)

COLUMNS = {
    "id": [2**62 + 1, 2, 3],
    "post": [{"text": "café"}, {"text": None}, {"text": "three"}],
    "time": pd.to_datetime(["2024-01-01T01:00:00.000000001+01:00"] * 3),
    "v": [[1.0, 0.5], [1.0, 2.0], [3.0, 4.0]],
}


def read_messages(path, **settings):
    return Messages.concatenate(list(MessageFile(path, InputSettings(**settings), FileSettings()).read()))


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table({"text": [b"one", b"two"], "other": [1, 2]}), tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


@pytest.mark.parametrize(
    "write", [pd.DataFrame.to_parquet, lambda frame, path: pl.from_pandas(frame).write_parquet(path)]
)
def test_reads_every_column_type(path, capsys, write):
    write(pd.DataFrame(COLUMNS), path)
    messages = read_messages(path, text_field="post.text", vector_field="v")
    assert (messages.ids, messages.texts) == ([str(2**62 + 1), "3"], ["café", "three"])
    assert messages.times.tolist() == [1704067200000] * 2
    assert messages.vectors.tolist() == [[1, 0.5], [3, 4]]
    assert ": row 2: no text" in capsys.readouterr().err


def test_reads_compressed_parquet_from_pipe(path):
    result = run_command("cluster", "-", "--copy-fields", "text", input=gzip.compress(path.read_bytes()))
    assert [json.loads(line)["input"]["text"] for line in result.stdout.splitlines()] == ["one", "two"]


def test_reports_wrong_field_corrupt_file_and_missing_extra(path, monkeypatch):
    with pytest.raises(UserError, match="the fields 'text', 'other'"):
        read_messages(path, text_field="body")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="Parquet data is corrupt"):
        read_messages(path)
    monkeypatch.setitem(sys.modules, "stream_trtd.files.parquet", None)
    with pytest.raises(UserError, match=r"stream-trtd\[parquet\]"):
        read_messages(path)
