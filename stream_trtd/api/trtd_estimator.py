"""Static TRTD as a scikit-learn estimator."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from stream_trtd.api.validation import validate_texts, validate_words
from stream_trtd.numeric.arrays import CsrRows, Ints
from stream_trtd.settings.clustering import TermSettings, TrtdSettings
from stream_trtd.text.tokenization.term_batch import TermBatch
from stream_trtd.text.tokenization.tokenizer import Tokenizer
from stream_trtd.trtd.batch_clustering import cluster_corpus
from stream_trtd.trtd.term_groups import assign_to_groups


class TRTD(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Assigns each text to the term group with which it shares the most terms, or -1 if it shares none.

    After `fit`, `labels_` holds each text's group and `term_groups_` each group's words, seed first.

    >>> texts = ["harbour fire", "harbour fire out", "budget vote", "budget vote fails", "hi"]
    >>> model = TRTD(gamma=2).fit(texts)
    >>> model.term_groups_, model.labels_.tolist()
    ([['budget', 'vote'], ['fire', 'harbour']], [1, 1, 0, 0, -1])
    >>> model.predict(["Fires everywhere"]).tolist()
    [1]
    """

    def __init__(
        self,
        gamma: int = TrtdSettings.gamma,
        delta: float = TrtdSettings.delta,
        theta: float = TrtdSettings.theta,
        stop_words: Iterable[str] | None = (),
        keep_words: Iterable[str] | None = (),
    ) -> None:
        self.gamma, self.delta, self.theta = gamma, delta, theta
        self.stop_words, self.keep_words = stop_words, keep_words

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        settings = TrtdSettings(gamma=self.gamma, delta=self.delta, theta=self.theta)
        clustering = cluster_corpus(self._tokenize_texts(X), settings.gamma, settings.delta, settings.theta)
        self.labels_, self.term_groups_, self._group_terms = (
            clustering.labels,
            clustering.groups,
            clustering.group_terms,
        )
        return self

    def predict(self, X: Iterable[str]) -> Ints:
        check_is_fitted(self)
        terms = self._tokenize_texts(X)
        term_indices = {term: index for index, term in enumerate(terms.terms)}
        lengths = np.array([len(group) for group in self._group_terms], np.int64)
        indices = [term_indices.get(term, -1) for term in chain.from_iterable(self._group_terms)]
        groups = CsrRows.from_lengths(lengths, np.array(indices, np.int32))
        return assign_to_groups(terms.rows, groups.filter_entries(groups.indices >= 0), len(term_indices))[0]

    def _tokenize_texts(self, texts: Iterable[str]) -> TermBatch:
        settings = TermSettings(
            stop_words=validate_words(self.stop_words, "stop_words"),
            keep_words=validate_words(self.keep_words, "keep_words"),
        )
        return Tokenizer(settings).tokenize(validate_texts(texts, "X"))
