"""Results as CSV or JSON, a block at a time."""

import json
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool.data.tables.cells import matching
from fistool.data.tables.notation import MISSING, NUMBER, TWO_WAYS, Notation, plain_floats
from fistool.data.tables.selection import is_identifier
from fistool.data.tables.table import Table
from fistool.errors import excerpt, warn
from fistool.model import Array

_JSON_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,3})?"


def _number_cells(values: Array) -> pa.Array:
    """The shortest texts that read back as exactly these numbers."""
    cells = pa.array(values).cast(pa.string())
    return pc.if_else(np.isnan(values), "NaN", cells) if np.isnan(values).any() else cells


def _bytes(column: pa.Array) -> bytes:
    """The cells run together."""
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int32)[column.offset :]
    return bytes(data[ends[0] : ends[len(column)]]) if len(column) and data else b""


def _between(before: str, column: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(before, column, after, "")


def csv_cells(column: pa.Array, separator: str) -> pa.Array:
    if plain_floats(column) is not None:
        return column
    text = _bytes(column)
    if any(sign in text for sign in b"=+-@"):
        # A spreadsheet would run such text as a formula; after an apostrophe it stays text.
        formulas = matching(column, r"(?s:[-=+@].+)")
        if formulas.any():
            formulas[formulas] = ~matching(column.filter(formulas), f"{NUMBER}|{MISSING}")
            column = pc.if_else(formulas, _between("'", column, ""), column)
    if any(sign in text for sign in f'{separator}"\r\n'.encode()):
        quoted = _between('"', pc.replace_substring(column, '"', '""'), '"')
        column = pc.if_else(pc.match_substring_regex(column, f'[{separator}"\r\n]'), quoted, column)
    return column


def _json_cells(column: pa.Array, is_numeric: bool) -> pa.Array:
    """Numbers as numbers, with null for what is missing or infinite; anything else as a string."""
    if is_numeric:
        column = pc.if_else(matching(column, f"{MISSING}|-?inf"), "null", column)
    as_is = matching(column, f"{_JSON_NUMBER}|null") if is_numeric else np.zeros(len(column), dtype=bool)
    texts = pa.array(map(json.dumps, column.filter(~as_is).to_pylist()), pa.string())
    return pc.replace_with_mask(column, ~as_is, texts)


class ResultWriter:
    """A table's rows with columns added, as "csv", "tsv", or "json": a list with an object for each row."""

    def __init__(self, stream: BinaryIO, form: str, table: Table, inputs: Sequence[int], names: Sequence[str]) -> None:
        """`inputs` are the positions of the inputs' columns. `names` are those of all the columns written."""
        self._stream, self._inputs, self._is_first = stream, inputs, True
        self._separator = {"csv": ",", "tsv": "\t"}.get(form)
        self._names = names
        self._codes = {at for at in range(len(table.names)) if at not in inputs and is_identifier(table, at)}
        self._numeric = [] if self._separator else [at for at in table.numeric if at not in self._codes]
        self._doubted: set[int] = set()

    def _kept_cells(self, table: Table, at: int) -> pa.Array:
        """A column as it was typed, but for numbers in another notation, which take that of the results."""
        column = table.cells.columns[at]
        if table.notation in (Notation(), Notation(".")) or at in self._codes or at not in table.numeric:
            return column
        if tidy := table.notation.tidy(column):
            return tidy[0]
        readable = table.notation.readable(column)
        if at not in self._doubted and (doubtful := matching(column, TWO_WAYS) & ~readable).any():
            self._doubted.add(at)  # beside the decimal points that are written, 1.234 would pass for a fraction
            cell = excerpt(column[int(doubtful.argmax())].as_py())
            warn(f"{table.label(at)} is copied as typed; if {cell} has a mark for thousands, --decimal , removes it")
        return pc.if_else(readable, table.notation.plain(column), column)

    def write(self, table: Table, inputs: Array, results: Array, flags: tuple[list[str], np.ndarray] | None) -> None:
        """`inputs` are (rows, inputs), `results` (columns, rows), and `flags` some texts with each row's choice."""
        kept = [self._kept_cells(table, at) for at in range(len(table.names))]
        added = list(map(_number_cells, results))
        words = [pa.array(flags[0]).take(flags[1])] if flags else []
        if self._separator:
            self._write_csv([csv_cells(column, self._separator) for column in kept] + added + words, self._separator)
        else:
            parsed = dict(zip(self._inputs, map(_number_cells, inputs.T), strict=True))
            cells = [
                _json_cells(parsed.get(at, each), at in parsed or at in self._numeric) for at, each in enumerate(kept)
            ]
            self._write_json(
                cells + [_json_cells(each, True) for each in added] + [_between('"', each, '"') for each in words]
            )

    def _write_csv(self, columns: list[pa.Array], separator: str) -> None:
        if self._is_first:
            self._stream.write(separator.join(csv_cells(pa.array(self._names), separator).to_pylist()).encode() + b"\n")
            self._is_first = False
        *cells, last = columns
        self._stream.write(_bytes(pc.binary_join_element_wise(*cells, _between("", last, "\n"), separator)))

    def _write_json(self, columns: list[pa.Array]) -> None:
        keys = (f"{', ' if at else ''}{json.dumps(name)}: " for at, name in enumerate(self._names))
        parts = (part for pair in zip(keys, columns, strict=True) for part in pair)
        if rows := _bytes(pc.binary_join_element_wise(",\n  {", *parts, "}", "")):
            self._stream.write(b"[" + rows[1:] if self._is_first else rows)
            self._is_first = False

    def close(self) -> None:
        if not self._separator:
            self._stream.write(b"[]\n" if self._is_first else b"\n]\n")
