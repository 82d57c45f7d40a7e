"""ANFIS as estimators."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import fistool
from fistool.data.categories import coded_inputs
from fistool.data.columns import frame_positions, input_names, output_names
from fistool.data.frames import Frame, labels_of, require_paired
from fistool.errors import DataError, excerpt, listing
from fistool.estimators.base import (
    SoftmaxClassifier,
    SystemEstimator,
    checked_rows,
    class_numbers,
    classes_of,
    feature_names,
    seed_of,
    training_data,
    weights_of,
)
from fistool.model import Array, System
from fistool.model.categories import MISSING, number_in
from fistool.workflow import SETTINGS, Subset, Workflow, builds_rules

#: Takes y as it was given and as it was checked, and returns the (rows, outputs) that the system should answer.
TargetEncoder = Callable[[Any, np.ndarray], Array]


class AnfisEstimator(SystemEstimator):
    """What the two ANFIS estimators share: their settings, and a `fit` that hands them to a `Workflow`."""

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

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name in SETTINGS and value is not None}

    @property
    def takes_categories(self) -> bool:  # type: ignore[override]
        return self.fis is not None or not builds_rules(self._settings())

    def fit(
        self,
        X: Any,
        y: Any,
        validation: tuple[Any, Any] | None = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        ordered: bool | None = None,
    ) -> Self:
        """Make the system, or train the given one.

        validation: (X, y) that choose the epoch or the rule base.
        sample_weight: how much each row counts.
        groups, ordered: how `fistool.fit` holds rows out. No rows are held out where other settings give the rules.
        """
        start = fistool.read(self.fis) if isinstance(self.fis, str | PathLike) else self.fis
        workflow = Workflow(self._settings(), start)
        require_paired({"X": X, "groups": groups})
        checks = {"multi_output": True, "y_numeric": True} if isinstance(self, RegressorMixin) else {}
        _, targets = self._training_data(X, y, **checks)
        #: The columns of X that are the system's inputs, in its order.
        self._order: Any = slice(None)
        if start is not None and (columns := feature_names(self)):
            self._order = frame_positions(input_names(start), columns)
        names, encode = self._fit_encoder(y, targets, start)
        rows, weights = self._inputs_for(workflow, X), weights_of(sample_weight, X, len(targets))
        training = Subset(rows, encode(y, targets), feature_names(self), names, groups, ordered, weights=weights)
        checking = None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise DataError(f"validation: expected a pair (X, y), found {excerpt(validation)}")
            other_X, other_y = validation
            numbers = coded_inputs(other_X)[0] if self._has_categories else other_X
            _, expected = training_data(self, numbers, other_y, reset=False, **checks)
            checking = Subset(self._inputs_for(workflow, other_X), encode(other_y, expected))
        self._keep(workflow.run(training, checking, seed_of(self.random_state), progress=False))
        if isinstance(self, SoftmaxClassifier):
            self._calibrate(X, targets, weights)
        return self

    def _fit_encoder(self, y: Any, targets: np.ndarray, start: System | None) -> tuple[list[str] | None, TargetEncoder]:
        """Settle how the system's outputs stand for y. Returns the names for new outputs, and the encoder."""
        raise NotImplementedError

    def _inputs_for(self, workflow: Workflow, X: Any) -> Any:
        """X in the form that the workflow's first function takes."""
        if workflow.start is not None:
            return self._inputs(workflow.start, X, self._order)
        if "fit" in workflow.functions and (self._has_categories or Frame.of(X, "X").date_order()):
            return X
        if self._has_categories:
            self._refuse_text(X)
        return checked_rows(self, X)

    def _refuse_text(self, X: Any) -> None:
        """A grid or clusters can take Booleans and categories that are numbers, but no words."""
        for at, codes in coded_inputs(X)[1].items():
            if words := [label for label in codes if number_in(label) is None and label != MISSING]:
                column = excerpt(names[at]) if (names := feature_names(self)) else f"column {at} (counting from 0)"
                raise DataError(
                    f"{column} holds text, such as {excerpt(words[0])}, but a grid or clusters need numbers",
                    advice="leave out the settings that ask for them, or encode the column with pandas.get_dummies",
                )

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

    def _fit_encoder(self, y: Any, targets: np.ndarray, start: System | None) -> tuple[list[str] | None, TargetEncoder]:
        names = Frame.of(y, "y").names or []
        order = list(range(targets.size // len(targets)))
        if start is not None and len(names) > 1:  # several targets meet the outputs by name
            order = frame_positions(output_names(start), names)
            if len(order) < len(names):
                raise DataError(f"y: expected only the columns {listing(start.output_names)}, found {listing(names)}")
        #: The outputs that `predict` returns, so that its answers have the shape and the order of y.
        self._answers = 0 if targets.ndim == 1 else np.argsort(order)

        def encode(given: Any, checked: np.ndarray) -> Array:
            if len(names) > 1 and (labels := labels_of(given)):
                checked = checked[:, frame_positions(names, labels)]
            checked = checked.reshape(len(checked), -1)
            return checked[:, order] if len(names) > 1 else checked

        return names or None, encode

    def predict(self, X: Any) -> Array:
        return self._outputs(X)[:, self._answers]


class AnfisClassifier(SoftmaxClassifier, AnfisEstimator):
    """A Sugeno system for any class labels, with the settings of `AnfisRegressor`.

    For two classes `fis_` has one output, near 0 for the first class and 1 for the second. For more, it has an output
    for each class, and the largest wins. A starting system with one output keeps MATLAB's habit: it answers with the
    label itself (or the class's position, for text), and the nearest wins.
    """

    def _fit_encoder(self, y: Any, targets: np.ndarray, start: System | None) -> tuple[list[str] | None, TargetEncoder]:
        self.classes_ = classes_of(targets)
        self._ideals = self._ideal_outputs(start)
        names = [f"is_{label}" for label in self.classes_[-self._ideals.shape[1] :]]
        return names, lambda _, labels: self._ideals[class_numbers(labels, self.classes_)]

    def _ideal_outputs(self, start: System | None) -> Array:
        """What the system should answer for each class, as (classes, outputs)."""
        count = len(self.classes_)
        if start is None:
            return np.eye(count)[:, 1:] if count == 2 else np.eye(count)
        outputs = len(start.outputs)
        if outputs == count:
            return np.eye(count)
        if outputs > 1:
            raise DataError(f"expected a system with 1 output or one for each of {count} classes, found {outputs}")
        numbers = np.arange(count) if isinstance(self.classes_[0], str) else self.classes_
        return numbers.astype(float)[:, None]

    def _class_scores(self, X: Any) -> Array:
        """Minus half the squared distance to each class's ideal outputs, less a term that all classes share."""
        outputs, centre, unit = self._outputs(X), self._ideals.mean(axis=0), np.ptp(self._ideals)
        outputs, ideals = (outputs - centre) / unit, (self._ideals - centre) / unit
        return outputs @ ideals.T - np.square(ideals).sum(axis=1) / 2

    def decision_function(self, X: Any) -> Array:
        """Log-odds: (rows,) for two classes, else (rows, classes)."""
        scores = self._class_scores(X) * self._sharpness
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores
