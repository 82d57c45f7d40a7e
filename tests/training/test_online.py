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


def test_refused_data_change_nothing():
    X, y = wave()
    learner = fistool.OnlineLearner(fistool.generate(X, y)).update({"input2": 0.5, "input1": 0}, 1)
    before = learner.fis
    with pytest.raises(fistool.DataError, match="NaN"):
        learner.update(X[:2], [1, np.nan])
    assert (learner.fis, learner.rows) == (before, 1)
    assert learner.predict([[0, 0.5]]) == pytest.approx([1], abs=1e-4)
