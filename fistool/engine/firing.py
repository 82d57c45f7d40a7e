"""The second stage: how strongly each rule fires.

Rules that start with the same clauses share the work, so the antecedents form a tree with a level per input.
Its leaves are the *nodes*; every rule points at one, and later stages work from the nodes directly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, Mask, aligned, combiner, pick, selection
from fistool.engine.membership import TermBank
from fistool.engine.plan import Structure
from fistool.model import Array
from fistool.model.operators import OPERATORS, Combine
from fistool.model.shapes import SHAPES

#: Combining every pair costs a third as much per pair as gathering the wanted ones.
_DENSE = 3


def connectives(structure: Structure) -> Iterator[tuple[Mask, str, Indices]]:
    """For AND and for OR, if any rule has it: those rules, the operator, and the literals that they combine.

    An input that all of them leave out takes no part.
    """
    fis, side = structure.fis, structure.inputs
    is_clause = np.array([True] * side.term_count + [not isinstance(each, float) for each in side.derived])
    for chosen, method in ((~structure.is_or, fis.and_method), (structure.is_or, fis.or_method)):
        if chosen.any():
            literals = side.literal_of[chosen]
            used = is_clause[literals].any(axis=0)
            yield chosen, method, literals[:, used] if used.any() else literals[:, :1]


class _Level(NamedTuple):
    literals: slice | Indices
    parents: slice | Indices | None  # None pairs every node so far with every literal


class _RuleGroup:
    """The antecedents of the rules that share a connective."""

    def __init__(self, literals: Indices, combine: Combine) -> None:
        self._combine = combine
        columns = literals.T
        first, node = np.unique(columns[0], return_inverse=True)
        self._first = selection(first)
        self._levels: list[_Level] = []
        self.count = self.widest = len(first)
        #: How many numbers a row takes, over all the levels.
        self.cells = 0
        for column in columns[1:]:
            used, choice = np.unique(column, return_inverse=True)
            node = node * len(used) + choice
            pairs, gathered = np.unique(node, return_inverse=True)
            if self.count * len(used) <= _DENSE * len(pairs) - len(pairs) // 2:
                self._levels.append(_Level(selection(used), None))
                self.count *= len(used)
            else:
                self._levels.append(_Level(selection(used[pairs % len(used)]), selection(pairs // len(used))))
                self.count, node = len(pairs), gathered
            self.widest = max(self.widest, self.count)
            self.cells += self.count * (1 if self._levels[-1].parents is None else 2)
        self.node_of_rule: Indices = node
        self._gathers = not all(isinstance(level.literals, slice) for level in self._levels)
        ends_in_products = combine is np.multiply and self._levels and self._levels[-1].parents is None
        self.last_literals = len(used) if ends_in_products else 0

    def factors(self, literals: Array) -> list[Array]:
        return [self.nodes(literals, depth=-1), pick(literals, self._levels[-1].literals)]

    def nodes(self, literals: Array, depth: int | None = None) -> Array:
        if self._gathers:
            literals = np.ascontiguousarray(literals)  # or take() makes this copy at every level
        nodes = pick(literals, self._first)
        for level in self._levels[:depth]:
            degrees = pick(literals, level.literals)
            if level.parents is None:
                pairs = aligned(len(nodes), *degrees.shape)
                nodes = self._combine(nodes[:, None], degrees, out=pairs).reshape(-1, literals.shape[1])
            else:
                nodes = pick(nodes, level.parents)
                result = aligned(*nodes.shape) if isinstance(level.parents, slice) else nodes
                nodes = self._combine(nodes, degrees, out=result)
        return nodes


class Firing:
    """From the literals' degrees to the rules' strengths."""

    def __init__(self, structure: Structure, numbers: Array) -> None:
        self.weights: Array = numbers[structure.weights]
        self.is_or, self.literal_of = structure.is_or, structure.inputs.literal_of
        self.node_of_rule: Indices = np.empty(len(self.is_or), dtype=np.intp)
        self._groups: list[_RuleGroup] = []
        self.count = 0
        for chosen, method, literals in connectives(structure):
            group = _RuleGroup(literals, combiner(structure.fis, method))
            self.node_of_rule[chosen] = self.count + group.node_of_rule
            self.count += group.count
            self._groups.append(group)
        self.widest = max([self.count, *(group.widest for group in self._groups)])
        self.cells = sum(group.cells for group in self._groups)
        #: If the nodes are all the products of some shorter antecedents and a last literal: how many such literals.
        self.last_literals = self._groups[0].last_literals if len(self._groups) == 1 else 0

    def nodes(self, literals: Array) -> Array:
        """(nodes, rows): the strength of each distinct antecedent, before rule weights. Do not change it."""
        nodes = [group.nodes(literals) for group in self._groups]
        return nodes[0] if len(nodes) == 1 else np.concatenate(nodes)

    def factors(self, literals: Array) -> list[Array]:
        """Where there are `last_literals`: the shorter antecedents and the last literals, not yet multiplied."""
        return self._groups[0].factors(literals)

    def strengths(self, literals: Array) -> Array:
        """(rules, rows), with rule weights."""
        strengths = self.nodes(literals).take(self.node_of_rule, axis=0)
        strengths *= self.weights[:, None]
        return strengths


# A short cut through the first two stages for the systems that clustering builds.
#
# A product of Gaussians is one Gaussian of a distance, so a rule needs one exponential and not one per input.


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
