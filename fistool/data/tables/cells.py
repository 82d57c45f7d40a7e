"""A rectangle of text: what every kind of file is reduced to before it is understood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fistool import limits
from fistool.errors import FormatError

Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]
#: A row's cells as far as it goes.
Row = list[str]


@dataclass(frozen=True)
class Origin:
    """Where cells came from, for messages."""

    source: str
    is_text: bool = True

    def row(self, number: int) -> str:
        return f"{'line' if self.is_text else 'row'} {number}"

    def error(self, cause: str, line: int | None = None) -> FormatError:
        if line is None or self.is_text:
            return FormatError(cause, self.source, line and int(line))
        return FormatError(cause, f"{self.source}, {self.row(line)}")


def mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's, with False for null."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def filled(column: pa.Array) -> Mask:
    return mask(pc.not_equal(column, ""))


def matching(column: pa.Array, pattern: str) -> Mask:
    """The cells that match as a whole, in any letter case."""
    return mask(pc.match_substring_regex(column, f"(?i)^(?:{pattern})$"))


@dataclass(frozen=True)
class Cells:
    """Columns of trimmed text, null where a row has ended, and the line of the file on which each row starts."""

    columns: Sequence[pa.Array]
    lines: Positions

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Cells":
        return Cells([column[rows] for column in self.columns], self.lines[rows])

    def where(self, keep: Mask) -> "Cells":
        return self if keep.all() else Cells([column.filter(keep) for column in self.columns], self.lines[keep])

    def rows(self) -> list[Row]:
        columns = [column.to_pylist() for column in self.columns]
        return [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]

    def any_filled(self) -> Mask:
        found = np.zeros(len(self), dtype=bool)
        for column in self.columns:
            if found.all():
                break
            found |= filled(column)
        return found


def joined(blocks: Sequence[Cells]) -> Cells:
    """Blocks of one width, one below the other."""
    columns = [pa.concat_arrays(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
    return Cells(columns, np.concatenate([block.lines for block in blocks]))


def from_columns(columns: Sequence[pa.Array], lines: Positions) -> Cells:
    """Cells without the spaces around them, and without empty rows."""
    cells = Cells([pc.utf8_trim_whitespace(column) for column in columns], lines)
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
    return from_columns(columns, lines)
