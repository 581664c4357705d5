"""Synthesizes windows like those of an unfiltered stream: bursts of real stories amid stationary chatter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_trtd.count.sampling import find_countable_stories, sample_log_uniform
from stream_trtd.numeric.arrays import CsrRows, Floats, Ints
from stream_trtd.text.tokenization.term_batch import TermBatch

_MAX_MEAN_FRAGMENT_LENGTH = 3
_MAX_STORY_COUNT = 400
_STORY_SIZE_RANGE = 15, 300
_MAX_STORY_SHARE = 0.2
_BURST_DURATION_RANGE = 500, 20_000
"""A burst's duration, in messages of the stream."""


def synthesize_chatter(sources: Sequence[TermBatch], size: int, rng: np.random.Generator) -> TermBatch:
    """Return up to `size` messages made of shuffled fragments of the messages in `sources`.

    A fragment is a run of adjacent terms. Shuffling them keeps word frequencies and collocations, such as
    "san diego", and destroys the stories.
    """
    share = min(1, size / sum(map(len, sources)))
    batch = TermBatch.concatenate(
        [source.take_rows(rng.permutation(len(source))[: int(share * len(source))]) for source in sources]
    )
    entry_count, term_count = len(batch.rows.indices), len(batch.keys)
    fragments = np.cumsum(rng.random(entry_count) * rng.uniform(1, _MAX_MEAN_FRAGMENT_LENGTH) < 1)
    order = np.argsort(rng.permutation(entry_count + 1)[fragments], kind="stable")
    row_indices = np.repeat(np.arange(len(batch)), rng.permutation(batch.lengths))
    entries = np.sort(row_indices * term_count + batch.rows.indices[order])
    entries = entries[np.diff(entries, prepend=-1) > 0]  # A term occurs once per row.
    lengths = np.bincount(entries // term_count, minlength=len(batch))
    return replace(batch, rows=CsrRows.from_lengths(lengths, (entries % term_count).astype(np.int32)))


def sample_bursts(stories: Ints, window_size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return the rows of a random subset of `stories`, and each row's position in the window, from 0 to 1.

    The subset may be empty. A burst may be cut off by either end of the window.
    """
    story_count = sample_log_uniform(1, _MAX_STORY_COUNT + 1, rng) - 1
    rows, positions = np.zeros(0, np.int64), np.zeros(0)
    for story in rng.permutation(find_countable_stories(stories))[:story_count]:
        story_rows = np.flatnonzero(stories == story)[: sample_log_uniform(*_STORY_SIZE_RANGE, rng)]
        duration = sample_log_uniform(*_BURST_DURATION_RANGE, rng) / window_size
        offsets = np.sort(rng.beta(1, rng.uniform(1, 3), len(story_rows)))  # A constant or decaying rate.
        story_positions = rng.uniform(-duration, 1) + duration * offsets
        is_in_window = (story_positions >= 0) & (story_positions < 1)
        if len(rows) + is_in_window.sum() > _MAX_STORY_SHARE * window_size:
            break
        rows = np.append(rows, story_rows[is_in_window])
        positions = np.append(positions, story_positions[is_in_window])
    return rows, positions
