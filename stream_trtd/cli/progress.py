"""Progress line and read statistics for the commands that read a file."""

import sys
from collections.abc import Generator, Iterable, Sized
from functools import cache
from typing import TypeVar

from numba.core import event
from tqdm import tqdm

from stream_trtd.files.console import print_status
from stream_trtd.files.read_statistics import format_count
from stream_trtd.files.reader import MessageFile
from stream_trtd.settings.input import InputSettings

_COUNT_FORMAT = "{n:,} messages, {rate_noinv_fmt}"
_BAR_FORMAT = "{percentage:3.0f}% |{bar:20}| " + _COUNT_FORMAT + ", {remaining} left"

_BatchT = TypeVar("_BatchT", bound=Sized)


class _CompilerNotice(event.Listener):  # type: ignore[misc]
    """Prints one notice on Numba's first compile event. Cached functions emit no such event."""

    has_printed = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_printed and sys.stderr.isatty():
            self.has_printed = True
            print_status(
                "Compiling for this machine, which takes several seconds. Later runs use the cached code"
            )

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def register_compile_notice() -> None:
    """Register a listener that prints a notice on a terminal when Numba first compiles a function."""
    event.register("numba:compile", _CompilerNotice())


def track_progress(
    batches: Iterable[_BatchT], source: MessageFile, *, enabled: bool = True
) -> Generator[_BatchT, None, None]:
    """Yield `batches` unchanged, drawing a progress line if `enabled` and standard error is a terminal."""
    register_compile_notice()
    tqdm.monitor_interval = 0  # No monitor thread, since `replay` forks.
    with tqdm(
        # The total is an estimate from the fraction of the file that has been read, so it is not shown.
        bar_format=_COUNT_FORMAT if source.fraction_read is None else _BAR_FORMAT,
        unit="",
        unit_scale=True,
        leave=False,
        nrows=2,  # Otherwise tqdm hides the bar on a terminal that reports no size.
        disable=not (enabled and sys.stderr.isatty()),
    ) as bar:
        for batch in batches:
            yield batch
            if source.fraction_read:
                bar.total = (bar.n + len(batch)) / source.fraction_read
            bar.update(len(batch))


def print_read_statistics(source: MessageFile, settings: InputSettings) -> None:
    """Print the format and read statistics of `source`. Missing ids or times may mean a misspelt field."""
    statistics = source.statistics
    print_status(f"Read {source.name} as {source.format_name}: {statistics.format_summary()}")
    for warning in source.field_coverage.list_warnings():
        print_status(f"Warning: {warning}")
    if statistics.repeated_id_count:
        repeated_text = (
            f"{format_count(statistics.repeated_id_count, 'message')} had the id of an earlier one"
        )
        print_status(
            f"{repeated_text}, so a join on id matches several labels"
            + " (see --id-field)" * (settings.format == "json")
        )
    if statistics.rounded_id_count:
        rounded_text = (
            f"{format_count(statistics.rounded_id_count, 'id')} written like 1.4E+18: "
            "a spreadsheet has rounded them"
        )
        print_status(
            f"{rounded_text}, so they no longer identify their messages. Export the ids again as text"
        )
    if settings.format != "json" or source.format_name == "plain lines":
        return
    if statistics.missing_id_count:
        missing_text = f"{format_count(statistics.missing_id_count, 'message')} had no {settings.id_field!r}"
        print_status(f"{missing_text}, so the zero-based row index is used as the id (see --id-field)")
    if statistics.missing_time_count and settings.time_field:
        missing_text = (
            f"{format_count(statistics.missing_time_count, 'message')} had no {settings.time_field!r}"
        )
        print_status(f"{missing_text}, so the time is derived from the row order (see --time-field)")
