"""Splitting a text file into cells, a block at a time.

We find the separator ourselves, since `csv.Sniffer` knows neither decimal commas nor titles above a table.
"""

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

BLOCK_BYTES = 2**20
#: Stands for any run of spaces and tabs.
SPACE = " "
#: An object with its first key, alone or in a list, or a list of lists.
_starts_as_json = re.compile(r'[\s\[]*\{\s*"[^"\n]*"\s*:|\s*\[\s*\[[^\]]*,').match
_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = 100
#: These seldom stand inside a cell, as commas and spaces do.
_UNAMBIGUOUS_SIGNS = "\t;|"


def _records(lines: list[str], separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each record, with the number of lines read so far."""
    if separator == SPACE:
        lines = [line.replace("\t", SPACE).strip(" \n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


class _SeparatorScore(NamedTuple):
    """How well a separator splits the first lines into a table. The greatest score wins."""

    has_header: bool
    share_of_numbers: float


def _score(lines: list[str], separator: str) -> _SeparatorScore | None:
    """None if this separator makes no table."""
    rows = [list(filter(None, map(str.strip, row))) for line in lines for _, row in _records([line], separator)]
    numbers = [len(list(filter(is_meant_as_number, row))) for row in rows]
    data = [at for at, row in enumerate(rows) if numbers[at] and (len(row) > 1 or separator in lines[at].strip(" \n"))]
    # From its first row of numbers on, it must split at least a third of the lines that have a digit.
    if not data or 3 * len(data) < sum(1 for line in lines[data[0] :] if re.search("[0-9]", line)):
        return None
    width = Counter(len(rows[at]) for at in data).most_common(1)[0][0]
    first = next(at for at in data if len(rows[at]) == width)
    has_header = any(len(rows[at]) == width > 1 and not numbers[at] for at in range(max(0, first - 2), first))
    return _SeparatorScore(has_header, sum(numbers[at] / len(rows[at]) for at in data) / len(lines))


def _first_lines(text: str) -> list[str]:
    """A sample of the first lines that are neither empty nor comments."""
    size, lines = 0, list[str]()
    uncommented = re.sub(r"(?m)^[#%].*", "", text) if "#" in text or "%" in text else text
    for line in islice(filter(str.strip, io.StringIO(uncommented if uncommented.strip() else text)), _SAMPLE_LINES):
        if size < _SAMPLE_CHARACTERS or len(lines) < 5:
            lines.append(line[:_SAMPLE_CHARACTERS])
            size += len(line)
    return lines


def _find_separator(text: str, decimal: str | None, origin: Origin) -> str:
    """The separator with the best score on the first lines. A single column gets the semicolon."""
    lines = _first_lines(text)
    if all(re.fullmatch(r"[-+.0-9eE \t]+;\n", line) and len(line.split()) > 1 for line in lines):
        return SPACE  # the rows of a matrix, as MATLAB ends them
    if decimal == "," and all(is_number(line.strip()) and " " not in line.strip() for line in lines[1:] or lines):
        return ";"
    sample = "".join(lines)
    present = [each for each in f"{_UNAMBIGUOUS_SIGNS}, " if each in sample or (each == SPACE and "\t" in sample)]
    scores = {each: score for each in present if (score := _score(lines, each))}
    if not scores:  # one column, or no numbers to go by
        counts = {each: sum(each in line for line in lines) for each in f"{_UNAMBIGUOUS_SIGNS},"}
        return next((each for each in counts if 2 * counts[each] > len(lines)), SPACE if len(lines) == 1 else ";")
    clear = [scores[each] for each in _UNAMBIGUOUS_SIGNS if each in scores]
    if clear and (max(clear).has_header or not all(map(is_number, lines[-1].split()))):
        scores.pop(SPACE, None)  # spaces score well only because they cut up labels and dates
    best = max(scores, key=scores.__getitem__)
    is_aligned = len({line.count("\t") for line in lines}) > 1 and len({len(line.split()) for line in lines}) == 1
    if best == "\t" and is_aligned and " " not in sample:
        return SPACE  # two tabs are no empty cell here
    body = [line.strip() for line in lines[1:]]
    if best == "," and not decimal and "," not in lines[0] and all(is_number(x) and "." not in x for x in body):
        cause = f"{excerpt(body[-1])} may be one number or two"
        raise origin.error(cause, advice="give {decimal:,} for one or {separator:,} for two")
    return best


def _count_lines(text: str) -> int:
    """Count the line ends several times as quickly as `str.count`, which would take a tenth of the time."""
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
        line += _count_lines(text)
        if block := lines + end + (rest + "\n" if rest and not following else ""):
            yield block


def _split_by_arrow(text: str, separator: str, first_line: int, origin: Origin) -> Cells | None:
    """Split quickly, if each line is one record. Returns None if the text needs `_split_by_csv`."""
    count = _count_lines(text)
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


def _split_by_csv(text: str, separator: str, first_line: int, origin: Origin) -> tuple[Cells, str]:
    """Rows of any length, with line breaks in quotes; and the text of a last record whose quote is still open."""
    lines = io.StringIO(text).readlines()
    rows, starts, done = [], [], 0
    try:
        for end, row in _records([*lines, "\n"], separator):
            if end > len(lines):
                break
            if end > done + 1:  # a stray quote must not swallow the rows up to the next one
                next(_records(lines[done:end], separator, strict=True))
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
            cells, rest = _split_by_csv(text, separator, line, origin)
        line += _count_lines(text) - _count_lines(rest)
        if len(cells):
            yield cells
    if rest:
        raise _open_quote(origin, line)


def text_cells(
    head: bytes, stream: BinaryIO, origin: Origin, encoding: str | None, separator: str | None, decimal: str | None
) -> tuple[Origin, Iterator[Cells]]:
    """The cells of a file whose first bytes have been read, and how it is written."""
    if b"\0" not in head:  # so that it ends in a whole character; UTF-16 has zeros, and cannot be read by lines
        head += stream.readline(BLOCK_BYTES)
    if encoding is None:
        encoding = guess_encoding(head, origin.source)
        origin = replace(origin, code_page=encoding if is_code_page(encoding) else None)
    texts = _whole_lines(head, stream, encoding, origin)
    first, line = next(texts, ""), 1
    if is_binary(first):
        raise origin.error("expected a table as text, a workbook or a MAT-file, found another kind of file")
    if re.search(r"(?im)^[ \t]*\[System\][ \t]*$", first[:_SAMPLE_CHARACTERS]):
        raise origin.error("expected the table of data here, found a fuzzy system (a .fis file)")
    if _starts_as_json(first):
        raise origin.error("expected a table as text, a workbook or a MAT-file, found JSON: save the rows as CSV")
    if hint := re.match(r'"?sep=([^\w"\n])"?\n', first):  # Excel's way to name the separator
        first, line, separator = first[hint.end() :], 2, separator or hint[1]
    separator = separator or _find_separator(first, decimal, origin)
    if not separator.isascii():
        raise origin.error(f"expected an ASCII separator, found {excerpt(separator)}")
    return replace(origin, separator=separator), _blocks(chain([first], texts), separator, line, origin)
