"""FCL as jFuzzyLogic reads it. The values are worked by hand, unless they are marked as that program's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import FistoolWarning, FormatError, Term, Variable
from fistool.exchange.writing import text_in
from tests.formats.foreign import FOLDER, assert_same_outputs, parsed, through
from tests.systems import random_rows

FCL = """// a valve
FUNCTION_BLOCK valve
VAR_INPUT a : REAL; b : REAL; END_VAR
VAR_OUTPUT y : REAL; END_VAR
FUZZIFY a TERM low := (0, 1) (1, 0); TERM high := (0, 0) (1, 1); END_FUZZIFY
FUZZIFY b TERM low := (0, 1) (1, 0); TERM high := (0, 0) (1, 1); END_FUZZIFY
DEFUZZIFY y
  TERM shut := 0; TERM open := 10;
  METHOD : COGS;
  DEFAULT := 7;
END_DEFUZZIFY
RULEBLOCK main
  AND : MIN; ACT : MIN; ACCU : MAX;
  RULE 1 : IF a IS low AND b IS low THEN y IS shut;
  RULE 2 : IF a IS high OR b IS high THEN y IS open;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""


def valve(*changes):
    text = FCL
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return parsed(".fcl", text)


@pytest.mark.parametrize(
    ("name", "row", "jfuzzylogics"),
    [
        ("hamacher", [5, 5], 5.71298),
        ("no-method", [7, 3], 5.74015),
        ("heavy-rule", [5], 40),
        ("linear-function", [5], 25.5),
        ("terms-in-fuzzify", [5], 50),
        ("rising-edge", [0], 0),
    ],
)
def test_files_that_were_run_there(name, row, jfuzzylogics, shared):
    fis = fistool.read(shared / "faults" / f"{name}.fcl")
    assert fistool.evaluate(fis, row) == pytest.approx([jfuzzylogics], abs=5e-6)


@pytest.mark.parametrize("operators", ["AND : HAMACHER;", "OR : EINSTEIN;", "AND : HAMACHER; OR : EINSTEIN;"])
def test_hamacher_goes_with_einstein(operators):
    fis = valve(("AND : MIN;", operators))
    assert fistool.strengths(fis, [0.5, 0.5]) == pytest.approx([0.25 / 0.75, 1 / 1.25])
    assert through(".fcl", fis) == fis


def test_the_method_is_cog_unless_another_is_named():
    triangles = ("0; TERM open := 10", "TRIAN 0 1 2; TERM open := TRIAN 8 9 10")
    assert fistool.evaluate(valve(triangles, ("METHOD : COGS;", "")), [0.5, 0.5]) == pytest.approx([5])


@pytest.mark.parametrize(
    ("methods", "weight", "strengths"),
    [
        ("ACT : MIN; ACCU : MAX", 2, [0.4, 1]),
        ("ACT : MIN; ACCU : BSUM", 2.5, [0.5, 1]),
        ("ACT : PROD; ACCU : MAX", 2.5, [0.5, 2]),
        ("ACT : PROD", 100, [20, 80]),
    ],
)
def test_a_weight_above_1_counts_up_to_a_strength_of_1_under_min(methods, weight, strengths):
    fis = valve(("ACT : MIN; ACCU : MAX", methods), ("IS open;", f"IS open WITH {weight};"))
    expected = [10 * strength / (strength + shut) for strength, shut in zip(strengths, [0.8, 0.2], strict=True)]
    assert fistool.evaluate(fis, [[0.2, 0], [0.8, 0]])[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("(2 * a) + 1", 2),
        ("3 - a / 4 - 2 * (1.5 - b) * 3", 3 - 0.125 - 7.5),
        ("b*-2e1+a -1", -5.5),
        ("a (* the level *)\n + b", 0.75),
        ("2 * 3", 6),
    ],
)
def test_a_linear_formula_is_a_linear_term(formula, value):
    fis = valve(("open := 10", f"open := FUNCTION {formula}"), ("COGS", "COGF"))
    assert fistool.evaluate(fis, [0.5, 0.25]) == pytest.approx([value / 2])
    assert through(".fcl", fis) == fis


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(
            (":= 10", f":= FUNCTION {formula}", "line 8: term 'open' is a formula other than a linear one")
            for formula in ("a * b", "1 / a", "a / 0", "a ^ 2", "sin(a)", "")
        ),
        (":= 10", ":= FUNCTION 2 * y", "line 8: .*may name only inputs: 'y'"),
        ("(0, 1) (1, 0)", "FUNCTION b", "line 5: .*only an output's term"),
        ("IS open;", "IS open WITH -1;", "line 15: expected a weight"),
        ("IS open;", "IS open WITH 1e300;", "line 15: .*past the limit"),
        ("ACT : MIN; ACCU : MAX;", "ACT : PROD; ACCU : BSUM; RULE 0 : IF a IS low THEN y IS open WITH 2;", "above 1"),
        ("DEFUZZIFY y", "FUZZIFY y TERM open := 9; END_FUZZIFY DEFUZZIFY y", "two different terms called 'open'"),
    ],
)
def test_what_is_refused(old, new, message):
    with pytest.raises(FormatError, match=message):
        valve((old, new))


