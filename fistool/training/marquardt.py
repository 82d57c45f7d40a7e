"""The default method: Levenberg-Marquardt on the premises, with the consequents solved inside.

It minimises the squared error plus the penalties of `prior` and a pull on the premises toward their start. Each epoch
is scored by generalised cross-validation, which estimates the error on new rows without holding any out.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from fistool.errors import FistoolError
from fistool.model import Array
from fistool.training.blocks import summed
from fistool.training.freezing import Free
from fistool.training.loop import Step, StopReason
from fistool.training.network import Network, Parameters
from fistool.training.premises import Coordinates
from fistool.training.prior import Prior
from fistool.training.ridge import MAX_EQUATIONS, ByRows, Cholesky, Equations, Regression, Solution
from fistool.training.sample import Sample, target_units

#: How far a premise is expected to move, in its `Coordinates`, and the most that it moves in an epoch.
_EXPECTED_MOVE = 0.5
_LONGEST_MOVE = 1.0
#: A premise bends the model to the noise more than a linear parameter does, and counts for this many.
_PREMISE_COST = 1.5
#: Training ends after this many epochs that have not cut the score by this fraction.
_PATIENCE = 8
_PROGRESS = 2e-3
_TRIALS = 12


class _Curvature(NamedTuple):
    """The Gauss-Newton matrix of the premises; or, if `root` is set, root' root for the larger root root'."""

    matrix: Array
    root: Array | None = None

    def solve(self, gradient: Array, damping: float) -> Array:
        factor = Cholesky(self.matrix, damping)
        if self.root is None:
            return factor.solve(gradient)
        return (gradient - self.root @ factor.solve(gradient @ self.root)) / damping

    def freedom(self, damping: float) -> float:
        return max(0.0, len(self.matrix) - damping * Cholesky(self.matrix, damping).inverse_diagonal().sum())


class Marquardt:
    def __init__(self, network: Network, sample: Sample, free: Free) -> None:
        self._network, self._rows, self._units = network, len(sample), target_units(sample)
        self._coordinates = Coordinates(network, free.premises)
        self._priors = [Prior(network, sample, at, mask) for at, mask in enumerate(free.consequents)]
        self._regression = Regression(network, sample, [prior.design for prior in self._priors])
        count = len(self._coordinates.slots)
        if (min(count, sample.targets.size) if self._regression.by_rows else count) > MAX_EQUATIONS:
            raise FistoolError(
                f"{count:,} input term parameters are past the limit of {MAX_EQUATIONS:,} for the method 'lm':"
                " use fewer rules, freeze some terms, or use fistool.fit, which chooses a small rule base"
            )

    def _score(self, squared_errors: Array, freedom: Array) -> float:
        """The error to expect on new rows, in the targets' standard deviations."""
        spare = np.maximum(1 - freedom / self._rows, 0.5 / self._rows)
        return float(np.sqrt(np.mean(squared_errors / (self._units * spare) ** 2)))

    def start(self) -> Step[Parameters]:
        """The starting system as a candidate. Its error is taken at face value, unless it was solved on these rows."""
        parameters = self._network.start
        errors = self._network.squared_errors(parameters, self._regression.blocks)
        freedom = np.array([prior.design.size * prior.is_solved for prior in self._priors])
        score = self._score(errors, freedom) if freedom.max() < self._rows else np.inf
        return Step(parameters, float(np.sqrt(errors.mean())), score)

    def _linearise(
        self, parameters: Parameters, equations: list[Equations], solutions: list[Solution]
    ) -> tuple[Array, Array, _Curvature]:
        """Each output's mean squared error, the way downhill, and the curvature that the consequents cannot absorb."""
        network, slots = self._network, self._coordinates.slots
        scales = self._coordinates.slopes(parameters.premises)

        def work(block: Sample) -> list:
            fired, errors = network.fire(parameters.premises, block), network.errors(parameters, block)
            slopes = network.degree_slopes(parameters.premises, block)
            downhill, square, crosses = 0, 0, []
            for at, (each, unit) in enumerate(zip(equations, self._units, strict=True)):
                jacobian = network.jacobian(fired, slopes, block, at, parameters.consequents[at], errors[at])[slots]
                jacobian *= scales[:, None] / unit
                downhill += jacobian @ errors[at] / unit
                if isinstance(each, ByRows):
                    crosses.append(jacobian)
                else:
                    square += jacobian @ jacobian.T
                    crosses.append(jacobian @ each.design.matrix(fired.mixes[at], block)[:-1].T)
            return [np.square(errors).sum(axis=1), downhill, square, *crosses]

        squares, downhill, matrix, *crosses = summed(work, self._regression.blocks)
        roots = [solution.factor.whiten(cross) for solution, cross in zip(solutions, crosses, strict=True)]
        if np.isscalar(matrix) and len(slots) > self._rows * len(roots):
            root = np.hstack(roots)
            return squares / self._rows, downhill, _Curvature(root.T @ root, root)
        for each, root in zip(equations, roots, strict=True):
            matrix += root @ root.T if isinstance(each, ByRows) else -(root @ root.T)
        return squares / self._rows, downhill, _Curvature(matrix)

    def _cost(self, solutions: list[Solution], premises: Array, pull: float) -> float:
        distance = self._coordinates.of(premises)
        return float(np.sum([solution.cost for solution in solutions] / self._units**2) + pull * distance @ distance)

    def steps(
        self, patience: int = _PATIENCE, progress: float = _PROGRESS
    ) -> Generator[Step[Parameters], None, StopReason]:
        premises = self._network.start.premises
        equations, faint = self._regression.equations(premises)
        damping = travel = moved_freedom = length = 0.0
        scores: list[float] = []
        while True:
            pairs = list(zip(self._priors, equations, strict=True))
            solved = [prior.solve(each, 1 if scores else 20, moved_freedom) for prior, each in pairs]
            solutions, freedom = [each for each, _ in solved], np.array([count for _, count in solved])
            consequents = [
                each.design.coefficients(own.unknowns) for each, own in zip(equations, solutions, strict=True)
            ]
            parameters = Parameters(premises, consequents)
            errors, downhill, curvature = self._linearise(parameters, equations, solutions)

            noise = np.mean(errors / self._units**2 / np.maximum(1 - (freedom + moved_freedom) / self._rows, 0.02))
            pull = max(float(noise), 1e-16) / _EXPECTED_MOVE**2
            if travel:
                # Damped steps have explored only the directions that a ridge of 1 / travel would leave free.
                moved_freedom = curvature.freedom(pull + 1 / travel) / len(errors)
            scores.append(self._score(errors, freedom + _PREMISE_COST * moved_freedom))
            yield Step(parameters, float(np.sqrt(errors.mean())), scores[-1], length)
            if len(scores) > patience and min(scores[-patience:]) > min(scores[:-patience]) * (1 - progress):
                return "overfitting" if scores[-1] > min(scores) * (1 + progress) else "converged"

            downhill -= pull * self._coordinates.of(premises)
            if not downhill.any():
                return "converged"
            damping = damping / 4 if damping else max(pull, float(np.abs(downhill).max()))
            cost = self._cost(solutions, premises, pull)
            for _ in range(_TRIALS):
                step = curvature.solve(downhill, pull + damping)
                if np.abs(step).max() <= _LONGEST_MOVE:
                    trial = self._coordinates.moved(premises, step)
                    found, now_faint = self._regression.equations(trial)
                    tried = [each.solve(prior.penalties) for prior, each in zip(self._priors, found, strict=True)]
                    if now_faint <= faint and self._cost(tried, trial, pull) < cost:
                        break
                damping = max(damping * 5, pull / 10)
            else:
                return "converged"
            premises, equations, faint, length = trial, found, now_faint, float(np.linalg.norm(step))
            travel += 1 / max(damping, pull * 1e-6)
