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

import fistool
from fistool.display import Progress
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, counted, excerpt, require_choice, require_count, warn
from fistool.model import FIS, System
from fistool.model.controller import FuzzyPID
from fistool.model.sampling import chosen_sampling
from fistool.model.trees import require_system_or_tree
from fistool.training import DEFAULT_EVALUATIONS, DEFAULT_SEARCH
from fistool.training.controller_tuning import ControllerResult, ControllerSpace, search_best_pid, tune_controller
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


#: What a search moves in.
Space = SearchSpace | ControllerSpace


class CostFailure(Exception):
    """The cost, or a worker, raised an exception. The message is its traceback."""


def _cost_of(cost: Callable[[Any], Any], controller: Any) -> float:
    try:
        value = cost(controller)
    except OverflowError:  # on an unstable plant, Python's own `**` and `math.exp` raise where NumPy gives infinity
        return math.inf
    if not isinstance(value, float):
        if (array := np.ma.asarray(value)).size != 1 or array.dtype.kind not in "biuf":
            raise FistoolError(f"cost: expected it to return one number, found {excerpt(value)}")
        value = math.nan if np.ma.is_masked(array) else array.item()
    return float(value) if math.isfinite(value) else math.inf


class CostJob:
    """A cost as a function of candidates. In another process it is unpickled, and compiled, only the first time."""

    def __init__(self, space: Space, cost: Callable[[Any], Any], options: Options) -> None:
        from fistool.engine.kernel.compiled import Compiler  # Numba is slow to import

        self._space, self._cost, self._options = space, cost, options
        self._compiler = Compiler(space.start, options)

    def cost(self, candidate: Candidate) -> float:
        return _cost_of(self._cost, self._space.compiled(candidate, self._compiler))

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


