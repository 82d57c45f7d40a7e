import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from fistool import FistoolError
from fistool.neurons import Madaline
from tests.neurons.patterns import CORNERS, CUBE, XOR

START = [(0.05, 0.2, 0.3), (0.1, 0.2, 0.15)]
BOOK = [(-0.734375, 1.528125, -0.990625), (1.2734375, -1.3296875, -1.0890625)]


def hidden_weights(neuron):
    return np.column_stack([neuron.weights, neuron.bias])


def xor_in_order(order):
    neuron = Madaline(2, rate=0.5, start=START)
    report = neuron.train(CORNERS[list(order)], np.take(XOR, order), trace=True)
    return hidden_weights(neuron), report


def test_rule_one_in_the_tables_order():
    weights, report = xor_in_order([0, 1, 2, 3])
    first = report.trace.iloc[0]
    assert_allclose(first[["net_1", "net_2"]], [0.55, 0.45])
    assert_allclose(first["w1_1":"b_2"], [-0.725, -0.575, -0.475, -0.625, -0.525, -0.575])
    assert_allclose(weights, [(1.3203125, -1.3390625, -1.0671875), (-1.2921875, 1.2859375, -1.0765625)])
    assert (report.converged, report.epochs) == (True, 3)


def test_five_orders_end_at_the_books_weights():
    weights, report = xor_in_order([1, 2, 3, 0])
    assert_allclose(weights, BOOK)
    assert report.epochs == 4
    orders = [order for order in itertools.permutations(range(4)) if np.allclose(xor_in_order(order)[0], BOOK)]
    assert len(orders) == 5
    assert all(order[0] != 0 for order in orders)


def test_rule_ones_output_unit_is_an_or():
    neuron = Madaline(2, hidden=5)
    assert (list(neuron.output_weights), neuron.output_bias, neuron.parameter_count) == ([0.5] * 5, 2, 15)


def test_rule_two_flips_the_nearest_unit_that_helps():
    # The nets are -0.1, -0.2 and -0.3. Unit 1 already votes for +1, and flipping unit 2 is enough.
    neuron = Madaline(1, rule=2, rate=0.5, start=[(0, -0.1), (0, -0.2), (0, -0.3)], output_start=(-1, 1, 1, 0))
    neuron.update([1], 1)
    assert_allclose(hidden_weights(neuron), [(0, -0.1), (0.6, 0.4), (0, -0.3)])
    assert_array_equal(neuron.output_weights, [-1, 1, 1])


def test_rule_two_trains_the_output_unit_when_no_flip_helps():
    # Both units are far from 0, so z = (1, -1), the net is -0.2, and the step is 0.25 * 1.2.
    neuron = Madaline(1, rule="II", rate=0.25, start=[(0, 2), (0, -2)], output_start=(0.1, 0.3, 0))
    neuron.update([1], 1)
    assert_allclose([*neuron.output_weights, neuron.output_bias], [0.4, 0, 0.3], atol=1e-15)
    assert_array_equal(neuron.bias, [2, -2])


def solved(X, t, **settings):
    neurons = [Madaline(X.shape[1], seed=seed, **settings) for seed in range(100)]
    return sum(neuron.train(X, t).converged and np.array_equal(neuron.classify(X), t) for neuron in neurons)


@pytest.mark.parametrize("rule", [1, 2])
def test_defaults_solve_xor(rule):
    assert solved(CORNERS, XOR, rule=rule) >= 95
    assert solved(CORNERS * [500, 0.01] + 1000, XOR, rule=rule) >= 95


@pytest.mark.parametrize("hidden", [3, 6])
def test_rule_two_learns_parity(hidden):
    assert solved(CUBE, CUBE.prod(axis=1), rule=2, hidden=hidden) >= 95


@given(st.integers(0, 10**6), st.sampled_from([1, 2]), st.integers(1, 4), st.sampled_from([None, 3]))
def test_the_report_is_honest_and_tracing_changes_nothing(seed, rule, hidden, patience):
    t = np.random.default_rng(seed).choice([-1, 1], len(CUBE))
    neuron, traced = (Madaline(3, hidden, rule, seed=seed) for _ in range(2))
    report = neuron.train(CUBE, t, epochs=12, patience=patience)
    table = traced.train(CUBE, t, epochs=12, patience=patience, trace=True).trace
    wrong = np.count_nonzero(neuron.classify(CUBE) != t)
    assert report.converged == (wrong == 0)
    assert report.converged or f"get {wrong} of 8 patterns wrong" in str(report)
    assert len(table) == 8 * report.epochs
    assert_array_equal(hidden_weights(traced), hidden_weights(neuron))


def test_rows_sorted_by_class_are_shuffled_and_keep_their_numbers():
    X, species = load_iris(return_X_y=True)
    neuron, t = Madaline(2), np.where(species == 1, -1, 1)
    table = neuron.train(X[:, 2:], t, epochs=30, trace=True).trace
    assert np.mean(neuron.classify(X[:, 2:]) == t) > 0.93
    assert_array_equal(table[["x1", "x2"]], X[table.pattern - 1, 2:])
    assert not table.pattern[:150].is_monotonic_increasing
    assert Madaline(2, rate=0.01).train(X[:, 2:], t, epochs=1, trace=True).trace.pattern.is_monotonic_increasing


def test_a_diverging_rate_names_one_that_does_not():
    with pytest.raises(FistoolError, match=r"diverges with a learning rate of 9: use 0\.3 or less"):
        Madaline(2, hidden=1, rate=9).train(CORNERS, XOR)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": 0}, "hidden units"),
        ({"hidden": 10**9}, "at most 10,000"),
        ({"rule": 3}, "expected 1 or 2"),
        ({"rate": -1}, "learning rate"),
        ({"start": [(1, 2)]}, "3 finite numbers, the bias last"),
        ({"start": START, "hidden": 3}, "3 rows"),
        ({"output_start": (1, 1, 1)}, "Rule II only"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(FistoolError, match=message):
        Madaline(2, **settings)


def test_targets_must_be_bipolar():
    with pytest.raises(FistoolError, match="MadalineClassifier takes any labels"):
        Madaline(2).train(CORNERS, [0, 1, 1, 0])
