"""The last stage of a Mamdani system: implication and aggregation on the sampled output range."""

from collections import defaultdict

import numpy as np

from fistool.engine.arrays import FEW_COLUMNS, aligned, pick, product
from fistool.engine.defuzzify import defuzzifier
from fistool.engine.firing import Firing, modified
from fistool.engine.functions import combiner
from fistool.engine.membership import membership
from fistool.model import FIS, Array, Clause, Variable, clause
from fistool.model.operators import OPERATORS


def sample_points(variable: Variable, samples: int) -> Array:
    return np.linspace(*variable.range, samples)


def consequent_curve(fis: FIS, output: int, meaning: Clause, points: Array, lower: bool = False) -> Array:
    """The set that a rule concludes, at these points. NOT swaps the bounds of a type-2 term."""
    term = fis.outputs[output].terms[meaning.term]
    return modified(membership(fis, term, points, lower=lower != meaning.negated), meaning)


class Aggregator:
    """From node strengths to one output's aggregate set, (samples, rows)."""

    def __init__(self, fis: FIS, output: int, firing: Firing, points: Array, lower: bool = False) -> None:
        self._samples = len(points)
        self._imply, self._join = combiner(fis, fis.imp_method), combiner(fis, fis.agg_method)
        self._built_in = fis.imp_method in OPERATORS and fis.agg_method in OPERATORS
        self._is_linear = (self._imply, self._join) == (np.multiply, np.add)
        # Under max, and under prod with sum, rules that conclude the same set act as one.
        self._merge: np.ufunc | None = None
        if self._is_linear or (self._built_in and self._join is np.maximum):
            self._merge = OPERATORS[fis.agg_method].ufunc

        groups: dict[object, list[int]] = defaultdict(list)
        for at, rule in enumerate(fis.rules):
            if index := rule.consequent[output]:
                groups[index if self._merge else at].append(at)
        members = [at for rules in groups.values() for at in rules]
        self._nodes = firing.node_of_rule[members]
        self._weights = firing.weights[members, None] if (firing.weights[members] != 1).any() else None
        self._bounds = np.cumsum([0, *map(len, groups.values())])

        meanings = [clause(fis.rules[rules[0]].consequent[output]) for rules in groups.values()]
        curves = {each: consequent_curve(fis, output, each, points, lower) for each in set(meanings) if each}
        supports = {meaning: self._support(curve) for meaning, curve in curves.items()}
        self._sets = [supports[meaning] for meaning in meanings if meaning]
        if self._is_linear:
            self._curves = np.array([curves[meaning] for meaning in meanings if meaning]).T

        # Sets that lie apart from each other are written in place; only the rest have to be joined.
        self._apart: list[int] = []
        covered = np.zeros(len(points), dtype=bool)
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
            return product(self._curves, levels)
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


class MamdaniOutput:
    def __init__(self, fis: FIS, output: int, firing: Firing, samples: int) -> None:
        self.points = sample_points(fis.outputs[output], samples)
        self.aggregator = Aggregator(fis, output, firing, self.points)
        self._defuzzify = defuzzifier(fis, self.points)
        self.width = samples

    def crisp(self, columns: Array, nodes: Array) -> tuple[Array, Array]:
        """Each row's value, and a measure of its aggregate set, which is 0 where there is no value."""
        return self._defuzzify(self.aggregator.aggregate(nodes))
