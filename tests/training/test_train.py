import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fistool
from fistool import FistoolError, FistoolWarning
from tests.systems import ROOT, corpus, quietly, random_rows
from tests.training.helpers import design_matrix, load, parameters, rmse, wave
from tests.training.meaning import assert_same_meaning

every_method = pytest.mark.parametrize("method", ["lm", "hybrid", "backprop"])


@pytest.fixture
def grid():
    return fistool.generate(*wave(), terms=3)


@pytest.mark.parametrize(("terms", "limit"), [(2, 0.0015), (3, 0.01)])
def test_mackey_glass_with_defaults(shared, terms, limit):
    training, checking = (load(shared / "regression" / f"mackey-glass-{name}.txt") for name in ("train", "check"))
    assert rmse(fistool.train(fistool.generate(*training, terms=terms), *training).fis, *checking) <= limit


@pytest.mark.parametrize("rows", [300, 5000])
def test_an_imported_system_keeps_its_meaning(rows):
    def diner(count, seed):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 10, (count, 2))
        return X, 4 + 14 / (1 + np.exp(5 - X[:, 0])) + 0.4 * X[:, 1] + rng.normal(0, 0.3, count)

    start = fistool.to_sugeno(fistool.read(ROOT / "examples" / "tipper.fis"))
    tuned = fistool.train(start, *diner(rows, 0)).fis
    # These data are fitted best with good to the left of poor, and average below cheap.
    assert_same_meaning(start, tuned)
    assert parameters(tuned.outputs).tolist() == sorted(parameters(tuned.outputs))
    assert rmse(tuned, *diner(1000, 1)) < 0.5 * rmse(start, *diner(1000, 1))


def test_real_systems_are_tuned_better_than_by_hybrid(shared):
    ratios = []
    for seed, path in list(enumerate(corpus("evaluates")[::12]))[::2]:
        fis = fistool.to_sugeno(quietly(fistool.read, path))
        X = random_rows(fis, 1500, seed)
        X = X[fistool.diagnose(fis, X).ok]
        if len(X) < 600 or len(fis.rules) > 60 or len(fis.outputs) > 1 or not (own := fistool.predict(fis, X)).std():
            continue
        bend = np.sin(((X - X.mean(axis=0)) / X.std(axis=0)).mean(axis=1))
        y = own + own.std() * (0.5 * bend + np.random.default_rng(seed).normal(0, 0.1, len(X)))
        lm, hybrid = (
            quietly(fistool.train, fis, X[:200], y[:200], method=each, epochs=100) for each in ("lm", "hybrid")
        )
        ratios.append(quietly(rmse, lm.fis, X[200:], y[200:]) / quietly(rmse, hybrid.fis, X[200:], y[200:]))
    assert len(ratios) >= 8
    assert np.mean(ratios) < 0.95
    assert max(ratios) < 1.15


@pytest.mark.filterwarnings("ignore:45 parameters were trained on 10 rows")
def test_hybrid_solves_the_ridge_problem_by_unknowns_and_by_rows(grid):
    for rows in (300, 10):
        X, y = wave(rows)
        matrix = design_matrix(grid, X)
        expected = np.linalg.lstsq(np.vstack([matrix, 1e-3 * np.eye(27)]), np.append(y, np.zeros(27)))[0]
        result = fistool.train(grid, X, y, method="hybrid", epochs=1)
        assert_allclose(parameters(result.fis.outputs), expected, atol=1e-6)


def test_backprop_moves_everything_by_the_step_size(grid):
    start = fistool.train(grid, *wave(seed=5), method="hybrid", epochs=1).fis
    moved = fistool.train(start, *wave(), method="backprop", epochs=2, step_size=1e-3).fis
    changes = parameters(moved.inputs + moved.outputs) - parameters(start.inputs + start.outputs)
    assert np.linalg.norm(changes) == pytest.approx(1e-3)
    assert changes.all()


