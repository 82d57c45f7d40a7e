"""Reading, writing and converting every format at several sizes, and control systems beside scikit-fuzzy."""

import csv
import shutil
import subprocess
import tempfile
import warnings
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import scipy.io
import skfuzzy
from skfuzzy import control

import fistool
from benchmarks import workloads
from benchmarks.harness import ROOT, SHARED, command, figure, peak_megabytes, race
from fistool import FIS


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
    race(f"from_skfuzzy, {label}", lambda: fistool.from_skfuzzy(system), budget=0.2)
    race(f"to_skfuzzy, {label}", lambda: fistool.to_skfuzzy(fis), budget=0.2)


def _fuzzylite(*words: object) -> str:
    return subprocess.run(["fuzzylite", *map(str, words)], check=True, capture_output=True, text=True).stdout


def _converting(source: Path, copy: Path) -> dict:
    """The peer that converts one file into another. Its time includes the start of its process."""
    return {"fuzzylite": lambda: _fuzzylite("-i", source, "-o", copy)} if shutil.which("fuzzylite") else {}


def _copy(source: Path, copy: Path) -> None:
    fistool.write(fistool.read(source), copy)


def _text_files(label: str, fis: FIS, folder: Path) -> None:
    for suffix in ".fis", ".fll":
        source, copy = folder / f"model{suffix}", folder / f"copy{suffix}"
        race(f"write {suffix}, {label}", partial(fistool.write, fis, source), budget=0.2)
        memory = f"{peak_megabytes(partial(fistool.loads, source.read_text())):.1f} MB" if suffix == ".fis" else ""
        race(f"read {suffix}, {label}", partial(fistool.read, source), note=memory, budget=0.2)
        jobs = partial(_copy, source, copy), _converting(source, copy)
        race(f"read and write {suffix}, {label}", *jobs, tolerance=None, budget=0.4)
    # fuzzylite does not read the standard's FCL, so these have no peer.
    others = {".fistree": fistool.tree([fis, fis.replace(name="twin")])}
    if fis.type == "mamdani":
        others[".fcl"] = fis.replace(sampling=(1000, "starts"))
    for suffix, system in others.items():
        path, twice = folder / f"model{suffix}", " twice" * (suffix == ".fistree")
        race(f"write {suffix}, {label}{twice}", partial(fistool.write, system, path), budget=0.2)
        race(f"read {suffix}, {label}{twice}", partial(fistool.read, path), budget=0.2)


def _commands(label: str, fis: FIS, folder: Path) -> None:
    for old, new in (".fis", ".fll"), (".fll", ".fis"), (".fis", ".fcl"):
        fistool.write(fis, source := folder / f"model{old}")
        copy = folder / f"copy{new}"
        jobs = command("convert", source, copy, "--approximate"), _converting(source, copy)
        race(f"`fistool convert` {old} to {new}, {label}", *jobs, tolerance=None, budget=0.5)


def _mat_file(label: str, fis: FIS, path: Path) -> None:
    def structs(items: list[dict]) -> np.ndarray:
        return np.array([[tuple(item.values()) for item in items]], dtype=[(key, object) for key in items[0]])

    def variable(own: fistool.Variable) -> dict:
        terms = [{"name": term.name, "type": term.shape, "params": term.params} for term in own.terms]
        return {"name": own.name, "range": own.range, "mf": structs(terms)}

    rules = [
        {
            "antecedent": rule.antecedent,
            "consequent": rule.consequent,
            "weight": rule.weight,
            "connection": int(rule.connective),
        }
        for rule in fis.rules
    ]
    parts = {"input": list(map(variable, fis.inputs)), "output": list(map(variable, fis.outputs)), "rule": rules}
    fields = {"type": fis.type, "andMethod": fis.and_method} | {key: structs(own) for key, own in parts.items()}
    scipy.io.savemat(path, {"fis": fields}, do_compression=True)
    race(f"read a MAT-file, {label}", lambda: fistool.read(path), note="with the start of the parser's process")


def _script(label: str, fis: FIS, path: Path) -> None:
    fistool.export(fis, path)
    race(f"read a MATLAB script, {label}", lambda: fistool.read(path), budget=0.2)


def _files(folder: Path) -> None:
    huge = workloads.huge()
    systems = {"4 rules": fistool.read(ROOT / "examples" / "tipper.fis"), "1,555 rules": workloads.thinned(huge, 0.1)}
    for label, fis in (systems | {"15,552 rules": huge}).items():
        _text_files(label, fis, folder)
        _mat_file(label, fis, folder / "model.mat")
        _script(label, fis, folder / "model.m")
    _text_files("2,401 rules", workloads.mamdani_grid(4, 7), folder)
    _text_files("3,125 linear rules", workloads.sugeno_grid(5, 5), folder)
    _commands("4 rules", systems["4 rules"], folder)
    _commands("15,552 rules", huge, folder)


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
    many = workloads.mamdani_grid(2, 16)
    race("to_skfuzzy, 256 rules", lambda: fistool.to_skfuzzy(many), budget=0.2)
    race("from_skfuzzy, 256 rules", partial(fistool.from_skfuzzy, fistool.to_skfuzzy(many)), budget=0.2)
    with tempfile.TemporaryDirectory() as folder:
        _files(Path(folder))
        if shutil.which("fuzzylite") and SHARED.is_dir():
            _corpus_in_fuzzylite(Path(folder))
