"""What wiring costs: a tree beside its members, each run alone on the inputs that the tree gives it."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import fistool
from benchmarks import workloads
from benchmarks.harness import ROOT, SHARED, Job, best_times, duration, figure, peak_megabytes, require_agreement
from fistool import Tree, Variable
from fistool.engine.batch import member_blocks, pipeline_for
from fistool.engine.options import Options

_MOST_COST = 1.2
_MOST_MEGABYTES = 100

_COMPILE = """import sys, time, fistool
tree = fistool.read(sys.argv[1])
start = time.perf_counter()
fistool.compile(tree)(*(each.midpoint for each in tree.inputs))
print(time.perf_counter() - start)"""


def _chain(count: int) -> Tree:
    """Small Sugeno members, beside which the wiring weighs most."""
    output = [("low", "constant", 0), ("middle", "constant", 0.5), ("high", "constant", 1)]
    rules = [[a, b, (a + b) // 2, 1, 1] for a in (1, 2, 3) for b in (1, 2, 3)]
    return fistool.tree(
        fistool.sugeno(
            [Variable.partition(name, (0, 1), 3) for name in (f"y{at}", f"x{at}")],
            [Variable(f"y{at + 1}", (0, 1), output)],
            rules,
            name=f"stage{at}",
        )
        for at in range(count)
    )


def _side_by_side(trees: list[Tree]) -> Tree:
    members, connections = [], []
    for number, tree in enumerate(trees):
        connections += [[f"{number}{tree.label(port)}" for port in pair] for pair in tree.connections]
        members += [member.replace(name=f"{number}{member.name}") for member in tree.systems]
    return fistool.tree(members, connections)


def _beside_members(label: str, tree: Tree, count: int, job: Callable[..., Job]) -> None:
    rows = workloads.rows(tree, count)
    given = member_blocks(pipeline_for(tree), rows.T, 0, Options("ignore"))
    alone = [job(member, np.ascontiguousarray(given[at][0].T)) for at, member in enumerate(tree.systems)]
    times, answers = best_times({"tree": job(tree, rows), "members": lambda: [each() for each in alone]}, 0.5)
    expected = [np.ravel(answers["members"][port.member]) for port in tree.exposed]  # each member has one output
    require_agreement(label, answers["tree"], expected, 1e-6)
    cost = times["tree"] / times["members"]
    note = f"{duration(times['tree'])} against {duration(times['members'])}"
    figure(label, f"{cost:.2f} times its members", cost <= _MOST_COST, note)


def _evaluated(system: fistool.FIS | Tree, rows: np.ndarray) -> Job:
    return lambda: fistool.evaluate(system, rows, out_of_range="ignore").T


def _evaluated_once(system: fistool.FIS | Tree, rows: np.ndarray) -> Job:
    row = rows[0].tolist()
    return lambda: fistool.evaluate(system, row, out_of_range="ignore")


def _compiled(system: fistool.FIS | Tree, rows: np.ndarray) -> Job:
    function, values = fistool.compile(system, out_of_range="ignore"), rows[0].tolist() if len(rows) == 1 else [*rows.T]
    function(*values)
    return lambda: function(*values)


def _compile_time(tree: Tree) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fistool.write(tree, path := Path(folder) / "tree.fistree")
        printed = subprocess.run([sys.executable, "-c", _COMPILE, path], check=True, capture_output=True, cwd=ROOT)
    note = "in a new process, importing Numba included"
    figure(f"compiling {len(tree.systems)} real members", duration(float(printed.stdout)), note=note)


def run() -> None:
    trees = {"a chain of 8 Sugeno systems": _chain(8)}
    if real := [fistool.read(path) for path in sorted((SHARED / "matlab/trees").glob("*.mat"))]:
        trees["the two real trees as one"] = joined = _side_by_side(real)
        _compile_time(joined)
    for name, tree in trees.items():
        _beside_members(f"evaluate, 100,000 rows, {name}", tree, 100_000, _evaluated)
        _beside_members(f"evaluate, one row, {name}", tree, 1, _evaluated_once)
        _beside_members(f"compiled, 100,000 rows, {name}", tree, 100_000, _compiled)
        _beside_members(f"compiled, one row, {name}", tree, 1, _compiled)
    tree = _chain(3)
    rows = np.broadcast_to(workloads.rows(tree, 1), (10_000_000, len(tree.inputs)))
    working = peak_megabytes(lambda: fistool.evaluate(tree, rows, out_of_range="ignore")) - 8 * len(rows) / 1e6
    figure("memory beyond the answer, 10 million rows, 3 members", f"{working:.0f} MB", working <= _MOST_MEGABYTES)
