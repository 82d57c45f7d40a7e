"""The errors of `fit` beside ridge regression, and of "lm" beside "hybrid" on imported systems."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn import datasets
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fistool
from benchmarks import workloads
from benchmarks.harness import SHARED, duration, figure

_TARGETS = {"diabetes": 55.5, "yacht": 0.8, "concrete": 5.8, "power-plant": 4.0}


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "diabetes", *datasets.load_diabetes(return_X_y=True)
    for name in ("yacht", "concrete", "power-plant") if SHARED.is_dir() else ():
        data = np.loadtxt(SHARED / "regression" / f"{name}.txt")
        yield name, data[:, :-1], data[:, -1]
    wine, iris = datasets.load_wine().data, datasets.load_iris().data
    yield "wine (alcohol)", wine[:, 1:], wine[:, 0]
    yield "iris (petal width)", iris[:, :3], iris[:, 3]
    yield "Friedman 1", *datasets.make_friedman1(10_000, noise=1, random_state=0)
    yield "Friedman 2", *datasets.make_friedman2(300, noise=100, random_state=0)
    yield "Friedman 3", *datasets.make_friedman3(300, noise=0.1, random_state=0)
    rng = np.random.default_rng(0)
    codes, heavy = rng.integers(0, 4, (400, 4)), rng.standard_t(1.5, (300, 4))
    effects = rng.normal(size=4)[codes[:, 0]] + codes[:, 1] * (codes[:, 2] > 1)
    yield "synthetic codes", codes, effects + rng.normal(0, 0.3, 400)
    yield "synthetic heavy tails", heavy, heavy.sum(axis=1) + rng.standard_t(2, 300)
    yield "synthetic noise", rng.normal(size=(200, 8)), rng.normal(size=200)


def _fit(name: str, X: np.ndarray, y: np.ndarray) -> None:
    folds, predicted, rules = KFold(5, shuffle=True, random_state=0), np.empty(len(y)), []
    began = time.perf_counter()
    for known, held in folds.split(X):
        fis = fistool.fit(X[known], y[known], progress=False).fis
        predicted[held] = fistool.predict(fis, X[held])
        rules.append(len(fis.rules))
    seconds, error = (time.perf_counter() - began) / 5, _rms(predicted - y)
    ridge = _rms(
        cross_val_predict(make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 30))), X, y, cv=folds) - y
    )
    figure(
        f"fit, {name}, {len(X):,} x {X.shape[1]}, 5-fold RMSE",
        f"{error:.3g}",
        error <= min(1.02 * ridge, _TARGETS.get(name, np.inf)),
        f"ridge {ridge:.3g}; {min(rules)} to {max(rules)} rules; {duration(seconds)} a fit",
    )


def _imported() -> Iterator[fistool.FIS]:
    """The first system of modest size from each repository of the corpus."""
    for folder in sorted(SHARED.glob("fis-corpus/*/")):
        for path in sorted(folder.glob("*.fis")):
            try:
                fis = fistool.to_sugeno(fistool.read(path))
                fistool.evaluate(fis, workloads.rows(fis, 1))
            except fistool.FistoolError:
                continue
            if not fis.is_type2 and len(fis.rules) <= 130 and len(fis.inputs) <= 8:
                yield fis
                break


def _tuning() -> None:
    """Each system is tuned on 300 rows of its own outputs, bent and with noise added, and judged on other rows."""
    rng, ratios = np.random.default_rng(0), []
    for fis in _imported():
        X = workloads.rows(fis, 2000)
        X = X[fistool.diagnose(fis, X).ok]
        if len(X) < 800 or (spread := (own := fistool.evaluate(fis, X)).std(axis=0)).min() < 1e-9:
            continue
        turn = rng.normal(size=(X.shape[1], own.shape[1])) / np.sqrt(X.shape[1])
        y = own + spread * (0.5 * np.sin(StandardScaler().fit_transform(X) @ turn) + rng.normal(0, 0.1, own.shape))
        methods = {}, {"method": "hybrid"}, {"method": "hybrid", "epochs": 100}
        tuned = [fistool.train(fis, X[:300], y[:300], progress=False, **how).fis for how in methods]
        lm, *hybrids = (_rms((fistool.evaluate(each, X[300:]) - y[300:]) / spread) for each in tuned)
        ratios.append(lm / min(hybrids))
    if ratios:
        mean, found = np.exp(np.log(ratios).mean()), np.array(ratios)
        figure(
            f"{len(found)} imported systems, held-out RMSE of lm over hybrid's (the better of 10 and 100 epochs)",
            f"{mean:.2f}",
            mean < 1,
            f"geometric mean; over 5 % better on {sum(found < 0.95)}, over 5 % worse on {sum(found > 1.05)},"
            f" at worst {found.max():.2f}",
        )


def run() -> None:
    for table in _tables():
        _fit(*table)
    _tuning()
