"""A system as a table of its outputs on a grid, and how far interpolation in it strays from `evaluate`."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fistool.codegen.lookup.axes import Axis
from fistool.codegen.lookup.scaling import Scaling
from fistool.data.rows import as_rows
from fistool.engine.arrays import Mask
from fistool.engine.batch import Block, RowError, for_each_block
from fistool.engine.options import Options
from fistool.errors import ModelError
from fistool.model import Array, System
from fistool.model.display import short_vector

#: The lines through the other inputs on which an input's points are chosen, and the candidates on each.
_LINES, _STEPS = 48, 1000
#: The search for the worst error: random rows, and then some rounds of steps around the worst so far.
_PROBES, _CLIMBERS, _STEPS_A_ROUND, _ROUNDS = 20_000, 24, 16, 10


class Error(NamedTuple):
    """How far one output of a table is from `evaluate`."""

    worst: float
    rms: float
    #: The inputs at which the worst was found.
    at: tuple[float, ...]
    #: What the errors are a part of: the width of the output's range.
    span: float


@dataclass(frozen=True, eq=False)
class Lookup:
    """A system's outputs on a grid, with the errors of linear interpolation between them."""

    system: System
    #: For each input, its points in rising order.
    points: list[Array]
    #: (points of the first input, ..., points of the last, outputs), rounded to the precision.
    values: Array
    input_scalings: list[Scaling]
    output_scalings: list[Scaling]
    #: (points of each input...): whether no rule fires somewhere in the cell that starts at each point.
    gaps: Mask
    errors: Sequence[Error] = ()

    @property
    def size(self) -> str:
        return " x ".join(str(len(each)) for each in self.points)

    @property
    def rms(self) -> float:
        """The largest RMS error among the outputs, as a part of that output's range."""
        return max(each.rms / each.span for each in self.errors)

    def __str__(self) -> str:
        return "\n".join(self.report())

    def report(self) -> Iterator[str]:
        yield f"A lookup table of {self.size} points. Its errors against the system:"
        for name, (worst, rms, at, span) in zip(self.system.output_names, self.errors, strict=True):
            yield (
                f"  {name}: the worst found is {worst:.3g} ({percent(worst / span)} of its range),"
                f" at {short_vector(at)}; RMS {rms:.3g} ({percent(rms / span)})"
            )


def percent(part: float) -> str:
    return f"{100 * part:.3g}%" if part < 1 else f"{100 * part:,.0f}%"


def grid_rows(points: Sequence[Array]) -> Array:
    """Every combination, with the last input changing fastest."""
    return np.stack(np.meshgrid(*points, indexing="ij"), axis=-1).reshape(-1, len(points))


