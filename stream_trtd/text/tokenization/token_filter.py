"""Token filtering: selects a message's content words, detects its language and flags proper names."""

import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.text.tokenization.languages import ENGLISH
from stream_trtd.text.tokenization.word_splitter import (
    AFTER_PUNCTUATION,
    AFTER_SEPARATOR,
    CAPITAL,
    HASHTAG,
    HASHTAG_PART,
    LOWER,
    NAME,
    SENTENCE_START,
    UPPER,
)

TERM, FUNCTION_WORD_IN, NOUN_IN, STRONG_CUES, WEAK_CUES = range(5)
"""Column indices of the word table. All columns except TERM hold language bitmasks."""
COLUMN_COUNT = 5

# A token is one integer: its word id shifted left by FLAG_BITS, plus the word splitter's flags and these.
STOP_WORD, KEEP_WORD = 1 << 9, 1 << 10
"""The token is matched by `stop_words`; by `keep_words`."""
PHRASE_START = 1 << 11
"""An entry of `stop_words` or `keep_words` starts with this word."""
FUNCTION_WORD, ALWAYS_DROPPED, COMMON, NOISE, NEVER_NAME = (1 << bit for bit in range(12, 17))
"""The word is a function word in some language; the other flags name its lists in languages.toml."""
SHORT, SENTENCE_INITIAL_NAME = 1 << 17, 1 << 18
"""The function word is short enough to be an acronym; it can be a name even at the start of a sentence."""
SINGLE_CHARACTER, NAME_SUFFIX = 1 << 19, 1 << 20
"""The word is a single character; that character is a digit or an ASCII letter."""
FOREIGN = 1 << 21
"""The word is a cue for a language other than English."""
FLAG_BITS = 22

FUNCTION_WORD_TERM = -2
"""The term id of an English function word, which yields no term but contributes to the embedding."""
LANGUAGE_BITS = 6

_STRONG_VOTES, _WEAK_VOTES, _AMBIGUOUS_VOTES = 3, 2, 1
"""Votes per language cue, by strength. A language needs at least _STRONG_VOTES to be detected."""
_ENGLISH_MASK = 1 << ENGLISH
_MAX_TRAILING_HASHTAGS = 4
"""A longer run of hashtags after a text is stuffing, and yields no terms."""
_MAX_SUFFIX_WORDS = 5
"""The most words after a separator that may be a publisher's name, and so count as lower case."""


