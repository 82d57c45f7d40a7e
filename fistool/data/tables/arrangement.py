"""What a table says of its rows besides their values: the groups that they form, and whether they run in time."""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from fistool.data.columns import find_columns
from fistool.data.tables.cells import filled
from fistool.data.tables.grid import Grid
from fistool.data.tables.kinds import NO_CLASS, Kind, is_code, kind_of, own_values
from fistool.data.tables.notation import matching
from fistool.data.tables.selection import Columns, Dataset, Variables, column_positions
from fistool.data.tables.table import Table

#: So many dates, spread over the table, show how it is sorted.
_DATES_READ = 500


class Dates(NamedTuple):
    #: The column, as a message calls it.
    label: str
    #: Whether the latest come first.
    is_reversed: bool


@dataclass(frozen=True, eq=False, repr=False)
class _Narrowed(Table):
    """Some of a table's columns, which messages still call by their place in the whole."""

    whole: Grid
    places: Sequence[int]

    def label(self, column: int) -> str:
        return self.whole.label(self.places[column])


def _narrowed(table: Table, places: list[int]) -> _Narrowed:
    stored = None if table.cells.stored is None else table.cells.stored[:, places]
    parts: dict[str, Any] = {field.name: getattr(table, field.name) for field in fields(table)} | {
        "header": table.header and [table.header[at] for at in places],
        "cells": replace(table.cells, columns=[table.cells.columns[at] for at in places], stored=stored),
        "hidden": [places.index(at) for at in table.hidden if at in places],
    }
    return _Narrowed(**parts, whole=table, places=places)


def _times(table: Grid, at: int) -> list[np.ndarray]:
    """Each way to read a column as dates: 01/02/2024 has two."""
    if at in table.numeric:
        is_date = kind_of(table, at) is Kind.KEYS and not is_code(table, at)
        return [(values := own_values(table, at))[np.isfinite(values)]] if is_date else []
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
        if (gaps := matching(cells, NO_CLASS) | ~filled(cells)).any():
            raise table.error("the row has no group", int(rows[gaps.argmax()]), at, "give it one, or delete the row")
        is_quantity = at in table.numeric and not is_code(table, at) and np.isfinite(own_values(table, at)[rows]).all()
        labels = own_values(table, at)[rows] if is_quantity else [cell.casefold() for cell in cells.to_pylist()]
        codes.append(np.unique(labels, return_inverse=True)[1])
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


def _rows_of(table: Table, data: Dataset, choice: dict[str, Any]) -> np.ndarray:
    """The positions in the table of the rows that the data kept."""
    if len(data.X) == len(table):
        return np.arange(len(table))
    with warnings.catch_warnings(action="ignore"):
        X, y = table.dataset(**dict[str, Any](choice, missing="keep"))[:2]
    if len(X) < len(table):
        raise table.error("a longer block of cells stands beside the data", advice="for {group}, move it elsewhere")
    is_gap = np.vectorize(lambda cell: isinstance(cell, float) and not math.isfinite(cell), otypes=[bool])
    is_blank = np.vectorize(lambda cell: cell is None or re.fullmatch(NO_CLASS, cell, re.IGNORECASE) is not None)
    inputs, targets = (
        is_gap(X) if X.dtype == object else ~np.isfinite(X),
        is_blank(y) if y.dtype == object else ~np.isfinite(y),
    )
    return np.flatnonzero(~inputs.any(axis=1) & ~targets.any(axis=1))


def grouped(table: Table, group: Columns, fis: Variables | None, **choice: Any) -> tuple[Dataset, np.ndarray | None]:
    """`Table.dataset` for this choice, and each row's group. A `group` column is an input only if named as one."""
    if not (columns := [] if group is None else column_positions(table, group)):
        return table.dataset(fis=fis, **choice), None
    sides = {side: column_positions(table, choice[side]) for side in ("inputs", "target") if choice[side] is not None}
    named = find_columns([*fis.input_names, *fis.output_names], table.header or ()) if fis else []
    unwanted = set(columns).difference(named, *sides.values())
    places = [at for at in range(len(table.names)) if at not in unwanted]
    if len(places) < 2:
        raise table.error("the groups leave no inputs", advice="to use their columns as inputs too, give {inputs}")
    rest = _narrowed(table, places)
    choice |= {side: [places.index(at) + 1 for at in own] for side, own in sides.items()} | {"fis": fis}
    data = rest.dataset(**choice)
    groups = _groups(table, columns, _rows_of(rest, data, choice))
    if len(groups) and not groups.any():
        raise table.error("every row is in the same group, so none can be held out", column=columns[0])
    return data, groups
