"""ADALINE (Widrow and Hoff, 1960): one linear unit, trained by the delta rule."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.columns import one_line
from fistool.display import Block, Progress
from fistool.errors import FistoolError, counted, require_choice, require_count, require_number
from fistool.model import FIS, Array, Rule, Term, Variable, sugeno
from fistool.neurons.kernels import CENTRE, DIVERGED, GAIN, HIGH, LOW, adaline_epoch, adaline_row
from fistool.neurons.neuron import Neuron, starting_weights, weight_table
from fistool.neurons.report import STOPS, Report, Trace, weight_names

_FLOAT = np.dtype(float)


class Adaline(Neuron):
    """net = bias + weights @ x, learned pattern by pattern.

    inputs: how many there are, or their names.
    rate: the learning rate. Without one, the columns are standardised and the rate is chosen for each pattern.
    start: the first weights, the bias last. They are 0 otherwise.
    """

    def __init__(self, inputs: int | Sequence[str], rate: float | None = None, start: Any = None) -> None:
        super().__init__(inputs, rate, start is not None)
        size = len(self.input_names) + 1
        self._start = np.zeros(size) if start is None else starting_weights(start, (size,))
        self._w = self._start.copy()

    @property
    def weights(self) -> Array:
        return self._unscaled(self._w, self._columns)[:-1]

    @property
    def bias(self) -> float:
        return float(self._unscaled(self._w, self._columns)[-1])

    @property
    def parameter_count(self) -> int:
        return self._w.size

    def _page(self) -> list[Block]:
        return [weight_table("ADALINE's weights", self.input_names, self.weights, self.bias)]

    def net(self, X: Any) -> Array:
        """The unit's answer for each row."""
        unscaled = self._unscaled(self._w, self._columns)
        return self._rows(X) @ unscaled[:-1] + unscaled[-1]

    def update(self, x: Any, target: float) -> float:
        """Learn from one row. Returns the error before the step, target - net."""
        if type(x) is not np.ndarray or x.dtype is not _FLOAT or x.ndim != 1 or not isinstance(target, float):
            x, target = self._one_pattern(x, target)
        error = adaline_row(self._w, self._columns, x, target, self._rate, self._scaling, self._steps)
        if not math.isnan(error):
            self._steps += 1
            return error
        # The kernel declines the first row, and any that may have to be refused, so `train` deals with those.
        with np.errstate(all="ignore"):
            error = target - self.net(x)[0]
        self.train(x, target, epochs=1)
        return float(error)

    def _one_pattern(self, x: Any, target: Any) -> tuple[Array, float]:
        """One row and its target. A list of plain numbers skips the full checks, which cost many updates."""
        if type(x) in (list, tuple) and type(target) in (int, float) and set(map(type, x)) <= {int, float}:
            return np.array(x, dtype=float), float(target)
        X, t, _ = self._patterns(x, target)
        if len(X) > 1:
            raise FistoolError(f"update takes one row, found {len(X):,}: use train(X, targets, epochs=1)")
        return X[0], t[0]

    def train(
        self,
        X: Any,
        targets: Any,
        *,
        epochs: int = 1000,
        tolerance: float = 1e-4,
        stop: str = "epoch",
        trace: bool = False,
        sample_weight: Any = None,
        progress: bool | None = None,
    ) -> Report:
        """Go on learning from these rows, in order, until the largest weight change is below the tolerance.

        stop: where that change is measured: over the whole "epoch", at its "last-pattern", or at "any-pattern".
        sample_weight: how much each row counts beside the others of this call. It scales the row's step.
        progress: as for `fistool.train`.
        After an error the neuron is as it was.
        """
        epochs, tolerance = require_count("epochs", epochs), require_number("tolerance", tolerance, 0)
        require_choice("stop", stop, STOPS)
        X, t, weights = self._patterns(X, targets, sample_weight)
        w, columns, steps = self._w.copy(), self._statistics_with(X, t), self._steps
        names = weight_names(X.shape[1])
        table = Trace(self.input_names, X, t, ["net", "error", *(f"d{n}" for n in names), *names]) if trace else None
        recording = trace or stop != "epoch"
        # The weights before the epoch, then after each pattern.
        path = np.empty((1 + len(X) if recording else 1, len(w)))
        record, largest = path[1:], self._largest(columns)
        limit = DIVERGED * float(largest[-1] + np.abs(self._start) @ [*largest[:-1], 1])
        losses, changes = [], []
        for _ in Progress(progress, total=epochs):
            if recording:
                path[0] = w
            loss, change, left = adaline_epoch(w, columns, X, t, weights, self._rate, steps, record)
            if not (math.sqrt(loss) <= limit and abs(left) <= limit):
                self._refuse_unstable_rate(columns)
            if stop != "epoch":
                change = np.abs(np.diff(path[-2:] if stop == "last-pattern" else path, axis=0)).max()
            if table:
                unscaled = self._unscaled(path, columns)
                nets = np.einsum("ij,ij->i", X, unscaled[:-1, :-1]) + unscaled[:-1, -1]
                table.add(nets, t - nets, np.diff(unscaled, axis=0), unscaled[1:])
            steps += len(X)
            losses.append(loss)
            changes.append(change)
            if change < tolerance:
                break
        converged = bool(change < tolerance)
        if not converged and loss > 2 * losses[0] and loss > 1.001 * losses[-2]:  # it diverges slowly
            self._refuse_unstable_rate(columns)
        self._w, self._columns, self._steps = w, columns, steps
        summary = (
            f"{'converged' if converged else 'did not converge'} in {counted(len(losses), 'epoch')}: the largest weight"
            f" change {STOPS[stop]} was {change:.3g}, against a tolerance of {tolerance:g}"
        )
        errors = np.multiply(losses, self._target_scale(columns) ** 2)
        return Report(converged, summary, errors, np.array(changes), table.frame() if table else None)

    def to_fis(self, output_name: str = "y") -> FIS:
        """The one-rule Sugeno system that gives the same answers, with the ranges of the data seen."""
        if not self._steps:
            raise FistoolError("the neuron has seen no data, so its inputs have no ranges: train it first")
        *ranges, output_range = (_widened(low, high) for low, high in self._columns[[LOW, HIGH]].T)
        # A bell falls off so slowly that the rule fires at any distance, and min keeps many of them from underflow.
        inputs = [
            Variable(one_line(name), (low, high), [Term("any", "gbellmf", (high - low, 1, low / 2 + high / 2))])
            for name, (low, high) in zip(self.input_names, ranges, strict=True)
        ]
        output = Variable(
            one_line(output_name), output_range, [Term("net", "linear", self._unscaled(self._w, self._columns))]
        )
        return sugeno(inputs, [output], [Rule((1,) * len(inputs), 1)], name="adaline", and_method="min")

    @staticmethod
    def _target_scale(columns: Array) -> float:
        return 1 / columns[GAIN, -1] if columns[GAIN, -1] else 0.0

    def _unscaled(self, weights: Array, columns: Array) -> Array:
        """Weights in the units of the data."""
        if not self._scaling:
            return weights.copy()
        unscaled = self._in_data_units(weights, columns) * self._target_scale(columns)
        unscaled[..., -1] += columns[CENTRE, -1]
        return unscaled


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = 0 if low < high else max(1, abs(low)) / 2
    return low - margin, high + margin
