"""The background model: how often each term has occurred in each language over the stream's history.

Counts are kept in a count-min sketch (Cormode and Muthukrishnan, 2005), so memory is constant and no word is
stored. Rows are added in bulk, so a term that has just appeared is still rare in the background.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import CsrRows, Floats, Ints, pad_to_length
from stream_trtd.numeric.int_hash_map import mix_hash
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.serialization.codec import pack_ints, require_valid, unpack_ints
from stream_trtd.window.sliding_window import SlidingWindow

Sketch = NDArray[np.int32]

MESSAGE_KEY = 0
"""The key that counts a language's messages."""

_SKETCH_WIDTH = 1 << 18
_MAX_MESSAGES = 1 << 30
"""Counts are halved at this many messages, before they can overflow."""
_HALF_LIFE_MS, _HALF_LIFE_MESSAGES = 7 * DAY_MS, 100_000
"""Counts are also halved once they span this much event time and this many messages."""


class BackgroundCheckpoint(msgspec.Struct):
    """The sketch at `position`. It is renewed before any later row expires, so the window holds the rest."""

    position: int
    counts: bytes = b""
    message_count: int = 0
    decay_time: int | None = None
    """Event time of the last halving, or of the first checkpoint."""


class BackgroundModel:
    """Mirrors a window. It counts the rows before `position`, including those that have expired."""

    def __init__(self, window: SlidingWindow, smoothing: float, prior_messages: float) -> None:
        self._window, self._prior = window, (float(smoothing), float(prior_messages))
        self.sketch: Sketch = np.zeros((2, _SKETCH_WIDTH), np.int32)
        self.position = window.first_position
        self.checkpoint = BackgroundCheckpoint(self.position)
        self.rates: Floats = np.zeros(0, np.float32)
        """Per term id, its frequency per message in the language of its latest message."""

    @property
    def first_pending_row(self) -> int:
        """Index of the first row of the window that is not counted yet."""
        return self.position - self._window.first_position

    @property
    def message_count(self) -> int:
        """Number of counted messages in all languages."""
        return self.checkpoint.message_count + self.position - self.checkpoint.position

    def restore(self, checkpoint: BackgroundCheckpoint, position: int) -> None:
        """Load `checkpoint`, and count the window's rows from there up to `position`."""
        first_position = self._window.first_position
        require_valid(
            first_position <= checkpoint.position <= position <= first_position + len(self._window),
            f"background positions {checkpoint.position} and {position} are outside the window",
        )
        self.checkpoint, self.position = checkpoint, checkpoint.position
        if checkpoint.counts:
            self.sketch[:] = unpack_ints(checkpoint.counts, 4).reshape(self.sketch.shape)
        self.add_pending_rows(position - first_position)

    def add_pending_rows(self, end_row: int | None = None) -> None:
        """Count the pending rows before `end_row`, by default all, and update every rate."""
        end_row = len(self._window) if end_row is None else end_row
        self._count_rows(np.arange(self.first_pending_row, end_row), 1)
        self.position = self._window.first_position + end_row
        self.update_rates(0)

    def update_rates(self, first_row: int) -> None:
        """Set the rates of the terms in the rows from `first_row` on."""
        window, keys = self._window, self._window.vocabulary.keys
        self.rates = pad_to_length(self.rates, len(keys))
        rows = window.slice_rows(first_row, len(window))
        _compute_rates(*rows, window.languages[first_row:], keys, self.sketch, *self._prior, self.rates)

    def remove_rows(self, rows: Ints) -> None:
        """Uncount the deleted `rows` that the checkpoint does not cover. Call it before they are cleared."""
        positions = self._window.first_position + rows
        self._count_rows(rows[(self.checkpoint.position <= positions) & (positions < self.position)], -1)

    def prepare_expiry(self, row_count: int) -> None:
        """Renew the checkpoint if it does not cover the oldest `row_count` rows, which will expire."""
        window, previous = self._window, self.checkpoint
        if window.first_position + row_count <= previous.position:
            return
        time, end_position = int(window.times[-1]), window.first_position + len(window)
        decay_time = time if previous.decay_time is None else previous.decay_time
        self.add_pending_rows()
        message_count = self.message_count
        is_old = abs(time - decay_time) >= _HALF_LIFE_MS and message_count >= _HALF_LIFE_MESSAGES
        if is_old or message_count >= _MAX_MESSAGES:
            self.sketch >>= 1
            message_count, decay_time = message_count // 2, time
            self.update_rates(0)
        counts = pack_ints(self.sketch.ravel(), 4)
        self.checkpoint = BackgroundCheckpoint(end_position, counts, message_count, decay_time)

    def _count_rows(self, row_indices: Ints, delta: int) -> None:
        window = self._window
        _update_sketch(window.rows, row_indices, window.languages, window.vocabulary.keys, delta, self.sketch)


@register_jit_helper
def _get_columns(key: int, language: int) -> tuple[int, int]:
    bits = mix_hash(key + language * 2**32 + 1)
    return bits & _SKETCH_WIDTH - 1, bits >> 24 & _SKETCH_WIDTH - 1


@register_jit_helper
def estimate_count(sketch: Sketch, key: int, language: int) -> int:
    """Return an upper bound on the number of counted messages in `language` that contain term `key`."""
    first_column, second_column = _get_columns(key, language)
    return int(min(sketch[0, first_column], sketch[1, second_column]))


@register_jit_helper
def _add_count(sketch: Sketch, key: int, language: int, delta: int) -> None:
    first_column, second_column = _get_columns(key, language)
    sketch[0, first_column] += delta
    sketch[1, second_column] += delta


@jit_compile
def _update_sketch(
    rows: CsrRows, row_indices: Ints, languages: Ints, keys: Ints, delta: int, sketch: Sketch
) -> None:
    for row in row_indices:
        start, end = rows.indptr[row], rows.indptr[row + 1]
        _add_count(sketch, MESSAGE_KEY, languages[row], delta * (start < end))
        for term in rows.indices[start:end]:
            _add_count(sketch, keys[term], languages[row], delta)


@jit_compile
def _compute_rates(
    indptr: Ints,
    indices: Ints,
    languages: Ints,
    keys: Ints,
    sketch: Sketch,
    smoothing: float,
    prior_messages: float,
    rates: Floats,
) -> None:
    is_done = np.zeros(len(rates), np.bool_)
    for row in range(len(languages) - 1, -1, -1):
        language = languages[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            term = np.uint32(indices[entry])
            if not is_done[term]:
                is_done[term], scale = (
                    True,
                    1 / (estimate_count(sketch, MESSAGE_KEY, language) + prior_messages),
                )
                rates[term] = (estimate_count(sketch, keys[term], language) + smoothing) * scale
