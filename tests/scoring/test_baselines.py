"""The trivial models in every summary, the scores of classes, and categories that training did not meet."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils import get_tags

import fistool
from fistool import DataError, FistoolWarning
from fistool.estimators import AdalineRegressor, AnfisClassifier, AnfisRegressor, RuleClassifier, RuleRegressor
from tests.scoring.systems import grader, linear
from tests.training.helpers import wave


def shops(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(size=rows), "shop": rng.choice(["a", "b", "c"], rows)})
    return X, (3 * X.x + X.shop.map({"a": 0, "b": 2, "c": 1}) + rng.normal(0, 0.1, rows)).rename("sales")


def trivial_errors(X, y, new_X, new_y):
    """The errors on the new rows of the mean and of scikit-learn's line."""
    line = LinearRegression().fit(pd.get_dummies(pd.DataFrame(X)), y).predict(pd.get_dummies(pd.DataFrame(new_X)))
    return pytest.approx([np.sqrt(np.mean((new_y - y.mean()) ** 2)), root_mean_squared_error(new_y, line)])


def test_train_shows_the_mean_and_the_line_on_the_rows_that_judge_it():
    (X, y), checking = wave(80), wave(40, seed=1)
    for validation, rows in (None, "training"), (checking, "validation"):
        result = fistool.train(fistool.generate(X, y), X, y, epochs=1, validation=validation)
        found = result.baseline
        assert [*found.mean_rmses, *found.linear_rmses] == trivial_errors(X, y, *(validation or (X, y)))
        assert f"{found.linear_rmses[0]:.6g} (the RMSE of a straight line, on the {rows} rows)" in str(result)


def test_fit_measures_the_mean_on_the_rows_that_it_held_out():
    (X, y), (new_X, new_y) = wave(60), wave(30, seed=1)
    result = fistool.fit(X, y, max_rules=1, validation=(new_X, new_y + 5))
    assert result.baseline.mean_rmses == pytest.approx([np.sqrt(np.mean((new_y + 5 - y.mean()) ** 2))])
    assert result.baseline.linear_rmses == pytest.approx([result.baseline_rmse])


@pytest.mark.parametrize("command", ["learn", "train"])
def test_a_test_is_set_beside_the_training_rows_mean_and_line(cli, tmp_path, command):
    (X, y), (new_X, new_y) = shops(), shops(40, seed=1)
    X.join(y).to_csv(tmp_path / "old.csv", index=False)
    new_X.join(new_y).to_csv(tmp_path / "new.csv", index=False)
    words = command, tmp_path / "old.csv", "--test", tmp_path / "new.csv", "--max-rules", 4 if command == "learn" else 1
    facts = json.loads(cli(*words, "--json").stdout)
    found = facts["scores"]["test"]["baseline"] if command == "learn" else facts["test_baseline"]
    assert found["mean_rmses"] + found["linear_rmses"] == trivial_errors(X, y, new_X, new_y)
    new_X.assign(shop=["d", *new_X.shop[1:]]).join(new_y).to_csv(tmp_path / "new.csv", index=False)
    tested = cli(*words, "-o", tmp_path / "model.fis")
    assert "always answering the mean, on the test rows" in tested.stdout
    for result in tested, cli("score", tmp_path / "model.fis", tmp_path / "new.csv"):
        assert result.exit_code == 0
        outcome = "no category's condition is met" if command == "learn" else "an average category stands in"
        assert f"'shop' has no category 'd', so {outcome} in 1 row" in result.stderr


@pytest.mark.parametrize("out_of_range", ["warn", "clip", "error"])
def test_an_unseen_category_is_not_out_of_range_nor_taken_for_the_last_one(out_of_range):
    X = pd.DataFrame({"shop": list("abc") * 20})
    fis = fistool.learn(X, np.where(X.shop == "c", "busy", "calm"), max_rules=2).fis
    with pytest.warns(FistoolWarning) as caught:
        scores = fistool.score(fis, {"shop": ["c", "d"]}, ["busy", "calm"], out_of_range=out_of_range)
    assert scores.accuracy == 1
    assert ["no category 'd'" in str(each.message) for each in caught] == [True]


def test_learn_shows_the_commonest_class(cli):
    table = pd.DataFrame({"x": np.arange(100), "y": ["no"] * 80 + ["yes"] * 20})
    assert "80.0% right (50.0% balanced) by always answering 'no'" in str(fistool.learn(table[["x"]], table.y))
    facts = json.loads(cli("learn", "-", "--test", "25%", "--json", stdin=table.to_csv(index=False)).stdout)
    tested = facts["scores"]["test"]
    assert (tested["rows"], tested["baseline"]["majority"]) == (25, "no")
    assert 75 * facts["baseline"]["accuracy"] + 25 * tested["baseline"]["accuracy"] == pytest.approx(80)


