"""`tune`: searching for the numbers that make a user's own cost least, in this process or on workers."""

import math
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fistool.engine.arrays import require_built_in
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, counted, excerpt, require_choice, require_count, warn
from fistool.model import FIS, System
from fistool.model.sampling import chosen_sampling
from fistool.model.trees import require_system_or_tree
from fistool.training import DEFAULT_EVALUATIONS, DEFAULT_SEARCH
from fistool.training.loop import Step, StopReason, require_function, run
from fistool.training.optimisers import OPTIMISERS, PopulationSearch
from fistool.training.result import Generation, History, TuningResult
from fistool.training.sample import serial_blas
from fistool.training.space.search_space import Candidate, GapCheck, SearchSpace
from fistool.training.space.symmetry import lost_symmetry
from fistool.training.space.terms import Freeze

#: How many rows the result is tried on, to see that no gap has opened.
_FINAL_ROWS = 8192
#: A task takes about a millisecond to send and collect, so it should last well over that. In seconds.
_SHORTEST_TASK = 0.01
#: A simulation written as a script may give up by `sys.exit`, which must not lose the best system either.
_FAILURES = (Exception, SystemExit)


class CostFailure(Exception):
    """The cost, or a worker, raised an exception. The message is its traceback."""


class CostJob:
    """A cost as a function of candidates. In another process it is unpickled, and compiled, only the first time."""

    def __init__(self, space: SearchSpace, cost: Callable[[Any], Any], options: Options) -> None:
        from fistool.engine.kernel.compiled import Compiler  # Numba is slow to import

        self._space, self._cost, self._options = space, cost, options
        self._compiler = Compiler(space.start, options)

    def start_cost(self) -> float:
        """The starting system's cost. Unlike a candidate, it may warn of inputs that are out of range."""
        return self._cost_of(self._compiler.first)

    def cost(self, candidate: Candidate) -> float:
        return self._cost_of(self._compiler.for_plan(self._space.plan_of(candidate)))

    def __call__(self, candidates: Sequence[Candidate]) -> tuple[list[float], str]:
        """The costs up to the first exception, and its traceback, which unlike some exceptions can be pickled."""
        costs: list[float] = []
        try:
            with np.errstate(all="ignore"):
                for candidate in candidates:
                    costs.append(self.cost(candidate))
        except _FAILURES:
            return costs, traceback.format_exc()
        return costs, ""

    def _cost_of(self, controller: Any) -> float:
        try:
            cost = self._cost(controller)
        except OverflowError:  # on an unstable plant, Python's own `**` and `math.exp` raise where NumPy gives infinity
            return math.inf
        if not isinstance(cost, float):
            if (array := np.ma.asarray(cost)).size != 1 or array.dtype.kind not in "biuf":
                raise FistoolError(f"cost: expected it to return one number, found {excerpt(cost)}")
            cost = math.nan if np.ma.is_masked(array) else array.item()
        return float(cost)

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle  # unlike pickle, it can send lambdas and the functions of a notebook

        return cloudpickle.dumps((self._space, self._cost, self._options))

    def __reduce__(self) -> Any:
        return _unpickled, (self._pickled,)


@lru_cache(maxsize=2)
def _unpickled(pickled: bytes) -> CostJob:
    return CostJob(*pickle.loads(pickled))


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the first one's to handle
    threadpool_limits(1)


def _process_pool(job: CostJob, count: int) -> Any:
    from loky import ProcessPoolExecutor

    try:
        pickle.dumps(job)
    except Exception as error:
        raise FistoolError(f"cost: it cannot be sent to other processes ({error})", advice="give {workers:1}") from None
    return ProcessPoolExecutor(count, initializer=_prepare_process)


def _process_count(workers: Any) -> int:
    if isinstance(workers, int) and workers == -1:
        from loky import cpu_count

        return cpu_count()
    return require_count("workers (unless it is -1 or an Executor)", workers)


