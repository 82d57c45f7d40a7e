"""A Sugeno system as a function of its parameters, with the derivatives of its outputs.

Arrays have one column per row of data. Silence np.errstate around these calls.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fistool.engine.arrays import Indices, pick, selection
from fistool.engine.functions import combiner
from fistool.engine.pipeline import engine_for
from fistool.engine.sugeno import consequents, term_coefficients
from fistool.errors import ModelError, excerpt
from fistool.model import FIS, Array, Clause, Term, Variable
from fistool.model.operators import OPERATORS
from fistool.model.shapes import SHAPES
from fistool.model.system import require_system
from fistool.training.blocks import summed
from fistool.training.derivatives import gradient
from fistool.training.sample import Sample


class Parameters(NamedTuple):
    #: The input terms' parameters, in TermBank's order.
    premises: Array
    #: For each output, (terms, inputs + 1) with the constant last.
    consequents: list[Array]


def _adder(targets: Indices, sources: Indices, shape: tuple[int, int]) -> Any:
    """The matrix that adds each source row to its target row."""
    matrix = csr_array((np.ones(len(targets)), (targets, sources)), shape=shape)
    return matrix.toarray() if shape[0] * shape[1] <= 24 * len(targets) else matrix


def _finite(array: Array) -> Array:
    if not np.isfinite(array.sum()):
        array[~np.isfinite(array)] = 0
    return array


class Mix(NamedTuple):
    """How the rules' consequents are mixed into one output."""

    #: (terms, rows): the weight of each consequent.
    shares: Array
    #: The rules' total strength.
    total: Array
    #: The range's midpoint where no rule fires, else 0.
    fallback: Array | float

    def values(self, coefficients: Array, columns: Array) -> Array:
        return np.einsum("ij,ij->j", coefficients.T @ self.shares, columns) + self.fallback


class Fired(NamedTuple):
    literals: Array
    strengths: Array
    mixes: list[Mix]


class _Output:
    def __init__(self, fis: FIS, output: int) -> None:
        numbers, powers = consequents(fis, output)
        terms, concluding = len(fis.outputs[output].terms), np.flatnonzero(numbers)
        self._by_term = None
        if not np.array_equal(numbers, np.arange(terms) + 1):
            self._by_term = _adder(numbers[concluding] - 1, concluding, (terms, len(numbers)))
        self._powers = powers[:, None] if (powers != 1).any() else None
        self._averages = fis.defuzz_method == "wtaver"
        self._midpoint = fis.outputs[output].midpoint

    def mix(self, strengths: Array) -> Mix:
        if self._powers is not None:
            strengths = strengths**self._powers
        total = strengths.sum(axis=0)
        shares = strengths if self._by_term is None else self._by_term @ strengths
        if total.all():
            return Mix(shares / total if self._averages else shares, total, 0.0)
        unfired = total == 0
        return Mix(shares / (total + unfired) if self._averages else shares, total, self._midpoint * unfired)

    def by_strength(self, coefficients: Array, columns: Array, strengths: Array, mix: Mix, values: Array) -> Array:
        """(rules, rows): the output's derivative by each rule's strength."""
        slopes = (coefficients if self._by_term is None else self._by_term.T @ coefficients) @ columns
        if self._averages:
            slopes -= values
            slopes *= _finite(1 / mix.total)
        if self._powers is not None:
            slopes *= _finite(self._powers * strengths ** (self._powers - 1))
        return slopes


def _operator_partials(fis: FIS, name: str) -> Callable[..., tuple[Array, ...]]:
    if name in OPERATORS:
        return gradient(OPERATORS[name].formula, ("a", "b"), ("a", "b"))
    combine, h = combiner(fis, name), 1e-6  # a user's function has no formula
    return lambda a, b: ((combine(a + h, b) - combine(a, b)) / h, (combine(a, b + h) - combine(a, b)) / h)


class _Antecedents:
    """The way back from the strengths of the rules that share a connective to the literals."""

    def __init__(self, fis: FIS, method: str, rules: Indices, literal_of: Indices, weights: Array, count: int) -> None:
        self._rules, self._weights = selection(rules), weights[rules, None]
        self._combine, self._partials = combiner(fis, method), _operator_partials(fis, method)
        self._literals = literal_of[rules].T
        each = np.arange(self._literals.size)
        self._by_rule = _adder(self._literals.ravel(), each % len(rules), (count, len(rules)))
        self._by_clause = csr_array((np.ones(len(each)), (self._literals.ravel(), each)), shape=(count, len(each)))

    def by_literal(self, fired: Fired, by_strength: Array) -> Array:
        by_strength = pick(by_strength, self._rules)
        if self._combine is np.multiply and fired.literals.all():
            return self._by_rule @ (by_strength * pick(fired.strengths, self._rules)) / fired.literals
        clauses = fired.literals[self._literals]
        running = [clauses[0]]
        for degrees in clauses[1:-1]:
            running.append(self._combine(running[-1], degrees))
        outer = by_strength * self._weights
        for at in range(len(clauses) - 1, 0, -1):
            by_earlier, by_own = self._partials(running[at - 1], clauses[at])
            clauses[at], outer = outer * by_own, outer * by_earlier
        clauses[0] = outer
        return self._by_clause @ clauses.reshape(-1, clauses.shape[2])


