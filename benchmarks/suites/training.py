"""The speed and memory of `train`."""

import time

import numpy as np
from anfis_toolbox import ANFISRegressor
from fuzzytool import ANFIS
from threadpoolctl import threadpool_limits

import fistool
from benchmarks.harness import SHARED, best_times, duration, figure, peak_megabytes, race, report
from examples import mackey_glass

Rows = tuple[np.ndarray, np.ndarray]


def surface(count: int) -> Rows:
    """Workload E's function of four inputs."""
    X = np.random.default_rng(0).uniform(-1, 1, (count, 4))
    return X, np.sin(np.pi * X[:, 0]) * X[:, 1] + np.exp(-2 * X[:, 2] ** 2) + X[:, 3] ** 2 / 2


def _mackey_glass() -> tuple[Rows, Rows]:
    """Jang's own rows, or without them a freshly integrated series."""
    if not SHARED.is_dir():
        return mackey_glass.rows()
    training, checking = (np.loadtxt(SHARED / "regression" / f"mackey-glass-{name}.txt") for name in ("train", "check"))
    return (training[:, :-1], training[:, -1]), (checking[:, :-1], checking[:, -1])


def _hybrid(label: str, rows: Rows, terms: int, epochs: int, target: float) -> None:
    start = fistool.generate(*rows, terms=terms)

    def peer(threads: int | None) -> ANFIS:
        with threadpool_limits(threads):
            return ANFIS(4, n_mf=terms).fit(*rows, epochs=epochs)

    jobs = {
        "fistool": lambda: fistool.train(start, *rows, method="hybrid", epochs=epochs, progress=False),
        "fuzzytool": lambda: peer(None),
        "fuzzytool on one thread": lambda: peer(1),
    }
    times, _ = best_times(jobs, budget=2)
    ours = times.pop("fistool") / epochs
    # fuzzytool ends with one more solve, which is counted as an epoch in its favour.
    report(f"{label}, a hybrid epoch", ours, {name: each / (epochs + 1) for name, each in times.items()}, target)


@threadpool_limits.wrap(1)  # threads only slow the peer on matrices this small
def _to_best(training: Rows, checking: Rows) -> None:
    start = fistool.generate(*training)
    times, results = best_times({"fistool": lambda: fistool.train(start, *training, progress=False)})
    error = np.sqrt(np.mean((fistool.predict(results["fistool"].fis, checking[0]) - checking[1]) ** 2))
    figure("D, checking RMSE with defaults", f"{error:.5f}", error <= 0.0015)

    def peer(epochs: int) -> ANFISRegressor:
        return ANFISRegressor(n_mfs=2, mf_type="bell", optimizer="hybrid_adam", learning_rate=0.03, epochs=epochs)

    # Its best epoch is found first, so that the timed run spends nothing on checking.
    errors = np.sqrt(peer(500).fit(*training, validation_data=checking).training_history_["val"])
    began = time.perf_counter()
    peer(epochs := int(errors.argmin()) + 1).fit(*training)
    note = f"the peer's best is {errors.min():.5f}, at epoch {epochs} of 500"
    report("D, time to the best model", times["fistool"], {"anfis-toolbox": time.perf_counter() - began}, 30, note)


def _million_rows(method: str) -> None:
    X, y = surface(1_000_000)
    start = fistool.generate(X, y)

    def job(count: int) -> fistool.TrainingResult:
        return fistool.train(start, X[:count], y[:count], method=method, epochs=5, progress=False)

    times, _ = best_times({"tenth": lambda: job(100_000), "all": lambda: job(len(X))})
    growth, megabytes = times["all"] / times["tenth"], peak_megabytes(lambda: job(len(X)))
    note = f"{growth:.1f} times as long as 100,000 rows; {megabytes:.0f} MB at most, for 40 MB of data"
    figure(
        f"1,000,000 rows, 16 rules, 5 epochs of {method}", duration(times["all"]), growth < 13 and megabytes < 200, note
    )


def _online(rows: Rows) -> None:
    from padasip.filters import FilterRLS

    X, y = rows
    start = fistool.generate(X, y)
    degrees = [
        np.array([fistool.membership(start, term, column) for term in variable.terms])
        for variable, column in zip(start.inputs, X.T, strict=True)
    ]
    strengths = np.einsum("an,bn,cn,dn->nabcd", *degrees).reshape(len(X), -1)
    shares, extended = strengths / strengths.sum(axis=1, keepdims=True), np.column_stack([X, np.ones(len(X))])
    design = (shares[:, :, None] * extended[:, None]).reshape(len(X), -1)

    def peer() -> np.ndarray:
        rls = FilterRLS(design.shape[1], mu=1, eps=1e-6, w="zeros")
        rls.run(y, design)
        return design @ rls.w

    race(
        f"recursive least squares, 16 rules, {len(X):,} rows",
        lambda: fistool.OnlineLearner(start).update(X, y).predict(X),
        {"padasip": peer},
        tolerance=1e-5,
        note="the peer is handed the design matrix",
    )


def run() -> None:
    (training, checking), large = _mackey_glass(), surface(20_000)
    _hybrid("D", training, terms=2, epochs=100, target=3)
    _hybrid("E", large, terms=3, epochs=4, target=6)
    start = fistool.generate(*large, terms=3)
    megabytes = peak_megabytes(lambda: fistool.train(start, *large, method="hybrid", epochs=2))
    figure("E, working memory", f"{megabytes:.0f} MB", megabytes < 100)
    _to_best(training, checking)
    for method in ("hybrid", "lm"):
        _million_rows(method)
    _online(surface(5_000))
