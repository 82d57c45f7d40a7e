"""Finding the header, and the start of the data, among a file's first rows.

A row of the table's width, with numbers where the table has numbers, is data. Above such rows there may be comments,
titles, a header and units. A row that could be either data or one of those is refused, so that none is lost.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa

from fistool.data.columns import bare_name
from fistool.data.tables.cells import Cells, Origin, Row
from fistool.data.tables.layout import Layout, are_units
from fistool.data.tables.notation import (
    ERROR,
    NO_CLASS,
    Typed,
    filled,
    is_meant_as_number,
    is_name,
    is_number,
    matching,
    plain_floats,
)
from fistool.errors import excerpt

_YEARS = range(1900, 2100)
_MOST_COMMENTS = 10_000
#: The layout is judged by this many rows below the comments, or by fewer if they would have more cells than this.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 200, 20, 20_000


def _as_header(row: Row, is_spaced: bool) -> Row:
    """A row without the comment sign that NumPy and MATLAB users put before a header."""
    if is_spaced:  # a unit belongs to the name before it
        row = re.split(r"\t(?![(\[][^\t(\[]*[)\]](?:\t|$))", "\t".join(row[row[0] in ("#", "%") :]))
    else:
        row = [re.sub(r"^[#%] (?!of )", "", row[0]), *row[1:]]
    return [name.replace("\t", " ") for name in row]


def _counts(cells: Sequence[str], firsts: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells count up from one of these numbers."""
    first = int(cells[0]) if len(cells) > 1 and re.fullmatch("[0-9]{1,4}", cells[0]) else -1
    return first in firsts and all(cell == str(first + at) for at, cell in enumerate(cells))


