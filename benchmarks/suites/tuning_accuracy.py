"""How good the results are: of Mamdani systems trained on rows, of tuned controllers, and of a tree on Auto MPG."""

from collections.abc import Callable, Iterator

import numba
import numpy as np
import pandas as pd

import fistool
from benchmarks import peers, plants, workloads
from benchmarks.harness import SHARED, figure
from benchmarks.suites.training_accuracy import real_systems
from examples import mileage_tree
from fistool import FIS
from fistool.training.optimisers import OPTIMISERS
from fistool.training.sample import rms
from fistool.training.tuner import DEFAULT_SEARCH

_ROWS = 400
_CLIP = {"out_of_range": "clip", "progress": False}


def _mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _if_plain(fis: FIS) -> FIS | None:
    """A type-1 Mamdani system of modest size, with one output and a centroid."""
    is_plain = fis.defuzz_method == "centroid" and not fis.is_type2 and len(fis.outputs) == 1
    return fis if is_plain and len(fis.rules) <= 130 and len(fis.inputs) <= 5 else None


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
    ratios, gaps = [], 0
    for fis, X, y, noisy in _cases(systems, bend):
        tuned = fistool.train(fis, X[:_ROWS], noisy, progress=False).fis
        after, before = (rms((fistool.predict(each, X) - y)[_ROWS:]) for each in (tuned, fis))
        ratios.append(after / before)
        gaps += bool(fistool.diagnose(tuned, X).no_rule.any())
    figure(
        f"{len(ratios)} real Mamdani systems, {bend}: error on other rows, over the start's",
        f"{_mean(ratios):.3f}",
        not gaps and (_mean(ratios) <= 0.15 or "power" not in bend),
        f"geometric mean; {gaps} got a gap",
    )


def _beside_fuzzytool(systems: list[FIS]) -> None:
    from fuzzytool.integrations.scipy import tune

    reached, errors, gaps = 0, [], 0
    for fis, X, y, noisy in list(_cases(systems, "output to the power 1.5"))[::3]:
        try:
            system = peers.fuzzytool_system(fis)
        except peers.Unsupported:
            continue
        goal = rms(tune(system, X[:_ROWS], noisy, list(peers.columns(X)), max_nfev=30).fun)
        reached += fistool.train(fis, X[:_ROWS], noisy, error_goal=goal, progress=False).stop_reason == "error_goal"
        answers = np.asarray(system.predict(**peers.columns(X)), dtype=float)
        gaps += bool(np.isnan(answers).any())
        ours = fistool.predict(fistool.train(fis, X[:_ROWS], noisy, progress=False).fis, X)
        errors.append(rms((ours - y)[_ROWS:]) / rms((np.nan_to_num(answers, nan=fis.outputs[0].midpoint) - y)[_ROWS:]))
    figure(
        f"{len(errors)} of those systems: error on other rows, over fuzzytool's after 30 iterations",
        f"{_mean(errors):.2f}",
        reached == len(errors),
        f"geometric mean; its training error is reached on {reached}, and it opened a gap in {gaps}",
    )


def _methods() -> None:
    loops = {name: (fis, numba.njit(plant)) for name, (fis, plant) in plants.loops().items()}
    for method, symmetric in [*((each, False) for each in OPTIMISERS), (DEFAULT_SEARCH, True)]:
        results = [fistool.tune(*each, method=method, symmetric=symmetric, **_CLIP) for each in loops.values()]
        ratios = [result.cost / result.start_cost for result in results]
        figure(
            f"ITAE over the start's after 3,000 evaluations, {method}{', symmetric' * symmetric}",
            f"{_mean(ratios):.3f}",
            method != DEFAULT_SEARCH or _mean(ratios) <= 0.25,
            "geometric mean of " + "; ".join(f"{name} {ratio:.2f}" for name, ratio in zip(loops, ratios, strict=True)),
        )


def _tree() -> None:
    table = pd.read_csv(SHARED / "regression" / "auto-mpg.csv")
    _, error = mileage_tree.trained({name: column.to_numpy(float) for name, column in table.items()})
    note = "MathWorks' split; the linear model has 3.44"
    figure("a tree of five two-input systems on Auto MPG, validation RMSE", f"{error:.3f}", error < 3.44, note)


def run() -> None:
    if SHARED.is_dir():
        systems = list(real_systems(_if_plain))
        for bend in _BENDS:
            _on_rows(systems, bend)
        _beside_fuzzytool(systems)
        _tree()
    _methods()
