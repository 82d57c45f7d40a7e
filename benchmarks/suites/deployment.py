"""`compile` and `export`: how long they take, and how fast what they make runs."""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import ROOT, SHARED, best_times, duration, figure, race, report, require_agreement
from benchmarks.suites.inference import tolerances
from fistool import FIS
from fistool.codegen.exporting import TARGETS, exported_files

_LONGEST_COMPILE = 5

_LOOP = r"""
#include <stdio.h>
#include <time.h>
#include "model.h"

static double rows[ROWS][MODEL_NUM_INPUTS], outputs[ROWS + 1];

int main(void) {
    struct timespec start, end;
    if (!fread(rows, sizeof rows, 1, stdin)) return 1;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int r = 0; r < ROWS; r++) model_evaluate(rows[r], &outputs[r]);
    clock_gettime(CLOCK_MONOTONIC, &end);
    outputs[ROWS] = end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec);
    return !fwrite(outputs, sizeof outputs, 1, stdout);
}
"""


def _real_systems() -> dict[str, FIS]:
    """Files as people saved them, which nothing was tuned to: the first, the middle and the last of some folders."""
    systems = {}
    for folder in ("floodgate_type1", "floodgate_type2", "student_mamdani", "kmeans_sugfis"):
        paths = sorted((SHARED / "matlab" / "results" / folder).glob("*.fis"))
        for path in paths[:: max(1, (len(paths) - 1) // 2)]:
            systems[f"{folder}/{path.stem}"] = fistool.read(path)
    return systems


def _answered_rows(fis: FIS, count: int) -> np.ndarray:
    rows = workloads.rows(fis, count)
    return rows[fistool.diagnose(fis, rows).ok]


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
    for who, answer in answers.items():
        allowed = tolerances(fis).get(who, 1e-9)
        require_agreement(f"{name}, one call, {who}", fistool.evaluate(fis, rows), answer, allowed)
    each = {who: seconds / len(rows) for who, seconds in times.items()}
    if not fis.is_type2 and (loop := peers.fuzzylite_loop(fis, rows)):
        each["fuzzylite"] = loop[0]
    report(f"{name}, one call", each.pop("fistool"), each, target)


def _exported_c(name: str, fis: FIS) -> None:
    rows = _answered_rows(fis, 20_000 if len(fis.rules) < 1000 else 100)
    with tempfile.TemporaryDirectory() as folder:
        fistool.export(fis, Path(folder, "model.c"))
        Path(folder, "loop.c").write_text(_LOOP)
        build = ["gcc", "-O2", f"-DROWS={len(rows)}", "loop.c", "model.c", "-o", "loop", "-lm"]
        subprocess.run(build, cwd=folder, check=True)
        runs = [np.frombuffer(subprocess.check_output(Path(folder, "loop"), input=rows.tobytes())) for _ in range(5)]
    require_agreement(f"{name}, C", fistool.evaluate(fis, rows), runs[0][:-1], 1e-9)
    loop = None if fis.is_type2 else peers.fuzzylite_loop(fis, rows)
    seconds = min(run[-1] for run in runs) / len(rows)
    report(f"{name}, exported C", seconds, {"fuzzylite": loop[0]} if loop else {}, target=5)


def _first_compile() -> float:
    """In a new process, with the imports of Numba and SciPy."""
    script = (
        "import time, fistool; from benchmarks import workloads; fis = workloads.huge(); start = time.perf_counter();"
        " fistool.compile(fis); print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))


def run() -> None:
    named = workloads.named()
    large = {"Mamdani, 15,552 rules": workloads.huge(), "Sugeno, 15,625 rules": workloads.sugeno_grid(6, 5)}
    systems = named | large | {"Sugeno, 50 inputs, 10 rules": workloads.scattered(50, 10)} | _real_systems()
    _compile_time("15,552 rules, the first compile of a process", _first_compile())
    for name, fis in systems.items():
        _compiled(name, fis, target=4 if name in named else 2)
    if shutil.which("gcc"):
        for name, fis in systems.items():
            _exported_c(name, fis)
    else:
        figure("exported C", "skipped", note="needs gcc")
    for name, fis in ({"B": named["B"]} | large).items():
        for suffix in TARGETS:
            job = partial(exported_files, fis, f"model{suffix}")
            race(f"{name}, export to {suffix}", job, note=f"{sum(map(len, job().values())) / 1000:,.0f} kB")
