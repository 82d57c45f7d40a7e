"""How far a system's answers are from the data."""

from typing import Any, NamedTuple

import numpy as np

import fistool
from fistool.data.columns import distinct, find_variable, output_names
from fistool.data.frames import from_arrow
from fistool.errors import DataError
from fistool.model import Array, System
from fistool.plot.views import Key
from fistool.scoring.results import main_scores
from fistool.scoring.targets import target_numbers


class Comparison(NamedTuple):
    """One output's data beside the system's answers, for the rows that have both."""

    output: str
    #: Counted from 1.
    rows: np.ndarray
    actual: Array
    predicted: Array

    @property
    def scores(self) -> dict[str, float]:
        return main_scores(self.actual, self.predicted)

    @property
    def rmse(self) -> float:
        return self.scores["rmse"]


def comparison(fis: System, X: Any, y: Any, output: Key = 1) -> Comparison:
    """Compare one output with its data. `y` holds every output, or only the one that is asked for."""
    predicted = fistool.predict(fis, X, out_of_range="ignore").reshape(-1, len(fis.outputs))
    column = find_variable(fis, output, distinct(fis.output_names), is_output=True)
    y, names = from_arrow(y), output_names(fis)
    is_named = isinstance(y, dict) or isinstance(next(iter(getattr(y, "columns", ())), None), str)
    is_all = not is_named and np.shape(y) == predicted.shape
    actual = target_numbers(X, y, len(predicted), names if is_all else [names[column]])[:, column * is_all]
    rows = np.flatnonzero(np.isfinite(actual) & np.isfinite(predicted[:, column]))
    if not len(rows):
        raise DataError("expected at least one row without a missing value, found none")
    return Comparison(fis.output_names[column], rows + 1, actual[rows], predicted[rows, column])


def spans_decades(errors: Array) -> bool:
    """Whether errors are better read on a logarithmic axis."""
    errors = errors[np.isfinite(errors)]
    return bool(len(errors) and 0 < 8 * errors.min() < errors.max())
