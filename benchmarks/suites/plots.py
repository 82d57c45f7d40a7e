"""Plots, from the call to a finished PNG, and how soon the designer answers in a real browser."""

import io
import statistics
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import ROOT, Job, command, duration, figure, race
from fistool import plot
from tests.designer.driver import CHROMIUM, Designer, Screen, chromium

_TARGET = 0.05

# Seconds from a move until the frame that shows its effect has been painted. A slider moves by a key, and a handle
# follows the pointer, which has been pressed on it.
_MOVE = """async ([watched, x]) => {
  const start = performance.now(), all = {childList: true, subtree: true, attributes: true};
  const changed = new Promise((done) => new MutationObserver((_, observer) => done(observer.disconnect()))
    .observe(document.querySelector(watched), all));
  if (x) document.querySelector(".term-plot svg").dispatchEvent(new PointerEvent("pointermove", {clientX: x}));
  else for (const type of ["keydown", "keyup"]) document.querySelector(".slider [role=slider]")
    .dispatchEvent(new KeyboardEvent(type, {keyCode: 39, bubbles: true}));
  await Promise.race([changed, new Promise((_, fail) => setTimeout(fail, 20000, new Error("nothing moved")))]);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - start) / 1000;
}"""


def _as_png(draw: Callable[..., Any], *arguments: Any, **options: Any) -> Job:
    def job() -> None:
        made = draw(*arguments, **options).figure
        made.savefig(io.BytesIO(), dpi=100)
        plt.close(made)

    return job


def _beside_fuzzytool() -> None:
    from fuzzytool import Variable, tri, viz

    for name in "AC":
        fis = workloads.named()[name]
        axes = [Variable(f"x{at}", each.range) for at, each in enumerate(fis.inputs)]
        theirs = {"fuzzytool": _as_png(viz.control_surface, peers.fuzzytool_system(fis), *axes, 41)}
        race(f"surface, 41 x 41, workload {name}", _as_png(plot.surface, fis), theirs, tolerance=None)
    for term in fis.inputs[0].terms:
        axes[0][term.name] = tri(*term.params)
    theirs = {"fuzzytool": _as_png(viz.plot_variable, axes[0])}
    race("terms, 7 triangles", _as_png(plot.terms, fis, 1), theirs, tolerance=None, note="both are Matplotlib's time")


def _each_plot() -> None:
    large = workloads.scattered(10, 100)
    for draw in (plot.terms, plot.surface, plot.contour, plot.curve, plot.structure):
        race(f"{draw.__name__}, 100 rules, 10 inputs", _as_png(draw, large), budget=0.5)
    race("rules, all 100, 10 inputs", _as_png(plot.rules, large, top=100), budget=0.5)
    fis = workloads.named()["A"]
    X = workloads.rows(fis, 100_000)
    race("predictions, 100,000 rows", _as_png(plot.predictions, fis, X, X.prod(axis=1)), budget=0.5)
    race("`fistool plot`, a surface", command("plot", ROOT / "examples/tipper.fis", "surface", "-o", "-"))


def _moves(screen: Screen, label: str, watched: str = ".viewer", start: float = 0) -> None:
    times = []
    for step in range(30):
        screen.page.wait_for_timeout(60)  # past the slider's throttle
        times.append(screen.page.evaluate(_MOVE, [watched, start and start + 6 + 10 * (step % 4)]))
    median = statistics.median(times)
    figure(label, duration(median), median <= _TARGET, f"median of 30; the slowest took {duration(max(times))}")


def _drag(screen: Screen) -> None:
    screen.tab("Variables")
    area = screen.page.locator(".term-plot .label").nth(3).bounding_box()
    screen.page.mouse.move(x := area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
    screen.page.mouse.down()
    _moves(screen, "dragged term to the output's curve, 49 rules", ".term-plot svg", x)
    screen.page.mouse.up()


def _designer(model: Path) -> None:
    with chromium() as browser, Designer.command(model.parent, model) as designer:
        screen = Screen(browser, designer.address)
        _drag(screen)
        screen.tab("Inference")
        _moves(screen, "slider to rule view, 49 rules, those that fire")
        screen.page.get_by_role("switch").click()
        screen.page.locator(".viewer svg").nth(8).wait_for(state="attached")
        _moves(screen, "slider to rule view, all 49 rules")
        screen.menu("New", "Braking")
        screen.sees("rows in use")
        screen.tab("Structure")
        screen.choose("Method", "Grid")
        screen.fill("Terms per input", 7)
        screen.click("Generate")
        screen.sees("Sugeno", ".headline")
        screen.start_training("Hybrid", 10**8)
        screen.sees("epoch", ".job")
        screen.tab("Inference")
        _moves(screen, "slider to rule view, all 49 rules, during training")


def run() -> None:
    plt.switch_backend("agg")
    _beside_fuzzytool()
    _each_plot()
    if not (CHROMIUM and find_spec("playwright") and find_spec("nicegui")):
        return figure("the designer", "skipped", note="it needs chromium, Playwright and the designer extra")
    with tempfile.TemporaryDirectory() as folder:
        fistool.write(workloads.named()["C"], Path(folder, "controller.fis"))
        _designer(Path(folder, "controller.fis"))
