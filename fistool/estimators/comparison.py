"""`compare`: does a fuzzy model earn its parameters?"""

import contextlib
import time
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_X_y, has_fit_parameter
from tqdm import tqdm

from fistool.data.categories import TASKS, Codes, coded_inputs, task_of
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.errors import DataError, FistoolError, FistoolWarning, counted, require_choice, require_count
from fistool.estimators.contenders import Setting, contenders
from fistool.estimators.system_base import rule_count
from fistool.estimators.validation import as_data_errors, class_numbers, classes_of, unmasked
from fistool.learning.holdout import Fold, Holdout, date_order, holdout
from fistool.scoring.measures import main_scores
from fistool.training.result import parameter_count
from fistool.training.user_data import new_sample

#: Each model is first fitted to so many rows, so that imports and compiling are no part of its time.
_WARM_UP_ROWS = 8


class _Data(NamedTuple):
    """The rows and the folds, which are the same for every model."""

    #: The inputs, with categories as they are.
    mixed: pd.DataFrame
    #: The inputs, with a column of 0s and 1s for each category but the first.
    X: pd.DataFrame
    y: np.ndarray
    is_classes: bool
    held: Holdout
    folds: list[Fold]

    def inputs_for(self, model: Any) -> pd.DataFrame:
        return self.mixed if getattr(model, "takes_categories", False) else self.X


