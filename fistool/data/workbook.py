"""Choosing a workbook's sheet, and reading its cells. This runs in a process of its own.

Calamine reads the cells. It does not report hidden columns, nor the merged cells of an .ods file, so we read those
from the file ourselves. Their rows and columns count from 0, and from the corner of the sheet.
"""

import io
import posixpath
import re
import struct
import zipfile
from array import array
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from math import isnan, nan
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from fistool import limits
from fistool.errors import FormatError, excerpt, listing, suggestion

#: How a workbook is packed. An .xlsb file is packed as an .xlsx file is.
Packing = Literal["xls", "xlsx", "ods"]
#: The (row, column) of a merged cell's first corner, and of its last.
Merged = tuple[tuple[int, int], tuple[int, int]]

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
#: The records of an .xlsb file that [MS-XLSB] calls BrtColInfo, BrtBeginSheetData and BrtBundleSh.
_XLSB_COLUMNS, _XLSB_CELLS, _XLSB_SHEET = 60, 145, 156


class _Formatting(NamedTuple):
    hidden_columns: list[int]
    merged_cells: list[Merged]


def _columns(first: int, last: int) -> range:
    return range(first, min(last + 1, limits.MAX_COLUMNS))


def _ods_formatting(archive: zipfile.ZipFile, sheet: str) -> _Formatting:
    """A sheet lists its columns and then its rows, and one element may stand for a run of equal ones."""
    found = _Formatting([], [])
    with archive.open("content.xml") as stream:
        events = ElementTree.iterparse(stream, ["start", "end"])
        for _, element in events:
            if element.tag == f"{_ODS}table" and element.get(f"{_ODS}name") == sheet:
                break
            element.clear()
        row = column = 0
        for event, element in events:
            if event == "start" or not element.tag.startswith(_ODS):
                continue
            tag, count = element.tag.removeprefix(_ODS), int(element.get(f"{_ODS}number-columns-repeated", 1))
            if tag == "table":
                break
            if tag == "table-column":
                if element.get(f"{_ODS}visibility", "visible") != "visible":
                    found.hidden_columns.extend(_columns(column, column + count - 1))
                column += count
            elif tag == "table-row":
                found.merged_cells.extend(_merged_in_ods(element, row))
                row += int(element.get(f"{_ODS}number-rows-repeated", 1))
                element.clear()
    return found


def _merged_in_ods(cells: ElementTree.Element, row: int) -> Iterator[Merged]:
    column = 0
    for cell in cells:
        if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
            yield (row, column), (row + height - 1, column)
        column += int(cell.get(f"{_ODS}number-columns-repeated", 1))


def _part(archive: zipfile.ZipFile, path: str) -> IO[bytes]:
    """A part of an .xlsx or .xlsb file. Programs differ in the letter case and the slashes of its name."""
    names = {name.replace("\\", "/").casefold(): name for name in archive.namelist()}
    return archive.open(names[path.casefold()])


def _links(archive: zipfile.ZipFile, path: str) -> Iterator[tuple[ElementTree.Element, str]]:
    """Each link from a part to another, with the other's path. The empty path stands for the whole file."""
    folder, name = posixpath.split(path)
    for link in ElementTree.parse(_part(archive, posixpath.join(folder, "_rels", f"{name}.rels"))).getroot():
        yield link, posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")


def _xlsx_link(book: IO[bytes], sheet: str) -> str:
    entry = next(each for each in ElementTree.parse(book).iterfind(".//{*}sheet") if each.get("name") == sheet)
    return next(value for key, value in entry.items() if key.endswith("}id"))


def _hidden_in_xlsx(sheet: IO[bytes]) -> Iterator[int]:
    for _, element in ElementTree.iterparse(sheet, ["start"]):
        if element.tag.endswith("}sheetData"):
            return
        if element.tag.endswith("}col") and element.get("hidden") in ("1", "true"):
            yield from _columns(int(element.attrib["min"]) - 1, int(element.attrib["max"]) - 1)


