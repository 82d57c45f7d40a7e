"""The last stage of inference, from the rules' strengths to one output's value: Sugeno, Mamdani and type-2.

Each kind of output has a `crisp` method, and a `width`: about how many numbers it needs for one row.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fistool.data.frames import floats
from fistool.engine.arrays import (
    FEW_COLUMNS,
    Indices,
    accumulate,
    adder,
    aligned,
    call_user,
    combiner,
    pick,
    product,
    selection,
)
from fistool.engine.firing import Firing, literal_degrees, term_banks
from fistool.engine.plan import Side, Structure
from fistool.errors import DataError, ModelError, require_choice
from fistool.model import FIS, Array, Clause
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, OPERATORS, PEAK_MARGIN, TYPE_REDUCERS
from fistool.model.sampling import chosen_sampling

# Sugeno: the weighted mean or sum of the rules' consequents.


def literal_coefficients(structure: Structure, side: Side, numbers: Array) -> Array:
    """(literals, inputs + 1), the constant last. A rule that leaves the output out has zeros."""
    coefficients = np.zeros((side.term_count + len(side.derived), len(structure.inputs.variables) + 1))
    for group in side.groups:
        coefficients[group.rows, -len(group.slots) :] = numbers[side.params][group.slots.T]
    for row, literal in enumerate(side.derived, side.term_count):
        if isinstance(literal, Clause):
            coefficients[row] = coefficients[literal.term]
    return coefficients


def literal_roots(side: Side) -> Array:
    """The power of a rule's strength for each literal: Octave takes the root for a hedged consequent."""
    derived = [1 / literal.power if isinstance(literal, Clause) else 1.0 for literal in side.derived]
    return np.concatenate([np.ones(side.term_count), derived])


def consequent_values(coefficients: Array, columns: Array) -> Array:
    """(consequents, rows): each consequent's value; a single column if all are constant."""
    if not coefficients[:, :-1].any():
        return coefficients[:, -1:]
    return product(coefficients[:, :-1], columns) + coefficients[:, -1:]


class Shares(NamedTuple):
    """An output as a linear function of its terms' coefficients, which is how training solves for them."""

    #: (terms, rows): the weight of each consequent.
    shares: Array
    #: The rules' total strength.
    total: Array
    #: The output's default, or its range's midpoint, where no rule fires, else 0.
    fallback: Array | float

    def values(self, coefficients: Array, columns: Array) -> Array:
        """From (terms, inputs + 1), and the inputs with a last row of ones."""
        return np.einsum("ij,ij->j", coefficients.T @ self.shares, columns) + self.fallback


