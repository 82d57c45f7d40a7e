"""A system as other programs state it: each output has its own methods, and each rule its own operators."""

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


def require_few(variables: int, rules: int, source: str | None) -> None:
    """Refuse a file that is too large, before each rule becomes a row with a place for every variable."""
    for what, count, limit in (
        ("variables", variables, limits.MAX_FOREIGN_VARIABLES),
        ("rules", rules, limits.MAX_RULES),
        ("rules times variables", rules * variables, limits.MAX_FOREIGN_RULE_CELLS),
    ):
        if count > limit:
            raise FormatError(f"{count:,} {what} is past the limit of {limit:,}", source)


@dataclass(eq=False)
class Signal:
    """An input or an output, with the settings that a file gives it."""

    name: str
    line: int | None
    is_output: bool
    terms: list[Term] = field(default_factory=list)
    range: tuple[float, float] = (-math.inf, math.inf)
    #: The places that the terms reach, which make the range if the file gives none.
    reach: list[float] = field(default_factory=list)
    clip: bool = False
    is_enabled: bool = True
    default: float | str | None = None
    method: str | None = None
    aggregation: str | None = None
    sampling: Sampling | None = None

    def variable(self) -> Variable:
        low, high = self.range
        reach = [each for each in (*self.reach, low, high) if math.isfinite(each)] or [0, 1]
        low, high = low if math.isfinite(low) else min(reach), high if math.isfinite(high) else max(reach)
        if self.clip and math.isfinite(self.range[0]) != math.isfinite(self.range[1]):
            raise ModelError(f"{excerpt(self.name)} is locked to a range with one end, and clipping needs two")
        clip = self.clip and math.isfinite(self.range[0])
        default = min(max(self.default, low), high) if clip and isinstance(self.default, float) else self.default
        return as_laid_out(Variable(self.name, (low, high), self.terms, clip=clip, default=default), self.is_output)


class Conclusion(NamedTuple):
    """What one rule says of one output. The condition names its operators, and counts its inputs among the signals."""

    rule: int
    line: int | None
    condition: Condition
    output: Signal
    clause: Clause
    weight: float
    implication: str | None


@dataclass
class Draft:
    """What a reader has gathered. `assembly` makes a system of it."""

    name: str
    source: str | None
    signals: list[Signal] = field(default_factory=list)
    conclusions: list[Conclusion] = field(default_factory=list)
    #: The operators that the file declares for AND and OR, which hold where the rules use none.
    declared: list[str] = field(default_factory=list)

    def warn(self, cause: str, line: int | None) -> None:
        warn(str(FormatError(cause, self.source, line)))

    def activation(self, output: Signal, term: int, operator: str) -> Condition:
        """How strongly the rules so far conclude a term."""
        earlier = [each for each in self.conclusions if each.output is output and each.clause.term == term]
        parts = [
            each.condition if each.weight == 1 else joined("prod", [each.weight, each.condition]) for each in earlier
        ]
        return within_limits(joined(operator, parts)) if parts else 0.0


# From a draft to a system, or to a tree where one system cannot hold all of its outputs.


class _Methods(NamedTuple):
    """What the outputs of one system must share."""

    defuzzifier: str
    aggregation: str
    implication: str
    sampling: Sampling | None


def system_of(draft: Draft, outputs: list[str] | None = None) -> System:
    """One system if the outputs share their methods and feed no rule, and otherwise a tree."""
    return wired(members_of(draft), draft.name, outputs)


def members_of(draft: Draft) -> list[FIS]:
    if all(each.is_output for each in draft.signals):
        raise ModelError("expected at least one input, found none")
    _scale_weights(draft.conclusions)
    by_output: dict[Signal, list[Conclusion]] = {each: [] for each in draft.signals if each.is_output}
    for conclusion in draft.conclusions:
        by_output[conclusion.output].append(conclusion)
    parts = {output: list(parts_within([each.condition for each in own])) for output, own in by_output.items()}
    groups = _groups(draft, by_output, _levels(draft, parts))
    if len(groups) > 1:
        _require_distinct_names(draft)
    members = []
    for number, (methods, outputs) in enumerate(groups, 1):
        name = draft.name if len(groups) == 1 else f"{draft.name}{number}"
        own = [part for output in outputs for part in parts[output]]
        inputs = _inputs(draft, outputs, own, is_first=number == 1)
        members.append(_member(draft, name, inputs, outputs, _operators(draft, own), methods))
    return members


def _scale_weights(conclusions: list[Conclusion]) -> None:
    """Weights above 1 come here only where an output stays the same when all are divided by the heaviest."""
    heaviest: dict[Signal, float] = {}
    for each in conclusions:
        if each.weight > 1:
            heaviest[each.output] = max(heaviest.get(each.output, 1), each.weight)
    for at, each in enumerate(conclusions if heaviest else ()):
        if each.output in heaviest:
            conclusions[at] = each._replace(weight=float(f"{each.weight / heaviest[each.output]:.15g}"))


def _levels(draft: Draft, parts: dict[Signal, list[Condition]]) -> dict[Signal, int]:
    """From the parts of each output's conditions: 1 if they read only inputs, else one more than the outputs read."""
    needs = {}
    for output, own in parts.items():
        read = (draft.signals[part.input] for part in own if type(part) is Statement)
        needs[output] = [each for each in read if each.is_output]
    levels: dict[Signal, int] = {}
    try:
        for output in TopologicalSorter(needs).static_order():
            levels[output] = 1 + max((levels[each] for each in needs[output]), default=0)
    except CycleError as error:
        loop = error.args[1]
        cause = f"outputs used in conditions form a loop: {' -> '.join(each.name for each in loop)}"
        raise FormatError(cause, draft.source, loop[0].line) from None
    return levels


