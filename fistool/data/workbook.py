"""A workbook's sheet as rows. This runs apart; see `isolation`."""

import datetime
import re
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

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
        raise FormatError(f"found several sheets, {listing(used)}: choose one with --sheet")
    return (used or names)[0]


def _named_sheet(names: list[str], sheet: str) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = numbered | {name.casefold(): name for name in names}
    if sheet.casefold() not in known:
        raise FormatError(f"no sheet is called {excerpt(sheet)}{suggestion(sheet, names)}; found {listing(names)}")
    return known[sheet.casefold()]


def sheet_rows(path: str, sheet: str | None) -> tuple[str, int, list[list[str | float]]]:
    """The sheet's name, the number of its first used row, and its cells."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise FormatError(f"unpacked, it is past the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MB: use CSV")
    with Path(path).open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    found = _sheet(book, _only_sheet(book, names) if sheet is None else _named_sheet(names, sheet))
    if found.height * found.width > limits.MAX_SHEET_CELLS:
        raise FormatError(f"the sheet spans more than {limits.MAX_SHEET_CELLS:,} cells, which is the limit: use CSV")
    rows = found.to_python(preserve_errors=True)
    return found.name, (found.start or (0, 0))[0] + 1, [list(map(_cell, row)) for row in rows]
