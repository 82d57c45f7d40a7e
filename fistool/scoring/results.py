"""What `score` returns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fistool.data.columns import distinct
from fistool.display import Block, Displayable, Facts, TextTable
from fistool.errors import counted
from fistool.model import Array
from fistool.training.result import margin

# Scores for outputs that are numbers.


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


_FIELDS = ("rows", *LABELS)


@dataclass(frozen=True, repr=False)
class Scores(Displayable):
    """Scores for numbers. `scores.rmse` and the like are floats for one output, and arrays for several."""

    outputs: dict[str, OutputScores]
    #: How many rows fired no rule for some output.
    no_rule: int

    def _each(self, values: Sequence[Any]) -> Any:
        return values[0] if len(values) == 1 else np.array(values)

    def __getattr__(self, name: str) -> Any:
        if name not in _FIELDS:
            raise AttributeError(f"there is no score {name!r}; there are {', '.join(_FIELDS)}")
        return self._each([getattr(each, name) for each in self.outputs.values()])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_FIELDS]

    def margin(self, coverage: float = 0.9) -> Any:
        """This share of new targets should lie within so much of the answer, if the system never saw these rows."""
        return self._each([margin(each.errors, coverage) for each in self.outputs.values()])

    def to_dict(self) -> dict[str, Any]:
        outputs = {
            name: {field: getattr(each, field) for field in (*_FIELDS, "notes")} for name, each in self.outputs.items()
        }
        return {"task": "regression", "outputs": outputs, "no_rule": self.no_rule}

    def to_frame(self) -> Any:
        """A DataFrame with a row for each output."""
        import pandas as pd

        rows = [[getattr(each, field) for field in _FIELDS] for each in self.outputs.values()]
        return pd.DataFrame(rows, pd.Index(self.outputs, name="output"), _FIELDS)

    def _page(self) -> list[Block]:
        rows = [
            [name, f"{each.rows:,}", *(shown(field, getattr(each, field)) for field in LABELS)]
            for name, each in self.outputs.items()
        ]
        notes = [f"{name}: {note}" for name, each in self.outputs.items() for note in each.notes]
        return [TextTable([["output", "rows", *LABELS.values()], *rows]), "\n".join(notes)]


@dataclass(frozen=True, repr=False, eq=False)
class ClassScores(Displayable):
    """Scores for classes. Arrays follow the order of `classes`."""

    classes: tuple[str, ...]
    rows: int
    accuracy: float
    #: The mean of the recalls, in which a rare class counts as much as a common one.
    balanced_accuracy: float
    #: Counts of rows, with the true class down and the answer across.
    confusion: np.ndarray
    #: For each true class, how many rows fired no rule. They count as wrong.
    unanswered: np.ndarray
    #: NaN for a class that was never answered, or that no row has.
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray

    @property
    def no_rule(self) -> int:
        return int(self.unanswered.sum())

    def to_dict(self) -> dict[str, Any]:
        plain = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {"task": "classification", **plain, "no_rule": self.no_rule}

    def _columns(self) -> dict[str, np.ndarray]:
        extras = {"no rule": self.unanswered} if self.no_rule else {}
        extras |= {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        names = [*self.classes, *distinct(list(extras), self.classes)]
        return dict(zip(names, [*self.confusion.T, *extras.values()], strict=True))

    def to_frame(self) -> Any:
        """The confusion table as a DataFrame, with each class's precision, recall and F1 after it."""
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.Index(self.classes, name="true class"))

    def _page(self) -> list[Block]:
        columns = [["true \\ answered", *self.classes]]
        columns += [[name, *map(_cell_text, values.tolist())] for name, values in self._columns().items()]
        facts = {
            "accuracy": f"{self.accuracy:.2%} ({self.confusion.trace():,} of {counted(self.rows, 'row')})",
            "balanced accuracy": f"{self.balanced_accuracy:.2%}",
        }
        return [Facts(facts.items()), TextTable(list(zip(*columns, strict=True)))]


def _cell_text(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if math.isnan(value) else f"{value:.3f}"
