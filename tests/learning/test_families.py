"""Each family of rule base that `fit` tries wins on the tables that it is there for."""

import pickle

import numpy as np
import pytest

import fistool
from fistool.learning.assembly import shrunk
from fistool.training.sample import Sample
from tests.systems import ROOT
from tests.training.helpers import rmse, wave


def grid(low, high, points, inputs):
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*[np.linspace(low, high, points)] * inputs)])


def is_sound(fis):
    return fistool.loads(fistool.dumps(fis)) == fis and all(each.severity == "note" for each in fistool.check(fis))


@pytest.mark.parametrize(
    ("function", "reach", "points", "inputs", "most"),
    [
        (lambda X: X[:, 0] ** 2, 4, 9, 1, 0.01),
        (lambda X: np.square(X).sum(axis=1), 1, 4, 2, 0.01),
        (lambda X: np.sinc(X / np.pi).prod(axis=1), 10, 11, 2, 0.1),
        (lambda X: (np.cos(X) * np.exp(-(X**2) / 16)).prod(axis=1), 6, 11, 2, 0.19),
    ],
    ids=["square", "bowl", "sinc", "ripple"],
)
def test_small_clean_tables_are_followed_between_their_rows(function, reach, points, inputs, most):
    X, new = grid(-reach, reach, points, inputs), np.random.default_rng(0).uniform(-reach, reach, (500, inputs))
    fis = fistool.fit(X, function(X)).fis
    assert rmse(fis, new, function(new)) < most * function(new).std()
    assert len(fis.rules) <= 16
    assert is_sound(fis)


def test_a_zigzag_of_twelve_rows_is_fitted_as_closely_as_by_matlabs_defaults():
    assert fistool.fit(np.arange(12), [10, 15, 20, 25, 30, 26, 22, 18, 14, 19, 24, 29]).train_rmse <= 1.28


def test_noise_alone_stays_one_rule():
    rng = np.random.default_rng(0)
    for rows, inputs in (10, 1), (20, 2), (40, 1), (80, 3):
        result = fistool.fit(rng.normal(size=(rows, inputs)), rng.normal(size=rows))
        assert len(result.fis.rules) == 1
        assert result.stop_reason != "max_rules"
        assert fistool.parameter_count(result.fis) == inputs + 1


def test_a_step_is_not_smoothed_away():
    x, new = np.linspace(0, 1, 80), np.array([0.1, 0.36, 0.44, 0.9])
    assert fistool.predict(fistool.fit(x, x > 0.4).fis, new) == pytest.approx([0, 0, 1, 1], abs=0.1)


def test_bells_follow_a_bend_along_all_the_inputs_and_fire_far_away():
    X = np.random.default_rng(0).uniform(-1, 1, (2600, 5))
    y = np.tanh(2 * X.sum(axis=1))
    fis = fistool.fit(X[:2100], y[:2100], max_rules=3).fis
    assert {term.shape for variable in fis.inputs for term in variable.terms} == {"gbellmf"}
    assert rmse(fis, X[2100:], y[2100:]) < 0.15
    assert not fistool.diagnose(fis, 1e6 * X[:20]).no_rule.any()
    assert is_sound(fis)


def test_many_rules_add_up_steps_within_their_bound():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (1500, 2))
    y = rng.normal(size=(8, 2))[(2 * X).astype(int), [0, 1]].sum(axis=1)
    X = np.column_stack([X, rng.uniform(size=(len(X), 6))])
    result = fistool.fit(X[:300], y[:300], max_rules=80, validation=(X[300:600], y[300:600]))
    assert (result.fis.defuzz_method, len(result.fis.rules), result.stop_reason) == ("wtsum", 80, "max_rules")
    assert rmse(result.fis, X[600:], y[600:]) < 0.4 * y.std()
    assert is_sound(result.fis)


@pytest.mark.parametrize("most", [1, 2, 5])
def test_the_bound_on_rules_is_named_only_when_it_is_reached(most):
    result = fistool.fit(*wave(30, noise=0), max_rules=most)
    assert len(result.fis.rules) <= most
    assert (result.stop_reason == "max_rules") == (len(result.fis.rules) == most)


def test_too_few_rows_for_more_rules_is_not_called_the_bound():
    assert fistool.fit(*wave(9), max_rules=16).stop_reason != "max_rules"


def test_intervals_hold_their_share_of_new_rows():
    result, (X, y) = fistool.fit(*wave(400, noise=0.2), max_rules=4), wave(3000, noise=0.2, seed=1)
    for coverage, normal in (0.5, 0.674), (0.9, 1.645):
        low, high = result.interval(X, coverage, out_of_range="ignore")
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.05)
        assert (high - low) / 2 == pytest.approx(0.2 * normal, rel=0.15)


def test_an_interval_needs_enough_held_out_rows():
    X, y = wave(9)
    result = fistool.fit(X, np.column_stack([y, 100 * y]))
    low, high = result.interval(X, 0.9)
    assert (high - low)[0] == pytest.approx(2 * np.abs(result.held_out_errors).max(axis=1))
    with pytest.raises(fistool.FistoolError, match="9 held-out rows can vouch for 0.9 at most"):
        result.interval(X, 0.95)
    with pytest.raises(fistool.FistoolError, match="only the result of fistool.fit"):
        fistool.train(fistool.generate(X, y), X, y, epochs=1).interval(X)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_result_of_the_first_release_prints_and_has_no_interval():
    result = pickle.loads((ROOT / "tests/released/estimators.pickle").read_bytes())["AnfisRegressor"].result_
    assert "held-out RMSE" in str(result)
    assert result.held_out is None
    with pytest.raises(fistool.FistoolError, match="needs errors on held-out rows"):
        result.interval([[0.5, 0.5]])


def test_intervals_hold_where_few_rules_cannot_follow_their_teacher():
    rows = np.random.default_rng(0).permutation(np.loadtxt(ROOT / "examples/data.txt"))
    known, new = np.split(rows, [len(rows) * 7 // 10])
    low, high = fistool.fit(known[:, :2], known[:, 2], max_rules=4).interval(new[:, :2], out_of_range="ignore")
    assert np.mean((low <= new[:, 2]) & (new[:, 2] <= high)) > 0.8


def test_slopes_that_the_rows_fix_are_not_shrunk():
    X, y = wave(80, noise=0.2)
    rules, line = fistool.train(fistool.generate(X, y), X, y).fis, fistool.fit(X, y, max_rules=1).fis
    assert shrunk(rules, line, Sample.new(X, y), 0) == rules


def test_a_mistyped_input_among_inputs_that_go_together_errs_little_more_than_with_a_line():
    rng = np.random.default_rng(3)
    size = rng.uniform(1, 3, 80)
    X, y = size[:, None] + rng.normal(0, 0.02, (80, 3)), size**3 + rng.normal(0, 0.5, 80)
    rules, line = (fistool.fit(X, y, max_rules=most).fis for most in (2, 1))
    mistyped = np.vstack([X * (1 + 9 * own) for own in np.eye(3)])  # a decimal point has slipped
    answers = [np.abs(fistool.predict(fis, mistyped, out_of_range="ignore")).max() for fis in (rules, line)]
    assert answers[0] < 2.5 * answers[1]
    assert rmse(rules, X, size**3) < rmse(line, X, size**3) / 4
