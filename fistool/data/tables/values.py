"""A table's columns as the values of inputs: numbers, or categories."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fistool.data.categories import Codes
from fistool.data.encoding import is_grade_with_gaps
from fistool.data.tables.grid import Grid
from fistool.data.tables.notation import NO_CLASS
from fistool.data.tables.strings import matching
from fistool.errors import DataError
from fistool.model import Array
from fistool.model.categories import MISSING, code_of, label_of


def _cells(table: Grid, at: int) -> tuple[list[str], list[str], np.ndarray]:
    """A column's different cells as they were typed, the same with one name for all gaps, and each row's position."""
    coded = table.cells.text(at).dictionary_encode()
    typed = list(map(label_of, coded.dictionary.to_pylist()))
    is_gap = matching(coded.dictionary, NO_CLASS)
    return typed, [MISSING if gap else each for each, gap in zip(typed, is_gap, strict=True)], coded.indices.to_numpy()


def _codes(table: Grid, at: int, codes: Codes, owner: str) -> Array:
    """A column of categories as their codes. A number may be spelled in any way, so 1,0 names the category 1."""
    typed, labels, positions = _cells(table, at)
    numbers = table.own_values(at)
    found = np.empty(len(labels))
    for kind, row in zip(*np.unique(positions, return_index=True), strict=True):
        label = labels[kind] if np.isnan(numbers[row]) or labels[kind] in codes else label_of(numbers[row])
        try:
            found[kind] = code_of(typed[kind] if typed[kind] in codes else label, codes, owner)
        except DataError as error:
            raise table.error(str(error), int(row), at) from None
    return found[positions]


def input_values(table: Grid, columns: Sequence[int], known: Mapping[int, Codes], names: Sequence[str]) -> Array:
    """(rows, inputs) for a system. `known` has the categories of its inputs, whose codes stand for their names."""
    if not known:
        return table.numbers(columns)
    values, plain = np.empty((len(table), len(columns))), [at for at in range(len(columns)) if at not in known]
    values[:, plain] = table.numbers([columns[at] for at in plain])
    for at, codes in known.items():
        values[:, at] = _codes(table, columns[at], codes, names[at])
    return values


def mixed_values(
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
    for at in np.flatnonzero(gaps.any(axis=0)).tolist() if grades else ():
        gaps[:, at] &= not is_grade_with_gaps(values[:, at])
    cells = values.astype(object) if worded else values
    for at in worded:
        _, labels, positions = _cells(table, columns[at])
        cells[:, at] = np.array(labels, dtype=object)[positions]
    return cells, gaps
