import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fistool
from tests.neurons.test_adaline import CLASSROOM
from tests.systems import ROOT

AND_FILE, XOR_FILE = ROOT / "examples" / "and.csv", ROOT / "examples" / "xor.csv"
LINE = "load,y\n" + "".join(f"{x},{2 * x + 0.5}\n" for x in range(1000, 1040, 3))


def test_classroom_command(cli):
    result = cli("neuron", "adaline", AND_FILE, "--rate", 0.1, "--tolerance", 0.05, "--stop", "last-pattern", "--trace")
    assert_allclose(pd.read_csv(io.StringIO(result.stdout))[["w1", "w2", "b"]], CLASSROOM, atol=5e-7)
    assert result.stdout.splitlines()[4] == "1,4,-1,-1,-1,-0.331,-0.669,0.0669,0.0669,-0.0669,0.1779,0.1559,-0.1979"
    assert "converged in 2 epochs" in result.stderr


def test_madaline_from_the_books_start(cli):
    result = cli("neuron", "madaline", XOR_FILE, "--rate", 0.5, "--start", "0.05 0.2 0.3; 0.1,0.2,0.15")
    assert "hidden 1: net = -1.0671875 + 1.3203125 x1 - 1.3390625 x2" in result.stdout


def test_failure_is_told(cli):
    result = cli("neuron", "madaline", XOR_FILE, "--hidden", 1, "--json")
    assert "did not converge" in result.stderr
    assert (json.loads(result.stdout)["converged"], json.loads(result.stdout)["wrong"]) == (False, 1)
    assert "\n0 of 4" not in cli("neuron", "adaline", XOR_FILE).stdout


def test_labels_are_mapped_unless_the_task_is_regression(cli):
    data, options = "1,1,1\n1,0,0\n", ["neuron", "adaline", "-", "--rate", 0.1, "--trace", "--json"]
    for extra, targets in ([], [1, -1]), (["--task", "regression"], [1, 0]):
        assert [row["target"] for row in json.loads(cli(*options, *extra, stdin=data).stdout)["trace"][:2]] == targets
    assert "'no' was trained as -1, and 'yes' as +1" in cli(*options[:3], stdin="a,b\n1,yes\n2,yes\n7,no\n").stdout


def test_names_and_labels_stay_text_in_the_trace(cli):
    data = '=A1,"b,c",kind\n0,0,@x\n0,9,y\n9,0,z\n0,1,@x\n1,9,y\n9,1,z\n'
    table = pd.read_csv(io.StringIO(cli("neuron", "adaline", "-", "--trace", "--epochs", 1, stdin=data).stdout))
    assert list(table.columns[:5]) == ["class", "epoch", "pattern", "'=A1", "b,c"]
    assert set(table["class"]) == {"'@x", "y", "z"}


def test_words_in_any_letter_case_are_one_class(cli):
    result = cli("neuron", "adaline", "-", "--json", stdin="a,t\n1,No\n2,no\n3,no\n8,yes\n9,yes\n")
    assert [json.loads(result.stdout)[fact] for fact in ("classes", "wrong")] == [["no", "yes"], 0]


def test_an_accent_is_one_class_however_it_is_stored(cli):
    result = cli("neuron", "adaline", "-", "--json", stdin="a,t\n1,ros\u00e9\n2,rose\u0301\n7,red\n")
    assert json.loads(result.stdout)["classes"] == ["red", "ros\u00e9"]


def test_a_heading_of_two_lines_becomes_a_name(cli, tmp_path):
    cli("neuron", "adaline", "-", "-o", tmp_path / "line.fis", stdin=LINE.replace("load", '"load\n(kg)"'))
    assert list(fistool.read(tmp_path / "line.fis").input_names) == ["load (kg)"]


def test_regression_is_written_as_fis(cli, tmp_path):
    assert cli("neuron", "adaline", "-", "-o", tmp_path / "line.fis", stdin=LINE).exit_code == 0
    answer = fistool.evaluate(fistool.read(tmp_path / "line.fis"), {"load": np.array([1010])})
    assert_allclose(answer["y"], 2020.5, atol=0.1)


@pytest.mark.parametrize(
    ("words", "data", "message"),
    [
        (["adaline", "--rate", 0.1], LINE, "use 9e-07 or less"),
        (["adaline", "--rate", "nan"], LINE, "learning rate"),
        (["adaline", "--start", "1 2 3"], LINE, "2 finite numbers"),
        (["adaline", "--start", "one"], LINE, "expected numbers"),
        (["adaline", "-o", "line.csv"], LINE, ".fis file"),
        (["adaline", "--target", "2,3"], "1,2,3\n4,5,6\n", "one column"),
        (["adaline"], "a,b\n1,x\n2,x\n", "one class"),
        (["madaline"], LINE, "MADALINE learns classes"),
        (["madaline", "--start", "1 2; 3"], "1,1\n2,-1\n", "equal length"),
    ],
)
def test_mistakes(cli, words, data, message):
    result = cli("neuron", *words, "-", stdin=data)
    assert result.exit_code
    assert message in result.stderr
