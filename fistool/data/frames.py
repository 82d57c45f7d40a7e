"""The forms that users give data in: arrays, lists, dicts, and the frames of pandas, Arrow and Polars.

Frames are told by their attributes, so that plain arrays never wait for pandas to be imported.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from fistool.data.columns import frame_positions
from fistool.errors import DataError, FistoolError, counted, excerpt, listing, require_count
from fistool.model import Array

_is_unnamed_level = re.compile(r"__index_level_\d+__").fullmatch
#: What pandas calls the indexes that hold dates or times.
_TIMES = ("datetime64", "datetime", "date", "period", "timedelta64")
#: Dates that `pandas.read_csv` leaves as text. Only this spelling has one meaning, and sorts as the dates do.
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:$|[ T]\d\d:)"


def is_arrow(data: Any) -> bool:
    """Whether this is a pyarrow Table or RecordBatch, whose `columns` are its arrays and not their names."""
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
    """Real numbers as an array. An array of them is returned as it is, with its type and its mask."""
    try:
        values = from_arrow(values)
        if hasattr(values, "isna") and hasattr(values, "to_numpy"):
            values = _from_pandas(values, what)
        elif isinstance(values, list | tuple) and np.ma.MaskedArray in map(type, values):
            values = np.ma.array(values)
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
        if array.dtype.kind in "OUS" and values is not None:
            cells = array.astype(object)
            cells[cells == ""] = np.nan  # a gap among numbers that are held as text
            array = cells.astype(float)
    except DataError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{what}: expected numbers, in rows of equal length, but {error}") from None
    if array.dtype.kind not in "fiub":
        raise DataError(f"{what}: expected real numbers, found {excerpt(values)}")
    return array


def floats(values: Any, what: str) -> Array:
    """Real numbers as an array of floats, with NaN for what is masked."""
    return np.ma.filled(numeric(values, what).astype(float, copy=False), np.nan)


def unmasked(values: Any) -> Any:
    """With NaN for each gap, since scikit-learn would use what lies under a mask, and fails on pandas' NA."""
    values = from_arrow(values)
    if hasattr(values, "isna") and values.ndim == 1 and values.isna().any():
        return values.to_numpy(object, na_value=np.nan)
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) and values.mask.any() else values


def labels_of(data: Any) -> list[Any] | None:
    """The labels of the columns of a DataFrame, an Arrow table or a dict. Arrays, lists and Series have none."""
    if isinstance(data, dict) and not hasattr(data, "toarray"):  # one of SciPy's sparse matrices is a dict too
        return list(data)
    if is_arrow(data):
        index = _saved_index(data)
        return [name for name in data.column_names if name not in index]
    return list(data.columns) if hasattr(data, "columns") else None


@dataclass(frozen=True, eq=False)
class Frame:
    """An X or a y as columns, whatever form it came in. Their cells are still as the user gave them."""

    #: A DataFrame of pandas', or a list of columns.
    _data: Any
    #: None for an array, a list or a Series, whose columns are known by position.
    labels: list[Any] | None
    #: What messages call it.
    what: str

    @staticmethod
    def of(data: Any, what: str) -> "Frame":
        """From an array, a list of rows, a Series, a DataFrame, an Arrow table, a dict of columns or a Frame."""
        if isinstance(data, Frame):
            return data
        data = from_arrow(data)
        labels = labels_of(data)
        if hasattr(data, "iloc"):
            frame = Frame([data] if labels is None else data, labels, what)
        elif labels is not None:
            columns = [data[label] for label in labels]
            require_paired({what: dict(enumerate(columns))})
            columns = [column if hasattr(column, "shape") else _cells(column) for column in columns]
            shapes = {column.shape for column in columns}
            if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
                raise DataError(f"{what}: expected columns of one length, found shapes {listing(sorted(shapes))}")
            frame = Frame(columns, labels, what)
        else:
            cells = _cells(data)
            if cells.ndim not in (1, 2):
                shape = numeric(data, what).shape
                raise DataError(f"{what}: expected rows of shape (N,) or (N, columns), found shape {shape}")
            frame = Frame([cells] if cells.ndim == 1 else list(cells.T), None, what)
        if not frame.width:
            raise DataError(f"{what}: expected at least one column, found none")
        return frame

    @property
    def width(self) -> int:
        return len(self._data if self.labels is None else self.labels)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._data[0] if isinstance(self._data, list) else self._data), self.width

    @property
    def index(self) -> Any:
        """The rows' pandas index, or None."""
        first = self._data[0] if isinstance(self._data, list) else self._data
        return first.index if hasattr(first, "iloc") else None

    @property
    def headings(self) -> list[Any]:
        """The columns' labels, or a Series' name, or None for each column."""
        return self.labels or [getattr(column, "name", None) for column in self._data]

    @property
    def names(self) -> list[str] | None:
        """The headings, if all are text."""
        return self.headings if all(isinstance(heading, str) for heading in self.headings) else None

    def columns(self) -> list[Any]:
        """Each is a Series or a 1-D array."""
        return list(self._data) if isinstance(self._data, list) else [column for _, column in self._data.items()]

    def numbers(self, columns: Sequence[Any] | None = None) -> list[np.ndarray]:
        """Its columns, or these in their place, as arrays of numbers."""
        columns = self.columns() if columns is None else columns
        if self.labels is None:
            return [numeric(column, self.what) for column in columns]
        pairs = zip(columns, self.labels, strict=True)
        return [numeric(column, f"{self.what}, column {excerpt(label)}") for column, label in pairs]

    def matrix(self, columns: Sequence[Any] | None = None) -> Array:
        """Its columns, or these in their place, as a new (rows, columns) array of floats, with NaN for a gap."""
        return np.column_stack([floats(column, self.what) for column in self.numbers(columns)])

    def select(self, names: Sequence[str], side: str = "input") -> "Frame":
        """A column for each of these inputs or outputs: by label, or by position if there are no labels."""
        if self.labels is None:
            if self.width != len(names):
                expected = counted(len(names), f"{side} column")
                raise DataError(f"{self.what}: expected {expected} ({listing(names)}), found {self.width:,}")
            return self
        if side == "output" and self.width == len(names) == 1:  # a lone target needs no name to be told from others
            return self
        try:
            positions = frame_positions(names, self.labels)
        except DataError as error:
            raise DataError(f"{self.what}: {error}; to match by position, give an array") from None
        data = [self._data[at] for at in positions] if isinstance(self._data, list) else self._data.iloc[:, positions]
        return replace(self, _data=data, labels=[self.labels[at] for at in positions])

    def take(self, rows: np.ndarray) -> "Frame":
        """The rows that a mask marks."""
        is_list = isinstance(self._data, list)
        return replace(self, _data=[column[rows] for column in self._data] if is_list else self._data.loc[rows])

    def date_order(self) -> int:
        """1 if the rows have an index of dates or times that rise, -1 if they fall, and otherwise 0."""
        index = self.index
        kind = getattr(index, "inferred_type", None)
        has_dates = kind in _TIMES or (kind == "string" and index.str.match(_ISO_DATE, na=False).all())
        if not has_dates or index.nunique() < 3:
            return 0
        return index.is_monotonic_increasing - index.is_monotonic_decreasing


