import doctest

import numpy as np
import pytest
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import check_estimator

from stream_trtd.count import estimator
from stream_trtd.count.estimator import CountRegressor

REGRESSORS = [CountRegressor(kernel, stages) for kernel in ("linear", "quadratic") for stages in (1, 2)]
KERNELS = {"linear": lambda x, z: x @ z.T, "quadratic": lambda x, z: (x @ z.T + 1) ** 2}


def make_skewed_data(size, seed):
    """Return features and counts: half of the counts are 1, and the rest grow with a feature product."""
    features = np.random.default_rng(seed).uniform(0, 10, (size, 3))
    return features, np.where(features[:, 0] < 5, 1, 2 + np.round(features[:, 1] * features[:, 2] / 5))


@pytest.mark.parametrize("regressor", [*REGRESSORS, CountRegressor(log_counts=True)], ids=repr)
def test_passes_scikit_learn_estimator_checks(regressor):
    results = check_estimator(regressor, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
def test_formula_matches_svms_with_reference_kernel(regressor):
    (features, counts), (test_features, _) = make_skewed_data(200, 0), make_skewed_data(100, 1)
    formula = regressor.fit(features, counts).formula_
    rows, test_rows = ((x - formula.center) / formula.scale for x in (features, test_features))
    kernel, training_mask = KERNELS[regressor.kernel], counts > regressor.stages - 1

    expected = SVR(kernel=kernel).fit(rows[training_mask], counts[training_mask]).predict(test_rows)
    if regressor.stages == 2:
        expected[~SVC(kernel=kernel).fit(rows, counts > 1).predict(test_rows)] = 1

    assert regressor.predict(test_features) == pytest.approx(np.maximum(expected, 1), abs=0.02)


def test_two_stages_and_quadratic_kernel_improve_score_on_skewed_counts():
    linear, two_stages, quadratic, both = (
        regressor.fit(*make_skewed_data(400, 0)).score(*make_skewed_data(400, 1)) for regressor in REGRESSORS
    )
    assert linear < min(two_stages, quadratic)
    assert both > max(two_stages, quadratic)


def test_log_counts_fit_a_power_law():
    sizes = np.geomspace(2, 1000, 50)
    model = CountRegressor("linear", C=10, epsilon=0.01, log_counts=True).fit(np.log(sizes)[:, None], sizes)
    assert model.predict(np.log([[5], [500]])) == pytest.approx([5, 500], rel=0.02)
    assert np.isfinite(model.predict([[1e9]])).all()


@pytest.mark.parametrize("count", [1, 7])
def test_two_stage_model_fits_single_class_data(count):
    model = CountRegressor().fit([[0], [1], [2]], [count] * 3)
    assert model.predict([[1]]) == pytest.approx([count])


@pytest.mark.parametrize(
    ("model", "counts", "message"),
    [
        (CountRegressor(kernel="rbf"), [1, 2], "kernel must be"),
        (CountRegressor(stages=3), [1, 2], "stages must be"),
        (CountRegressor(C=-1), [1, 2], "'C' parameter"),
        (CountRegressor(), [0, 2], "must be positive"),
    ],
)
def test_error_names_invalid_argument(model, counts, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]], counts)


def test_doctest_passes():
    assert doctest.testmod(estimator) == (0, 2)
