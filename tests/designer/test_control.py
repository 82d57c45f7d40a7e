"""The Control tab: its part of the state, and the page."""

import runpy
import zipfile
from contextlib import chdir

import pytest

import fistool
from fistool import FistoolError
from fistool.designer import downloads, edits
from fistool.designer.autosave import Autosave
from fistool.designer.control import PlantSetup, best_plain
from fistool.designer.session import Session
from fistool.designer.state import State, close_loop, tune
from tests.systems import quietly

LAG = PlantSetup("2 / (5s + 1)", delay=0.5, reference=3, duration=40)


def test_the_script_repeats_a_tuning_that_was_stopped_and_later_edits(tmp_path):
    state = close_loop(State().with_plant(LAG), True, "pi", 0.2, (0, float("inf")))
    state = quietly(tune, state, None, lambda generation: generation.evaluations > 650)
    assert state.tuning.stop_reason == "callback"
    state = state.edited("", 0, lambda fis: edits.drag_term(fis, 0, 3, None, 0.05))
    (tmp_path / "script.py").write_text(downloads.script(state), encoding="utf-8")
    with chdir(tmp_path):
        quietly(runpy.run_path, "script.py")
    assert fistool.read(tmp_path / "controller_designed.fispid") == state.present_controller() != state.controller


def test_the_controller_is_kept_while_the_system_does_not_fit_it(tmp_path):
    pid = fistool.fuzzy_pid(2, 1, dt=0.1, limits=(-1, 4))
    session = Session(State().opened(pid, "speed.fispid"))
    session.apply(lambda state: state.with_plant(LAG))
    session.apply(lambda state: state.edited("", 0, lambda fis: edits.add_variable(fis, is_input=True)))
    autosave = Autosave(tmp_path, session)
    assert autosave.save()
    session.apply(lambda state: state.new("sugeno"))
    assert (session.state.plant, session.state.controller) == (LAG, None)
    assert "plant: 2 / (5s + 1)" in autosave.others()[0].summary
    state = autosave.restored(State(), *autosave.others())
    with pytest.raises(FistoolError, match="has 3 inputs"):
        downloads.download(state, "controller.c")
    state = state.edited("", 0, lambda fis: edits.remove_variable(fis, 2))
    assert (state.plant, state.present_controller()) == (LAG, pid)
    assert "without the controller's gains" in downloads.download(state, ".c").notes[0]


def test_a_plant_is_kept_before_there_is_a_system_and_is_listed_once(tmp_path):
    def listed():
        assert autosave.save()
        return [each.summary.partition("\n")[0] for each in autosave.others()]

    Autosave(tmp_path, Session()).save()
    Autosave(tmp_path, Session(State().with_plant(LAG))).save()
    autosave = Autosave(tmp_path, session := Session())
    session.apply(lambda state: autosave.restored(state, *autosave.others()))
    assert (session.state.plant, session.state.system, listed()) == (LAG, None, [])
    session.apply(lambda state: state.example("tipper"))  # which is no work yet, and so has no copy
    assert (listed(), session.notices) == (["A plant without a controller"], ())
    session.apply(lambda state: close_loop(state, True, "pi", 0.2, None))
    assert listed() == []
    session.apply(lambda state: state.with_plant(PlantSetup("1/s")))
    assert listed() == []


@pytest.mark.parametrize("structure", ["pid", "pi"])
def test_a_new_controller_acts_as_the_best_plain_one(structure):
    controller = close_loop(State().with_plant(LAG), True, structure, 0.2, None).controller
    pair = controller, best_plain(LAG, controller)
    own, plain = (fistool.simulate(each, LAG.as_plant(), **LAG.options()).output for each in pair)
    assert own == pytest.approx(plain, abs=0.01)


def test_a_loop_too_long_for_the_page_is_refused():
    with pytest.raises(FistoolError, match="limit of 100,000"):
        close_loop(State().with_plant(LAG), True, "pid", 1e-5, None)


def test_the_response_follows_the_plant_the_gains_and_the_rules(visit, tmp_path):
    def sees_final_error(text):
        row = screen.page.locator(".figures .fresh tr", has_text="final error")
        row.locator("td").nth(1).get_by_text(text, exact=True).wait_for()

    fistool.write(fistool.fuzzy_pid(3, dt=0.01, terms=7), tmp_path / "p.fispid")
    screen = visit()
    screen.upload("Open a file", tmp_path / "p.fispid")
    screen.fill("Transfer function", "1 / (s + 1)")
    sees_final_error("0.25")  # 1 / (1 + kp)
    screen.fill("output", 9)
    sees_final_error("0.1")
    screen.click("Undo")
    screen.reload()
    sees_final_error("0.25")
    screen.click("Rules")
    screen.page.get_by_label("PS, ZE").focus()
    screen.page.keyboard.type("P2")  # which doubles kp up to an error of a third
    sees_final_error("0.143")
    screen.click("Terms")
    screen.sees("best P", ".figures .fresh")
    before = screen.page.locator(".measured .output").get_attribute("d")
    screen.drag(screen.page.locator(".term-plot .label", has_text="PS"), 30)
    screen.page.locator(f".measured .output:not([d='{before}'])").wait_for(state="attached")
    screen.fill("Transfer function", "print(1)")
    screen.sees("'print' is not known", ".loop")
    screen.click("Tune")
    screen.sees("Correct “Transfer function” first", ".notices")


def test_a_controllers_file_asks_for_its_plant(visit, tmp_path):
    fistool.write(fistool.fuzzy_pid(3, dt=60), tmp_path / "oven.fispid")  # too slow for the example plant
    screen = visit()
    screen.upload("Open a file", tmp_path / "oven.fispid")
    screen.sees("Type the plant that this controller is for")


def test_a_plant_gets_a_controller_that_is_tuned_and_downloaded(visit, tmp_path):
    screen = visit()
    screen.click("Type a plant")
    screen.fill("Upper limit", 4)
    screen.click("Make a controller of 49 rules")
    # The step has settled by 6, so the chart shows half of the 30 that the run lasts.
    screen.sees("best PID", ".figures .fresh")
    ticks = screen.page.locator(".measured .axes text").all_text_contents()
    assert ("10" in ticks, "20" in ticks) == (True, False)
    screen.click("Tuning")
    screen.sees("The cost appears here")
    screen.click("Tune")
    screen.page.locator(".editing .js-line").wait_for(state="attached")
    screen.click("Stop")
    screen.sees("stopped early")
    controller = fistool.read(screen.download("Controller (.fispid)", tmp_path))
    assert (len(controller.fis.rules), controller.dt, controller.limits[1]) == (49, 0.02, 4)
    assert fistool.simulate(controller, "1 / (s + 1)^3").settling_time < 10
    with zipfile.ZipFile(screen.download("Controller in C", tmp_path)) as files:
        assert b"controller_step(" in files.read("controller.h")
