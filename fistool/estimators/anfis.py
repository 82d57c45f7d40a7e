"""ANFIS as estimators."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import fistool
from fistool.data.categories import coded_inputs
from fistool.data.columns import frame_positions, input_names, output_names
from fistool.data.frames import from_arrow, require_paired
from fistool.errors import DataError, FistoolError, counted, excerpt, listing, require_choice, require_count
from fistool.estimators.base import (
    SystemEstimator,
    checked_rows,
    class_numbers,
    classes_of,
    feature_names,
    rule_count,
    seed_of,
    sharpness,
    training_data,
)
from fistool.learning.cross_validation import date_order
from fistool.learning.generation import generate_as_implied
from fistool.model import Array, System
from fistool.model.categories import MISSING, number_in
from fistool.model.trees import require_system_or_tree
from fistool.training import MATLAB_METHODS, METHODS
from fistool.training.train import method_for

# What the two ANFIS estimators share: their settings, and where they get their rules.


_STRUCTURE = ("generate", "terms", "shape", "radius", "clusters", "consequent")
_TUNING = ("epochs", "step_size", "freeze")


class AnfisEstimator(SystemEstimator):
    def __init__(
        self,
        fis: System | str | PathLike[str] | None = None,
        *,
        max_rules: int | None = None,
        generate: str | None = None,
        terms: int | Sequence[int] | None = None,
        shape: str | Sequence[str] | None = None,
        radius: float | Sequence[float] | None = None,
        clusters: int | None = None,
        consequent: str | None = None,
        method: str | None = None,
        epochs: int | None = None,
        step_size: float | None = None,
        freeze: str | Sequence[str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.fis, self.max_rules, self.generate, self.terms, self.shape = fis, max_rules, generate, terms, shape
        self.radius, self.clusters, self.consequent = radius, clusters, consequent
        self.method, self.epochs, self.step_size, self.freeze = method, epochs, step_size, freeze
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        """`_layout` tells these pickles from those of 0.1.0."""
        return super().__getstate__() | {"_layout": 2}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from 0.1.0 spells out the defaults that are now None."""
        if state.pop("_layout", 1) == 1:
            state |= {name: None for name, old in (("max_rules", 16), ("method", "lm")) if state.get(name) == old}
        super().__setstate__(state)

    @property
    def _generates(self) -> bool:
        """Whether the settings ask `generate` for the rules."""
        return self.fis is None and (bool(self._given(_STRUCTURE)) or self.method not in (None, "lm"))

    @property
    def takes_categories(self) -> bool:  # type: ignore[override]
        return not self._generates

    def _given(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _begin(self, X: Any, y: Any, groups: Any, **checks: Any) -> tuple[System | None, Array, np.ndarray]:
        """The starting system, if one is given, and the checked data."""
        if self.method is not None:
            require_choice("method", self.method, METHODS)
        if self.max_rules is not None:
            require_count("max_rules", self.max_rules)
        if self.step_size is not None and self.method not in MATLAB_METHODS:
            raise FistoolError('step_size is for method="hybrid" or "backprop"; the others choose their own steps')
        require_paired({"X": X, "groups": groups})
        start = fistool.read(self.fis) if isinstance(self.fis, str | PathLike) else self.fis
        rows, y = self._training_data(X, y, **checks)
        #: The columns of X that are the system's inputs, in its order.
        self._order: Any = slice(None)
        if start is not None:
            require_system_or_tree(start)
            method_for(start, self.method)
            if structure := self._given(_STRUCTURE):
                raise FistoolError(f"fis gives the rules, so {next(iter(structure))} has nothing to build")
            if names := feature_names(self):
                self._order = frame_positions(input_names(start), names)
        return start, rows, y

    def _structure(self, inputs: int) -> dict[str, Any]:
        """The options for `generate`. Where they leave the number of rules open, `max_rules` bounds it."""
        structure, most = self._given(_STRUCTURE), self.max_rules
        if most is not None and structure.get("generate") == "fcm" and most > 1:
            return {"clusters": most} | structure
        if most is not None and most < 2**inputs and structure.keys() <= {"consequent"}:
            return structure | ({"clusters": most} if most > 1 else {"terms": 1})
        return structure

    def _numbers_for_generate(self, X: Any) -> Array:
        for at, codes in coded_inputs(X)[1].items() if self._has_categories else ():
            if words := [label for label in codes if number_in(label) is None and label != MISSING]:
                column = excerpt(names[at]) if (names := feature_names(self)) else f"column {at} (counting from 0)"
                raise DataError(
                    f"{column} holds text, such as {excerpt(words[0])}, but a grid or clusters need numbers",
                    advice="leave out the settings that ask for them, or encode the column with pandas.get_dummies",
                )
        return checked_rows(self, X)

    def _learn(
        self, start: System | None, X: Any, rows: Array, targets: Array, names: Any, validation: Any, **holding: Any
    ) -> None:
        """X is as the user gave it, and `rows` is its checked form."""
        seed, tuning, result = seed_of(self.random_state), self._given(_TUNING), None
        new = {"input_names": feature_names(self), "output_names": names, "seed": seed}
        if self._generates:
            start = generate_as_implied(self._numbers_for_generate(X), targets, self._structure(rows.shape[1]), **new)
        elif start is None:
            given = X if self._has_categories or date_order(X) else rows
            if validation is not None and not self._has_categories:
                holding["validation"] = checked_rows(self, validation[0]), validation[1]
            options = {"validation": validation} | self._given(["max_rules"]) | holding | new
            result = fistool.fit(given, targets, progress=False, **options)
            start = result.fis
        assert start is not None
        if self.max_rules is not None and (rules := rule_count(start)) > self.max_rules:
            raise FistoolError(
                f"max_rules is {self.max_rules}, but the other settings give {counted(rules, 'rule')}:"
                " raise it, leave it out, or ask for fewer rules"
            )
        if result is None or (tuning and result.stop_reason != "interrupted"):
            if validation is not None:
                tuning["validation"] = self._inputs(start, validation[0], self._order), validation[1]
            inputs = self._inputs(start, X, self._order)
            result = fistool.train(start, inputs, targets, method=self.method, seed=seed, progress=False, **tuning)
        self._keep(result)

    def _held_out(self, validation: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        """The validation rows as they came, and their checked targets."""
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise DataError(f"validation: expected a pair (X, y), found {excerpt(validation)}")
        X, y = validation
        numbers = coded_inputs(X)[0] if self._has_categories else X
        return X, training_data(self, numbers, y, reset=False, **checks)[1]

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        # New rows often pass the training rows' range a little, and a trained system is made to answer there.
        return fistool.evaluate(self.fis_, self._inputs(self.fis_, X, self._order), out_of_range="ignore")


class AnfisRegressor(RegressorMixin, AnfisEstimator):
    """A Sugeno system for one target or several. After `fit`, it is `fis_`, and `result_` tells how training went.

    By default `fistool.fit` chooses the rules, and takes columns of text, Booleans or categories as they are.

    max_rules: no system has more. Where the other settings leave the rules to a grid that is larger, they come
        from fuzzy c-means; where they ask for more, `fit` refuses.
    fis: a system or a tree to start from, or its file. A DataFrame's columns are matched to its variables by name.
    generate, terms, shape, radius, clusters, consequent: build the rules with `fistool.generate` instead.
    method, epochs, step_size, freeze: as for `fistool.train`. Any method but "lm" starts from a grid by default.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        validation: tuple[Any, Any] | None = None,
        *,
        groups: Any = None,
        ordered: bool | None = None,
    ) -> Self:
        """validation: (X, y) that choose the epoch or the rule base.

        groups, ordered: how `fistool.fit` holds rows out. No rows are held out where other settings give the rules.
        """
        checks, y = {"multi_output": True, "y_numeric": True}, from_arrow(y)
        start, rows, targets = self._begin(X, y, groups, **checks)
        labels = list(getattr(y, "columns", [getattr(y, "name", None)]))
        names = labels if all(isinstance(label, str) for label in labels) else None
        order: Any = slice(None)
        if start is not None and names and len(names) > 1:
            order = frame_positions(output_names(start), names)
            if len(order) < len(names):
                raise DataError(f"y: expected only the columns {listing(start.output_names)}, found {listing(names)}")
        # Answers come in the shape and the order of y.
        self._answers = 0 if targets.ndim == 1 else order if isinstance(order, slice) else np.argsort(order)
        if validation is not None:
            held_rows, checking = self._held_out(validation, **checks)
            if names and len(names) > 1 and hasattr(held := from_arrow(validation[1]), "columns"):
                checking = checking[:, frame_positions(labels, list(held.columns))]
            validation = held_rows, checking.reshape(len(checking), -1)[:, order]
        targets = targets.reshape(len(rows), -1)[:, order]
        self._learn(start, X, rows, targets, names, validation, groups=groups, ordered=ordered)
        return self

    def predict(self, X: Any) -> Array:
        return self._outputs(X)[:, self._answers]


class AnfisClassifier(ClassifierMixin, AnfisEstimator):
    """A Sugeno system for any class labels, with the settings of `AnfisRegressor`.

    For two classes `fis_` has one output, near 0 for the first class and 1 for the second. For more, it has an output
    for each class, and the largest wins. A starting system with one output keeps MATLAB's habit: it answers with the
    label itself (or the class's position, for text), and the nearest wins.
    """

    def fit(
        self,
        X: Any,
        y: Any,
        validation: tuple[Any, Any] | None = None,
        *,
        groups: Any = None,
        ordered: bool | None = None,
    ) -> Self:
        """validation: (X, y) that choose the epoch or the rule base.

        groups, ordered: how `fistool.fit` holds rows out. No rows are held out where other settings give the rules.
        """
        start, rows, y = self._begin(X, y, groups)
        self.classes_ = classes_of(y)
        numbers, self._ideals = class_numbers(y, self.classes_), self._ideal_outputs(start)
        if validation is not None:
            held_rows, labels = self._held_out(validation)
            validation = held_rows, self._ideals[class_numbers(labels, self.classes_)]
        names = [f"is_{label}" for label in self.classes_[-self._ideals.shape[1] :]]
        self._learn(start, X, rows, self._ideals[numbers], names, validation, groups=groups, ordered=ordered)
        self._sharpness = sharpness(self._closeness(X), numbers)
        return self

    def _ideal_outputs(self, start: System | None) -> Array:
        """What the system should answer for each class, as (classes, outputs)."""
        count = len(self.classes_)
        outputs = len(start.outputs) if start else 1 if count == 2 else count
        if outputs == count:
            return np.eye(count)
        if outputs > 1:
            raise DataError(f"expected a system with 1 output or one for each of {count} classes, found {outputs}")
        is_numbered = start is not None and not isinstance(self.classes_[0], str)
        return (self.classes_ if is_numbered else np.arange(count)).astype(float)[:, None]

    def _closeness(self, X: Any) -> Array:
        """(rows, classes): minus half the squared distance to each class's ideal, but for a term common to them."""
        outputs, centre, unit = self._outputs(X), self._ideals.mean(axis=0), np.ptp(self._ideals)
        outputs, ideals = (outputs - centre) / unit, (self._ideals - centre) / unit
        return outputs @ ideals.T - np.square(ideals).sum(axis=1) / 2

    def _scores(self, X: Any) -> Array:
        return self._closeness(X) * self._sharpness

    def decision_function(self, X: Any) -> Array:
        """Log-odds: (rows,) for two classes, else (rows, classes)."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """A softmax of the outputs, as sharp as suits the training rows."""
        return softmax(self._scores(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]