@jit_compile
def select_tokens(
    indptr: Ints,
    pretoken_ids: Ints,
    pretoken_flags: Ints,
    pretoken_spans: Ints,
    pretoken_words: Ints,
    table: Ints,
    phrases: Ints,
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints]:
    """Return per-message offsets and language indices; each selected token's word id, English term id and
    name vote; and the indices of the non-English tokens, each with a key of its word id and language.
    """
    capacity = 0
    for pretoken_id in pretoken_ids:
        capacity += pretoken_spans[np.uint32(pretoken_id), 1] - pretoken_spans[np.uint32(pretoken_id), 0]
    words, terms, votes = (
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int8),
    )
    foreign_indices, keys = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    tokens, vote_counts = np.empty(capacity, np.int64), np.empty((2, 1 << LANGUAGE_BITS), np.int64)
    output_indptr, output_count, foreign_count = np.zeros(len(indptr), np.int64), 0, 0
    languages = np.empty(len(indptr) - 1, np.int64)
    for message in range(len(indptr) - 1):
        token_count = pending_flags = message_flags = lowercase_count = capitalized_count = 0
        for position in range(np.uint64(indptr[message]), np.uint64(indptr[message + 1])):
            pending_flags |= pretoken_flags[position]
            start, end = (
                pretoken_spans[np.uint32(pretoken_ids[position]), 0],
                pretoken_spans[np.uint32(pretoken_ids[position]), 1],
            )
            for entry in range(np.uint64(start), np.uint64(end)):
                flags = tokens[np.uint64(token_count)] = pretoken_words[entry] | pending_flags
                is_content_word = flags & (ALWAYS_DROPPED | COMMON | SINGLE_CHARACTER) == 0
                lowercase_count += is_content_word & (flags & LOWER != 0)
                capitalized_count += (
                    is_content_word & (flags & (CAPITAL | UPPER) != 0) & (flags & SENTENCE_START == 0)
                )
                message_flags, token_count, pending_flags = message_flags | flags, token_count + 1, 0
            pending_flags = SENTENCE_START | AFTER_PUNCTUATION if start == end else 0
        if message_flags & HASHTAG:
            token_count = _find_hashtag_stuffing(tokens, token_count)
        suffix_start = _find_suffix(tokens, token_count) if message_flags & AFTER_SEPARATOR else token_count
        if message_flags & PHRASE_START:
            _mark_phrases(tokens, token_count, table, phrases)
        language_mask, language = (
            _detect_language(tokens, token_count, table, vote_counts)
            if message_flags & FOREIGN
            else _ENGLISH_MASK,
            0,
        )
        while not language_mask >> language & 1:
            language += 1
        # Capitalization is informative in sentence case, but not in Title Case or ALL CAPS.
        is_sentence_case, is_selected = 3 * lowercase_count > capitalized_count, False
        for index in range(token_count):
            flags = tokens[np.uint64(index)]
            word = np.uint64(flags >> FLAG_BITS)
            is_case_informative = is_sentence_case & (flags & SENTENCE_START == 0)
            is_function_word = False
            if not flags & (KEEP_WORD | STOP_WORD | FUNCTION_WORD | SINGLE_CHARACTER):
                is_selected = True
            elif flags & (KEEP_WORD | STOP_WORD | NAME):
                is_selected = flags & (KEEP_WORD | STOP_WORD) != STOP_WORD
            elif (
                table[word, FUNCTION_WORD_IN] & language_mask
                or (flags & ALWAYS_DROPPED and not table[word, NOUN_IN] & language_mask)
                or (
                    flags & COMMON
                    and language == ENGLISH
                    and flags & (SINGLE_CHARACTER | CAPITAL) != SINGLE_CHARACTER | CAPITAL
                )
            ):
                is_function_word = (
                    table[word, FUNCTION_WORD_IN] & language_mask == _ENGLISH_MASK and not flags & NOISE
                )
                if flags & NEVER_NAME or not flags & (CAPITAL | UPPER):
                    is_selected = False
                elif is_case_informative and flags & CAPITAL:
                    is_selected = is_selected or not flags & SINGLE_CHARACTER
                elif flags & UPPER:
                    is_selected = flags & SHORT != 0 and not _is_in_uppercase_span(tokens, index, token_count)
                else:
                    next_token = tokens[index + 1] if index + 1 < token_count else 0
                    is_selected = (
                        is_sentence_case
                        and flags & SENTENCE_INITIAL_NAME != 0
                        and next_token & (LOWER | ALWAYS_DROPPED) == LOWER
                    )
            elif (
                flags & SINGLE_CHARACTER and not flags & CAPITAL
            ):  # A single character is kept as the suffix of a name: iPhone 6, vitamin d.
                is_selected = (
                    is_selected
                    and flags & (NAME_SUFFIX | AFTER_PUNCTUATION) == NAME_SUFFIX
                    and not (capitalized_count and tokens[index - 1] & LOWER)
                )
            else:
                is_selected = True
            if is_selected and language != ENGLISH:
                foreign_indices[foreign_count], keys[foreign_count] = (
                    output_count,
                    flags >> FLAG_BITS << LANGUAGE_BITS | language,
                )
                foreign_count += 1
            is_name = (is_case_informative & (flags & (CAPITAL | UPPER) != 0)) | (
                flags & (NAME | HASHTAG) != 0
            )
            words[np.uint64(output_count)] = word
            terms[np.uint64(output_count)] = table[word, TERM] if is_selected else FUNCTION_WORD_TERM
            votes[np.uint64(output_count)] = (
                -1 if index >= suffix_start else 1 if is_name else -(flags & LOWER)
            )
            output_count += is_selected | is_function_word
        output_indptr[message + 1], languages[message] = output_count, language
    return (
        output_indptr,
        languages,
        words[:output_count],
        terms[:output_count],
        votes[:output_count],
        foreign_indices[:foreign_count],
        keys[:foreign_count],
    )


@register_jit_helper
def _find_hashtag_stuffing(tokens: Ints, token_count: int) -> int:
    """Return the index of a stuffed run of hashtags that follows two or more words, or else `token_count`."""
    start, hashtag_count = token_count, 0
    while start and tokens[start - 1] & (HASHTAG | HASHTAG_PART):
        start -= 1
        hashtag_count += tokens[start] & HASHTAG != 0
    return start if hashtag_count > _MAX_TRAILING_HASHTAGS and start > 1 else token_count


@register_jit_helper
def _find_suffix(tokens: Ints, token_count: int) -> int:
    """Return the index of the last separator's word if few words follow it, or else `token_count`."""
    start = token_count - 1
    while start > 0 and token_count - start <= _MAX_SUFFIX_WORDS and not tokens[start] & HASHTAG:
        if tokens[start] & AFTER_SEPARATOR:
            return start
        start -= 1
    return token_count


