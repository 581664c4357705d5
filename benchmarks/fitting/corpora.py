"""The streams that the networks are fitted on, grouped into corpora that share no text."""

from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.fitting.derived_streams import derive_stream
from benchmarks.fitting.generated_streams import generate_stream
from benchmarks.peers import MINILM
from benchmarks.runs import LIVE_BATCH_SIZE
from benchmarks.streams import read_stream

MULTILINGUAL_MODEL = "minishlab/potion-multilingual-128M"
_MAX_MESSAGES = 12_000
_HEADLINE_TRAINING_SLICE = slice(30_000, 140_000)
"""Later messages of headlines-long are never fitted on."""


class Corpus(NamedTuple):
    streams: list[str]
    """The last is also the source of the derived streams. Without any, those are generated."""
    derived_kinds: str
    """Keys of `derived_streams.KINDS`, each optionally followed by `@` and a key of `_EMBEDDINGS`."""
    is_broad: bool = False
    """Whether its labels are broad stories, which parents should find, and not narrow ones."""


CORPORA = {
    "trec": Corpus(["tweets-t", "tweets"], "subset related sparse unfiltered short short subset@minilm"),
    "google-news": Corpus(
        ["news", "news-t", "news-snippets"],
        "subset related sparse unfiltered short subset@none subset@minilm",
    ),
    "headlines": Corpus(
        ["headlines"],
        "subset related related sparse sparse unfiltered short short short short short@none short@minilm "
        "subset@none related@minilm subset@multilingual",
    ),
    "banking": Corpus(["banking"], "subset related unfiltered short subset@none subset@minilm"),
    "wikipedia-events": Corpus(["wikipedia-events"], "sparse sparse@none"),
    "ntrex": Corpus(["ntrex"], "subset@none"),
    "crisislex": Corpus(
        ["unfiltered", "crisis", "crisis-timed"],
        "subset related unfiltered unfiltered short subset@multilingual unfiltered@none",
        is_broad=True,
    ),
    "mediaeval": Corpus(["mediaeval"], "short", is_broad=True),
    "stackoverflow": Corpus(["stackoverflow"], "subset subset@none", is_broad=True),
    "chinese": Corpus(["chinese"], "short", is_broad=True),
    "generated": Corpus([], "@ @none " * 5),
    "generated-parts": Corpus([], "@ @none", is_broad=True),
}
_EMBEDDINGS = {"": "builtin", "none": "none", "minilm": MINILM, "multilingual": MULTILINGUAL_MODEL}
_read_cached_stream = cache(read_stream)


def generate_runs(corpus_name, seed):
    """Yield (name, stream, options of `run_stream`) for the corpus. `seed` selects the derived streams."""
    corpus, rng = CORPORA[corpus_name], np.random.default_rng([seed, list(CORPORA).index(corpus_name)])
    if not corpus.streams:
        for index, name in enumerate(corpus.derived_kinds.split()):
            yield f"derived-{index}", generate_stream(rng, corpus.is_broad), _draw_options(name[1:], rng)
        return
    for name in corpus.streams:
        stream = _read_cached_stream(name)
        start = rng.integers(max(len(stream) - _MAX_MESSAGES, 1))
        yield name, stream[start : start + _MAX_MESSAGES], {"batch_size": LIVE_BATCH_SIZE}
    # At a high rate the window holds the whole stream, so that clusters are many times larger.
    if corpus_name != "wikipedia-events":  # Without its dates, its like events cannot be told apart.
        name = corpus.streams[0]
        yield f"derived-fast-{name}", _read_cached_stream(name), {"batch_size": 200, "rate": 100}
    if corpus_name == "ntrex":
        yield "multilingual", stream, {"batch_size": LIVE_BATCH_SIZE, "embedding": MULTILINGUAL_MODEL}
    if corpus_name == "headlines":
        stream = _read_cached_stream("headlines-long")[_HEADLINE_TRAINING_SLICE]
    chatter = [message["text"] for message in _read_cached_stream("unfiltered") if message["label"] is None]
    for index, name in enumerate(corpus.derived_kinds.split()):
        kind, _, embedding = name.partition("@")
        options = _draw_options(embedding, rng)
        yield f"derived-{index}-{name}", derive_stream(stream, np.array(chatter, object), kind, rng), options


def _draw_options(embedding, rng):
    return {"batch_size": int(rng.choice([10, 30, 100, 500])), "embedding": _EMBEDDINGS[embedding]}