class SugenoOutput:
    """One matrix product gives sum(w), sum(w k) and sum(w p) for each input's slope p, over all the rules."""

    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing) -> None:
        self._side = side = structure.outputs[output]
        midpoint = structure.limits(numbers)[1][output].mean()
        # Only training uses this, and it needs a number even where the default is "nan".
        self._fallback = default if isinstance(default := side.variables[0].default, float) else midpoint
        self.averages = structure.fis.defuzz_method == "wtaver"
        self.coefficients = literal_coefficients(structure, side, numbers)
        #: Each rule's row of `coefficients`, and the power of its strength.
        self.literal_of: Indices = side.literal_of[:, 0]
        self.roots = literal_roots(side)[self.literal_of]
        sloped = np.flatnonzero(self.coefficients[:, :-1].any(axis=0))
        self._sloped = selection(sloped) if len(sloped) else None

        # A rule with a hedged consequent gets a node of its own, after the shared ones.
        hedged = np.flatnonzero(self.roots != 1)
        self.is_hedged = bool(len(hedged))
        self._hedged, self._powers = firing.node_of_rule[hedged], self.roots[hedged, None]
        node_of_rule = firing.node_of_rule.copy()
        node_of_rule[hedged] = firing.count + np.arange(len(hedged))

        # The matrix has a row for each of those sums, and a column for each node.
        by_literal = np.column_stack([np.ones(len(self.coefficients)), self.coefficients[:, [-1, *sloped]]])
        by_node = np.zeros((firing.count + len(hedged), by_literal.shape[1]))
        np.add.at(by_node, node_of_rule, by_literal[self.literal_of] * (firing.weights**self.roots)[:, None])
        self._matrix = np.ascontiguousarray(by_node.T)
        self.width, self._last_literals = len(self._matrix), firing.last_literals

    @cached_property
    def _by_last_literal(self) -> Array:
        by_last = self._matrix.reshape(self.width, -1, self._last_literals).transpose(0, 2, 1)
        return by_last.reshape(self.width * self._last_literals, -1)

    def crisp(self, columns: Array, nodes: Array, last: Array | None = None) -> tuple[Array, Array]:
        """Each row's value, and its total strength, which is 0 where there is no value.

        Given the nodes' `last` factor apart, it sums first and multiplies after, and never forms the rules' strengths.
        """
        if self.is_hedged:
            nodes = np.concatenate([nodes, nodes[self._hedged] ** self._powers])
        if last is None:
            sums = product(self._matrix, nodes)
        else:
            sums = np.einsum("ktn,tn->kn", product(self._by_last_literal, nodes).reshape(-1, *last.shape), last)
        total, values = sums[0], sums[1]
        if self._sloped is not None:
            sums[2:] *= pick(columns, self._sloped)
            values = np.add.reduce(sums[1:])
        return values / total if self.averages else values, total

    @cached_property
    def by_term(self) -> Any:
        """The matrix that sums the rules of each term; None where rule k concludes term k."""
        literals = self._side.literals
        terms = np.array([each.term if isinstance(each, Clause) else -1 for each in literals])[self.literal_of]
        if np.array_equal(terms, np.arange(self._side.term_count)):
            return None
        concluding = np.flatnonzero(terms >= 0)
        return adder(terms[concluding], concluding, (self._side.term_count, len(terms)))

    def shares(self, strengths: Array) -> Shares:
        """From (rules, rows)."""
        if self.is_hedged:
            strengths = strengths ** self.roots[:, None]
        total = strengths.sum(axis=0)
        shares = strengths if self.by_term is None else self.by_term @ strengths
        if total.all():
            return Shares(shares / total if self.averages else shares, total, 0.0)
        unfired = total == 0
        return Shares(shares / (total + unfired) if self.averages else shares, total, self._fallback * unfired)


class SingletonOutput:
    """The defuzzifier cogs: a mean of the terms, each weighted by the aggregate of the rules that conclude it."""

    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing) -> None:
        side, self._join = structure.outputs[output], combiner(structure.fis, structure.fis.agg_method)
        self.coefficients = literal_coefficients(structure, side, numbers)[: side.term_count]
        self._literal_of = side.literal_of[:, 0]
        rules = np.flatnonzero(self._literal_of < side.term_count)
        columns = self._literal_of[rules], firing.node_of_rule[rules], firing.weights[rules]
        self._rules = list(zip(*(column.tolist() for column in columns), strict=True))
        self.width = 2 * side.term_count + 1

    def _levels(self, nodes: Array) -> Array:
        levels = np.zeros((len(self.coefficients), nodes.shape[1]))
        for term, node, weight in self._rules:
            self._join(levels[term], nodes[node] if weight == 1 else nodes[node] * weight, out=levels[term])
        return levels

    def parts(self, nodes: Array, strengths: Array) -> Array:
        """For one row, each rule's part of its term's level, in proportion to its strength."""
        sums = np.bincount(self._literal_of, strengths, len(self.coefficients) + 1)
        levels = np.append(self._levels(nodes), 0)  # a rule that leaves the output out has none
        return np.nan_to_num(strengths * (levels / sums)[self._literal_of])

    def crisp(self, columns: Array, nodes: Array) -> tuple[Array, Array]:
        levels = self._levels(nodes)
        total = levels.sum(axis=0)
        return (levels * consequent_values(self.coefficients, columns)).sum(axis=0) / total, total

    def shares(self, strengths: Array) -> Shares:
        raise ModelError("the defuzzifier 'cogs' cannot be trained by gradients: use 'wtaver', or a method of search")


