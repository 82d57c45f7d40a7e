"""The last stage of a Sugeno system: the weighted mean or sum of the rules' consequents."""

import numpy as np

from fistool.engine.arrays import Indices, pick, product, selection
from fistool.engine.firing import Firing
from fistool.model import FIS, Array, clause


def term_coefficients(fis: FIS, output: int) -> Array:
    """(1 + terms, inputs + 1), the constant last. Row k is term number k; row 0, for no term, is zero."""
    terms = fis.outputs[output].terms
    coefficients = np.zeros((1 + len(terms), len(fis.inputs) + 1))
    for row, term in zip(coefficients[1:], terms, strict=True):
        row[-len(term.params) :] = term.params
    return coefficients


def consequents(fis: FIS, output: int) -> tuple[Indices, Array]:
    """Each rule's term number, and the power of its strength: Octave takes the root for a hedged consequent."""
    meanings = [clause(rule.consequent[output]) for rule in fis.rules]
    numbers = np.array([meaning.term + 1 if meaning else 0 for meaning in meanings], dtype=np.intp)
    return numbers, np.array([1 / meaning.power if meaning else 1.0 for meaning in meanings])


def term_values(coefficients: Array, columns: Array) -> Array:
    """(terms, rows): each consequent's value; a single column if all are constant."""
    if not coefficients[:, :-1].any():
        return coefficients[:, -1:]
    return product(coefficients[:, :-1], columns) + coefficients[:, -1:]


class SugenoOutput:
    """One matrix product gives sum(w), sum(w k) and sum(w p) for each input's slope p, over all the rules."""

    def __init__(self, fis: FIS, output: int, firing: Firing) -> None:
        numbers, powers = consequents(fis, output)
        coefficients = term_coefficients(fis, output)
        sloped = np.flatnonzero(coefficients[:, :-1].any(axis=0))
        self._sloped = selection(sloped) if len(sloped) else None
        self._averages = fis.defuzz_method == "wtaver"

        # A rule with a hedged consequent gets a node of its own, after the shared ones.
        hedged = np.flatnonzero(powers != 1)
        self._hedged, self._powers = firing.node_of_rule[hedged], powers[hedged, None]
        node_of_rule = firing.node_of_rule.copy()
        node_of_rule[hedged] = firing.count + np.arange(len(hedged))

        by_term = np.column_stack([np.ones(len(coefficients)), coefficients[:, -1], coefficients[:, sloped]])
        by_node = np.zeros((firing.count + len(hedged), by_term.shape[1]))
        np.add.at(by_node, node_of_rule, by_term[numbers] * (firing.weights**powers)[:, None])
        self._matrix = np.ascontiguousarray(by_node.T)
        self.width = len(self._matrix)
        #: Whether `Firing.factors` will do in place of the nodes.
        self.takes_factors = bool(firing.fan) and not len(hedged)
        if self.takes_factors:
            by_last = self._matrix.reshape(self.width, -1, firing.fan).transpose(0, 2, 1)
            self._by_last = by_last.reshape(self.width * firing.fan, -1)

    def crisp(self, columns: Array, nodes: Array, last: Array | None = None) -> tuple[Array, Array]:
        """Each row's value, and its total strength, which is 0 where there is no value.

        Given the nodes' `last` factor apart, it sums first and multiplies after, and never forms the rules' strengths.
        """
        if len(self._hedged):
            nodes = np.concatenate([nodes, nodes[self._hedged] ** self._powers])
        if last is None:
            sums = product(self._matrix, nodes)
        else:
            sums = np.einsum("ktn,tn->kn", product(self._by_last, nodes).reshape(-1, *last.shape), last)
        total, values = sums[0], sums[1]
        if self._sloped is not None:
            sums[2:] *= pick(columns, self._sloped)
            values = np.add.reduce(sums[1:])
        return values / total if self._averages else values, total