def _cells(values: Any) -> np.ndarray:
    """An array as it is. A list becomes an array of objects, so that its numbers do not turn into text beside words."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    if isinstance(values, list | tuple) and np.ma.MaskedArray in map(type, values):
        return np.ma.array(values)
    return np.asarray(values, dtype=None if hasattr(values, "dtype") else object)


def as_table(data: Any, width: int) -> Any:
    """What may be a lone row of `width` values, as a table of one row. A dict or a labelled Series keeps its names."""
    is_series = hasattr(data, "iloc") and data.ndim == 1
    if isinstance(data, dict) or (is_series and width > 1 and all(isinstance(key, str) for key in data.index)):
        return {name: value if np.ndim(value) else np.atleast_1d(value) for name, value in data.items()}
    if labels_of(data) is not None or (is_series and width == 1):  # its index is still to be checked
        return data
    cells = _cells(data)
    return cells.reshape(1, -1) if cells.ndim == 0 or (cells.ndim == 1 and width > 1) else cells


def _disagree(first: Any, other: Any) -> bool:
    """Whether two indexes contradict each other. A plain count from 0 does not contradict labels of another kind."""
    if len(first) != len(other) or first.equals(other):
        return False
    is_reset = any(index.tolist() == list(range(len(index))) for index in (first, other))
    return not is_reset or set(first) == set(other)


def require_paired(pieces: Mapping[str, Any], axes: int = 1) -> None:
    """Rows pair by position, so refuse pandas indexes that would pair them otherwise.

    The keys name the pieces in the message. With two `axes`, the columns of DataFrames pair up too.
    """
    labelled = []
    for name, piece in pieces.items():
        if isinstance(piece, Frame):
            piece = piece._data[0] if isinstance(piece._data, list) else piece._data
        if is_arrow(piece) and _saved_index(piece):
            piece = from_arrow(piece)
        parts = piece.values() if isinstance(piece, Mapping) else [piece]
        labelled += [(name, part.axes[:axes]) for part in parts if hasattr(part, "iloc")]
    for (name, mine), (other, theirs) in combinations(labelled, 2):
        if any(map(_disagree, mine, theirs)):
            where = f"the columns of {name}" if name == other else f"{name} and {other}"
            raise DataError(
                f"{where} have different pandas indexes, so which rows belong together is unclear",
                advice="align them with .loc to pair the rows by label, or give .to_numpy() to pair them by position",
            )


def lagged(series: Any, lags: int | Sequence[int], horizon: int = 1) -> tuple[Array, Array]:
    """(X, y), where a row of X holds series[t - lag] for each lag in turn, and y holds series[t + horizon].

    A number n stands for the last n values, oldest first: lags n - 1 down to 0. For a series of shape (time, signals),
    each lag gives a column per signal, and y has them all.
    """
    values = floats(series, "series").copy()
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
