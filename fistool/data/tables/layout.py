"""Finding the table among the cells. A row of the table's width, with numbers where the table has numbers, is data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.columns import bare_name
from fistool.data.tables.cells import Cells, Origin, Row, filled
from fistool.data.tables.notation import (
    ERROR,
    NUMBER,
    UNIT,
    Mask,
    holds_numbers,
    is_meant_as_number,
    is_name,
    is_number,
    mask,
    matching,
)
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

    def count(self, row: Row, test: Callable[[str], object]) -> int:
        """How many cells pass a test where the table has numbers."""
        return sum(1 for at in self.numeric if at < len(row) and test(row[at]))

    def is_words(self, row: Row) -> bool:
        """Whether a row has words where the table has numbers, and no number there."""
        return self.count(row, is_name) > 0 == self.count(row, _is_value)

    def is_record(self, row: Row, others: Sequence[Row]) -> bool:
        """Whether a row with no number may yet be data, as `absent,none,well` is among `others` that have labels."""
        words = [row[at] for at in self.numeric if at < len(row) and is_name(row[at])]
        labels = [at for at in range(self.left, self.right) if at not in self.numeric]
        if len(row) < self.right or not labels or _are_units(words):
            return False
        is_shared = any(row[at] and other[at : at + 1] == [row[at]] for at in labels for other in others)
        return is_shared or (all(row[self.left : self.right]) and len(set(words)) < 2)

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
        data = [row for row in last.rows() if self.count(row, _is_value) or any(map(is_number, row))]
        rows = takewhile(lambda row: row not in data, last.rows()[::-1])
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
        kept = [column.fill_null("") for column in columns[self.left : self.right]]
        return Cells(kept, cells.lines, None if cells.stored is None else cells.stored[:, self.left : self.right])


def _is_value(cell: str) -> bool:
    """A number, also one that is mistyped or has a unit."""
    return bool(is_meant_as_number(cell)) or (any(map(str.isdigit, cell)) and not is_name(cell))


def _are_units(cells: Sequence[str]) -> bool:
    return 0 < len(cells) <= 2 * sum(1 for cell in cells if _is_unit(cell))


def _as_header(row: Row, spaced: bool) -> Row:
    """A row without the comment sign that NumPy and MATLAB users put before a header."""
    if spaced:  # a unit belongs to the name before it
        return re.split(r"\t(?![(\[][^\t(\[]*[)\]](?:\t|$))", "\t".join(row[row[0] in ("#", "%") :]))
    return [re.sub(r"^[#%] (?!of )", "", row[0]), *row[1:]]


def _counts(cells: Sequence[str], firsts: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells count up from one of these numbers."""
    first = int(cells[0]) if len(cells) > 1 and re.fullmatch("[0-9]{1,4}", cells[0]) else -1
    return first in firsts and all(cell == str(first + at) for at, cell in enumerate(cells))


def _named(row: Row, expected: Sequence[str]) -> int:
    """How many of the expected names a row has."""
    spellings = {spelling.casefold() for cell in row if cell for spelling in (cell, bare_name(cell))}
    return sum(name.casefold() in spellings for name in expected)


def _pick_header(words: dict[int, Row], lines: list[int], width: int, expected: Sequence[str]) -> int | None:
    """The best of the rows of words above the data: not a title, a row of groups or of units, or mistyped data."""

    def merit(at: int) -> tuple[int, bool, bool, int]:
        cells = [cell for cell in words[at] if cell]
        above = words.get(at - 1, []) if lines[at - 1] == lines[at] - 1 else []
        names, names_above = (len(set(filter(is_name, row))) for row in (cells, above))
        return (
            _named(cells, expected),
            not (above and (_are_units(cells) or names < width == names_above)),
            len(cells) >= width,
            at,
        )

    return max(words, key=merit, default=None)


def _in_doubt(row: Row, line: int, origin: Origin, other: str) -> Exception:
    advice = f"give {{header:{line}}} if they are names, and else {{header:0}}"
    return origin.error(f"{excerpt(row)} may be names{other}", line, advice)


def _may_be_names(rows: list[Row]) -> bool:
    """Whether the first row, and no other, numbers the columns or holds years in a run."""
    years = [_counts(list(filter(is_meant_as_number, row)), range(1900, 2100)) for row in rows]
    fractions = all(sum("." in cell and not cell.endswith(".0") for cell in row) >= len(row) - 1 for row in rows[1:])
    numbered = len(rows[0]) > 2 and len(rows) > 3 and _counts(rows[0], [0]) and fractions
    return numbered or (len(rows) > 1 and years[0] and not any(years[1:]))


