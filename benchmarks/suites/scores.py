"""How long `score` and `importance` take, beside an estimator's answers and scikit-learn's metrics."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression

import fistool
from benchmarks.harness import command, race
from fistool.estimators import AnfisClassifier, AnfisRegressor

_BUDGET = 0.3


def _table(rows: int, seed: int = 1) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 4))
    return X, 3 + np.sin(4 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, rows)


def _classes(y: np.ndarray) -> np.ndarray:
    return np.digitize(y, [3, 3.4])


def _scores(regressor: AnfisRegressor, classifier: AnfisClassifier, rows: int) -> None:
    X, y = _table(rows)
    labels = _classes(y)

    def for_numbers() -> float:
        answers = regressor.predict(X)
        for measure in metrics.mean_absolute_error, metrics.r2_score, metrics.mean_absolute_percentage_error:
            measure(y, answers)
        metrics.root_mean_squared_error(y, LinearRegression().fit(X, y).predict(X))  # the baseline
        return metrics.root_mean_squared_error(y, answers)

    def for_classes() -> np.ndarray:
        probabilities = classifier.predict_proba(X)
        answers = classifier.classes_[probabilities.argmax(axis=1)]
        for measure in metrics.accuracy_score, metrics.precision_recall_fscore_support, metrics.cohen_kappa_score:
            measure(labels, answers)
        metrics.roc_auc_score(labels, probabilities, multi_class="ovr")
        return metrics.confusion_matrix(labels, answers)

    timed, score = partial(race, budget=_BUDGET), partial(fistool.score, out_of_range="ignore")
    timed(f"`score`, numbers, {rows:,} rows", lambda: score(regressor.fis_, X, y).rmse, {"scikit-learn": for_numbers})
    timed(
        f"`score`, classes, {rows:,} rows",
        lambda: score(classifier.fis_, X, labels).confusion,
        {"scikit-learn": for_classes},
    )


def run() -> None:
    X, y = _table(300, seed=0)
    regressor = AnfisRegressor(clusters=4, epochs=10).fit(X, y)
    classifier = AnfisClassifier(clusters=4, epochs=10).fit(X, _classes(y))
    for rows in 100, 100_000, 1_000_000:
        _scores(regressor, classifier, rows)
    for rows in 1000, 10_000:
        known, settings = _table(rows), {"scoring": "neg_root_mean_squared_error", "n_repeats": 10}
        ours = partial(fistool.importance, regressor.fis_, *known)
        peer = {"scikit-learn": partial(permutation_importance, regressor, *known, **settings)}
        race(f"`importance`, {rows:,} rows", ours, peer, tolerance=None, budget=_BUDGET)
    with tempfile.TemporaryDirectory() as folder:
        fistool.write(regressor.fis_, model := Path(folder, "model.fis"))
        for rows in 100, 100_000:
            np.savetxt(data := Path(folder, "rows.csv"), np.column_stack(_table(rows)), delimiter=",")
            race(f"`fistool score`, {rows:,} rows", command("score", model, data), budget=_BUDGET)
