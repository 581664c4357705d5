"""Atomic replacement of a file, and removal of the temporary files that killed writers left."""

import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stream_trtd.files.os_errors import attribute_errors_to

_PREFIX, _SUFFIX = ".stream-trtd-", ".tmp"
_STALE_SECONDS = 3600
"""The age after which the temporary file of another target is assumed to have no live writer."""


def write_atomically(path: str, chunks: Iterable[bytes]) -> None:
    """Replace `path` with `chunks`. A new file gets mode 0600, and an existing file keeps its mode."""
    target = Path(os.path.realpath(path))
    target_prefix = f"{_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}-"
    _remove_stale_files(target.parent, target_prefix)
    with attribute_errors_to(path):
        descriptor, temporary_path = tempfile.mkstemp(_SUFFIX, target_prefix, target.parent)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(descriptor)
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary_path)
            os.replace(temporary_path, target)
        finally:
            Path(temporary_path).unlink(missing_ok=True)


def _remove_stale_files(directory: Path, target_prefix: str) -> None:
    """Remove the temporary files that start with `target_prefix`, and any older than `_STALE_SECONDS`."""
    for path in directory.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):  # It may belong to another user, or have been renamed meanwhile.
            if path.name.startswith(target_prefix) or time.time() - path.stat().st_mtime > _STALE_SECONDS:
                path.unlink()
