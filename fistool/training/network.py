"""The ANFIS network: a Sugeno system as a function of its parameters, with the derivatives of its outputs.

The *premises* are the input terms' parameters, and the *consequents* are the output terms'. A *literal* is what a rule
says of one input, such as "not high". Arrays have one column per row of data. The derivatives of shapes and operators
come from their formulas, by symbolic differentiation. Silence np.errstate around these calls.
"""

import ast
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fistool.engine.arrays import Indices, adder, combiner, pick, selection
from fistool.engine.batch import engine_for
from fistool.engine.firing import connectives, literal_degrees
from fistool.engine.outputs import Shares, SugenoOutput
from fistool.engine.plan import Structure, plan_for
from fistool.errors import ModelError, excerpt
from fistool.formats.matlab_conventions import foreign_features
from fistool.model import FIS, Array, Clause, System
from fistool.model.operators import OPERATORS
from fistool.model.shapes import ARRAY_FUNCTIONS, SHAPES, parse
from fistool.model.system import require_system
from fistool.training.sample import Sample, summed
from fistool.training.space.terms import Freeze, Freezer, axes_of, free_numbers

_ZERO, _ONE = "0", "1"


class _Differentiator:
    """Writes derivatives as NumPy code in which no expression is computed twice. Values are names of variables."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def let(self, expression: str) -> str:
        return self.names.setdefault(expression, f"_{len(self.names)}")

    def times(self, a: str, b: str) -> str:
        if _ZERO in (a, b):
            return _ZERO
        if _ONE in (a, b):
            return b if a == _ONE else a
        return self.let(" * ".join(sorted((a, b))))

    def plus(self, a: str, b: str) -> str:
        if _ZERO in (a, b):
            return b if a == _ZERO else a
        return self.let(f"{a} + {b}")

    def where(self, test: str, a: str, b: str) -> str:
        return a if a == b else self.let(f"where({test}, {a}, {b})")

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.BinOp(left, operator, right):
                shallow: ast.expr = ast.BinOp(self._named(left), operator, self._named(right))
            case ast.UnaryOp(sign, operand):
                shallow = ast.UnaryOp(sign, self._named(operand))
            case ast.Compare(left, comparisons, [right]):
                shallow = ast.Compare(self._named(left), comparisons, [self._named(right)])
            case ast.Call(function, arguments):
                shallow = ast.Call(function, list(map(self._named, arguments)), [])
            case ast.IfExp(test, body, orelse):
                return self.where(self.value(test), self.value(body), self.value(orelse))
            case _:
                return ast.unparse(node)
        return self.let(ast.unparse(shallow))

    def _named(self, node: ast.expr) -> ast.expr:
        return ast.Name(self.value(node))

    def partials(self, node: ast.expr, outer: str = _ONE) -> dict[str, str]:
        """`outer` times the node's derivative by each name in it."""
        match node:
            case ast.Name(name):
                return {name: outer}
            case ast.IfExp(test, body, orelse):
                return self._choose(self.value(test), body, orelse, outer)
            case ast.Call(ast.Name("min" | "max" as function), [a, b]):
                # On a tie the first argument takes the derivative, as in MATLAB.
                first = self.let(f"{self.value(a)} {'<=' if function == 'min' else '>='} {self.value(b)}")
                return self._choose(first, a, b, outer)
        total: dict[str, str] = {}
        for child, factor in self._factors(node):
            for name, partial in self.partials(child, self.times(outer, factor)).items():
                total[name] = self.plus(total.get(name, _ZERO), partial)
        return total

    def _choose(self, test: str, body: ast.expr, orelse: ast.expr, outer: str) -> dict[str, str]:
        # Choosing last keeps out the NaN of a branch that is not taken.
        yes, no = self.partials(body, outer), self.partials(orelse, outer)
        return {name: self.where(test, yes.get(name, _ZERO), no.get(name, _ZERO)) for name in yes | no}

    def _factors(self, node: ast.expr) -> list[tuple[ast.expr, str]]:
        """Each operand, with the node's derivative by it."""
        own = self.value(node)
        match node:
            case ast.Constant():
                return []
            case ast.UnaryOp(ast.USub(), operand):
                return [(operand, "-1")]
            case ast.Call(ast.Name("exp"), [operand]):
                return [(operand, own)]
            case ast.Call(ast.Name("abs"), [operand]):
                return [(operand, self.let(f"sign({self.value(operand)})"))]
            case ast.BinOp(left, operator, right):
                a, b = self.value(left), self.value(right)
                by_base = f"{b} * {a}" if b == "2" else f"{b} * {own} / {a}"
                by_left, by_right = {
                    ast.Add: (_ONE, _ONE),
                    ast.Sub: (_ONE, "-1"),
                    ast.Mult: (b, a),
                    ast.Div: (self.let(f"1 / {b}"), self.let(f"{own} / -{b}")),
                    ast.Pow: (self.let(by_base), self.let(f"{own} * log({a})")),
                }[type(operator)]
                return [(left, by_left), (right, by_right)]
        raise NotImplementedError(f"no derivative is known for {ast.unparse(node)}")

    def lines(self, results: list[str]) -> list[str]:
        """The assignments that these results need, in order."""
        needed, lines = set(results), []
        for expression, name in reversed(self.names.items()):
            if name in needed:
                needed.update(node.id for node in ast.walk(parse(expression)) if isinstance(node, ast.Name))
                lines.append(f"{name} = {expression}")
        return lines[::-1]


