"""`compare`: cross-validating fuzzy models beside simpler ones. To add a model, add a row to MODELS."""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import fistool
from fistool.data.categories import TASKS, Codes, Labels
from fistool.data.columns import distinct
from fistool.data.frames import Frame
from fistool.display import Progress, printable
from fistool.engine.evaluation import sample_rows
from fistool.errors import (
    DataError,
    FistoolError,
    FistoolWarning,
    counted,
    excerpt,
    listing,
    require_count,
    suggestion,
    warn,
)
from fistool.estimators.anfis import AnfisClassifier, AnfisRegressor
from fistool.estimators.base import class_numbers, classes_of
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

#: A grid is the default start up to the first count of consequent parameters. Past the second, training takes minutes.
_USUAL_GRID_UNKNOWNS, _MOST_GRID_UNKNOWNS = 500, 2500
_HIDDEN_UNITS = 8
#: Each model is first fitted to so many rows, so that imports and compiling are no part of its time.
_WARM_UP_ROWS = 8


class _Comparison(NamedTuple):
    """The rows and the folds, which are the same for every model."""

    #: The inputs with their categories, and with a column of 0s and 1s for each category but the first.
    mixed: pd.DataFrame
    one_hot: pd.DataFrame
    y: np.ndarray
    #: The classes of all the rows, or None for a target of numbers.
    classes: np.ndarray | None
    held: Holdout
    #: Those of all the repeats, and how their rows were held out, in words.
    folds: list[Fold]
    description: str
    seed: int

    @property
    def has_classes(self) -> bool:
        return self.classes is not None

    def inputs_for(self, model: Any) -> pd.DataFrame:
        return self.mixed if getattr(model, "takes_categories", False) else self.one_hot


class ModelEntry(NamedTuple):
    """A model that `compare` can be asked for."""

    #: Its row's name in the table.
    label: str
    #: Returns a scikit-learn estimator, and a note on how it is set up.
    build: Callable[[_Comparison], tuple[Any, str]]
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
        X = sample_rows(self.fis, X, takes_unseen=True).columns(slice(0, len(X))).T
        if self.classes is None:
            return fistool.predict(self.fis, X)
        labels = Labels.of(self.classes)
        classes = classes_for(self.fis, labels, None)
        label_at = dict(zip(classes.known(labels).positions.tolist(), self.classes.tolist(), strict=True))
        answered = classes.answered(np.asarray(fistool.evaluate(self.fis, X, no_rule="nan")))
        return np.array([label_at.get(at) for at in answered.tolist()], dtype=object)


def _constant(data: _Comparison) -> tuple[Any, str]:
    return (DummyClassifier(), "the commonest class") if data.has_classes else (DummyRegressor(), "the mean")


def _ridge(data: _Comparison) -> tuple[Any, str]:
    ridge = (RidgeClassifierCV if data.has_classes else RidgeCV)(np.logspace(-6, 4, 21))
    return make_pipeline(StandardScaler(), ridge), "on standardised inputs"


def _adaline(data: _Comparison) -> tuple[Any, str]:
    from fistool.estimators.neurons import AdalineClassifier, AdalineRegressor  # needs Numba

    return AdalineClassifier() if data.has_classes else AdalineRegressor(), ""


def _madaline(data: _Comparison) -> tuple[Any, str]:
    from fistool.estimators.neurons import MadalineClassifier  # needs Numba

    return MadalineClassifier(_HIDDEN_UNITS, rule=2, random_state=data.seed), f"Rule II; {_HIDDEN_UNITS} hidden units"


def _fit(data: _Comparison) -> tuple[Any, str]:
    return (AnfisClassifier if data.has_classes else AnfisRegressor)(random_state=data.seed), ""


def _rules(data: _Comparison) -> tuple[Any, str]:
    if data.classes is not None:
        return RuleClassifier(max(DEFAULT_MAX_RULES, len(data.classes)), random_state=data.seed), ""
    return RuleRegressor(random_state=data.seed), ""


