"""Deletions, edits, trends and the client commands, against the in-memory Kafka."""

import json
import re
from contextlib import suppress
from itertools import count, takewhile

import pytest
import zstandard

from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.clustering.learner import Learner
from stream_trtd.errors import EditError, UserError
from stream_trtd.kafka.commands.edit import request_edit
from stream_trtd.kafka.commands.messages import find_input_positions, find_story, read_input_records
from stream_trtd.kafka.commands.top import RankingReader
from stream_trtd.kafka.store.chunked_table import ChunkedTable
from stream_trtd.kafka.topics.provisioning import provision_topics
from stream_trtd.kafka.topics.specs import build_topic_specs
from stream_trtd.serialization.patches import FrameCodec
from stream_trtd.trends.records import BreakingRecord, RankedStory, TopRecord, encode_trend
from tests.clustering.corrections.test_apply_deletions import RUMOUR
from tests.support.deployment.audit import audit_deployment
from tests.support.stories import MessageGenerator, build_uniform_weights


def produce_texts(memory, texts, keys=None, topic="in"):
    first_id, memory.produced_count = memory.produced_count, memory.produced_count + len(texts)
    values = [json.dumps({"id": n, "text": text}).encode() for n, text in enumerate(texts, first_id + 1)]
    memory.kafka.write_records(
        topic, zip(keys or [b"%d" % n for n in range(first_id, memory.produced_count)], values, strict=True)
    )
    return values


def produce_stories(memory, story_names, count=120):
    """Produce `count` messages of `story_names`, wait for their labels, and return each story's values."""
    messages = MessageGenerator(memory.produced_count).generate_messages(
        build_uniform_weights(*story_names), count
    )
    values = produce_texts(memory, [text for _, text in messages])
    memory.wait_until_drained()
    return {
        name: [value for (story, _), value in zip(messages, values, strict=True) if story == name]
        for name in story_names
    }


def get_cluster_id(memory, story):
    return next(event["cluster_id"] for event in memory.read_events() if f"{story}0x" in event["terms"])


def is_stored(memory, word):
    """Return whether `word` is in the compacted state or model topic, or in a cluster's latest event."""
    stored_values = list(memory.kafka.read_table(memory.get_topic_name("clusters")).values())
    for suffix in ("state", "model"):
        table = ChunkedTable()
        for key, record in memory.kafka.read_table(memory.get_topic_name(suffix)).items():
            if key != b"summary":
                table.apply_record(key, record)
        for name in filter(lambda name: "+" not in name, table):
            with suppress(zstandard.ZstdError):  # Every version that the base and its patches hold.
                stored_values.append(zstandard.decompress(frame := table.get_value(name)))
                for patch_name in takewhile(table.__contains__, (f"{name}+{number}" for number in count())):
                    frame = FrameCodec().apply_patches(frame, [table.get_value(patch_name)])
                    stored_values.append(zstandard.decompress(frame))
    return any(word in value.lower() for value in stored_values)


def send_edit(memory, *fields, **keyword_fields):
    return request_edit(*memory.command_arguments, Edit(*fields, **keyword_fields), 30)


def read_trends(memory):
    return [json.loads(record.value) for record in memory.kafka.read_records(memory.get_topic_name("trends"))]


@pytest.mark.parametrize("how", ["tombstone", "deletion in another topic"])
def test_a_deletion_alone_clears_the_state_and_the_page(memory, how):
    memory.inputs, memory.settings["format"] = ["in", "other"], "twitter-v1"
    memory.create_input(2)
    produce_texts(memory, RUMOUR, [b"ann"] * 4)
    memory.start_instance(), memory.start_instance()
    produce_stories(memory, "abc")
    memory.kafka.write_records("other", [(b"ann", None)])
    memory.clock.sleep(5)
    assert is_stored(memory, b"quillon")
    if how == "tombstone":
        memory.kafka.write_records("in", [(b"ann", None)])
    else:
        memory.kafka.write_records(
            "other", [(None, b'{"delete":{"status":{"id":%d}}}' % n) for n in (1, 2, 3, 4)]
        )
    memory.wait_until(
        lambda: not is_stored(memory, b"quillon"), "the terms to be deleted", timeout_seconds=15
    )
    assert memory.read_summary()["window"]["messages"] == 120
    assert "quillon" not in json.dumps(read_trends(memory)[-1])


def test_reprocessed_tombstone_does_not_delete_later_posts(memory):
    memory.create_input().kafka.write_records("in", [(b"ann", None)])
    produce_texts(memory, RUMOUR, [b"ann"] * 4)
    instance = memory.start_instance()
    produce_stories(memory, "abc", 100)
    instance.stop()
    memory.kafka.groups[memory.group].offsets.clear()
    memory.kafka.delete_topic(memory.get_topic_name("offsets"))
    memory.start_instance()
    produce_stories(memory, "abc", 10)
    assert memory.read_summary()["window"]["messages"] == 114


def test_tombstones_do_not_validate_input_format(memory):
    memory.create_input().kafka.write_records("in", [(b"ann", None)])
    memory.start_instance()
    memory.wait_until_drained()
    assert memory.read_summary()["progress"]["decodings"] == []


def test_edits_propagate_to_all_instances_and_survive_restart(memory):
    instances = memory.create_input(3).start_instance(), memory.start_instance()
    produce_stories(memory, "abc")
    renamed_id, muted_id = get_cluster_id(memory, "a"), get_cluster_id(memory, "b")
    memory.clock.sleep(15)
    assert all(instance.get_metric("breaking_story", cluster_id=str(muted_id)) for instance in instances)
    assert send_edit(memory, "rename", renamed_id, "Ours").name == "Ours"
    response = send_edit(memory, "mute", muted_id)
    memory.clock.sleep(3)
    for instance in instances:
        assert instance.get_metric("model_version") == response.model
        assert instance.get_metric("top_cluster_messages", name="Ours")
        assert not instance.get_metric("top_cluster_messages", cluster_id=str(muted_id))
        assert not instance.get_metric("breaking_story", cluster_id=str(muted_id))
        instance.kill()
    assert {
        story.cluster_id for story in RankingReader(*memory.command_arguments).find_ranking(None).stories
    } == {
        renamed_id,
        get_cluster_id(memory, "c"),
    }

    memory.start_instance()
    produce_stories(memory, "ab", 20)
    new_labels = [label for label in audit_deployment(memory) if int(label["id"]) > 120]
    assert {label["cluster_id"] for label in new_labels} == {renamed_id, muted_id}
    assert {label["name"] for label in new_labels if label["cluster_id"] == renamed_id} == {"Ours"}
    assert [event["edit"] for event in memory.read_events() if "edit" in event] == ["rename", "mute"]


def test_edits_are_rejected_or_queued_and_not_reapplied_after_reset(memory):
    instance = memory.create_input().start_instance()
    produce_stories(memory, "abc")
    memory.kafka.write_records(
        memory.get_topic_name("edits"), [(None, b"\xff"), (None, b'{"kind":"merge","cluster_id":0}')]
    )
    with pytest.raises(EditError, match="no cluster 99"):
        send_edit(memory, "mute", 99)
    instance.stop()
    memory.kafka.write_records(
        memory.get_topic_name("edits"), [(None, b'{"kind":"dissolve","cluster_id":0}')]
    )
    instance = memory.start_instance()
    memory.wait_until(lambda: memory.read_events()[-1].get("edit") == "dissolve", "the edit")
    instance.stop()
    records = len(memory.kafka.read_records(memory.get_topic_name("edits")))
    memory.run_reset()
    memory.run_once(50)
    assert len(memory.kafka.read_records(memory.get_topic_name("edits"))) == records == 8


def read_last_edit_response(memory):
    memory.clock.sleep(20)
    return json.loads(memory.kafka.read_records(memory.get_topic_name("edits"))[-1].value)


def test_timed_out_edit_is_rejected_by_the_next_learner(memory):
    instance = memory.create_input().start_instance()
    produce_stories(memory, "abc")
    instance.stop()
    with pytest.raises(UserError, match="has expired and will not be applied"):
        send_edit(memory, "dissolve", 0)

    memory.start_instance()

    assert "expired" in read_last_edit_response(memory)["refused"]
    assert not [event for event in memory.read_events() if "edit" in event]


def test_edit_that_expires_between_application_and_commit_is_rejected(memory, monkeypatch):
    memory.create_input().start_instance()
    produce_stories(memory, "abc")
    apply_edit = Learner.apply_edit

    def apply_edit_and_pause(learner, edit):
        memory.clock.sleep(60)
        return apply_edit(learner, edit)

    monkeypatch.setattr(Learner, "apply_edit", apply_edit_and_pause)
    with pytest.raises(UserError, match="has expired"):
        send_edit(memory, "dissolve", 0)
    memory.clock.sleep(20)

    assert "expired" in read_last_edit_response(memory)["refused"]
    assert not [event for event in memory.read_events() if "edit" in event]


@pytest.mark.parametrize(
    ("retained_count", "has_checksums"),
    [(0, True), (60, True), (60, False)],
    ids=["recreated topic", "truncated log", "labels without checksums"],
)
def test_omits_unrelated_records_at_reused_offsets(memory, retained_count, has_checksums):
    instance = memory.create_input().start_instance()
    story_values = produce_stories(memory, "abc")["a"]
    instance.stop()
    retained_values = [record.value for record in memory.kafka.read_records("in")[:retained_count]]
    if retained_count:
        memory.get_log("in").truncate_tail(120 - retained_count)
    else:
        memory.kafka.delete_topic("in")
        memory.create_input().produced_count = 0  # The new records have the same ids and keys.
    produce_texts(memory, ["an unrelated text"] * 120)
    if not has_checksums:
        log = memory.get_log(memory.output)
        for offset, entry in log.iter_committed():
            log.entries[offset] = entry._replace(value=re.sub(rb',"checksum":\d+', b"", entry.value))

    clients, topic_names = memory.command_arguments
    admin = clients.create_admin()
    story = find_story(clients, admin, topic_names, get_cluster_id(memory, "a"))
    positions = find_input_positions(clients, admin, topic_names, story)

    assert len(positions) == len(story_values)
    assert list(read_input_records(clients, admin, positions)) == [
        [value for value in story_values if value in retained_values]
    ]


