"""Finding the table among the cells: its header, its width, and the titles, comments and notes around it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.columns import bare_name
from fistool.data.tables import notation
from fistool.data.tables.cells import Cells, Origin, Row, filled
from fistool.data.tables.notation import Mask, is_meant_as_number, is_missing, is_number, mask, matching
from fistool.errors import counted, excerpt

_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000
_PREAMBLE_ROWS = 10_000
_COMMENT = r"[#%].*"
_is_unit = re.compile(
    rf"[(\[].*[)\]]|-+|.?.?.?[%°/²³$€£].?.?.?|[0-9]+ ?[-–] ?[0-9]+|eur|usd|units?|points|pts|percent|{notation.UNIT}",
    re.IGNORECASE,
).fullmatch
#: A mistyped number, a date or a time has digits and hardly any letters.
_is_figures = re.compile(r"[-+.]?[0-9][\W0-9]*(?:\w[\W0-9]*)?").fullmatch


@dataclass(frozen=True)
class Layout:
    #: The header's cells, "" where a column has no name; None without a header.
    names: Row | None
    #: The rows before the data, and the positions of those that are neither header nor data.
    start: int
    titles: list[int]
    #: The table is the columns left:right.
    left: int
    right: int
    #: The columns that hold numbers.
    numeric: list[int]


def _is_name(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell) or notation.is_amount(cell) or _is_figures(cell))


def _as_header(row: Row, spaced: bool) -> Row:
    """A row without the comment sign that NumPy and MATLAB users put before a header."""
    if not spaced:
        return [re.sub(r"^[#%] ", "", row[0]), *row[1:]]
    names: Row = []
    for word in row[row[0] in ("#", "%") :]:
        if names and not bare_name(word) and bare_name(names[-1]):  # a unit belongs to the name before it
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names


def _is_comment(row: Row) -> bool:
    return row[0].startswith(("#", "%")) and not is_missing(row[0])


def _counts_rows(cells: Row) -> bool:
    return len(cells) > 1 and any(cells == [str(at + first) for at in range(len(cells))] for first in (0, 1))


def _numeric_columns(rows: list[Row]) -> list[int]:
    columns = zip_longest(*rows, fillvalue="")
    return [at for at, cells in enumerate(columns) if notation.holds_numbers(pa.array(cells, pa.string()))]


def _has_names(row: Row, numeric: list[int]) -> bool:
    """One word among numbers may be a typing mistake; two are names, beside such names as 2020 and 2021."""
    cells = [row[at] for at in numeric if at < len(row)]
    return len(set(filter(_is_name, cells))) > any(map(is_number, cells))


def _pick_header(
    rows: dict[int, Row], lines: list[int], width: int, spaced: bool, expected: Sequence[str]
) -> int | None:
    """The best of the rows of words above the data: not a title, a row of groups, or a row of units."""
    wanted = {name.casefold() for name in expected}

    def merit(at: int) -> tuple[int, bool, bool, int]:
        cells = [cell for cell in rows[at] if cell]
        is_units = 2 * sum(1 for cell in cells if _is_unit(cell)) >= len(cells)
        below_words = at - 1 in rows and lines[at - 1] == lines[at] - 1
        known = wanted & {spelling.casefold() for cell in cells for spelling in (cell, bare_name(cell))}
        return len(known), not (is_units and below_words), len(cells) >= width, at

    def fits(row: Row) -> bool:
        if spaced:  # words, so a title has as good a claim unless the count is right
            return len(row) == width and "=" not in row
        return width == 1 or any(row[1:])

    return max((at for at, row in rows.items() if fits(row)), key=merit, default=None)


def _are_years(row: Row) -> bool:
    years = [int(cell) for cell in row if re.fullmatch("(?:19|20)[0-9]{2}", cell)]
    return len(years) == sum(map(bool, map(is_number, row))) > 1 and set(np.diff(years)) == {1}


def _numbered_header(rows: list[Row], line: int, origin: Origin) -> bool:
    """Whether the first row is 0, 1, 2, as pandas writes for columns without names."""
    first, rest = rows[0], rows[1:]
    if not first[0] and _counts_rows(first[1:]) and _counts_rows([row[0] for row in rest]):
        return True
    fractions = all(sum("." in cell and not cell.endswith(".0") for cell in row) >= len(first) - 1 for row in rest)
    counts = len(first) > 2 and first[0] == "0" and _counts_rows(first) and len(rest) > 2 and fractions
    if counts or (rest and _are_years(first) and not any(map(_are_years, rest))):
        advice = f"give {{header:{line}}} for names or {{header:0}} for data"
        raise origin.error(f"{excerpt(first)} may be names or data", line, advice)
    return False


def find_layout(cells: Cells, origin: Origin, spaced: bool, header: int | None, expected: Sequence[str]) -> Layout:
    """The layout, from a file's first block.

    `spaced` cells were split at spaces; `header` is a line, 0 for none; `expected` names mark a row as the header.
    """
    lines = cells.lines.tolist()
    if header and header not in lines:
        raise origin.error("expected the header, found no such row, or an empty one", header, "check {header}")
    skipped = lines.index(header) + 1 if header else 0
    preamble = max(skipped, min(_PREAMBLE_ROWS, int(matching(cells.columns[0], _COMMENT).argmin())))
    rows = cells[: preamble + min(_SAMPLE_ROWS, max(20, _SAMPLE_CELLS // len(cells.columns)))].rows()
    for line, row in zip(lines, rows, strict=False):
        if re.fullmatch(r"1\.0+e[-+][0-9]+ *\*", "".join(row)):  # as MATLAB's command window shows a matrix
            cause = f"{excerpt(' '.join(row))} scales the numbers below it, which have lost digits"
            raise origin.error(cause, line, "save the matrix with writematrix or save, and give that file")
    figures = {at: row for at, row in enumerate(rows) if at >= skipped and any(map(is_meant_as_number, row))}
    figures = {at: row for at, row in figures.items() if not _is_comment(row)} or figures
    lengths = Counter(map(len, reversed(figures.values() if figures else rows)))
    length = lengths.most_common(1)[0][0]
    body = {at: row for at, row in figures.items() if len(row) == length}
    numeric = _numeric_columns(list(body.values()))
    used = [at for at, column in enumerate(cells.columns) if filled(column).any()]

    def count(row: Row, test: Callable[[str], object]) -> int:
        return sum(1 for at in numeric if at < len(row) and test(row[at]))

    # The data have surely begun at the first row that has as many numbers as most rows.
    numbers = {at: count(row, is_meant_as_number) for at, row in body.items()}
    usual = Counter(numbers.values()).most_common(1)[0][0] if numbers else 0
    sure = next((at for at in body if numbers[at] >= usual and not count(body[at], _is_name)), None)
    sure = next(iter(body), len(rows)) if sure is None else sure
    above = {at: _as_header(row, spaced) for at, row in enumerate(rows[:sure])}
    words = {at: row for at, row in above.items() if not numeric or _has_names(row, numeric)}

    if header is not None:
        chosen = skipped - 1 if header else None
    elif not numeric:
        chosen = max(range(len(rows)), key=lambda at: sum(map(bool, rows[at])))
    elif sure <= 1 and not words and _numbered_header(rows, lines[0], origin):
        chosen = 0
    else:
        numbered = _counts_rows([row[0] for row in body.values()])
        # R writes no name above its row numbers.
        words = {at: ["", *row] if numbered and len(row) == length - 1 > 1 else row for at, row in words.items()}
        chosen = _pick_header(words, lines, sum(at < length for at in used), spaced, expected)

    def is_data(at: int) -> bool:
        row = rows[at]
        if at >= sure or not numeric:
            return True
        if _is_comment(row) or (at in words and not count(row, is_number)):
            return False
        if chosen is not None or (len(row) == length and not count(row, _is_name)):
            return True
        if header is None and len(row) == length and all(row) and lines[at] + sure - at == lines[sure]:
            advice = f"give {{header:{lines[at]}}} for names or {{header:0}} for a title"
            raise origin.error(f"{excerpt(row)} may be names, a title or mistyped numbers", lines[at], advice)
        return count(row, is_number) > count(row, _is_name) or not any(map(_is_name, row))

    first = 0 if chosen is None else chosen + 1
    start = next((at for at in range(first, len(rows)) if is_data(at)), len(rows))
    names = None
    if chosen is not None:
        names = words.get(chosen) or _as_header(rows[chosen], spaced)
        length = len(names)
    used = [at for at in used if at < length] or [0]
    if not origin.is_text or chosen is None:  # a title may stand outside the table's columns
        used = [at for at in used if filled(cells.columns[at][start:]).any() or (names and names[at])] or used
    left, right = used[0], used[-1] + 1
    if names:
        right = max(right, max((at + 1 for at, name in enumerate(names) if name), default=0))
    titles = [at for at in range(start) if at != chosen]
    return Layout(names and names[left:right], start, titles, left, right, [at for at in numeric if at < right])


def comments(cells: Cells, layout: Layout) -> Mask:
    """The rows that start with # or %, but for those of the table's width that start with a label or an error."""
    first = cells.columns[0]
    found = mask(pc.starts_with(first, "#")) | mask(pc.starts_with(first, "%"))
    if found.any() and (last := max(layout.numeric, default=1)) < len(cells.columns):
        is_cell = matching(first, notation.ERROR) | (0 not in layout.numeric)
        found &= ~is_cell | mask(cells.columns[last].is_null())
    return found


