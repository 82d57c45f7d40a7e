"""A system as a plan: tables of structure, and one vector of numbers.

The array engine, the row kernel and training all read the plan. They take only names and methods from the system
itself, so other numbers can be tried without building another system.

A *literal* is anything that a rule can say of one variable: a term, a term with NOT or a hedge, or nothing at all.
Each distinct literal is computed once for a row, and a rule is a row of literals' numbers.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, Mask, require_functions
from fistool.errors import ModelError, excerpt
from fistool.model import FIS, Array, Clause, Connective, Rule, System, Term, Variable
from fistool.model.clauses import Clauses
from fistool.model.conditions import Compound, CompoundRule, Condition, Statement
from fistool.model.shapes import EVERY_SHAPE
from fistool.model.system import require_complete
from fistool.model.trees import require_system_or_tree
from fistool.model.wiring import Wiring


class ConditionStep(NamedTuple):
    """One operation of a compound condition, on one or two earlier literals."""

    operation: str
    operands: tuple[int, ...]


#: A clause, the fixed degree of a variable that a rule leaves out, or a step of a compound condition. A compound
#: rule has its last step as the literal of its first input, and leaves the other inputs out.
Literal = Clause | float | ConditionStep


class TermGroup(NamedTuple):
    """Terms of one shape. `slots[p, t]` is where parameter p of term t stands among the parameters."""

    shape: str
    rows: Indices
    #: The variable that each term belongs to.
    inputs: Indices
    slots: Indices

    @property
    def broadcasts(self) -> bool:
        return self.shape in EVERY_SHAPE and EVERY_SHAPE[self.shape].broadcasts


@dataclass(frozen=True, eq=False)
class Side:
    """Some variables' terms, and what each rule says of them. The inputs are one side, and each output is another."""

    variables: tuple[Variable, ...]
    term_count: int
    groups: list[TermGroup]
    #: Where the numbers stand: every term's parameters in turn, and for type-2 each term's scale and two lags.
    params: slice
    lower: slice
    #: Where each term's height stands. slice(0, 0) if all are 1.
    heights: slice
    #: The literals are the terms, in order, and then these.
    derived: list[Literal]
    #: (rules, variables): the literal that each rule uses.
    literal_of: Indices

    @property
    def literals(self) -> list[Literal]:
        return [*map(Clause, range(self.term_count)), *self.derived]

    def conclusions(self) -> list[Clause | None]:
        """For an output's side: what each rule says of it."""
        clauses = [each if isinstance(each, Clause) else None for each in self.literals]
        return [clauses[literal] for literal in self.literal_of[:, 0].tolist()]

    def with_numbers(self, numbers: Array) -> Iterator[Variable]:
        params, settings = iter(numbers[self.params].tolist()), iter(numbers[self.lower].tolist())
        heights = iter(numbers[self.heights].tolist())

        def rebuilt(term: Term) -> Term:
            scale, lags = (next(settings), tuple(islice(settings, 2))) if term.lower_lag else (None, None)
            return Term(term.name, term.shape, tuple(islice(params, len(term.params))), scale, lags, next(heights, 1.0))

        return (replace(each, terms=tuple(map(rebuilt, each.terms))) for each in self.variables)


