"""The models that `compare` can be asked for. To add one, add a row to CONTENDERS."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fistool
from fistool.data.categories import TASKS
from fistool.data.columns import distinct
from fistool.errors import DataError, FistoolError, counted, excerpt, listing, suggestion
from fistool.estimators.anfis import AnfisClassifier, AnfisRegressor
from fistool.estimators.rules import RuleClassifier, RuleRegressor
from fistool.learning.defaults import OPTIONS
from fistool.learning.readable.learner import DEFAULT_MAX_RULES
from fistool.model import FIS, System, Tree
from fistool.scoring.classes import classes_for, labels_in
from fistool.training.defaults import METHODS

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
        labels = labels_in(self.classes)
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
