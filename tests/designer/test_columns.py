"""Which columns stand for which variables."""

import io
from itertools import permutations

import numpy as np
import openpyxl
import pytest

import fistool
from fistool import FistoolError
from fistool.designer.edits import Edit, remove_variable
from fistool.designer.state import State, make, train
from fistool.workflow import Columns
from tests.designer.samples import ROWS, columns, given, replayed, surface, table
from tests.systems import quietly


def names(state, role, for_system=False):
    return tuple(map(list, state.data(role).names(quietly(state.columns, role, for_system))))


def with_both(training="abwz", checking="zwba"):
    return given(given(State(), "training", surface(ROWS[:60], training)), "checking", surface(ROWS[60:], checking))


def test_checking_columns_follow_a_changed_target(tmp_path):
    state = with_both().with_columns("training", Columns((1, 2), (3,)))
    assert names(state, "checking") == (["a", "b"], ["w"])
    state = train(make(state, "generate", {}), {"epochs": 2})
    errors = quietly(fistool.predict, state.system, ROWS[60:]) - columns(ROWS[60:])["w"]
    assert state.result.validation_rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert replayed(state, tmp_path) == state.system


def test_a_choice_of_checking_columns_lapses_when_the_training_columns_change():
    state = given(given(State(), "training", surface(ROWS, "abwz")), "checking", table("p,q,r,s", [[1, 2]] * 4))
    state = state.with_columns("checking", Columns((2, 1, 3), (4,)))
    assert names(state, "checking") == (["q", "p", "r"], ["s"])
    with pytest.raises(FistoolError, match="expected a column for 'a', 'b'"):
        state.with_columns("training", Columns((1, 2), (3,))).columns("checking")


@pytest.mark.parametrize("checking", [["ID", "a", "b"], ["a", "b", "w"], ["a", "b", "Notes"]])
def test_no_other_column_stands_in_for_a_missing_target(checking):
    with pytest.raises(FistoolError, match="expected a column for 'z'"):
        with_both("abz", checking).columns("checking")


def test_an_empty_column_leaves_the_checks_on():
    state = with_both(["ID", "a", "b", "z", "Notes"], ["z", "Notes", "b", "a"])
    assert names(state, "training") == names(state, "checking") == (["a", "b"], ["z"])


@pytest.mark.parametrize(("header", "missing"), [("tip,food,waiter", "service"), ("year,service,food", "tip")])
@pytest.mark.parametrize("for_system", [False, True])
def test_a_table_that_names_some_variables_is_never_read_by_position(state, header, missing, for_system):
    with pytest.raises(FistoolError, match=f"expected a column for '{missing}'"):
        given(state, "training", table(header, [[1, 5], [2, 4], [7, 15]])).columns("training", for_system)


def test_chosen_columns_take_their_own_variables_and_never_the_other_side(state):
    state = given(state, "training", table("food,waiter,tip", [[1, 5], [2, 4], [7, 15]]))
    assert names(state.with_columns("training", Columns((1, 2), (3,))), "training", True) == (
        ["waiter", "food"],
        ["tip"],
    )
    with pytest.raises(FistoolError, match="'tip' is chosen for the wrong side"):
        state.with_columns("training", Columns((1, 3), (2,))).columns("training", True)


def test_a_choice_survives_uploading_the_file_again():
    state = given(State(), "training", surface(ROWS, "abwz")).with_columns("training", Columns((2, 4), (1,)))
    assert names(given(state, "training", surface(ROWS[:9], "zwba")), "training") == (["b", "z"], ["a"])


def test_a_choice_for_one_system_is_not_taken_for_the_next(state, tipper):
    state = given(state, "training", surface(ROWS)).with_columns("training", Columns((1, 2), (3,)))
    assert names(state, "training", True) == (["a", "b"], ["z"])
    with pytest.raises(FistoolError, match="expected a column for 'service', 'food'"):
        state.opened(tipper, "other.fis").columns("training", True)


