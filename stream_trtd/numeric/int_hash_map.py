"""A hash map from integer keys to counts, updated in place by compiled code."""

import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.prefetch import prefetch

_NO_LIMIT = 2**31 - 1
_LARGE_TABLE_SLOTS = 1 << 23
_PREFETCH_DISTANCE = 16


class IntHashMap:
    """An update takes time proportional to its key count. A key whose count reaches 0 is removed."""

    def __init__(self) -> None:
        self._size = 0
        self._allocate_table(0)

    def __len__(self) -> int:
        return self._size

    @property
    def arrays(self) -> tuple[Ints, Ints]:
        """The key and the count of each slot, for `find_slot`. Valid until the next update."""
        return self._keys, self._counts

    def add(self, keys: Ints, amounts: Ints | int = 1, limit: int = _NO_LIMIT) -> Ints:
        """Add `amounts` to `keys` in order. Returns each new count, or 0 where `limit` rejected the add."""
        self._reserve_capacity(self._size + len(keys))
        return self._apply_deltas(keys, amounts, limit)

    def number_keys(self, keys: Ints) -> tuple[Ints, Ints]:
        """Insert each missing key with the map's new size as its count.

        Return each key's count minus 1, and the index in `keys` of each inserted one.
        """
        self._reserve_capacity(self._size + len(keys))
        numbers, new_indices = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        new_count = _number_keys(self._keys, self._counts, self._size, keys, numbers, new_indices)
        self._size += new_count
        return numbers, new_indices[:new_count]

    def subtract(self, keys: Ints, amounts: Ints | int = 1) -> None:
        self._apply_deltas(keys, -amounts)

    def copy(self) -> "IntHashMap":
        clone = IntHashMap()
        clone._size, clone._keys, clone._counts = self._size, self._keys.copy(), self._counts.copy()
        return clone

    def get(self, keys: Ints) -> Ints:
        return self._apply_deltas(keys, 0)

    def get_items_at_least(self, min_count: int) -> tuple[Ints, Ints]:
        """Return the keys whose count is at least `min_count`, and their counts."""
        slots = (self._counts >= min_count).nonzero()[0]
        return self._keys[slots], self._counts[slots]

    def _reserve_capacity(self, key_count: int) -> None:
        if not len(self._keys) // 16 <= key_count <= _get_capacity(len(self._keys)):
            old_keys, old_counts = self._keys, self._counts
            self._allocate_table(key_count)
            _rehash_table(old_keys, old_counts, self._keys, self._counts)

    def _allocate_table(self, key_count: int) -> None:
        slot_count = 8
        while _get_capacity(slot_count) <= key_count:
            slot_count *= 2
        self._keys, self._counts = np.zeros(slot_count, np.int64), np.zeros(slot_count, np.int32)

    def _apply_deltas(self, keys: Ints, deltas: Ints | int, limit: int = _NO_LIMIT) -> Ints:
        results = np.empty(len(keys), np.int32)
        results[:] = deltas
        self._size += _update_table(self._keys, self._counts, keys, results, limit)
        return results


def _get_capacity(slot_count: int) -> int:
    """Return the maximum key count: load factor 0.5, or 0.75 in large tables (slower, but less memory)."""
    return slot_count // 2 if slot_count < _LARGE_TABLE_SLOTS else slot_count // 4 * 3


@register_jit_helper
def mix_hash(key: int) -> int:
    # Unsigned products: signed overflow is undefined in Numba, which miscompiles it for a bounded `key`.
    key = int(np.int64(np.uint64(key ^ key >> 31) * np.uint64(0x2545F4914F6CDD1D)))
    key = int(np.int64(np.uint64(key ^ key >> 29) * np.uint64(0x5851F42D4C957F2D)))
    return key ^ key >> 32


@register_jit_helper
def find_slot(table: Ints, counts: Ints, key: int) -> int:
    """Return the slot that holds `key`, or else the free slot (of count 0) where it would be inserted."""
    mask = len(table) - 1
    slot = mix_hash(key) & mask
    while counts[np.uint64(slot)] and table[np.uint64(slot)] != key:
        slot = (slot + 1) & mask
    return slot


@register_jit_helper
def _prefetch_slot(table: Ints, counts: Ints, keys: Ints, index: int) -> None:
    """Prefetch the slot of the key that is `_PREFETCH_DISTANCE` after `index`."""
    if index + _PREFETCH_DISTANCE < len(keys):
        slot = mix_hash(keys[np.uint64(index + _PREFETCH_DISTANCE)]) & len(table) - 1
        prefetch(table, slot)
        prefetch(counts, slot)


@jit_compile
def _rehash_table(old_table: Ints, old_counts: Ints, table: Ints, counts: Ints) -> None:
    for old_slot in range(len(old_table)):
        if old_counts[old_slot]:
            slot = find_slot(table, counts, old_table[old_slot])
            table[slot], counts[slot] = old_table[old_slot], old_counts[old_slot]


@jit_compile
def _number_keys(table: Ints, counts: Ints, size: int, keys: Ints, numbers: Ints, new_indices: Ints) -> int:
    new_count = 0
    for index in range(len(keys)):
        _prefetch_slot(table, counts, keys, index)
        slot = find_slot(table, counts, keys[index])
        if not counts[slot]:
            new_indices[new_count], new_count = index, new_count + 1
            table[slot], counts[slot] = keys[index], size + new_count
        numbers[index] = counts[slot] - 1
    return new_count


@jit_compile
def _update_table(table: Ints, counts: Ints, keys: Ints, deltas: Ints, limit: int) -> int:
    """Apply `deltas` by linear probing, overwriting each with its result. A count of 0 marks a free slot.

    Returns the change in the number of keys.
    """
    mask, size_change = len(table) - 1, 0
    for index in range(len(keys)):
        _prefetch_slot(table, counts, keys, index)
        key = keys[index]
        slot = find_slot(table, counts, key)
        delta, count = deltas[index], counts[slot] + deltas[index]
        is_allowed = 0 <= count <= limit
        deltas[index] = count * is_allowed
        if delta == 0 or not is_allowed:
            continue
        size_change += counts[slot] == 0
        table[slot], counts[slot] = key, count
        if counts[slot]:
            continue
        size_change -= 1
        next_slot = (slot + 1) & mask
        while counts[next_slot]:  # Backward-shift deletion keeps later keys in the probe sequence reachable.
            if (next_slot - mix_hash(table[next_slot])) & mask >= (next_slot - slot) & mask:
                table[slot], counts[slot], counts[next_slot] = table[next_slot], counts[next_slot], 0
                slot = next_slot
            next_slot = (next_slot + 1) & mask
    return size_change
