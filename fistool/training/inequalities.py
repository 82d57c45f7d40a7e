"""The least of a quadratic, within linear inequalities.

SciPy has no solver for this problem but its general ones, which would not reuse the factor that the caller holds.
So the problem is restated for SciPy's non-negative least squares.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fistool.engine.arrays import Indices
from fistool.model import Array

#: Inequalities are brought into play as they are broken, in at most this many rounds.
_ROUNDS = 20


class Inequalities(NamedTuple):
    """Constraints on a vector x. Each row says that sum(factors * x[entries]) + slack >= 0."""

    entries: Indices
    factors: Array
    slack: Array

    def nearest(self, free: Array, solve: Callable[[Array], Array]) -> Array:
        """The x within the inequalities at which a quadratic is least, given that without them it is least at `free`.

        `solve` multiplies by the inverse of the quadratic's matrix. If `free` breaks nothing, it is returned itself.
        """
        best, in_play = free, np.zeros(len(self.slack), dtype=bool)
        for _ in range(_ROUNDS):
            broken = ((self.factors * best[self.entries]).sum(axis=1) + self.slack < -1e-12) & ~in_play
            if not broken.any():
                break
            from scipy.optimize import nnls  # slow to import, and many runs break no inequality

            in_play |= broken
            rows = np.zeros((np.count_nonzero(in_play), len(free)))
            np.add.at(rows, (np.arange(len(rows))[:, None], self.entries[in_play]), self.factors[in_play])
            # Each inequality pushes x in one direction, with a strength that may not be negative.
            pushes = solve(rows.T)
            coupling = rows @ pushes
            sizes = np.sqrt(coupling.diagonal())
            # Inequalities can repeat each other, hence the small ridge.
            upper, failed = lapack.dpotrf(coupling / np.outer(sizes, sizes) + 1e-10 * np.eye(len(sizes)))
            wanted = lapack.dtrtrs(upper, -(rows @ free + self.slack[in_play]) / sizes, trans=1)[0]
            if failed or not np.isfinite(wanted).all():
                break
            best = free + pushes @ (nnls(upper, wanted, maxiter=50 * len(sizes))[0] / sizes)
        return best
