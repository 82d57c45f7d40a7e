"""The inputs of `evaluate`, which are read a block at a time and answered in the form that they came in.

Unlike a `Dataset`, they may have gaps and any shape, and are never copied whole.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fistool.data.categories import coded, coded_numbers, input_categories, unseen_codes
from fistool.data.columns import distinct, find_columns, frame_positions, input_names, require_columns
from fistool.data.frames import holds_plain_numbers, is_arrow, numeric, require_paired
from fistool.errors import DataError, counted, excerpt, listing
from fistool.model import Array, System

_SMALL_FRAME_CELLS = 100_000


def _remasked(result: Array) -> Array:
    return np.ma.MaskedArray(result, np.isnan(result))


class Rows:
    """An array: (inputs,) for one row, or (rows, inputs)."""

    #: The shape of the rows: () for a single one.
    shape: tuple[int, ...]

    def __init__(self, fis: System, inputs: Any) -> None:
        array, width = numeric(inputs, "inputs"), len(fis.inputs)
        if array.ndim == 0 and width == 1:
            array = array.reshape(1)
        if array.ndim not in (1, 2) or array.shape[-1] != width:
            raise DataError(
                f"expected {counted(width, 'input')} ({listing(fis.input_names)}) as one row of shape ({width},)"
                f" or as rows of shape (N, {width}), found shape {array.shape}{_advice(array.shape, width)}"
            )
        self.shape = array.shape[:-1]
        self._matrix = array.reshape(-1, width)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def columns(self, span: slice) -> Array:
        """(inputs, rows), with NaN for what is masked."""
        columns = np.empty((self._matrix.shape[1], span.stop - span.start))
        columns[...] = block = self._matrix[span].T
        if isinstance(block, np.ma.MaskedArray):
            columns[np.ma.getmaskarray(block)] = np.nan
        return columns

    def answer(self, result: Array, names: Sequence[str]) -> Any:
        """A (rows, outputs) result in the form that the inputs came in."""
        result = result if self.shape else result[0]
        return _remasked(result) if isinstance(self._matrix, np.ma.MaskedArray) else result


def _advice(shape: tuple[int, ...], width: int) -> str:
    if len(shape) == 1:
        return f"; a 1-D array is one row, so give many in column form: x.reshape(-1, {width})"
    if len(shape) == 2:
        return "; transpose it" if shape[0] == width else ""
    return "; give arrays of other shapes by name, in a dict"


class NamedRows(Rows):
    """A mapping from input names to values of any shapes that broadcast."""

    def __init__(self, fis: System, inputs: Any, unseen: Mapping[int, float] = {}) -> None:
        given = self._values(fis, inputs)
        if not hasattr(inputs, "columns"):
            require_paired(dict(zip(map(excerpt, distinct(fis.input_names)), given, strict=True)), axes=2)
        for at, codes in input_categories(fis).items():
            # Bare floats are codes, or lie between them, as on a surface. A frame's column holds categories.
            is_bare = isinstance(given[at], float | np.ndarray) and np.asarray(given[at]).dtype.kind == "f"
            if is_bare and not hasattr(inputs, "columns"):
                given[at] = coded_numbers(np.ma.filled(given[at], np.nan), codes)
            else:
                given[at] = coded(given[at], codes, fis.input_names[at], unseen.get(at))
        arrays = [numeric(values, excerpt(name)) for name, values in zip(fis.input_names, given, strict=True)]
        try:
            self.shape = np.broadcast_shapes(*{array.shape for array in arrays})
        except ValueError:
            shapes = ", ".join(f"{name} {each.shape}" for name, each in zip(fis.input_names, arrays, strict=True))
            raise DataError(f"expected inputs whose shapes broadcast together, found {shapes}") from None
        self._is_masked = any(isinstance(array, np.ma.MaskedArray) for array in arrays)
        self._values_flat = [self._flat(np.asarray(array)) for array in arrays]
        self._masks = [
            (at, self._flat(np.ma.getmaskarray(each))) for at, each in enumerate(arrays) if np.ma.is_masked(each)
        ]

    def _values(self, fis: System, inputs: Any) -> list[Any]:
        keys = list(inputs.keys())
        # Inputs that share a name are given as they would be named in an answer: x, x_2.
        return [inputs[keys[at]] for at in require_columns(distinct(input_names(fis)), keys, "value")]

    def _flat(self, array: np.ndarray) -> Any:
        """Something to slice in row order, without copying the whole array."""
        if array.shape == self.shape and (array.ndim < 2 or array.flags.c_contiguous):
            return array.reshape(-1)
        if array.size == 1:
            return np.broadcast_to(array.reshape(1), self.count)
        return _FlatView(np.broadcast_to(array, self.shape))

    def columns(self, span: slice) -> Array:
        columns = np.empty((len(self._values_flat), span.stop - span.start))
        for column, values in zip(columns, self._values_flat, strict=True):
            column[:] = values[span]
        for at, mask in self._masks:
            columns[at, mask[span]] = np.nan
        return columns

    def answer(self, result: Array, names: Sequence[str]) -> Any:
        arrays = (result[:, at].reshape(self.shape) for at in range(len(names)))
        values = map(_remasked, arrays) if self._is_masked else (array[()] for array in arrays)
        return dict(zip(distinct(names), values, strict=True))


class _FlatView:
    """`array.flat`, but safe on threads: each slice has an iterator of its own."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __getitem__(self, span: slice) -> np.ndarray:
        return self._array.flat[span]


