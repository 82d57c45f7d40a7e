"""Workbooks and MAT-files as cells."""

from base64 import b64decode
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fistool import limits
from fistool.data.tables.cells import Cells, Origin, Row, from_columns, written
from fistool.errors import FormatError, excerpt
from fistool.formats.isolation import parse_apart
from fistool.formats.mat import read_columns


def is_workbook(head: bytes) -> bool:
    """Whether these are the first bytes of a zip archive (.xlsx, .xlsb, .ods) or of a compound file (.xls)."""
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def workbook_cells(head: bytes, stream: BinaryIO, source: str, sheet: str | int | None) -> tuple[Origin, Cells, list]:
    """The cells, and the positions of the hidden columns."""
    data = head + stream.read(limits.MAX_WORKBOOK_BYTES)
    if len(data) > limits.MAX_WORKBOOK_BYTES:
        raise FormatError(f"the workbook is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV", source)
    wanted = None if sheet is None else str(sheet)
    answer = parse_apart("fistool.data.workbooks.sheets:read_sheet", data, source, "workbook", wanted)
    name, first_row, numbers, texts, hidden = answer
    stored = np.array([np.frombuffer(b64decode(column)) for column in numbers], ndmin=2)
    columns = [
        pc.replace_with_mask(written(values), np.isnan(values), pa.array(others, pa.string()))
        for values, others in zip(stored, texts, strict=False)  # an empty sheet has no texts
    ]
    origin = Origin(f"{source}, sheet {excerpt(name)}", is_text=False)
    return origin, from_columns(columns, first_row + np.arange(stored.shape[1]), origin, stored.T), hidden


def mat_cells(
    head: bytes, stream: BinaryIO, source: str, variable: str | None, transpose: bool
) -> tuple[Origin, Cells, Row | None]:
    """The cells, and the columns' names if there are any."""
    data = head + stream.read(limits.MAX_MAT_BYTES)
    name, names, columns, targets = read_columns(data, source, variable, transpose=transpose)
    count = len(columns[0])
    blank = pa.repeat("", count)
    texts = [pa.array(each, pa.string()) if isinstance(each, list) else blank for each in columns]
    stored = np.array([np.full(count, np.nan) if isinstance(each, list) else each for each in columns])
    origin = Origin(f"{source}, variable {excerpt(name)}", is_text=False, targets=targets)
    return origin, Cells(texts, np.arange(1, count + 1), stored.T), names
