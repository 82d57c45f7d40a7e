import io
import runpy
import time
import zipfile
from contextlib import chdir
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import FistoolError, Rule, Term, Variable
from fistool.data.columns import Names
from fistool.designer import downloads, edits, examples
from fistool.designer.data import Data, Upload, worded
from fistool.designer.edits import Edit, RuleText, numbers
from fistool.designer.session import Session
from fistool.model.shapes import SHAPES
from tests import strategies, systems

ROWS = np.random.default_rng(0).uniform(0, 1, (80, 2)).round(3)


def table(header, columns):
    return "\n".join(
        [*filter(None, [header]), *(",".join(map(str, row)) for row in zip(*columns, strict=True))]
    ).encode()


def surface(rows, order="abz"):
    columns = {"a": rows[:, 0], "b": rows[:, 1], "z": np.sin(3 * rows[:, 0]) + rows[:, 1] ** 2}
    return table(",".join(order), [columns[name] for name in order])


def finish(session):
    while session.job:
        time.sleep(0.005)
    assert session.notices == ()


def replayed(session, folder):
    (folder / "script.py").write_text(downloads.script(session), encoding="utf-8")
    with chdir(folder):
        return systems.quietly(runpy.run_path, "script.py")["fis"]


@pytest.fixture
def session(tipper):
    made = Session()
    made.opened(tipper, "tipper.fis")
    return made


def test_examples_equal_the_files_of_the_same_name():
    assert examples.tipper() == fistool.read(systems.ROOT / "examples/tipper.fis")
    np.testing.assert_allclose(examples.braking().numbers([0, 1, 2]), np.loadtxt(systems.ROOT / "examples/data.txt"))
    assert fistool.predict(examples.controller(), [[1, -2], [0, 0]]) == pytest.approx([-1, 0], abs=0.01)
    assert examples.sinc().numbers([2]).max() == 1


def test_keystrokes_in_one_field_are_one_step(session, tipper):
    for name in ("s", "st", "staff"):
        session.edit("name", Edit("with_variable", 1, name=name), typing="field")
    session.stop_typing()
    session.edit("name", Edit("with_variable", 1, name="crew"), typing="field")
    assert [step[-9:] for step in session.state.steps[1:]] == ["='staff')", "e='crew')"]
    session.undo()
    session.undo()
    assert session.fis == tipper
    session.redo()
    assert session.fis.input_names[0] == "staff"


def test_the_script_repeats_edits_conversion_and_training(session, tipper_file, tipper):
    rows = systems.random_rows(tipper, 60)
    content = table("food,tip,service", [rows[:, 1], 2 * rows[:, 0] + rows[:, 1], rows[:, 0]])
    tipper_file.with_name("it's.csv").write_bytes(content)
    session.receive(Upload("training", "it's.csv", content))
    assert session.state.training.names == (["service", "food"], ["tip"])
    session.edit("", edits.add_term(session.fis, 1))
    session.edit("", Edit("with_term", 2, 3, name='so "so"\\'))
    session.edit("", RuleText(session.fis, "\n".join([*session.fis.rule_texts(), "if food is #3 then tip is average"])))
    session.edit("", edits.remove_term(session.fis, 0, 0))
    session.convert()
    session.train(method="hybrid", epochs=3)
    errors = fistool.predict(session.fis, rows) - (2 * rows[:, 0] + rows[:, 1])
    assert session.state.result.train_rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert replayed(session, tipper_file.parent) == session.fis


def test_the_script_repeats_a_training_that_was_stopped(tmp_path):
    session = Session()
    session.example("sinc")
    session.generate(method="grid", terms=3)
    session.start("Training", lambda: session.train(method="backprop", epochs=10**7), can_stop=True)
    while len(session.job.epochs) < 3:
        time.sleep(0.001)
    with pytest.raises(FistoolError, match="Training is still running"):
        session.edit("", Edit("replace", name="lost"))
    session.stop()
    finish(session)
    assert session.state.result.stop_reason == "callback"
    assert replayed(session, tmp_path) == session.fis


