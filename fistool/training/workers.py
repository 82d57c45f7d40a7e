"""Running a user's cost on candidates: here, in other processes, or on the user's own executor."""

import math
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fistool.engine.kernel.compiled import Compiler
from fistool.engine.options import Options
from fistool.errors import FistoolError, excerpt, require_count
from fistool.training.space.search_space import Candidate, SearchSpace

#: A task takes about a millisecond to send and collect, so it should last well over that. In seconds.
_SHORTEST_TASK = 0.01
#: A simulation written as a script may give up by `sys.exit`, which must not lose the best system either.
_FAILURES = (Exception, SystemExit)


class CostFailure(Exception):
    """The cost, or a worker, raised an exception. The message is its traceback."""


class Job:
    """A cost as a function of candidates. In another process it is unpickled, and compiled, only the first time."""

    def __init__(self, space: SearchSpace, cost: Callable[[Any], Any], options: Options) -> None:
        self._space, self._cost, self._options = space, cost, options
        self._compiler = Compiler(space.start, options)

    def start_cost(self) -> float:
        """The starting system may warn of inputs out of range and so on. Candidates, which nobody keeps, do not."""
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
def _unpickled(pickled: bytes) -> Job:
    return Job(*pickle.loads(pickled))


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the first one's to handle
    threadpool_limits(1)


def _process_pool(job: Job, count: int) -> Any:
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
    """Gives the costs of a generation's candidates in their order, whoever computes them."""

    def __init__(self, job: Job, workers: Any, population: int) -> None:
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
                yield from self._shared(candidates)
        except CostFailure:
            raise
        except _FAILURES:
            raise CostFailure(traceback.format_exc()) from None

    def _shared(self, candidates: Sequence[Candidate]) -> Iterator[float]:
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
