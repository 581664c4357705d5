"""Cluster titles: a phrase that several authors have written, with its capitals and function words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_trtd.clustering.naming.title_words import (
    CLAUSE,
    END,
    FUNCTION_WORD,
    MESSAGE,
    NEGATION,
    QUOTATION_MARKS,
    START,
    WORD_ID,
    split_title_words,
)
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.numeric.jit import jit_compile, register_jit_helper

MIN_SOURCE_COUNT = 3
"""A title or link is published only if this many different sources have used it."""
_MAX_TITLE_WORDS = 12
_MAX_TITLE_LENGTH = 100
_TOPICAL = 4
"""A word flag, beside those of `TitleWords`: the word contains a keyword, or is a part of one."""
_OUTER_QUOTATION_MARK = re.compile(f"(?<= )[{QUOTATION_MARKS}]|[{QUOTATION_MARKS}](?=,? )")


class Title(NamedTuple):
    text: str
    message_indices: list[int]
    """Indices of the messages that contain the phrase."""


def select_title(texts: Sequence[str], keywords: Sequence[str]) -> Title | None:
    """Return the best phrase that `MIN_SOURCE_COUNT` of `texts` contain, or None if there is none.

    Each of `texts` must be the display text of a different source. A title contains one of `keywords`.
    """
    if len(texts) < MIN_SOURCE_COUNT:
        return None
    title_words, joined_keywords = split_title_words(texts, MIN_SOURCE_COUNT), "\n".join(keywords)
    _, tokens, flags, words = title_words
    for word_id, word in words.items():
        if (len(word) > 1 and word in joined_keywords) or any(map(word.__contains__, keywords)):
            flags[word_id] |= _TOPICAL
    occurrences = np.empty((3, len(tokens)), np.int64)
    if not (count := _find_best_phrase(tokens, flags, len(texts), occurrences)):
        return None
    starts, ends, message_indices = occurrences[:, :count].tolist()
    spellings = list(map(title_words.get_spelling, starts, ends))
    text = min(
        dict.fromkeys(spellings),
        key=lambda text: (len(text) > _MAX_TITLE_LENGTH, text.isupper(), -spellings.count(text)),
    )
    return Title(_OUTER_QUOTATION_MARK.sub("", text), list(dict.fromkeys(message_indices)))


@jit_compile
def _find_best_phrase(tokens: Ints, flags: Ints, message_count: int, occurrences: Ints) -> int:
    """Write the start, end and message of each occurrence of the best shared phrase, and return their number.

    Phrases are visited breadth first, from the empty one. A phrase's occurrences are a linked list, which is
    then partitioned by the next word.
    """
    token_count, word_count = len(tokens), len(flags)
    next_tokens = np.empty(token_count, np.int64)
    queue = np.empty(1 + _MAX_TITLE_WORDS * token_count, np.int64)
    lengths, weights = np.empty(len(queue), np.int64), np.zeros(word_count)
    parents, tails = np.zeros(word_count, np.int64), np.zeros(word_count, np.int64)
    for token in range(token_count):
        next_tokens[token] = token + 1
    queue[0] = lengths[0] = 0
    phrase, phrase_count, best_score, best_count = -1, 1, 0.0, 0
    while (phrase := phrase + 1) < phrase_count:
        first_token, length = queue[phrase], lengths[phrase]
        token, message, support, count, boundary_score = first_token, -1, 0, 0, 0.0
        while length and token < token_count:
            support, count = support + (tokens[token, MESSAGE] != message), count + 1
            boundary_score += _score_boundary(tokens, flags, token, token - 1)
            boundary_score += _score_boundary(tokens, flags, token, token + length)
            message, token = tokens[token, MESSAGE], next_tokens[token]
        if length and support < MIN_SOURCE_COUNT:
            continue
        # A word's weight is the squared share of the messages that contain it, so side issues add little.
        if length == 1 and not flags[tokens[first_token, WORD_ID]] & FUNCTION_WORD:
            weights[tokens[first_token, WORD_ID]] = (support / message_count) ** 2
        if length:
            score = _weigh_phrase(tokens, flags, weights, first_token, length) * support**0.1
            score *= 1 + boundary_score / count
            if score > best_score and _has_majority_polarity(tokens, flags, weights, first_token, length):
                best_score, best_count, token = score, count, first_token
                for index in range(count):
                    occurrences[0, index] = tokens[token, START]
                    occurrences[1, index] = tokens[token + length - 1, END]
                    occurrences[2, index], token = tokens[token, MESSAGE], next_tokens[token]
        token = first_token
        while token < token_count and length < _MAX_TITLE_WORDS:
            next_token, next_tokens[token] = next_tokens[token], token_count
            if token + length < token_count and tokens[token + length, CLAUSE] == tokens[token, CLAUSE]:
                word = tokens[token + length, WORD_ID]
                if parents[word] == phrase + 1:
                    next_tokens[tails[word]] = token
                else:
                    parents[word], queue[phrase_count], lengths[phrase_count] = phrase + 1, token, length + 1
                    phrase_count += 1
                tails[word] = token
            token = next_token
    return best_count


@register_jit_helper
def _score_boundary(tokens: Ints, flags: Ints, token: int, neighbor: int) -> float:
    """Return 1 for a phrase edge at the clause's edge, 0.5 beside a function word, and otherwise 0."""
    if 0 <= neighbor < len(tokens) and tokens[neighbor, CLAUSE] == tokens[token, CLAUSE]:
        return 0.5 if flags[tokens[neighbor, WORD_ID]] & FUNCTION_WORD else 0.0
    return 1.0


