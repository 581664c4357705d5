"""Each row's author, id, links and age flag, from the decoded message to the restored state."""

import numpy as np
import zstandard

from stream_trtd.clustering.learner import Learner
from stream_trtd.decoding.messages import Deletion, Messages
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.pipeline.replay import replay_stream
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from tests.support.stories import MessageGenerator, build_uniform_weights

SETTINGS = ClusterSettings(embedding="none", window_min_messages=1000, window_max_messages=1000)
START_MS = 10**12


def make_messages(count, **columns):
    texts = [text for _, text in MessageGenerator().generate_messages(build_uniform_weights("a", "b"), count)]
    columns = {
        "ids": [f"post{number}." for number in range(count)],
        "times": START_MS + np.arange(count),
        "authors": [f"writer{number % 7}" for number in range(count)],
        "links": [(f"https://a.example/{number}.",) * (number % 2) for number in range(count)],
        "is_old": np.arange(count) % 5 == 0,
    } | columns
    return Messages(texts=texts, **columns)


def learn_messages(messages, settings=SETTINGS):
    pipeline = Pipeline(settings)
    list(replay_stream(pipeline, [messages], BatchSettings(batch_size=100)))
    return pipeline.learner


def test_metadata_follows_rows_through_expiry_and_restore():
    messages = make_messages(2500)
    learner = learn_messages(messages)
    restored = Learner.from_snapshot(SETTINGS, learner.create_snapshot())
    assert restored.author_key == learner.author_key
    state = restored._state
    expected = messages.take_rows(list(map(messages.ids.index, state.row_metadata.ids)))
    assert state.window.first_position > 0
    assert (state.texts, state.row_metadata.links) == (expected.texts, expected.links)
    assert state.row_metadata.is_old.tolist() == expected.is_old.tolist()
    assert (
        len(set(zip(state.authors.tolist(), expected.authors, strict=True))) == len(set(state.authors)) == 7
    )


def test_snapshot_has_no_author_and_nothing_of_a_deleted_account():
    learner = learn_messages(make_messages(100, deletions=[(100, Deletion("writer1", is_account=True))]))
    stored = b"".join(map(zstandard.decompress, learner.create_snapshot().values()))
    values = b"writer", b"post1.", b"example/1.", b"post3.", b"example/3."
    assert [value in stored for value in values] == [False, False, False, True, True]


def test_author_hashes_differ_between_states_but_not_between_runs():
    first, repeated, other = (
        learn_messages(make_messages(count))._state.authors[0] for count in (50, 50, 60)
    )
    assert first == repeated != other


def test_message_far_behind_the_stream_is_old():
    times = START_MS + np.arange(100)
    times[70] = START_MS // 2
    state = learn_messages(make_messages(100, times=times, is_old=None))._state
    assert [state.row_metadata.ids[row] for row in np.flatnonzero(state.row_metadata.is_old)] == ["post70."]


def test_sources_are_authors_or_else_ids_or_else_rows():
    messages = make_messages(6, authors=["a", "a", "", "", "", ""], ids=["1", "2", "3", "3", "", ""])
    sources = learn_messages(messages)._state.get_source_keys(np.arange(6)).tolist()
    assert list(map(sources.index, sources)) == [0, 0, 2, 2, 4, 5]
