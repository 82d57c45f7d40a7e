"""Undo, jobs, the script, downloads, messages and the work that is kept, without the page."""

import io
import shutil
import warnings
import zipfile
from functools import partial

import numpy as np
import pytest
import scipy.io

import fistool
from fistool import FistoolError
from fistool.designer import downloads, edits, examples
from fistool.designer.autosave import MOST_COPIES, Autosave
from fistool.designer.data import Upload
from fistool.designer.edits import Edit
from fistool.designer.session import Session, capturing_warnings, routing_warnings, tab_for, worded
from fistool.designer.state import State, columns_for, make, train
from fistool.errors import warn
from fistool.workflow import Columns
from tests import systems
from tests.codegen.samples import foreign_features
from tests.designer.samples import ROWS, given, replayed, surface, table


def renaming(name, method="replace", *arguments):
    return lambda state: state.edited("name", 0, lambda _: Edit(method, *arguments, name=name))


def test_examples_equal_the_files_of_the_same_name():
    assert examples.tipper() == fistool.read(systems.ROOT / "examples/tipper.fis")
    np.testing.assert_allclose(examples.braking().numbers([0, 1, 2]), np.loadtxt(systems.ROOT / "examples/data.txt"))
    assert fistool.predict(examples.controller(), [[1, -2], [0, 0]]) == pytest.approx([-1, 0], abs=0.01)
    assert examples.sinc().numbers([2]).max() == 1
    assert examples.TITLES.keys() == examples.SYSTEMS.keys() | examples.TABLES.keys()


def test_a_gesture_is_one_step(state, tipper):
    session = Session(state)
    for name in ("s", "service", "st", "staff"):
        session.apply(renaming(name, "with_variable", 1), gesture="field")
    session.end_gesture()
    session.apply(renaming("crew", "with_variable", 1), gesture="field")
    assert [step.code[-9:] for step in session.state.steps[1:]] == ["='staff')", "e='crew')"]
    session.undo()
    session.undo()
    assert session.state.system == tipper
    session.redo()
    assert session.state.system.input_names[0] == "staff"


def test_the_script_repeats_edits_conversion_and_training(state, tipper_file, tipper):
    rows = systems.random_rows(tipper, 60)
    content = table("food,tip,service", [rows[:, 1], 2 * rows[:, 0] + rows[:, 1], rows[:, 0]])
    state = given(state, "training", content, "it's.csv").edited("", 0, partial(edits.add_term, position=1))
    state = renaming('so "so"\\', "with_term", 2, 3)(state)
    state = state.typed(0, "\n".join([*state.system.rule_texts(), "if food is #3 then tip is average"]))
    state = state.edited("", 0, partial(edits.drag_term, position=0, at=1, parameter=None, by=1))
    state = state.edited("", 0, partial(edits.remove_term, position=0, at=0)).converted("to_sugeno")
    state = train(state, {"method": "hybrid", "epochs": 3})
    errors = fistool.predict(state.system, rows) - (2 * rows[:, 0] + rows[:, 1])
    assert state.result.train_rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert replayed(state, tipper_file.parent) == state.system


def test_the_script_repeats_a_training_that_was_stopped(tmp_path):
    session = Session(make(State().example("sinc"), "generate", {"terms": 3}))
    options = {"method": "backprop", "epochs": 10**7}
    job = session.start("Training", lambda state, job: train(state, options, job.note), can_stop=True)
    while len(job.epochs) < 3:
        assert not job.done.wait(0.001), session.notices
    with session.reporting():
        session.apply(renaming("lost"))
    assert session.notices[0].text.startswith("Training is still running")
    session.stop()
    assert str(job) == "Stopping…"
    job.done.wait()
    assert (session.state.result.stop_reason, session.notices) == ("callback", ())
    assert replayed(session.state, tmp_path) == session.state.system


