"""A table that has been read, as users hold it."""

from typing import TYPE_CHECKING, NoReturn

from fistool.data.tables.dataset import Dataset, Missing, dataset_and_rows
from fistool.data.tables.grid import Grid
from fistool.data.tables.selection import Columns, Variables
from fistool.errors import counted, listing

if TYPE_CHECKING:
    import pandas as pd


class Table(Grid):
    """Rows under named columns."""

    def __repr__(self) -> str:
        return f"<Table of {counted(len(self), 'row')}: {listing(self.names)}>"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        """NumPy would take the table for one object, and fail later with no hint."""
        raise TypeError("a Table is not an array: use its .dataset() or .to_frame()")

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame, with floats in the numeric columns and text in the others."""
        import pandas as pd

        numbers = dict(zip(self.numeric, self.numbers(self.numeric).T, strict=True))
        columns = {at: numbers[at] if at in numbers else self.cells.text(at).to_pandas() for at in self.used}
        return pd.DataFrame(columns).set_axis([self.names[at] for at in self.used], axis=1)

    def dataset(
        self,
        inputs: Columns = None,
        target: Columns = None,
        fis: Variables | None = None,
        labels: bool = False,
        missing: Missing = "error",
        categories: bool = False,
        exclude: Columns = None,
    ) -> Dataset:
        """Inputs and targets to learn from.

        inputs, target: columns by name or by number from 1, as a list or as text such as "speed,3-5". By default
            the target is the last column that holds numbers or classes, and the inputs are the other numbers.
            Of several matrices from a MAT-file, the last is the targets.
        fis: take the columns that are named as this system's inputs and outputs.
        labels: the target may be text, and then comes as it is. A single target of true and false
            comes as text too, in lower case.
        missing: a row with a missing value is an "error", or one to "drop" or to "keep" with NaN.
        categories: text that repeats is an input too, and comes as it is, for `learn` and `fit`. A gap in it is a
            category. A `fis` that has categories gets their codes in any case.
        exclude: columns that are neither inputs nor the target, unless `inputs`, `target` or `fis` names them.
        """
        return dataset_and_rows(self, inputs, target, fis, labels, missing, categories, exclude)[0]
