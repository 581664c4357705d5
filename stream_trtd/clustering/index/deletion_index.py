"""Deletion keys, and lookup of the messages that they match."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.numeric.int_hash_map import IntHashMap
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.serialization.codec import pack_ints, require_valid, unpack_ints

KEYS_PER_MESSAGE = 7
"""A message is deleted if any of its keys is. A missing key is 0. Formats 1 and 2 had the first three."""
(
    ID_COLUMN,
    ORIGINAL_ID_COLUMN,
    RECORD_KEY_COLUMN,
    AUTHOR_COLUMN,
    ORIGINAL_AUTHOR_COLUMN,
    QUOTED_ID_COLUMN,
    QUOTED_AUTHOR_COLUMN,
) = range(KEYS_PER_MESSAGE)
ANY_POSITION = 2**40
"""Position of a deletion by id or account, which also matches messages that arrive after it."""
DELETION_BLOCK_SIZE = 1000
_RETAINED_BLOCKS = 100
_FILTER_MASK = 2**16 - 1


class Deletions(NamedTuple):
    keys: Ints
    positions: Ints
    """Number of messages before each deletion in its batch. A record key can be reused after a tombstone.

    A negative entry marks a reversal, such as a reactivated account, and is the complement of its position.
    """

    @staticmethod
    def from_id_keys(keys: Ints) -> "Deletions":
        return Deletions(keys, np.full(len(keys), ANY_POSITION))

    @staticmethod
    def concatenate(parts: Sequence["Deletions"], lengths: Sequence[int]) -> "Deletions":
        """Concatenate `parts`, offsetting their positions by `lengths`, the sizes of their batches."""
        starts = np.cumsum([0, *lengths[:-1]])
        positions = [
            part.map_positions(partial(np.add, start)) for part, start in zip(parts, starts, strict=True)
        ]
        return Deletions(np.concatenate([part.keys for part in parts]), np.concatenate(positions))

    def map_positions(self, convert: Callable[[Ints], Ints]) -> Ints:
        """Return `positions` with `convert` applied to each message count."""
        if not len(self.positions):
            return self.positions
        is_reversal = self.positions < 0
        converted = convert(np.where(is_reversal, ~self.positions, self.positions))
        return np.where(
            self.positions == ANY_POSITION, ANY_POSITION, np.where(is_reversal, ~converted, converted)
        )

    def find_deleted_rows(self, keys: Ints, positions: Ints | None = None) -> Ints:
        """Return the indices of the deleted rows of `keys`. If `positions` is None, all precede the batch."""
        if not len(self.keys) or not len(keys):
            return np.zeros(0, np.int64)
        order = np.lexsort((self.positions, self.keys))
        last_positions = _find_last_deletion_positions(
            np.ascontiguousarray(keys), self.keys[order], self.positions[order]
        )
        return np.flatnonzero(last_positions > (-1 if positions is None else positions))


NO_DELETIONS = Deletions.from_id_keys(np.zeros(0, np.int64))


class DeletedIds:
    """Keys of the most recent deletions by id or account, since a post or repost can arrive after them."""

    def __init__(self, evicted_count: int = 0) -> None:
        self.evicted_count = evicted_count
        """Number of evicted keys, always a multiple of `DELETION_BLOCK_SIZE`."""
        self.revisions: Counter[int] = Counter()
        """Per block, the number of keys that reversals have set to 0 since this process started."""
        self._keys, self._key_counts = ArrayQueue(np.int64), IntHashMap()

    @property
    def keys(self) -> Ints:
        return self._keys.values

    def record_deletions(self, deletions: Deletions) -> Deletions:
        """Retain the keys that also delete later messages, and return `deletions` without the reversals.

        A deletion that is reversed later in its batch still deletes the messages before the reversal.
        """
        keys, positions = deletions
        if not len(keys):
            return deletions
        if (is_reversal := positions < 0).any():
            self._remove_keys(keys[is_reversal])
            last_reversals = dict(
                zip(keys[is_reversal].tolist(), np.flatnonzero(is_reversal).tolist(), strict=True)
            )
            positions = positions.copy()
            for index in np.flatnonzero(~is_reversal & np.isin(keys, keys[is_reversal])).tolist():
                if (reversal_index := last_reversals[keys[index]]) > index:
                    positions[index] = ~positions[reversal_index]
            keys, positions = keys[~is_reversal], positions[~is_reversal]
        self.add_keys(keys[(positions == ANY_POSITION) & (keys != 0)])
        return Deletions(keys, positions)

    def add_keys(self, keys: Ints) -> None:
        self._keys.append(keys)
        self._key_counts.add(keys[keys != 0])
        if (
            excess_count := (len(self.keys) // DELETION_BLOCK_SIZE - _RETAINED_BLOCKS) * DELETION_BLOCK_SIZE
        ) > 0:
            evicted_keys = self.keys[:excess_count]
            self._key_counts.subtract(evicted_keys[evicted_keys != 0])
            self._keys.drop_first(excess_count)
            self.evicted_count += excess_count

    def get_deleted_mask(self, keys: Ints) -> Bools:
        """Return, for each row of `keys`, whether any of its keys has been deleted."""
        if not len(self.keys):
            return np.zeros(len(keys), np.bool_)
        is_deleted: Bools = np.any(self._key_counts.get(keys.ravel()).reshape(keys.shape), axis=1)
        return is_deleted

    def _remove_keys(self, keys: Ints) -> None:
        if len(keys := keys[self._key_counts.get(keys) > 0]):
            indices = np.flatnonzero(np.isin(self.keys, keys))
            self._key_counts.subtract(self.keys[indices])
            self.keys[indices] = 0
            self.revisions.update(((self.evicted_count + indices) // DELETION_BLOCK_SIZE).tolist())


def get_source_keys(keys: Ints, positions: Ints) -> Ints:
    """Return a value per row of `keys` that identifies its author, or else its id, or else its position."""
    id_keys = np.where(keys[:, ID_COLUMN], keys[:, ID_COLUMN], positions)
    return np.where(keys[:, AUTHOR_COLUMN], keys[:, AUTHOR_COLUMN], id_keys)


def pack_keys(keys: Ints) -> bytes:
    """Encode `keys` by column, without the trailing columns that are all 0."""
    column_count = max(np.flatnonzero(keys.any(axis=0)).tolist(), default=0) + 1
    return pack_ints(keys[:, :column_count].T.ravel())


def unpack_keys(serialized: bytes, row_count: int, column_count: int = KEYS_PER_MESSAGE) -> Ints:
    """Decode the result of `pack_keys` into an array of `row_count` by `column_count`."""
    values = unpack_ints(serialized)
    require_valid(not len(values) % max(row_count, 1), f"{row_count} messages have {len(values)} keys")
    keys = np.zeros((column_count, row_count), np.int64)
    keys.ravel()[: len(values)] = values
    return keys.T


@jit_compile
def _find_last_deletion_positions(keys: Ints, deleted_keys: Ints, positions: Ints) -> Ints:
    """Return each row's last deletion position, or -1 if it has none. `deleted_keys` must be sorted."""
    last_positions, key_filter = np.full(len(keys), -1, np.int64), np.zeros(_FILTER_MASK + 1, np.bool_)
    for key in deleted_keys:
        key_filter[key & _FILTER_MASK] = True
    for row in range(len(keys)):
        for key in keys[row]:
            if key and key_filter[key & _FILTER_MASK]:
                index = np.searchsorted(deleted_keys, key, side="right") - 1
                if deleted_keys[index] == key:
                    last_positions[row] = max(last_positions[row], positions[index])
    return last_positions
