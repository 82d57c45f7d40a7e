"""`evaluate` and its relatives, on batches and single rows."""

from functools import partial

import numpy as np
import pandas as pd

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import best_times, figure, growth, peak_megabytes, race, report, require_agreement
from fistool import FIS

BATCH = 100_000


def batch(label: str, fis: FIS, count: int = BATCH, target: float = 2, agree: bool = True) -> None:
    rows = workloads.rows(fis, count)
    rows = rows[fistool.diagnose(fis, rows).ok]
    race(
        f"{label}, {len(rows):,} rows",
        lambda: fistool.evaluate(fis, rows),
        peers.batch_jobs(fis, rows),
        tolerance=tolerances(fis) if agree else None,
        target=target,
    )


def tolerances(fis: FIS) -> dict[str, float]:
    """A peer that integrates by the trapezoid rule, or interpolates, may be off by up to a sample or two."""
    span = fis.outputs[0].range[1] - fis.outputs[0].range[0]
    return dict.fromkeys(["ferrifuzz", "fuzzytool"], 1e-9 if fis.type == "sugeno" else span / 50)


def _interfaces(name: str, fis: FIS) -> None:
    rows = workloads.rows(fis, BATCH)
    jobs, allowed = peers.batch_jobs(fis, rows), tolerances(fis)
    named = peers.columns(rows)
    frame = pd.DataFrame(named)
    race(f"{name} by names", lambda: fistool.evaluate(fis, named)["y"], jobs, tolerance=allowed)
    race(f"{name} as a DataFrame", lambda: fistool.evaluate(fis, frame), jobs, tolerance=allowed)
    race(f"{name} on one thread", lambda: fistool.evaluate(fis, rows, threads=1), jobs, tolerance=allowed)


def _one_row(name: str, fis: FIS) -> None:
    """The deployment suite times `compile`, which is the way to run a loop."""
    row = workloads.rows(fis, 1)[0].tolist()
    ferrifuzz, fuzzytool = peers.ferrifuzz_system(fis), peers.fuzzytool_system(fis)
    named = dict(zip(fis.input_names, row, strict=True))
    race(
        f"{name}, one row",
        lambda: fistool.evaluate(fis, row),
        {"ferrifuzz": lambda: ferrifuzz.evaluate(row), "fuzzytool": lambda: fuzzytool(**named)},
        tolerance=tolerances(fis),
    )


def _growth(name: str, fis: FIS) -> None:
    for function in (fistool.predict, fistool.diagnose, fistool.strengths):
        growth(
            f"{name} by {function.__name__}",
            "rows",
            20_000,
            lambda count, function=function: partial(function, fis, workloads.rows(fis, count)),
        )


def _compiled_arrays(name: str, fis: FIS) -> None:
    rows, function = workloads.rows(fis, BATCH), fistool.compile(fis)
    job, target = partial(function, *rows.T), {"A": 4.5, "B": 7, "C": 15}[name]
    job()  # the first call may compile
    race(f"{name} by compile, on arrays", job, peers.batch_jobs(fis, rows), tolerance=tolerances(fis), target=target)


def _compile_beside_evaluate(systems: dict[str, FIS]) -> None:
    others = {
        "Sugeno, 1 input, 3 rules": workloads.sugeno_grid(1, 3, ("trimf",), linear=False),
        "Sugeno, 1,024 rules": workloads.sugeno_grid(5, 4),
        "Sugeno, 6 inputs, 5 clusters": workloads.scattered(6, 5),
        "Mamdani, 49 rules of Gaussians": workloads.mamdani_grid(2, 7, ("gaussmf",)),
        "type-2 Mamdani": workloads.as_type2(systems["C"]),
        "type-2 Sugeno": workloads.as_type2(workloads.sugeno_grid(2, 5, ("gaussmf",), linear=False)),
    }
    for name, fis in (systems | others).items():
        rows = workloads.rows(fis, BATCH)
        job, by_evaluate = partial(fistool.compile(fis), *rows.T), partial(fistool.evaluate, fis, rows)
        job()
        race(f"{name} by compile, beside evaluate", job, {"evaluate": by_evaluate}, target=1)


def _beside_fuzzylite(name: str, fis: FIS) -> None:
    rows = workloads.rows(fis, 20_000)
    if (loop := peers.fuzzylite_loop(fis, rows)) is None:
        return figure(f"{name} beside fuzzylite", "skipped", note="needs g++ and libfuzzylite-dev")
    times, answers = best_times({"fistool": lambda: fistool.evaluate(fis, rows)})
    require_agreement(f"{name}, fuzzylite", answers["fistool"], loop[1], tolerances(fis)["fuzzytool"])
    report(f"{name}, 20,000 rows", times["fistool"], {"fuzzylite": loop[0] * len(rows)})


def run() -> None:
    systems = workloads.named()
    for name, fis in systems.items():
        batch(name, fis, target=3 if name == "A" else 5)
    for name, fis in systems.items():
        _interfaces(name, fis)
        _beside_fuzzylite(name, fis)
    for name in "BC":
        batch(f"{name} shuffled, 30 % of rules removed", workloads.thinned(systems[name], 0.7))
    mixed = ("gaussmf", "trimf", "gbellmf", "trapmf")
    batch("B with mixed shapes", workloads.sugeno_grid(4, 3, mixed))
    batch("C with mixed shapes", workloads.mamdani_grid(2, 7, mixed))
    batch("Sugeno, 200 of 15,625 cells", workloads.thinned(workloads.sugeno_grid(6, 5), 0.0128))
    batch("Sugeno, 1 input, 3 rules", workloads.sugeno_grid(1, 3, ("trimf",), linear=False))
    batch("Sugeno, 50 inputs, 10 rules", workloads.scattered(50, 10))
    batch("Mamdani, 15,552 rules", workloads.huge(), 2_000)
    for method in ("bisector", "mom", "som", "lom"):
        # The peers take som and lom by sign, and a plateau's edge within a tolerance.
        batch(f"C by {method}", systems["C"].replace(defuzz_method=method), agree=method == "bisector")
    batch("type-2 Mamdani, 49 rules", workloads.as_type2(systems["C"]), 20_000)
    for linear in (False, True):
        grid = workloads.sugeno_grid(2, 5, ("gaussmf",), linear)
        batch(f"type-2 Sugeno, 25 {'linear' if linear else 'constant'} rules", workloads.as_type2(grid), 10_000)
    for count in (100, 1_000, 10_000, 1_000_000):
        for name in "AC":
            batch(name, systems[name], count)
    for name, fis in systems.items():
        _one_row(name, fis)
        _growth(name, fis)
        _compiled_arrays(name, fis)
    _compile_beside_evaluate(systems)
    for name, fis in systems.items():
        rows = workloads.rows(fis, 10_000_000)
        extra = peak_megabytes(lambda fis=fis, rows=rows: fistool.evaluate(fis, rows)) - np.float64().nbytes * 10
        race(
            f"{name}, 10,000,000 rows",
            lambda fis=fis, rows=rows: fistool.evaluate(fis, rows),
            note=f"{extra:.0f} MB beyond input and output",
        )
        if extra > 200:
            figure(f"{name}, working memory", f"{extra:.0f} MB", met=False)
