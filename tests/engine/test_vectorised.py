"""`compile` on many rows, whose shapes are computed with an exp and a log of our own."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import DataError, FistoolWarning, Rule, Variable
from fistool.engine.kernel import vectorised
from fistool.model.shapes import EVERY_SHAPE
from tests.codegen import samples
from tests.codegen.targets import probes
from tests.systems import quietly, tipper

MANY = 12_001
TINY, HUGE = np.finfo(float).smallest_normal, np.finfo(float).max


@numba.njit
def exps_and_logs(x):
    found = np.empty((2, len(x)))
    for at in range(len(x)):
        found[0, at] = vectorised.exp(x[at])
        found[1, at] = vectorised.log(x[at])
    return found


def assert_near_numpy(x):
    with np.errstate(all="ignore"):
        expected = np.array([np.exp(x), np.log(x)])
    found, is_special = exps_and_logs(np.array(x, dtype=float)), ~np.isfinite(expected)
    np.testing.assert_array_equal(found[is_special], expected[is_special])
    np.testing.assert_array_max_ulp(found[~is_special], expected[~is_special], maxulp=3)


@given(st.lists(st.floats(), min_size=1), st.integers(0, 2**32))
def test_exp_and_log_are_within_three_units_in_the_last_place_for_any_double(chosen, seed):
    rng = np.random.default_rng(seed)
    any_bits, subnormal = np.frombuffer(rng.bytes(80_000)), rng.integers(2**52, size=1000).view(float)
    near_one = 1 + rng.normal(size=5000) * 10 ** rng.uniform(-16, 0, 5000)
    assert_near_numpy(np.concatenate([chosen, any_bits, subnormal, near_one, rng.uniform(-760, 760, 10_000)]))


def test_exp_and_log_at_their_edges():
    edges = np.array([0, 5e-324, TINY, 0.5**0.5, 1, 2**0.5, np.log(HUGE), -np.log(TINY), 745.1332191019412, np.inf])
    around = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf), [np.nan]])
    assert_near_numpy(np.concatenate([around, -around]))
    np.testing.assert_equal(exps_and_logs(np.array([0.0, -np.inf, 1.0]))[[0, 0, 1], [0, 1, 2]], [1, 0, 0])


def terms_of(name):
    usual = (*samples.every_feature()[0].inputs[0].terms, *samples.foreign_features()[0].inputs[0].terms)
    unusual = {
        "gbellmf": [(1, 0, 1), (-0.5, -1.5, 2), (0.1, 200, 0)],
        "trimf": [(1, 1, 2), (0, 1, 1), (1, 1, 1)],
        "trapmf": [(1, 1, 2, 2), (0, 2, 1, 3)],
        "smf": [(2, 1)],
        "dsigposmf": [(3, 0, 2, 2)],
    }
    return [term.params for term in usual if term.shape == name] + unusual.get(name, [])


@pytest.mark.parametrize("name", EVERY_SHAPE)
def test_each_shape_gives_the_degrees_that_evaluate_uses(name):
    params = np.array(terms_of(name), dtype=float)
    x = np.concatenate([np.linspace(-2, 5, 1001), params.ravel(), [-1e9, -300, 300, 1e9]])
    rows, found = np.arange(len(params)), np.empty((len(params), len(x)))
    vectorised.shape_loop(name)(found, rows, x[None], 0 * rows, params.T.copy())
    with np.errstate(all="ignore"):
        expected = [EVERY_SHAPE[name].degrees(x, *own) for own in params]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)


def clustered():
    inputs = [Variable(name, (0, 1), [("a", "gaussmf", (0.3, 0.2)), ("b", "gaussmf", (0.2, 0.9))]) for name in "uv"]
    y = Variable("y", (0, 5), [("a", "linear", (1, 2, 0)), ("b", "linear", (-1, 1, 3))])
    return fistool.sugeno(inputs, [y], [Rule((1, 2), 1), Rule((2, 1), 2, 0.5)])


@pytest.mark.parametrize(
    "fis", [clustered(), tipper(), samples.every_feature(slice(3))[-4], samples.foreign_features()[2]]
)
def test_many_rows_agree_with_evaluate(fis):
    rows = probes(fis, MANY // 2)
    found = quietly(fistool.compile(fis), *rows.T)
    np.testing.assert_allclose(np.atleast_2d(found).T, quietly(fistool.evaluate, fis, rows), atol=1e-12)


def test_many_rows_warn_and_raise_as_a_few_do():
    x = np.concatenate([np.ones(MANY), [5, 11, np.nan]])
    with pytest.warns(FistoolWarning) as caught:
        np.testing.assert_equal(fistool.compile(samples.gap())(x)[-4:], [2, 10, 9, np.nan])
    assert [str(each.message)[:18] for each in caught] == ["at the inputs [5],", "at the inputs [11]"]
    with pytest.raises(DataError, match=r"^'x' is 11"):
        fistool.compile(samples.gap(), out_of_range="error")(x)
    assert fistool.compile(samples.gap(), out_of_range="clip", no_rule=-1)(x)[-3:-1].tolist() == [-1, 8]
