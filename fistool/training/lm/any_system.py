"""The method "lm" for Mamdani and type-2 systems and for trees, in which no number can be solved for on its own.

The equations are those of `lm/sugeno.py`, with every free number in the place of the premises, and no consequents.
Here u counts typical moves from the start.
"""

from collections.abc import Generator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array

from fistool.engine.batch import Pipeline
from fistool.engine.plan import Plan
from fistool.errors import FistoolError
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.training.lm.jacobian import Jacobian
from fistool.training.lm.steps import Curvature, Damping, stalled
from fistool.training.loop import Step, StopReason
from fistool.training.objectives import PlanMisfit, errors_of
from fistool.training.row_sums import split, summed
from fistool.training.space.search_space import SearchSpace
from fistool.training.training_data import Sample, target_units

#: A number is expected to make one typical move, which for a corner is the spacing of the terms.
_EXPECTED_MOVE = 1.0
#: Corners, min and max let the error creep down for long after the last gain that shows on other rows.
_PROGRESS, _PATIENCE = 3e-3, 5
#: The moves that a steep edge tries once the steps gain nothing, in typical moves.
_LEAPS = np.outer([1, -1], 4.0 ** -np.arange(5)).ravel()


class _Point(NamedTuple):
    """One set of numbers that was tried."""

    u: Array
    vector: Array
    plan: Plan
    #: Each output's mean squared error.
    squares: Array
    #: The sum of the squared errors, in the targets' standard deviations.
    total: float

    def cost(self, pull: float) -> float:
        return float(self.total + pull * self.u @ self.u)


class LeastSquares:
    """The state of a descent, whose epochs `descent` yields."""

    def __init__(self, space: SearchSpace, sample: Sample) -> None:
        if len(space) > MAX_EQUATIONS:
            raise FistoolError(
                f"{len(space):,} parameters are past the limit of {MAX_EQUATIONS:,} for the method 'lm': freeze some"
            )
        self._space, self._sample, self._units = space, sample, target_units(sample)
        self._misfit, self._evidence = PlanMisfit(space.start), sample.distinct_rows * len(sample.targets)
        #: (numbers, entries): how the plan's numbers follow u.
        self._slopes = space.slopes @ diags_array(space.scales)
        self._slots = np.flatnonzero(np.diff(self._slopes.indptr))
        self._by_slot = self._slopes[self._slots].T.tocsr()
        self._blocks = split(sample, 2 * len(self._slots) * len(sample.targets) + 1)
        self._point: _Point = self._at(np.zeros(len(space)), space.values)

    def _linearised(self, plan: Plan) -> tuple[Array, Curvature]:
        pipeline = Pipeline(plan)
        jacobian = Jacobian(plan, pipeline, self._slots, self._space.number_scales[self._slots])

        def work(block: Sample) -> list:
            slopes = jacobian.at(block.inputs) / self._units[:, None]
            slopes = self._by_slot @ slopes.reshape(len(slopes), -1)
            return [slopes @ (errors_of(pipeline, block) / self._units[:, None]).ravel(), slopes @ slopes.T]

        downhill, matrix = summed(work, self._blocks)
        return downhill, Curvature(matrix)

    def _at(self, u: Array, safe: Array) -> _Point:
        (candidate,) = self._space.moved(u[None], safe)
        plan = self._space.plan_of(candidate)
        squares = self._misfit.squared(plan, self._sample)
        total = float(np.sum(squares / self._units**2)) * len(self._sample)
        return _Point(self._space.moves(candidate.vector), candidate.vector, plan, squares, total)

    def _take(self, pull: float, step: Array) -> bool:
        trial = self._at(self._point.u + step, self._point.vector)
        if is_better := trial.cost(pull) < self._point.cost(pull):
            self._point = trial
        return is_better

    def _leap(self, pull: float) -> bool:
        """Try long and short moves of each steep edge, and keep those that gain more than noise would. Tell if any did.

        A derivative sees only the rows that lie on an edge, and none that the edge would have to pass.
        """
        start, entries = self._point, np.flatnonzero(self._space.is_steep)
        for entry in entries:
            moves = np.outer(_LEAPS, np.arange(len(start.u)) == entry)
            trials = [self._at(self._point.u + move, self._point.vector) for move in moves]
            best = min(trials, key=lambda trial: trial.cost(pull))
            # The luckiest of n moves that fit only noise gains about 2 ln n times its variance.
            by_luck = 2 * np.log(len(entries) * len(_LEAPS)) * pull * _EXPECTED_MOVE**2
            if best.cost(pull) < self._point.cost(pull) - by_luck:
                self._point = best
        return self._point is not start

    def descent(self) -> Generator[Step[Plan], None, StopReason]:
        damping, freedom = Damping(), 0.0
        scores: list[float] = []
        errors: list[float] = []
        while len(self._space):
            before = self._point
            noise = before.total / max(self._evidence - freedom, self._evidence / 4)
            pull, limits = max(noise, 1e-16) / _EXPECTED_MOVE**2, self._space.limits(before.plan.numbers)
            if not (reason := stalled(scores, errors, _PROGRESS, _PATIENCE)):
                downhill, curvature = self._linearised(before.plan)
                if not damping.descend(curvature, downhill - pull * before.u, pull, limits, partial(self._take, pull)):
                    reason = "converged"
            if not reason:
                freedom = curvature.freedom(damping.ridge(pull))
            elif self._leap(pull):
                damping.latest, scores, errors = 0.0, [], []
            else:
                return reason
            u, _, plan, squares, total = self._point
            errors.append(np.sqrt(total / self._sample.targets.size))
            scores.append(errors[-1] / max(1 - freedom / self._evidence, 1e-6))
            yield Step.of(plan, squares, scores[-1], float(np.linalg.norm(u - before.u)))
        return "converged"
