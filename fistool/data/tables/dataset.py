"""The chosen columns of a table as arrays to learn from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fistool.data.categories import input_categories
from fistool.data.columns import Names, is_placeholder
from fistool.data.tables.grid import Grid
from fistool.data.tables.kinds import has_labels, has_truths
from fistool.data.tables.notation import NO_CLASS
from fistool.data.tables.selection import Columns, Variables, dataset_columns, side_by_side
from fistool.data.tables.strings import Mask, filled, matching
from fistool.data.tables.values import input_values, mixed_values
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
