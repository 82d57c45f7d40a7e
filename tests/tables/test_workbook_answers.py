"""`fistool eval -o` to an .xlsx file, read back by another library."""

import openpyxl
import pytest

import fistool


def cells(path):
    rows = list(openpyxl.load_workbook(path).active.iter_rows())
    assert all(cell.data_type != "f" for row in rows for cell in row)
    return [[cell.value for cell in row] for row in rows]


def test_numbers_are_numbers_and_text_stays_text(cli, tipper, tipper_file, tmp_path):
    lines = ["=name;id;bill;service;food", "=1+1;007;12,5;2,5;1", "<r>é</r>;12;1234567890123456789;9;", "true;3;;8;9"]
    (tmp_path / "in.csv").write_text("\n".join(lines), encoding="utf-8")
    assert cli("eval", tipper_file, tmp_path / "in.csv", "-o", tmp_path / "out.xlsx", "--flags").exit_code == 0
    first, last = fistool.predict(tipper, [[2.5, 1], [8, 9]])
    assert cells(tmp_path / "out.xlsx") == [
        ["=name", "id", "bill", "service", "food", "tip", "flags"],
        ["=1+1", "007", 12.5, 2.5, 1, pytest.approx(first, abs=1e-13), "ok"],
        ["<r>é</r>", "12", "1234567890123456789", 9, None, "NaN", "missing"],
        ["true", "3", None, 8, 9, pytest.approx(last, abs=1e-13), "ok"],
    ]


@pytest.mark.usefixtures("in_this_process")
def test_a_workbook_keeps_its_kinds_of_cell_and_is_not_replaced(cli, tipper_file, tmp_path):
    book = openpyxl.Workbook()
    for row in ["room", "service", "food"], ["12", 2, 1], [13, 2, 1]:
        book.active.append(row)
    book.save(source := tmp_path / "in.xlsx")
    assert cli("eval", tipper_file, source, "-o", tmp_path / "out.xlsx").exit_code == 0
    assert [row[:3] for row in cells(tmp_path / "out.xlsx")] == cells(source)
    assert "another name" in cli("eval", tipper_file, source, "-o", source).stderr
    assert len(cells(source)[0]) == 3


def test_every_digit_is_kept_and_nothing_is_cut(cli, tipper_file, tmp_path):
    (tmp_path / "in.csv").write_text("service,food,note\n0.30000000000000004,1,a\n")
    cli("eval", tipper_file, tmp_path / "in.csv", "-o", tmp_path / "out.xlsx")
    assert cells(tmp_path / "out.xlsx")[1][0] == 0.1 + 0.2
    (tmp_path / "in.csv").write_text(f"service,food,note\n2,1,{'a' * 40_000}\n")
    assert "row 2 of the answer" in cli("eval", tipper_file, tmp_path / "in.csv", "-o", tmp_path / "out.xlsx").stderr
    assert cells(tmp_path / "out.xlsx")[1][2] == "a"


def test_one_row(cli, tipper_file, tmp_path):
    cli("eval", tipper_file, "2", "1", "-o", tmp_path / "out.xlsx")
    assert cells(tmp_path / "out.xlsx") == [["tip"], [pytest.approx(7.0169, abs=5e-5)]]
