"""Plots, from the call or the command to a finished PNG."""

import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import ROOT, Job, command, growth, race
from benchmarks.suites.checks import chain
from fistool import plot

_TIPPER = ROOT / "examples/tipper.fis"


def _as_png(draw: Callable[..., Any], *arguments: Any, **options: Any) -> Job:
    def job() -> None:
        made = draw(*arguments, **options).figure
        made.savefig(io.BytesIO(), dpi=100)
        plt.close(made)

    return job


def _beside_fuzzytool() -> None:
    from fuzzytool import Variable, tri, viz

    for name in "AC":
        fis = workloads.named()[name]
        axes = [Variable(f"x{at}", each.range) for at, each in enumerate(fis.inputs)]
        theirs = {"fuzzytool": _as_png(viz.control_surface, peers.fuzzytool_system(fis), *axes, 41)}
        race(f"surface, 41 x 41, workload {name}", _as_png(plot.surface, fis), theirs, tolerance=None)
    for term in fis.inputs[0].terms:
        axes[0][term.name] = tri(*term.params)
    theirs = {"fuzzytool": _as_png(viz.plot_variable, axes[0])}
    race("terms, 7 triangles", _as_png(plot.terms, fis, 1), theirs, tolerance=None, note="both are Matplotlib's time")


def _systems() -> None:
    tipper = fistool.read(_TIPPER)
    for draw in (plot.terms, plot.surface, plot.contour, plot.curve, plot.rules, plot.structure):
        race(f"{draw.__name__}, 4 rules", _as_png(draw, tipper), budget=0.2)
        growth(f"{draw.__name__}, 10 inputs", "rules", 100, partial(_of_clusters, draw))
    growth("rules, all of them, 10 inputs", "rules", 10, lambda rules: _of_clusters(plot.rules, rules, top=rules))


def _of_clusters(draw: Callable[..., Any], rules: int, **options: Any) -> Job:
    return _as_png(draw, workloads.scattered(10, rules), **options)


def _trees() -> None:
    growth("structure of a tree", "members", 4, lambda members: _as_png(plot.structure, chain(members)))
    growth("surface of a tree", "members", 4, lambda members: _as_png(plot.surface, chain(members)))
    growth("rules of a tree's member", "members", 4, lambda last: _as_png(plot.rules, chain(last), member=last))


def _results() -> None:
    fis = workloads.named()["A"]

    def predictions(count: int) -> Job:
        X = workloads.rows(fis, count)
        return _as_png(plot.predictions, fis, X, X.prod(axis=1))

    def boundary(count: int) -> Job:
        X = workloads.rows(fis, count)
        return _as_png(plot.boundary, fistool.neurons.Adaline(["a", "b"]), X, np.sign(X[:, 0]))

    growth("predictions", "rows", 10_000, predictions)
    growth("boundary", "rows", 1000, boundary)
    X = workloads.rows(fis, 200)
    result = fistool.train(fis, X, X.prod(axis=1), method="hybrid", epochs=200, progress=False)
    race("history, 200 epochs", _as_png(plot.history, result), budget=0.2)
    race("tuning, 2 inputs", _as_png(plot.tuning, result, fis), budget=0.2)


def _commands(folder: Path) -> None:
    fistool.write(workloads.scattered(10, 100), large := folder / "large.fis")
    fistool.write(chain(40), tree := folder / "chain.fistree")
    for label, *words in (
        ("surface, 4 rules", _TIPPER, "surface"),
        ("terms, 100 rules, 10 inputs", large, "terms"),
        ("rules, all 100, 10 inputs", large, "rules", "--top", 100),
        ("structure, 40 members", tree, "structure"),
    ):
        race(f"`fistool plot`, {label}", command("plot", *words, "-o", "-"), budget=0, note="at 200 dpi")


def run() -> None:
    plt.switch_backend("agg")
    _beside_fuzzytool()
    _systems()
    _trees()
    _results()
    with tempfile.TemporaryDirectory() as folder:
        _commands(Path(folder))