def zero_unless_finite(slopes: Array) -> Array:
    """Set to 0, in place, the derivatives that do not exist. `np.nan_to_num` takes several times as long."""
    if not np.isfinite(slopes.sum()):
        slopes[~np.isfinite(slopes)] = 0
    return slopes


@cache
def gradient(formula: str, arguments: tuple[str, ...], by: tuple[str, ...]) -> Callable[..., tuple[Array, ...]]:
    """A function of the arguments that gives the formula's derivative by each name in `by`.

    A derivative is NaN where it is 0 / 0 or overflows, as at a bell's centre: silence np.errstate, and take it as 0.
    """
    program = _Differentiator()
    partials = program.partials(parse(formula))
    results = [partials.get(name, _ZERO) for name in by]
    lines = [f"def partials({', '.join(arguments)}):", *program.lines(results), f"return {', '.join(results)},"]
    namespace = ARRAY_FUNCTIONS | {"log": np.log, "sign": np.sign}
    exec("\n    ".join(lines), namespace)
    return namespace["partials"]


class Parameters(NamedTuple):
    """A plan's numbers, or a mask over them, in the shapes that least squares works on."""

    #: The input terms' parameters, which are the first of the plan's numbers.
    premises: np.ndarray
    #: For each output, (terms, inputs + 1) with the constant last.
    consequents: list[np.ndarray]


def _as_parameters(structure: Structure, numbers: np.ndarray) -> Parameters:
    consequents = []
    for side in structure.outputs:
        coefficients = np.zeros((side.term_count, len(structure.fis.inputs) + 1), dtype=numbers.dtype)
        for group in side.groups:
            coefficients[group.rows, -len(group.slots) :] = numbers[side.params][group.slots.T]
        consequents.append(coefficients)
    return Parameters(numbers[structure.inputs.params], consequents)


class ForwardPass(NamedTuple):
    """The degrees of the literals, the strengths of the rules, and each output's shares of its terms."""

    literals: Array
    strengths: Array
    weightings: list[Shares]


def _by_strength(
    stage: SugenoOutput, coefficients: Array, columns: Array, strengths: Array, total: Array, values: Array
) -> Array:
    """(rules, rows): an output's derivative by each rule's strength."""
    slopes = (coefficients if stage.by_term is None else stage.by_term.T @ coefficients) @ columns
    if stage.averages:
        slopes -= values
        slopes *= zero_unless_finite(1 / total)
    if stage.is_hedged:
        slopes *= zero_unless_finite(stage.roots[:, None] * strengths ** (stage.roots[:, None] - 1))
    return slopes


