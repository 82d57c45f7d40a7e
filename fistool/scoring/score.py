"""`score` and `importance`: how well a system predicts known targets, and how much it relies on each input."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fistool.data.categories import NO_LABEL, input_categories
from fistool.data.columns import distinct
from fistool.display import Block, Displayable, Facts, TextTable
from fistool.errors import counted, require_count
from fistool.model import Array, System
from fistool.scoring.targets import Predictions
from fistool.training.baseline import Baseline, ClassBaseline
from fistool.training.result import margin
from fistool.training.sample import Sample

if TYPE_CHECKING:
    import pandas as pd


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
    #: The errors of the mean and of a line, which `score` fits to the scored rows themselves.
    baseline: Baseline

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
        return {"task": "regression", "outputs": outputs, "no_rule": self.no_rule, "baseline": asdict(self.baseline)}

    def to_frame(self) -> Any:
        """A DataFrame with a row for each output."""
        import pandas as pd

        rows = [[getattr(each, field) for field in _FIELDS] for each in self.outputs.values()]
        frame = pd.DataFrame(rows, pd.Index(self.outputs, name="output"), _FIELDS)
        return frame.assign(mean_baseline=self.baseline.mean_rmses, linear_baseline=self.baseline.linear_rmses)

    def _page(self) -> list[Block]:
        rows = [
            [name, f"{each.rows:,}", *(shown(field, getattr(each, field)) for field in LABELS)]
            for name, each in self.outputs.items()
        ]
        notes = [f"{name}: {note}" for name, each in self.outputs.items() for note in each.notes]
        baseline = Facts(self.baseline.facts(list(self.outputs)).items())
        return [TextTable([["output", "rows", *LABELS.values()], *rows]), baseline, "\n".join(notes)]


@dataclass(frozen=True, repr=False, eq=False)
class ClassScores(Displayable):
    """Scores for classes. Arrays follow the order of `classes`."""

    classes: tuple[str, ...]
    rows: int
    accuracy: float
    #: The mean of the recalls, in which a rare class counts as much as a common one.
    balanced_accuracy: float
    #: Cohen's kappa, and the area under the ROC curve. They are NaN if the rows are all of one class.
    kappa: float
    auc: float
    baseline: ClassBaseline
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
        return {"task": "classification", **plain, "baseline": asdict(self.baseline), "no_rule": self.no_rule}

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
            **self.baseline.facts(),
            "kappa": shown("kappa", round(self.kappa, 4)),
            "AUC": shown("auc", round(self.auc, 4)),
        }
        return [Facts(facts.items()), TextTable(list(zip(*columns, strict=True)))]


def _cell_text(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if math.isnan(value) else f"{value:.3f}"


def _auc(actual: np.ndarray, support: Array | None) -> float:
    """The mean over the classes of the AUC against the rest. Rows rank by how far a class leads its nearest rival."""
    from sklearn.metrics import roc_auc_score  # slow to import

    if support is None or not np.ptp(actual):
        return math.nan
    second, first = np.sort(support)[:, -2:].T[:, :, None]
    leads = support - np.where(support == first, second, first)
    # A class that the system lacks has the same support, none, in every row.
    areas = [roc_auc_score(actual == at, leads[:, at]) if at < leads.shape[1] else 0.5 for at in np.unique(actual)]
    return float(np.mean(areas))


def _class_scores(scored: Predictions) -> ClassScores:
    from sklearn import metrics  # slow to import

    actual, answers = scored.actual[scored.is_scored].astype(int), scored.answers[scored.is_scored]
    classes = list(range(len(scored.class_names)))
    # scikit-learn is slow on many rows, so it gets each pair of a true class and an answer once, weighted by its count.
    _, firsts, counts = np.unique(actual * (len(classes) + 1) + answers, return_index=True, return_counts=True)
    pairs = {"y_true": actual[firsts], "y_pred": answers[firsts], "sample_weight": counts}
    table = metrics.confusion_matrix(**pairs, labels=[*classes, NO_LABEL])
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(**pairs, labels=classes, zero_division=np.nan)
    kappa = (
        metrics.cohen_kappa_score(actual[firsts], answers[firsts], sample_weight=counts) if np.ptp(actual) else np.nan
    )
    return ClassScores(
        classes=tuple(scored.class_names),
        rows=len(actual),
        accuracy=float(metrics.accuracy_score(**pairs)),
        balanced_accuracy=float(np.nanmean(recall)),
        kappa=float(kappa),
        auc=_auc(actual, scored.support()),
        baseline=ClassBaseline.from_counts(scored.class_names, np.bincount(actual)),
        confusion=table[:-1, :-1],
        unanswered=table[:-1, -1],
        precision=precision,
        recall=recall,
        f1=f1,
    )


def _baseline(scored: Predictions) -> Baseline:
    """Each output has rows of its own, since its target may be missing in some."""
    fis, columns, found = scored.fis, np.vstack([scored.inputs.T, np.ones(len(scored.inputs))]), []
    for name, actual, counts in zip(scored.names, scored.actual.T, scored.is_scored.T, strict=True):
        rows = Sample(columns[:, counts], actual[None, counts], fis.input_names, [name], input_categories(fis))
        found.append(Baseline.of(rows))
    return Baseline(tuple(own.mean_rmses[0] for own in found), tuple(own.linear_rmses[0] for own in found), "scored")


def score(
    fis: System, X: Any, y: Any, *, task: str | None = None, classes: Sequence[Any] | None = None, **options: Any
) -> Scores | ClassScores:
    """RMSE, MAE, R2, MAPE, bias and NSE for each output of a system or tree; for classes, accuracy, kappa and AUC.

    The scores of trivial models stand beside them. Rows with a missing value are left out, with a warning. A category
    that the system lacks gets a warning too, and its rows are scored. Takes `evaluate`'s options.

    task: "regression" or "classification". By default the systems of `learn` and `AnfisClassifier` tell for
        themselves, and any other answers with numbers.
    classes: for another system that classifies, the label of each output, of which the largest wins. With one
        output the nearest label wins, and labels that are text stand for 0, 1 and so on.
    """
    scored = Predictions(fis, X, y, task, classes, options)
    if scored.classes:
        return _class_scores(scored)
    columns = zip(scored.names, scored.actual.T, scored.answers.T, scored.is_scored.T, strict=True)
    outputs = {name: output_scores(actual[counts], answers[counts]) for name, actual, answers, counts in columns}
    return Scores(outputs, scored.row_counts.no_rule, _baseline(scored))


def importance(
    fis: System,
    X: Any,
    y: Any,
    *,
    repeats: int = 10,
    seed: int = 0,
    task: str | None = None,
    classes: Sequence[Any] | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """How much the error grows when one input is shuffled among the rows: the RMSE, or the share of wrong classes.

    A row for each input, in the system's order, and for each output in turn: the "output", the mean "increase" over
    `repeats` shuffles, its "std", and the input's "share" of all the increases. The other options are `score`'s.
    """
    import pandas as pd

    require_count("repeats", repeats, 2)
    require_count("seed", seed, 0)
    scored = Predictions(fis, X, y, task, classes, options)
    kept = scored.is_scored.any(axis=1)
    inputs, actual, counts = scored.inputs[kept], scored.actual[kept], scored.is_scored[kept]
    # Shuffling makes rows that the data lack, and one that fires no rule must not escape the count.
    is_strict = options.get("no_rule") in ("nan", "error")
    lenient = {"no_rule": "nan" if scored.classes else "midpoint"} if is_strict else {}

    def error(answers: Array) -> Array:
        if scored.classes:
            return np.mean(answers != actual, axis=0)
        return np.sqrt(np.mean(np.square(answers - actual), axis=0, where=counts))

    base, random = error(scored.answer(inputs, **lenient)[0]), np.random.default_rng(seed)
    increases, shuffled = np.empty((len(scored.names), inputs.shape[1], repeats)), inputs.copy()
    for repeat in range(repeats):
        order = random.permutation(len(inputs))
        for at, column in enumerate(inputs.T):
            shuffled[:, at] = column[order]
            increases[:, at, repeat] = error(scored.answer(shuffled, **lenient)[0]) - base
            shuffled[:, at] = column
    gains = np.maximum(means := increases.mean(axis=2), 0)
    totals = gains.sum(axis=1, keepdims=True)
    columns = {
        "output": np.repeat(scored.names, inputs.shape[1]),
        "increase": means.ravel(),
        "std": increases.std(axis=2, ddof=1).ravel(),
        "share": (gains / np.where(totals > 0, totals, 1)).ravel(),
    }
    return pd.DataFrame(columns, pd.Index(distinct(fis.input_names) * len(scored.names), name="input"))
