"""The digest, and `messages` by root, against the in-memory Kafka."""

import json
from contextlib import closing

import pytest

from stream_trtd.cli.story_tables import build_digest_table, build_ranking_table
from stream_trtd.decoding.timestamps import format_time, parse_time
from stream_trtd.kafka.commands.digest import build_digest
from stream_trtd.kafka.commands.messages import find_input_positions, find_story
from stream_trtd.pipeline.output_records import encode_events
from stream_trtd.trends.records import BreakingRecord, RankedStory, TopRecord, encode_trend
from tests.support.scripted import build_event

START = parse_time("2020-05-01T09:00Z")
EVENTS = [
    build_event("updated", 0, name="harbour whale", title="Whale in the | *harbour*"),
    build_event("merged", 1, merged_into=2, seed_ids=("0",)),
    build_event("retired", 2, parent_id=0),
    build_event("born", 3, name="budget vote"),
    build_event("updated", 4, muted=True),
]
LABELS = [(None, 0), (0, -1), (0, 0), (1, 61), (2, 62), (0, 63), (0, 120), (3, 5), (4, 5), (None, 5)]
"""(cluster id, minutes after START)"""


@pytest.fixture
def deployment_arguments(memory):
    for topic in ("out", "out.clusters", "out.trends"):
        memory.kafka.create_topic(topic, 1)
    for offset, (cluster_id, minutes) in enumerate(LABELS):
        label = {"id": str(offset), "cluster_id": cluster_id, "time": format_time(START + 60_000 * minutes)}
        position = {"topic": "in", "partition": 0, "offset": offset}
        memory.kafka.write_records("out", [(None, json.dumps(label | position).encode())])
    memory.kafka.write_records("out", [(None, b"junk")])
    memory.kafka.write_records(
        "out.clusters", [(b"%d" % event.cluster_id, encode_events([event])) for event in EVENTS]
    )
    memory.kafka.write_records(
        "out.trends", [(b"trends", encode_trend(BreakingRecord(1, "whale", [], 9, 2.0, START + 3_660_000)))]
    )
    return memory.command_arguments


def test_digest_counts_period_by_root(deployment_arguments):
    digest = build_digest(*deployment_arguments, START, START + 7_200_000, only_trending=False)
    table = build_digest_table(digest)
    assert table.format_text().splitlines() == [
        "total  peak/h         peak hour         announced  id  "
        "stories from 2020-05-01 09:00 to 2020-05-01 11:00 UTC",
        "    4       3  2020-05-01 10:00  2020-05-01 10:01   0  Whale in the | *harbour*",
        "    1       1  2020-05-01 09:00                 -   3  budget vote",
    ]
    assert table.format_markdown().splitlines()[2].endswith(r"| 0 | Whale in the \| \*harbour\* |")
    [story] = build_digest(*deployment_arguments, START, None, only_trending=True).stories
    assert (story.cluster_id, story.total) == (0, 5)


def test_trending_table_lists_trending_stories():
    ranking = TopRecord(START, [RankedStory(1, "good morning", 90, 1.0)], [RankedStory(2, "whale", 9, 8.0)])
    assert build_ranking_table(ranking, is_trending=True).rows == [["9", "8.0", "2", "whale"]]


def test_messages_include_children_and_seeds(deployment_arguments):
    clients, topic_names = deployment_arguments
    with closing(clients.create_admin()) as admin:
        story = find_story(clients, admin, topic_names, 1)
        positions = find_input_positions(clients, admin, topic_names, story)
    assert (story.last_event.cluster_id, story.ids, story.end) == (0, {0, 1, 2}, None)
    assert sorted(position.offset for position in positions) == list(range(7))