def _groups(
    draft: Draft, by_output: dict[Signal, list[Conclusion]], levels: dict[Signal, int]
) -> list[tuple[_Methods, list[Signal]]]:
    """The outputs that can share a system, with its methods."""
    groups: dict[tuple, list[Signal]] = defaultdict(list)
    for output, own in by_output.items():
        like = output
        if not own:  # it takes its default whatever its methods are, so it can join any output of its kind
            output.method = output.method or (None if output.terms else "centroid")
            like = next((each for each in by_output if by_output[each] and each.method == output.method), output)
            output.aggregation, output.sampling = like.aggregation, like.sampling
        with at_line(draft.source, output.line):
            methods = _methods(output, by_output[like])
        # Under wtsum, a rule that leaves an output out would keep it from taking its default.
        rules = tuple(each.rule for each in own) if output.method == "wtsum" else ()
        groups[methods, levels[output], rules].append(output)
    return [(key[0], outputs) for key, outputs in groups.items()] or [(_Methods("centroid", "max", "min", None), [])]


def _methods(output: Signal, conclusions: list[Conclusion]) -> _Methods:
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


def _require_distinct_names(draft: Draft) -> None:
    last = {each.name: each for each in draft.signals}
    if twin := next((last[each.name] for each in draft.signals if last[each.name] is not each), None):
        cause = f"two variables are called {excerpt(twin.name)}, and the tree for these outputs connects by name"
        raise FormatError(cause, draft.source, twin.line)


def _inputs(draft: Draft, outputs: list[Signal], parts: list[Condition], is_first: bool) -> list[int]:
    """The signals that a member reads, inputs first. It has at least one, and the first member has every input."""
    every_input = [at for at, each in enumerate(draft.signals) if not each.is_output]
    used = {part.input for part in parts if type(part) is Statement} or {every_input[0]}
    if is_first or any(term.shape == "linear" for output in outputs for term in output.terms):
        used.update(every_input)
    return sorted(used, key=lambda at: (draft.signals[at].is_output, at))


def _operators(draft: Draft, parts: list[Condition]) -> tuple[str, str]:
    """A member's AND and OR: those that its rules use most, or else those that the file declares."""
    counts = Counter([part.operation for part in parts if type(part) is Compound])
    preferred = [*dict(counts.most_common()), *draft.declared, "min", "max"]
    return next(name for name in preferred if name in T_NORMS), next(name for name in preferred if name in S_NORMS)


def _member(
    draft: Draft, name: str, read: list[int], outputs: list[Signal], operators: tuple[str, str], methods: _Methods
) -> FIS:
    defuzzifier, aggregation, implication, sampling = methods
    among, inputs = set(outputs), [draft.signals[at] for at in read]
    own = [each for each in draft.conclusions if each.output in among]
    places, words = {at: place for place, at in enumerate(read)}, dict(zip(operators, ("and", "or"), strict=True))
    rules = tuple(_rules(own, outputs, places, words))
    if defuzzifier == "cogs" and weighs_every_rule(rules, aggregation):
        defuzzifier = "wtaver"

    def variable(signal: Signal) -> Variable:
        with at_line(draft.source, signal.line):
            return signal.variable()

    sides = tuple(replace(variable(each), default=None) for each in inputs), tuple(map(variable, outputs))
    kind = "sugeno" if defuzzifier in SUGENO_DEFUZZIFIERS else "mamdani"
    try:
        return FIS(name, kind, *sides, rules, *operators, implication, aggregation, defuzzifier, sampling=sampling)
    except ModelError as error:
        lines = {("inputs", at): each.line for at, each in enumerate(inputs)}
        lines |= {("outputs", at): each.line for at, each in enumerate(outputs)}
        raise FormatError(str(error), draft.source, lines.get(error.place[:2])) from None  # type: ignore[arg-type]


def weighs_every_rule(rules: Sequence[Rule], aggregation: str) -> bool:
    """Whether cogs gives these rules the outputs that wtaver does."""
    columns = list(zip(*(rule.conclusions for rule in rules), strict=True))
    return all(all(column) and (aggregation == "sum" or len(set(column)) == len(column)) for column in columns)


def _rules(own: list[Conclusion], outputs: list[Signal], places: dict[int, int], words: dict[str, str]) -> list[Rule]:
    """A member's rules. `places` gives each signal's place among its inputs, and `words` its own two operators."""

    @cache
    def moved(part: Condition) -> Condition:
        return Statement(places[part.input], part.clause) if isinstance(part, Statement) else part

    # The conclusions of one rule share a row, unless they differ in their strength or name an output twice.
    rows: list[tuple[Conclusion, dict[Signal, Clause]]] = []
    for each in own:
        first, clauses = rows[-1] if rows and rows[-1][0].rule == each.rule else (None, {})
        if not first or (first.condition, first.weight) != (each.condition, each.weight) or each.output in clauses:
            rows.append((each, clauses := {}))
        clauses[each.output] = each.clause
    if len(rows) > limits.MAX_RULES:
        raise ModelError(f"{len(rows):,} rules is past the limit of {limits.MAX_RULES:,}")
    return [
        rule_with(rewritten(first.condition, moved, words), tuple(map(clauses.get, outputs)), first.weight, len(places))
        for first, clauses in rows
    ]


def wired(members: list[FIS], name: str, outputs: list[str] | None) -> System:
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
