"""Spreading blocks of rows over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import TypeVar

from fistool.engine.arrays import spans

Item = TypeVar("Item")
Result = TypeVar("Result")

#: NumPy's short calls contend for the interpreter lock, so more threads than this stop helping.
_MOST_DEFAULT_THREADS = 8


def default_threads() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(available, _MOST_DEFAULT_THREADS)


@lru_cache(maxsize=4)
def pool_of(threads: int) -> ThreadPoolExecutor:
    """Kept between calls: starting a thread takes as long as evaluating ten thousand rows."""
    return ThreadPoolExecutor(threads, "fistool")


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
                futures[at] = Future()
                try:
                    futures[at].set_result(work(item))
                except Exception as error:
                    futures[at].set_exception(error)
                    break
        return [first, *(future.result() for future in futures)]
    finally:
        wait([future for future in futures if not future.cancel()])
