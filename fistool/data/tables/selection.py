"""Choosing the columns that are a system's inputs and outputs."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from fistool.data.columns import find_columns, require_columns
from fistool.data.tables.cells import Cells, filled, matching
from fistool.data.tables.layout import bare_name
from fistool.data.tables.notation import ADDRESS
from fistool.data.tables.table import Table
from fistool.errors import DataError, counted, excerpt, listing, require_choice, suggestion, warn
from fistool.model import FIS, Array, Variable

Columns = str | int | Iterable[str | int] | None
Missing = Literal["error", "drop", "keep"]

_is_placeholder = re.compile(
    r"(?:in|input|out|output|column)?[ _]?[0-9]*|(?:x|y|v|var|col)_?[0-9]+", re.IGNORECASE
).fullmatch
_is_identifier = re.compile(
    r"|#|unnamed: 0|index|idx|id|(?:s\.? ?|sr\.? ?)?no\.?|nr\.?|№|row|(?:.*[ _])id|(?-i:.*[a-z]I[dD])", re.IGNORECASE
).fullmatch
_is_date = re.compile(
    r"(?:.*[ _])?(?:date|datetime|datum|fecha|tarih|tanggal|дата|日期|timestamp)", re.IGNORECASE
).fullmatch
_COMPACT_DATE = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{4}|[0-9]{6})?"
_DATE = r".*(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]:[0-9]{2}).*|[0-9]{1,4}[- ][a-z]{3}(?:[- ][0-9]{2,4})?"

_NO_CLASS = r"|nan|#?n/a|(?-i:NA)|<na>|<missing>|\?"


class Dataset(NamedTuple):
    X: Array  # (rows, inputs)
    y: np.ndarray  # (rows, targets): floats, or text for labels
    #: None if the file has no header.
    input_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None


def _by_name(table: Table, name: str) -> int | None:
    try:
        return named_columns(table, [name])[0]
    except DataError as error:
        raise table.error(f"{error}, or give its number") from None


def _positions(table: Table, key: object) -> list[int]:
    """The columns that one name, number, range or list of them stands for."""
    width = len(table.names)
    if isinstance(key, str):
        if (at := _by_name(table, key)) is not None:
            return [at]
        if "," in key:
            return [at for part in key.split(",") for at in _positions(table, part.strip())]
        span = re.fullmatch(r"([0-9]{1,9})(?:[-:]([0-9]{1,9}))?", key)
        if not span:
            known = f"found {listing(table.names)}" if table.has_header else "it has no header, so give a number"
            raise table.error(f"no column is called {excerpt(key)}{suggestion(key, table.names)}; {known}")
        first, last = int(span[1]), int(span[2] or span[1])
    elif isinstance(key, Integral):
        first = last = int(key)
    elif isinstance(key, Iterable):
        return [at for each in key for at in _positions(table, each)]
    else:
        raise table.error(f"expected a column's name or number, found {excerpt(key)}")
    if not 1 <= first <= last <= width:
        raise table.error(f"there is no column {key}: they run from 1 to {width}")
    return list(range(first - 1, last))


def _chosen(table: Table, keys: Columns, variables: Sequence[Variable] | None, option: str) -> list[int]:
    """The columns that the user chose, one for each of the variables if there are any."""
    found = [] if keys is None else _positions(table, keys)
    if found and variables is not None:
        names = [variable.name for variable in variables]
        if len(found) != len(names):
            raise table.error(f"expected {counted(len(names), 'column')} in {option}, for {listing(names)}")
    return found


def _labels(table: Table, columns: Iterable[int]) -> str:
    labels = [table.label(at).removeprefix("column ") for at in columns]
    rest = f" and {len(labels) - 12:,} more" if len(labels) > 12 else ""
    return f"column{'s' * (len(labels) > 1)} {', '.join(labels[:12])}{rest}"


def _counts_rows(table: Table, at: int) -> bool:
    values = table.notation.values(table.cells.columns[at])[0]
    return len(values) > 2 and values[0] in (0, 1) and bool((values == values[0] + np.arange(len(values))).all())


def is_identifier(table: Table, at: int) -> bool:
    """Whether a column is named or written as codes are, whose digits must stay as they were typed."""
    looks_so = matching(table.cells.columns[at][:1000], f"0[0-9]+|{ADDRESS}").any()
    return bool(_is_identifier(table.names[at]) or looks_so)


def _names_rows(table: Table, at: int) -> bool:
    """Whether a column of numbers says which row this is, and measures nothing."""
    if len(table) > 2 and matching(table.cells.columns[at][:1000], _COMPACT_DATE).all():
        return True
    if table.header is None or not (_is_identifier(name := table.header[at]) or _is_date(name)):
        return False
    values = table.notation.values(table.cells.columns[at])[0]
    is_whole = bool((values == np.round(values)).all())
    return bool(_is_date(name)) or (is_whole and len(np.unique(values)) == len(values) and (at == 0 or bool(name)))


def _blocks(table: Table) -> list[list[int]]:
    """The runs of columns that stand apart on a sheet."""
    if table.origin.is_text:
        return [table.used]
    return [part.tolist() for part in np.split(table.used, np.flatnonzero(np.diff(table.used) > 1) + 1)]


def _measurements(table: Table, advice: str) -> list[int]:
    """The columns that can be taken without being asked for."""
    if len(blocks := _blocks(table)) > 1:
        found = "; ".join(_labels(table, block) for block in blocks[:6])
        raise table.error(f"found {len(blocks)} blocks of cells side by side ({found}): {advice}")
    return [at for at in table.numeric if not _names_rows(table, at)]


def _require_order(table: Table, names: Sequence[str], option: str) -> None:
    """A title with the names in another order may be a header that could not be split, and positions would mislead."""
    for line, row in zip(table.titles.lines, table.titles.rows(), strict=True):
        text = " ".join(row)
        found = [re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) for name in names]
        places = [each.start() for each in found if each]
        if places != sorted(places):
            cause = f"{excerpt(text)} has the system's names in another order, but not a name for each column"
            raise table.origin.error(f"{cause}: give the columns' numbers with {option}", line)
        if len(places) > 1:
            return


def named_columns(table: Table, names: Sequence[str]) -> list[int | None]:
    """The position of the column with each name, or None. Failing an exact one, "speed (m/s)" is that for speed."""
    exact = find_columns(names, table.names)
    bare = [name if at in exact else bare_name(name) for at, name in enumerate(table.names)]
    return find_columns(names, bare) if None in exact else exact


def _by_names(table: Table, variables: Sequence[Variable], option: str) -> list[int] | None:
    """The columns named as the variables, or None if there are no names to match."""
    names = [variable.name for variable in variables]
    if table.header is None:
        _require_order(table, names, option)
        return None
    try:
        found = named_columns(table, names)
        unnamed = all(map(_is_placeholder, names)) or all(map(_is_placeholder, table.header))
        if unnamed and all(at is None for at in found):
            return None
        return require_columns(names, table.names) if None in found else [at for at in found if at is not None]
    except DataError as error:
        raise table.error(f"{error}; {option} chooses columns in the system's order") from None


def _mostly_in_range(table: Table, columns: Sequence[int], variables: Sequence[Variable]) -> bool:
    values, (low, high) = table.numbers(columns), np.array([variable.range for variable in variables]).T
    return bool((((values < low) | (values > high)).sum(axis=0) <= len(table) / 2).all())


def input_columns(table: Table, fis: FIS, inputs: Columns = None) -> list[int]:
    """The position of the column for each of a system's inputs, to evaluate it."""
    if found := _chosen(table, inputs, fis.inputs, "--inputs") or _by_names(table, fis.inputs, "--inputs"):
        return found
    count, advice = len(fis.inputs), "choose the inputs' columns with --inputs"
    columns = table.used if len(table.used) == count else _measurements(table, advice)
    found = columns[:count]
    # Training data have the outputs last.
    is_training_data = len(columns) == count + len(fis.outputs) and not (count > 1 and _counts_rows(table, columns[0]))
    if len(columns) != count and not (is_training_data and _mostly_in_range(table, found, fis.inputs)):
        raise table.error(
            f"expected {counted(count, 'column')} of numbers, for {listing(fis.input_names)}, found {len(columns)}"
            f" and no names to match: {advice}"
        )
    if len(columns) != count or table.has_header:
        warn(f"{table.origin.source}: took {_labels(table, found)} as {listing(fis.input_names)}; --inputs overrules")
    return found