@register_jit_helper
def _mark_phrases(tokens: Ints, token_count: int, table: Ints, phrases: Ints) -> None:
    """Flag the tokens that match `phrases`, whose rows are (flag, length, *terms), sorted by first term."""
    for index in range(token_count):
        if not tokens[index] & PHRASE_START:
            continue
        term = table[tokens[index] >> FLAG_BITS, TERM]
        row, upper_bound = 0, len(phrases)
        while row < upper_bound:
            middle = (row + upper_bound) // 2
            row, upper_bound = (middle + 1, upper_bound) if phrases[middle, 2] < term else (row, middle)
        while row < len(phrases) and phrases[row, 2] == term:
            flag, length, end = phrases[row, 0], phrases[row, 1], index
            while end < min(token_count, index + length):
                if table[tokens[end] >> FLAG_BITS, TERM] != phrases[row, 2 + end - index]:
                    break
                end += 1
            if end - index == length:
                while (
                    flag == STOP_WORD
                    and tokens[index] & HASHTAG
                    and end < token_count
                    and tokens[end] & HASHTAG_PART
                ):
                    end += 1
                for position in range(index, end):
                    tokens[position] |= flag
            row += 1


@register_jit_helper
def _detect_language(tokens: Ints, token_count: int, table: Ints, vote_counts: Ints) -> int:
    """Return the bitmask of the top-voted languages. Beating English takes _STRONG_VOTES that it lacks."""
    exclusive_row, shared_row = 0, 1
    candidates = _ENGLISH_MASK
    for index in range(token_count):
        if tokens[index] & FOREIGN:
            word = tokens[index] >> FLAG_BITS
            candidates |= table[word, STRONG_CUES] | table[word, WEAK_CUES] | table[word, FUNCTION_WORD_IN]
    language_count = 0
    while candidates >> language_count:
        vote_counts[exclusive_row, language_count] = vote_counts[shared_row, language_count] = 0
        language_count += 1
    for index in range(token_count):
        flags, word = tokens[index], tokens[index] >> FLAG_BITS
        strong_mask, weak_mask = table[word, STRONG_CUES], table[word, WEAK_CUES]
        cue_mask = strong_mask | weak_mask | table[word, FUNCTION_WORD_IN]
        if cue_mask & _ENGLISH_MASK:
            strong_mask = cue_mask = cue_mask | table[word, NOUN_IN]
        elif flags & COMMON and flags & (CAPITAL | UPPER | HASHTAG_PART):  # Los Angeles, LA
            starts_sentence = (
                flags & (SENTENCE_START | UPPER) == SENTENCE_START
                and index + 1 < token_count
                and tokens[index + 1] & LOWER
            )
            strong_mask = strong_mask if starts_sentence else 0
        for earlier_index in range(index if cue_mask else 0):
            cue_mask *= tokens[earlier_index] >> FLAG_BITS != word
        cue_mask, language = cue_mask & candidates, 0
        while cue_mask >> language:
            if cue_mask >> language & 1:
                votes = (
                    _STRONG_VOTES
                    if strong_mask >> language & 1
                    else _WEAK_VOTES
                    if weak_mask >> language & 1
                    else _AMBIGUOUS_VOTES
                )
                vote_counts[shared_row if cue_mask & _ENGLISH_MASK else exclusive_row, language] += votes
            language += 1
    language_mask, max_votes = _ENGLISH_MASK, vote_counts[shared_row, ENGLISH]
    for language in range(ENGLISH + 1, language_count):
        votes = vote_counts[exclusive_row, language] + vote_counts[shared_row, language]
        if vote_counts[exclusive_row, language] >= _STRONG_VOTES and votes > max_votes:
            language_mask, max_votes = 1 << language, votes
        elif (
            vote_counts[exclusive_row, language] >= _STRONG_VOTES
            and votes == max_votes
            and language_mask != _ENGLISH_MASK
        ):
            language_mask |= 1 << language
    return language_mask


@register_jit_helper
def _is_in_uppercase_span(tokens: Ints, index: int, token_count: int) -> bool:
    """Return whether `tokens[index]` is in an all-caps phrase or message, and so is not an acronym."""
    start, end = index, index + 1
    while start and tokens[start - 1] & UPPER and not tokens[start] & AFTER_PUNCTUATION:
        start -= 1
    while end < token_count and tokens[end] & UPPER and not tokens[end] & AFTER_PUNCTUATION:
        end += 1
    for position in range(start, end):
        if end - start > 2 or tokens[position] & (NEVER_NAME | NOISE) == NEVER_NAME:
            return True
    has_lowercase = False
    for position in range(token_count):
        has_lowercase |= tokens[position] & (LOWER | CAPITAL) != 0 and not tokens[position] & SINGLE_CHARACTER
    return not has_lowercase
