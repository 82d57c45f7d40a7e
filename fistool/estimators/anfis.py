"""ANFIS as estimators."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from fistool.data.columns import frame_positions, output_names
from fistool.data.frames import from_arrow
from fistool.errors import DataError, listing
from fistool.estimators.anfis_base import AnfisEstimator
from fistool.estimators.calibration import sharpness
from fistool.estimators.validation import (
    class_numbers,
    classes_of,
)
from fistool.model import Array, System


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
