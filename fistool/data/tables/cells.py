"""A table's cells, and the numbers that people write in them.

Every kind of file is first reduced to `Cells`, which are columns of text in Arrow's arrays. A `Notation` turns a
column into numbers once it is used. The patterns suit both Python's and Arrow's regular expressions.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fistool import limits
from fistool.errors import DataError, FormatError, excerpt
from fistool.model import Array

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


def concatenated_bytes(column: pa.Array) -> bytes:
    """The cells' bytes with nothing between them. Searching these is far quicker than searching each cell."""
    _, offsets, data = column.buffers()
    if not (len(column) and data):
        return b""
    starts = np.frombuffer(offsets, np.int32)[column.offset :]
    return data[starts[0] : starts[len(column)]].to_pybytes()


# Numbers as people write them.

_SIGN = "[-+\u2212]?"
_SPACERS = " \u00a0\u202f\u2009'\u2019"


def _number_pattern(decimal: str, spacers: str) -> str:
    """The pattern of a number that has this decimal mark, and may have one of the `spacers` between its thousands."""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{spacers}][0-9]{{3}})+)"
    return f"{_SIGN}(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[ed]{_SIGN}[0-9]+)?"


_OTHER = {".": ",", ",": "."}
_WITH_DECIMAL = {mark: _number_pattern(mark, _SPACERS + other) for mark, other in _OTHER.items()}
_EITHER = "|".join(_WITH_DECIMAL.values())
_WORDS = f"{_SIGN}inf(?:inity)?|true|false"
#: 1,234 or 1.234: a fraction or a thousand.
AMBIGUOUS = f"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"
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
#: A name is anything but a number, a missing value or such figures.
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
    return sign.encode() in concatenated_bytes(column)


def _with_points(column: pa.Array) -> pa.Array:
    """With a point for each comma. Changing the bytes takes a fifth of the time of Arrow's `replace_substring`."""
    if not _has(column, ","):
        return column
    nulls, offsets, data = column.buffers()
    changed = pa.py_buffer(data.to_pybytes().replace(b",", b"."))
    return pa.Array.from_buffers(column.type, len(column), [nulls, offsets, changed], offset=column.offset)


class TextColumn:
    """A column's cells as they were typed. Reading them as numbers is the costly step, so it is done once."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells
        text = concatenated_bytes(cells)
        #: Which of the point and the comma occur in the cells.
        self.marks = {mark for mark in ".," if mark.encode() in text}

    @cached_property
    def floats(self) -> Array | None:
        """The values, if every cell is a gap or a plain number, and their one mark is taken for the decimal mark."""
        if len(self.marks) > 1 or (len(self.cells) > 1000 and TextColumn(self.cells[:20]).floats is None):
            return None
        # These are the gaps that programs write most. Any other takes the slower way through `MISSING`.
        is_gap = pc.or_(pc.equal(self.cells, ""), pc.equal(self.cells, "NA"))
        if not is_gap.true_count:
            return plain_floats(_with_points(self.cells))
        # Not by `if_else` with a null, which in Arrow 18 damages the last cell of a slice.
        if (found := plain_floats(_with_points(self.cells.filter(pc.invert(is_gap))))) is None:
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
        if not numbers + stored:
            return False
        words = len(self.cells) - numbers - np.count_nonzero(matching(self.cells, MISSING))
        return bool(words <= 3 * (numbers + stored))


def _without_currency(column: pa.Array) -> pa.Array:
    """Amounts without their currency. Only the first amount's is removed, so a mixed column stays unreadable."""
    if not (found := re.search(_CURRENCY, " ".join(column[:100].to_pylist()), re.IGNORECASE)):
        return column
    sign = re.escape(found[0])
    return pc.replace_substring_regex(column, f"^(-?){sign}[ \xa0]?(.+)|(.+?)[ \xa0]?{sign}$", r"\1\2\3")


