import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from stream_trtd.cli.main import main
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.sort_order import is_newest_first
from stream_trtd.files.reordering import OldestFirstReader
from tests.support.command import generate_sample_rows, read_json_lines
from tests.support.payloads import encode_json_lines


def make_source(batches, is_pipe=False):
    return SimpleNamespace(read=lambda: iter(batches), is_pipe=is_pipe, name="input", fraction_read=None)


def make_batch(times, text=""):
    return Messages([str(time) for time in times], [f"{text}{time}" for time in times], np.array(times))


@pytest.mark.parametrize("count", [10, 300, 50_000])
@pytest.mark.parametrize("outlier_time", [0, 10**13])
@pytest.mark.parametrize("position", ["start", "end", "spread"])
def test_direction_tolerates_ten_percent_outliers(count, outlier_time, position):
    outlier_slices = {
        "start": slice(count // 10),
        "end": slice(-count // 10, None),
        "spread": slice(0, None, 10),
    }
    for step in (1000, 0, -1000):
        times = 10**12 + step * np.arange(count)
        times[outlier_slices[position]] = outlier_time
        assert is_newest_first(times) == (step < 0)


def test_newest_first_file_produces_same_labels_and_events(tmp_path, capsys):
    rows, results = generate_sample_rows(1200), []
    for name, ordered_rows in (("oldest", rows), ("newest", rows[::-1])):
        path, events = tmp_path / name, tmp_path / "events"
        path.write_bytes(encode_json_lines([row | {"weight": 0.5} for row in ordered_rows]))
        assert main(["replay", str(path), "--events", str(events), "--copy-fields", "weight"]) == 0
        labels = read_json_lines(capsys.readouterr().out)
        assert [label["id"] for label in labels] == [row["id"] for row in ordered_rows]
        assert main(["evaluate", str(path)]) == 0
        by_id = {label["id"]: label for label in labels}
        results.append((by_id, events.read_text(), json.loads(capsys.readouterr().out)))
    assert results[0] == results[1]


@pytest.mark.parametrize(("start", "buffered_count"), [(range(10), 1), ([5] * 10, 1), (range(9, -1, -1), 2)])
def test_pipe_is_buffered_only_while_descending(start, buffered_count):
    batches = iter(
        [
            make_batch(list(start)),
            *(make_batch(range(start_time, start_time + 10)) for start_time in range(10, 100, 10)),
        ]
    )
    assert next(OldestFirstReader(make_source(batches, is_pipe=True), 10).read()).times.tolist() == list(
        start
    )
    assert len(list(batches)) == 10 - buffered_count


def test_warns_when_descending_pipe_is_detected_late(capsys):
    batches = [make_batch([day] * 10) for day in range(9, 0, -1)]
    assert len(list(OldestFirstReader(make_source(batches, is_pipe=True), 10).read())) == 9
    assert "pass it as a file" in capsys.readouterr().err


def test_reverses_large_file_in_bounded_memory():
    batches = (
        make_batch(range(start_time, start_time - 100, -1), "x" * 2000)
        for start_time in range(30_000, 0, -100)
    )
    reader, written_texts, latest_time = OldestFirstReader(make_source(batches), 500), [], 0
    tracemalloc.start()
    with reader.restore_input_order(lambda texts: written_texts.append(texts[0][2000:])) as write:
        for messages in reader.read():
            assert messages.times[0] == latest_time + 1
            latest_time = messages.times[-1]
            write(messages.texts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert written_texts == [str(start_time) for start_time in range(30_000, 0, -100)]
    assert peak < 25e6
