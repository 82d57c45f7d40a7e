import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import fistool
from fistool.estimators import (
    AdalineClassifier,
    AdalineRegressor,
    AnfisClassifier,
    AnfisRegressor,
    MadalineClassifier,
    RuleClassifier,
)
from tests.training.helpers import wave

pytestmark = pytest.mark.filterwarnings("ignore::fistool.estimators.NotConvergedWarning")


def two_lines(rows=200):
    """Half the rows lie near y = x, and the others, which weigh 9 times as much, near y = 2 - x."""
    rng = np.random.default_rng(0)
    X, is_heavy = rng.uniform(size=(rows, 1)), np.arange(rows) % 2 == 0
    return X, np.where(is_heavy, 2 - X[:, 0], X[:, 0]) + rng.normal(0, 0.01, rows), np.where(is_heavy, 9, 1)


@pytest.mark.filterwarnings("ignore:.* parameters were trained on")
@pytest.mark.parametrize(
    ("method", "rows", "tolerance"),
    [("backprop", 60, 1e-9), ("hybrid", 60, 1e-3), ("hybrid", 8, 1e-3), ("lm", 60, 0.02)],
)
def test_a_weight_acts_as_copies_of_the_row(method, rows, tolerance):
    X, y = wave(rows)
    start, counts = fistool.generate(X, y), np.random.default_rng(0).integers(0, 4, rows)
    weighted = fistool.train(start, X, y, method=method, epochs=3, sample_weight=counts)
    copied = fistool.train(start, X.repeat(counts, axis=0), y.repeat(counts), method=method, epochs=3)
    assert_allclose(
        fistool.predict(weighted.fis, X[counts > 0]), fistool.predict(copied.fis, X[counts > 0]), atol=tolerance
    )
    assert_allclose(weighted.history.train_rmse, copied.history.train_rmse, atol=tolerance)
    assert weighted.train_rmse == pytest.approx(copied.train_rmse, abs=tolerance)
    assert weighted.baseline.linear_rmses == pytest.approx(copied.baseline.linear_rmses)


@pytest.mark.parametrize("method", ["lm", "cmaes"])
def test_a_mamdani_system_moves_to_the_weighted_mean(method):
    x = fistool.Variable("x", (0, 1), [("any", "trapmf", (-2, -1, 2, 3))])
    output = fistool.Variable("y", (-3, 5), [("level", "gaussmf", (0.5, 0.8))])
    (X, y, weights), start = two_lines(), fistool.mamdani([x], [output], [fistool.Rule((1,), 1)])
    result = fistool.train(start, X, y, method=method, epochs=30, freeze="premises", sample_weight=weights)
    assert fistool.predict(result.fis, [0.5]) == pytest.approx(np.average(y, weights=weights), abs=0.02)


@pytest.mark.parametrize(
    "model",
    [
        AnfisRegressor(max_rules=1),
        AnfisRegressor(terms=1),
        AnfisRegressor(terms=1, method="pso", epochs=2),
        AdalineRegressor(),
        AdalineRegressor(0.003),
    ],
    ids=repr,
)
def test_a_line_is_that_of_weighted_least_squares(model):
    X, y, weights = two_lines()
    expected = LinearRegression().fit(X, y, sample_weight=weights).predict(X)
    assert_allclose(model.fit(X, y, sample_weight=weights).predict(X), expected, atol=0.03)


@pytest.mark.parametrize(
    "model",
    [AnfisClassifier(terms=1), AdalineClassifier(), MadalineClassifier(), MadalineClassifier(rule=2), RuleClassifier()],
    ids=repr,
)
def test_the_heavier_rows_decide_the_class(model):
    X, _, weights = two_lines()
    labels = (X[:, 0] > 0.5) == (weights > 1)  # the light rows say the opposite of the heavy ones
    assert np.mean(model.fit(X, labels, sample_weight=weights).predict(X) == (X[:, 0] > 0.5)) > 0.9
    assert np.mean(model.fit(X, labels, sample_weight=1 / weights).predict(X) == (X[:, 0] > 0.5)) < 0.1


@pytest.mark.parametrize("model", [AnfisRegressor(max_rules=1), AnfisRegressor(epochs=2, terms=2), AdalineRegressor()])
def test_a_row_of_weight_zero_leaves_no_trace(model):
    X, y = wave(50)
    expected = model.fit(X, y).predict(X)
    model.fit([*X, (50, 50)], [*y, 1e6], sample_weight=[3] * 50 + [0])
    assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, 2], "a number for each of 4 rows"),
        ([1, -1, 1, 1], "not negative, found -1 in row 1"),
        ([1, 1, np.nan, 1], "found nan in row 2"),
        ([0, 0, 0, 1], "at least 3 weights above zero"),
        (list("abcd"), "sample_weight"),
        (pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0]), "different pandas indexes"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(fistool.DataError, match=cause):
        fistool.fit(pd.DataFrame({"x": [1, 2, 3, 4]}), [1, 3, 2, 5], sample_weight=weights)
