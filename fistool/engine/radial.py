"""A short cut through the first two stages for the systems that clustering builds.

A product of Gaussians is one Gaussian of a distance, so a rule needs one exponential and not one per input.
"""

import numpy as np

from fistool.engine.arrays import aligned
from fistool.engine.firing import Firing
from fistool.engine.membership import TermBank
from fistool.engine.plan import Structure
from fistool.model import Array
from fistool.model.operators import OPERATORS
from fistool.model.shapes import SHAPES


def is_radial(structure: Structure) -> bool:
    """Whether every rule multiplies one plain Gaussian per input, and few rules share a term."""
    fis, side = structure.fis, structure.inputs
    multiplies = fis.and_method in OPERATORS and OPERATORS[fis.and_method].ufunc is np.multiply
    plain = not (fis.is_type2 or side.derived or structure.is_or.any() or side.heights.stop)
    gaussian = {group.shape for group in side.groups} == {"gaussmf"}
    return multiplies and plain and gaussian and 2 * len(fis.rules) <= side.term_count


class RadialFiring:
    def __init__(self, bank: TermBank, firing: Firing) -> None:
        term_of_node = np.zeros((firing.count, firing.literal_of.shape[1]), dtype=np.intp)
        term_of_node[firing.node_of_rule] = firing.literal_of
        self._widths, self._centres = bank.params.reshape(-1, 2)[term_of_node, :, None].transpose(2, 1, 0, 3)

    def nodes(self, columns: Array) -> Array:
        """What `Firing.nodes` gives, straight from (inputs, rows)."""
        squares = np.zeros((self._centres.shape[1], columns.shape[1]))
        offsets = aligned(*squares.shape)
        for column, centres, widths in zip(columns, self._centres, self._widths, strict=True):
            np.subtract(column, centres, out=offsets)
            offsets /= widths
            squares += np.square(offsets, out=offsets)
        return SHAPES["gaussmf"].degrees(np.sqrt(squares, out=squares), 1.0, 0.0)
