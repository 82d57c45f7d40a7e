"""Rows that sum up other rows: totals, subtotals and statistics.

A label alone seldom settles it, since Total, Average and Max are also names of classes, firms and people.
"""

import re

import numpy as np
import pyarrow.compute as pc

from fistool.data.tables.cells import Cells, Mask, mask, matching
from fistool.data.tables.notation import Notation
from fistool.model import Array

_SUBTOTAL = "(?:grand|sub|sous)[- ]?totals?|zwischensumme|gesamtergebnis|total g[eé]n[eé]ral|ara toplam|小计|小計"
_TOTAL = "totals?|sum|summe|gesamt|suma|soma|somme|totale|totaal|razem|toplam|jumlah|итого|всего|合计|合計|总计"
_MEAN = "mean|average|avg|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|ortalama|среднее|平均"
_STATISTIC = r"median|mode|min(?:imum)?|max(?:imum)?|sd|std?\.? ?(?:dev)?|standard deviation|var(?:iance)?|count|range"
#: As in "May Total" and "Sum of tips".
_MENTION = rf"(?:.*[ (])?(?:{_SUBTOTAL}|{_TOTAL}|{_MEAN}|ergebnis|итог)(?:[ :.)].*)?"
_LEVELS = 3
_CLOSING_ROWS = 12
#: How far a typed figure may be from the exact one, in standard deviations of its column.
_ROUNDING = 0.03


def _numbers(cells: Cells, columns: list[int], notation: Notation) -> Array:
    return np.column_stack([notation.values(cells.columns[at])[0] for at in columns])


def _closing(cells: Cells, numeric: list[int], notation: Notation) -> int:
    """How many rows at the end are labelled as a total, or as statistics of which one proves to be so."""
    count, is_sure = 0, False
    for row in reversed(cells[1:][-_CLOSING_ROWS:].rows()):
        at, label = next((at, cell) for at, cell in enumerate(row) if cell)
        found = re.fullmatch(f"(?:({_SUBTOTAL}|{_TOTAL})|{_MEAN}|{_STATISTIC})[.:]?", label, re.IGNORECASE)
        if not found or mask(pc.equal(cells.columns[at], label)).sum() > 1:
            break
        count += 1
        is_sure |= bool(found[1]) or at in numeric
    if count > 1 and not is_sure and len(cells) > count + 2:
        above, own = np.split(np.ma.masked_invalid(_numbers(cells, numeric, notation)), [-count])
        statistics = np.ma.stack([above.mean(axis=0), above.min(axis=0), above.max(axis=0)])
        is_sure = bool((abs(own[:, None] - statistics) <= _ROUNDING * above.std(axis=0)).all(axis=2).any())
    return count * is_sure


def _confirmed(values: Array, marked: Mask) -> Mask:
    """The marked rows that hold the sums or means of the run of rows above or below them, if most of them do."""
    rows = np.flatnonzero(marked)
    others = np.ma.masked_array(values, ~np.isfinite(values) | marked[:, None])
    sums, counts = (np.add.reduceat(each, np.r_[0, rows], dtype=float) for each in (others.filled(0), ~others.mask))
    means = np.where((counts > 2) & (values.shape[1] > 1), sums / counts, np.nan)
    own, slack = values[rows], _ROUNDING * others.std(axis=0).filled(0)
    telling = np.isfinite(own) & (own != 0) & (slack > 0)  # zeros, and a column that never changes, agree by chance
    agrees = np.zeros(len(rows), dtype=bool)
    for side in slice(-1), slice(1, None):
        close = (abs(own - sums[side]) < slack * np.sqrt(counts[side])) | (abs(own - means[side]) < slack)
        agrees |= 2 * (close & telling).sum(axis=1) > telling.sum(axis=1)
    found = np.zeros_like(marked)
    found[rows] = agrees & (2 * agrees.sum() >= len(rows))
    return found


def _next_sum(values: Array) -> int | None:
    """The first row that is the sum of those above it."""
    for size in 100, 10_000, len(values):  # so that many short groups take linear time
        known, rows = np.nan_to_num(values[:size][:-1]), values[1:size]
        agrees = np.isclose(rows, known.cumsum(axis=0), 2e-3, 0)
        # Truth tables, sparse data and values that double hold their own sum by chance.
        telling = agrees & ((known != 0).cumsum(axis=0) > 3) & (abs(rows) > 2.01 * np.maximum.accumulate(abs(known)))
        found = (agrees | np.isnan(rows)).all(axis=1) & (telling.sum(axis=1) >= min(2, values.shape[1]))
        if found.any():
            return int(found.argmax()) + 1
    return None


def _unmarked(values: Array) -> Mask:
    """Sums with no label that is known here. One alone counts only as the last row."""
    found, start = np.zeros(len(values), dtype=bool), 0
    while at := _next_sum(values[start:]):
        start += at + 1
        found[start - 1] = True
    return found & (found.sum() > 1 or start == len(values))


@np.errstate(all="ignore")
def total_rows(cells: Cells, numeric: list[int], notation: Notation, is_last: bool) -> Mask:
    """The rows of a block that sum up others. `is_last` says that the table ends here."""
    found, marked = np.zeros((2, len(cells)), dtype=bool)
    if len(cells) < 2 or not numeric:
        return found
    for at, column in enumerate(cells.columns):
        if (at == 0 or at not in numeric) and (mentions := matching(column, _MENTION)).any():
            marked |= mentions
            found |= matching(column, f"(?:{_SUBTOTAL}):?")
    if is_last:
        found[len(cells) - _closing(cells, numeric, notation) :] = True
        steps = np.diff(cells.lines)
        marked[-1] |= len(numeric) > 1 and len(steps) > 2 and steps[-1] > steps[:-1].max()  # below an empty row
    # One column tells whether the others are worth reading.
    has_sums = is_last and len(numeric) > 1 and _next_sum(_numbers(cells, numeric[-1:], notation)) is not None
    if marked.any() or has_sums:
        values = _numbers(cells, numeric, notation)
        found |= _confirmed(values, marked | found)
        for _ in range(_LEVELS):  # without the months' totals, the years' ones show
            if len(rest := values[~found]):
                found[~found] = _confirmed(rest, marked[~found]) | (has_sums and _unmarked(rest))
    return found
