"""The last stage of a Sugeno system: the weighted mean or sum of the rules' consequents."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, adder, combiner, pick, product, selection
from fistool.engine.firing import Firing
from fistool.engine.plan import Side, Structure
from fistool.errors import ModelError
from fistool.model import Array, Clause


def literal_coefficients(structure: Structure, side: Side, numbers: Array) -> Array:
    """(literals, inputs + 1), the constant last. A rule that leaves the output out has zeros."""
    coefficients = np.zeros((side.term_count + len(side.derived), len(structure.inputs.variables) + 1))
    for group in side.groups:
        coefficients[group.rows, -len(group.slots) :] = numbers[side.params][group.slots.T]
    for row, literal in enumerate(side.derived, side.term_count):
        if isinstance(literal, Clause):
            coefficients[row] = coefficients[literal.term]
    return coefficients


def literal_roots(side: Side) -> Array:
    """The power of a rule's strength for each literal: Octave takes the root for a hedged consequent."""
    derived = [1 / literal.power if isinstance(literal, Clause) else 1.0 for literal in side.derived]
    return np.concatenate([np.ones(side.term_count), derived])


def consequent_values(coefficients: Array, columns: Array) -> Array:
    """(consequents, rows): each consequent's value; a single column if all are constant."""
    if not coefficients[:, :-1].any():
        return coefficients[:, -1:]
    return product(coefficients[:, :-1], columns) + coefficients[:, -1:]


class Shares(NamedTuple):
    """An output as a linear function of its terms' coefficients, which is how training solves for them."""

    #: (terms, rows): the weight of each consequent.
    shares: Array
    #: The rules' total strength.
    total: Array
    #: The output's default, or its range's midpoint, where no rule fires, else 0.
    fallback: Array | float

    def values(self, coefficients: Array, columns: Array) -> Array:
        """From (terms, inputs + 1), and the inputs with a last row of ones."""
        return np.einsum("ij,ij->j", coefficients.T @ self.shares, columns) + self.fallback


class SugenoOutput:
    """One matrix product gives sum(w), sum(w k) and sum(w p) for each input's slope p, over all the rules."""

    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing) -> None:
        self._side = side = structure.outputs[output]
        midpoint = structure.limits(numbers)[1][output].mean()
        self._fallback = default if isinstance(default := side.variables[0].default, float) else midpoint
        self.averages = structure.fis.defuzz_method == "wtaver"
        self.coefficients = literal_coefficients(structure, side, numbers)
        #: Each rule's row of `coefficients`, and the power of its strength.
        self.literal_of: Indices = side.literal_of[:, 0]
        self.roots = literal_roots(side)[self.literal_of]
        sloped = np.flatnonzero(self.coefficients[:, :-1].any(axis=0))
        self._sloped = selection(sloped) if len(sloped) else None

        # A rule with a hedged consequent gets a node of its own, after the shared ones.
        hedged = np.flatnonzero(self.roots != 1)
        self.is_hedged = bool(len(hedged))
        self._hedged, self._powers = firing.node_of_rule[hedged], self.roots[hedged, None]
        node_of_rule = firing.node_of_rule.copy()
        node_of_rule[hedged] = firing.count + np.arange(len(hedged))

        by_literal = np.column_stack([np.ones(len(self.coefficients)), self.coefficients[:, [-1, *sloped]]])
        by_node = np.zeros((firing.count + len(hedged), by_literal.shape[1]))
        np.add.at(by_node, node_of_rule, by_literal[self.literal_of] * (firing.weights**self.roots)[:, None])
        self._matrix = np.ascontiguousarray(by_node.T)
        self.width, self._last_literals = len(self._matrix), firing.last_literals

    @cached_property
    def _by_last_literal(self) -> Array:
        by_last = self._matrix.reshape(self.width, -1, self._last_literals).transpose(0, 2, 1)
        return by_last.reshape(self.width * self._last_literals, -1)

    def crisp(self, columns: Array, nodes: Array, last: Array | None = None) -> tuple[Array, Array]:
        """Each row's value, and its total strength, which is 0 where there is no value.

        Given the nodes' `last` factor apart, it sums first and multiplies after, and never forms the rules' strengths.
        """
        if self.is_hedged:
            nodes = np.concatenate([nodes, nodes[self._hedged] ** self._powers])
        if last is None:
            sums = product(self._matrix, nodes)
        else:
            sums = np.einsum("ktn,tn->kn", product(self._by_last_literal, nodes).reshape(-1, *last.shape), last)
        total, values = sums[0], sums[1]
        if self._sloped is not None:
            sums[2:] *= pick(columns, self._sloped)
            values = np.add.reduce(sums[1:])
        return values / total if self.averages else values, total

    @cached_property
    def by_term(self) -> Any:
        """The matrix that sums the rules of each term; None where rule k concludes term k."""
        literals = self._side.literals
        terms = np.array([each.term if isinstance(each, Clause) else -1 for each in literals])[self.literal_of]
        if np.array_equal(terms, np.arange(self._side.term_count)):
            return None
        concluding = np.flatnonzero(terms >= 0)
        return adder(terms[concluding], concluding, (self._side.term_count, len(terms)))

    def shares(self, strengths: Array) -> Shares:
        """From (rules, rows)."""
        if self.is_hedged:
            strengths = strengths ** self.roots[:, None]
        total = strengths.sum(axis=0)
        shares = strengths if self.by_term is None else self.by_term @ strengths
        if total.all():
            return Shares(shares / total if self.averages else shares, total, 0.0)
        unfired = total == 0
        return Shares(shares / (total + unfired) if self.averages else shares, total, self._fallback * unfired)


class SingletonOutput:
    """The defuzzifier cogs: a mean of the terms, each weighted by the aggregate of the rules that conclude it."""

    def __init__(self, structure: Structure, numbers: Array, output: int, firing: Firing) -> None:
        side, self._join = structure.outputs[output], combiner(structure.fis, structure.fis.agg_method)
        self.coefficients = literal_coefficients(structure, side, numbers)[: side.term_count]
        self._literal_of = side.literal_of[:, 0]
        rules = np.flatnonzero(self._literal_of < side.term_count)
        columns = self._literal_of[rules], firing.node_of_rule[rules], firing.weights[rules]
        self._rules = list(zip(*(column.tolist() for column in columns), strict=True))
        self.width = 2 * side.term_count + 1

    def _levels(self, nodes: Array) -> Array:
        levels = np.zeros((len(self.coefficients), nodes.shape[1]))
        for term, node, weight in self._rules:
            self._join(levels[term], nodes[node] if weight == 1 else nodes[node] * weight, out=levels[term])
        return levels

    def parts(self, nodes: Array, strengths: Array) -> Array:
        """For one row, each rule's part of its term's level, in proportion to its strength."""
        sums = np.bincount(self._literal_of, strengths, len(self.coefficients) + 1)
        levels = np.append(self._levels(nodes), 0)  # a rule that leaves the output out has none
        return np.nan_to_num(strengths * (levels / sums)[self._literal_of])

    def crisp(self, columns: Array, nodes: Array) -> tuple[Array, Array]:
        levels = self._levels(nodes)
        total = levels.sum(axis=0)
        return (levels * consequent_values(self.coefficients, columns)).sum(axis=0) / total, total

    def shares(self, strengths: Array) -> Shares:
        raise ModelError("the defuzzifier 'cogs' cannot be trained by gradients: use 'wtaver', or a method of search")
