"""Detects the language of texts in non-Latin scripts from their letters."""

import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.tokenization.characters import CodePoints, EncodedTexts
from stream_trtd.text.tokenization.languages import load_languages

_LOWERCASE_A, _LOWERCASE_Z = b"az"
_FIRST_NON_LATIN = 0x370


def detect_script_languages(texts: EncodedTexts, languages: Ints) -> None:
    """Overwrite `languages` for each text that has more UTF-8 bytes in another script than in Latin."""
    if texts.joined.isascii():
        return
    tables = load_languages()
    scratch = np.zeros((len(tables.codes), 2), np.int64)
    _count_scripts(texts.code_points, texts.starts, texts.ends, tables.letter_table, scratch, languages)


@jit_compile
def _count_scripts(
    codes: CodePoints, starts: Ints, ends: Ints, letter_table: Ints, scratch: Ints, languages: Ints
) -> None:
    """`scratch` holds each script's byte count and language index within one text."""
    for text in range(len(languages)):
        all_bits = latin_count = 0
        for position in range(np.uint64(starts[text]), np.uint64(ends[text])):
            all_bits |= codes[position]
            latin_count += (codes[position] | 32 >= _LOWERCASE_A) & (codes[position] | 32 <= _LOWERCASE_Z)
        if all_bits < _FIRST_NON_LATIN:
            continue
        for position in range(np.uint64(starts[text]), np.uint64(ends[text])):
            code = codes[position]
            if _FIRST_NON_LATIN <= code < len(letter_table):
                script, language = letter_table[code, 0], letter_table[code, 1]
                scratch[script, 0] += 2 if code < 0x800 else 3
                if language > scratch[script, 1]:
                    scratch[script, 1] = language
        max_count = latin_count
        for script in range(1, len(scratch)):
            if scratch[script, 0] > max_count:
                max_count, languages[text] = scratch[script, 0], scratch[script, 1]
            scratch[script, 0] = scratch[script, 1] = 0
