"""Building and explaining systems, start-up, and real files that nothing was tuned to."""

import shutil
import statistics
import subprocess
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import ROOT, SHARED, best_times, command, figure, race
from fistool import FIS


def _octave(model: Path, row: list[float]) -> dict:
    script = f"pkg load fuzzy-logic-toolkit; disp(evalfis({row}, readfis('{model}')))"
    words = ["octave-cli", "--norc", "--eval", script]
    return {"Octave": lambda: subprocess.run(words, check=True, capture_output=True)} if shutil.which(words[0]) else {}


def _each_feature(label: str, fis: FIS) -> None:
    row, texts, matrix = workloads.rows(fis, 1)[0], fis.rule_texts(), fis.rule_matrix()
    jobs = {
        "rules from text": lambda: fis.with_rules(texts),
        "rules from a matrix": lambda: fis.with_rules(matrix),
        "rules as text": fis.rule_texts,
        "edit and first evaluation": lambda: fistool.evaluate(fis.replace(name="edited"), row),
        "explain": lambda: fistool.explain(fis, row),
    }
    for name, job in jobs.items():
        job()  # the first call may import what it needs
        race(f"{name}, {label}", job, budget=0.2)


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
        function(*rows.T)  # the first call may compile
        own = {"evaluate": partial(fistool.predict, fis, rows), "compile": partial(function, *rows.T)}
        times, answers = best_times(own | jobs, budget=0.1)
        ours = answers["evaluate"]
        if alike := [times[name] for name in jobs if np.median(abs(answers[name] - ours)) <= np.ptp(ours) / 50]:
            ratios[fis.type, "evaluate"].append(min(alike) / times["evaluate"])
            ratios[fis.type, "compile"].append(min(alike) / times["compile"])
        ratios[fis.type, "compile beside evaluate"].append(times["evaluate"] / times["compile"])
    for (kind, how), found in sorted(ratios.items()):
        value = f"median {statistics.median(found):.1f}x, least {min(found):.1f}x"
        target = 1 if how == "compile beside evaluate" else 2
        below = sum(ratio < target for ratio in found)
        figure(f"{len(found)} real {kind} systems, {how}", value, not below, f"{below} below {target}x")


def run() -> None:
    tipper = ROOT / "examples" / "tipper.fis"
    huge = workloads.huge()
    _each_feature("4 rules", fistool.read(tipper))
    _each_feature("1,555 rules", workloads.thinned(huge, 0.1))
    _each_feature("15,552 rules", huge)
    _each_feature("15,625 linear rules", workloads.sugeno_grid(6, 5))
    race("`fistool --help`", command("--help"))
    race("`fistool info`", command("info", tipper))
    race("`fistool eval`, one row", command("eval", tipper, 2, 1), _octave(tipper, [2, 1]), tolerance=None)
    race("`fistool explain`", command("explain", tipper, 2, 1))
    _real_systems()