def _is_series(cells: Sequence[str]) -> bool:
    """Whether numbers may name columns, as years in a run do, or three or more that rise in equal steps."""
    if not all(re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", cell) for cell in cells):
        return False
    steps = {round(float(second) - float(first), 9) for first, second in pairwise(cells)}
    return _counts(cells, _YEARS) or (len(cells) > 2 and len(steps) == 1 and min(steps) > 0)


def _fits(number: str, others: Sequence[str]) -> bool:
    """Whether a number may be one more value of a column, and not its name.

    A name is a word such as `true` above digits, or a hundred times as large as any value, as a year often is.
    """
    if number.isalpha():
        return any(map(str.isalpha, filter(is_number, others)))
    values = plain_floats(pa.array([each.replace(",", ".") for each in (number, *filter(is_number, others))]))
    return values is None or not 0 < 100 * abs(values[1:]).max(initial=0) < values[0]


def _is_like_numbers(cell: str, others: Sequence[str]) -> bool:
    """Whether a cell may be a gap or a mistyped value in a column of numbers.

    Na and None are names here, though they are missing values below. So are 1/T, 28d and 10%, above plain numbers.
    """
    if _form(cell) in map(_form, others) or re.fullmatch(f"(?i){NO_CLASS}", cell):
        return True
    return not is_name(cell) and not any(letter.isalpha() or letter == "%" for letter in cell)


def _named(row: Row, expected: Sequence[str]) -> int:
    """How many of the expected names a row has."""
    spellings = {spelling.casefold() for cell in row if cell for spelling in (cell, bare_name(cell))}
    return sum(name.casefold() in spellings for name in expected)


def _form(cell: str) -> str:
    """The same for labels that differ only in their digits, as two dates or P1 and P2 do."""
    return re.sub("[0-9]+(?:[.,][0-9]+)*", "0", cell)


class _FirstRows:
    """A file's first rows. Rows are named by their positions among these."""

    def __init__(self, cells: Cells, origin: Origin, skipped: int) -> None:
        """The first `skipped` rows are known not to be data."""
        self.origin, self.lines = origin, cells.lines
        first = cells.columns[0][: skipped + _MOST_COMMENTS + _MOST_ROWS]
        is_comment = matching(first, "[#%].*")
        is_comment[is_comment] = ~matching(first.filter(is_comment), ERROR) if is_comment.any() else False
        count = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // len(cells.columns)))
        self.cells = cells[: max(skipped, min(_MOST_COMMENTS, int(is_comment.argmin()))) + count]
        self.rows = rows = self.cells.rows()

        # Most rows that hold a number show the table's width, and where it has numbers.
        body = [at for at in range(skipped, len(rows)) if any(map(is_meant_as_number, rows[at]))]
        body = [at for at in body if not is_comment[at]] or body
        self.width = Counter(len(rows[at]) for at in reversed(body or range(len(rows)))).most_common(1)[0][0]
        body = [at for at in body if len(rows[at]) == self.width]
        self.data = [rows[at] for at in body]
        columns = list(zip(*self.data, strict=True))
        numeric = [at for at, column in enumerate(columns) if Typed(pa.array(column, pa.string())).holds_numbers()]
        self.layout = layout = Layout(0, self.width, numeric)

        numbers = {at: layout.count(rows[at], is_meant_as_number) for at in body}
        usual = Counter(numbers.values()).most_common(1)[0][0] if body else 0
        full = (at for at in body if numbers[at] >= usual and not layout.count(rows[at], is_name))
        #: The data have surely begun here, at the first row with as many numbers as most and no word among them.
        self.sure = next(full, body[0] if body else len(rows))
        #: The rows that may be the header, as it would read.
        self.above = [_as_header(row, origin.separator == " ") for row in rows[: max(self.sure, 1)]]
        if columns and _counts(columns[0]):  # R writes no name above its row numbers
            self.above = [["", *row] if len(row) == self.width - 1 > 1 else row for row in self.above]

    def refuse_scaled_matrix(self) -> None:
        """MATLAB's command window shows a matrix with few digits, below a common factor."""
        for line, row in zip(self.lines, self.rows, strict=False):
            if re.fullmatch(r"1\.0+e[-+][0-9]+ *\*", "".join(row)):
                cause = f"{excerpt(' '.join(row))} scales the numbers below it, which have lost digits"
                raise self.origin.error(cause, line, "save the matrix with writematrix or save, and give that file")

    def _doubt(self, at: int, alternative: str) -> Exception:
        advice = f"give {{header:{self.lines[at]}}} if they are names, and else {{header:0}}"
        return self.origin.error(f"{excerpt(self.rows[at])} may be names{alternative}", self.lines[at], advice)

    def find_header(self, expected: Sequence[str], filled_columns: int) -> int | None:
        rows = self.rows
        if not self.layout.numeric:
            found: int | None = max(range(len(self.above)), key=lambda at: sum(map(bool, self.above[at])))
        elif not rows[0][0] and _counts(rows[0][1:]) and _counts([row[0] for row in rows[1:]]):  # as pandas writes
            return 0
        else:
            found = self._best(self._rows_of_words(expected), expected, filled_columns)
        if found is None and self.sure <= 1 and self._starts_with_numbered_columns():
            raise self._doubt(0, " or data")
        if found is not None and not _named(self.above[found], expected) and self._is_like_data(found):
            raise self._doubt(found, " or data")
        return found

    def _rows_of_words(self, expected: Sequence[str]) -> dict[int, Row]:
        """The rows above the data that have words where the table has numbers."""
        layout, words = self.layout, dict[int, Row]()
        for at, row in enumerate(self.above[: self.sure]):
            is_below_names = any(all(each[1:]) and len(each) == self.width for each in words.values())
            is_mistyped = layout.count(row, is_meant_as_number) and self._is_like_data(at)
            if is_below_names and not _named(row, expected) and (is_mistyped or layout.is_record(row, self.data)):
                break
            if self.origin.separator == " ":
                fits = len(row) == self.width and "=" not in row
            else:
                fits = self.width == 1 or any(row[1:])
            # One word among numbers may be a typing mistake; two may be names, beside such names as 2020 and 2021.
            names = {row[column] for column in layout.numeric if column < len(row) and is_name(row[column])}
            if fits and len(names) > bool(layout.count(row, is_number)):
                words[at] = row
        return words

    def _best(self, words: dict[int, Row], expected: Sequence[str], width: int) -> int | None:
        """The header among these rows, and not a title, a row of groups or one of units."""

        def merit(at: int) -> tuple[int, bool, bool, int]:
            cells = [cell for cell in words[at] if cell]
            above = words.get(at - 1, []) if self.lines[at - 1] == self.lines[at] - 1 else []
            names, names_above = (len(set(filter(is_name, row))) for row in (cells, above))
            is_subordinate = bool(above) and (are_units(cells) or names < width == names_above)
            return _named(cells, expected), not is_subordinate, len(cells) >= width, at

        return max(words, key=merit, default=None)

    def _starts_with_numbered_columns(self) -> bool:
        """Whether the first row, and no other, counts from 0 above fractions or holds years in equal steps."""
        first, *others = self.rows

        def has_years(row: Row) -> bool:
            numbers = list(filter(is_meant_as_number, row))
            return _is_series(numbers) and all(float(number) in _YEARS for number in numbers)

        def has_fractions(row: Row) -> bool:
            return sum("." in cell and not cell.endswith(".0") for cell in row) >= len(row) - 1

        if len(first) > 2 and len(others) > 2 and _counts(first, [0]) and all(map(has_fractions, others)):
            return True
        return bool(others) and has_years(first) and not any(map(has_years, others))

    def _is_like_data(self, at: int) -> bool:
        """Whether a row that would be the header has a number that fits its column, or is half like the rows below."""
        row, numeric = self.rows[at][: self.width], self.layout.numeric
        if row != self.above[at][: self.width]:  # it is marked as no data, by a comment sign or by its length
            return False
        rows = [other for other in (self.data if numeric else self.rows[at + 1 :]) if other is not self.rows[at]]
        cells = {column: cell for column, cell in enumerate(row) if cell}
        below = {column: [other[column] for other in rows if column < len(other)] for column in cells}

        numbers = {column: cell for column, cell in cells.items() if column in numeric and is_number(cell)}
        # Marks such as 3, 4 and 5 rise in equal steps by chance, and then they stand below as well.
        is_series = _is_series(list(numbers.values())) and any(numbers[each] not in below[each] for each in numbers)
        if not is_series and any(_fits(numbers[each], below[each]) for each in numbers):
            return True
        names, alike = list[str](), 0
        for column in (cells.keys() & numeric) - numbers.keys():
            if _is_like_numbers(cells[column], below[column]):
                alike += 1
            else:
                names.append(cells[column])
        # Beside the name A2 above numbers, A1 is a name too, even above labels such as A11.
        forms_of_names = set(map(_form, names)) - set(names)
        for column in cells.keys() - numeric:
            if _form(cells[column]) in set(map(_form, below[column])) - forms_of_names:
                alike += 1
            elif not numeric:  # above labels, a word may as well be one more label
                names.append(cells[column])
        is_one_word = len(set(names)) == 1 < len(names) and not are_units(names)  # as in ERR,ERR
        return is_one_word or alike >= max(1, len(set(names)))

    def find_start(self, header: int | None, has_no_header: bool) -> int:
        """The first row of data. `has_no_header` says that the user has ruled a header out."""
        layout, start = self.layout, 0 if header is None else header + 1
        if start >= self.sure or not layout.numeric:
            return start
        is_comment = layout.comments(self.cells)
        for at, row in enumerate(self.rows[start : self.sure], start):
            if is_comment[at]:
                continue
            if (header is not None or has_no_header) and layout.is_record(row, self.data):
                return at
            if layout.is_words(row):  # names, units or a title, unless a user who was asked has called it data
                if has_no_header and len(row) == self.width and all(row) and self._is_like_data(at):
                    return at
            elif header is not None or not self._is_title(at, has_no_header):
                return at
        return self.sure

    def _is_title(self, at: int, has_no_header: bool) -> bool:
        """Whether a row such as `Run 5`, above data without a header, is a title and not mistyped data."""
        row, layout, lines = self.rows[at], self.layout, self.lines
        if not (layout.count(row, is_name) if len(row) == self.width else any(map(is_name, row))):
            return False
        step = lines[self.sure + 1] - lines[self.sure] if self.sure + 1 < len(lines) else 1
        is_adjacent = lines[self.sure] - lines[at] <= step * (self.sure - at)
        if is_adjacent and len(row) == self.width and (row[-1] or layout.shares_label(row, self.data)):
            if not has_no_header:
                raise self._doubt(at, ", a title or mistyped numbers")
            if layout.labels or self.origin.separator != " ":  # only spaces cut a title into cells
                return False
        return layout.count(row, is_meant_as_number) <= layout.count(row, is_name)


def find_layout(cells: Cells, origin: Origin, header_line: int | None, expected: Sequence[str]) -> Layout:
    """The layout, from a file's first block. `header_line` is 0 for none, and `expected` names mark the header."""
    header = None
    if header_line:
        if header_line not in cells.lines:
            cause = "expected the header, found no such row, or an empty one"
            raise origin.error(cause, header_line, "check {header}")
        header = int(cells.lines.searchsorted(header_line))
    first = _FirstRows(cells, origin, 0 if header is None else header + 1)
    first.refuse_scaled_matrix()
    used = [at for at, column in enumerate(cells.columns) if filled(column).any()]
    if header_line is None:
        header = first.find_header(expected, sum(at < first.width for at in used))
    start = first.find_start(header, has_no_header=header_line == 0)

    names = None if header is None else first.above[header]
    used = [at for at in used if at < len(names or range(first.width))] or [0]
    if not origin.is_text or names is None:  # a title may stand outside the table's columns
        used = [at for at in used if filled(cells.columns[at][start:]).any() or (names and names[at])] or used
    left, right = used[0], 1 + max([used[-1], *(at for at, name in enumerate(names or ()) if name)])
    numeric = [at for at in first.layout.numeric if at < right]
    return Layout(left, right, numeric, names and names[left:right], start, header)
