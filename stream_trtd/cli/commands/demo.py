"""Cluster a generated stream of synthetic stories, with no broker and no download.

On a terminal it replays three hours of event time in 30 seconds, and serves the live page until Ctrl-C.
Otherwise it runs at full speed and exits.
"""

import argparse
import itertools
import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import redirect_stderr, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from stream_trtd.demo.generator import (
    DEFAULT_RATE,
    DEMO_CHATTER_SHARE,
    START_TIME_MS,
    GeneratedMessage,
    generate_stream,
)
from stream_trtd.demo.pacing import throttle_stream
from stream_trtd.errors import SettingError
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.settings.loader import Settings
from stream_trtd.settings.monitoring import PageSettings

if TYPE_CHECKING:
    from stream_trtd.clustering.results import ClusterEvent

SECTIONS = (PageSettings, ClusterSettings, BatchSettings)

_DEFAULT_MESSAGE_COUNT = 30_000
_TERMINAL_SPEED = 360.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "--messages",
        type=int,
        metavar="N",
        help=f"number of messages (default: {_DEFAULT_MESSAGE_COUNT}; unlimited with --live)",
    )
    add_argument("--seed", type=int, default=0, metavar="N", help="random seed of the stream (default: 0)")
    add_argument(
        "--rate",
        type=float,
        default=DEFAULT_RATE,
        metavar="X",
        help="messages per second of event time (default: 3)",
    )
    add_argument(
        "--emit", action="store_true", help="only write the stream to standard output, as labelled JSON Lines"
    )
    add_argument(
        "--live", action="store_true", help="with --emit: write the stream in real time, starting now"
    )
    add_argument(
        "--wait",
        action=argparse.BooleanOptionalAction,
        help="keep serving the page after the stream ends, until Ctrl-C (default: only on a terminal)",
    )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    stream = _build_stream(arguments)
    if arguments.emit:
        _emit_stream(stream, flush=arguments.live)
    else:
        # Status lines, which other commands write to standard error, are this command's only output.
        with redirect_stderr(sys.stdout):
            _run_demo(
                stream, settings, wait=sys.stdout.isatty() if arguments.wait is None else arguments.wait
            )
    return 0


def _build_stream(arguments: argparse.Namespace) -> Iterator[GeneratedMessage]:
    message_count = arguments.messages
    if message_count is not None and not 1 <= message_count <= sys.maxsize:
        raise SettingError(f"--messages must be from 1 to {sys.maxsize}, not {message_count}")
    if not 0.01 <= arguments.rate <= 1_000_000:
        raise SettingError(f"--rate must be from 0.01 to 1000000, not {arguments.rate:g}")
    if arguments.live and not arguments.emit:
        raise SettingError("--live requires --emit")
    start = time.time_ns() // 1_000_000 if arguments.live else START_TIME_MS
    stream = generate_stream(arguments.seed, arguments.rate, start, DEMO_CHATTER_SHARE)
    if arguments.live:
        return throttle_stream(itertools.islice(stream, message_count), speed=1)
    stream = itertools.islice(stream, message_count or _DEFAULT_MESSAGE_COUNT)
    is_interactive = sys.stdout.isatty() and not arguments.emit
    return (
        throttle_stream(stream, _TERMINAL_SPEED * DEFAULT_RATE / arguments.rate) if is_interactive else stream
    )


def _emit_stream(stream: Iterator[GeneratedMessage], *, flush: bool) -> None:
    from stream_trtd.decoding.timestamps import format_time

    for message in stream:
        print(json.dumps(message._asdict() | {"time": format_time(message.time)}), flush=flush)


def _run_demo(stream: Iterator[GeneratedMessage], settings: Settings, *, wait: bool) -> None:
    from stream_trtd.cli.progress import register_compile_notice
    from stream_trtd.cli.summary import RunSummary
    from stream_trtd.demo.player import play_stream
    from stream_trtd.files.console import print_status
    from stream_trtd.files.read_statistics import format_count
    from stream_trtd.page.server import serve_page
    from stream_trtd.pipeline.pipeline import Pipeline

    pipeline, summary = Pipeline(settings[ClusterSettings]), RunSummary()
    with serve_page(settings[PageSettings], "Demo: a generated stream") as page, suppress(KeyboardInterrupt):
        print_status("This stream is generated: its stories and names are all fictional.")
        if page.url:
            print_status(
                f"Live page: {page.url}" + ("" if wait else " (until the demo ends; --wait keeps it up)")
            )
        register_compile_notice()
        print(flush=True)
        try:
            for step in play_stream(pipeline, stream, settings[BatchSettings], page):
                summary.add_step(step)
                for event in step.update.events:
                    if event.event != "updated":
                        print_status(_format_event(event))
        except KeyboardInterrupt:
            wait = False
        print_status("")
        print_status(f"Clustered {format_count(summary.message_count, 'generated message')}")
        summary.print_summary()
        if wait and page.url:
            print_status("")
            print_status(f"The page is still at {page.url}; press Ctrl-C to stop.")
            sys.stdout.flush()
            threading.Event().wait()


def _format_event(event: "ClusterEvent") -> str:
    related_cluster = {"merged": f"  -> #{event.merged_into}", "split": f"  <- #{event.split_from}"}.get(
        event.event, ""
    )
    size = f"  ({event.size:,} messages)" if event.event in ("born", "split") else ""
    description = f"{event.event:<8}{f'#{event.cluster_id}':>5}  {event.name}{related_cluster}{size}"
    return f"{datetime.fromtimestamp(event.time / 1000, UTC):%H:%M}  {description}"
