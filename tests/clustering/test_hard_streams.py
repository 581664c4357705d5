"""Floods, boilerplate, dominant stories, languages and load."""

import pytest

from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights, build_vocabulary

STORIES = [f"story{letter}" for letter in "abcdefghijkl"]


def build_flooded_stream(retweet):
    writer, stream = MessageGenerator(), PipelineHarness()
    for _ in range(30):
        flood = [("flood", f"RT @user{n}: {retweet} http://t.co/{n}") for n in range(450)]
        stream.feed_messages(
            flood + writer.generate_messages(build_uniform_weights(*STORIES), 50), batch_size=500
        )
    return stream


@pytest.mark.parametrize("retweet", ["free giveaway tonight", "storya1x storyb1x storyc1x giveaway tonight"])
def test_retweet_flood_absorbs_no_story_and_counts_every_copy(retweet):
    stream = build_flooded_stream(retweet)
    stream.assert_distinct_clusters(["flood", *STORIES])
    assert stream.get_cluster("flood").size == 30 * 450
    assert stream.last_update.stats.messages == 30 * 500


def test_flood_with_terms_of_two_stories_does_not_merge_them():
    build_flooded_stream("storya0x storyb0x giveaway tonight").assert_distinct_clusters(STORIES)


def test_duplicate_only_stream_is_counted_and_emits_events():
    stream = PipelineHarness().feed_messages([("flood", "win a free holiday")] * 2000)
    assert stream.last_update.stats.messages == stream.get_cluster("flood").size == 2000
    assert stream.events[-1].size > 1000


@pytest.mark.parametrize("background_count", [0, 100])
def test_a_flood_of_near_copies_keeps_one_id(background_count):
    writer, stream = MessageGenerator(), PipelineHarness()
    for step in range(20):
        flood = [("flood", f"win a free holiday with code {step}x{n}") for n in range(400)]
        stream.feed_messages(
            flood + writer.generate_messages(build_uniform_weights(*STORIES), background_count),
            batch_size=500,
        )
    stream.assert_distinct_clusters(list(stream.id_counts))
    assert len(stream.id_counts["flood"]) == 1


def test_flood_longer_than_window_keeps_id_and_total():
    writer, stream = MessageGenerator(), PipelineHarness(window_min_messages=400, window_seconds=60)
    for _ in range(20):
        stream.feed_messages(
            [("flood", "win a free holiday")] * 100
            + writer.generate_messages(build_uniform_weights(*STORIES), 100)
        )
    assert len(stream.id_counts["flood"]) == 1
    assert stream.get_cluster("flood").size < stream.get_cluster("flood").total == 2000


@pytest.mark.parametrize("batch", [20, 500])
@pytest.mark.parametrize(
    "suffixes",
    [
        ["election"],
        ["- Daily Planet Gazette"],
        ["- Daily Planet Gazette", ""],
        ["| Harbour Post", "| Valley Herald", "| City Wire"],
    ],
    ids=["keyword", "suffix", "suffix on half", "three sites"],
)
def test_boilerplate_causes_no_merges_and_is_excluded_from_names(suffixes, batch):
    writer, stream = MessageGenerator(), PipelineHarness()
    messages = [
        (story, f"{text} {writer.rng.choice(suffixes)}")
        for story, text in writer.generate_messages(build_uniform_weights(*STORIES), 3000)
    ]
    stream.feed_messages(messages, batch).assert_distinct_clusters(STORIES, min_share=0.85)
    for story in STORIES:
        cluster_id = stream.get_cluster_id(story, 0.85)
        [name] = [cluster.name for cluster in stream.learner.list_clusters() if cluster.id == cluster_id]
        assert set(name.split()) <= set(build_vocabulary(story))


def test_dominant_story_is_not_split_and_small_stories_are_detected():
    weights = dict.fromkeys(STORIES, 3.25) | {"huge": 60, "tiny": 1}
    PipelineHarness().feed_messages(
        MessageGenerator().generate_messages(weights, 5000), batch_size=500
    ).assert_distinct_clusters(list(weights))


def test_languages_do_not_cluster_on_their_function_words():
    writer = MessageGenerator()
    templates = [
        "{} de la {} que en el {} para los {}",
        "Die {} und der {} ist mit dem {} auch {}",
        "{} и {} это не {} на {}",
    ]
    messages = [
        (story, templates[STORIES.index(story) % 3].format(*text.split()))
        for story, text in writer.generate_messages(build_uniform_weights(*STORIES), 1000)
    ]
    stream = PipelineHarness().feed_messages(messages)
    stream.assert_distinct_clusters(STORIES)
    assert all(
        term.startswith("story") for cluster in stream.learner.list_clusters() for term in cluster.terms
    )


def test_under_load_a_sample_is_learned_and_every_message_is_labelled_and_counted():
    writer = MessageGenerator()
    stream = PipelineHarness(step=1, window_min_messages=1000, window_max_messages=4000)
    stream.feed_messages(writer.generate_messages(build_uniform_weights(*STORIES), 20_000), batch_size=2000)
    stream.feed_messages(
        writer.generate_messages(build_uniform_weights(*STORIES) | {"late": 0.1}, 10_000), batch_size=2000
    )
    assert stream.last_update.stats.sampled_share < 0.3
    assert stream.last_update.stats.messages > 4000 * 3
    stream.assert_distinct_clusters([*STORIES, "late"])
    assert sum(cluster.total for cluster in stream.learner.list_clusters()) == pytest.approx(
        30_000, rel=0.002
    )


def test_templates_that_differ_only_in_a_number_are_stories_and_not_boilerplate():
    templates = ["disk full on host {}", "payment declined for order {}", "login blocked at gate {}"]
    stream = PipelineHarness().feed_messages(
        [(text, text.format(number)) for number in range(10, 60) for text in templates]
    )
    stream.assert_distinct_clusters(templates)


def test_footer_introduced_in_full_window_leaves_no_cluster():
    writer = MessageGenerator()
    stream = PipelineHarness().feed_messages(
        writer.generate_messages(build_uniform_weights(*STORIES), 1000), 500
    )
    noise_messages = [
        (None, " ".join(f"stray{writer.rng.randrange(9999)}x" for _ in range(5))) for _ in range(200)
    ]
    later_messages = writer.generate_messages(build_uniform_weights(*STORIES), 400) + noise_messages
    writer.rng.shuffle(later_messages)
    footer = " - sign up for our free morning briefing"
    stream.feed_messages(
        [(story, text + footer * (index % 3 == 0)) for index, (story, text) in enumerate(later_messages)], 10
    )
    assert not [cluster.name for cluster in stream.learner.list_clusters() if "briefing" in cluster.terms[:4]]


def test_three_messages_with_common_suffix_create_cluster():
    openings = ["Angry drivers block roads over", "Minister defends sudden", "Farmers march today against"]
    PipelineHarness().feed_messages(
        [("it", f"{opening} fuel tax rise") for opening in openings]
    ).get_cluster_id("it")
