"""Spreading blocks of rows over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Any, TypeVar

from fistool.engine.arrays import spans

Item = TypeVar("Item")
Result = TypeVar("Result")

#: NumPy's short calls contend for the interpreter lock, so more threads than this stop helping.
_MOST_DEFAULT_THREADS = 8


def default_threads() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(available, _MOST_DEFAULT_THREADS)


def _finished(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Do the work in the calling thread, and give its result or its error as a future."""
    future: Future[Result] = Future()
    try:
        future.set_result(work(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


class _Pool(ThreadPoolExecutor):
    """Python shuts every pool down when the main thread ends. A thread that outlives it then does its own work."""

    def submit(self, work: Callable[..., Result], /, *arguments: Any) -> Future[Result]:  # type: ignore[override]
        try:
            return super().submit(work, *arguments)
        except RuntimeError:
            return _finished(work, *arguments)


@lru_cache(maxsize=4)
def pool_of(threads: int) -> ThreadPoolExecutor:
    """Kept between calls: starting a thread takes as long as evaluating ten thousand rows."""
    return _Pool(threads, "fistool")


if hasattr(os, "register_at_fork"):  # a forked process inherits the pools without their threads
    os.register_at_fork(after_in_child=pool_of.cache_clear)


def over_blocks(work: Callable[[slice], Result], count: int, longest: int, threads: int) -> list[Result]:
    """`work` for each block of this many rows, with as many blocks for every thread."""
    if count <= longest and threads == 1:
        return [work(slice(0, count))] if count else []
    return on_threads(work, spans(count, -(-count // (longest * threads)) * threads), threads)


def on_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """The results in order, or the first item's error.

    The calling thread works too. If it only waited, two new threads would often start out sharing one core.
    """
    if min(threads, len(items)) < 2:
        return list(map(work, items))
    pool = pool_of(threads - 1)
    futures = [pool.submit(work, item) for item in items[1:]]
    try:
        first = work(items[0])
        for at, item in enumerate(items[1:]):
            if futures[at].cancel():
                futures[at] = _finished(work, item)
                if futures[at].exception():
                    break
        return [first, *(future.result() for future in futures)]
    finally:
        wait([future for future in futures if not future.cancel()])
