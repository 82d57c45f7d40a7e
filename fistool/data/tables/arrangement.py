"""What a table says of its rows besides their values: the groups that they form, and whether they run in time."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np

from fistool.data.tables.dataset import Dataset, dataset_and_rows
from fistool.data.tables.grid import Grid
from fistool.data.tables.kinds import Kind, is_code, kind_of
from fistool.data.tables.notation import NO_CLASS
from fistool.data.tables.selection import Columns, Variables, column_positions
from fistool.data.tables.strings import matching

#: So many dates, spread over the table, show how it is sorted.
_DATES_READ = 500


class Dates(NamedTuple):
    #: The column, as a message calls it.
    label: str
    #: Whether the latest come first.
    is_reversed: bool


def _times(table: Grid, at: int) -> list[np.ndarray]:
    """Each way to read a column as dates: 01/02/2024 has two."""
    if at in table.numeric:
        is_date = kind_of(table, at) is Kind.KEYS and not is_code(table, at)
        return [(values := table.own_values(at))[np.isfinite(values)]] if is_date else []
    cells = table.cells.text(at)
    cells = cells.filter(~matching(cells, NO_CLASS))
    if not len(cells) or not (re.search(r"\b(19|20)\d\d\b", cells[0].as_py()) or kind_of(table, at) is Kind.KEYS):
        return []
    import pandas as pd  # slow to import

    texts = cells.take(np.linspace(0, len(cells) - 1, min(len(cells), _DATES_READ)).astype(int)).to_pylist()
    with warnings.catch_warnings(action="ignore"):
        ways = [pd.to_datetime(texts, "coerce", dayfirst, format="mixed", utc=True) for dayfirst in (False, True)]
    return [way.dropna().astype("int64").to_numpy() for way in ways if way.isna().mean() < 0.1]


def sorting_dates(table: Grid) -> Dates | None:
    """The first column of dates by which the rows are sorted."""
    for at in table.used:
        for steps in map(np.diff, _times(table, at)):
            if np.count_nonzero(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all()):
                return Dates(table.label(at), bool(steps.min() < 0))
    return None


def _groups(table: Grid, columns: list[int], rows: np.ndarray) -> np.ndarray:
    """Rows that agree in all these columns are a group. 7 and 7.0 agree, and so do Lee and LEE."""
    codes = []
    for at in columns:
        cells = table.cells.text(at).take(rows)
        if (gaps := matching(cells, NO_CLASS)).any():
            raise table.error("the row has no group", int(rows[gaps.argmax()]), at, "give it one, or delete the row")
        is_quantity = at in table.numeric and not is_code(table, at) and np.isfinite(table.own_values(at)[rows]).all()
        labels = table.own_values(at)[rows] if is_quantity else [cell.casefold() for cell in cells.to_pylist()]
        codes.append(np.unique(labels, return_inverse=True)[1])
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


def grouped(table: Grid, group: Columns, fis: Variables | None, **choice: Any) -> tuple[Dataset, np.ndarray | None]:
    """`Table.dataset` for this choice, and each row's group. A `group` column is an input only if named as one."""
    columns = [] if group is None else column_positions(table, group)
    if columns and len(set(table.used) - set(columns)) < 2 and not (fis or choice.get("inputs")):
        raise table.error("the groups leave no inputs", advice="to use their columns as inputs too, give {inputs}")
    data, rows = dataset_and_rows(table, fis=fis, exclude=group, **choice)
    if not columns:
        return data, None
    groups = _groups(table, columns, rows)
    if len(groups) and not groups.any():
        raise table.error("every row is in the same group, so none can be held out", column=columns[0])
    return data, groups
