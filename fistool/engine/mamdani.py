"""The last stage of a Mamdani system: implication and aggregation on the sampled output range."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fistool.engine.arrays import FEW_COLUMNS, accumulate, aligned, call_user, combiner, pick, product
from fistool.engine.firing import Firing
from fistool.engine.membership import literal_degrees, term_banks
from fistool.engine.plan import Side, Structure
from fistool.model import FIS, Array, Clause
from fistool.model.operators import CHOOSING_DEFUZZIFIERS, OPERATORS, PEAK_MARGIN
from fistool.model.sampling import chosen_sampling

# From a sampled set to one number, by MATLAB's definitions.
#
# scikit-fuzzy's `defuzz` will not do: it interpolates between samples and takes one set at a time.


#: (samples, rows), which it may overwrite -> each row's value, and a measure that is 0 for an empty set.
Defuzzifier = Callable[[Array], tuple[Array, Array]]


def centroid_weights(method: str, samples: int) -> Array:
    """A plain sum for MATLAB's centroid; the trapezoid rule for Octave's centroid_integral."""
    weights = np.ones(samples)
    if method == "centroid_integral":
        weights[[0, -1]] = 0.5
    return weights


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


def defuzzifier(fis: FIS, points: Array, method: str | None = None) -> Defuzzifier:
    method = method or fis.defuzz_method
    moments = np.array([np.ones(len(points)), points]) * centroid_weights(method, len(points))
    if method in ("centroid", "centroid_integral"):
        return partial(_centroid, moments)
    if method == "bisector":
        return partial(_bisector, points)
    if method == "mom":
        return partial(_mean_of_maxima, moments)
    if method == "mom_first":
        return partial(_first_maxima, points)
    if method in CHOOSING_DEFUZZIFIERS:
        rising = preference(method, points)[::-1]
        ranks = np.argsort(rising).astype(np.min_scalar_type(len(points)))
        return partial(_preferred_maximum, points[rising], ranks[:, None])
    return partial(_user_defined, fis, points)


def merges(fis: FIS) -> bool:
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
        self._merge = OPERATORS[fis.agg_method].ufunc if merges(fis) else None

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
        self._apart: list[int] = []
        covered = np.zeros(self._samples, dtype=bool)
        for at, (span, _) in enumerate(self._sets if self._built_in else []):
            if span.stop and not covered[span].any():
                covered[span] = True
                self._apart.append(at)
        self._between = np.flatnonzero(~covered)
        self._rest = np.setdiff1d(np.arange(len(self._sets)), self._apart)
        self._longest = max((len(curve) for _, curve in self._sets), default=0)

    def _support(self, curve: Array) -> tuple[slice, Array]:
        """Where a set is above 0, which is all that a built-in operator can be changed by."""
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
        for at in self._apart:
            span, curve = self._sets[at]
            self._imply(curve, levels[at], out=aggregate[span])
        aggregate[self._between] = 0
        rest = self._rest[np.logical_or.reduce(levels, axis=1)[self._rest]] if self._built_in else self._rest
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
        self._defuzzify = defuzzifier(structure.fis, self.points)

    def crisp(self, columns: Array, nodes: Array) -> tuple[Array, Array]:
        """Each row's value, and a measure of its aggregate set, which is 0 where there is no value."""
        return self._defuzzify(self.aggregators[0].aggregate(nodes))