def find_layout(cells: Cells, origin: Origin, header: int | None, expected: Sequence[str]) -> Layout:
    """The layout, from a file's first block. `header` is a line, 0 for none; `expected` names mark the header."""
    lines, spaced = cells.lines.tolist(), origin.separator == " "
    if header and header not in lines:
        raise origin.error("expected the header, found no such row, or an empty one", header, "check {header}")
    skipped = lines.index(header) + 1 if header else 0
    is_comment = matching(cells.columns[0], "[#%].*") & ~matching(cells.columns[0], ERROR)
    preamble = max(skipped, min(10_000, int(is_comment.argmin())))
    sample = cells[: preamble + min(200, max(20, 20_000 // len(cells.columns)))]
    rows = sample.rows()
    for line, row in zip(lines, rows, strict=False):
        if re.fullmatch(r"1\.0+e[-+][0-9]+ *\*", "".join(row)):  # as MATLAB's command window shows a matrix
            cause = f"{excerpt(' '.join(row))} scales the numbers below it, which have lost digits"
            raise origin.error(cause, line, "save the matrix with writematrix or save, and give that file")

    # Most rows that hold a number show the table's width, and where it has numbers.
    body = [at for at in range(skipped, len(rows)) if any(map(is_meant_as_number, rows[at]))]
    body = [at for at in body if not is_comment[at]] or body
    width = Counter(len(rows[at]) for at in reversed(body or range(len(rows)))).most_common(1)[0][0]
    body = [at for at in body if len(rows[at]) == width]
    columns = list(zip(*(rows[at] for at in body), strict=True))
    layout = Layout(0, width, [at for at, column in enumerate(columns) if holds_numbers(pa.array(column))])
    used = [at for at, column in enumerate(cells.columns) if filled(column).any()]

    # The data have surely begun at the first row that has as many numbers as most, and no word among them.
    numbers = {at: layout.count(rows[at], is_meant_as_number) for at in body}
    usual = Counter(numbers.values()).most_common(1)[0][0] if body else 0
    full = [at for at in body if numbers[at] >= usual and not layout.count(rows[at], is_name)]
    sure = next(iter(full or body), len(rows))
    above = [[name.replace("\t", " ") for name in _as_header(row, spaced)] for row in rows[: max(sure, 1)]]
    if columns and _counts(columns[0]):  # R writes no name above its row numbers
        above = [["", *row] if len(row) == width - 1 > 1 else row for row in above]
    data = [rows[at] for at in body]
    if header is not None:
        chosen = skipped - 1 if header else None
    elif not layout.numeric:
        chosen = max(range(len(above)), key=lambda at: sum(map(bool, above[at])))
    elif not rows[0][0] and _counts(rows[0][1:]) and _counts([row[0] for row in rows[1:]]):  # as pandas writes
        chosen = 0
    else:
        words: dict[int, Row] = {}
        for at, row in enumerate(above[:sure]):
            # One word among numbers may be a typing mistake; two are names, beside such names as 2020 and 2021.
            names = {row[column] for column in layout.numeric if column < len(row) and is_name(row[column])}
            fits = len(row) == width and "=" not in row if spaced else width == 1 or any(row[1:])
            is_below_names = any(all(each[1:]) and len(each) == width for each in words.values())
            if is_below_names and not _named(row, expected) and layout.is_record(row, data):
                break
            if fits and len(names) > bool(layout.count(row, is_number)):
                words[at] = row
        chosen = _pick_header(words, lines, sum(at < width for at in used), expected)
        if chosen is None and sure <= 1 and _may_be_names(rows):
            raise _in_doubt(rows[0], lines[0], origin, " or data")

    start, is_comment = 0 if chosen is None else chosen + 1, layout.comments(sample)
    while start < sure and layout.numeric:
        row = rows[start]
        if not is_comment[start] and (chosen is not None or header == 0) and layout.is_record(row, data):
            break
        if not (is_comment[start] or layout.is_words(row)):
            has_words = layout.count(row, is_name) if len(row) == width else any(map(is_name, row))
            if chosen is not None or not has_words:
                break
            if header is None and len(row) == width and all(row) and lines[start] + sure - start == lines[sure]:
                raise _in_doubt(row, lines[start], origin, ", a title or mistyped numbers")
            if layout.count(row, is_meant_as_number) > layout.count(row, is_name):
                break
        start += 1
    own = None if chosen is None else above[chosen]
    used = [at for at in used if at < len(own or range(width))] or [0]
    if not origin.is_text or own is None:  # a title may stand outside the table's columns
        used = [at for at in used if filled(cells.columns[at][start:]).any() or (own and own[at])] or used
    left, right = used[0], 1 + max([used[-1], *(at for at, name in enumerate(own or ()) if name)])
    return Layout(left, right, [at for at in layout.numeric if at < right], own and own[left:right], start, chosen)
