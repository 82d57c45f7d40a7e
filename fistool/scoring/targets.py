"""The targets that a system's answers are compared with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.columns import frame_positions
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.errors import DataError, excerpt, listing
from fistool.model import Array


def target_columns(X: Any, y: Any, rows: int, names: Sequence[str]) -> list[Any]:
    """A column of `y` for each name, as it was given. Named columns match by name, unless there is only one."""
    y = from_arrow(y)
    require_paired({"X": X, "y": y})
    if hasattr(y, "columns") or isinstance(y, dict):
        labels = list(getattr(y, "columns", y))
        positions = [0] if len(labels) == len(names) == 1 else frame_positions(names, labels)
        columns = [y.iloc[:, at] if hasattr(y, "iloc") else y[labels[at]] for at in positions]
    elif hasattr(y, "iloc"):
        columns = [y]
    else:
        cells = y if isinstance(y, np.ndarray) else np.array(y, dtype=object)
        is_one_row = cells.ndim == 0 or (cells.ndim == 1 and rows == 1)
        columns = list(np.atleast_2d((cells.reshape(1, -1) if is_one_row else cells).T))
    if len(columns) != len(names) or any(np.shape(column) != (rows,) for column in columns):
        shape = (*np.shape(columns[0]), len(columns)) if isinstance(y, dict) else np.shape(np.array(y, dtype=object))
        raise DataError(
            f"y: expected shape {(rows, len(names))}, a value for each row of X and for {listing(names)}, found {shape}"
        )
    return columns


def target_numbers(X: Any, y: Any, rows: int, names: Sequence[str]) -> Array:
    """(rows, names), with NaN for what is missing."""
    columns = zip(target_columns(X, y, rows, names), names, strict=True)
    return np.column_stack(
        [np.ma.filled(numeric(column, f"y, for {excerpt(name)}").astype(float), np.nan) for column, name in columns]
    )
