"""Cluster a Kafka stream of short texts into stories in real time."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from stream_trtd.cli.parser import CommandParser, add_setting_flags, get_setting_flags
from stream_trtd.errors import SettingError, UserError
from stream_trtd.files.console import print_status
from stream_trtd.files.os_errors import STANDARD_OUTPUT_NAME, attribute_errors_to
from stream_trtd.settings.loader import load_settings

COMMANDS = (
    "run",
    "top",
    "messages",
    "notify",
    "edit",
    "replay",
    "demo",
    "cluster",
    "evaluate",
    "count",
    "export",
    "check",
    "reset",
)
"""Module names in this package. Each module defines a docstring, SECTIONS, add_arguments and run."""

EXIT_FAILURE, EXIT_USAGE, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or in `sys.argv` if it is None, and return the exit status."""
    if argv is not None:
        return _run_with_error_handling(list(argv))
    # Threaded BLAS gives no speedup here and its idle threads spin. Batches allocate many acyclic objects.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000, 50, 100)
    status = _run_with_error_handling(sys.argv[1:])
    gc.freeze()  # Skips the garbage collection pass over every object at exit.
    return status


def _run_with_error_handling(argv: list[str]) -> int:
    try:
        status = _run_command(argv)
        with attribute_errors_to(STANDARD_OUTPUT_NAME):
            sys.stdout.flush()
    except UserError as error:
        _print_error(str(error))
        for note in getattr(error, "__notes__", ()):
            print_status(note)
        return EXIT_USAGE if isinstance(error, SettingError) else EXIT_FAILURE
    except BrokenPipeError:
        _flush_or_drop_output()
        return EXIT_BROKEN_PIPE
    except OSError as error:
        _print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        _flush_or_drop_output()
        return EXIT_FAILURE
    except MemoryError:
        _print_error("out of memory")
        return EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return status


def _run_command(argv: list[str]) -> int:
    parser = CommandParser(prog="stream-trtd", description=__doc__)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        module = importlib.import_module(f"stream_trtd.cli.commands.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        add_setting_flags(command, module.SECTIONS)
        command.set_defaults(command_module=module)
    arguments = parser.parse_arguments(argv or ["--help"])
    module = arguments.command_module
    settings = load_settings(module.SECTIONS, get_setting_flags(arguments), os.environ, arguments.config)
    return int(module.run(arguments, settings))


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # Imported lazily because the import is slow.

        print(parser.prog, version("stream-trtd"))
        parser.exit()


def _flush_or_drop_output() -> None:
    """Flush stdout, or redirect it to /dev/null so that the flush at exit does not repeat the error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_error(message: str) -> None:
    print_status(f"stream-trtd: {message}")
