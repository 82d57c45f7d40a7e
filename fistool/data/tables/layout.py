"""Where the table stands among a file's cells, and which of the later rows belong to it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.tables.cells import Cells, Origin, Row
from fistool.data.tables.notation import (
    ERROR,
    NUMBER,
    UNIT,
    Mask,
    Notation,
    filled,
    is_meant_as_number,
    is_name,
    is_number,
    mask,
    matching,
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
#: A label that is this many votes behind is a name, and its other rows are not looked at.
_LOST_VOTES = 20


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
    """How many were typed. Only the cell shows final zeros, and only the value what an exponent or a workbook holds."""
    typed = re.split("[^0-9]", cell.partition(notation.decimal or ".")[2])[0]
    return max(len(typed), len(np.format_float_positional(value, 12).partition(".")[2]))


def _agreeing(kind: str, own: Array, decimals: Array, spans: Array, group: Array) -> Mask:
    """Which spans of rows have `own` as this statistic, to these decimals. `group` is the latest group's rows."""
    count, total, squares, low, high = spans
    variances = [(squares - total**2 / count) / divisor for divisor in (count - 1, count)]
    exact = {"sum": [total], "mean": [total / count], "count": [count], "min": [low], "max": [high]}
    exact |= {"range": [high - low], "variance": variances, "deviation": list(np.sqrt(variances))}
    exact["error"] = list(np.sqrt(variances / count))
    if kind in ("median", "mode"):  # these need the rows themselves
        columns = [column[~np.isnan(column)].tolist() or [np.nan] for column in group.T]
        exact[kind] = [
            np.array([np.median(c) if kind == "median" else Counter(c).most_common(1)[0][0] for c in columns])
        ]
    # A spreadsheet saves what it shows, so the rows too are rounded, and their errors add up in a sum.
    slack = 10.0**-decimals * (np.sqrt(count) if kind == "sum" else 0.5 if kind in ("min", "max", "mode") else 1)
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
    """Follows a table block by block."""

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
                self._notations[at] = self._notations[at].settled([cells.typed(at)])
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
                found, names = self._judge(cells, values, labels, before)
                if not names:
                    return found
                self._names |= names

    def _judge(self, cells: Cells, values: Array, labels: dict[int, str], spans: Array) -> tuple[Mask, set[str]]:
        """The labelled rows that have the value of their statistic, and the labels among them that are names even so.

        Each row of a label votes on it. The label is a name unless most of its rows have the right value.
        """
        found, votes, group = np.zeros(len(cells), dtype=bool), Counter[str](), values[:0]
        # `spans` covers the rows before `summed`, and the open group of rows begins at `start`.
        summed, start, is_sure = 0, 0, spans.shape[1] > 1
        for row, label in labels.items():
            if label in self._names or votes[label] < -_LOST_VOTES:
                continue
            spans, summed = _extended(spans, values[summed:row]), row
            group = values[start:row] if start < row else group
            kind = next((kind for kind, words in _LABELS.items() if re.fullmatch(f"(?i){words}", label)), "sum")
            own = zip(values[row], self._notations.items(), strict=True)
            decimals = np.array([_decimals(x, cells.columns[at][row].as_py(), how) for x, (at, how) in own])
            agrees = _agreeing(kind, values[row], decimals, spans, group)
            # The rows of a class stand together, and equal rows are their own mean.
            agrees &= kind == "sum" or label not in (labels.get(row - 1), labels.get(row + 1))
            votes[label] += 1 if agrees.any() else -1
            if agrees.any():
                # One such row alone may be chance, over very few rows or with more data right below it.
                rows, closes = spans[0, agrees].max(), np.diff(cells.lines[row : row + 2]).tolist() != [1]
                is_sure |= start > 0 or (rows > 2 - closes if kind == "sum" else rows > 2 and closes)
                found[row], summed, start = True, row + 1, row + 1
                spans = np.hstack([spans[:, :1], spans[:, 1:][:, -_MOST_GROUPS:], _summary(values[:0])])
        self._spans, self._pending = spans, values[summed:]
        return found, {labels[row] for row in np.flatnonzero(found).tolist() if votes[labels[row]] <= 0 or not is_sure}
