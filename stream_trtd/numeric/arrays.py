"""Array type aliases, a CSR matrix type and array utilities."""

from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.jit import jit_compile

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Strings = NDArray[Any]
"""An object array of Python strings, so that fancy indexing copies only references."""

_Scalar = TypeVar("_Scalar", bound=np.generic)


class CsrRows(NamedTuple):
    """A binary sparse matrix in CSR format. Unlike SciPy's, it is free to construct and usable in Numba."""

    indptr: Ints
    """int64. Row `i` is `indices[indptr[i] : indptr[i + 1]]`."""
    indices: Ints
    """int32. The column indices of all rows, concatenated."""

    @staticmethod
    def from_lengths(lengths: NDArray[np.integer[Any]] | Bools, indices: Ints) -> "CsrRows":
        indptr = np.zeros(len(lengths) + 1, np.int64)
        np.add.accumulate(lengths, dtype=np.int64, out=indptr[1:])
        return CsrRows(indptr, indices)

    @staticmethod
    def from_pairs(row_indices: Ints, indices: Ints, row_count: int) -> "CsrRows":
        """Group `indices` by their `row_indices`, keeping their order."""
        rows = CsrRows(np.zeros(row_count + 2, np.int64), np.empty(len(indices), np.int32))
        _sort_by_row(row_indices.astype(np.int32, copy=False), indices.astype(np.int32, copy=False), *rows)
        return CsrRows(rows.indptr[:-1], rows.indices)

    @property
    def row_indices(self) -> Ints:
        """The row index of each element of `indices`."""
        return np.arange(len(self.indptr) - 1, dtype=np.int32).repeat(self.lengths)

    def transpose(self, column_count: int) -> "CsrRows":
        return CsrRows.from_pairs(self.indices, self.row_indices, column_count)

    @property
    def lengths(self) -> Ints:
        return self.indptr[1:] - self.indptr[:-1]

    def get_row(self, index: int) -> Ints:
        return self.indices[self.indptr[index] : self.indptr[index + 1]]

    def take_rows(self, row_indices: Ints, last: int | None = None) -> "CsrRows":
        """Return the rows at `row_indices`, truncated to their `last` entries if `last` is given."""
        indptr = np.zeros(len(row_indices) + 1, np.int64)
        row_indices = np.ascontiguousarray(row_indices, np.int64)
        max_length = len(self.indices) if last is None else last
        return CsrRows(indptr, _copy_rows(*self, row_indices, max_length, indptr))

    def filter_entries(self, mask: Bools) -> "CsrRows":
        """Return all rows, keeping only the entries where `mask` is true."""
        if len(mask) != len(self.indices):
            raise ValueError(f"the mask has {len(mask)} elements for {len(self.indices)} entries")
        indptr, indices = np.empty_like(self.indptr), np.empty_like(self.indices)
        return CsrRows(indptr, indices[: _copy_entries(*self, mask, indptr, indices)])

    def split_values(self, values: NDArray[Any]) -> list[list[Any]]:
        """Split `values`, which is aligned with `indices`, into one list per row."""
        value_list = values.tolist()
        return [value_list[start:end] for start, end in pairwise(self.indptr.tolist())]

    def compact_columns(self, column_count: int) -> tuple[Ints, "CsrRows"]:
        """Return the sorted column indices in use, and the matrix with its columns renumbered to match."""
        is_used = np.zeros(column_count, np.bool_)
        is_used[self.indices] = True
        used_columns = is_used.nonzero()[0]
        new_indices = np.empty(column_count, np.int32)
        new_indices[used_columns] = np.arange(len(used_columns))
        return used_columns, CsrRows(self.indptr, new_indices[self.indices])

    def check_bounds(self, column_count: int) -> None:
        """Check the bounds of deserialized rows. Required because compiled code does no bounds checking."""
        in_range = np.all((self.indices >= 0) & (self.indices < column_count)) and np.all(self.lengths >= 0)
        if self.indptr[-1] != len(self.indices) or not in_range:
            raise ValueError(f"CSR offsets or column indices are out of bounds for {column_count} columns")


def pad_to_length(values: NDArray[_Scalar], length: int) -> NDArray[_Scalar]:
    """Return `values` if it has at least `length` rows, else a copy zero-padded to `length`."""
    if length <= len(values):
        return values
    padded_values = np.zeros((length, *values.shape[1:]), values.dtype)
    padded_values[: len(values)] = values
    return padded_values


def compute_mode_by_key(keys: Ints, values: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each distinct key, its most frequent value (the highest on a tie) and that value's count."""
    order = np.lexsort((values, keys))
    modes = np.empty((3, len(keys)), np.int64)
    mode_count = _find_modes(keys[order].astype(np.int64), values[order].astype(np.int64), modes)
    return modes[0, :mode_count], modes[1, :mode_count], modes[2, :mode_count]


@jit_compile
def _find_modes(sorted_keys: Ints, sorted_values: Ints, modes: Ints) -> int:
    """Fill the columns of `modes` with each key, its mode and the mode's count. Return the key count."""
    last = -1
    count = 0
    for index in range(len(sorted_keys)):
        if not index or sorted_keys[index] != sorted_keys[index - 1]:
            last, count = last + 1, 0
            modes[0, last], modes[2, last] = sorted_keys[index], 0
        count = count + 1 if sorted_values[index] == sorted_values[index - 1] else 1
        if count >= modes[2, last]:
            modes[1, last], modes[2, last] = sorted_values[index], count
    return last + 1


@jit_compile
def _copy_rows(indptr: Ints, indices: Ints, row_indices: Ints, max_length: int, new_indptr: Ints) -> Ints:
    """Fill `new_indptr`, and return the last `max_length` entries of each of `row_indices`."""
    row_starts, row_ends = indptr[:-1], indptr[1:]
    for index in range(len(row_indices)):
        row = row_indices[index]
        if not -len(row_ends) <= row < len(row_ends):
            raise IndexError("a row index is out of bounds")
        new_indptr[index + 1] = new_indptr[index] + min(row_ends[row] - row_starts[row], max_length)
    new_indices = np.empty(new_indptr[-1], indices.dtype)
    for index in range(len(row_indices)):
        offset = row_ends[row_indices[index]] - new_indptr[index + 1]
        for entry in range(new_indptr[index], new_indptr[index + 1]):
            new_indices[np.uint64(entry)] = indices[np.uint64(entry + offset)]
    return new_indices


@jit_compile
def _copy_entries(indptr: Ints, indices: Ints, mask: Bools, new_indptr: Ints, new_indices: Ints) -> int:
    """Fill `new_indptr` and `new_indices` with the entries in `mask`, and return their number."""
    count = entry = 0
    for row in range(len(indptr)):
        while entry < indptr[row]:
            new_indices[np.uint64(count)] = indices[np.uint64(entry)]
            count, entry = count + mask[np.uint64(entry)], entry + 1
        new_indptr[row] = count
    return count


@jit_compile
def _sort_by_row(row_indices: Ints, indices: Ints, offsets: Ints, sorted_indices: Ints) -> None:
    """A stable counting sort. `offsets` is zero on entry, and then holds each row's start and one spare."""
    for index in range(len(row_indices)):
        offsets[np.uint64(row_indices[index] + 2)] += 1
    for index in range(2, len(offsets)):
        offsets[index] += offsets[index - 1]
    for index in range(len(row_indices)):
        cursor = np.uint64(row_indices[index] + 1)
        sorted_indices[np.uint64(offsets[cursor])] = indices[index]
        offsets[cursor] += 1
