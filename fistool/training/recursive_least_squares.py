"""Recursive least squares that forgets only what newer rows replace."""

import math

import numpy as np
from scipy.linalg import blas, lapack, svd

from fistool.model import Array

#: The share of the most that was ever known of a combination of the unknowns that only newer rows can displace.
KEPT = 0.1


def _joined(factor: Array, rows: Array) -> Array:
    """The triangular factor of both sets of rows. `factor` is overwritten."""
    return lapack.dtpqrt(0, min(16, len(factor)), factor, rows, overwrite_a=True)[0] if len(rows) else factor


def _compared(rows: Array, factor: Array) -> tuple[Array, Array]:
    """Directions that make up `factor`, and how many times its information `rows` hold in each."""
    _, ratios, turn = svd(blas.dtrsm(1.0, factor, rows, side=1), full_matrices=False)
    return turn @ factor, np.square(ratios)


def _scaled(directions: Array, amounts: Array) -> Array:
    """Rows that hold these amounts of information in these directions, where an amount is above 0."""
    return np.sqrt(amounts[amounts > 0, None]) * directions[amounts > 0]


class Recursion:
    """One output's estimate, as the triangular factor of [design, remainder] for all the rows so far.

    Unlike the covariance, this form loses nothing to rounding on inputs far from 0.

    Plain forgetting also wears away what no new row speaks of, until noise alone decides it. So a floor of
    information is kept, which `renew` puts back around the estimate of that moment. While the rows stay as varied
    as they were, it is never reached.
    """

    def __init__(self, size: int, ridge: float, ceiling: Array | None = None) -> None:
        """The floor never exceeds the information in the rows of `ceiling`, so that one wild row is forgotten."""
        self._size = size
        self._factor = np.asfortranarray(np.diag(np.append(np.full(size, math.sqrt(ridge)), 0)))
        if ceiling is not None and size:
            self._floor = self._factor[:-1, :-1].copy(order="F")
            self._ceiling = _joined(self._floor.copy(order="F"), ceiling)

    def add(self, rows: Array, fade: float = 1.0) -> None:
        """Multiply the weight of the earlier rows by `fade`, and join these to them."""
        self._factor *= fade
        self._factor = _joined(self._factor, rows)

    def unknowns(self) -> Array:
        return blas.dtrsv(self._factor[:-1, :-1], self._factor[:-1, -1]) if self._size else np.empty(0)

    def renew(self) -> None:
        """Put back what has faded below the floor, and raise the floor where more has been learnt."""
        if not self._size or not np.isfinite(self._factor).all():
            return
        directions, held = _compared(self._factor[:-1, :-1], self._floor)
        lacking = _scaled(directions, 1 - held)
        self.add(np.column_stack([lacking, lacking @ self.unknowns()]))
        if len(gained := _scaled(directions, KEPT * held - 1)):
            directions, room = _compared(self._ceiling, _joined(self._floor, gained))
            self._floor = np.asfortranarray(np.linalg.qr(_scaled(directions, room.clip(1e-28, 1)), "r"))
