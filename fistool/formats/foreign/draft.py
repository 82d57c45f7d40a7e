"""A system as other programs state it, with methods for each output and each rule, and how it becomes the model's."""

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
from fistool.model.ports import all_ports
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS


@contextmanager
def at_line(source: str | None, line: int | None) -> Iterator[None]:
    """Give this place to what goes wrong within."""
    try:
        yield
    except ModelError as error:
        raise FormatError(str(error), source, line) from None


def require_few(variables: int, rules: int, source: str | None) -> None:
    """Checked before anything is built, as each rule becomes a row with a place for every variable."""
    for what, count, limit in (
        ("variables", variables, limits.MAX_FOREIGN_VARIABLES),
        ("rules", rules, limits.MAX_RULES),
        ("rules times variables", rules * variables, limits.MAX_FOREIGN_RULE_CELLS),
    ):
        if count > limit:
            raise FormatError(f"{count:,} {what} is past the limit of {limit:,}", source)


@dataclass(eq=False)
class Signal:
    """An input or an output."""

    name: str
    line: int | None
    is_output: bool
    terms: list[Term] = field(default_factory=list)
    #: The file's range, and the places that the terms reach, from which one is made if the file has none.
    range: tuple[float, float] = (-math.inf, math.inf)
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
        return Variable(self.name, (low, high), self.terms, clip=clip, default=default)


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

    def system(self) -> System:
        """One system if the outputs share their methods and feed no rule, and otherwise a tree."""
        return wired(self.members(), self.name)

    def members(self) -> list[FIS]:
        if all(each.is_output for each in self.signals):
            raise ModelError("expected at least one input, found none")
        by_output: dict[Signal, list[Conclusion]] = {each: [] for each in self.signals if each.is_output}
        self._scale_weights()
        for conclusion in self.conclusions:
            by_output[conclusion.output].append(conclusion)
        parts = {output: list(parts_within([each.condition for each in own])) for output, own in by_output.items()}
        depths = self._depths(parts)
        groups: dict[tuple, list[Signal]] = defaultdict(list)
        for output, own in by_output.items():
            like = output
            if not own:  # it takes its default whatever its methods are, so it needs no member of its own
                output.method = output.method or (None if output.terms else "centroid")
                like = next((each for each in by_output if by_output[each] and each.method == output.method), output)
                output.aggregation, output.sampling = like.aggregation, like.sampling
            with at_line(self.source, output.line):
                methods = _methods(output, by_output[like])
            # Under wtsum, a rule that leaves an output out would keep it from taking its default.
            rules = tuple(each.rule for each in own) if output.method == "wtsum" else ()
            groups[(*methods, depths[output], rules)].append(output)
        last = {each.name: each for each in self.signals}
        if len(groups) > 1 and (twins := [last[each.name] for each in self.signals if last[each.name] is not each]):
            cause = (
                f"two variables are called {excerpt(twins[0].name)}, and the tree for these outputs connects by name"
            )
            raise FormatError(cause, self.source, twins[0].line)
        if not groups:
            groups["centroid", "max", "min", None] = []
        names = [self.name] if len(groups) == 1 else [f"{self.name}{at}" for at in range(1, len(groups) + 1)]
        return [
            self._member(name, outputs, [part for each in outputs for part in parts[each]], key[:4], name is names[0])
            for name, (key, outputs) in zip(names, groups.items(), strict=True)
        ]

    def _scale_weights(self) -> None:
        """A weighted mean may have weights above 1, and stays the same when all are divided by the heaviest."""
        heaviest: dict[Signal, float] = {}
        for each in self.conclusions:
            if each.weight > 1:
                heaviest[each.output] = max(heaviest.get(each.output, 1), each.weight)
        for at, each in enumerate(self.conclusions if heaviest else ()):
            if each.output in heaviest:
                self.conclusions[at] = each._replace(weight=float(f"{each.weight / heaviest[each.output]:.15g}"))

    def _depths(self, parts: dict[Signal, list[Condition]]) -> dict[Signal, int]:
        """Each output's level, from the parts of its conditions. One that reads only inputs is at level 1."""
        read = {
            output: [self.signals[each.input] for each in own if type(each) is Statement]
            for output, own in parts.items()
        }
        needs = {output: [each for each in signals if each.is_output] for output, signals in read.items()}
        depths: dict[Signal, int] = {}
        try:
            for output in TopologicalSorter(needs).static_order():
                depths[output] = 1 + max((depths[each] for each in needs[output]), default=0)
        except CycleError as error:
            loop = error.args[1]
            cause = f"outputs used in conditions form a loop: {' -> '.join(each.name for each in loop)}"
            raise FormatError(cause, self.source, loop[0].line) from None
        return depths

    def _member(self, name: str, outputs: list[Signal], parts: list[Condition], methods: tuple, is_first: bool) -> FIS:
        method, aggregation, implication, sampling = methods
        among = set(outputs)
        own = [each for each in self.conclusions if each.output in among]
        takes_all = is_first or any(term.shape == "linear" for output in outputs for term in output.terms)
        used = {part.input for part in parts if isinstance(part, Statement)}
        used = used or {[each.is_output for each in self.signals].index(False)}
        inputs = [at for at, each in enumerate(self.signals) if at in used or (takes_all and not each.is_output)]
        inputs.sort(key=lambda at: self.signals[at].is_output)
        counts = Counter(part.operation for part in parts if isinstance(part, Compound))
        and_method, or_method = (
            next(name for name in (*dict(counts.most_common()), *self.declared, *table) if name in table)
            for table in (T_NORMS, S_NORMS)
        )
        rules = _rules(
            own, outputs, {at: place for place, at in enumerate(inputs)}, {and_method: "and", or_method: "or"}
        )
        if method == "cogs" and weighs_every_rule(rules, aggregation):
            method = "wtaver"
        variables = {}
        for signal in (*(self.signals[at] for at in inputs), *outputs):
            with at_line(self.source, signal.line):
                variables[signal] = signal.variable()
        fed = [replace(variables[self.signals[at]], default=None) for at in inputs]
        kind = "sugeno" if method in SUGENO_DEFUZZIFIERS else "mamdani"
        try:
            concluded = tuple(variables[each] for each in outputs)
            fields = and_method, or_method, implication, aggregation, method
            return FIS(name, kind, tuple(fed), concluded, tuple(rules), *fields, sampling=sampling)
        except ModelError as error:
            sides = {"inputs": [self.signals[at] for at in inputs], "outputs": outputs}
            place: tuple = error.place
            line = sides[place[0]][place[1]].line if place and place[0] in sides else None
            raise FormatError(str(error), self.source, line) from None


