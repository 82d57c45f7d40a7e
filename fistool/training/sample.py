"""The rows that training works on: their statistics, and sums over them that take a block at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fistool.data.dataset import Dataset
from fistool.data.rows import Rows
from fistool.engine.arrays import Indices, default_threads, pool_of
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import Options
from fistool.model import Array, System

#: A column with no more different values than this may hold categories.
_MOST_CODES = 20


class Sample(Dataset):
    """A dataset that can also find its repeated rows, and a system's errors on it."""

    @cached_property
    def originals(self) -> Indices:
        """For each row, the position of the first row that equals it. A copy adds weight, but is no new evidence.

        If every input has few values, rows repeat by nature, and new rows will too. Each row is then its own original.
        """
        # Sorting a hash of each row is much faster than `np.unique` on whole rows.
        hashes = np.zeros(len(self), dtype=np.uint64)
        for column in (*self.inputs, *self.targets):
            hashes ^= column.view(np.uint64)
            hashes ^= hashes >> 32
            hashes *= 0x9E3779B97F4A7C15
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        many = max(len(firsts) * 2 / 3, _MOST_CODES)
        if len(firsts) < len(self) and any(len(np.unique(column)) > many for column in self.inputs):
            return firsts[kinds]
        return np.arange(len(self))

    @property
    def distinct_rows(self) -> int:
        return int(np.count_nonzero(self.originals == np.arange(len(self))))

    def errors(self, fis: System) -> tuple[Array, int]:
        """The targets minus what `evaluate` gives, and how many rows fire no rule."""
        values, row_counts = evaluate_rows(fis, Rows(fis, self.inputs.T), Options())
        return self.targets - values.T, row_counts.no_rule

    def rmses(self, errors: Array) -> tuple[float, ...]:
        """The weighted RMSE of each output, from errors of shape (outputs, rows)."""
        return tuple(np.sqrt(self.mean(np.square(errors))).tolist())


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def spreads(rows: Array) -> Array:
    """Each row's standard deviation; exactly 0 for one that varies by rounding alone."""
    found = np.array([row.std() if np.ptp(row) > 1e-14 * abs(row[0]) else 0.0 for row in rows])
    return found.reshape(len(rows))


def target_units(sample: Sample) -> Array:
    """What each output's errors are divided by, so that outputs count alike whatever their units."""
    units = spreads(sample.targets)
    return np.where(units > 0, units, 1.0)


def standardiser(inputs: Array) -> Array:
    """The matrix that takes [x; 1] to inputs of mean 0 and variance 1, then 1. A constant input becomes 0."""
    spread = spreads(inputs)
    scales = np.divide(1, spread, out=np.zeros(len(inputs)), where=spread > 0)
    matrix = np.diag(np.append(scales, 1.0))
    matrix[:-1, -1] = -scales * inputs.mean(axis=1)
    return matrix


#: A block's work holds about this many numbers, so that memory does not grow with the rows.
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