def test_an_outputs_terms_may_stand_under_fuzzify():
    assert (
        valve(("TERM shut := 0;", ""), ("DEFUZZIFY y", "FUZZIFY y TERM shut := 0; END_FUZZIFY DEFUZZIFY y")) == valve()
    )


STAIRS = ("(0, 1) (1, 0)", "(0, 0) (0, 1) (0.5, 0.8) (0.5, 0.2) (0.75, 0.2) (0.75, 0.6) (1, 0)")


def test_on_a_vertical_edge_the_first_point_counts():
    x = [0, 1e-12, 0.5, 0.5 + 1e-12, 0.75, 0.75 + 1e-12]
    fis = valve(STAIRS)
    assert fistool.membership(fis, fis.inputs[0].terms[0], x) == pytest.approx([0, 1, 0.8, 0.2, 0.2, 0.6])
    with pytest.warns(FistoolWarning, match="line 5: term 'low' of 'a' rises vertically at 0"):
        assert valve(STAIRS, ("// a valve", "")) == fis


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_in_a_file_of_fistools_own_the_top_of_an_edge_counts(newline):
    """Version 0.2.0 wrote vertical edges, and meant their tops."""
    text = text_in(".fcl", valve()).replace("(0.0, 1.0) (1.0, 0.0)", STAIRS[1], 1)
    fis = parsed(".fcl", text.replace("\n", newline))
    assert fistool.membership(fis, fis.inputs[0].terms[0], [0, 0.5, 0.75]) == pytest.approx([1, 0.8, 0.6])


@given(st.lists(st.tuples(st.sampled_from([-1, 0, 0.3, 1]), st.sampled_from([0, 0.5, 1])), min_size=1, max_size=8))
def test_a_written_point_list_has_the_same_degrees_under_either_reading(points):
    fis = valve().with_term("a", 1, shape="discretemf", params=np.ravel(sorted(points, key=lambda point: point[0])))
    x = np.add.outer([-1, 0, 0.3, 1], [-1e-9, 0, 1e-9]).ravel()
    text = text_in(".fcl", fis)
    for back in parsed(".fcl", text), parsed(".fcl", "//\n" + text.replace("rules1", "main")):
        found, expected = (fistool.membership(each, each.inputs[0].terms[0], x) for each in (back, fis))
        assert found == pytest.approx(expected)


def test_an_upright_linzmf_stays_0_on_its_edge():
    back = through(".fcl", valve().with_term("a", 1, shape="linzmf", params=(0.5, 0.5)))
    assert fistool.membership(back, back.inputs[0].terms[0], [0.499, 0.5]).tolist() == [1, 0]


