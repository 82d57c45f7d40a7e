"""A tree answers as its members do, evaluated one by one."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import fistool
from fistool import DataError, FistoolWarning, Rule, Variable
from fistool.cli import main
from fistool.model import tree
from tests.codegen import samples
from tests.codegen.targets import assert_agrees, c_functions, compiled_functions, needs, python_functions
from tests.systems import quietly, random_rows
from tests.trees import doubling

FIRST = samples.grid(2, 4).replace(name="first")
SECOND = samples.grid(3, 3, "sugeno", lower=(0.8, 0.3)).replace(name="second")
THIRD = samples.grid(2, 5, "sugeno").replace(name="third")
#: The members stand out of order, and the first one's output can leave the second one's range.
MIXED = tree(
    [THIRD, SECOND, FIRST],
    [("first/y", "second/x1"), ("second/y", "third/x0"), ("first/y", "third/x1"), ("second/x0", "first/x1")],
    ["third/y", "second/y", "first/y"],
)


def one_by_one(rows, **options):
    a, b, c = rows.T
    first = fistool.predict(FIRST, np.c_[c, a], **options)
    second = fistool.predict(SECOND, np.c_[a, first, b], **options)
    return np.c_[fistool.predict(THIRD, np.c_[second, first], **options), second, first]


@pytest.mark.parametrize("count", [1, 200_001])
@pytest.mark.parametrize("out_of_range", ["ignore", "clip"])
def test_evaluate(count, out_of_range):
    rows = random_rows(MIXED, count)
    rows[count // 2, 1] = np.nan
    found = quietly(fistool.evaluate, MIXED, rows, out_of_range=out_of_range)
    np.testing.assert_allclose(found, quietly(one_by_one, rows, out_of_range=out_of_range), atol=1e-12)


def test_intervals_are_those_of_the_type2_member():
    left, right = fistool.evaluate(MIXED, [0.4, 0.7, 0.9], interval=True)
    ends = fistool.evaluate(SECOND, [0.4, left[2], 0.7], interval=True)
    assert (left[1], right[1]) == pytest.approx(np.ravel(ends))
    assert (left[0], left[2]) == (right[0], right[2])


def test_trouble_between_members_is_told():
    rows = [[2, 1, 3], [1, 1, 1], [np.nan, 1, 1]]
    with pytest.warns(FistoolWarning, match="1 had an input outside its range"):
        fistool.evaluate(MIXED, rows)
    with pytest.raises(DataError, match=r"row 0 .* 'second/x1' is 2\.\d+, outside its range \[0 2\]"):
        fistool.evaluate(MIXED, rows, out_of_range="error")
    found = fistool.diagnose(MIXED, rows)
    assert (found.out_of_range.tolist(), found.missing.tolist()) == ([True, False, False], [False, False, True])


def test_strengths_by_hand():
    x = Variable("x", (0, 1), [("down", "trimf", (0, 0, 1), 0.5, 0), ("up", "trimf", (0, 1, 1), 1, 0)])
    y = Variable("y", (0, 1), [("zero", "constant", 0), ("one", "constant", 1)])
    fis = fistool.sugeno([x], [y], [Rule(1, 1), Rule(2, 2, 0.5)])
    np.testing.assert_equal(fistool.strengths(fis, [0.25, np.nan]), [[0.75, 0.125], [np.nan, np.nan]])
    assert fistool.strengths(fis, {"x": 0.25}, lower=True).tolist() == [0.375, 0.125]
    assert fistool.strengths(fis, [[2]], out_of_range="clip").tolist() == [[0, 0.5]]
    chain = tree([fis, fis.replace(name="next")], [("fis/y", "next/x")])
    middle = (0.125 / 0.875 + 0.125 / 0.5) / 2
    assert fistool.strengths(chain, [[0.25]])[0] == pytest.approx([0.75, 0.125, 1 - middle, middle / 2])


@pytest.mark.parametrize(
    "target", [python_functions, pytest.param(c_functions, marks=needs("gcc")), compiled_functions]
)
def test_generated_code(target):
    rows = np.vstack([random_rows(MIXED, 40), [[9, 1, 1], [1, np.nan, 1]]])
    assert_agrees(MIXED, *target([MIXED]), rows)


def test_explain_by_hand():
    found = fistool.explain(doubling(), {"x": 0.25})
    assert (found.inputs.tolist(), found.outputs.tolist()) == ([0.25], [2.5])
    assert found.members["second"].strengths.tolist() == [0.75, 0.25]
    data = json.loads(json.dumps(found.as_dict()))
    assert data["inputs"] == [{"name": "x", "value": 0.25}]
    assert data["outputs"] == [{"name": "z", "value": 2.5, "fired": True}]
    assert [(each["name"], each["inputs"][0]["source"]) for each in data["members"]] == [
        ("first", "x"),
        ("second", "first/y"),
    ]
    assert "Member second (u from first/y)\n  u = 0.5: low 0.75, high 0.25\n" in str(found)
    assert str(found).endswith("Outputs of the tree\n  z = 2.5")


@pytest.mark.parametrize("out_of_range", ["ignore", "clip"])
def test_explain_is_that_of_each_member(out_of_range):
    found = fistool.explain(MIXED, [2, 1, 3], out_of_range=out_of_range)
    assert list(found.members) == ["first", "second", "third"]
    first = fistool.evaluate(FIRST, [3, 2])[0]
    alone = fistool.explain(SECOND, [2, first, 1], out_of_range=out_of_range)
    assert found.members["second"].as_dict() == alone.as_dict()
    assert found.outputs == pytest.approx(one_by_one(np.array([[2, 1, 3]]), out_of_range=out_of_range)[0])


def test_explain_a_member_that_is_left_without_an_input():
    gapped = doubling().with_member("first", doubling().member("first").with_rules([[2, 2, 1, 1]]))
    second = fistool.explain(gapped, [0], no_rule="nan").members["second"]
    assert second.fired == []
    assert str(second).endswith("z = nan (an input is missing)")


@pytest.mark.parametrize("member", ["second", "2"])
def test_the_command_takes_a_member_out(tmp_path, member):
    fistool.write(MIXED, whole := tmp_path / "whole.fistree")
    CliRunner().invoke(main, ["tree", str(whole), "--member", member, "-o", str(tmp_path / "one.fis")])
    assert fistool.read(tmp_path / "one.fis") == SECOND