def _operator_partials(fis: FIS, name: str) -> Callable[..., tuple[Array, ...]]:
    if name in OPERATORS:
        return gradient(OPERATORS[name].formula, ("a", "b"), ("a", "b"))
    combine, h = combiner(fis, name), 1e-6  # a user's function has no formula
    return lambda a, b: ((combine(a + h, b) - combine(a, b)) / h, (combine(a, b + h) - combine(a, b)) / h)


class _Antecedents:
    """Backpropagates a derivative by the rules' strengths to the literals, for the rules that share a connective."""

    def __init__(self, fis: FIS, method: str, rules: Indices, literals: Indices, weights: Array, count: int) -> None:
        self._rules, self._weights = selection(rules), weights[rules, None]
        self._combine, self._partials = combiner(fis, method), _operator_partials(fis, method)
        self._literals = literals.T
        each = np.arange(self._literals.size)
        self._by_rule = adder(self._literals.ravel(), each % len(rules), (count, len(rules)))
        self._by_clause = csr_array((np.ones(len(each)), (self._literals.ravel(), each)), shape=(count, len(each)))

    def by_literal(self, fired: ForwardPass, by_strength: Array) -> Array:
        by_strength = pick(by_strength, self._rules)
        if self._combine is np.multiply and fired.literals.all():
            # A product's derivative by one factor is the product over that factor.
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


