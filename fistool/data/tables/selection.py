"""Choosing which columns of a table are the inputs and the targets, and taking their values as arrays.

Every command and the designer choose here. What the user does not name is chosen by what each column holds.
"""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fistool.data.categories import MOST_NUMBERED, Codes, coded, input_categories, is_grade_with_gaps
from fistool.data.columns import Names, SystemVariables, bare_name, find_columns, is_placeholder, require_columns
from fistool.data.tables.cells import ADDRESS, MEANT_AS_NUMBER, NO_CLASS, Grid, Mask, filled, matching
from fistool.errors import DataError, counted, excerpt, listing, require_choice, suggestion, warn
from fistool.model import Array, System
from fistool.model.categories import MISSING, code_of, label_of

_is_identifier = re.compile(
    r"|#|unnamed: 0|index|idx|id|(?:s\.? ?|sr\.? ?)?no\.?|nr\.?|№|row|(?:.*[ _])id|(?-i:.*[a-z]I[dD])", re.IGNORECASE
).fullmatch
_is_date = re.compile(
    r"(?:.*[ _])?(?:date|datetime|datum|fecha|tarih|tanggal|дата|日期|timestamp)", re.IGNORECASE
).fullmatch
_is_remarks = re.compile(
    r"(?:.*[ _])?(?:remarks?|notes|[ck]omment(?:s|are?|aires?|arios?)?|memo|(?:be|an|op)merk(?:ung|ing)(?:en)?|notizen"
    r"|remarques?|observa(?:ciones|ções)|uwagi|açıklama|keterangan|примечани[ея]|комментари[йи]|备注|備考)",
    re.IGNORECASE,
).fullmatch
_COMPACT_DATE = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{4}|[0-9]{6})?"
_DATE = r".*(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]:[0-9]{2}).*|[0-9]{1,4}[- ][a-z]{3}(?:[- ][0-9]{2,4})?"


class ColumnKind(Enum):
    """What a column holds. The values are the words of the warning that lists the columns left out."""

    NUMBERS = "numbers"
    CLASSES = "labels"
    #: Too varied or too sparse to be an input. It may be the target, so the column before it is not taken for that.
    TEXT = "text that seldom repeats"
    REMARKS = "names or remarks"
    KEYS = "dates or row numbers"
    EMPTY = "no values"
    HIDDEN = "hidden"


def _holds_booleans(table: Grid, at: int) -> bool:
    """Whether a column holds true and false, and nothing else but gaps."""
    parts = (cells.text(at) for cells in (table.cells[:20], table.cells))  # the first rows settle most columns
    return at in table.numeric and all(matching(part, f"true|false|{NO_CLASS}").all() for part in parts)


def holds_labels(table: Grid, at: int) -> bool:
    """Whether a column holds text, or a few numbers among words that repeat, as 0, 1, 2 and 3+ are."""
    if at not in table.numeric:
        return not table.is_empty(at)
    if len(table.cells[:1000].text(at).unique()) > 3 * MOST_NUMBERED:
        return False
    labels, counts = table.cells.text(at).value_counts().flatten()
    is_value = ~matching(labels, NO_CLASS)
    is_word = is_value & ~matching(labels, f"{MEANT_AS_NUMBER}|none|null")
    is_few = np.count_nonzero(is_value & ~is_word) <= MOST_NUMBERED
    return bool(is_few and is_word.any() and counts.to_numpy()[is_word].min() > 1)


def _counts_rows(table: Grid, at: int) -> bool:
    """Whether a column counts up from 0 or 1."""
    values = table.column_values(at)
    return len(values) > 2 and values[0] in (0, 1) and bool((values == values[0] + np.arange(len(values))).all())


def is_code(table: Grid, at: int) -> bool:
    """Whether a column is named or written as codes are, whose digits must stay as they were typed."""
    return bool(_is_identifier(table.names[at]) or matching(table.cells[:1000].text(at), f"0[0-9]+|{ADDRESS}").any())