# Mamdani: implication, aggregation and defuzzification on the sampled range, by MATLAB's definitions.
# scikit-fuzzy's `defuzz` will not do: it interpolates between samples and takes one set at a time.

#: Takes sets (samples, rows), which it may overwrite. Gives each row's value, and a mass that is 0 for an empty set.
Defuzzifier = Callable[[Array], tuple[Array, Array]]


def preference(method: str, points: Array) -> np.ndarray:
    """The samples in the order that a method prefers them. som and lom go by magnitude, the first on a tie."""
    sizes = np.abs(points) if method in ("som", "lom") else points
    return np.argsort(sizes * (1 if method in ("som", "leftmost") else -1), kind="stable")


def _centroid(moments: Array, aggregate: Array) -> tuple[Array, Array]:
    area, moment = product(moments, aggregate)
    return moment / area, area


def _bisector(points: Array, aggregate: Array) -> tuple[Array, Array]:
    running = accumulate(aggregate)
    area = running[-1]
    return points[np.add.reduce(running[:-1] < area / 2, dtype=np.int32)], area


def _mean_of_maxima(moments: Array, aggregate: Array) -> tuple[Array, Array]:
    peak = aggregate.max(axis=0)
    return _centroid(moments, np.equal(aggregate, peak, out=aggregate))[0], peak


def _first_maxima(points: Array, aggregate: Array) -> tuple[Array, Array]:
    peak = aggregate.max(axis=0)
    is_top = aggregate > np.maximum(peak - PEAK_MARGIN, 0)
    first = is_top.argmax(axis=0)
    is_past = ~is_top & (np.arange(len(points))[:, None] > first)
    last = np.where(is_past.any(axis=0), is_past.argmax(axis=0), len(points)) - 1
    return (points[first] + points[last]) / 2, peak


def _preferred_maximum(ranked_points: Array, ranks: np.ndarray, aggregate: Array) -> tuple[Array, Array]:
    peak = aggregate.max(axis=0)
    return ranked_points[((aggregate == peak) * ranks).max(axis=0)], peak


def _user_defined(fis: FIS, points: Array, aggregate: Array) -> tuple[Array, Array]:
    area = aggregate.sum(axis=0)
    values = np.full(len(area), np.nan)
    for row in np.flatnonzero(area > 0):
        values[row] = call_user(fis, fis.defuzz_method, (), points, aggregate[:, row])
    return values, area


def _built_in_defuzzifier(method: str, points: Array) -> Defuzzifier:
    moments = np.array([np.ones(len(points)), points])
    if method == "centroid_integral":  # Octave's trapezoid rule, where MATLAB's centroid is a plain sum
        moments[:, [0, -1]] /= 2
    if method in ("centroid", "centroid_integral"):
        return partial(_centroid, moments)
    if method == "bisector":
        return partial(_bisector, points)
    if method == "mom":
        return partial(_mean_of_maxima, moments)
    if method == "mom_first":
        return partial(_first_maxima, points)
    rising = preference(method, points)[::-1]
    ranks = np.argsort(rising).astype(np.min_scalar_type(len(points)))
    return partial(_preferred_maximum, points[rising], ranks[:, None])


def _defuzzifier(fis: FIS, points: Array) -> Defuzzifier:
    if fis.defuzz_method in MAMDANI_DEFUZZIFIERS:
        return _built_in_defuzzifier(fis.defuzz_method, points)
    return partial(_user_defined, fis, points)


def defuzzify(x: Any, degrees: Any, method: str = "centroid") -> float:
    """One number for the fuzzy set that has these degrees at the points x, as MATLAB's defuzz gives it.

    method: "centroid", "bisector", "mom", "som", "lom", or another that a Mamdani system takes.
    """
    require_choice("method", method, MAMDANI_DEFUZZIFIERS)
    points, heights = (np.atleast_1d(floats(*each).squeeze()) for each in ((x, "x"), (degrees, "degrees")))
    if points.ndim != 1 or points.shape != heights.shape:
        raise DataError(
            f"expected a list of points and a degree for each, found shapes {points.shape} and {heights.shape}"
        )
    if not (np.isfinite([points, heights]).all() and (heights >= 0).all() and heights.any()):
        raise DataError("expected finite points, and finite degrees from 0 of which at least one is above 0")
    return float(_built_in_defuzzifier(method, points)(heights[:, None].copy())[0][0])


