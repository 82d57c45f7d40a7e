"""A huge, infinite or NaN number where an index, a weight or a count belongs is refused by name."""

import itertools
import math

import numpy as np
import pytest
import scipy.io

import fistool
from fistool import FistoolError, FormatError, Rule, Variable


@pytest.mark.parametrize("number", ["1e308", "-1e308", "1e999", "9" * 400, "inf", "nan"], ids=lambda text: text[:6])
@pytest.mark.parametrize("line", ["{} 1, 1 (1) : 2", "1 1, {} (1) : 2", "1 1, 1 ({}) : 2", "1 1, 1 (1) : {}"])
def test_in_a_rule_of_a_file(tipper, line, number):
    text = fistool.dumps(tipper)
    with pytest.raises(FormatError, match=f"line {len(text.splitlines()) + 1}: "):
        fistool.loads(text + line.format(number))


@pytest.mark.parametrize(
    "number", [1e308, -1e308, 10**400, 10**5000, -(10**5000), math.inf, math.nan], ids=itertools.count()
)
def test_in_python(tipper, number):
    for call in (
        lambda: Rule([number, 1], 1),
        lambda: Rule([1, 1], number),
        lambda: Rule([1, 1], 1, number),
        lambda: Rule([1, 1], 1, 1, number),
        lambda: tipper.with_rules([[number, 1, 1, 1, 1]]),
        lambda: tipper.with_term(1, number, name="a"),
        lambda: tipper.replace(sampling=number),
        lambda: Variable.partition("a", (0, 1), number),
    ):
        with pytest.raises(FistoolError):
            call()


def test_an_integer_that_python_refuses_to_print(tipper):
    huge = 10**5000
    for call in (
        lambda: fistool.Term("a", "trimf", [0, 1, huge]),
        lambda: fistool.Term(huge, "trimf", [0, 1, 2]),
        lambda: Variable("a", (0, 1), default=huge),
        lambda: tipper.replace(and_method=huge),
        lambda: fistool.evaluate(tipper, [1, 1], samples=huge),
        lambda: fistool.evaluate(tipper, [1, 1], no_rule=huge),
        lambda: fistool.evaluate(tipper, [1, 1], out_of_range=huge),
        lambda: fistool.lookup_table(tipper, huge),
        lambda: fistool.lookup_table(tipper, tolerance=huge),
    ):
        with pytest.raises(FistoolError, match="thousands of digits"):
            call()


def test_in_a_mat_file(tmp_path):
    variable = {"name": "a", "range": [0.0, 1.0], "mf": {"name": "t", "type": "trimf", "params": [0.0, 0.5, 1.0]}}
    rule = {"antecedent": np.float64(1e308), "consequent": 1.0, "weight": 1.0, "connection": 1.0}
    fis = {"name": "a", "type": "mamdani", "andMethod": "min", "input": variable, "output": variable, "rule": rule}
    scipy.io.savemat(tmp_path / "a.mat", {"fis": fis})
    with pytest.raises(FormatError, match=r"rule 1, .*found 1e\+308"):
        fistool.read(tmp_path / "a.mat")
