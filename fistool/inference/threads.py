"""Spreading blocks of rows over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

#: NumPy's short calls contend for the interpreter lock, so more threads than this stop helping.
_MOST_DEFAULT_THREADS = 8


def default_threads() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(available, _MOST_DEFAULT_THREADS)


def on_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """The results in order, or the first item's error.

    The calling thread works too. If it only waited, two new threads would often start out sharing one core.
    """
    if min(threads, len(items)) < 2:
        return list(map(work, items))
    pool = ThreadPoolExecutor(threads - 1)
    try:
        futures = [pool.submit(work, item) for item in items[1:]]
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
        pool.shutdown(cancel_futures=True)