def _holds_classes(table: Table, at: int) -> bool:
    column = table.cells.columns[at]
    if at in table.numeric or not filled(column).any() or matching(column, _DATE).all():
        return False
    return len(column.unique()) <= max(10, len(column) // 2)


def _fill_in(table: Table, inputs: list[int], target: list[int], fis: FIS | None, labels: bool) -> None:
    """Complete whichever of the two lists is empty from the columns that are left."""
    advice = "choose columns with --inputs and --target"
    free = [at for at in _measurements(table, advice) if at not in inputs + target]
    wanted, chose_inputs = len(fis.outputs) if fis else 1, not inputs
    if not target:
        last = table.used[-1]
        if labels and last not in inputs and _holds_classes(table, last):
            target.append(last)
        elif not filled(table.cells.columns[last]).any():
            raise table.error(f"the last column, which would be the target, is empty: {advice}", column=last)
        elif inputs and free and free[-1] < max(inputs) and len(free) > wanted:
            raise table.error("the last column is an input, so choose the target with --target")
        else:
            target += free[-wanted:]
    inputs += [at for at in free if at not in target] if chose_inputs else []
    if not inputs or len(target) < wanted or (fis and len(inputs) != len(fis.inputs)):
        expected = (
            f"{counted(len(fis.inputs), 'input')} and {counted(wanted, 'output')}" if fis else "inputs and a target"
        )
        found = f"numbers in {_labels(table, table.numeric)}" if table.numeric else "no column of numbers"
        raise table.error(f"expected columns for {expected}, found {found}: {advice}")
    notes = []
    spare = [at for at in table.used if at not in inputs + target + free]
    if spare and (chose_inputs or spare[-1] > max(target)):
        notes.append(f"left out {_labels(table, spare)} (labels, dates, row numbers or no values)")
    if chose_inputs and len(inputs) > 1 and _counts_rows(table, inputs[0]):
        notes.append(f"{table.label(inputs[0])} only counts the rows, yet is taken as an input")
    if chose_inputs and len(inputs) > max(10, len(table)):
        sizes = f"{len(inputs):,} inputs but only {counted(len(table), 'row')}"
        notes.append(f"found {sizes}: if each column is a sample, transpose the table")
    if notes:
        warn(
            f"{table.origin.source}: {'; '.join(notes)}; the target is {_labels(table, target)}. To change it, {advice}"
        )


def _complete_rows(table: Table, gaps: np.ndarray, columns: list[int], missing: Missing) -> np.ndarray:
    """The rows to keep, given where the gaps are."""
    keep = np.ones(len(table), dtype=bool)
    if len(_blocks(table)) > 1:  # a longer block beside this one adds rows that are not its own
        keep = Cells([table.cells.columns[at] for at in columns], table.cells.lines).any_filled()
    lacking = gaps.any(axis=1) & keep
    if missing == "keep" or not lacking.any():
        return keep
    row, rows = int(lacking.argmax()), counted(int(lacking.sum()), "row")
    if missing == "error":
        column = columns[gaps[row].argmax()]
        found = excerpt(table.cells.columns[column][row].as_py())
        advice = f'missing="drop" (--drop-missing) leaves out the {rows} with a missing or infinite one'
        raise table.error(f"expected a value, found {found}; {advice}", row, column)
    first = table.origin.row(table.cells.lines[row])
    warn(f"{table.origin.source}: left out {rows} with a missing or infinite value, the first on {first}")
    return keep & ~lacking


def dataset_columns(
    table: Table, inputs: Columns = None, target: Columns = None, fis: FIS | None = None, labels: bool = False
) -> tuple[list[int], list[int]]:
    """The positions of the inputs and of the targets. Their cells are not yet checked."""
    if not len(table):
        raise table.error("expected rows of numbers, found none")
    sources = _chosen(table, inputs, fis.inputs if fis else None, "--inputs")
    targets = _chosen(table, target, fis.outputs if fis else None, "--target")
    if fis:
        sources = sources or _by_names(table, fis.inputs, "--inputs") or []
        # With one output and one column to spare, there is no doubt whatever it is called.
        lone = sources and len(fis.outputs) == 1 == len(set(table.numeric) - set(sources))
        targets = targets or (not lone and _by_names(table, fis.outputs, "--target")) or []
    if not (sources and targets):
        _fill_in(table, sources, targets, fis, labels)
    columns = sources + targets
    if len(set(columns)) < len(columns):
        twice = next(at for at in columns if columns.count(at) > 1)
        raise table.error("it is chosen twice among the inputs and the target", column=twice)
    return sources, targets


def dataset(table: Table, inputs: Columns, target: Columns, fis: FIS | None, labels: bool, missing: Missing) -> Dataset:
    """See `Table.dataset`."""
    require_choice("missing", missing, ("error", "drop", "keep"))
    sources, targets = dataset_columns(table, inputs, target, fis, labels)
    X = table.numbers(sources)
    if labels and not set(targets) <= set(table.numeric):
        y = np.array([table.cells.columns[at].to_pylist() for at in targets], dtype=object).T
        gaps = np.column_stack([~np.isfinite(X), *(matching(table.cells.columns[at], _NO_CLASS) for at in targets)])
    else:
        y = table.numbers(targets)
        gaps = ~np.isfinite(np.hstack([X, y]))
    keep = _complete_rows(table, gaps, sources + targets, missing)
    names = [tuple(table.names[at] for at in part) if table.has_header else None for part in (sources, targets)]
    return Dataset(np.ascontiguousarray(X[keep]), np.ascontiguousarray(y[keep]), *names)
