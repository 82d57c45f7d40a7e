"""A rectangle of cells: what every kind of file is reduced to before it is understood."""

from base64 import b64decode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import BinaryIO, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fistool import limits
from fistool.data.tables.notation import Mask, Notation, Typed, filled, run_together
from fistool.errors import DataError, FormatError, excerpt
from fistool.formats.isolation import parse_apart
from fistool.formats.mat import read_columns
from fistool.model import Array

Positions = NDArray[np.int64]
#: A row's cells as far as it goes.
Row = list[str]


@dataclass(frozen=True)
class Origin:
    """Where cells came from, for messages."""

    source: str
    is_text: bool = True
    #: Of a text file: what separates its cells, and its encoding if that is only a guess.
    separator: str | None = None
    code_page: str | None = None
    is_transposed: bool = False
    #: Of several matrices side by side: the positions of the last one's columns.
    targets: range = range(0)

    def row(self, number: int) -> str:
        """A row of the table as a message calls it."""
        return f"{'column' if self.is_transposed else 'line' if self.is_text else 'row'} {number}"

    def error(self, cause: str, line: int | None = None, advice: str = "") -> FormatError:
        if line is None or (self.is_text and not self.is_transposed):
            return FormatError(cause, self.source, line and int(line), advice=advice)
        return FormatError(cause, f"{self.source}, {self.row(line)}", advice=advice)


def written(values: Array) -> pa.Array:
    """Numbers as exact text, null for NaN. Whole ones keep all their digits, since they may be serial numbers."""
    is_whole = (np.floor(values) == values) & (abs(values) < 1e17)
    whole = pa.array(np.where(is_whole, values, 0).astype(np.int64), mask=~is_whole)
    return pc.coalesce(whole.cast(pa.string()), pa.array(values, from_pandas=True).cast(pa.string()))


@dataclass(frozen=True)
class Cells:
    """Columns of trimmed text, null where a row has ended, and the line of the file on which each row starts."""

    columns: Sequence[pa.Array]
    lines: Positions
    #: (rows, columns): the numbers that a workbook or a MAT-file stores as such, which need no parsing; else NaN.
    stored: Array | None = None
    _typed: dict[int, Typed] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Cells":
        stored = None if self.stored is None else self.stored[rows]
        return Cells([column[rows] for column in self.columns], self.lines[rows], stored)

    def where(self, keep: Mask) -> "Cells":
        if keep.all():
            return self
        stored = None if self.stored is None else self.stored[keep]
        return Cells([column.filter(keep) for column in self.columns], self.lines[keep], stored)

    def text(self, at: int) -> pa.Array:
        """A column with its stored numbers written out."""
        return self.columns[at] if self.stored is None else pc.coalesce(written(self.stored[:, at]), self.columns[at])

    def typed(self, at: int) -> Typed:
        """A column without its stored numbers."""
        if at not in self._typed:
            column = self.columns[at]
            self._typed[at] = Typed(column if self.stored is None else column.filter(np.isnan(self.stored[:, at])))
        return self._typed[at]

    def values(self, at: int, notation: Notation) -> tuple[Array, Mask]:
        """A column's numbers, NaN where missing, and the cells that are neither."""
        if self.stored is None:
            return notation.values(self.typed(at))
        values, faults = self.stored[:, at].copy(), np.zeros(len(self), dtype=bool)
        is_typed = np.isnan(values)
        values[is_typed], faults[is_typed] = notation.values(self.typed(at))
        return values, faults

    def rows(self) -> list[Row]:
        columns = [self.text(at).to_pylist() for at in range(len(self.columns))]
        return [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]

    def any_filled(self) -> Mask:
        """The rows that are not empty."""
        found = np.zeros(len(self), dtype=bool)
        for column in self.columns:
            if found.all():
                break
            found |= filled(column)
        return found


