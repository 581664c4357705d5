"""Training and evaluation examples for the count model: tokenized windows with true story counts."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from stream_trtd.count.chatter import sample_bursts, synthesize_chatter
from stream_trtd.count.features import FEATURES, compute_count_features
from stream_trtd.count.sampling import (
    CHATTER,
    MIN_WINDOW_SIZE,
    encode_story_labels,
    find_countable_stories,
    sample_log_uniform,
    sample_windows,
)
from stream_trtd.count.static_window import build_static_window
from stream_trtd.numeric.arrays import Bools, Floats, Ints
from stream_trtd.settings.count import CountSettings
from stream_trtd.text.tokenization.term_batch import TermBatch
from stream_trtd.text.tokenization.term_hashing import compute_term_keys
from stream_trtd.text.tokenization.tokenizer import Tokenizer

_BOILERPLATE_WORDS = ("boilerplate1", "boilerplate2", "boilerplate3")
_BOILERPLATE_PROBABILITY = 0.1
_MIN_BOILERPLATE_SHARE = 0.2
_WINDOWS_PER_JOINED_EXAMPLE = 8
_MAX_JOINED_WINDOWS = 15
_WINDOWS_PER_CHATTER_EXAMPLE = 5
_MIN_CHATTER_WINDOW_SIZE = 200
_MIN_CHATTER_SOURCES = 2
_MIN_CHATTER_SHARE = 0.8
"""A window is mostly chatter if at least this fraction of its messages have no label."""


class CountExample(NamedTuple):
    terms: TermBatch
    story_count: int
    """The true number of stories in the window."""
    kind: Literal["stretch", "selection", "boilerplate", "joined", "unfiltered"]
    is_chatter: bool = False
    """Whether the window is mostly chatter."""
    chatter_sources: tuple["LabelledStream", ...] = ()
    """The streams that the window's synthetic chatter was made from."""

    def compute_features(self) -> Floats:
        return compute_count_features(*build_static_window(self.terms))


def tabulate_examples(examples: Iterable[CountExample]) -> tuple[Floats, Ints, Bools]:
    """Return the features, story counts and chatter flags of `examples`, with one row each."""
    rows = [(*example.compute_features(), example.story_count, example.is_chatter) for example in examples]
    table = np.array(rows, np.float64).reshape(len(rows), len(FEATURES) + 2)
    return table[:, :-2], table[:, -2].astype(np.int64), table[:, -1].astype(np.bool_)


class LabelledStream:
    """Samples examples from `texts` and their story `labels`. A label of None marks chatter."""

    def __init__(
        self, texts: Sequence[str], labels: Sequence[Hashable | None], settings: CountSettings
    ) -> None:
        self._texts, self._stories = texts, encode_story_labels(labels)
        self._window_count, self._max_window_size = settings.count_windows, settings.count_largest_window
        self._tokenizer = Tokenizer(settings)
        self._terms = self._tokenizer.tokenize(texts)

    def sample_examples(self, rng: np.random.Generator) -> Iterator[CountExample]:
        """Yield evaluation windows, some with injected boilerplate."""
        for rows in sample_windows(self._stories, self._window_count, self._max_window_size, rng):
            count = self._count_stories(rows)
            is_chatter = bool(np.mean(self._stories[rows] == CHATTER) >= _MIN_CHATTER_SHARE)
            if rng.random() < _BOILERPLATE_PROBABILITY:
                texts = _inject_boilerplate([self._texts[row] for row in rows.tolist()], rng)
                yield CountExample(self._tokenizer.tokenize(texts), count, "boilerplate", is_chatter)
            else:
                kind: Literal["stretch", "selection"] = "stretch" if np.ptp(rows) < len(rows) else "selection"
                yield CountExample(self._terms.take_rows(rows), count, kind, is_chatter)

    def sample_training_examples(self, rng: np.random.Generator) -> Iterator[CountExample]:
        """Yield the evaluation windows, then concatenations of windows with a fraction of terms made unique.

        These cover more stories than the stream has, and vocabulary overlaps from none to nearly total.
        """
        yield from self.sample_examples(rng)
        for _ in range(self._window_count // _WINDOWS_PER_JOINED_EXAMPLE):
            part_count, unique_share = sample_log_uniform(2, _MAX_JOINED_WINDOWS, rng), rng.random()
            max_size = max(self._max_window_size // part_count, MIN_WINDOW_SIZE)
            if windows := list(sample_windows(self._stories, part_count, max_size, rng)):
                batches = [self._terms.take_rows(rows) for rows in windows]
                distinct_batches = [
                    _make_terms_unique(batch, part_index, unique_share, rng)
                    for part_index, batch in enumerate(batches)
                ]
                yield CountExample(
                    TermBatch.concatenate(distinct_batches), sum(map(self._count_stories, windows)), "joined"
                )

    def sample_unfiltered_examples(
        self, streams: Sequence["LabelledStream"], rng: np.random.Generator
    ) -> Iterator[CountExample]:
        """Yield bursts of this stream's stories amid chatter synthesized from the other `streams`.

        Yields nothing if there are too few other streams for varied chatter.
        """
        others = [stream for stream in streams if stream is not self]
        max_size = min(self._max_window_size, sum(len(stream._terms) for stream in others))
        if len(others) < _MIN_CHATTER_SOURCES or max_size < _MIN_CHATTER_WINDOW_SIZE:
            return
        for _ in range(self._window_count // _WINDOWS_PER_CHATTER_EXAMPLE):
            size = sample_log_uniform(_MIN_CHATTER_WINDOW_SIZE, max_size, rng)
            sources = [others[index] for index in rng.permutation(len(others))]
            source_count = np.searchsorted(np.cumsum([len(source._terms) for source in sources]), size) + 1
            del sources[max(int(source_count), _MIN_CHATTER_SOURCES) :]
            rows, positions = sample_bursts(self._stories, size, rng)
            chatter = synthesize_chatter([source._terms for source in sources], size - len(rows), rng)
            order = np.argsort(np.append(positions, np.linspace(0, 1, len(chatter))))
            terms = TermBatch.concatenate([self._terms.take_rows(rows), chatter]).take_rows(order)
            yield CountExample(terms, max(1, self._count_stories(rows)), "unfiltered", True, tuple(sources))

    def _count_stories(self, rows: Ints) -> int:
        return len(find_countable_stories(self._stories[rows]))


def _inject_boilerplate(texts: list[str], rng: np.random.Generator) -> list[str]:
    """Prefix some or all `texts` with the same words, to simulate a stream filtered by keyword."""
    words = " ".join(_BOILERPLATE_WORDS[: rng.integers(len(_BOILERPLATE_WORDS)) + 1])
    share = rng.choice([1, rng.uniform(_MIN_BOILERPLATE_SHARE, 1)])
    return [f"{words} {text}" if rng.random() < share else text for text in texts]


def _make_terms_unique(
    batch: TermBatch, part_index: int, share: float, rng: np.random.Generator
) -> TermBatch:
    flagged_terms = zip(batch.terms, (rng.random(len(batch.terms)) < share).tolist(), strict=True)
    terms = [f"{part_index} {term}" if is_unique else term for term, is_unique in flagged_terms]
    return replace(batch, keys=compute_term_keys(terms), terms=np.array(terms, object))
