"""How soon the designer answers, in a real browser."""

import os
import statistics
import tempfile
from importlib.util import find_spec
from pathlib import Path

import fistool
from benchmarks import workloads
from benchmarks.harness import duration, figure
from tests.designer.driver import CHROMIUM, Designer, Screen, chromium

#: In seconds, for a picture of the system and for a simulated response.
_TARGET, _LOOP_TARGET = 0.05, 0.1
_RESPONSE = ".measured .output"

# Seconds from a move until the frame that shows its effect has been painted. A slider moves by a key, a handle follows
# the pointer, which has been pressed on it, and a cell that has the focus is given the term with that number.
_MOVE = """async ([watched, x, term]) => {
  const start = performance.now(), all = {childList: true, subtree: true, attributes: true};
  const changed = new Promise((done) => new MutationObserver((_, observer) => done(observer.disconnect()))
    .observe(document.querySelector(watched), all));
  if (x) document.querySelector("svg:has(.grip)").dispatchEvent(new PointerEvent("pointermove", {clientX: x}));
  else if (term) Object.assign(document.activeElement, {value: term}).dispatchEvent(new Event("change"));
  else for (const type of ["keydown", "keyup"]) document.querySelector(".slider [role=slider]")
    .dispatchEvent(new KeyboardEvent(type, {keyCode: 39, bubbles: true}));
  await Promise.race([changed, new Promise((_, fail) => setTimeout(fail, 20000, new Error("nothing moved")))]);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - start) / 1000;
}"""


def _moves(screen: Screen, label: str, watched: str = ".viewer", start: float = 0, in_cell: bool = False) -> None:
    times = []
    for step in range(30):
        screen.page.wait_for_timeout(60)  # past the slider's throttle
        x, term = start and start + 6 + 10 * (step % 4), in_cell and 1 + step % 4
        times.append(screen.page.evaluate(_MOVE, [watched, x, term]))
    median, note = statistics.median(times), f"median of 30; the slowest took {duration(max(times))}"
    if hasattr(os, "getloadavg"):
        note += f"; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    figure(label, duration(median), median <= (_LOOP_TARGET if watched == _RESPONSE else _TARGET), note)


def _drag_term(screen: Screen, label: str, watched: str) -> None:
    area = screen.page.locator(".term-plot .label").nth(3).bounding_box()
    screen.page.mouse.move(x := area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
    screen.page.mouse.down()
    _moves(screen, label, watched, x)
    screen.page.mouse.up()


def _drag(screen: Screen, rules: int) -> None:
    screen.tab("Variables")
    _drag_term(screen, f"dragged term to the output's curve, {rules} rules", ".term-plot svg")


def _control(screen: Screen, kind: str, button: str) -> None:
    """The plant is the page's own example, which takes 1,500 samples."""

    def view(name: str) -> None:
        screen.click(name)
        screen.page.wait_for_timeout(500)
        screen.sees("best PID", ".figures .fresh")

    screen.tab("Control")
    screen.click(button)
    screen.sees("Match the best PID")
    view("Gains")
    _moves(screen, f"gain to the step response, 49 {kind} rules", _RESPONSE)
    view("Terms")
    _drag_term(screen, f"dragged term to the step response, 49 {kind} rules", _RESPONSE)
    view("Rules")
    screen.page.get_by_label("PS, NS").focus()
    _moves(screen, f"cell to the step response, 49 {kind} rules", _RESPONSE, in_cell=True)


def _designer(model: Path, larger: Path) -> None:
    with chromium() as browser, Designer.command(model.parent, model) as designer:
        screen = Screen(browser, designer.address)
        _drag(screen, 49)
        screen.tab("Inference")
        _moves(screen, "slider to rule view, 49 rules, those that fire")
        screen.page.get_by_role("switch").click()
        screen.page.locator(".viewer svg").nth(8).wait_for(state="attached")
        _moves(screen, "slider to rule view, all 49 rules")
        screen.menu("New", "Braking")
        screen.sees("rows in use")
        screen.ask_for_grid(7)
        screen.click("Generate")
        screen.sees("Sugeno", ".headline")
        screen.start_training("Hybrid", 10**8)
        screen.sees("epoch", ".job")
        screen.tab("Inference")
        _moves(screen, "slider to rule view, all 49 rules, during training")
        screen.click("Stop")
        screen.page.locator(".job").wait_for(state="hidden")
        screen.upload("Open", larger)
        screen.sees("484 rules", ".headline")
        _moves(screen, "slider to rule view, 484 rules, those that fire")
        _drag(screen, 484)
        _control(screen, "Sugeno", "Make a controller of 49 rules")
        screen.menu("New", "PD controller")
        _control(screen, "Mamdani", "Use 'controller' as the controller")


def run() -> None:
    if not (CHROMIUM and find_spec("playwright") and find_spec("nicegui")):
        return figure("the designer", "skipped", note="it needs chromium, Playwright and the designer extra")
    with tempfile.TemporaryDirectory() as folder:
        models = Path(folder, "controller.fis"), Path(folder, "larger.fis")
        for terms, path in zip((7, 22), models, strict=True):
            fistool.write(workloads.mamdani_grid(2, terms), path)
        _designer(*models)