@pytest.mark.parametrize("order", list(permutations(["model", "training", "checking"])))
def test_columns_meet_the_system_in_any_order_of_uploads(tipper, order):
    files = {
        "model": fistool.dumps(tipper).encode(),
        "training": table("Tip (%),Food (stars),Service (0-10)", [[7, 15], [1, 5], [2, 4]]),
        "checking": table("SERVICE,TIP,FOOD (marks)", [[2, 4], [7, 15], [1, 5]]),
    }
    state = State()
    for role in order:
        state = given(state, role, files[role], role)
    for role in "training", "checking":
        X, y, *_ = state.rows(role, for_system=True).dataset
        assert (X.tolist(), y.tolist()) == ([[2, 1], [4, 5]], [[7], [15]])


def test_tables_without_names_meet_by_place():
    state = given(given(State(), "training", table("", ROWS.T[[0, 1, 0]])), "checking", table("", ROWS.T[[1, 0, 1]]))
    assert state.with_columns("training", Columns((3, 2), (1,))).columns("checking") == ((3, 2), (1,))


def test_checking_rows_alone_test_a_system(state):
    state = given(state, "checking", table("tip,food,service", [[7, 15], [1, 5], [2, 4]]))
    assert names(state, "checking", True) == (["service", "food"], ["tip"])


def test_the_systems_names_tell_the_header_from_the_units(state, tipper_file):
    state = given(state, "training", table("tip,food,service\nshare,stars,marks", [[7, 15, 20], [1, 5, 8], [2, 4, 9]]))
    assert names(state, "training", True) == (["service", "food"], ["tip"])
    state = quietly(train, state, {"epochs": 1})
    assert replayed(state, tipper_file.parent) == state.system


def test_data_still_fit_a_system_whose_variable_is_renamed():
    state = make(with_both("abz", "zba"), "generate", {})
    state = state.edited("name", 0, lambda _: Edit("with_variable", 1, name="speed"))
    assert names(state, "training", True) == names(state, "checking", True) == (["a", "b"], ["z"])


def test_data_still_fit_a_system_that_has_lost_an_input():
    state = make(with_both("abz", "zba"), "generate", {})
    state = state.edited("", 0, lambda fis: remove_variable(fis, 0))
    assert names(state, "training", True) == names(state, "checking", True) == (["b"], ["z"])


def test_rules_are_learnt_for_classes_and_tested_without_the_inputs_that_they_leave_out(tmp_path):
    def content(rows):
        colours = np.where(rows[:, 1] > 0.5, "red", "blue")
        kinds = np.where((rows[:, 0] > 0.5) & (colours == "red"), "ripe", "raw")
        return table("noise,size,colour,kind", [np.arange(len(rows)) % 2 + 0.5, rows[:, 0], colours, kinds])

    state = given(given(State(), "training", content(ROWS[:60])), "checking", content(ROWS[60:]))
    state = quietly(make, state, "learn", {"max_rules": 3})
    assert names(state, "checking", True) == (["size", "colour"], ["kind"])
    X, y, *_ = state.rows("checking", for_system=True).dataset
    assert quietly(fistool.score, state.system, X, y).accuracy >= 0.9
    assert replayed(state, tmp_path) == state.system


@pytest.mark.parametrize("role", ["model", "training"])
@pytest.mark.parametrize("content", [b"", b"[System]\nName=", bytes(range(256))])
def test_a_bad_file_is_refused_by_name(state, role, content):
    with pytest.raises(FistoolError, match="^bad.bin"):
        given(state, role, content, "bad.bin")


def test_a_system_is_no_table(state, tipper):
    with pytest.raises(FistoolError, match="found a fuzzy system"):
        given(state, "training", fistool.dumps(tipper).encode(), "tipper.fis")


def test_the_preview_shows_stored_numbers_as_a_spreadsheet_does():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in [["x", "kind"], [61.887365759999994, "a"], [None, "b"], [540, 0.1 + 0.7]]:
        book.active.append(row)
    book.save(saved)
    data = given(State(), "training", saved.getvalue(), "runs.xlsx").training
    assert [data.first_cells(0, 9), data.first_cells(1, 9)] == [["61.88736576", "", "540"], ["a", "b", "0.8"]]
    assert given(State(), "training", b"x;y\n1,50;2\n3,25;4\n").training.first_cells(0, 1) == ["1,50"]
