"""One output as a linear function of its free consequents, which is what least squares solves for.

The *unknowns* are the numbers that are solved for. Each multiplies a term's share of the firing by a *feature*, which
is a linear function of the inputs.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, Mask, pick, selection
from fistool.engine.sugeno import Shares
from fistool.model import Array
from fistool.training.inequalities import Inequalities
from fistool.training.space.constraints import Orders
from fistool.training.training_data import Sample


class Part(NamedTuple):
    """Terms whose unknowns multiply the same features, which are `basis @ [x; 1]`."""

    terms: slice | Indices
    basis: Array
    #: How many sets of unknowns there are: one for each term, or a single one that the terms share.
    sets: int
    #: How much of a shared set each term takes.
    blend: Array | None = None

    def weights(self, weighting: Shares) -> Array:
        shares = pick(weighting.shares, self.terms)
        return shares if self.blend is None else self.blend[None] @ shares


def parts_by_mask(free: Mask, basis_for: Callable[[Mask], Array]) -> list[Part]:
    """A part for each pattern of free coefficients: most systems have one."""
    masks, pattern = np.unique(free, axis=0, return_inverse=True)
    members = [np.flatnonzero(pattern.ravel() == at) for at in range(len(masks))]
    return [
        Part(selection(terms), basis_for(mask), len(terms))
        for mask, terms in zip(masks, members, strict=True)
        if mask.any()
    ]


class LinearOutput:
    """The coefficients are `base` plus a linear function of the unknowns, which run part by part and term by term."""

    def __init__(self, output: int, base: Array, parts: list[Part]) -> None:
        self.output, self.base, self.parts = output, base, parts
        #: The constraints on the unknowns, if some consequents are to keep their order.
        self.limits: Inequalities | None = None
        self._has_base = base.any()
        self._bounds = np.cumsum([0] + [part.sets * len(part.basis) for part in parts]).tolist()
        self.size: int = self._bounds[-1]
        firsts = np.cumsum([0] + [len(part.basis) for part in parts])
        #: Features are numbered across the parts; each has a penalty of its own.
        self.features = [slice(first, first + len(part.basis)) for first, part in zip(firsts, parts, strict=False)]
        self.feature_count = int(firsts[-1])
        self.feature_of: Indices = np.empty(self.size, dtype=np.intp)
        for (_, unknowns), features in zip(self._by_part(self.feature_of), self.features, strict=True):
            unknowns[:] = np.arange(features.start, features.stop)

    def _by_part(self, array: np.ndarray) -> Iterator[tuple[Part, np.ndarray]]:
        """Views (sets, features, ...) of an array with an entry per unknown."""
        for part, start, stop in zip(self.parts, self._bounds, self._bounds[1:], strict=False):
            yield part, array[start:stop].reshape(part.sets, len(part.basis), *array.shape[1:])

    def remainder(self, weighting: Shares, block: Sample) -> Array:
        """What the unknowns have to explain."""
        return block.targets[self.output] - (
            weighting.values(self.base, block.columns) if self._has_base else weighting.fallback
        )

    def matrix(self, weighting: Shares, block: Sample) -> Array:
        """(unknowns + 1, rows): the design matrix, then the remainder."""
        matrix = np.empty((self.size + 1, len(block)))
        for part, rows in self._by_part(matrix):
            np.multiply(part.weights(weighting)[:, None], part.basis @ block.columns, out=rows)
        matrix[-1] = self.remainder(weighting, block)
        return matrix

    def coefficients(self, unknowns: Array) -> Array:
        """(terms, inputs + 1): the consequents that these unknowns stand for."""
        coefficients = self.base.copy()
        for part, values in self._by_part(unknowns):
            change = values @ part.basis
            coefficients[part.terms] += change if part.blend is None else part.blend[:, None] * change
        return coefficients

    def keep_order(self, orders: Orders) -> None:
        """Keep the terms' constants in these orders."""
        slopes = np.array([(self.coefficients(unit) - self.base)[:, -1] for unit in np.eye(self.size)]).T
        factors, slack = slopes[orders.after] - slopes[orders.before], orders.slack(self.base[:, -1])
        sizes = np.abs(factors).max(axis=1)
        factors, slack = factors[sizes > 0], slack[sizes > 0]
        self.limits = Inequalities(np.broadcast_to(np.arange(self.size), factors.shape), factors, slack)


def plain_design(output: int, base: Array, free: Mask, columns: Array | None = None) -> LinearOutput:
    """Unknowns whose sum of squares is that of the coefficients, in the data's own units.

    Given the data, they are turned to its principal axes, which keeps the normal equations accurate far from 0.
    """

    def basis_for(mask: Mask) -> Array:
        basis = np.eye(len(mask))[mask]
        if columns is None:
            return basis
        some = columns[mask, :: max(1, columns.shape[1] // 2000)]
        return np.linalg.svd(some, full_matrices=some.shape[1] < len(some))[0].T @ basis

    return LinearOutput(output, base, parts_by_mask(free, basis_for))
