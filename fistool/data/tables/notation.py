"""Numbers as people write them. The patterns suit both Python's and Arrow's regular expressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fistool.errors import excerpt
from fistool.model import Array

# Questions about a whole column of text, which Arrow answers quickly.


Mask = NDArray[np.bool_]

#: So many cells show whether a longer column repeats itself.
_FIRST_CELLS = 1000


def mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's, with False for null."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False, writable=True)


def filled(column: pa.Array) -> Mask:
    return mask(pc.binary_length(column).cast(pa.bool_()))


def matching(column: pa.Array, pattern: str) -> Mask:
    """The cells that match as a whole, in any letter case."""
    whole = f"(?i)^(?:{pattern})$"
    if len(column) > _FIRST_CELLS and 2 * len(column[:_FIRST_CELLS].unique()) < _FIRST_CELLS:
        coded = column.dictionary_encode()  # so that a label which repeats is tried only once
        return mask(pc.match_substring_regex(coded.dictionary, whole).take(coded.indices))
    return mask(pc.match_substring_regex(column, whole))


def run_together(column: pa.Array) -> bytes:
    """The cells' bytes with nothing between them. Searching these is far quicker than searching each cell."""
    _, offsets, data = column.buffers()
    if not (len(column) and data):
        return b""
    starts = np.frombuffer(offsets, np.int32)[column.offset :]
    return data[starts[0] : starts[len(column)]].to_pybytes()


_SIGN = "[-+\u2212]?"
_SPACERS = " \u00a0\u202f\u2009'\u2019"


def _written(decimal: str, spacers: str) -> str:
    """The pattern of a number that has this decimal mark, and may have one of the `spacers` between its thousands."""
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
#: A missing class. "none" and "null" may be classes.
NO_CLASS = r"|nan|n/a|(?-i:NA)|<na>|<missing>|\?|#n/a|#[^ ]+[!?]|(?-i:#NV|#N/D|#Н/Д)|##+"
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
#: Anything but a number, a missing value or such figures.
is_name = re.compile(f"(?!(?:{NUMBER}|{MISSING}|{_FIGURES})\\Z)", re.IGNORECASE).match
is_meant_as_number = re.compile(MEANT_AS_NUMBER, re.IGNORECASE).fullmatch


def plain_floats(column: pa.Array) -> Array | None:
    """The values, if every cell is a number as a program writes it."""
    try:
        column[:20].cast(pa.float64())  # on a long column of text, the whole cast takes long to fail
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _has(column: pa.Array, sign: str) -> bool:
    return sign.encode() in run_together(column)


def _pointed(column: pa.Array) -> pa.Array:
    """With a point for each comma. Changing the bytes takes a fifth of the time of Arrow's `replace_substring`."""
    if not _has(column, ","):
        return column
    nulls, offsets, data = column.buffers()
    changed = pa.py_buffer(data.to_pybytes().replace(b",", b"."))
    return pa.Array.from_buffers(column.type, len(column), [nulls, offsets, changed], offset=column.offset)


class Typed:
    """A column's cells as they were typed. Reading them as numbers is the costly step, so it is done once."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells
        text = run_together(cells)
        #: Which of the point and the comma occur in the cells.
        self.marks = {mark for mark in ".," if mark.encode() in text}

    @cached_property
    def floats(self) -> Array | None:
        """The values, if every cell is a gap or a plain number, and their one mark is taken for the decimal mark."""
        if len(self.marks) > 1 or (len(self.cells) > 1000 and Typed(self.cells[:20]).floats is None):
            return None
        # These are the gaps that programs write most. Any other takes the slower way through `MISSING`.
        is_gap = pc.or_(pc.equal(self.cells, ""), pc.equal(self.cells, "NA"))
        if not is_gap.true_count:
            return plain_floats(_pointed(self.cells))
        # Not by `if_else` with a null, which in Arrow 18 damages the last cell of a slice.
        if (found := plain_floats(_pointed(self.cells.filter(pc.invert(is_gap))))) is None:
            return None
        values = np.full(len(self.cells), np.nan)
        values[~mask(is_gap)] = found
        return values

    def holds_numbers(self, stored: int = 0) -> bool:
        """Whether this is a column of numbers, beside so many that the file stores as such.

        A few mistyped cells do not make it one of labels.
        """
        if self.floats is not None and (stored or not np.isnan(self.floats).all()):
            return True
        if len(self.cells) and plain_floats(self.cells) is not None:  # NaN in every cell
            return True
        numbers = np.count_nonzero(matching(self.cells, MEANT_AS_NUMBER))
        words = len(self.cells) - numbers - np.count_nonzero(matching(self.cells, MISSING)) if numbers + stored else 1
        return bool(words <= 3 * (numbers + stored))


def _without_currency(column: pa.Array) -> pa.Array:
    """Amounts without their currency. Only the first amount's is removed, so a mixed column stays unreadable."""
    if not (found := re.search(_CURRENCY, " ".join(column[:100].to_pylist()), re.IGNORECASE)):
        return column
    sign = re.escape(found[0])
    return pc.replace_substring_regex(column, f"^(-?){sign}[ \xa0]?(.+)|(.+?)[ \xa0]?{sign}$", r"\1\2\3")


def _shows_decimal(column: Typed, mark: str) -> bool:
    """Whether one of the first cells, in a column of plain numbers, has this mark where no thousands could."""
    cells = (cell.as_py() or "" for cell in column.cells[:200])
    return any(mark in cell and not re.fullmatch(TWO_WAYS, cell) for cell in cells)


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    #: "." or ",", or None while nothing has shown which.
    decimal: str | None = None
    #: The other mark is known to stand between thousands.
    grouped: bool = False
    #: 1.234 is a fraction unless commas say otherwise. Not so between semicolons.
    point_is_usual: bool = True

    def settled(self, columns: Sequence[Typed]) -> "Notation":
        """With the decimal mark that most of these cells show, unless it is already known."""
        columns = [column for column in columns if column.marks]
        if self.decimal or not columns:
            return self
        mark, *others = set().union(*(column.marks for column in columns))
        is_plain = not others and all(column.floats is not None for column in columns)
        if is_plain and any(_shows_decimal(column, mark) for column in columns):
            return Notation(mark)
        marked = [each.cells.filter(mask(pc.match_substring_regex(each.cells, "[.,]"))) for each in columns]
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
        text = run_together(column)
        for old, new in changes.items():
            if old.encode() in text:
                column = pc.replace_substring(column, old, new)
        return _pointed(column)

    def is_plain(self, column: Typed) -> bool:
        """Whether every cell is a gap, or a number with no mark but the decimal one."""
        return column.marks <= {self.decimal} and column.floats is not None

    def values(self, typed: Typed) -> tuple[Array, Mask]:
        """The numbers, NaN where missing, and the cells that are neither."""
        if self.is_plain(typed) and typed.floats is not None:
            return typed.floats, np.zeros(len(typed.cells), dtype=bool)
        column = _without_currency(typed.cells)
        readable = self.readable(column)
        text = self.plain(column.filter(readable))
        if (numbers := plain_floats(text)) is None:
            for old, new in ("true", "1"), ("false", "0"), ("d", "e"):  # Fortran writes an exponent with D
                text = pc.replace_substring(pc.utf8_lower(text), old, new)
            numbers = plain_floats(text)
        values = np.full(len(column), np.nan)
        values[readable] = numbers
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
