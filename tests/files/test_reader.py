import bz2
import gzip
import io
import itertools
import json
import lzma
import tarfile
import tracemalloc
import zipfile
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.decoding.messages import Messages
from stream_trtd.errors import UserError
from stream_trtd.files.reader import MessageFile
from stream_trtd.settings.input import FileSettings, InputSettings
from tests.support.payloads import FILE_ENCODERS, encode_csv, encode_json_array, encode_json_lines

ROWS = [
    {"id": "a", "text": 'café, "open"; late', "time": "2024-01-01T00:00:00Z"},
    {"id": "b", "text": "two\nlines\tand 😀", "time": "2024-01-01T00:00:01Z"},
    {"id": "c", "text": "", "time": "2024-01-01T00:00:02Z"},
]
CSV = encode_csv(ROWS, lineterminator="\n")
BOM = b"\xef\xbb\xbf"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")

    def source(name, content, encoding="utf-8", label_field=None, **settings):
        (directory / name).write_bytes(content)
        return MessageFile(
            str(directory / name), InputSettings(**settings), FileSettings(encoding), label_field
        )

    return source


def read_all(file):
    return Messages.concatenate(list(file.read()))


def make_zip(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def make_tar(data):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a.jsonl")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "zst": zstandard.compress,
    "bz2": lambda data: bz2.compress(data, 1),
    "xz": lzma.compress,
}

