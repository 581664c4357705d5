"""Predicts the number of stories in a window with a count model."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_trtd.count.features import FEATURES, compute_count_features, select_features
from stream_trtd.count.model_file import CountModel
from stream_trtd.numeric.arrays import CsrRows, Floats
from stream_trtd.window.cooccurrence import TermGraph

DEFAULT_MODEL_PATH = Path(__file__).with_name("default_model.json")

_MAX_EXTRAPOLATION_FACTOR = 2
"""The factor by which a feature or a predicted count may exceed the training range."""
_STAGE_CONFLICT_COUNT = 12
"""A classifier result of one cluster is rejected if the regressor predicts at least this many."""


class CountEstimate(NamedTuple):
    clusters: float | None
    reason: str | None = None
    """The reason that `clusters` is None."""
    is_chatter: bool = False
    """Whether the window is mostly chatter, in which case `clusters` excludes its steady subjects."""


@dataclass(frozen=True)
class CountPredictor:
    """Applies a count model within its training range. Immutable, and therefore thread-safe."""

    model: CountModel

    @staticmethod
    def load(path: str | Path | None = None) -> "CountPredictor":
        """Load the model at `path`, or the default model. Raises StateError for an invalid file."""
        return CountPredictor(CountModel.load(DEFAULT_MODEL_PATH if path is None else path, FEATURES))

    def predict(self, graph: TermGraph, rows: CsrRows) -> CountEstimate:
        """Return the estimate for the window with `graph` and `rows`."""
        return self.estimate_count(compute_count_features(graph, rows))

    def estimate_count(self, features: Floats) -> CountEstimate:
        """Return an unrounded count of at least 1, or none for `features` far outside the training range."""
        model = self.select_model(features)
        estimate = _apply_model(model, select_features(features, model.features))
        return estimate._replace(is_chatter=model is not self.model)

    def select_model(self, features: Floats) -> CountModel:
        """Return the chatter model if its detector accepts `features`, and otherwise the general model."""
        chatter = self.model.chatter
        if (
            chatter
            and chatter.detector.predict(select_features(features[None], chatter.detector_features))[0]
        ):
            return chatter.model
        return self.model


def _apply_model(model: CountModel, features: Floats) -> CountEstimate:
    excess = np.maximum(model.low - features, features - model.high)
    if excess.max() > np.log(_MAX_EXTRAPOLATION_FACTOR):
        worst_index = excess.argmax()
        value, low, high = np.expm1([features[worst_index], model.low[worst_index], model.high[worst_index]])
        return _build_out_of_range_estimate(
            f"{model.features[worst_index]} is {value:,.0f}, expected {low:,.0f} to {high:,.0f}"
        )
    (has_several,), (count,) = model.formula.predict_stages(features[None])
    if not has_several:
        return (
            CountEstimate(1.0)
            if count < _STAGE_CONFLICT_COUNT
            else _build_out_of_range_estimate("its two stages disagree")
        )
    if count > _MAX_EXTRAPOLATION_FACTOR * model.largest_count:
        return _build_out_of_range_estimate(
            f"training windows had at most {model.largest_count:,.0f} clusters"
        )
    return CountEstimate(float(count))


def _build_out_of_range_estimate(detail: str) -> CountEstimate:
    return CountEstimate(None, f"outside the model's training range: {detail}")