def can_merge_rules(fis: FIS) -> bool:
    """Whether rules that conclude the same set act as one rule: so they do under max, and under prod with sum."""
    imply, join = (OPERATORS[name].ufunc if name in OPERATORS else name for name in (fis.imp_method, fis.agg_method))
    return (join is np.maximum and not isinstance(imply, str)) or (imply, join) == (np.multiply, np.add)


class Aggregator:
    """From node strengths to one output's aggregate set, (samples, rows). `curves` is (literals, samples)."""

    def __init__(self, fis: FIS, side: Side, firing: Firing, curves: Array) -> None:
        self.curves, self._samples = curves, curves.shape[1]
        self._imply, self._join = combiner(fis, fis.imp_method), combiner(fis, fis.agg_method)
        self._built_in = fis.imp_method in OPERATORS and fis.agg_method in OPERATORS
        self._is_linear = (self._imply, self._join) == (np.multiply, np.add)
        self._merge = OPERATORS[fis.agg_method].ufunc if can_merge_rules(fis) else None

        self._literal_of = side.literal_of[:, 0]
        members = np.flatnonzero(np.array([isinstance(each, Clause) for each in side.literals])[self._literal_of])
        concluded = self._literal_of[members]
        if self._merge:
            members = members[np.argsort(concluded, kind="stable")]
            concluded, sizes = np.unique(concluded, return_counts=True)
            self._bounds = np.cumsum([0, *sizes])
        self._nodes = firing.node_of_rule[members]
        self._weights = firing.weights[members, None] if (firing.weights[members] != 1).any() else None
        supports = {literal: self._support(curves[literal]) for literal in set(concluded.tolist())}
        self._sets = [supports[literal] for literal in concluded.tolist()]
        if self._is_linear:
            self._matrix = curves[concluded].T
        #: The terms that some rule concludes, and that are 0 at every sample.
        self.missed = [each for each in sorted(supports) if each < side.term_count and not curves[each].any()]

        # Sets that lie apart from each other are written in place; only the rest have to be joined.
        self._disjoint: list[int] = []
        covered = np.zeros(self._samples, dtype=bool)
        for at, (span, _) in enumerate(self._sets if self._built_in else []):
            if span.stop and not covered[span].any():
                covered[span] = True
                self._disjoint.append(at)
        self._uncovered = np.flatnonzero(~covered)
        self._overlapping = np.setdiff1d(np.arange(len(self._sets)), self._disjoint)
        self._longest = max((len(curve) for _, curve in self._sets), default=0)

    def _support(self, curve: Array) -> tuple[slice, Array]:
        """The span where a set is above 0, and its degrees there. With built-in operators, the rest has no effect."""
        above = np.flatnonzero(curve) if self._built_in else np.arange(len(curve))
        span = slice(above[0], above[-1] + 1) if len(above) else slice(0, 0)
        return span, curve[span, None]

    def _levels(self, nodes: Array) -> Array:
        """(sets, rows): the strength with which each set is concluded."""
        strengths = pick(nodes, self._nodes)
        if self._weights is not None:
            strengths *= self._weights
        if self._merge is None or len(self._sets) == len(strengths):
            return strengths
        if nodes.shape[1] < FEW_COLUMNS:
            return self._merge.reduceat(strengths, self._bounds[:-1])
        levels = aligned(len(self._sets), nodes.shape[1])
        for level, start, stop in zip(levels, self._bounds, self._bounds[1:], strict=False):
            self._merge.reduce(strengths[start:stop], out=level)
        return levels

    def aggregate(self, nodes: Array) -> Array:
        levels = self._levels(nodes)
        if self._is_linear and self._sets:
            return product(self._matrix, levels)
        aggregate = aligned(self._samples, nodes.shape[1])
        for at in self._disjoint:
            span, curve = self._sets[at]
            self._imply(curve, levels[at], out=aggregate[span])
        aggregate[self._uncovered] = 0
        rest = (
            self._overlapping[np.logical_or.reduce(levels, axis=1)[self._overlapping]]
            if self._built_in
            else self._overlapping
        )
        implied = aligned(self._longest, nodes.shape[1])
        for at in rest.tolist():
            span, curve = self._sets[at]
            covered = aggregate[span]
            self._join(covered, self._imply(curve, levels[at], out=implied[: len(curve)]), out=covered)
        return aggregate

    def implied(self, rules: list[int], strengths: Array) -> Array:
        """(rules, samples): the sets that these rules contribute at these strengths."""
        return self._imply(self.curves[self._literal_of[rules]], strengths[:, None])


