import re
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fistool
from tests.training.helpers import load, rmse, wave


def beside_ridge(X, y, rows=None, **options):
    """Both errors on the other rows, after fitting on the first `rows` or on two in three."""
    held = np.arange(len(y)) >= rows if rows else np.arange(len(y)) % 3 == 0
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 30))).fit(X[~held], y[~held])
    theirs = np.sqrt(np.mean((ridge.predict(X[held]) - y[held]) ** 2))
    return rmse(fistool.fit(X[~held], y[~held], **options).fis, X[held], y[held]), theirs


def linear_tables():
    rng = np.random.default_rng(0)
    heavy, wide = rng.standard_t(1.5, (300, 4)), rng.normal(size=(45, 60))
    return {
        "diabetes": load_diabetes(return_X_y=True),
        "noise": (rng.normal(size=(200, 6)), rng.normal(size=200)),
        "heavy tails": (heavy, heavy.sum(axis=1) + rng.standard_t(2, 300)),
        "wide": (wide, wide[:, :4].sum(axis=1) + rng.normal(size=45)),
    }


@pytest.mark.parametrize("name", linear_tables())
def test_no_worse_than_ridge_where_a_line_is_best(name):
    ours, ridge = beside_ridge(*linear_tables()[name])
    assert ours <= 1.02 * ridge


def test_tiny_tables_are_no_worse_than_ridge_on_average():
    tables = zip(np.random.default_rng(0).normal(size=(12, 500, 3)), [8, 12] * 6, strict=True)
    ours, ridge = np.mean([beside_ridge(each[:, :2], each @ [1, 0.5, 0.5], rows) for each, rows in tables], axis=0)
    assert ours <= 1.02 * ridge


def test_a_truth_table_is_learnt_from_its_repeats():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    assert fistool.predict(fistool.fit(X, X[:, 0] != X[:, 1]).fis, X[:4]) == pytest.approx([0, 1, 1, 0], abs=1e-6)


def test_far_better_than_ridge_where_it_is_not():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (90, 3)).astype(float)
    coded = codes, np.array([0, 2, -1, 1])[codes[:, 0].astype(int)] + rng.normal(0, 0.2, 90)
    for X, y in (make_friedman1(330, 6, noise=0.5, random_state=0), coded):
        ours, ridge = beside_ridge(X, y, max_rules=4)
        assert ours < ridge / 2


def test_yacht(shared):
    assert beside_ridge(*load(shared / "regression" / "yacht.txt"))[0] < 0.8


def test_repeated_rows_do_not_pass_for_held_out_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1060, 4))
    y = X[:, 0] + rng.normal(size=len(X))
    result = fistool.fit(np.tile(X[:60], (4, 1)), np.tile(y[:60], 4))
    assert rmse(result.fis, X[60:], y[60:]) < 1.15
    assert result.held_out_rmse > 0.8


@pytest.fixture(scope="module")
def plain():
    return fistool.fit(*wave(), max_rules=4)


def test_awkward_columns_and_other_units_give_the_same_error(plain):
    X, y = wave()
    scaled = fistool.fit(X * [1e4, 1e-5] + [1e6, 0], y * 1e3 - 5, max_rules=4)
    assert len(plain.fis.rules) <= 4
    assert scaled.train_rmse / 1e3 == pytest.approx(plain.train_rmse, rel=1e-3)
    assert plain.held_out_rmse < 0.07 < 0.4 < plain.baseline_rmse
    assert fistool.fit(np.column_stack([X, X[:, 0], np.ones(len(X))]), y, max_rules=4).held_out_rmse < 0.07


def test_exact_and_constant_targets_need_one_rule():
    X, _ = wave()
    for y, expected in ((X @ [2, -3] + 5, [2, -3, 5]), (np.full(len(X), 4), [0, 0, 4])):
        (term,) = fistool.fit(X, y).fis.outputs[0].terms
        assert term.params == pytest.approx(expected, abs=1e-8)


def test_seven_inputs_and_five_outputs_make_one_file():
    X = np.random.default_rng(0).uniform(-1, 1, (2100, 7))
    Y = (np.abs(X[:, :1]) + X[:, 1:6]) * [1, 10, 100, 0.1, 1e-3]
    fis = fistool.loads(fistool.dumps(fistool.fit(X, Y, max_rules=2).fis))
    assert ((fistool.evaluate(fis, X) - Y).std(axis=0) < 0.05 * Y.std(axis=0)).all()


def test_any_number_of_rows_predicts_alike_in_a_new_process(tmp_path):
    x = np.linspace(0, 10, 21)
    fis = fistool.fit(x, np.sin(x / 3), max_rules=2).fis
    assert [fistool.predict(fis, x[:count]).shape for count in (0, 1, 7)] == [(0,), (1,), (7,)]
    fistool.write(fis, tmp_path / "m.fis")
    script = f"import fistool; print(fistool.predict(fistool.read('m.fis'), {x[:7].tolist()}).tolist())"
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == str(fistool.predict(fis, x[:7]).tolist())


def test_the_printed_rules_work_out_by_hand():
    x = np.linspace(1000, 2000, 100)
    fis = fistool.fit(x, np.abs(x - 1400), max_rules=2, input_names=["rpm"], output_names="noise").fis
    found = re.findall(r"sigmf \[(\S+) (\S+)\]", str(fis))
    found += re.findall(r"linear(\S+)\*rpm(\S+)", str(fis).replace(" ", ""))
    (a1, c1), (a2, c2), (p1, q1), (p2, q2) = np.array(found, dtype=float)
    low, high = 1 / (1 + np.exp(-a1 * (1500 - c1))), 1 / (1 + np.exp(-a2 * (1500 - c2)))
    by_hand = (low * (p1 * 1500 + q1) + high * (p2 * 1500 + q2)) / (low + high)
    assert fistool.evaluate(fis, [1500]) == pytest.approx([by_hand], rel=1e-3)  # five digits are printed
    assert by_hand == pytest.approx(100, abs=3)