def test_the_script_tells_two_files_of_one_name_apart(tmp_path):
    state = given(given(State(), "training", surface(ROWS[:60]), "d.csv"), "checking", surface(ROWS[60:]), "d.csv")
    state = train(make(state, "generate", {}), {"epochs": 2})
    assert "# 'd (2).csv' is another file that was uploaded as 'd.csv'" in downloads.script(state)
    (tmp_path / "d (2).csv").write_bytes(surface(ROWS[60:]))
    assert replayed(state, tmp_path) == state.system


def test_the_script_does_not_replace_the_file_that_it_opens(tipper, tmp_path):
    fistool.write(tipper, path := tmp_path / "a_designed.fis")
    state = renaming("a")(State().opened(tipper, path.name))
    assert (replayed(state, tmp_path), fistool.read(path)) == (state.system, tipper)


def test_downloads_are_named_after_the_work(state, tipper):
    generated = make(given(state, "training", surface(ROWS), "Опыт 1.csv"), "generate", {})
    assert generated.headline == "Опыт 1: Sugeno system with 2 inputs, 1 output and 4 rules"
    assert generated.remark == "The new system has replaced 'tipper'."
    assert [downloads.download(generated, kind).name for kind in (".fis", ".py")] == ["Опыт 1.fis", "Опыт_1.py"]
    unnamed = State().opened(tipper.replace(name="fis"), "a/pump.fis")
    assert (downloads.download(unnamed, ".fis").name, unnamed.headline[-6:]) == ("pump.fis", "(pump)")
    assert downloads.download(renaming("../t:p")(state), ".fis").name == "t_p.fis"


@pytest.mark.parametrize("options", [{}, {"table": 5, "precision": "int16"}])
def test_code_is_downloaded_as_it_is_exported(state, tmp_path, options):
    written, file = (
        fistool.export(state.system, tmp_path / "tipper.c", **options),
        downloads.download(state, ".c", **options),
    )
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        assert {each: archive.read(each) for each in archive.namelist()} == {p.name: p.read_bytes() for p in written}


def test_messages_name_the_pages_controls(state, tipper):
    error = FistoolError("found '--target'", advice="choose with {matrix}, {target}, {header:2} or {transpose:True}")
    expected = "found '--target'; choose with “Matrix”, “Outputs”, “Header line” 2 or “Each column is a sample”"
    assert (worded(error), tab_for(error)) == (expected, "Data")
    wide = np.random.default_rng(0).random((9, 20))
    for fail, ending in (
        (partial(fistool.generate, wide, wide.sum(axis=1)), "or “Automatic”, which chooses a small rule base"),
        (partial(fistool.train, tipper, ROWS, ROWS[:, 0], method="hybrid"), "convert the system with “To Sugeno”"),
        (partial(State().example("cascade").edited, "", 1, partial(edits.remove_variable, position=0)), "be gone"),
    ):
        with pytest.raises(FistoolError) as caught:
            fail()
        assert worded(caught.value).endswith(ending)


def test_rows_that_cannot_be_used_are_named_before_a_system_is_made():
    with pytest.raises(FistoolError, match="line 3.*expected a value"):
        columns_for(given(State(), "training", b"a,b,z\n1,2,3\n4,,6\n7,8,9\n"), "fit")
    classes = given(State(), "training", b"a,kind\n1,raw\n2,ripe\n3,ripe\n")
    assert columns_for(classes, "learn") == ((1,), (2,))
    with pytest.raises(FistoolError, match="the output 'kind' holds text"):
        columns_for(classes, "fit")


def test_work_comes_back_whole_and_is_listed_once(state, tmp_path, tipper_file):
    session = Session(state)
    autosave = Autosave(folder := tmp_path / "unsaved", session)
    autosave.save()
    assert not folder.exists()  # a file that was only opened is no work yet
    session.apply(renaming("mine"))
    session.apply(lambda now: given(now, "training", surface(ROWS)).with_columns("training", Columns((2, 1), (3,))))
    session.apply(lambda now: now.typed(0, "if food is odd then tip is cheap"))
    left = session.state
    session.apply(lambda now: now.example("controller"))
    autosave.save()

    (saved,) = autosave.others()
    assert saved.summary.endswith("3 rules\n2 steps; the last change: rules; data: training.csv")
    session.apply(partial(autosave.restored, saved=saved))
    autosave.save()
    assert (session.state.system, session.state.drafts, autosave.others()) == (left.system, left.drafts, [])
    assert session.state.columns("training", for_system=True) == ((2, 1), (3,))
    assert replayed(session.state, tmp_path) == left.system


