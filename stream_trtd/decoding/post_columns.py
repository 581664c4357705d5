"""The columns of `Messages` that only some formats have: authors, languages, links and referenced posts."""

from operator import attrgetter
from typing import Any

from stream_trtd.decoding.filters import get_language_tags
from stream_trtd.decoding.outcomes import SocialPost
from stream_trtd.decoding.timestamps import NO_TIME, parse_times
from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.settings.input import OLD_MESSAGE_AGE_MS, InputSettings
from stream_trtd.text.links import find_links


def build_post_columns(
    posts: list[SocialPost], ids: list[str], texts: list[str], times: Ints, settings: InputSettings
) -> dict[str, Any]:
    """Return the columns that `settings` provide, as keyword arguments of `Messages`."""

    def collect_strings(field: str) -> list[str]:
        return ["" if value is None else str(value) for value in map(attrgetter(field), posts)]

    is_social = settings.is_social_format
    columns: dict[str, Any] = {"links": [post.links for post in posts] if is_social else find_links(texts)}
    if is_social or settings.author_field:
        columns["authors"] = collect_strings("author")
    if is_social or settings.language_field:
        columns["languages"] = [get_language_tags(post)[0] for post in posts]
    if settings.format == "bluesky":
        columns["is_old"] = _find_old_posts(posts, times)
    elif is_social:
        for field in ("original_id", "original_author", "quoted_id", "quoted_author"):
            columns[f"{field}s"] = collect_strings(field)
    if settings.format == "mastodon":
        columns["local_ids"] = [
            local_id or message_id
            for local_id, message_id in zip(collect_strings("local_id"), ids, strict=True)
        ]
    return columns


def _find_old_posts(posts: list[SocialPost], arrival_times: Ints) -> Bools:
    """A post whose `created_at` is missing or invalid is not old."""
    creation_times, _ = parse_times([post.created_at for post in posts], None)
    is_old: Bools = (creation_times != NO_TIME) & (creation_times + OLD_MESSAGE_AGE_MS < arrival_times)
    return is_old
