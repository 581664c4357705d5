"""Fits a count model to window features and true counts."""

from dataclasses import replace

import numpy as np

from stream_trtd.count.estimator import CountRegressor, fit_classifier
from stream_trtd.count.features import CHATTER_FEATURES, DETECTOR_FEATURES, GRAPH_FEATURES, select_features
from stream_trtd.count.model_file import ChatterModel, CountModel
from stream_trtd.numeric.arrays import Bools, Floats, Ints
from stream_trtd.settings.count import CountSettings

_C = 0.5
"""The SVM parameter C. Low (strong regularization), to limit extrapolation on out-of-distribution windows."""
_CHATTER_WEIGHT = 0.2
"""The detector's class weight for chatter. Low, so that broad steady subjects are not taken for chatter."""
_MIN_WINDOWS_PER_CLASS = 20


def fit_model(features: Floats, counts: Ints, is_chatter: Bools, settings: CountSettings) -> CountModel:
    """Fit a model, with a chatter model if `is_chatter` has enough windows of both classes."""
    if np.bincount(is_chatter, minlength=2).min() < _MIN_WINDOWS_PER_CLASS:
        return _fit_stages(GRAPH_FEATURES, features, counts, settings)
    detector = fit_classifier(
        select_features(features, DETECTOR_FEATURES),
        is_chatter,
        settings.count_kernel,
        C=_C,
        positive_weight=_CHATTER_WEIGHT,
    )
    chatter_model = _fit_stages(CHATTER_FEATURES, features[is_chatter], counts[is_chatter], settings)
    general_model = _fit_stages(GRAPH_FEATURES, features[~is_chatter], counts[~is_chatter], settings)
    return replace(general_model, chatter=ChatterModel(DETECTOR_FEATURES, detector, chatter_model))


def _fit_stages(
    names: tuple[str, ...], all_features: Floats, counts: Ints, settings: CountSettings
) -> CountModel:
    features = select_features(all_features, names)
    # An epsilon as large as the standard deviation of the log counts would let the SVR fit a constant.
    log_count_std = float(np.log(np.maximum(counts, 2)).std())
    epsilon = min(settings.count_epsilon, log_count_std / 2)
    regressor = CountRegressor(
        settings.count_kernel, settings.count_stages, C=_C, epsilon=epsilon, log_counts=True
    )
    formula = regressor.fit(features, counts).formula_
    return CountModel(names, formula, features.min(axis=0), features.max(axis=0), float(counts.max()))
