"""What the engine's stages share: fast array operations, threads, and calls of user-defined functions.

Every array has one column for each row of data.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model import FIS, Array, System
from fistool.model.definition import BUILT_IN_NAMES
from fistool.model.operators import OPERATORS, Combine, storing
from fistool.model.system import METHOD_FIELDS

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

#: Below this many columns, one NumPy call down the first axis beats a Python loop over it.
FEW_COLUMNS = 48

#: Numbers in a cache line.
_CACHE_LINE = 8

#: OpenBLAS keeps a product of fewer multiplications on the calling thread: for a matrix, and for a single row.
_SERIAL_PRODUCT = 2**18
_SERIAL_ROW_PRODUCT = 2**14

#: Numbers in an array that one step works on: with its temporaries, it should fit the processor's cache.
CACHED_CELLS = 2**17


def unbuffered() -> None:
    """Stop NumPy copying short rows into a buffer when it broadcasts, until the enclosing np.errstate ends."""
    np.setbufsize(128)


def selection(indices: Sequence[int] | Indices) -> slice | Indices:
    """These rows of an array, as a slice where they are consecutive, which saves a copy."""
    indices = np.asarray(indices, dtype=np.intp)
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


class Workspace(threading.local):
    """An arena: one allocation from which a block's temporary arrays are taken, and which each tile uses again.

    Many large arrays, allocated and freed in turn, would be handed back to the operating system and faulted in anew,
    which takes longer than computing them.
    """

    room, used = np.empty(0), 0

    @contextmanager
    def of(self, cells: int) -> Iterator[None]:
        """No array from `aligned` may outlive the context. Those that do not fit are allocated singly."""
        outer = self.room, self.used
        self.room, self.used = _cache_aligned(cells), 0
        try:
            yield
        finally:
            self.room, self.used = outer


workspace = Workspace()


def _cache_aligned(size: int) -> Array:
    room = np.empty(size + _CACHE_LINE)
    start = -room.ctypes.data // room.itemsize % _CACHE_LINE
    return room[start : start + size]


def aligned(*shape: int) -> Array:
    """An empty array that starts on a cache line. NumPy's own do not, which halves the speed of wide stores."""
    if shape[-1] < FEW_COLUMNS:
        return np.empty(shape)
    start, size = workspace.used, math.prod(shape)
    if start + size > len(workspace.room):
        return _cache_aligned(size).reshape(shape)
    workspace.used = start + size + -size % _CACHE_LINE
    return workspace.room[start : start + size].reshape(shape)


def pick(array: Array, rows: slice | Indices) -> Array:
    """array[rows], with any copy made in the workspace."""
    if isinstance(rows, slice):
        return array[rows]
    return array.take(rows, axis=0, out=aligned(len(rows), array.shape[1]), mode="clip")  # "raise" would buffer