def _shows_decimal(column: TextColumn, mark: str) -> bool:
    """Whether one of the first cells, in a column of plain numbers, has this mark where no thousands could."""
    cells = (cell.as_py() or "" for cell in column.cells[:200])
    return any(mark in cell and not re.fullmatch(AMBIGUOUS, cell) for cell in cells)


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    #: "." or ",", or None while nothing has shown which.
    decimal: str | None = None
    #: The other mark is known to stand between thousands.
    grouped: bool = False
    #: Whether 1.234 is a fraction unless other cells show a decimal comma. It is not in a file with semicolons.
    point_is_usual: bool = True

    def inferred_from(self, columns: Sequence[TextColumn]) -> "Notation":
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
            return matching(column, f"{_number_pattern('.', _SPACERS)}|{_WORDS}") & ~matching(column, AMBIGUOUS)
        numbers = matching(column, f"{_WITH_DECIMAL[self.decimal]}|{_WORDS}")
        if self.grouped or not _has(column, other := _OTHER[self.decimal]):
            return numbers
        return numbers & ~matching(column, AMBIGUOUS.replace("[.,]", f"[{other}]"))

    def plain(self, column: pa.Array) -> pa.Array:
        """Readable cells with a decimal point, an ordinary minus, and nothing between thousands."""
        changes = dict.fromkeys(_SPACERS + _OTHER[self.decimal or "."], "") | {"\u2212": "-"}
        text = concatenated_bytes(column)
        for old, new in changes.items():
            if old.encode() in text:
                column = pc.replace_substring(column, old, new)
        return _with_points(column)

    def is_plain(self, column: TextColumn) -> bool:
        """Whether every cell is a gap, or a number with no mark but the decimal one."""
        return column.marks <= {self.decimal} and column.floats is not None

    def values(self, typed: TextColumn) -> tuple[Array, Mask]:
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
        if re.fullmatch(AMBIGUOUS, _without_currency(pa.array([cell]))[0].as_py()):
            return f"{shown} may be a fraction or thousands", "give the decimal mark, {decimal:.} or {decimal:,}"
        if is_number(cell):
            mark = "comma" if self.decimal == "," else "point"
            return f"expected a number with a decimal {mark}, as in the other cells in use, found {shown}", ""
        if re.fullmatch("[-\u2010-\u2015\u2212]+", cell):  # accountants write 0 so
            return f"{shown} may mean 0 or no value", "write 0, or leave the cell empty"
        return f"expected a number, found {shown}", "write the number alone, or leave the cell empty for none"


# The cells of a whole table.

Positions = NDArray[np.int64]
#: A row's cells as far as it goes.
Row = list[str]


@dataclass(frozen=True)
class Origin:
    """Where cells came from, for messages."""

    source: str
    is_text: bool = True
    #: For a text file, what separates its cells, and its encoding if that is only a guess.
    separator: str | None = None
    code_page: str | None = None
    is_transposed: bool = False
    #: If several matrices stand side by side, the positions of the last one's columns.
    targets: range = range(0)

    def row(self, number: int) -> str:
        """A row of the table as a message calls it."""
        if self.is_transposed:
            return f"column {number}"
        return f"line {number}" if self.is_text else f"row {number}"

    def error(self, cause: str, line: int | None = None, advice: str = "") -> FormatError:
        if line is None or (self.is_text and not self.is_transposed):
            return FormatError(cause, self.source, None if line is None else int(line), advice=advice)
        return FormatError(cause, f"{self.source}, {self.row(line)}", advice=advice)


def numbers_as_text(values: Array) -> pa.Array:
    """Numbers as exact text, null for NaN. Whole ones keep all their digits, since they may be serial numbers."""
    is_whole = (np.floor(values) == values) & (abs(values) < 1e17)
    whole = pa.array(np.where(is_whole, values, 0).astype(np.int64), mask=~is_whole)
    return pc.coalesce(whole.cast(pa.string()), pa.array(values, from_pandas=True).cast(pa.string()))


@dataclass(frozen=True)
class Cells:
    """Columns of trimmed text, null where a row has ended, and the line of the file on which each row starts."""

    columns: Sequence[pa.Array]
    lines: Positions
    #: (rows, columns): the numbers that a workbook or a MAT-file stores as such, which need no parsing; else NaN.
    stored: Array | None = None
    _typed: dict[int, TextColumn] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Cells":
        stored = None if self.stored is None else self.stored[rows]
        return Cells([column[rows] for column in self.columns], self.lines[rows], stored)

    def where(self, keep: Mask) -> "Cells":
        if keep.all():
            return self
        stored = None if self.stored is None else self.stored[keep]
        return Cells([column.filter(keep) for column in self.columns], self.lines[keep], stored)

    def text(self, at: int) -> pa.Array:
        """A column with its stored numbers written out."""
        return (
            self.columns[at]
            if self.stored is None
            else pc.coalesce(numbers_as_text(self.stored[:, at]), self.columns[at])
        )

    def typed(self, at: int) -> TextColumn:
        """A column without its stored numbers."""
        if at not in self._typed:
            column = self.columns[at]
            self._typed[at] = TextColumn(column if self.stored is None else column.filter(np.isnan(self.stored[:, at])))
        return self._typed[at]

    def values(self, at: int, notation: Notation) -> tuple[Array, Mask]:
        """A column's numbers, NaN where missing, and the cells that are neither."""
        if self.stored is None:
            return notation.values(self.typed(at))
        values, faults = self.stored[:, at].copy(), np.zeros(len(self), dtype=bool)
        is_typed = np.isnan(values)
        values[is_typed], faults[is_typed] = notation.values(self.typed(at))
        return values, faults

    def rows(self) -> list[Row]:
        columns = [self.text(at).to_pylist() for at in range(len(self.columns))]
        return [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]

    def any_filled(self) -> Mask:
        """The rows that are not empty."""
        found = np.zeros(len(self), dtype=bool)
        for column in self.columns:
            if found.all():
                break
            found |= filled(column)
        return found


