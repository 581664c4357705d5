"""Titles, examples, authors and links of live, fading and retired clusters."""

import pytest
import zstandard

from stream_trtd import StreamClusterer
from stream_trtd.clustering.learner import Learner
from tests.support.stories import MessageGenerator, build_uniform_weights

TITLE = "Ferry sinks in the Narrows"


def build_texts(count, phrase=TITLE, first=0):
    return [f"{phrase}: detail{number}x" for number in range(first, first + count)]


class StoryStream:
    def __init__(self, **settings):
        self.clusterer, self.writer = StreamClusterer(embedding=None, **settings), MessageGenerator()
        self.events = []
        self.learn_texts([], 100)

    def learn_texts(self, texts, other_count=0, **columns):
        """Learn other stories' messages, and then `texts`, whose ids are the texts unless given."""
        others = self.writer.generate_messages(build_uniform_weights(*"abcd"), other_count)
        self.clusterer.learn([text for _, text in others])
        self.events += self.clusterer.events
        labels = self.clusterer.learn(texts, **{"ids": texts} | columns)
        self.events += self.clusterer.events
        return labels

    def get_story(self):
        [story] = (cluster for cluster in self.clusterer.clusters() if "ferry" in cluster.terms)
        return story

    def read_snapshot(self):
        parts = self.clusterer._pipeline.learner.create_snapshot().values()
        return b"".join(map(zstandard.decompress, parts))


@pytest.mark.parametrize(
    ("texts", "authors", "expected_title", "author_count"),
    [
        (build_texts(6), "abcabc", TITLE, 3),
        (build_texts(6), "ababab", "", 2),
        (build_texts(6), None, TITLE, 6),
        ([TITLE] * 6, None, "", 6),
        (build_texts(6, f"RT @ann: {TITLE}"), "abcdef", "", 6),
    ],
)
def test_title_needs_three_writers(texts, authors, expected_title, author_count):
    stream = StoryStream()
    stream.learn_texts(texts, ids=range(6), authors=authors and list(authors))
    story = stream.get_story()
    assert (story.title, story.author_count, story.example_ids[0]) == (expected_title, author_count, "0")
    assert [(event.event, event.title) for event in stream.events if event.cluster_id == story.id] == [
        ("born", expected_title)
    ]


def test_seed_ids_are_members_labelled_before_creation():
    stream = StoryStream()
    texts = build_texts(8)
    labels = [stream.learn_texts([text])[0] for text in texts]
    story = stream.get_story()
    unlabelled = tuple(
        text for text, label in zip(texts, labels, strict=True) if label.cluster_id != story.id
    )
    assert unlabelled
    assert {event.seed_ids for event in stream.events if event.cluster_id == story.id} == {unlabelled}


@pytest.fixture
def faded_stream():
    """A stream whose story's peak has left the window, and whose last posts are about an inquiry."""
    stream = StoryStream(window_min_messages=600, window_seconds=60)
    stream.learn_texts(build_texts(80))
    stream.peak = stream.get_story()
    for step in range(14):
        stream.learn_texts(build_texts(2, "Narrows ferry inquiry opens", 100 + 2 * step), 100)
    assert stream.get_story().size < 30
    return stream


def test_fading_and_retired_cluster_keeps_its_peak_description(faded_stream):
    peak, story = faded_stream.peak, faded_stream.get_story()
    assert (story.id, story.name, story.title) == (peak.id, peak.name, TITLE)
    assert (story.examples, story.example_ids) == (peak.examples, peak.example_ids)
    pipeline = faded_stream.clusterer._pipeline
    restored = Learner.from_snapshot(pipeline.settings, pipeline.learner.create_snapshot())
    assert story in restored.list_clusters()
    faded_stream.learn_texts([], 1500)
    *_, last_event = (event for event in faded_stream.events if event.cluster_id == peak.id)
    assert (last_event.event, last_event.name, last_event.title) == ("retired", peak.name, TITLE)


def test_deleting_posts_that_left_the_window_removes_peak_description(faded_stream):
    assert b"detail0x" in faded_stream.read_snapshot()
    faded_stream.clusterer.forget(build_texts(80))
    [event] = faded_stream.clusterer.events
    assert event.title == faded_stream.get_story().title == "Narrows ferry inquiry opens"
    assert TITLE.encode() not in faded_stream.read_snapshot()


def test_title_is_removed_when_fewer_than_three_writers_remain():
    stream = StoryStream()
    stream.learn_texts(build_texts(6), authors=list("abcabc"))
    stream.clusterer.forget(authors=["c"])
    assert stream.get_story().title == stream.clusterer.events[-1].title == ""
