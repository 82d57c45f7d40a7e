"""Lookup tables of real controllers: cycles and flash on a simulated ATmega328P, and errors against `evaluate`."""

import shutil
import tempfile
import time

import numpy as np

import fistool
from benchmarks import workloads
from benchmarks.harness import SHARED, duration, figure, require_agreement
from fistool import FIS
from tests.codegen.tables import SANITISED, Table, every_count
from tests.systems import corpus

_PID = SHARED / "fis-corpus" / "Gqwu01__fuzzy_pid_simulink" / "fuzzypid.fis"
_MOST_CYCLES, _MOST_BYTES, _MOST_RMS = 1500, 10_000, 0.007
#: By the number of inputs, points an input that fit an ATmega328P.
_POINTS = {1: 65, 2: 33, 3: 15, 4: 8}


def _measure(name: str, fis: FIS, points: int, precision: str = "int16", has_targets: bool = False) -> None:
    label, rows = f"{name}, {points} points, {precision}", workloads.rows(fis, 50_000)
    spans = np.ptp([each.range for each in fis.outputs], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        table = Table(folder, fis, precision, table=points)
        seconds = time.perf_counter() - start
        errors = abs(table(rows)[0] - fistool.evaluate(fis, rows)) / spans
        ends = np.array([each.range for each in fis.inputs]).T
        stored = table.stored([*rows[:300], *ends, *(2 * ends - ends[::-1])])
        (outputs, _, cycles), flash = table.on_avr(stored)
        require_agreement(f"{label}, AVR and host", outputs, table.on_host(stored)[0], 1e-5 * (precision != "int16"))
        if has_targets:
            _sweep(label, table)
    rms, stated = np.sqrt(np.mean(errors**2, axis=0)).max(), table.worst / spans
    met = not has_targets or (cycles.max() <= _MOST_CYCLES and flash <= _MOST_BYTES and rms < _MOST_RMS)
    figure(
        label,
        f"{cycles.max():,} cycles, {flash:,} bytes, RMS {rms:.2%}, worst {errors.max():.2%}",
        met and (errors.max(axis=0) <= 1.01 * stated).all(),  # the header has three digits
        note=f"its header states {stated.max():.2%}; exported in {duration(seconds)}",
    )


def _sweep(label: str, table: Table) -> None:
    """Each input is located by itself, so every count of each one covers every search that a call can make."""
    rows = every_count(len(table.fis.inputs), np.linspace(-(2**15), 2**15 - 1, 17))
    values = table.values(table.on_host(rows, SANITISED)[0])
    low, high = np.array([each.range for each in table.fis.outputs]).T
    is_within = ((low <= values) & (values <= high)).all()
    figure(f"{label}, under the sanitisers", f"{len(rows):,} calls", is_within, note="every count of each input")


def _others() -> dict[str, FIS]:
    """For each number of inputs, the first, the middle and the last real system with a rule everywhere."""
    systems = {f"{path.parent.name}/{path.stem}": fistool.read(path) for path in corpus("evaluates", "type2")}
    chosen = {}
    for inputs in _POINTS:
        names = [
            name
            for name, fis in systems.items()
            if len(fis.inputs) == inputs
            and len(fis.outputs) <= 3
            and all(np.ptp(each.range) for each in fis.inputs + fis.outputs)
            and fistool.diagnose(fis, workloads.rows(fis, 200)).ok.all()
        ]
        chosen |= {f"{name} ({inputs} in)": systems[name] for name in (names[0], names[len(names) // 2], names[-1])}
    return chosen


def run() -> None:
    if not (_PID.exists() and all(map(shutil.which, ["gcc", "avr-gcc", "simavr"]))):
        figure("lookup tables", "skipped", note="needs gcc, avr-gcc, simavr and the shared files")
        return
    pid = fistool.read(_PID)
    _measure("Fuzzy PID", pid, 17)
    _measure("Fuzzy PID", pid, 25, has_targets=True)
    _measure("Fuzzy PID", pid, 37, has_targets=True)
    _measure("Fuzzy PID", pid, 25, "float")
    for name, fis in _others().items():
        _measure(name, fis, _POINTS[len(fis.inputs)])