@every_method
def test_validation_rows_choose_the_epoch_and_steer_nothing(grid, method):
    X, y = wave(60, noise=0.3)
    checking = wave(50, seed=1)
    plain = fistool.train(grid, X, y, method=method, epochs=30)
    checked = fistool.train(grid, X, y, method=method, epochs=30, validation=checking)
    assert checked.history.train_rmse.tolist() == plain.history.train_rmse.tolist()
    assert checked.best_epoch == checked.history.validation_rmse.argmin() + 1
    assert checked.validation_rmse == pytest.approx(rmse(checked.fis, *checking))
    assert checked.train_rmse == pytest.approx(rmse(checked.fis, X, y))


@pytest.mark.parametrize("method", ["lm", "hybrid"])
def test_the_error_goal_stops_training(grid, method):
    result = fistool.train(grid, *wave(noise=0), method=method, epochs=500, error_goal=0.02)
    assert result.stop_reason == "error_goal"
    assert result.train_rmse <= 0.02 < result.history.train_rmse[:-1].min(initial=1)


@every_method
def test_ctrl_c_and_a_callback_keep_the_best_so_far(grid, method):
    def interrupt(epoch):
        if epoch.epoch == 3:
            raise KeyboardInterrupt

    expected = fistool.train(grid, *wave(), method=method, epochs=3).fis
    for callback, reason in ((interrupt, "interrupted"), (lambda epoch: epoch.epoch == 3, "callback")):
        result = fistool.train(grid, *wave(), method=method, callback=callback)
        assert (result.fis, result.stop_reason, len(result.history)) == (expected, reason, 3)


@every_method
def test_frozen_parameters_stay(grid, method):
    start = fistool.train(grid, *wave(seed=5), method="hybrid", epochs=1).fis
    freeze = ["input1", "input2.in2mf1.c", "output.out1mf2", "output.3.constant"]
    tuned = fistool.train(start, *wave(), method=method, freeze=freeze).fis
    same = parameters(tuned.inputs + tuned.outputs) == parameters(start.inputs + start.outputs)
    assert np.flatnonzero(same).tolist() == [*range(9), 11, 21, 22, 23, 26]
    assert fistool.train(start, *wave(), method=method, freeze="premises").fis.inputs == start.inputs
    assert fistool.train(start, *wave(), method=method, freeze="consequents").fis.outputs == start.outputs


def test_rules_that_never_fire_keep_their_consequents():
    x = np.linspace(0, 10, 200)
    known = fistool.train(fistool.generate(x, x, terms=5, shape="trimf"), x, np.sqrt(x), freeze="premises").fis
    tuned = fistool.train(known, x[:80], np.sqrt(x[:80]) + 0.3).fis
    assert tuned.outputs[0].terms[3:] == known.outputs[0].terms[3:]
    assert rmse(tuned, x[20:80], np.sqrt(x[20:80]) + 0.3) < 0.03


def test_a_system_that_is_already_right_is_returned_as_it_is(tipper):
    fis = fistool.to_sugeno(tipper)
    X = random_rows(fis, 50)
    result = fistool.train(fis, X, fistool.predict(fis, X))
    assert (result.fis, result.best_epoch) == (fis, 0)


def test_copies_of_rows_are_no_further_evidence(grid):
    X, y = wave(50, noise=0.4)
    once, repeated = (fistool.train(grid, np.tile(X, (times, 1)), np.tile(y, times)).fis for times in (1, 5))
    assert rmse(repeated, *wave(noise=0, seed=1)) == pytest.approx(rmse(once, *wave(noise=0, seed=1)), rel=0.05)


def test_lm_learns_jangs_sinc_although_its_start_explains_nothing():
    steps = np.arange(-10, 11, 2)
    X = np.column_stack([axis.ravel() for axis in np.meshgrid(steps, steps)])
    new = np.random.default_rng(0).uniform(-10, 10, (500, 2))
    y, new_y = (np.sinc(rows / np.pi).prod(axis=1) for rows in (X, new))
    result = fistool.train(fistool.generate(X, y, terms=4), X, y)
    assert result.train_rmse < 0.01 * y.std()
    assert rmse(result.fis, new, new_y) < 0.2 * new_y.std()


