"""Prepares raw texts for the pre-tokenizer. Only the texts that the scanner flags are cleaned in Python."""

from collections.abc import Sequence

import numpy as np

from stream_trtd.text.tokenization.characters import EncodedTexts, encode_texts
from stream_trtd.text.tokenization.contact_details import strip_contact_details
from stream_trtd.text.tokenization.markup import decode_escapes, strip_markup
from stream_trtd.text.tokenization.noise_scanner import mask_links
from stream_trtd.text.tokenization.normalization import normalize_text
from stream_trtd.text.tokenization.segmentation import insert_word_breaks


def strip_noise(text: str) -> str:
    """Return `text` unescaped and normalized, without markup and contact details."""
    return strip_contact_details(strip_markup(normalize_text(decode_escapes(text))))


def clean_texts(texts: Sequence[str]) -> EncodedTexts:
    """Return `texts` encoded, without noise, links and mentions, and with spaces between dictionary words."""
    raw = encode_texts(texts)
    if not len(indices := mask_links(raw).nonzero()[0]):
        return raw
    cleaned = encode_texts([insert_word_breaks(strip_noise(texts[index])) for index in indices.tolist()])
    mask_links(cleaned)
    # Append the cleaned texts and point to them, which is faster than encoding the whole batch again.
    raw.starts[indices], raw.ends[indices] = cleaned.starts + len(raw.joined), cleaned.ends + len(raw.joined)
    code_points = np.concatenate([raw.code_points, cleaned.code_points])
    return EncodedTexts(raw.joined + cleaned.joined, code_points, raw.starts, raw.ends)
