import itertools
import json

import numpy as np
import pytest
from hypothesis import given

import fistool
from fistool import Rule, Variable
from tests import strategies
from tests.systems import corpus, quietly, random_rows


def found(fis, kind):
    return [finding for finding in fistool.check(fis) if finding.kind == kind]


def grid(inputs=2):
    terms = [(f"t{k}", "trimf", (k - 1.0, k, k + 1.0)) for k in (1, 2, 3)]
    variables = [Variable(f"x{at}", (1, 3), terms) for at in range(inputs)]
    rules = [Rule(cell, cell[0]) for cell in itertools.product((1, 2, 3), repeat=inputs)]
    return fistool.mamdani(variables, [Variable("y", (0, 4), terms)], rules)


def test_a_sound_system_has_only_notes(tipper):
    assert {finding.severity for fis in (tipper, grid(), grid(7)) for finding in fistool.check(fis)} == {"note"}


@pytest.mark.parametrize(("inputs", "removed"), [*((2, at) for at in range(9)), (8, 4000)])
def test_one_deleted_rule_is_a_gap_with_an_example(inputs, removed):
    full = grid(inputs)
    (gap,) = found(full.with_rules(full.rules[:removed] + full.rules[removed + 1 :]), "gap")
    assert gap.example == full.rules[removed].antecedent


def test_a_narrow_gap_between_or_rules():
    terms = [("low", "trapmf", (0, 0, 1, 3.1415)), ("high", "trapmf", (3.1416, 5, 10, 10))]
    inputs = [Variable(name, (0, 10), terms) for name in "abcd"]
    fis = fistool.mamdani(inputs, [inputs[0]], [Rule((k,) * 4, k, 1, "or") for k in (1, 2)])
    (gap,) = found(fis, "gap")
    assert all(3.1415 <= value <= 3.1416 for value in gap.example)


@given(strategies.systems())
def test_gaps_are_real_and_wide_ones_are_found(fis):
    examples = [finding.example for finding in found(fis, "gap") if finding.example]
    assert all(fistool.diagnose(fis, [example]).no_rule for example in examples)
    assert examples or fistool.diagnose(fis, random_rows(fis, 100)).no_rule.mean() < 0.05


def test_rules_that_do_nothing_or_disagree(tipper):
    extra = [Rule((2, 0), 2, 1, "or"), Rule((2, 0), 3), Rule((1, 1), 1, 0), Rule((1, 2), 0), Rule((3, 1), 1)]
    fis = tipper.with_rules([*tipper.rules, *extra]).with_term("food", "rancid", params=(-4, -3, -2, -1))
    assert [finding.rules for finding in found(fis, "duplicate-rule")] == [(2, 4)]
    assert [finding.rules for finding in found(fis, "conflicting-rules")] == [(2, 4, 5)]
    assert [finding.rules for finding in found(fis, "dead-rule")] == [(6,), (6, 8), (7,)]


def test_unused_terms_and_inputs(tipper):
    fis = tipper.with_rules("service~=good => tip=cheap\nservice==good => tip=average")
    assert "'food'" in found(fis, "unused-input")[0].message
    assert ["'poor', 'excellent'" in each.message for each in found(fis, "unused-term")] == [True, False]


def test_a_zero_width_output_term_that_misses_the_samples(tipper):
    (finding,) = found(tipper.with_term("tip", "average", params=(15.1, 15.1, 15.1)), "missed-samples")
    assert finding.rules == (2,)


def test_reach_says_why_the_output_stops_short():
    (finding,) = found(grid(), "output-reach")
    np.testing.assert_allclose(finding.interval, (1, 3), atol=1e-9)  # the outer triangles' centroids
    assert "centroid" in finding.message


@pytest.mark.parametrize(
    ("edit", "kind", "words"),
    [
        (lambda fis: fis.with_rules([]), "cannot-evaluate", "no rules"),
        (lambda fis: fis.with_rules(Rule((1.2, 0), 1)), "matlab", "hedges"),
        (lambda fis: fis.with_rules(Rule((0, 0), 1)), "matlab", "no input is used"),
        (lambda fis: fis.replace(and_method="einstein_product"), "matlab", "Octave"),
        (lambda fis: fis.with_term(1, 1, name="a,b"), "matlab", "'a,b'"),
        (lambda fis: fis.with_term(2, 1, params=(0, 2, 1, 3)), "matlab", "b > c"),
        (lambda fis: fis.with_term(1, 1, shape="dsigmf", params=(5, 7, 5, 1)), "unsettled", "dsigmf"),
        (lambda fis: fis.with_variable(3, range=(-5, 30)).replace(defuzz_method="som"), "unsettled", "absolute"),
    ],
)
def test_matlab_findings(tipper, edit, kind, words):
    assert words in found(edit(tipper), kind)[0].message


def test_command_status_suits_ci(cli, tipper, tipper_file):
    broken, holed = tipper_file.with_name("broken.fis"), tipper_file.with_name("holed.fis")
    broken.write_text("[System]\nName=\n")
    fistool.write(grid().with_rules(grid().rules[1:]), holed)
    assert cli("check", tipper_file).exit_code == 0
    assert cli("check", holed, tipper_file).exit_code == 1
    assert "x0=1, x1=1" in cli("check", holed).stdout
    assert cli("check", holed, "--fail-on", "error").exit_code == 0
    result = cli("check", broken, "absent.fis", holed, "--json", "--fail-on", "error")
    assert result.exit_code == 1
    assert [entry["findings"][0]["kind"] for entry in json.loads(result.stdout)] == ["unreadable", "unreadable", "gap"]


def test_examples_from_real_files_fire_nothing(shared):
    systems = [quietly(fistool.read, path) for path in corpus("evaluates", "type2", "loads")[::8]]
    examples = [(fis, gap.example) for fis in systems for gap in found(fis, "gap")]
    assert examples
    assert all(fistool.diagnose(fis, [example]).no_rule for fis, example in examples)


def test_of_duplicates_with_different_weights_the_heaviest_is_named(tipper):
    fis = tipper.with_rules([Rule((1, 1), 1, 0.2, "or"), *tipper.rules])
    (finding,) = (each for each in fistool.check(fis) if each.kind == "duplicate-rule")
    assert "only the heaviest, rule 2, has an effect" in finding.message


def test_an_output_name_that_matlab_cuts_is_noted(tipper):
    assert any("'FileName'" in each.message for each in fistool.check(tipper.with_variable("tip", name="FileName")))