def test_a_second_designer_is_offered_work_only_after_the_first_has_ended(state, tmp_path):
    running, other = Autosave(tmp_path, Session(renaming("mine")(state))), Autosave(tmp_path, Session())
    running.save()
    assert other.others() == []
    del running
    assert other.restored(State(), *other.others()).system.name == "mine"


def test_the_oldest_copies_go_but_never_those_of_0_2_0(tmp_path):
    shutil.copytree(systems.ROOT / "tests/released/0.2.0/unsaved", tmp_path, dirs_exist_ok=True)
    session = Session()
    autosave = Autosave(tmp_path, session)
    for number in range(MOST_COPIES + 3):
        session.apply(lambda now: now.example("tipper"))
        session.apply(renaming(f"try{number}"))
        autosave.save()
    names = {each.summary.partition(":")[0] for each in autosave.others()}
    assert names == {"mine", "compound", *(f"try{number}" for number in range(2, MOST_COPIES + 2))}


def test_warnings_of_other_libraries_are_not_dropped():
    captured = []
    with warnings.catch_warnings(record=True, action="always") as shown:
        warnings.showwarning = lambda message, *_: shown.append(message)
        with routing_warnings(), capturing_warnings(captured.append):
            warnings.warn("overflow", RuntimeWarning, stacklevel=1)
            warn("a gap")
    assert (list(map(str, captured)), list(map(str, shown))) == (["a gap"], ["overflow"])


def test_a_folder_that_cannot_be_written_is_a_notice_and_is_tried_again(state, tipper_file):
    session = Session(renaming("mine")(state))
    autosave = Autosave(folder := tipper_file / "unsaved", session)
    assert [autosave.save(), autosave.save()] == [False, False]
    (notice,) = session.notices
    assert "cannot be kept for the next start" in notice.text
    tipper_file.unlink()
    assert (autosave.save(), session.notices) == (True, ())
    del autosave
    (saved,) = Autosave(folder, Session()).others()
    assert saved.summary.startswith("mine: Mamdani")


@pytest.mark.parametrize("system", [*foreign_features(), examples.cascade()], ids=lambda system: system.name)
def test_what_a_fis_file_cannot_hold_is_kept_too(system, tmp_path):
    systems.quietly(Autosave(tmp_path, Session(State().begun("open", system, (), "a"))).save)
    autosave = Autosave(tmp_path, Session())
    assert systems.quietly(autosave.restored, State(), *autosave.others()).system == system


def test_the_systems_of_a_mat_file_are_listed():
    system, content = {"andMethod": "min", "type": "mamdani"}, io.BytesIO()
    scipy.io.savemat(content, {"first": system, "rows": np.eye(2), "rig": {"second": system}})
    assert Upload("model", "a.mat", content.getvalue()).parts() == ["first", "rig.second"]


def test_the_command_passes_a_scripts_values_on_to_the_designers_script(cli, tmp_path, monkeypatch):
    server, sessions = pytest.importorskip("fistool.designer.web.server"), []
    monkeypatch.setattr(server, "serve", lambda session, *_: sessions.append(session))
    monkeypatch.setenv("NICEGUI_STORAGE_PATH", "")  # so that what the command sets is taken back
    (path := tmp_path / "build.m").write_text("f = addOutput(addInput(mamfis, [0 top]), [0 1]);")
    assert cli("designer", path, "--set", "top=4", "--port", "0", "--no-browser").exit_code == 0
    assert replayed(sessions[0].state, tmp_path).inputs[0].range == (0, 4)
