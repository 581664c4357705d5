"""A pretrained model's subword tokenizer, run by the `tokenizers` library."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from stream_trtd.numeric.arrays import CsrRows

_MAX_TOKENS = 128


class SubwordTokenizer:
    def __init__(self, path: Path) -> None:
        self._tokenizer = _load_tokenizer(path)
        self.vocabulary_size: int = self._tokenizer.get_vocab_size()
        candidate_ids = map(self._tokenizer.token_to_id, ("[UNK]", "<unk>"))
        self._unknown_id = next((token_id for token_id in candidate_ids if token_id is not None), -1)

    def encode_texts(self, texts: Sequence[str], *, add_special_tokens: bool) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=add_special_tokens)
        return [encoding.ids for encoding in encodings]

    def encode_words(self, words: Sequence[str]) -> CsrRows:
        """Return each word's token ids, or an empty row if the vocabulary cannot spell the word."""
        rows = [
            [] if self._unknown_id in ids else ids
            for ids in self.encode_texts(words, add_special_tokens=False)
        ]
        return CsrRows.from_lengths(
            np.fromiter(map(len, rows), np.int64), np.fromiter(chain.from_iterable(rows), np.int32)
        )


def _load_tokenizer(path: Path) -> Any:
    """Load a truncating, single-threaded tokenizer: a thread pool would busy-wait on the other cores."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if tokenizers.__version__.startswith("0."):  # `transformers` requires 0.x, which has a different API.
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MAX_TOKENS)
        return tokenizer
    tokenizers.set_max_threads(1)
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=_MAX_TOKENS)
    return tokenizer.compile()
