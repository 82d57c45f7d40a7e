"""The table of `neuron` and `compare`, whose one target may hold classes or numbers."""

from typing import TYPE_CHECKING, NamedTuple

import click
import numpy as np

from fistool.cli.common import combined, json_option
from fistool.cli.data import data_options
from fistool.data.categories import TASKS, as_categories, class_positions, task_of
from fistool.errors import DataError, excerpt, listing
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


def _labels(y: np.ndarray, name: str) -> np.ndarray:
    """Whole numbers as integers, and other classes by the names that `learn` would give them."""
    if y.dtype.kind == "f":
        return y.astype(int) if (y == np.round(y)).all() and np.abs(y).max() < 2**53 else y.astype(str)
    values, codes = as_categories(y, name)
    return np.array(list(codes), dtype=object)[class_positions(values, codes)]


def problem_in(data: "Dataset", task: str | None) -> Problem:
    X, y, input_names, target_names = data
    if y.shape[1] > 1:
        raise DataError(f"--target: expected one column, found {listing(target_names or range(1, y.shape[1] + 1))}")
    if not len(X):
        raise DataError("no row is left to learn from")
    task, name = task or task_of(y[:, 0]), target_names[0] if target_names else "y"
    y = _labels(y[:, 0], name) if task == "classification" else y[:, 0]
    input_names = input_names or tuple(f"x{at + 1}" for at in range(X.shape[1]))
    return Problem(X, y, task, input_names, name)
