"""Imported control systems beside scikit-fuzzy, FLL and FCL files, and the real .fis files in fuzzylite."""

import csv
import shutil
import subprocess
import tempfile
import warnings
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import skfuzzy
from skfuzzy import control

import fistool
from benchmarks import workloads
from benchmarks.harness import SHARED, figure, race


def _control_system(step: float, terms: int, curved: bool = False) -> control.ControlSystem:
    """A full grid of rules over two inputs."""
    universe = np.arange(0, 10 + step / 2, step)
    a, b, y = control.Antecedent(universe, "a"), control.Antecedent(universe, "b"), control.Consequent(universe, "y")
    for variable, (k, centre) in product((a, b, y), enumerate(np.linspace(0, 10, terms))):
        width = 10 / (terms - 1)
        corners = [centre - width, centre, centre + width]
        variable[f"t{k}"] = skfuzzy.gaussmf(universe, centre, width / 2) if curved else skfuzzy.trimf(universe, corners)
    cells = product(range(terms), repeat=2)
    return control.ControlSystem([control.Rule(a[f"t{i}"] & b[f"t{j}"], y[f"t{(i + j) // 2}"]) for i, j in cells])


def _beside_skfuzzy(label: str, system: control.ControlSystem) -> None:
    fis = fistool.from_skfuzzy(system)
    rows = workloads.rows(fis, 10_000)

    def simulate() -> np.ndarray:  # on whole arrays, which is its quickest way
        simulation = control.ControlSystemSimulation(system, cache=False)
        simulation.inputs(dict(zip(fis.input_names, rows.T, strict=True)))
        simulation.compute()
        return simulation.output["y"]

    jobs = lambda: fistool.evaluate(fis, rows), {"scikit-fuzzy": simulate}
    race(f"10,000 rows of an imported ControlSystem, {label}", *jobs, tolerance=0.1, target=100, budget=0.3)


def _fuzzylite(*words: object) -> str:
    return subprocess.run(["fuzzylite", *map(str, words)], check=True, capture_output=True, text=True).stdout


def _files(folder: Path) -> None:
    terms = 7
    inputs = [fistool.Variable.partition(name, (0, 1), terms) for name in "abcd"]
    rules = [fistool.Rule(cell, round(sum(cell) / 4)) for cell in product(range(1, terms + 1), repeat=4)]
    fis = fistool.mamdani(inputs, [fistool.Variable.partition("y", (0, 1), terms)], rules, sampling=(1000, "starts"))
    for suffix in ".fll", ".fcl":
        path = folder / f"grid{suffix}"
        race(f"write {suffix}, 2,401 rules", lambda path=path: fistool.write(fis, path))
        race(f"read {suffix}, 2,401 rules", lambda path=path: fistool.read(path))
    if shutil.which("fuzzylite"):
        source, copy = folder / "grid.fll", folder / "copy.fll"
        peer = {"fuzzylite": lambda: _fuzzylite("-i", source, "-o", copy)}
        race("read and write .fll", lambda: fistool.write(fistool.read(source), copy), peer, tolerance=None)


def _corpus_in_fuzzylite(folder: Path) -> None:
    index, model, data = SHARED / "fis-corpus" / "index.tsv", folder / "model.fll", folder / "rows.fld"
    outcomes: Counter[str] = Counter()
    worst = 0.0
    for row in csv.DictReader(index.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
        if row["verdict"] != "evaluates":
            continue
        fis = fistool.read(index.parent / row["file"])
        try:
            fistool.write(fis, model)
        except fistool.FormatError:
            outcomes["refused by feature"] += 1
            continue
        np.savetxt(data, rows := workloads.rows(fis, 40), fmt="%.17g")
        options = "-of fld -decimals 14 -dheader false -dinputs false"
        theirs = np.loadtxt(_fuzzylite("-i", model, "-d", data, *options.split()).splitlines(), ndmin=2)
        gap = np.max(abs(theirs - fistool.evaluate(fis, rows)) / [np.ptp(each.range) or 1 for each in fis.outputs])
        outcomes["within 1e-6 of the range" if gap <= 1e-6 else "further"] += 1
        worst = max(worst, np.nan_to_num(gap, nan=np.inf))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    figure("real type-1 systems as .fll in fuzzylite 6", counts, worst <= 2e-3, f"at worst {worst:.1g} of the range")


def run() -> None:
    warnings.simplefilter("ignore", DeprecationWarning)  # scikit-fuzzy's own
    _beside_skfuzzy("9 rules, 11 points", _control_system(1, 3))
    _beside_skfuzzy("25 rules, 101 points", _control_system(0.1, 5))
    _beside_skfuzzy("25 rules, Gaussians on 501 points", _control_system(0.02, 5, curved=True))
    with tempfile.TemporaryDirectory() as folder:
        _files(Path(folder))
        if shutil.which("fuzzylite") and SHARED.is_dir():
            _corpus_in_fuzzylite(Path(folder))
