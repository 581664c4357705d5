import numpy as np
import pytest

from stream_trtd.count.sampling import CHATTER, encode_story_labels, find_countable_stories, sample_windows


def sample_seeded_windows(stories, window_count=300, max_size=5000):
    return list(sample_windows(stories, window_count, max_size, np.random.default_rng(0)))


def test_counts_stories_with_five_messages_and_excludes_chatter():
    stories = encode_story_labels(["a"] * 4 + ["b"] * 5 + [None] * 9 + ["c"] * 6)
    assert stories[[0, 4, 9, 18]].tolist() == [0, 1, CHATTER, 2]
    assert find_countable_stories(stories).tolist() == [1, 2]


def test_windows_span_sizes_and_skewed_counts_with_and_without_chatter():
    stories = np.random.default_rng(0).integers(CHATTER, 200, 20_000)
    windows = sample_seeded_windows(stories)
    sizes = [len(rows) for rows in windows]
    counts = [len(find_countable_stories(stories[rows])) for rows in windows]

    assert len(windows) == 300
    assert all((np.diff(rows) > 0).all() for rows in windows)
    assert 50 <= min(sizes) < 60
    assert 4000 < max(sizes) <= 5000
    assert (min(counts), max(counts)) == (1, 200)
    assert np.median(counts) < np.mean(counts) / 2
    assert 50 < sum(CHATTER in stories[rows] for rows in windows) < 250


@pytest.mark.parametrize("stories", [np.zeros(49, int), np.full(500, CHATTER), np.arange(500)])
def test_a_stream_too_short_or_without_stories_gives_no_window(stories):
    assert sample_seeded_windows(stories, window_count=10) == []
