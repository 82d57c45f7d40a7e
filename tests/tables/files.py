"""Small files for the tests of tables."""

import io

import openpyxl

import fistool


def table_of(content, **settings):
    return fistool.read_table(io.BytesIO(content.encode() if isinstance(content, str) else content), **settings)


def values_of(table):
    return table.numbers(table.numeric).tolist()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if name.startswith("hidden"):
            sheet.sheet_state = "hidden"
    book.save(stream := io.BytesIO())
    return stream.getvalue()
