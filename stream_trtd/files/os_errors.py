"""Attribution of write errors, such as a full disk, to a file. Python names a file only if `open` fails."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

STANDARD_OUTPUT_NAME = "standard output"


@contextmanager
def attribute_errors_to(name: str) -> Iterator[None]:
    """Set the `filename` of any system call error that is raised in the context to `name`."""
    try:
        yield
    except OSError as error:
        if error.errno is not None:
            error.filename = name
        raise


@contextmanager
def attribute_errors_to_temporary_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = f"a temporary file in {tempfile.gettempdir()} (see TMPDIR)"
        raise


@contextmanager
def close_quietly(temporary_file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Close `temporary_file` on exit. `close` repeats a failed write, whose error would mask the first."""
    try:
        yield temporary_file
    finally:
        with suppress(OSError):
            temporary_file.close()


class NamedWriter(io.BufferedIOBase):
    """Writes through to `file` and flushes it, attributing errors to `name`. It never closes `file`."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name

    def write(self, data: Any) -> int:
        with attribute_errors_to(self._name):
            byte_count = self._file.write(data)
            self._file.flush()
        return byte_count
