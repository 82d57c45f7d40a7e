"""A system as a table of its outputs on a grid: choosing the points, and measuring the error of interpolation."""

import dataclasses
import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fistool import display, limits
from fistool.checks.behaviour import maximise
from fistool.data.rows import as_rows
from fistool.engine.arrays import Mask
from fistool.engine.batch import Block, RowError, for_each_block
from fistool.engine.firing import lower_term
from fistool.engine.options import Options
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, ModelError, counted, excerpt, require_count, warn
from fistool.model import Array, System, Term
from fistool.model.categories import require_own_codes
from fistool.model.display import short_vector

#: A *count* is a whole number in an int16 table, which stands for a value.
LARGEST_COUNT = 2**15 - 1

#: A range gets an offset if it would otherwise have fewer counts than this.
_FEWEST_COUNTS = 2**13


@dataclass(frozen=True)
class Scaling:
    """How a variable's values are stored: as (value - offset) * scale, rounded to the precision."""

    precision: str
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, name: str, low: float, high: float, precision: str) -> "Scaling":
        """The scaling for a range. For int16 the scale is a power of two, so that round values are exact."""
        low, high = float(low), float(high)
        largest = max(abs(low), abs(high))
        if not largest <= (float(np.finfo(np.float32).max) / 2 if precision == "float" else 1e300):
            raise ModelError(f"{excerpt(name)} reaches {largest:g}, too large for a table of {precision}")
        if precision != "int16":
            return cls(precision)
        scale = _scale_for(largest)
        if low == high or (high - low) * scale >= _FEWEST_COUNTS:
            return cls(precision, 0.0, scale)
        offset = round((low + high) / 2, 1 - math.floor(math.log10(high - low)))
        return cls(precision, offset, _scale_for(max(high - offset, offset - low)))

    @property
    def step(self) -> float:
        """What one count is worth; 0 for floating point."""
        return 1 / self.scale if self.precision == "int16" else 0.0

    def rounding(self, largest: float) -> float:
        """The largest rounding error of one interpolation between values up to this size."""
        if self.precision == "int16":
            return 1.5 * self.step
        return 2 * largest * float(np.finfo(np.float32 if self.precision == "float" else float).eps)

    def counts(self, values: Array) -> Array:
        return np.rint((values - self.offset) * self.scale)

    def rounded(self, values: Array) -> Array:
        """The nearest values that can be stored."""
        if self.precision == "int16":
            return self.counts(values) / self.scale + self.offset
        return values.astype(np.float32).astype(float) if self.precision == "float" else values


def _scale_for(largest: float) -> float:
    return 2.0 ** math.floor(math.log2(LARGEST_COUNT / max(largest, 1e-300))) if largest else 1.0


#: Corners nearer to each other than this part of the range count as one, as 2 and 2.001 from a dragged mouse do.
_SAME_CORNER = 1e-3
#: How far beside a corner, as a part of the range, a second point may stand to hold a vertical edge.
_EDGE_WIDTH = 1e-6
#: How many times each point that is no corner is moved to the best place between its neighbours.
_SWEEPS = 8


def _terms(system: System, signal: int) -> Iterator[Term]:
    for member, sources in zip(system.systems, system.wiring.sources, strict=True):
        for variable, source in zip(member.inputs, sources, strict=True):
            if source == signal:
                yield from variable.terms


def _corners(terms: list[Term]) -> list[float]:
    """The terms' corners, with those that most terms share first."""
    uses = Counter(value for term in terms for value in term.corners)
    return [value for value, _ in uses.most_common()]


class _Split(NamedTuple):
    """A new point between two chosen ones, as places among the candidates. The best sorts first, then the widest."""

    #: The change in the squared error, which is negative for a gain.
    error_change: float
    minus_width: int
    start: int
    middle: int
    end: int