class Network:
    """Evaluates one type-1 Sugeno system, and its derivatives, with any `Parameters`."""

    def __init__(self, fis: FIS) -> None:
        require_network(fis)
        engine, self.plan = engine_for(fis), plan_for(fis)
        self.fis, self.bank, self.firing = fis, engine.bank, engine.firing
        self._side, self._outputs = engine.structure.inputs, engine.outputs
        self.start = _as_parameters(engine.structure, self.plan.numbers)
        firing, literal_count = self.firing, len(self._side.literals)
        self._antecedents = [
            _Antecedents(fis, method, np.flatnonzero(chosen), literals, firing.weights, literal_count)
            for chosen, method, literals in connectives(engine.structure)
        ]
        sizes = [len(term.params) for variable in fis.inputs for term in variable.terms]
        self._term_of = np.repeat(np.arange(len(sizes)), sizes)
        #: About how many numbers one row needs.
        self.width = max(len(self.bank.params), firing.widest, firing.literal_of.size // 2, 1)
        self._latest: tuple[Any, ...] = (None, None, None)

    def fire(self, premises: Array, block: Sample) -> ForwardPass:
        """The forward pass. The latest is kept, because an epoch on a single block asks for it several times."""
        for_premises, for_block, fired = self._latest
        if for_premises is not premises or for_block is not block:
            (literals,) = literal_degrees(self._side, [self.bank.degrees(block.inputs, premises)])
            strengths = self.firing.strengths(literals)
            fired = ForwardPass(literals, strengths, [output.shares(strengths) for output in self._outputs])
            self._latest = premises, block, fired
        return fired

    def errors(self, parameters: Parameters, block: Sample) -> Array:
        """(outputs, rows): the targets less the system's outputs, `weighted` by the rows."""
        pairs = zip(self.fire(parameters.premises, block).weightings, parameters.consequents, strict=True)
        return block.weighted(block.targets - [weighting.values(own, block.columns) for weighting, own in pairs])

    def squared_errors(self, parameters: Parameters, blocks: list[Sample]) -> Array:
        """Each output's mean squared error."""
        (total,) = summed(lambda block: [np.square(self.errors(parameters, block)).sum(axis=1)], blocks)
        return total / sum(block.total_weight for block in blocks)

    def jacobians(self, parameters: Parameters, block: Sample) -> Iterator[tuple[Array, Array]]:
        """For each output, its errors, and its derivative by each premise as (premises, rows). Both are `weighted`."""
        fired, slopes = self.fire(parameters.premises, block), self._degree_slopes(parameters.premises, block)
        for at, (stage, weighting) in enumerate(zip(self._outputs, fired.weightings, strict=True)):
            coefficients = parameters.consequents[at]
            values = weighting.values(coefficients, block.columns)
            by_strength = _by_strength(stage, coefficients, block.columns, fired.strengths, weighting.total, values)
            jacobian = self._by_term(fired, by_strength).take(self._term_of, axis=0)
            jacobian *= slopes
            yield block.weighted(block.targets[at] - values), block.weighted(zero_unless_finite(jacobian))

    def _degree_slopes(self, premises: Array, block: Sample) -> Array:
        """(premises, rows): the derivative of a term's degree by each of its parameters."""
        slopes = np.zeros((len(premises), len(block)))
        for group in self.bank.groups:
            if shape := SHAPES.get(group.shape):
                partials = gradient(shape.formula, ("x", *shape.params), tuple(shape.params))
                found = partials(block.columns[group.inputs], *premises[group.slots, None])
                for slots, partial in zip(group.slots, found, strict=True):
                    slopes[slots] = partial
        return slopes

    def _by_term(self, fired: ForwardPass, by_strength: Array) -> Array:
        """Backpropagate a derivative by the rules' strengths to the terms' degrees, which are the first rows."""
        by_literal = self._antecedents[0].by_literal(fired, by_strength)
        for antecedents in self._antecedents[1:]:
            by_literal += antecedents.by_literal(fired, by_strength)
        # A term with a NOT or a hedge passes its derivative on to the plain term.
        for row, literal in enumerate(self._side.derived, self.bank.count):
            if isinstance(literal, Clause):
                hedge = zero_unless_finite(literal.power * fired.literals[literal.term] ** (literal.power - 1))
                by_literal[literal.term] += by_literal[row] * (-hedge if literal.negated else hedge)
        return by_literal

    def system(self, parameters: Parameters) -> FIS:
        """The system with these parameters, and all else as it was."""
        (structure,), numbers = self.plan.structures, self.plan.numbers.copy()
        numbers[structure.inputs.params] = parameters.premises
        for side, coefficients in zip(structure.outputs, parameters.consequents, strict=True):
            for group in side.groups:
                numbers[side.params][group.slots.T] = coefficients[group.rows, -len(group.slots) :]
        return structure.system(numbers)


def is_network(system: System) -> bool:
    """Whether it is a type-1 Sugeno system, whose derivatives are known and whose consequents can be solved for."""
    if not isinstance(system, FIS) or system.type != "sugeno" or system.is_type2:
        return False
    return foreign_features(system).keys() <= {"shape", "sampling"}


def require_network(fis: FIS) -> None:
    require_system(fis)
    if fis.type == "sugeno" and not (fis.is_type2 or is_network(fis)):
        raise ModelError(f"this takes only what MATLAB has, and not {', '.join(foreign_features(fis).values())}")
    if not is_network(fis):
        kind, converter = ("type-2", "to_type1") if fis.is_type2 else ("Mamdani", "to_sugeno")
        raise ModelError(
            f"{excerpt(fis.name)} is a {kind} system, and this takes only type-1 Sugeno systems:"
            f" convert it first, with fistool.{converter}(fis)"
        )


def free_parameters(fis: FIS, freeze: Freeze = None) -> Parameters:
    """A mask of all but the frozen parameters, those of terms that no rule uses, and those of a user's own shapes."""
    plan = plan_for(fis)
    freezer = Freezer(plan, freeze)
    free = free_numbers(plan, axes_of(plan), freezer)
    freezer.require_all_matched()
    return _as_parameters(plan.structures[0], free)
