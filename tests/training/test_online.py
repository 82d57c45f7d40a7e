import numpy as np
import pytest
from numpy.testing import assert_allclose

import fistool
from tests.training.helpers import design_matrix, parameters, rmse, wave


@pytest.mark.parametrize("forgetting", [1, 0.97])
@pytest.mark.parametrize("chunk", [1, 7, 300])
def test_equals_the_weighted_batch_solution(forgetting, chunk):
    X, y = wave()
    start = fistool.generate(X, y)
    learner = fistool.OnlineLearner(start, forgetting=forgetting)
    for at in range(0, 300, chunk):
        learner.update(*((X[at], y[at]) if chunk == 1 else (X[at : at + chunk], y[at : at + chunk])))
    weights = np.sqrt(forgetting) ** np.arange(300, -1, -1)
    matrix = np.vstack([1e-3 * weights[0] * np.eye(12), design_matrix(start, X) * weights[1:, None]])
    expected = np.linalg.lstsq(matrix, np.append(np.zeros(12), y * weights[1:]))[0]
    assert_allclose(parameters(learner.fis.outputs), expected, atol=1e-9)
    assert (learner.rows, learner.fis.inputs) == (300, start.inputs)


def test_forgetting_follows_a_change_and_keeps_rules_that_have_stopped_firing():
    x = np.linspace(0, 10, 100)
    learner = fistool.OnlineLearner(fistool.generate(x, x, terms=5, shape="trimf"), forgetting=0.95).update(x, x)
    near = np.random.default_rng(0).uniform(0, 2, 30_000)
    learner.update(near, 5 - near)
    assert rmse(learner.fis, near, 5 - near) < 1e-6
    assert learner.predict([9]) == pytest.approx([9], abs=1e-3)


@pytest.mark.parametrize(("forgetting", "spread"), [(0.999, 0.01), (0.999, 0.3), (0.99, 0.1)])
def test_a_long_stay_in_one_place_forgets_nothing_else_and_a_change_is_still_followed(forgetting, spread):
    rng = np.random.default_rng(0)
    X, near = rng.uniform(0, 10, (10_000, 2)), rng.normal(5, spread, (20_000, 2))
    learner = fistool.OnlineLearner(fistool.generate(X, X @ [2, 1]), forgetting=forgetting).update(X, X @ [2, 1])
    learner.update(near, near @ [2, 1] + rng.normal(0, 0.1, len(near)))
    assert rmse(learner.fis, X, X @ [2, 1]) < 0.1  # the noise
    assert rmse(learner.update(X, X @ [-1, 3]).fis, X, X @ [-1, 3]) < 0.01


def test_one_wild_row_is_forgotten():
    X = np.random.default_rng(0).uniform(0, 10, (8000, 2))
    learner = fistool.OnlineLearner(fistool.generate(X, X @ [2, 1]), forgetting=0.99).update([9999, 5], 10)
    assert rmse(learner.update(X, X @ [2, 1]).fis, X, X @ [2, 1]) < 0.01


def test_forgetting_does_not_depend_on_the_chunks():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.uniform(0, 10, (100, 2)), rng.normal(5, 0.1, (300, 2))])
    y = X @ [2, 1] + rng.normal(0, 0.1, len(X))
    whole, by_row = (fistool.OnlineLearner(fistool.generate(X, y), forgetting=0.95) for _ in range(2))
    for row, target in zip(X, y, strict=True):
        by_row.update(row, target)
    assert_allclose(by_row.predict(X), whole.update(X, y).predict(X), atol=1e-6)


def test_refused_data_change_nothing():
    X, y = wave()
    learner = fistool.OnlineLearner(fistool.generate(X, y)).update({"input2": 0.5, "input1": 0}, 1)
    before = learner.fis
    with pytest.raises(fistool.DataError, match="NaN"):
        learner.update(X[:2], [1, np.nan])
    assert (learner.fis, learner.rows) == (before, 1)
    assert learner.predict([[0, 0.5]]) == pytest.approx([1], abs=1e-4)