def _identifies_rows(table: Grid, at: int) -> bool:
    """Whether a column of numbers says which row this is, and measures nothing."""
    values = table.column_values(at)
    if len(table) > 2 and values[0] > 1e7 and matching(table.cells[:1000].text(at), _COMPACT_DATE).all():
        return True
    if table.names[at].casefold() in ("day", "when") and np.all(abs(values - 45_000) < 15_000):
        return True  # a spreadsheet's serial numbers for the years 1982 to 2064
    if table.header is None or not (_is_identifier(name := table.header[at]) or _is_date(name)):
        return False
    is_whole = bool((values == np.round(values)).all())
    return bool(_is_date(name)) or (is_whole and len(np.unique(values)) == len(values) and (at == 0 or bool(name)))


def _kind_of(table: Grid, at: int) -> ColumnKind:
    name = bare_name(table.names[at])
    if at in table.hidden:
        return ColumnKind.HIDDEN
    if at in table.numeric:
        is_sparse = _is_remarks(name) and 2 * np.isnan(table.column_values(at)).sum() > len(table)
        if is_sparse:
            return ColumnKind.REMARKS
        return ColumnKind.KEYS if _identifies_rows(table, at) else ColumnKind.NUMBERS
    if _is_remarks(name) or name.casefold() == "note":  # a grade, in French and German, where it holds numbers
        return ColumnKind.REMARKS
    column = table.cells.text(at)
    labels = column.filter(~matching(column, NO_CLASS))
    if not len(labels):
        return ColumnKind.EMPTY
    if matching(labels, _DATE).all():
        return ColumnKind.KEYS
    # Classes fill their column, and repeat.
    count = len(labels.unique())
    repeats = count <= max(10, len(labels) // 2) and (1 < count < len(labels) or len(labels) < 4)
    if repeats and 2 * len(labels) >= len(column):
        return ColumnKind.CLASSES
    is_constant = count == 1 and len(labels) == len(column)
    return ColumnKind.REMARKS if is_constant or count == len(labels) else ColumnKind.TEXT


# A table's columns as the values of inputs: numbers, or categories.


def _distinct_cells(table: Grid, at: int) -> tuple[list[str], list[str], np.ndarray]:
    """A column's different cells as they were typed, the same with one name for all gaps, and each row's position."""
    cells = table.cells.text(at).dictionary_encode()
    typed = list(map(label_of, cells.dictionary.to_pylist()))
    is_gap = matching(cells.dictionary, NO_CLASS)
    return typed, [MISSING if gap else each for each, gap in zip(typed, is_gap, strict=True)], cells.indices.to_numpy()


def _codes(table: Grid, at: int, codes: Codes, owner: str, unseen: float | None) -> Array:
    """A column of categories as their codes. A number may be spelled in any way, so 1,0 names the category 1."""
    typed, labels, positions = _distinct_cells(table, at)
    numbers = table.column_values(at)
    names = np.empty(len(labels), dtype=object)
    for kind, row in zip(*np.unique(positions, return_index=True), strict=True):
        label = labels[kind] if np.isnan(numbers[row]) or labels[kind] in codes else label_of(numbers[row])
        names[kind] = typed[kind] if typed[kind] in codes else label
        try:
            if unseen is None:
                names[kind] = code_of(names[kind], codes, owner)
        except DataError as error:
            raise table.error(str(error), int(row), at) from None
    return names.astype(float)[positions] if unseen is None else coded(names[positions], codes, owner, unseen)


def input_values(
    table: Grid,
    columns: Sequence[int],
    known: Mapping[int, Codes],
    names: Sequence[str],
    unseen: Mapping[int, float] = {},
) -> Array:
    """(rows, inputs) for a system. `known` has the categories of its inputs, whose codes stand for their names."""
    if not known:
        return table.numbers(columns)
    values, plain = np.empty((len(table), len(columns))), [at for at in range(len(columns)) if at not in known]
    values[:, plain] = table.numbers([columns[at] for at in plain])
    for at, codes in known.items():
        values[:, at] = _codes(table, columns[at], codes, names[at], unseen.get(at))
    return values


def _mixed_values(
    table: Grid, columns: Sequence[int], texts: Collection[int], grades: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, inputs) to build a system from, with the `texts` as they stand, and where its gaps are.

    A gap in a text is a category instead, and with `grades` so is one in a column of a few whole numbers.
    """
    worded = [at for at, column in enumerate(columns) if column in texts]
    plain = [at for at in range(len(columns)) if at not in worded]
    values = np.zeros((len(table), len(columns)))
    values[:, plain] = table.numbers([columns[at] for at in plain])
    gaps = ~np.isfinite(values)
    for at in np.flatnonzero(gaps.any(axis=0)).tolist():
        if grades and is_grade_with_gaps(values[:, at]):
            gaps[:, at] = False
    cells = values.astype(object) if worded else values
    for at in worded:
        _, labels, positions = _distinct_cells(table, columns[at])
        cells[:, at] = np.array(labels, dtype=object)[positions]
    return cells, gaps


# Which columns are the inputs and the targets.

Columns = str | int | Iterable[str | int] | None
#: A system, or only its names.
Variables = System | SystemVariables | Names

_CHOOSE = "choose the columns with {inputs} and {target}"
_TRANSPOSE = "if each column is a sample, give {transpose:True}; otherwise " + _CHOOSE
#: The kinds of column that are inputs, and that are the target, without being asked for.
_NUMERIC_INPUTS, _MIXED_INPUTS = {ColumnKind.NUMBERS}, {ColumnKind.NUMBERS, ColumnKind.CLASSES}
_TARGETS = {ColumnKind.NUMBERS, ColumnKind.CLASSES, ColumnKind.TEXT, ColumnKind.EMPTY}


def _chosen(table: Grid, keys: Columns) -> list[int]:
    return [] if keys is None else _positions(table, keys)


def _positions(table: Grid, key: object) -> list[int]:
    """The columns that one name, number, range or list of them stands for."""
    width = len(table.names)
    if isinstance(key, str):
        try:
            if (at := find_columns([key], table.names)[0]) is not None:
                return [at]
        except DataError as error:
            raise table.error(f"{error}, or give its number") from None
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


def _column_list(table: Grid, columns: Iterable[int]) -> str:
    labels = [table.label(at).partition(" ")[2] for at in columns]
    rest = f" and {len(labels) - 12:,} more" if len(labels) > 12 else ""
    noun = "columns" if len(labels) > 1 else "column"
    return f"{noun} {', '.join(labels[:12])}{rest}"


def _blocks(table: Grid) -> list[list[int]]:
    """The runs of columns that stand apart on a sheet."""
    if table.origin.is_text or not table.used:
        return [table.used]
    return [part.tolist() for part in np.split(table.used, np.flatnonzero(np.diff(table.used) > 1) + 1)]


def _free_kinds(table: Grid, taken: Sequence[int | None], advice: str) -> dict[int, ColumnKind]:
    """What the columns that are still free hold."""
    if len(blocks := [block for block in _blocks(table) if not set(block) <= set(table.hidden)]) > 1:
        found = "; ".join(_column_list(table, block) for block in blocks[:6])
        raise table.error(f"found {len(blocks)} blocks of cells side by side ({found})", advice=advice)
    return {at: _kind_of(table, at) for at in table.used if at not in taken}


def _require_no_reordered_title(table: Grid, names: Sequence[str], advice: str) -> None:
    """A title with the names in another order may be a header that could not be split, and positions would mislead."""
    for line, row in zip(table.titles.lines, table.titles.rows(), strict=True):
        text = " ".join(row)
        found = [re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) for name in names]
        places = [each.start() for each in found if each]
        if places != sorted(places):
            cause = f"{excerpt(text)} has the system's names in another order, but not a name for each column"
            raise table.origin.error(cause, line, advice)
        if len(places) > 1:
            return


def _named_columns(
    table: Grid, keys: Columns, names: Sequence[str] | None, option: str, excluded: Collection[int] = ()
) -> list[int]:
    """The columns that the user chose, or else those named as the variables; none if only position can tell."""
    advice = f"{{{option}}} chooses the columns, in the system's order"
    if chosen := _chosen(table, keys):
        if names is not None and len(chosen) != len(names):
            cause = f"expected {counted(len(names), 'column')}, for {listing(names)}, found {len(chosen)}"
            raise table.error(cause, advice=advice)
        return chosen
    if names is None or table.header is None:
        _require_no_reordered_title(table, names or (), advice)
        return []
    try:
        header = [name for at, name in enumerate(table.header) if at not in excluded]
        is_unnamed = all(map(is_placeholder, names)) or all(map(is_placeholder, header))
        if is_unnamed and all(at is None for at in find_columns(names, table.names)):
            return []
        return require_columns(names, table.names)
    except DataError as error:
        raise table.error(str(error), advice=advice) from None


def _input_kinds(fis: Variables | None, categories: bool = False) -> set[ColumnKind]:
    return _MIXED_INPUTS if categories or input_categories(fis) else _NUMERIC_INPUTS


def _mostly_in_range(table: Grid, columns: Sequence[int], fis: SystemVariables) -> bool:
    values = input_values(table, columns, input_categories(fis), fis.input_names)
    low, high = np.array([variable.range for variable in fis.inputs]).T
    return bool((((values < low) | (values > high)).sum(axis=0) <= len(table) / 2).all())


def input_columns(table: Grid, fis: SystemVariables, inputs: Columns = None) -> list[int]:
    """The position of the column for each of a system's inputs, to evaluate it."""
    if found := _named_columns(table, inputs, fis.input_names, "inputs"):
        return found
    count, advice = len(fis.inputs), "choose the inputs' columns with {inputs}"
    outputs = find_columns(fis.output_names, table.header or ())
    columns = [at for at in table.used if at not in outputs and at not in table.hidden]
    if len(columns) != count:
        columns = [at for at, kind in _free_kinds(table, outputs, advice).items() if kind in _input_kinds(fis)]
    found = columns[:count]
    # Training data have the outputs last.
    is_training_data = len(columns) == count + outputs.count(None) and not (count > 1 and _counts_rows(table, found[0]))
    if len(columns) != count and not (is_training_data and _mostly_in_range(table, found, fis)):
        expected = f"{counted(count, 'column')} of numbers, for {listing(fis.input_names)}"
        if len(table) == count:
            advice += ", or give {transpose:True} if each column is a sample"
        raise table.error(f"expected {expected}, found {len(columns)} and no names to match", advice=advice)
    if len(columns) != count or table.has_header:
        message = f"{table.origin.source}: took {_column_list(table, found)} as {listing(fis.input_names)}"
        warn(message, advice="{inputs} overrules it")
    return found


def _default_columns(
    table: Grid,
    inputs: list[int],
    target: list[int],
    free: dict[int, ColumnKind],
    fis: Variables | None,
    usable: set[ColumnKind],
) -> tuple[list[int], list[int], list[str]]:
    """The inputs and the target, with a side that was empty taken from the `free` columns, and notes for the user.

    The target is the last of several matrices, or else the last columns that fit. The inputs are the others of a
    `usable` kind.
    """
    wanted, chose_inputs = len(fis.output_names) if fis else 1, not inputs
    target = target or [at for at in table.origin.targets if at in free]
    if target and set(target) <= set(table.origin.targets):  # a target that was not chosen is still no input
        free = {at: kind for at, kind in free.items() if at not in table.origin.targets}
    if not target:
        fitting = [at for at, kind in free.items() if kind in _TARGETS]
        if inputs and fitting and fitting[-1] < max(inputs) and len(fitting) > wanted:
            raise table.error("the last column is an input", advice="choose the target with {target}")
        target = fitting[-wanted:]
    inputs = inputs or [at for at, kind in free.items() if kind in usable and at not in target]
    if not (inputs and target) or (fis and (len(inputs), len(target)) != (len(fis.input_names), wanted)):
        expected, advice = "inputs and a target", _CHOOSE
        if fis:
            expected = f"{counted(len(fis.input_names), 'input')} and {counted(wanted, 'output')}"
            advice = _TRANSPOSE if len(inputs) > max(len(table), len(fis.input_names)) else _CHOOSE
        found = f"numbers in {_column_list(table, table.numeric)}" if table.numeric else "no column of numbers"
        if table.origin.targets:
            found += f", of which the last matrix has {len(table.origin.targets):,}"
        raise table.error(f"expected columns for {expected}, found {found}", advice=advice)
    notes = []
    spare = [at for at in free if at not in inputs + target and free[at] not in usable]
    if spare and (chose_inputs or spare[-1] > max(target)):
        notes.append(
            f"left out {_column_list(table, spare)} ({'; '.join(dict.fromkeys(free[at].value for at in spare))})"
        )
    if chose_inputs and set(inputs) & set(table.origin.targets):
        notes.append(f"the last matrix, which is {_column_list(table, table.origin.targets)}, is taken as inputs")
    if chose_inputs and len(inputs) > 1 and _counts_rows(table, inputs[0]):
        notes.append(f"{table.label(inputs[0])} only counts the rows, yet is taken as an input")
    return inputs, target, notes


def _require_samples_in_rows(table: Grid, inputs: list[int], targets: list[int]) -> None:
    """A table that is wider than long may have a sample in each column. Only a header speaks against that."""
    if len(inputs) > max(10, len(table)) or min(len(inputs), len(targets)) > len(table):
        cause = f"found {len(inputs):,} inputs but only {counted(len(table), 'row')}"
        if not table.has_header:
            raise table.error(cause, advice=_TRANSPOSE)
        warn(f"{table.origin.source}: {cause}", advice="if each column is a sample, give {transpose:True}")


def dataset_columns(
    table: Grid,
    inputs: Columns = None,
    target: Columns = None,
    fis: Variables | None = None,
    labels: bool = False,
    categories: bool = False,
    exclude: Columns = None,
) -> tuple[list[int], list[int]]:
    """The positions of the inputs and of the targets. `labels` allows a target of text, and never changes which."""
    if not len(table):
        raise table.error("expected rows of numbers, found none")
    excluded = _chosen(table, exclude)
    sources = _named_columns(table, inputs, fis.input_names if fis else None, "inputs", excluded)
    targets = _named_columns(table, target, fis.output_names if fis else None, "target", excluded)
    is_default, notes = not sources, list[str]()
    if not (sources and targets):
        free = _free_kinds(table, sources + targets + excluded, _CHOOSE)
        sources, targets, notes = _default_columns(table, sources, targets, free, fis, _input_kinds(fis, categories))
    columns = sources + targets
    if len(set(columns)) < len(columns):
        twice = next(at for at in columns if columns.count(at) > 1)
        raise table.error("it is chosen twice among the inputs and the target", column=twice)
    for at in targets:
        if table.is_empty(at):
            raise table.error("the target is empty", column=at, advice="fill it in, or choose another with {target}")
        if not labels and at not in table.numeric and _kind_of(table, at) is not ColumnKind.EMPTY:
            found = listing(filter(None, table.cells[:1000].text(at).unique().to_pylist()), 3)
            advice = "only a classifier learns text; choose a column of numbers with {target}"
            raise table.error(f"expected numbers in the target, found text: {found}", column=at, advice=advice)
    if is_default and not fis:
        _require_samples_in_rows(table, sources, targets)
    if notes:
        warn(
            f"{table.origin.source}: {'; '.join(notes)}; the target is {_column_list(table, targets)}",
            advice=f"to change it, {_CHOOSE}",
        )
    return sources, targets


# The chosen columns of a table as arrays to learn from.


Missing = Literal["error", "drop", "keep"]


class TableArrays(NamedTuple):
    X: np.ndarray  # (rows, inputs): floats, or objects where some are the names of categories
    y: np.ndarray  # (rows, targets): floats, or text for labels
    #: None if the file has no header.
    input_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None


def _kept_rows(table: Grid, gaps: Mask, columns: list[int], missing: Missing) -> Mask:
    """The rows to keep, as `missing` says. `gaps` is (rows, columns), and marks the values that are missing."""
    keep = np.ones(len(table), dtype=bool)
    if len(_blocks(table)) > 1:  # a longer block beside this one adds rows that are not its own
        keep = np.any([filled(table.cells.text(at)) for at in columns], axis=0)
    if missing == "keep" or not gaps.any():
        return keep
    lacking = gaps.any(axis=1) & keep
    if not lacking.any():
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
        pc.if_else(own, text, pc.ascii_lower(text)) if _holds_booleans(table, at) else text
        for at, text, own in zip(columns, texts, gaps.T, strict=True)
    ]
    return np.column_stack([text.to_numpy(zero_copy_only=False) for text in texts]), gaps