class Workers:
    """Computes the costs of a generation, in order: in this process, in a pool of its own or on the user's executor."""

    def __init__(self, job: CostJob, workers: Any, population: int) -> None:
        self._job, self._is_ours = job, not hasattr(workers, "submit")
        #: The least time that a candidate has taken, as a generation's mean. It is None before the first generation.
        self._seconds: float | None = None
        self._executor: Any
        if self._is_ours:
            self._count = min(_process_count(workers), population)
            self._executor = _process_pool(job, self._count) if self._count > 1 else None
        else:
            self._count = population  # an executor does not tell its size
            # A Dask client would otherwise take equal tasks for one, and its futures are not the standard ones.
            self._executor = workers.get_executor(pure=False) if hasattr(workers, "get_executor") else workers

    def __call__(self, candidates: Sequence[Candidate]) -> Iterator[float]:
        try:
            if self._executor is None:
                for candidate in candidates:  # `map` would take a StopIteration in the cost for the end
                    yield self._job.cost(candidate)
            else:
                yield from self._on_executor(candidates)
        except CostFailure:
            raise
        except _FAILURES:
            raise CostFailure(traceback.format_exc()) from None

    def _on_executor(self, candidates: Sequence[Candidate]) -> Iterator[float]:
        # Slow candidates go out one by one, which evens out the load. Quick ones make one task for each worker.
        is_slow = self._seconds is not None and self._seconds > _SHORTEST_TASK
        size = 1 if is_slow else math.ceil(len(candidates) / self._count)
        tasks = [candidates[start : start + size] for start in range(0, len(candidates), size)]
        began = time.perf_counter()
        futures = [self._executor.submit(self._job, task) for task in tasks]
        try:
            for future in futures:
                costs, failure = future.result()
                yield from costs
                if failure:
                    raise CostFailure(failure)
        finally:
            if not self._is_ours:  # our own processes are killed by `close`
                for future in futures:
                    future.cancel()
        seconds = (time.perf_counter() - began) * min(self._count, len(tasks)) / len(candidates)
        self._seconds = min(self._seconds or math.inf, seconds)

    def close(self) -> None:
        if self._is_ours and self._executor is not None:
            self._executor.shutdown(kill_workers=True)


def with_options(system: System, options: Options) -> System:
    """The system with the options that change its answers built in, so that it needs none when it is evaluated."""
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
    fis = with_options(fis, Options(out_of_range, no_rule, samples))
    space = SearchSpace(plan_for(fis), freeze, symmetric, rules)
    require_built_in(fis)
    require_choice("method", method, OPTIMISERS)
    require_count("evaluations", evaluations)
    require_function("cost", cost)
    if callback is not None:
        require_function("callback", callback)
    search = PopulationSearch(space, method, population, require_count("seed", seed, 0))
    # The other options are built in, so these only choose between a warning and an error.
    reporting = Options(
        "warn" if out_of_range == "clip" else out_of_range, "error" if no_rule == "error" else "midpoint"
    )
    job, error = CostJob(space, cost, reporting), None

    def steps(objective: Workers) -> Generator[Step[None], None, StopReason]:
        for _ in search.generations(objective, evaluations):
            history.append(Generation(search.evaluations, search.cost))
            yield Step(None, search.cost, search.cost)
        return "evaluations" if len(space) else "converged"

    # An unstable plant overflows, which only makes its cost infinite and needs no warning.
    with serial_blas(), np.errstate(all="ignore"), closing(Workers(job, workers, search.population)) as objective:
        (start_cost,) = search.evaluate(lambda _: [job.start_cost()], [search.best]).tolist()
        history, count = [Generation(1, start_cost)], math.ceil((evaluations - 1) / search.population)
        try:
            reason: str = run(
                steps(objective),
                Step(None, start_cost, start_cost),
                count,
                error_goal=-math.inf,
                progress=progress,
                callback=None if callback is None else lambda _: callback(history[-1]),
                bar_labels=("generation", "cost"),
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
    return TuningResult(
        fis=best,
        cost=least,
        start=fis,
        start_cost=start_cost,
        history=History(history),
        stop_reason=reason,
        error=error,
        symmetry=lost_symmetry(fis, best, "symmetric=True"),
        saving=saving_advice(best),
    )


def _best_without_new_gap(search: PopulationSearch, space: SearchSpace, start_cost: float) -> tuple[System, float]:
    """The system to return, and its cost. No constraint rules out a gap under an AND such as bounded_difference."""
    check = GapCheck(space.start, _FINAL_ROWS)
    for candidate, cost in reversed(search.records):
        if cost < start_cost and check.still_fires(plan := space.plan_of(candidate)):
            return plan.system(), cost
    return space.start.source, start_cost
