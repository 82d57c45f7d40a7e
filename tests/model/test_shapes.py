import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool import Term
from fistool.model.operators import OPERATORS
from fistool.model.shapes import EVERY_SHAPE, SHAPES, on_arrays
from tests import reference, strategies, systems

X = np.arange(-96, 97) / 16
ANY_SYSTEM = systems.tipper()


def test_the_table_has_matlabs_thirteen_shapes():
    assert len(SHAPES) == 13
    assert {*EVERY_SHAPE, "discretemf"} == set(reference.SHAPES)


@settings(max_examples=400)
@given(strategies.shaped_terms())
def test_scikit_fuzzy_call_and_formula_both_follow_matlabs_definition(term):
    shape = SHAPES[term.shape]
    expected = [reference.SHAPES[term.shape](x, *term.params) for x in X.tolist()]
    with np.errstate(all="ignore"):
        by_formula = on_arrays(shape.formula, ("x", *shape.params))(X, *np.array(term.params))
    np.testing.assert_allclose(fistool.membership(ANY_SYSTEM, term, X), expected, atol=1e-14)
    np.testing.assert_allclose(by_formula, expected, atol=1e-14)
    if shape.bounded:
        assert not np.any(expected, where=(term.params[0] > X) | (term.params[-1] < X))


@pytest.mark.parametrize(
    ("shape", "params", "x", "expected"),
    [
        ("trimf", (0, 0, 2), [-0.1, 0, 1], [0, 1, 0.5]),
        ("trimf", (0, 2, 2), [1, 2, 2.1], [0.5, 1, 0]),
        ("trimf", (1, 1, 1), [0.9, 1, 1.1], [0, 1, 0]),
        ("trapmf", (0, 0, 1, 1), [-0.1, 0, 1, 1.1], [0, 1, 1, 0]),
        ("trapmf", (0, 4, 2, 6), [3], [0.75]),
        ("gaussmf", (-2, 1), [3], [np.exp(-0.5)]),
        ("gauss2mf", (1, 1, 1, -1), [0], [np.exp(-1)]),
        ("gbellmf", (2, 0, 1), [1, 5], [0.5, 0.5]),
        ("gbellmf", (-2, -1, 1), [1, 5], [0, 0.8]),
        ("sigmf", (np.log(3), 1), [2, -1e6], [0.75, 0]),
        ("dsigmf", (np.log(3), 2, np.log(3), 0), [1], [0.5]),
        ("smf", (1, 1), [0.9, 1], [0, 1]),
        ("zmf", (3, 1), [2, 2.1], [1, 0]),
        ("pimf", (0, 0, 2, 2), [0, 2], [1, 1]),
        ("linsmf", (1, 1), [0.9, 1], [0, 1]),
        ("linzmf", (1, 1), [0.9, 1], [1, 0]),
        ("trapmf", (0, 1, 2, 3), [np.nan, np.inf], [np.nan, 0]),
    ],
)
def test_edge_cases(shape, params, x, expected):
    np.testing.assert_allclose(fistool.membership(ANY_SYSTEM, Term("t", shape, params), x), expected)


@given(st.sampled_from(sorted(OPERATORS)))
def test_operators_follow_their_textbook_definitions(name):
    a, b = (grid.ravel() for grid in np.meshgrid(*[[0, 0.125, 0.5, 0.7, 1]] * 2))
    expected = list(map(reference.OPERATORS[name], a, b))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(OPERATORS[name].combine(a, b), expected, atol=1e-15)
        np.testing.assert_allclose(on_arrays(OPERATORS[name].formula, ("a", "b"))(a, b), expected, atol=1e-15)
