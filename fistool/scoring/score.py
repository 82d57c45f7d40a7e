"""`score`: how well a system answers rows whose targets are known."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.model import System
from fistool.scoring.classes import NONE
from fistool.scoring.measures import output_scores
from fistool.scoring.results import ClassScores, Scores
from fistool.scoring.trial import Trial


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
