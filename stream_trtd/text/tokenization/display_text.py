"""The display form of a text, for titles and examples."""

import re
from collections.abc import Sequence

from stream_trtd.text.tokenization.characters import decode_code_points, encode_texts
from stream_trtd.text.tokenization.cleaning import strip_noise
from stream_trtd.text.tokenization.markup import strip_emphasis
from stream_trtd.text.tokenization.noise_scanner import mask_links
from stream_trtd.text.tokenization.pretokenizer import MAX_CHARACTERS

_RETWEET_OR_CONTROL = re.compile(r"\b[RM]T\b[\s:]*|(?<=\n):|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


def to_display_text(text: str) -> str:
    """Return `text` on one line, without markup, links, mentions, retweet markers and contact details.

    Case, punctuation and function words are preserved. The result is plain text, and is not HTML-escaped.
    """
    return to_display_texts([text])[0]


def to_display_texts(texts: Sequence[str]) -> list[str]:
    """Apply `to_display_text` to each of `texts`, several times faster."""
    texts = [text[:MAX_CHARACTERS] for text in texts]
    if any(is_noisy := mask_links(encoded := encode_texts(texts)).tolist()):
        texts = [strip_noise(text) if flag else text for text, flag in zip(texts, is_noisy, strict=True)]
        mask_links(encoded := encode_texts(texts))
    masked_text = decode_code_points(encoded.code_points)
    return [
        _format_masked_text(masked_text[start:end].strip("\n"))
        for start, end in zip(encoded.starts.tolist(), encoded.ends.tolist(), strict=True)
    ]


def _format_masked_text(text: str) -> str:
    line = " ".join((text := strip_emphasis(text)).split())
    if line.isprintable() and not ("RT" in line or "MT" in line or "\n:" in text or line.startswith(":")):
        return line
    text = text.encode(errors="ignore").decode()  # Removes lone surrogates.
    return " ".join(_RETWEET_OR_CONTROL.sub(" ", f"\n{text}").split())