class Tuner:
    """One run of `tune`, which may make several searches in turn. It counts the calls of the cost, and stops them."""

    def __init__(self, evaluations: int, workers: Any, seed: int, progress: bool | None, callback: Any) -> None:
        if callback is not None:
            require_function("callback", callback)
        self.budget, self._seed = require_count("evaluations", evaluations), require_count("seed", seed, 0)
        self._workers, self._callback, self.bar = workers, callback, Progress(progress, "evaluation", self.budget)
        self.evaluations, self.stop_reason, self._least = 0, "evaluations", math.inf
        self._history: list[Generation] = []
        self._error: str | None = None

    def evaluate(self, cost: Callable[[Any], Any], controller: Any) -> float:
        """One cost, which is infinite once the run has stopped. Only the run's first call raises what the cost does."""
        if self.stop_reason != "evaluations" or self.evaluations == self.budget:
            return math.inf
        try:
            # An unstable plant overflows, which only makes its cost infinite and needs no warning.
            with serial_blas(), np.errstate(all="ignore"):
                value = _cost_of(cost, controller)
        except (*_FAILURES, KeyboardInterrupt) as failure:
            if not self.evaluations:
                raise
            self.stop_reason = "interrupted"
            if not isinstance(failure, KeyboardInterrupt):
                self.stop_reason, self._error = "error", traceback.format_exc().rstrip()
            return math.inf
        self.evaluations, self._least = self.evaluations + 1, min(self._least, value)
        if self.evaluations == 1:
            self._history.append(Generation(1, value))
        return value

    def search(
        self, space: Space, cost: Any, options: Options, start_cost: float, method: str, population: Any, most: int
    ) -> list[tuple[Candidate, float]]:
        """Search with at most this many evaluations. Gives each candidate that was the best so far, with its cost."""
        search = PopulationSearch(space, method, population, self._seed, start_cost)
        before, most = self.evaluations, min(most, self.budget - self.evaluations)
        if self.stop_reason != "evaluations":
            return []

        def steps(objective: Workers) -> Generator[Step[None], None, StopReason]:
            for _ in search.generations(objective, most):
                self._history.append(Generation(before + search.evaluations, min(self._least, search.cost)))
                self.bar.done, self.bar.note = self._history[-1].evaluations, f"cost {self._history[-1].cost:.4g}"
                yield Step(None, search.cost, search.cost)
            return "evaluations"

        workers = Workers(CostJob(space, cost, options), self._workers, search.population)
        with serial_blas(), np.errstate(all="ignore"), closing(workers):
            try:
                reason = run(
                    steps(workers),
                    Step(None, start_cost, start_cost),
                    math.ceil(most / search.population),
                    error_goal=-math.inf,
                    callback=None if self._callback is None else lambda _: self._callback(self._history[-1]),
                ).stop_reason
                self.stop_reason = "evaluations" if reason == "epochs" else reason
            except CostFailure as failure:
                self.stop_reason, self._error = "error", str(failure).rstrip()
        self.evaluations, self._least = before + search.evaluations, min(self._least, search.cost)
        return search.records

    def finish(self, least: float) -> dict[str, Any]:
        """Warn of what went wrong, and give the fields that every result has. `least` is the result's cost."""
        self.bar.erase()
        if self._history[-1].evaluations < self.evaluations:  # it stopped within a generation
            self._history.append(Generation(self.evaluations, self._least))
        if self._error:
            warn(
                f"tuning stopped after {counted(self.evaluations, 'evaluation')}, with the best so far:\n{self._error}"
            )
        elif least == math.inf:
            warn("every cost was NaN or infinite, so nothing could be compared; return a large number for a failure")
        history = History(each._replace(cost=max(each.cost, least)) for each in self._history)
        is_frozen = self.stop_reason == "evaluations" and self.evaluations < self.budget
        reason = "converged" if is_frozen else self.stop_reason
        start_cost = self._history[0].cost
        return {
            "cost": least,
            "start_cost": start_cost,
            "history": history,
            "stop_reason": reason,
            "error": self._error,
        }

    def best_without_new_gap(
        self, space: Space, records: list[tuple[Candidate, float]]
    ) -> tuple[Candidate, float] | None:
        """No constraint rules out a gap under an AND such as bounded_difference, so the result is tried for one."""
        check = GapCheck(space.start, _FINAL_ROWS)
        best = next((each for each in reversed(records) if check.still_fires(space.plan_of(each[0]))), None)
        if records and best is not records[-1]:
            cost = records[-1][1]
            warn(f"the candidate that cost {cost:.6g} fires no rule where the start does, so it was passed over")
        return best


