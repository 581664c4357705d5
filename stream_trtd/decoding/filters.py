"""The input filters `languages` and `exclude_authors`."""

from stream_trtd.decoding.outcomes import SocialPost
from stream_trtd.settings.input import InputSettings
from stream_trtd.text.tokenization.language_codes import encode_language_tag


class PostFilter:
    def __init__(self, settings: InputSettings) -> None:
        self._languages = list(map(_split_language_tag, settings.languages))
        self._excluded_authors = set(map(_normalize_author, settings.exclude_authors))

    def accepts(self, post: SocialPost) -> bool:
        if self._languages and not any(map(self._matches_language, get_language_tags(post))):
            return False
        return not self._excluded_authors or self._excluded_authors.isdisjoint(
            _normalize_author(str(name)) for name in (post.author, post.handle) if name is not None
        )

    def _matches_language(self, tag: str) -> bool:
        """Return whether `tag` equals or extends one of `languages`. An empty `tag` equals `und`."""
        code, subtags = _split_language_tag(tag)
        return any(
            code == expected_code and subtags.startswith(prefix) for expected_code, prefix in self._languages
        )


def get_language_tags(post: SocialPost) -> list[str]:
    """Return the tags of `post`, or one empty string if it has none."""
    return post.language if post.language and isinstance(post.language, list) else [str(post.language or "")]


def _split_language_tag(tag: str) -> tuple[int, str]:
    """Return the code of the primary subtag, and the other subtags, each followed by a hyphen."""
    return encode_language_tag(tag), f"{tag.strip().lower()}-".replace("_", "-").partition("-")[2]


def _normalize_author(name: str) -> str:
    return name.strip().removeprefix("@").casefold()
