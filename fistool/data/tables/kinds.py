"""What a column holds, which decides whether it is taken without being asked for."""

import re
from enum import Enum

import numpy as np

from fistool.data.columns import bare_name
from fistool.data.encoding import MOST_NUMBERED
from fistool.data.tables.grid import Grid
from fistool.data.tables.notation import ADDRESS, MEANT_AS_NUMBER, NO_CLASS
from fistool.data.tables.strings import matching

_is_identifier = re.compile(
    r"|#|unnamed: 0|index|idx|id|(?:s\.? ?|sr\.? ?)?no\.?|nr\.?|№|row|(?:.*[ _])id|(?-i:.*[a-z]I[dD])", re.IGNORECASE
).fullmatch
_is_date = re.compile(
    r"(?:.*[ _])?(?:date|datetime|datum|fecha|tarih|tanggal|дата|日期|timestamp)", re.IGNORECASE
).fullmatch
_is_remarks = re.compile(
    r"(?:.*[ _])?(?:remarks?|notes|[ck]omment(?:s|are?|aires?|arios?)?|memo|(?:be|an|op)merk(?:ung|ing)(?:en)?|notizen"
    r"|remarques?|observa(?:ciones|ções)|uwagi|açıklama|keterangan|примечани[ея]|комментари[йи]|备注|備考)",
    re.IGNORECASE,
).fullmatch
_COMPACT_DATE = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{4}|[0-9]{6})?"
_DATE = r".*(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]:[0-9]{2}).*|[0-9]{1,4}[- ][a-z]{3}(?:[- ][0-9]{2,4})?"


class Kind(Enum):
    """The values are as a message lists what was left out."""

    NUMBERS = "numbers"
    CLASSES = "labels"
    #: Too varied or too sparse to be an input, but it may be the target, so its neighbour must not pass for that.
    TEXT = "text that seldom repeats"
    REMARKS = "names or remarks"
    KEYS = "dates or row numbers"
    EMPTY = "no values"
    HIDDEN = "hidden"


def has_truths(table: Grid, at: int) -> bool:
    """Whether a column holds true and false, and nothing else but gaps."""
    parts = (cells.text(at) for cells in (table.cells[:20], table.cells))  # the first rows settle most columns
    return at in table.numeric and all(matching(part, f"true|false|{NO_CLASS}").all() for part in parts)


def has_labels(table: Grid, at: int) -> bool:
    """Whether a column holds text, or a few numbers among words that repeat, as 0, 1, 2 and 3+ are."""
    if at not in table.numeric:
        return not table.is_empty(at)
    if len(table.cells[:1000].text(at).unique()) > 3 * MOST_NUMBERED:
        return False
    labels, counts = table.cells.text(at).value_counts().flatten()
    is_value = ~matching(labels, NO_CLASS)
    is_word = is_value & ~matching(labels, f"{MEANT_AS_NUMBER}|none|null")
    is_few = np.count_nonzero(is_value & ~is_word) <= MOST_NUMBERED
    return bool(is_few and is_word.any() and counts.to_numpy()[is_word].min() > 1)


def counts_rows(table: Grid, at: int) -> bool:
    """Whether a column counts up from 0 or 1."""
    values = table.own_values(at)
    return len(values) > 2 and values[0] in (0, 1) and bool((values == values[0] + np.arange(len(values))).all())


def is_code(table: Grid, at: int) -> bool:
    """Whether a column is named or written as codes are, whose digits must stay as they were typed."""
    return bool(_is_identifier(table.names[at]) or matching(table.cells[:1000].text(at), f"0[0-9]+|{ADDRESS}").any())


def _names_rows(table: Grid, at: int) -> bool:
    """Whether a column of numbers says which row this is, and measures nothing."""
    values = table.own_values(at)
    if len(table) > 2 and values[0] > 1e7 and matching(table.cells[:1000].text(at), _COMPACT_DATE).all():
        return True
    if table.names[at].casefold() in ("day", "when") and np.all(abs(values - 45_000) < 15_000):
        return True  # a spreadsheet's serial numbers for the years 1982 to 2064
    if table.header is None or not (_is_identifier(name := table.header[at]) or _is_date(name)):
        return False
    is_whole = bool((values == np.round(values)).all())
    return bool(_is_date(name)) or (is_whole and len(np.unique(values)) == len(values) and (at == 0 or bool(name)))


def kind_of(table: Grid, at: int) -> Kind:
    name = bare_name(table.names[at])
    if at in table.hidden:
        return Kind.HIDDEN
    if at in table.numeric:
        is_sparse = _is_remarks(name) and 2 * np.isnan(table.own_values(at)).sum() > len(table)
        return Kind.REMARKS if is_sparse else Kind.KEYS if _names_rows(table, at) else Kind.NUMBERS
    if _is_remarks(name) or name.casefold() == "note":  # a grade, in French and German, where it holds numbers
        return Kind.REMARKS
    column = table.cells.text(at)
    labels = column.filter(~matching(column, NO_CLASS))
    if not len(labels):
        return Kind.EMPTY
    if matching(labels, _DATE).all():
        return Kind.KEYS
    # Classes fill their column, and repeat.
    count = len(labels.unique())
    repeats = count <= max(10, len(labels) // 2) and (1 < count < len(labels) or len(labels) < 4)
    if repeats and 2 * len(labels) >= len(column):
        return Kind.CLASSES
    is_constant = count == 1 and len(labels) == len(column)
    return Kind.REMARKS if is_constant or count == len(labels) else Kind.TEXT
