"""What `learn` returns: the system, and how each of its rules fares on the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fistool.data.categories import class_positions
from fistool.display import Block, Displayable, Facts, TextTable
from fistool.engine.arrays import Mask
from fistool.engine.evaluation import class_votes, evaluate, strengths
from fistool.errors import counted, excerpt, listing, warn
from fistool.learning.readable.conclusions import LEAST_DEGREE
from fistool.learning.readable.output_terms import centroids, target_degrees
from fistool.learning.readable.problem import LearningProblem
from fistool.model import FIS, Array
from fistool.model.categories import categories
from fistool.model.display import short_number
from fistool.training.baseline import Baseline, ClassBaseline
from fistool.training.loop import Run
from fistool.training.result import History, Result
from fistool.training.sample import Sample

#: An RMSE above this part of the target's standard deviation deserves a warning.
_WEAK_RMSE = 0.97
#: So does a balanced error rate above this part of the rate that guessing gives.
_WEAK_ERROR_RATE = 0.85
#: The printed table's heading for each field of a `RuleReport`.
_HEADERS = {"accuracy": "right", "value": "says", "mean": "mean", "rmse": "RMSE"}


class RuleReport(NamedTuple):
    text: str
    #: How many rows meet each of the rule's conditions at least halfway.
    rows: int
    #: The part of those rows that the rule's class or word fits. A constant has none.
    accuracy: float | None = None
    #: For numbers: the value that the rule's conclusion stands for, the mean of those rows' targets, and the
    #: system's error on them.
    value: float | None = None
    mean: float | None = None
    rmse: float | None = None


class RuleReports(Displayable, tuple[RuleReport, ...]):
    """A tuple that shows itself as a table."""

    def _page(self) -> list[Block]:
        headers = {field: header for field, header in _HEADERS.items() if getattr(self[0], field) is not None}
        table = [["", "rows", *headers.values(), "rule"]]
        for number, rule in enumerate(self, 1):
            figures = [
                f"{rule.accuracy:.0%}" if field == "accuracy" else short_number(getattr(rule, field), 4)
                for field in headers
            ]
            table.append([f"{number}.", f"{rule.rows:,}", *figures, rule.text])
        return [TextTable(table, left=[len(table[0]) - 1])]


def own_rows(fis: FIS, rows: Array) -> Mask:
    """(rules, rows): whether each row meets each of a rule's conditions at least halfway."""
    plain = fis.replace(and_method="min", rules=[rule.replace(weight=1.0) for rule in fis.rules])
    return strengths(plain, rows, out_of_range="ignore").T >= 0.5


def _reports(fis: FIS, problem: LearningProblem, rows: Array, errors: Array) -> Iterator[RuleReport]:
    output, targets = fis.outputs[0], problem.sample.targets[0]
    fits, values = target_degrees(output, targets, problem.start) > LEAST_DEGREE, centroids(output, problem.start)[0]
    for rule, text, own in zip(fis.rules, fis.rule_texts(), own_rows(fis, rows), strict=True):
        term, mean = int(rule.consequent[0]) - 1, partial(_mean_within, problem.sample, own)
        report = RuleReport(text, int(own.sum()), None if fis.type == "sugeno" else mean(fits[term]))
        if not problem.classes:
            report = report._replace(value=float(values[term]), mean=mean(targets), rmse=mean(errors**2) ** 0.5)
        yield report


def _mean_within(sample: Sample, rows: Mask, values: np.ndarray) -> float:
    weights = None if sample.weights is None else sample.weights[rows]
    return float(np.average(values[rows], weights=weights)) if rows.any() else np.nan


