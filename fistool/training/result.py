"""What `train` and `fit` return."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fistool.engine.evaluation import predict
from fistool.errors import FistoolError, counted, excerpt, require_number
from fistool.model import FIS, Array, System
from fistool.model.conditions import statements
from fistool.model.trees import require_system_or_tree

# How wide a prediction interval must be, going by the errors on rows that a system has not seen.


def margin(errors: Array, coverage: float) -> float:
    """How far this share of new errors should reach, going by those of held-out rows. Infinite if they are too few."""
    require_number("coverage", coverage, 0, 1, above=True)
    # A new error is as likely to take any place among the known ones, the place after the last included.
    return float(np.quantile(np.append(np.abs(errors), np.inf), coverage * (1 - 1e-12), method="inverted_cdf"))


def rows_for(coverage: float) -> int:
    """The fewest errors that give a finite `margin`."""
    return math.ceil(coverage / (1 - coverage) - 1e-9)


# How the results of training and tuning print themselves.


#: Why a run stopped, in words, for the reasons that every kind of run has.
STOPPED_BY_USER = {"callback": "it was asked to stop", "interrupted": "it was interrupted"}


def summary_line(label: str, value: object) -> str:
    return f"{label:<16} {value}"


class Summary:
    """A result that prints as labelled lines, and shows as a table in a notebook."""

    fis: System

    def _facts(self) -> dict[str, str]:
        """The lines, by label."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(summary_line(*fact) for fact in self._facts().items())

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{label}</th><td>{html.escape(value)}</td></tr>" for label, value in self._facts().items()
        )
        return f"<table><caption>{html.escape(self.fis.name)}</caption>{rows}</table>"


_Trained = TypeVar("_Trained", bound=System, covariant=True)


def parameter_count(fis: System) -> int:
    """How many numbers the terms of the inputs and outputs hold: MATLAB's nonlinear plus linear parameters.

    An input's only term does not count if it cannot change an output, and so is there because MATLAB wants one.
    """
    require_system_or_tree(fis)
    return sum(map(_parameter_count, fis.systems))


def _parameter_count(fis: FIS) -> int:
    averages_one = len(fis.rules) == 1 and fis.defuzz_method == "wtaver"
    used = set() if averages_one else {each.input for rule in fis.rules for each in statements(rule)}
    inputs = [variable for at, variable in enumerate(fis.inputs) if len(variable.terms) > 1 or at in used]
    return sum(len(term.params) for variable in (*inputs, *fis.outputs) for term in variable.terms)


class Epoch(NamedTuple):
    """The errors after one round of training, and the length of its step."""

    epoch: int  # from 1
    train_rmse: float
    validation_rmse: float | None
    step_size: float


class History(tuple[Epoch, ...]):
    """The epochs in order. Each field is also a column, by attribute or by name, with NaN for None."""

    #: With several outputs, more columns: "train_rmse_NAME" and any "validation_rmse_NAME" for each.
    by_output: Mapping[str, tuple[float, ...]] = {}

    @property
    def columns(self) -> tuple[str, ...]:
        return (*Epoch._fields, *self.by_output)

    def rows(self) -> list[tuple[Any, ...]]:
        """Each epoch's values for all the `columns`."""
        return [(*epoch, *(column[at] for column in self.by_output.values())) for at, epoch in enumerate(self)]

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key in self.by_output:
            return np.array(self.by_output[key])
        if key not in Epoch._fields:
            raise KeyError(f"{key!r}: a history has the columns {', '.join(self.columns)}")
        return np.array([getattr(epoch, key) for epoch in self], dtype=int if key == "epoch" else float)

    @property
    def epoch(self) -> Array:
        return self["epoch"]

    @property
    def train_rmse(self) -> Array:
        return self["train_rmse"]

    @property
    def validation_rmse(self) -> Array:
        return self["validation_rmse"]

    @property
    def step_size(self) -> Array:
        return self["step_size"]

    def to_frame(self) -> Any:
        """A DataFrame with a row per epoch."""
        import pandas as pd

        return pd.DataFrame({name: self[name] for name in self.columns})

    def __repr__(self) -> str:
        return f"<History of {counted(len(self), 'epoch')}>"


