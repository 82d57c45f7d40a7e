"""Systems and data locations that many tests use."""

import csv
import warnings
from pathlib import Path

import numpy as np

import fistool
from fistool import Variable

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def tipper():
    """The tipping system of MathWorks' documentation, for which MATLAB's outputs are published."""
    service = [(name, "gaussmf", (1.5, c)) for name, c in (("poor", 0), ("good", 5), ("excellent", 10))]
    food = [("rancid", "trapmf", (0, 0, 1, 3)), ("delicious", "trapmf", (7, 9, 10, 10))]
    tip = [(name, "trimf", (c - 5, c, c + 5)) for name, c in (("cheap", 5), ("average", 15), ("generous", 25))]
    return fistool.mamdani(
        name="tipper",
        inputs=[Variable("service", (0, 10), service), Variable("food", (0, 10), food)],
        outputs=[Variable("tip", (0, 30), tip)],
        rules=[
            "if service is poor or food is rancid then tip is cheap",
            "if service is good then tip is average",
            "if service is excellent or food is delicious then tip is generous",
        ],
    )


def corpus(*verdicts):
    """The real files with these verdicts; none when the reference data are absent."""
    index = SHARED / "fis-corpus" / "index.tsv"
    if not index.exists():
        return []
    rows = csv.DictReader(index.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    return [index.parent / row["file"] for row in rows if row["verdict"] in verdicts]


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fistool.FistoolWarning)
        return function(*arguments, **options)


def random_rows(fis, count, seed=0):
    low, high = np.array([variable.range for variable in fis.inputs]).T
    return np.random.default_rng(seed).uniform(low, high, (count, len(low)))
