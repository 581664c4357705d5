"""Synthetic messages with a given number of stories and a long-tailed word distribution."""

import random


def generate_labelled_texts(story_count, message_count, *, seed=0, chatter=0.0):
    """Return texts and labels. 90% of a story's messages have its keyword; other words are long-tailed."""
    rng = random.Random(seed)
    texts, labels = [], []
    for _ in range(message_count):
        story = None if rng.random() < chatter else rng.randrange(story_count)
        words = [f"w{int(20_000 ** rng.random())}x" for _ in range(8 if story is None else 2)]
        if story is not None:
            words += [f"s{story}name"] * (rng.random() < 0.9)
            words += [f"s{story}w{int(60 ** rng.random())}x" for _ in range(5)]
        texts.append(" ".join(words))
        labels.append(None if story is None else f"story {story}")
    return texts, labels
