"""Changes by hand, without the page."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import FistoolError, Rule, Term, Variable
from fistool.designer import edits, examples, geometry, rules
from fistool.designer.rules import read_rules
from fistool.designer.state import State
from fistool.designer.web.widgets import number, numbers
from fistool.model.shapes import SHAPES
from tests import strategies, systems
from tests.codegen.samples import foreign_features
from tests.designer.samples import replayed

SHOULDERS = [Term("cold", "trapmf", (-5, 0, 2, 4)), Term("hot", "trapmf", (6, 8, 10, 15))]


def with_terms(tipper, terms):
    return tipper.with_rules([]).with_variable(1, terms=terms)


def degrees(fis, at, x):
    return fistool.membership(fis, fis.inputs[0].terms[at], x)


@pytest.mark.parametrize(
    ("text", "count", "expected"),
    [
        ("[1 2.5 -3e1]", 3, [1, 2.5, -30]),
        ("1, 2.5,  −30", None, [1, 2.5, -30]),
        ("[0,100]", 2, [0, 100]),
        ("0;7,5", 2, [0, 7.5]),
        ("2,5", 1, [2.5]),
        ("0,125", 1, [0.125]),
        ("-1,0,1.5", 3, [-1, 0, 1.5]),
    ],
)
def test_typed_numbers(text, count, expected):
    assert numbers(text, count) == expected


@pytest.mark.parametrize(("text", "count"), [("0 7,5", 3), ("0,5", None), ("1,000", 1), ("0 1,000", 2), ("nan", 1)])
def test_numbers_that_are_unclear_are_refused(text, count):
    with pytest.raises(FistoolError):
        numbers(text, count)
    with pytest.raises(FistoolError, match="expected one number"):
        number("1 2")


def test_every_mistaken_rule_is_reported_on_its_line(tipper):
    draft = read_rules(tipper, "if service is good then tip is cheap\n\nif fod is rancid then tip is cheap\nif food")
    assert list(draft.mistakes) == [3, 4]
    assert draft.mistakes[3].startswith("no input is called 'fod' (did you mean 'food'?)")
    assert list(read_rules(fistool.to_sugeno(tipper), "\nif food is rancid then tip is not cheap").mistakes) == [2]


def test_typed_rules_follow_a_renaming_and_join_the_system_once_it_fits(state):
    state = state.typed(0, "if service is poor then tip is cheap\nif food is fine then tip is average")
    for variable, term, name in (1, 1, "slow"), (2, 2, "fine"):
        assert len(state.system.rules) == 3
        state = state.edited("name", 0, lambda _: edits.Edit("with_term", variable, term, name=name))  # noqa: B023
    expected = ["if service is slow then tip is cheap", "if food is fine then tip is average"]
    assert (state.system.rule_texts(), state.drafts) == (expected, {})


def test_removing_a_term_never_widens_a_rule_and_says_what_it_did(tipper):
    assert edits.remove_term(tipper, 0, 1).apply(tipper).rule_texts() == tipper.rule_texts()[::2]
    assert edits.remove_term(tipper, 2, 0).apply(tipper).rule_texts() == tipper.rule_texts()[1:]
    edit = edits.remove_term(tipper, 0, 0)
    assert edit.apply(tipper).rules[0] == Rule((0, 1), 1, 1, "or")
    assert edit.remark == "'poor' was taken out of 1 rule, now rule 1."
    assert edits.remove_variable(tipper, 0).remark == (
        "1 rule that needed 'service' went with it. 'service' was taken out of 2 rules, now rules 1, 2."
    )


def test_no_edit_leaves_a_sugeno_output_without_a_term(tipper):
    fis = fistool.to_sugeno(tipper)
    fis = edits.add_variable(fis, is_input=False).apply(fis)
    assert fistool.evaluate(fis, [5, 5])[1] == pytest.approx(0.5)
    with pytest.raises(FistoolError, match="'medium' is concluded by rules 1, 2, 3"):
        edits.remove_term(fis, 3, 1)
    sloped = fis.with_term("tip", 1, shape="linear", params=(2, 0, 0))
    assert "1 linear term lost the part in 'service'" in edits.remove_variable(sloped, 0).remark
    assert edits.reshape_term(sloped, 2, 0, "constant").apply(sloped).outputs[0].terms[0].params == (10,)


def test_compound_conditions_follow_an_edit_or_go_whole(state, tipper_file):
    text = "if (service is good or service is excellent) and food is rancid then tip is cheap"
    state = state.typed(0, text).edited("", 0, partial(edits.remove_term, position=0, at=0))
    assert state.system.rule_texts() == [text]
    assert replayed(state, tipper_file.parent) == state.system
    state = state.edited("", 0, partial(edits.remove_term, position=0, at=0))
    assert (state.system.rules, state.remark) == ((), "1 rule that needed 'good' went with it.")


@pytest.mark.parametrize("fis", foreign_features(), ids=lambda fis: fis.name)
def test_what_other_programs_have_survives_edits(fis):
    fis = fis.systems[0]
    assert read_rules(fis, "\n".join(fis.rule_texts())).apply(fis) == fis
    for position, variable in enumerate(fis.inputs + fis.outputs):
        larger = edits.add_term(fis, position).apply(fis)
        assert edits.remove_term(larger, position, len(variable.terms)).apply(larger) == fis
        spread = edits.variable_at(edits.spread_terms(fis, position).apply(fis), position)
        assert replace(spread, terms=variable.terms) == variable
        assert [(t.shape, t.height) for t in spread.terms] == [(t.shape, t.height) for t in variable.terms]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_term_keeps_its_place_in_any_shape(tipper, shape):
    fis = edits.reshape_term(tipper, 2, 1, shape).apply(tipper)
    assert fistool.membership(fis, fis.outputs[0].terms[1], 15) >= 0.75
    assert fistool.membership(fis, fis.outputs[0].terms[1], [5, 25]).min() < 0.05


@pytest.mark.parametrize("shape", [name for name, shape in SHAPES.items() if shape.grid or name == "sigmf"])
def test_a_shoulder_keeps_its_side(tipper, shape):
    fis = with_terms(tipper, SHOULDERS)
    for at, x in enumerate([[0, 3, 10], [10, 7, 0]]):
        np.testing.assert_allclose(
            degrees(edits.reshape_term(fis, 0, at, shape).apply(fis), at, x), [1, 0.5, 0], atol=0.06
        )


def test_spreading_keeps_the_order_along_the_range_and_the_shoulders(tipper):
    fis = with_terms(tipper, [("hot", "smf", (7, 9)), ("cold", "sigmf", (-4, 1)), ("mild", "trimf", (1, 2, 3))])
    fis = edits.spread_terms(fis, 0).apply(fis)
    found = [degrees(fis, at, [0, 2.5, 5, 7.5, 10]) for at in (1, 2, 0)]
    np.testing.assert_allclose(found, [[1, 0.5, 0, 0, 0], [0, 0.5, 1, 0.5, 0], [0, 0, 0, 0.5, 1]], atol=0.13)
    bare = with_terms(tipper, [])
    assert edits.spread_terms(bare, 0).apply(bare) == bare


@pytest.mark.parametrize("shape", SHAPES)
def test_a_handle_comes_to_where_it_is_dragged(shape):
    term = Term("t", shape, geometry.placed(shape, 5, 2))
    assert len(geometry.handles(term)) == len(term.params)
    for at, handle in enumerate(geometry.handles(term)):
        moved = replace(term, params=geometry.dragged(term, handle.parameter, 0.1, 0.001))
        assert geometry.handles(moved)[at].x == pytest.approx(handle.x + 0.1, abs=0.001)
        for far in -100, 100:  # and however far, the term stays valid
            replace(term, params=geometry.dragged(term, handle.parameter, far, 0.001))
    shifted = replace(term, params=geometry.dragged(term, None, 0.3, 0.1))
    assert [each.x - 0.3 for each in geometry.handles(shifted)] == pytest.approx([h.x for h in geometry.handles(term)])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("consequent", ["mamdani", "linear"])
def test_scaling_with_the_range_is_a_change_of_units(tipper, shape, consequent):
    fis = edits.reshape_term(tipper, 0, 1, shape).apply(tipper)
    if consequent == "linear":
        fis = fistool.to_sugeno(fis).with_term("tip", 2, shape="linear", params=(2, -1, 3))
    rows, scaled = systems.random_rows(fis, 9), edits.rescale(fis, 0, (32, 50)).apply(fis)
    scaled = edits.rescale(scaled, 2, (1, 4)).apply(scaled)
    found = fistool.predict(scaled, rows * [1.8, 1] + [32, 0])
    np.testing.assert_allclose(found, 1 + fistool.predict(fis, rows) / 10, atol=1e-9)


@given(strategies.systems(), st.booleans())
def test_a_new_variable_changes_no_answer_and_can_be_taken_back(fis, is_input):
    edit = edits.add_variable(fis, is_input)
    larger, rows = edit.apply(fis), systems.random_rows(fis, 5)
    assert eval(f"fis.{edit.call}", {"fis": fis, "Rule": Rule, "Term": Term, "Variable": Variable}) == larger
    answers = fistool.evaluate(larger, np.c_[rows, np.full((5, int(is_input)), 0.5)], no_rule="nan")
    np.testing.assert_allclose(answers[:, : len(fis.outputs)], fistool.evaluate(fis, rows, no_rule="nan"), atol=1e-9)
    position = len(fis.inputs) + (0 if is_input else len(fis.outputs))
    assert edits.remove_variable(larger, position).apply(larger).rules == tuple(
        rule for rule in fis.rules if is_input or any(rule.conclusions) or fis.type == "mamdani"
    )


def test_a_cell_of_the_table_changes_only_its_rule():
    full = examples.controller()
    fis = full.with_rules([full.rules[0].replace(weight=0.5), full.rules[8], "if error is PB then command is PB"])
    assert rules.cells(fis) == {(0, 0): [0], (1, 1): [1], None: [2]}
    for cell, term in ((0, 0), 3), ((0, 1), 6), ((1, 1), None):
        fis = rules.set_cell(fis, cell, 0, term).apply(fis)
    assert fis.rules == (Rule((1, 1), 4, 0.5), Rule((1, 2), 7), Rule((7, 0), 7))


def test_a_member_is_edited_inside_its_tree(tmp_path):
    state = State().example("cascade").edited("", 1, lambda _: edits.Edit("with_variable", 1, name="lag"))
    state = state.edited("", 1, partial(edits.add_variable, is_input=True))
    assert state.system.input_names == ("offset", "drift", "acceleration", "input3")
    assert replayed(state, tmp_path) == state.system


def test_type2_is_offered_only_what_evaluates(tipper):
    assert edits.methods(fistool.to_type2(tipper))["defuzz_method"][1] == ["centroid"]
    assert edits.methods(fistool.to_type2(fistool.to_sugeno(tipper)))["defuzz_method"][1] == ["wtaver"]


def test_a_users_own_shape_can_be_replaced(tipper):
    own = tipper.replace(functions={"mine": None}).with_term(1, 1, shape="mine")
    edit = edits.reshape_term(own, 0, 0, "trimf")
    assert (edit.apply(own).inputs[0].terms[0].params, "in the middle" in edit.remark) == ((2.5, 5, 7.5), True)
