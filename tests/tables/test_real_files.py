"""Data files that people saved."""

import numpy as np
import pytest

import fistool
from tests.systems import quietly

SHAPES = {
    "case1.dat": (1621, 4),
    "Test_ANFIS.dat": (100, 3),
    "labANFIS.dat": (100, 3),
    "input_data_set.txt": (50, 5),
    "testing.txt": (11, 5),
    "lab5.dat": (26, 5),
    "script.txt": (26, 5),
    "trainData.dat": (349, 7),
    "clustering.dat": (598, 7),
    "yi.dat": (50, 22),
    "Angles.dat": (10_000, 1),
    "hairdryer.csv": (1000, 2),
    "gas-furnace.csv": (296, 2),
    "Egitim_Verisi.xlsx": (75, 3),
    "Concrete_Data.xls": (1030, 9),
    "auto-mpg.data": (398, 8),
    "Data.csv": (99, 7),
}


@pytest.fixture
def find(shared):
    return lambda name: next(path for path in (shared / "tables").iterdir() if path.name.split("__")[-1] == name)


@pytest.mark.parametrize("name", SHAPES)
def test_rows_and_columns_of_numbers(find, name):
    table = fistool.read_table(find(name))
    assert (len(table), len(table.numeric)) == SHAPES[name]
    assert table.has_header == (name in ("gas-furnace.csv", "Concrete_Data.xls", "Data.csv"))


@pytest.mark.parametrize(
    "name", ["case1.dat", "testing.txt", "trainData.dat", "clustering.dat", "yi.dat", "Angles.dat"]
)
def test_the_numbers_are_numpys(find, name):
    expected = np.loadtxt(find(name).read_text().replace(",", " ").splitlines(), ndmin=2)
    np.testing.assert_array_equal(fistool.read_table(find(name)).to_frame(), expected)


def test_a_typing_mistake_is_placed(find):
    with pytest.raises(fistool.DataError, match=r"line 27, column 3: expected a number, found '0\.\.5'"):
        fistool.read_table(find("input_data_set.txt")).dataset()


@pytest.mark.parametrize(("name", "target"), [("data.xlsx", 4), ("Anfis.xlsx", 3)])
def test_hand_laid_sheets(find, name, target):
    sheet = pytest.importorskip("openpyxl").load_workbook(find(name), data_only=True).active
    first = next(column for column in sheet.iter_cols() if any(cell.value is not None for cell in column))[0].column
    rows = sheet.iter_rows(min_col=first, max_col=first + target - 1, values_only=True)
    expected = [list(map(float, row)) for row in rows if all(str(cell)[0].isdigit() for cell in row)]
    table = quietly(fistool.read_table, find(name))
    with pytest.raises(fistool.DataError, match="blocks of cells side by side.*inputs= and target="):
        table.dataset()
    np.testing.assert_array_equal(np.hstack(table.dataset(range(1, target), target)[:2]), expected)