def _holds_words(table: Grid, at: int) -> bool:
    return holds_labels(table, at) or _holds_booleans(table, at)


def dataset_and_rows(
    table: Grid,
    inputs: Columns = None,
    target: Columns = None,
    fis: Variables | None = None,
    labels: bool = False,
    missing: Missing = "error",
    categories: bool = False,
    exclude: Columns = None,
    unseen: Mapping[int, float] = {},
) -> tuple[TableArrays, np.ndarray]:
    """What `Table.dataset` gives, and the positions of the rows that it kept. `unseen` comes from `unseen_codes`."""
    require_choice("missing", missing, ("error", "drop", "keep"))
    sources, targets = dataset_columns(table, inputs, target, fis, labels, categories, exclude)
    known = input_categories(fis)
    finds_categories = categories and not known
    worded = [at for at in sources if _holds_words(table, at)] if finds_categories else [sources[at] for at in known]
    # A classifier has one target, so true and false among several targets are the numbers 1 and 0.
    is_worded = _holds_words if len(targets) == 1 else holds_labels
    has_classes = labels and any(is_worded(table, at) for at in targets)
    table = table.using([at for at in sources + ([] if has_classes else targets) if at not in worded])
    if finds_categories:
        X, input_gaps = _mixed_values(table, sources, worded, grades=missing == "error")
    else:
        X = input_values(table, sources, known, fis.input_names if fis else (), unseen)
        input_gaps = ~np.isfinite(X)
    if has_classes:
        y, target_gaps = _classes(table, targets)
    else:
        y = table.numbers(targets)
        target_gaps = ~np.isfinite(y)
    keep = _kept_rows(table, np.hstack([input_gaps, target_gaps]), sources + targets, missing)
    X, y = (np.ascontiguousarray(each if keep.all() else each[keep]) for each in (X, y))
    names = [tuple(table.names[at] for at in part) if table.has_header else None for part in (sources, targets)]
    return TableArrays(X, y, *names), np.flatnonzero(keep)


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
        values = table.column_values(at)
        is_date = _kind_of(table, at) is ColumnKind.KEYS and not is_code(table, at)
        return [values[np.isfinite(values)]] if is_date else []
    cells = table.cells.text(at)
    cells = cells.filter(~matching(cells, NO_CLASS))
    if not len(cells) or not (
        re.search(r"\b(19|20)\d\d\b", cells[0].as_py()) or _kind_of(table, at) is ColumnKind.KEYS
    ):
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
        is_quantity = (
            at in table.numeric and not is_code(table, at) and np.isfinite(table.column_values(at)[rows]).all()
        )
        labels = table.column_values(at)[rows] if is_quantity else [cell.casefold() for cell in cells.to_pylist()]
        codes.append(np.unique(labels, return_inverse=True)[1])
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


def grouped(table: Grid, group: Columns, fis: Variables | None, **choice: Any) -> tuple[TableArrays, np.ndarray | None]:
    """`Table.dataset` for this choice, and each row's group. A `group` column is an input only if named as one."""
    columns = _chosen(table, group)
    if columns and len(set(table.used) - set(columns)) < 2 and not (fis or choice.get("inputs")):
        raise table.error("the groups leave no inputs", advice="to use their columns as inputs too, give {inputs}")
    data, rows = dataset_and_rows(table, fis=fis, exclude=group, **choice)
    if not columns:
        return data, None
    groups = _groups(table, columns, rows)
    if len(groups) and not groups.any():
        raise table.error("every row is in the same group, so none can be held out", column=columns[0])
    return data, groups