@lru_cache(maxsize=64)
def _labels(names: tuple[str, ...]) -> Any:
    """The labels of an answer's columns. Making them takes pandas longer than making the rest of a DataFrame."""
    import pandas as pd

    return pd.Index(distinct(names))


class FrameRows(NamedRows):
    """A DataFrame, matched by column name; by position only if its columns are merely numbered."""

    def __init__(self, fis: System, inputs: Any, unseen: Mapping[int, float]) -> None:
        self._frame = inputs
        super().__init__(fis, inputs, unseen)

    def _values(self, fis: System, inputs: Any) -> list[Any]:
        if is_arrow(inputs):
            positions = frame_positions(input_names(fis), inputs.column_names)
            return [inputs.column(at).to_numpy(zero_copy_only=False) for at in positions]
        is_pandas = hasattr(inputs, "iloc")
        labels = inputs.columns.tolist() if is_pandas else list(inputs.columns)
        positions = frame_positions(input_names(fis), labels)
        # pandas takes longer to hand over a column than to hand over a small frame whole.
        is_small = is_pandas and len(positions) == len(labels) and len(inputs) * len(labels) <= _SMALL_FRAME_CELLS
        if is_small and not input_categories(fis) and holds_plain_numbers(inputs):
            matrix = inputs.to_numpy()
            return [matrix[:, at] for at in positions]
        if len(set(labels)) < len(labels):
            return [inputs.iloc[:, at] for at in positions]
        return [inputs[labels[at]] for at in positions]

    def answer(self, result: Array, names: Sequence[str]) -> Any:
        if hasattr(self._frame, "iloc"):
            labels = _labels(tuple(names)).copy(deep=True)  # pandas 2 lets a user rename a column in place
            return type(self._frame)(result, index=self._frame.index, columns=labels, copy=False)
        build = type(self._frame).from_pydict if is_arrow(self._frame) else type(self._frame)
        return build(super().answer(result, names))


def _is_record(row: Any) -> bool:
    return hasattr(row, "_fields") or hasattr(row, "keys")


def _in_input_order(fis: System, records: Sequence[Any]) -> list[Any]:
    """Named tuples, Series or dicts as plain rows. One whose labels name no input is taken by position."""

    @cache
    def positions(labels: tuple) -> Sequence[int]:
        is_named = any(at is not None for at in find_columns(input_names(fis), labels))
        return frame_positions(input_names(fis), labels) if is_named else range(len(labels))

    def row(record: Any) -> Any:
        if isinstance(record, Mapping):
            values = list(record.values())
            return [values[at] for at in require_columns(distinct(input_names(fis)), list(record), "value")]
        if not _is_record(record):
            return record
        values = list(record)
        return [values[at] for at in positions(getattr(record, "_fields", None) or tuple(record.keys()))]

    return list(map(row, records))


def _with_codes(fis: System, inputs: Any, unseen: Mapping[int, float]) -> Any:
    """One row or an array of rows, with codes for the names of categories."""
    if not (known := input_categories(fis)):
        return inputs
    is_typed = isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiub"
    cells: Any = np.ma.array(inputs, dtype=float if is_typed else object, ndmin=1, copy=True)
    if cells.ndim > 2 or cells.shape[-1] != len(fis.inputs):
        return inputs if is_typed else np.zeros(cells.shape)  # to be refused for its shape
    is_numbers = is_typed or all(isinstance(cell, Real) for cell in cells.flat)
    for at, codes in known.items():
        column = cells[..., at : at + 1]
        found = (
            coded_numbers(column.astype(float).filled(np.nan), codes)
            if is_numbers
            else coded(column, codes, fis.input_names[at], unseen.get(at))
        )
        cells[..., at : at + 1] = found
    return cells if np.ma.isMaskedArray(inputs) else cells.data


def as_rows(fis: System, inputs: Any, takes_unseen: bool = False) -> Rows:
    """Inputs in any form that `evaluate` takes. `takes_unseen` is as for `Dataset.matching`."""
    unseen = unseen_codes(fis) if takes_unseen else {}
    if isinstance(inputs, tuple) and _is_record(inputs):
        (inputs,) = _in_input_order(fis, [inputs])
    elif isinstance(inputs, list | tuple) and inputs and _is_record(inputs[0]):
        inputs = _in_input_order(fis, inputs)
    if isinstance(inputs, list | tuple | np.ndarray) and not getattr(getattr(inputs, "dtype", 0), "names", 0):
        return Rows(fis, _with_codes(fis, inputs, unseen))
    if hasattr(inputs, "columns"):
        return FrameRows(fis, inputs, unseen)
    if isinstance(inputs, np.ndarray):
        return NamedRows(fis, {name: inputs[name] for name in inputs.dtype.names or ()}, unseen)
    labelled_series = hasattr(inputs, "iloc") and len(inputs) and isinstance(inputs.index[0], str)
    if isinstance(inputs, Mapping) or labelled_series:
        return NamedRows(fis, inputs, unseen)
    return Rows(fis, _with_codes(fis, inputs, unseen))
