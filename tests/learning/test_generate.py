import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fistool
from fistool import FistoolError
from fistool.learning.generation import GRID_SHAPES
from tests.training.helpers import design_matrix, parameters, rmse, wave


def blobs():
    rng = np.random.default_rng(0)
    X = np.repeat([[0, 0], [5, 10], [10, 0]], 40, axis=0) + rng.normal(0, 0.2, (120, 2))
    return X, X @ [1, 2] + 3


@pytest.mark.parametrize(
    ("shape", "middle"),
    [("gbellmf", (2.5, 2, 5)), ("gaussmf", (2.1233045, 5)), ("trimf", (0, 5, 10)), ("trapmf", (1.5, 3.5, 6.5, 8.5))],
)
def test_grid_terms_are_matlabs(shape, middle):
    assert_allclose(fistool.generate([0, 10], [1, 2], terms=3, shape=shape).inputs[0].terms[1].params, middle)


@pytest.mark.parametrize("shape", GRID_SHAPES)
def test_every_grid_shape_trains(shape):
    X, y = wave()
    assert rmse(fistool.train(fistool.generate(X, y, terms=3, shape=shape), X, y).fis, *wave(noise=0, seed=1)) < 0.06


def test_grid_rules_vary_the_last_input_fastest():
    fis = fistool.generate(*wave(), terms=[2, 3], consequent="constant")
    assert [rule.antecedent for rule in fis.rules] == [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2), (2, 3)]
    assert [rule.consequent for rule in fis.rules] == [(number,) for number in range(1, 7)]
    assert fis.outputs[0].terms[0] == fistool.Term("out1mf1", "constant", 0)
    assert (*fis.input_names, *fis.output_names, fis.and_method) == ("input1", "input2", "output", "prod")


def test_column_names_become_variable_names():
    X, y = wave()
    fis = fistool.generate(pd.DataFrame(X, columns=["speed (m/s)", "load\nin kg"]), pd.Series(y, name="wear"))
    assert (*fis.input_names, *fis.output_names) == ("speed (m/s)", "load in kg", "wear")


@pytest.mark.parametrize("options", [{"method": "subtractive"}, {"method": "fcm"}, {"method": "fcm", "clusters": 3}])
def test_clustering_finds_three_blobs(options):
    X, y = blobs()
    fis = fistool.generate(X, y, **options)
    centres = parameters(fis.inputs).reshape(2, 3, 2)[:, :, 1].T
    assert_allclose(sorted(centres.tolist()), [[0, 0], [5, 10], [10, 0]], atol=0.2)
    assert rmse(fis, X, y) < 1e-9
    assert fis == fistool.generate(X, y, **options)


def test_subtractive_consequents_are_least_squares():
    X, y = wave()
    fis = fistool.generate(X, y, method="subtractive")
    assert_allclose(parameters(fis.outputs), np.linalg.lstsq(design_matrix(fis, X), y)[0], atol=1e-7)


def test_a_huge_grid_is_refused_with_the_count_and_the_alternative():
    with pytest.raises(FistoolError, match=r"531,441 rules.*subtractive.*fistool\.fit"):
        fistool.generate(np.eye(12), np.arange(12), terms=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 0.3}, "radius is an option of the method 'subtractive'"),
        ({"terms": [2, 3, 4]}, r"one per input \(2\)"),
        ({"terms": 2.5}, "whole number"),
        ({"shape": "sigmf"}, "gbellmf"),
        ({"method": "fcm", "clusters": 301}, "no more than the 300 rows"),
        ({"method": "subtractive", "radius": 0}, "radius"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.generate(*wave(), **options)


def test_lagged_rows():
    X, y = fistool.lagged(np.arange(10), [4, 0], horizon=3)
    assert (X.tolist(), y.tolist()) == ([[0, 4], [1, 5], [2, 6]], [7, 8, 9])
    assert fistool.lagged([1, 2, 3, 4], 3)[0].tolist() == [[1, 2, 3]]
    with pytest.raises(FistoolError, match="too short"):
        fistool.lagged([1, 2, 3], 3)


def test_fcm_on_many_rows_ends_where_a_plain_run_does():
    from skfuzzy.cluster import cmeans

    rng = np.random.default_rng(0)
    points = rng.normal(size=(6000, 2)) + 4 * rng.integers(3, size=(6000, 1))
    fis = fistool.generate(points[:, 0], points[:, 1], method="fcm", clusters=3)
    plain = cmeans(points.T, 3, 2, 1e-6, 300, init=rng.random((3, 6000)))[0]
    assert_allclose(np.sort(parameters(fis.inputs)[1::2]), np.sort(plain[:, 0]), atol=1e-3)


def test_a_target_left_among_the_inputs_is_pointed_out():
    frame = pd.DataFrame({"load": [1, 2, 3], "wear": [5, 3, 8]})
    with pytest.warns(fistool.FistoolWarning, match="the input 'wear' equals the target"):
        fistool.generate(frame, frame["wear"])


def test_samples_in_columns_are_pointed_out():
    X, y = blobs()
    with pytest.raises(FistoolError, match="transpose X"):
        fistool.generate(X.T, y)
    with pytest.raises(FistoolError, match="transpose y"):
        fistool.generate(X, y[None])


@pytest.mark.parametrize("method", ["fcm", "subtractive"])
def test_a_mamdani_system_has_an_output_term_on_each_cluster(method):
    X, y = blobs()
    fis = fistool.generate(X, y, method=method, type="mamdani")
    assert (fis.type, fis.and_method, fis.defuzz_method) == ("mamdani", "min", "centroid")
    assert fis.inputs == fistool.generate(X, y, method=method).inputs
    assert [rule.antecedent + rule.consequent for rule in fis.rules] == [(1, 1, 1), (2, 2, 2), (3, 3, 3)]
    a, b, centres = ([term.params[1] for term in variable.terms] for variable in fis.inputs + fis.outputs)
    assert_allclose(centres, np.add(a, np.multiply(2, b)) + 3)
    assert_allclose(sorted(centres), [3, 13, 28], atol=0.3)


def test_mamdani_output_widths_follow_the_inputs_formula():
    x = np.random.default_rng(0).uniform(0, 1, 50)
    fis = fistool.generate(x, 3 * x, method="fcm", clusters=2, type="mamdani")
    assert_allclose(parameters(fis.outputs), 3 * parameters(fis.inputs))


@pytest.mark.parametrize(
    ("options", "message"), [({}, "from clusters"), ({"method": "fcm", "consequent": "constant"}, "for Sugeno")]
)
def test_what_a_mamdani_system_cannot_have(options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.generate(*blobs(), type="mamdani", **options)