FILE_VARIANTS = {
    **{
        f"joined.csv.{suffix}": compress(CSV[:30]) + compress(CSV[30:])
        for suffix, compress in COMPRESSORS.items()
    },
    "stored.zip": make_zip({"a.jsonl": encode_json_lines(ROWS)}, zipfile.ZIP_STORED),
    "mac.zip": make_zip({"a/": "", "a/b.csv": CSV, "__MACOSX/a/._b.csv": "x"}),
    **{name: write(ROWS) for name, write in FILE_ENCODERS.items()},
    "bom-crlf.jsonl": BOM + encode_json_lines(ROWS).replace(b"\n", b"\r\n \r\n"),
    "no-last-newline.jsonl": encode_json_lines(ROWS).rstrip(),
    "lines-named.json": encode_json_lines(ROWS),
    "array-named.jsonl": BOM + b"\n" + encode_json_array(ROWS),
    "gzip-unnamed": gzip.compress(CSV),
    "bom.csv": BOM + CSV,
    "cr.csv": CSV.replace(b"\n", b"\r"),
    "semicolons.csv": b"sep=;\n" + encode_csv(ROWS, delimiter=";"),
    "title.csv": b"Text\nType,text\nExported, with thanks,,\n\n" + CSV + b",,\n\n",
    "other-case.csv": CSV.replace(b"id,text,time", b' ID ,"Text",TIME'),
    "joined.csv": encode_csv(ROWS[:1]) + BOM + encode_csv(ROWS[1:]),
    "tabs.txt": encode_csv(ROWS, delimiter="\t"),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_messages_are_independent_of_file_format(source, name):
    file = source(name, FILE_VARIANTS[name])
    messages = read_all(file)
    assert messages.ids == ["a", "b", "c"]
    assert messages.texts == [row["text"] for row in ROWS]
    assert messages.times.tolist() == [1704067200000, 1704067201000, 1704067202000]
    assert file.statistics.exit_status == 0


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_non_utf8_file_requires_encoding_setting(source, encoding):
    content = "text\ncafé\n".encode(encoding)
    with pytest.raises(UserError, match="--encoding"):
        read_all(source("a.csv", content))
    assert read_all(source("a.csv", content, encoding)).texts == ["café"]


def test_reads_plain_lines_by_suffix_or_format(source):
    content = b'[video] one\n\n"two", text here\n'
    assert read_all(source("a.txt", content)).texts == ["[video] one", '"two", text here']
    assert read_all(source("a.log", content, format="text")).ids == ["0", "1"]


def test_header_like_plain_line_is_not_dropped(source):
    texts = ["Harbour fire", "Call, text, or write", "Smoke, ash, and rain", "Budget vote", "Vote fails"]
    assert read_all(source("a.txt", "\n".join(texts).encode())).texts == texts


def test_csv_error_names_csv_format(source):
    with pytest.raises(UserError, match="failed as CSV: the time"):
        source("a.csv", b"text,time\nfire,03/04/2024\n").read()


def test_reads_unquoted_tsv(source):
    texts = ['"open', "plain", 'closed"', '"Yes" she said', '"never closed']
    content = "id\ttext\n" + "".join(f"{index}\t{text}\n" for index, text in enumerate(texts))
    assert read_all(source("a.tsv", content.encode())).texts == texts


def test_csv_null_markers_are_missing_values(source):
    content = b"id,Created At,text,label\nNULL,NaN,None,NA\n 7.0 ,,b,x\n"
    messages = read_all(source("a.csv", content, label_field="label", time_field="created_at"))
    assert (messages.ids, messages.texts, messages.stories) == (["0", "7"], ["None", "b"], [None, "x"])


def test_missing_time_is_derived_from_row_order(source):
    assert read_all(source("a.txt", b"a\nb\nc\n")).times.tolist() == [0, 500, 1000]
    rows = [{"text": "a", "time": 1700000000}, *[{"text": "b"}] * 50_000]
    assert set(read_all(source("a.jsonl", encode_json_lines(rows))).times.tolist()) == {1700000000000}


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.jsonl", b'\xff\xfe\0\n{"text": "one"}\n\n{"text": \n{"text": "two"}\n', [1, 4]),
        ("a.jsonl", b'[{"text": "no"}]\n{"text": "one"}\n{"text": "two"}\n', [1]),
        ("a.json", b'[\n{"text":\n"one"},\n\n7, {"text": "two", "x": "\\ud83d"},\n{}]', [5, 6]),
        ("a.csv", b'id,text\n"1\n",one\n2,a,b\n3,"open\n4,two\n5\n6,caf\xe9\n', [4, 5, 7, 8]),
        ("a.csv", b"text\none\n" + b"x" * 2_000_000 + b"\ntwo\n", [3]),
    ],
    ids=range(5),
)
def test_reports_bad_rows_by_line_and_reads_the_rest(source, capsys, name, content, lines):
    file = source(name, content)
    assert read_all(file).texts == ["one", "two"]
    assert [report.split(": ")[1] for report in capsys.readouterr().err.splitlines()] == [
        f"line {line}" for line in lines
    ]
    assert (file.statistics.failure_counts.total(), file.statistics.exit_status) == (len(lines), 3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"Title\nid;body\n1;a\n", "no column is named 'text': line 2 has 'id', 'body'"),
        ("a.csv", b"text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", b"text,time\na,01/02/2024\nb,01/02/2024\n", "'01/02/2024' is ambiguous"),
        ("a.jsonl", b'{"body": "a"}\n' * 300, "the fields 'body'"),
        ("a.json", b'{\n  "text": "a"\n}\n', "spans several lines"),
        ("a.json", b'[\n{"text": "a"},\n{"text" "b"}]', "invalid at line 3"),
        ("a.json", b"[" * 100_000 + b"]" * 100_000, "nested more than"),
        ("a.json", b'// note\n[\n{"text": "a"}]', "text before the JSON array, which starts at line 2"),
        ("a.log", b"plain words\n", "--format text"),
        ("a.xlsx", make_zip({"xl/workbook.xml": "<a/>"}), "an Excel or OpenDocument file"),
        ("a.zip", make_zip({"a.csv": CSV, "b.csv": CSV}), "zip archive of 2 files .'a.csv', 'b.csv'"),
        ("a.zip", make_zip({"a.csv": CSV})[:-30], "zip data is corrupt"),
        ("a.zip", make_zip({"a.gz": gzip.compress(CSV)}), "compressed twice"),
        ("a.tar.gz", gzip.compress(make_tar(encode_json_lines(ROWS))), "a tar archive"),
        ("a.avro", b"Obj\x01\x04", "an Avro container file"),
        ("a.bin", bytes(100), "not UTF-8 text"),
        ("a.log", b":)\nevent: update\ndata: {}\n", "--format mastodon"),
        ("a.js", b'window.YTD.tweets.part0 = [{"tweet": {"id_str": "1"}}]', "--format twitter-v1"),
        ("a.csv", b"text,time\na,45292.5\nb,45293\n", "'45292.5' looks like a spreadsheet's date"),
        ("a.gz", b"\x1f\x8bnot gzip", "gzip data is corrupt"),
    ],
    ids=itertools.count(),
)
def test_unreadable_file_raises_one_error_with_cause(source, capsys, name, content, cause):
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        source(name, content).read()
    assert not capsys.readouterr().err


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_truncated_file_yields_prefix_and_reports_error(source, capsys, suffix):
    compressed_data = COMPRESSORS[suffix](
        encode_json_lines({"text": f"number {index}"} for index in range(20_000))
    )
    file = source(f"a.{suffix}", compressed_data[: len(compressed_data) * 3 // 4])
    message_count = len(read_all(file))
    assert 3000 < message_count < 20_000
    assert f"nothing after line {message_count} can be read" in capsys.readouterr().err
    assert file.statistics.exit_status == 3


@pytest.mark.parametrize(("name", "row"), [("a.jsonl", b'{"text": "%s"}\n'), ("a.csv", b"%s\n")])
def test_reads_long_files_and_lines_in_bounded_memory(source, name, row):
    file = source(name, row % b"text" + row % (b"x" * 30_000_000) + row % (b"word " * 200) * 30_000)
    tracemalloc.start()
    for _ in file.read():
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert file.statistics.message_count >= 30_000
    assert file.statistics.failure_counts == {"too_large": 1}
    assert peak < 12_000_000


@given(
    st.sampled_from(
        [
            b"",
            b"id,text\n",
            b"text\tid\n",
            b'{"text": "a"}\n',
            b'[{"text": "a"},',
            b"\x1f\x8b",
            b"PK\3\4",
            b"PAR1\x15",
            b"\x28\xb5\x2f\xfd",
        ]
    ),
    st.lists(st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\t", b"\n", b"\r", b"]", b"{}", b"a"])),
    st.sampled_from(["any", "any.csv", "any.json", "any.txt"]),
)
def test_any_bytes_are_read_or_raise_user_error(source, start, pieces, name):
    file = source(name, b"".join(itertools.chain([start], pieces)))
    with suppress(UserError):
        assert len(read_all(file)) == file.statistics.message_count


def test_seconds_from_the_start_of_a_recording_are_not_spreadsheet_dates(source):
    file = source(
        "a.jsonl", encode_json_lines({"text": "a" * 100, "time": index} for index in range(0, 80_000, 10))
    )
    assert len(read_all(file)) == 8000


def test_rounded_ids_are_counted(source):
    file = source("a.csv", b"id;text\n1.40001E+18;a\n1,4E+18;b\n1E+18;c\n3e41;d\n1400010000000000000;e\n")
    assert (len(read_all(file)), file.statistics.rounded_id_count) == (5, 3)


def test_splits_page_larger_than_max_record_bytes(source, capsys):
    retweet = {
        "id": "2",
        "text": "RT",
        "author_id": "u",
        "referenced_tweets": [{"type": "retweeted", "id": "0"}],
    }
    includes = {
        "tweets": [{"id": "0", "text": "whole"}],
        "users": [{"id": "u", "name": "Port"}],
        "media": ["x" * 2_000_000],
    }
    pages = [
        {"meta": {"result_count": 0}},
        {"data": [{"id": "1", "text": "one"}, 7, retweet], "includes": includes},
    ]
    file = source(
        "a.jsonl", encode_json_lines(pages), format="twitter-v2", copy_fields=("includes.users.0.name",)
    )
    messages = read_all(file)
    assert (messages.ids, messages.texts) == (["1", "2"], ["one", "whole"])
    assert [copy["includes.users.0.name"] for copy in messages.copies] == [None, "Port"]
    assert (file.statistics.skip_counts, file.statistics.failure_counts) == ({"notice": 1}, {"wrong_type": 1})
    assert ": line 2: " in capsys.readouterr().err


def test_reads_twitter_archive(source):
    content = b"window.YTD.tweets.part1 = " + encode_json_array(
        [{"tweet": {"id_str": "5", "full_text": "one"}}]
    )
    assert read_all(source("tweets.js", content, format="twitter-v1")).ids == ["5"]


def test_reads_saved_server_sent_events(source):
    status = json.dumps({"id": "1", "uri": "u", "content": "one", "edited_at": "2024-01-01"})
    content = f":)\r\n\r\nevent: update\r\ndata: {status}\r\n\r\n:thump\r\nevent: delete\r\ndata: 1\r\n"
    file = source("a.txt", content.encode(), format="mastodon")
    assert read_all(file).texts == ["one"]
    assert (file.statistics.skip_counts, file.statistics.failure_counts) == ({"delete": 1}, {})
