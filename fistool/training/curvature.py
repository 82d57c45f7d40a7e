"""The Gauss-Newton step that both forms of "lm" take, within linear constraints."""

from functools import partial
from typing import NamedTuple

from fistool.model import Array
from fistool.training.inequalities import Inequalities
from fistool.training.ridge import Cholesky


class Curvature(NamedTuple):
    """The Gauss-Newton matrix; or, if `root` is set, root' root for the larger root root'."""

    matrix: Array
    root: Array | None = None

    def solve(self, vectors: Array, damping: float, factor: Cholesky | None = None) -> Array:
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
