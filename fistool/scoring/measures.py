"""Scores for outputs that are numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fistool.errors import counted
from fistool.model import Array

#: Each score's name in Python and JSON, and in print.
LABELS = {"rmse": "RMSE", "mae": "MAE", "r2": "R2", "mape": "MAPE", "bias": "bias", "nse": "NSE", "r": "r"}


def _varies(values: Array) -> bool:
    """Whether the values differ by more than rounding."""
    return bool(np.ptp(values) > 1e-14 * np.abs(values).max())


def main_scores(actual: Array, predicted: Array) -> dict[str, float]:
    """RMSE, MAE and R2 for a summary or a caption, which importing scikit-learn would delay by over half a second."""
    squared = float(np.square(predicted - actual).mean())
    r2 = 1 - squared / float(actual.var()) if _varies(actual) else math.nan
    return {"rmse": math.sqrt(squared), "mae": float(np.abs(predicted - actual).mean()), "r2": r2}


def shown(name: str, value: float) -> str:
    """A score as it is printed."""
    if math.isnan(value):
        return "undefined"
    return f"{100 * value:.4g}%" if name == "mape" else f"{value + 0:.6g}"


@dataclass(frozen=True)
class OutputScores:
    """One output's scores. One that is undefined on these rows is NaN."""

    #: How many rows had both a target and an answer.
    rows: int
    rmse: float
    mae: float
    #: 1 minus the squared error as a share of the target's variance.
    r2: float
    #: A fraction: 0.05 is 5 %.
    mape: float
    #: The mean of answer minus target.
    bias: float
    #: The Nash-Sutcliffe efficiency, which is hydrology's name for `r2`.
    nse: float
    #: Pearson's correlation, whose square some papers call R2.
    r: float
    #: Why a score is undefined.
    notes: tuple[str, ...]
    #: Answer minus target, for each of those rows.
    errors: Array = field(repr=False, compare=False)


def output_scores(actual: Array, predicted: Array) -> OutputScores:
    from sklearn import metrics  # slow to import

    def mape(rows: np.ndarray) -> float:
        # scikit-learn replaces a target under 2e-16 by that number, so it is given ratios, whose targets are all 1.
        ratios = predicted[rows] / actual[rows]
        return float(metrics.mean_absolute_percentage_error(np.ones(len(ratios)), ratios))

    def notes() -> Iterator[str]:
        if zeros.any():
            others = "" if zeros.all() else f" (on the others it is {shown('mape', mape(~zeros))})"
            yield f"MAPE is undefined, since the target is 0 in {counted(int(zeros.sum()), 'row')}{others}"
        if not _varies(actual):
            yield "R2, NSE and r are undefined, since the target never changes"
        elif not _varies(predicted):
            yield "r is undefined, since the answer never changes"

    # A zero that was computed, such as sin(pi), is seldom exact.
    zeros, errors = np.abs(actual) <= 1e-15 * np.abs(actual).max(), predicted - actual
    r2 = float(metrics.r2_score(actual, predicted)) if _varies(actual) else math.nan
    return OutputScores(
        rows=len(actual),
        rmse=float(metrics.root_mean_squared_error(actual, predicted)),
        mae=float(metrics.mean_absolute_error(actual, predicted)),
        r2=r2,
        mape=math.nan if zeros.any() else mape(~zeros),
        bias=float(errors.mean()),
        nse=r2,
        r=float(np.corrcoef(actual, predicted)[0, 1]) if _varies(actual) and _varies(predicted) else math.nan,
        notes=tuple(notes()),
        errors=errors,
    )
