"""Classes whose names differ only in how they are spelt."""

import json

import numpy as np
import pandas as pd
import pytest

import fistool
from fistool import FistoolWarning
from fistool.estimators import AnfisClassifier


def fitted(labels):
    places = np.repeat(np.arange(len(labels)), 10)
    X, y = 5 * np.eye(len(labels))[places], np.array(labels)[places]
    fis = AnfisClassifier(max_rules=1).fit(X, y).fis_
    return fistool.loads(fistool.dumps(fis)), X, y


@pytest.mark.parametrize("more", [[], ["kV"]])
@pytest.mark.parametrize(
    "pair", [["MV", "mV"], ["Yes", "yes"], ["e\u0301", "\u00e9"], ["a b", "a  b"], ["01", "1"], ["Aa", "aa"]]
)
def test_score_keeps_apart_what_the_classifier_kept_apart(pair, more):
    fis, X, y = fitted(pair + more)
    assert fistool.score(fis, X, y).accuracy == 1
    swapped = np.concatenate([y[10:20], y[:10], y[20:]])
    assert fistool.score(fis, X, swapped).accuracy == pytest.approx(len(more) / 3)


def test_a_symbol_is_its_own_class_even_when_it_comes_alone():
    fis, X, y = fitted(["MV", "mV"])
    assert fistool.score(fis, X[:10], y[:10]).accuracy == fistool.score(fis, X[10:], y[10:]).accuracy == 1


def test_a_symbol_that_the_system_lacks_counts_as_wrong():
    fis, X, y = fitted(["mV", "kV", "V"])
    y[:3] = "MV"
    with pytest.warns(FistoolWarning, match="y has 'MV', but"):
        assert fistool.score(fis, X, y).accuracy == 0.9


@pytest.mark.parametrize("labels", [["no", "yes"], ["f", "m"], ["low", "mid", "high"]])
def test_other_spellings_of_a_class_still_match(labels):
    fis, X, y = fitted(labels)
    assert fistool.score(fis, X, np.char.upper(y)).accuracy == 1
    assert fistool.score(fis, X, [each + " " * (at % 2) for at, each in enumerate(y)]).accuracy == 1


def test_the_command_keeps_symbols_apart(cli, tmp_path):
    fis, X, y = fitted(["MV", "mV"])
    fistool.write(fis, tmp_path / "units.fis")
    pd.DataFrame(X, columns=fis.input_names).assign(unit=y).to_csv(tmp_path / "units.csv", index=False)
    assert json.loads(cli("score", tmp_path / "units.fis", tmp_path / "units.csv", "--json").stdout)["accuracy"] == 1
