"""Derives training streams from a labelled one, with other story counts, orders, rates and chatter.

Without them a network recognizes each corpus by its message length or story count, and fails on a new one.
"""

from collections import defaultdict
from datetime import UTC, datetime

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

_MAX_STORY_MESSAGES, _MAX_MESSAGES = 5000, 12_000
_START_SECONDS, _DAY_SECONDS = 1_700_000_000, 86_400


def derive_stream(stream, chatter_texts, kind, rng):
    """Return a random stream of `kind`, one of `KINDS`, from the stories of `stream`."""
    stories = defaultdict(list)
    for message in stream:
        if message["label"] is not None:
            stories[message["label"]].append(message)
    messages, rate = KINDS[kind](list(stories.values()), chatter_texts, rng)
    return build_stream(messages, rate, str.lower if rng.random() < 0.2 else str)


def build_stream(messages, rate, convert_case=str):
    """Return `messages` with ids, and with times at `rate` messages per second."""
    return [
        {
            "id": str(index),
            "text": convert_case(message["text"]),
            "label": message["label"],
            "time": datetime.fromtimestamp(_START_SECONDS + index / rate, UTC).isoformat(),
        }
        for index, message in enumerate(messages)
    ]


def draw_log_uniform(low, high, rng):
    return float(np.exp(rng.uniform(np.log(low), np.log(max(high, low)))))


def draw_rate(min_daily_count, rng):
    """Return 2 messages per second or, one time in three, up to ten times `min_daily_count` per day."""
    return 2 if rng.random() < 2 / 3 else min_daily_count * draw_log_uniform(1, 10, rng) / _DAY_SECONDS


def _sample_in_order(items, count, rng):
    return [items[index] for index in np.sort(rng.permutation(len(items))[: int(count)])]


def _interleave_stories(stories, duration, rng):
    """Return the messages of `stories`, each of which lasts about `duration` of the stream, in order."""
    positions = [rng.random() + np.sort(rng.exponential(duration, len(story))) for story in stories]
    messages = [message for story in stories for message in story]
    order = np.argsort(np.concatenate(positions) % 1)
    return _sample_in_order([messages[index] for index in order], _MAX_STORY_MESSAGES, rng)


def _derive_subset(stories, _, rng):
    stories = _sample_in_order(stories, draw_log_uniform(3, min(len(stories), 200), rng), rng)
    return _interleave_stories(stories, draw_log_uniform(0.03, 3, rng), rng), draw_rate(100, rng)


def _derive_short(stories, _, rng):
    """Keep a few stories, of 3 to 100 messages each: a small file, or the start of a stream."""
    stories, max_size = _sample_in_order(stories, draw_log_uniform(1, 30, rng), rng), rng.integers(5, 100)
    stories = [_sample_in_order(story, draw_log_uniform(3, max_size, rng), rng) for story in stories]
    return _interleave_stories(stories, 1, rng), 2


def _derive_related(stories, _, rng):
    """Keep the stories that are most like one of them, so that they share a vocabulary."""
    documents = [" ".join(message["text"] for message in story) for story in stories]
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english", min_df=2).fit_transform(documents)
    similarities = (vectors @ vectors[rng.integers(len(stories))].T).toarray().ravel()
    indices = np.argsort(-similarities)[: int(draw_log_uniform(8, min(len(stories) / 3, 100), rng))]
    return _interleave_stories([stories[index] for index in indices], draw_log_uniform(0.1, 3, rng), rng), 2


def _derive_sparse(stories, _, rng):
    """Keep a few messages of each story, at 10 to 300 messages a day."""
    exponent = rng.uniform(1.5, 2.3)
    stories = [_sample_in_order(story, min(rng.zipf(exponent), 100), rng) for story in stories]
    daily_count, message_count = draw_log_uniform(10, 300, rng), sum(map(len, stories))
    duration = draw_log_uniform(0.5, 3, rng) * daily_count / message_count
    return _interleave_stories(stories, duration, rng), daily_count / _DAY_SECONDS


def _derive_unfiltered(stories, chatter_texts, rng):
    """Put the first messages of some stories amid 75% to 95% chatter."""
    stories = [story[: int(draw_log_uniform(15, 200, rng))] for story in _sample_in_order(stories, 20, rng)]
    messages = _interleave_stories(stories, draw_log_uniform(0.03, 0.3, rng), rng)
    stream = [
        {"text": text, "label": None} for text in rng.choice(chatter_texts, _MAX_MESSAGES, False).tolist()
    ]
    for index, message in zip(
        _sample_in_order(range(len(stream)), len(messages), rng), messages, strict=True
    ):
        stream[index] = message
    return stream, 50


KINDS = {
    "subset": _derive_subset,
    "short": _derive_short,
    "related": _derive_related,
    "sparse": _derive_sparse,
    "unfiltered": _derive_unfiltered,
}
