"""Levenberg-Marquardt on a rule base's weights, its conclusions' settings and the peaks that its rules use."""

from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from fistool.learning.readable.conclusions import Answer, Conclusions
from fistool.learning.readable.rule_base import USUAL_WEIGHT, WEIGHTS, RuleBase
from fistool.learning.readable.vocabulary import Conditions
from fistool.model import Array

#: The priors' standard deviations: of a peak's rank around its home, and of a weight's logarithm around the usual one.
_RANK_SPREAD, _WEIGHT_SPREAD = 0.05, 0.4
#: A step that cuts the deviance by less is the last.
_SETTLED = 0.3


class Point(NamedTuple):
    """A rule base with all that it makes of the rows."""

    base: RuleBase
    #: Where every peak lies, and how fast it moves with its rank.
    peaks: Array
    speeds: Array
    #: (ramps in use, rows)
    ramps: Array
    #: (most conditions, rules, rows)
    degrees: Array
    #: (rules, rows)
    strengths: Array
    answer: Answer
    #: How far each number is from what its prior expects, and then each rule's untruth. Their squares are penalties.
    doubts: Array
    #: (rules, settings): how fast each untruth grows with each setting.
    doubt_slopes: Array
    #: How fast the deviance grows with the squared errors.
    precision: float


class Tuner:
    """Tunes rule bases that have the same premises. Its numbers are the log weights, the ranks and then the settings.

    A *slot* is one condition of one rule. Its degree is a sum of rows of the basis that `Conditions` describes.
    """

    def __init__(self, conditions: Conditions, conclusions: Conclusions, base: RuleBase) -> None:
        self._conditions, self._conclusions = conditions, conclusions
        slots = base.premises[:, base.premises.any(axis=0)].T
        self._shape, slots = slots.shape, slots.ravel()
        ends = np.concatenate([conditions.plus[slots], conditions.minus[slots], [1]])
        used, places = np.unique(ends, return_inverse=True)
        signs, each = np.where(conditions.negated[slots], -1.0, 1.0), np.arange(len(slots))
        #: (slots, rows of the basis in use): the sign with which each row enters each slot.
        self._mix = np.zeros((len(slots), len(used)))
        self._mix[each, places[: len(slots)]] += signs
        self._mix[each, places[len(slots) : -1]] -= signs
        self._mix[:, places[-1]] += signs < 0
        is_fixed = used < len(conditions.fixed)
        self._fixed, self._ramps = conditions.fixed[used[is_fixed]], used[~is_fixed] - len(conditions.fixed)
        feet = conditions.ramp_feet[self._ramps]
        #: The peaks at either end of those ramps, and the position among them of each ramp's foot.
        self._moving = np.array(sorted({*feet.tolist(), *(feet + 1).tolist()}), dtype=np.intp)
        self._feet = np.searchsorted(self._moving, feet)
        self._stiffness = np.repeat([1 / _WEIGHT_SPREAD, 1 / _RANK_SPREAD], [len(base), len(self._moving)])
        self._home = np.append(np.full(len(base), np.log(USUAL_WEIGHT)), conditions.peaks.home[self._moving])

    def _numbers(self, base: RuleBase) -> Array:
        return np.concatenate([np.log(base.weights), base.ranks[self._moving], base.settings])

    def at(self, base: RuleBase) -> Point:
        peaks, speeds = self._conditions.peaks.values(base.ranks)
        ramps = self._conditions.ramps(self._ramps, peaks)
        degrees = (self._mix @ np.concatenate([self._fixed, ramps])).reshape(*self._shape, -1)
        strengths = degrees.prod(axis=0)
        answer = self._conclusions.answer(base, strengths * base.weights[:, None])
        doubts, slopes = self._conclusions.prior(base, strengths)
        doubts = np.concatenate([(self._numbers(base)[: len(self._home)] - self._home) * self._stiffness, doubts])
        deviance, precision = self._conclusions.deviance(float(answer.errors @ answer.errors))
        base = replace(base, misfit=deviance + float(doubts @ doubts))
        return Point(base, peaks, speeds, ramps, degrees, strengths, answer, doubts, slopes, precision)

    def slopes(self, point: Point) -> Array:
        """(numbers, rows): how fast each error grows with each number."""
        base, ramps, degrees = point.base, point.ramps, point.degrees
        by_strength = (self._conclusions.mixtures(base) * base.weights[:, None]) @ point.answer.pulls
        # A strength is a product of degrees, so its slope by one of them is the product of the others.
        by_degree = np.empty_like(degrees)
        by_degree[:] = by_strength
        for slot, other in permutations(range(len(degrees)), 2):
            by_degree[slot] *= degrees[other]
        peaks, speeds = point.peaks[self._moving], point.speeds[self._moving]
        by_ramp = self._mix[:, len(self._fixed) :].T @ by_degree.reshape(len(self._mix), -1)
        by_ramp *= (ramps > 0) & (ramps < 1)
        by_ramp /= (peaks[self._feet] - peaks[self._feet + 1])[:, None]
        by_top, by_peak = by_ramp * ramps, np.zeros((len(peaks), ramps.shape[1]))
        by_peak[self._feet] = by_ramp - by_top
        by_peak[self._feet + 1] += by_top
        return np.concatenate([by_strength * point.strengths, by_peak * speeds[:, None], point.answer.slopes])

    def normal_equations(self, point: Point, slopes: Array) -> tuple[Array, Array]:
        """Half the misfit's curvature and gradient."""
        curvature, gradient = point.precision * (slopes @ slopes.T), point.precision * (slopes @ point.answer.errors)
        own = len(self._home)
        diagonal = curvature.reshape(-1)[:: len(curvature) + 1]
        diagonal[:own] += self._stiffness**2
        diagonal[own:] += 1e-3  # so that a setting which no rule uses leaves the equations solvable
        curvature[own:, own:] += point.doubt_slopes.T @ point.doubt_slopes
        gradient[:own] += self._stiffness * point.doubts[:own]
        gradient[own:] += point.doubts[own:] @ point.doubt_slopes
        return curvature, gradient

    def _moved(self, base: RuleBase, numbers: Array) -> RuleBase:
        ranks, own = self._conditions.peaks.home.copy(), len(self._home)
        ranks[self._moving] = numbers[len(base) : own]
        weights, settings = np.exp(numbers[: len(base)]), self._conclusions.lawful(base, numbers[own:])
        return replace(base, weights=weights, ranks=self._conditions.peaks.lawful(ranks), settings=settings)

    def tuned(self, base: RuleBase, steps: int, goal: float = np.inf) -> RuleBase:
        """The base after up to so many steps. It gives up early if the misfit falls too slowly to reach `goal`."""
        peaks, (least, most) = self._conditions.peaks, self._conclusions.bounds(base)
        low = np.concatenate([np.full(len(base), np.log(WEIGHTS[0])), peaks.low[self._moving], least])
        high = np.concatenate([np.full(len(base), np.log(WEIGHTS[1])), peaks.high[self._moving], most])
        point, damping = self.at(base), 0.02
        for left in range(steps - 1, -1, -1):
            curvature, gradient = self.normal_equations(point, self.slopes(point))
            numbers, before = self._numbers(point.base), point.base.misfit
            free = np.flatnonzero(np.where(gradient > 0, numbers > low + 1e-9, numbers < high - 1e-9))
            curvature = curvature[free][:, free]
            for _ in range(3):
                moved = numbers.copy()
                moved[free] -= np.linalg.solve(curvature + damping * np.diag(curvature.diagonal()), gradient[free])
                trial = self.at(self._moved(base, moved.clip(low, high)))
                if trial.base.misfit < before:
                    point, damping = trial, damping / 4
                    break
                damping *= 10
            gain = before - point.base.misfit
            if gain < _SETTLED or point.base.misfit - gain * min(left, 2) > goal:
                break
        return point.base
