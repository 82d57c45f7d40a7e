import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fistool
from fistool import FistoolError
from fistool.estimators import AnfisClassifier, AnfisRegressor
from tests.learning.test_categories import patients

X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (150, 2)), columns=["a", "b"])
Y = pd.DataFrame({"wave": np.sin(3 * X.a) * X.b, "plane": 2 * X.a - X.b})


def test_default_is_fit_with_the_frames_names():
    model = AnfisRegressor(max_rules=4).fit(X[:100], Y[:100], validation=(X[100:], Y[100:]))
    assert model.fis_ == fistool.fit(X[:100], Y[:100], max_rules=4, validation=(X[100:], Y[100:])).fis
    assert list(model.fis_.output_names) == ["wave", "plane"]
    assert pickle.loads(pickle.dumps(model)).score(X, Y) > 0.99
    assert [model.predict(X[:rows]).shape for rows in (0, 1)] == [(0, 2), (1, 2)]


def test_structure_and_method_reach_generate_and_train():
    model = AnfisRegressor(terms=3, shape="gaussmf", method="hybrid", epochs=3, step_size=0.1)
    start, validation = fistool.generate(X[:99], Y[:99], terms=3, shape="gaussmf"), (X[99:], Y[["plane", "wave"]][99:])
    expected = fistool.train(start, X[:99], Y[:99], method="hybrid", epochs=3, step_size=0.1, validation=validation)
    assert model.fit(X[:99], Y[:99], validation=validation).fis_ == expected.fis
    assert model.result_.validation_rmse == expected.validation_rmse
    assert len(AnfisRegressor(clusters=3, epochs=1).fit(X, Y.wave).fis_.rules) == 3


def test_a_loaded_system_is_matched_by_name(tmp_path):
    start = fistool.generate(X, Y)
    fistool.write(start, tmp_path / "start.fis")
    swapped = X[["b", "a"]], Y[["plane", "wave"]]
    model = AnfisRegressor(tmp_path / "start.fis", method="hybrid", epochs=2).fit(*swapped)
    expected = fistool.train(start, X, Y, method="hybrid", epochs=2).fis
    assert model.fis_ == expected
    assert_allclose(model.predict(swapped[0]), fistool.evaluate(expected, X)[["plane", "wave"]])


def test_search_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), AnfisRegressor(epochs=3))
    search = GridSearchCV(pipeline, {"anfisregressor__terms": [1, 3]}, cv=2).fit(X, Y.wave)
    assert search.best_params_ == {"anfisregressor__terms": 3}


def test_classifier_learns_a_ring_with_sensible_probabilities():
    points, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
    model = AnfisClassifier(max_rules=6).fit(points[:100], y[:100], validation=(points[100:200], y[100:200]))
    assert model.score(points[200:], y[200:]) > 0.95
    assert model.predict_proba(points[200:])[np.arange(200), y[200:]].mean() > 0.9
    outputs = fistool.predict(model.fis_, points, out_of_range="ignore")
    assert_array_equal(outputs > 0.5, model.predict(points))


def test_a_loaded_classifier_answers_with_the_nearest_label():
    x = fistool.Variable("x", (0, 10), [("any", "gbellmf", (10, 1, 5))])
    same = fistool.sugeno([x], [fistool.Variable("y", (0, 10), [("x", "linear", (1, 0))])], [fistool.Rule((1,), 1)])
    model = AnfisClassifier(same, method="hybrid", epochs=0).fit([[1], [2], [6]], [1, 2, 6])
    assert_array_equal(model.predict([[0], [1.4], [1.6], [3.9], [4.1], [9]]), [1, 1, 2, 2, 6, 6])


@pytest.mark.parametrize("settings", [{"consequent": "constant"}, {"method": "hybrid"}, {"generate": "fcm"}])
def test_max_rules_holds_beside_other_settings(settings):
    rows = np.random.default_rng(0).uniform(size=(60, 4))
    assert len(AnfisClassifier(max_rules=4, epochs=2, **settings).fit(rows, rows[:, 0] > 0.5).fis_.rules) == 4


