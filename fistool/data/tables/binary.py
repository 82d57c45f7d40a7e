"""Workbooks and MAT-files as cells."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool import limits
from fistool.data.tables.cells import Cells, Origin, Row, from_columns
from fistool.data.tables.notation import notation_of
from fistool.errors import FormatError, excerpt
from fistool.formats.isolation import parse_apart
from fistool.formats.mat import read_columns


def is_workbook(head: bytes) -> bool:
    """Whether these are the first bytes of a zip archive (.xlsx, .xlsb, .ods) or of a compound file (.xls)."""
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def _written(values: pa.Array) -> pa.Array:
    """Numbers as exact text. Whole ones keep all their digits, since they may be serial or telephone numbers."""
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 1e17))
    whole = pc.if_else(is_whole, values, None).cast(pa.int64(), safe=False)
    return pc.coalesce(whole.cast(pa.string()), values.cast(pa.string()))


def workbook_cells(
    head: bytes, stream: BinaryIO, source: str, sheet: str | int | None, decimal: str | None
) -> tuple[Origin, Cells]:
    data = head + stream.read(limits.MAX_WORKBOOK_BYTES)
    if len(data) > limits.MAX_WORKBOOK_BYTES:
        raise FormatError(f"the workbook is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV", source)
    wanted = None if sheet is None else str(sheet)
    name, first, rows = parse_apart("fistool.data.workbook:sheet_rows", data, source, "workbook", wanted)
    columns = list(zip(*rows, strict=True))
    texts = [pa.array([cell if type(cell) is str else None for cell in cells], pa.string()) for cells in columns]
    # Numbers that were typed as text may have decimal commas; the true numbers are then written to agree.
    decimal = decimal or notation_of([text.drop_null() for text in texts], point_is_usual=True).decimal
    for at, cells in enumerate(columns):
        values = pa.array([None if type(cell) is str else float(cell) for cell in cells], pa.float64())
        written = _written(values)
        texts[at] = pc.coalesce(texts[at], pc.replace_substring(written, ".", ",") if decimal == "," else written)
    origin = Origin(f"{source}, sheet {excerpt(name)}", is_text=False)
    return origin, from_columns(texts, np.arange(first, first + len(rows)))


def mat_cells(head: bytes, stream: BinaryIO, source: str, variable: str | None) -> tuple[Origin, Cells, Row | None]:
    """The cells, and the columns' names if there are any."""
    name, names, columns = read_columns(head + stream.read(limits.MAX_MAT_BYTES), source, variable)
    texts = [pa.array(each, pa.string()) if isinstance(each, list) else _written(pa.array(each)) for each in columns]
    origin = Origin(f"{source}, variable {excerpt(name)}", is_text=False)
    return origin, Cells(texts, np.arange(1, len(texts[0]) + 1)), names
