import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, RepeatedKFold, cross_val_score

from fistool import DataError, FistoolError, FistoolWarning
from fistool.data.categories import task_of
from fistool.estimators import compare
from tests.scoring.systems import grader, linear


def test_regression_table(cli):
    x = np.linspace(0, 2 * np.pi, 120)
    result = cli("compare", "-", "--folds", 2, stdin=pd.DataFrame({"x": x, "y": np.cos(x)}).to_csv(index=False))
    table = pd.read_csv(io.StringIO(result.stdout), index_col="model")
    assert list(table.index) == ["constant", "ridge", "ADALINE", "ANFIS hybrid", "ANFIS default", "readable rules"]
    # No line helps with a whole period of a cosine. Two bells have 3 parameters each, and their rules 2.
    assert list(table.rmse[:3]) == pytest.approx([0.5**0.5] * 3, rel=0.1)
    assert list(table.parameters[:4]) == [1, 2, 2, 10]
    assert table.rmse["ANFIS default"] < 0.01
    assert (table.seconds[1:] > 0).all()
    assert "regression of 'y' from 'x': 120 rows, 1 input, 2 folds" in result.stderr


def test_classes_bring_in_madaline(cli):
    X, y = make_circles(160, noise=0.05, factor=0.3, random_state=0)
    data = pd.DataFrame(X, columns=["a", "b"]).assign(ring=np.where(y, "inner", "outer")).to_csv(index=False)
    models = json.loads(cli("compare", "-", "--folds", 2, "--json", stdin=data).stdout)["models"]
    errors = {model["model"]: model["error_rate"] for model in models}
    assert errors["constant"] == 0.5
    assert errors["ADALINE"] > 0.3
    assert max(errors["MADALINE"], errors["ANFIS default"]) < 0.15
    assert models[3]["parameters"] == 8 * 3 + 9


@pytest.mark.parametrize("splitter", [RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), GroupKFold(4)])
def test_a_splitter_gives_the_scores_of_scikit_learn(splitter):
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(40, 2)), rng.normal(size=40), np.arange(40) % 7
    groups = groups if isinstance(splitter, GroupKFold) else None
    expected = -cross_val_score(
        LinearRegression(), X, y, groups=groups, cv=splitter, scoring="neg_root_mean_squared_error"
    )
    for folds in splitter, splitter.split(X, y, groups):
        table = compare(X, y, models={"line": LinearRegression()}, folds=folds, groups=groups)
        assert table.attrs["fold_scores"]["line"] == pytest.approx(expected)
        assert table["std"]["line"] == pytest.approx(expected.std(ddof=1))


def test_repeats_draw_the_folds_anew(cli):
    x = np.random.default_rng(0).normal(size=(30, 2))
    data = pd.DataFrame(x, columns=["x", "y"]).to_csv(index=False)

    def fold_scores(*words):
        result = cli("compare", "-", "--models", "constant", "--folds", 3, "--json", *words, stdin=data)
        return json.loads(result.stdout)["models"][0]["fold_scores"]

    assert fold_scores("--repeats", 2) == fold_scores() + fold_scores("--seed", 1)
    assert len(set(fold_scores("--repeats", 2))) == 6
    for options, cause in [
        ({"ordered": True, "repeats": 2}, "time order"),
        ({"folds": GroupKFold(2), "repeats": 2}, "its own repeats"),
        ({"folds": GroupKFold(2)}, "folds: .*groups"),
        ({"folds": [([0, 1], [99])]}, "folds: .*99"),
        ({"folds": []}, "folds: expected at least one"),
    ]:
        with pytest.raises(FistoolError, match=cause):
            compare(x[:, :1], x[:, 1], **options)


def test_a_category_that_a_fold_lacks_gets_a_warning():
    X = pd.DataFrame({"x": np.linspace(0, 1, 40), "shop": ["a", "b"] * 19 + ["a", "rare"]})
    with pytest.warns(FistoolWarning, match="'shop': some folds train on no row with 'rare'"):
        table = compare(X, X.x + (X.shop == "b"), models=["constant", "ridge", "rules"], folds=2)
    assert (table.rmse[1:] < table.rmse["constant"] / 2).all()


def test_errors_come_from_held_out_rows():
    # Leaving one out, the mean of the others misses a row by 6/5 of its distance from the mean of all.
    y = np.array([0.5, 1, 4, 2, 8, 3])
    assert compare(np.arange(6)[:, None], y, models="constant", folds=6).rmse["constant"] == pytest.approx(
        1.2 * y.std()
    )


def test_many_inputs_are_clustered_and_one_failure_spares_the_rest():
    X = np.random.default_rng(0).normal(size=(12, 20))
    assert "c-means" in compare(X, 2 * X[:, 0], models="hybrid", folds=2).note["ANFIS hybrid"]
    table = compare(X, ["rare"] + ["common"] * 11, models="constant,adaline", folds=2)
    assert table.error_rate["constant"] == pytest.approx(1 / 12)
    assert "not trained" in table.note["ADALINE"]


def test_without_numba_only_the_neurons_are_missed():
    script = """
import sys
sys.modules["numba"] = None
from fistool.estimators import compare
print(compare([[at] for at in range(8)], range(8), models="adaline,fit,rules", folds=2).note.to_json())
"""
    notes = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert notes["ADALINE"].startswith("not trained: the neurons need Numba")
    assert notes["ANFIS default"] == "1 rule"
    assert notes["readable rules"].endswith("rules")


def test_too_few_rows():
    with pytest.raises(DataError, match="at least 6 rows"):
        compare(np.eye(4), [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("y", "is_classes"),
    [
        (["a", "b"], True),
        ([1, -1], True),
        ([0, 1, 2] * 5, True),
        ([0, 1, 2], False),
        ([0.5, 1] * 9, False),
        ([3] * 9, False),
    ],
)
def test_task_is_told_from_the_target(y, is_classes):
    assert (task_of(np.array(y)) == "classification") == is_classes


def test_groups_and_order_decide_what_is_held_out():
    X, y = np.random.default_rng(0).normal(size=(12, 1)), np.repeat([0.5, 3.5], 6)
    table = compare(X, y, models="constant", groups=y)
    assert (table.rmse["constant"], table.attrs["folds"]) == (3, 2)
    # The rows 6 to 8 meet the mean of 0 to 5, and 9 to 11 that of 0 to 8.
    table = compare(X, np.arange(12.0), models="constant", ordered=True, folds=2)
    assert table.mae["constant"] == pytest.approx((4.5 + 6) / 2)


def test_models_are_names_systems_or_estimators():
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(30, 2)), columns=["b", "a"])
    models = {"mine": linear(y=[2, 0]), "line": LinearRegression(), "rules": "subtractive-hybrid", "grid": "grid"}
    table = compare(X, 2 * X.a + 1, models=models, folds=2)
    assert list(table.index) == list(models)
    assert list(table.rmse[:2]) == pytest.approx([1, 0])
    assert table.rmse["grid"] < 0.1
    assert "1,048,576 rules" in compare(np.eye(20), np.arange(20.0), models="grid").note["grid lm"]
    with pytest.raises(FistoolError, match="is for classification"):
        compare(X, 2 * X.a, models=["madaline"])


def test_a_given_classifier_is_wrong_where_no_rule_fires():
    table = compare(np.c_[[1, 1, 5, 9, 9, 9]], ["low"] * 3 + ["high"] * 3, models=[grader(), "ridge"], folds=2)
    assert table.error_rate.iloc[0] == pytest.approx(1 / 6)