def _caveat(reports: tuple[RuleReport, ...], has_class_weights: bool) -> str:
    """What a reader must know of the rules whose conclusions fit under half of their rows."""
    numbers = [
        str(at) for at, rule in enumerate(reports, 1) if rule.accuracy is not None and rule.accuracy < 0.5 - 1e-9
    ]
    if not numbers:
        return ""
    if has_class_weights:
        reason = "The class weights favour such a rule's class: it says how to treat those rows, not what most are"
    else:
        reason = "No true rule was found for those rows, and some rule must fire on them"
    return f"Right on under half of its rows: rule {', '.join(numbers)}. {reason}"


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
    #: Names the rules that are right on under half of their rows, and says why they are there.
    caveat: str = ""

    def to_frame(self) -> Any:
        """A DataFrame with a row per rule."""
        import pandas as pd

        return pd.DataFrame(self.rules, index=range(1, len(self.rules) + 1)).dropna(axis=1, how="all")

    def _page(self) -> list[Block]:
        if self.accuracy is None:
            score = f"RMSE {short_number(self.train_rmse, 4)}"
        else:
            score = f"{self.accuracy:.1%} right"
            score += "" if self.balanced_accuracy is None else f" ({self.balanced_accuracy:.1%} balanced)"
        size = f"{counted(len(self.rules), 'rule')} of {counted(len(self.fis.inputs), 'input')}"
        lines = [f"{size}: {score} on the training rows"]
        if self.caveat:
            lines.append(self.caveat)
        if self.left_out:
            rest = f" and {len(self.left_out) - 12:,} more" if len(self.left_out) > 12 else ""
            lines.append(f"No rule needs {', '.join(self.left_out[:12])}{rest}")
        if self.stop_reason in ("interrupted", "callback"):
            lines.append("The search was stopped before its end")
        baseline = Facts(self.baseline.facts(self.fis.output_names).items()) if self.baseline else ""
        return [*RuleReports(self.rules)._page(), "\n".join(lines), baseline]


def result_of(fis: FIS, problem: LearningProblem, run: Run[Any], has_class_weights: bool) -> LearningResult:
    """Scores the system and each rule on the training rows, and warns if the rules are hardly better than a guess."""
    sample, name = problem.sample, excerpt(fis.output_names[0])
    names, targets = list(sample.input_names), sample.targets[0]
    columns = range(len(names)) if problem.start else list(map(names.index, fis.input_names))
    rows = sample.inputs[list(columns)].T
    errors = targets - evaluate(fis, rows, out_of_range="ignore")[:, 0]
    accuracy, recall, rmse = None, None, float(sample.mean(errors**2)) ** 0.5
    if problem.classes:
        votes, classes = class_votes(fis, rows), class_positions(targets, categories(problem.classes))
        is_right, present = votes.argmax(axis=1) == classes, np.unique(classes).tolist()
        own_shares = votes[np.arange(len(votes)), classes] / votes.sum(axis=1)
        accuracy, rmse = float(sample.mean(is_right)), float(sample.mean(np.square(1 - own_shares))) ** 0.5
        recall = float(np.mean([_mean_within(sample, classes == at, is_right) for at in present]))
        advice = "" if has_class_weights else "{class_weight:balanced} favours the rare classes"
        if ignored := sorted(set(present) - set(votes.argmax(axis=1).tolist())):
            labels = listing(problem.classes.terms[at].name for at in ignored)
            warn(f"the rules put no row in the class {labels}: no short rule makes it the likeliest", advice=advice)
        elif 1 - recall > (1 - 1 / len(present)) * _WEAK_ERROR_RATE:
            warn(f"the rules tell the classes of {name} hardly better than chance does")
    elif rmse > sample.mean(np.square(targets - sample.mean(targets))) ** 0.5 * _WEAK_RMSE:
        warn(f"the rules predict {name} hardly better than its mean does")
    reports = RuleReports(_reports(fis, problem, rows, errors))
    needed = {at for rule in fis.rules for at, clause in zip(columns, rule.conditions, strict=True) if clause}
    return LearningResult(
        fis=fis,
        history=History(run.epochs),
        stop_reason=run.stop_reason,
        train_rmse=rmse,
        best_epoch=run.best_epoch,
        rules=reports,
        caveat=_caveat(reports, has_class_weights),
        accuracy=accuracy,
        balanced_accuracy=recall,
        baseline=ClassBaseline.of(problem.sample) if problem.classes else Baseline.of(problem.sample),
        columns=tuple(columns),
        left_out=tuple(name for at, name in enumerate(names) if at not in needed),
    )
