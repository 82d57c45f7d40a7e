"""Sums over the rows, a block at a time, so that working memory does not grow with them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fistool.engine.arrays import default_threads, pool_of
from fistool.training.training_data import Sample

_BLOCK_CELLS = 2**19


def split(sample: Sample, width: int) -> list[Sample]:
    """Blocks of near equal length, for work that needs `width` numbers a row."""
    # Wide work takes long blocks, or adding up their Gram matrices would cost more than making them.
    longest = min(4096, max(_BLOCK_CELLS // width, min(width, 1024, 2**24 // width), 16))
    count = -(-len(sample) // longest)
    return [sample[len(sample) * at // count : len(sample) * (at + 1) // count] for at in range(count)]


def summed(work: Callable[[Sample], list[Any]], blocks: Sequence[Sample]) -> list[Any]:
    """The sums, entry by entry, of what `work` gives for each block. Threads do not change the result."""

    def quietly(block: Sample) -> list[Any]:
        with np.errstate(all="ignore"):
            return work(block)

    if len(blocks) == 1:
        return quietly(blocks[0])
    parts = pool_of(default_threads()).map(quietly, blocks)  # an error or Ctrl-C while it waits cancels the rest
    totals = next(parts)
    for part in parts:
        for at, value in enumerate(part):
            totals[at] += value
    return totals


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (slow to import, but its BLAS must be loaded before the controller looks for it)

    return ThreadpoolController()


_lock = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: NumPy's and SciPy's pools and ours would fight over the cores.

    The setting is usually the whole process's, and threadpoolctl lets only the thread that lowered it raise it
    again. So a thread that finds it lowered, by another fit or by another library, leaves it alone.
    """
    with ExitStack() as limit:
        with _lock:
            pools = _controller().select(user_api="blas")
            if busy := [pool["filepath"] for pool in pools.info() if pool["num_threads"] != 1]:
                limit.enter_context(pools.select(filepath=busy).limit(limits=1))
        yield