def _xlsb_records(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each record's type and contents. The type and the size come seven bits to a byte, the lowest first."""

    def number() -> int | None:
        value = 0
        for shift in range(0, 28, 7):
            if not (byte := stream.read(1)):
                return None
            value |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                break
        return value

    while (kind := number()) is not None:
        yield kind, stream.read(number() or 0)


def _xlsb_link(book: IO[bytes], sheet: str) -> str:
    """A sheet's record has two numbers, the link and the name. Each text is UTF-16, after its length."""
    links = {}
    for kind, record in _xlsb_records(book):
        if kind == _XLSB_SHEET:
            end = 12 + 2 * int.from_bytes(record[8:12], "little")
            links[record[end + 4 :].decode("utf-16-le")] = record[12:end].decode("utf-16-le", "replace")
    return links[sheet]


def _hidden_in_xlsb(sheet: IO[bytes]) -> Iterator[int]:
    for kind, record in _xlsb_records(sheet):
        if kind == _XLSB_CELLS:
            return
        if kind == _XLSB_COLUMNS:
            first, last, _width, _style, flags = struct.unpack_from("<4IH", record)
            if flags & 1:
                yield from _columns(first, last)


def _hidden_in_package(archive: zipfile.ZipFile, sheet: str) -> list[int]:
    """An .xlsx and an .xlsb file have the same parts, as XML or as binary records."""
    book = next(path for link, path in _links(archive, "") if link.attrib["Type"].endswith("/officeDocument"))
    link_to, hidden_in = (_xlsb_link, _hidden_in_xlsb) if book.endswith(".bin") else (_xlsx_link, _hidden_in_xlsx)
    paths = {link.get("Id"): path for link, path in _links(archive, book)}
    return list(hidden_in(_part(archive, paths[link_to(_part(archive, book), sheet)])))


def _hidden_in_xls(path: str, sheet: str) -> list[int]:
    import xlrd

    with xlrd.open_workbook(path, formatting_info=True, on_demand=True, ignore_workbook_corruption=True) as book:
        return [at for at, column in book.sheet_by_name(sheet).colinfo_map.items() if column.hidden]


def _formatting(path: str, packing: Packing, sheet: str) -> _Formatting:
    if packing == "xls":
        return _Formatting(_hidden_in_xls(path, sheet), [])
    with zipfile.ZipFile(path) as archive:
        return (
            _ods_formatting(archive, sheet) if packing == "ods" else _Formatting(_hidden_in_package(archive, sheet), [])
        )


class SheetCells(NamedTuple):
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
    """How the workbook is packed. Other documents that are packed in the same ways are refused."""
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
    """Copy each cell that is merged down a column into those of its rows that are not empty."""
    for (first, column), (last, _) in merged:
        if first >= top and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                if any(cell != "" for cell in row):
                    row[column - left] = rows[first - top][column - left]


def _numbers_and_texts(cells: Sequence[Any]) -> tuple[str, list[str]]:
    """A column's `SheetCells.numbers` and `SheetCells.texts`. A date or a truth value becomes text."""
    numbers = array("d", [cell if type(cell) in (float, int) else nan for cell in cells])
    others = [cell for cell, number in zip(cells, numbers, strict=True) if isnan(number)]
    return b64encode(numbers).decode(), [cell.value if isinstance(cell, CellError) else str(cell) for cell in others]


def read_sheet(path: str, wanted: str | None) -> SheetCells:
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
        return SheetCells(name, 1, [], [], [])
    if sheet.height * sheet.width > limits.MAX_SHEET_CELLS:
        raise FormatError(f"the sheet spans more than {limits.MAX_SHEET_CELLS:,} cells, which is the limit: use CSV")
    hidden, merged = _formatting(path, packing, name)
    rows, (top, left) = sheet.to_python(preserve_errors=True), sheet.start
    _fill_down(rows, merged if packing == "ods" else sheet.merged_cell_ranges, top, left)
    numbers, texts = zip(*map(_numbers_and_texts, zip(*rows, strict=True)), strict=True)
    return SheetCells(name, top + 1, list(numbers), list(texts), [at - left for at in hidden])


def sheet_names(path: str) -> list[str]:
    """The names of the workbook's sheets of cells, for a user to choose from."""
    with Path(path).open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    return [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
