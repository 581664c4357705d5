"""Twitter's v1.1 statuses, from the API or from an account's archive."""

from typing import Any

import msgspec
from msgspec import Struct

from stream_trtd.decoding.formats.post_content import PostContent, build_post
from stream_trtd.decoding.formats.twitter_compliance import get_earlier_versions, parse_compliance_event
from stream_trtd.decoding.json_parser import parse_json, parse_untyped_json
from stream_trtd.decoding.outcomes import ParseResult, RecordError, SkipReason
from stream_trtd.text.links import find_urls

_SKIP_REASON_BY_KEY: dict[str, SkipReason] = {
    "limit": "limit",
    "scrub_geo": "notice",
    "tweet_edit": "edit",
    "disconnect": "notice",
    "warning": "notice",
    "friends": "notice",
    "target_object": "not_a_post",
}


class _Identified(Struct):
    id_str: str | None = None
    id: int | str | float | None = None

    @property
    def exact_id(self) -> str | int | None:
        """`id_str`, or else `id` unless it is a float, whose lost digits would identify another object."""
        return self.id_str or (None if isinstance(self.id, float) else self.id)


class _User(_Identified):
    screen_name: str | None = None
    protected: bool | None = None


class _Url(Struct):
    url: str | None = None
    expanded_url: str | None = None
    title: str | None = None
    unwound: "_Url | None" = None
    """The page at the end of all redirects, in enterprise streams."""


class _Entities(Struct):
    urls: list[_Url] | None = None


class _ExtendedTweet(Struct):
    full_text: str | None = None
    entities: _Entities | None = None


class _EditHistory(Struct):
    edit_tweet_ids: list[str | int] | None = None


class _V1Status(_Identified):
    created_at: str | None = None
    text: str | None = None
    full_text: str | None = None
    lang: str | None = None
    user: _User | None = None
    entities: _Entities | None = None
    extended_tweet: _ExtendedTweet | None = None
    edit_history: _EditHistory | None = None
    retweeted_status: "_V1Status | None" = None
    quoted_status: "_V1Status | None" = None


class _V1Record(_V1Status):
    tweet: _V1Status | None = None
    """An account archive wraps each status in this field."""


_decode_record = msgspec.json.Decoder(_V1Record).decode


def parse_twitter_v1_record(value: bytes) -> ParseResult:
    record = parse_json(value, _decode_record)
    status = record.tweet or record
    source = status.retweeted_status or status
    if (body := _read_content(source)) is None:
        return _parse_non_tweet(parse_untyped_json(value))
    quoted = source.quoted_status or status.quoted_status
    post = build_post(
        body,
        _read_content(quoted) if quoted and not (quoted.user and quoted.user.protected) else None,
        is_repost=source is not status,
    )
    post.id, post.time, post.language = status.exact_id, status.created_at, source.lang or status.lang
    if status.user:
        post.author, post.handle = status.user.exact_id or status.user.screen_name, status.user.screen_name
    if status.edit_history:
        post.replaced_ids = get_earlier_versions(status.edit_history.edit_tweet_ids, post.id)
    return post


def _read_content(status: _V1Status) -> PostContent | None:
    extended = status.extended_tweet
    text = (extended and extended.full_text) or status.full_text
    if (text := text or (status.full_text if status.text is None else status.text)) is None:
        return None
    author = status.user.exact_id if status.user else None
    if (entities := (extended and extended.entities) or status.entities) is None:
        return PostContent(status.exact_id, author, text, (), find_urls(text))
    pages = [url.unwound if url.unwound and url.unwound.url else url for url in entities.urls or ()]
    titles, urls = [page.title for page in pages], [page.expanded_url or page.url for page in pages]
    return PostContent(status.exact_id, author, text, titles, urls)


def _parse_non_tweet(fields: dict[str, Any]) -> ParseResult:
    if (deletions := parse_compliance_event(fields)) is not None:
        return deletions
    for key in fields:
        if key in _SKIP_REASON_BY_KEY:
            return _SKIP_REASON_BY_KEY[key]
    raise RecordError("missing_text", "no text in 'extended_tweet.full_text', 'full_text' or 'text'")
