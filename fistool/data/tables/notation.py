"""Numbers as people write them. The patterns suit both Python's and Arrow's regular expressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.tables.cells import Mask, mask, matching
from fistool.errors import excerpt
from fistool.model import Array

_SIGN = "[-+\u2212]?"
_SPACERS = " \u00a0\u202f\u2009'\u2019"


def _written(decimal: str, spacers: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{spacers}][0-9]{{3}})+)"
    return f"{_SIGN}(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[ed]{_SIGN}[0-9]+)?"


_OTHER = {".": ",", ",": "."}
_WITH_DECIMAL = {mark: _written(mark, _SPACERS + other) for mark, other in _OTHER.items()}
_EITHER = "|".join(_WITH_DECIMAL.values())
_WORDS = f"{_SIGN}inf(?:inity)?|true|false"
#: 1,234 or 1.234: a fraction or a thousand.
TWO_WAYS = f"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"
#: A network address, though 192.168.100.200 could be read as thousands.
ADDRESS = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"

NUMBER = f"{_EITHER}|{_WORDS}"
MISSING = r"|[-+]?nan|na|#?n/a|null|none|<na>|<missing>|\?"
_CURRENCY = r"(?:us|[acr])?[$€£¥₠-₿]|(?:usd|eur|gbp|chf|rp|rs|kr)\b\.?|zł|kč"
_UNIT = r"°?[a-zµ-ӿ℃]{0,4}[²³]?(?:/[a-z]{1,3}[²³23]?)?"
#: What was meant as a number, whether or not it can be used as one: $5, 12%, 5 kg, (4.5), <0.1, '7, #DIV/0!.
MEANT_AS_NUMBER = (
    rf"""{NUMBER}|(?:[-(<>~']|=")?(?:{_CURRENCY})?[ \xa0]?(?:{_EITHER})[ \xa0]?(?:[-)%"]|{_CURRENCY}|{_UNIT})"""
    r"|#[a-z/0]+[!?]"
)
#: Days and hours that look like a number and its unit: 1 Mar, 2nd, 3 PM.
_CALENDAR = r"[0-9]{1,2} ?(?:(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]?|st|nd|rd|th|[ap]m)"

is_number = re.compile(NUMBER, re.IGNORECASE).fullmatch
is_amount = re.compile(rf"-?(?:{_CURRENCY})\s?(?:{_EITHER})|(?:{_EITHER})\s?(?:{_CURRENCY})", re.IGNORECASE).fullmatch
is_missing = re.compile(MISSING, re.IGNORECASE).fullmatch
is_meant_as_number = re.compile(MEANT_AS_NUMBER, re.IGNORECASE).fullmatch


def plain_floats(column: pa.Array) -> Array | None:
    """The values, if every cell is a number as a program writes it."""
    try:
        column[:20].cast(pa.float64())  # a cast that fails is slow to, on a long column
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _has(column: pa.Array, sign: str) -> bool:
    """False if no cell has the sign. A slice may answer for the cells beside it too."""
    return sign.encode() in bytes(column.buffers()[2] or b"")


def _pointed(column: pa.Array) -> pa.Array:
    return pc.replace_substring(column, ",", ".") if _has(column, ",") else column


def _without_currency(column: pa.Array) -> pa.Array:
    """Amounts without their currency. Only the first amount's is removed, so a mixed column stays unreadable."""
    if not (found := re.search(_CURRENCY, " ".join(column[:100].to_pylist()), re.IGNORECASE)):
        return column
    sign = re.escape(found[0])
    return pc.replace_substring_regex(column, f"^(-?){sign}[ \xa0]?(.+)|(.+?)[ \xa0]?{sign}$", r"\1\2\3")


def holds_numbers(column: pa.Array) -> bool:
    """Whether this is a column of numbers. A few mistyped cells do not make it one of labels."""
    if len(column) and plain_floats(_pointed(column)) is not None:
        return True
    numbers = np.count_nonzero(matching(column, MEANT_AS_NUMBER) & ~matching(column, _CALENDAR))
    return bool(numbers and 4 * numbers >= len(column) - np.count_nonzero(matching(column, MISSING)))


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    #: "." or ",", or None while nothing has shown which.
    decimal: str | None = None
    #: The other mark is known to stand between thousands.
    grouped: bool = False

    def readable(self, column: pa.Array) -> Mask:
        """The cells that are numbers beyond doubt."""
        if self.decimal is None:
            return matching(column, f"{_written('.', _SPACERS)}|{_WORDS}") & ~matching(column, TWO_WAYS)
        numbers = matching(column, f"{_WITH_DECIMAL[self.decimal]}|{_WORDS}")
        if self.grouped or not _has(column, other := _OTHER[self.decimal]):
            return numbers
        return numbers & ~matching(column, TWO_WAYS.replace("[.,]", f"[{other}]"))

    def plain(self, column: pa.Array) -> pa.Array:
        """Readable cells with a decimal point, an ordinary minus, and nothing between thousands."""
        changes = dict.fromkeys(_SPACERS + _OTHER[self.decimal or "."], "") | {"\u2212": "-"}
        for old, new in changes.items():
            if _has(column, old):
                column = pc.replace_substring(column, old, new)
        return _pointed(column)

    def tidy(self, column: pa.Array) -> tuple[pa.Array, Array] | None:
        """The quick way: the plain cells and their values, if all are numbers with no mark but the decimal one."""
        if self.decimal is None or (self.decimal == "," and _has(column, ".")):
            return None
        text = _pointed(column) if self.decimal == "," else column
        return None if (values := plain_floats(text)) is None else (text, values)

    def values(self, column: pa.Array) -> tuple[Array, int | None]:
        """The numbers, NaN where missing, and the position of the first cell that is neither."""
        if tidy := self.tidy(column):
            return tidy[1], None
        column = _without_currency(column)
        readable = self.readable(column)
        text = self.plain(column.filter(readable))
        found = plain_floats(text)
        if found is None:
            text = pc.utf8_lower(text)
            for old, new in ("true", "1"), ("false", "0"), ("d", "e"):
                text = pc.replace_substring(text, old, new)
            found = plain_floats(text)
        values = np.full(len(column), np.nan)
        values[readable] = found
        others = np.flatnonzero(~readable)
        faults = others[~matching(column.take(others), MISSING)]
        return values, int(faults[0]) if len(faults) else None

    def fault(self, cell: str) -> str:
        """Why a cell cannot be read."""
        if cell.endswith("%") and is_number(cell[:-1].strip()):
            return f"{excerpt(cell)} may be meant as that number or as a hundredth of it: save it without the sign"
        if re.fullmatch(TWO_WAYS, _without_currency(pa.array([cell]))[0].as_py()):
            return f"{excerpt(cell)} may be a fraction or thousands: give the decimal mark, --decimal . or --decimal ,"
        if is_number(cell):
            mark = "comma" if self.decimal == "," else "point"
            return f"expected a number with a decimal {mark}, as in the rest of the file, found {excerpt(cell)}"
        if re.fullmatch("[-\u2010-\u2015\u2212]+", cell):  # accountants write 0 so
            return f"{excerpt(cell)} may mean 0 or no value: write 0, or leave the cell empty"
        return f"expected a number, found {excerpt(cell)}: write the number alone, or leave the cell empty for none"


def notation_of(columns: Sequence[pa.Array], point_is_usual: bool) -> Notation:
    """The notation that most cells show. Where `point_is_usual`, 1.234 is a fraction unless commas say otherwise."""
    marked = [column.filter(mask(pc.match_substring_regex(column, "[.,]"))) for column in columns]
    cells = pa.concat_arrays([pa.array([], pa.string()), *map(_without_currency, marked)])
    cells = cells.filter(~matching(cells, ADDRESS))
    point, comma = (matching(cells, pattern) for pattern in _WITH_DECIMAL.values())
    sure = {".": cells.filter(point & ~comma), ",": cells.filter(comma & ~point)}
    decimal = max(sure, key=lambda mark: len(sure[mark]))
    if len(sure[decimal]):
        return Notation(decimal, bool(mask(pc.match_substring(sure[decimal], _OTHER[decimal])).any()))
    has_commas = mask(pc.match_substring(cells.filter(point), ",")).any()
    return Notation("." if point_is_usual and point.any() and not has_commas else None)
