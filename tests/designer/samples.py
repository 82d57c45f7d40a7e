"""Tables and steps that the tests share."""

import runpy
from contextlib import chdir

import numpy as np

from fistool.designer import downloads
from fistool.designer.data import Upload
from tests.systems import quietly

ROWS = np.random.default_rng(0).uniform(0, 1, (80, 2)).round(3)


def table(header, columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([*filter(None, [header]), *rows]).encode()


def columns(rows):
    a, b = rows.T
    made = {"a": a, "b": b, "z": (np.sin(3 * a) + b**2).round(4), "w": (300 * (a - b)).round(1)}
    return made | {"ID": np.arange(1, len(a) + 1), "Notes": [""] * len(a)}


def surface(rows, order="abz"):
    return table(",".join(order), [columns(rows)[name] for name in order])


def given(state, role, content, name=None):
    return quietly(state.received, Upload(role, name or f"{role}.csv", content))


def replayed(state, folder):
    """The system that the script builds, with the uploaded tables beside it."""
    for data in filter(None, [state.training, state.checking]):
        if isinstance(data.origin, Upload) and not (folder / data.name).exists():
            (folder / data.name).write_bytes(data.origin.content)
    (folder / "script.py").write_text(downloads.script(state), encoding="utf-8")
    with chdir(folder):
        return quietly(runpy.run_path, "script.py")["fis"]
