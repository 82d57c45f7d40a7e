import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fistool
from fistool import DataError, FistoolError
from fistool.estimators import AdalineClassifier, AdalineRegressor, AnfisClassifier, MadalineClassifier
from tests.neurons.patterns import AND, CORNERS, XOR, plane

BLOBS = make_blobs(60, centers=[(0, 0), (9, 0), (0, 9)], random_state=0)


@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_partial_fit_gives_scikit_learns_lms(chunk):
    X, y = plane(100, 3)
    peer = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.02, max_iter=1, tol=None, shuffle=False)
    model = AdalineRegressor(0.02)
    for at in range(0, 100, chunk):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[at : at + chunk], y[at : at + chunk])))
    assert_allclose([*model.coef_, model.intercept_], [*peer.fit(X, y).coef_, *peer.intercept_])


def test_the_rate_can_change_between_rows():
    model = AdalineRegressor(0.1).partial_fit(np.ones((1, 1)), np.ones(1))
    model.set_params(rate=0.5).partial_fit(np.ones((1, 1)), np.ones(1))
    assert_allclose(model.coef_, 0.1 + 0.5 * 0.8)


@pytest.mark.parametrize("model", [AdalineClassifier(), MadalineClassifier(), AnfisClassifier(max_rules=1)], ids=repr)
@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "c c"],
        [7, -2, 10**12],
        [True, False, False],
        pd.Categorical(list("xyz")),
        pd.array([3, 1, 2], "Int64"),
    ],
    ids=str,
)
def test_any_labels(model, labels):
    X, y = BLOBS[0], pd.Series(labels)[BLOBS[1]]
    assert list(clone(model).fit(X, y).predict(X)) == list(y)


@pytest.mark.parametrize("kind", [AdalineClassifier, MadalineClassifier])
def test_classes_online(kind):
    X, y = BLOBS[0], np.array(["a", "b", "c"])[BLOBS[1]]
    with pytest.raises(DataError, match="classes="):
        kind().partial_fit(X[:1], y[:1])
    model = kind().partial_fit(X[:1], y[:1], classes=["c", "b", "a"])
    for at in range(0, 240, 5):
        model.partial_fit(X[at % 60 :][:5], y[at % 60 :][:5])
    assert model.score(X, y) == 1
    with pytest.raises(DataError, match="'d' is not one of the classes"):
        model.partial_fit(X[:1], ["d"])


def test_a_refused_chunk_changes_nothing():
    model = AdalineClassifier(0.001).partial_fit(*BLOBS)
    before = model.coef_
    with pytest.raises(FistoolError, match="diverges"):
        model.partial_fit(BLOBS[0] * 100, BLOBS[1])
    assert_array_equal(model.coef_, before)


def test_classroom_weights_and_losses():
    model = AdalineClassifier(0.1, tolerance=0.05, stop="last-pattern", trace=True).fit(CORNERS, AND)
    assert_allclose([*model.coef_[0], *model.intercept_], [0.288523, 0.257113, -0.317805], atol=5e-7)
    assert (model.n_iter_, len(model.trace_)) == (2, 8)
    assert model.loss_curve_[0] == pytest.approx(np.mean(np.square([1, 1.1, 1.21, 0.669])))


def test_failure_to_converge_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="get 1 of 4 patterns wrong"):
        assert not MadalineClassifier(1).fit(CORNERS, XOR).converged_


def test_search_finds_the_product_that_xor_needs():
    pipeline = make_pipeline(PolynomialFeatures(), AdalineClassifier())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2]}, cv=[(np.arange(4), np.arange(4))])
    assert search.fit(CORNERS, XOR).best_params_ == {"polynomialfeatures__degree": 2}
    assert search.best_score_ == 1


def test_to_fis_keeps_the_names():
    X, y = plane(50, 2)
    X, y = pd.DataFrame(X, columns=["speed", "load"]), pd.Series(y, name="fuel")
    model = AdalineRegressor().fit(X, y)
    assert_allclose(fistool.evaluate(model.to_fis(), X[["load", "speed"]])["fuel"], model.predict(X))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ma.masked_equal(CORNERS, 1), AND, "NaN"),
        (CORNERS, np.array(["a", None, "b", "a"]), "none missing"),
        (CORNERS, pd.Series(["a", None, "b", "a"], dtype="string"), "NaN"),
        (CORNERS * 1.0, np.array([1, np.nan, 0, 1]), "nan"),
        (CORNERS, AND[:3], "inconsistent"),
        (np.arange(900)[:, None], np.arange(900) // 3, "past the limit"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(DataError, match=message):
        AdalineClassifier().fit(X, y)
