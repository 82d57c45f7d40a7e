"""Bounds and inequalities on a plan's numbers, and the way back inside them.

`numbers` may be one plan's, or have a row for each of several plans.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fistool.engine.arrays import Indices
from fistool.model import Array

# The least of a quadratic, within linear inequalities.
#
# SciPy has no solver for this problem but its general ones, which would not reuse the factor that the caller holds.
# So the problem is restated for SciPy's non-negative least squares.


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


class Orders(NamedTuple):
    """Pairs of slots for which numbers[after] - numbers[before] >= margins."""

    before: Indices
    after: Indices
    margins: Array

    def slack(self, numbers: Array) -> Array:
        return numbers.take(self.after, -1) - (numbers.take(self.before, -1) + self.margins)

    def pushed_up(self, numbers: Array) -> Array:
        """The least numbers that are in order and no lower than these."""
        # With the rows end to end, one pass serves them all.
        flat, starts = numbers.flatten(), np.arange(0, numbers.size, numbers.shape[-1])[:, None]
        before, after = starts + self.before, starts + self.after
        while np.count_nonzero((wanted := flat[before] + self.margins) > flat[after]):
            np.maximum.at(flat, after.ravel(), wanted.ravel())
        return flat.reshape(numbers.shape)


class Reaches(NamedTuple):
    """Tails that stay wide enough to reach a place: |numbers[widths]| ** powers >= factors * (far - near).

    A sigmoid's slope stands for its width, with the power -1.
    """

    widths: Indices
    powers: Array
    near: Indices
    far: Indices
    factors: Array

    def sizes(self, numbers: Array) -> tuple[Array, Array]:
        """The widths as they are, and the least that they may be."""
        distances = numbers.take(self.far, -1) - numbers.take(self.near, -1)
        return np.abs(numbers.take(self.widths, -1)) ** self.powers, self.factors * distances


class Constraints:
    """The starting numbers satisfy them all. A number that may not change has equal bounds."""

    def __init__(self, start: Array, lower: Array, upper: Array, orders: Orders, reaches: Reaches) -> None:
        count, (before, after, margins) = len(start), orders
        self._orders, self._reaches = orders, reaches
        # On [numbers, -numbers], one pass pushes the numbers up into order, and a copy of them down.
        self._both_ways = Orders(
            np.append(before, after + count), np.append(after, before + count), np.tile(margins, 2)
        )
        # Each bound makes room for the numbers that must lie beyond it.
        floors, ceilings = self._both_ways.pushed_up(np.append(lower, -upper)).reshape(2, -1)
        self.lower, self.upper = np.minimum(floors, start), np.maximum(-ceilings, start)
        # Every constraint as a row of three slots: the lower bounds, the upper, the orders and the reaches.
        self._movable = free = np.flatnonzero(self.lower < self.upper)
        rows = [(free,) * 3, (free,) * 3, (after, before, before), (reaches.widths, reaches.far, reaches.near)]
        self._slots = np.vstack([np.column_stack(each) for each in rows])
        self._factors = np.repeat([[1.0, 0, 0], [-1, 0, 0], [1, -1, 0]], [len(free), len(free), len(after)], axis=0)

    def repaired(self, numbers: Array) -> Array:
        """Numbers near these that satisfy every constraint; equal ones, if these do."""
        numbers = np.minimum(np.maximum(numbers, self.lower), self.upper)
        if np.count_nonzero(self._orders.slack(numbers) < 0):
            both, count = self._both_ways.pushed_up(np.hstack([numbers, -numbers])), len(self.lower)
            # Both are in order, and so is their mean, in which numbers that had crossed meet halfway.
            middle = (both[..., :count] - both[..., count:]) / 2
            numbers = np.minimum(np.maximum(middle, self.lower), self.upper)
        if len(self._reaches.widths):
            sizes, least = self._reaches.sizes(numbers)
            # Of two demands on one width, the greater is written last.
            *rows, short = np.argwhere(sizes < least)[np.argsort(least[sizes < least])].T
            places, widths = (*rows, self._reaches.widths[short]), least[*rows, short] ** self._reaches.powers[short]
            numbers[places] = np.copysign(widths, numbers[places])
        return numbers

    def linearised(self, numbers: Array, entries: Indices, slopes: Array) -> Inequalities:
        """The limits on a small step, of which each number follows one entry with some slope."""
        free, reaches, fixed = self._movable, self._reaches, self._factors
        sizes, least = reaches.sizes(numbers)
        by_width = reaches.powers * sizes / numbers[reaches.widths]
        factors = np.vstack([fixed, np.column_stack([by_width, -reaches.factors, reaches.factors])])
        slack = [(numbers - self.lower)[free], (self.upper - numbers)[free], self._orders.slack(numbers), sizes - least]
        return Inequalities(entries[self._slots], factors * slopes[self._slots], np.maximum(np.concatenate(slack), 0))
