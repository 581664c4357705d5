"""A FIFO queue of scalars or fixed-width rows, stored as one contiguous NumPy array."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class ArrayQueue:
    """Appending and dropping take amortized time proportional to the number of rows changed."""

    def __init__(self, dtype: DTypeLike, *row_shape: int) -> None:
        self._buffer = np.zeros((0, *row_shape), dtype)
        self._start = self._end = 0

    @property
    def values(self) -> NDArray[Any]:
        """A writable view, valid until the next append."""
        return self._buffer[self._start : self._end]

    def append(self, values: NDArray[Any]) -> None:
        added_count, count = len(values), self._end - self._start
        if self._end + added_count > len(self._buffer) or 4 * self._start > count + added_count:
            current_values, required_length = self.values, count + added_count
            # Untouched pages use no physical memory, but first writes to them are slow: reuse the buffer.
            if not 2 * required_length <= len(self._buffer) <= 8 * required_length:
                self._buffer = np.empty(
                    (4 * required_length, *current_values.shape[1:]), current_values.dtype
                )
            self._buffer[:count].ravel()[:] = (
                current_values.ravel()
            )  # Overlapping 1-D copies need no temporary.
            self._start, self._end = 0, count
        self._buffer[self._end : self._end + added_count] = values
        self._end += added_count

    def drop_first(self, count: int) -> None:
        self._start += count

    def drop_last(self, count: int) -> None:
        self._end -= count
