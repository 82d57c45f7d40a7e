"""A workbook's sheet as rows. This runs apart; see `isolation`."""

import datetime
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fistool import limits
from fistool.errors import FormatError, excerpt, listing, suggestion


def _cell(value: Any) -> str | float:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | bool):
        return str(value)
    return value


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _has_numbers(sheet: CalamineSheet) -> bool:
    return any(re.fullmatch(r"\W*[0-9][\W0-9eE]*", str(cell)) for row in sheet.iter_rows() for cell in row)


def _only_sheet(book: CalamineWorkbook, names: list[str]) -> str:
    """The one sheet that may hold data: not a hidden one, an empty one or a page of notes."""
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    used = [name for name in names if name in shown and _sheet(book, name).start is not None]
    if len(used) > 1:
        used = [name for name in used if _has_numbers(_sheet(book, name))] or used
    if len(used) > 1:
        raise FormatError(f"found several sheets, {listing(used)}", advice="choose one with {sheet}")
    return (used or names)[0]


def _named_sheet(names: list[str], sheet: str) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = numbered | {name.casefold(): name for name in names}
    if sheet.casefold() not in known:
        raise FormatError(f"no sheet is called {excerpt(sheet)}{suggestion(sheet, names)}; found {listing(names)}")
    return known[sheet.casefold()]


def _require_workbook(path: str) -> None:
    """Other documents are packed as workbooks are."""
    found = None
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise FormatError(f"unpacked, it is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV")
            names = archive.namelist()
            is_ods = "mimetype" in names and b"spreadsheet" in archive.read("mimetype")
        if not (is_ods or any(name.startswith("xl/") for name in names)):
            found = "a Word document" if "word/document.xml" in names else f"a zip archive of {listing(names, 3)}"
    elif "WordDocument".encode("utf-16-le") in (data := Path(path).read_bytes()):
        found = None if "Workbook".encode("utf-16-le") in data else "a Word document"
    if found:
        raise FormatError(f"expected a table, found {found}", advice="save the table itself as CSV or as a workbook")


def _hidden_columns(path: str, name: str) -> list[int]:
    """From 0. Calamine does not tell them, so they are known for .xlsx files only."""
    hidden: list[int] = []
    with suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        keys = {each.get("name"): key for each in sheets for tag, key in each.items() if tag.endswith("}id")}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = {link.get("Id"): link.attrib["Target"] for link in links}[keys[name]]
        with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as stream:
            for _, element in ElementTree.iterparse(stream, ["start"]):
                if element.tag.endswith("}sheetData"):
                    break
                if element.tag.endswith("}col") and element.get("hidden") in ("1", "true"):
                    hidden += range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), limits.MAX_COLUMNS))
    return hidden


def sheet_rows(path: str, sheet: str | None) -> tuple[str, int, list[list[str | float]], list[int]]:
    """The sheet's name, the number of its first used row, its cells, and which of their columns are hidden."""
    _require_workbook(path)
    with Path(path).open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    name = _only_sheet(book, names) if sheet is None else _named_sheet(names, sheet)
    try:
        found = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = found.merged_cell_ranges
    except MergedCellsNotSupported:
        found, merged = _sheet(book, name), []
    if found.height * found.width > limits.MAX_SHEET_CELLS:
        raise FormatError(f"the sheet spans more than {limits.MAX_SHEET_CELLS:,} cells, which is the limit: use CSV")
    rows = [list(map(_cell, row)) for row in found.to_python(preserve_errors=True)]
    top, left = found.start or (0, 0)
    is_used = [any(cell != "" for cell in row) for row in rows]
    # A cell that is merged down a column holds for each row that has values of its own.
    for (first, column), (last, _) in merged:
        if first >= top and 0 <= column - left < found.width:
            for at in range(first - top + 1, min(last - top + 1, len(rows))):
                rows[at][column - left] = rows[first - top][column - left] if is_used[at] else ""
    return name, top + 1, rows, [at - left for at in _hidden_columns(path, name)]
