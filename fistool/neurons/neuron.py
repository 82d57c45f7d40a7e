"""What ADALINE and MADALINE share: checking rows, knowing their columns, and refusing a rate that diverges."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.dataset import row_weights
from fistool.data.frames import Frame, as_table, floats, labels_of, require_paired
from fistool.display import Displayable, TextTable
from fistool.errors import DataError, FistoolError, counted, excerpt, require_count, require_number
from fistool.model import Array
from fistool.model.display import short_number
from fistool.neurons import kernels
from fistool.neurons.kernels import AUTOMATIC, CENTRE, COUNT, GAIN, HIGH, LOW, ORIGIN, SQUARES, SUM

#: The statistics are gathered from this many rows side by side, which fills the processor's vector lanes.
_SIDE_BY_SIDE = 32

#: The one kind of array that the kernels are compiled for.
_LAYOUT: Any = ("C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY")


def starting_weights(values: Any, shape: tuple[int, ...], what: str = "starting weights") -> Array:
    weights = np.array(floats(values, what), order="C")
    if weights.shape != shape or not np.isfinite(weights).all():
        rows = f"{counted(shape[0], 'row')}, one a hidden unit, of " if len(shape) == 2 else ""
        expected = f"{rows}{shape[-1]} finite numbers, the bias last"
        raise FistoolError(f"{what}: expected {expected}, found {excerpt(weights.tolist())}")
    return weights


def weight_table(heading: str, inputs: Sequence[str], weights: Array, bias: Array | float) -> TextTable:
    """A row for each unit, with its weight on each input and its bias."""
    units = np.column_stack([np.atleast_2d(weights), np.atleast_1d(bias)])
    return TextTable([[*inputs, "bias"], *([*map(short_number, unit)] for unit in units)], (), heading)


def _add_rows(columns: Array, X: Array) -> None:
    """Add these rows to the counts, the extremes and the sums in `columns`."""
    if not columns[COUNT, 0]:
        columns[ORIGIN] = columns[LOW] = columns[HIGH] = X[0]
    columns[COUNT] += len(X)
    whole = len(X) - len(X) % _SIDE_BY_SIDE if len(X) > 100 * _SIDE_BY_SIDE else 0
    if whole:
        wide = np.tile(columns, _SIDE_BY_SIDE)
        wide[[SUM, SQUARES]] = 0
        kernels.accumulate_rows(wide, X[:whole].reshape(-1, wide.shape[1]))
        lanes = wide.reshape(len(wide), _SIDE_BY_SIDE, -1)
        columns[LOW], columns[HIGH] = lanes[LOW].min(axis=0), lanes[HIGH].max(axis=0)
        with np.errstate(invalid="ignore", over="ignore"):
            columns[[SUM, SQUARES]] += lanes[[SUM, SQUARES]].sum(axis=1)
    kernels.accumulate_rows(columns, X[whole:])


class Neuron(Displayable, ABC):
    """`_columns` holds the statistics of the data seen so far, in the layout that `kernels` describes."""

    def __init__(self, inputs: int | Sequence[str], rate: float | None, has_start: bool) -> None:
        self._is_named = not isinstance(inputs, str) and np.ndim(inputs) == 1 and np.size(inputs) > 0
        names: Any = inputs if self._is_named else (f"x{at + 1}" for at in range(require_count("inputs", inputs)))
        self.input_names = tuple(map(str, names))
        # A given rate or given weights mean the data's own units.
        self._scaling = rate is None and not has_start
        self.rate = rate
        self._columns = np.zeros((GAIN + 1, len(self.input_names) + 1))
        self._columns[GAIN] = 1
        #: How many patterns it has learnt from. The automatic rate falls as this grows.
        self._steps = 0

    @property
    def rate(self) -> float | None:
        """The learning rate, or None where it is chosen for each pattern."""
        return self._rate or None

    @rate.setter
    def rate(self, rate: float | None) -> None:
        if rate is not None and self._scaling:
            raise FistoolError("a neuron that began with the automatic rate keeps it: train a new one with this rate")
        self._rate = AUTOMATIC if rate is None else require_number("learning rate", rate, 0, above=True)

    @abstractmethod
    def net(self, X: Any) -> Array: ...

    def classify(self, X: Any) -> Array:
        """+1 where the net is 0 or more, else -1."""
        low, high = self._columns[[LOW, HIGH], -1]
        if 0 <= low < high:
            raise DataError(
                f"the targets were {low:g} to {high:g}, but classify parts the classes at 0: train on -1 and +1,"
                " or use AdalineClassifier, which takes any labels"
            )
        return np.heaviside(self.net(X), 1) * 2 - 1

    def _rows(self, X: Any) -> Array:
        width = len(self.input_names)
        if not isinstance(X, np.ndarray | list) and labels_of(X := as_table(X, width)) is not None:
            X = Frame.of(X, "X").select(self.input_names).matrix()
        rows = floats(X, "X")
        if rows.ndim not in (1, 2) or rows.shape[-1] != width:
            raise DataError(f"X: expected rows of {counted(width, 'input')}, found shape {rows.shape}")
        return np.require(rows.reshape(-1, width), None, _LAYOUT)

    def _patterns(self, X: Any, t: Any, sample_weight: Any = None) -> tuple[Array, Array, Array]:
        """The checked rows, targets and weights. The weights are empty if the rows all count alike.

        The first DataFrame gives its names to inputs that have none.
        """
        require_paired({"X": X, "the targets": t, "sample_weight": sample_weight})
        if not self._is_named and not self._columns[COUNT, 0]:
            labels = labels_of(as_table(X, len(self.input_names))) or ()
            if len(labels) == len(self.input_names) and all(isinstance(label, str) for label in labels):
                self.input_names = tuple(labels)
        X, t = self._rows(X), floats(t, "targets")
        if t.shape not in ((len(X),), (len(X), 1), ()) or t.size != len(X) or not len(X):
            raise DataError(f"expected rows with one target each, found {counted(len(X), 'row')} and shape {t.shape}")
        t, weights = np.require(t.reshape(-1), None, _LAYOUT), row_weights(sample_weight, len(X))
        return (X, t, np.empty(0)) if weights is None else (X[weights > 0], t[weights > 0], weights[weights > 0])

    def _statistics_with(self, X: Array, t: Array) -> Array:
        """The columns' statistics with these rows added. Refuses a value that is not finite."""
        inputs, target = self._columns[:, :-1].copy(), self._columns[:, -1:].copy()
        _add_rows(inputs, X)
        _add_rows(target, t.reshape(-1, 1))
        columns = np.concatenate([inputs, target], axis=1)
        if not np.isfinite(columns[SQUARES]).all():
            at = int(np.argmin(np.isfinite(columns[SQUARES])))
            values, name = (X[:, at], excerpt(self.input_names[at])) if at < X.shape[1] else (t, "the target")
            row = int(np.argmax(np.abs(values)))
            found = "NaN" if np.isnan(values[row]) else values[row]
            advice = "rescale the column" if np.isfinite(values[row]) else "remove or fill in such rows"
            raise DataError(f"{name} is {found} in row {row + 1:,}, which cannot be learned from: {advice}")
        if self._scaling:
            kernels.standardise(columns)
        return columns

    @staticmethod
    def _in_data_units(weights: Array, columns: Array) -> Array:
        """Weights on the scaled inputs, as weights on the inputs themselves."""
        unscaled = weights.copy()
        unscaled[..., :-1] *= columns[GAIN, :-1]
        unscaled[..., -1] -= unscaled[..., :-1] @ columns[CENTRE, :-1]
        return unscaled

    @staticmethod
    def _largest(columns: Array) -> Array:
        """The largest absolute value in each column."""
        return np.maximum(-columns[LOW], columns[HIGH])

    def _refuse_unstable_rate(self, columns: Array, least_length: float = 0) -> None:
        """Raise for weights that diverge, unless the rate cannot be the cause: no step overshoots below 2 / |x|^2."""
        length = max(1 + float(np.square(self._largest(columns)[:-1]).sum()), least_length)
        if self._rate * length > 2:
            power = 10.0 ** math.floor(-math.log10(length))
            safe = max(1, math.floor(1 / length / power)) * power
            raise FistoolError(
                f"training diverges with a learning rate of {self._rate:g}: use {safe:g} or less for these data,"
                " or give no rate, and a stable one is chosen"
            )
