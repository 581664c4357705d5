"""Assigns consecutive ids to 64-bit keys."""

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.int_hash_map import IntHashMap


class KeyInterner:
    def __init__(self) -> None:
        self._ids = IntHashMap()  # Stores id + 1: the map cannot hold 0.

    def __len__(self) -> int:
        return len(self._ids)

    def intern_keys(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the id of each of `keys`, and the index in `keys` of each new id's first occurrence."""
        return self._ids.number_keys(keys)
