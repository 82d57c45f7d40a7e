"""`compare`: does a fuzzy model earn its parameters?"""

import contextlib
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_X_y
from tqdm import tqdm

from fistool.data.frames import require_paired
from fistool.data.rows import numeric
from fistool.errors import DataError, FistoolError, FistoolWarning, counted, require_choice, require_count
from fistool.estimators.anfis import AnfisClassifier, AnfisRegressor
from fistool.estimators.neurons import AdalineClassifier, AdalineRegressor, MadalineClassifier
from fistool.estimators.validation import as_data_errors, class_numbers, classes_of, unmasked
from fistool.model import Array
from fistool.neurons.tasks import TASKS, task_of
from fistool.training.result import parameter_count

_MOST_GRID_UNKNOWNS = 500
_HIDDEN_UNITS = 8
_WARM_UP_ROWS = 20


def _models(is_classes: bool, rows: int, inputs: int, seed: int) -> dict[str, tuple[Any, str]]:
    """Each model, and how it is set up."""
    anfis = AnfisClassifier if is_classes else AnfisRegressor
    if 2**inputs * (inputs + 1) <= min(max(rows, 12), _MOST_GRID_UNKNOWNS):
        hybrid = anfis(method="hybrid"), "grid of 2 bells an input"
    else:
        clusters = min(max(rows // (10 * (inputs + 1)), 2), 8)
        hybrid = (
            anfis(method="hybrid", clusters=clusters, random_state=seed),
            "fuzzy c-means (too many inputs for a grid)",
        )
    if is_classes:
        simpler = {
            "constant": (DummyClassifier(), "the commonest class"),
            "ADALINE": (AdalineClassifier(), ""),
            "MADALINE": (
                MadalineClassifier(_HIDDEN_UNITS, rule=2, random_state=seed),
                f"Rule II; {_HIDDEN_UNITS} hidden units",
            ),
        }
    else:
        simpler = {"constant": (DummyRegressor(), "the mean"), "ADALINE": (AdalineRegressor(), "")}
    return simpler | {"ANFIS hybrid": hybrid, "ANFIS default": (anfis(random_state=seed), "")}


def _parameters(model: Any) -> int:
    if hasattr(model, "fis_"):
        return parameter_count(model.fis_)
    if hasattr(model, "neurons_"):
        return sum(neuron.parameter_count for neuron in model.neurons_)
    return 1


def _cross_validated(
    model: Any, X: Array, y: np.ndarray, fold_of: np.ndarray, is_classes: bool, bar: tqdm
) -> list[Any]:
    """The error, its spread over the folds, the parameters, the seconds, and what else there is to say."""
    with contextlib.suppress(FistoolError):  # loading compiled code is no part of a fit's time
        clone(model).fit(X[:_WARM_UP_ROWS], np.resize(np.unique(y)[:2], len(X[:_WARM_UP_ROWS])))
    losses, fits, seconds = [], [], []
    for fold in range(fold_of.max() + 1):
        held, began = fold_of == fold, time.perf_counter()
        fits.append(clone(model).fit(X[~held], y[~held]))
        seconds.append(time.perf_counter() - began)
        answers = fits[-1].predict(X[held])
        losses.append(answers != y[held] if is_classes else np.square(answers - y[held]))
        bar.update()
    power = 1 if is_classes else 0.5
    error, spread = np.concatenate(losses).mean() ** power, np.std([each.mean() ** power for each in losses], ddof=1)
    typical = sorted(fits, key=_parameters)[len(fits) // 2]
    unsettled = sum(not getattr(fit, "converged_", True) for fit in fits)
    remark = f"did not converge in {counted(unsettled, 'fold')}" if unsettled else ""
    remark = counted(len(typical.fis_.rules), "rule") if hasattr(typical, "fis_") else remark
    return [error, spread, _parameters(typical), np.mean(seconds), remark]


def compare(
    X: Any, y: Any, *, task: str | None = None, folds: int = 5, seed: int = 0, progress: bool | None = None
) -> pd.DataFrame:
    """Cross-validate a constant, ADALINE, MADALINE (for classes), hybrid ANFIS and default ANFIS on the same folds.

    A row per model: "rmse" or "error_rate" on the held-out rows, its "std" over the folds, the median count of
    "parameters", the "seconds" of one fit, and a "note". A model that cannot be trained has only the note.

    task: "classification" or "regression". By default text, or a few whole numbers, are classes.
    """
    require_count("folds", folds, 2)
    require_count("seed", seed, 0)
    require_paired({"X": X, "y": y})
    with as_data_errors():
        X, y = check_X_y(unmasked(X), unmasked(y), dtype=float)
    task = task_of(y) if task is None else task
    require_choice("task", task, TASKS)
    if len(X) < max(folds, 6):
        raise DataError(f"{folds} folds need at least {max(folds, 6)} rows, found {len(X)}: give more rows")
    order, is_classes = np.random.default_rng(seed).permutation(len(X)), task == "classification"
    if is_classes:
        classes = classes_of(y)
        numbers = class_numbers(y, classes)
        y = np.array(classes.tolist())[numbers]
        order = order[np.argsort(numbers[order], kind="stable")]  # so that each fold is dealt its share of each class
    else:
        y = numeric(y, "y").astype(float)
    fold_of = np.argsort(order) % folds
    models, rows = _models(is_classes, len(X) - len(X) // folds, X.shape[1], seed), []
    hidden = None if progress is None else not progress
    with tqdm(total=len(models) * folds, unit="fit", leave=False, disable=hidden) as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", FistoolWarning)
        for name, (model, setup) in models.items():
            try:
                *figures, remark = _cross_validated(model, X, y, fold_of, is_classes, bar)
            except FistoolError as error:
                figures, remark = [np.nan] * 4, f"not trained: {error}"
            rows.append([name, *figures, "; ".join(filter(None, [setup, remark]))])
    columns = ["model", "error_rate" if is_classes else "rmse", "std", "parameters", "seconds", "note"]
    return pd.DataFrame(rows, columns=columns).astype({"parameters": "Int64"}).set_index("model")