def test_checking_data_are_matched_by_name(tmp_path):
    session = Session()
    for role, content in {"training": surface(ROWS[:60]), "checking": surface(ROWS[60:], "zba")}.items():
        (tmp_path / f"{role}.csv").write_bytes(content)
        session.receive(Upload(role, f"{role}.csv", content))
    session.fit(max_rules=3)
    assert session.fis.input_names == ("a", "b")
    assert session.state.result.validation_rmse < 0.1
    assert replayed(session, tmp_path) == session.fis


def test_data_loaded_before_a_system_still_meet_it_by_name():
    session = Session()
    session.receive(Upload("training", "rows.csv", surface(ROWS, "baz")))
    session.opened(fistool.generate(ROWS, ROWS[:, 0] / 2, input_names=["a", "b"], output_names="z"), "start.fis")
    session.train()
    assert fistool.predict(session.fis, [[0.5, 0.1]]) == pytest.approx(np.sin(1.5) + 0.01, abs=0.03)


@pytest.mark.parametrize("order", list(permutations(["model", "training", "checking"])))
def test_columns_meet_the_system_in_any_order_of_uploads(tipper, order):
    files = {
        "model": fistool.dumps(tipper).encode(),
        "training": table("Tip (%),Food (stars),Service (0-10)", [[7, 15], [1, 5], [2, 4]]),
        "checking": table("SERVICE,TIP,FOOD", [[2, 4], [7, 15], [1, 5]]),
    }
    session = Session()
    for role in order:
        systems.quietly(session.receive, Upload(role, role, files[role]))
    for role in "training", "checking":
        X, y, *_ = session.data_for(role, Names(tipper.input_names, tipper.output_names)).dataset
        assert (X.tolist(), y.tolist()) == ([[2, 1], [4, 5]], [[7], [15]])


def test_the_systems_names_tell_the_header_from_the_units(session, tipper_file):
    content = table("tip,food,service\nshare,stars,marks", [[7, 15], [1, 5], [2, 4]])
    tipper_file.with_name("rows.csv").write_bytes(content)
    systems.quietly(session.receive, Upload("training", "rows.csv", content))
    with chdir(tipper_file.parent):
        X, y = systems.quietly(eval, session.state.training.code, {"fistool": fistool})
    assert (X.tolist(), y.tolist()) == ([[2, 1], [4, 5]], [[7], [15]])


def test_a_column_with_an_inputs_name_is_never_another_input(session):
    session.receive(Upload("training", "rows.csv", table("food,waiter,bill", [[1, 5], [2, 4], [7, 15]])))
    names = Names(["service", "food"], ["tip"])
    with session.reporting():
        session.data_for("training", names)
    assert "expected a column for 'service'" in session.notices[0].text
    assert "Inputs (under Data)" in session.notices[0].text
    session.set_data("training", replace(session.state.training, is_settled=True))  # the user confirms the columns
    assert session.data_for("training", names).names == (["waiter", "food"], ["bill"])


def test_a_leftover_column_is_no_target(session, tipper):
    session.receive(Upload("training", "rows.csv", table("year,service,food", [[2019, 2020], [2, 4], [7, 5]])))
    session.convert()
    with pytest.raises(FistoolError, match="expected a column for 'tip'"):
        session.train()


def test_data_still_fit_a_system_whose_variable_is_renamed():
    session = Session()
    session.receive(Upload("training", "rows.csv", surface(ROWS)))
    session.generate()
    session.edit("", Edit("with_variable", 1, name="speed"))
    assert session.data_for("training", Names(["speed", "b"], ["z"])).names == (["a", "b"], ["z"])


def test_the_script_does_not_replace_the_file_that_it_opens(tipper, tmp_path):
    fistool.write(tipper, path := tmp_path / "tipper_designed.fis")
    session = Session()
    session.opened(tipper, path.name)
    session.convert()
    assert (replayed(session, tmp_path), fistool.read(path)) == (session.fis, tipper)