@register_jit_helper
def _weigh_phrase(tokens: Ints, flags: Ints, weights: Floats, first_token: int, length: int) -> float:
    """Return the total weight of the distinct words, raised for length (up to 3), or 0 if it is no title."""
    first_word, last_token = tokens[first_token, WORD_ID], first_token + length - 1
    if not (weights[tokens[last_token, WORD_ID]] and (weights[first_word] or flags[first_word] & NEGATION)):
        return 0.0
    if tokens[last_token, END] - tokens[first_token, START] >= _MAX_TITLE_LENGTH:
        return 0.0
    weight, is_topical = 0.0, False
    for token in range(first_token, last_token + 1):
        word, earlier_token = tokens[token, WORD_ID], first_token
        while tokens[earlier_token, WORD_ID] != word:
            earlier_token += 1
        weight += weights[word] * (earlier_token == token)
        is_topical |= (weights[word] > 0) & (flags[word] & _TOPICAL != 0)
    return weight * is_topical * (length if length < 3 else 3) ** 4


@register_jit_helper
def _has_majority_polarity(tokens: Ints, flags: Ints, weights: Floats, first_token: int, length: int) -> bool:
    """Return whether the phrase is negated exactly if most clauses with all its content words are.

    A single word makes no statement, so it has no polarity.
    """
    phrase_flags = content_mask = 0
    for offset in range(length):
        word = tokens[first_token + offset, WORD_ID]
        phrase_flags |= flags[word]
        content_mask |= ((weights[word] > 0) & (flags[word] & NEGATION == 0)) << offset
    if length == 1:
        return not phrase_flags & NEGATION
    margin = clause_flags = found_mask = 0
    for token in range(len(tokens)):
        word = tokens[token, WORD_ID]
        clause_flags |= flags[word]
        for offset in range(length):
            found_mask |= (tokens[first_token + offset, WORD_ID] == word) << offset
        if token + 1 == len(tokens) or tokens[token + 1, CLAUSE] != tokens[token, CLAUSE]:
            if found_mask & content_mask == content_mask:
                margin += -1 if (clause_flags ^ phrase_flags) & NEGATION else 1
            clause_flags = found_mask = 0
    return margin > 0
