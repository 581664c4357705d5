"""Text and Markdown tables of rankings and digests."""

import re
from typing import NamedTuple

from stream_trtd.decoding.timestamps import format_time
from stream_trtd.files.console import replace_unprintable
from stream_trtd.trends.digest import Digest
from stream_trtd.trends.records import TopRecord

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_~\[\]<>|&#$@]|[.:](?=\S)")


class StoryTable(NamedTuple):
    """Rows of right-aligned values. The last cell of each row is user text."""

    header: list[str]
    rows: list[list[str]]

    def format_text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([*map(str.rjust, line[:-1], widths), replace_unprintable(line[-1])]) for line in lines
        )

    def format_markdown(self) -> str:
        lines = [
            self.header,
            ["---:"] * (len(self.header) - 1) + ["---"],
            *(
                [*row[:-1], _MARKDOWN_SYNTAX.sub(r"\\\g<0>", replace_unprintable(row[-1]))]
                for row in self.rows
            ),
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def build_ranking_table(ranking: TopRecord, is_trending: bool) -> StoryTable:
    kind, stories = ("trending", ranking.trending) if is_trending else ("top", ranking.stories)
    return StoryTable(
        ["messages", "trend", "id", f"{kind} stories at {format_time(ranking.time)}"],
        [
            [
                f"{story.size:,}",
                f"{story.trend:.1f}",
                str(story.cluster_id),
                f"{story.name}: {story.title}" if story.title else story.name,
            ]
            for story in stories
        ],
    )


def build_digest_table(digest: Digest) -> StoryTable:
    period = f"from {_format_minute(digest.since)}" + (
        f" to {_format_minute(digest.until)}" if digest.until else ""
    )
    return StoryTable(
        ["total", "peak/h", "peak hour", "announced", "id", f"stories {period} UTC"],
        [
            [
                f"{story.total:,}",
                f"{story.peak:,}",
                _format_minute(story.peak_time),
                _format_minute(story.announced) if story.announced else "-",
                str(story.cluster_id),
                story.title,
            ]
            for story in digest.stories
        ],
    )


def _format_minute(time: str) -> str:
    return time[: len("2024-01-01T09:00")].replace("T", " ")
