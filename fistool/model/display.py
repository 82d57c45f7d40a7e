"""A system or a tree in words: its rules as text that can be read back, and the page that `print` shows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Protocol

from fistool.display import Block, Facts
from fistool.errors import counted
from fistool.model.categories import categories, number_in
from fistool.model.clauses import HEDGES, Clause, Clauses
from fistool.model.conditions import Compound, CompoundRule, Condition, Statement
from fistool.model.definition import Definition
from fistool.model.parts import Connective, Rule, Term, Variable
from fistool.model.values import number_text

_HEDGE_WORDS = {power: word for word, power in HEDGES.items()}
_KEYWORDS = {"if", "then", "and", "or", "is", "not", "always", "never", "nothing", *HEDGES}
_DIGITS = 5
_PLAIN = re.compile(r"[^\W\d][\w.+-]*")


def _labels(names: Sequence[str]) -> list[str]:
    """Each name as a rule spells it: plain, quoted, or by position where it is not unique."""
    uses = Counter(names)
    labels = []
    for position, name in enumerate(names, 1):
        if uses[name] > 1:
            labels.append(f"#{position}")
        elif _PLAIN.fullmatch(name) and name.lower() not in _KEYWORDS:
            labels.append(name)
        else:
            labels.append('"' + name.replace('"', '""') + '"')
    return labels


class _ClauseWriter:
    """Spells the clauses of the inputs, or of the outputs."""

    def __init__(self, variables: Sequence[Variable], equal: str, unequal: str) -> None:
        self._variables = _labels([variable.name for variable in variables])
        self._terms = [_labels([term.name for term in variable.terms]) for variable in variables]
        self._names = [[term.name.casefold() for term in variable.terms] for variable in variables]
        self._verbs = equal, unequal
        self._clause = cache(self._clause_text)

    def _clause_text(self, at: int, clause: Clause) -> str:
        term, hedge = self._terms[at][clause.term], _HEDGE_WORDS.get(clause.power)
        # Beside a term that is really called "very low", the hedge on "low" is spelt as a power.
        if hedge and f"{hedge} {self._names[at][clause.term]}" not in self._names[at]:
            term = f"{hedge} {term}"
        elif clause.power != 1:
            term = f"{term}^{number_text(clause.power)}"
        return f"{self._variables[at]}{self._verbs[clause.negated]}{term}"

    def clauses(self, clauses: Clauses) -> list[str]:
        return [self._clause(at, clause) for at, clause in enumerate(clauses) if clause]

    def compound(self, condition: Condition, joins: dict[str, str], is_inner: bool = False) -> str:
        if isinstance(condition, Statement):
            return self._clause(*condition)
        if not isinstance(condition, Compound):
            return number_text(condition)
        operation, parts = condition
        texts = [self.compound(part, joins, operation in joins) for part in parts]
        if operation not in joins:
            return f"{operation}({', '.join(texts)})"
        text = joins[operation].join(texts)
        return f"({text})" if is_inner else text


def rule_texts(
    rules: Iterable[Rule],
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    symbols: bool = False,
    weight_text: Callable[[float], str] = number_text,
) -> list[str]:
    if symbols:
        conditions, results = _ClauseWriter(inputs, "==", "~="), _ClauseWriter(outputs, "=", "~=")
        layout, joins, also = "{} => {}", {Connective.AND: " & ", Connective.OR: " | "}, ", "
    else:
        conditions, results = _ClauseWriter(inputs, " is ", " is not "), _ClauseWriter(outputs, " is ", " is not ")
        layout, joins, also = "if {} then {}", {Connective.AND: " and ", Connective.OR: " or "}, " and "
    texts = []
    for rule in rules:
        if isinstance(rule, CompoundRule):
            condition = conditions.compound(rule.condition, {each.name.lower(): joins[each] for each in joins})
        else:
            clauses = conditions.clauses(rule.conditions)
            if rule.connective is Connective.OR and len(clauses) < 2:
                clauses.append("never")  # keeps the connective, so that the rule reads back equal
            condition = joins[rule.connective].join(clauses) or "always"
        text = layout.format(condition, also.join(results.clauses(rule.conclusions)) or "nothing")
        texts.append(text if rule.weight == 1 else f"{text} ({weight_text(rule.weight)})")
    return texts


class _TreeLike(Protocol):
    """The parts of a Tree that are shown. Its own module imports this one."""

    @property
    def name(self) -> str: ...
    @property
    def systems(self) -> Sequence[Definition]: ...
    @property
    def inputs(self) -> Sequence[Variable]: ...
    @property
    def outputs(self) -> Sequence[Variable]: ...


def short_number(value: float, digits: int = _DIGITS) -> str:
    """About five digits, and no exponent for a large whole part."""
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def short_vector(values: Sequence[float]) -> str:
    """Numbers in brackets, in five digits, or in more where five would make different numbers look equal."""
    different = len({f"{value:.12g}" for value in values})
    for digits in range(_DIGITS, 13):
        texts = [short_number(value, digits) for value in values]
        if len(set(texts)) >= different:
            break
    return f"[{' '.join(texts)}]"


def headline(system: Definition | _TreeLike) -> str:
    sizes = f"{counted(len(system.inputs), 'input')}, {counted(len(system.outputs), 'output')}"
    if not isinstance(system, Definition):
        rules = counted(sum(len(member.rules) for member in system.systems), "rule")
        return f"{system.name}: tree of {counted(len(system.systems), 'system')} with {sizes} and {rules}"
    kind = f"{'interval type-2 ' if system.is_type2 else ''}{system.type.capitalize()}"
    return f"{system.name}: {kind} system with {sizes} and {counted(len(system.rules), 'rule')}"


def _methods(fis: Definition) -> str:
    methods = {"and": fis.and_method, "or": fis.or_method}
    if fis.type == "mamdani":
        methods |= {"implication": fis.imp_method, "aggregation": fis.agg_method}
    elif fis.defuzz_method == "cogs":
        methods["aggregation"] = fis.agg_method
    methods["defuzzification"] = fis.defuzz_method + (f" at {fis.sampling}" if fis.sampling else "")
    if fis.type_reduction:
        methods["type reduction"] = fis.type_reduction
    return ", ".join(f"{role} = {method}" for role, method in methods.items())


def _equation(params: Sequence[float], inputs: Sequence[Variable]) -> str:
    """A linear consequent. Categories that are words show what each adds, since their codes mean nothing."""
    parts, constant = [], params[-1]
    for slope, variable in zip(params[:-1], inputs, strict=True):
        codes = categories(variable)
        if all(number_in(label) is not None for label in codes):
            parts.append(f"{_signed(slope)}*{variable.name}")
        elif slope:
            first = min(codes.values())
            effects = ", ".join(f"{label}: {short_number(slope * (code - first))}" for label, code in codes.items())
            parts.append(f"+ {variable.name}({effects})")
            constant += slope * first
    return " ".join([*parts, _signed(constant)]).removeprefix("+ ")


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {short_number(abs(value))}"


def _term_text(term: Term, inputs: Sequence[Variable]) -> str:
    """A term's shape and parameters; a linear consequent as its equation."""
    if term.shape == "linear":
        return f"linear {_equation(term.params, inputs)}"
    text = f"{term.shape} {short_vector(term.params)}"
    if term.lower_lag and term.lower_scale:
        text += f", lower scale {short_number(term.lower_scale)}, lower lag {short_vector(term.lower_lag)}"
    return text if term.height == 1 else f"{text}, height {short_number(term.height)}"


