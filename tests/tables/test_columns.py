"""Which columns become inputs and targets."""

import numpy as np
import pytest

from fistool import FistoolError, FistoolWarning, evaluate
from tests.systems import quietly
from tests.tables.files import table_of, workbook

TEXT = "a,b,c,d\n5,2,3,4\n1,6,7,8\n"


def parts(data):
    return data.X.tolist(), data.y.tolist(), data.input_names, data.target_names


def test_the_last_column_is_the_target():
    assert parts(table_of(TEXT).dataset()) == ([[5, 2, 3], [1, 6, 7]], [[4], [8]], ("a", "b", "c"), ("d",))
    assert parts(table_of("5 2\n1 6\n").dataset()) == ([[5], [1]], [[2], [6]], None, None)


@pytest.mark.parametrize("inputs", ["D,2-3", ["d", "b", "c"], [4, 2, 3], "4, 2:3"])
def test_choosing(inputs):
    assert parts(table_of(TEXT).dataset(inputs, "a")) == ([[4, 2, 3], [8, 6, 7]], [[5], [1]], ("d", "b", "c"), ("a",))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"inputs": "e"}, "no column is called 'e'"),
        ({"target": 5}, "they run from 1 to 4"),
        ({"inputs": "a,b", "target": "b"}, "column 'b': it is chosen twice"),
        ({"inputs": "d"}, "choose the target"),
        ({"target": 1.5}, "expected a column's name or number"),
        ({"missing": "fill"}, "missing: expected"),
    ],
)
def test_bad_choices(choice, message):
    with pytest.raises(FistoolError, match=message):
        table_of(TEXT).dataset(**choice)


def test_a_column_can_be_chosen_without_its_unit():
    data = table_of("power (kW),speed [m/s]\n5,2\n1,6\n").dataset("speed", "power")
    assert parts(data) == ([[2], [6]], [[5], [1]], ("speed [m/s]",), ("power (kW)",))


def test_a_wide_table_needs_a_header_or_a_choice_of_inputs():
    rows = "3 " * 20 + "\n" + "5 " * 20
    with pytest.raises(FistoolError, match="19 inputs but only 2 rows; .* transpose=True"):
        table_of(rows).dataset()
    assert table_of(rows).dataset(inputs="1-19").X.shape == (2, 19)
    with pytest.warns(FistoolWarning, match="19 inputs but only 2 rows; .* transpose=True"):
        assert table_of(" ".join("abcdefghijklmnopqrst") + "\n" + rows).dataset().X.shape == (2, 19)


def test_a_table_in_place_of_an_array_names_the_way(tipper):
    with pytest.raises(FistoolError, match="to_frame"):
        evaluate(tipper, table_of("service,food\n2,1\n"))


def test_labels_dates_and_row_numbers_are_no_inputs():
    with pytest.warns(FistoolWarning, match="left out columns 'ID', 'date', 'who'"):
        data = table_of("ID,date,who,x,y\n007,45001,Al,1,2\n008,45002,Bo,3,4\n").dataset()
    assert parts(data) == ([[1], [3]], [[2], [4]], ("x",), ("y",))


@pytest.mark.parametrize("spelling", ["2024030{}", "{} Mar", "{} PM", "{}th", "0{}.03.2024", "4536{}"])
def test_dates_under_any_name_are_no_inputs(spelling):
    text = "when,x,y\n" + "".join(f"{spelling.format(at)},{at + 1},{at + 2}\n" for at in (4, 5, 6))
    with pytest.warns(FistoolWarning, match="left out column 'when'"):
        assert parts(table_of(text).dataset())[:2] == ([[5], [6], [7]], [[6], [7], [8]])


@pytest.mark.parametrize("header", ["tip,food,service", "TIP, Food ,Service", "tip (%),food [stars],service (0-10)"])
def test_a_system_takes_its_columns_by_name(tipper, header):
    assert parts(table_of(f"{header}\n7,1,2\n").dataset(fis=tipper))[:2] == ([[2, 1]], [[7]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("service,fod,tip\n2,1,7\n", "expected a column for 'food' .did you mean 'fod'"),
        ("service,food,food,tip\n2,1,1,7\n", "2 columns are called 'food'"),
        ("2,1,7,9\n", "expected columns for 2 inputs and 1 output"),
        ("food score  service score  tip\n1 2 7\n", "line 1: .* in another order"),
    ],
)
def test_columns_that_do_not_fit_the_system(tipper, text, message):
    with pytest.raises(FistoolError, match=message):
        quietly(table_of, text).dataset(fis=tipper)


