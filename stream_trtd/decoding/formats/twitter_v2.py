"""Twitter's v2 payloads: a stream's events, pages of results, and the tweets that twarc flattens."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from stream_trtd.decoding.formats.post_content import PostContent, build_post
from stream_trtd.decoding.formats.twitter_compliance import get_earlier_versions, parse_compliance_event
from stream_trtd.decoding.json_parser import parse_json, parse_untyped_json
from stream_trtd.decoding.messages import Deletion
from stream_trtd.decoding.outcomes import ParseResult, RecordError
from stream_trtd.text.links import find_urls

_DATA_ARRAY = re.compile(rb'"data"\s*:\s*\[')
_REPOST_TYPES = ("retweeted", "reposted")
_ACCOUNT_REASONS = ("deleted", "deactivated", "protected", "suspended")


class _User(Struct):
    id: str | int | None = None
    username: str | None = None
    protected: bool | None = None


class _Url(Struct):
    url: str | None = None
    expanded_url: str | None = None
    unwound_url: str | None = None
    title: str | None = None
    media_key: str | None = None


class _Entities(Struct):
    urls: list[_Url] | None = None
    mentions: list[_User] | None = None


class _Tweet(Struct):
    """Each field that X renamed from "tweet" to "post" is accepted under both names."""

    id: str | int | None = None
    text: str | None = None
    created_at: str | None = None
    lang: str | None = None
    author_id: str | int | None = None
    author: _User | None = None
    """Present only in twarc's flattened tweets."""
    entities: _Entities | None = None
    note_tweet: "_Tweet | None" = None
    note_post: "_Tweet | None" = None
    referenced_tweets: "list[_Tweet] | None" = None
    referenced_posts: "list[_Tweet] | None" = None
    edit_history_tweet_ids: list[str | int] | None = None
    edit_history_post_ids: list[str | int] | None = None
    type: str | None = None
    """The reference type of a referenced tweet, or the type of an error."""

    @property
    def full_version(self) -> "_Tweet":
        """The object with the untruncated `text` and its `entities`."""
        note = self.note_post or self.note_tweet
        return note if note and note.text else self


class _Includes(Struct):
    tweets: list[_Tweet] | None = None
    posts: list[_Tweet] | None = None
    users: list[_User] | None = None

    def find_referenced_tweet(self, tweet: _Tweet, reference_types: tuple[str, ...]) -> _Tweet | None:
        """Return the included tweet that `tweet` references or, if there is none, the reference itself."""
        for reference in tweet.referenced_posts or tweet.referenced_tweets or ():
            if reference.type in reference_types:
                included_tweets = self.posts or self.tweets or ()
                return next((item for item in included_tweets if item.id == reference.id), reference)
        return None

    def find_author(self, tweet: _Tweet) -> _User:
        users = (user for user in self.users or () if user.id == tweet.author_id)
        return tweet.author or next(users, None) or _User(tweet.author_id)


class _V2Record(_Tweet):
    data: _Tweet | list[_Tweet] | None = None
    includes: _Includes | None = None
    id_str: str | None = None
    """Present only in v1 payloads, whose `text` may be truncated."""


_decode_record = msgspec.json.Decoder(_V2Record).decode


def parse_twitter_v2_record(value: bytes) -> ParseResult:
    record = parse_json(value, _decode_record)
    tweets = record.data if isinstance(record.data, list) else [record.data or record]
    if len(tweets) > 1:
        cause = f"the record is a page of {len(tweets)} tweets: publish one per record"
        raise RecordError("many_posts", cause)
    if not tweets:
        return "notice"
    [tweet] = tweets
    if tweet.full_version.text is None or record.id_str:
        return _parse_non_tweet(parse_untyped_json(value), record)
    includes = record.includes or _Includes()
    original = includes.find_referenced_tweet(tweet, _REPOST_TYPES)
    source = original if original and original.full_version.text else tweet
    body = _read_content(source, includes)
    if original and source is tweet:
        # The text is "RT @author: ...", so the first mention is the original's author.
        mentions = (tweet.entities and tweet.entities.mentions) or [_User()]
        body = body._replace(id=original.id, author=original.author_id or mentions[0].id)
    quoted = includes.find_referenced_tweet(source, ("quoted",))
    post = build_post(
        body,
        _read_content(quoted, includes)
        if quoted and quoted.full_version.text and not includes.find_author(quoted).protected
        else None,
        is_repost=original is not None,
    )
    author = includes.find_author(tweet)
    post.id, post.time, post.language = tweet.id, tweet.created_at, source.lang or tweet.lang
    post.author, post.handle = author.id, author.username
    post.replaced_ids = get_earlier_versions(
        tweet.edit_history_post_ids or tweet.edit_history_tweet_ids, tweet.id
    )
    return post


