"""The count model as a scikit-learn estimator.

Oyama and Tanaka, "How Many Objects?: Determining the Number of Clusters with a Skewed Distribution".
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_trtd.count.regression import ClassifierFormula, CountFormula, append_bias_column
from stream_trtd.numeric.arrays import Bools, Floats

_KERNELS: dict[str, dict[str, Any]] = {
    "linear": {"kernel": "linear"},
    "quadratic": {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1},
}


class CountRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Support vector regression from a data set's aggregates to its number of clusters.

    `kernel` is ⟨x,z⟩ or (⟨x,z⟩+1)², on standardized features. With `stages=2`, an SVC separates one cluster
    from several, and the SVR is trained only on counts above 1. `C` is passed to both, and `epsilon` to the
    SVR. With `log_counts`, the SVR fits the logarithm of the count, and so minimizes relative error.

    >>> sizes, counts = [[1], [2], [3], [20], [30], [40]], [1, 1, 1, 4, 6, 8]
    >>> CountRegressor(C=100).fit(sizes, counts).predict([[2], [35]]).round().tolist()
    [1.0, 7.0]
    """

    def __init__(
        self,
        kernel: Literal["linear", "quadratic"] = "quadratic",
        stages: int = 2,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        log_counts: bool = False,
    ) -> None:
        self.kernel = kernel
        self.stages = stages
        self.C = C
        self.epsilon = epsilon
        self.log_counts = log_counts

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on `X`, one feature row per data set, and `y`, the positive cluster counts."""
        if self.kernel not in _KERNELS:
            raise ValueError(f"kernel must be 'linear' or 'quadratic', not {self.kernel!r}")
        if self.stages not in (1, 2):
            raise ValueError(f"stages must be 1 or 2, not {self.stages!r}")
        features, counts = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if counts.min() <= 0:
            raise ValueError(f"every count in y must be positive, not {counts.min()}")

        center, scale = _fit_scaling(features)
        rows = (features - center) / scale
        svm_parameters = {"C": self.C, **_KERNELS[self.kernel]}

        has_several, classifier_matrix = counts > 1, None
        if self.stages == 2 and has_several.any() and not has_several.all():
            classifier_matrix = _to_quadratic_form(SVC(**svm_parameters).fit(rows, has_several))
            rows, counts = rows[has_several], counts[has_several]
        regression = SVR(epsilon=self.epsilon, **svm_parameters).fit(
            rows, np.log(counts) if self.log_counts else counts
        )
        self.formula_ = CountFormula(
            center, scale, classifier_matrix, _to_quadratic_form(regression), self.log_counts
        )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return an unrounded count of at least 1 for each row of `X`."""
        check_is_fitted(self)
        return self.formula_.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def fit_classifier(
    features: Floats, labels: Bools, kernel: str, *, C: float, positive_weight: float
) -> ClassifierFormula:
    """Fit an SVC to `labels`. An error on a positive row costs `positive_weight` times one on a negative."""
    center, scale = _fit_scaling(features)
    svm = SVC(C=C, class_weight={True: positive_weight}, **_KERNELS[kernel])
    return ClassifierFormula(center, scale, _to_quadratic_form(svm.fit((features - center) / scale, labels)))


def _fit_scaling(features: Floats) -> tuple[Floats, Floats]:
    """Return the center and scale that give rows a mean squared norm of 1, for any number of features."""
    scaler = StandardScaler().fit(features)
    return scaler.mean_, scaler.scale_ * np.sqrt(features.shape[1])


def _to_quadratic_form(svm: Any) -> Floats:
    """Return the decision function of a fitted SVC or SVR as a quadratic form: see CountFormula."""
    weights, vectors = svm.dual_coef_[0], append_bias_column(svm.support_vectors_)
    if svm.kernel == "linear":
        matrix = np.zeros((vectors.shape[1], vectors.shape[1]))
        matrix[-1, :-1] = weights @ vectors[:, :-1]
    else:
        matrix = vectors.T * weights @ vectors
    matrix[-1, -1] += svm.intercept_[0]
    return matrix
