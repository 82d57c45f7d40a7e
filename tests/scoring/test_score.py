import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fistool
from fistool import DataError, FistoolError, FistoolWarning
from fistool.estimators import AnfisClassifier
from fistool.scoring.score import main_scores, output_scores
from tests.scoring.systems import grader, linear

X = np.array([[1.0, 0], [2, 0], [3, 0], [4, 0]])


def test_scores_by_hand():
    # The answers are 1, 2, 3, 4, so the errors are -1, 0, -2, 1. The targets' squares about their mean sum to 6.
    scores = fistool.score(linear(y=[1, 0]), X, [2, 2, 5, 3])
    expected = {"rows": 4, "rmse": 1.5**0.5, "mae": 1, "r2": 0, "mape": (1 / 2 + 2 / 5 + 1 / 3) / 4, "bias": -0.5}
    # The best line has a slope of 3 / 5, and leaves 4.2 of that sum.
    expected |= {"mean_baseline": 1.5**0.5, "linear_baseline": 1.05**0.5}
    assert scores.to_frame().loc["y"].to_dict() == pytest.approx(expected | {"nse": 0, "r": 3 / 30**0.5})
    assert "30.83%" in str(scores)
    assert pickle.loads(pickle.dumps(scores)) == scores


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.DataFrame, lambda y: np.c_[y], lambda y: {"y": y}])
def test_no_form_of_the_target_broadcasts(form):
    assert fistool.score(linear(y=[1, 0]), X, form([2, 3, 4, 5])).rmse == pytest.approx(1)


def test_columns_match_by_name_and_gaps_count_for_each_output():
    frame = pd.DataFrame({"Z": [2, 4, np.nan, 8], "b": 0, "y": [2, 3, 4, 5], "a": [1, 2, 3, np.nan]})
    with pytest.warns(FistoolWarning, match="leave out 2 rows of 4"):
        scores = fistool.score(linear(y=[1, 0], z=[2, 0]), frame, frame)
    assert (list(scores.rows), list(scores.rmse)) == ([3, 2], pytest.approx([1, 0]))
    assert scores.outputs["y"].bias == pytest.approx(-1)


def test_a_tree_is_scored_by_its_outputs():
    tree = fistool.tree([linear("first", u=[2, 0]), linear("second", inputs=("u", "b"), y=[3, 0])])
    assert fistool.score(tree, {"first/a": [1, 2], "b": 0}, {"second/y": [7, 13]}).bias == pytest.approx(-1)


def test_undefined_scores_are_nan_and_say_why():
    zeros = fistool.score(linear(y=[1, 0]), X, [0, 1, 3, 4])
    assert math.isnan(zeros.mape)
    assert "0 in 1 row (on the others it is 33.33%)" in str(zeros)
    flat = fistool.score(linear(y=[1, 0]), X[:3], [0.1] * 3)
    assert np.isnan([flat.r2, flat.nse, flat.r]).all()
    assert fistool.score(linear(y=[1, 0]), [1, 0], 3).rmse == pytest.approx(2)
    assert fistool.score(linear(y=[1e-20, 0]), X, X[:, 0] * 2e-20).mape == pytest.approx(0.5)


def test_rows_that_fire_no_rule_are_scored_as_answered():
    rows, y = [[1, 0], [95, 0]], [1, 3]
    with pytest.warns(FistoolWarning, match="1 had no rule fire"):
        scores = fistool.score(linear(y=[1, 0]), rows, y)
    assert (scores.no_rule, scores.mae) == (1, pytest.approx(1.5))
    with pytest.warns(FistoolWarning, match="no finite answer"):
        assert fistool.score(linear(y=[1, 0]), rows, y, no_rule="nan").rows == 1


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2], r"expected shape \(4, 1\)"),
        (np.ones((4, 2)), "expected shape"),
        (list("abcd"), "expected numbers"),
        ([np.nan] * 4, "found none"),
        (pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0]), "different pandas indexes"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(DataError, match=message):
        fistool.score(linear(y=[1, 0]), pd.DataFrame(X), y)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(arrays(float, (2, 7), elements=st.integers(-1000, 1000)))
def test_the_quick_scores_are_scikit_learns(pair):
    full = output_scores(*pair)
    assert main_scores(*pair) == pytest.approx({"rmse": full.rmse, "mae": full.mae, "r2": full.r2}, nan_ok=True)


