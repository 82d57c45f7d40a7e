"""`compile` and `export`: how long they take, and how fast what they make runs."""

import copy
import dataclasses
import itertools
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import (
    SHARED,
    Job,
    best_times,
    command,
    duration,
    figure,
    first_call,
    growth,
    race,
    report,
    require_agreement,
)
from benchmarks.suites.inference import tolerances
from fistool import FIS, Rule
from fistool.engine.kernel.compiled import Compiler
from fistool.engine.options import Options
from fistool.engine.plan import plan_for
from tests.codegen.targets import exported_files
from tests.systems import corpus

_LONGEST_COMPILE = 5
_STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]

_LOOP = r"""
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <time.h>
#include "model.h"

static double rows[ROWS][MODEL_NUM_INPUTS], outputs[ROWS * MODEL_NUM_OUTPUTS + 1];

int main(void) {
    struct timespec start, end;
    if (!fread(rows, sizeof rows, 1, stdin)) return 1;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int r = 0; r < ROWS; r++) model_evaluate(rows[r], &outputs[r * MODEL_NUM_OUTPUTS]);
    clock_gettime(CLOCK_MONOTONIC, &end);
    outputs[ROWS * MODEL_NUM_OUTPUTS] = end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec);
    return !fwrite(outputs, sizeof outputs, 1, stdout);
}
"""


_FIRMWARE = """
#include "model.h"
double inputs[MODEL_NUM_INPUTS], outputs[MODEL_NUM_OUTPUTS];
int main(void) { return model_evaluate(inputs, outputs); }
"""


