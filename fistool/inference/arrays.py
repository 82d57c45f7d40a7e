"""Array steps that the stages share. Every array has one column per row of data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fistool.model import Array

Indices = NDArray[np.intp]

#: Below this many columns, one NumPy call down the first axis beats a Python loop over it.
FEW_COLUMNS = 48

#: OpenBLAS keeps a product of fewer multiplications on the calling thread.
_SERIAL_PRODUCT = 2**18


def selection(indices: Sequence[int] | Indices) -> slice | Indices:
    """These rows of an array, as a slice where they are consecutive, which saves a copy."""
    indices = np.asarray(indices, dtype=np.intp)
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


def pick(array: Array, rows: slice | Indices) -> Array:
    return array[rows] if isinstance(rows, slice) else array.take(rows, axis=0)


def product(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, in pieces so small that BLAS starts no threads to compete with ours."""
    count = columns.shape[1]
    step = max(8, _SERIAL_PRODUCT // matrix.size // 8 * 8)
    if count <= step:
        return matrix @ columns
    result = np.empty((len(matrix), count))
    whole = count - count % step

    def pieces(array: Array) -> Array:
        return array[:, :whole].reshape(len(array), -1, step).transpose(1, 0, 2)

    np.matmul(matrix, pieces(columns), out=pieces(result))
    if whole < count:
        np.matmul(matrix, columns[:, whole:], out=result[:, whole:])
    return result


def accumulate(array: Array) -> Array:
    """Turn an array into its running sums down the first axis, in place."""
    if array[0].size < 4 * FEW_COLUMNS:
        return np.cumsum(array, axis=0, out=array)
    previous = array[0]
    for row in array[1:]:
        previous = np.add(previous, row, out=row)
    return array
