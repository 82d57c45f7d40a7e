"""The table of `neuron` and `compare`, whose one target may hold classes or numbers."""

from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

import click
import numpy as np

from fistool.cli.common import combined, json_option
from fistool.cli.data import data_options
from fistool.data.tasks import TASKS, task_of
from fistool.errors import DataError, excerpt, listing, warn
from fistool.model import Array

if TYPE_CHECKING:
    from fistool.data.tables import Dataset

task_option = click.option(
    "--task", type=click.Choice(TASKS), help="What the target is.  [default: classes, if text or a few whole numbers]"
)

reading_options = combined(
    data_options,
    click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as cp1251."),
    json_option,
)


class Problem(NamedTuple):
    X: Array
    y: np.ndarray
    task: str
    input_names: tuple[str, ...]
    target_name: str

    def __str__(self) -> str:
        return f"{self.task} of {excerpt(self.target_name)} from {listing(self.input_names)}"


def _labels(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "f":
        return y.astype(int) if (y == np.round(y)).all() and np.abs(y).max() < 2**53 else y.astype(str)
    y = np.array([normalize("NFC", label) for label in y], dtype=object)  # an accent can be stored in two ways
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(y):
        loose = " ".join(normalize("NFKC", label).casefold().rstrip(".").split())
        if (first := spellings.setdefault(loose, label)) != label:
            warn(f"{excerpt(first)} and {excerpt(label)} count as different classes")
    return y


def problem_in(data: "Dataset", task: str | None) -> Problem:
    X, y, input_names, target_names = data
    if y.shape[1] > 1:
        raise DataError(f"--target: expected one column, found {listing(target_names or range(1, y.shape[1] + 1))}")
    if not len(X):
        raise DataError("no row is left to learn from")
    task = task or task_of(y[:, 0])
    y = _labels(y[:, 0]) if task == "classification" else y[:, 0]
    input_names = input_names or tuple(f"x{at + 1}" for at in range(X.shape[1]))
    return Problem(X, y, task, input_names, target_names[0] if target_names else "y")