def test_lm_does_not_give_up_a_descent_that_starts_slowly():
    """The peak is narrow beside the grid's terms, so the first steps gain little."""
    X, new = np.mgrid[-1:1:11j, -1:1:11j].reshape(2, -1).T, np.random.default_rng(0).uniform(-1, 1, (500, 2))
    y, new_y = (np.exp(-25 * np.square(rows).sum(axis=1)) for rows in (X, new))
    result = fistool.train(fistool.generate(X, y, terms=4), X, y)
    assert result.train_rmse < 0.01 * y.std()
    assert rmse(result.fis, new, new_y) < new_y.std() / 3


def test_lm_does_not_learn_noise():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(size=(400, 4)), rng.normal(size=400)
    assert rmse(fistool.train(fistool.generate(X, y, terms=3), X[:100], y[:100]).fis, X[100:], y[100:]) < 1.05 * y.std()


@pytest.mark.parametrize("options", [{}, {"method": "subtractive"}, {"method": "fcm", "clusters": 6}], ids=str)
def test_duplicated_constant_and_huge_columns(options):
    def awkward(X, y):
        return np.column_stack([X[:, 0], X[:, 0], np.full(len(X), 7.0), X[:, 1] + 1e6]), y + 1e6

    X, y = awkward(*wave())
    fis = fistool.train(fistool.generate(X, y, **options), X, y).fis
    assert rmse(fis, *awkward(*wave(noise=0, seed=1))) < 0.05


@pytest.mark.parametrize("shape", ["gbellmf", "trimf", "psigmf"])
def test_units_do_not_matter(shape):
    X, y = wave()
    errors = [
        fistool.train(fistool.generate(inputs, targets, shape=shape), inputs, targets).train_rmse / targets.std()
        for inputs, targets in ((X, y), (X * [1e4, 1e-5] + [3e5, -1e-3], y * 1e-4 + 20))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


@pytest.mark.parametrize("method", ["hybrid", "backprop"])
@pytest.mark.parametrize("step", [0.5, 50])
def test_shapes_stay_legal_under_any_step(method, step):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(size=(200, 3)), rng.normal(size=200)
    start = fistool.generate(X, y, terms=3, shape=["trimf", "trapmf", "gbellmf"], consequent="constant")
    for epochs in (3, 8, 20):
        fis = quietly(fistool.train, start, X, y, method=method, epochs=epochs, step_size=step).fis
        assert all(sorted(term.params) == list(term.params) for each in fis.inputs[:2] for term in each.terms)
        assert all(term.params[1] > 0 for term in fis.inputs[2].terms)
        assert fistool.loads(fistool.dumps(fis)) == fis


def test_mixed_shapes_and_counts():
    X = np.random.default_rng(0).uniform(-1, 1, (900, 4))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 3]) + X[:, 2]
    start = fistool.generate(X, y, terms=[2, 3, 2, 3], shape=["trimf", "gaussmf", "trapmf", "gbellmf"])
    assert rmse(fistool.train(start, X[:600], y[:600], epochs=15).fis, X[600:], y[600:]) < 0.02


@pytest.mark.parametrize("options", [{"method": "fcm", "clusters": 10}, {"method": "subtractive", "radius": 2.5}])
def test_fifty_inputs_do_not_underflow(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 50)) + np.repeat(rng.normal(0, 3, (10, 50)), 50, axis=0)
    y = X[:, 0] + np.tanh(X[:, 1])
    result = fistool.train(fistool.generate(X[::2], y[::2], **options), X[::2], y[::2], epochs=5)
    written = fistool.loads(fistool.dumps(result.fis))
    assert not fistool.diagnose(written, X).no_rule.any()
    assert rmse(written, X[1::2], y[1::2]) < 0.2 * y.std()