def test_classes_by_hand():
    with pytest.warns(FistoolWarning) as caught:
        scores = fistool.score(grader(), [1, 1, 9, 9, 5, 1, 1], ["low", "HIGH", "high", "high", "low", "odd", None])
    assert "'odd'" in str(caught[0].message)
    assert (scores.classes, scores.rows, scores.accuracy) == (("low", "high", "odd"), 6, 0.5)
    assert scores.confusion.tolist() == [[1, 0, 0], [1, 2, 0], [1, 0, 0]]
    assert scores.unanswered.tolist() == [1, 0, 0]
    assert scores.balanced_accuracy == pytest.approx((1 / 2 + 2 / 3) / 3)
    assert fistool.score(grader(), [1, 9], [1, 2]).accuracy == 1  # the codes that `evaluate` gives


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [0.0, 1.0], [False, True], ["a", "b", "c"], [5, 1, 2]])
def test_an_anfis_classifiers_system_scores_as_the_classifier_does(labels):
    x = np.random.default_rng(0).uniform(size=(60, 2))
    y = np.array(labels)[(x[:, 0] ** 2 * len(labels)).astype(int)]
    model = AnfisClassifier(max_rules=1).fit(x, y)
    fis, first = fistool.loads(fistool.dumps(model.fis_)), y == labels[0]
    assert fistool.score(fis, x, y).accuracy == model.score(x, y)
    assert fistool.score(fis, x[first], y[first]).accuracy == model.score(x[first], y[first])


def test_any_system_classifies_on_request():
    fis, rows = linear(y=[1, 0]), [[0.2, 0], [0.7, 0], [1.6, 0]]
    assert fistool.score(fis, rows, [0, 1, 1], classes=[0, 1, 2]).accuracy == pytest.approx(2 / 3)
    assert fistool.score(fis, rows, [0, 1, 1], task="classification").accuracy == 1
    assert fistool.score(fis, rows, list("cba"), classes=list("cba")).accuracy == 1
    with pytest.raises(FistoolError, match="does not say which"):
        fistool.score(fis, rows, list("cba"), task="classification")


def test_importance_is_the_growth_of_the_error():
    # Shuffling an input of unit variance and weight w leaves an error of w times the root of 2.
    x = np.random.default_rng(0).normal(size=(4000, 2))
    fis, y = linear(y=[3, 1], z=[0, 1]), x @ [[3, 0], [1, 1]]
    table = fistool.importance(fis, x, y)
    assert (list(table.index), list(table.output)) == (list("abab"), list("yyzz"))
    assert list(table.increase) == pytest.approx(np.array([3, 1, 0, 1]) * 2**0.5, rel=0.05, abs=1e-12)
    assert list(table.share) == pytest.approx([0.75, 0.25, 0, 1], abs=0.01)
    assert table.equals(fistool.importance(fis, x, y))
    assert not table.equals(fistool.importance(fis, x, y, seed=1))
    assert fistool.importance(grader(), [1, 9] * 200, ["low", "high"] * 200).increase["x"] == pytest.approx(
        0.5, abs=0.04
    )


def test_margins_rank_the_errors():
    scores = fistool.score(linear(y=[0, 0]), np.zeros((19, 2)), np.arange(1, 20))
    assert [scores.margin(share) for share in (0.55, 0.9, 0.95, 0.96)] == [11, 18, 19, math.inf]


@pytest.mark.parametrize(
    ("suffix", "row"),
    [
        ("csv", "'=a_b|<i>&é,1.5e-07"),
        ("md", r"| =a_b\|\<i\>\&é | 1.5e-07 |"),
        ("tex", r"=a\_b\textbar{}\textless{}i\textgreater{}\&é & $1.5 \times 10^{-7}$ \\"),
    ],
)
def test_names_stay_text_in_a_table(tmp_path, suffix, row):
    frame = pd.DataFrame({"rmse": [1.5e-7]}, pd.Index(["=a_b|<i>&é"], name="model"))
    fistool.write_table(frame, path := tmp_path / f"table.{suffix}")
    assert row in path.read_text("utf-8-sig").splitlines()


def test_the_plot_shows_the_scores_of_each_part():
    figure = fistool.plot.predictions(linear(y=[1, 0]), X, [2, 2, 5, 3], test=(X[:2], [1, 2]))
    assert figure.axes[1].get_title().splitlines() == [
        "training: RMSE 1.225, MAE 1, R² 0.0000",
        "test: RMSE 0, MAE 0, R² 1.0000",
    ]
    with pytest.raises(DataError, match="different pandas indexes"):
        fistool.plot.predictions(linear(y=[1, 0]), pd.DataFrame(X), pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0]))


@pytest.mark.filterwarnings("ignore::fistool.FistoolWarning")
def test_an_input_that_is_empty_in_every_row_is_named(tipper):
    with pytest.raises(DataError, match=r"no row has a value for 'food'$"):
        fistool.score(tipper, [[1, np.nan], [2, np.nan]], [5, 6])
