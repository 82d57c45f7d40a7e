"""What `train`, `fit` and `tune` return: the best system, its errors and the history of the run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fistool.data.categories import input_categories
from fistool.display import Block, Displayable, Facts, TextTable
from fistool.engine.evaluation import predict
from fistool.errors import FistoolError, counted, require_number
from fistool.model import FIS, Array, System
from fistool.model.categories import categories, number_in
from fistool.model.conditions import statements
from fistool.model.display import short_number
from fistool.model.trees import require_system_or_tree
from fistool.training.baseline import Baseline, by_output

_STOP_REASONS = {
    "epochs": "it ran every epoch",
    "evaluations": "it used every evaluation",
    "error_goal": "it reached the error goal",
    "converged": "it converged",
    "overfitting": "more would overfit",
    "max_rules": "it reached the most rules allowed",
    "diverged": "the error overflowed; try a smaller step",
    "error": "the cost raised an exception",
    "callback": "it was asked to stop",
    "interrupted": "it was interrupted",
}
_STOP_REASONS_OF_FIT = _STOP_REASONS | {
    "converged": "it found no better rules",
    "overfitting": "more rules did worse on the held-out rows",
    "max_rules": "it reached the most rules allowed; allowing more may lower the error",
}
_STOP_REASONS_OF_TUNE = _STOP_REASONS | {"converged": "there is nothing to tune"}


def margin(errors: Array, coverage: float) -> float:
    """The half-width of a split conformal prediction interval. It is infinite if there are too few held-out errors."""
    require_number("coverage", coverage, 0, 1, above=True)
    # A new error is as likely to take any rank among the known ones, including the rank after the last.
    return float(np.quantile(np.append(np.abs(errors), np.inf), coverage * (1 - 1e-12), method="inverted_cdf"))


def rows_for(coverage: float) -> int:
    """The fewest errors that give a finite `margin`."""
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def parameter_count(fis: System) -> int:
    """How many free numbers the terms of the inputs and outputs hold: MATLAB's nonlinear plus linear parameters.

    An input's only term does not count if it cannot change an output, and so is there because MATLAB wants one. Nor do
    the terms that only name categories or classes. The effects of categories count as they do in a regression.
    """
    require_system_or_tree(fis)
    return sum(map(_parameter_count, fis.systems))


def _parameter_count(fis: FIS) -> int:
    averages_one = len(fis.rules) == 1 and fis.defuzz_method == "wtaver"
    used = set() if averages_one else {each.input for rule in fis.rules for each in statements(rule)}
    inputs = [own for at, own in enumerate(fis.inputs) if len(own.terms) > len(categories(own)) + 1 or at in used]
    terms = [term for own in (*inputs, *fis.outputs) for term in own.terms[len(categories(own)) :]]
    lines = [term.params for term in terms if term.shape == "linear"]
    count, is_copied = sum(len(term.params) for term in terms), False
    known = input_categories(fis) if lines else {}
    for at, codes in known.items():
        # `fit` may write a rule once for each category, and the copies then differ only in their constants.
        has_copies = len(fis.rules) >= len(codes) > 1 and not any(line[at] for line in lines)
        fixed = 0 if has_copies else sum(number_in(label) == code for label, code in codes.items())
        count += max(len(codes) - max(fixed, 2), 0)  # the slope and the constant already place two categories
        is_copied |= has_copies
    different = len({line[:-1] for line in lines}) if is_copied else len(lines)
    constants = sum(len(codes) == 1 for codes in known.values())
    return count - (len(lines) - different) * (len(fis.inputs) + 1) - different * constants


class Epoch(NamedTuple):
    """The errors after one round of training, and the length of its step."""

    epoch: int  # from 1
    train_rmse: float
    validation_rmse: float | None
    step_size: float


class Generation(NamedTuple):
    """How many times the cost had been called after a generation of `tune`, and the least that it had given."""

    evaluations: int
    cost: float


class History(Displayable, tuple[Any, ...]):
    """The Epochs or the Generations in order. Each field is also a column, by attribute or name, with NaN for None."""

    #: With several outputs, more columns: "train_rmse_NAME" and any "validation_rmse_NAME" for each.
    by_output: Mapping[str, tuple[float, ...]] = {}

    @property
    def columns(self) -> tuple[str, ...]:
        fields = self[0]._fields if self else Epoch._fields
        return (*fields, *self.by_output)

    def rows(self) -> list[tuple[Any, ...]]:
        """Each record's values for all the `columns`."""
        return [(*record, *(column[at] for column in self.by_output.values())) for at, record in enumerate(self)]

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.columns:
            raise KeyError(f"{key!r}: this history has the columns {', '.join(self.columns)}")
        values = self.by_output.get(key) or [getattr(record, key) for record in self]
        return np.array(values, dtype=int if key in ("epoch", "evaluations") else float)

    def __getattr__(self, name: str) -> Any:
        if name not in self.columns:
            raise AttributeError(f"{name!r}: this history has the columns {', '.join(self.columns)}")
        return self[name]

    def to_frame(self) -> Any:
        """A DataFrame with the `columns`."""
        import pandas as pd

        return pd.DataFrame({name: self[name] for name in self.columns})

    def _page(self) -> list[Block]:
        (counter, counts), *others = ((name, self[name]) for name in self.columns)
        columns = [[name, *map(short_number, values)] for name, values in others if not np.isnan(values).all()]
        return [TextTable(list(zip([counter, *map(str, counts)], *columns, strict=True)), left=())]


