"""The second stage: how strongly each rule fires.

Rules that start with the same clauses share the work, so the antecedents form a tree with a level per input.
Its leaves are the *nodes*; every rule points at one, and later stages work from the nodes directly.
"""

from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, aligned, pick, selection
from fistool.engine.functions import combiner
from fistool.model import FIS, Array, Clause, Connective, clause
from fistool.model.operators import Combine

#: Combining every pair costs a third as much per pair as gathering the wanted ones.
_DENSE = 3


class _Level(NamedTuple):
    literals: slice | Indices
    parents: slice | Indices | None  # None pairs every node so far with every literal


class _Tree:
    """The antecedents of the rules that share a connective."""

    def __init__(self, literals: Indices, neutral: int, combine: Combine) -> None:
        self._combine = combine
        columns = [column for column in literals.T if (column != neutral).any()] or [literals[:, 0]]
        first, node = np.unique(columns[0], return_inverse=True)
        self._first = selection(first)
        self._levels: list[_Level] = []
        self.count = self.widest = len(first)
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
        self.node_of_rule: Indices = node
        self._gathers = not all(isinstance(level.literals, slice) for level in self._levels)
        self.fan = len(used) if combine is np.multiply and self._levels and self._levels[-1].parents is None else 0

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
    """From term degrees to rule strengths.

    A *literal* is what a rule can say of one input. The first are the terms themselves, in TermBank's order;
    `derived` lists those that follow: a negated or hedged term, or the 1 and 0 of an input that is left out.
    """

    def __init__(self, fis: FIS) -> None:
        self.weights: Array = np.array([rule.weight for rule in fis.rules])
        self.is_or = np.array([rule.connective is Connective.OR for rule in fis.rules], dtype=bool)
        self._terms = sum(len(variable.terms) for variable in fis.inputs)
        self.derived: list[Clause | float] = []
        self._derived_at: dict[Clause | float, int] = {}
        #: (rules, inputs): the literal that each rule uses for each input.
        self.literal_of: Indices = self._literals(fis)
        self.node_of_rule: Indices = np.empty(len(fis.rules), dtype=np.intp)
        self._trees: list[_Tree] = []
        self.count = 0
        for chosen, method, neutral in ((~self.is_or, fis.and_method, 1.0), (self.is_or, fis.or_method, 0.0)):
            if chosen.any():
                tree = _Tree(self.literal_of[chosen], self._derived_at.get(neutral, -1), combiner(fis, method))
                self.node_of_rule[chosen] = self.count + tree.node_of_rule
                self.count += tree.count
                self._trees.append(tree)
        self.widest = max([self.count, *(tree.widest for tree in self._trees)])
        #: If the nodes are all the products of some shorter antecedents and a last literal: how many such literals.
        self.fan = self._trees[0].fan if len(self._trees) == 1 else 0

    def _literals(self, fis: FIS) -> Indices:
        indices = np.array([rule.antecedent for rule in fis.rules], dtype=float).reshape(-1, len(fis.inputs))
        literals = np.empty(indices.shape, dtype=np.intp)
        offset = 0
        for at, variable in enumerate(fis.inputs):
            distinct, choice = np.unique(indices[:, at], return_inverse=True)
            rows = [self._literal(clause(index), offset) for index in distinct.tolist()]
            literals[:, at] = np.array(rows, dtype=np.intp)[choice]
            offset += len(variable.terms)
        for chosen, neutral in ((~self.is_or, 1.0), (self.is_or, 0.0)):
            if (left_out := (indices == 0) & chosen[:, None]).any():
                literals[left_out] = self._derive(neutral)
        return literals

    def _literal(self, meaning: Clause | None, offset: int) -> int:
        if meaning is None:
            return -1
        meaning = meaning._replace(term=offset + meaning.term)
        return self._derive(meaning) if meaning.negated or meaning.power != 1 else meaning.term

    def _derive(self, literal: Clause | float) -> int:
        if literal not in self._derived_at:
            self._derived_at[literal] = self._terms + len(self.derived)
            self.derived.append(literal)
        return self._derived_at[literal]

    def literals(self, degrees: Array, opposite: Array | None = None) -> Array:
        """(literals, rows). For type-2, NOT takes its degree from the `opposite` bound of the interval."""
        if not self.derived:
            return degrees
        literals = np.empty((self._terms + len(self.derived), degrees.shape[1]))
        literals[: self._terms] = degrees
        for row, literal in enumerate(self.derived, self._terms):
            if isinstance(literal, Clause):
                source = opposite if literal.negated and opposite is not None else degrees
                literals[row] = modified(source[literal.term], literal)
            else:
                literals[row] = literal
        return literals

    def nodes(self, literals: Array) -> Array:
        """(nodes, rows): the strength of each distinct antecedent, before rule weights. Do not change it."""
        nodes = [tree.nodes(literals) for tree in self._trees]
        return nodes[0] if len(nodes) == 1 else np.concatenate(nodes)

    def factors(self, literals: Array) -> list[Array]:
        """Where there is a `fan`: the shorter antecedents and the last literals, not yet multiplied."""
        return self._trees[0].factors(literals)

    def strengths(self, literals: Array) -> Array:
        """(rules, rows), with rule weights."""
        strengths = self.nodes(literals).take(self.node_of_rule, axis=0)
        strengths *= self.weights[:, None]
        return strengths


def modified(degrees: Array, meaning: Clause) -> Array:
    """Degrees after a clause's hedge and NOT."""
    if meaning.power != 1:
        degrees = degrees**meaning.power
    return 1 - degrees if meaning.negated else degrees
