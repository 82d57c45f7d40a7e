"""`tune`: searching for the numbers that make a user's own cost least."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fistool.engine.arrays import require_built_in
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, counted, excerpt, require_choice, require_count, warn
from fistool.model import FIS, System
from fistool.model.sampling import chosen_sampling
from fistool.model.trees import require_system_or_tree
from fistool.training.defaults import DEFAULT_EVALUATIONS, DEFAULT_SEARCH
from fistool.training.loop import Step, StopReason, run
from fistool.training.optimisers import OPTIMISERS, Search
from fistool.training.result import STOPPED_BY_USER, Summary
from fistool.training.sample import serial_blas
from fistool.training.space.freezing import Freeze
from fistool.training.space.search_space import GapWatch, SearchSpace
from fistool.training.space.symmetry import lost_symmetry

# The options of `tune` that change a controller's answers, and so become part of the tuned system.


def with_options(system: System, options: Options) -> System:
    """The system that gives, with no options, the answers that this one gives with these."""
    require_system_or_tree(system)

    def built_in(fis: FIS) -> FIS:
        changes: dict[str, Any] = {}
        if options.out_of_range == "clip":
            changes["inputs"] = [replace(each, clip=True) for each in fis.inputs]
        if options.no_rule not in ("midpoint", "error"):
            changes["outputs"] = [replace(each, default=options.no_rule) for each in fis.outputs]
        if options.samples is not None and fis.type == "mamdani":
            changes["sampling"] = chosen_sampling(fis.sampling, options.samples)
        return fis.replace(**changes) if changes else fis

    return system.with_systems(map(built_in, system.systems))


def saving_advice(system: System) -> str:
    """A line for the summary, if `write` may refuse to save this controller as a .fis file."""
    if not isinstance(system, FIS):  # a .fistree file holds every option
        return ""
    lacks, remedies = [], []
    if any(each.clip for each in system.inputs):
        lacks.append("clipping")
        remedies.append("limit the inputs")
    if any(each.default not in (None, "nan", each.midpoint) for each in system.outputs):
        lacks.append("value for no_rule")
        remedies.append("supply that value")
    if not lacks:
        return ""
    return (
        f"a .fis file has no {' and no '.join(lacks)}: write a .fistree file, or write the .fis with"
        f" approximate=True and {' and '.join(remedies)} in MATLAB"
    )


#: How many rows the result is tried on, to see that no gap has opened.
_FINAL_ROWS = 8192

_STOPS = STOPPED_BY_USER | {
    "evaluations": "it used every evaluation",
    "converged": "there is nothing to tune",
    "error": "the cost raised an exception",
}


class Generation(NamedTuple):
    """How many times the cost had been called after a generation, and the least that it had given."""

    evaluations: int
    cost: float


class CostHistory(tuple[Generation, ...]):
    """The start, and then each generation. `evaluations` and `cost` are also columns."""

    @property
    def evaluations(self) -> np.ndarray:
        return np.array([each.evaluations for each in self])

    @property
    def cost(self) -> np.ndarray:
        return np.array([each.cost for each in self])

    def to_frame(self) -> Any:
        """A DataFrame with a row for the start and for each generation."""
        import pandas as pd

        return pd.DataFrame(self, columns=Generation._fields)

    def __repr__(self) -> str:
        return f"<CostHistory of {counted(len(self) - 1, 'generation')}>"


@dataclass(frozen=True, repr=False)
class TuningResult(Summary):
    """The best system that `tune` found, with its cost beside that of the start."""

    #: The best system, which is the starting one unless another cost less.
    fis: System
    cost: float
    #: The starting system. Like `fis`, it has the options `out_of_range`, `no_rule` and `samples` built in.
    start: System
    #: Infinite if the cost gave NaN.
    start_cost: float
    history: CostHistory
    stop_reason: str
    #: The traceback, if the cost raised an exception.
    error: str | None = None
    #: A line for the summary, if the start was symmetric and the result is not.
    symmetry: str = ""
    #: A line for the summary, if the system has options built in that a .fis file lacks.
    saving: str = ""

    @property
    def evaluations(self) -> int:
        """How often the cost was called."""
        return self.history[-1].evaluations

    def _facts(self) -> dict[str, str]:
        remark = " (the starting system)"
        if self.cost < self.start_cost:
            has_share = self.cost >= 0 and self.start_cost < math.inf
            remark = f" ({self.cost / self.start_cost:.3g} of the start)" if has_share else ""
        facts = {
            "starting cost": f"{self.start_cost:.6g}",
            "cost": f"{self.cost:.6g}{remark}",
            "evaluations": f"{self.evaluations:,}",
            "stopped because": _STOPS[self.stop_reason],
        }
        remarks = {"symmetry": self.symmetry, "to save it": self.saving}
        return facts | {label: text for label, text in remarks.items() if text}


def tune(
    fis: System,
    cost: Callable[[Any], float],
    *,
    evaluations: int = DEFAULT_EVALUATIONS,
    method: str = DEFAULT_SEARCH,
    freeze: Freeze = None,
    symmetric: bool = False,
    rules: bool = False,
    workers: Any = 1,
    population: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
    callback: Callable[[Generation], bool | None] | None = None,
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int | None = None,
) -> TuningResult:
    """Find the numbers of a system or a tree for which `cost(controller)` is least. Ctrl-C keeps the best so far.

    cost: plain Python or compiled with Numba. It gets a controller that is called as `compile`'s is, and in Python
        has `.fis`. NaN, a masked value, infinity and OverflowError count as worst. Any other exception for a
        candidate stops the tuning, with the best so far.
    evaluations: the most times that the cost is called.
    method: "pso", "ga" or "cmaes". population: the candidates in one generation, which can run side by side.
    freeze, symmetric, rules: as for `parameters`.
    workers: a number of processes, -1 for one on each core, an Executor or a Dask client. With any but 1, copies of
        the cost run at the same time, so it must not depend on a shared file, a counter or hardware.
    progress: whether to show a bar; by default, only on a terminal.
    callback: called with each Generation; tuning stops if it returns True.
    out_of_range, no_rule, samples: as for `compile`. Clipping, a value for `no_rule` and the samples become part of
        the result's system, so that it is evaluated and exported as it was tuned. A .fis file has none of them, so
        save such a result as .fistree, or give `write` approximate=True.
    """
    from fistool.training.workers import CostFailure, Job, Workers  # they import Numba

    fis = with_options(fis, Options(out_of_range, no_rule, samples))
    space = SearchSpace(plan_for(fis), freeze, symmetric, rules)
    require_built_in(fis)
    require_choice("method", method, OPTIMISERS)
    require_count("evaluations", evaluations)
    for name, function in (("cost", cost), ("callback", callback or cost)):
        if not callable(function):
            raise FistoolError(f"{name}: expected a function, found {excerpt(function)}")
    search = Search(space, method, population, require_count("seed", seed, 0))
    # What is left of the options says only whether to warn or to raise.
    reporting = Options(
        "warn" if out_of_range == "clip" else out_of_range, "error" if no_rule == "error" else "midpoint"
    )
    job, error = Job(space, cost, reporting), None

    def steps(objective: Workers) -> Generator[Step[None], None, StopReason]:
        for _ in search.generations(objective, evaluations):
            history.append(Generation(search.evaluations, search.cost))
            yield Step(None, search.cost, search.cost)
        return "evaluations" if len(space) else "converged"

    # An unstable plant overflows, which is what an infinite cost is for.
    with serial_blas(), np.errstate(all="ignore"), closing(Workers(job, workers, search.population)) as objective:
        (start_cost,) = search.judge(lambda _: [job.start_cost()], [search.best]).tolist()
        history, count = [Generation(1, start_cost)], math.ceil((evaluations - 1) / search.population)
        try:
            reason: str = run(
                steps(objective),
                Step(None, start_cost, start_cost),
                count,
                error_goal=-math.inf,
                progress=progress,
                callback=callback and (lambda _: callback(history[-1])),
                words=("generation", "cost"),
            ).stop_reason
        except CostFailure as failure:
            reason, error = "error", str(failure).rstrip()
    if history[-1].evaluations < search.evaluations:  # it stopped within a generation
        history.append(Generation(search.evaluations, search.cost))
    best, least = _best_without_new_gap(search, space, start_cost)
    if least > search.cost:
        warn(f"the candidate that cost {search.cost:.6g} fires no rule where the start does, so it was passed over")
        history = [each._replace(cost=max(each.cost, least)) for each in history]
    if error:
        warn(f"tuning stopped after {counted(search.evaluations, 'evaluation')}, with the best so far:\n{error}")
    elif search.cost == math.inf:
        warn("every cost was NaN or infinite, so nothing could be compared; return a large number for a failure")
    reason = "evaluations" if reason == "epochs" else reason
    symmetry, saving = lost_symmetry(fis, best, "symmetric=True"), saving_advice(best)
    return TuningResult(best, least, fis, start_cost, CostHistory(history), reason, error, symmetry, saving)


def _best_without_new_gap(search: Search, space: SearchSpace, start_cost: float) -> tuple[System, float]:
    """The system to return, and its cost. No constraint rules out a gap under an AND such as bounded_difference."""
    watch = GapWatch(space.start, _FINAL_ROWS)
    for candidate, cost in reversed(search.records):
        if cost < start_cost and watch.still_fires(plan := space.plan_of(candidate)):
            return plan.system(), cost
    return space.start.source, start_cost
