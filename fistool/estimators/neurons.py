"""ADALINE and MADALINE as estimators."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fistool.data.columns import distinct
from fistool.errors import DataError, FistoolWarning, excerpt, listing
from fistool.estimators.base import (
    checked_rows,
    class_numbers,
    classes_of,
    feature_names,
    seed_of,
    training_data,
    weights_of,
)
from fistool.model import FIS, Array
from fistool.neurons import Adaline, Madaline, Report


class NotConvergedWarning(FistoolWarning, ConvergenceWarning):
    """A neuron was still learning when its epochs ran out."""


class NeuronEstimator(BaseEstimator, ABC):
    """What the estimators of ADALINE and MADALINE share. They have a neuron for the target, or one for each class."""

    rate: float | None
    trace: bool
    neurons_: list[Any]
    reports_: list[Report]
    _advice: str

    @abstractmethod
    def _new_neuron(self, inputs: int | Sequence[str]) -> Adaline | Madaline: ...

    @abstractmethod
    def _train(self, neuron: Any, X: Array, t: Array, once: bool, **options: Any) -> Report: ...

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "neurons_")

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _data(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Array, np.ndarray, Array | None]:
        # The neurons find a NaN when they scan the columns, and say where it is, so scikit-learn need not look.
        reset = not self.__sklearn_is_fitted__()
        is_plain = type(X) is type(y) is np.ndarray and X.dtype == y.dtype == float and X.ndim == 2 and X.size > 0
        checks = {"skip_check_array": True} if is_plain and y.shape == X.shape[:1] else {"ensure_all_finite": False}
        rows, y = training_data(self, X, y, reset=reset, **checks)
        return rows, y, None if sample_weight is None else weights_of(sample_weight, X, len(rows))

    def _learn(self, X: Array, targets: Sequence[Array], weights: Array | None, once: bool) -> None:
        if self.__sklearn_is_fitted__():
            neurons = list(map(copy.copy, self.neurons_))  # so that an error in one leaves them all as they were
            for neuron in neurons:
                neuron.rate = self.rate
        else:
            neurons = [self._new_neuron(feature_names(self) or X.shape[1]) for _ in targets]
        pairs = zip(neurons, targets, strict=True)
        self.reports_ = [
            self._train(neuron, X, t, once, trace=self.trace, sample_weight=weights, progress=False)
            for neuron, t in pairs
        ]
        self.neurons_ = neurons

    def _warn_unless_converged(self) -> None:
        if not self.converged_ and getattr(self, "tolerance", None) != 0:
            warnings.warn(f"{self.summary_}. {self._advice}", NotConvergedWarning, stacklevel=3)

    def _reports(self) -> list[Report]:
        check_is_fitted(self)
        return self.reports_

    @property
    def converged_(self) -> bool:
        return all(report.converged for report in self._reports())

    @property
    def n_iter_(self) -> int:
        return max(report.epochs for report in self._reports())

    @property
    def loss_curve_(self) -> Array:
        """`Report.losses`, summed over the neurons."""
        return np.sum([np.pad(each.losses, (0, self.n_iter_ - each.epochs), "edge") for each in self.reports_], axis=0)

    @property
    def summary_(self) -> str:
        """Why training ended, in words."""
        return self._reports()[0].summary

    @property
    def trace_(self) -> Any:
        """The classroom table as a DataFrame, if `trace` was set."""
        return self._reports()[0].trace


class NeuronClassifier(ClassifierMixin, NeuronEstimator):
    """One neuron for two classes, with the later class as +1; else a neuron for each class against the rest."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._forget()
        X, y, weights = self._data(X, y, sample_weight)
        self._learn_classes(X, y, weights, classes_of(y), once=False)
        self._warn_unless_converged()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """One more pass, over these rows. The first call needs `classes` unless every class is among its rows."""
        X, y, _ = self._data(X, y)
        known = getattr(self, "classes_", None)
        if known is None:
            if classes is None and len(set(y.tolist())) == 1:
                raise DataError("the first rows are all of one class: name every class, with classes=[...]")
            known = classes_of(y if classes is None else classes)
        elif classes is not None and not np.array_equal(classes_of(classes), known):
            raise DataError(f"classes: expected {listing(known.tolist())}, as in the first call")
        self._learn_classes(X, y, None, known, once=True)
        return self

    def _learn_classes(self, X: Array, y: np.ndarray, weights: Array | None, classes: np.ndarray, once: bool) -> None:
        numbers, positive = class_numbers(y, classes), [1] if len(classes) == 2 else range(len(classes))
        self._learn(X, [np.where(numbers == number, 1.0, -1.0) for number in positive], weights, once)
        self.classes_ = classes

    def decision_function(self, X: Any) -> Array:
        """Each neuron's net: (rows,) for two classes, else (rows, classes)."""
        check_is_fitted(self)
        rows = checked_rows(self, X)
        nets = [neuron.net(rows) for neuron in self.neurons_]
        return nets[0] if len(nets) == 1 else np.column_stack(nets)

    def predict(self, X: Any) -> np.ndarray:
        nets = self.decision_function(X)
        return self.classes_[(nets >= 0).astype(int) if nets.ndim == 1 else nets.argmax(axis=1)]

    @property
    def coef_(self) -> Array:
        """A row for each linear unit on the inputs, in the data's units."""
        check_is_fitted(self)
        return np.vstack([neuron.weights for neuron in self.neurons_])

    @property
    def intercept_(self) -> Array:
        check_is_fitted(self)
        return np.hstack([neuron.bias for neuron in self.neurons_])

    @property
    def summary_(self) -> str:
        if len(self._reports()) == 1:
            return super().summary_
        pairs = zip(self.classes_.tolist(), self.reports_, strict=True)
        return "\n".join(f"class {excerpt(label)} {report}" for label, report in pairs)

    @property
    def trace_(self) -> Any:
        if len(self._reports()) == 1 or super().trace_ is None:
            return super().trace_
        import pandas as pd

        tables = [report.trace for report in self.reports_]
        names = distinct(["class"], list(super().trace_.columns))
        return pd.concat(tables, keys=self.classes_, names=names).reset_index(level=0).reset_index(drop=True)