def test_finds_ranking_at_past_event_time(memory):
    memory.kafka.create_topic(topic := memory.get_topic_name("trends"), 2)
    assert RankingReader(*memory.command_arguments).find_ranking(None) is None
    start, records = 10**12, []
    tops = [TopRecord(start + 60_000 * n, [RankedStory(n, "whale", n, 1.0)]) for n in range(1000)]
    for top in tops:
        records += [
            top,
            *[BreakingRecord(1, "whale", [], 9, 2.0, top.time)] * (500 if top is tops[700] else 1),
        ]
    memory.kafka.write_records(
        topic, [(b"trends", encode_trend(trend)) for trend in records] + [(b"trends", b"junk")]
    )
    rankings = RankingReader(*memory.command_arguments)
    assert (rankings.find_ranking(None), rankings.find_ranking(start - 1)) == (tops[-1], None)
    for top in [*tops[::111], tops[700], tops[701]]:
        assert rankings.find_ranking(top.time) == rankings.find_ranking(top.time + 59_999) == top


def test_reads_story_by_any_merged_id_within_its_time_range(memory):
    memory.create_input(2).start_instance()
    produce_stories(memory, "xyz")
    memory.clock.sleep(40)
    values_by_story = produce_stories(memory, "ab")
    memory.clock.sleep(40)
    values_by_story |= produce_stories(memory, "cx")
    a, b, c = (get_cluster_id(memory, story) for story in "abc")
    (
        send_edit(memory, "merge", a, into=b),
        send_edit(memory, "merge", b, into=c),
        send_edit(memory, "dissolve", a),
    )
    memory.clock.sleep(70)
    produce_stories(memory, "xyz")
    memory.get_log(memory.get_topic_name("clusters")).compact()
    # Relabel records outside the story's lifetime, so that reading them would change the result.
    for log in memory.kafka.topics[memory.output].logs:
        for offset, entry in log.iter_committed():
            if not 120 < int((label := json.loads(entry.value))["id"]) <= 360:
                log.entries[offset] = entry._replace(value=json.dumps(label | {"cluster_id": a}).encode())

    clients, topic_names = memory.command_arguments
    admin = clients.create_admin()
    for cluster_id in (a, b, c):
        story = find_story(clients, admin, topic_names, cluster_id)
        positions = find_input_positions(clients, admin, topic_names, story)
        [values] = read_input_records(clients, admin, positions)
        assert sorted(values) == sorted(values_by_story["a"] + values_by_story["b"] + values_by_story["c"])
    memory.kafka.delete_records("in", 0, len(memory.get_log("in").entries))
    assert 0 < len(next(read_input_records(clients, admin, positions))) < len(values)
    with pytest.raises(UserError, match="no cluster 99"):
        find_story(clients, admin, topic_names, 99)


def test_runs_without_optional_topics_and_uses_them_once_created(memory, find_log_entries):
    clients, topic_names = memory.create_input().command_arguments
    provision_topics(clients.create_admin(), memory.clock, topic_names, 1, None)
    optional_topics = [topic_names.offsets, topic_names.trends, topic_names.edits]
    for topic in optional_topics:
        memory.kafka.delete_topic(topic)
    memory.kafka.allows_topic_creation = False
    assert all(memory.run_check()[f"topic {topic}"].startswith("note") for topic in optional_topics)
    memory.start_instance()
    produce_stories(memory, "abc")
    warnings = find_log_entries("continuing without")
    assert [entry.topic for entry in warnings if "kafka-topics.sh" in entry.remedy] == optional_topics
    with pytest.raises(UserError, match="does not exist"):
        send_edit(memory, "mute", 0)

    for topic in optional_topics:
        memory.kafka.create_topic(
            topic, 1, next(spec.settings for spec in build_topic_specs(topic_names, 1) if spec.name == topic)
        )
    send_edit(memory, "mute", 0)
    assert read_trends(memory)[-1]["kind"] == "top"
    memory.kafka.delete_topic(topic_names.trends)
    memory.kafka.delete_topic(topic_names.edits)
    memory.clock.sleep(70)
    produce_stories(memory, "def")
    audit_deployment(memory)
    assert memory.kafka.read_table(topic_names.offsets)