class SampledOutput:
    """An output's sample points, and an Aggregator for each bound."""

    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing, samples: int | None) -> None:
        fis, side = structure.fis, structure.outputs[output]
        sampling = chosen_sampling(fis.sampling, samples)
        self.width = sampling.samples
        self.points = sampling.points(*structure.limits(numbers)[1][output])
        with np.errstate(all="ignore"):
            degrees = [bank.degrees(self.points[None]) for bank in term_banks(fis, side, numbers)]
        self.aggregators = [Aggregator(fis, side, firing, curves) for curves in literal_degrees(side, degrees)]


class MamdaniOutput(SampledOutput):
    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing, samples: int | None) -> None:
        super().__init__(structure, numbers, output, firing, samples)
        self._defuzzify = _defuzzifier(structure.fis, self.points)

    def crisp(self, columns: Array, nodes: Array) -> tuple[Array, Array]:
        """Each row's value, and a measure of its aggregate set, which is 0 where there is no value."""
        return self._defuzzify(self.aggregators[0].aggregate(nodes))


# Interval type-2: exact type reduction.

#: The left and the right ends, and a measure that is 0 where there is no interval.
Interval = tuple[Any, Array]

#: Up to this many merged terms, a dense matrix sums the rules' strengths faster than gathering them.
_DENSE_TERMS = 64


def _extreme_mean(start: Array, slack: Array, points: Array, direction: int) -> Array:
    """The least (direction 1) or greatest mean that is reached as one point after another takes its upper weight.

    `start` is the total weight and the moment before that, and `slack` is each point's upper weight less its lower.
    """
    sums = aligned(len(slack), 2, slack.shape[1])
    sums[:, 0] = slack
    np.multiply(slack, points, out=sums[:, 1])
    sums[0] += start
    accumulate(sums)
    return (np.fmin if direction > 0 else np.fmax).reduce(sums[:, 1] / sums[:, 0])


def _mean_bounds(points: Array, upper: Array, lower: Array) -> Interval:
    """The least and greatest weighted means of rising points, with each weight between its bounds.

    The least takes the upper weights up to some switch point and the lower ones after it; the greatest does
    the reverse. Trying every switch point is exact, and needs no iteration.
    """
    start, slack = np.array([np.add.reduce(lower), np.einsum("ij,ij->j", lower, points)]), upper - lower
    left, right = (_extreme_mean(start, slack[::way], points[::way], way) for way in (1, -1))
    return (left, right), np.add.reduce(upper)