def test_no_width_or_exponent_is_written_negative(tipper):
    fis = tipper.replace(sampling=(1000, "starts")).with_term("service", 1, params=(-1.5, 0))
    fis = fis.with_term("service", 2, shape="gauss2mf", params=(-1, 4, -2, 6))
    fis = fis.with_term("food", 1, shape="gbellmf", params=(-2, -3, 8))
    fis = fis.with_term("tip", 1, shape="gbellmf", params=(9, -2, 20))
    fis = fis.with_rules([*fis.rules, "if food is not rancid then tip is average"])
    text = text_in(".fcl", fis)
    for written in "GAUSS 0.0 1.5;", "GAUSS2 4.0 1.0 6.0 2.0;", "not_rancid := GBELL 2.0 3.0 8.0;", "cheap := (0.0, ":
        assert written in text
    rows = random_rows(fis, 20)
    assert_same_outputs(fis, rows, fistool.evaluate(parsed(".fcl", text), rows), 1e-9)


def test_an_output_in_a_condition_is_named(shared):
    with pytest.warns(FistoolWarning, match="is in a condition.*jFuzzyLogic takes its DEFAULT"):
        fistool.read(FOLDER / "fcl" / "jfuzzyqt__hierarchy.fcl")


def test_an_output_in_a_condition_stands_for_its_value():
    second = "DEFUZZIFY z TERM off := 0; TERM on := 1; METHOD : COGS; END_DEFUZZIFY"
    changes = [
        ("y : REAL;", "y : REAL; z : REAL;"),
        ("0; TERM open := 10", "TRIAN 0 1 2; TERM open := TRIAN 8 9 10"),
        ("COGS", "COG"),
        ("END_RULEBLOCK", f"RULE 3 : IF y IS open THEN z IS on; END_RULEBLOCK {second}"),
    ]
    with pytest.warns(FistoolWarning, match="line 16: the output 'y' is in a condition"):
        assert fistool.evaluate(valve(*changes), [1, 1]) == pytest.approx([9, 1])


@pytest.mark.parametrize(("comment", "reading", "value"), [("//", "only the last counts", 10), ("", "all count", 5)])
def test_two_rule_blocks_of_one_name(comment, reading, value):
    with pytest.warns(FistoolWarning, match=f"line 12: several rule blocks are called 'main', and {reading}"):
        fis = valve(("// a valve", comment), ("RULE 2", "END_RULEBLOCK RULEBLOCK main ACCU : MAX; RULE 2"))
    assert fistool.evaluate(fis, [0.5, 0.5]) == [value]


def test_a_default_of_nan_is_named_where_no_rule_may_fire():
    fis = valve(("DEFAULT := 7;", ""))
    assert through(".fcl", fis) == fis
    with pytest.warns(FistoolWarning, match="jFuzzyLogic keeps the previous value"):
        text_in(".fcl", fis.with_rules(fis.rules[:1]))


def _member(name, source, method="wtaver"):
    output = Variable(name, (0, 1), [Term("none", "constant", 0), Term("some", "constant", 1 / len(name))])
    rules = [[1, 1, 1, 1], [2, 2, 1, 1]]
    return fistool.sugeno([Variable.partition(source, (0, 1), 2)], [output], rules, name=name, defuzz_method=method)


@pytest.mark.parametrize("outputs", [["sss", "q"], ["rr"], ["rr", "q", "sss"]])
def test_a_tree_in_fcl_keeps_its_outputs_and_their_order(outputs):
    tree = fistool.tree([_member("q", "p"), _member("rr", "q"), _member("sss", "rr")], outputs=outputs)
    back, values = through(".fcl", tree), {"q": 0.6, "rr": 0.3, "sss": 0.1}
    assert back.output_names == tuple(outputs)
    assert fistool.evaluate(back, [0.6]) == pytest.approx([values[name] for name in outputs])
    with pytest.raises(FormatError, match=r"the comment OUTPUTS\(...\) names 'gone'"):
        parsed(".fcl", text_in(".fcl", tree).replace("OUTPUTS(", "OUTPUTS(gone, "))


@pytest.mark.parametrize("method", ["wtaver", "wtsum"])
def test_a_tree_in_fll_keeps_the_order_of_its_outputs(method):
    tree = fistool.tree(
        [_member("q", "p"), _member("rr", "p", method), _member("sss", "p")], outputs=["sss", "rr", "q"]
    )
    assert fistool.evaluate(through(".fll", tree), [0.6]) == pytest.approx([0.2, 0.3, 0.6])