def days(rows):
    """Each kind of pain adds its own amount, and they are not in alphabetical order."""
    return rows.pain.fillna("").map({"dull": 3, "none": 0, "sharp": 9, "": -2}) + 2 * rows.smokes + rows.age / 10


@pytest.mark.parametrize("form", [pd.DataFrame, np.array], ids=["frame", "array"])
@pytest.mark.parametrize("settings", [{}, {"epochs": 1}])
def test_columns_of_text_are_taken_as_fit_takes_them(form, settings):
    (known, _), (new, _) = patients(), patients(seed=1)
    model = AnfisRegressor(max_rules=1, **settings).fit(form(known), days(known), validation=(form(new), days(new)))
    assert_allclose(model.predict(form(new)), days(new), atol=0.05)
    with pytest.warns(fistool.FistoolWarning, match="no category 'mild'"):
        model.predict(form(new.assign(pain="mild")))


def test_text_reaches_a_classifier_and_a_given_system_but_no_grid():
    (known, _), (new, _) = patients(), patients(seed=1)
    classifier = AnfisClassifier(max_rules=1).fit(known, known.pain == "sharp")
    assert_array_equal(classifier.predict(new), new.pain == "sharp")
    start, turned = fistool.fit(known, days(known), max_rules=1).fis, known.iloc[:, ::-1]
    tuned = AnfisRegressor(start, epochs=1).fit(turned, days(known) + 1)
    assert_allclose(tuned.predict(new.iloc[:, ::-1]), days(new) + 1, atol=0.05)
    with pytest.raises(fistool.DataError, match="'pain' holds text, such as 'dull', but a grid"):
        AnfisRegressor(terms=2).fit(known, days(known))


@pytest.mark.parametrize("settings", [{"max_rules": 1}, {"terms": 1, "epochs": 1}])
def test_a_dummy_that_was_never_true_in_training_may_be_true_later(settings):
    model = AnfisRegressor(**settings).fit(X.assign(rare=False), Y.plane)
    assert_allclose(model.predict(X.assign(rare=True)), Y.plane, atol=1e-3)


def test_mistakes(tipper):
    start = fistool.generate(X, Y)
    for model, y, message in [
        (AnfisRegressor(tipper, method="hybrid"), Y, "to_sugeno"),
        (AnfisRegressor(start, terms=3), Y, "none to build; leave out terms"),
        (AnfisRegressor(terms=3, max_rules=4), Y, "give 9 rules, but at most 4 are allowed; raise max_rules"),
        (AnfisRegressor(start, max_rules=2), Y, "at most 2"),
        (AnfisRegressor(step_size=0.1), Y, "step_size= is for"),
        (AnfisRegressor(method="hybird"), Y, "did you mean 'hybrid'"),
        (AnfisClassifier(start), np.arange(150) % 3, "one for each of 3 classes"),
    ]:
        with pytest.raises(FistoolError, match=message):
            model.fit(X, y)


@pytest.mark.parametrize("kind", [AnfisRegressor, AnfisClassifier])
def test_groups_and_order_reach_fit(kind):
    model, y, groups = kind(max_rules=1), Y.plane > 0, pd.Series(np.arange(150) // 15)
    assert model.fit(X, y, groups=groups).result_.held_out == "by whole groups (out of 10)"
    assert model.fit(X, y, ordered=True).result_.held_out == "in time order"
    dated = X.set_axis(pd.date_range("2024-01-01", periods=150))
    assert "by the dates of the index" in model.fit(dated, y.to_numpy()).result_.held_out
    with pytest.raises(FistoolError, match="different pandas indexes"):
        model.fit(X, y, groups=groups[::-1])


@pytest.mark.parametrize("settings", [{"max_rules": 1}, {"terms": 2, "epochs": 2}])
def test_naming_the_method_lm_changes_nothing(settings):
    named, default = (AnfisRegressor(method=method, **settings).fit(X[:30], Y.wave[:30]) for method in ("lm", None))
    assert named.fis_ == default.fis_
    assert pickle.loads(pickle.dumps(named)).method == "lm"