def footer_rows(cells: Cells, layout: Layout) -> int:
    """How many rows at the end are notes: with no number, and not in the table's shape or below an empty row."""
    if layout.right - layout.left < 2:
        return 0
    count, last = 0, cells[-20:]
    steps = np.diff(last.lines, prepend=last.lines[:1])
    for seen, (row, step) in enumerate(zip(last.rows()[::-1], steps[::-1], strict=True), 1):
        words = list(filter(None, row))
        has_shape = len(row) >= layout.right and not (layout.left in layout.numeric and _is_name(row[layout.left]))
        if (has_shape and len(words) > 1) or any(map(is_number, row)) or not _is_name(words[0]):
            break
        if step > 1 or (not has_shape and count == seen - 1):
            count = seen
    return count


def rectangle(cells: Cells, layout: Layout, origin: Origin) -> Cells:
    """The table's own columns. A row with too few or too many cells is refused, as its values may have shifted."""
    absent = pa.nulls(len(cells), pa.string())
    columns = [*cells.columns, *[absent] * (layout.right - len(cells.columns))]
    wrong = Cells([*columns[: layout.left], *columns[layout.right :]], cells.lines).any_filled()
    if columns[layout.right - 1].null_count:
        # Only labels at the end may be left off, and only after a value.
        last_number = columns[max(layout.numeric, default=layout.right - 1)]
        wrong |= mask(columns[layout.right - 1].is_null()) & ~filled(last_number)
    if wrong.any():
        at = int(wrong.argmax())
        row = cells[at : at + 1].rows()[0]
        model = "the header" if layout.names else "the other rows"
        if any(row[: layout.left]):
            cause = f"expected an empty first cell as in {model}, found {excerpt(row)}"
        else:
            advice = (
                "mark a missing value with NaN" if len(row) < layout.right else "quote a cell that holds the separator"
            )
            cause = (
                f"expected {counted(layout.right, 'cell')} as in {model}, found {len(row)}: {excerpt(row)}; {advice}"
            )
        raise origin.error(cause, cells.lines[at])
    kept = columns[layout.left : layout.right]
    stored = None if cells.stored is None else cells.stored[:, layout.left : layout.right]
    return Cells([column.fill_null("") if column.null_count else column for column in kept], cells.lines, stored)
