"""What `learn` returns: the system, and how each of its rules fares on the rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fistool.display import Block, Facts, TextTable
from fistool.engine.evaluation import class_votes, evaluate, strengths
from fistool.errors import counted, excerpt, listing, warn
from fistool.learning.readable.problem import LearningProblem
from fistool.model import FIS, Array
from fistool.model.display import short_number
from fistool.training.baseline import Baseline, ClassBaseline
from fistool.training.loop import Run
from fistool.training.result import History, Result
from fistool.training.sample import rms

#: An RMSE above this part of the target's standard deviation deserves a warning.
_WEAK_RMSE = 0.97
#: So does a share of wrong rows in the classes, on average, above this part of what chance gives.
_WEAK_ERROR_RATE = 0.85


class RuleReport(NamedTuple):
    text: str
    #: How many rows meet each of the rule's conditions at least halfway.
    rows: int
    #: For classes: the part of those rows that are of the rule's class.
    accuracy: float | None = None
    #: For numbers: the value that the rule's conclusion stands for, the mean of those rows' targets, and the
    #: system's error on them.
    value: float | None = None
    mean: float | None = None
    rmse: float | None = None


def _reports(fis: FIS, rows: Array, targets: Array, errors: Array | None, values: Array) -> tuple[RuleReport, ...]:
    """`values` are those of the output's terms. Classes have no `errors`."""
    plain = fis.replace(and_method="min", rules=[rule.replace(weight=1.0) for rule in fis.rules])
    degrees, reports = strengths(plain, rows, out_of_range="ignore").T, []
    for rule, text, own in zip(fis.rules, fis.rule_texts(), degrees, strict=True):
        # A rule whose conditions no row meets halfway is judged on the rows that come nearest.
        covered, value = own >= min(0.5, own.max()), float(values[int(rule.consequent[0]) - 1])
        count, found = int(np.count_nonzero(own >= 0.5)), targets[covered]
        if errors is None:
            reports.append(RuleReport(text, count, float(np.mean(found == value))))
        else:
            reports.append(RuleReport(text, count, None, value, float(found.mean()), rms(errors[covered])))
    return tuple(reports)


@dataclass(frozen=True, repr=False, kw_only=True)
class LearningResult(Result[FIS]):
    """The system that `learn` made, with how often each rule applies and how right it is."""

    #: For classes, this is the RMSE of each row's share of the votes for its own class, which should be 1.
    train_rmse: float
    best_epoch: int
    rules: tuple[RuleReport, ...]
    #: For classes: the part of the training rows that the system puts in their class.
    accuracy: float | None = None
    #: For classes: the mean of that part over the classes.
    balanced_accuracy: float | None = None
    #: What the commonest class, or the mean and a line, score on the training rows.
    baseline: Baseline | ClassBaseline | None = None
    #: The positions in X of the system's inputs, and the names of the columns that no rule needs.
    columns: tuple[int, ...] = ()
    left_out: tuple[str, ...] = ()

    def to_frame(self) -> Any:
        """A DataFrame with a row per rule."""
        import pandas as pd

        return pd.DataFrame(self.rules, index=range(1, len(self.rules) + 1)).dropna(axis=1, how="all")

    def _page(self) -> list[Block]:
        if self.accuracy is None:
            headers, score = ["says", "mean", "RMSE"], f"RMSE {self.train_rmse:.4g}"
        else:
            headers, score = ["right"], f"{self.accuracy:.1%} right"
            score += "" if self.balanced_accuracy is None else f" ({self.balanced_accuracy:.1%} balanced)"
        table = [["", "rows", *headers, "rule"]]
        for number, rule in enumerate(self.rules, 1):
            if rule.accuracy is None:
                figures = [short_number(figure or 0, 4) for figure in (rule.value, rule.mean, rule.rmse)]
            else:
                figures = [f"{rule.accuracy:.0%}"]
            table.append([f"{number}.", f"{rule.rows:,}", *figures, rule.text])
        size = f"{counted(len(self.rules), 'rule')} of {counted(len(self.fis.inputs), 'input')}"
        lines = [f"{size}: {score} on the training rows"]
        if self.left_out:
            rest = f" and {len(self.left_out) - 12:,} more" if len(self.left_out) > 12 else ""
            lines.append(f"No rule needs {', '.join(self.left_out[:12])}{rest}")
        if self.stop_reason in ("interrupted", "callback"):
            lines.append("The search was stopped before its end")
        baseline = Facts(self.baseline.facts(self.fis.output_names).items()) if self.baseline else ""
        return [TextTable(table, left=[len(table[0]) - 1]), "\n".join(lines), baseline]


def result_of(fis: FIS, problem: LearningProblem, run: Run[Any], values: Array) -> LearningResult:
    """`values` are those of the output's terms."""
    names, targets = list(problem.sample.input_names), problem.sample.targets[0]
    columns = range(len(names)) if problem.start else list(map(names.index, fis.input_names))
    rows = problem.sample.inputs[list(columns)].T
    errors = targets - evaluate(fis, rows, out_of_range="ignore")[:, 0]
    accuracy, recall, rmse, deviation = None, None, rms(errors), float(targets.std())
    if problem.classes:
        votes, is_own = class_votes(fis, rows), targets[:, None] == values
        accuracy, rmse = float(np.mean(np.abs(errors) < 0.5)), rms(1 - votes[is_own] / votes.sum(axis=1))
        present = np.flatnonzero(is_own.any(axis=0))
        recall = float(np.mean([np.mean(votes[is_own[:, at]].argmax(axis=1) == at) for at in present]))
        if 1 - recall > (1 - 1 / len(present)) * _WEAK_ERROR_RATE:
            warn(f"the rules tell the classes of {excerpt(fis.output_names[0])} hardly better than chance does")
        elif ignored := sorted(set(present) - set(votes.argmax(axis=1))):
            labels = listing(problem.classes.terms[at].name for at in ignored)
            warn(f"the rules put no row in the class {labels}: the inputs do not tell it from the others")
    elif rmse > deviation * _WEAK_RMSE:
        warn(f"the rules predict {excerpt(fis.output_names[0])} hardly better than its mean does")
    needed = {at for rule in fis.rules for at, clause in zip(columns, rule.conditions, strict=True) if clause}
    return LearningResult(
        fis=fis,
        history=History(run.epochs),
        stop_reason=run.stop_reason,
        train_rmse=rmse,
        best_epoch=run.best_epoch,
        rules=_reports(fis, rows, targets, None if problem.classes else errors, values),
        accuracy=accuracy,
        balanced_accuracy=recall,
        baseline=ClassBaseline.of(problem.sample) if problem.classes else Baseline.of(problem.sample),
        columns=tuple(columns),
        left_out=tuple(name for at, name in enumerate(names) if at not in needed),
    )
