"""Generates streams whose stories draw from small vocabularies, as machine-written messages do."""

from string import ascii_lowercase

import numpy as np

from benchmarks.fitting.derived_streams import build_stream, draw_log_uniform, draw_rate

_FILLER_WORD_COUNT, _MAX_MESSAGES = 2000, 2500


def generate_stream(rng, has_parts):
    """Return a labelled stream with a random number of stories, vocabulary size and message length.

    If `has_parts`, a story has three vocabularies, whose messages have only a name in common.
    """
    vocabulary_count = int(draw_log_uniform(6, 18, rng) if has_parts else draw_log_uniform(1, 60, rng))
    vocabulary_size, word_count = int(draw_log_uniform(3, 20, rng)), rng.integers(2, 7)
    has_stems, has_keyword, has_chatter = rng.random(3) < (0.5, 0.7, 0.4)
    stop_word_count = draw_log_uniform(10, 300, rng)
    filler_count, name_share = rng.integers(0, 7), rng.uniform(0.6, 1) * has_parts

    def generate_word():
        return "".join(rng.choice(list(ascii_lowercase), rng.integers(3, 8)))

    def generate_vocabulary(size):
        stem = generate_word()
        return np.array(
            [f"{stem}{index}{stem[0]}" if has_stems else generate_word() for index in range(size)]
        )

    def draw_fillers(count):
        """Word frequencies follow Zipf's law, without the `stop_word_count` most frequent words."""
        ranks = stop_word_count * (1 + len(fillers) / stop_word_count) ** rng.random(count)
        return fillers[(ranks - stop_word_count).astype(int)]

    def generate_message(index):
        if has_chatter and rng.random() < 0.9:
            return {"text": " ".join(draw_fillers(word_count + filler_count)), "label": None}
        words, story = vocabularies[index], index // 3 if has_parts else index
        words = np.append(words[:1], rng.permutation(words[1:])) if has_keyword else rng.permutation(words)
        name = [names[story]] * (rng.random() < name_share)
        return {
            "text": " ".join([*words[:word_count], *name, *draw_fillers(filler_count)]),
            "label": story,
        }

    vocabularies = [generate_vocabulary(vocabulary_size) for _ in range(vocabulary_count)]
    fillers, names = generate_vocabulary(_FILLER_WORD_COUNT), [generate_word().title() for _ in vocabularies]
    shares = rng.dirichlet(np.full(vocabulary_count, draw_log_uniform(0.3, 10, rng)))
    message_count = _MAX_MESSAGES if has_chatter else int(draw_log_uniform(300, _MAX_MESSAGES, rng))
    indices = rng.choice(vocabulary_count, message_count, p=shares).tolist()
    return build_stream(list(map(generate_message, indices)), draw_rate(3 * vocabulary_count, rng))
