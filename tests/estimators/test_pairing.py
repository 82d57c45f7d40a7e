import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fistool
from fistool import DataError
from fistool.estimators import AdalineRegressor, AnfisRegressor, MadalineClassifier, compare
from fistool.neurons import Adaline
from tests import systems

X, y = pd.DataFrame({"a": range(10)}), pd.Series([0, 1] * 5)


def evaluate(X, y):
    return fistool.evaluate(systems.tipper(), {"service": X.a, "food": y})


@pytest.mark.parametrize("index", [range(10, 0, -1), range(2, 12)])
@pytest.mark.parametrize(
    "learn",
    [
        AnfisRegressor().fit,
        AdalineRegressor().fit,
        MadalineClassifier().fit,
        Adaline(1).train,
        compare,
        fistool.fit,
        evaluate,
    ],
)
def test_indexes_that_disagree_are_refused_everywhere(learn, index):
    with pytest.raises(DataError, match="different pandas indexes"):
        learn(X.set_axis(range(1, 11)), y.set_axis(index))


def test_an_arrow_table_is_a_frame(tipper):
    rows = pa.table({"who": ["a", "b", "c"], "food": [1, 5, None], "service": [2.0, 4.0, 1.0]})
    answer = systems.quietly(fistool.evaluate, tipper, rows)
    np.testing.assert_allclose(answer["tip"], [7.016879143127, 14.458472464309, np.nan])  # MATLAB's
    inputs, target = pa.table({"a": range(10)}), pa.table({"twice": range(0, 20, 2)})
    assert fistool.fit(inputs, target).fis == fistool.fit(X, 2 * X.a.rename("twice")).fis
    for model in AnfisRegressor(), AdalineRegressor():
        assert model.fit(inputs, target["twice"]).predict(inputs[3:4]) == pytest.approx([6], abs=0.1)
    assert Adaline(["a"], start=[2, 1]).net(inputs[3:4]) == [7]


@pytest.mark.parametrize("dtype", ["int64", "Int64", "bool", "object"])
def test_frames_of_whole_numbers(dtype):
    frame = pd.DataFrame({"a": [0, 1], "b": [1, 1]}).astype(dtype)
    assert Adaline(["a", "b"], start=[2, 3, 1]).net(frame).tolist() == [4, 6]


def test_other_labels_pair_by_position():
    model = AdalineRegressor().fit(X, pd.Series(range(0, 20, 2), index=range(5, 15)))
    assert model.coef_ == pytest.approx([2], abs=0.01)
