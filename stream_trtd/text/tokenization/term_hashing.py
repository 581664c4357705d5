"""Term keys: 64-bit hashes that are stable across processes, and much faster to process than strings."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.int_hash_map import IntHashMap, mix_hash
from stream_trtd.numeric.jit import jit_compile


def compute_term_keys(terms: Iterable[str]) -> Ints:
    return _hash_strings(np.frombuffer("\0".join([*terms, ""]).encode(), np.uint8))


class TermIdMap:
    """A map from term keys to term ids."""

    def __init__(self, ids: IntHashMap | None = None) -> None:
        self._ids = IntHashMap() if ids is None else ids  # Stores id + 1: the map cannot hold 0.

    def __len__(self) -> int:
        return len(self._ids)

    def get_ids(self, keys: Ints) -> Ints:
        """Return the id of each of `keys`, or -1 for a missing key."""
        return self._ids.get(keys) - 1

    def items(self) -> tuple[Ints, Ints]:
        keys, ids = self._ids.get_items_at_least(1)
        return keys, ids - 1

    def add(self, keys: Ints, ids: Ints) -> None:
        """Insert `keys` with their `ids`. The keys must be distinct and not already present."""
        self._ids.add(keys, ids + 1)

    def remove(self, keys: Ints) -> None:
        self._ids.subtract(keys, self._ids.get(keys))

    def copy(self) -> "TermIdMap":
        return TermIdMap(self._ids.copy())


@jit_compile
def _hash_strings(encoded: NDArray[np.uint8]) -> Ints:
    keys, count, key = np.zeros(len(encoded), np.int64), 0, 1
    for byte in encoded:
        if byte:
            key = mix_hash(key + byte)
        else:
            keys[count], count, key = key, count + 1, 1
    return keys[:count].copy()
