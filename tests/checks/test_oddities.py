import pytest

import fistool
from fistool import FistoolWarning, Rule, Variable

X = Variable.partition("x", (0, 4), 3)


def messages(fis, kind):
    return [finding.message for finding in fistool.check(fis) if finding.kind == kind]


def test_flat_ranges_and_unclear_names():
    flat = Variable("", (1, 1), [("a", "trimf", (0, 1, 2))] * 2)
    fis = fistool.mamdani([X, X], [flat], [Rule((1, 1), 1)])
    assert "[1 1] of '' has zero width" in messages(fis, "zero-width-range")[0]
    assert messages(fis, "empty-name") == ["output 1 has an empty name"]
    inputs, terms = messages(fis, "duplicate-name")
    assert inputs.startswith("2 inputs are called 'x'")
    assert terms.startswith("2 terms of '' are called 'a'")


def test_a_rule_that_fires_between_the_samples_is_not_called_unfired():
    x, y = Variable("x", (0, 4), [("a", "gaussmf", (1, 2))]), Variable("y", (0, 3), [("b", "trimf", (1, 1, 1))])
    (gap,) = messages(fistool.mamdani([x], [y], [Rule(1, 1)]), "gap")
    assert gap.startswith("the term of 'y' misses every sample in each rule that fires (rule 1)")


@pytest.mark.parametrize(("first", "second", "what"), [("MF1", "MF3", "term"), ("[Input1]", "[Input2]", "input")])
def test_lines_out_of_order_are_reported(first, second, what):
    fis = fistool.mamdani([X, X], [X])
    text = fistool.dumps(fis).replace(second, "@", 1).replace(first, second, 1).replace("@", first)
    with pytest.warns(FistoolWarning) as remarks:
        assert fistool.loads(text) == fis
    assert f"{second} is read as {what} 1" in str(remarks[0].message)


def test_gaussians_are_tried_at_their_peaks_where_that_matters():
    y = Variable("y", (0, 1), [("b", "constant", 1)])
    wide, narrow = (Variable("x", (0, 4), [("a", "gaussmf", (sigma, 1.2345))]) for sigma in (1, 1e-5))
    assert messages(fistool.sugeno([wide], [y], [Rule(1, 1)]), "gap") == []
    assert "at x=1.2345," in messages(fistool.sugeno([wide], [y], [Rule(-1, 1)]), "gap")[0]
    assert messages(fistool.sugeno([narrow], [y], [Rule(1, 1)]), "dead-rule") == []
    compound = fistool.sugeno([wide], [y]).with_rules("if x is a and x is not a then y is b")
    assert "at x=1.2345," in messages(compound, "gap")[0]
