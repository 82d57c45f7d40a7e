"""Rows under named columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fistool.data.tables.cells import Cells, Origin
from fistool.data.tables.notation import Notation
from fistool.data.tables.strings import filled
from fistool.errors import DataError, excerpt
from fistool.model import Array


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """The cells are kept as they were typed, and become numbers when a column is used."""

    origin: Origin
    #: The header's cells, "" where a column has no name; None if the file has no header.
    header: Sequence[str] | None
    cells: Cells
    notation: Notation
    #: The rows above the data that are not the header.
    titles: Cells
    #: The positions of the columns that a workbook hides.
    hidden: Sequence[int]

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def has_header(self) -> bool:
        return self.header is not None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names; column1, column2 and so on where the file gives none."""
        header = self.header or [""] * len(self.cells.columns)
        return tuple(name or f"column{at}" for at, name in enumerate(header, 1))

    def is_empty(self, at: int) -> bool:
        typed = self.cells.typed(at).cells
        return len(typed) == len(self) and not filled(typed).any()

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns that hold numbers."""
        columns = map(self.cells.typed, range(len(self.names)))
        return [at for at, typed in enumerate(columns) if typed.holds_numbers(stored=len(self) - len(typed.cells))]

    @cached_property
    def used(self) -> list[int]:
        """The positions of the columns that have a name or a value."""
        return [at for at in range(len(self.names)) if (self.header and self.header[at]) or not self.is_empty(at)]

    def label(self, column: int) -> str:
        """A column as a message calls it."""
        noun = "row" if self.origin.is_transposed else "column"
        return f"{noun} {excerpt(self.header[column]) if self.header and self.header[column] else column + 1}"

    def error(self, cause: str, row: int | None = None, column: int | None = None, advice: str = "") -> DataError:
        line = "" if row is None else self.origin.row(self.cells.lines[row])
        place = filter(None, [self.origin.source, line, "" if column is None else self.label(column)])
        return DataError(f"{', '.join(place)}: {cause}", advice=advice)

    def using(self, columns: Sequence[int], notation: Notation | None = None) -> Self:
        """With the decimal mark that these columns show, unless it is known, perhaps from an earlier block."""
        return replace(self, notation=(notation or self.notation).settled(list(map(self.cells.typed, columns))))

    def own_values(self, at: int) -> Array:
        """A column's numbers, in the notation that it shows by itself, with NaN for whatever is no number."""
        return self.cells.values(at, self.notation.settled([self.cells.typed(at)]))[0]

    def numbers(self, columns: Sequence[int]) -> Array:
        """(rows, columns) for the columns at these positions, with NaN for a missing value."""
        matrix, notation = np.empty((len(columns), len(self))), self.using(columns).notation
        for values, at in zip(matrix, columns, strict=True):
            values[:], faults = self.cells.values(at, notation)
            if faults.any():
                row = int(faults.argmax())
                cause, advice = notation.fault(self.cells.columns[at][row].as_py())
                raise self.error(cause, row, at, advice)
        return matrix.T
