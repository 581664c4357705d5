"""Java's murmur2 partitioner, applied per batch. kafka-python's own takes a quarter of the time of `send`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile

_SEED = 0x9747B28C
_MULTIPLIER = 0x5BD1E995
_UINT32_MASK = 0xFFFFFFFF


def compute_partitions(keys: Sequence[bytes | None], partition_count: int) -> list[int | None]:
    """Return the partition of each key, or None for a null key, which may go to any partition."""
    if None in keys:
        keyed_partitions = iter(compute_partitions([key for key in keys if key is not None], partition_count))
        return [None if key is None else next(keyed_partitions) for key in keys]
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))  # type: ignore[arg-type]
    key_bytes = np.frombuffer(b"".join(keys), np.uint8)  # type: ignore[arg-type]
    partitions: list[int | None] = (
        (_hash_murmur2(key_bytes, lengths) & 0x7FFFFFFF) % partition_count
    ).tolist()
    return partitions


@jit_compile
def _hash_murmur2(key_bytes: NDArray[np.uint8], lengths: Ints) -> Ints:
    hashes = np.empty(len(lengths), np.int64)
    start = 0
    for row, length in enumerate(lengths):
        state = _SEED ^ length
        for word_start in range(0, length, 4):
            word_size = min(4, length - word_start)
            word = 0
            for byte_index in range(word_size):
                word |= int(key_bytes[start + word_start + byte_index]) << (8 * byte_index)
            if word_size == 4:
                word = word * _MULTIPLIER & _UINT32_MASK
                state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _UINT32_MASK
            else:
                state = (state ^ word) * _MULTIPLIER & _UINT32_MASK
        state = (state ^ state >> 13) * _MULTIPLIER & _UINT32_MASK
        hashes[row] = state ^ state >> 15
        start += length
    return hashes