@pytest.mark.parametrize("method", ["lm", "hybrid"])
def test_working_memory_is_no_more_than_a_few_copies_of_the_data(method):
    X, y = wave(100_000)
    start = fistool.generate(X, y, terms=5)
    tracemalloc.start()
    result = fistool.train(start, X, y, method=method, epochs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.train_rmse < 0.06
    assert peak < 45e6  # the design matrix alone would take 60 MB


def test_frames_match_by_name_and_nothing_is_changed(grid):
    X, y = wave()
    frame = pd.DataFrame({"note": "a", "input2": X[:, 1], "input1": X[:, 0]})
    result = fistool.train(grid, frame, pd.Series(y))
    assert result.fis == fistool.train(grid, X, y).fis == pickle.loads(pickle.dumps(result)).fis
    assert (wave()[0] == X).all()
    assert result.history.to_frame()["epoch"].tolist() == list(range(1, len(result.history) + 1))


@pytest.mark.parametrize(
    ("options", "ranges"),
    [
        ({}, [(0, 12), (-1, 10)]),
        ({"method": "pso"}, [(0, 12), (-1, 10)]),
        ({"freeze": "input1"}, [(0, 10), (0, 10)]),
        ({"freeze": "consequents"}, [(0, 12), (0, 10)]),
        ({"method": "hybrid"}, [(0, 10), (0, 10)]),
    ],
    ids=str,
)
def test_ranges_are_widened_to_hold_the_rows(options, ranges):
    x = np.arange(11.0)
    result = fistool.train(fistool.generate(x, x), 1.2 * x, x - 1, epochs=1, **options)
    assert [each.range for each in result.fis.inputs + result.fis.outputs] == ranges
    assert ("'input1' from [0 10] to [0 12]" in str(result)) == (ranges[0] == (0, 12))
    assert ("3 of 11 rows are outside" in str(result)) == (ranges == [(0, 12), (-1, 10)])


def test_widening_does_not_move_the_answer_where_no_rule_fires():
    x = np.arange(11.0)
    with pytest.warns(FistoolWarning, match="no rule fires"):
        fis = fistool.train(fistool.generate(x, x, shape="trimf"), [*x, 99], [*(2 * x), 5], epochs=1).fis
    assert (fis.inputs[0].range, fis.outputs[0].range) == ((0, 99), (0, 10))


def test_rows_that_fire_no_rule_are_counted():
    x = np.arange(10.0)
    with pytest.warns(FistoolWarning, match="no rule fires for 1 of the 11 training rows"):
        fistool.train(fistool.generate(x, x, shape="trimf"), [*x, 99], [*x, 4.5], method="hybrid")


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[0, 0], [1, np.nan]], [0, 1], {}, r"'input2' is missing \(NaN\) in row 1.*drop those rows"),
        ([[0, 0], [1, 1]], [np.inf, 1], {}, "'output' is infinite in row 0"),
        ([[0, 0]], [0], {}, "too few rows"),
        ([[0, 0], [1, 1]], [0, 1, 2], {}, "X has 2 rows but y has 3"),
        ([0, 1], [0, 1], {}, "expected 2 input columns"),
        (*wave(), {"method": "adam"}, "hybrid"),
        (*wave(), {"method": "hybrid", "symmetric": True}, "cannot keep a system symmetric"),
        (*wave(), {"method": "lm", "rules": True}, "conclusions have none"),
        (*wave(), {"epochs": 2.5}, "epochs: expected a whole number"),
        (*wave(), {"freeze": "imput1"}, "nothing is called 'imput1'"),
        (*wave(), {"validation": wave()[0]}, "expected a pair"),
    ],
)
def test_bad_input_is_named(grid, X, y, options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.train(grid, X, y, **options)


def test_the_shared_line_of_an_fcm_start_is_not_trusted_on_its_own_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 25))
    y = X[:, :3].sum(axis=1) + rng.normal(size=1000)
    start = fistool.generate(X[:30], y[:30], method="fcm", clusters=3)
    assert rmse(fistool.train(start, X[:30], y[:30]).fis, X[30:], y[30:]) < 0.7 * rmse(start, X[30:], y[30:])


def test_clusters_on_skewed_data_still_fire_beyond_the_last_row():
    rng = np.random.default_rng(0)
    X = np.exp(1.5 * rng.normal(size=(240, 4)))
    y = X.sum(axis=1) + rng.normal(size=240)
    fis = fistool.train(fistool.generate(X, y, method="fcm", clusters=4), X, y).fis
    beyond = np.diag(2.5 * X.max(axis=0))
    assert fistool.predict(fis, beyond, out_of_range="ignore") == pytest.approx(beyond.sum(axis=1), rel=0.1)