def tune(
    fis: System | FuzzyPID,
    cost: Any = None,
    *,
    plant: Any = None,
    evaluations: int = DEFAULT_EVALUATIONS,
    method: str | None = None,
    freeze: Freeze = None,
    symmetric: bool | None = None,
    rules: bool = False,
    workers: Any = 1,
    population: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
    callback: Callable[[Generation], bool | None] | None = None,
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int | None = None,
    duration: float | None = None,
    reference: float | None = None,
    load: float | None = None,
    noise: float | None = None,
) -> TuningResult | ControllerResult | Any:
    """Tune a controller on a plant; or a controller, system or tree on your own cost. Ctrl-C keeps the best so far.

    cost: a Plant, for a controller. Otherwise a function that returns the number to make least. For a controller, it
        gets a controller. For a system, it gets a function like `compile`'s, which in Python has `.fis`, and it may be
        compiled with Numba. NaN, a masked value, infinity and OverflowError count as worst. Any other exception for a
        candidate stops the tuning, with the best so far.
    evaluations: the most times that the cost is called.
    method: "pso", "ga" or "cmaes". The default is "cmaes" for a controller, and otherwise "pso".
    population: the candidates in one generation, which can run side by side.
    freeze, symmetric, rules: as for `parameters`. For a controller, `freeze` also takes "gains" and names such as
        "gains.filter", and a system that is symmetric stays so unless `symmetric` is False.
    workers: a number of processes, -1 for one on each core, an Executor or a Dask client. With any but 1, copies of
        the cost run at the same time, so it must not depend on a shared file, a counter or hardware.
    progress: whether to show a bar; by default, after two seconds, in a terminal or a notebook.
    callback: called with each Generation; tuning stops if it returns True.
    out_of_range, no_rule, samples: for a system, as for `compile`. Clipping, a value for `no_rule` and the samples
        become part of the result's system, so that it is evaluated and exported as it was tuned. A .fis file has none
        of them, so save such a result as .fistree, or give `write` approximate=True.
    duration, reference, load, noise: with a plant, numbers as for `simulate`. Give the largest step that the
        controller will meet as `reference`; by default the step is 1. The others follow from it and from the plant.
    """
    tuner, options = Tuner(evaluations, workers, seed, progress, callback), Options(out_of_range, no_rule, samples)
    # A controller's search starts from a tuned PID, and CMA-ES is the best at such a local search.
    method = method or ("cmaes" if isinstance(fis, FuzzyPID) else DEFAULT_SEARCH)
    require_choice("method", method, OPTIMISERS)
    scenario = {"duration": duration, "reference": reference, "load": load, "noise": noise}
    scenario = {name: value for name, value in scenario.items() if value is not None}
    if plant is not None and cost is not None:
        raise FistoolError("expected a plant or a cost, found both")
    # python-control's systems can be called too.
    if plant is None and (hasattr(cost, "ninputs") or (cost is not None and not callable(cost))):
        plant, cost = cost, None
    if plant is None and (scenario or cost is None):
        raise FistoolError(
            f"{next(iter(scenario), 'tune')} needs a plant; one that is a function goes in a fistool.Plant"
        )
    if isinstance(fis, FuzzyPID):
        if options != Options():
            raise FistoolError("a controller takes no options of evaluation: it clips its inputs, and 0 fills any gap")
        with tuner.bar:
            return tune_controller(tuner, fis, plant, cost, scenario, method, population, freeze, symmetric, rules)

    fis = with_options(fis, options)
    if plant is not None:
        raise FistoolError(f"cost: expected a function, found {excerpt(plant)}; a plant needs a fistool.FuzzyPID")
    space = SearchSpace(plan_for(fis), freeze, bool(symmetric), rules)
    # The other options are built in, so these only choose between a warning and an error. Only the start warns.
    reporting: dict[str, Any] = {
        "out_of_range": "warn" if out_of_range == "clip" else out_of_range,
        "no_rule": "error" if no_rule == "error" else "midpoint",
    }
    with tuner.bar:
        best, least = fis, tuner.evaluate(cost, fistool.compile(fis, **reporting))
        records = tuner.search(space, cost, Options(**reporting), least, method, population, evaluations)
        if found := tuner.best_without_new_gap(space, records):
            best, least = space.plan_of(found[0]).system(), found[1]
    symmetry = lost_symmetry(fis, best, "symmetric=True")
    return TuningResult(fis=best, start=fis, symmetry=symmetry, saving=saving_advice(best), **tuner.finish(least))


def best_pid(
    plant: Any,
    *,
    dt: float,
    limits: tuple[float, float] | None = None,
    actions: str = "pid",
    progress: bool | None = None,
    **scenario: float | None,
) -> FuzzyPID:
    """The plain PID that does best on this plant by the cost of `tune`. Its `.linearised()` gives kp, ki and kd.

    actions: "p", "pi", "pd" or "pid". The other keywords are `tune`'s progress, duration, reference, load and noise.
    """
    for name in scenario:
        require_choice("a keyword of best_pid", name, ("duration", "reference", "load", "noise"))
    tuner = Tuner(DEFAULT_EVALUATIONS, 1, 0, progress, None)
    with tuner.bar:
        return search_best_pid(tuner, plant, dt, limits, actions, scenario)
