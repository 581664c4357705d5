"""A run that is saved and resumed writes the same bytes as an uninterrupted run."""

import errno
import json
import os
import random
from itertools import pairwise

import numpy as np
import pytest

from stream_trtd import ClusterTable, StreamClusterer
from stream_trtd.cli.main import main
from stream_trtd.errors import StateError
from stream_trtd.serialization.chunking import FORMAT_VERSION
from tests.support.command import generate_rows_with_burst, read_json_lines

ROWS = generate_rows_with_burst(4000)
TEXTS = [row["text"] for row in ROWS]
SMALL_WINDOW_FLAGS = ["--window-min-messages", "500", "--window-seconds", "60"]


def to_json_lines(rows):
    return [json.dumps(row) + "\n" for row in rows]


def make_stream_with_deletions():
    rng = random.Random(0)
    posts = to_json_lines(
        {"id": post_id, "text": row["text"], "created_at": row["time"]} for post_id, row in enumerate(ROWS, 1)
    )
    deletions = to_json_lines(
        {"delete": {"status": {"id": post_id - rng.randrange(-50, 600)}}} for post_id in range(len(ROWS))
    )
    return [post + deletion * (rng.random() < 0.2) for post, deletion in zip(posts, deletions, strict=True)]


STREAMS = {
    "timed": (to_json_lines(ROWS), 100, SMALL_WINDOW_FLAGS),
    "no times or ids": (
        to_json_lines({"text": text + " - The Daily Bugle"} for text in TEXTS),
        20,
        SMALL_WINDOW_FLAGS,
    ),
    "deletions": (make_stream_with_deletions(), 50, [*SMALL_WINDOW_FLAGS, "--format", "twitter-v1"]),
    "batches that wait": (to_json_lines(ROWS[:1400]), 1, ["--window-min-messages", "50"]),
    "whole seconds": (
        to_json_lines({"text": t, "time": 10**9 + n // 1000} for n, t in enumerate(TEXTS)),
        500,
        [],
    ),
    "seconds from the start": (
        to_json_lines({"text": t, "time": 1 + 13 * n} for n, t in enumerate(TEXTS)),
        100,
        [],
    ),
}


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def replay(content, *flags, status=0):
        (tmp_path / "in.jsonl").write_text("".join(content))
        outputs = ["--output", "labels", "--events", "events", "--trends", "trends"]
        assert main(["replay", "in.jsonl", *outputs, *flags]) == status
        return status or [(tmp_path / name).read_bytes() for name in outputs[1::2]]

    return replay


@pytest.mark.parametrize("name", STREAMS)
def test_resumed_output_matches_uninterrupted_run(replay, name):
    content, batch_size, flags = STREAMS[name]
    flags = [*flags, "--batch-size", str(batch_size)]
    expected_outputs = replay(content, *flags)
    assert b'"kind":"breaking"' in expected_outputs[2]
    split_indices = [0, 2000] if name == "whole seconds" else [0, 100, 1200, 1300, 3000]
    partial_outputs = [
        replay(content[start:end], *flags, "--save", "state", *["--resume", "state"] * (start > 0))
        for start, end in pairwise([*split_indices, None])
    ]
    assert list(map(b"".join, zip(*partial_outputs, strict=True))) == expected_outputs


def test_resume_with_changed_embedding_preserves_ids(replay, capsys):
    table = ClusterTable()
    for event in replay(to_json_lines(ROWS[:1000]), "--save", "state")[1].splitlines():
        table.apply(event)
    labels = replay(to_json_lines(ROWS[1000:1100]), "--resume", "state", "--embedding", "none")[0]
    assert "window rebuilt" in capsys.readouterr().err
    ids = [label["cluster_id"] for label in read_json_lines(labels) if label["cluster_id"] is not None]
    assert sum(table.resolve(cluster_id) is not None for cluster_id in ids) > 0.8 * len(ids) > 40


@pytest.mark.parametrize(
    ("corrupt_state", "expected_error"),
    [
        (lambda saved: saved[:-1], "damaged"),
        (lambda saved: b"", "damaged"),
        (lambda saved: saved[:99] + bytes([saved[99] ^ 1]) + saved[100:], "checksum"),
        (lambda saved: b'{"text": "a"}', "not a saved state"),
        (lambda saved: saved[:5] + bytes([FORMAT_VERSION + 1]) + saved[6:], "newer release"),
    ],
)
def test_invalid_state_file_is_rejected_and_unmodified(
    replay, tmp_path, capsys, corrupt_state, expected_error
):
    state = tmp_path / "state"
    labels = replay(to_json_lines(ROWS[:100]), "--save", "state")[0]
    state.write_bytes(corrupt_bytes := corrupt_state(state.read_bytes()))
    replay(to_json_lines(ROWS[:10]), "--resume", "state", "--save", "state", status=1)
    assert expected_error in capsys.readouterr().err.splitlines()[-1]
    assert (state.read_bytes(), (tmp_path / "labels").read_bytes()) == (corrupt_bytes, labels)


@pytest.mark.parametrize(
    "flags",
    [["--save", name] for name in ("in.jsonl", "labels", "-", "none/state", "pipe")]
    + [["--resume", "events"]],
)
def test_rejects_state_path_that_overwrites_other_file(replay, tmp_path, flags):
    def read_files():
        return {path.name: path.is_fifo() or path.read_bytes() for path in tmp_path.iterdir()}

    os.mkfifo("pipe")
    replay(content := to_json_lines(ROWS[:10]))
    StreamClusterer().save("events")
    expected_files = read_files()
    replay(content, *flags, status=2)
    assert read_files() == expected_files


def test_failed_save_preserves_existing_file(tmp_path, monkeypatch):
    clusterer = StreamClusterer()
    clusterer.save(path := tmp_path / "state")
    assert path.stat().st_mode & 0o077 == 0
    clusterer.learn(TEXTS[:100])

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=f"No space.*{path}"):
        clusterer.save(path)
    assert StreamClusterer.load(path).clusters() == []
    assert os.listdir(tmp_path) == ["state"]


def test_api_load_restores_settings_edits_and_report(tmp_path):
    clusterer = StreamClusterer(stop_words=["storm"], window_min_messages=500, window_seconds=60)
    clusterer.learn(TEXTS[:1500], ids=range(1500))
    clusterer.rename(clusterer.clusters()[0].id, "Ours")
    clusterer.dissolve(clusterer.clusters()[1].id)
    clusterer.save(tmp_path / "state")
    loaded_clusterer, results = StreamClusterer.load(tmp_path / "state"), []
    for instance in (clusterer, loaded_clusterer):
        instance.forget(range(1400, 1450))
        results.append(
            (instance.events, instance.learn(TEXTS[1500:2000]), instance.clusters(), instance.report().html)
        )
    assert results[0] == results[1]
    with pytest.raises(StateError, match="not a saved state"):
        StreamClusterer.load(__file__)


def test_api_loads_state_saved_by_replay(replay):
    content = to_json_lines({"text": text} for text in TEXTS[:1000])
    expected_labels = read_json_lines(replay(content)[0])
    replay(content[:500], "--save", "state")
    labels = StreamClusterer.load("state").learn(TEXTS[500:1000])
    assert [(label.cluster_id, label.score) for label in labels] == [
        (label["cluster_id"], label.get("score")) for label in expected_labels[500:]
    ]


def test_precomputed_vectors_persist_after_stop_word_change(replay):
    clusterer, vectors = StreamClusterer(), np.eye(8)[np.arange(400) % 2]
    texts = [f"{('north wind', 'south tide')[index % 2]} w{index}x" for index in range(400)]
    first_label = clusterer.learn(texts, vectors=vectors)[0]
    clusterer.save("state")
    assert (
        StreamClusterer.load("state", stop_words=["gale"]).label(["unheard"], vectors[:1])[0].name
        == first_label.name
    )
    replay(to_json_lines(ROWS[:10]), "--resume", "state", status=2)