def _side(
    variables: Sequence[Variable],
    clauses_by_variable: Sequence[Clauses],
    left_out: Array,
    numbers: list[float],
    compounds: Mapping[int, Condition],
) -> Side:
    """Describe the variables, and append their numbers.

    `left_out` is each rule's degree for a missing clause, and `compounds` holds the compound conditions by rule.
    """
    owners = np.repeat(np.arange(len(variables)), [len(variable.terms) for variable in variables])
    terms = [term for variable in variables for term in variable.terms]
    starts = np.cumsum([0] + [len(term.params) for term in terms])
    alike: dict[tuple[str, int], list[int]] = defaultdict(list)
    for row, term in enumerate(terms):
        alike[term.shape, len(term.params)].append(row)
    groups = [
        TermGroup(shape, np.array(rows), owners[rows], starts[rows] + np.arange(size)[:, None])
        for (shape, size), rows in alike.items()
    ]
    params = _append(numbers, chain.from_iterable(term.params for term in terms))
    lower = _append(numbers, (each for term in terms if term.lower_lag for each in (term.lower_scale, *term.lower_lag)))
    has_heights = any(term.height < 1 for term in terms)
    heights = _append(numbers, (term.height for term in terms)) if has_heights else slice(0, 0)

    derived: dict[Literal, int] = {}

    def literal_number(literal: Literal) -> int:
        if isinstance(literal, Clause) and not literal.negated and literal.power == 1:
            return literal.term
        return derived.setdefault(literal, len(terms) + len(derived))

    literal_of = np.empty((len(left_out), len(variables)), dtype=np.intp)
    offsets = list(accumulate((len(variable.terms) for variable in variables), initial=0))
    for column, clauses, offset in zip(literal_of.T, clauses_by_variable, offsets, strict=False):
        distinct = dict.fromkeys(clauses)
        numbered = {each: literal_number(each._replace(term=offset + each.term)) if each else -1 for each in distinct}
        column[:] = list(map(numbered.__getitem__, clauses))

    def last_step(condition: Condition) -> int:
        if isinstance(condition, Statement):
            return literal_number(condition.clause._replace(term=offsets[condition.input] + condition.clause.term))
        if not isinstance(condition, Compound):
            return literal_number(condition)
        so_far, *rest = map(last_step, condition.parts)
        for operand in rest:
            so_far = literal_number(ConditionStep(condition.operation, (so_far, operand)))
        return so_far if rest else literal_number(ConditionStep(condition.operation, (so_far,)))

    for rule, condition in compounds.items():
        literal_of[rule, 0] = last_step(condition)
    for degree in (1.0, 0.0):
        if (missing := (literal_of == -1) & (left_out == degree)[:, None]).any():
            literal_of[missing] = literal_number(degree)
    return Side(tuple(variables), len(terms), groups, params, lower, heights, list(derived), literal_of)


def _append(numbers: list, more: Iterator) -> slice:
    """Extend the list, and return where the new numbers stand."""
    start = len(numbers)
    numbers += more
    return slice(start, len(numbers))


@dataclass(frozen=True, eq=False)
class Structure:
    """Everything about one system but its numbers, and where those stand in its vector."""

    #: For names and methods.
    fis: FIS
    inputs: Side
    outputs: tuple[Side, ...]
    is_or: Mask
    weights: slice
    ranges: slice

    def limits(self, numbers: Array) -> tuple[Array, Array]:
        """The inputs' ranges and the outputs', each (variables, 2)."""
        ranges = numbers[self.ranges].reshape(-1, 2)
        return ranges[: -len(self.outputs)], ranges[-len(self.outputs) :]

    def fallbacks(self, numbers: Array) -> Array:
        """Each output's value where no rule fires: its default, or the midpoint of its range."""
        values = (self.limits(numbers)[1] / 2).sum(axis=1)
        for at, variable in enumerate(self.fis.outputs):
            if variable.default is not None:
                values[at] = variable.fallback
        return values

    def system(self, numbers: Array) -> FIS:
        """The system with these parameters, lower settings and weights, and with the conclusions in `literal_of`.

        A search may have put other conclusions there than those of `fis`.
        """
        conclusions = zip(*(side.conclusions() for side in self.outputs), strict=True)
        rows = zip(self.fis.rules, conclusions, numbers[self.weights].tolist(), strict=True)
        return self.fis.replace(
            inputs=self.inputs.with_numbers(numbers),
            outputs=[variable for side in self.outputs for variable in side.with_numbers(numbers)],
            rules=[
                rule
                if rule.weight == weight and rule.conclusions == clauses
                else rule.replace(consequent=clauses, weight=weight)
                for rule, clauses, weight in rows
            ],
        )