def _read_content(tweet: _Tweet, includes: _Includes) -> PostContent:
    text, author = tweet.full_version.text or "", includes.find_author(tweet).id
    if (entities := tweet.full_version.entities or tweet.entities) is None:
        return PostContent(tweet.id, author, text, (), find_urls(text))
    pages = [url for url in entities.urls or () if not url.media_key]
    urls = [page.unwound_url or page.expanded_url or page.url for page in pages]
    return PostContent(tweet.id, author, text, [page.title for page in pages], urls)


def _parse_non_tweet(fields: dict[str, Any], record: _V2Record) -> ParseResult:
    if fields.get("action") == "delete":
        # A line of a batch compliance job, which does not say whether its id is a tweet's or a user's.
        account_flags = [False, True] if fields.get("reason") in _ACCOUNT_REASONS else [False]
        return [Deletion(str(record.id), is_account) for is_account in account_flags if record.id]
    if isinstance(data := fields.get("data"), dict):
        if "tweet_edit" in data or "post_edit" in data:
            return "edit"
        # A tweet has a `withheld` field too, beside its id.
        if "id" not in data and (deletions := parse_compliance_event(data)) is not None:
            return deletions
        if len(data) == 1 and any(key == "scrub_geo" or key.startswith("user_") for key in data):
            return "notice"
    elif data is None:
        is_empty_page = isinstance(meta := fields.get("meta"), dict) and "result_count" in meta
        if is_empty_page or "errors" in fields or {"title", "detail", "type"} <= fields.keys():
            return "notice"
    hint = ". The record has 'id_str', so its format is twitter-v1" if record.id_str else ""
    raise RecordError("missing_text", f"no text in 'data.note_tweet.text' or 'data.text'{hint}")


class _TweetReferences(Struct):
    id: str | int | None = None
    author_id: str | int | None = None
    referenced_tweets: "list[_TweetReferences] | None" = None
    referenced_posts: "list[_TweetReferences] | None" = None


class _PageIncludes(Struct):
    tweets: list[Raw] | None = None
    posts: list[Raw] | None = None
    users: list[Raw] | None = None


class _ResultPage(Struct):
    data: list[Raw]
    includes: _PageIncludes | None = None


_decode_page = msgspec.json.Decoder(_ResultPage).decode
_decode_references = msgspec.json.Decoder(_TweetReferences).decode


def split_page(value: bytes) -> list[bytes]:
    """Split a page of results into one stream-format record per tweet. Other values are returned as is."""
    if not _DATA_ARRAY.search(value):
        return [value]
    try:
        page = parse_json(value, _decode_page)
    except RecordError:
        return [value]
    includes = page.includes or _PageIncludes()
    tweets, users = (
        {_parse_references(item).id: item for item in included_items or ()}
        for included_items in (includes.posts or includes.tweets, includes.users)
    )
    records = []
    for tweet in page.data:
        references = _parse_references(tweet)
        referenced_tweets = {
            reference.id: tweets[reference.id]
            for reference in references.referenced_posts or references.referenced_tweets or ()
            if reference.id in tweets
        }
        author_ids = dict.fromkeys(
            _parse_references(item).author_id for item in (tweet, *referenced_tweets.values())
        )
        tweet_includes = {
            "posts" if includes.posts else "tweets": list(referenced_tweets.values()),
            "users": [users[author_id] for author_id in author_ids if author_id in users],
        }
        records.append(msgspec.json.encode({"data": tweet, "includes": tweet_includes}))
    return records or [value]


def _parse_references(item: Raw) -> _TweetReferences:
    """Parse the ids in `item`. Errors are ignored here, so that only its own record fails when decoded."""
    try:
        return _decode_references(item)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _TweetReferences()
