import numpy as np
import pytest
from numpy.testing import assert_allclose

import fistool
from fistool import Rule, Term, Variable
from fistool.model import tree
from tests.systems import corpus, quietly, random_rows

SIDES = [("low", "trimf", (0, 0, 1)), ("high", "trimf", (0, 1, 1))]
LEVELS = [("low", "trimf", (100, 110, 120)), ("high", "trimf", (180, 190, 200))]


def test_a_rule_that_concludes_nothing_is_dropped(tipper):
    assert fistool.to_sugeno(tipper.with_rules([Rule((2, 0), 0), *tipper.rules])) == fistool.to_sugeno(tipper)


def test_rules_about_another_output_do_not_pull_this_one():
    rules = [Rule((1, 0), (1, 0)), Rule((2, 0), (2, 0)), Rule((0, 1), (0, 2)), Rule((0, 2), (0, 1))]
    inputs, outputs = [Variable(n, (0, 1), SIDES) for n in "ab"], [Variable(n, (100, 200), LEVELS) for n in "yz"]
    with pytest.warns(fistool.FistoolWarning, match="some rules say nothing of 'y', 'z'"):
        converted = fistool.to_sugeno(fistool.mamdani(inputs, outputs, rules, imp_method="prod"))
    X = np.random.default_rng(0).uniform(0, 1, (50, 2))
    assert_allclose(fistool.evaluate(converted, X), [110, 190] + [80, -80] * X, atol=2)


def test_real_systems_that_leave_outputs_out_stay_near():
    systems = [quietly(fistool.read, path) for path in corpus("evaluates")]
    partial = [fis for fis in systems if fis.type == "mamdani" and not all(all(r.consequent) for r in fis.rules)]
    if not partial:
        pytest.skip("the corpus is absent")
    for fis in partial:
        left_out = ~np.all([rule.consequent for rule in fis.rules], axis=0)
        X, spans = random_rows(fis, 2000, 1), np.array([np.ptp(each.range) for each in fis.outputs])
        before, after = (quietly(fistool.evaluate, each, X) for each in (fis, quietly(fistool.to_sugeno, fis)))
        assert np.sqrt(np.mean(((after - before) / spans) ** 2, axis=0))[left_out].max() < 0.12


def test_to_type2_and_back(tipper):
    two = fistool.to_type2(tipper)
    assert two.type_reduction == "karnikmendel"
    assert two.inputs[0].terms[0] == Term("poor", "gaussmf", (1.5, 0), 1, (0.2, 0.2))
    assert fistool.to_type2(two, lower_scale=0.8).outputs[0].terms[0] == Term("cheap", "trimf", (0, 5, 10), 0.8, 0.2)
    assert fistool.to_type2(two, lower_lag=[0.1, 0.3]).inputs[1].terms[1].lower_lag == (0.1, 0.3)
    assert fistool.to_type1(two) == tipper == fistool.to_type1(tipper)
    assert fistool.evaluate(fistool.to_type2(tipper, lower_lag=0), [2, 1]) == pytest.approx([7.016879143127])


def test_sugeno_consequents_stay_type1(tipper):
    sugeno = fistool.to_sugeno(tipper)
    assert fistool.to_type2(sugeno).outputs == sugeno.outputs


def test_a_tree_is_converted_member_by_member(tipper):
    both = tree([tipper, tipper.replace(name="twin")])
    for convert in fistool.to_sugeno, fistool.to_type2:
        assert convert(both) == tree(map(convert, both.systems))


def test_mistakes(tipper):
    with pytest.raises(fistool.ModelError, match=r"lower scale in \(0, 1\]"):
        fistool.to_type2(tipper, lower_scale=0)
    with pytest.raises(fistool.ModelError, match="type-1 first"):
        fistool.to_sugeno(fistool.to_type2(tipper))


def test_what_could_not_be_evaluated_is_not_made_type2(tipper):
    sugeno = fistool.to_sugeno(tipper)
    for fis, cause in [
        (tipper.with_term(1, 1, shape="gbellmf", params=(2, 2, 0)), "'poor'.* gbellmf is not known"),
        (tipper.replace(defuzz_method="mom"), "defuzzified by 'centroid', found 'mom'"),
        (sugeno.replace(defuzz_method="wtsum"), "defuzzified by 'wtaver', found 'wtsum'"),
        (sugeno.with_rules("if food is rancid then tip is very cheap"), "hedge on a consequent"),
    ]:
        with pytest.raises(fistool.ModelError, match=f"cannot be made type-2: .*{cause}"):
            fistool.to_type2(fis)


def test_the_command_converts_types(cli, tipper, tipper_file, tmp_path):
    cli("convert", tipper_file, tmp_path / "two.fis", "--to-type2", "--lower-lag", "0.3")
    assert fistool.read(tmp_path / "two.fis") == fistool.to_type2(tipper, lower_lag=0.3)
    assert fistool.loads(cli("convert", tmp_path / "two.fis", "-", "--to-type1").stdout) == tipper


def test_the_command_converts_a_tree(cli, tipper, tmp_path):
    both = tree([tipper, tipper.replace(name="twin")])
    fistool.write(both, tmp_path / "a.fistree")
    cli("convert", tmp_path / "a.fistree", tmp_path / "b.fistree", "--to-sugeno")
    assert fistool.read(tmp_path / "b.fistree") == fistool.to_sugeno(both)
    assert fistool.loads(cli("convert", tmp_path / "a.fistree", "-").stdout) == both


def test_the_command_says_how_far_the_result_is(cli, tmp_path):
    # The mean of maximum is 0, and the centroid of the 101 points is 33.
    x, y = (
        Variable("x", (0, 1), [("any", "trapmf", (-1, 0, 1, 2))]),
        Variable("y", (0, 100), [("t", "trimf", (0, 0, 100))]),
    )
    fistool.write(fistool.mamdani([x], [y], [Rule(1, 1)], defuzz_method="mom"), tmp_path / "a.fis")
    said = cli("convert", tmp_path / "a.fis", "-", "--to-sugeno").stderr
    assert "'y' moves by up to 33% of its range (RMS 33%)" in said
