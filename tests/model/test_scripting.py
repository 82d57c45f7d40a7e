import pickle

import numpy as np
import pytest

import fistool
from fistool import FistoolError, ModelError, Rule, Term, Variable
from fistool.model import Clause
from fistool.model.shapes import PARTITION_SHAPES

SPEED = Variable.partition("speed", (0, 120), ["slow", "fair", "fast"])
BRAKE = Variable.partition("brake", (0, 1), 2)


def test_a_system_grows_from_nothing():
    matrix = [[1, 1, 1, 1], [-3.05, 2, 0.5, 2]]
    fis = fistool.mamdani().with_output(BRAKE).with_input(SPEED).with_rules(matrix)
    assert fis == fistool.mamdani([SPEED], [BRAKE], [Rule(1, 1), Rule(-3.05, 2, 0.5, "or")])
    assert fis.rule_matrix().tolist() == matrix
    assert fis.with_rules(fis.rule_matrix()) == fis
    assert fistool.mamdani().rule_matrix().shape == (0, 2)
    wider = fis.with_input(SPEED).with_output(BRAKE)
    assert wider.rule_matrix()[1].tolist() == [-3.05, 0, 2, 0, 0.5, 2]


def test_a_new_input_has_no_weight_in_linear_terms():
    fis = fistool.sugeno([SPEED], [Variable("y", (0, 1), [("line", "linear", (2, 3))])], [Rule(1, 1)])
    assert fis.with_input(BRAKE).outputs[0].terms[0].params == (2, 0, 3)


def test_a_type2_variable_makes_an_empty_system_type2():
    assert fistool.sugeno().with_input(Variable("x", (0, 1), [Term("a", "trimf", (0, 1, 2), 1)])).is_type2


def test_an_unfinished_system_says_what_it_lacks():
    with pytest.raises(ModelError, match="at least one output.*with_output"):
        fistool.dumps(fistool.mamdani([SPEED]))
    assert [finding.kind for finding in fistool.check(fistool.sugeno())] == ["cannot-evaluate"]
    assert "0 inputs, 0 outputs and 0 rules" in str(fistool.sugeno())


def test_partition_places_and_names_terms():
    assert [term.params for term in SPEED.terms] == [(-60, 0, 60), (0, 60, 120), (60, 120, 180)]
    five = Variable.partition("y", (0, 8), 5, shape="constant")
    assert [term.name for term in five.terms] == ["very_low", "low", "medium", "high", "very_high"]
    assert [term.params for term in five.terms] == [(0,), (2,), (4,), (6,), (8,)]
    for count in range(1, 12):
        assert len({term.name for term in Variable.partition("x", (0, 1), count).terms}) == count


@pytest.mark.parametrize("shape", PARTITION_SHAPES[:-1])
def test_neighbours_cross_at_one_half(shape):
    variable = Variable.partition("x", (-2, 2), 3, shape)
    degrees = [fistool.membership(fistool.mamdani([variable]), term, [-1, 1]) for term in variable.terms]
    assert np.array(degrees) == pytest.approx(np.array([[0.5, 0], [0.5, 0.5], [0, 0.5]]), abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Variable.partition("x", (1, 1), 3), "no width"),
        (lambda: Variable.partition("x", (0, 1), 0), "whole number from 1"),
        (lambda: Variable.partition("x", (0, 1), "abc"), "list of names or a count"),
        (lambda: Variable.partition("x", (0, 1), 2, "smf"), "expected one of 'trimf'"),
        (lambda: fistool.mamdani().with_input("x"), "expected a Variable"),
        (lambda: fistool.mamdani([SPEED], [BRAKE], [Rule([Clause(0, power=1.55)], 1)]), "in tenths"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(FistoolError, match=message):
        call()


def test_public_functions_can_go_to_other_processes():
    assert pickle.loads(pickle.dumps(fistool.read)) is fistool.read


@pytest.mark.parametrize(("name", "ours"), [("readfis", "read"), ("writeFIS", "write"), ("evalfis", "evaluate")])
def test_matlabs_names_lead_to_ours(name, ours):
    with pytest.raises(AttributeError, match=rf"use fistool\.{ours}\("):
        getattr(fistool, name)


def test_print_rounds_and_files_do_not():
    fis = fistool.mamdani([Variable("x", (1e6 + 0.1, 1e6 + 0.2), [("a", "gaussmf", (1 / 3, 123456.7))])], [BRAKE])
    fis = fis.with_rules([Rule(1, 1, 2 / 3)])
    for text in ("[1000000.1 1000000.2]", "gaussmf [0.33333 123457]", "(0.66667)"):
        assert text in str(fis)
    assert fistool.loads(fistool.dumps(fis)) == fis


def test_user_functions_count_in_equality():
    fis = fistool.mamdani(and_method="mine", functions={"mine": None})
    assert fis.with_functions(mine=np.minimum) == fis.with_functions(mine=np.minimum)
    assert fis != fis.with_functions(mine=np.minimum) != fis.with_functions(mine=np.multiply)
    assert fis.replace(and_method="min") == fistool.mamdani()