class _GridBounds:
    """`_mean_bounds` for many fixed points: find the stretch that holds the switch point, then try only that one."""

    def __init__(self, points: Array) -> None:
        length = math.isqrt(len(points))
        self._points = np.pad(points, (0, -len(points) % length), mode="edge").reshape(-1, length)
        self._moments = np.stack([np.ones_like(self._points), self._points], axis=1)
        self._whole = np.array([np.ones(len(points)), points])

    def __call__(self, _: Array, upper: Array, lower: Array) -> Interval:
        stretches, length = self._points.shape
        rows = np.arange(upper.shape[1])
        slack = aligned(self._points.size, len(rows))
        np.subtract(upper, lower, out=slack[: len(upper)])
        slack[len(upper) :] = 0
        start = product(self._whole, lower)
        sums = self._moments @ slack.reshape(stretches, length, -1)  # each stretch's slack, as (weight, moment)
        ends = []
        for way in (1, -1):  # from the left for the least mean, and from the right for the greatest
            # The weight and the moment on reaching each stretch, if all before it have taken their upper weights.
            before = accumulate(np.concatenate([start[None], sums[::way][:-1]]))
            weight, moment = before[1:, 0], before[1:, 1]
            # A stretch moves the mean further only if it starts beyond the mean so far.
            beyond = (np.greater if way > 0 else np.less)(moment, weight * self._points[::way, ::way][1:, :1])
            passed = np.add.reduce(beyond | (weight == 0), dtype=np.int32)
            stretch = passed if way > 0 else stretches - 1 - passed  # for each row, the one with the switch point
            samples = stretch * length + np.arange(length)[::way, None]
            own = slack.take(samples * len(rows) + rows), self._points.take(samples)
            ends.append(_extreme_mean(before[passed, :, rows].T, *own, way))
        return ends, start[0] + np.add.reduce(sums[:, 0])


def _user_bounds(fis: FIS, points: Array, upper: Array, lower: Array) -> Interval:
    total = upper.sum(axis=0)
    points = np.broadcast_to(points, upper.shape)
    ends = np.full((2, len(total)), np.nan)
    for row in np.flatnonzero(total > 0):
        ends[:, row] = call_user(fis, str(fis.type_reduction), (2,), points[:, row], upper[:, row], lower[:, row])
    return ends, total


def _reducer(fis: FIS, built_in: Callable[[Array, Array, Array], Interval]) -> Callable[..., Interval]:
    return built_in if fis.type_reduction in TYPE_REDUCERS else partial(_user_bounds, fis)


class Type2Mamdani(SampledOutput):
    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing, samples: int | None) -> None:
        super().__init__(structure, numbers, output, firing, samples)
        self._reduce = _reducer(structure.fis, _GridBounds(self.points))

    def crisp(self, columns: Array, *bounds: Array) -> Interval:
        return self._reduce(self.points[:, None], *map(Aggregator.aggregate, self.aggregators, bounds))


class Type2Sugeno:
    """Rules with the same consequent lie at the same point, so their strengths are summed first."""

    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing) -> None:
        side, self._reduce = structure.outputs[output], _reducer(structure.fis, _mean_bounds)
        by_rule = literal_coefficients(structure, side, numbers)[side.literal_of[:, 0]]
        # np.unique sorts, which for constants is the order that reduction needs.
        self._coefficients, point_of_rule = np.unique(by_rule, axis=0, return_inverse=True)
        order = np.argsort(point_of_rule, kind="stable")
        self._nodes, self._weights = firing.node_of_rule[order], firing.weights[order, None]
        self._starts = np.flatnonzero(np.diff(point_of_rule[order], prepend=-1))
        self._matrix = None
        if len(self._starts) <= _DENSE_TERMS:
            self._matrix = np.zeros((len(self._starts), firing.count))
            np.add.at(self._matrix, (point_of_rule, firing.node_of_rule), firing.weights)
        self.width = 2 * len(self._starts)

    def _summed(self, nodes: Array) -> Array:
        if self._matrix is not None:
            return product(self._matrix, nodes)
        strengths = nodes[self._nodes] * self._weights
        return strengths if len(strengths) == len(self._starts) else np.add.reduceat(strengths, self._starts)

    def crisp(self, columns: Array, upper: Array, lower: Array) -> Interval:
        arrays = [consequent_values(self._coefficients, columns), self._summed(upper), self._summed(lower)]
        if self._coefficients[:, :-1].any():
            rows = columns.shape[1]
            order = arrays[0].argsort(axis=0) * rows + np.arange(rows)  # flat indices that sort each column
            arrays = [array.take(order) for array in arrays]
        return self._reduce(*arrays)