class _GridAxis:
    """Chooses one input's points: the terms' corners, and then those candidates that lower the error most.

    It holds the outputs at each candidate, along some lines through the other inputs.
    """

    def __init__(self, system: System, at: int, scaling: Scaling, steps: int) -> None:
        variable, terms = system.inputs[at], list(_terms(system, at))
        low, high = variable.range
        corners = [value for value in _corners(terms) if low < value < high]
        marked = np.array([low, high, *corners, *_corners([lower_term(each) for each in terms if each.lower_lag])])
        beside = scaling.step or _EDGE_WIDTH * (high - low)
        between = [*np.linspace(low, high, steps + 1)[1:-1], *(marked - beside), *(marked + beside)]
        candidates = np.clip([*marked, *(float(f"{value:.14g}") for value in between)], low, high)
        self._x = np.unique(scaling.rounded(candidates)) + 0.0
        if len(self._x) < 2:
            cause = "has no width" if low == high else f"has no width as a {scaling.precision}"
            raise ModelError(f"the range of {excerpt(variable.name)} {cause}, so it cannot be an axis of a table")
        # `_x` holds the candidates, and `_y` has a row for each, with a column for each line and output.
        self._at, self._y = at, np.empty((len(self._x), 0))
        self._weights = np.gradient(self._x) / (high - low)
        self._is_corner = np.zeros(len(self._x), dtype=bool)
        self._is_corner[[0, -1]] = True
        for place in np.searchsorted(self._x, scaling.rounded(np.array(corners))):
            self._is_corner[place] |= abs(self._x[self._is_corner] - self._x[place]).min() > _SAME_CORNER * (high - low)

    def add_lines(self, through: Array, outputs: Callable[[Array], Array]) -> None:
        """Add a line through each of these rows. `outputs` evaluates rows, in fractions of each output's range."""
        rows = np.tile(through, (len(self._x), 1))
        rows[:, self._at] = np.repeat(self._x, len(through))
        self._y = np.hstack([self._y, outputs(rows).reshape(len(self._x), -1)])

    def with_count(self, count: int, corners_first: bool = True) -> Array:
        """Choose `count` points. If the corners come first and are too many, those that matter most are kept."""
        is_fixed = self._is_corner.copy()
        is_fixed[1:-1] &= corners_first
        only_corners = count <= is_fixed.sum()
        chosen = [0, len(self._x) - 1] if only_corners else np.flatnonzero(is_fixed).tolist()
        allowed = is_fixed | (not only_corners)
        splits = [self._best_split(start, end, allowed) for start, end in pairwise(chosen)]
        heapq.heapify(splits)
        while len(chosen) < min(count, len(self._x)):
            *_, start, middle, end = heapq.heappop(splits)
            chosen.append(middle)
            for part in ((start, middle), (middle, end)):
                heapq.heappush(splits, self._best_split(*part, allowed))
        chosen.sort()
        free = [at for at, place in enumerate(chosen) if not is_fixed[place]]
        for at in free * _SWEEPS:
            chosen[at] = self._best_split(chosen[at - 1], chosen[at + 1], allowed).middle
        return self._x[chosen]

    def within(self, tolerance: float) -> Array:
        """Choose the corners, and enough other points to interpolate every line within the tolerance."""
        chosen = np.flatnonzero(self._is_corner).tolist()
        waiting, anywhere = list(pairwise(chosen)), np.ones_like(self._is_corner)
        while waiting:
            start, end = waiting.pop()
            if end - start > 1 and abs(self._off_chord(start, end)[1]).max() > tolerance:
                middle = self._best_split(start, end, anywhere).middle
                chosen.append(middle)
                waiting += [(start, middle), (middle, end)]
        return self._x[sorted(chosen)]

    def _off_chord(self, start: int, end: int) -> tuple[Array, Array]:
        """For the candidates between two points: their positions from 0 to 1, and the errors of interpolation."""
        x, y = self._x, self._y
        part = (x[start + 1 : end, None] - x[start]) / (x[end] - x[start])
        return part, y[start + 1 : end] - y[start] - part * (y[end] - y[start])

    def _best_split(self, start: int, end: int, allowed: np.ndarray) -> _Split:
        """The allowed candidate between two points that lowers the squared error most."""
        if not allowed[start + 1 : end].any():
            return _Split(np.inf, 0, start, start, end)
        part, errors = self._off_chord(start, end)
        weights = self._weights[start + 1 : end, None]

        def over_tent(values: Array, power: int) -> Array:
            """For each candidate, the sum of the values times a power of a tent that has its peak there."""
            rise, fall = part**power, (1 - part) ** power
            after = np.cumsum((values * fall)[::-1], axis=0)[::-1] - values * fall
            return np.cumsum(values * rise, axis=0) / rise + after / fall

        # A new point adds a tent, as high as its own error, to the chord.
        saved = (errors * (2 * over_tent(weights * errors, 1) - errors * over_tent(weights, 2))).sum(axis=1)
        saved[abs(saved) < 1e-24] = 0  # on a straight stretch, the middle wins
        best = np.lexsort((abs(part[:, 0] - 0.5), -saved, ~allowed[start + 1 : end]))[0]
        return _Split(-saved[best], start - end, start, start + 1 + int(best), end)


