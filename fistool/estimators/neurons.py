"""ADALINE and MADALINE as estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fistool.estimators.neuron_base import NeuronClassifier, NeuronEstimator
from fistool.estimators.validation import (
    rows_to_answer,
    seed_of,
)
from fistool.model import FIS, Array
from fistool.neurons import Adaline, Madaline, Report


class _Adalines(NeuronEstimator):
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

    def _train(self, neuron: Adaline, X: Array, t: Array, once: bool) -> Report:
        epochs = 1 if once else self.epochs
        return neuron.train(X, t, epochs=epochs, tolerance=self.tolerance, stop=self.stop, trace=self.trace)


class AdalineClassifier(NeuronClassifier, _Adalines):
    """ADALINE for any class labels. The settings are those of `fistool.neurons.Adaline` and its `train`."""


class AdalineRegressor(RegressorMixin, _Adalines):
    """ADALINE as a linear regression. The settings are those of `fistool.neurons.Adaline` and its `train`."""

    def fit(self, X: Any, y: Any) -> Self:
        self._forget()
        self._learn_targets(X, y, once=False)
        self._warn_unless_converged()
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """One more pass, over these rows. A lone row in arrays goes straight to `neuron_.update`, with no report."""
        if type(X) is type(y) is np.ndarray and y.shape == (1,) and self._takes_as_it_is(X):
            self.neurons_[0].update(X[0], y[0])
        else:
            self._learn_targets(X, y, once=True)
        return self

    def _takes_as_it_is(self, X: Array) -> bool:
        """Whether scikit-learn's checks, which cost a hundred updates, have nothing to say about this row."""
        state = vars(self)
        if "neurons_" not in state or "feature_names_in_" in state or self.trace:
            return False
        return X.shape == (1, self.n_features_in_) and self.rate == self.neurons_[0].rate

    def _learn_targets(self, X: Any, y: Any, once: bool) -> None:
        if not self.__sklearn_is_fitted__():
            self._target_name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        X, y = self._data(X, y)
        self._learn(X, [y], once)

    def predict(self, X: Any) -> Array:
        return self.neuron_.net(rows_to_answer(self, X))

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

    def _train(self, neuron: Madaline, X: Array, t: Array, once: bool) -> Report:
        epochs, patience, shuffle = (
            (1, None, bool(self.shuffle)) if once else (self.epochs, self.patience, self.shuffle)
        )
        return neuron.train(X, t, epochs=epochs, patience=patience, shuffle=shuffle, trace=self.trace)
