"""`compare`: does a fuzzy model earn its parameters?"""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_X_y, has_fit_parameter
from tqdm import tqdm

import fistool
from fistool.data.categories import TASKS, Codes, Labels, coded_inputs, task_of
from fistool.data.columns import distinct
from fistool.data.frames import Frame, labels_of, numeric, require_paired, unmasked
from fistool.errors import (
    DataError,
    FistoolError,
    FistoolWarning,
    counted,
    excerpt,
    listing,
    require_choice,
    require_count,
    suggestion,
)
from fistool.estimators.anfis import AnfisClassifier, AnfisRegressor
from fistool.estimators.base import as_data_errors, class_numbers, classes_of
from fistool.estimators.rules import RuleClassifier, RuleRegressor
from fistool.learning import OPTIONS
from fistool.learning.cross_validation import Fold, Holdout, holdout
from fistool.learning.readable.learner import DEFAULT_MAX_RULES
from fistool.model import FIS, System, Tree
from fistool.scoring.score import main_scores
from fistool.scoring.targets import classes_for
from fistool.training import METHODS
from fistool.training.result import parameter_count
from fistool.training.sample import Sample
from fistool.workflow import rule_count

# The models that `compare` can be asked for. To add one, add a row to CONTENDERS.


#: A grid is the default start up to the first count of consequent parameters. Past the second, training takes minutes.
_USUAL_GRID_UNKNOWNS, _MOST_GRID_UNKNOWNS = 500, 2500
_HIDDEN_UNITS = 8


class Setting(NamedTuple):
    """What a model is built for."""

    is_classes: bool
    #: How many rows a fold trains on.
    rows: int
    inputs: int
    seed: int
    #: The targets of all the rows.
    y: np.ndarray


class Contender(NamedTuple):
    #: Its row's name in the table.
    label: str
    #: A scikit-learn estimator, and how it is set up, in words. Its `fit` is given `groups` and `ordered` if it
    #: takes them.
    build: Callable[[Setting], tuple[Any, str]]
    is_default: bool = False
    tasks: tuple[str, ...] = TASKS


class _AsGiven(BaseEstimator):
    """A system that learns nothing. `classes` are those of all the rows, if the target has any."""

    takes_categories = True

    def __init__(self, fis: System, classes: np.ndarray | None) -> None:
        self.fis, self.classes = fis, classes

    def fit(self, X: Any, y: Any) -> Self:
        if self.classes is None and len(self.fis.outputs) > 1:
            raise DataError(f"expected a system with one output, found {listing(self.fis.output_names)}")
        self.fis_ = self.fis
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = X if all(isinstance(label, str) for label in X.columns) else np.asarray(X)
        if self.classes is None:
            return fistool.predict(self.fis, X)
        labels = Labels.of(self.classes)
        classes = classes_for(self.fis, labels, None)
        label_at = dict(zip(classes.known(labels).positions.tolist(), self.classes.tolist(), strict=True))
        answered = classes.answered(np.asarray(fistool.evaluate(self.fis, X, no_rule="nan")))
        return np.array([label_at.get(at) for at in answered.tolist()], dtype=object)


def _constant(on: Setting) -> tuple[Any, str]:
    return (DummyClassifier(), "the commonest class") if on.is_classes else (DummyRegressor(), "the mean")


def _ridge(on: Setting) -> tuple[Any, str]:
    ridge = (RidgeClassifierCV if on.is_classes else RidgeCV)(np.logspace(-6, 4, 21))
    return make_pipeline(StandardScaler(), ridge), "on standardised inputs"


def _adaline(on: Setting) -> tuple[Any, str]:
    from fistool.estimators.neurons import AdalineClassifier, AdalineRegressor  # needs Numba

    return AdalineClassifier() if on.is_classes else AdalineRegressor(), ""


def _madaline(on: Setting) -> tuple[Any, str]:
    from fistool.estimators.neurons import MadalineClassifier  # needs Numba

    return MadalineClassifier(_HIDDEN_UNITS, rule=2, random_state=on.seed), f"Rule II; {_HIDDEN_UNITS} hidden units"


def _fit(on: Setting) -> tuple[Any, str]:
    return (AnfisClassifier if on.is_classes else AnfisRegressor)(random_state=on.seed), ""


def _rules(on: Setting) -> tuple[Any, str]:
    if on.is_classes:
        return RuleClassifier(max(DEFAULT_MAX_RULES, len(np.unique(on.y))), random_state=on.seed), ""
    return RuleRegressor(random_state=on.seed), ""


