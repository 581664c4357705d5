"""Samples windows with skewed story counts from a labelled stream, for training and evaluation."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from stream_trtd.numeric.arrays import Ints

MIN_STORY_SIZE = 5
"""The minimum number of messages for a story to be counted in a window."""
MIN_WINDOW_SIZE = 50
CHATTER = -1

_CONTIGUOUS_PROBABILITY = 1 / 3
_MAX_CHATTER_SHARE = 0.6
_ATTEMPTS_PER_WINDOW = 20


def encode_story_labels(labels: Sequence[Hashable | None]) -> Ints:
    """Map each label to a story index from 0, and None to CHATTER."""
    story_indices: dict[Hashable | None, int] = {None: CHATTER}
    return np.array([story_indices.setdefault(label, len(story_indices) - 1) for label in labels], np.int64)


def find_countable_stories(stories: Ints) -> Ints:
    """Return the stories that have at least MIN_STORY_SIZE messages in `stories`."""
    return np.flatnonzero(np.bincount(stories[stories != CHATTER]) >= MIN_STORY_SIZE)


def sample_windows(
    stories: Ints, window_count: int, max_size: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield each window's row indices. A stream with few stories may yield fewer than `window_count`."""
    if len(stories) < MIN_WINDOW_SIZE:
        return
    for _ in range(window_count * _ATTEMPTS_PER_WINDOW):
        size = sample_log_uniform(MIN_WINDOW_SIZE, min(max_size, len(stories)), rng)
        if rng.random() < _CONTIGUOUS_PROBABILITY:
            rows = _sample_contiguous_rows(len(stories), size, rng)
        else:
            rows = _sample_contiguous_rows(len(stories), sample_log_uniform(size, len(stories), rng), rng)
            rows = rows[_sample_story_rows(stories[rows], rng)]
            rows = np.sort(rng.permutation(rows)[:size])
        if len(rows) >= MIN_WINDOW_SIZE and len(find_countable_stories(stories[rows])):
            yield rows
            window_count -= 1
            if not window_count:
                return


def _sample_story_rows(stories: Ints, rng: np.random.Generator) -> Ints:
    """Return the rows of a random subset of `stories`, adding chatter with probability 0.5."""
    candidates = find_countable_stories(stories)
    if not len(candidates):
        return candidates
    is_selected = np.isin(stories, rng.permutation(candidates)[: sample_log_uniform(1, len(candidates), rng)])
    rows = np.flatnonzero(is_selected)
    if rng.random() < 0.5:
        return rows
    # One message per excluded story also acts as chatter; a fully labelled stream has no other source.
    excluded_rows = rng.permutation(np.flatnonzero(~is_selected))
    singleton_rows = excluded_rows[np.unique(stories[excluded_rows], return_index=True)[1]]
    chatter = rng.permutation(np.union1d(singleton_rows, np.flatnonzero(stories == CHATTER)))
    share = rng.uniform(0, _MAX_CHATTER_SHARE)
    return np.concatenate([rows, chatter[: int(len(rows) * share / (1 - share))]])


def _sample_contiguous_rows(message_count: int, size: int, rng: np.random.Generator) -> Ints:
    return np.arange(size) + int(rng.integers(message_count - size + 1))


def sample_log_uniform(low: int, high: int, rng: np.random.Generator) -> int:
    return int(low * ((high + 1) / low) ** rng.random())
