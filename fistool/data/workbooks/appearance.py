"""What Calamine does not tell of a sheet: its hidden columns, and the merged cells of an .ods file.

Rows and columns count from 0, and from the corner of the sheet.
"""

import posixpath
import struct
import zipfile
from collections.abc import Iterator
from typing import IO, Literal, NamedTuple
from xml.etree import ElementTree

from fistool import limits

#: How a workbook is packed. An .xlsb file is packed as an .xlsx file is.
Packing = Literal["xls", "xlsx", "ods"]
#: The (row, column) of a merged cell's first corner, and of its last.
Merged = tuple[tuple[int, int], tuple[int, int]]

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
#: The records of an .xlsb file that [MS-XLSB] calls BrtColInfo, BrtBeginSheetData and BrtBundleSh.
_XLSB_COLUMNS, _XLSB_CELLS, _XLSB_SHEET = 60, 145, 156


class Appearance(NamedTuple):
    hidden_columns: list[int]
    merged_cells: list[Merged]


def _columns(first: int, last: int) -> range:
    return range(first, min(last + 1, limits.MAX_COLUMNS))


def _of_ods(archive: zipfile.ZipFile, sheet: str) -> Appearance:
    """A sheet lists its columns and then its rows, and one element may stand for a run of equal ones."""
    found = Appearance([], [])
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
            yield from _columns(first, last) if flags & 1 else ()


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


def appearance(path: str, packing: Packing, sheet: str) -> Appearance:
    if packing == "xls":
        return Appearance(_hidden_in_xls(path, sheet), [])
    with zipfile.ZipFile(path) as archive:
        return _of_ods(archive, sheet) if packing == "ods" else Appearance(_hidden_in_package(archive, sheet), [])
