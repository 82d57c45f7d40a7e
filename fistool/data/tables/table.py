"""A table that has been read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from fistool.data.tables.cells import Cells, Origin, filled
from fistool.data.tables.notation import Notation, holds_numbers
from fistool.errors import DataError, counted, excerpt, listing
from fistool.model import FIS, Array

if TYPE_CHECKING:
    import pandas as pd

    from fistool.data.tables.selection import Columns, Dataset, Missing


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows under named columns. The cells are kept as text, and become numbers when a column is used."""

    origin: Origin
    #: The header's cells, "" where a column has no name; None if the file has no header.
    header: Sequence[str] | None
    cells: Cells
    notation: Notation
    #: The rows above the data that are not the header.
    titles: Cells

    def __len__(self) -> int:
        return len(self.cells)

    def __repr__(self) -> str:
        return f"<Table of {counted(len(self), 'row')}: {listing(self.names)}>"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        """NumPy would take the table for one object, and fail later with no hint."""
        raise TypeError("a Table is not an array: use its .dataset() or .to_frame()")

    @property
    def has_header(self) -> bool:
        return self.header is not None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names; column1, column2 and so on where the file gives none."""
        header = self.header or [""] * len(self.cells.columns)
        return tuple(name or f"column{at}" for at, name in enumerate(header, 1))

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns that hold numbers."""
        return [at for at, column in enumerate(self.cells.columns) if holds_numbers(column)]

    @cached_property
    def used(self) -> list[int]:
        """The positions of the columns that have a name or a value."""
        columns = enumerate(self.cells.columns)
        return [at for at, column in columns if (self.header and self.header[at]) or filled(column).any()]

    @property
    def numeric_names(self) -> tuple[str, ...]:
        return tuple(self.names[at] for at in self.numeric)

    def label(self, column: int) -> str:
        """A column as a message calls it."""
        return f"column {excerpt(self.header[column]) if self.header and self.header[column] else column + 1}"

    def error(self, cause: str, row: int | None = None, column: int | None = None) -> DataError:
        line = "" if row is None else self.origin.row(self.cells.lines[row])
        place = filter(None, [self.origin.source, line, "" if column is None else self.label(column)])
        return DataError(f"{', '.join(place)}: {cause}")

    def numbers(self, columns: Sequence[int]) -> Array:
        """(rows, columns) for the columns at these positions, with NaN for a missing value."""
        matrix = np.empty((len(columns), len(self)))
        for values, at in zip(matrix, columns, strict=True):
            values[:], row = self.notation.values(self.cells.columns[at])
            if row is not None:
                raise self.error(self.notation.fault(self.cells.columns[at][row].as_py()), row, at)
        return matrix.T

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame, with floats in the numeric columns and text in the others."""
        import pandas as pd

        columns = {
            at: self.numbers([at])[:, 0] if at in self.numeric else self.cells.columns[at].to_pandas()
            for at in self.used
        }
        return pd.DataFrame(columns).set_axis([self.names[at] for at in self.used], axis=1)

    def dataset(
        self,
        inputs: "Columns" = None,
        target: "Columns" = None,
        fis: FIS | None = None,
        labels: bool = False,
        missing: "Missing" = "error",
    ) -> "Dataset":
        """Inputs and targets to learn from.

        inputs, target: columns by name or by number from 1, as a list or as text such as "speed,3-5". By default
            the target is the last column of numbers and the inputs are the others.
        fis: take the columns that are named as this system's inputs and outputs.
        labels: the target may be text, and then comes as it is.
        missing: a row with a missing value is an "error", or one to "drop" or to "keep" with NaN.
        """
        from fistool.data.tables.selection import dataset  # which is built on this class

        return dataset(self, inputs, target, fis, labels, missing)
