"""The numeric arrays of a serialized model, and their patches.

Term ids and slots are stable between model versions, so a patch lists the array entries that differ.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import msgspec
import numpy as np

from stream_trtd.numeric.arrays import Bools, Ints, pad_to_length
from stream_trtd.serialization.codec import deserialize, pack_ints, require_valid, serialize, unpack_ints

_POSTING_COLUMNS = "slots", "counts"
"""The concatenated posting lists. The column `lengths`, which must precede them, has each list's length."""
_HASH_COLUMNS = ("keys",)
"""A patch holds the new entries of these columns. For the others it holds differences, which are smaller."""


@dataclass(frozen=True, eq=False)
class ModelColumns:
    version: int
    arrays: Mapping[str, Ints]
    """One-dimensional signed integer arrays, by name."""


class _ColumnPatch(msgspec.Struct, array_like=True):
    length: int
    width: int
    """Bytes per entry."""
    index_gaps: bytes
    entries: bytes


class _ModelPatch(msgspec.Struct, array_like=True):
    previous_version: int
    version: int
    columns: dict[str, _ColumnPatch]


_NO_COLUMNS = ModelColumns(-1, {})


class ModelColumnsCodec:
    """A `PatchCodec`. A whole value is encoded as a patch of empty columns."""

    def encode_value(self, value: ModelColumns) -> bytes:
        return self.create_patch(_NO_COLUMNS, value)

    def decode_value(self, encoded: bytes) -> ModelColumns:
        return _apply_patch(_NO_COLUMNS, encoded)

    def create_patch(self, previous: ModelColumns, value: ModelColumns) -> bytes:
        columns = {}
        for name, array in value.arrays.items():
            old_array = _align_column(previous, name, value.arrays, len(array), array.itemsize)
            indices = np.flatnonzero(array != old_array)
            entries = array[indices] if name in _HASH_COLUMNS else array[indices] - old_array[indices]
            index_gaps = pack_ints(np.diff(indices, prepend=0), 4)
            columns[name] = _ColumnPatch(
                len(array), array.itemsize, index_gaps, pack_ints(entries, array.itemsize)
            )
        return serialize(_ModelPatch(previous.version, value.version, columns))

    def apply_patches(self, previous: ModelColumns, patches: Sequence[bytes]) -> ModelColumns:
        return reduce(_apply_patch, patches, previous)


def _apply_patch(previous: ModelColumns, encoded: bytes) -> ModelColumns:
    patch = deserialize(encoded, _ModelPatch)
    require_valid(
        patch.previous_version == previous.version,
        f"a patch of version {patch.previous_version} follows version {previous.version}",
    )
    arrays: dict[str, Ints] = {}
    for name, column in patch.columns.items():
        array = _align_column(previous, name, arrays, column.length, column.width)
        indices, entries = (
            unpack_ints(column.index_gaps, 4).cumsum(),
            unpack_ints(column.entries, column.width),
        )
        array[indices] = entries if name in _HASH_COLUMNS else array[indices] + entries
        arrays[name] = array
    return ModelColumns(patch.version, arrays)


def _align_column(
    previous: ModelColumns, name: str, arrays: Mapping[str, Ints], length: int, width: int
) -> Ints:
    """Return a copy of a column of `previous` in the layout of `arrays`, with zeros for the new entries."""
    aligned = np.zeros(length, f"i{width}")
    if (old_array := previous.arrays.get(name)) is None:
        return aligned
    if name in _POSTING_COLUMNS:
        old_lengths, lengths = previous.arrays["lengths"], arrays["lengths"]
        aligned[_get_shared_mask(lengths, old_lengths)] = old_array[_get_shared_mask(old_lengths, lengths)]
    else:
        aligned[: len(old_array)] = old_array[:length]
    return aligned


def _get_shared_mask(lengths: Ints, other_lengths: Ints) -> Bools:
    """Return, for each entry of lists with `lengths`, whether its list in `other_lengths` has that index."""
    other_lengths = pad_to_length(other_lengths, len(lengths))[: len(lengths)]
    terms = np.flatnonzero(lengths > other_lengths)
    excess_counts, ends = (lengths - other_lengths)[terms], lengths.cumsum()[terms]
    is_shared = np.ones(lengths.sum(), np.bool_)
    is_shared[np.repeat(ends - excess_counts.cumsum(), excess_counts) + np.arange(excess_counts.sum())] = (
        False
    )
    return is_shared
