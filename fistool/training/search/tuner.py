"""`tune`."""

import html
import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fistool.engine.batch import NoRule, Options, OutOfRange
from fistool.engine.functions import require_built_in
from fistool.engine.pipeline import DEFAULT_SAMPLES
from fistool.errors import FistoolError, counted, excerpt, require_choice, require_count, warn
from fistool.model import System
from fistool.training.loop import Step, StopReason, run
from fistool.training.row_sums import serial_blas
from fistool.training.search.generations import Search
from fistool.training.search.optimisers import OPTIMISERS
from fistool.training.space.freezing import Freeze
from fistool.training.space.symmetry import lost_symmetry
from fistool.training.space.vector import parameters

DEFAULT_EVALUATIONS, DEFAULT_SEARCH = 3000, "pso"

_STOPS = {
    "evaluations": "it used every evaluation",
    "converged": "there is nothing to tune",
    "callback": "it was asked to stop",
    "interrupted": "it was interrupted",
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
        import pandas as pd

        return pd.DataFrame(self, columns=Generation._fields)

    def __repr__(self) -> str:
        return f"<CostHistory of {counted(len(self) - 1, 'generation')}>"


@dataclass(frozen=True, repr=False)
class TuningResult:
    """The best system that `tune` found, with its cost beside that of the start."""

    #: The best system, which is the starting one unless another cost less.
    fis: System
    cost: float
    start: System
    #: Infinite if the cost gave NaN.
    start_cost: float
    history: CostHistory
    stop_reason: str
    #: The traceback, if the cost raised an exception.
    error: str | None = None

    @property
    def evaluations(self) -> int:
        return self.history[-1].evaluations

    def facts(self, option: str = "symmetric=True") -> dict[str, str]:
        """The summary's lines, by label."""
        share = (
            f" ({self.cost / self.start_cost:.3g} of the start)" if 0 <= self.cost < self.start_cost < math.inf else ""
        )
        facts = {
            "starting cost": f"{self.start_cost:.6g}",
            "cost": f"{self.cost:.6g}{share if self.cost < self.start_cost else ' (the starting system)'}",
            "evaluations": f"{self.evaluations:,}",
            "stopped because": _STOPS[self.stop_reason],
        }
        return facts | ({"symmetry": loss} if (loss := lost_symmetry(self.start, self.fis, option)) else {})

    def __repr__(self) -> str:
        return "\n".join(f"{label:<17}{value}" for label, value in self.facts().items())

    def _repr_html_(self) -> str:
        rows = "".join(f"<tr><th>{label}</th><td>{value}</td></tr>" for label, value in self.facts().items())
        return f"<table><caption>{html.escape(self.fis.name)}</caption>{rows}</table>"


def tune(
    fis: System,
    cost: Callable[[Any], float],
    *,
    evaluations: int = DEFAULT_EVALUATIONS,
    method: str = DEFAULT_SEARCH,
    freeze: Freeze = None,
    symmetric: bool = False,
    rules: bool = False,
    workers: Any = None,
    population: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
    callback: Callable[[Generation], bool | None] | None = None,
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int = DEFAULT_SAMPLES,
) -> TuningResult:
    """Find the numbers of a system or a tree for which `cost(controller)` is least. Ctrl-C keeps the best so far.

    cost: plain Python or compiled with Numba. It gets a controller that is called as `compile`'s is, and in Python
        has `.fis`. NaN, infinity and OverflowError count as worst. Any other exception for a candidate stops the
        tuning, with the best so far.
    evaluations: the most times that the cost is called.
    method: "pso", "ga" or "cmaes". population: the candidates in one generation, which can run side by side.
    freeze, symmetric, rules: as for `parameters`.
    workers: a number of processes, an Executor or a Dask client. By default all cores, if the job is long enough.
    progress: whether to show a bar; by default, only on a terminal.
    callback: called with each Generation; tuning stops if it returns True.
    out_of_range, no_rule, samples: as for `compile`.
    """
    from fistool.training.search.workers import CostFailure, Job, Workers  # they import Numba

    space = parameters(fis, freeze=freeze, symmetric=symmetric, rules=rules, samples=samples)
    require_built_in(fis)
    require_choice("method", method, OPTIMISERS)
    require_count("evaluations", evaluations)
    for name, function in (("cost", cost), ("callback", callback or cost)):
        if not callable(function):
            raise FistoolError(f"{name}: expected a function, found {excerpt(function)}")
    search = Search(space, method, population, require_count("seed", seed, 0))
    job, error = Job(space, cost, Options(out_of_range, no_rule, samples)), None

    def steps(objective: Workers) -> Generator[Step[None], None, StopReason]:
        for _ in search.generations(objective, evaluations):
            history.append(Generation(search.evaluations, search.cost))
            yield Step(None, search.cost, search.cost)
        return "evaluations" if len(space) else "converged"

    # An unstable plant overflows, which is what an infinite cost is for.
    with serial_blas(), np.errstate(all="ignore"), closing(Workers(job, workers, evaluations)) as objective:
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
    if history[-1].evaluations < search.evaluations:
        history.append(Generation(search.evaluations, search.cost))
    best = space.plan_of(*search.best).system() if search.cost < start_cost else fis
    if error:
        warn(f"tuning stopped after {counted(search.evaluations, 'evaluation')}, with the best so far:\n{error}")
    elif search.cost == math.inf:
        warn("every cost was NaN or infinite, so nothing could be compared; return a large number for a failure")
    reason = "evaluations" if reason == "epochs" else reason
    return TuningResult(best, search.cost, fis, start_cost, CostHistory(history), reason, error)
