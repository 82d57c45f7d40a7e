"""What training returns."""

import html
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fistool.engine.evaluation import predict
from fistool.errors import FistoolError, counted, require_number
from fistool.model import FIS, Array
from fistool.model.system import require_system


def parameter_count(fis: FIS) -> int:
    """How many numbers the terms of the inputs and outputs hold: MATLAB's nonlinear plus linear parameters.

    An input's only term does not count if it cannot change an output, and so is there because MATLAB wants one.
    """
    require_system(fis)
    averages_one = len(fis.rules) == 1 and fis.defuzz_method == "wtaver"
    inputs = [
        variable
        for at, variable in enumerate(fis.inputs)
        if len(variable.terms) > 1 or (not averages_one and any(rule.antecedent[at] for rule in fis.rules))
    ]
    return sum(len(term.params) for variable in (*inputs, *fis.outputs) for term in variable.terms)


class Epoch(NamedTuple):
    epoch: int  # from 1
    train_rmse: float
    validation_rmse: float | None
    step_size: float


class History(tuple[Epoch, ...]):
    """The epochs in order. Each field is also a column, by attribute or by name, with NaN for None."""

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in Epoch._fields:
            raise KeyError(f"{key!r}: a history has the columns {', '.join(Epoch._fields)}")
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

        return pd.DataFrame({name: self[name] for name in Epoch._fields})

    def __repr__(self) -> str:
        return f"<History of {counted(len(self), 'epoch')}>"


_STOPS = {
    "epochs": "it ran every epoch",
    "error_goal": "it reached the error goal",
    "converged": "it converged",
    "overfitting": "more would overfit",
    "max_rules": "it reached the most rules allowed",
    "diverged": "the error overflowed; try a smaller step",
    "callback": "it was asked to stop",
    "interrupted": "it was interrupted",
}


@dataclass(frozen=True, repr=False)
class TrainingResult:
    #: The best system: on the validation data, if there were any.
    fis: FIS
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

    def interval(self, X: Any, coverage: float = 0.9, **options: Any) -> tuple[Array, Array]:
        """The low and high ends, each shaped as by `predict`, between which this share of new targets should fall.

        They lie as far from the prediction as that share of the held-out errors did. Takes `evaluate`'s options.
        """
        require_number("coverage", coverage, 0, 1, above=True)
        if not self.held_out_errors:
            raise FistoolError("an interval needs errors on held-out rows, which only the result of fistool.fit has")
        sizes = np.sort(np.abs(self.held_out_errors), axis=1)
        # A new error is as likely to take any place among the known ones, the place after the last included.
        count, rank = sizes.shape[1], max(1, math.ceil(coverage * (sizes.shape[1] + 1) - 1e-9))
        if rank > count:
            most = math.floor(1e4 * count / (count + 1)) / 1e4
            raise FistoolError(
                f"coverage: {counted(count, 'held-out row')} can vouch for {most:g} at most, not {coverage:g}"
            )
        centres = predict(self.fis, X, **options)
        return centres - sizes[:, rank - 1], centres + sizes[:, rank - 1]

    def _facts(self) -> dict[str, str]:
        errors = {
            "training RMSE": self.train_rmse,
            "validation RMSE": self.validation_rmse,
            "held-out RMSE": self.held_out_rmse if self.validation_rmse is None else None,
            "linear baseline": self.baseline_rmse,
        }
        facts = {"rules": f"{len(self.fis.rules):,}", "parameters": f"{parameter_count(self.fis):,}"}
        facts |= {label: f"{error:.6g}" for label, error in errors.items() if error is not None}
        if self.baseline_rmse is not None:
            facts["linear baseline"] += " (ridge regression's RMSE on the same held-out rows)"
        if self.held_out and self.validation_rmse is None:
            facts["rows held out"] = self.held_out
        start = "" if self.best_epoch else " (the starting system)"
        facts["best epoch"] = f"{self.best_epoch:,} of {len(self.history):,}{start}"
        return facts | {"stopped because": _STOPS[self.stop_reason]}

    def __repr__(self) -> str:
        return "\n".join(f"{label:<17}{value}" for label, value in self._facts().items())

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{label}</th><td>{html.escape(value)}</td></tr>" for label, value in self._facts().items()
        )
        return f"<table><caption>{html.escape(self.fis.name)}</caption>{rows}</table>"
