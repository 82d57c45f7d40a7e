"""Running a user's cost on candidates: here, in other processes, or on the user's own executor."""

import math
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from fistool.engine.batch import Options
from fistool.engine.kernel.compiled import Compiler
from fistool.errors import FistoolError, excerpt, require_count, warn
from fistool.training.search.generations import Candidate
from fistool.training.space.vector import ParameterSpace

#: About what a new process spends on imports and on compiling, in seconds. The job must be several times as long.
_START_UP, _REPAID = 3.0, 4
#: A task takes about a millisecond to send and collect, so it should last well over that. In seconds.
_SHORTEST_TASK = 0.01
#: The cost goes with every task, at about this many bytes a second.
_SENDING_RATE = 2e8
#: A simulation written as a script may give up by `sys.exit`, which must not lose the best system either.
_FAILURES = (Exception, SystemExit)


class CostFailure(Exception):
    """The cost, or a worker, raised an exception. The message is its traceback."""


class Job:
    """A cost as a function of candidates. In another process it is unpickled, and compiled, only the first time."""

    def __init__(self, space: ParameterSpace, cost: Callable[[Any], Any], options: Options) -> None:
        self._arguments = self._space, self._cost, _ = space, cost, options
        self._compiler = Compiler(space.start, options)

    def start_cost(self) -> float:
        """The starting system may warn of inputs out of range and so on. Candidates, which nobody keeps, do not."""
        try:
            return self._cost_of(self._compiler.first)
        finally:
            self.silence()

    def silence(self) -> None:
        self._compiler.reporter.wanted = self._compiler.reporter.errors

    def cost(self, candidate: Candidate) -> float:
        return self._cost_of(self._compiler.for_plan(self._space.plan_of(*candidate)))

    def __call__(self, candidates: Sequence[Candidate]) -> tuple[list[float], str]:
        """The costs up to the first exception, and its traceback, which unlike some exceptions can be pickled."""
        costs: list[float] = []
        try:
            with np.errstate(all="ignore"):
                costs.extend(map(self.cost, candidates))
        except _FAILURES:
            return costs, traceback.format_exc()
        return costs, ""

    def warm_up(self) -> None:
        with suppress(FistoolError):
            self._compiler.first(*(variable.midpoint for variable in self._space.start.source.inputs))

    def _cost_of(self, controller: Any) -> float:
        try:
            cost = self._cost(controller)
        except OverflowError:  # on an unstable plant, Python's own `**` and `math.exp` raise where NumPy gives infinity
            return math.inf
        if not isinstance(cost, float):
            if (array := np.asarray(cost)).size != 1 or array.dtype.kind not in "biuf":
                raise FistoolError(f"cost: expected it to return one number, found {excerpt(cost)}")
            cost = array.item()
        return float(cost)

    @cached_property
    def pickled(self) -> bytes:
        """By cloudpickle, which can send lambdas and the functions of a notebook."""
        return cloudpickle.dumps(self._arguments)

    def __reduce__(self) -> Any:
        return _unpickled, (self.pickled,)


@lru_cache(maxsize=2)
def _unpickled(pickled: bytes) -> Job:
    job = Job(*pickle.loads(pickled))
    job.silence()
    return job


def _prepare(job: Job) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the first one's to handle
    threadpool_limits(1)
    job.warm_up()