_STOPS = STOPPED_BY_USER | {
    "epochs": "it ran every epoch",
    "error_goal": "it reached the error goal",
    "converged": "it converged",
    "overfitting": "more would overfit",
    "max_rules": "it reached the most rules allowed",
    "diverged": "the error overflowed; try a smaller step",
}
_STOPS_OF_FIT = {"converged": "it found no better rules", "overfitting": "more rules did worse on the held-out rows"}


@dataclass(frozen=True, repr=False)
class TrainingResult(Summary, Generic[_Trained]):
    """The best system that training found, with its errors and the history of the epochs."""

    #: The best system: on the validation data, if there were any.
    fis: _Trained
    #: That system's errors, as `evaluate` gives them, over all its outputs.
    train_rmse: float
    validation_rmse: float | None
    #: Counts from 1; 0 is the starting system.
    best_epoch: int
    stop_reason: str
    history: History
    #: From `fit`: the error on the rows that were held out to choose the rules, and ridge regression's on the same.
    held_out_rmse: float | None = None
    baseline_rmse: float | None = None
    #: From `fit`: how those rows were held out, in words, and each output's errors on them (target less prediction).
    held_out: str | None = None
    held_out_errors: tuple[tuple[float, ...], ...] = ()
    #: From `train`: a line for the summary, if the start was symmetric and the result is not.
    symmetry: str = ""
    #: From `train`: a line for the summary, if ranges were widened to hold the training rows.
    widened: str = ""
    #: Each output's own error, in the order of the outputs.
    train_rmses: tuple[float, ...] = ()
    validation_rmses: tuple[float, ...] = ()

    def interval(self, X: Any, coverage: float = 0.9, **options: Any) -> tuple[Array, Array]:
        """The low and high ends, each shaped as by `predict`, between which this share of new targets should fall.

        They lie as far from the prediction as that share of the held-out errors did. Takes `evaluate`'s options.
        """
        if not self.held_out_errors:
            raise FistoolError("an interval needs errors on held-out rows, which only the result of fistool.fit has")
        margins = np.array([margin(np.array(errors), coverage) for errors in self.held_out_errors])
        if np.isinf(margins).any():
            count = len(self.held_out_errors[0])
            most = math.floor(1e4 * count / (count + 1)) / 1e4
            raise FistoolError(
                f"coverage: {counted(count, 'held-out row')} can vouch for {most:g} at most, not {coverage:g}"
            )
        centres = predict(self.fis, X, **options)
        return centres - margins, centres + margins

    def _facts(self) -> dict[str, str]:
        errors = {
            "training RMSE": self.train_rmse,
            "validation RMSE": self.validation_rmse,
            "held-out RMSE": self.held_out_rmse if self.validation_rmse is None else None,
            "linear baseline": self.baseline_rmse,
        }
        rules = sum(len(member.rules) for member in self.fis.systems)
        facts = {"rules": f"{rules:,}", "parameters": f"{parameter_count(self.fis):,}"}
        facts |= {label: f"{error:.6g}" for label, error in errors.items() if error is not None}
        if len(self.fis.outputs) > 1:
            # Outputs count alike whatever their units, so an RMSE over all of them can rise while training succeeds.
            by_output = {"training RMSE": self.train_rmses, "validation RMSE": self.validation_rmses}
            for label in errors.keys() & facts.keys():
                pairs = zip(self.fis.output_names, by_output.get(label, ()), strict=False)
                each = [f"{error:.6g} for {excerpt(name)}" for name, error in pairs]
                facts[label] = ", ".join(each) or f"{facts[label]} (over all the outputs together)"
        if self.baseline_rmse is not None:
            facts["linear baseline"] += " (ridge regression's RMSE on the same held-out rows)"
        if self.held_out and self.validation_rmse is None:
            facts["rows held out"] = self.held_out
        if self.held_out_rmse is not None:
            # What `fit` counts as epochs are rule bases, and a reader would report them as epochs of training.
            facts["rule bases tried"] = f"{len(self.history):,}"
            return facts | {"stopped because": (_STOPS | _STOPS_OF_FIT)[self.stop_reason]}
        start = "" if self.best_epoch else " (the starting system)"
        facts["best epoch"] = f"{self.best_epoch:,} of {len(self.history):,}{start}"
        facts["stopped because"] = _STOPS[self.stop_reason]
        remarks = {"ranges widened": self.widened, "symmetry": self.symmetry}
        return facts | {label: remark for label, remark in remarks.items() if remark}
