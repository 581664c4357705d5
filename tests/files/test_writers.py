import csv
import io

import msgspec
import pytest

from stream_trtd.files.writers import CsvWriter
from stream_trtd.pipeline.output_records import LabelRecord


def write_and_read_rows(label, copy_fields):
    file = io.BytesIO()
    CsvWriter(file, copy_fields).write([label])
    return list(csv.DictReader(io.StringIO(file.getvalue().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_escapes_spreadsheet_formulas(text):
    [row] = write_and_read_rows(LabelRecord(text, 1, name=text, input={"text": text}), ["text"])
    assert row["id"] == row["name"] == row["input.text"] == "'" + text


def test_non_formula_values_are_unchanged():
    copied_fields = {"text": 'a;=1, "b"\n=2', "n": -3, "x": msgspec.Raw(b"-0.5"), "tags": ["a"], "none": None}
    [row] = write_and_read_rows(
        LabelRecord("1", None, reason="no_match", input=copied_fields), list(copied_fields)
    )
    assert [row[f"input.{path}"] for path in copied_fields] == [
        copied_fields["text"],
        "-3",
        "-0.5",
        '["a"]',
        "",
    ]
    assert (row["cluster_id"], row["reason"]) == ("", "no_match")


def test_writes_whole_input_as_one_cell():
    assert write_and_read_rows(LabelRecord("1", 2, input={"a": 1}), ["*"])[0]["input"] == '{"a":1}'


@pytest.mark.parametrize("number", ["0.12345678901234567890", "-19.90", "12345678901234567890.5", "1e400"])
def test_copied_decimal_keeps_every_digit_and_is_unquoted(number):
    file = io.BytesIO()
    CsvWriter(file, ["price"]).write([LabelRecord("1", 2, input={"price": msgspec.Raw(number.encode())})])
    assert file.getvalue().decode().endswith(f",{number}\r\n")
