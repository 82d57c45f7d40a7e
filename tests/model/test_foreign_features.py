"""The features that MATLAB lacks, on cases worked by hand."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import FistoolError, ModelError, Term, Variable
from fistool.engine.plan import plan_for
from fistool.model import shapes
from tests import reference, strategies
from tests.codegen import samples
from tests.codegen.targets import exported_files
from tests.systems import quietly, random_rows

RAMPS = [("low", "linzmf", (0, 1)), ("high", "linsmf", (0, 1))]
INPUTS = [Variable(name, (0, 1), RAMPS) for name in "abc"]
LEVELS = Variable("y", (0, 10), [("two", "constant", 2), ("eight", "constant", 8)])
BLOCK = Variable("y", (-4, 4), [("all", "trapmf", (-3, -3, 1, 1))])


@pytest.mark.parametrize(
    ("condition", "strength"),
    [
        ("a is high or b is high and c is low", 0.2),
        ("(a is low or b is high) and c is high", 0.8),
        ("a is low or b is high and c is low", 0.8),
        ("a is low and a is high", 0.2),
        ("not (a is high or b is high)", 0.4),
        ("a==low & (b==low | c==low)", 0.4),
        ("prod(0.5, a is low, b is high)", 0.24),
        ("very(a is high or b is high)", 0.36),
        ("intensely(b is high)", 0.68),
        ("seldom(c is low)", 0.05**0.5),
    ],
)
def test_compound_conditions(condition, strength):
    fis = fistool.sugeno(INPUTS, [LEVELS], f"if {condition} then y is two", and_method="min", or_method="max")
    assert fistool.strengths(fis, [0.2, 0.6, 0.9]) == pytest.approx([strength])


def test_needless_brackets_give_a_plain_rule():
    fis = fistool.sugeno(INPUTS, [LEVELS], "if (a is low and not(b is low)) and (c is high) then y is two")
    assert fis.rule_matrix().tolist() == [[1, -1, 2, 1, 1, 1]]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("often(a is low)", "one of 'not'.*found 'often'"),
        ("not(a is low, b is low)", "one of 'min'.*found 'not'"),
        ("prod(2, a is low)", "a degree from 0 to 1"),
        ("very(" * 30 + "a is low or b is low" + ")" * 30, "past the limit"),
    ],
)
def test_mistakes_in_a_compound_condition(condition, message):
    with pytest.raises(FistoolError, match=f"rule 1.*{message}"):
        fistool.sugeno(INPUTS, [LEVELS], f"if {condition} then y is two")


def test_a_compound_rule_is_never_taken_for_a_plain_one():
    fis = fistool.sugeno(INPUTS, [LEVELS], "if a is low and a is high then y is two")
    for use in fis.rule_matrix, lambda: fis.rules[0].antecedent, lambda: fis.rules[0].replace(connective="or"):
        with pytest.raises(ModelError, match="compound condition"):
            use()
    with pytest.raises(ModelError, match="rule 1 has a compound condition that no plain rules equal"):
        fis.with_plain_rules()


def test_compound_rules_follow_their_variables_and_terms():
    fis = fistool.sugeno(INPUTS, [LEVELS], "if a is low and (a is high or c is low) then y is eight")
    moved = fis.replace(inputs=INPUTS[::-1]).with_variable("a", terms=RAMPS[::-1]).with_input(Variable("d", (0, 1)))
    assert moved.rule_texts() == fis.rule_texts()
    with pytest.raises(ModelError, match="rule 1 needs term 'low' of 'c'"):
        fis.replace(inputs=INPUTS[:2])


def test_a_condition_is_split_into_rules():
    fis = fistool.mamdani(INPUTS, [BLOCK], "if a is low and not(b is low and c is low) then y is all (0.5)")
    assert fis.with_plain_rules().rule_matrix().tolist() == [[1, -1, 0, 1, 0.5, 1], [1, 0, -1, 1, 0.5, 1]]


@st.composite
def conditions_that_name_each_input_once(draw):
    def perhaps_negated(text):
        return f"not({text})" if draw(st.booleans()) else f"({text})"

    a, b, c = (perhaps_negated(f"{name} is {draw(st.sampled_from(['low', 'high']))}") for name in "abc")
    inner, outer = draw(st.permutations(["and", "or"]))
    return perhaps_negated(f"{perhaps_negated(f'{a} {inner} {b}')} {outer} {c}")


@given(conditions_that_name_each_input_once())
def test_splitting_keeps_the_outputs(condition):
    fis = fistool.mamdani(INPUTS, [BLOCK], [f"if {condition} then y is all (0.7)", "if a is high then y is not all"])
    plain, rows = fis.with_plain_rules(), random_rows(fis, 20)
    assert plain.rule_matrix().shape[1] == 6
    np.testing.assert_allclose(fistool.evaluate(plain, rows), fistool.evaluate(fis, rows), atol=1e-12)


@pytest.mark.parametrize("methods", [{"agg_method": "sum"}, {"or_method": "probor"}])
def test_splitting_is_refused_where_it_would_change_the_outputs(methods):
    fis = fistool.mamdani(INPUTS, [BLOCK], "if a is low and (b is low or c is low) then y is all", **methods)
    with pytest.raises(ModelError, match="splitting needs max for both"):
        fis.with_plain_rules()


@given(strategies.foreign_systems())
def test_text_and_pickles_hold_every_feature(fis):
    assert fistool.loads(quietly(fistool.dumps, fis)) == fis == pickle.loads(pickle.dumps(fis))
    assert fis.with_rules(fis.rule_texts(symbols=True)) == fis


def test_the_plan_gives_back_every_feature():
    for fis in samples.foreign_features():
        assert plan_for(fis).system() == fis


@given(strategies.foreign_terms())
def test_a_term_of_any_shape_and_its_simplest_points(term):
    x = np.arange(-48, 49) / 8
    expected = [term.height * reference.SHAPES[term.shape](each, *term.params) for each in x.tolist()]
    np.testing.assert_allclose(fistool.membership(fistool.mamdani(), term, x), expected, atol=1e-7)
    if term.shape != "linzmf" and (points := shapes.points_of(term.shape, term.params, term.height)):
        shape, params, height = shapes.simplest(points)
        simple = Term("t", shape, params, height=height)
        np.testing.assert_allclose(fistool.membership(fistool.mamdani(), simple, x), expected, atol=1e-12)


def test_a_default_replaces_the_midpoint_and_its_warning():
    fis = samples.gap().with_variable("y", default=-1)
    assert fistool.evaluate(fis, 5) == fistool.compile(fis)(5) == -1
    assert fistool.evaluate(fis, 5, no_rule=3) == 3
    assert fistool.diagnose(fis, [5]).no_rule.all()
    assert np.isnan(fistool.evaluate(fis.with_variable("y", default=np.nan), 5))


def test_clipped_inputs_and_outputs():
    fis = samples.gap().with_variable("x", clip=True)
    assert fistool.evaluate(fis, 12, out_of_range="error") == 10 - 2
    assert fistool.explain(fis, 12).rule_outputs[1] == 10 - 2
    assert fistool.evaluate(fis.with_variable("y", range=(0, 7), clip=True), 12) == 7


@pytest.mark.parametrize(
    ("sampling", "method", "expected"),
    [
        ((4, "middles"), "centroid", -1),  # -3, -1, 1
        ((4, "starts"), "leftmost", -2),  # -2, 0
        ((4, "starts"), "som", 0),
        (9, "rightmost", 1),
        (9, "lom", -3),
    ],
)
def test_sampling(sampling, method, expected):
    fis = fistool.mamdani(INPUTS, [BLOCK], "if always then y is all", sampling=sampling, defuzz_method=method)
    assert fistool.evaluate(fis, [0, 0, 0]) == pytest.approx([expected])


def test_cogs_joins_the_rules_of_a_term_first():
    rules = [f"if {name} is high then y is {term}" for name, term in zip("abc", ["two", "two", "eight"], strict=True)]
    fis = fistool.sugeno(INPUTS, [LEVELS], [*rules, "if always then nothing"], defuzz_method="cogs", agg_method="max")
    assert fistool.evaluate(fis, [0.2, 0.6, 0.9]) == pytest.approx([(0.6 * 2 + 0.9 * 8) / 1.5])
    assert fistool.explain(fis, [0.2, 0.6, 0.9]).shares[:, 0] == pytest.approx([0.1, 0.3, 0.6, 0])


def test_check_and_the_exports_handle_every_feature_or_name_it():
    for fis in samples.foreign_features():
        assert {finding.severity for finding in fistool.check(fis) if finding.kind == "matlab"} == {"note"}
        assert "flat past its ends" in exported_files(fis, "a.tex")["a.tex"]
    with pytest.raises(fistool.FormatError, match="the default 1 of 'y'.*approximate=True"):
        exported_files(samples.gap().with_variable("y", default=1), "a.m")


def test_a_gap_that_a_default_fills_is_only_a_note():
    fis = samples.gap().with_variable("y", default=1)
    fis = fis.with_rules([*fis.rules, "if x is low and x is not low then y is much"])
    (gap,) = (finding for finding in fistool.check(fis) if finding.kind == "gap")
    assert gap.severity == "note"
    assert "its default 1" in gap.message


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Term("t", "trimf", (0, 1, 2), height=0), "height in"),
        (lambda: Term("t", "constant", 1, height=0.5), "only a type-1 membership"),
        (lambda: Term("t", "discretemf", (1, 0, 0, 1)), "rising x"),
        (lambda: Term("t", "discretemf", (0, 0, 1, 2)), "degrees from 0 to 1"),
        (lambda: Variable("y", (0, 1), default="last"), "default"),
        (lambda: fistool.mamdani([Variable("x", (0, 1), default=0)]), "for outputs"),
        (lambda: fistool.mamdani(sampling=(10, "centre")), "sampling"),
    ],
)
def test_mistakes(build, message):
    with pytest.raises(ModelError, match=message):
        build()
