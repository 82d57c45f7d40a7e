"""Controllers: the speed of a simulation, what default tuning reaches, and real controllers on a small processor."""

import shutil
import tempfile
import time
import timeit
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import fistool
from benchmarks import plants
from benchmarks.harness import SHARED, command, duration, figure, first_call, growth, race, require_agreement
from tests.control import cases, exported


def _speed() -> None:
    import control

    pid = fistool.fuzzy_pid(2, 1, 0.5, dt=0.02, error_range=2, limits=(-3, 3), terms=7)
    plant, times = control.tf([1], [1, 3, 3, 1]), 0.02 * np.arange(1500)
    sampled = control.ss(plant.sample(0.02), inputs="control", outputs="measurement")
    loop = control.interconnect([pid.to_control(), sampled], inputs="reference", outputs="measurement")
    peers = {"python-control": lambda: control.input_output_response(loop, times, 1.0).outputs}
    ours = fistool.Plant(plant)
    fistool.simulate(pid, ours)
    race(
        "1,500 samples of a loop with 49 rules",
        lambda: fistool.simulate(pid, ours, duration=30).output,
        peers,
        target=100,
        tolerance=1e-7,
    )


def _redraw() -> None:
    """What an editor does after a change to a term."""
    sugeno, plant = fistool.fuzzy_pid(2, 1, 0.5, dt=0.02, limits=(-3, 3), terms=7), fistool.Plant("1/(s+1)^3")
    for kind, fis in (("Sugeno", sugeno.fis), ("Mamdani", plants.controller())):

        def redraw(fis: fistool.FIS = fis) -> None:
            changed = sugeno.replace(fis=fis.replace(name="changed"))
            fistool.simulate(changed, plant, load=-0.3).facts()
            fistool.margins(changed, plant)

        redraw()
        seconds = min(timeit.repeat(redraw, timer=time.process_time, repeat=5, number=1))
        figure(f"response and margins of a changed {kind} controller with 49 rules", duration(seconds), seconds < 0.1)


def _waits() -> None:
    """In a new process, from the shell, and for a run that is ten times as long."""
    setup = "pid = fistool.fuzzy_pid(2, 1, 0.5, dt=0.02, limits=(-3, 3)); plant = '1/(s+1)^3'"
    first_call("simulate", setup, "fistool.simulate(pid, plant)")
    first_call("tune", setup, "fistool.tune(pid, plant)")
    pid, plant = fistool.fuzzy_pid(2, 1, 0.5, dt=0.02, limits=(-3, 3)), "1/(s+1)^3"
    growth("simulate", "samples", 50_000, lambda count: partial(fistool.simulate, pid, plant, duration=count * pid.dt))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "controller.fispid")
        race("`fistool tune --plant`", command("tune", "--plant", plant, "--limits", -3, 3, "-o", path), budget=5)
        race("`fistool simulate`", command("simulate", path, "--plant", plant), budget=2)


def _tuning(title: str, named: dict[str, cases.Case]) -> list[float]:
    shares = []
    for name, case in named.items():
        case.tuned(evaluations=30)
        began = time.process_time()
        result = case.tuned()
        seconds, is_robust = time.process_time() - began, case.settles_on_a_worse_plant(result.controller)
        shares.append(result.cost / result.linear_cost)
        margins = ", ".join(f"{label} {text}" for label, text in result.margins["tuned"].facts().items())
        settles, costs = "settles" if is_robust else "DOES NOT SETTLE", result.other_costs
        note = f"{costs['tuned'] / costs['best PID']:.2f} at other steps; {duration(seconds)}; {margins}; {settles}"
        note += " on a worse plant"
        figure(f"{name}: cost over the best PID's", f"{shares[-1]:.2f}", is_robust and seconds < 10, note)
    _mean(title, shares)
    return shares


def _mean(title: str, shares: list[float]) -> None:
    mean = float(np.exp(np.log(shares).mean()))
    figure(f"{title}: cost over the best PID's", f"{mean:.3f}", mean <= 0.9, "geometric mean")


def _real(path: str, structure: str) -> None:
    case, fis = cases.real_case(structure), fistool.read(SHARED / "fis-corpus" / path)
    result = case.tuned(fistool.FuzzyPID(fis, structure, dt=case.dt, limits=case.limits))
    response = fistool.simulate(result.controller, case.plant, duration=6, load=-0.3, noise=0.002)
    samples = np.column_stack([response.reference, response.output + response.noise])
    with tempfile.TemporaryDirectory() as folder:
        controls, seconds = exported.on_avr(result.controller, samples, Path(folder))
        _, with_table = exported.on_avr(result.controller, samples, Path(folder), table=17)
    require_agreement(f"{path} on an AVR", controls, response.control, 1e-3 * np.ptp(case.limits))
    note = (
        f"{result.cost / result.start_cost:.2f} of the start's. On an ATmega328P it is off by"
        f" {abs(controls - response.control).max():.1g}, and a step takes up to {duration(seconds.max())}, or"
        f" {duration(with_table.max())} with a table"
    )
    label = f"a real {structure} controller with {len(fis.rules)} rules: cost over the best plain one's"
    is_robust = case.settles_on_a_worse_plant(result.controller)
    figure(label, f"{result.cost / result.linear_cost:.2f}", is_robust, note)


def run() -> None:
    if find_spec("control"):
        _speed()
    _redraw()
    _waits()
    shares = _tuning("the five plants on which the cost was developed", cases.FIRST)
    _mean("all ten plants", shares + _tuning("the five that were chosen afterwards", cases.LATER))
    if SHARED.is_dir() and shutil.which("avr-gcc") and shutil.which("simavr"):
        for path, structure in cases.REAL.items():
            _real(path, structure)
