"""The files beside this one open whole in every release. 0.1.0 (commit f9f77e9) wrote all but the .fistree."""

import pickle
from pathlib import Path

import pandas as pd
import pytest

import fistool

HERE = Path(__file__).parent

pytestmark = pytest.mark.filterwarnings("ignore:MATLAB will not read", "ignore:Trying to unpickle estimator")


def unpickled(name):
    return pickle.loads((HERE / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["tipper", "hedged", "type2", "custom"])
def test_pickle_and_file_hold_the_same_system_which_is_written_as_it_was(name):
    fis, path = unpickled("systems")[name], HERE / f"{name}.fis"
    assert fis == fistool.read(path)
    assert hash(fis) == hash(fistool.read(path))
    assert fistool.dumps(fis.replace(name=name)) == path.read_text(encoding="utf-8")


def test_unpickled_systems_evaluate():
    systems = unpickled("systems")
    # The strengths are 0.5 * 0.5^2 and 0.5 + 0.2 - 0.5 * 0.2, and the consequents 2 and 5 + 1 + 3.
    assert fistool.evaluate(systems["hedged"], [5, 2]) == pytest.approx([(0.125 * 2 + 0.6 * 9) / 0.725])
    # Both upper strengths are 0.5, and the lower ones 3/8 and 3/16.
    left, right = (0.5 * 2 + 3 / 16 * 8) / (0.5 + 3 / 16), (3 / 8 * 2 + 0.5 * 8) / (3 / 8 + 0.5)
    assert fistool.evaluate(systems["type2"], [5]) == pytest.approx([(left + right) / 2])


@pytest.mark.parametrize("name", ["AnfisRegressor", "AdalineRegressor"])
def test_unpickled_regressors_know_the_plane_that_they_learnt(name):
    rows = pd.DataFrame({"a": [0.1, 0.9], "b": [0.3, 0.6]})
    estimator = unpickled("estimators")[name]
    assert estimator.predict(rows) == pytest.approx(2 * rows.a + rows.b, abs=0.01)
    assert repr(estimator) == f"{name}()"


@pytest.mark.parametrize("name", ["AnfisClassifier", "AdalineClassifier", "MadalineClassifier"])
def test_unpickled_classifiers_know_left_from_right(name):
    estimator = unpickled("estimators")[name]
    assert list(estimator.predict(pd.DataFrame({"a": [0.1, 0.9], "b": [0.3, 0.6]}))) == ["left", "right"]
    assert repr(estimator) == f"{name}()"


def test_a_tree_in_format_version_1_opens():
    plant = fistool.read(HERE / "plant.fistree")
    assert (plant.name, plant.input_names, plant.output_names) == ("plant", ("a", "b", "c"), ("z", "y"))
    assert plant.wiring.sources == ((0, 1), (3, 1, 2))
    assert plant.member("second").rule_texts() == ["if y is any and c is any then z is one"]


def test_an_unpickled_regressor_fits_again_as_a_new_one_does():
    estimator, rows = unpickled("estimators")["AnfisRegressor"], pd.DataFrame({"a": [0, 1, 2, 4], "b": [1, 0, 3, 1]})
    assert estimator.get_params() == type(estimator)().get_params()
    assert estimator.fit(rows, rows.a - rows.b).predict(rows) == pytest.approx(rows.a - rows.b, abs=1e-6)