def _with_params(variable: Variable, rows: list[list[float]]) -> Variable:
    """Each term takes the last numbers of its row, which for a constant is the last alone."""
    pairs = zip(variable.terms, rows, strict=True)
    terms = [Term(term.name, term.shape, row[len(row) - len(term.params) :]) for term, row in pairs]
    return Variable(variable.name, variable.range, terms)


class Network:
    def __init__(self, fis: FIS) -> None:
        require_trainable(fis)
        engine = engine_for(fis)
        self.fis, self.bank, self.firing = fis, engine.bank, engine.firing
        self.start = Parameters(self.bank.params, [term_coefficients(fis, at)[1:] for at in range(len(fis.outputs))])
        self._outputs = [_Output(fis, at) for at in range(len(fis.outputs))]
        firing, literals = self.firing, self.bank.count + len(self.firing.derived)
        self._antecedents = [
            _Antecedents(fis, method, np.flatnonzero(chosen), firing.literal_of, firing.weights, literals)
            for chosen, method in ((~firing.is_or, fis.and_method), (firing.is_or, fis.or_method))
            if chosen.any()
        ]
        sizes = [len(term.params) for variable in fis.inputs for term in variable.terms]
        self._term_of = np.repeat(np.arange(len(sizes)), sizes)
        #: About how many numbers one row needs.
        self.width = max(len(self.bank.params), firing.widest, firing.literal_of.size // 2, 1)
        self._latest: tuple[Any, ...] = (None, None, None)

    def fire(self, premises: Array, block: Sample) -> Fired:
        """The forward pass. It is kept, for data of one block are asked for several times an epoch."""
        for_premises, for_block, fired = self._latest
        if for_premises is not premises or for_block is not block:
            literals = self.firing.literals(self.bank.degrees(block.inputs, premises))
            strengths = self.firing.strengths(literals)
            fired = Fired(literals, strengths, [output.mix(strengths) for output in self._outputs])
            self._latest = premises, block, fired
        return fired

    def errors(self, parameters: Parameters, block: Sample) -> Array:
        """(outputs, rows): the targets less the system's outputs."""
        mixes = self.fire(parameters.premises, block).mixes
        return block.targets - [
            mix.values(coefficients, block.columns)
            for mix, coefficients in zip(mixes, parameters.consequents, strict=True)
        ]

    def squared_errors(self, parameters: Parameters, blocks: list[Sample]) -> Array:
        """The mean for each output."""
        (total,) = summed(lambda block: [np.square(self.errors(parameters, block)).sum(axis=1)], blocks)
        return total / sum(map(len, blocks))

    def degree_slopes(self, premises: Array, block: Sample) -> Array:
        """(premises, rows): the derivative of a term's degree by each of its parameters."""
        slopes = np.zeros((len(premises), len(block)))
        for group in self.bank.groups:
            if shape := SHAPES.get(group.shape):
                partials = gradient(shape.formula, ("x", *shape.params), tuple(shape.params))
                found = partials(block.columns[group.inputs], *premises[group.slots, None])
                for slots, partial in zip(group.slots, found, strict=True):
                    slopes[slots] = partial
        return slopes

    def jacobian(
        self, fired: Fired, slopes: Array, block: Sample, output: int, coefficients: Array, errors: Array
    ) -> Array:
        """(premises, rows): one output's derivative by each premise, from `degree_slopes` and its errors."""
        values = block.targets[output] - errors
        by_strength = self._outputs[output].by_strength(
            coefficients, block.columns, fired.strengths, fired.mixes[output], values
        )
        by_literal = self._antecedents[0].by_literal(fired, by_strength)
        for antecedents in self._antecedents[1:]:
            by_literal += antecedents.by_literal(fired, by_strength)
        for row, literal in enumerate(self.firing.derived, self.bank.count):
            if isinstance(literal, Clause):
                hedge = _finite(literal.power * fired.literals[literal.term] ** (literal.power - 1))
                by_literal[literal.term] += by_literal[row] * (-hedge if literal.negated else hedge)
        jacobian = by_literal.take(self._term_of, axis=0)
        jacobian *= slopes
        return _finite(jacobian)

    def system(self, parameters: Parameters) -> FIS:
        """The system with these parameters, and all else as it was."""
        premises, inputs = iter(parameters.premises.tolist()), self.fis.inputs
        if parameters.premises is not self.start.premises:
            inputs = tuple(
                _with_params(each, [[next(premises) for _ in term.params] for term in each.terms]) for each in inputs
            )
        outputs = map(_with_params, self.fis.outputs, (rows.tolist() for rows in parameters.consequents))
        return self.fis.replace(inputs=inputs, outputs=outputs)


def require_trainable(fis: FIS) -> None:
    require_system(fis)
    if fis.is_type2:
        raise ModelError(f"{excerpt(fis.name)} is a type-2 system, and only type-1 Sugeno systems can be trained")
    if fis.type != "sugeno":
        raise ModelError(
            f"{excerpt(fis.name)} is a Mamdani system, and only Sugeno systems can be trained:"
            " convert it first, with fistool.to_sugeno(fis) or `fistool convert --to-sugeno`"
        )