#: The lines through the other inputs on which an input's points are chosen, and the candidates on each.
_LINES, _STEPS = 48, 1000
#: The search for the worst error: random rows, and then some rounds of steps around the worst so far.
_PROBES, _PARENTS, _TRIES, _ROUNDS = 20_000, 24, 16, 10


class TableError(NamedTuple):
    """How far one output of a table is from `evaluate`."""

    worst: float
    rms: float
    #: The inputs at which the worst was found.
    at: tuple[float, ...]
    #: What the errors are a part of: the width of the output's range.
    span: float


@dataclass(frozen=True, eq=False, repr=False)
class Lookup(display.Displayable):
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
    errors: Sequence[TableError] = ()

    @property
    def size(self) -> str:
        return " x ".join(str(len(each)) for each in self.points)

    @property
    def rms(self) -> float:
        """The largest RMS error among the outputs, as a part of that output's range."""
        return max(each.rms / each.span for each in self.errors)

    def _page(self) -> list[display.Block]:
        heading, *errors = self.report()
        return [display.Section(heading, ["\n".join(map(str.lstrip, errors))])]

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


class _Tabulator:
    """Makes tables of one system, and measures their errors."""

    def __init__(self, system: System, options: Options, precision: str) -> None:
        self.system, self._precision = system, precision
        # A table has no cell for "no answer", so such a row stops the export.
        no_rule = options.no_rule
        is_number = no_rule == "midpoint" if isinstance(no_rule, str) else np.isfinite(no_rule)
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
        is_finite = np.isfinite(values).all(axis=1)
        if not is_finite.all():
            raise ModelError(
                f"an output is not finite at the inputs {short_vector(rows[~is_finite][0].tolist())}",
                advice="no rule fires there; give a number with {no_rule}" if unfired[~is_finite][0] else "",
            )
        if unfired.any() and not self.first_gap:
            self.first_gap = short_vector(rows[unfired][0].tolist())
        return values, unfired

    def _random_rows(self, count: int) -> Array:
        return self._random.uniform(self._low, self._high, (count, len(self._low)))

    def axes(self, least: int) -> list[_GridAxis]:
        """An axis for each input, with at least `least` candidate points."""
        steps = _STEPS * math.ceil(least / _STEPS)
        count = _LINES if len(self._low) > 1 else 1
        even = np.linspace(self._low, self._high, 2 * count + 1)[1::2]
        axes = [_GridAxis(self.system, at, scaling, steps) for at, scaling in enumerate(self._scalings)]
        self.add_lines(axes, self._random.permuted(even, axis=0))
        return axes

    def add_lines(self, axes: list[_GridAxis], through: Array) -> None:
        for axis in axes:
            axis.add_lines(through, lambda rows: self._outputs(rows)[0] / self._spans)

    def table(self, points: list[Array]) -> Lookup:
        shape = list(map(len, points))
        exact, unfired = self._outputs(grid_rows(points))
        scalings = [
            Scaling.of(each.name, min(each.range[0], column.min()), max(each.range[1], column.max()), self._precision)
            for each, column in zip(self.system.outputs, exact.T, strict=True)
        ]
        values = np.column_stack([scaling.rounded(column) for scaling, column in zip(scalings, exact.T, strict=True)])
        gaps = unfired.reshape(shape)
        for at in range(len(shape)):  # a cell has a gap if any of its corners has
            cells = np.moveaxis(gaps, at, 0)
            cells[:-1] |= cells[1:]
        lookup = Lookup(self.system, points, values.reshape(*shape, -1), self._scalings, scalings, gaps)
        return dataclasses.replace(lookup, errors=self._errors(lookup))

    def _errors(self, lookup: Lookup) -> list[TableError]:
        """Each output's worst and RMS error. This also marks the cells in which it meets a gap."""
        from scipy.interpolate import RegularGridInterpolator

        interpolate = RegularGridInterpolator(lookup.points, lookup.values)

        def errors_at(rows: Array) -> Array:
            exact, unfired = self._outputs(rows)
            rounded = [scaling.rounded(column) for scaling, column in zip(self._scalings, rows.T, strict=True)]
            cells = [
                np.searchsorted(each[1:-1], column[unfired], "right")
                for each, column in zip(lookup.points, rounded, strict=True)
            ]
            lookup.gaps[tuple(cells)] = True
            return abs(interpolate(np.column_stack(rounded)) - exact)

        # Errors peak between the points, often on a cell's edge or on that of the range, where random rows never fall.
        halves = [np.sort([*each, *(each[1:] + each[:-1]) / 2]) for each in lookup.points]
        if math.prod(map(len, halves)) <= 3 * _PROBES:
            between = grid_rows(halves)
        else:
            between = np.column_stack([self._random.choice(each, 3 * _PROBES) for each in halves])
        rows = np.vstack([self._random_rows(_PROBES), np.clip(between, self._low, self._high)])
        errors = errors_at(rows)
        rms = np.sqrt(np.mean(errors[:_PROBES] ** 2, axis=0))
        reach = (self._high - self._low) / [len(each) - 1 for each in lookup.points] / 2
        bounds, step_sizes = (self._low, self._high), [reach / 2**turn for turn in range(_ROUNDS)]
        rows, worst = maximise(
            errors_at, rows, errors, bounds, step_sizes, self._random, tries=_TRIES, parents=_PARENTS
        )
        # The blend along each input rounds again.
        largest = abs(lookup.values).reshape(-1, len(self._spans)).max(axis=0)
        rounding = [
            len(lookup.points) * each.rounding(size) for each, size in zip(lookup.output_scalings, largest, strict=True)
        ]
        columns = zip(
            (worst + rounding).tolist(), rms.tolist(), map(tuple, rows.tolist()), self._spans.tolist(), strict=True
        )
        return [TableError(*each) for each in columns]


