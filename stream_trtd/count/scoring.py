"""Error metrics for predicted cluster counts."""

from typing import NamedTuple

import numpy as np

from stream_trtd.count.predictor import CountPredictor
from stream_trtd.numeric.arrays import Floats, Ints


class ErrorMetrics(NamedTuple):
    rmse: float
    mae: float
    median_relative_error: float


def compute_error_metrics(predicted: Floats, counts: Ints) -> ErrorMetrics:
    absolute_errors = np.abs(predicted - counts)
    return ErrorMetrics(
        float(np.sqrt(np.mean(absolute_errors**2))),
        float(absolute_errors.mean()),
        float(np.median(absolute_errors / counts)),
    )


def score_predictor(predictor: CountPredictor, features: Floats, counts: Ints) -> dict[str, float | None]:
    """Return the error metrics over in-range windows, and the baseline RMSE of predicting their mean."""
    predicted = np.array([predictor.estimate_count(row).clusters for row in features], float)
    is_in_range = ~np.isnan(predicted)
    window_counts = {"windows": len(counts), "out_of_range": int((~is_in_range).sum())}
    names = (*ErrorMetrics._fields, "rmse_of_mean")
    if not is_in_range.any():
        return {**dict.fromkeys(names), **window_counts}
    errors = (
        *compute_error_metrics(predicted[is_in_range], counts[is_in_range]),
        float(counts[is_in_range].std()),
    )
    return {**{name: round(error, 3) for name, error in zip(names, errors, strict=True)}, **window_counts}
