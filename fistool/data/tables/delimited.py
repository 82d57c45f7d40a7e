"""Text files as cells, a block at a time."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fistool import limits
from fistool.data.tables.cells import Cells, Origin, Row, from_columns, from_rows, is_meant_as_number, is_number
from fistool.errors import excerpt
from fistool.formats.text_files import decode, guess_encoding, is_binary, is_code_page

# Finding what separates the cells of a text file.
#
# `csv.Sniffer` will not do, as it knows neither decimal commas nor titles above a table.


#: Stands for any run of spaces and tabs.
SPACE = " "
SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = 100
#: These seldom stand inside a cell, as commas and spaces do.
_CLEAR_SIGNS = "\t;|"


def records(lines: list[str], separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each record, with the number of lines read so far."""
    if separator == SPACE:
        lines = [line.replace("\t", SPACE).strip(" \n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


class _Merit(NamedTuple):
    """How much of a table a separator makes. The greater is the better."""

    has_header: bool
    share_of_numbers: float


def _merit(lines: list[str], separator: str) -> _Merit | None:
    """None if this separator makes no table."""
    rows = [list(filter(None, map(str.strip, row))) for line in lines for _, row in records([line], separator)]
    numbers = [len(list(filter(is_meant_as_number, row))) for row in rows]
    data = [at for at, row in enumerate(rows) if numbers[at] and (len(row) > 1 or separator in lines[at].strip(" \n"))]
    if not data or 3 * len(data) < sum(1 for line in lines[data[0] :] if re.search("[0-9]", line)):
        return None
    width = Counter(len(rows[at]) for at in data).most_common(1)[0][0]
    first = next(at for at in data if len(rows[at]) == width)
    has_header = any(len(rows[at]) == width > 1 and not numbers[at] for at in range(max(0, first - 2), first))
    return _Merit(has_header, sum(numbers[at] / len(rows[at]) for at in data) / len(lines))


def _first_lines(text: str) -> list[str]:
    """Some that are neither empty nor comments."""
    size, lines = 0, list[str]()
    uncommented = re.sub(r"(?m)^[#%].*", "", text) if "#" in text or "%" in text else text
    for line in islice(filter(str.strip, io.StringIO(uncommented if uncommented.strip() else text)), _SAMPLE_LINES):
        if size < SAMPLE_CHARACTERS or len(lines) < 5:
            lines.append(line[:SAMPLE_CHARACTERS])
            size += len(line)
    return lines


def find_separator(text: str, decimal: str | None, origin: Origin) -> str:
    """The separator that makes the most of a table of the first lines. A single column gets the semicolon."""
    lines = _first_lines(text)
    if all(re.fullmatch(r"[-+.0-9eE \t]+;\n", line) and len(line.split()) > 1 for line in lines):
        return SPACE  # the rows of a matrix, as MATLAB ends them
    if decimal == "," and all(is_number(line.strip()) and " " not in line.strip() for line in lines[1:] or lines):
        return ";"
    sample = "".join(lines)
    present = [each for each in f"{_CLEAR_SIGNS}, " if each in sample or (each == SPACE and "\t" in sample)]
    merits = {each: merit for each in present if (merit := _merit(lines, each))}
    if not merits:  # one column, or no numbers to go by
        counts = {each: sum(each in line for line in lines) for each in f"{_CLEAR_SIGNS},"}
        return next((each for each in counts if 2 * counts[each] > len(lines)), SPACE if len(lines) == 1 else ";")
    clear = [merits[each] for each in _CLEAR_SIGNS if each in merits]
    if clear and (max(clear).has_header or not all(map(is_number, lines[-1].split()))):
        merits.pop(SPACE, None)  # its gain comes from cutting up labels and dates
    best = max(merits, key=merits.__getitem__)
    is_aligned = len({line.count("\t") for line in lines}) > 1 == len({len(line.split()) for line in lines})
    if best == "\t" and is_aligned and " " not in sample:
        return SPACE  # two tabs are no empty cell here
    body = [line.strip() for line in lines[1:]]
    if best == "," and not decimal and "," not in lines[0] and all(is_number(x) and "." not in x for x in body):
        cause = f"{excerpt(body[-1])} may be one number or two"
        raise origin.error(cause, advice="give {decimal:,} for one or {separator:,} for two")
    return best


BLOCK_BYTES = 2**20


def _line_ends(text: str) -> int:
    """Several times as quick as `str.count`, which would take a tenth of the time of reading a file."""
    return int(np.count_nonzero(np.frombuffer(text.encode(errors="replace"), np.uint8) == ord("\n")))


def _whole_lines(head: bytes, stream: BinaryIO, encoding: str, origin: Origin) -> Iterator[str]:
    """The text in blocks that end with a plain line end."""
    decode(b"\0" * 4, origin.source, encoding)  # refuses an unknown encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, rest = 1, ""
    for data, following in pairwise(chain([head], iter(lambda: stream.read(BLOCK_BYTES), b""), [b""])):
        try:
            text = rest + decoder.decode(data, not following).replace("\ufeff", "").replace("\x1a", "")  # DOS's end
        except UnicodeError as error:
            line += data.count(b"\n", 0, getattr(error, "start", 0))
            raise origin.error(f"expected {encoding} text", line, "give the encoding with {encoding}") from None
        lines, end, rest = text.rpartition("\n")
        if len(rest) > limits.MAX_TABLE_LINE:
            raise origin.error(f"found a line of more than {limits.MAX_TABLE_LINE:,} characters, which is the limit")
        line += _line_ends(text)
        if block := lines + end + (rest + "\n" if rest and not following else ""):
            yield block


def _split_by_arrow(text: str, separator: str, first_line: int, origin: Origin) -> Cells | None:
    """The quick way, for a record on each line; None if the text needs more care."""
    count = _line_ends(text)
    lines = np.arange(first_line, first_line + count)
    has_quotes = '"' in text
    if separator == SPACE:
        if has_quotes:
            return None
        trimmed = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text[:-1]]), "\n").values)
        return from_rows(pc.ascii_split_whitespace(trimmed), lines, origin)
    names = list(map(str, range(re.sub('"[^"]*"', "", text[: text.index("\n")]).count(separator) + 1)))
    if len(names) > limits.MAX_COLUMNS or count * len(names) > 4 * len(text):
        return None
    if has_quotes and f'{separator} "' in text:  # Arrow knows a quote only at the very start of a cell
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer((text + "\n").encode()),  # the empty row at the end is lost if a quote is still open
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(text) + 4),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != count + 1 or table.column(0).num_chunks > 1:
        return None
    return from_columns([column.chunk(0)[:count] for column in table.columns], lines, origin)