def test_missing_values():
    table = table_of("x,y\n1,2\n?,4\n5,inf\n7,8\n")
    with pytest.raises(FistoolError, match="line 3, column 'x': .*missing=.drop. leaves out the 2 rows"):
        table.dataset()
    with pytest.warns(FistoolWarning, match="left out 2 rows"):
        assert parts(table.dataset(missing="drop"))[:2] == ([[1], [7]], [[2], [8]])
    np.testing.assert_equal(table.dataset(missing="keep").X[:, 0], [1, np.nan, 5, 7])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Remarks", "ok ok wet ok wet ok"),
        ("Remarks", "_ _ _ _ _ _"),
        ("Comment", "_ 12 _ _ _ _"),
        ("seen", "_ _ wet _ _ _"),
        ("who", "Al Bo Cy Di Ed Flo"),
        ("site", "A A A A A A"),
    ],
)
@pytest.mark.parametrize("labels", [False, True])
def test_trailing_remarks_are_no_target(name, cells, labels):
    rows = "".join(f"{at * at},{at + 0.5},{cell.strip('_')}\n" for at, cell in enumerate(cells.split()))
    with pytest.warns(FistoolWarning, match=f"left out column '{name}'"):
        assert table_of(f"x,y,{name}\n{rows}").dataset(labels=labels)[2:] == (("x",), ("y",))


def test_only_a_placeholder_takes_a_leftover_column(tipper):
    table = table_of("service,food,year\n1,2,2019\n3,4,2020\n")
    with pytest.raises(FistoolError, match="expected a column for 'tip'") as caught:
        table.dataset(fis=tipper)
    assert [option.name for option in caught.value.options] == ["target"]
    assert table.dataset(fis=tipper.with_variable("tip", name="output1")).target_names == ("year",)
    assert table.dataset(fis=tipper, target="year").target_names == ("year",)


def test_different_units_never_match(tipper):
    fis = tipper.with_variable("food", name="food (kg)")
    assert table_of("food,service,tip\n1,2,3\n").dataset(fis=fis).X.tolist() == [[2, 1]]
    with pytest.raises(FistoolError, match="expected a column for 'food .kg.'"):
        table_of("food (lb),service,tip\n1,2,3\n").dataset(fis=fis)


@pytest.mark.parametrize("kinds", ["1Bed 2Bed Loft", "1Bed 2Bed 3Bed", "4WD 2WD 4WD", "1A 1B 2A"])
def test_labels_may_start_with_digits(kinds):
    rows = "".join(f"{40 + at},{kind},{at * at}\n" for at, kind in enumerate(kinds.split()))
    assert quietly(table_of("area,kind,price\n" + rows).dataset)[2:] == (("area",), ("price",))


def test_classes_as_text():
    table = table_of("x,fault\n1,none\n2,crack\n3,?\n4,\n")
    with pytest.warns(FistoolWarning, match="left out 2 rows"):
        assert parts(table.dataset(labels=True, missing="drop"))[:2] == ([[1], [2]], [["none"], ["crack"]])


def test_a_measured_time_is_no_date():
    assert table_of("time,y\n45000,1\n45100,3\n45200,2\n").dataset().input_names == ("time",)


def test_excluded_columns_are_passed_over_unless_they_are_named(tipper):
    table = table_of(TEXT)
    assert parts(table.dataset(exclude="b,d")) == ([[5], [1]], [[3], [7]], ("a",), ("c",))
    assert table.dataset("a,b", exclude="b,d")[2:] == (("a", "b"), ("c",))
    assert table_of("x1,lot,x2,x3\n2,9,1,7\n").dataset(fis=tipper, exclude="lot")[2:] == (("x1", "x2"), ("x3",))


def test_true_and_false_among_several_targets_are_numbers():
    table = table_of("x,flow,on\n1,2.5,TRUE\n4,0.5,FALSE\n")
    assert table.dataset(target="flow,on", labels=True).y.tolist() == [[2.5, 1], [0.5, 0]]


SWITCH = [[1, True], [2, False], [8, True], [3, False]]


@pytest.mark.parametrize(
    "content",
    ["x,on\n1,TRUE\n2,false\n8,True\n3,FALSE\n", workbook(A=[["x", "on"], *SWITCH])],
    ids=["text", "workbook"],
)
def test_true_and_false_are_classes_by_those_names(content):
    table = table_of(content)
    assert table.dataset(labels=True).y.tolist() == [["true"], ["false"], ["true"], ["false"]]
    assert table.dataset().y.tolist() == [[1], [0], [1], [0]]