def _range_text(variable: Variable) -> str:
    parts = [short_vector(variable.range)]
    if variable.categorical:
        parts.append("categorical")
    if variable.clip:
        parts.append("clipped")
    if variable.default is not None:
        parts.append(f"default {short_number(variable.fallback)}")
    return ", ".join(parts)


def system_page(fis: Definition) -> list[Block]:
    page: list[Block] = [f"{headline(fis)}\n{_methods(fis)}"]
    for side, variables in (("Input", fis.inputs), ("Output", fis.outputs)):
        for variable in variables:
            terms = [(term.name, _term_text(term, fis.inputs)) for term in variable.terms]
            page.append(Facts(terms, f"{side} {variable.name} {_range_text(variable)}"))
    texts = rule_texts(fis.rules, fis.inputs, fis.outputs, weight_text=short_number)
    return [*page, Facts([(f"{at}.", text) for at, text in enumerate(texts, 1)], "Rules")]


def tree_page(tree: _TreeLike, connections: list[tuple[str, str]]) -> list[Block]:
    return [
        headline(tree),
        Facts([(variable.name, _range_text(variable)) for variable in tree.inputs], "Inputs"),
        Facts([(variable.name, _range_text(variable)) for variable in tree.outputs], "Outputs"),
        Facts([(f"{at}.", headline(member)) for at, member in enumerate(tree.systems, 1)], "Members"),
        Facts([(source, f"-> {target}") for source, target in connections], "Connections"),
    ]
