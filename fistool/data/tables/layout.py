"""Which of a file's rows are data: finding the header, and leaving out titles, comments, notes and totals."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.columns import bare_name
from fistool.data.tables.cells import (
    ERROR,
    NO_CLASS,
    NUMBER,
    UNIT,
    Cells,
    Mask,
    Notation,
    Origin,
    Row,
    TextColumn,
    filled,
    is_meant_as_number,
    is_name,
    is_number,
    mask,
    matching,
    plain_floats,
)
from fistool.errors import counted, excerpt
from fistool.model import Array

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
        return self.count(row, is_name) > 0 and self.count(row, _is_value) == 0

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
            if 0 not in self.numeric:
                for at in self.numeric:
                    is_data |= matching(cells.columns[at], NUMBER)
            found &= ~is_data | mask(cells.columns[last].is_null())
        return found

    def notes(self, cells: Cells) -> Mask:
        """The last rows, if they hold no numbers. A label among empty cells is a note only below an empty row."""
        if not self.numeric or self.right - self.left < 2:
            return np.zeros(len(cells), dtype=bool)
        last = cells[-20:]
        all_rows = last.rows()
        data = [row for row in all_rows if self.count(row, _is_value) or any(map(is_number, row))]
        rows = takewhile(lambda row: row not in data, all_rows[::-1])
        is_apart = np.diff(last.lines, prepend=last.lines[:1])[::-1] > 1
        count = 0
        for seen, row in enumerate(rows, 1):
            is_note = self.is_words(row) or len(row) < self.right
            if not any(map(is_name, row)) or (not is_note and sum(map(bool, row)) > 1):
                break
            if self.is_words(row) and self.is_record(row, data) and not is_apart[seen - 1]:
                break
            if is_apart[seen - 1] or (is_note and count == seen - 1):
                count = seen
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
    """Whether a cell is a number, even one that is mistyped or has a unit."""
    return bool(is_meant_as_number(cell)) or (any(map(str.isdigit, cell)) and not is_name(cell))


def are_units(cells: Sequence[str]) -> bool:
    """Whether at least half of the cells are units."""
    return 0 < len(cells) <= 2 * sum(1 for cell in cells if _is_unit(cell))


# Finding the header, and the start of the data, among a file's first rows.
#
# A row of the table's width, with numbers where the table has numbers, is data. Above such rows there may be comments,
# titles, a header and units. A row that could be either data or one of those is refused, so that none is lost.


_YEARS = range(1900, 2100)
_MOST_COMMENTS = 10_000
#: The layout is judged by this many rows below the comments, or by fewer if they would have more cells than this.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 200, 20, 20_000


def _as_header(row: Row, is_spaced: bool) -> Row:
    """A row without the comment sign that NumPy and MATLAB users put before a header."""
    if is_spaced:  # a unit belongs to the name before it
        words = row[1:] if row[0] in ("#", "%") else row
        row = re.split(r"\t(?![(\[][^\t(\[]*[)\]](?:\t|$))", "\t".join(words))
    else:
        row = [re.sub(r"^[#%] (?!of )", "", row[0]), *row[1:]]
    return [name.replace("\t", " ") for name in row]


def _counts_up(cells: Sequence[str], firsts: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells count up from one of these numbers."""
    first = int(cells[0]) if len(cells) > 1 and re.fullmatch("[0-9]{1,4}", cells[0]) else -1
    return first in firsts and all(cell == str(first + at) for at, cell in enumerate(cells))


