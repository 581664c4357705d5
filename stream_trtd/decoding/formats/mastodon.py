"""Mastodon statuses: bare, in the streaming API's WebSocket envelope, or as server-sent events."""

import html
import re

import msgspec
from msgspec import Raw, Struct

from stream_trtd.decoding.formats.post_content import PostContent, build_post
from stream_trtd.decoding.json_parser import decode_utf8, parse_json
from stream_trtd.decoding.messages import Deletion
from stream_trtd.decoding.outcomes import ParseResult, RecordError

SSE_LINE_START = re.compile(rb"\s*(?:event|data|id|retry)?:")
"""Matches the start of a server-sent event line. A line with an empty field name is a heartbeat."""

# Servers sanitize and re-serialize content, so a literal `<` always opens a tag.
_WORD_BREAK = re.compile(r"</?(?:p|br|div|li|ul|ol|blockquote|pre|h[1-6])\b[^<>]*+>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*+>")
_ANCHOR = re.compile(r"<a [^<>]*+>")
_HREF = re.compile(r' href="([^"]*)"')
_MENTION_OR_HASHTAG = re.compile(r' (?:class|rel)="[^"]*\b(?:mention|hashtag|tag)\b')
# The "RE: <link>" line that servers add to a quote, for clients that cannot display one.
_QUOTE_FALLBACK = re.compile(r'<(p|span) class="quote-inline">(?:(?!quote-inline).)*?</a>\s*</\1>', re.DOTALL)
_CUSTOM_EMOJI = re.compile(r"(?<![A-Za-z0-9:])(?::\w{2,}+:)++(?![A-Za-z0-9])", re.ASCII)
_SSE_FIELD = re.compile(r"^[ \t]*(event|data): ?([^\r\n]*)", re.MULTILINE)
# The author of an "unlisted" post has opted out of discovery. Some servers define further visibilities,
# such as "local" and "list". None of those is public.
_PUBLIC_VISIBILITIES = (None, "public")


class _Account(Struct):
    id: str | int | None = None
    url: str | None = None
    acct: str | None = None


class _PreviewCard(Struct):
    url: str | None = None
    title: str | None = None


class _Quote(Struct):
    state: str | None = None
    quoted_status: "_MastodonStatus | None" = None


class _MastodonStatus(Struct):
    id: str | int | None = None
    content: str | None = None
    spoiler_text: str | None = None
    visibility: str | None = None
    uri: str | None = None
    created_at: str | None = None
    edited_at: str | None = None
    reblog: "_MastodonStatus | None" = None
    language: str | None = None
    account: _Account | None = None
    card: _PreviewCard | None = None
    quote: _Quote | None = None

    @property
    def author(self) -> str | int | None:
        """The profile URL if present: `id`, and the `acct` of a local account, differ between servers."""
        return (self.account.url or self.account.acct or self.account.id) if self.account else None


class _MastodonEvent(_MastodonStatus):
    event: str | None = None
    payload: Raw = Raw(b"{}")


_decode_event = msgspec.json.Decoder(_MastodonEvent).decode
_decode_payload = msgspec.json.Decoder(_MastodonStatus | str | int).decode
_decode_status = msgspec.json.Decoder(_MastodonStatus).decode


def parse_mastodon_record(value: bytes) -> ParseResult:
    event = parse_json(value, _decode_event)
    status: _MastodonStatus = event
    if event.event in ("update", "delete"):
        payload = parse_json(bytes(event.payload), _decode_payload)
        if event.event == "delete":
            deleted_id = payload.id if isinstance(payload, _MastodonStatus) else payload
            return [Deletion(str(deleted_id))] if deleted_id else []
        status = (
            payload
            if isinstance(payload, _MastodonStatus)
            else parse_json(str(payload).encode(), _decode_status)
        )
    elif event.event is not None:
        return "edit" if event.event == "status.update" else "notice"
    source = status.reblog or status
    if status.visibility not in _PUBLIC_VISIBILITIES or source.visibility not in _PUBLIC_VISIBILITIES:
        return "private"
    if source.content is None:
        raise RecordError("missing_text", "no text in 'content' or 'reblog.content'")
    quoted = source.quote.quoted_status if source.quote and source.quote.state == "accepted" else None
    post = build_post(
        _read_content(source),
        _read_content(quoted) if quoted and quoted.visibility in _PUBLIC_VISIBILITIES else None,
        is_repost=source is not status,
    )
    post.id, post.local_id, post.time = status.uri, status.id, status.created_at
    post.author, post.handle = status.author, status.account.acct if status.account else None
    post.language = source.language
    return post


def convert_sse_to_envelope(value: bytes) -> bytes:
    """Convert a server-sent event, or one of its lines, to the WebSocket envelope. JSON is returned as is."""
    if not SSE_LINE_START.match(value):
        return value
    fields = _SSE_FIELD.findall(decode_utf8(value))
    names = [text.strip() for name, text in fields if name == "event"]
    if len(names) > 1:
        raise RecordError("many_posts", f"the record contains {len(names)} events: publish one per record")
    data = "\n".join(text for name, text in fields if name == "data").strip()
    event = (names[0] if names else _infer_event_type(data)) if data else "heartbeat"
    return msgspec.json.encode({"event": event, "payload": Raw(data) if data.startswith("{") else data})


def _infer_event_type(data: str) -> str:
    """Infer the event type of a `data` line with no `event` line, as from a line-per-record producer."""
    if not data.startswith("{"):
        return "delete" if data.isalnum() and data != "undefined" else "other"
    status = parse_json(data.encode(), _decode_status)
    return "other" if status.uri is None else "status.update" if status.edited_at else "update"


def _read_content(status: _MastodonStatus) -> PostContent:
    content, card = _QUOTE_FALLBACK.sub("", status.content or ""), status.card or _PreviewCard()
    text = _CUSTOM_EMOJI.sub(" ", f"{status.spoiler_text or ''}\n{_strip_html(content)}").strip()
    urls = [
        match[1].replace("&amp;", "&")
        for anchor in _ANCHOR.findall(content)
        if (match := _HREF.search(anchor)) and not _MENTION_OR_HASHTAG.search(anchor)
    ]
    return PostContent(status.id, status.author, text, [card.title], [card.url, *urls])


def _strip_html(content: str) -> str:
    text = _TAG.sub("", _WORD_BREAK.sub(" ", content)).strip()
    try:
        return html.unescape(text)
    except ValueError:  # A character reference of thousands of digits.
        return text
