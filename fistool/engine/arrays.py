"""Array steps that the stages share. Every array has one column per row of data."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fistool.model import Array

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

#: Below this many columns, one NumPy call down the first axis beats a Python loop over it.
FEW_COLUMNS = 48

#: Numbers in a cache line.
LINE = 8

#: OpenBLAS keeps a product of fewer multiplications on the calling thread.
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
    """One allocation from which a block's arrays are cut, again for each tile.

    Many large arrays, allocated and freed in turn, would be handed back to the operating system and faulted in anew,
    which takes longer than computing them.
    """

    room, used = np.empty(0), 0

    @contextmanager
    def of(self, cells: int) -> Iterator[None]:
        """No array from `aligned` may outlive the context. Those that do not fit are allocated singly."""
        outer = self.room, self.used
        self.room, self.used = _on_a_line(cells), 0
        try:
            yield
        finally:
            self.room, self.used = outer


workspace = Workspace()


def _on_a_line(size: int) -> Array:
    room = np.empty(size + LINE)
    start = -room.ctypes.data // room.itemsize % LINE
    return room[start : start + size]


def aligned(*shape: int) -> Array:
    """An empty array that starts on a cache line. NumPy's own do not, which halves the speed of wide stores."""
    if shape[-1] < FEW_COLUMNS:
        return np.empty(shape)
    start, size = workspace.used, math.prod(shape)
    if start + size > len(workspace.room):
        return _on_a_line(size).reshape(shape)
    workspace.used = start + size + -size % LINE
    return workspace.room[start : start + size].reshape(shape)


def pick(array: Array, rows: slice | Indices) -> Array:
    if isinstance(rows, slice):
        return array[rows]
    return array.take(rows, axis=0, out=aligned(len(rows), array.shape[1]), mode="clip")  # "raise" would buffer


def spans(count: int, pieces: int) -> list[slice]:
    """Up to this many near equal parts of range(count), each starting on a cache line where there is room."""
    step = -(-count // pieces)
    step += -step % LINE if step > LINE else 0
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def product(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, in pieces so small that BLAS starts no threads to compete with ours."""
    count = columns.shape[1]
    by_rows = len(matrix) <= 2  # BLAS would spend most of its time repacking the columns
    step = max(LINE, (_SERIAL_ROW_PRODUCT if by_rows else _SERIAL_PRODUCT) // matrix.size // LINE * LINE)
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
