""" "lm" for Mamdani and type-2 systems and for trees, in which no number can be solved for on its own.

It is the method of `marquardt`, with every free number in the place of the premises: u counts typical moves from the
start, and the cost is the squared error plus pull |u|².
"""

from collections.abc import Generator

import numpy as np
from scipy.sparse import diags_array

from fistool.engine.pipeline import Pipeline
from fistool.engine.plan import Plan
from fistool.errors import FistoolError
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.training.blocks import split, summed
from fistool.training.curvature import Curvature
from fistool.training.jacobian import Jacobian
from fistool.training.loop import Step, StopReason
from fistool.training.objectives import PlanError, errors_of
from fistool.training.sample import Sample, target_units
from fistool.training.space.vector import ParameterSpace

#: How far a number is expected to move, in its typical moves.
_EXPECTED_MOVE = 0.5
_LONGEST_MOVE = 1.0
_TRIALS = 10
_PROGRESS, _PATIENCE = 5e-3, 5
_NUMBER_COST = 1.0


class LeastSquares:
    def __init__(self, space: ParameterSpace, sample: Sample) -> None:
        if len(space) > MAX_EQUATIONS:
            raise FistoolError(
                f"{len(space):,} parameters are past the limit of {MAX_EQUATIONS:,} for the method 'lm': freeze some"
            )
        self._space, self._sample, self._units = space, sample, target_units(sample)
        self._error, self._evidence = PlanError(space.start), sample.distinct_rows * len(sample.targets)
        #: (numbers, entries): how the plan's numbers follow u.
        self._slopes = space.slopes @ diags_array(space.scales)
        self._slots = np.flatnonzero(np.diff(self._slopes.indptr))
        self._by_slot = self._slopes[self._slots].T.tocsr()
        self._blocks = split(sample, 2 * len(self._slots) * len(sample.targets) + 1)

    def _linearised(self, plan: Plan) -> tuple[Array, Curvature]:
        pipeline = Pipeline(plan)
        jacobian = Jacobian(plan, pipeline, self._slots, self._space.number_scales[self._slots])

        def work(block: Sample) -> list:
            slopes = jacobian.at(block.inputs) / self._units[:, None]
            slopes = self._by_slot @ slopes.reshape(len(slopes), -1)
            return [slopes @ (errors_of(pipeline, block) / self._units[:, None]).ravel(), slopes @ slopes.T]

        downhill, matrix = summed(work, self._blocks)
        return downhill, Curvature(matrix)

    def _at(self, u: Array) -> tuple[Array, Plan, Array]:
        """The point as it is repaired, its plan, and each output's mean squared error."""
        space = self._space
        vector, numbers = space.repaired(space.values + u * space.scales)
        plan = space.plan_of(vector, numbers)
        return (vector - space.values) / space.scales, plan, self._error.squared(plan, self._sample)

    def _total(self, squares: Array) -> float:
        return float(np.sum(squares / self._units**2)) * len(self._sample)

    def descent(self) -> Generator[Step[Plan], None, StopReason]:
        u, plan, squares = self._at(np.zeros(len(self._space)))
        scores, damping, travel, freedom = [], 0.0, 0.0, 0.0
        while len(u):
            downhill, curvature = self._linearised(plan)
            noise = self._total(squares) / max(self._evidence - freedom, self._evidence / 4)
            pull = max(noise, 1e-16) / _EXPECTED_MOVE**2
            downhill, cost = downhill - pull * u, self._total(squares) + pull * u @ u
            limits = self._space.limits(plan.numbers)
            damping = damping / 4 or max(pull, float(np.abs(downhill).max()))
            for _ in range(_TRIALS):
                step = curvature.step(downhill, pull + damping, limits)
                if np.abs(step).max() <= _LONGEST_MOVE:
                    trial = self._at(u + step)
                    if self._total(trial[2]) + pull * trial[0] @ trial[0] < cost:
                        break
                damping = max(damping * 4, pull / 10)
            else:
                break
            (u, plan, squares), travel = trial, travel + 1 / max(damping, pull * 1e-6)
            freedom = curvature.freedom(pull + 1 / travel)
            spare = max(1 - _NUMBER_COST * freedom / self._evidence, 1e-6)
            scores.append(float(np.sqrt(np.mean(squares / self._units**2))) / spare)
            yield Step(plan, float(np.sqrt(squares.mean())), scores[-1], float(np.linalg.norm(step)))
            if len(scores) > _PATIENCE and min(scores[-_PATIENCE:]) >= min(scores[:-_PATIENCE]) * (1 - _PROGRESS):
                return "overfitting" if scores[-1] > min(scores) * (1 + _PROGRESS) else "converged"
        return "converged"
