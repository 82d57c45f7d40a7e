"""Reading a table from text, a workbook or a MAT-file: whole with `read_table`, or in blocks with `TableReader`.

The file becomes cells (`delimited` splits text), `layout` finds the header and the rows of data, and `selection`
chooses the columns to use.
"""

import os
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool import limits
from fistool.data.tables import delimited
from fistool.data.tables.cells import (
    Cells,
    Grid,
    Mask,
    Notation,
    Origin,
    Row,
    from_columns,
    joined,
    matching,
    numbers_as_text,
    transposed,
)
from fistool.data.tables.delimited import SPACE
from fistool.data.tables.layout import Layout, Totals, find_layout
from fistool.data.tables.selection import Columns, Missing, TableArrays, Variables, dataset_and_rows, holds_labels
from fistool.errors import FistoolError, FormatError, counted, excerpt, listing, require_choice, warn
from fistool.formats.isolation import parse_apart
from fistool.formats.mat import is_mat_file, read_columns
from fistool.formats.text_files import PathLike

if TYPE_CHECKING:
    import pandas as pd


class Table(Grid):
    """A table that has been read: rows under named columns."""

    def __repr__(self) -> str:
        return f"<Table of {counted(len(self), 'row')}: {listing(self.names)}>"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        """NumPy would take the table for one object, and fail later with no hint."""
        raise TypeError("a Table is not an array: use its .dataset() or .to_frame()")

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame, with floats in the numeric columns and text in the others."""
        import pandas as pd

        numeric = [at for at in self.numeric if not holds_labels(self, at)]
        numbers = dict(zip(numeric, self.numbers(numeric).T, strict=True))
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
    ) -> TableArrays:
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


_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": SPACE, "comma": ",", "semicolon": ";"}
_PLAIN_COMMENT = r"[#%](?:[^0-9].*)?"


@dataclass(frozen=True)
class Settings:
    """What `read_table` takes to settle an ambiguous file."""

    encoding: str | None = None
    sheet: str | int | None = None
    variable: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    transpose: bool = False
    expected: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, (".", ","))
        if self.separator is not None:
            mark = _SEPARATORS.get(self.separator, self.separator)
            if not isinstance(mark, str) or len(mark) != 1 or mark.isalnum() or mark in '"\r\n\0':
                raise FistoolError(f"separator: expected one sign, 'tab' or 'space', found {excerpt(mark)}")
            object.__setattr__(self, "separator", mark)
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise FistoolError(f"header: expected a line's number, or 0 for none, found {excerpt(self.header)}")


def is_workbook(head: bytes) -> bool:
    """Whether these are the first bytes of a zip archive (.xlsx, .xlsb, .ods) or of a compound file (.xls)."""
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def _workbook_cells(head: bytes, stream: BinaryIO, source: str, sheet: str | int | None) -> tuple[Origin, Cells, list]:
    """The cells, and the positions of the hidden columns."""
    data = head + stream.read(limits.MAX_WORKBOOK_BYTES)
    if len(data) > limits.MAX_WORKBOOK_BYTES:
        raise FormatError(f"the workbook is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV", source)
    wanted = None if sheet is None else str(sheet)
    answer = parse_apart("fistool.data.workbook:read_sheet", data, source, "workbook", wanted)
    name, first_row, numbers, texts, hidden = answer
    stored = np.array([np.frombuffer(b64decode(column)) for column in numbers], ndmin=2)
    columns = [
        pc.replace_with_mask(numbers_as_text(values), np.isnan(values), pa.array(others, pa.string()))
        for values, others in zip(stored, texts, strict=False)  # an empty sheet has no texts
    ]
    origin = Origin(f"{source}, sheet {excerpt(name)}", is_text=False)
    return origin, from_columns(columns, first_row + np.arange(stored.shape[1]), origin, stored.T), hidden


def _mat_cells(
    head: bytes, stream: BinaryIO, source: str, variable: str | None, transpose: bool
) -> tuple[Origin, Cells, Row | None]:
    """The cells, and the columns' names if there are any."""
    data = head + stream.read(limits.MAX_MAT_BYTES)
    name, names, columns, targets = read_columns(data, source, variable, transpose=transpose)
    count = len(columns[0])
    blank = pa.repeat("", count)
    texts = [pa.array(each, pa.string()) if isinstance(each, list) else blank for each in columns]
    stored = np.array([np.full(count, np.nan) if isinstance(each, list) else each for each in columns])
    origin = Origin(f"{source}, variable {excerpt(name)}", is_text=False, targets=targets)
    return origin, Cells(texts, np.arange(1, count + 1), stored.T), names


class _Contents(NamedTuple):
    origin: Origin
    blocks: Iterator[Cells]
    #: The positions of the columns that a workbook hides.
    hidden: Sequence[int] = ()
    #: Only a MAT-file's layout is known from the start.
    layout: Layout | None = None