def _anfis(rules: str | None, method: str, data: _Comparison) -> tuple[Any, str]:
    """ANFIS on this kind of `rules`. For None, that is a grid if one is small enough, and otherwise clusters."""
    rows, inputs = max(len(fold.kept) for fold in data.folds), data.one_hot.shape[1]
    make = partial(AnfisClassifier if data.has_classes else AnfisRegressor, method=method, random_state=data.seed)
    unknowns = 2**inputs * (inputs + 1)
    if rules == "subtractive":
        return make(generate=rules), "subtractive clustering with a radius of 0.5"
    if rules == "grid" and unknowns > _MOST_GRID_UNKNOWNS:
        raise FistoolError(f"a grid on {counted(inputs, 'input')} has {counted(2**inputs, 'rule')}")
    if rules == "grid" or (not rules and unknowns <= min(max(rows, 12), _USUAL_GRID_UNKNOWNS)):
        return make(generate="grid"), "grid of 2 bells an input"
    clusters = min(max(rows // (10 * (inputs + 1)), 2), 8)
    return make(clusters=clusters), "fuzzy c-means" if rules else "fuzzy c-means (too many inputs for a grid)"


MODELS = {
    "constant": ModelEntry("constant", _constant, is_default=True),
    "ridge": ModelEntry("ridge", _ridge, is_default=True),
    "adaline": ModelEntry("ADALINE", _adaline, is_default=True),
    "madaline": ModelEntry("MADALINE", _madaline, is_default=True, tasks=("classification",)),
    **{name: ModelEntry(f"ANFIS {name}", partial(_anfis, None, name), is_default=name == "hybrid") for name in METHODS},
    **{
        f"{rules}-{method}": ModelEntry(f"{rules} {method}", partial(_anfis, rules, method))
        for rules in OPTIONS
        for method in METHODS
    },
    "fit": ModelEntry("ANFIS default", _fit, is_default=True),
    "rules": ModelEntry("readable rules", _rules, is_default=True),
}


def _named(name: str, task: str) -> list[ModelEntry]:
    """The models that a name stands for."""
    key = name.strip().lower()
    if key in ("default", "all"):
        return [each for each in MODELS.values() if task in each.tasks and (each.is_default or key == "all")]
    if (found := MODELS.get(f"{key}-lm" if key in OPTIONS else key)) is None:
        simple = [*(each for each in MODELS if "-" not in each), *OPTIONS]
        raise FistoolError(
            f"there is no model {excerpt(name)}{suggestion(key, [*MODELS, *OPTIONS])}; expected one of"
            f" {listing(simple, 30)}, or rules and a method, such as 'fcm-hybrid'"
        )
    if task not in found.tasks:
        raise FistoolError(f"the model {excerpt(name)} is for {found.tasks[0]}, and this is {task}")
    return [found]


def _entries_for(model: Any, task: str) -> list[ModelEntry]:
    if isinstance(model, PathLike) or (isinstance(model, str) and Path(model).suffix):
        model = fistool.read(model)
    if isinstance(model, str):
        return _named(model, task)
    if isinstance(model, FIS | Tree):
        return [ModelEntry(model.name, lambda data: (_AsGiven(model, data.classes), "as given, not trained"))]
    if isinstance(model, BaseEstimator):
        return [ModelEntry(type(model).__name__, lambda _: (model, ""))]
    raise FistoolError(f"models: expected a name, a system or a scikit-learn estimator, found {excerpt(model)}")


def _entries(models: Any, task: str) -> list[ModelEntry]:
    """What `compare`'s `models` stand for, each once and under a label of its own."""
    if isinstance(models, Mapping):
        pairs = ((label, _entries_for(model, task)) for label, model in models.items())
        found = [each._replace(label=str(label)) for label, own in pairs for each in own]
    else:
        if isinstance(models, str):
            models = models.split(",")
        elif isinstance(models, BaseEstimator) or not isinstance(models, Iterable):
            models = [models]
        found = list(dict.fromkeys(each for model in models for each in _entries_for(model, task)))
    if not found:
        raise FistoolError("models: expected at least one, found none")
    labels = distinct([each.label for each in found])
    return [each._replace(label=label) for each, label in zip(found, labels, strict=True)]


def _with_categories(frame: pd.DataFrame, known: Mapping[int, Codes]) -> tuple[pd.DataFrame, pd.DataFrame]:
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


def _given_folds(splitter: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> list[Fold]:
    """The folds of a scikit-learn splitter, or of pairs of the rows to train on and those to test."""
    try:
        parts, rows = check_cv(splitter).split(X, y, groups), np.arange(len(y))
        folds = [Fold(rows[kept], rows[held]) for kept, held in parts]
    except (ValueError, TypeError, IndexError) as error:
        raise FistoolError(f"folds: {error}") from None
    if not folds or not all(len(part) for fold in folds for part in fold):
        raise FistoolError("folds: expected at least one, each with rows to train on and rows to test")
    return folds


def _warn_of_unseen(sample: Sample, folds: list[Fold]) -> None:
    for at, codes in sample.categories.items():
        unseen = np.concatenate(
            [np.setdiff1d(sample.inputs[at, held], sample.inputs[at, kept]) for kept, held in folds]
        )
        if names := [name for name, code in codes.items() if code in unseen]:
            warn(
                f"{excerpt(sample.input_names[at])}: some folds train on no row with {listing(names, 5)}, so the"
                " models cannot know its effect there"
            )


def _parameters(model: Any) -> int | None:
    model = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(model, "fis_"):
        return parameter_count(model.fis_)
    if hasattr(model, "neurons_"):
        return sum(neuron.parameter_count for neuron in model.neurons_)
    if hasattr(model, "coef_"):
        return np.size(model.coef_) + np.size(model.intercept_)
    return 1 if hasattr(model, "constant") else None


def _fitted(model: Any, data: _Comparison, rows: np.ndarray) -> Any:
    """A copy of the model, trained on these rows. If it holds out rows of its own, it is told how."""
    held = data.held
    rows = rows[np.argsort(held.units[rows], kind="stable")] if held.is_ordered else rows
    has_groups = held.is_grouped and np.ptp(held.units[rows]) > 0
    hints = {"groups": held.units[rows] if has_groups else None, "ordered": held.is_ordered}
    hints = {name: hint for name, hint in hints.items() if has_fit_parameter(model, name)}
    return clone(model).fit(data.inputs_for(model).iloc[rows], data.y[rows], **hints)


def _scores(data: _Comparison, rows: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    """The scores of these answers. The one that ranks the models comes first."""
    if data.has_classes:
        return {"error_rate": float(np.mean(answers != data.y[rows]))}
    return main_scores(data.y[rows], answers)


def _cross_validated(model: Any, data: _Comparison, bar: Progress) -> dict[str, Any]:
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
        bar.done += 1
    typical = sorted(fits, key=lambda fit: _parameters(fit) or 0)[len(fits) // 2]
    unconverged = sum(not getattr(fit, "converged_", True) for fit in fits)
    remark = f"did not converge in {counted(unconverged, 'fold')}" if unconverged else ""
    if hasattr(typical, "fis_"):
        remark = counted(rule_count(typical.fis_), "rule")
    return _scores(data, np.concatenate([fold.held for fold in data.folds]), np.concatenate(answers)) | {
        "std": np.std(errors, ddof=1) if len(errors) > 1 else np.nan,
        "fold_scores": errors,
        "parameters": _parameters(typical),
        "seconds": np.mean(seconds),
        "note": remark,
    }


def _prepared(
    X: Any, y: Any, task: str | None, folds: Any, repeats: int, groups: Any, ordered: bool | None, seed: int
) -> _Comparison:
    sample = Sample.new(X, y, categorical=True, task=task, groups=groups)
    if len(sample.targets) > 1:
        raise DataError(f"y: expected one target, found {listing(sample.output_names)}")
    is_count = isinstance(folds, Number | str | None)
    if is_count and len(sample) < (fewest := max(require_count("folds", folds, 2), 6)):
        raise DataError(f"{folds} folds need at least {fewest} rows, found {len(sample)}: give more rows")
    targets, classes, positions = sample.targets[0], None, None
    if sample.classes:  # the models get the user's own labels, and not their codes
        labels = np.asarray(Frame.of(y, "y").columns()[0])
        classes = np.array(classes_of(labels).tolist())
        positions = class_numbers(labels, classes)
        targets = classes[positions]
    names = Frame.of(X, "X").names
    frame = pd.DataFrame(sample.inputs.T, columns=names if names and len(set(names)) == len(names) else None)
    held = holdout(sample, ordered=ordered, seed=seed)
    inputs = _with_categories(frame, sample.categories)
    if repeats > 1 and (held.is_ordered or not is_count):
        cause = "rows in time order give the same folds each time" if is_count else "a splitter has its own repeats"
        raise FistoolError(cause, advice="leave out {repeats}")
    if is_count:
        draws = [holdout(sample, ordered=ordered, seed=seed + repeat) for repeat in range(repeats)]
        parts = [fold for at, each in enumerate(draws) for fold in _folds(each, positions, folds, seed + at)]
        description = held.description + (f", {repeats} times over" if repeats > 1 else "")
    else:
        parts = _given_folds(folds, frame, targets, None if groups is None else np.ravel(groups))
        description = f"by {folds}" if hasattr(folds, "split") else "as given"
    _warn_of_unseen(sample, parts)
    return _Comparison(*inputs, targets, classes, held, parts, description, seed)


def compare(
    X: Any,
    y: Any,
    *,
    models: Any = "default",
    task: str | None = None,
    folds: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    ordered: bool | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Cross-validate several models on the same folds. `fistool.write_table` writes the result for a paper.

    A row per model: "rmse" (with "mae" and "r2") or "error_rate" on the held-out rows, its "std" over the folds, the
    median count of "parameters", the "seconds" of one fit, and a "note". A model that cannot be trained has only the
    note. The table's `attrs` say how many "folds" there were, and how the rows were "held_out", and give each model's
    "fold_scores".

    models: a list of names, systems (scored as they are) and scikit-learn estimators, or a dict of them by label.
        The names are "constant", "ridge", "adaline", "madaline", "fit" and "rules"; a method of `train`; "grid",
        "subtractive" or "fcm", alone or with a method, as in "fcm-hybrid"; "all"; and "default", for a constant,
        ridge, the neurons, "hybrid", "fit" and "rules".
    task: "classification" or "regression". By default text, or a few whole numbers, are classes.
    folds: how many; or a scikit-learn splitter, or pairs of the rows to train on and those to test.
    repeats: how many times that many folds are drawn.
    groups, ordered: as for `fistool.fit`. A splitter gets the groups too.
    """
    require_count("repeats", repeats)
    require_count("seed", seed, 0)
    data = _prepared(X, y, task, folds, repeats, groups, ordered, seed)
    entries = _entries(models, "classification" if data.has_classes else "regression")
    rows: dict[str, dict[str, Any]] = {}
    bar = Progress(progress, "fit", len(entries) * len(data.folds))
    with bar, warnings.catch_warnings(action="ignore", category=FistoolWarning):
        for entry in entries:
            setup, bar.done, bar.note = "", len(rows) * len(data.folds), printable(str(entry.label))
            try:
                model, setup = entry.build(data)
                row = _cross_validated(model, data, bar)
            except FistoolError as error:
                row = {"note": f"not trained: {error}"}
            rows[entry.label] = row | {"note": "; ".join(filter(None, [setup, row["note"]]))}
    scores = ["error_rate", "std"] if data.has_classes else ["rmse", "std", "mae", "r2"]
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="model"), [*scores, "parameters", "seconds", "note"])
    table = table.astype({"parameters": "Int64"})
    by_fold = {label: row.get("fold_scores", []) for label, row in rows.items()}
    table.attrs = {"folds": len(data.folds), "held_out": data.description, "fold_scores": by_fold}
    return table