def _split_with_care(text: str, separator: str, first_line: int, origin: Origin) -> tuple[Cells, str]:
    """Rows of any length, with line breaks in quotes; and the text of a last record whose quote is still open."""
    lines = io.StringIO(text).readlines()
    rows, starts, done = [], [], 0
    try:
        for end, row in records([*lines, "\n"], separator):
            if end > len(lines):
                break
            if end > done + 1:  # a stray quote must not swallow the rows up to the next one
                next(records(lines[done:end], separator, strict=True))
            rows.append(row)
            starts.append(first_line + done)
            done = end
    except csv.Error:
        raise _open_quote(origin, first_line + done) from None
    return from_rows(rows, np.array(starts, dtype=np.int64), origin), "".join(lines[done:])


def _open_quote(origin: Origin, line: int) -> Exception:
    return origin.error(f"found a quote that is not closed, or a cell past {csv.field_size_limit():,} characters", line)


def _blocks(texts: Iterator[str], separator: str, line: int, origin: Origin) -> Iterator[Cells]:
    """`line` is the number of the first line."""
    rest = ""
    for text in filter(None, texts):
        text, rest = rest + text, ""
        if separator == SPACE:
            text = text.replace(";\n", "\n")  # how a matrix's rows end in MATLAB
        cells = _split_by_arrow(text, separator, line, origin)
        if cells is None:
            cells, rest = _split_with_care(text, separator, line, origin)
        line += _line_ends(text) - _line_ends(rest)
        if len(cells):
            yield cells
    if rest:
        raise _open_quote(origin, line)


def text_cells(
    head: bytes, stream: BinaryIO, origin: Origin, encoding: str | None, separator: str | None, decimal: str | None
) -> tuple[Origin, Iterator[Cells]]:
    """The cells of a file whose first bytes have been read, and how it is written."""
    head += b"" if b"\0" in head else stream.readline(BLOCK_BYTES)  # so that it ends in a whole character
    if encoding is None:
        encoding = guess_encoding(head, origin.source)
        origin = replace(origin, code_page=encoding if is_code_page(encoding) else None)
    texts = _whole_lines(head, stream, encoding, origin)
    first, line = next(texts, ""), 1
    if is_binary(first):
        raise origin.error("expected a table as text, a workbook or a MAT-file, found another kind of file")
    if re.search(r"(?im)^[ \t]*\[System\][ \t]*$", first[:SAMPLE_CHARACTERS]):
        raise origin.error("expected the table of data here, found a fuzzy system (a .fis file)")
    if hint := re.match(r'"?sep=([^\w"\n])"?\n', first):  # Excel's way to name the separator
        first, line, separator = first[hint.end() :], 2, separator or hint[1]
    separator = separator or find_separator(first, decimal, origin)
    if not separator.isascii():
        raise origin.error(f"expected an ASCII separator, found {excerpt(separator)}")
    return replace(origin, separator=separator), _blocks(chain([first], texts), separator, line, origin)
