import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fistool
from fistool import DataError, FistoolError
from fistool.neurons import Adaline
from tests.neurons.patterns import AND, CORNERS, plane

CLASSROOM = [
    (0.1, 0.1, 0.1),
    (-0.01, 0.21, -0.01),
    (0.111, 0.089, -0.131),
    (0.1779, 0.1559, -0.1979),
    (0.26431, 0.24231, -0.11149),
    (0.173259, 0.333361, -0.202541),
    (0.269015, 0.237605, -0.298297),
    (0.288523, 0.257113, -0.317805),
]


def all_weights(neuron):
    return [*neuron.weights, neuron.bias]


def test_classroom_table():
    neuron = Adaline(2, rate=0.1)
    table = neuron.train(CORNERS, AND, tolerance=0.05, stop="last-pattern", trace=True).trace
    assert_allclose(table[["w1", "w2", "b"]], CLASSROOM, atol=5e-7)
    assert_allclose(table[["dw1", "dw2", "db"]], np.diff([(0, 0, 0), *CLASSROOM], axis=0), atol=1e-6)
    assert_allclose(table.net[:4], [0, 0.1, 0.21, -0.331])
    assert_allclose(table.error[:4], [1, -1.1, -1.21, -0.669])
    assert (list(table.epoch), list(table.pattern)) == ([1] * 4 + [2] * 4, [1, 2, 3, 4] * 2)
    assert_array_equal(neuron.classify(CORNERS), AND)
    rounded = np.round(all_weights(neuron), 2)
    assert_allclose(rounded, [0.29, 0.26, -0.32])
    assert_allclose(Adaline(2, start=rounded).net(CORNERS), [0.23, -0.29, -0.35, -0.87])


@pytest.mark.parametrize(
    ("stop", "rate", "changes", "last_epoch"),
    [
        ("last-pattern", 0.1, [0.0669, 0.0195], 2),
        ("last-pattern", 0.2, [0.0544, 0.0837, 0.1255], None),
        ("any-pattern", 0.1, [0.121, 0.0958, 0.0807], None),
        ("any-pattern", 0.2, [], None),
        ("epoch", 0.1, [0.1979, 0.1199, 0.0725, 0.0438], 4),
        ("epoch", 0.2, [], 3),
    ],
)
def test_readings_of_the_tolerance(stop, rate, changes, last_epoch):
    report = Adaline(2, rate).train(CORNERS, AND, tolerance=0.05, stop=stop)
    assert_allclose(report.changes[: len(changes)], changes, atol=5e-5)
    assert (report.converged, report.epochs) == (last_epoch is not None, last_epoch or 1000)
    assert ("did not converge" in str(report)) == (last_epoch is None)


def test_a_net_of_zero_is_plus_one_and_nan_stays_nan():
    assert_array_equal(Adaline(2).classify([(1, 1), (np.nan, 1)]), [1, np.nan])


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 40))
def test_rows_and_arrays_follow_the_delta_rule(seed, inputs, rows):
    X, y = plane(rows, inputs, seed)
    w, errors = np.zeros(inputs + 1), []
    for x, t in zip(np.column_stack([X, np.ones(rows)]), y, strict=True):
        errors.append(t - w @ x)
        w += 0.02 * errors[-1] * x
    whole, online = Adaline(inputs, 0.02), Adaline(inputs, 0.02)
    report = whole.train(X, y, epochs=1)
    assert_allclose([online.update(x, t) for x, t in zip(X, y, strict=True)], errors, atol=1e-12)
    assert_allclose([all_weights(whole), all_weights(online)], [w, w], atol=1e-12)
    assert_allclose(report.losses, [np.mean(np.square(errors))])


@given(st.integers(0, 10**6), st.sampled_from([200, 4001]))
def test_automatic_rate_reaches_least_squares_in_any_units(seed, rows):
    X, y = plane(rows, 3, seed)
    best = np.sqrt(np.linalg.lstsq(np.column_stack([X, np.ones(rows)]), y)[1][0] / rows)
    odd = np.column_stack([X * [1e-6, 1, 1e5] + [0, 1e7, -3e5], X[:, 0], np.full(rows, 0.1)])
    neuron = Adaline(5)
    assert neuron.train(odd, 1e4 * y + 1e8).converged
    assert np.sqrt(np.mean(np.square((neuron.net(odd) - 1e8) / 1e4 - y))) < 1.01 * best


def test_automatic_rate_learns_an_unscaled_stream():
    X = np.random.default_rng(0).normal([1000, 0], [50, 0.01], (5000, 2))
    neuron = Adaline(2)
    for x in X:
        neuron.update(x, 0.2 * x[0] - 700 * x[1] + 5)
    assert_allclose(neuron.weights, [0.2, -700], rtol=0.01)


