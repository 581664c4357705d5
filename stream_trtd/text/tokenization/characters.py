"""Texts as arrays of code points, and the class of each code point, for compiled code."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.tokenization.normalization import INVISIBLE, SMALL_CAPITALS
from stream_trtd.text.tokenization.segmentation import DICTIONARY_SCRIPTS, HAN

CodePoints = NDArray[np.int32]

WORD, DIGIT, IDEOGRAPH, SPACE, CONNECTOR, CLAUSE_PUNCTUATION, HIDDEN, NEEDS_CLEANING = (
    1 << bit for bit in range(8)
)
"""The bits of a character class. `load_character_classes` defines them."""
LAST_CLASSIFIED = 0x323FF
"""An unassigned code point above all letters. Higher code points have its class."""
_PADDING_LENGTH = 8
_PADDING = "\n" * _PADDING_LENGTH
"""Surrounds the texts, so that compiled code can look this far ahead or behind without a bounds check."""


class EncodedTexts(NamedTuple):
    """Texts joined by line breaks. `starts` and `ends` index both `joined` and `code_points`."""

    joined: str
    code_points: CodePoints
    starts: Ints
    ends: Ints


def encode_texts(texts: Sequence[str]) -> EncodedTexts:
    joined = "\n".join([_PADDING, *texts, _PADDING])
    starts, ends = np.empty(len(texts), np.int64), np.empty(len(texts), np.int64)
    _compute_spans(np.fromiter(map(len, texts), np.int64, len(texts)), starts, ends)
    return EncodedTexts(joined, to_code_points(joined), starts, ends)


@jit_compile
def _compute_spans(lengths: Ints, starts: Ints, ends: Ints) -> None:
    end = _PADDING_LENGTH
    for index in range(len(lengths)):
        starts[index], end = end + 1, end + 1 + lengths[index]
        ends[index] = end


def to_code_points(text: str) -> CodePoints:
    return np.array([text]).view(np.int32)


def decode_code_points(code_points: CodePoints) -> str:
    """Decode `code_points`, which must not start with a byte order mark."""
    return str(code_points.data, "utf-32", "surrogatepass")


@functools.cache
def load_character_classes() -> NDArray[np.uint8]:
    """Return the class of each code point up to LAST_CLASSIFIED."""
    character_sets = {
        WORD: rf"\p{{L}}\p{{N}}\p{{M}}--{HAN}--{INVISIBLE}--\p{{Me}}",
        DIGIT: r"\d",
        IDEOGRAPH: HAN,
        SPACE: r"\x00-\x09\x0b-\x20\p{Zs}",
        CONNECTOR: r".\-'’&/_",
        CLAUSE_PUNCTUATION: r",/&+\-)\]，",
        HIDDEN: INVISIBLE,
        # The exceptions are frequent, and separate words whether or not they are normalized.
        NEEDS_CLEANING: rf"\P{{NFKC_QC=Y}}{SMALL_CAPITALS}{DICTIONARY_SCRIPTS}\\\x1b‘ʼ‐"
        r"--[\p{Zs}…，：；！？（）]",
    }
    classes = np.zeros(LAST_CLASSIFIED + 1, np.uint8)
    characters = np.arange(len(classes), dtype="<u4").tobytes().decode("utf-32-le", "replace")
    for bit, character_set in character_sets.items():
        for match in regex.finditer(f"[{character_set}]+", characters, regex.V1):
            classes[match.start() : match.end()] |= bit
    return classes