def joined(blocks: Sequence[Cells]) -> Cells:
    """Blocks of one width, one below the other."""
    if len(blocks) == 1:
        return blocks[0]
    columns = [pa.concat_arrays(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
    return Cells(columns, np.concatenate([block.lines for block in blocks]))


def _trimmed(column: pa.Array, origin: Origin) -> pa.Array:
    # As signed bytes, every kind of space is at most 32, so most columns are quickly seen to have none.
    if np.frombuffer(concatenated_bytes(column), np.int8).min(initial=127) > 32:
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    if origin.code_page:  # under a wrong guess, what looks like a no-break space is a part of a name
        return pc.if_else(pc.string_is_ascii(trimmed), trimmed, pc.ascii_trim_whitespace(column))
    return trimmed


def from_columns(columns: Sequence[pa.Array], lines: Positions, origin: Origin, stored: Array | None = None) -> Cells:
    """Cells without the spaces around them, and without empty rows."""
    cells = Cells([_trimmed(column, origin) for column in columns], lines, stored)
    return cells.where(cells.any_filled())


def from_rows(rows: pa.ListArray | list[Row], lines: Positions, origin: Origin) -> Cells:
    """As `from_columns`, from rows of any lengths."""
    lists = pa.array(rows, pa.list_(pa.string())) if isinstance(rows, list) else rows
    offsets = lists.offsets.to_numpy()
    counts = np.diff(offsets)
    width = int(counts.max(initial=0))
    if width > limits.MAX_COLUMNS or width * len(counts) > 50 * (len(lists.values) + len(counts)) + 10**6:
        cause = f"found {width:,} cells, past the limit of {limits.MAX_COLUMNS:,} or far more than in the other rows"
        raise origin.error(cause, lines[counts.argmax()])
    columns = [lists.values.take(pa.array(offsets[:-1] + at, mask=counts <= at)) for at in range(width)]
    return from_columns(columns, lines, origin)


def transposed(blocks: Iterable[Cells], origin: Origin) -> Cells:
    columns: list[Row] = []
    stored = None
    for block in blocks:
        columns += block.rows()
        stored = None if block.stored is None else block.stored.T
        if len(columns) > limits.MAX_COLUMNS or sum(map(len, columns)) > limits.MAX_SHEET_CELLS:
            raise origin.error(f"the limit is {limits.MAX_COLUMNS:,} columns and {limits.MAX_SHEET_CELLS:,} cells")
    count = max(map(len, columns), default=0)
    arrays = [pa.array(column + [None] * (count - len(column)), pa.string()) for column in columns]
    return from_columns(arrays, np.arange(1, count + 1), origin, stored)


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """Rows under named columns. The cells are kept as they were typed, and become numbers when a column is used."""

    origin: Origin
    #: The header's cells, "" where a column has no name; None if the file has no header.
    header: Sequence[str] | None
    cells: Cells
    notation: Notation
    #: The rows above the data that are not the header.
    titles: Cells
    #: The positions of the columns that a workbook hides.
    hidden: Sequence[int]

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def has_header(self) -> bool:
        return self.header is not None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names; column1, column2 and so on where the file gives none."""
        header = self.header or [""] * len(self.cells.columns)
        return tuple(name or f"column{at}" for at, name in enumerate(header, 1))

    def is_empty(self, at: int) -> bool:
        typed = self.cells.typed(at).cells
        return len(typed) == len(self) and not filled(typed).any()

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns that hold numbers."""
        columns = map(self.cells.typed, range(len(self.names)))
        return [at for at, typed in enumerate(columns) if typed.holds_numbers(stored=len(self) - len(typed.cells))]

    @cached_property
    def used(self) -> list[int]:
        """The positions of the columns that have a name or a value."""
        return [at for at in range(len(self.names)) if (self.header and self.header[at]) or not self.is_empty(at)]

    def label(self, column: int) -> str:
        """A column as a message calls it."""
        noun = "row" if self.origin.is_transposed else "column"
        return f"{noun} {excerpt(self.header[column]) if self.header and self.header[column] else column + 1}"

    def error(self, cause: str, row: int | None = None, column: int | None = None, advice: str = "") -> DataError:
        line = "" if row is None else self.origin.row(self.cells.lines[row])
        place = filter(None, [self.origin.source, line, "" if column is None else self.label(column)])
        return DataError(f"{', '.join(place)}: {cause}", advice=advice)

    def using(self, columns: Sequence[int], notation: Notation | None = None) -> Self:
        """With the decimal mark that these columns show, unless it is known, perhaps from an earlier block."""
        return replace(self, notation=(notation or self.notation).inferred_from(list(map(self.cells.typed, columns))))

    def column_values(self, at: int) -> Array:
        """A column's numbers, in the notation that it shows by itself, with NaN for whatever is no number."""
        return self.cells.values(at, self.notation.inferred_from([self.cells.typed(at)]))[0]

    def numbers(self, columns: Sequence[int]) -> Array:
        """(rows, columns) for the columns at these positions, with NaN for a missing value."""
        matrix, notation = np.empty((len(columns), len(self))), self.using(columns).notation
        for values, at in zip(matrix, columns, strict=True):
            values[:], faults = self.cells.values(at, notation)
            if faults.any():
                row = int(faults.argmax())
                cause, advice = notation.fault(self.cells.columns[at][row].as_py())
                raise self.error(cause, row, at, advice)
        return matrix.T
