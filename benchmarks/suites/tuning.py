"""Tuning Mamdani systems on rows, controllers on simulations, and a tree on Auto MPG."""

import time
from collections.abc import Callable, Iterator

import numba
import numpy as np
import pandas as pd

import fistool
from benchmarks import peers, plants, workloads
from benchmarks.harness import SHARED, best_times, duration, figure, report
from examples import mileage_tree
from fistool import FIS
from fistool.training.search.generations import Search
from fistool.training.search.optimisers import OPTIMISERS
from fistool.training.search.tuner import DEFAULT_SEARCH

_ROWS, _EVALUATIONS = 400, 3000
_CLIP = {"out_of_range": "clip", "progress": False}


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _real_systems() -> Iterator[FIS]:
    """From each repository of the corpus, the first Mamdani system of modest size with one output and a centroid."""
    for folder in sorted(SHARED.glob("fis-corpus/*/")):
        for path in sorted(folder.glob("*.fis")):
            try:
                fistool.evaluate(fis := fistool.read(path), workloads.rows(fis, 1))
            except fistool.FistoolError:
                continue
            is_plain = fis.defuzz_method == "centroid" and not fis.is_type2 and len(fis.outputs) == 1
            if is_plain and len(fis.rules) <= 130 and len(fis.inputs) <= 5:
                yield fis
                break


def _bent(values: np.ndarray, variables: tuple[fistool.Variable, ...]) -> np.ndarray:
    low, high = np.array([variable.range for variable in variables]).T
    return low + (high - low) * ((values - low) / (high - low)) ** 1.5


def _rippled(fis: FIS, X: np.ndarray) -> np.ndarray:
    own, turn = fistool.predict(fis, X), np.random.default_rng(0).normal(size=X.shape[1]) / np.sqrt(X.shape[1])
    return own + 0.5 * own.std() * np.sin((X - X.mean(axis=0)) / X.std(axis=0) @ turn)


#: Ways to bend a system's surface. The last adds what the rules may have no means to say.
_BENDS: dict[str, Callable[[FIS, np.ndarray], np.ndarray]] = {
    "output to the power 1.5": lambda fis, X: _bent(fistool.predict(fis, X), fis.outputs),
    "inputs to the power 1.5": lambda fis, X: fistool.predict(fis, _bent(X, fis.inputs), no_rule="nan"),
    "a sine wave added": _rippled,
}


def _cases(systems: list[FIS], bend: str) -> Iterator[tuple[FIS, np.ndarray, np.ndarray, np.ndarray]]:
    """A system, rows at which it fires, their targets, and the first of those with noise."""
    rng = np.random.default_rng(0)
    for fis in systems:
        X = workloads.rows(fis, 3000)
        if len(X := X[fistool.diagnose(fis, X).ok]) < 900 or fistool.predict(fis, X).std() < 1e-9:
            continue
        if (known := np.isfinite(y := _BENDS[bend](fis, X))).sum() >= 700:
            X, y = X[known], y[known]
            yield fis, X, y, y[:_ROWS] + 0.02 * y.std() * rng.normal(size=_ROWS)


def _on_rows(systems: list[FIS], bend: str) -> None:
    ratios, gaps, began = [], 0, time.perf_counter()
    for fis, X, y, noisy in _cases(systems, bend):
        tuned = fistool.train(fis, X[:_ROWS], noisy, progress=False).fis
        after, before = (_rms((fistool.predict(each, X) - y)[_ROWS:]) for each in (tuned, fis))
        ratios.append(after / before)
        gaps += bool(fistool.diagnose(tuned, X).no_rule.any())
    figure(
        f"{len(ratios)} real Mamdani systems, {bend}: error on other rows, over the start's",
        f"{_mean(ratios):.3f}",
        not gaps and (_mean(ratios) <= 0.15 or "power" not in bend),
        f"geometric mean; {gaps} got a gap; {duration((time.perf_counter() - began) / len(ratios))} each",
    )


def _beside_fuzzytool(systems: list[FIS]) -> None:
    from fuzzytool.integrations.scipy import tune

    leads, errors, gaps = [], [], 0
    for fis, X, y, noisy in list(_cases(systems, "output to the power 1.5"))[::3]:
        try:
            system = peers.fuzzytool_system(fis)
        except peers.Unsupported:
            continue
        began = time.process_time()
        goal = _rms(tune(system, X[:_ROWS], noisy, list(peers.columns(X)), max_nfev=30).fun)
        theirs, began = time.process_time() - began, time.process_time()
        if fistool.train(fis, X[:_ROWS], noisy, error_goal=goal, progress=False).stop_reason == "error_goal":
            leads.append(theirs / (time.process_time() - began))
        answers = np.asarray(system.predict(**peers.columns(X)), dtype=float)
        gaps += bool(np.isnan(answers).any())
        ours = fistool.predict(fistool.train(fis, X[:_ROWS], noisy, progress=False).fis, X)
        errors.append(
            _rms((ours - y)[_ROWS:]) / _rms((np.nan_to_num(answers, nan=fis.outputs[0].midpoint) - y)[_ROWS:])
        )
    figure(
        "how much sooner fuzzytool's final training error (30 iterations) is reached",
        f"{_mean(leads):.0f}x",
        _mean(leads) >= 10 and len(leads) == len(errors),
        f"geometric mean over the {len(leads)} of {len(errors)} systems where it is reached; over all of them, the"
        f" error on other rows is {_mean(errors):.2f} of fuzzytool's, which opened a gap in {gaps}",
    )


