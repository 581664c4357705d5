"""Assembly of a social post's text and links from its body, its link cards and the post that it quotes."""

from collections.abc import Sequence
from typing import NamedTuple

from stream_trtd.decoding.outcomes import SocialPost
from stream_trtd.text.links import normalize_links

_MAX_ADDITIONS = 5


class PostContent(NamedTuple):
    """One post of a record: the record's own, or the one that it reposts or quotes."""

    id: str | int | None
    author: str | int | None
    text: str
    card_titles: Sequence[str | None]
    urls: Sequence[str | None]


def build_post(
    body: PostContent, quoted: PostContent | None = None, *, is_repost: bool = False
) -> SocialPost:
    """Return a post with the text and links of `body` and `quoted`. The caller sets the record's fields."""
    text, urls = _append_missing(body.text, body.card_titles), body.urls
    if quoted:
        text, urls = _append_missing(text, [quoted.text, *quoted.card_titles]), [*urls, *quoted.urls]
    post = SocialPost(text, links=normalize_links(urls) if urls else ())
    if is_repost:
        post.original_id, post.original_author = body.id, body.author
    if quoted:
        post.quoted_id, post.quoted_author = quoted.id, quoted.author
    return post


def _append_missing(text: str, additions: Sequence[str | None]) -> str:
    for addition in additions[:_MAX_ADDITIONS]:
        if addition and addition.strip() not in text:
            text = f"{text}\n{addition}".strip()
    return text
