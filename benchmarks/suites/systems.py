"""Reading, writing, explaining and checking systems, start-up, and real files that nothing was tuned to."""

import shutil
import statistics
import subprocess
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import ROOT, SHARED, best_times, command, figure, peak_megabytes, race
from fistool import FIS


def _octave(model: Path, row: list[float]) -> dict:
    script = f"pkg load fuzzy-logic-toolkit; disp(evalfis({row}, readfis('{model}')))"
    words = ["octave-cli", "--norc", "--eval", script]
    return {"Octave": lambda: subprocess.run(words, check=True, capture_output=True)} if shutil.which(words[0]) else {}


def _fuzzylite(model: Path) -> dict:
    words = ["fuzzylite", "-i", model, "-if", "fis", "-o", model.with_name("copy.fis"), "-of", "fis"]
    return {"fuzzylite": lambda: subprocess.run(words, check=True)} if shutil.which("fuzzylite") else {}


def _each_feature(label: str, fis: FIS, folder: Path) -> None:
    model, row = folder / "model.fis", workloads.rows(fis, 1)[0]
    race(f"write, {label}", lambda: fistool.write(fis, model))
    megabytes = peak_megabytes(lambda: fistool.loads(model.read_text()))
    race(f"read, {label}", lambda: fistool.read(model), note=f"{megabytes:.1f} MB")
    race(
        f"read and write, {label}",
        lambda: fistool.write(fistool.read(model), folder / "copy.fis"),
        _fuzzylite(model),
        tolerance=None,
        note="the peer's time includes its start",
    )
    texts = fis.rule_texts()
    race(f"rules from text, {label}", lambda: fis.with_rules(texts))
    race(f"edit and first evaluation, {label}", lambda: fistool.evaluate(fis.replace(name="edited"), row))
    race(f"explain, {label}", lambda: fistool.explain(fis, row))
    race(f"check, {label}", lambda: fistool.check(fis))


def _real_systems() -> None:
    """Every real system that a peer can state and answers alike, on rows where a rule fires."""
    ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
    for path in sorted(SHARED.glob("fis-corpus/*/*.fis"))[::3]:
        try:
            fis = fistool.read(path)
            rows = workloads.rows(fis, min(100_000, 5_000_000 // max(1, len(fis.rules))))
            rows = rows[fistool.diagnose(fis, rows).ok]
        except fistool.FistoolError:
            continue
        if len(rows) < 100 or not (jobs := peers.batch_jobs(fis, rows)):
            continue
        function = fistool.compile(fis)
        function(*rows[:2].T)
        own = {"evaluate": partial(fistool.predict, fis, rows), "compile": partial(function, *rows.T)}
        times, answers = best_times(own | jobs, budget=0.1)
        ours = answers["evaluate"]
        if alike := [times[name] for name in jobs if np.median(abs(answers[name] - ours)) <= np.ptp(ours) / 50]:
            ratios[fis.type, "evaluate"].append(min(alike) / times["evaluate"])
            ratios[fis.type, "the better of evaluate and compile"].append(min(alike) / min(map(times.get, own)))
    for (kind, how), found in sorted(ratios.items()):
        value = f"median {statistics.median(found):.1f}x, least {min(found):.1f}x"
        below = sum(ratio < 2 for ratio in found)
        figure(f"{len(found)} real {kind} systems, {how}", value, not below, f"{below} below 2x")


def run() -> None:
    tipper = ROOT / "examples" / "tipper.fis"
    huge = workloads.huge()
    with tempfile.TemporaryDirectory() as folder:
        _each_feature("4 rules", fistool.read(tipper), Path(folder))
        _each_feature("1,555 rules", workloads.thinned(huge, 0.1), Path(folder))
        _each_feature("15,552 rules", huge, Path(folder))
        _each_feature("15,625 linear rules", workloads.sugeno_grid(6, 5), Path(folder))
    race("`fistool --help`", command("--help"))
    race("`fistool info`", command("info", tipper))
    race("`fistool eval`, one row", command("eval", tipper, 2, 1), _octave(tipper, [2, 1]), tolerance=None)
    race("`fistool explain`", command("explain", tipper, 2, 1))
    race("`fistool check`", command("check", tipper))
    _real_systems()
