"""0.2.0 (commit 7279e82) wrote the files in 0.2.0/. Its answers.json has what that release answered for each."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fistool

FOLDER = Path(__file__).with_name("0.2.0")
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_same(found, expected):
    if isinstance(expected[0], str):
        assert list(found) == expected
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(("name", "answer"), ANSWERS["files"].items(), ids=ANSWERS["files"])
def test_a_file_answers_as_it_did(name, answer):
    assert_same(fistool.predict(fistool.read(FOLDER / name), answer["inputs"]), answer["predict"])


@pytest.mark.parametrize(("name", "answer"), ANSWERS["systems"].items(), ids=ANSWERS["systems"])
def test_a_pickled_system_answers_as_it_did(name, answer):
    assert_same(fistool.predict(unpickled("systems")[name], answer["inputs"]), answer["predict"])


@pytest.mark.parametrize("name", ["fitted.fis", "fitted_gaps.fis", "learnt.fis", "classes.fis", "cascade.fistree"])
def test_a_pickle_and_a_file_hold_the_same_system(name):
    assert unpickled("systems")[Path(name).stem] == fistool.read(FOLDER / name)


@pytest.mark.parametrize(("name", "answer"), ANSWERS["estimators"].items(), ids=ANSWERS["estimators"])
def test_a_pickled_estimator_answers_as_it_did(name, answer):
    estimator, rows = unpickled("estimators")[name], pd.DataFrame(answer["inputs"])
    assert_same(estimator.predict(rows), answer["predict"])
    assert repr(estimator).startswith(name.split()[0])
    if "predict_proba" in answer:
        assert_same(estimator.predict_proba(rows), answer["predict_proba"])
    if "result" in answer:
        result = estimator.result_
        assert {field: getattr(result, field) for field in answer["result"]} == answer["result"]
        assert len(result.history) == answer["epochs"]
        assert "rule" in str(result)


def test_the_unsaved_work_of_the_designer_comes_back_whole(tmp_path):
    from fistool.designer.autosave import Autosave
    from fistool.designer.session import Session
    from fistool.designer.state import State

    autosave = Autosave(shutil.copytree(FOLDER / "unsaved", tmp_path / "unsaved"), Session())
    states = {state.system.name: state for state in (autosave.restored(State(), saved) for saved in autosave.others())}
    assert states["compound"].system == unpickled("systems")["compound"]
    assert len(states["mine"].system.rules) == 4
    assert states["mine"].drafts[0].text == "if food is odd then tip is cheap"
    assert states["mine"].columns("training", for_system=True) == ((2, 1), (3,))
