"""Every function that takes X and y takes them in every form, with the same result."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fistool
from fistool import DataError

X = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (40, 2)), columns=["speed", "load"])
y = (3 * X.speed - 2 * X.load + 1).rename("wear")

NAMED_FORMS = {
    "frame": lambda frame: frame,
    "arrow": pa.Table.from_pandas,
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of series": lambda frame: dict(frame.items()),
    "nullable": lambda frame: frame.astype("Float64"),
}
PLAIN_FORMS = {
    "array": lambda frame: frame.to_numpy(),
    "list": lambda frame: frame.to_numpy().tolist(),
    "masked": lambda frame: np.ma.array(frame.to_numpy(), mask=False),
}
FORMS = NAMED_FORMS | PLAIN_FORMS


@pytest.fixture(scope="module")
def flat():
    """A system that has yet to learn the plane."""
    return fistool.generate(X, pd.Series(np.arange(40.0), name="wear"))


@pytest.mark.parametrize("form", FORMS)
def test_a_plane_is_learnt_and_scored_from_any_form(form, flat):
    inputs = FORMS[form](X[["load", "speed"]] if form in NAMED_FORMS else X)
    targets = FORMS[form](y.to_frame())
    trained = fistool.train(flat, inputs, targets, epochs=1, progress=False).fis
    online = fistool.OnlineLearner(flat).update(inputs, targets).fis
    for fis in trained, online:
        assert_allclose(fistool.predict(fis, [[4, 5]]), [3], atol=1e-2)
        assert fistool.score(fis, inputs, targets).rmse < 1e-2


@pytest.mark.parametrize("form", FORMS)
def test_a_new_system_is_named_after_the_columns(form):
    fis = fistool.generate(FORMS[form](X), FORMS[form](y.to_frame()))
    expected = ("speed", "load", "wear") if form in NAMED_FORMS else ("input1", "input2", "output")
    assert (*fis.input_names, *fis.output_names) == expected


@pytest.mark.parametrize("form", FORMS)
def test_a_gap_is_refused_by_its_column_and_row_in_any_form(form, flat):
    gappy = X.assign(load=X.load.mask(X.index == 7))
    with pytest.raises(DataError, match=r"'load' is missing \(NaN\) in row 7"):
        fistool.train(flat, FORMS[form](gappy), y, progress=False)


def test_a_class_that_is_called_missing_is_scored():
    classes = np.where(X.speed > 5, "missing", "present")
    fis = fistool.learn(X, classes, progress=False).fis
    scores = fistool.score(fis, X, classes)
    assert (scores.rows, sorted(scores.classes)) == (40, ["missing", "present"])


def test_arrays_are_evaluated_without_importing_pandas():
    code = (
        "import sys, fistool; fis = fistool.read('examples/tipper.fis');"
        "fistool.evaluate(fis, [[1, 2]]); fistool.predict(fis, [[1, 2]]); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])
