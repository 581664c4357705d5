"""Cleans text for a sentence encoder: removes links, mentions, retweet markers and `stop_words`."""

import regex

from stream_trtd.text.tokenization.display_text import to_display_text
from stream_trtd.text.tokenization.pretokenizer import split_words
from stream_trtd.text.tokenization.stemmer import MultilingualStemmer
from stream_trtd.text.tokenization.token_cache import PhraseList
from stream_trtd.text.tokenization.word_splitter import split_hashtag

_HASHTAG = regex.compile(r"(?<!\w)#(\w+)")


class EncoderTextCleaner:
    def __init__(self, stop_phrases: PhraseList, keep_phrases: PhraseList) -> None:
        self._stemmer = MultilingualStemmer()
        self._stop_phrases, self._keep_phrases = (
            {tuple(self._stemmer.stem_words(list(phrase))) for phrase in phrases}
            for phrases in (stop_phrases, keep_phrases)
        )

    def clean_text(self, text: str) -> str:
        text = to_display_text(text)
        pretokens = _HASHTAG.sub(lambda tag: " ".join(split_hashtag(tag[1])), text).split()
        if self._stop_phrases:
            indexed_words = [
                (pretoken_index, word)
                for pretoken_index, words in enumerate(split_words(pretokens))
                for word, _ in words
            ]
            terms = tuple(self._stemmer.stem_words([word for _, word in indexed_words]))
            dropped_words = _find_phrase_indices(terms, self._stop_phrases) - _find_phrase_indices(
                terms, self._keep_phrases
            )
            # Keep a pre-token that also contains other words, such as an unspaced Chinese sentence.
            retained_pretokens = {
                pretoken_index
                for word_index, (pretoken_index, word) in enumerate(indexed_words)
                if word_index not in dropped_words and word != "'s"
            }
            dropped_pretokens = {
                indexed_words[word_index][0] for word_index in dropped_words
            } - retained_pretokens
            pretokens = [
                pretoken
                for pretoken_index, pretoken in enumerate(pretokens)
                if pretoken_index not in dropped_pretokens
            ]
        return " ".join(pretokens)


def _find_phrase_indices(terms: tuple[str, ...], phrases: set[tuple[str, ...]]) -> set[int]:
    return {
        index
        for length in set(map(len, phrases))
        for start in range(len(terms) - length + 1)
        if terms[start : start + length] in phrases
        for index in range(start, start + length)
    }
