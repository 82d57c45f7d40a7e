"""Workload G (online LMS, 10 inputs, 100,000 rows), MADALINE's success by seed, and what the estimators add."""

import itertools
from functools import partial

import numpy as np
from padasip.filters import FilterLMS
from sklearn.linear_model import LinearRegression, SGDRegressor

import fistool
from benchmarks.harness import SHARED, Job, best_times, command, duration, figure, race
from fistool.estimators import AdalineRegressor, AnfisRegressor, MadalineClassifier
from fistool.neurons import Adaline, Madaline

RATE = 0.01


def _workload_g() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 10))
    y = X @ rng.normal(size=10) + rng.normal(0, 0.1, len(X))
    sgd = partial(SGDRegressor, penalty=None, learning_rate="constant", eta0=RATE, max_iter=1, tol=None, shuffle=False)
    # padasip has no bias, so it gets a column of ones.
    rows, padded = list(zip(X, y, strict=True)), list(zip(np.column_stack([X, np.ones(len(X))]), y, strict=True))
    chunks = [(X[at : at + 1], y[at : at + 1]) for at in range(500)]

    def whole(rate: float | None) -> np.ndarray:
        neuron = Adaline(10, rate)
        neuron.train(X, y, epochs=1)
        return neuron.weights

    def by_row(rate: float | None) -> np.ndarray:
        neuron = Adaline(10, rate)
        for x, target in rows:
            neuron.update(x, target)
        return neuron.weights

    def padasip() -> np.ndarray:
        lms = FilterLMS(11, mu=RATE, w="zeros")
        for x, target in padded:
            lms.adapt(target, x)
        return lms.w[:-1]

    def by_partial_fit(model: AdalineRegressor | SGDRegressor) -> np.ndarray:
        for chunk in chunks:
            model.partial_fit(*chunk)
        return model.coef_

    by_row(RATE)  # compiling is no part of the times
    peer: dict[str, Job] = {"SGDRegressor": lambda: sgd().fit(X, y).coef_}
    race("G, whole array", lambda: whole(RATE), peer)
    race("G, `AdalineRegressor.fit`", lambda: AdalineRegressor(RATE, epochs=1, tolerance=0).fit(X, y).coef_, peer)
    race("G, automatic rate", lambda: whole(None), peer, tolerance=0.05, note="standardising too, which the peer skips")
    for count in 100, 1_000_000:
        some = np.resize(X, (count, 10)), np.resize(y, count)
        race(
            f"G on {count:,} rows, `AdalineRegressor.fit`",
            lambda some=some: AdalineRegressor(RATE, epochs=1, tolerance=0).fit(*some).coef_,
            {"SGDRegressor": lambda some=some: sgd().fit(*some).coef_},
            budget=0.3,
        )
    race("G, row by row", lambda: by_row(RATE), {"padasip": padasip})
    race("G, row by row, automatic rate", lambda: by_row(None), {"padasip": padasip}, tolerance=0.05)
    peer = {"SGDRegressor": lambda: by_partial_fit(sgd())}
    race("`partial_fit`, 500 single rows", lambda: by_partial_fit(AdalineRegressor(RATE)), peer)


def _success_by_seed() -> None:
    for bits, rule, hidden in (2, 1, 2), (2, 2, 2), (3, 2, 3), (3, 2, 6):
        X = np.array(list(itertools.product([1, -1], repeat=bits)))
        reports = [Madaline(bits, hidden, rule, seed=seed).train(X, -X.prod(axis=1)) for seed in range(100)]
        solved = sum(report.converged for report in reports)
        label = f"{'XOR' if bits == 2 else '3-bit parity'}, Rule {'I' * rule}, {hidden} hidden units"
        figure(
            label, f"{solved} of 100 seeds", solved >= 95, f"median {np.median([r.epochs for r in reports]):g} epochs"
        )


def _overhead(label: str, estimator: Job, bare: Job) -> None:
    times, _ = best_times({"estimator": estimator, "bare": bare})
    figure(label, duration(times["estimator"]), note=f"{times['estimator'] / times['bare']:.2f} times the bare call")


def _estimators() -> None:
    X = np.random.default_rng(0).uniform(-1, 1, (100_000, 3))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2]
    model, signs = AnfisRegressor(max_rules=4).fit(X[:500], y[:500]), np.where(y[:5000] > 0, 1, -1)
    _overhead(
        "`AnfisRegressor.predict`, 100,000 rows", lambda: model.predict(X), lambda: fistool.predict(model.fis_, X)
    )
    _overhead(
        "`MadalineClassifier.fit`, 5,000 rows, 50 epochs",
        lambda: MadalineClassifier(8, rule=2, epochs=50).fit(X[:5000], signs),
        lambda: Madaline(3, 8, rule=2).train(X[:5000], signs, epochs=50),
    )


def _real_data() -> None:
    for path in sorted(SHARED.glob("regression/[cpy]*.txt")):
        data = np.loadtxt(path)
        X, y = data[:, :-1], data[:, -1]
        ours, best = (
            np.sqrt(np.mean((m.fit(X, y).predict(X) - y) ** 2)) for m in (AdalineRegressor(), LinearRegression())
        )
        figure(
            f"ADALINE's defaults, {path.stem} unscaled",
            f"RMSE {ours:.5g}",
            ours < 1.01 * best,
            f"least squares {best:.5g}",
        )


def run() -> None:
    _workload_g()
    _success_by_seed()
    _real_data()
    _estimators()
    race("`fistool neuron adaline`", command("neuron", "adaline", "examples/and.csv", "--rate", 0.1, "--trace"))