_Trained = TypeVar("_Trained", bound=System, covariant=True)


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(Displayable, Generic[_Trained]):
    """What every run of the training loop returns. Each kind of run adds its own figures."""

    #: The best system found: on the validation data, if there were any.
    fis: _Trained
    history: History
    stop_reason: str
    #: A remark, if the start was symmetric and the result is not.
    symmetry: str = ""

    def facts(self) -> dict[str, str]:
        """The lines of the summary, by label."""
        raise NotImplementedError

    def _page(self) -> list[Block]:
        return [Facts(self.facts().items())]


@dataclass(frozen=True, repr=False, kw_only=True)
class TrainingResult(Result[_Trained]):
    """The best system that `train` or `fit` found, with its errors as `evaluate` gives them."""

    #: Over all the outputs together.
    train_rmse: float
    validation_rmse: float | None
    #: Each output's own error, in the order of the outputs.
    train_rmses: tuple[float, ...] = ()
    validation_rmses: tuple[float, ...] = ()
    #: Counts from 1; 0 is the starting system.
    best_epoch: int
    #: The errors of the mean and of a line: on the validation or held-out rows, or else on the training rows.
    baseline: Baseline | None = None
    #: From `train`: remarks, if ranges were widened to hold the training rows, and if those rows are too few.
    widened: str = ""
    too_few_rows: str = ""
    #: From `fit`: the error on the rows that were held out to choose the rules, and ridge regression's on the same.
    held_out_rmse: float | None = None
    held_out_rmses: tuple[float, ...] = ()
    baseline_rmse: float | None = None
    #: From `fit`: how those rows were held out, in words, and each output's errors on them (target less prediction).
    held_out: str | None = None
    held_out_errors: tuple[tuple[float, ...], ...] = ()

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

    def facts(self) -> dict[str, str]:
        rules = sum(len(member.rules) for member in self.fis.systems)
        facts = {"rules": f"{rules:,}", "parameters": f"{parameter_count(self.fis):,}"}
        facts["training RMSE"] = self._error_text(self.train_rmse, self.train_rmses)
        if self.validation_rmse is not None:
            facts["validation RMSE"] = self._error_text(self.validation_rmse, self.validation_rmses)
        elif self.held_out_rmse is not None:
            facts["held-out RMSE"] = self._error_text(self.held_out_rmse, self.held_out_rmses)
        if self.baseline:
            facts |= self.baseline.facts(self.fis.output_names)
        if self.held_out and self.validation_rmse is None:
            facts["rows held out"] = self.held_out
        if self.held_out_rmse is not None:
            # What `fit` counts as epochs are rule bases, and a reader would report them as epochs of training.
            facts["rule bases tried"] = f"{len(self.history):,}"
            facts["stopped because"] = _STOP_REASONS_OF_FIT[self.stop_reason]
            return facts
        start = "" if self.best_epoch else " (the starting system)"
        facts["best epoch"] = f"{self.best_epoch:,} of {len(self.history):,}{start}"
        facts["stopped because"] = _STOP_REASONS[self.stop_reason]
        facts |= {"too few rows": self.too_few_rows, "ranges widened": self.widened, "symmetry": self.symmetry}
        return {label: text for label, text in facts.items() if text}

    def _error_text(self, overall: float, rmses: tuple[float, ...]) -> str:
        # Training weighs the outputs alike whatever their units, so the overall RMSE can rise while it succeeds.
        return by_output(rmses, self.fis.output_names) if len(rmses) > 1 else f"{overall:.6g}"


@dataclass(frozen=True, repr=False, kw_only=True)
class TuningResult(Result[System]):
    """The best system that `tune` found, which is the starting one unless another cost less."""

    cost: float
    #: The starting system. Like `fis`, it has the options `out_of_range`, `no_rule` and `samples` built in.
    start: System
    #: Infinite if the cost gave NaN.
    start_cost: float
    #: The traceback, if the cost raised an exception.
    error: str | None = None
    #: A remark, if the system has options built in that a .fis file lacks.
    saving: str = ""

    @property
    def evaluations(self) -> int:
        """How often the cost was called."""
        return self.history[-1].evaluations

    def facts(self) -> dict[str, str]:
        if self.cost >= self.start_cost:
            remark = " (the starting system)"
        elif self.cost >= 0 and self.start_cost < math.inf:
            remark = f" ({self.cost / self.start_cost:.3g} of the start)"
        else:
            remark = ""
        facts = {
            "starting cost": f"{self.start_cost:.6g}",
            "cost": f"{self.cost:.6g}{remark}",
            "evaluations": f"{self.evaluations:,}",
            "stopped because": _STOP_REASONS_OF_TUNE[self.stop_reason],
            "symmetry": self.symmetry,
            "to save it": self.saving,
        }
        return {label: text for label, text in facts.items() if text}
