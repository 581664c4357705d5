"""Validation and opening of output files, which must never overwrite the input."""

import gzip
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO, cast

from stream_trtd.errors import SettingError
from stream_trtd.files.os_errors import STANDARD_OUTPUT_NAME, NamedWriter, attribute_errors_to
from stream_trtd.files.reader import STANDARD_STREAM

_STDIN, _STDOUT = 0, 1


def check_outputs(input_path: str, outputs: Mapping[str, str | None], resume_path: str | None = None) -> None:
    """Raise SettingError if an output is not writable, or is the same file as the input or another output.

    Call it before any output is truncated. `outputs` maps flags to paths. Links and shell redirections are
    resolved.
    """
    if list(outputs.values()).count(STANDARD_STREAM) > 1:
        raise SettingError(f"only one of {', '.join(outputs)} can be standard output")
    usage_by_identity = {_get_file_identity(input_path, _STDIN): "the input"}
    for flag, path in outputs.items():
        is_state_file = flag == "--save"
        if (
            path is not None
            and path != STANDARD_STREAM
            and (reason := get_unwritable_reason(path, is_replaced=is_state_file))
        ):
            raise SettingError(f"{flag} cannot be written to {path!r}: {reason}")
        if path is None or (identity := _get_file_identity(path, _STDOUT)) is None:
            continue
        name = STANDARD_OUTPUT_NAME if path == STANDARD_STREAM else path
        if (
            resume_path is not None
            and not is_state_file
            and identity == _get_file_identity(resume_path, _STDIN)
        ):
            raise SettingError(f"{flag} would overwrite the state that --resume reads: {name}")
        if identity in usage_by_identity:
            raise SettingError(f"{flag} would overwrite {usage_by_identity[identity]}: {name}")
        usage_by_identity[identity] = f"the output of {flag}"


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Open `path` for writing: standard output for `-`, and with gzip compression if it ends in `.gz`."""
    if path == STANDARD_STREAM:
        yield cast(BinaryIO, NamedWriter(sys.stdout.buffer, STANDARD_OUTPUT_NAME))
        return
    file = open(path, "wb")  # noqa: SIM115  Closing can fail too, so it is done below.
    try:
        writer = cast(BinaryIO, NamedWriter(file, path))
        if path.lower().endswith(".gz"):
            # Omit the file name and time from the gzip header, so that the output is reproducible.
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=writer, mtime=0) as gzip_file:
                yield cast(BinaryIO, gzip_file)
        else:
            yield writer
    finally:
        with attribute_errors_to(path):
            file.close()


def get_unwritable_reason(path: str, *, is_replaced: bool = False) -> str | None:
    """Return why `path` cannot be written, or None. If `is_replaced`, a new file is renamed over it."""
    if os.path.isdir(path) or not os.path.basename(path):
        return "the path must name a file"
    exists = os.path.exists(path)
    if exists and not is_replaced:
        return None if os.access(path, os.W_OK) else "permission denied"
    if exists and not os.path.isfile(path):
        return "it is not a regular file"
    directory = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(directory):
        return f"the directory {directory!r} does not exist"
    return None if os.access(directory, os.W_OK) else f"the directory {directory!r} is not writable"


def _get_file_identity(path: str, descriptor: int) -> object:
    """Return a key that is equal for all paths of one file, or None for a device, which may be shared."""
    try:
        status = os.stat(descriptor if path == STANDARD_STREAM else path)
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
