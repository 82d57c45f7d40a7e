"""Ridge regression for the consequents, in the smaller of its two forms: by unknowns or by rows.

scikit-learn's `Ridge` does not serve here. It has one penalty for all the unknowns, needs the whole design matrix in
memory, and does not give the factor from which "lm" takes its steps and its estimate of the error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fistool.engine.sugeno import Shares
from fistool.errors import FistoolError, counted
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.training.consequents import LinearOutput
from fistool.training.network import Network
from fistool.training.row_sums import split, summed
from fistool.training.training_data import Sample


class Cholesky:
    """The factor of `matrix + diag(diagonal)`, with a little more on the diagonal if rounding calls for it.

    It calls LAPACK directly. On matrices this small, `cho_factor` and `cho_solve` take 1.5 to 3 times as long.
    """

    def __init__(self, matrix: Array, diagonal: Array | float) -> None:
        for jitter in (0, 1e-15, 1e-13, 1e-11, 1e-8, 1e-4, 1):
            shifted = matrix.copy()
            on_diagonal = shifted.reshape(-1)[:: len(matrix) + 1]
            on_diagonal += diagonal + jitter * np.abs(on_diagonal) if jitter else diagonal
            self._lower, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
            if not failed:
                break

    def solve(self, vector: Array) -> Array:
        return lapack.dpotrs(self._lower, vector, lower=True)[0] if len(vector) else vector

    def whiten(self, rows: Array) -> Array:
        """W such that W W' = rows M^-1 rows', for the matrix M."""
        return blas.dtrsm(1.0, self._lower, rows.T, lower=True).T if rows.size else rows

    def inverse_factor(self) -> Array:
        """F such that F' F is the inverse."""
        return lapack.dtrtri(self._lower, lower=True)[0] if self._lower.size else self._lower

    def inverse_diagonal(self) -> Array:
        factor = self.inverse_factor()
        return np.einsum("ij,ij->j", factor, factor)


class Solution(NamedTuple):
    unknowns: Array
    #: The sum of squared errors, penalty included.
    cost: float
    factor: Cholesky


class ByUnknowns:
    """The normal equations. `penalties` has an entry per feature of the design."""

    def __init__(self, design: LinearOutput, products: Array) -> None:
        self.design = design
        self._gram, self._moments, self._energy = products[:-1, :-1], products[-1, :-1], products[-1, -1]

    def solve(self, penalties: Array) -> Solution:
        factor = Cholesky(self._gram, penalties[self.design.feature_of])
        unknowns = factor.solve(self._moments)
        cost = self._energy - unknowns @ self._moments
        if self.design.limits and (held := self.design.limits.nearest(unknowns, factor.solve)) is not unknowns:
            shift, unknowns = held - unknowns, held
            cost += shift @ (self._gram @ shift + penalties[self.design.feature_of] * shift)
        return Solution(unknowns, cost, factor)

    def determined(self, solution: Solution, penalties: Array) -> Array:
        """For each feature, how many of its unknowns the data determine, rather than the penalty."""
        features = self.design.feature_of
        shares = 1 - penalties[features] * solution.factor.inverse_diagonal()
        return np.bincount(features, shares, len(penalties)).astype(float)


class ByRows:
    """The same solution through a kernel matrix, for fewer rows than unknowns."""

    def __init__(self, design: LinearOutput, weighting: Shares, block: Sample) -> None:
        self.design, self._remainder = design, design.remainder(weighting, block)
        self._parts = []
        for part, features in zip(design.parts, design.features, strict=True):
            weights = part.weights(weighting)
            self._parts.append((weights, weights.T @ weights, part.basis @ block.columns, features))

    def solve(self, penalties: Array) -> Solution:
        kernel = np.zeros((len(self._remainder),) * 2)
        for _, overlaps, values, at in self._parts:
            kernel += overlaps * (values.T / penalties[at] @ values)
        factor = Cholesky(kernel, 1.0)
        errors = factor.solve(self._remainder)
        unknowns = [weights @ (values * errors).T / penalties[at] for weights, _, values, at in self._parts]
        return Solution(np.concatenate(unknowns, axis=None), float(errors @ self._remainder), factor)

    def determined(self, solution: Solution, penalties: Array) -> Array:
        factor = solution.factor.inverse_factor()
        inverse = factor.T @ factor
        sums = [(values @ (inverse * overlaps) * values).sum(axis=1) for _, overlaps, values, _ in self._parts]
        return np.concatenate(sums) / penalties


Equations = ByUnknowns | ByRows


class Regression:
    """The least-squares problems of all the outputs, for any premises."""

    def __init__(self, network: Network, sample: Sample, designs: Sequence[LinearOutput]) -> None:
        self._network, self.designs = network, designs
        unknowns, rules = max(design.size for design in designs), len(network.fis.rules)
        is_wide = unknowns > 2 * len(sample) and not any(design.limits for design in designs)
        self.by_rows = is_wide or unknowns > MAX_EQUATIONS
        if self.by_rows and max(len(sample), network.width) * len(sample) > MAX_EQUATIONS**2:
            raise FistoolError(
                f"{counted(rules, 'rule')} with {unknowns:,} consequent parameters are too many to solve for on"
                f" {counted(len(sample), 'row')} (the limit is {MAX_EQUATIONS:,} parameters)",
                advice="use fewer terms, constant consequents, or {fistool.fit}, which chooses a small rule base",
            )
        self.blocks = [sample] if self.by_rows else split(sample, max(network.width, unknowns))

    def equations(self, premises: Array) -> tuple[list[Equations], int]:
        """Each output's equations, and how many rows fire so weakly that a row nearby might fire no rule."""

        def work(block: Sample) -> list:
            weightings = self._network.fire(premises, block).weightings
            found: list = []
            for design, weighting in zip(self.designs, weightings, strict=True):
                if self.by_rows and design.size:
                    found.append(ByRows(design, weighting, block))
                else:
                    matrix = design.matrix(weighting, block)
                    found.append(matrix @ matrix.T)
            return [*found, sum(np.count_nonzero(weighting.total < 1e-200) for weighting in weightings)]

        *found, faint = summed(work, self.blocks)
        pairs = zip(self.designs, found, strict=True)
        return [each if isinstance(each, ByRows) else ByUnknowns(design, each) for design, each in pairs], faint