def test_rules_fire_far_from_the_data_and_the_fit_is_repeatable(plain):
    fis = plain.fis
    assert not fistool.diagnose(fis, [[50, -50], [-50, 50], [50, 50], [-50, -50]]).no_rule.any()
    assert fis == fistool.fit(*wave(), max_rules=4).fis


def test_validation_rows_judge_and_ctrl_c_keeps_the_best():
    def interrupt(epoch):
        if epoch.epoch == 2:
            raise KeyboardInterrupt

    checking = wave(seed=1)
    result = fistool.fit(*wave(), validation=checking, callback=interrupt)
    assert (len(result.fis.rules), result.stop_reason) == (2, "interrupted")
    assert result.validation_rmse == pytest.approx(rmse(result.fis, *checking))


def test_too_few_rows():
    with pytest.raises(fistool.DataError, match="expected at least 3, found 2"):
        fistool.fit([1, 2], [1, 2])


def test_an_output_of_noise_does_not_follow_the_rules_that_another_needs():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(2100, 4))
    y = np.column_stack([np.sin(2 * X[:, 0]) * X[:, 1] / 1e3, 1e6 * rng.normal(size=2100)])
    ours = fistool.predict(fistool.fit(X[:100], y[:100], max_rules=4).fis, X[100:], out_of_range="ignore")
    ridge = RidgeCV(np.logspace(-4, 4, 30), alpha_per_target=True).fit(X[:100], y[:100]).predict(X[100:])
    ratios = np.linalg.norm(ours - y[100:], axis=0) / np.linalg.norm(ridge - y[100:], axis=0)
    assert (ratios < [0.6, 1.01]).all()


def test_pandas_rows_are_never_mispaired():
    X, y = wave(40)
    X, y = pd.DataFrame(X, columns=["a", "b"]), pd.Series(y, name="y")
    start = fistool.generate(X, y)
    for rows, targets in (X, y[::-1]), (X[1::2], y[::2]), ({"a": X.a, "b": X.b[::-1]}, y.to_numpy()):
        for call in fistool.fit, partial(fistool.train, start), fistool.OnlineLearner(start).update:
            with pytest.raises(fistool.DataError, match="different pandas indexes"):
                call(rows, targets)
    by_position = fistool.fit(X[::2], y[::2].to_numpy(), max_rules=1, output_names="y").fis
    assert fistool.fit(X[::2].reset_index(drop=True), y[::2], max_rules=1).fis == by_position


@pytest.mark.parametrize("bend", [0, 1])
def test_a_fitted_system_passes_check(bend):
    X = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    fis = fistool.fit(X, X.sum(axis=1) + bend * np.abs(X[:, 0]), max_rules=2).fis
    assert [each for each in fistool.check(fis) if each.severity != "note"] == []


@pytest.mark.parametrize(("rows", "max_rules"), [(80, 1), (80, 4), (2100, 32)])
def test_rows_of_little_weight_hardly_pull_on_any_family_or_on_the_held_out_error(rows, max_rules):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, rows), "kind": rng.choice(["a", "b", "c"], rows)})
    truth = X.kind.map({"a": 1, "b": 0, "c": 3}) + (X.x if max_rules == 1 else X.x**2)
    is_bad = X.index % 4 == 0
    y = truth + rng.normal(0, 0.02, rows) + is_bad * (5 * (X.kind == "b") + 3 * np.sin(3 * X.x))
    result = fistool.fit(X, y, max_rules=max_rules, sample_weight=np.where(is_bad, 1e-5, 1))
    assert rmse(result.fis, X, truth) < 0.05
    assert result.held_out_rmse < 0.1


def test_rules_do_not_stray_between_the_levels_of_a_grid():
    """Jang's function of three inputs."""

    def truth(X):
        return (1 + X[:, 0] ** 0.5 + 1 / X[:, 1] + X[:, 2] ** -1.5) ** 2

    X, new = np.mgrid[1:6:5j, 1:6:5j, 1:6:5j].reshape(3, -1).T, np.random.default_rng(0).uniform(1, 6, (500, 3))
    assert rmse(fistool.fit(X, truth(X), max_rules=6).fis, new, truth(new)) < 0.05 * truth(new).std()


def test_no_bell_grows_so_narrow_that_it_cuts_a_trench_between_the_rows():
    def brake(X):
        return 100 * np.tanh((X[:, 1] / 3.6) ** 2 / (16 * X[:, 0]))

    X, fine = (np.mgrid[5:101:5, 0:120.01:step].reshape(2, -1).T for step in (10, 0.05))
    fis = fistool.fit(X, brake(X).round(3), max_rules=4).fis
    assert np.abs(fistool.predict(fis, fine, out_of_range="ignore") - brake(fine)).max() < 10


def test_one_mistyped_row_among_the_held_out_ones_does_not_choose_the_rules():
    def truth(X):
        return X[:, 0] ** 2 * np.sin(2 * X[:, 1]) + X[:, 2]

    rng = np.random.default_rng(1)
    X = rng.uniform(1, 3, (2500, 3))
    y = truth(X) + rng.normal(0, 0.2, len(X))
    X[0, 1] *= 10
    result = fistool.fit(X, y, seed=1)
    assert rmse(result.fis, X[1:], truth(X[1:])) < 0.1
    assert result.held_out_rmse == pytest.approx(0.2, rel=0.15)
