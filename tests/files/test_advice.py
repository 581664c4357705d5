"""Following the advice of a refusal makes the file readable."""

import io
import json
import re
import shlex
import subprocess
import tarfile
import zipfile

import pytest

from stream_trtd.cli.main import main
from tests.support.command import read_json_lines
from tests.support.payloads import PAYLOAD_BUILDERS, encode_csv, encode_json_array, encode_json_lines
from tests.support.programs import require_program

TIME = "2025-06-13T21:05:00.000Z"
ROWS = [{"id": str(index), "text": f"harbour fire {index}", "time": TIME} for index in range(1, 4)]
NESTED_ROWS = [row | {"entities": [{"text": "harbour"}, {"text": "fire"}]} for row in ROWS]
BODY_ROWS = [{"id": row["id"], "body": row["text"], "time": TIME} for row in ROWS]
STATUSES = list(map(PAYLOAD_BUILDERS["mastodon"], ROWS))


def encode_indented(*documents):
    return "\n".join(json.dumps(document, indent=2) for document in documents).encode()


def encode_times(**fields):
    return encode_csv([row | fields for row in ROWS])


def create_tar_archive():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a.jsonl")
        member.size = len(data := encode_json_lines(ROWS))
        archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def create_zip_archive():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", encode_json_lines(ROWS[:1]))
        archive.writestr("b.jsonl", encode_json_lines(ROWS[1:]))
    return content.getvalue()


REFUSED_FILES = {
    "chat.json": encode_indented({"name": "News", "admins": [{"id": 1}], "messages": NESTED_ROWS}),
    "minified.json": json.dumps({"name": "News", "messages": NESTED_ROWS}).encode(),
    "all-chats.json": encode_indented({"chat list": [{"messages": ROWS[:1]}, {"messages": ROWS[1:]}]}),
    "listing.json": encode_indented({"data": {"children": [{"data": row} for row in ROWS]}}),
    "other-field.json": encode_indented({"count": 3, "results": BODY_ROWS}),
    "indented.json": encode_indented(*NESTED_ROWS),
    "titled.json": b"Export of June\n" + encode_json_array(ROWS),
    "body.jsonl": encode_json_lines(BODY_ROWS),
    "body.csv": encode_csv(BODY_ROWS),
    "utf-16.csv": encode_csv(ROWS).decode().encode("utf-16"),
    "utf-16-le.csv": encode_csv(ROWS).decode().encode("utf-16-le"),
    "events.txt": b"".join(b"event: update\ndata: " + encode_json_lines([status]) for status in STATUSES),
    "posts.tar": create_tar_archive(),
    "posts.zip": create_zip_archive(),
    "year-last.csv": encode_times(time="6/13/2025 9:05 PM"),
    "zone-name.csv": encode_times(time="13.06.2025 23:05 CEST"),
    "ambiguous-zone.csv": encode_times(time="Sat, 14 Jun 2025 02:35:00 IST"),
    "month-name.csv": encode_times(time="June 13, 2025 at 9:05 PM"),
    "compact.csv": encode_times(time="20250613210500"),
    "serial.csv": encode_times(time="45821.87847222222"),
    "two-columns.csv": encode_times(date="2025-06-13", time="21:05"),
    "two-columns-serial.csv": encode_times(date="45821", time="21:05"),
    "two-columns-year-last.csv": encode_times(date="13/06/2025", time="9:05 PM"),
    **{
        f"{name}.jsonl": encode_json_lines(map(PAYLOAD_BUILDERS[name], ROWS))
        for name in ("twitter-v2", "bluesky", "mastodon")
    },
}


def follow_advice(error, path):
    """Do what `error` advises: rewrite the file at `path`, or return the flags to add."""
    if match := re.search(r"`(.*) FILE`|with (tar -xOf|unzip -p)", error):
        program, *arguments = shlex.split(match[1] or match[2])
        path.write_bytes(subprocess.check_output([require_program(program), *arguments, path]))
        return []
    if match := re.search(r"replace (\w+) with its offset, (\S+)", error):
        path.write_text(path.read_text().replace(match[1], match[2]))
        return []
    if match := re.search(r"set time_format to (?:'(.*?)'|(\w+))", error):
        return ["--time-format", match[1] or match[2]]
    if match := re.search(r"(--format) ([\w-]+)$|(--encoding), for example to (\S+)", error):
        return list(filter(None, match.groups()))
    if "--date-field" in error:
        return ["--date-field", "date"]
    assert re.search("'body'.*Set --text-field", error), error
    return ["--text-field", "body"]


@pytest.mark.parametrize("name", REFUSED_FILES)
def test_following_advice_reads_every_message(tmp_path, capsys, name):
    (path := tmp_path / name).write_bytes(REFUSED_FILES[name])
    flags, refusal_count = [], 0
    while main(["cluster", str(path), *flags]):
        error, refusal_count = capsys.readouterr().err.strip(), refusal_count + 1
        assert refusal_count <= 2, error
        flags += follow_advice(error, path)
    assert refusal_count
    labels = read_json_lines(capsys.readouterr().out)
    assert [label["time"] for label in labels] == [TIME] * len(ROWS)


def test_rejects_time_format_without_date(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_bytes(encode_times(time="Jun 13 21:05"))
    assert main(["cluster", str(path), "--time-format", "%b %d %H:%M"]) == 2
    assert re.search("no date.*date_field.*set time_field to ''", capsys.readouterr().err)
    assert main(["cluster", str(path), "--time-field", ""]) == 0