def _with_categories(frame: pd.DataFrame, known: dict[int, Codes]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs in their two forms. Every fold's rows declare every category, so that none is new to a model."""
    mixed = frame.copy(deep=False)
    for at, codes in known.items():
        positions = np.searchsorted(list(codes.values()), frame.iloc[:, at])
        mixed.isetitem(at, pd.Categorical.from_codes(positions, list(codes)))
    return mixed, pd.get_dummies(mixed.rename(columns=str), drop_first=True, dtype=float) if known else frame


def _folds(held: Holdout, classes: np.ndarray | None, count: int, seed: int) -> list[Fold]:
    """Where the rows' order allows it, each fold gets its share of each class."""
    units = held.units.max() + 1
    if classes is None or held.is_ordered or units <= count or np.bincount(classes).max() < count:
        return held.folds(count)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that some class has fewer rows than folds
        if units == len(classes):
            parts = StratifiedKFold(count, shuffle=True, random_state=seed % 2**32).split(classes, classes)
        else:
            parts = StratifiedGroupKFold(count).split(classes, classes, held.units)
        return [Fold(*part) for part in parts if len(part[1])]


def _parameters(model: Any) -> int | None:
    model = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(model, "fis_"):
        return sum(map(parameter_count, model.fis_.systems))
    if hasattr(model, "neurons_"):
        return sum(neuron.parameter_count for neuron in model.neurons_)
    if hasattr(model, "coef_"):
        return np.size(model.coef_) + np.size(model.intercept_)
    return 1 if hasattr(model, "constant") else None


def _fitted(model: Any, data: _Data, rows: np.ndarray) -> Any:
    held = data.held
    rows = rows[np.argsort(held.units[rows], kind="stable")] if held.is_ordered else rows
    has_groups = held.is_grouped and np.ptp(held.units[rows]) > 0
    hints = {"groups": held.units[rows] if has_groups else None, "ordered": held.is_ordered}
    hints = {name: hint for name, hint in hints.items() if has_fit_parameter(model, name)}
    return clone(model).fit(data.inputs_for(model).iloc[rows], data.y[rows], **hints)


def _scores(data: _Data, rows: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    """The scores of these answers. The one that ranks the models comes first."""
    if data.is_classes:
        return {"error_rate": float(np.mean(answers != data.y[rows]))}
    return main_scores(data.y[rows], answers)


def _cross_validated(model: Any, data: _Data, bar: tqdm) -> dict[str, Any]:
    """A model's row in the table."""
    with contextlib.suppress(ValueError):  # the rows may be too few for it
        first = data.inputs_for(model)[:_WARM_UP_ROWS]
        clone(model).fit(first, np.resize(np.unique(data.y)[:2], len(first)))
    answers, fits, seconds, errors = [], [], [], []
    for kept, held in data.folds:
        began = time.perf_counter()
        fits.append(_fitted(model, data, kept))
        seconds.append(time.perf_counter() - began)
        answers.append(np.ravel(fits[-1].predict(data.inputs_for(model).iloc[held])))
        errors.append(next(iter(_scores(data, held, answers[-1]).values())))
        bar.update()
    typical = sorted(fits, key=lambda fit: _parameters(fit) or 0)[len(fits) // 2]
    unsettled = sum(not getattr(fit, "converged_", True) for fit in fits)
    remark = f"did not converge in {counted(unsettled, 'fold')}" if unsettled else ""
    if hasattr(typical, "fis_"):
        remark = counted(rule_count(typical.fis_), "rule")
    return _scores(data, np.concatenate([fold.held for fold in data.folds]), np.concatenate(answers)) | {
        "std": np.std(errors, ddof=1) if len(errors) > 1 else np.nan,
        "parameters": _parameters(typical),
        "seconds": np.mean(seconds),
        "note": remark,
    }


def _checked(X: Any, y: Any, task: str | None, folds: int, groups: Any, ordered: bool | None, seed: int) -> _Data:
    require_paired({"X": X, "y": y, "groups": groups})
    names, dates = list(getattr(from_arrow(X), "columns", ())), date_order(X)
    X, known = coded_inputs(X)
    with as_data_errors():
        X, y = check_X_y(unmasked(X), unmasked(y), dtype=float)
    task = task_of(y) if task is None else task
    require_choice("task", task, TASKS)
    if len(X) < max(folds, 6):
        raise DataError(f"{folds} folds need at least {max(folds, 6)} rows, found {len(X)}: give more rows")
    numbers = None
    if task == "classification":
        classes = classes_of(y)
        numbers = class_numbers(y, classes)
        y = np.array(classes.tolist())[numbers]
    else:
        y = numeric(y, "y").astype(float)
    is_named = names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    frame = pd.DataFrame(X, columns=names if is_named else None)
    sample = new_sample(frame, y if numbers is None else numbers, None, None, least=2)
    held = holdout(sample, groups, ordered, seed, dates)
    return _Data(*_with_categories(frame, known), y, numbers is not None, held, _folds(held, numbers, folds, seed))


def compare(
    X: Any,
    y: Any,
    *,
    models: Any = "default",
    task: str | None = None,
    folds: int = 5,
    groups: Any = None,
    ordered: bool | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Cross-validate several models on the same folds. `fistool.write_table` writes the result for a paper.

    A row per model: "rmse" (with "mae" and "r2") or "error_rate" on the held-out rows, its "std" over the folds, the
    median count of "parameters", the "seconds" of one fit, and a "note". A model that cannot be trained has only the
    note. The table's `attrs` say how many "folds" there were, and how the rows were "held_out".

    models: a list of names, systems (scored as they are) and scikit-learn estimators, or a dict of them by label.
        The names are "constant", "ridge", "adaline", "madaline", "fit" and "rules"; a method of `train`; "grid",
        "subtractive" or "fcm", alone or with a method, as in "fcm-hybrid"; "all"; and "default", for a constant, the
        neurons, "hybrid", "fit" and "rules".
    task: "classification" or "regression". By default text, or a few whole numbers, are classes.
    groups, ordered: as for `fistool.fit`.
    """
    require_count("folds", folds, 2)
    require_count("seed", seed, 0)
    data = _checked(X, y, task, folds, groups, ordered, seed)
    entries = contenders(models, "classification" if data.is_classes else "regression")
    kept = max(len(fold.kept) for fold in data.folds)
    setting, rows = Setting(data.is_classes, kept, data.X.shape[1], seed, data.y), {}
    hidden = None if progress is None else not progress
    bar = tqdm(total=len(entries) * len(data.folds), unit="fit", leave=False, disable=hidden)
    with bar, warnings.catch_warnings(action="ignore", category=FistoolWarning):
        for contender in entries:
            setup = ""
            try:
                model, setup = contender.build(setting)
                row = _cross_validated(model, data, bar)
            except FistoolError as error:
                row = {"note": f"not trained: {error}"}
            rows[contender.label] = row | {"note": "; ".join(filter(None, [setup, row["note"]]))}
    scores = ["error_rate", "std"] if data.is_classes else ["rmse", "std", "mae", "r2"]
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="model"), [*scores, "parameters", "seconds", "note"])
    table = table.astype({"parameters": "Int64"})
    table.attrs = {"folds": len(data.folds), "held_out": data.held.description}
    return table