def test_class_weight_trades_accuracy_for_the_rare_class(cli):
    # The top third of x holds every "yes", and yet only a quarter of its rows are.
    X = pd.DataFrame({"x": np.linspace(0, 1, 600)})
    y = pd.Series(np.where((X.x > 2 / 3) & (X.index % 4 == 0), "yes", "no"), name="y")
    table = X.join(y).to_csv(index=False)
    for weight, word in ("balanced", "balanced"), ({"yes": 11}, "yes=11"):
        model = RuleClassifier(class_weight=weight).fit(X, y)
        assert model.predict_proba(X[-1:])[0, 1] > 0.6
        assert model.result_.balanced_accuracy > 0.8
        facts = json.loads(cli("learn", "-", "--class-weight", word, "--json", stdin=table).stdout)
        assert facts["balanced_accuracy"] == pytest.approx(model.result_.balanced_accuracy)
        assert facts["accuracy"] < facts["baseline"]["accuracy"] == pytest.approx(11 / 12)
    assert "such as Yes=5" in cli("learn", "-", "--class-weight", "even", stdin=table).stderr


def test_each_output_has_the_baseline_of_its_own_rows():
    X, y = np.array([[1.0, 0], [2, 0], [3, 0], [4, 0]]), [[2, 0], [2, 2], [5, 4], [3, np.nan]]
    with pytest.warns(FistoolWarning, match="leave out 1 row"):
        found = fistool.score(linear(p=[1, 0], q=[1, 0]), X, y).baseline
    assert [*found.mean_rmses, *found.linear_rmses] == pytest.approx([1.5**0.5, (8 / 3) ** 0.5, 1.05**0.5, 0])


def test_training_says_when_it_has_more_parameters_than_rows():
    X, y = wave(20)
    start = fistool.generate(X, y)  # 4 bells of 3 parameters, and 4 rules of 3
    with pytest.warns(FistoolWarning, match="24 parameters were trained on 20 rows"):
        fistool.train(start, X, y, method="hybrid", epochs=1)
    assert "24 parameters were trained on 20 rows" in str(fistool.train(start, X, y, epochs=1))
    assert not fistool.train(start, X, y, method="hybrid", epochs=1, freeze="premises").too_few_rows


@pytest.mark.parametrize("model", [RuleClassifier(), AnfisClassifier(max_rules=1)], ids=repr)
def test_kappa_and_auc_are_those_of_scikit_learn(model):
    X, y = wave(150, noise=0.7)
    labels = np.where(y > 0.6, "yes", "no")
    scores = fistool.score(model.fit(X, labels).fis_, X[:, list(getattr(model.result_, "columns", (0, 1)))], labels)
    assert scores.kappa == pytest.approx(cohen_kappa_score(labels, model.predict(X)))
    assert scores.auc == pytest.approx(roc_auc_score(labels, model.predict_proba(X)[:, 1]), abs=1e-3)


def test_kappa_and_auc_by_hand():
    X, y = np.array([[0.1, 0], [0.6, 0], [0.4, 0], [0.9, 0], [0.8, 0]]), [0, 0, 1, 1, 1]
    scores = fistool.score(linear(y=[1, 0]), X, y, task="classification")
    # Of 6 pairs, 5 are in order. Agreement is 3 / 5, where chance gives (2 * 2 + 3 * 3) / 25.
    assert (scores.auc, scores.kappa) == pytest.approx((5 / 6, (15 - 13) / (25 - 13)))
    assert scores.to_dict()["baseline"] == {"majority": "1", "accuracy": 0.6, "balanced_accuracy": 0.5}
    lone = fistool.score(grader(), [1, 2], ["low", "low"])
    assert np.isnan([lone.kappa, lone.auc]).all()


@pytest.mark.parametrize("model", [RuleRegressor(), AnfisRegressor(max_rules=1)], ids=repr)
def test_an_unseen_category_ends_no_cross_validation_but_evaluate_refuses_it(model):
    X, y = shops()
    X.loc[0, "shop"] = "rare"
    with pytest.warns(FistoolWarning, match="no category 'rare'"):
        assert cross_val_score(model, X, y, cv=KFold(2), error_score="raise").min() > 0.6
    fis, new = model.fit(X[1:], y[1:]).fis_, pd.DataFrame({"x": 0.5, "shop": ["a", "b", "rare", None]})
    with pytest.warns(FistoolWarning, match="no category 'rare', 'missing'"):
        low, high, *unseen = model.predict(new)
    assert low - 0.1 < unseen[0] == unseen[1] < high + 0.1
    with pytest.warns(FistoolWarning) as caught:
        assert fistool.score(fis, X, y).rows == len(X)
    assert "no category 'rare'" in str(caught[0].message)
    with pytest.raises(DataError, match="no category 'rare'"):
        fistool.evaluate(fis, X)


def test_an_unseen_category_that_fires_no_rule_gets_the_trivial_answer():
    X, new = pd.DataFrame({"shop": ["a"] * 20 + ["b"] * 80}), pd.DataFrame({"shop": ["c"]})
    numbers, classes = RuleRegressor().fit(X, 10.0 * (X.shop == "a")), RuleClassifier().fit(X, X.shop.str.upper())
    with pytest.warns(FistoolWarning, match="no category 'c'"):
        assert (numbers.predict(new), classes.predict(new)) == (2, "B")


def test_the_tags_say_which_estimators_take_text():
    models = RuleClassifier(), AnfisRegressor(), AnfisRegressor(terms=2), AdalineRegressor()
    assert [get_tags(model).input_tags.string for model in models] == [True, True, False, False]