class _AdalineEstimator(NeuronEstimator):
    _advice = "Give ADALINE more epochs, a smaller rate or a larger tolerance."

    def __init__(
        self,
        rate: float | None = None,
        *,
        epochs: int = 1000,
        tolerance: float = 1e-4,
        stop: str = "epoch",
        start: Any = None,
        trace: bool = False,
    ) -> None:
        self.rate, self.epochs, self.tolerance, self.stop = rate, epochs, tolerance, stop
        self.start, self.trace = start, trace

    def _new_neuron(self, inputs: int | Sequence[str]) -> Adaline:
        return Adaline(inputs, self.rate, self.start)

    def _train(self, neuron: Adaline, X: Array, t: Array, once: bool, **options: Any) -> Report:
        epochs = 1 if once else self.epochs
        return neuron.train(X, t, epochs=epochs, tolerance=self.tolerance, stop=self.stop, **options)


class AdalineClassifier(NeuronClassifier, _AdalineEstimator):
    """ADALINE for any class labels. The settings are those of `fistool.neurons.Adaline` and its `train`."""


class AdalineRegressor(RegressorMixin, _AdalineEstimator):
    """ADALINE as a linear regression. The settings are those of `fistool.neurons.Adaline` and its `train`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._forget()
        self._learn_targets(X, y, sample_weight, once=False)
        self._warn_unless_converged()
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """One more pass, over these rows. A lone row in arrays goes straight to `neuron_.update`, with no report."""
        if type(X) is type(y) is np.ndarray and y.shape == (1,) and self._needs_no_checks(X):
            self.neurons_[0].update(X[0], y[0])
        else:
            self._learn_targets(X, y, None, once=True)
        return self

    def _needs_no_checks(self, X: Array) -> bool:
        """Whether scikit-learn's checks, which cost a hundred updates, have nothing to say about this row."""
        state = vars(self)
        if "neurons_" not in state or "feature_names_in_" in state or self.trace:
            return False
        return X.shape == (1, self.n_features_in_) and self.rate == self.neurons_[0].rate

    def _learn_targets(self, X: Any, y: Any, sample_weight: Any, once: bool) -> None:
        if not self.__sklearn_is_fitted__():
            self._target_name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        X, y, weights = self._data(X, y, sample_weight)
        self._learn(X, [y], weights, once)

    def predict(self, X: Any) -> Array:
        return self.neuron_.net(checked_rows(self, X))

    @property
    def neuron_(self) -> Adaline:
        check_is_fitted(self)
        return self.neurons_[0]

    @property
    def coef_(self) -> Array:
        return self.neuron_.weights

    @property
    def intercept_(self) -> float:
        return self.neuron_.bias

    def to_fis(self, output_name: str | None = None) -> FIS:
        """The one-rule Sugeno system that gives the same answers."""
        return self.neuron_.to_fis(output_name or self._target_name)


class MadalineClassifier(NeuronClassifier):
    """MADALINE for any class labels. The settings are those of `fistool.neurons.Madaline` and its `train`."""

    _advice = "Unless the classes overlap, MADALINE may need more hidden units, more epochs, or Rule II."

    def __init__(
        self,
        hidden: int | None = None,
        *,
        rule: int | str = 1,
        rate: float | None = None,
        epochs: int = 500,
        patience: int | None = 20,
        shuffle: bool | None = None,
        start: Any = None,
        output_start: Any = None,
        trace: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.rule, self.rate, self.epochs, self.patience = hidden, rule, rate, epochs, patience
        self.start, self.output_start, self.trace, self.random_state = start, output_start, trace, random_state
        self.shuffle = shuffle

    def _new_neuron(self, inputs: int | Sequence[str]) -> Madaline:
        seed = seed_of(self.random_state)
        return Madaline(inputs, self.hidden, self.rule, self.rate, self.start, self.output_start, seed)

    def _train(self, neuron: Madaline, X: Array, t: Array, once: bool, **options: Any) -> Report:
        if once:
            return neuron.train(X, t, epochs=1, patience=None, shuffle=bool(self.shuffle), **options)
        return neuron.train(X, t, epochs=self.epochs, patience=self.patience, shuffle=self.shuffle, **options)