def _contents(stream: BinaryIO, settings: Settings) -> _Contents:
    """The cells of a file of any kind, which its first bytes tell."""
    head = stream.read(delimited.BLOCK_BYTES) if hasattr(stream, "read") else None
    if not isinstance(head, bytes):
        raise FormatError(f"expected a path or a binary file, found {excerpt(stream)}")
    origin = Origin(str(getattr(stream, "name", "the file")))
    if settings.sheet is not None and not is_workbook(head):
        raise origin.error("this is not a workbook, so it has no sheets", advice="leave out {sheet}")
    if is_mat_file(head):
        origin, cells, names = _mat_cells(head, stream, origin.source, settings.variable, settings.transpose)
        return _Contents(origin, iter([cells]), layout=Layout(0, len(cells.columns), [], names))
    if settings.variable is not None:
        raise origin.error("this is not a MAT-file, so it has no variables", advice="leave out {matrix}")
    if is_workbook(head):
        origin, cells, hidden = _workbook_cells(head, stream, origin.source, settings.sheet)
        found = _Contents(origin, iter([cells]), hidden)
    else:
        dialect = settings.encoding, settings.separator, settings.decimal
        found = _Contents(*delimited.text_cells(head, stream, origin, *dialect))
    if not settings.transpose:
        return found
    origin = replace(found.origin, is_transposed=True)
    return _Contents(origin, iter([transposed(found.blocks, origin)]))


class TableReader:
    """The rows of an open file. A text file of any length is read in bounded memory."""

    def __init__(self, stream: BinaryIO, settings: Settings) -> None:
        self.origin, blocks, hidden, layout = _contents(stream, settings)
        #: How many rows were titles, comments, notes or totals.
        self.left_out = 0
        # How many of those the warning counts, and the first few as the message shows them.
        self._reported = 0
        self._examples: list[str] = []
        first = next(blocks, None)
        if not first:
            raise self.origin.error("expected a table, but the file is empty")
        self._layout = layout or find_layout(first, self.origin, settings.header, settings.expected)
        self._hidden = [at - self._layout.left for at in hidden]
        self._notation = Notation(
            settings.decimal, grouped=settings.decimal is not None, point_is_usual=self.origin.separator != ";"
        )
        self._totals = Totals([at - self._layout.left for at in self._layout.numeric], self._notation)
        above = first[: self._layout.start]
        self._titles = above.where(np.arange(len(above)) != self._layout.header)
        self._leave_out(self._titles, np.ones(len(self._titles), dtype=bool))
        blocks = chain([first[len(above) :]], blocks)
        self._bodies = blocks if layout else self._rectangles(blocks)

    def _leave_out(self, cells: Cells, rows: Mask) -> Cells:
        """The cells without these rows, which are noted for the warning unless they are plain comments."""
        if rows.any():
            self.left_out += int(rows.sum())
            reported = cells.where(rows & ~matching(cells.columns[0], _PLAIN_COMMENT))
            self._reported += len(reported)
            for line, row in zip(reported.lines, reported[: 4 - len(self._examples)].rows(), strict=False):
                self._examples.append(f"{self.origin.row(line)} ({excerpt(' '.join(filter(None, row)), 40)})")
        return cells.where(~rows)

    def _rectangles(self, blocks: Iterator[Cells]) -> Iterator[Cells]:
        """The table's own cells, without comments and without the notes that end the file."""
        for cells, following in pairwise(chain(blocks, [None])):
            assert cells is not None
            cells = self._leave_out(cells, self._layout.comments(cells))
            if following is None:
                cells = self._leave_out(cells, self._layout.notes(cells))
            yield self._layout.rectangle(cells, self.origin)

    def _tables(self, bodies: Iterable[Cells]) -> Iterator[Table]:
        """Each block without its totals. After the last comes one warning for all that was left out."""
        for cells in bodies:
            cells = self._leave_out(cells, self._totals.find(cells))
            yield Table(self.origin, self._layout.names, cells, self._notation, self._titles, self._hidden)
        if self._reported:
            examples = ", ".join(self._examples) + (", ..." if self._reported > len(self._examples) else "")
            rows = counted(self._reported, "row")
            warn(f"{self.origin.source}: left out {rows} as titles, units, notes or totals: {examples}")

    def __iter__(self) -> Iterator[Table]:
        """The rows in blocks, each a table. There is at least one, which may have no rows."""
        return self._tables(self._bodies)

    def whole(self) -> Table:
        """All the rows as one table."""
        blocks, count, size = [], 0, 0
        for cells in self._bodies:
            blocks.append(cells)
            count += len(cells) * len(cells.columns)
            size += sum(column.nbytes for column in cells.columns)
            if count > limits.MAX_TABLE_CELLS or size >= 2**31:
                raise self.origin.error(f"found more than {limits.MAX_TABLE_CELLS:,} cells or 2 GB, which is the limit")
        (table,) = self._tables([joined(blocks)])
        return table


def read_table(
    path: PathLike | BinaryIO,
    *,
    encoding: str | None = None,
    sheet: str | int | None = None,
    variable: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    transpose: bool = False,
    expected: Sequence[str] = (),
) -> Table:
    """Read a table from text (CSV, TSV, a matrix with spaces), a workbook or a MAT-file, whatever its suffix.

    The layout is found from the contents, and what is ambiguous is refused. The keywords settle it.

    encoding: the encoding of a text file, such as "cp1251".
    sheet: a workbook's sheet, by its name or by its number from 1.
    variable: the variable of a MAT-file. "X,Y" puts several side by side, and the last holds the targets.
    separator: what stands between the cells: a sign, "tab" or "space".
    decimal: the decimal mark, "." or ",". The other one then stands between thousands.
    header: the line that holds the names, or 0 if there is none.
    transpose: each column of the file is a sample.
    expected: names, such as those of a system's inputs, that mark a row as the header.
    """
    settings = Settings(encoding, sheet, variable, separator, decimal, header, transpose, expected)
    with Path(path).open("rb") if isinstance(path, str | os.PathLike) else nullcontext(path) as stream:
        return TableReader(stream, settings).whole()
