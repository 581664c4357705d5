"""One model version: the part of the learner's state that a labeller needs."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from stream_trtd.clustering.hyperparameters import SCORE_OFFSET, SCORE_SLOPE
from stream_trtd.clustering.index.centering import Centering
from stream_trtd.clustering.index.inverted_index import NO_SLOT, InvertedIndex
from stream_trtd.clustering.index.match_weights import MatchWeights
from stream_trtd.clustering.index.search import find_best_matches
from stream_trtd.clustering.networks.network import load_networks
from stream_trtd.clustering.pins.pin_index import PinIndex
from stream_trtd.clustering.results import REASONS, UNASSIGNED, Assignments, Matches, WindowStats
from stream_trtd.numeric.arrays import CsrRows, Floats, Ints, Strings
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.text.features import Features
from stream_trtd.text.tokenization.term_hashing import TermIdMap

_NO_TERMS, _NO_MATCH = map(REASONS.index, ("no_terms", "no_match"))


class Thresholds(msgspec.Struct, frozen=True):
    """A model's log-odds thresholds for labels and confident matches, and its training sample rate."""

    least_odds: float = 0.0
    explained_odds: float = 0.0
    sample_share: float = 1.0


@dataclass(frozen=True)
class Model:
    """Labels messages. A text's label does not depend on its batch or on the calling thread."""

    version: int
    stats: WindowStats
    thresholds: Thresholds
    term_ids: TermIdMap
    centering: Centering
    inverted_index: InvertedIndex
    weights: MatchWeights
    ids: Ints
    """Cluster id per slot, with a trailing UNASSIGNED that NO_SLOT indexes."""
    names: Strings
    """Cluster name per slot, indexed like `ids`; None for a slot without an id."""
    pins: PinIndex | None = None

    @staticmethod
    def create_empty(version: int = 0) -> "Model":
        stats = WindowStats(0, 0, 0, 0, 1.0, 0, 0, None)
        no_ints, ids = np.zeros(0, np.int64), np.array([UNASSIGNED])
        term_columns = no_ints, np.zeros(0, np.float32), np.zeros(0, np.int8), np.zeros(0, np.bool_)
        weights = MatchWeights(
            *term_columns, 0, np.zeros(0), np.zeros(0), no_ints, load_networks().match, False, False
        )
        return Model(
            version,
            stats,
            Thresholds(),
            TermIdMap(),
            Centering.create_empty(0),
            InvertedIndex.create_empty(),
            weights,
            ids,
            np.array([None]),
        )

    def create_detached_copy(self) -> "Model":
        """Return a copy that shares no mutable array with the learner."""
        inverted_index = self.inverted_index.create_read_only_copy()
        return replace(
            self,
            term_ids=self.term_ids.copy(),
            inverted_index=inverted_index,
            weights=self.weights._replace(
                background_rates=self.weights.background_rates.copy(),
                name_votes=self.weights.name_votes.copy(),
                is_link=self.weights.is_link.copy(),
            ),
            ids=self.ids.copy(),
            names=self.names.copy(),
        )

    def match_messages(self, features: Features) -> Matches:
        """Return each message's best slot, or NO_SLOT if its log odds are below the label threshold."""
        terms = features.terms
        rows = CsrRows(terms.rows.indptr, self.term_ids.get_ids(terms.keys)[terms.rows.indices])
        if (is_link := terms.is_link).any():  # An unknown link must not count as a word.
            rows = rows.filter_entries((rows.indices >= 0) | ~is_link[terms.rows.indices])
        vectors = self.centering.center_vectors(features.vectors, features.languages)
        matches = find_best_matches(rows, vectors, self.inverted_index, self.weights)
        matches.slots[matches.log_odds < self.thresholds.least_odds] = NO_SLOT
        if self.pins:
            self.pins.override_matches(matches, terms, vectors, self.inverted_index.centroids)
        return matches

    def label_messages(self, features: Features) -> Assignments:
        return self.build_assignments(features, self.match_messages(features))

    def build_assignments(self, features: Features, matches: Matches) -> Assignments:
        slots, log_odds = matches
        terms = features.terms
        word_rows = terms.rows
        if (is_link := terms.is_link).any():  # A text of only links has no terms to report.
            word_rows = word_rows.filter_entries(~is_link[word_rows.indices])
        scores, reasons = _compute_scores_and_reasons(slots, log_odds, word_rows.indptr)
        names = self.names[slots].tolist()
        return Assignments(self.version, self.ids[slots], scores, reasons, names)


@jit_compile
def _compute_scores_and_reasons(slots: Ints, log_odds: Floats, indptr: Ints) -> tuple[Floats, Ints]:
    scores, reasons = np.zeros(len(slots), np.float64), np.zeros(len(slots), np.int64)
    for index, slot in enumerate(slots):
        if slot == NO_SLOT:
            reasons[index] = _NO_MATCH if indptr[index] < indptr[index + 1] else _NO_TERMS
        else:
            scores[index] = 1 / (1 + np.exp(-SCORE_SLOPE * log_odds[index] - SCORE_OFFSET))
    return scores, reasons
