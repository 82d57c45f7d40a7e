"""Choosing a workbook's sheet, and reading its cells."""

import io
import re
import zipfile
from array import array
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from fistool import limits
from fistool.data.workbooks.appearance import Merged, Packing, appearance
from fistool.errors import FormatError, excerpt, listing, suggestion


class Sheet(NamedTuple):
    """The used part of a sheet, in a form that is quick to send as JSON."""

    name: str
    #: The number of its first row, from 1.
    first_row: int
    #: For each column, its cells as 64-bit floats in Base64, with NaN for what is no number.
    numbers: list[str]
    #: For each column, the texts of the cells that are no numbers, from the top down.
    texts: list[list[str]]
    #: The positions of the hidden ones among the columns.
    hidden: list[int]


def _not_a_workbook(found: str) -> FormatError:
    return FormatError(f"expected a table, found {found}", advice="save the table itself as CSV or as a workbook")


def _packing(data: bytes) -> Packing:
    """Other documents are packed as workbooks are, and are refused here."""
    if not data.startswith(b"PK"):
        if "WordDocument".encode("utf-16-le") in data and "Workbook".encode("utf-16-le") not in data:
            raise _not_a_workbook("a Word document")
        return "xls"
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise FormatError(f"unpacked, it is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV")
    names = archive.namelist()
    if "mimetype" in names and b"spreadsheet" in archive.read("mimetype"):
        return "ods"
    if any(name.startswith("xl/") for name in names):
        return "xlsx"
    raise _not_a_workbook(
        "a Word document" if "word/document.xml" in names else f"a zip archive of {listing(names, 3)}"
    )


def _has_numbers(sheet: CalamineSheet) -> bool:
    return any(re.fullmatch(r"\W*[0-9][\W0-9eE]*", str(cell)) for row in sheet.iter_rows() for cell in row)


def _only_sheet(visible: list[str], load: Callable[[str], CalamineSheet]) -> str | None:
    """The one sheet that may hold data: not an empty one, nor a page of notes."""
    used = [name for name in visible if load(name).start is not None]
    if len(used) > 1:
        used = [name for name in used if _has_numbers(load(name))] or used
    if len(used) > 1:
        raise FormatError(f"found several sheets, {listing(used)}", advice="choose one with {sheet}")
    return used[0] if used else None


def _named_sheet(names: list[str], sheet: str) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = numbered | {name.casefold(): name for name in names}
    if sheet.casefold() not in known:
        raise FormatError(f"no sheet is called {excerpt(sheet)}{suggestion(sheet, names)}; found {listing(names)}")
    return known[sheet.casefold()]


def _fill_down(rows: list[list[Any]], merged: Iterable[Merged], top: int, left: int) -> None:
    """A cell that is merged down a column holds for each of its rows that has values of its own."""
    for (first, column), (last, _) in merged:
        if first >= top and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                if any(cell != "" for cell in row):
                    row[column - left] = rows[first - top][column - left]


def _split(cells: Sequence[Any]) -> tuple[str, list[str]]:
    """A column's `Sheet.numbers` and `Sheet.texts`. A date or a truth value becomes text."""
    numbers = array("d", [cell if type(cell) in (float, int) else nan for cell in cells])
    others = [cell for cell, number in zip(cells, numbers, strict=True) if number != number]
    return b64encode(numbers).decode(), [cell.value if isinstance(cell, CellError) else str(cell) for cell in others]


def read_sheet(path: str, wanted: str | None) -> Sheet:
    """The sheet of this name or number, or else the only one with data."""
    data = Path(path).read_bytes()
    packing = _packing(data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))

    @lru_cache(maxsize=2)  # one sheet of data beside one of notes is parsed only once
    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=packing != "ods")

    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    name = (_only_sheet(visible, load) or names[0]) if wanted is None else _named_sheet(names, wanted)
    sheet = load(name)
    if sheet.start is None:
        return Sheet(name, 1, [], [], [])
    if sheet.height * sheet.width > limits.MAX_SHEET_CELLS:
        raise FormatError(f"the sheet spans more than {limits.MAX_SHEET_CELLS:,} cells, which is the limit: use CSV")
    hidden, merged = appearance(path, packing, name)
    rows, (top, left) = sheet.to_python(preserve_errors=True), sheet.start
    _fill_down(rows, merged if packing == "ods" else sheet.merged_cell_ranges, top, left)
    numbers, texts = zip(*map(_split, zip(*rows, strict=True)), strict=True)
    return Sheet(name, top + 1, list(numbers), list(texts), [at - left for at in hidden])
