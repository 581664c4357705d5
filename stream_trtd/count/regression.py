"""A fitted count model as plain arrays, so that prediction needs only NumPy."""

from dataclasses import dataclass

import numpy as np

from stream_trtd.numeric.arrays import Bools, Floats

_MAX_EXPONENT = 300  # exp(300) ** 2 is still a finite float.


@dataclass(frozen=True)
class CountFormula:
    """Each stage is a quadratic form zᵀMz, where z is the scaled feature vector followed by a 1.

    A weighted sum of linear or quadratic kernels reduces to this form for any number of support vectors.
    """

    center: Floats
    scale: Floats
    several: Floats | None
    """The classifier's matrix: its form is positive for several clusters. None in a one-stage model."""
    count: Floats
    log_counts: bool
    """Whether the form of `count` yields the logarithm of the count."""

    def predict(self, features: Floats) -> Floats:
        """Return a count of at least 1 for each row of `features`."""
        return np.where(*self.predict_stages(features), 1)

    def predict_stages(self, features: Floats) -> tuple[Bools, Floats]:
        """Return, for each row of `features`, whether it has several clusters, and the regressor's count."""
        points = append_bias_column((features - self.center) / self.scale)
        counts = _evaluate_quadratic_form(self.count, points)
        if self.log_counts:
            counts = np.exp(np.minimum(counts, _MAX_EXPONENT))
        has_several = (
            np.ones(len(points), bool)
            if self.several is None
            else _evaluate_quadratic_form(self.several, points) > 0
        )
        return has_several, np.maximum(counts, 1)


@dataclass(frozen=True)
class ClassifierFormula:
    """A binary SVM as a quadratic form, like a stage of CountFormula."""

    center: Floats
    scale: Floats
    matrix: Floats

    def predict(self, features: Floats) -> Bools:
        """Return, for each row of `features`, whether it is in the positive class."""
        points = append_bias_column((features - self.center) / self.scale)
        return _evaluate_quadratic_form(self.matrix, points) > 0


def append_bias_column(rows: Floats) -> Floats:
    points = np.ones((len(rows), rows.shape[1] + 1))
    points[:, :-1] = rows
    return points


def _evaluate_quadratic_form(matrix: Floats, points: Floats) -> Floats:
    values: Floats = (points @ matrix * points).sum(axis=1)
    return values
