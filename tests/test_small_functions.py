"""The toolbox's functions that work without a system, and the surface as numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fistool
from fistool import DataError, FistoolError, ModelError, Term

ROWS = np.random.default_rng(1).normal(size=(60, 2)) + np.repeat([[0, 0], [8, 0], [0, 8]], 20, axis=0)


def test_membership_needs_no_system(tipper):
    term = Term("mid", "trimf", [2, 4, 8])
    calls = [(term, [3, 7]), (tipper, term, [3, 7])]
    assert [fistool.membership(*each).tolist() for each in calls] == [[0.5, 0.25]] * 2
    assert fistool.membership(term, x=3) == fistool.membership(term=term, x=3) == 0.5
    assert fistool.membership(Term("a", "trimf", [2, 4, 8], lower_scale=0.5), 4, lower=True) == 0.5
    with pytest.raises(ModelError, match="did you mean 'trimf'.*give its system first"):
        fistool.membership(Term("a", "trimff", [1, 2, 3]), 1)


@pytest.mark.parametrize(
    ("method", "expected"), [("centroid", -6.75 / 3.5), ("bisector", -2), ("mom", -2.5), ("som", -2), ("lom", -3)]
)
def test_defuzzify(method, expected):
    degrees = np.array([0.25, 1, 1, 0.75, 0.5, 0])
    x = np.array([-4, -3, -2, -1, 0, 1])
    assert fistool.defuzzify(x, degrees, method) == pytest.approx(expected)
    assert fistool.defuzzify(x[:, None], degrees.tolist(), method) == pytest.approx(expected)
    assert degrees[0] == 0.25


@pytest.mark.parametrize("degrees", [[0, 0], [1], [1, np.nan], [-1, 1]])
def test_defuzzify_refuses_what_is_no_set(degrees):
    with pytest.raises(DataError, match="expected"):
        fistool.defuzzify([1, 2], degrees)


@pytest.mark.parametrize(("exponent", "unit"), [(2, 1), (3, 1), (2, 1e-4)])
def test_fcm_ends_where_its_two_equations_hold(exponent, unit):
    centres, memberships = fistool.fcm(pd.DataFrame(ROWS * unit), clusters=3, exponent=exponent)
    nearness = cdist(ROWS * unit, centres) ** (-2 / (exponent - 1))
    np.testing.assert_allclose(memberships, nearness / nearness.sum(axis=1, keepdims=True), atol=1e-7)
    weights = memberships.T**exponent
    np.testing.assert_allclose(centres / unit, weights @ ROWS / weights.sum(axis=1, keepdims=True), atol=1e-6)
    assert sorted((centres / unit / 8).round().tolist()) == [[0, 0], [0, 1], [1, 0]]


def test_fcm_stops_as_it_is_told():
    assert len(fistool.fcm(ROWS)[0]) == 3
    early = fistool.fcm(ROWS, 3, min_improvement=1e9)[0]
    np.testing.assert_array_equal(early, fistool.fcm(ROWS, 3, iterations=2)[0])
    np.testing.assert_allclose(fistool.fcm(ROWS, 3, min_improvement=1e-5)[0], fistool.fcm(ROWS, 3)[0], atol=1e-3)


def test_subclust_by_hand():
    centres, sigmas = fistool.subclust([0, 1, 2, 19, 20], 0.5)
    assert (centres[0], len(centres), sigmas) == (1, 2, pytest.approx([10 / 8**0.5]))
    centres, sigmas = fistool.subclust([0, 1, 2, 19, 20], 0.5, scale=[[0], [200]])
    assert (len(centres), sigmas) == (1, pytest.approx([100 / 8**0.5]))


def test_subclust_gives_matlabs_clusters(shared):
    folder = shared / "matlab/results/fcm_start_hybrid"
    centres, sigmas = fistool.subclust(np.loadtxt(folder / "dataMatrixGenerated.dat"))
    for at, variable in enumerate(fistool.read(folder / "FISSUB.fis").inputs):
        expected = [(sigmas[at], centre) for centre in centres[:, at]]
        np.testing.assert_allclose([term.params for term in variable.terms], expected, atol=1e-8)


@pytest.mark.parametrize("function", [fistool.fcm, fistool.subclust])
def test_clustering_refuses_bad_rows(function):
    with pytest.raises(DataError, match="row 2, column 1: expected a finite number"):
        function([[1, 2], [np.nan, 3]])
    with pytest.raises(FistoolError, match="expected"):
        function(ROWS, 0)


def test_surface_grid_is_laid_out_as_gensurfs(tipper):
    X, Y, Z = fistool.surface_grid(tipper)
    assert Z.shape == (15, 15)
    assert (X[0, -1], Y[0, -1]) == (10, 0)
    np.testing.assert_allclose(Z.ravel(), fistool.predict(tipper, np.column_stack([X.ravel(), Y.ravel()])))
    x, z = fistool.surface_grid(tipper, at={"service": 2}, points=11)
    assert (x[1], z[1]) == (1, pytest.approx(7.0169, abs=5e-5))  # as in MathWorks' manual


@pytest.mark.parametrize(("name", "hint"), [("defuzz", "defuzzify"), ("trimf", "membership"), ("newfis", "read")])
def test_matlabs_names_lead_to_ours(name, hint):
    with pytest.raises(AttributeError, match=f"fistool.{hint}"):
        getattr(fistool, name)


def test_membership_names_the_argument_that_is_no_term():
    with pytest.raises(fistool.ModelError, match="expected a Term.*found 'trimf'"):
        fistool.membership("trimf", [1, 2])
