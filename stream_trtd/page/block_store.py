"""An integer-keyed table in compressed blocks, so that a write or a lookup processes only one block."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Generic, TypeVar

from stream_trtd.serialization.codec import deserialize, serialize

_Value = TypeVar("_Value")


class BlockStore(Generic[_Value]):
    """Block `n` holds the keys in `[n * width, (n + 1) * width)` and is stored under `f"{prefix}{n}"`.

    Values must not be mutated. One thread may call `load_chunks` while other threads read.
    """

    def __init__(self, prefix: str, width: int, block_type: type[dict[int, _Value]]) -> None:
        self._prefix, self._width, self._block_type = prefix, width, block_type
        self._serialized_blocks: dict[int, bytes] = {}
        self._dirty_blocks: dict[int, dict[int, _Value]] = {}
        self._saved_blocks: dict[int, bytes] = {}

    def get(self, key: int) -> _Value | None:
        return self._get_block(key // self._width).get(key)

    def put(self, key: int, value: _Value) -> None:
        block_index = key // self._width
        if block_index not in self._dirty_blocks:
            self._dirty_blocks[block_index] = dict(self._get_block(block_index))
        self._dirty_blocks[block_index][key] = value

    def iter_values(
        self, start: float = -math.inf, end: float = math.inf, *, reverse: bool = False
    ) -> Iterator[_Value]:
        """Yield the values with keys from `start` to `end` inclusive, in key order."""
        for block_index in sorted({*self._serialized_blocks, *self._dirty_blocks}, reverse=reverse):
            if start - self._width < block_index * self._width <= end:
                block = self._get_block(block_index)
                yield from (block[key] for key in sorted(block, reverse=reverse) if start <= key <= end)

    def compact_blocks(
        self, max_blocks: int, pinned_keys: Iterable[int] = (), max_bytes: float = math.inf
    ) -> None:
        """Serialize dirty blocks, and evict the lowest ones without `pinned_keys` to meet both limits."""
        blocks = self._serialized_blocks
        blocks |= {block_index: serialize(block) for block_index, block in self._dirty_blocks.items()}
        self._dirty_blocks = {}
        byte_count = sum(map(len, blocks.values()))
        if len(blocks) > max_blocks or byte_count > max_bytes:
            for block_index in sorted(blocks.keys() - {key // self._width for key in pinned_keys}):
                byte_count -= len(blocks.pop(block_index))
                if len(blocks) <= max_blocks and byte_count <= max_bytes:
                    break

    def collect_changes(self) -> dict[str, bytes | None]:
        """Return the compacted blocks changed since the last call or load. A None value is a deletion."""
        saved_blocks, self._saved_blocks = self._saved_blocks, self._serialized_blocks.copy()
        changed_indices = {
            block_index for block_index, _ in saved_blocks.items() ^ self._saved_blocks.items()
        }
        return {
            f"{self._prefix}{block_index}": self._saved_blocks.get(block_index)
            for block_index in sorted(changed_indices)
        }

    def load_chunks(self, chunks: Mapping[str, bytes | None]) -> None:
        for name, block_bytes in chunks.items():
            if name.startswith(self._prefix):
                block_index = int(name.removeprefix(self._prefix))
                for blocks in (self._serialized_blocks, self._saved_blocks):
                    if block_bytes is None:
                        blocks.pop(block_index, None)
                    else:
                        blocks[block_index] = block_bytes

    def _get_block(self, block_index: int) -> Mapping[int, _Value]:
        if block_index in self._dirty_blocks:
            return self._dirty_blocks[block_index]
        block_bytes = self._serialized_blocks.get(block_index)
        return {} if block_bytes is None else _deserialize_block(block_bytes, self._block_type)


@lru_cache(maxsize=128)
def _deserialize_block(block_bytes: bytes, block_type: Any) -> Mapping[int, Any]:
    block: Mapping[int, Any] = deserialize(block_bytes, block_type)
    return block
