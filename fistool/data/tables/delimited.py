"""Text files as cells, a block at a time."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fistool import limits
from fistool.data.tables.cells import Cells, Origin, from_columns, from_rows
from fistool.data.tables.separators import SAMPLE_CHARACTERS, SPACE, find_separator, records
from fistool.errors import excerpt
from fistool.formats.text_files import decode, guess_encoding, is_binary, is_code_page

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
