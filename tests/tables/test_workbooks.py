"""Workbooks."""

import datetime
import io
import zipfile
from pathlib import Path

import pytest

from fistool import FistoolError, FistoolWarning, FormatError, limits
from fistool.data.workbook import read_sheet
from tests.tables.files import table_of, values_of, workbook

ROWS = [["x", "y"], [0.1 + 0.7, -2], [1.234, 4]]


def test_a_laid_out_sheet_among_others(monkeypatch):
    monkeypatch.undo()  # every kind of cell must come through from the process that reads
    rows = [
        ["Measurements"],
        [],
        [None, "serial", "day", "code", "x"],
        [None, 123456789012, datetime.date(2024, 3, 1), "007", 1 / 4],
        [None, 123456789013, datetime.datetime(2024, 3, 2, 10, 30), "008", "1,5"],
    ]
    with pytest.warns(FistoolWarning, match="sheet 'Data': left out 1 row .*row 1"):
        table = table_of(workbook(Notes=[["Taken in 2024"]], Data=rows, Empty=[], hidden=ROWS))
    assert table.names == ("serial", "day", "code", "x")
    assert [row[:3] for row in table.cells.rows()] == [
        ["123456789012", "2024-03-01", "007"],
        ["123456789013", "2024-03-02 10:30:00", "008"],
    ]
    assert table.numbers([3]).tolist() == [[0.25], [1.5]]


def test_several_sheets_of_data():
    book = workbook(May=[[1, 2]], June=ROWS)
    with pytest.raises(FistoolError, match="several sheets, 'May', 'June'; choose one with sheet="):
        table_of(book)
    with pytest.raises(FistoolError, match="did you mean 'June'"):
        table_of(book, sheet="Jun")
    assert values_of(table_of(book, sheet="june")) == values_of(table_of(book, sheet=2)) == ROWS[1:]


def test_an_error_cell_is_a_missing_value():
    with pytest.raises(FistoolError, match="sheet 'A', row 4, column 'y': expected a value, found '#DIV/0!'"):
        table_of(workbook(A=[*ROWS, [1, "#DIV/0!"]])).dataset()


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "xlsb"])
def test_merged_cells_hold_for_their_rows_and_a_hidden_column_is_no_target(suffix):
    # openpyxl wrote the .xlsx file. LibreOffice 7.4 made the .xls and .ods files from it, and SheetJS the .xlsb file.
    # The table starts at C3 of the second sheet. The first sheet hides another column, and merges other cells.
    table = table_of(Path(__file__).with_name("workbooks").joinpath(f"hidden-and-merged.{suffix}").read_bytes())
    with pytest.warns(FistoolWarning, match="left out columns 'scratch', 'spare' .hidden"):
        X, y, *_ = table.dataset()
    assert X.tolist() == [[10, 1], [10, 2], [20, 4], [20, 2], [20, 3]]
    assert y.tolist() == [[2], [3], [4], [5], [6]]
    assert table.dataset("load", "scratch").y.tolist() == [[9], [8], [7], [6], [5]]


def test_an_empty_workbook():
    with pytest.raises(FistoolError, match="the file is empty"):
        table_of(workbook(A=[]))


def test_samples_in_columns():
    table = table_of(workbook(A=list(zip(*ROWS, strict=True))), transpose=True)
    assert (table.names, values_of(table)) == (("x", "y"), ROWS[1:])


@pytest.mark.parametrize(("member", "found"), [("word/document.xml", "a Word document"), ("a.csv", "a zip archive")])
def test_another_packed_file_is_no_damaged_workbook(member, found):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(member, "text")
    with pytest.raises(FistoolError, match=f"expected a table, found {found}"):
        table_of(stream.getvalue())


def test_blocks_side_by_side():
    table = table_of(workbook(A=[["x", "y", None, "z"], [5, 2, None, 7], [3, 4, None, 8], [None, None, None, 9]]))
    with pytest.raises(FistoolError, match="2 blocks"):
        table.dataset()
    assert table.dataset("x", "y").y.tolist() == [[2], [4]]


def test_damage(monkeypatch):
    monkeypatch.undo()  # a process of its own must tell of the damage
    with pytest.raises(FistoolError, match="the workbook is damaged"):
        table_of(workbook(A=ROWS)[:900])
    with pytest.raises(FistoolError, match="not a workbook.*sheet="):
        table_of("1,2\n", sheet=1)


@pytest.mark.parametrize(("name", "value"), [("MAX_SHEET_CELLS", 5), ("MAX_WORKBOOK_BYTES", 6000)])
def test_limits(tmp_path, monkeypatch, name, value):
    (path := tmp_path / "book.xlsx").write_bytes(workbook(A=ROWS))
    monkeypatch.setattr(limits, name, value)
    with pytest.raises(FormatError, match="limit"):
        read_sheet(str(path), None)


def test_limit_on_time(monkeypatch):
    monkeypatch.undo()  # the limit is on the process that reads
    monkeypatch.setattr(limits, "MAX_PARSE_SECONDS", 0)
    with pytest.raises(FistoolError, match="not read within the limit"):
        table_of(workbook(A=ROWS))