class Surface:
    """A system's outputs over its inputs' ranges."""

    def __init__(self, system: System, options: Options, precision: str) -> None:
        self.system, self._precision = system, precision
        # A table has no cell for "no answer", so such a row stops the export.
        is_number = options.no_rule == "midpoint" or (
            not isinstance(options.no_rule, str) and np.isfinite(options.no_rule)
        )
        self._options = options if is_number else dataclasses.replace(options, no_rule="error")
        self._low, self._high = np.array([each.range for each in system.inputs]).T
        self._spans = np.array([np.ptp(each.range) or 1.0 for each in system.outputs])
        self._scalings = [Scaling.of(each.name, *each.range, precision) for each in system.inputs]
        self._random = np.random.default_rng(0)
        self.first_gap = ""

    def _outputs(self, rows: Array) -> tuple[Array, Mask]:
        """(rows, outputs), and the rows for which no rule fires."""
        rows = np.clip(rows, self._low, self._high)  # rounding may have moved an end outward
        values, unfired = np.empty((len(rows), len(self._spans))), np.zeros(len(rows), dtype=bool)

        def store(span: slice, block: Block) -> None:
            values[span] = block.middles.T
            if block.unfired is not None:
                unfired[span] = block.unfired.any(axis=0)

        try:
            for_each_block(self.system, as_rows(self.system, rows), self._options, store)
        except RowError as error:
            raise ModelError(
                f"a table needs a number at every point, but {error.cause}",
                advice="give one with {no_rule}" if error.cause.startswith("no rule") else "use {out_of_range:clip}",
            ) from None
        if not (is_finite := np.isfinite(values).all(axis=1)).all():
            raise ModelError(
                f"an output is not finite at the inputs {short_vector(rows[~is_finite][0].tolist())}",
                advice="no rule fires there; give a number with {no_rule}" if unfired[~is_finite][0] else "",
            )
        if unfired.any() and not self.first_gap:
            self.first_gap = short_vector(rows[unfired][0].tolist())
        return values, unfired

    def _drawn(self, count: int) -> Array:
        return self._random.uniform(self._low, self._high, (count, len(self._low)))

    def axes(self, least: int) -> list[Axis]:
        """Each with at least this many candidates."""
        steps = _STEPS * math.ceil(least / _STEPS)
        count = _LINES if len(self._low) > 1 else 1
        even = np.linspace(self._low, self._high, 2 * count + 1)[1::2]
        axes = [Axis(self.system, at, scaling, steps) for at, scaling in enumerate(self._scalings)]
        self.add_lines(axes, self._random.permuted(even, axis=0))
        return axes

    def add_lines(self, axes: list[Axis], through: Array) -> None:
        for axis in axes:
            axis.add_lines(through, lambda rows: self._outputs(rows)[0] / self._spans)

    def table(self, points: list[Array]) -> Lookup:
        shape = list(map(len, points))
        exact, unfired = self._outputs(grid_rows(points))
        scalings = [
            Scaling.of(each.name, min(each.range[0], column.min()), max(each.range[1], column.max()), self._precision)
            for each, column in zip(self.system.outputs, exact.T, strict=True)
        ]
        values = np.column_stack([scaling.held(column) for scaling, column in zip(scalings, exact.T, strict=True)])
        gaps = unfired.reshape(shape)
        for at in range(len(shape)):  # a cell has a gap if any of its corners has
            cells = np.moveaxis(gaps, at, 0)
            cells[:-1] |= cells[1:]
        lookup = Lookup(self.system, points, values.reshape(*shape, -1), self._scalings, scalings, gaps)
        return dataclasses.replace(lookup, errors=self._errors(lookup))

    def _errors(self, lookup: Lookup) -> list[Error]:
        """Also marks the cells in which it meets a gap."""
        from scipy.interpolate import RegularGridInterpolator

        interpolate = RegularGridInterpolator(lookup.points, lookup.values)

        def errors_at(rows: Array) -> Array:
            exact, unfired = self._outputs(rows)
            held = [scaling.held(column) for scaling, column in zip(self._scalings, rows.T, strict=True)]
            cells = [
                np.searchsorted(each[1:-1], column[unfired], "right")
                for each, column in zip(lookup.points, held, strict=True)
            ]
            lookup.gaps[tuple(cells)] = True
            return abs(interpolate(np.column_stack(held)) - exact)

        # Errors peak between the points, often on a cell's edge or on that of the range, where random rows never fall.
        halves = [np.sort([*each, *(each[1:] + each[:-1]) / 2]) for each in lookup.points]
        if math.prod(map(len, halves)) <= 3 * _PROBES:
            between = grid_rows(halves)
        else:
            between = np.column_stack([self._random.choice(each, 3 * _PROBES) for each in halves])
        rows = np.vstack([self._drawn(_PROBES), np.clip(between, self._low, self._high)])
        errors = errors_at(rows)
        rms = np.sqrt(np.mean(errors[:_PROBES] ** 2, axis=0))
        reach = (self._high - self._low) / [len(each) - 1 for each in lookup.points] / 2
        for turn in range(_ROUNDS):
            leaders = np.unique(np.argpartition(errors, -_CLIMBERS, axis=0)[-_CLIMBERS:])
            near = np.repeat(rows[leaders], _STEPS_A_ROUND, axis=0)
            steps = self._random.normal(size=near.shape) * (self._random.random(near.shape) < 0.7)
            near = np.clip(near + steps * reach / 2**turn, self._low, self._high)
            rows, errors = np.vstack([rows[leaders], near]), np.vstack([errors[leaders], errors_at(near)])
        # The blend along each input rounds again.
        largest = abs(lookup.values).reshape(-1, len(self._spans)).max(axis=0)
        rounding = [
            len(lookup.points) * each.rounding(size) for each, size in zip(lookup.output_scalings, largest, strict=True)
        ]
        return [
            Error(
                float(errors[row, at] + rounding[at]), float(rms[at]), tuple(rows[row].tolist()), float(self._spans[at])
            )
            for at, row in enumerate(errors.argmax(axis=0))
        ]
