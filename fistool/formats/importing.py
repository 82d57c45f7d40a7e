"""Building a system from another program's model, where methods and operators may differ by output and by rule.

A reader fills in a ParsedSystem. `system_of` makes one system of it, or a tree if one cannot hold all its outputs.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt, listing, warn
from fistool.formats.text_files import require_at_most
from fistool.model import FIS, Clause, Rule, System, Term, Variable, tree
from fistool.model.categories import as_laid_out
from fistool.model.conditions import (
    Compound,
    Condition,
    Statement,
    joined,
    parts_within,
    rewritten,
    rule_with,
    within_limits,
)
from fistool.model.operators import S_NORMS, SUGENO_DEFUZZIFIERS, T_NORMS
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS
from fistool.model.trees import all_ports


@contextmanager
def at_line(source: str | None, line: int | None) -> Iterator[None]:
    """Turn a ModelError within the block into a FormatError that names this file and line."""
    try:
        yield
    except ModelError as error:
        raise FormatError(str(error), source, line) from None


def require_within_limits(variables: int, rules: int, source: str | None) -> None:
    """Refuse a file that is too large, before each rule becomes a row with a place for every variable."""
    require_at_most("variables", variables, limits.MAX_FOREIGN_VARIABLES, source)
    require_at_most("rules", rules, limits.MAX_RULES, source)
    require_at_most("rules times variables", rules * variables, limits.MAX_FOREIGN_RULE_CELLS, source)


def weighted(condition: Condition, weight: float) -> Condition:
    return condition if weight == 1 else joined("prod", [weight, condition])


@dataclass(eq=False)
class ParsedVariable:
    """An input or an output, with the settings that a file gives it."""

    name: str
    line: int | None
    is_output: bool
    terms: list[Term] = field(default_factory=list)
    range: tuple[float, float] = (-math.inf, math.inf)
    #: Points that bound the terms, which give the range if the file gives none.
    extent: list[float] = field(default_factory=list)
    clip: bool = False
    is_enabled: bool = True
    default: float | str | None = None
    method: str | None = None
    aggregation: str | None = None
    sampling: Sampling | None = None

    def build(self) -> Variable:
        low, high = self.range
        has_low, has_high = math.isfinite(low), math.isfinite(high)
        if self.clip and has_low != has_high:
            raise ModelError(f"{excerpt(self.name)} is locked to a range with one end, and clipping needs two")
        extent = list(filter(math.isfinite, [*self.extent, low, high])) or [0, 1]
        low = low if has_low else min(extent)
        high = high if has_high else max(extent)
        clip, default = self.clip and has_low, self.default
        if clip and isinstance(default, float):
            default = min(max(default, low), high)
        return as_laid_out(Variable(self.name, (low, high), self.terms, clip=clip, default=default), self.is_output)


class Conclusion(NamedTuple):
    """What one rule says of one output. The condition names its operators, and numbers all variables together."""

    rule: int
    line: int | None
    condition: Condition
    output: ParsedVariable
    clause: Clause
    weight: float
    implication: str | None


@dataclass
class ParsedSystem:
    """What a reader has gathered from a file."""

    name: str
    source: str | None
    variables: list[ParsedVariable] = field(default_factory=list)
    conclusions: list[Conclusion] = field(default_factory=list)
    #: The operators that the file declares for AND and OR, which hold where the rules use none.
    declared: list[str] = field(default_factory=list)

    def warn(self, cause: str, line: int | None) -> None:
        warn(str(FormatError(cause, self.source, line)))

    def activation(self, output: ParsedVariable, term: int, operator: str) -> Condition:
        """How strongly the rules so far conclude a term."""
        earlier = [each for each in self.conclusions if each.output is output and each.clause.term == term]
        parts = [weighted(each.condition, each.weight) for each in earlier]
        return within_limits(joined(operator, parts)) if parts else 0.0


class _Methods(NamedTuple):
    """What the outputs of one system must share."""

    defuzzifier: str
    aggregation: str
    implication: str
    sampling: Sampling | None


def system_of(parsed: ParsedSystem, outputs: list[str] | None = None) -> System:
    """One system if the outputs share their methods and feed no rule, and otherwise a tree."""
    return connect(members_of(parsed), parsed.name, outputs)


def members_of(parsed: ParsedSystem) -> list[FIS]:
    """A system for each group of outputs that share their methods."""
    if all(each.is_output for each in parsed.variables):
        raise ModelError("expected at least one input, found none")
    _scale_weights(parsed.conclusions)
    by_output: dict[ParsedVariable, list[Conclusion]] = {each: [] for each in parsed.variables if each.is_output}
    for conclusion in parsed.conclusions:
        by_output[conclusion.output].append(conclusion)
    parts = {output: list(parts_within([each.condition for each in own])) for output, own in by_output.items()}
    groups = _groups(parsed, by_output, _levels(parsed, parts))
    if len(groups) > 1:
        _require_distinct_names(parsed)
    members = []
    for number, (methods, outputs) in enumerate(groups, 1):
        name = parsed.name if len(groups) == 1 else f"{parsed.name}{number}"
        own = [part for output in outputs for part in parts[output]]
        inputs = _inputs(parsed, outputs, own, is_first=number == 1)
        members.append(_member(parsed, name, inputs, outputs, _operators(parsed, own), methods))
    return members


def _scale_weights(conclusions: list[Conclusion]) -> None:
    """Divide an output's weights by the largest, if that is above 1. Readers allow that only where it is exact."""
    heaviest: dict[ParsedVariable, float] = {}
    for each in conclusions:
        if each.weight > 1:
            heaviest[each.output] = max(heaviest.get(each.output, 1), each.weight)
    for at, each in enumerate(conclusions):
        if each.output in heaviest:
            conclusions[at] = each._replace(weight=float(f"{each.weight / heaviest[each.output]:.15g}"))


