"""MADALINE: a layer of ADALINEs under one output unit, trained by Rule I or Rule II."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.frames import floats
from fistool.display import Block, Progress
from fistool.errors import DataError, FistoolError, counted, excerpt, require_count
from fistool.limits import MAX_HIDDEN_UNITS
from fistool.model import Array
from fistool.neurons.kernels import CENTRE, GAIN, madaline_epoch, madaline_nets
from fistool.neurons.neuron import Neuron, starting_weights, weight_table
from fistool.neurons.report import Report, Trace, weight_names

_RULES = {"1": 1, "2": 2, "I": 1, "II": 2}

#: Weights this many times their starting size have diverged.
_DIVERGED = 1e6

#: A table of so few rows is likely to be a truth table, whose order a student expects to be kept.
_MOST_UNSHUFFLED = 16


class Madaline(Neuron):
    """Hidden units that answer +1 or -1, and an output unit that weighs their answers. Targets are +1 or -1.

    inputs: how many there are, or their names.
    hidden: how many hidden units; by default 2, or as many as `start` has rows.
    rule: 1 trains the hidden units under a fixed OR; 2 trains the output unit too.
    rate: the learning rate. Without one, the columns are standardised and the rate is chosen for each pattern.
    start: the first weights, a row per hidden unit with the bias last. They are drawn from `seed` otherwise.
    output_start: the same for Rule II's output unit.
    """

    def __init__(
        self,
        inputs: int | Sequence[str],
        hidden: int | None = None,
        rule: int | str = 1,
        rate: float | None = None,
        start: Any = None,
        output_start: Any = None,
        seed: int = 0,
    ) -> None:
        super().__init__(inputs, rate, start is not None)
        if hidden is None:
            hidden = 2 if start is None else len(np.atleast_2d(floats(start, "starting weights")))
        if require_count("hidden units", hidden) > MAX_HIDDEN_UNITS:
            raise FistoolError(f"hidden units: expected at most {MAX_HIDDEN_UNITS:,}, found {hidden:,}")
        if str(rule).upper() not in _RULES:
            raise FistoolError(f"rule: expected 1 or 2, found {excerpt(rule)}")
        self.hidden, self.rule = int(hidden), _RULES[str(rule).upper()]
        self._random = np.random.default_rng(require_count("seed", seed, 0))
        self._is_seeded = start is None and output_start is None
        self._w, self._v = self._random_weights()
        if start is not None:
            self._w = starting_weights(start, self._w.shape)
        if output_start is not None:
            if self.rule == 1:
                raise FistoolError("Rule I's output unit is a fixed OR: give its starting weights with Rule II only")
            self._v = starting_weights(output_start, self._v.shape, "the output unit's starting weights")
        self._limit = _DIVERGED * max(1, np.abs(self._w).max(), np.abs(self._v).max())

    def _random_weights(self) -> tuple[Array, Array]:
        """New weights for the hidden units, `_w`, and for the output unit, `_v`. Rule I's output unit is an OR."""
        size = len(self.input_names) + 1
        hidden = self._random.uniform(-0.5, 0.5, (self.hidden, size)) / math.sqrt(size)
        if self.rule == 1:
            return hidden, np.append(np.full(self.hidden, 0.5), (self.hidden - 1) / 2)
        return hidden, self._random.uniform(-0.5, 0.5, self.hidden + 1)

    @property
    def weights(self) -> Array:
        """(hidden units, inputs)."""
        return self._in_data_units(self._w, self._columns)[:, :-1]

    @property
    def bias(self) -> Array:
        return self._in_data_units(self._w, self._columns)[:, -1]

    @property
    def output_weights(self) -> Array:
        return self._v[:-1].copy()

    @property
    def output_bias(self) -> float:
        return float(self._v[-1])

    @property
    def parameter_count(self) -> int:
        """How many weights and biases are trained."""
        return self._w.size + (self._v.size if self.rule == 2 else 0)

    def _page(self) -> list[Block]:
        hidden = [f"z{at + 1}" for at in range(self.hidden)]
        return [
            weight_table("MADALINE's hidden units", self.input_names, self.weights, self.bias),
            weight_table("Its output unit", hidden, self.output_weights, self.output_bias),
        ]

    def net(self, X: Any) -> Array:
        """For each row, a score that is 0 or more for +1: the largest hidden net, or under Rule II the output's."""
        rows = self._rows(X)
        nets = madaline_nets(self._w, self._v, _scaled(rows, self._columns))
        scores = nets[:, :-1].max(axis=1) if self.rule == 1 else nets[:, -1]
        return np.where(np.isnan(nets[:, 0]), np.nan, scores)

    def update(self, x: Any, target: float) -> None:
        """Learn from one row."""
        self.train(x, target, epochs=1, patience=None, shuffle=False, progress=False)

    def train(
        self,
        X: Any,
        targets: Any,
        *,
        epochs: int = 500,
        patience: int | None = 20,
        shuffle: bool | None = None,
        trace: bool = False,
        sample_weight: Any = None,
        progress: bool | None = None,
    ) -> Report:
        """Go on learning from these rows until an epoch changes nothing.

        patience: after this many epochs that are no better, start again from new weights, and in the end keep the
        best epoch's. With None, or with given starting weights, there is one attempt and its last weights are kept.
        shuffle: whether to put the rows in a random order first, since rows sorted by class learn badly. By default,
        only if there are more than a truth table's few, and neither a rate nor starting weights are given.
        sample_weight: how much each row counts beside the others of this call, in its step and in the best epoch.
        progress: as for `fistool.train`.
        After an error the weights are as they were.
        """
        epochs = require_count("epochs", epochs)
        patience = None if patience is None or not self._is_seeded else require_count("patience", patience)
        X, t, weights = self._patterns(X, targets, sample_weight)
        if len(others := t[np.abs(t) != 1]):
            raise DataError(f"expected targets of +1 or -1, found {others[0]:g}: MadalineClassifier takes any labels")
        columns = self._statistics_with(X, t)
        shuffle = self._scaling and len(X) > _MOST_UNSHUFFLED if shuffle is None else shuffle
        order = self._random.permutation(len(X)) if shuffle else np.arange(len(X))
        X, t, weights = X[order], t[order], weights[order] if len(weights) else weights
        Z, w, v, steps = _scaled(X, columns), self._w.copy(), self._v.copy(), self._steps
        table = Trace(self.input_names, X, t, self._trace_names(), order) if trace else None
        losses: list[int] = []
        attempt, attempt_best, stale, fewest = 1, math.inf, 0, math.inf
        for _ in Progress(progress, total=epochs):
            if stale == patience:
                (w, v), steps, attempt, attempt_best = self._random_weights(), 0, attempt + 1, math.inf
            if table:
                changed, results = self._traced_epoch(w, v, columns, Z, t, weights, steps)
                table.add(*results, np.full(len(Z), attempt))
            else:
                changed = madaline_epoch(w, v, Z, t, weights, self.rule, self._rate, steps)
            steps += changed
            if not (np.abs(w).max() < self._limit and np.abs(v).max() < self._limit):
                self._refuse_unstable_rate(columns, len(v) if self.rule == 2 else 0)
            is_wrong = (madaline_nets(w, v, Z)[:, -1] >= 0) != (t > 0)
            losses.append(int(np.count_nonzero(is_wrong)))
            wrong = weights @ is_wrong if len(weights) else losses[-1]
            stale = 0 if wrong < attempt_best or not wrong else stale + 1
            attempt_best = min(attempt_best, wrong)
            if wrong <= fewest or patience is None:
                fewest, kept = wrong, (w.copy(), v.copy(), steps, len(losses))
            if not changed:
                break
        self._w, self._v, self._steps, kept_epoch = kept
        self._columns, fewest = columns, losses[kept_epoch - 1]
        summary = f"{'did not converge' if fewest else 'converged'} in {counted(len(losses), 'epoch')}"
        if attempt > 1:
            summary += f" ({attempt} attempts)"
        if fewest:
            summary += f": the weights of epoch {kept_epoch:,} get {fewest:,} of {counted(len(t), 'pattern')} wrong"
        return Report(not fewest, summary, np.array(losses), trace=table.frame("output", "attempt") if table else None)

    def _trace_names(self) -> list[str]:
        units = [f"_{unit}" for unit in range(1, self.hidden + 1)]
        weights = [name for unit in units for name in weight_names(len(self.input_names), unit)]
        weights += weight_names(self.hidden, "_out") if self.rule == 2 else []
        nets = [f"net{unit}" for unit in [*units, "_out"]]
        return [*nets, "output", "error", *(f"d{name}" for name in weights), *weights, "attempt"]

    def _traced_epoch(
        self, w: Array, v: Array, columns: Array, Z: Array, t: Array, weights: Array, steps: int
    ) -> tuple[int, tuple[Array, ...]]:
        """An epoch, a pattern at a time: how many were wrong, and the trace's columns."""
        nets, hidden, output, changed = [], [w.copy()], [v.copy()], 0
        for k in range(len(Z)):
            row = slice(k, k + 1)
            nets.append(madaline_nets(w, v, Z[row])[0])
            changed += madaline_epoch(w, v, Z[row], t[row], weights[row], self.rule, self._rate, steps + changed)
            hidden.append(w.copy())
            output.append(v.copy())
        answers = np.where(np.array(nets)[:, -1] >= 0, 1, -1)
        with np.errstate(all="ignore"):  # weights that diverged are refused next
            path = self._in_data_units(np.array(hidden), columns).reshape(len(hidden), -1)
            path = np.hstack([path, output]) if self.rule == 2 else path
            return changed, (np.array(nets), answers, t - answers, np.diff(path, axis=0), path[1:])


def _scaled(X: Array, columns: Array) -> Array:
    return (X - columns[CENTRE, :-1]) * columns[GAIN, :-1]
