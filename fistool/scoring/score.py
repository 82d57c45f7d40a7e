"""`score`: how well a system answers rows whose targets are known."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fistool.data.columns import distinct
from fistool.errors import require_count
from fistool.model import Array, System
from fistool.scoring.results import ClassScores, Scores, output_scores
from fistool.scoring.targets import NONE, Trial

if TYPE_CHECKING:
    import pandas as pd


def _class_scores(trial: Trial) -> ClassScores:
    from sklearn import metrics  # slow to import

    actual, answers = trial.actual[trial.counts].astype(int), trial.answers[trial.counts]
    classes = list(range(len(trial.class_names)))
    # scikit-learn is slow on many rows, so it gets each pair of a true class and an answer once, weighted by its count.
    _, firsts, counts = np.unique(actual * (len(classes) + 1) + answers, return_index=True, return_counts=True)
    pairs = {"y_true": actual[firsts], "y_pred": answers[firsts], "sample_weight": counts}
    table = metrics.confusion_matrix(**pairs, labels=[*classes, NONE])
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(**pairs, labels=classes, zero_division=np.nan)
    return ClassScores(
        classes=tuple(trial.class_names),
        rows=len(actual),
        accuracy=float(metrics.accuracy_score(**pairs)),
        balanced_accuracy=float(np.nanmean(recall)),
        confusion=table[:-1, :-1],
        unanswered=table[:-1, -1],
        precision=precision,
        recall=recall,
        f1=f1,
    )


def score(
    fis: System, X: Any, y: Any, *, task: str | None = None, classes: Sequence[Any] | None = None, **options: Any
) -> Scores | ClassScores:
    """RMSE, MAE, R2, MAPE, bias and NSE for each output of a system or tree; for classes, accuracy and confusion.

    Rows with a missing value are left out, with a warning. Takes `evaluate`'s options.

    task: "regression" or "classification". By default the systems of `learn` and `AnfisClassifier` tell for
        themselves, and any other answers with numbers.
    classes: for another system that classifies, the label of each output, of which the largest wins. With one
        output the nearest label wins, and labels that are text stand for 0, 1 and so on.
    """
    trial = Trial(fis, X, y, task, classes, options)
    if trial.classes:
        return _class_scores(trial)
    columns = zip(trial.names, trial.actual.T, trial.answers.T, trial.counts.T, strict=True)
    outputs = {name: output_scores(actual[counts], answers[counts]) for name, actual, answers, counts in columns}
    return Scores(outputs, trial.row_counts.no_rule)


# `importance`: how much a system relies on each of its inputs.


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
    trial = Trial(fis, X, y, task, classes, options)
    kept = trial.counts.any(axis=1)
    inputs, actual, counts = trial.inputs[kept], trial.actual[kept], trial.counts[kept]
    # Shuffling makes rows that the data lack, and one that fires no rule must not escape the count.
    is_strict = options.get("no_rule") in ("nan", "error")
    lenient = {"no_rule": "nan" if trial.classes else "midpoint"} if is_strict else {}

    def error(answers: Array) -> Array:
        if trial.classes:
            return np.mean(answers != actual, axis=0)
        return np.sqrt(np.mean(np.square(answers - actual), axis=0, where=counts))

    base, random = error(trial.answer(inputs, **lenient)[0]), np.random.default_rng(seed)
    increases, shuffled = np.empty((len(trial.names), inputs.shape[1], repeats)), inputs.copy()
    for repeat in range(repeats):
        order = random.permutation(len(inputs))
        for at, column in enumerate(inputs.T):
            shuffled[:, at] = column[order]
            increases[:, at, repeat] = error(trial.answer(shuffled, **lenient)[0]) - base
            shuffled[:, at] = column
    gains = np.maximum(means := increases.mean(axis=2), 0)
    totals = gains.sum(axis=1, keepdims=True)
    columns = {
        "output": np.repeat(trial.names, inputs.shape[1]),
        "increase": means.ravel(),
        "std": increases.std(axis=2, ddof=1).ravel(),
        "share": (gains / np.where(totals > 0, totals, 1)).ravel(),
    }
    return pd.DataFrame(columns, pd.Index(distinct(fis.input_names) * len(trial.names), name="input"))