def _levels(parsed: ParsedSystem, parts: dict[ParsedVariable, list[Condition]]) -> dict[ParsedVariable, int]:
    """Each output's depth: 1 if its conditions read only inputs, and else one more than the outputs that they read."""
    needs = {}
    for output, own in parts.items():
        read = (parsed.variables[part.input] for part in own if type(part) is Statement)
        needs[output] = [each for each in read if each.is_output]
    levels: dict[ParsedVariable, int] = {}
    try:
        for output in TopologicalSorter(needs).static_order():
            levels[output] = 1 + max((levels[each] for each in needs[output]), default=0)
    except CycleError as error:
        loop = error.args[1]
        cause = f"outputs used in conditions form a loop: {' -> '.join(each.name for each in loop)}"
        raise FormatError(cause, parsed.source, loop[0].line) from None
    return levels


def _groups(
    parsed: ParsedSystem, by_output: dict[ParsedVariable, list[Conclusion]], levels: dict[ParsedVariable, int]
) -> list[tuple[_Methods, list[ParsedVariable]]]:
    """The outputs that can share a system, with its methods."""
    groups: dict[tuple, list[ParsedVariable]] = defaultdict(list)
    for output, own in by_output.items():
        like = output
        if not own:  # it takes its default whatever its methods are, so it can join any output of its kind
            output.method = output.method or (None if output.terms else "centroid")
            like = next((each for each in by_output if by_output[each] and each.method == output.method), output)
            output.aggregation, output.sampling = like.aggregation, like.sampling
        with at_line(parsed.source, output.line):
            methods = _methods(output, by_output[like])
        # Under wtsum, a rule that leaves an output out would keep it from taking its default.
        rules = tuple(each.rule for each in own) if output.method == "wtsum" else ()
        groups[methods, levels[output], rules].append(output)
    return [(key[0], outputs) for key, outputs in groups.items()] or [(_Methods("centroid", "max", "min", None), [])]


def _methods(output: ParsedVariable, conclusions: list[Conclusion]) -> _Methods:
    name = excerpt(output.name)
    if output.method is None:
        raise ModelError(f"the output {name} has no defuzzifier")
    is_sugeno = output.method in SUGENO_DEFUZZIFIERS
    for term in output.terms:
        if is_sugeno and term.shape not in CONSEQUENTS:
            raise ModelError(
                f"the output {name} is a weighted mean or sum, and its term {excerpt(term.name)} is a membership"
                " function: that is Tsukamoto's inference, which fistool lacks"
            )
    if is_sugeno:
        return _Methods(output.method, output.aggregation or "sum", "prod", None)
    implications = {each.implication for each in conclusions} or {"min"}
    if len(implications) > 1:
        raise ModelError(f"the rule blocks for the output {name} differ in their implication: {listing(implications)}")
    if None in implications or (conclusions and not output.aggregation):
        raise ModelError(f"the output {name} needs an aggregation, and its rule block an implication")
    return _Methods(output.method, output.aggregation or "max", str(implications.pop()), output.sampling)


def _require_distinct_names(parsed: ParsedSystem) -> None:
    last = {each.name: each for each in parsed.variables}
    for each in parsed.variables:
        if last[each.name] is not each:
            cause = f"two variables are called {excerpt(each.name)}, and the tree for these outputs connects by name"
            raise FormatError(cause, parsed.source, last[each.name].line)


