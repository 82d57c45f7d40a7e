"""How long `fit` and `learn` take, by function, estimator and command. The suites `fit` and `rules` have their errors.

Every program runs with its own defaults and so makes another model. The notes give each one's error on new rows.
"""

import tempfile
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anfis_toolbox import ANFISRegressor
from ex_fuzzy.classifiers import FuzzyRulesClassifier
from imodels import FIGSClassifier, FIGSRegressor

import fistool
from benchmarks.harness import best_times, command, figure, peak_megabytes, race, report
from fistool.estimators import AnfisRegressor, RuleClassifier, RuleRegressor

Rows = tuple[np.ndarray, np.ndarray]
#: Takes X and y, and returns a function that predicts.
Learner = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], Any]]

#: A job that takes longer than twice this runs only once.
_BUDGET = 0.25


def _numbers(rows: int, inputs: int, seed: int = 0) -> Rows:
    """The target bends in each of the first eight inputs, so that no search ends early."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, inputs))
    return X, np.sin(2 * X[:, :8].cumsum(axis=1)).sum(axis=1) + rng.normal(0, 0.05, rows)


def _classes(rows: int, inputs: int, seed: int = 0) -> Rows:
    X, y = _numbers(rows, inputs, seed)
    return X, np.digitize(y, [-1, 1])


def _function(build: Callable[..., fistool.TrainingResult]) -> Learner:
    def learner(X: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], Any]:
        result = build(X, y, progress=False)
        return lambda new: fistool.predict(result.fis, new[:, getattr(result, "columns", slice(None))])

    return learner


def _estimator(make: Callable[[], Any]) -> Learner:
    def learner(X: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], Any]:
        (model := make()).fit(X, y)
        return model.predict

    return learner


def _timed(label: str, table: Callable[..., Rows], shape: tuple[int, int], learners: Mapping[str, Learner]) -> float:
    """A row for the first of the learners, beside the others."""
    known, (X, y) = table(*shape), table(1000, shape[1], seed=1)
    times, models = best_times({name: partial(each, *known) for name, each in learners.items()}, _BUDGET)
    misses = {name: np.ravel(predict(X)) - y for name, predict in models.items()}
    errors = (
        f"{name} {np.mean(own != 0):.0%} wrong" if table is _classes else f"{name} RMSE {np.mean(own**2) ** 0.5:.2g}"
        for name, own in misses.items()
    )
    seconds = times.pop("fistool")
    report(f"{label}, {shape[0]:,} x {shape[1]}", seconds, times, note="; ".join(errors))
    return seconds


def _growth(label: str, small: float, large: float) -> None:
    figure(f"{label}, growth for ten times the rows", f"{large / small:.1f}x", large <= 13 * small)


def _fit() -> None:
    ours, peer = {"fistool": _function(fistool.fit)}, {"anfis-toolbox": _estimator(ANFISRegressor)}
    _timed("`fit`", _numbers, (100, 2), ours | peer)
    _timed("`AnfisRegressor`", _numbers, (100, 2), {"fistool": _estimator(AnfisRegressor)} | peer)
    _timed("`fit`", _numbers, (1000, 3), ours | peer)
    # The peer makes a grid, which would have thousands of rules on more inputs.
    _timed("`fit`", _numbers, (1000, 30), ours)
    _growth("`fit`", *(_timed("`fit`", _numbers, (rows, 4), ours) for rows in (10_000, 100_000)))


def _learn() -> None:
    ours = {"fistool": _function(fistool.learn)}
    regressor, classifier = ({"FIGS": _estimator(each)} for each in (FIGSRegressor, FIGSClassifier))
    fuzzy = {"ex-fuzzy": _estimator(partial(FuzzyRulesClassifier, random_state=0))}
    _timed("`learn`, numbers", _numbers, (200, 4), ours | regressor)
    _timed("`RuleRegressor`", _numbers, (200, 4), {"fistool": _estimator(RuleRegressor)} | regressor)
    _timed("`learn`, classes", _classes, (200, 4), ours | classifier)
    _timed("`RuleClassifier`", _classes, (200, 4), {"fistool": _estimator(RuleClassifier)} | fuzzy)
    _timed("`learn`, classes", _classes, (10_000, 10), ours | classifier | fuzzy)
    seconds = [_timed("`learn`, numbers", _numbers, (rows, 10), ours | regressor) for rows in (10_000, 100_000)]
    _growth("`learn`", *seconds)
    small, large = (
        peak_megabytes(partial(fistool.learn, *_numbers(rows, 30), max_rules=2, progress=False))
        for rows in (10_000, 100_000)
    )
    figure(
        "`learn`, 100,000 x 30, memory for 2 rules",
        f"{large:.0f} MB",
        large < 11 * small,
        f"{small:.0f} MB for a tenth",
    )


def _commands() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in 100, 10_000:
            np.savetxt(path := Path(folder, "rows.csv"), np.column_stack(_numbers(rows, 4)), delimiter=",")
            for name in "train", "learn":
                race(f"`fistool {name}`, {rows:,} x 4", command(name, path), budget=_BUDGET)
    race("`fistool compare examples/data.txt`", command("compare", "examples/data.txt"), budget=_BUDGET)


def run() -> None:
    with warnings.catch_warnings(action="ignore"):
        for build in fistool.fit, fistool.learn:  # importing is no part of the times
            build(*_numbers(10, 1), progress=False)
        _fit()
        _learn()
    _commands()