#: How many finer tables in a row may fail to lower the worst error before a tolerance is given up.
_PATIENCE = 8
#: RMS errors, as parts of a range: past the first, points off the corners are tried; past the second, we warn.
_COARSE, _TOO_COARSE = 0.02, 0.1
#: Corners give exact values where a designer looks, so other points must lower the RMS error to this part.
_REQUIRED_GAIN = 0.75


def tabulate(system: System, options: Options, precision: str, table: Any, tolerance: Any) -> Lookup:
    """`table` is the points an input, or a count for each; or else `tolerance` is a part of each output's range."""
    if (table is None) == (tolerance is None):
        raise FistoolError("a lookup table takes a size or a tolerance", advice="give {table} or {tolerance}, not both")
    plan_for(system)  # refuses what cannot be evaluated
    require_own_codes(system.inputs, "a lookup table")
    tabulator = _Tabulator(system, options, precision)
    lookup = (
        _for_size(tabulator, _counts(system, table))
        if tolerance is None
        else _for_tolerance(tabulator, _parse_tolerance(tolerance))
    )
    if lookup.gaps.any():
        fallback = options.fallback_text(system)
        warn(
            f"at some inputs, such as {tabulator.first_gap}, no rule fires for an output: the table holds {fallback}"
            " there, and blends it into the cells around",
            advice="choose a safe value with {no_rule}" if options.no_rule == "midpoint" else "",
        )
    return lookup


def _counts(system: System, table: Any) -> list[int]:
    counts = list(table) if isinstance(table, list | tuple | np.ndarray) else [table] * len(system.inputs)
    if len(counts) != len(system.inputs):
        raise FistoolError(
            f"table: expected one count, or one for each of {len(system.inputs)}, found {excerpt(table)}"
        )
    return [require_count("table", count, 2) for count in counts]


