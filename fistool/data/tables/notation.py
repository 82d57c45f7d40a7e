"""Numbers as people write them. The patterns suit both Python's and Arrow's regular expressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fistool.errors import excerpt
from fistool.model import Array

Mask = NDArray[np.bool_]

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
#: What a spreadsheet shows in place of a value, in any language: #N/A, #NV, #DIV/0!, ########, Err:502.
ERROR = r"##+|(?-i:#[^ #0-9a-zа-я.+-][^ a-zа-я]*)|#[^ ]+[!?]|#n/a(?: n/a)?|err:[0-9]{3}"
MISSING = rf"|[-+]?nan|na|n/a|null|none|<na>|<missing>|\?|{ERROR}"
_CURRENCY = r"(?:us|[acr])?[$€£¥₠-₿]|(?:usd|eur|gbp|chf|rp|rs|kr)\b\.?|zł|kč"
#: Only known units, since 1Bed, 4WD, 2nd and 3 PM are labels.
UNIT = (
    r"(?-i:[kMGmcdµμn]?(?:g|m|s|l|L|N|J|Pa|Wh?|V|Hz|Nm|bar)[²³]?(?:/[a-zA-Z]{1,3}[²³23]?)?|[mk]A|K|t|[а-я]{1,3})"
    r"|%|°[cf]?|℃|kg|min|sec|hr?s?|hours|days|years|rpm|hp|psi|pp[mb]|mph|ft|in|lbs?|db"
)
#: What was meant as a number, whether or not it can be used as one: $5, 12%, 5 kg, (4.5), <0.1, '7.
MEANT_AS_NUMBER = (
    rf"""{NUMBER}|(?:[-(<>~']|=")?(?:{_CURRENCY})?[ \xa0]?(?:{_EITHER})[ \xa0]?(?:[-)"]|{_CURRENCY}|{UNIT})?"""
)

is_number = re.compile(NUMBER, re.IGNORECASE).fullmatch
#: Digits with hardly any letters are a number, an amount, a date or a mistyped number.
_FIGURES = rf"-?(?:{_CURRENCY})\s?(?:{_EITHER})|(?:{_EITHER})\s?(?:{_CURRENCY})|[-+.]?[0-9][\W0-9]*(?:\w[\W0-9]*)?"
is_name = re.compile(f"(?!(?:{NUMBER}|{MISSING}|{_FIGURES})\\Z)", re.IGNORECASE).match
is_meant_as_number = re.compile(MEANT_AS_NUMBER, re.IGNORECASE).fullmatch


def mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's, with False for null."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matching(column: pa.Array, pattern: str) -> Mask:
    """The cells that match as a whole, in any letter case."""
    return mask(pc.match_substring_regex(column, f"(?i)^(?:{pattern})$"))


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
    numbers = np.count_nonzero(matching(column, MEANT_AS_NUMBER))
    return bool(numbers and 4 * numbers >= len(column) - np.count_nonzero(matching(column, MISSING)))


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    #: "." or ",", or None while nothing has shown which.
    decimal: str | None = None
    #: The other mark is known to stand between thousands.
    grouped: bool = False
    #: 1.234 is a fraction unless commas say otherwise. Not so between semicolons.
    point_is_usual: bool = True

    def settled(self, columns: Sequence[pa.Array]) -> "Notation":
        """With the decimal mark that most of these cells show, unless it is already known."""
        columns = [column for column in columns if not self.decimal and (_has(column, ".") or _has(column, ","))]
        if not columns:
            return self
        if any(len(column) > 200 for column in columns):  # the first rows will do if the rest are of their kind
            first = self.settled([column[:200] for column in columns])
            if first.decimal and all(map(first.tidy, columns)):
                return first
        marked = [column.filter(mask(pc.match_substring_regex(column, "[.,]"))) for column in columns]
        cells = pa.concat_arrays(list(map(_without_currency, marked)))
        cells = cells.filter(~matching(cells, ADDRESS))
        point, comma = (matching(cells, pattern) for pattern in _WITH_DECIMAL.values())
        sure = {".": cells.filter(point & ~comma), ",": cells.filter(comma & ~point)}
        decimal = max(sure, key=lambda mark: len(sure[mark]))
        if len(sure[decimal]):
            return Notation(decimal, bool(mask(pc.match_substring(sure[decimal], _OTHER[decimal])).any()))
        has_commas = mask(pc.match_substring(cells.filter(point), ",")).any()
        return replace(self, decimal="." if self.point_is_usual and point.any() and not has_commas else None)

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
        if self.decimal != "." and _has(column, "."):
            return None
        text = _pointed(column) if self.decimal == "," else column
        return None if (values := plain_floats(text)) is None else (text, values)

    def values(self, column: pa.Array) -> tuple[Array, Mask]:
        """The numbers, NaN where missing, and the cells that are neither."""
        if tidy := self.tidy(column):
            return tidy[1], np.zeros(len(column), dtype=bool)
        column = _without_currency(column)
        readable = self.readable(column)
        text = self.plain(column.filter(readable))
        for old, new in () if plain_floats(text) is not None else (("true", "1"), ("false", "0"), ("d", "e")):
            text = pc.replace_substring(pc.utf8_lower(text), old, new)
        values = np.full(len(column), np.nan)
        values[readable] = plain_floats(text)
        faults = ~readable
        faults[faults] = ~matching(column.filter(faults), MISSING)
        return values, faults

    def fault(self, cell: str) -> tuple[str, str]:
        """Why a cell cannot be read, and the advice."""
        shown = excerpt(cell)
        if cell.endswith("%") and is_number(cell[:-1].strip()):
            return f"{shown} may be meant as that number or as a hundredth of it", "save it without the sign"
        if re.fullmatch(TWO_WAYS, _without_currency(pa.array([cell]))[0].as_py()):
            return f"{shown} may be a fraction or thousands", "give the decimal mark, {decimal:.} or {decimal:,}"
        if is_number(cell):
            mark = "comma" if self.decimal == "," else "point"
            return f"expected a number with a decimal {mark}, as in the other cells in use, found {shown}", ""
        if re.fullmatch("[-\u2010-\u2015\u2212]+", cell):  # accountants write 0 so
            return f"{shown} may mean 0 or no value", "write 0, or leave the cell empty"
        return f"expected a number, found {shown}", "write the number alone, or leave the cell empty for none"
