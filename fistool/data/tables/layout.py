"""Where the table stands among a file's cells, and which of the later rows belong to it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.tables.cells import Cells, Origin, Row
from fistool.data.tables.notation import ERROR, NUMBER, UNIT, is_meant_as_number, is_name, is_number
from fistool.data.tables.strings import Mask, filled, mask, matching
from fistool.errors import counted, excerpt

_is_unit = re.compile(
    rf"(?i)[(\[].*[)\]]|[-_=]+|.?.?.?[%°/²³$€£].?.?.?|[0-9]+ ?[-–] ?[0-9]+|eur|usd|units?|points|pts|percent|{UNIT}"
    r"|(?-i:[ACFH])|k?(?:ohms?|Ω)|deg(?:rees?)? ?[cf]?|rad|(?:second|minute|volt|amp(?:ere)?|watt|meter|metre)s?"
).fullmatch


@dataclass(frozen=True)
class Layout:
    #: The table is the columns left:right, and these of them hold numbers.
    left: int
    right: int
    numeric: list[int]
    #: The header's cells, "" where a column has no name; None without a header.
    names: Row | None = None
    #: The number of rows before the data, and the header's position among them.
    start: int = 0
    header: int | None = None

    @property
    def labels(self) -> list[int]:
        """The table's columns that do not hold numbers."""
        return sorted(set(range(self.left, self.right)).difference(self.numeric))

    def shares_label(self, row: Row, others: Sequence[Row]) -> bool:
        """Whether a row of the table's width has a label that another has in the same column."""
        return any(row[at] and other[at : at + 1] == [row[at]] for at in self.labels for other in others)

    def count(self, row: Row, test: Callable[[str], object]) -> int:
        """How many cells pass a test where the table has numbers."""
        return sum(1 for at in self.numeric if at < len(row) and test(row[at]))

    def is_words(self, row: Row) -> bool:
        """Whether a row has words where the table has numbers, and no number there."""
        return self.count(row, is_name) > 0 == self.count(row, _is_value)

    def is_record(self, row: Row, others: Sequence[Row]) -> bool:
        """Whether a row with no number may yet be data, as `absent,none,well` is among `others` that have labels."""
        words = [row[at] for at in self.numeric if at < len(row) and is_name(row[at])]
        if len(row) < self.right or not self.labels or are_units(words):
            return False
        return self.shares_label(row, others) or (all(row[self.left : self.right]) and len(set(words)) < 2)

    def comments(self, cells: Cells) -> Mask:
        """The rows that start with # or %, but for rows of data whose first cell is an error or a label."""
        first = cells.columns[0]
        found = mask(pc.starts_with(first, "#")) | mask(pc.starts_with(first, "%"))
        if found.any() and 0 <= (last := max(self.numeric, default=-1)) < len(cells.columns):
            is_data = matching(first, ERROR)
            for at in () if 0 in self.numeric else self.numeric:
                is_data |= matching(cells.columns[at], NUMBER)
            found &= ~is_data | mask(cells.columns[last].is_null())
        return found

    def notes(self, cells: Cells) -> Mask:
        """The last rows, if they hold no numbers. A label among empty cells is a note only below an empty row."""
        last = cells[-20:]
        all_rows = last.rows()
        data = [row for row in all_rows if self.count(row, _is_value) or any(map(is_number, row))]
        rows = takewhile(lambda row: row not in data, all_rows[::-1])
        is_apart = np.diff(last.lines, prepend=last.lines[:1])[::-1] > 1
        count = 0
        for seen, row in enumerate(rows if self.numeric and self.right - self.left > 1 else (), 1):
            is_note = self.is_words(row) or len(row) < self.right
            if not any(map(is_name, row)) or (not is_note and sum(map(bool, row)) > 1):
                break
            if self.is_words(row) and self.is_record(row, data) and not is_apart[seen - 1]:
                break
            count = seen if is_apart[seen - 1] or (is_note and count == seen - 1) else count
        return np.arange(len(cells))[::-1] < count

    def rectangle(self, cells: Cells, origin: Origin) -> Cells:
        """The table's own columns. A row with too few or too many cells is refused, as its values may have shifted."""
        columns = [*cells.columns, *[pa.nulls(len(cells), pa.string())] * (self.right - len(cells.columns))]
        wrong = Cells([*columns[: self.left], *columns[self.right :]], cells.lines).any_filled()
        if (last := columns[self.right - 1]).null_count:  # only labels at the end may be left off, after a value
            wrong |= mask(last.is_null()) & ~filled(columns[max(self.numeric, default=self.right - 1)])
        if wrong.any():
            row, model = cells.where(wrong)[:1].rows()[0], "the header" if self.names else "the other rows"
            expected = "an empty first cell" if any(row[: self.left]) else counted(self.right, "cell")
            advice = (
                "mark a missing value with NaN" if len(row) < self.right else "quote a cell that holds the separator"
            )
            cause = f"expected {expected} as in {model}, found {len(row)}: {excerpt(row)}"
            raise origin.error(cause, cells.lines[wrong.argmax()], advice)
        kept = [column.fill_null("") if column.null_count else column for column in columns[self.left : self.right]]
        return Cells(kept, cells.lines, None if cells.stored is None else cells.stored[:, self.left : self.right])


def _is_value(cell: str) -> bool:
    """A number, also one that is mistyped or has a unit."""
    return bool(is_meant_as_number(cell)) or (any(map(str.isdigit, cell)) and not is_name(cell))


def are_units(cells: Sequence[str]) -> bool:
    """Whether at least half of the cells are units."""
    return 0 < len(cells) <= 2 * sum(1 for cell in cells if _is_unit(cell))
