"""Values of a `ChunkedTable` that are updated by patches, since most of a value outlasts a commit.

The stored value `name` is the base, and `name+N` is its patch number N, from 0. A rebase writes the current
value as the base, and deletes the patches.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from stream_trtd.errors import StateError
from stream_trtd.kafka.store.chunked_table import ChunkedTable
from stream_trtd.serialization.codec import wrap_decode_errors
from stream_trtd.serialization.patches import PatchCodec

MAX_PATCH_AGE_SECONDS = 240.0
"""Bounds the time for which a base and its patches hold text that has left the value."""
_MAX_PATCH_RATIO = 4
"""Maximum size of a value's patches, as a multiple of the size of its base."""
_SEPARATOR = "+"

_Value = TypeVar("_Value")


def get_base_name(stored_name: str) -> str:
    return stored_name.partition(_SEPARATOR)[0]


def _build_patch_name(name: str, number: int) -> str:
    return f"{name}{_SEPARATOR}{number}"


class PatchReader(Generic[_Value]):
    """Reads values from `table`. When the table changes, call `invalidate_value` before reading again."""

    def __init__(self, table: ChunkedTable, codec: PatchCodec[_Value]) -> None:
        self._table, self._codec = table, codec
        self._cache: dict[str, tuple[_Value, int]] = {}
        """Each value as last read, and the number of patches that it includes."""

    def invalidate_value(self, stored_name: str) -> None:
        """Record a change of `stored_name`. The cached value stays valid if that is a later patch."""
        name, _, number = stored_name.partition(_SEPARATOR)
        if name in self._cache and not (number.isdecimal() and int(number) >= self._cache[name][1]):
            del self._cache[name]

    def get_value(self, name: str) -> _Value:
        """Return the value `name`, or raise `StateError` if it is missing or corrupt."""
        with wrap_decode_errors(f"the value {name}"):
            value, count = self._cache.get(name) or (self._codec.decode_value(self._table.get_value(name)), 0)
            patches: list[bytes] = []
            while (patch_name := _build_patch_name(name, count + len(patches))) in self._table:
                patches.append(self._table.get_value(patch_name))
            if patches:
                value = self._codec.apply_patches(value, patches)
        self._cache[name] = value, count + len(patches)
        return value

    def get_values(self, names: Iterable[str]) -> dict[str, _Value]:
        """Return the values of `names`, except those that are missing or corrupt."""
        values = {}
        for name in names:
            with suppress(StateError):
                values[name] = self.get_value(name)
        return values


@dataclass
class _PatchChain(Generic[_Value]):
    value: _Value
    remaining_bytes: int
    """The size of further patches that is allowed before a rebase."""
    patch_count: int = 0


class PatchWriter(Generic[_Value]):
    """Converts changes of values to changes of the stored bases and patches."""

    def __init__(
        self, codec: PatchCodec[_Value], values: Mapping[str, _Value], stored_names: Iterable[str]
    ) -> None:
        """`stored_names` are the existing bases and patches. The first commit rebases those that have one of
        `values`, and deletes the others."""
        self._codec = codec
        self._chains = {name: _PatchChain(value, 0) for name, value in values.items()}
        self._obsolete_names: dict[str, list[str]] = defaultdict(list)
        self._rebase_times: dict[str, float] = {}
        """For each value whose patches may have removed text, the time at which it must be rebased."""
        for stored_name in stored_names:
            if (name := get_base_name(stored_name)) != stored_name or name not in values:
                self._obsolete_names[name].append(stored_name)
                self._rebase_times[name] = -math.inf

    def get_names(self) -> Iterable[str]:
        return self._chains.keys()

    def encode_changes(
        self,
        changes: Mapping[str, _Value | None],
        now: float,
        *,
        rebase: bool = False,
        append_only_names: Container[str] = (),
    ) -> dict[str, bytes | None]:
        """Return the stored values to write for `changes`, at the monotonic time `now`. None is a deletion.

        With `rebase`, nothing of a changed value's earlier versions stays stored. The changes of
        `append_only_names` remove no text, so they do not count towards the limits on patches.
        """
        due_values = {
            name: chain.value if (chain := self._chains.get(name)) else None
            for name, rebase_time in self._rebase_times.items()
            if rebase_time <= now
        }
        stored_changes: dict[str, bytes | None] = {}
        for name, value in (due_values | dict(changes)).items():
            chain, is_due = self._chains.get(name), name in due_values
            if not is_due and value == (chain.value if chain else None):
                continue
            is_append = name in append_only_names
            if (
                chain
                and value is not None
                and (is_append or chain.remaining_bytes > 0)
                and not (rebase or is_due)
            ):
                patch = self._codec.create_patch(chain.value, value)
                stored_changes[_build_patch_name(name, chain.patch_count)] = patch
                chain.value, chain.patch_count = value, chain.patch_count + 1
                if not is_append:
                    chain.remaining_bytes -= len(patch)
                    self._rebase_times.setdefault(name, now + MAX_PATCH_AGE_SECONDS)
            else:
                stored_changes |= self._rebase_value(name, value)
        return stored_changes

    def _rebase_value(self, name: str, value: _Value | None) -> dict[str, bytes | None]:
        self._rebase_times.pop(name, None)
        patch_count = chain.patch_count if (chain := self._chains.pop(name, None)) else 0
        patch_names = [_build_patch_name(name, number) for number in range(patch_count)]
        stored_changes = dict.fromkeys([name, *patch_names, *self._obsolete_names.pop(name, ())])
        if value is not None:
            stored_changes[name] = base = self._codec.encode_value(value)
            self._chains[name] = _PatchChain(value, _MAX_PATCH_RATIO * len(base))
        return stored_changes