def test_a_column_that_varies_by_rounding_gets_no_weight():
    X, y = plane(50, 1)
    neuron = Adaline(2)
    neuron.train(np.column_stack([X, np.resize([0.3, 0.1 + 0.2], 50)]), y)
    assert neuron.weights[1] == 0


def test_trace_of_the_automatic_rate_is_in_the_datas_units():
    X, y = plane(10, 2)
    neuron = Adaline(["net", "b"])
    table = neuron.train(100 * X + 50, y, epochs=2, trace=True).trace
    assert table.columns.is_unique
    assert_allclose(table[["w1", "w2", "b"]].iloc[-1], all_weights(neuron))
    last = table.iloc[-2]
    assert table.net.iloc[-1] == pytest.approx((100 * X[-1] + 50) @ last[["w1", "w2"]] + last.b)


@given(st.integers(0, 10**6), st.floats(0.7, 1e6), st.sampled_from([1, 1e3, 1e100]))
def test_a_diverging_rate_names_one_that_works(seed, rate, scale):
    X, y = plane(30, 6, seed)
    neuron = Adaline(6, rate)
    with pytest.raises(FistoolError, match="diverges") as caught:
        neuron.train(X * scale, y)
    assert not np.any(all_weights(neuron))
    neuron.rate = float(re.search(r"use (\S+) or less", str(caught.value))[1])
    neuron.train(X * scale, y)
    assert np.mean(np.square(neuron.net(X * scale) - y)) < 1.5 * np.mean(np.square(y))


def test_divergence_is_caught_row_by_row():
    neuron = Adaline(2, 5.0)
    with pytest.raises(FistoolError, match=r"use 0\.3 or less"):
        list(map(neuron.update, np.tile(CORNERS, (5, 1)), AND * 5))
    assert np.isfinite(neuron.weights).all()


@pytest.mark.parametrize("rate", [None, 0.1])
@pytest.mark.parametrize(
    ("x", "target", "message"),
    [
        (np.array([1, np.nan]), 1.0, "'x2' is NaN in row 1"),
        (np.ones(2), np.inf, "the target is inf"),
        (np.ones(3), 1.0, "rows of 2 inputs"),
        (["a", 1], 1, "expected numbers"),
        (np.ma.masked_equal([1.0, 2.0], 2), 1.0, "NaN"),
    ],
)
def test_a_bad_row_changes_nothing(rate, x, target, message):
    neuron = Adaline(2, rate)
    neuron.train(CORNERS, AND, epochs=1)
    before = pickle.dumps(neuron)
    with pytest.raises(DataError, match=message):
        neuron.update(x, target)
    assert pickle.dumps(neuron) == before


@pytest.mark.parametrize("settings", [{"epochs": 0}, {"tolerance": -1}, {"stop": "last"}, {"epochs": 1.5}])
def test_bad_settings_are_named(settings):
    with pytest.raises(FistoolError, match=next(iter(settings))):
        Adaline(2).train(CORNERS, AND, **settings)


def test_frames_and_their_rows_are_matched_by_name():
    frame = pd.DataFrame(CORNERS, columns=["a", "b"])
    neuron = Adaline(2, 0.1)
    neuron.train(frame[:1], AND[:1], epochs=1)
    neuron.update(frame[["b", "a"]].iloc[1], AND[1])
    assert_allclose(all_weights(neuron), CLASSROOM[1])
    assert_allclose(neuron.net(frame[["b", "a"]]), CORNERS @ [-0.01, 0.21] - 0.01)


def test_a_trace_past_the_limit_is_refused():
    with pytest.raises(FistoolError, match="trace fewer rows"):
        Adaline(100).train(np.zeros((70_000, 100)), np.zeros(70_000), trace=True)


@pytest.mark.parametrize("inputs", [1, 60])
def test_the_sugeno_system_equals_the_neuron_even_far_away(inputs):
    X, y = plane(200, inputs)
    neuron = Adaline(inputs)
    neuron.train(X, y)
    fis = fistool.loads(fistool.dumps(neuron.to_fis()))
    assert len(fis.rules) == 1
    rows = np.vstack([X, X * 1e4])
    assert_allclose(fistool.predict(fis, rows, out_of_range="ignore"), neuron.net(rows), rtol=1e-9)


def test_targets_on_one_side_of_zero_cannot_be_classified_by_their_sign():
    neuron = Adaline(2)
    neuron.train(CORNERS, np.maximum(AND, 0))
    with pytest.raises(DataError, match=r"targets were 0 to 1.*train on -1 and \+1"):
        neuron.classify(CORNERS)