def spans(count: int, pieces: int) -> list[slice]:
    """Up to this many near equal parts of range(count), each starting on a cache line where there is room."""
    step = math.ceil(count / pieces)
    if step > _CACHE_LINE:
        step += -step % _CACHE_LINE
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def product(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, in pieces so small that BLAS starts no threads to compete with ours."""
    count = columns.shape[1]
    by_rows = len(matrix) <= 2  # BLAS would spend most of its time repacking the columns
    most_columns = (_SERIAL_ROW_PRODUCT if by_rows else _SERIAL_PRODUCT) // matrix.size
    step = max(_CACHE_LINE, most_columns - most_columns % _CACHE_LINE)
    if count <= step:
        return matrix @ columns
    result = aligned(len(matrix), count)
    whole = count - count % step

    def pieces(array: Array) -> Array:
        return array[:, :whole].reshape(len(array), -1, step).transpose(1, 0, 2)

    if by_rows:
        np.matmul(matrix[:, None], pieces(columns)[:, None], out=pieces(result)[:, :, None])
    else:
        np.matmul(matrix, pieces(columns), out=pieces(result))
    if whole < count:
        np.matmul(matrix, columns[:, whole:], out=result[:, whole:])
    return result


def adder(targets: Indices, sources: Indices, shape: tuple[int, int]) -> Any:
    """The matrix that adds each source row to its target row; sparse, unless a dense one is quicker."""
    from scipy.sparse import csr_array  # slow to import, and only training asks for it

    matrix = csr_array((np.ones(len(targets)), (targets, sources)), shape=shape)
    return matrix.toarray() if shape[0] * shape[1] <= 24 * len(targets) else matrix


def accumulate(array: Array) -> Array:
    """Turn an array into its running sums down the first axis, in place."""
    if array[0].size < 4 * FEW_COLUMNS:
        return np.cumsum(array, axis=0, out=array)
    previous = array[0]
    for row in array[1:]:
        previous = np.add(previous, row, out=row)
    return array


# Spreading blocks of rows over threads.


_Value = TypeVar("_Value")

#: NumPy's short calls contend for the interpreter lock, so more threads than this stop helping.
_MOST_DEFAULT_THREADS = 8


def default_threads() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(available, _MOST_DEFAULT_THREADS)


def _run_now(work: Callable[..., _Value], *arguments: Any) -> Future[_Value]:
    """Do the work in the calling thread, and give its result or its error as a future."""
    future: Future[_Value] = Future()
    try:
        future.set_result(work(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


class _Pool(ThreadPoolExecutor):
    """Python shuts every pool down when the main thread ends. A thread that outlives it then does its own work."""

    def submit(self, work: Callable[..., _Value], /, *arguments: Any) -> Future[_Value]:  # type: ignore[override]
        try:
            return super().submit(work, *arguments)
        except RuntimeError:
            return _run_now(work, *arguments)


@lru_cache(maxsize=4)
def pool_of(threads: int) -> ThreadPoolExecutor:
    """Kept between calls: starting a thread takes as long as evaluating ten thousand rows."""
    return _Pool(threads, "fistool")


if hasattr(os, "register_at_fork"):  # a forked process inherits the pools without their threads
    os.register_at_fork(after_in_child=pool_of.cache_clear)


def over_blocks(work: Callable[[slice], _Value], count: int, longest: int, threads: int) -> list[_Value]:
    """The results of `work` on `count` rows in blocks of at most `longest`, equally many for each thread."""
    if count <= longest and threads == 1:
        return [work(slice(0, count))] if count else []
    return _on_threads(work, spans(count, math.ceil(count / (longest * threads)) * threads), threads)


def _on_threads(work: Callable[[slice], _Value], blocks: Sequence[slice], threads: int) -> list[_Value]:
    """The results in order, or the first block's error.

    The calling thread works too. If it only waited, two new threads would often start out sharing one core.
    """
    if min(threads, len(blocks)) < 2:
        return list(map(work, blocks))
    pool = pool_of(threads - 1)
    futures = [pool.submit(work, block) for block in blocks[1:]]
    try:
        first = work(blocks[0])
        for at, block in enumerate(blocks[1:]):
            if futures[at].cancel():  # no thread of the pool has started on it
                futures[at] = _run_now(work, block)
                if futures[at].exception():
                    break
        return [first, *(future.result() for future in futures)]
    finally:
        wait([future for future in futures if not future.cancel()])


# From the names in a system to functions on arrays, built in or the user's own.


def user_defined(fis: FIS) -> list[str]:
    """The names of the user-defined functions that the system uses."""
    used = {getattr(fis, field) for field in (*METHOD_FIELDS, "type_reduction")}
    used.update(term.shape for variable in fis.inputs + fis.outputs for term in variable.terms)
    return [name for name in fis.functions if name in used]


def _missing_function_error(names: list[str]) -> ModelError:
    return ModelError(
        f"the system needs the user-defined function {listing(names)}{suggestion(names[0], BUILT_IN_NAMES)},"
        f" which only its author has: put a built-in one in its place, or supply it in Python with"
        f" fis.with_functions({names[0]}=...)"
    )


def require_functions(fis: FIS) -> None:
    if missing := [name for name in user_defined(fis) if fis.functions[name] is None]:
        raise _missing_function_error(missing)


def require_built_in(system: System) -> None:
    if names := [name for fis in system.systems for name in user_defined(fis)]:
        raise ModelError(
            f"the user-defined function {listing(names)} cannot be turned into code: put a built-in shape or method"
            " in its place, or evaluate the system in Python"
        )


def call_user(fis: FIS, name: str, shape: tuple[int, ...], *arguments: Any) -> Array:
    """A user's function, with its answer checked. Arguments are copied, so that it may change them."""
    function: Callable[..., Any] | None = fis.functions[name]
    if function is None:
        raise _missing_function_error([name])
    answer = function(*(np.array(argument) for argument in arguments))
    try:
        if answer is not None:
            return np.asarray(answer, dtype=float).reshape(shape)
    except (TypeError, ValueError):
        pass
    raise ModelError(f"the function {name!r}: expected a result of shape {shape}, found {excerpt(answer)}")


def combiner(fis: FIS, name: str) -> Combine:
    """The binary operator of this name, built in or user-defined, as a function that takes `out`."""
    if name in OPERATORS:
        return OPERATORS[name].combine

    def combine(a: Array, b: Array) -> Array:
        a, b = np.broadcast_arrays(a, b)
        return call_user(fis, name, a.shape, a, b)

    return storing(combine)
