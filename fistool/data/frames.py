"""Arrays, Series and frames as users give them: their numbers, and how their rows pair up."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from fistool.errors import DataError, FistoolError, counted, excerpt, require_count
from fistool.model import Array

_is_unnamed_level = re.compile(r"__index_level_\d+__").fullmatch


def is_arrow(data: Any) -> bool:
    """A pyarrow Table or RecordBatch, whose `columns` are its arrays and not their names."""
    return hasattr(type(data), "column_names") and hasattr(data, "to_pandas")


def _saved_index(table: Any) -> list[str]:
    """The columns in which pandas keeps a DataFrame's index. An unnamed level is known even without the metadata."""
    listed = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in listed if name in table.column_names]
    named += [name for name in table.column_names if name not in named and _is_unnamed_level(name)]
    return named if len(named) < table.num_columns else []  # a column that was selected alone is meant as data


def from_arrow(data: Any) -> Any:
    """An Arrow table as a DataFrame, with the index that pandas saved in it; anything else as it is."""
    if not is_arrow(data):
        return data
    frame, index = data.to_pandas(ignore_metadata=True), _saved_index(data)
    return frame.set_index(index) if index else frame


def holds_plain_numbers(frame: Any) -> bool:
    """Whether each column of a DataFrame has one of NumPy's own types of number."""
    return all(isinstance(each, np.dtype) and each.kind in "fiub" for each in frame.dtypes.tolist())


def _from_pandas(values: Any, what: str) -> Any:
    """A DataFrame, a Series or an array of pandas' as NumPy's array, with NaN for each kind of gap."""
    if values.ndim == 2:
        if holds_plain_numbers(values):  # they need no NaN put in, and pandas 2 cannot put one among integers
            return values.to_numpy()
        return np.column_stack([numeric(column, what) for _, column in values.items()])
    if values.dtype.kind == "O":
        return values.astype(object).to_numpy(na_value=np.nan)
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.to_numpy(na_value=np.nan)


def numeric(values: Any, what: str) -> np.ndarray:
    """Real numbers as an array. One that already is stays as it is, mask and type included, uncopied."""
    try:
        values = from_arrow(values)
        if hasattr(values, "isna") and hasattr(values, "to_numpy"):
            values = _from_pandas(values, what)
        elif isinstance(values, list | tuple) and np.ma.MaskedArray in map(type, values):
            values = np.ma.array(values)
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
        if array.dtype.kind in "OUS" and values is not None:
            array = array.astype(float)
    except DataError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{what}: expected numbers, in rows of equal length, but {error}") from None
    if array.dtype.kind not in "fiub":
        raise DataError(f"{what}: expected real numbers, found {excerpt(values)}")
    return array


def _with_index(data: Any) -> Any:
    """An Arrow table that has a saved index as a DataFrame; anything else as it is."""
    return from_arrow(data) if is_arrow(data) and _saved_index(data) else data


def _disagree(first: Any, other: Any) -> bool:
    if len(first) != len(other) or first.equals(other):
        return False
    is_reset = any(index.tolist() == list(range(len(index))) for index in (first, other))
    return not is_reset or set(first) == set(other)


def require_paired(pieces: Mapping[str, Any], axes: int = 1) -> None:
    """Rows pair by position, so pandas indexes must not say otherwise. A reset one beside other labels says nothing.

    The keys name the pieces in the message. With two `axes`, the columns of DataFrames pair up too.
    """
    labelled = [
        (name, each.axes[:axes])
        for name, piece in pieces.items()
        for each in (piece.values() if isinstance(piece, Mapping) else [_with_index(piece)])
        if hasattr(each, "iloc")
    ]
    for (name, mine), (other, theirs) in combinations(labelled, 2):
        if any(map(_disagree, mine, theirs)):
            where = f"the columns of {name}" if name == other else f"{name} and {other}"
            raise DataError(
                f"{where} have different pandas indexes, so which rows belong together is unclear",
                advice="align them with .loc to pair the rows by label, or give .to_numpy() to pair them by position",
            )


# `lagged`: a time series as rows to train on.


def lagged(series: Any, lags: int | Sequence[int], horizon: int = 1) -> tuple[Array, Array]:
    """(X, y), where a row of X holds series[t - lag] for each lag in turn, and y holds series[t + horizon].

    A number n stands for the last n values, oldest first: lags n - 1 down to 0. For a series of shape (time, signals),
    each lag gives a column per signal, and y has them all.
    """
    values = np.ma.filled(numeric(series, "series").astype(float), np.nan)
    if values.ndim not in (1, 2):
        raise DataError(f"series: expected shape (time,) or (time, signals), found {values.shape}")
    require_count("horizon", horizon, 1)
    if isinstance(lags, Sequence | np.ndarray):
        if not len(lags):
            raise FistoolError("lags: expected at least one, found none")
        for lag in lags:
            require_count("lags", lag, 0)
        first = max(lags)
    else:
        require_count("lags", lags, 1)
        first, lags = lags - 1, range(lags - 1, -1, -1)
    if (rows := len(values) - first - horizon) < 1:
        raise DataError(
            f"a series of {counted(len(values), 'value')} is too short: a lag of {first:,} and a horizon of"
            f" {horizon:,} need {first + horizon + 1:,}"
        )
    return np.column_stack([values[first - lag : first - lag + rows] for lag in lags]), values[first + horizon :]