def joined(blocks: Sequence[Cells]) -> Cells:
    """Blocks of one width, one below the other."""
    if len(blocks) == 1:
        return blocks[0]
    columns = [pa.concat_arrays(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
    return Cells(columns, np.concatenate([block.lines for block in blocks]))


def _trimmed(column: pa.Array, origin: Origin) -> pa.Array:
    # As signed bytes, every kind of space is at most 32, so most columns are quickly seen to have none.
    if np.frombuffer(run_together(column), np.int8).min(initial=127) > 32:
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    if origin.code_page:  # under a wrong guess, what looks like a no-break space is a part of a name
        return pc.if_else(pc.string_is_ascii(trimmed), trimmed, pc.ascii_trim_whitespace(column))
    return trimmed


def from_columns(columns: Sequence[pa.Array], lines: Positions, origin: Origin, stored: Array | None = None) -> Cells:
    """Cells without the spaces around them, and without empty rows."""
    cells = Cells([_trimmed(column, origin) for column in columns], lines, stored)
    return cells.where(cells.any_filled())


def from_rows(rows: pa.ListArray | list[Row], lines: Positions, origin: Origin) -> Cells:
    """As `from_columns`, from rows of any lengths."""
    lists = pa.array(rows, pa.list_(pa.string())) if isinstance(rows, list) else rows
    offsets = lists.offsets.to_numpy()
    counts = np.diff(offsets)
    width = int(counts.max(initial=0))
    if width > limits.MAX_COLUMNS or width * len(counts) > 50 * (len(lists.values) + len(counts)) + 10**6:
        cause = f"found {width:,} cells, past the limit of {limits.MAX_COLUMNS:,} or far more than in the other rows"
        raise origin.error(cause, lines[counts.argmax()])
    columns = [lists.values.take(pa.array(offsets[:-1] + at, mask=counts <= at)) for at in range(width)]
    return from_columns(columns, lines, origin)


def transposed(blocks: Iterable[Cells], origin: Origin) -> Cells:
    columns: list[Row] = []
    stored = None
    for block in blocks:
        columns, stored = columns + block.rows(), None if block.stored is None else block.stored.T
        if len(columns) > limits.MAX_COLUMNS or sum(map(len, columns)) > limits.MAX_SHEET_CELLS:
            raise origin.error(f"the limit is {limits.MAX_COLUMNS:,} columns and {limits.MAX_SHEET_CELLS:,} cells")
    count = max(map(len, columns), default=0)
    arrays = [pa.array(column + [None] * (count - len(column)), pa.string()) for column in columns]
    return from_columns(arrays, np.arange(1, count + 1), origin, stored)


# Rows under named columns.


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


# Workbooks and MAT-files as cells.


def is_workbook(head: bytes) -> bool:
    """Whether these are the first bytes of a zip archive (.xlsx, .xlsb, .ods) or of a compound file (.xls)."""
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def workbook_cells(head: bytes, stream: BinaryIO, source: str, sheet: str | int | None) -> tuple[Origin, Cells, list]:
    """The cells, and the positions of the hidden columns."""
    data = head + stream.read(limits.MAX_WORKBOOK_BYTES)
    if len(data) > limits.MAX_WORKBOOK_BYTES:
        raise FormatError(f"the workbook is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV", source)
    wanted = None if sheet is None else str(sheet)
    answer = parse_apart("fistool.data.workbook:read_sheet", data, source, "workbook", wanted)
    name, first_row, numbers, texts, hidden = answer
    stored = np.array([np.frombuffer(b64decode(column)) for column in numbers], ndmin=2)
    columns = [
        pc.replace_with_mask(written(values), np.isnan(values), pa.array(others, pa.string()))
        for values, others in zip(stored, texts, strict=False)  # an empty sheet has no texts
    ]
    origin = Origin(f"{source}, sheet {excerpt(name)}", is_text=False)
    return origin, from_columns(columns, first_row + np.arange(stored.shape[1]), origin, stored.T), hidden


def mat_cells(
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