def weighs_every_rule(rules: Sequence[Rule], aggregation: str) -> bool:
    """Whether cogs gives these rules the outputs that wtaver does."""
    columns = list(zip(*(rule.conclusions for rule in rules), strict=True))
    return all(all(column) and (aggregation == "sum" or len(set(column)) == len(column)) for column in columns)


def _methods(output: Signal, conclusions: list[Conclusion]) -> tuple:
    """The defuzzifier, the aggregation, the implication and the sampling."""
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
        return output.method, output.aggregation or "sum", "prod", None
    implications = {each.implication for each in conclusions} or {"min"}
    if len(implications) > 1:
        raise ModelError(f"the rule blocks for the output {name} differ in their implication: {listing(implications)}")
    if None in implications or (conclusions and not output.aggregation):
        raise ModelError(f"the output {name} needs an aggregation, and its rule block an implication")
    return output.method, output.aggregation or "max", *implications, output.sampling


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


def wired(members: list[FIS], name: str) -> System:
    """The only member, or a tree in which equal names connect and every output shows."""
    if len(members) == 1:
        return members[0]
    # A member whose outputs no rule names still has to give their defaults.
    members = [
        each if each.rules else each.with_rules([Rule([0] * len(each.inputs), [0] * len(each.outputs), 0.0)])
        for each in members
    ]
    return tree(members, outputs=list(all_ports(members, True)), name=name)
