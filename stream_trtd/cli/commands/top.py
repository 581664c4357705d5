"""Print a deployment's largest stories, now, at a past time or over a period."""

import argparse
from typing import TYPE_CHECKING

from stream_trtd.cli import kafka_connection
from stream_trtd.errors import SettingError, UserError
from stream_trtd.files.console import print_status
from stream_trtd.settings.loader import Settings

if TYPE_CHECKING:
    from stream_trtd.cli.story_tables import StoryTable
    from stream_trtd.kafka.clients.interface import KafkaClients
    from stream_trtd.kafka.topics.specs import TopicNames
    from stream_trtd.trends.records import TopRecord

SECTIONS = kafka_connection.SECTIONS
_DIGEST_LIMIT = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    time_group = parser.add_mutually_exclusive_group()
    time_group.add_argument(
        "--at", metavar="TIME", help="an event time, such as 2024-01-01T09:00Z; UTC if it has no zone"
    )
    time_group.add_argument("--follow", action="store_true", help="keep running and print each new ranking")
    time_group.add_argument("--since", metavar="TIME", help="print a digest of the stories from this time")
    parser.add_argument("--until", metavar="TIME", help="the exclusive end of the digest's period")
    parser.add_argument(
        "--limit",
        metavar="N",
        type=int,
        help=f"the number of stories in the digest (default: {_DIGEST_LIMIT})",
    )
    parser.add_argument(
        "--trending",
        action="store_true",
        help="rank by excess over the usual rate; in a digest, omit stories that never trended",
    )
    format_group = parser.add_mutually_exclusive_group()
    format_group.add_argument("--json", action="store_true", help="print JSON lines, not a table")
    format_group.add_argument("--markdown", action="store_true", help="print a Markdown table")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    time, since, until = (_parse_time_flag(arguments, name) for name in ("at", "since", "until"))
    if since is None and (until is not None or arguments.limit is not None):
        raise SettingError("--until and --limit require --since")
    if since is not None and until is not None and until <= since:
        raise SettingError("--until must be later than --since")
    if arguments.limit is not None and arguments.limit < 1:
        raise SettingError(f"--limit must be at least 1, not {arguments.limit}")
    with kafka_connection.connect_to_deployment(settings, "the stories could not be read") as deployment:
        if since is None:
            _print_rankings(*deployment, time, arguments)
        else:
            _print_digest(*deployment, since, until, arguments)
    return 0


def _parse_time_flag(arguments: argparse.Namespace, name: str) -> int | None:
    from stream_trtd.decoding.timestamps import TimeParseError, parse_time

    try:
        return None if (text := getattr(arguments, name)) is None else parse_time(text)
    except TimeParseError as error:
        raise SettingError(
            f"--{name}: {error.description}: expected a time such as 2024-01-01T09:00Z"
        ) from None


def _print_rankings(
    clients: "KafkaClients", topic_names: "TopicNames", time: int | None, arguments: argparse.Namespace
) -> None:
    from stream_trtd.kafka.commands.top import RankingReader

    rankings = RankingReader(clients, topic_names)
    if ranking := rankings.find_ranking(time):
        _print_ranking(ranking, arguments)
    elif arguments.follow:
        print_status("Waiting for the first ranking.")
    else:
        qualifier = "yet" if time is None else f"at or before {arguments.at}"
        raise UserError(f"{topic_names.trends} has no ranking {qualifier}")
    for ranking in rankings.follow_rankings() if arguments.follow else ():
        _print_ranking(ranking, arguments)


def _print_ranking(ranking: "TopRecord", arguments: argparse.Namespace) -> None:
    from stream_trtd.cli.story_tables import build_ranking_table
    from stream_trtd.trends.records import encode_trend

    if arguments.json:
        print(encode_trend(ranking).decode(), flush=True)
    else:
        _print_table(build_ranking_table(ranking, arguments.trending), arguments.markdown)


def _print_digest(
    clients: "KafkaClients",
    topic_names: "TopicNames",
    since: int,
    until: int | None,
    arguments: argparse.Namespace,
) -> None:
    import msgspec

    from stream_trtd.cli.story_tables import build_digest_table
    from stream_trtd.kafka.commands.digest import build_digest

    digest = build_digest(clients, topic_names, since, until, arguments.trending)
    del digest.stories[arguments.limit or _DIGEST_LIMIT :]
    if arguments.json:
        print(msgspec.json.encode(digest).decode())
    else:
        _print_table(build_digest_table(digest), arguments.markdown)
    if digest.truncated:
        print_status(
            f"The period may start before the oldest label in {topic_names.output}: totals may be low."
        )


def _print_table(table: "StoryTable", as_markdown: bool) -> None:
    print(table.format_markdown() + "\n" if as_markdown else table.format_text(), flush=True)