def _is_series(cells: Sequence[str]) -> bool:
    """Whether numbers may be the names of columns: years in a run, or three or more that rise in equal steps."""
    if not all(re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", cell) for cell in cells):
        return False
    steps = {round(float(second) - float(first), 9) for first, second in pairwise(cells)}
    return _counts_up(cells, _YEARS) or (len(cells) > 2 and len(steps) == 1 and min(steps) > 0)


def _fits_column(number: str, others: Sequence[str]) -> bool:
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
    if _digit_pattern(cell) in map(_digit_pattern, others) or re.fullmatch(f"(?i){NO_CLASS}", cell):
        return True
    return not is_name(cell) and not any(letter.isalpha() or letter == "%" for letter in cell)


def _count_expected(row: Row, expected: Sequence[str]) -> int:
    """How many of the expected names a row has."""
    spellings = {spelling.casefold() for cell in row if cell for spelling in (cell, bare_name(cell))}
    return sum(name.casefold() in spellings for name in expected)


def _digit_pattern(cell: str) -> str:
    """The cell with 0 for each number in it, so that two dates, or P1 and P2, have the same pattern."""
    return re.sub("[0-9]+(?:[.,][0-9]+)*", "0", cell)


class _HeaderSearch:
    """Tells the header and the titles from the data among a file's first rows, which it refers to by position."""

    def __init__(self, cells: Cells, origin: Origin, skipped: int) -> None:
        """The first `skipped` rows are known not to be data."""
        self.origin, self.lines = origin, cells.lines
        first = cells.columns[0][: skipped + _MOST_COMMENTS + _MOST_ROWS]
        is_comment = matching(first, "[#%].*")
        if is_comment.any():
            is_comment[is_comment] = ~matching(first.filter(is_comment), ERROR)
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
        numeric = [at for at, column in enumerate(columns) if TextColumn(pa.array(column, pa.string())).holds_numbers()]
        self.layout = layout = Layout(0, self.width, numeric)

        numbers = {at: layout.count(rows[at], is_meant_as_number) for at in body}
        usual = Counter(numbers.values()).most_common(1)[0][0] if body else 0
        full = (at for at in body if numbers[at] >= usual and not layout.count(rows[at], is_name))
        #: The first row that is surely data: it has as many numbers as most rows, and no word among them.
        self.first_data_row = next(full, body[0] if body else len(rows))
        #: The rows above it, as they would read if they were the header.
        self.candidates = [_as_header(row, origin.separator == " ") for row in rows[: max(self.first_data_row, 1)]]
        if columns and _counts_up(columns[0]):  # R writes no name above its row numbers
            self.candidates = [["", *row] if 1 < len(row) == self.width - 1 else row for row in self.candidates]

    def refuse_scaled_matrix(self) -> None:
        """MATLAB's command window shows a matrix with few digits, below a common factor."""
        for line, row in zip(self.lines, self.rows, strict=False):
            if re.fullmatch(r"1\.0+e[-+][0-9]+ *\*", "".join(row)):
                cause = f"{excerpt(' '.join(row))} scales the numbers below it, which have lost digits"
                raise self.origin.error(cause, line, "save the matrix with writematrix or save, and give that file")

    def _ambiguity(self, at: int, alternative: str) -> Exception:
        advice = f"give {{header:{self.lines[at]}}} if they are names, and else {{header:0}}"
        return self.origin.error(f"{excerpt(self.rows[at])} may be names{alternative}", self.lines[at], advice)

    def find_header(self, expected: Sequence[str], filled_columns: int) -> int | None:
        rows = self.rows
        if not self.layout.numeric:
            found: int | None = max(range(len(self.candidates)), key=lambda at: sum(map(bool, self.candidates[at])))
        elif (
            not rows[0][0] and _counts_up(rows[0][1:]) and _counts_up([row[0] for row in rows[1:]])
        ):  # as pandas writes
            return 0
        else:
            found = self._best(self._rows_of_words(expected), expected, filled_columns)
        if found is None and self.first_data_row <= 1 and self._starts_with_numbered_columns():
            raise self._ambiguity(0, " or data")
        if found is not None and not _count_expected(self.candidates[found], expected) and self._is_like_data(found):
            raise self._ambiguity(found, " or data")
        return found

    def _rows_of_words(self, expected: Sequence[str]) -> dict[int, Row]:
        """The rows above the data that have words where the table has numbers."""
        layout, words = self.layout, dict[int, Row]()
        for at, row in enumerate(self.candidates[: self.first_data_row]):
            is_below_names = any(all(each[1:]) and len(each) == self.width for each in words.values())
            is_mistyped = layout.count(row, is_meant_as_number) and self._is_like_data(at)
            if (
                is_below_names
                and not _count_expected(row, expected)
                and (is_mistyped or layout.is_record(row, self.data))
            ):
                break
            if self.origin.separator == " ":
                fits = len(row) == self.width and "=" not in row
            else:
                fits = self.width == 1 or any(row[1:])
            # One word among numbers may be a typing mistake; two may be names, beside such names as 2020 and 2021.
            names = {row[column] for column in layout.numeric if column < len(row) and is_name(row[column])}
            if fits and len(names) >= (2 if layout.count(row, is_number) else 1):
                words[at] = row
        return words

    def _best(self, words: dict[int, Row], expected: Sequence[str], width: int) -> int | None:
        """Which of these rows is the header, rather than a title, a row of group names or a row of units."""

        def rank(at: int) -> tuple[int, bool, bool, int]:
            cells = [cell for cell in words[at] if cell]
            above = words.get(at - 1, []) if self.lines[at - 1] == self.lines[at] - 1 else []
            names, names_above = (len(set(filter(is_name, row))) for row in (cells, above))
            is_subordinate = bool(above) and (are_units(cells) or (names < width and names_above == width))
            return _count_expected(cells, expected), not is_subordinate, len(cells) >= width, at

        return max(words, key=rank, default=None)

    def _starts_with_numbered_columns(self) -> bool:
        """Whether the first row, and no other, counts from 0 above fractions or holds years in equal steps."""
        first, *others = self.rows

        def has_years(row: Row) -> bool:
            numbers = list(filter(is_meant_as_number, row))
            return _is_series(numbers) and all(float(number) in _YEARS for number in numbers)

        def has_fractions(row: Row) -> bool:
            return sum("." in cell and not cell.endswith(".0") for cell in row) >= len(row) - 1

        if len(first) > 2 and len(others) > 2 and _counts_up(first, [0]) and all(map(has_fractions, others)):
            return True
        return bool(others) and has_years(first) and not any(map(has_years, others))

    def _is_like_data(self, at: int) -> bool:
        """Whether a row that would be the header has a number that fits its column, or is half like the rows below."""
        row, numeric = self.rows[at][: self.width], self.layout.numeric
        if row != self.candidates[at][: self.width]:  # it is marked as no data, by a comment sign or by its length
            return False
        rows = [other for other in (self.data if numeric else self.rows[at + 1 :]) if other is not self.rows[at]]
        cells = {column: cell for column, cell in enumerate(row) if cell}
        below = {column: [other[column] for other in rows if column < len(other)] for column in cells}

        numbers = {column: cell for column, cell in cells.items() if column in numeric and is_number(cell)}
        # Marks such as 3, 4 and 5 rise in equal steps by chance, and then they stand below as well.
        is_series = _is_series(list(numbers.values())) and any(numbers[each] not in below[each] for each in numbers)
        if not is_series and any(_fits_column(numbers[each], below[each]) for each in numbers):
            return True
        names, alike = list[str](), 0
        for column in (cells.keys() & numeric) - numbers.keys():
            if _is_like_numbers(cells[column], below[column]):
                alike += 1
            else:
                names.append(cells[column])
        # Beside the name A2 above numbers, A1 is a name too, even above labels such as A11.
        name_patterns = set(map(_digit_pattern, names)) - set(names)
        for column in cells.keys() - numeric:
            if _digit_pattern(cells[column]) in set(map(_digit_pattern, below[column])) - name_patterns:
                alike += 1
            elif not numeric:  # above labels, a word may as well be one more label
                names.append(cells[column])
        is_one_word = len(names) > 1 and len(set(names)) == 1 and not are_units(names)  # as in ERR,ERR
        return is_one_word or alike >= max(1, len(set(names)))

    def find_start(self, header: int | None, has_no_header: bool) -> int:
        """The first row of data. `has_no_header` says that the user has ruled a header out."""
        layout, start = self.layout, 0 if header is None else header + 1
        if start >= self.first_data_row or not layout.numeric:
            return start
        is_comment = layout.comments(self.cells)
        for at, row in enumerate(self.rows[start : self.first_data_row], start):
            if is_comment[at]:
                continue
            if (header is not None or has_no_header) and layout.is_record(row, self.data):
                return at
            if layout.is_words(row):  # names, units or a title, unless header=0 has said that it is data
                if has_no_header and len(row) == self.width and all(row) and self._is_like_data(at):
                    return at
            elif header is not None or not self._is_title(at, has_no_header):
                return at
        return self.first_data_row

    def _is_title(self, at: int, has_no_header: bool) -> bool:
        """Whether a row such as `Run 5`, above data without a header, is a title and not mistyped data."""
        row, layout, lines = self.rows[at], self.layout, self.lines
        if not (layout.count(row, is_name) if len(row) == self.width else any(map(is_name, row))):
            return False
        step = (
            lines[self.first_data_row + 1] - lines[self.first_data_row] if self.first_data_row + 1 < len(lines) else 1
        )
        is_adjacent = lines[self.first_data_row] - lines[at] <= step * (self.first_data_row - at)
        if is_adjacent and len(row) == self.width and (row[-1] or layout.shares_label(row, self.data)):
            if not has_no_header:
                raise self._ambiguity(at, ", a title or mistyped numbers")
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
    first = _HeaderSearch(cells, origin, 0 if header is None else header + 1)
    first.refuse_scaled_matrix()
    used = [at for at, column in enumerate(cells.columns) if filled(column).any()]
    if header_line is None:
        header = first.find_header(expected, sum(at < first.width for at in used))
    start = first.find_start(header, has_no_header=header_line == 0)

    names = None if header is None else first.candidates[header]
    used = [at for at in used if at < len(names or range(first.width))] or [0]
    if not origin.is_text or names is None:  # a title may stand outside the table's columns
        used = [at for at in used if filled(cells.columns[at][start:]).any() or (names and names[at])] or used
    left, right = used[0], 1 + max([used[-1], *(at for at, name in enumerate(names or ()) if name)])
    numeric = [at for at in first.layout.numeric if at < right]
    return Layout(left, right, numeric, names and names[left:right], start, header)


# Finding the rows that sum up others, which are the one exception to the rule that a row of numbers is data.
#
# Such a row closes the table or a group, is labelled as a total or a statistic, and has that very value. A label alone
# settles nothing, as Total, Average and Max are names too.


#: The word may stand among others, as in "May Total" and "Sum of tips".
_AMONG = r"(?:.*[ (])?(?:{})(?:[ :.)].*)?".format
_LABELS = {
    "sum": _AMONG(
        "(?:grand|sub|sous)?-?tota(?:ls?|le|al|ux)|(?:zwischen|gesamt)?(?:summe|ergebnis)|gesamt|sum|s[uo]mm?[ae]|razem"
        "|toplam|jumlah|yhteensä|celkem|összesen|итого?|всего|сумма|(?-i:Σ)|∑|[合小总総][计計]"
    ),
    "mean": _AMONG("mean|average|avg|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|ortalama|среднее|平均"),
    "deviation": _AMONG(r"sd|σ|std|st(?:d|andard)?\.? ?dev(?:iation|p)?|standardabweichung|[eé]cart.type"),
    "error": _AMONG(r"sem|st(?:d|andard)\.? ?err(?:or)?"),
    "variance": _AMONG("var(?:iance|p)?"),
    "count": _AMONG("count") + "|n[.:]?",
    # Alone, since "Max load" and "Mode 2" name cases.
    **{word: f"{word}(?:imum)?[.:]?" for word in ("min", "max", "range", "median", "mode")},
}
#: A total may cover this many groups, as a year's does its weeks, or else the whole table.
_MOST_GROUPS = 64
#: A label whose rows have had this many more wrong values than right ones is a name. Its other rows are not checked.
_MOST_MISMATCHES = 20


def _summary(rows: Array) -> Array:
    """(5, 1, columns): the count, sum, sum of squares, least and greatest of the values."""
    columns = np.ascontiguousarray(rows.T)
    known = ~np.isnan(columns)
    terms = np.where(known, columns, 0)
    sums = known.sum(axis=1), terms.sum(axis=1), np.einsum("ij,ij->i", terms, terms)
    ends = np.fmin.reduce(columns, 1, initial=np.inf), np.fmax.reduce(columns, 1, initial=-np.inf)
    return np.array([*sums, *ends])[:, None]


def _extended(spans: Array, rows: Array) -> Array:
    """The summaries, each with these rows added."""
    more = _summary(rows)
    return np.concatenate([spans[:3] + more[:3], np.minimum(spans[3:4], more[3:4]), np.maximum(spans[4:], more[4:])])


def _decimals(value: float, cell: str, notation: Notation) -> int:
    """How many decimals a number has. The cell shows its final zeros, and the value those that an exponent adds."""
    typed = re.split("[^0-9]", cell.partition(notation.decimal or ".")[2])[0]
    return max(len(typed), len(np.format_float_positional(value, 12).partition(".")[2]))


def _matching_spans(kind: str, own: Array, decimals: Array, spans: Array, group: Array) -> Mask:
    """Which spans of rows have `own` as this statistic, to these decimals. `group` is the latest group's rows."""
    count, total, squares, low, high = spans
    variances = [(squares - total**2 / count) / divisor for divisor in (count - 1, count)]
    exact = {"sum": [total], "mean": [total / count], "count": [count], "min": [low], "max": [high]}
    exact |= {"range": [high - low], "variance": variances, "deviation": list(np.sqrt(variances))}
    exact["error"] = list(np.sqrt(variances / count))
    if kind in ("median", "mode"):  # these need the rows themselves
        columns = [column[~np.isnan(column)].tolist() or [np.nan] for column in group.T]
        statistic = statistics.median if kind == "median" else statistics.mode
        exact[kind] = [np.array([statistic(column) for column in columns])]
    # A spreadsheet saves what it shows, so the rows too are rounded, and their errors add up in a sum.
    slack = 10.0**-decimals * {"sum": np.sqrt(count), "min": 0.5, "max": 0.5, "mode": 0.5}.get(kind, 1)
    # A small whole number is often that near by chance.
    by_size = np.maximum(abs(own) / 100, 0.5 if kind == "sum" else 0)
    slack = np.where(decimals, slack, np.minimum(slack, by_size)) + 1e-9 * abs(own)
    known = np.isfinite(own) & np.isfinite(total) & (count > 0)

    def equals(*kinds: str) -> Mask:
        return np.any([known & (abs(own - value) <= slack) for each in kinds for value in exact[each]], axis=0)

    hits, needed = equals(kind), known.sum(axis=1)
    agrees = hits.sum(axis=1) == needed
    if kind == "sum":  # a row of totals may give a mean or a ratio where a sum makes no sense
        agrees = (equals("sum", "mean", "count").sum(axis=1) == needed) | (2 * hits.sum(axis=1) > needed)
    return agrees & (hits & (own != 0)).any(axis=1)


class Totals:
    """Finds a table's rows of totals, a block at a time."""

    def __init__(self, numeric: list[int], notation: Notation) -> None:
        self._notations = dict.fromkeys(numeric, notation)
        #: (5, spans, columns): the `_summary` of the rows since the start, and since each of the latest totals.
        self._spans = _summary(np.empty((0, len(numeric))))
        #: The last block's rows that `_spans` lacks. They are summed up only if another block comes.
        self._pending = np.empty((0, len(numeric)))
        #: Labels that have proved to be names.
        self._names: set[str] = set()

    def _read(self, cells: Cells) -> tuple[Array, dict[int, str]]:
        """The numbers, each column in its own notation and infinite where unreadable; and the labelled rows."""
        values, labels = [], dict[int, str]()
        for at, column in enumerate(cells.columns):
            if at in self._notations:
                self._notations[at] = self._notations[at].inferred_from([cells.typed(at)])
                numbers, faults = cells.values(at, self._notations[at])
                values.append(np.where(faults, np.inf, numbers) if faults.any() else numbers)
            if at not in self._notations or faults.any():
                rows = np.flatnonzero(matching(column, "|".join(_LABELS.values())))
                alike = pc.replace_substring_regex(column.take(rows), "[0-9]+", "0")  # "Sum 1" is judged with "Sum 2"
                labels |= dict(zip(rows.tolist(), alike.to_pylist(), strict=True))
        return np.array(values).T, dict(sorted(labels.items()))

    def find(self, cells: Cells) -> Mask:
        """The rows of the next block that sum up others."""
        if not self._notations:
            return np.zeros(len(cells), dtype=bool)
        values, labels = self._read(cells)
        with np.errstate(all="ignore"):
            before = _extended(self._spans, self._pending)
            while True:  # the rows of a label that proves to be a name count toward the other totals, so try again
                found, names = self._match_totals(cells, values, labels, before)
                if not names:
                    return found
                self._names |= names

    def _match_totals(self, cells: Cells, values: Array, labels: dict[int, str], spans: Array) -> tuple[Mask, set[str]]:
        """The labelled rows that have the value of their statistic, and the labels among them that are names even so.

        Each row of a label votes on it. The label is a name unless most of its rows have the right value.
        """
        found, votes, group = np.zeros(len(cells), dtype=bool), Counter[str](), values[:0]
        # `spans` covers the rows before `summed`, and the open group of rows begins at `start`.
        summed, start, is_sure = 0, 0, spans.shape[1] > 1
        for row, label in labels.items():
            if label in self._names or votes[label] < -_MOST_MISMATCHES:
                continue
            spans, summed = _extended(spans, values[summed:row]), row
            group = values[start:row] if start < row else group
            kind = next((kind for kind, words in _LABELS.items() if re.fullmatch(f"(?i){words}", label)), "sum")
            own = zip(values[row], self._notations.items(), strict=True)
            decimals = np.array([_decimals(x, cells.columns[at][row].as_py(), how) for x, (at, how) in own])
            agrees = _matching_spans(kind, values[row], decimals, spans, group)
            # The rows of a class stand together, and equal rows are their own mean.
            agrees &= kind == "sum" or label not in (labels.get(row - 1), labels.get(row + 1))
            votes[label] += 1 if agrees.any() else -1
            if agrees.any():
                # One such row alone may be chance, over very few rows or with more data right below it.
                rows, closes = spans[0, agrees].max(), np.diff(cells.lines[row : row + 2]).tolist() != [1]
                if kind == "sum":
                    is_sure |= start > 0 or rows > (1 if closes else 2)
                else:
                    is_sure |= start > 0 or (rows > 2 and closes)
                found[row], summed, start = True, row + 1, row + 1
                spans = np.hstack([spans[:, :1], spans[:, 1:][:, -_MOST_GROUPS:], _summary(values[:0])])
        self._spans, self._pending = spans, values[summed:]
        return found, {labels[row] for row in np.flatnonzero(found).tolist() if votes[labels[row]] <= 0 or not is_sure}
