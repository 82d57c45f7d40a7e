"""Every spelling of a tree's variables, wherever a variable is named."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fistool
from fistool import DataError
from fistool.cli import main
from tests.trees import line

#: The inputs are a/x, b/x and c/w, which d shares as v. The outputs are 2, 3, 4 and 5 times their input.
TREE = fistool.tree(
    [line(name, x, y, (0, 1), (0, gain)) for name, x, y, gain in zip("abcd", "xxwv", "pqrs", range(2, 6), strict=True)],
    [("c/w", "d/v")],
)
ANSWER = {"p": 0.25, "q": 0.75, "r": 2, "s": 2.5}
SPELLINGS = ["w", "c/w", "C/W", "d/v", "v", "d/#1", "c/w (mm)"]


def row(spelling):
    return {spelling: 0.5, "b/#1": 0.25, "a/x": 0.125}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fistool.write(TREE, "t.fistree")
    return lambda command, *words: CliRunner().invoke(main, [command, "t.fistree", *words])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dicts_frames_and_records(spelling):
    found = fistool.evaluate(TREE, row(spelling))
    assert (found, set(map(type, found))) == (ANSWER, {str})
    assert fistool.evaluate(TREE, pd.DataFrame([row(spelling)])).to_dict("records") == [ANSWER]
    np.testing.assert_equal(fistool.evaluate(TREE, [row(spelling)]), [list(ANSWER.values())])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_words_and_headers(run, spelling):
    words = [f"{name}={value}" for name, value in row(spelling).items()]
    assert json.loads(run("eval", *words, "--json").stdout) == ANSWER
    assert [each["value"] for each in json.loads(run("explain", *words, "--json").stdout)["outputs"]] == [
        *ANSWER.values()
    ]
    pd.DataFrame([row(spelling)]).to_csv("rows.csv", index=False)
    assert json.loads(run("eval", "rows.csv", "--json").stdout) == [row(spelling) | ANSWER]


def test_nothing_is_guessed(run):
    with pytest.raises(DataError, match="expected a value for 'b/x'"):
        fistool.evaluate(TREE, {"a/x": 0, "x": 0, "w": 0})
    with pytest.raises(DataError, match="'w', 'd/v' both stand for 'w'"):
        fistool.evaluate(TREE, row("w") | {"d/v": 1})
    assert "'x' could be any of 'a/x', 'b/x'" in run("eval", "x=1", "w=1").stderr


def test_a_bare_name_that_an_output_has_too_is_the_input():
    tree = fistool.tree([line("a", "x", "x", (0, 1), (0, 2))], [])
    assert fistool.evaluate(tree, {"x": 0.25}) == {"a/x": 0.5}


@pytest.mark.parametrize("words", ["terms --member b", "rules 0 0 1 --member 4", "curve -x d/v -z d/s a/#1=0"])
def test_plots(run, tmp_path, words):
    assert run("plot", *words.split(), "-o", "p.svg").exit_code == 0
    assert "<svg" in (tmp_path / "p.svg").read_text()