@pytest.mark.parametrize("role", ["model", "training"])
@pytest.mark.parametrize("content", [b"", b"[System]\nName=", bytes(range(256))])
def test_a_bad_upload_is_a_notice_and_changes_nothing(session, role, content):
    before = session.state
    systems.quietly(session.receive, Upload(role, "bad.bin", content))
    assert session.state is before
    assert session.notices[0].text.startswith("bad.bin")


def test_every_mistaken_rule_is_reported_on_its_line(tipper):
    edit = RuleText(tipper, "if service is good then tip is cheap\n\nif fod is rancid then tip is cheap\nif food")
    assert list(edit.mistakes) == [3, 4]
    assert edit.mistakes[3].startswith("no input is called 'fod' (did you mean 'food'?)")


def test_messages_name_the_designers_controls():
    error = FistoolError("found '--target'", advice="choose with {matrix}, {target}, {header:2} or {missing:drop}")
    assert (
        worded(error) == "found '--target'; choose with “variable”, Outputs (under Data), “header” 2 or the box above"
    )


def test_typed_numbers():
    assert numbers("[1 2.5 -3e1]") == numbers("1, 2.5,  −30") == [1, 2.5, -30]
    with pytest.raises(FistoolError, match="write a decimal as 7.5"):
        numbers("0 7,5")


def test_removing_a_term_never_widens_a_rule(tipper):
    assert edits.remove_term(tipper, 0, 1).apply(tipper).rule_texts() == tipper.rule_texts()[::2]
    assert edits.remove_term(tipper, 0, 0).apply(tipper).rules[0] == Rule((0, 1), 1, 1, "or")
    assert edits.remove_term(tipper, 2, 0).apply(tipper).rule_texts() == tipper.rule_texts()[1:]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_term_keeps_its_place_in_any_shape(tipper, shape):
    fis = edits.reshape_term(tipper, 2, 1, shape).apply(tipper)
    assert fistool.membership(fis, fis.outputs[0].terms[1], 15) >= 0.5
    assert fistool.membership(fis, fis.outputs[0].terms[1], [5, 25]).min() < 0.05


def test_terms_spread_along_a_new_range():
    session = Session()
    session.new("mamdani")
    fis = session.fis.with_variable(1, range=(0, 80))
    terms = edits.spread_terms(fis, 0).apply(fis).inputs[0].terms
    assert [term.params for term in terms] == [(-40, 0, 40), (0, 40, 80), (40, 80, 120)]
    bare = fis.with_variable(1, terms=[])
    assert edits.spread_terms(bare, 0).apply(bare) == bare


@given(strategies.systems(), st.booleans())
def test_a_new_variable_changes_no_answer_and_can_be_taken_back(fis, is_input):
    edit = edits.add_variable(fis, is_input)
    larger, rows = edit.apply(fis), systems.random_rows(fis, 5)
    names = {"fis": fis, "Rule": Rule, "Term": Term, "Variable": Variable}
    exec(edit.code, names)
    assert names["fis"] == larger
    answers = fistool.evaluate(larger, np.c_[rows, np.full((5, int(is_input)), 0.5)], no_rule="nan")
    np.testing.assert_allclose(answers[:, : len(fis.outputs)], fistool.evaluate(fis, rows, no_rule="nan"), atol=1e-9)
    position = len(fis.inputs) + (0 if is_input else len(fis.outputs))
    assert edits.remove_variable(larger, position).apply(larger) == fis


def test_downloads_have_safe_names_and_the_exported_content(session, tmp_path):
    session.edit("", Edit("replace", name="../tip"))
    name, content = downloads.download(session, ".c")
    assert "/" not in name
    written = fistool.export(session.fis, tmp_path / name.replace(".zip", ".c"))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert {each: archive.read(each) for each in archive.namelist()} == {p.name: p.read_bytes() for p in written}
    assert fistool.loads(downloads.download(session, ".fis")[1].decode()) == session.fis


def test_a_bad_cell_does_not_turn_row_numbers_into_an_input():
    upload = Upload("training", "a.csv", b"No.,x,y\n1,5,2\n2,7,-\n3,6,4\n")
    with pytest.warns(fistool.FistoolWarning, match="left out column 'No.'"):
        assert Data.read(upload, None).names == (["x"], ["y"])
