"""Rankings and alerts have the event times at which they held, whatever the batch size."""

import json
from bisect import bisect

import pytest

from stream_trtd.cli.main import main
from stream_trtd.trends.records import BreakingRecord, TopRecord, decode_trend
from tests.clustering.descriptions.test_descriptions import TITLE, build_texts
from tests.support.memory.deployment import MemoryDeployment
from tests.support.stories import MessageGenerator, build_uniform_weights

START, INTERVAL_MS, STORY_START = 10**12, 20_000, 1100


def build_rows():
    """Return a steady stream, in which every second message from `STORY_START` is of a new story."""
    writer = MessageGenerator()
    texts = [text for _, text in writer.generate_messages(build_uniform_weights(*"abcd"), 1500)]
    texts[STORY_START::2] = [f"{text} {writer.generate_text(['so'] * 4)}" for text in build_texts(200)]
    return [
        {"id": index, "text": text, "time": START + index * INTERVAL_MS} for index, text in enumerate(texts)
    ]


def assert_true_to_event_time(records):
    assert [record.time for record in records] == sorted(record.time for record in records)
    [alert] = (record for record in records if isinstance(record, BreakingRecord) and "ferry" in record.terms)
    assert 5 <= alert.size == alert.author_count <= 15
    assert alert.time == START + (STORY_START + 2 * (alert.size - 1)) * INTERVAL_MS
    rankings = [record for record in records if isinstance(record, TopRecord)]
    for index in (1050, 1095, *range(1150, 1500, 30)):
        ranking = rankings[bisect([top.time for top in rankings], START + index * INTERVAL_MS) - 1]
        ranked_index = (ranking.time - START) // INTERVAL_MS
        assert index - 15 <= ranked_index <= index
        expected_sizes = [(ranked_index - STORY_START) // 2 + 1] * (ranking.time >= alert.time)
        for stories in (ranking.stories, ranking.trending):
            sizes = [story.size for story in stories if story.cluster_id == alert.cluster_id]
            assert sizes == expected_sizes


def replay_rows(rows, directory, *flags):
    (path := directory / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = [f"--trends={directory / 'trends'}", f"--output={directory / 'labels'}", *flags]
    assert main(["replay", str(path), "--embedding=none", *flags]) == 0
    return list(map(decode_trend, (directory / "trends").read_bytes().splitlines()))


@pytest.mark.parametrize("batch_size", [70, 500])
def test_replay(batch_size, tmp_path):
    assert_true_to_event_time(replay_rows(build_rows(), tmp_path, f"--batch-size={batch_size}"))


def test_daemon_with_backlog():
    with MemoryDeployment() as memory:
        memory.create_input()
        memory.kafka.write_records("in", [(None, json.dumps(row).encode()) for row in build_rows()])
        memory.start_instance()
        memory.wait_until_drained()
        assert_true_to_event_time(
            [decode_trend(record.value) for record in memory.kafka.read_records("out.trends")]
        )


def test_alert_has_title_authors_links_and_first_message(tmp_path):
    rows = build_rows()
    for index, row in enumerate(rows[STORY_START::2]):
        row["user"] = "ann" if index < 3 else f"user{index}"
        row["text"] += {0: " https://example.com/own", 1: " https://example.com/shared"}.get(index // 3, "")
    records = replay_rows(rows, tmp_path, "--author-field=user")
    [alert] = (record for record in records if isinstance(record, BreakingRecord) and "ferry" in record.terms)
    assert (alert.title, alert.top_links) == (TITLE, ["https://example.com/shared"])
    assert (alert.author_count, alert.example_ids[0]) == (alert.size - 2, str(STORY_START))
