"""The names of the parts of a workbook or a MAT-file. They are read in a process of their own."""

from pathlib import Path

from python_calamine import CalamineWorkbook, SheetTypeEnum

from fistool.formats.mat_contents import contents_of, is_matrix, is_system


def sheets(path: str) -> list[str]:
    with Path(path).open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    return [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]


def systems(path: str) -> list[str]:
    return [name for name, value in contents_of(path).items() if is_system(value)]


def matrices(path: str) -> list[str]:
    return [name for name, value in contents_of(path).items() if is_matrix(value)]