def _structure_of(fis: FIS) -> tuple[Structure, Array]:
    require_complete(fis)
    if not fis.rules:
        raise ModelError(f"the system {excerpt(fis.name)} has no rules, so it has no output", ("rules",))
    require_functions(fis)
    if fis.is_type2:
        require_type2(fis)
    compounds = {at: rule.condition for at, rule in enumerate(fis.rules) if type(rule) is CompoundRule}
    blank = Rule((0,) * len(fis.inputs), ())
    plain = [blank if type(rule) is CompoundRule else rule for rule in fis.rules] if compounds else fis.rules
    is_or = np.array([rule.connective is Connective.OR for rule in plain])
    numbers: list[float] = []
    columns = list(zip(*(rule.conditions for rule in plain), strict=True))
    inputs = _side(fis.inputs, columns, 1.0 - is_or, numbers, compounds)
    concluded = zip(fis.outputs, zip(*(rule.conclusions for rule in fis.rules), strict=True), strict=True)
    outputs = tuple(
        _side([variable], [clauses], np.zeros(len(clauses)), numbers, {}) for variable, clauses in concluded
    )
    weights = _append(numbers, (rule.weight for rule in fis.rules))
    ranges = _append(numbers, (end for variable in fis.inputs + fis.outputs for end in variable.range))
    return Structure(fis, inputs, outputs, is_or, weights, ranges), np.array(numbers)


def require_type2(fis: FIS) -> None:
    """Raise if a type-2 system has something that only a type-1 system can be evaluated with."""
    mean = "wtaver" if fis.type == "sugeno" else "centroid"
    if fis.defuzz_method != mean:
        found = f"{mean!r}, found {fis.defuzz_method!r}"
        raise ModelError(f"a type-2 {fis.type} system is defuzzified by {found}", ("defuzz_method",))
    if fis.type == "sugeno" and any(each and each.power != 1 for rule in fis.rules for each in rule.conclusions):
        raise ModelError("a type-2 Sugeno system cannot have a hedge on a consequent")
    with_curves = fis.inputs + fis.outputs if fis.type == "mamdani" else fis.inputs
    for variable in with_curves:
        for term in variable.terms:
            require_lower(term)


def require_lower(term: Term) -> None:
    if term.shape not in EVERY_SHAPE or not EVERY_SHAPE[term.shape].lower:
        known = ", ".join(name for name, shape in EVERY_SHAPE.items() if shape.lower)
        raise ModelError(
            f"term {excerpt(term.name)}: MATLAB's lower membership function for {term.shape} is not known;"
            f" type-2 systems evaluate with {known}"
        )


class Plan(NamedTuple):
    """A system or a tree. `plan._replace(numbers=...)` is the same structure with other numbers."""

    #: For names and wiring.
    source: System
    structures: tuple[Structure, ...]
    #: The members' numbers one after the other, and where each member's stand.
    numbers: Array
    spans: tuple[slice, ...]

    @property
    def members(self) -> list[tuple[Structure, Array]]:
        return [(structure, self.numbers[span]) for structure, span in zip(self.structures, self.spans, strict=True)]

    def system(self) -> System:
        """The system or tree that has the plan's numbers."""
        return self.source.with_systems(structure.system(numbers) for structure, numbers in self.members)


def _plan(system: System) -> Plan:
    structures, numbers = zip(*map(_structure_of, system.systems), strict=True)
    spans = tuple(slice(*ends) for ends in pairwise(accumulate(map(len, numbers), initial=0)))
    joined = np.concatenate(numbers)
    joined.flags.writeable = False
    return Plan(system, structures, joined, spans)


def plan_for(system: System) -> Plan:
    """The plan, made on first use. Raises if the system cannot be evaluated."""
    require_system_or_tree(system)
    return system.derived(_plan)


def upstream(wiring: Wiring, signals: Iterable[int]) -> set[int]:
    """These signals, and all that they are computed from."""
    found, pending = set(), list(signals)
    while pending:
        if (signal := pending.pop()) not in found:
            found.add(signal)
            if wiring.ports[signal].is_output:
                pending += wiring.sources[wiring.ports[signal].member]
    return found