def _methods() -> None:
    loops = {name: (fis, numba.njit(plant)) for name, (fis, plant) in plants.loops().items()}
    for method, symmetric in [*((each, False) for each in OPTIMISERS), (DEFAULT_SEARCH, True)]:
        results = [
            fistool.tune(*each, method=method, symmetric=symmetric, workers=1, **_CLIP) for each in loops.values()
        ]
        ratios = [result.cost / result.start_cost for result in results]
        figure(
            f"ITAE over the start's after 3,000 evaluations, {method}{', symmetric' * symmetric}",
            f"{_mean(ratios):.3f}",
            method != DEFAULT_SEARCH or _mean(ratios) <= 0.25,
            "geometric mean of " + "; ".join(f"{name} {ratio:.2f}" for name, ratio in zip(loops, ratios, strict=True)),
        )


def _over_ferrifuzz(fis: FIS, evaluations: int) -> None:
    """The same search over the same candidates, each rebuilt as the peer's system. It cannot be called from Numba."""
    import ferrifuzz as ff

    space, names = fistool.parameters(fis), ("x0", "x1", "y")
    texts = [
        "IF x0 IS t{} AND x1 IS t{} THEN y IS t{}".format(*rule.antecedent, *rule.consequent) for rule in fis.rules
    ]

    def cost(numbers: np.ndarray) -> float:
        system, corners = ff.FuzzySystem(resolution=100, clamp_inputs=True), iter(numbers[:63].reshape(-1, 3).tolist())
        for name, add in zip(names, (system.add_input, system.add_input, system.add_output), strict=True):
            variable = ff.Variable(name, -1, 1)
            for term in range(1, 8):
                variable[f"t{term}"] = ff.mf.triangle(*next(corners))
            add(variable)
        for text in texts:
            system.add_rule(text)
        evaluate = system.evaluate
        return plants.motor(lambda error, change: evaluate([error, change])[0])

    search = Search(space, DEFAULT_SEARCH, None, 0)
    list(search.generations(lambda candidates: (cost(numbers) for _, numbers in candidates), evaluations))


def _speed() -> None:
    fis, compiled = plants.controller(), numba.njit(plants.motor)
    space = fistool.parameters(fis)
    vector = space.values + 0.4 * space.scales * np.random.default_rng(0).normal(size=len(space))
    report("a vector to a plan, 49 rules", best_times({"plan": lambda: space.plan(vector)}, 0.2)[0]["plan"], {})
    for label, cost, count, target in (("Numba", compiled, _EVALUATIONS, 10), ("plain Python", plants.motor, 600, 2)):
        # The bare simulations are those of the very candidates, as a tuned controller fires other rules.
        controllers: list = []
        fistool.tune(fis, lambda each: controllers.append(each) or cost(each), evaluations=count, workers=1, **_CLIP)  # noqa: B023
        jobs = {
            "tune": lambda cost=cost, count=count: fistool.tune(fis, cost, evaluations=count, workers=1, **_CLIP),
            "bare": lambda cost=cost, controllers=controllers: list(map(cost, controllers)),
            "ferrifuzz": lambda: _over_ferrifuzz(fis, 600),
        }
        times, _ = best_times(jobs)
        overhead, theirs = times["tune"] / times["bare"], times["ferrifuzz"] * count / 600
        note = "the peer's time is scaled from 600 evaluations" * (count > 600)
        report(
            f"tune, 49 rules, {count:,} runs, {label} cost, one core",
            times["tune"],
            {"ferrifuzz": theirs},
            target,
            note,
        )
        figure(f"the same, over the bare simulations ({label})", f"{overhead:.2f}", overhead <= 3)


def _tree() -> None:
    table = pd.read_csv(SHARED / "regression" / "auto-mpg.csv")
    _, error = mileage_tree.trained({name: column.to_numpy(float) for name, column in table.items()})
    note = "MathWorks' split; the linear model has 3.44"
    figure("a tree of five two-input systems on Auto MPG, validation RMSE", f"{error:.3f}", error < 3.44, note)


def run() -> None:
    if SHARED.is_dir():
        systems = list(_real_systems())
        for bend in _BENDS:
            _on_rows(systems, bend)
        _beside_fuzzytool(systems)
        _tree()
    _methods()
    _speed()