def _anfis(rules: str | None, method: str, on: Setting) -> tuple[Any, str]:
    """With no kind of `rules`, a grid where one is small enough."""
    make = partial(AnfisClassifier if on.is_classes else AnfisRegressor, method=method, random_state=on.seed)
    unknowns = 2**on.inputs * (on.inputs + 1)
    if rules == "subtractive":
        return make(generate=rules), "subtractive clustering with a radius of 0.5"
    if rules == "grid" and unknowns > _MOST_GRID_UNKNOWNS:
        raise FistoolError(f"a grid on {counted(on.inputs, 'input')} has {counted(2**on.inputs, 'rule')}")
    if rules == "grid" or (not rules and unknowns <= min(max(on.rows, 12), _USUAL_GRID_UNKNOWNS)):
        return make(generate="grid"), "grid of 2 bells an input"
    clusters = min(max(on.rows // (10 * (on.inputs + 1)), 2), 8)
    return make(clusters=clusters), "fuzzy c-means" + " (too many inputs for a grid)" * (not rules)


CONTENDERS = {
    "constant": Contender("constant", _constant, is_default=True),
    "ridge": Contender("ridge", _ridge),
    "adaline": Contender("ADALINE", _adaline, is_default=True),
    "madaline": Contender("MADALINE", _madaline, is_default=True, tasks=("classification",)),
    **{way: Contender(f"ANFIS {way}", partial(_anfis, None, way), is_default=way == "hybrid") for way in METHODS},
    **{
        f"{rules}-{way}": Contender(f"{rules} {way}", partial(_anfis, rules, way))
        for rules in OPTIONS
        for way in METHODS
    },
    "fit": Contender("ANFIS default", _fit, is_default=True),
    "rules": Contender("readable rules", _rules, is_default=True),
}


def _named(name: str, task: str) -> list[Contender]:
    key = name.strip().lower()
    if key in ("default", "all"):
        return [each for each in CONTENDERS.values() if task in each.tasks and (each.is_default or key == "all")]
    if (found := CONTENDERS.get(f"{key}-lm" if key in OPTIONS else key)) is None:
        simple = [*(each for each in CONTENDERS if "-" not in each), *OPTIONS]
        raise FistoolError(
            f"there is no model {excerpt(name)}{suggestion(key, [*CONTENDERS, *OPTIONS])}; expected one of"
            f" {listing(simple, 30)}, or rules and a method, such as 'fcm-hybrid'"
        )
    if task not in found.tasks:
        raise FistoolError(f"the model {excerpt(name)} is for {found.tasks[0]}, and this is {task}")
    return [found]


def _entered(model: Any, task: str) -> list[Contender]:
    if isinstance(model, PathLike) or (isinstance(model, str) and Path(model).suffix):
        model = fistool.read(model)
    if isinstance(model, str):
        return _named(model, task)
    if isinstance(model, FIS | Tree):

        def given(on: Setting) -> tuple[Any, str]:
            return _AsGiven(model, np.unique(on.y) if on.is_classes else None), "as given, not trained"

        return [Contender(model.name, given)]
    if isinstance(model, BaseEstimator):
        return [Contender(type(model).__name__, lambda _: (model, ""))]
    raise FistoolError(f"models: expected a name, a system or a scikit-learn estimator, found {excerpt(model)}")


def contenders(models: Any, task: str) -> list[Contender]:
    """What `compare`'s `models` stand for, each once and under a label of its own."""
    if isinstance(models, Mapping):
        pairs = ((label, _entered(model, task)) for label, model in models.items())
        found = [each._replace(label=str(label)) for label, own in pairs for each in own]
    else:
        models = models.split(",") if isinstance(models, str) else models if isinstance(models, Iterable) else [models]
        models = [models] if isinstance(models, BaseEstimator) else models
        found = list(dict.fromkeys(each for model in models for each in _entered(model, task)))
    if not found:
        raise FistoolError("models: expected at least one, found none")
    labels = distinct([each.label for each in found])
    return [each._replace(label=label) for each, label in zip(found, labels, strict=True)]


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
    names, dates = labels_of(X), Frame.of(X, "X").date_order()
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
    sample = Sample.new(frame, y if numbers is None else numbers, least=2, groups=groups)
    held = holdout(replace(sample, date_order=dates), ordered=ordered, seed=seed)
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
