"""The chosen columns of a table as arrays to learn from."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fistool.data.categories import input_categories
from fistool.data.columns import Names, is_placeholder
from fistool.data.tables.cells import Grid
from fistool.data.tables.notation import NO_CLASS, Mask, filled, matching
from fistool.data.tables.selection import (
    Columns,
    Kind,
    Variables,
    column_positions,
    dataset_columns,
    has_labels,
    has_truths,
    input_values,
    is_code,
    kind_of,
    mixed_values,
    side_by_side,
)
from fistool.errors import counted, excerpt, require_choice, warn

Missing = Literal["error", "drop", "keep"]


class Dataset(NamedTuple):
    X: np.ndarray  # (rows, inputs): floats, or objects where some are the names of categories
    y: np.ndarray  # (rows, targets): floats, or text for labels
    #: None if the file has no header.
    input_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None


def checking_names(training: Dataset, fis: Variables | None) -> Names:
    """The names by which checking data meet the training data: the system's real ones, else those of the columns."""

    def side(own: Sequence[str] | None, columns: Sequence[str] | None, stem: str, count: int) -> Sequence[str]:
        is_real = own and not all(map(is_placeholder, own))
        return (None if is_real else columns) or own or [f"{stem}{at + 1}" for at in range(count)]

    return Names(
        side(fis.input_names if fis else None, training.input_names, "input", training.X.shape[1]),
        side(fis.output_names if fis else None, training.target_names, "output", training.y.shape[1]),
    )


def _kept_rows(table: Grid, gaps: Mask, columns: list[int], missing: Missing) -> Mask:
    """`gaps` is (rows, columns), and says where a value is missing."""
    keep = np.ones(len(table), dtype=bool)
    if len(side_by_side(table)) > 1:  # a longer block beside this one adds rows that are not its own
        keep = np.any([filled(table.cells.text(at)) for at in columns], axis=0)
    if missing == "keep" or not gaps.any() or not (lacking := gaps.any(axis=1) & keep).any():
        return keep
    row, rows = int(lacking.argmax()), counted(int(lacking.sum()), "row")
    if missing == "error":
        column = columns[gaps[row].argmax()]
        found = excerpt(table.cells[row : row + 1].text(column)[0].as_py())
        advice = f"{{missing:drop}} leaves out the {rows} with a missing or infinite one"
        raise table.error(f"expected a value, found {found}", row, column, advice)
    first = table.origin.row(table.cells.lines[row])
    warn(f"{table.origin.source}: left out {rows} with a missing or infinite value, the first on {first}")
    return keep & ~lacking


def _classes(table: Grid, columns: list[int]) -> tuple[np.ndarray, Mask]:
    """(rows, targets) as text, and its gaps. TRUE, True and true are one class, which is called true."""
    texts = [table.cells.text(at) for at in columns]
    gaps = np.column_stack([matching(text, NO_CLASS) for text in texts])
    texts = [
        pc.if_else(own, text, pc.ascii_lower(text)) if has_truths(table, at) else text
        for at, text, own in zip(columns, texts, gaps.T, strict=True)
    ]
    return np.column_stack([text.to_numpy(zero_copy_only=False) for text in texts]), gaps


def _holds_words(table: Grid, at: int) -> bool:
    return has_labels(table, at) or has_truths(table, at)


def dataset_and_rows(
    table: Grid,
    inputs: Columns = None,
    target: Columns = None,
    fis: Variables | None = None,
    labels: bool = False,
    missing: Missing = "error",
    categories: bool = False,
    exclude: Columns = None,
) -> tuple[Dataset, np.ndarray]:
    """What `Table.dataset` gives, and the positions in the table of the rows that it kept."""
    require_choice("missing", missing, ("error", "drop", "keep"))
    sources, targets = dataset_columns(table, inputs, target, fis, labels, categories, exclude)
    known = input_categories(fis)
    finds_categories = categories and not known
    worded = [at for at in sources if _holds_words(table, at)] if finds_categories else [sources[at] for at in known]
    # A classifier has one target, so true and false among several targets are the numbers 1 and 0.
    is_worded = _holds_words if len(targets) == 1 else has_labels
    has_classes = labels and any(is_worded(table, at) for at in targets)
    table = table.using([at for at in sources + ([] if has_classes else targets) if at not in worded])
    if finds_categories:
        X, input_gaps = mixed_values(table, sources, worded, grades=missing == "error")
    else:
        X = input_values(table, sources, known, fis.input_names if fis else ())
        input_gaps = ~np.isfinite(X)
    if has_classes:
        y, target_gaps = _classes(table, targets)
    else:
        y = table.numbers(targets)
        target_gaps = ~np.isfinite(y)
    keep = _kept_rows(table, np.hstack([input_gaps, target_gaps]), sources + targets, missing)
    X, y = (np.ascontiguousarray(each if keep.all() else each[keep]) for each in (X, y))
    names = [tuple(table.names[at] for at in part) if table.has_header else None for part in (sources, targets)]
    return Dataset(X, y, *names), np.flatnonzero(keep)


# What a table says of its rows besides their values: the groups that they form, and whether they run in time.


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