def _parse_tolerance(tolerance: Any) -> float:
    try:
        text = str(tolerance).strip()
        part = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        part = math.nan
    if not 0 < part < 1:
        raise FistoolError(
            f"tolerance: expected a part of each output's range, such as 0.01 or '1%', found {excerpt(tolerance)}"
        )
    return part


def _too_large(system: System, counts: Sequence[int]) -> str | None:
    numbers, outputs = math.prod(counts) * len(system.outputs), counted(len(system.outputs), "output")
    if numbers > limits.MAX_LOOKUP_NUMBERS:
        size = " x ".join(map(str, counts[:10])) + (" x ..." if len(counts) > 10 else "")
        shown = f"{numbers:,}" if numbers < 10**18 else f"about 10^{math.log10(numbers):.0f}"
        return (
            f"a table of {size} points and {outputs} holds {shown} numbers,"
            f" past the limit of {limits.MAX_LOOKUP_NUMBERS:,}"
        )
    if max(counts) > limits.MAX_LOOKUP_POINTS:
        return f"{max(counts):,} points on one input is past the limit of {limits.MAX_LOOKUP_POINTS:,}"
    if len(counts) > limits.MAX_LOOKUP_INPUTS:  # each one doubles the corners of a cell
        return f"a table of {len(counts)} inputs is past the limit of {limits.MAX_LOOKUP_INPUTS}"
    return None


def _require_size(system: System, counts: Sequence[int], advice: str) -> None:
    if reason := _too_large(system, counts):
        raise ModelError(f"{reason}: {advice}")


def _for_size(tabulator: _Tabulator, counts: Sequence[int]) -> Lookup:
    _require_size(tabulator.system, counts, "use fewer points, or export the system itself")
    axes = list(zip(tabulator.axes(4 * max(counts)), counts, strict=True))
    lookup = tabulator.table([axis.with_count(count) for axis, count in axes])
    if lookup.rms > _COARSE:  # a trained system bends between its corners, and may have dozens of them
        unconstrained = tabulator.table([axis.with_count(count, corners_first=False) for axis, count in axes])
        lookup = unconstrained if unconstrained.rms < _REQUIRED_GAIN * lookup.rms else lookup
    for at, (variable, error) in enumerate(zip(tabulator.system.outputs, lookup.errors, strict=True)):
        if error.rms > _TOO_COARSE * error.span:
            reach = lookup.values[..., at].min(), lookup.values[..., at].max()
            why = f"; the system itself reaches {short_vector(reach)}" if np.ptp(reach) > 2 * error.span else ""
            warn(
                f"a table of {lookup.size} points is far from the system: the RMS error of {excerpt(variable.name)} is"
                f" {percent(error.rms / error.span)} of its range {short_vector(variable.range)}{why}",
                advice="use more points or narrower input ranges, or export the system itself",
            )
    return lookup


def _for_tolerance(tabulator: _Tabulator, tolerance: float) -> Lookup:
    """Tighten the error allowed along each input, until the whole table is within the tolerance."""
    system, best, least, stalls = tabulator.system, "", math.inf, 0
    _require_size(system, [2] * len(system.inputs), "export the system itself")
    axes = tabulator.axes(4 * limits.MAX_LOOKUP_POINTS if len(system.inputs) == 1 else 1)
    allowed = 2 * tolerance
    while stalls < _PATIENCE:
        points = [axis.within(allowed) for axis in axes]
        _require_size(system, list(map(len, points)), f"it is needed for a tolerance of {percent(tolerance)}{best}")
        lookup = tabulator.table(points)
        worst, name, at = max(
            (each.worst / each.span, name, each.at)
            for each, name in zip(lookup.errors, system.output_names, strict=True)
        )
        if worst <= tolerance:
            return lookup
        stalls = 0 if worst < 0.9 * least else stalls + 1
        if worst < least:
            least = worst
            best = f"; with {lookup.size} points, {excerpt(name)} is off by {percent(worst)} at {short_vector(at)}"
        tabulator.add_lines(axes, np.array([each.at for each in lookup.errors]))
        allowed *= 0.6 if stalls > 2 or worst > 2 * tolerance else 0.85
    raise ModelError(
        f"no table was found within {percent(tolerance)}{best}, and more points did not help",
        advice="the output may jump there; allow more, or give a size with {table}",
    )
