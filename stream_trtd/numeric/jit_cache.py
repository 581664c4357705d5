"""The on-disk cache of compiled functions. It uses Numba's private API, hence Numba's upper version bound."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)
_IMPORT_PATTERN = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)


def open_jit_cache(function: Callable[..., Any]) -> Any:
    try:
        return _DiskCache(function)
    except (
        OSError,
        RuntimeError,
    ):  # No cache directory is writable.
        return _MissingCache()


class _MissingCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, target_context: Any) -> None:
        _log_compilation()

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        _log_unwritable_cache()


class _VerifiedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Stores each entry with its key and source digest, and treats a mismatch as a miss.

    Numba numbers its data files and writes the index first, without a lock. So while processes compile
    concurrently, the index can point to the code of another signature, or of an earlier source.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[2] if entry and entry[:2] == (self._source_stamp, key) else None


class _DiskCache(FunctionCache):  # type: ignore[misc]
    """Treats a corrupt or unreadable entry as a miss, and ignores a failed write."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba's cache key covers only the function's own file, yet it inlines code from imported modules.
        source_digest = _compute_source_digest(function.__module__)
        self._cache_file = _VerifiedCacheFile(self._cache_path, self._impl.filename_base, source_digest)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # The base class would import all of Numba's compiler and scipy.linalg, which a hit does not need.
        rtsys.initialize(target_context)
        try:
            if compile_result := self._load_overload(signature, target_context):
                return compile_result
        except Exception:  # Unpickling a damaged file can raise any exception.
            with suppress(OSError):
                self.flush()
        _log_compilation()
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            self._save_overload(signature, compile_result)
        except Exception:  # An OSError, or a damaged index that could not be flushed.
            _log_unwritable_cache()


@cache
def _log_compilation() -> None:
    log.info("compiling code that is not cached yet, which can take half a minute")


@cache
def _log_unwritable_cache() -> None:
    log.warning("cannot cache compiled code, so every start compiles: set NUMBA_CACHE_DIR to a writable path")


@cache
def _compute_source_digest(module: str) -> str:
    """Return the SHA-256 of the source of `module` and of its transitive imports from the same package."""
    package = module.partition(".")[0]
    root = Path(sys.modules[package].__file__ or "").parent
    sources: dict[str, bytes] = {}
    pending_modules = [module]
    while pending_modules:
        if (name := pending_modules.pop()) not in sources and name.partition(".")[0] == package:
            sources[name], imported_names = _read_module(root.joinpath(*name.split(".")[1:]))
            pending_modules += imported_names
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


@cache
def _read_module(stem: Path) -> tuple[bytes, list[str]]:
    """Return the source at `stem` (empty if it is not a module) and the dotted names that it imports."""
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imported_names = []
    for origin, names in _IMPORT_PATTERN.findall(source.decode()):
        imported_names += [origin, *(f"{origin}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", names))]
    return source, imported_names