def _inputs(parsed: ParsedSystem, outputs: list[ParsedVariable], parts: list[Condition], is_first: bool) -> list[int]:
    """The variables that a member reads, inputs first. It has at least one, and the first member has every input."""
    every_input = [at for at, each in enumerate(parsed.variables) if not each.is_output]
    used = {part.input for part in parts if type(part) is Statement} or {every_input[0]}
    if is_first or any(term.shape == "linear" for output in outputs for term in output.terms):
        used.update(every_input)
    return sorted(used, key=lambda at: (parsed.variables[at].is_output, at))


def _operators(parsed: ParsedSystem, parts: list[Condition]) -> tuple[str, str]:
    """A member's AND and OR: those that its rules use most, or else those that the file declares."""
    counts = Counter([part.operation for part in parts if type(part) is Compound])
    preferred = [*dict(counts.most_common()), *parsed.declared, "min", "max"]
    return next(name for name in preferred if name in T_NORMS), next(name for name in preferred if name in S_NORMS)


def _member(
    parsed: ParsedSystem,
    name: str,
    read: list[int],
    outputs: list[ParsedVariable],
    operators: tuple[str, str],
    methods: _Methods,
) -> FIS:
    defuzzifier, aggregation, implication, sampling = methods
    among, inputs = set(outputs), [parsed.variables[at] for at in read]
    own = [each for each in parsed.conclusions if each.output in among]
    places, words = {at: place for place, at in enumerate(read)}, dict(zip(operators, ("and", "or"), strict=True))
    rules = tuple(_rules(own, outputs, places, words))
    if defuzzifier == "cogs" and cogs_equals_wtaver(rules, aggregation):
        defuzzifier = "wtaver"

    def build(variable: ParsedVariable) -> Variable:
        with at_line(parsed.source, variable.line):
            return variable.build()

    sides = tuple(replace(build(each), default=None) for each in inputs), tuple(map(build, outputs))
    kind = "sugeno" if defuzzifier in SUGENO_DEFUZZIFIERS else "mamdani"
    try:
        return FIS(name, kind, *sides, rules, *operators, implication, aggregation, defuzzifier, sampling=sampling)
    except ModelError as error:
        lines = {("inputs", at): each.line for at, each in enumerate(inputs)}
        lines |= {("outputs", at): each.line for at, each in enumerate(outputs)}
        raise FormatError(str(error), parsed.source, lines.get(error.place[:2])) from None  # type: ignore[arg-type]


def cogs_equals_wtaver(rules: Sequence[Rule], aggregation: str) -> bool:
    """Whether cogs gives these rules the outputs that wtaver does."""
    columns = list(zip(*(rule.conclusions for rule in rules), strict=True))
    return all(all(column) and (aggregation == "sum" or len(set(column)) == len(column)) for column in columns)


def _rules(
    own: list[Conclusion], outputs: list[ParsedVariable], places: dict[int, int], words: dict[str, str]
) -> list[Rule]:
    """A member's rules. `places` gives each variable's place among its inputs, and `words` its own two operators."""

    @cache
    def moved(part: Condition) -> Condition:
        return Statement(places[part.input], part.clause) if isinstance(part, Statement) else part

    # The conclusions of one rule share a row, unless they differ in their strength or name an output twice.
    rows: list[tuple[Conclusion, dict[ParsedVariable, Clause]]] = []
    clauses: dict[ParsedVariable, Clause] = {}
    last = None
    for each in own:
        strength = each.rule, each.condition, each.weight
        if strength != last or each.output in clauses:
            last, clauses = strength, {}
            rows.append((each, clauses))
        clauses[each.output] = each.clause
    if len(rows) > limits.MAX_RULES:
        raise ModelError(f"{len(rows):,} rules is past the limit of {limits.MAX_RULES:,}")
    return [
        rule_with(rewritten(first.condition, moved, words), tuple(map(clauses.get, outputs)), first.weight, len(places))
        for first, clauses in rows
    ]


def connect(members: list[FIS], name: str, outputs: list[str] | None) -> System:
    """The only member, or a tree in which equal names connect. It answers with `outputs`, or else with all."""
    if len(members) == 1:
        return members[0]
    # A member whose outputs no rule names still has to give their defaults.
    members = [
        each if each.rules else each.with_rules([Rule([0] * len(each.inputs), [0] * len(each.outputs), 0.0)])
        for each in members
    ]
    whole = tree(members, outputs=list(all_ports(members, True)), name=name)
    if outputs is None:
        return whole
    if unknown := [each for each in outputs if each not in whole.output_names]:
        raise ModelError(f"the comment OUTPUTS(...) names {listing(unknown)}, and the file has no such output")
    return tree(members, outputs=outputs, name=name)