class Workers:
    """An objective. Whoever runs a candidate, its cost is the same, and the costs come back in order.

    Unless told how many to use, it works alone until it has seen that processes will repay their start, and goes
    on working while they start.
    """

    def __init__(self, job: Job, workers: Any, evaluations: int) -> None:
        self._job, self._left = job, evaluations
        self._executor: Any = None
        self._count: float = math.inf
        self._is_ours, self._may_start = not hasattr(workers, "submit"), workers is None
        self._starting: Future | None = None
        #: The least time that a candidate has taken, as a generation's mean.
        self._seconds = math.inf
        if not self._is_ours:
            # A Dask client would otherwise take equal tasks for one, and its futures are not the standard ones.
            self._executor = workers.get_executor(pure=False) if hasattr(workers, "get_executor") else workers
        elif workers is not None:
            self._count = require_count("workers (unless it is an Executor)", workers)
            if self._count > 1 and (cause := self._unsendable()):
                raise FistoolError(f"cost: {cause}", advice="give {workers:1}")

    def _unsendable(self) -> str:
        try:
            cloudpickle.dumps(self._job)
        except Exception as error:
            return f"it cannot be sent to other processes ({error})"
        return ""

    def __call__(self, candidates: Sequence[Candidate]) -> Iterator[float]:
        self._left -= len(candidates)
        try:
            if self._is_ours and self._executor is None and 1 < self._count < math.inf:
                self._start(candidates)
            if self._executor is None or self._starting:
                yield from self._alone(candidates)
            else:
                yield from self._shared(candidates)
        except CostFailure:
            raise
        except _FAILURES:
            raise CostFailure(traceback.format_exc()) from None

    def _alone(self, candidates: Sequence[Candidate]) -> Iterator[float]:
        began = time.perf_counter()
        for done, candidate in enumerate(candidates, 1):
            if self._starting and self._starting.done():  # with a slow cost, this can be early in a generation
                self._finish_starting()
                if self._executor:
                    yield from self._shared(candidates[done - 1 :])
                    return
            yield self._job.cost(candidate)
            # A slow cost shows itself at once, and a quick one is judged on a whole generation.
            elapsed = time.perf_counter() - began
            if self._may_start and (elapsed > _START_UP or done == len(candidates)):
                self._seconds = min(self._seconds, elapsed / done)
                self._start_if_it_pays(candidates, self._left + len(candidates) - done)

    def _start_if_it_pays(self, candidates: Sequence[Candidate], left: int) -> None:
        generation = self._seconds * len(candidates)
        if self._seconds * left < _REPAID * _START_UP or generation < 2 * _SHORTEST_TASK:
            return
        from loky import cpu_count

        self._may_start = False
        count = min(cpu_count(), len(candidates), int(generation / _SHORTEST_TASK))
        if count > 1 and (cause := self._unsendable()):
            warn(f"the cost runs on one core, since {cause}")
        elif count > 1 and len(self._job.pickled) / _SENDING_RATE * count < generation / 4:
            self._count = count
            self._start(candidates)
            self._starting = self._executor.submit(int)

    def _start(self, candidates: Sequence[Candidate]) -> None:
        from loky import ProcessPoolExecutor

        self._count = min(self._count, len(candidates))
        self._executor = ProcessPoolExecutor(self._count, initializer=_prepare, initargs=(self._job,))

    def _finish_starting(self) -> None:
        assert self._starting
        failure, self._starting = self._starting.exception(), None
        if failure:
            self.close()
            self._executor, self._count = None, 1
            warn("the cost runs on one core, since it failed in another process", advice="{workers:2} shows why")

    def _shared(self, candidates: Sequence[Candidate]) -> Iterator[float]:
        # Unless a candidate is known to be slow, each worker gets one task. An executor of unknown size gets many.
        is_slow = self._seconds < math.inf and self._seconds > _SHORTEST_TASK
        size = 1 if is_slow else max(1, math.ceil(len(candidates) / self._count))
        tasks = [candidates[start : start + size] for start in range(0, len(candidates), size)]
        began = time.perf_counter()
        futures = [self._executor.submit(self._job, task) for task in tasks]
        try:
            for future in futures:
                costs, failure = future.result()
                yield from costs
                if failure:
                    raise CostFailure(failure)
            busy = min(self._count, len(tasks))
            self._seconds = min(self._seconds, (time.perf_counter() - began) * busy / len(candidates))
        finally:
            for future in futures if not self._is_ours else ():
                future.cancel()

    def close(self) -> None:
        if self._is_ours and self._executor is not None:
            self._executor.shutdown(kill_workers=True)
