"""The speed of `tune`, of `parameters` and of `fistool tune`."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numba
import numpy as np

import fistool
from benchmarks import plants, workloads
from benchmarks.harness import best_times, command, figure, race, report
from fistool import FIS
from fistool.engine.plan import plan_for
from fistool.training.optimisers import OPTIMISERS, PopulationSearch
from fistool.training.space.search_space import SearchSpace
from fistool.training.tuner import DEFAULT_SEARCH

#: The peer's time is measured on this many evaluations, and scaled.
_PEER_EVALUATIONS = 120

_tune = partial(fistool.tune, out_of_range="clip", progress=False)


def _over_ferrifuzz(fis: FIS) -> None:
    """The same search over the same candidates, each rebuilt as the peer's system. It cannot be called from Numba."""
    import ferrifuzz as ff

    names, terms = ("x0", "x1", "y"), len(fis.inputs[0].terms)
    texts = [
        "IF x0 IS t{} AND x1 IS t{} THEN y IS t{}".format(*rule.antecedent, *rule.consequent) for rule in fis.rules
    ]

    def cost(numbers: np.ndarray) -> float:
        system, corners = ff.FuzzySystem(resolution=100, clamp_inputs=True), numbers[: 9 * terms].reshape(3, terms, 3)
        adders = system.add_input, system.add_input, system.add_output
        for name, add, triangles in zip(names, adders, corners.tolist(), strict=True):
            variable = ff.Variable(name, -1, 1)
            for term, triangle in enumerate(triangles, 1):
                variable[f"t{term}"] = ff.mf.triangle(*triangle)
            add(variable)
        for text in texts:
            system.add_rule(text)
        evaluate = system.evaluate
        return plants.motor(lambda error, change: evaluate([error, change])[0])

    search = PopulationSearch(SearchSpace(plan_for(fis), None, symmetric=False, rules=False), DEFAULT_SEARCH, None, 0)
    list(search.generations(lambda candidates: (cost(each.numbers) for each in candidates), _PEER_EVALUATIONS))


def _beside_ferrifuzz(terms: int, compiled: Callable) -> None:
    fis = plants.controller(terms)
    theirs = best_times({"ferrifuzz": lambda: _over_ferrifuzz(fis)})[0]["ferrifuzz"] / _PEER_EVALUATIONS
    for label, cost, count, target in (("Numba", compiled, 1500, 10), ("plain Python", plants.motor, 300, 2)):
        # The bare simulations are those of the very candidates, as a tuned controller fires other rules.
        controllers: list = []
        _tune(fis, lambda each: controllers.append(each) or cost(each), evaluations=count)  # noqa: B023
        jobs = {
            "tune": partial(_tune, fis, cost, evaluations=count),
            "bare": lambda cost=cost, controllers=controllers: list(map(cost, controllers)),
        }
        times, _ = best_times(jobs, 0.5)
        case = f"tune, {len(fis.rules)} rules, {count:,} runs, {label} cost"
        report(case, times["tune"], {"ferrifuzz": theirs * count}, target)
        overhead = times["tune"] / times["bare"]
        figure("the same, over the bare simulations", f"{overhead:.2f}", overhead <= 3)


def _per_candidate() -> None:
    """With a cost that takes no time, what is left is the search, and getting each candidate's numbers compiled."""
    fis = plants.controller()
    job = partial(_tune, fis, lambda control: control(0.3, 0.1))
    job(evaluations=2, method="cmaes")  # compiling and importing are not timed
    cases = {method: {"method": method} for method in OPTIMISERS}
    cases |= {"symmetric": {"symmetric": True}, "rules": {"rules": True}}
    cases = {label: options | {"evaluations": 300} for label, options in cases.items()}
    cases["ten times the evaluations"] = {"evaluations": 3000}
    for label, options in cases.items():
        times, _ = best_times({"tune": partial(job, **options)}, 0.3)
        report(f"tune, 49 rules, the time for a candidate: {label}", times["tune"] / options["evaluations"], {})


def _parameters() -> None:
    for fis in (workloads.mamdani_grid(2, 7), workloads.mamdani_grid(3, 8), workloads.mamdani_grid(4, 8)):
        race(f"parameters, {len(fis.rules):,} rules", partial(fistool.parameters, fis, rules=True), budget=0.2)
        space = fistool.parameters(fis)
        vector = space.values + 0.4 * space.scales * np.random.default_rng(0).normal(size=len(space))
        race(f"a vector to a system, {len(fis.rules):,} rules", partial(space.system, vector), budget=0.2)


def _from_the_shell() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fistool.write(plants.controller(), model := Path(folder, "pd.fis"))
        for count in (300, 3000):
            words = "--cost", f"{plants.__file__}:motor", "--evaluations", count, "-o", Path(folder, "tuned.fis")
            race(f"`fistool tune`, 49 rules, {count:,} runs, plain Python cost", command("tune", model, *words))


def run() -> None:
    compiled = numba.njit(plants.motor)
    for terms in (3, 7, 21):
        _beside_ferrifuzz(terms, compiled)
    _per_candidate()
    _parameters()
    _from_the_shell()
