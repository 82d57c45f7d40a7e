"""The least of a quadratic, within linear inequalities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from fistool.engine.arrays import Indices
from fistool.model import Array

#: Inequalities are brought into play as they are broken, in at most this many rounds.
_ROUNDS = 20


class Inequalities(NamedTuple):
    """For each row: sum(factors * x[entries]) + slack >= 0."""

    entries: Indices
    factors: Array
    slack: Array

    def nearest(self, free: Array, solve: Callable[[Array], Array]) -> Array:
        """The least of a quadratic whose least without them is at `free`. `solve` applies its matrix's inverse.

        The multipliers of the inequalities in play solve a non-negative least-squares problem.
        """
        best, in_play = free, np.zeros(len(self.slack), dtype=bool)
        for _ in range(_ROUNDS):
            broken = ((self.factors * best[self.entries]).sum(axis=1) + self.slack < -1e-12) & ~in_play
            if not broken.any():
                break
            in_play |= broken
            rows = np.zeros((np.count_nonzero(in_play), len(free)))
            np.add.at(rows, (np.arange(len(rows))[:, None], self.entries[in_play]), self.factors[in_play])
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
