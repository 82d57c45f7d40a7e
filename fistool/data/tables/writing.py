"""Results as CSV, JSON or a workbook, a block at a time."""

import codecs
import json
import math
from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.tables.cells import MISSING, NUMBER, Grid, concatenated_bytes, matching
from fistool.data.tables.selection import is_code
from fistool.errors import DataError
from fistool.model import Array

#: Some texts, with None for no answer, and each row's position among them.
Choices = tuple[Sequence[str | None], np.ndarray]

#: What becomes a number in a workbook. A leading zero or a long run of digits is a code, and would be changed.
_SHEET_NUMBER = r"[-+]?(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?"
_JSON_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,3})?"


def _number_cells(values: Array) -> pa.Array:
    """The shortest texts that read back as exactly these numbers."""
    cells = pa.array(values).cast(pa.string())
    return pc.if_else(np.isnan(values), "NaN", cells) if np.isnan(values).any() else cells


def _wrapped(before: str, column: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(before, column, after, "")


def _without_formulas(column: pa.Array) -> pa.Array:
    """A spreadsheet would run text such as =A1 as a formula. After an apostrophe it stays text."""
    text = concatenated_bytes(column)
    if any(sign in text for sign in b"=+-@") and (formulas := matching(column, r"(?s:[-=+@].+)")).any():
        formulas[formulas] = ~matching(column.filter(formulas), f"{NUMBER}|{MISSING}")
        return pc.if_else(formulas, _wrapped("'", column, ""), column)
    return column


def _quoted(column: pa.Array, separator: str) -> pa.Array:
    """With quotes around the cells that need them."""
    text = concatenated_bytes(column)
    if not any(sign in text for sign in f'{separator}"\r\n'.encode()):
        return column
    doubled = pc.replace_substring(column, '"', '""') if b'"' in text else column
    return pc.if_else(matching(column, f'(?s:.*[{separator}"\r\n].*)'), _wrapped('"', doubled, '"'), column)


def csv_cells(column: pa.Array, separator: str) -> pa.Array:
    """Any text as cells of a CSV file."""
    return _quoted(_without_formulas(column), separator)


def _json_cells(column: pa.Array, is_numeric: bool) -> pa.Array:
    """Numbers as numbers, with null for what is missing or infinite; anything else as a string."""
    if is_numeric:
        column = pc.if_else(matching(column, f"{MISSING}|-?inf"), "null", column)
    as_is = matching(column, f"{_JSON_NUMBER}|null") if is_numeric else np.zeros(len(column), dtype=bool)
    texts = pa.array(map(json.dumps, column.filter(~as_is).to_pylist()), pa.string())
    return pc.replace_with_mask(column, ~as_is, texts)


def _insert_byte_order_mark(stream: BinaryIO) -> None:
    """Put a byte-order mark before all that has been written."""
    for start in reversed(range(0, stream.tell(), 2**20)):
        stream.seek(start)
        block = stream.read(2**20)
        stream.seek(start + len(codecs.BOM_UTF8))
        stream.write(block)
    stream.seek(0)
    stream.write(codecs.BOM_UTF8)


class ResultWriter:
    """A table's rows with columns added, as "csv", "tsv", or "json": a list with an object for each row."""

    def __init__(self, stream: BinaryIO, form: str, table: Grid, inputs: Sequence[int], names: Sequence[str]) -> None:
        """`inputs` are the positions of the columns of numeric inputs. `names` are those of all the columns written."""
        self._stream, self._inputs, self._is_first = stream, inputs, True
        self._separator = {"csv": ",", "tsv": "\t"}.get(form)
        self._names = names
        self._numeric = [] if self._separator else [at for at in table.numeric if not is_code(table, at)]
        # Text goes back through the guess that read it, so its bytes are kept even if the guess is wrong.
        self._code_page = table.origin.code_page if self._separator else None
        self._is_ascii = True

    def _kept_cells(self, table: Grid, at: int) -> pa.Array:
        """A column as it was typed. Only the inputs take the notation of the results."""
        column, notation = table.cells.text(at), table.notation
        if at not in self._inputs or not (notation.decimal == "," or notation.grouped):
            return column
        if table.cells.stored is None and notation.is_plain(table.cells.typed(at)):
            return notation.plain(column)
        is_typed = True if table.cells.stored is None else np.isnan(table.cells.stored[:, at])
        return pc.if_else(notation.readable(column) & is_typed, notation.plain(column), column)

    def _put(self, data: bytes) -> None:
        if not data.isascii():
            self._is_ascii = False
            data = data.decode().encode(self._code_page, "backslashreplace") if self._code_page else data
        self._stream.write(data)

    def _added_cells(self, column: Array | Choices) -> pa.Array:
        if not isinstance(column, tuple):
            return _number_cells(column) if self._separator else _json_cells(_number_cells(column), True)
        texts, positions = column
        if self._separator:
            return csv_cells(pa.array([text or "" for text in texts]), self._separator).take(positions)
        return pa.array(map(json.dumps, texts), pa.string()).take(positions)

    def write(self, table: Grid, inputs: Array, results: Sequence[Array | Choices]) -> None:
        """`inputs` are (rows, inputs), and `results` the columns to add."""
        kept = [self._kept_cells(table, at) for at in range(len(table.names))]
        added = [self._added_cells(each) for each in results]
        if self._separator:
            # Plain numbers are no formulas, and searching them for one would be slow.
            is_plain = [table.cells.typed(at).floats is not None for at in range(len(kept))]
            kept = [
                column if plain else _without_formulas(column) for column, plain in zip(kept, is_plain, strict=True)
            ]
            self._write_csv([_quoted(column, self._separator) for column in kept] + added, self._separator)
        else:
            parsed = dict(zip(self._inputs, map(_number_cells, inputs.T), strict=True))
            cells = [
                _json_cells(parsed.get(at, each), at in parsed or at in self._numeric) for at, each in enumerate(kept)
            ]
            self._write_json(cells + added)

    def _write_csv(self, columns: list[pa.Array], separator: str) -> None:
        if self._is_first:
            self._put(separator.join(csv_cells(pa.array(self._names), separator).to_pylist()).encode() + b"\n")
            self._is_first = False
        if len(lines := pc.binary_join_element_wise(*columns, separator)):
            self._put(
                concatenated_bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")) + b"\n"
            )

    def _write_json(self, columns: list[pa.Array]) -> None:
        keys = (f"{', ' if at else ''}{json.dumps(name)}: " for at, name in enumerate(self._names))
        parts = (part for pair in zip(keys, columns, strict=True) for part in pair)
        if rows := concatenated_bytes(pc.binary_join_element_wise(",\n  {", *parts, "}", "")):
            self._stream.write(b"[" + rows[1:] if self._is_first else rows)
            self._is_first = False

    def close(self, is_file: bool) -> None:
        """`is_file` says that the stream is a new file, which Excel takes for UTF-8 only if it is marked so."""
        if is_file and self._separator and not (self._is_ascii or self._code_page):
            _insert_byte_order_mark(self._stream)
        if not self._separator:
            self._stream.write(b"[]\n" if self._is_first else b"\n]\n")


class _EveryDigit(float):
    """XlsxWriter formats a number with 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


class WorkbookWriter:
    """As `ResultWriter`, to one sheet of an .xlsx file. Text stays text, even if it looks like a formula."""

    def __init__(self, stream: BinaryIO, inputs: Sequence[int], names: Sequence[str]) -> None:
        import xlsxwriter  # only this format needs it

        self._inputs, self._row = inputs, 0
        # The rows wait in a file there, which goes even if the workbook is never closed.
        self._folder = TemporaryDirectory(ignore_cleanup_errors=True)
        self._book = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": self._folder.name, "use_zip64": True}
        )
        self._sheet = self._book.add_worksheet()
        self.append(names)

    def append(self, row: Sequence[str | float | None]) -> None:
        for at, cell in enumerate(row):
            if isinstance(cell, float) and math.isfinite(cell):
                status = self._sheet.write_number(self._row, at, _EveryDigit(cell))
            elif not (text := "NaN" if cell != cell else str(cell or "")):
                continue
            elif text.startswith("<r>"):  # XlsxWriter would take it for its own markup
                status = self._sheet.write_rich_string(self._row, at, text[0], text[1], text[2:])
            else:
                status = self._sheet.write_string(self._row, at, text)
            if status:
                limits = "1,048,576 rows, 16,384 columns and 32,767 characters a cell"
                raise DataError(f"row {self._row + 1:,} of the answer is past a sheet's {limits}: write it as .csv")
        self._row += 1

    def _kept_cells(self, table: Grid, at: int, inputs: Array) -> list[str | float | None]:
        texts = table.cells.text(at)
        if at in self._inputs:
            numbers = inputs[:, self._inputs.index(at)]
        elif table.cells.stored is not None:
            numbers = table.cells.stored[:, at]
        elif is_code(table, at):
            return texts.to_pylist()
        else:
            numbers = np.where(matching(texts, _SHEET_NUMBER), table.cells.values(at, table.notation)[0], np.nan)
        pairs = zip(numbers.tolist(), texts.to_pylist(), strict=True)
        return [number if math.isfinite(number) else text for number, text in pairs]

    def write(self, table: Grid, inputs: Array, results: Sequence[Array | Choices]) -> None:
        columns = [self._kept_cells(table, at, inputs) for at in range(len(table.names))]
        columns += [[each[0][at] for at in each[1]] if isinstance(each, tuple) else each.tolist() for each in results]
        for row in zip(*columns, strict=True):
            self.append(row)

    def close(self, is_file: bool = True) -> None:
        self._book.close()
        self._folder.cleanup()
