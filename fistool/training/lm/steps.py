"""The damped Gauss-Newton steps that both forms of "lm" take. `lm/sugeno.py` has the equations."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fistool.model import Array
from fistool.training.inequalities import Inequalities
from fistool.training.loop import StopReason
from fistool.training.ridge import Cholesky

#: Derivatives say nothing about a move of more than a term's own width.
_LONGEST_MOVE = 1.0
#: Damping falls after a step that worked and rises after one that did not, by unlike factors so that it cannot cycle.
_FALL, _RISE = 4, 5
#: By then the damping has grown 50 million times, and a step that still fails is at a minimum or a corner.
_TRIALS = 12


class Curvature(NamedTuple):
    """The Gauss-Newton matrix H, of the squared error's second derivatives.

    With more parameters than rows, H = root root' is never formed, and `matrix` is the smaller root' root.
    """

    matrix: Array
    root: Array | None = None

    def solve(self, vectors: Array, damping: float, factor: Cholesky | None = None) -> Array:
        """Multiply by the inverse of H + damping."""
        factor = factor or Cholesky(self.matrix, damping)
        if self.root is None:
            return factor.solve(vectors)
        return (vectors - self.root @ factor.solve(self.root.T @ vectors)) / damping

    def freedom(self, damping: float) -> float:
        """How many parameters the data determine, rather than a ridge of this size."""
        return max(0.0, len(self.matrix) - damping * Cholesky(self.matrix, damping).inverse_diagonal().sum())

    def step(self, downhill: Array, damping: float, limits: Inequalities | None) -> Array:
        """The s within the limits for which s' (matrix + damping) s / 2 - downhill' s is least."""
        solve = partial(self.solve, damping=damping, factor=Cholesky(self.matrix, damping))
        return solve(downhill) if limits is None else limits.nearest(solve(downhill), solve)


class Damping:
    """How cautious the steps are, and how far they have explored."""

    def __init__(self) -> None:
        #: The damping of the last step that was taken, and the sum of 1 / damping over all of them.
        self.latest = self.travel = 0.0

    def ridge(self, pull: float) -> float:
        """The ridge that would leave as much freedom as the steps have used; 0 before the first."""
        return pull + 1 / self.travel if self.travel else 0.0

    def descend(
        self,
        curvature: Curvature,
        downhill: Array,
        pull: float,
        limits: Inequalities | None,
        take: Callable[[Array], bool],
    ) -> bool:
        """Offer ever shorter steps until `take` accepts one, and tell whether it did."""
        if not downhill.any():
            return False
        # The first damping is enough to keep a step within the longest move.
        damping = self.latest / _FALL or max(pull, float(np.abs(downhill).max()))
        for _ in range(_TRIALS):
            step = curvature.step(downhill, pull + damping, limits)
            if np.abs(step).max() <= _LONGEST_MOVE and take(step):
                self.latest, self.travel = damping, self.travel + 1 / max(damping, pull * 1e-6)
                return True
            damping = max(damping * _RISE, pull / 10)  # far below the pull, damping changes nothing
        return False


def stalled(scores: list[float], errors: list[float], progress: float, patience: int) -> StopReason | None:
    """Why to stop, if the last `patience` epochs have not cut the score by the fraction `progress`.

    It is overfitting only if the score has risen while the training `errors` fell.
    """
    if len(scores) > patience and min(scores[-patience:]) >= min(scores[:-patience]) * (1 - progress):
        best = int(np.argmin(scores))
        overfits = scores[-1] > scores[best] * (1 + progress) and errors[-1] < errors[best] * (1 - progress)
        return "overfitting" if overfits else "converged"
    return None
