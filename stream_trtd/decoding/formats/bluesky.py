"""Bluesky's Jetstream events, from `subscribeEvents` or from the legacy `/subscribe`."""

import msgspec
from msgspec import Raw, Struct, field

from stream_trtd.decoding.formats.post_content import PostContent, build_post
from stream_trtd.decoding.json_parser import parse_json
from stream_trtd.decoding.messages import Deletion
from stream_trtd.decoding.outcomes import ParseResult, RecordError
from stream_trtd.text.links import find_urls

_POST_COLLECTION = "app.bsky.feed.post"
_LIKE_COLLECTION = "app.bsky.feed.like"
_EVENT_TYPE_PREFIX = "network.bsky.jetstream.subscribeEvents#"


class _JetstreamCommit(Struct):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    # Collections are user-defined, so `record` is parsed only once `collection` shows that it is a post.
    record: Raw = Raw(b"{}")


class _AccountStatus(Struct):
    did: str | None = None
    active: bool | None = None


class _JetstreamEvent(_JetstreamCommit):
    type: str = field(default="", name="$type")
    payload: "_JetstreamEvent | None" = None
    did: str | None = None
    time: str | None = None
    account: _AccountStatus | None = None
    # Fields of the legacy `/subscribe` format.
    time_us: int | None = None
    kind: str | None = None
    commit: _JetstreamCommit | None = None


class _Link(Struct):
    """A link card, a facet's feature or a reference to a quoted record."""

    uri: str | None = None
    title: str | None = None
    record: "_Link | None" = None
    """The quoted record, in an `app.bsky.embed.recordWithMedia`."""


class _Embed(Struct):
    external: _Link | None = None
    record: _Link | None = None
    media: "_Embed | None" = None


class _Facet(Struct):
    features: list[_Link] = []


class _PostText(Struct):
    text: str | None = None


class _PostRecord(_PostText):
    created_at: str | None = field(default=None, name="createdAt")
    langs: list[str] | None = None
    facets: list[_Facet] | None = None
    embed: _Embed | None = None


_decode_event = msgspec.json.Decoder(_JetstreamEvent).decode
_decode_record = msgspec.json.Decoder(_PostRecord).decode
_decode_text = msgspec.json.Decoder(_PostText).decode


def parse_bluesky_record(value: bytes) -> ParseResult:
    frame = parse_json(value, _decode_event)
    event = frame.payload or frame
    commit = event.commit or event
    kind = (
        event.type.removeprefix(_EVENT_TYPE_PREFIX)
        if event.type.startswith(_EVENT_TYPE_PREFIX)
        else event.did and event.kind
    )
    account = event.account
    if kind == "account" and account and account.active is not None and (did := event.did or account.did):
        return [Deletion(did, is_account=True, is_reversal=account.active)]
    if frame.type == "error" or (kind and kind != "commit"):
        return "notice"
    if not (event.did and commit.operation and commit.collection and commit.rkey):
        raise RecordError("missing_text", "not a Jetstream event: 'did' or the commit's fields are missing")
    uri = f"at://{event.did}/{commit.collection}/{commit.rkey}"
    if commit.operation == "delete":
        return [Deletion(uri)] if commit.collection == _POST_COLLECTION else []
    if commit.collection != _POST_COLLECTION:
        return "like" if commit.collection == _LIKE_COLLECTION else "not_a_post"
    if commit.operation != "create":
        return "edit"
    record = _parse_post_record(bytes(commit.record))
    if record.text is None:
        raise RecordError("missing_text", "no text in the commit's 'record.text'")
    urls = [feature.uri for facet in record.facets or () for feature in facet.features] or [
        *find_urls(record.text)
    ]
    card_titles = []
    if embed := record.embed:
        if card := (embed.media or embed).external:
            urls.insert(0, card.uri)
            card_titles.append(card.title)
        if embed.record:
            urls.append(_get_web_url((embed.record.record or embed.record).uri or ""))
    post = build_post(PostContent(uri, event.did, record.text, card_titles, urls))
    post.id, post.time, post.author = uri, event.time or event.time_us, event.did
    post.language, post.created_at = record.langs, record.created_at
    return post


def _parse_post_record(value: bytes) -> _PostRecord:
    """Jetstream does not validate records, so a post whose other fields are malformed keeps its text."""
    try:
        return parse_json(value, _decode_record)
    except RecordError:
        return _PostRecord(parse_json(value, _decode_text).text)


def _get_web_url(uri: str) -> str | None:
    """Return the web address of the post `uri`. A quote has only this reference, and none of the text."""
    did, is_post, record_key = uri.removeprefix("at://").partition(f"/{_POST_COLLECTION}/")
    return f"https://bsky.app/profile/{did}/post/{record_key}" if is_post else None
