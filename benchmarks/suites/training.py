"""The speed and memory of `generate`, `train`, `OnlineLearner` and `fistool train`."""

import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anfis_toolbox import ANFISRegressor
from anfis_toolbox.clustering import FuzzyCMeans
from fuzzytool import ANFIS
from fuzzytool.cluster import fuzzy_cmeans
from fuzzytool.integrations.scipy import tune as fuzzytool_tune
from fuzzytool.learn import chiu_tsk
from threadpoolctl import threadpool_limits

import fistool
from benchmarks import peers, plants
from benchmarks.harness import SHARED, best_times, command, duration, figure, growth, peak_megabytes, race, report
from examples import mackey_glass
from fistool.model import System
from fistool.training.optimisers import OPTIMISERS

Rows = tuple[np.ndarray, np.ndarray]
#: A job that takes X and y.
Fit = Callable[[np.ndarray, np.ndarray], Any]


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
    factor, megabytes = times["all"] / times["tenth"], peak_megabytes(lambda: job(len(X)))
    note = f"{factor:.1f} times as long as 100,000 rows; {megabytes:.0f} MB at most, for 40 MB of data"
    figure(
        f"1,000,000 rows, 16 rules, 5 epochs of {method}", duration(times["all"]), factor < 13 and megabytes < 200, note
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


def _at_two_sizes(label: str, rows: int, ours: Fit, others: Mapping[str, Fit], most: float = 15) -> None:
    """Beside any peers, on this many rows and on ten times as many, which may take `most` times as long."""
    growth(label, "rows", rows, lambda count: partial(ours, *surface(count)), most)
    for count in (rows, 10 * rows) if others else ():
        jobs = {name: partial(job, *surface(count)) for name, job in others.items()}
        race(f"{label}, {count:,} rows", partial(ours, *surface(count)), jobs, tolerance=None, budget=0.2)


def _generating() -> None:
    _at_two_sizes("generate, grid of 81 rules", 10_000, partial(fistool.generate, terms=3), {})
    _at_two_sizes(
        "generate, subtractive",
        500,
        partial(fistool.generate, method="subtractive"),
        {"fuzzytool": chiu_tsk},
        most=130,  # every pair of rows is compared
    )
    # These peers only find the centres, while fistool builds the system too.
    _at_two_sizes(
        "generate, fcm with 8 clusters",
        2_000,
        partial(fistool.generate, method="fcm", clusters=8),
        {
            "fuzzytool": lambda X, y: fuzzy_cmeans(np.column_stack([X, y]), 8, max_iter=100, seed=0),
            "anfis-toolbox": lambda X, y: FuzzyCMeans(8, max_iter=100, random_state=0).fit(np.column_stack([X, y])),
        },
    )


def _sugeno_methods() -> None:
    """Each method on a new grid of 16 rules, beside the peer's nearest method."""

    def ours(X: np.ndarray, y: np.ndarray, **options: Any) -> fistool.TrainingResult:
        return fistool.train(fistool.generate(X, y), X, y, progress=False, **options)

    peer = partial(ANFISRegressor, n_mfs=2, mf_type="bell")
    for method, theirs in {"backprop": "sgd", "lm": "hybrid"}.items():
        others = {"anfis-toolbox": peer(optimizer=theirs, epochs=3).fit}
        _at_two_sizes(f"Sugeno, 16 rules, 3 epochs of {method}", 500, partial(ours, method=method, epochs=3), others)
    for method in OPTIMISERS:
        job = partial(ours, method=method, epochs=3, population=20)
        _at_two_sizes(f"Sugeno, 16 rules, 60 candidates of {method}", 300, job, {})
    for count in (300, 3000):
        _swarms(surface(count))


def _swarms(rows: Rows) -> None:
    """The peer's swarm moves the consequents too. fistool solves for them, so it needs fewer, slower candidates."""
    peer = ANFISRegressor(n_mfs=2, mf_type="bell", optimizer="pso", epochs=30, optimizer_params={"swarm_size": 20})
    theirs = best_times({"peer": lambda: peer.set_params(random_state=0).fit(*rows)}, 0.2)[0]["peer"]
    goal = float(np.sqrt(np.mean((peer.predict(rows[0]) - rows[1]) ** 2)))

    def ours(**options: Any) -> fistool.TrainingResult:
        return fistool.train(fistool.generate(*rows), *rows, method="pso", population=20, progress=False, **options)

    times, results = best_times({"goal": partial(ours, error_goal=goal), "three": partial(ours, epochs=3)}, 0.2)
    label, note = f"Sugeno, 16 rules, pso, {len(rows[0]):,} rows", f"stopped by {results['goal'].stop_reason}"
    report(f"{label}, time to the peer's error after 30 generations", times["goal"], {"anfis-toolbox": theirs}, 2, note)
    report(f"{label}, a generation", times["three"] / 3, {"anfis-toolbox": theirs / 31})


def _other_systems() -> None:
    """Controllers trained on the first two of the inputs, beside as many iterations of the peer's least squares."""
    first, second = plants.controller(5), plants.controller(5).replace(name="second")
    tree = fistool.tree([first, second.with_variable("push", name="out").with_variable("error", name="push")])
    kinds = {
        "Mamdani, 49 rules": plants.controller(),
        "type-2 Mamdani, 25 rules": fistool.to_type2(first),
        "type-2 Sugeno, 25 rules": fistool.to_type2(plants.controller(5, constants=True)),
        "a tree of two Mamdani systems": tree,
    }

    def ours(fis: System, X: np.ndarray, _: np.ndarray, **options: Any) -> fistool.TrainingResult:
        return fistool.train(fis, *_controls(X), epochs=2, progress=False, **options)

    def theirs(fis: System, X: np.ndarray, _: np.ndarray) -> Any:
        # Three evaluations are at most the start and two steps.
        return fuzzytool_tune(peers.fuzzytool_system(fis), *_controls(X), ["x0", "x1"], max_nfev=3)

    for label, fis in kinds.items():
        others = {"fuzzytool": partial(theirs, fis)} if label.startswith("Mamdani") else {}
        _at_two_sizes(f"{label}, 2 epochs of lm", 200, partial(ours, fis), others)
        for method in OPTIMISERS if others else ["cmaes"]:
            job = partial(ours, fis, method=method, population=15)
            _at_two_sizes(f"{label}, 30 candidates of {method}", 200, job, {})


def _controls(X: np.ndarray) -> Rows:
    return X[:, :2], 0.7 * np.tanh(1.5 * X[:, 0] + X[:, 1] ** 3)


def _from_the_shell() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fistool.write(plants.controller(), model := Path(folder, "start.fis"))

        def job(words: list, X: np.ndarray, _: np.ndarray) -> Any:
            if not (path := Path(folder, f"{len(X)}.csv")).exists():
                np.savetxt(path, np.column_stack(_controls(X)), "%.6f", ",", header="error,change,push", comments="")
            return command("train", path, *words, "-o", Path(folder, "model.fis"))()

        for case in ("", " --terms 3 --epochs 10", " --fis mamdani.fis --epochs 10"):
            words = [model if word == "mamdani.fis" else word for word in case.split()]
            _at_two_sizes(f"`fistool train data.csv{case}`", 1_000, partial(job, words), {})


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
    _generating()
    _sugeno_methods()
    _other_systems()
    _from_the_shell()
