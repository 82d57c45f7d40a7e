"""The last stage of an interval type-2 system: exact type reduction."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fistool.engine.arrays import accumulate, aligned, call_user, product
from fistool.engine.firing import Firing
from fistool.engine.mamdani import Aggregator, SampledOutput
from fistool.engine.plan import Structure
from fistool.engine.sugeno import consequent_values, literal_coefficients
from fistool.model import FIS, Array
from fistool.model.operators import TYPE_REDUCERS

#: The left and the right ends, and a measure that is 0 where there is no interval.
Interval = tuple[Any, Array]

#: Up to this many merged terms, a dense matrix sums the rules' strengths faster than gathering them.
_DENSE_TERMS = 64


def _extreme_mean(start: Array, slack: Array, points: Array, direction: int) -> Array:
    """The least (direction 1) or greatest mean reached as each point's slack joins the (weight, moment) start."""
    sums = aligned(len(slack), 2, slack.shape[1])
    sums[:, 0] = slack
    np.multiply(slack, points, out=sums[:, 1])
    sums[0] += start
    accumulate(sums)
    return (np.fmin if direction > 0 else np.fmax).reduce(sums[:, 1] / sums[:, 0])


def mean_bounds(points: Array, upper: Array, lower: Array) -> Interval:
    """The least and greatest weighted means of rising points, with each weight between its bounds.

    The least takes the upper weights up to some switch point and the lower ones after it; the greatest does
    the reverse. Trying every switch point is exact, and needs no iteration.
    """
    start, slack = np.array([np.add.reduce(lower), np.einsum("ij,ij->j", lower, points)]), upper - lower
    left, right = (_extreme_mean(start, slack[::way], points[::way], way) for way in (1, -1))
    return (left, right), np.add.reduce(upper)


class _GridBounds:
    """`mean_bounds` for many fixed points: find the stretch that holds the switch point, then try only that one."""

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
        sums = self._moments @ slack.reshape(stretches, length, -1)
        ends = []
        for way in (1, -1):
            before = accumulate(np.concatenate([start[None], sums[::way][:-1]]))
            weight, moment = before[1:, 0], before[1:, 1]
            # A stretch moves the mean further only if it starts beyond the mean so far.
            beyond = (np.greater if way > 0 else np.less)(moment, weight * self._points[::way, ::way][1:, :1])
            passed = np.add.reduce(beyond | (weight == 0), dtype=np.int32)
            samples = (passed if way > 0 else stretches - 1 - passed) * length + np.arange(length)[::way, None]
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
        side, self._reduce = structure.outputs[output], _reducer(structure.fis, mean_bounds)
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
            order = arrays[0].argsort(axis=0) * rows + np.arange(rows)
            arrays = [array.take(order) for array in arrays]
        return self._reduce(*arrays)
