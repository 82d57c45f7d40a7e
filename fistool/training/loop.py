"""The training loop that every method shares: it keeps the history and the best model, and decides when to stop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from fistool.data.columns import distinct
from fistool.display import Progress
from fistool.errors import FistoolError, excerpt, warn
from fistool.model import Array, System
from fistool.training.baseline import Baseline
from fistool.training.result import Epoch, History, TrainingResult
from fistool.training.sample import Sample, rms

Model = TypeVar("Model")
Callback = Callable[[Epoch], bool | None]
StopReason = Literal[
    "epochs",
    "error_goal",
    "converged",
    "overfitting",
    "max_rules",
    "diverged",
    "callback",
    "interrupted",
    "evaluations",
]


class Step(NamedTuple, Generic[Model]):
    """What a method has reached after an epoch. The step with the least `score` is kept."""

    model: Model
    train_rmse: float
    score: float
    step_size: float = math.nan
    validation_rmse: float | None = None
    #: The RMSE of each output, if the method reports them.
    train_rmses: tuple[float, ...] = ()
    validation_rmses: tuple[float, ...] = ()

    @staticmethod
    def of(model: Any, squares: Array, score: float, step_size: float = math.nan) -> "Step[Any]":
        """A step from each output's mean squared error."""
        return Step(model, math.sqrt(squares.mean()), score, step_size, train_rmses=tuple(np.sqrt(squares).tolist()))


@dataclass
class Run(Generic[Model]):
    """What the loop has found so far."""

    best: Step[Model]
    best_epoch: int = 0
    epochs: list[Epoch] = field(default_factory=list)
    stop_reason: StopReason = "epochs"
    #: For each epoch, each output's RMSE on the training rows, and then on any validation rows.
    output_rmses: list[tuple[float, ...]] = field(default_factory=list)

    def result(
        self, fis: System, sample: Sample, validation: Sample | None, remark: str = "", **others: Any
    ) -> TrainingResult:
        """The result, with the errors that `evaluate` gives. One warning has the remark and any rows with no rule."""
        remarks = [remark] if remark else []

        def rmse(rows: Sample, kind: str) -> tuple[float, tuple[float, ...]]:
            errors, unfired = rows.errors(fis)
            if unfired:
                remarks.append(
                    f"no rule fires for {unfired:,} of the {len(rows):,} {kind} rows, which get the midpoint of the"
                    " output's range"
                )
            rmses = rows.rmses(errors)
            return rms(np.array(rmses)), rmses

        train_rmse, others["train_rmses"] = rmse(sample, "training")
        validation_rmse, others["validation_rmses"] = (
            (None, ()) if validation is None else rmse(validation, "validation")
        )
        if "baseline" not in others:
            others["baseline"] = Baseline.of(sample, validation, "validation" if validation else "training")
        history = History(self.epochs)
        if len(names := distinct(fis.output_names)) > 1:
            labels = [f"{kind}_rmse_{name}" for kind in ("train", "validation") for name in names]
            history.by_output = dict(zip(labels, zip(*self.output_rmses, strict=True), strict=False))
        if remarks:
            warn("; also, ".join(remarks), advice="" if remarks == [remark] else "{fistool.diagnose} tells which")
        return TrainingResult(
            fis=fis,
            train_rmse=train_rmse,
            validation_rmse=validation_rmse,
            best_epoch=self.best_epoch,
            stop_reason=self.stop_reason,
            history=history,
            **others,
        )


def require_function(name: str, value: object) -> None:
    if not callable(value):
        raise FistoolError(f"{name}: expected a function, found {excerpt(value)}")


def run(
    steps: Iterator[Step[Model]],
    start: Step[Model],
    epochs: int,
    *,
    error_goal: float = -1,
    bar: Progress | None = None,
    callback: Callback | None = None,
    validate: Callable[[Model], Step[Model]] | None = None,
) -> Run[Model]:
    """Take steps until there is a reason to stop.

    `validate` evaluates a model on the validation rows, and its score then chooses the best step.
    """
    if callback is not None:
        require_function("callback", callback)

    def scored(step: Step[Model]) -> Step[Model]:
        if validate is None:
            return step
        found = validate(step.model)
        return step._replace(score=found.score, validation_rmse=found.train_rmse, validation_rmses=found.train_rmses)

    if bar:
        bar.total = epochs
    state = Run(scored(start) if start.train_rmse < math.inf else start)
    try:
        for number in range(1, epochs + 1):
            try:
                step = next(steps)
            except StopIteration as stop:
                state.stop_reason = stop.value
                break
            if not math.isfinite(step.train_rmse):
                state.stop_reason = "diverged"
                break
            step, reached = scored(step), step.train_rmse <= error_goal
            epoch = Epoch(number, step.train_rmse, step.validation_rmse, step.step_size)
            state.epochs.append(epoch)
            if step.train_rmses:
                state.output_rmses.append(step.train_rmses + step.validation_rmses)
            # The step that meets the user's goal is returned, even if the method's own score prefers an earlier one.
            if step.score < state.best.score or (reached and not validate and state.best.train_rmse > error_goal):
                state.best, state.best_epoch = step, number
            if bar:
                figures = ", ".join(f"{each:.4g}" for each in step.train_rmses or [step.train_rmse])
                bar.done, bar.note = number, f"RMSE {figures}"
            is_stopped = callback is not None and callback(epoch)
            if reached or is_stopped:
                state.stop_reason = "error_goal" if reached else "callback"
                break
    except KeyboardInterrupt:
        state.stop_reason = "interrupted"
    return state