def _real_systems() -> dict[str, FIS]:
    """Files as people saved them, which nothing was tuned to: the first, the middle and the last of some folders."""
    systems = {}
    for folder in ("floodgate_type1", "floodgate_type2", "five_defuzz_methods", "kmeans_sugfis"):
        paths = sorted((SHARED / "matlab" / "results" / folder).glob("*.fis"))
        for path in paths[:: max(1, (len(paths) - 1) // 2)]:
            systems[f"{folder}/{path.stem}"] = fistool.read(path)
    return systems


def _answered_rows(fis: FIS, count: int) -> np.ndarray:
    rows = workloads.rows(fis, count)
    return rows[fistool.diagnose(fis, rows).ok]


def _rounding(fis: FIS) -> float:
    return 1e-9 * np.ptp(fis.outputs[0].range)


def _compile_time(label: str, seconds: float) -> None:
    figure(label, duration(seconds), met=seconds <= _LONGEST_COMPILE)


def _compiled(name: str, fis: FIS, target: float) -> None:
    """Calls from Python, each with another row, so that the processor cannot learn the branches."""
    start = time.perf_counter()
    function = fistool.compile(fis)
    _compile_time(f"{name}, compiling", time.perf_counter() - start)
    rows = _answered_rows(fis, 2000 if len(fis.rules) < 1000 else 100)
    listed = list(map(tuple, rows.tolist()))
    jobs = {"fistool": lambda: [function(*row) for row in listed]}
    try:
        peer = peers.ferrifuzz_system(fis).evaluate
        jobs["ferrifuzz"] = lambda: [peer(row) for row in listed]
    except (peers.Unsupported, ValueError):
        pass
    times, answers = best_times(jobs)
    if fis.is_type2 and fis.type == "sugeno":
        answers.pop("ferrifuzz", None)  # whose answers for these can be far from those that MATLAB produced
    for who, answer in answers.items():
        allowed = max(tolerances(fis).get(who, 0), _rounding(fis))
        require_agreement(f"{name}, one call, {who}", fistool.evaluate(fis, rows), answer, allowed)
    each = {who: seconds / len(rows) for who, seconds in times.items()}
    if not fis.is_type2 and (loop := peers.fuzzylite_loop(fis, rows)):
        each["fuzzylite"] = loop[0]
    report(f"{name}, one call", each.pop("fistool"), each, target)


def _in_c(fis: FIS, rows: np.ndarray, optimise: str, repeats: int) -> tuple[float, np.ndarray]:
    """The best seconds per row, and the outputs."""
    with tempfile.TemporaryDirectory() as folder:
        fistool.export(fis, Path(folder, "model.c"))
        Path(folder, "loop.c").write_text(_LOOP)
        build = ["gcc", *_STRICT, optimise, f"-DROWS={len(rows)}", "loop.c", "model.c", "-o", "loop", "-lm"]
        subprocess.run(build, cwd=folder, check=True)
        loop = Path(folder, "loop")
        runs = [np.frombuffer(subprocess.check_output(loop, input=rows.tobytes())) for _ in range(repeats)]
    return min(run[-1] for run in runs) / len(rows), runs[0][:-1]


def _exported_c(name: str, fis: FIS) -> None:
    rows = _answered_rows(fis, 20_000 if len(fis.rules) < 1000 else 100)
    seconds, outputs = _in_c(fis, rows, "-O2", repeats=3)  # as many as fuzzylite gets
    require_agreement(f"{name}, C", fistool.evaluate(fis, rows), outputs, _rounding(fis))
    loop = None if fis.is_type2 else peers.fuzzylite_loop(fis, rows)
    report(f"{name}, exported C", seconds, {"fuzzylite": loop[0]} if loop else {}, target=5)


def _in_python(fis: FIS, rows: np.ndarray) -> list[Any]:
    module: dict[str, Any] = {}
    exec(exported_files(fis, "model.py")["model.py"], module)
    return [module["evaluate"](*row) for row in rows.tolist()]


def _corpus() -> None:
    """The largest difference from `evaluate`, as a part of the output's range (of 1 where that has no width)."""
    targets = {"C": lambda fis, rows: _in_c(fis, rows, "-O0", repeats=1)[1], "Python": _in_python}
    systems = list(map(fistool.read, corpus("evaluates", "type2")))
    for name, target in targets.items() if systems else ():
        gaps = []
        for fis in systems:
            rows = workloads.rows(fis, 20)
            expected, spans = fistool.evaluate(fis, rows), [np.ptp(each.range) or 1 for each in fis.outputs]
            gaps.append(np.max(abs(np.reshape(target(fis, rows), expected.shape) - expected) / spans))
        label = f"{len(systems)} real systems, exported {name} against evaluate"
        figure(label, f"{np.max(gaps):.1e}", met=np.max(gaps) <= 1e-9, note="of the output's range")


def _on_atmega328p(name: str, fis: FIS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fistool.export(fis, Path(folder, "model.c"))
        Path(folder, "main.c").write_text(_FIRMWARE)
        build = ["avr-gcc", "-mmcu=atmega328p", "-Os", *_STRICT]
        subprocess.run([*build, "-fstack-usage", "-c", "model.c"], cwd=folder, check=True)
        subprocess.run([*build, "main.c", "model.o", "-lm"], cwd=folder, check=True)
        code, data, zeros = map(int, subprocess.check_output(["avr-size", "a.out"], cwd=folder).split()[6:9])
        stack = sum(int(line.split()[-2]) for line in Path(folder, "model.su").read_text().splitlines())
    flash, ram = code + data, data + zeros + stack
    fits = flash <= 32_768 and ram <= 2048
    figure(f"{name}, ATmega328P", f"{flash:,} bytes of flash, {ram:,} of RAM", fits, note="of 32,768 and 2,048")


def _other_numbers(fis: FIS) -> None:
    edits = (fis.with_term(1, 1, params=(-2 - step / 1000, -1, -0.6)) for step in itertools.count())
    seconds = race("C, editing a term and compiling again", lambda: fistool.compile(next(edits)), tolerance=None)
    plan = plan_for(fis)
    compiler = Compiler(plan, Options())
    moved = race("C, new numbers into the compiled system", lambda: compiler.for_plan(plan), tolerance=None)
    figure("C, both within their targets of 20 ms and 100 µs", str(met := seconds < 0.02 and moved < 1e-4), met)


def _exports() -> None:
    whole = workloads.sugeno_grid(6, 5)

    def job(suffix: str, rules: int) -> Job:
        fis = workloads.thinned(whole, rules / len(whole.rules))
        output = dataclasses.replace(fis.outputs[0], terms=fis.outputs[0].terms[:rules])
        fis = fis.replace(outputs=[output], rules=[Rule(each.antecedent, at) for at, each in enumerate(fis.rules, 1)])
        return lambda: exported_files(copy.copy(fis), f"model{suffix}")  # a copy has no plan yet

    for suffix in (".c", ".py", ".tex", ".m"):
        growth(f"export to {suffix}", "linear rules", 1500, partial(job, suffix))
    pid = workloads.named()["C"]
    for suffix in (".c", ".csv"):
        label = f"C as a lookup table in {suffix}"
        growth(
            label,
            "points on one input",
            33,
            lambda count, name=f"pid{suffix}": partial(exported_files, pid, name, table=[count, 33]),
        )
    for suffix in (".c", ".py"):
        with tempfile.TemporaryDirectory() as folder:
            race(f"fistool convert to {suffix}", command("convert", "examples/tipper.fis", Path(folder, f"a{suffix}")))


def run() -> None:
    named = workloads.named()
    large = {"Mamdani, 15,552 rules": workloads.huge(), "Sugeno, 15,625 rules": workloads.sugeno_grid(6, 5)}
    systems = named | large | {"Sugeno, 50 inputs, 10 rules": workloads.scattered(50, 10)} | _real_systems()
    for name, system in ("49 rules", "named()['C']"), ("15,552 rules", "huge()"):
        setup = f"from benchmarks import workloads; fis = workloads.{system}"
        first_call(f"compile, {name}", setup, "fistool.compile(fis)")
    for name, fis in systems.items():
        _compiled(name, fis, target=4 if name in named else 2)
    _other_numbers(named["C"])
    if shutil.which("gcc"):
        for name, fis in systems.items():
            _exported_c(name, fis)
        _corpus()
    else:
        figure("exported C", "skipped", note="needs gcc")
    if shutil.which("avr-gcc"):
        _on_atmega328p("Mamdani, 125 rules", workloads.mamdani_grid(3, 5))
        _on_atmega328p("First-order Sugeno, 125 rules", workloads.sugeno_grid(3, 5))
    else:
        figure("ATmega328P", "skipped", note="needs avr-gcc")
    _exports()
