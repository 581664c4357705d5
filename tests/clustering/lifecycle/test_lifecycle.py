"""Ids, events, names and trends."""

from collections import Counter

import pytest

from stream_trtd.clustering.results import REASONS
from tests.support.command import generate_sample_rows
from tests.support.data import read_stream
from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights, build_vocabulary

BACKGROUND_STORIES = build_uniform_weights("ant", "bee", "cow", "doe")
SHORT_WINDOW_SETTINGS = {"window_min_messages": 600, "window_seconds": 300}


def mix_with_background(writer, story, words, count=40):
    messages = writer.generate_messages(BACKGROUND_STORIES, 200 - count) + [
        (story, writer.generate_text(words)) for _ in range(count)
    ]
    writer.rng.shuffle(messages)
    return messages


def test_term_drift_keeps_id_and_updates_name():
    writer, stream = MessageGenerator(), PipelineHarness(**SHORT_WINDOW_SETTINGS)
    for step in range(30):
        stream.feed_messages(mix_with_background(writer, "elk", build_vocabulary("elk", first=step // 2)))
    stream.assert_distinct_clusters(["elk", *BACKGROUND_STORIES])
    assert not set(stream.get_cluster("elk").name.split()) & set(build_vocabulary("elk"))


def test_expired_story_retires_and_recurs_with_new_id():
    writer, stream = MessageGenerator(), PipelineHarness(**SHORT_WINDOW_SETTINGS)
    stream.feed_messages(mix_with_background(writer, "elk", build_vocabulary("elk"))).feed_messages(
        writer.generate_messages(BACKGROUND_STORIES, 1600)
    )
    assert [event.cluster_id for event in stream.get_events("retired")] == [stream.get_cluster_id("elk")]
    assert stream.get_events("retired")[0].terms[0] == "elk0x"
    stream.feed_messages(mix_with_background(writer, "again", build_vocabulary("elk")))
    assert stream.get_cluster_id("again") > stream.get_cluster_id("elk")


def test_idle_period_preserves_terms_and_ids():
    writer = MessageGenerator()
    stream = PipelineHarness().feed_messages(writer.generate_messages(BACKGROUND_STORIES, 400))
    initial_clusters = {
        cluster.id: (cluster.name, cluster.terms) for cluster in stream.learner.list_clusters()
    }
    stream.time += 3 * 86_400_000
    stream.feed_messages(writer.generate_messages(build_uniform_weights("ant"), 5), batch_size=1)
    assert {
        cluster.id: (cluster.name, cluster.terms) for cluster in stream.learner.list_clusters()
    } == initial_clusters
    assert len(stream.id_counts["ant"]) == 1


def test_names_are_stable_with_equally_weighted_terms():
    stream = PipelineHarness(**SHORT_WINDOW_SETTINGS).feed_messages(
        MessageGenerator().generate_messages(BACKGROUND_STORIES, 400)
    )
    names = {cluster.id: cluster.name for cluster in stream.learner.list_clusters()}
    stream.events.clear()
    stream.feed_messages(MessageGenerator(1).generate_messages(BACKGROUND_STORIES, 4000), batch_size=50)
    assert stream.events
    assert all(event.name == names[event.cluster_id] for event in stream.events)


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (
            ["The Boston Marathon explosions"] * 2 + ["At the Boston marathon: explosions!"],
            "boston marathon explosions",
        ),
        (["#PrayForBoston sad", "#PrayForBoston tonight", "wow #PrayForBoston"], "pray boston"),
        (["杭州保姆纵火案开庭", "杭州保姆纵火案宣判", "回顾杭州保姆纵火案"], "杭州保姆纵火案"),
        (
            ["ドジャースと大谷翔平が契約", "ドジャースの大谷翔平が会見", "ドジャースで大谷翔平が活躍"],
            "ドジャース 大谷翔平",
        ),
        (["น้ำท่วมหนัก", "หนีน้ำท่วม", "ข่าวน้ำท่วม"], "น้ำท่วม"),
        (["İzmir'de deprem", "İzmir deprem paniği", "İzmir için deprem uyarısı"], "izmir deprem"),
    ],
)
def test_names_use_original_spellings(texts, name):
    stream = PipelineHarness().feed_messages(
        [("it", text) for text in texts] + MessageGenerator().generate_messages(BACKGROUND_STORIES, 100)
    )
    assert stream.get_cluster("it").name == name


def test_single_story_stream_is_named_by_terms_in_every_message():
    rng = MessageGenerator().rng
    texts = [f"Harbour fire: {' '.join(rng.sample(build_vocabulary('elk'), 3))}" for _ in range(200)]
    stream = PipelineHarness().feed_messages([("it", text) for text in texts])
    assert stream.get_cluster("it").name.startswith("harbour fire")


@pytest.mark.parametrize("boilerplate", ["新浪财经", "保姆"])
def test_boilerplate_does_not_alter_name_in_unspaced_script(boilerplate):
    writer = MessageGenerator()
    texts = [("it", f"杭州保姆纵火案 {number}") for number in range(10, 60)]
    messages = texts + writer.generate_messages(
        build_uniform_weights(*(f"story{letter}" for letter in "abcdefghijkl")), 450
    )
    stream = PipelineHarness().feed_messages(
        [(story, f"{text}【{boilerplate}】") for story, text in messages], 500
    )
    assert stream.get_cluster("it").name == "杭州保姆纵火案"


def test_converging_stories_retire_one_id_without_merge_event():
    writer, stream = MessageGenerator(), PipelineHarness(**SHORT_WINDOW_SETTINGS)
    stream.feed_messages(writer.generate_messages(BACKGROUND_STORIES | {"elk": 0.4, "fox": 0.4}, 1600))
    ids, words = (
        {stream.get_cluster_id("elk"), stream.get_cluster_id("fox")},
        build_vocabulary("elk")[1:] + build_vocabulary("fox")[1:],
    )
    for _ in range(6):
        combined_messages = [
            (story, " ".join([text, *writer.rng.sample(words, 5)]))
            for story, text in writer.generate_messages(build_uniform_weights("elk", "fox"), 60)
        ]
        stream.feed_messages(combined_messages + writer.generate_messages(BACKGROUND_STORIES, 140))
    [final_event] = stream.get_events("merged") + stream.get_events("retired")
    assert (final_event.event, final_event.cluster_id in ids) == ("retired", True)


def test_cluster_total_equals_label_count_after_merges():
    stream = PipelineHarness(**SHORT_WINDOW_SETTINGS).feed_messages(
        [(row["label"], row["text"]) for row in read_stream("tweets-t")[:6000]], 10
    )
    label_counts = sum(stream.id_counts.values(), Counter())
    assert stream.get_events("merged")
    for event in stream.get_events("merged"):
        label_counts[event.merged_into] += label_counts[event.cluster_id]
    totals = {cluster.id: cluster.total for cluster in stream.learner.list_clusters()}
    assert totals == {cluster_id: label_counts[cluster_id] for cluster_id in totals}


@pytest.mark.parametrize("batch", [7, 500])
def test_events_account_for_every_id(batch):
    stream = PipelineHarness(**SHORT_WINDOW_SETTINGS).feed_messages(
        [(row["label"], row["text"]) for row in generate_sample_rows(6000)], batch
    )
    live_ids, ended_ids = set(), set()
    for event in stream.events:
        assert event.name
        assert event.terms
        assert (event.cluster_id in live_ids) == (event.event not in ("born", "split"))
        assert event.cluster_id not in ended_ids
        live_ids.add(event.cluster_id)
        if event.event in ("merged", "retired"):
            live_ids.remove(event.cluster_id)
            ended_ids.add(event.cluster_id)
        assert {event.merged_into, event.split_from} <= live_ids | {None}
    assert ended_ids
    assert live_ids == {cluster.id for cluster in stream.learner.list_clusters()}
    assert {
        cluster_id for label_counts in stream.id_counts.values() for cluster_id in label_counts
    } <= live_ids | ended_ids | {-1}


def test_detached_model_is_unaffected_by_later_updates():
    writer = MessageGenerator()
    stream = PipelineHarness(**SHORT_WINDOW_SETTINGS).feed_messages(
        writer.generate_messages(BACKGROUND_STORIES, 400)
    )
    model, extract_features = stream.learner.model, stream.pipeline.extractor.extract_features
    texts = [text for _, text in writer.generate_messages(BACKGROUND_STORIES, 20)] + ["unheard of", "😀"]
    batch_labels = model.label_messages(extract_features(texts))
    stream.feed_messages(writer.generate_messages(build_uniform_weights("elk", "fox"), 2000))
    single_labels = [model.label_messages(extract_features([text])) for text in texts]
    assert [label.cluster_ids[0] for label in single_labels] == batch_labels.cluster_ids.tolist()
    assert [label.scores[0] for label in single_labels] == batch_labels.scores.tolist()
    assert [REASONS[reason] for reason in batch_labels.reasons[-3:]] == [None, "no_match", "no_terms"]


def test_trend_distinguishes_rising_steady_and_falling_rates():
    writer = MessageGenerator()
    stream = PipelineHarness().feed_messages(
        writer.generate_messages({"steady": 5, "rising": 1, "fading": 4}, 2500)
    )
    stream.feed_messages(writer.generate_messages({"steady": 5, "rising": 5}, 500))
    trends = {story: stream.get_cluster(story).trend for story in ("fading", "steady", "rising")}
    assert trends["fading"] < 0.2 < 0.8 < trends["steady"] < 1.25 < 3 < trends["rising"]


def test_trend_is_flat_for_steady_duplicates_and_high_for_new_duplicates():
    stream = PipelineHarness().feed_messages([("old", "win a free holiday")] * 5000)
    assert 0.8 < stream.get_cluster("old").trend < 1.25
    assert stream.feed_messages([("new", "cheap watches here")] * 400).get_cluster("new").trend > 10


def test_examples_are_distinct_messages_of_the_cluster():
    messages = MessageGenerator().generate_messages(BACKGROUND_STORIES, 100)
    stream = PipelineHarness().feed_messages(
        [(story, prefix + text) for story, text in messages for prefix in ("", "RT @a: ")]
    )
    examples = stream.get_cluster("ant").examples
    assert len({text.removeprefix("RT @a: ") for text in examples}) == 3
    assert all("ant0x" in text for text in examples)
    assert [
        [example.text for example in cluster_examples]
        for cluster_examples in stream.learner.select_examples([stream.get_cluster_id("ant"), 999])
    ] == [examples, []]
