"""Rules as text, in words or in MATLAB's symbols. What is printed here reads back in rule_reader.py."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from fistool.model.clauses import HEDGES, Clause, Clauses
from fistool.model.conditions import Compound, CompoundRule, Condition, Statement
from fistool.model.numbers import number_text
from fistool.model.parts import Connective, Rule, Variable

_HEDGE_WORDS = {power: word for word, power in HEDGES.items()}
_KEYWORDS = {"if", "then", "and", "or", "is", "not", "always", "never", "nothing", *HEDGES}
_PLAIN = re.compile(r"[^\W\d][\w.+-]*")


def _labels(names: Sequence[str]) -> list[str]:
    """Each name as a rule spells it: plain, quoted, or by position where it is not unique."""
    uses = Counter(names)
    return [
        f"#{position}"
        if uses[name] > 1
        else name
        if _PLAIN.fullmatch(name) and name.lower() not in _KEYWORDS
        else '"' + name.replace('"', '""') + '"'
        for position, name in enumerate(names, 1)
    ]


class _Side:
    """Spells the clauses of the inputs, or of the outputs."""

    def __init__(self, variables: Sequence[Variable], equal: str, unequal: str) -> None:
        self._variables = _labels([variable.name for variable in variables])
        self._terms = [_labels([term.name for term in variable.terms]) for variable in variables]
        self._names = [[term.name.casefold() for term in variable.terms] for variable in variables]
        self._verbs = equal, unequal
        self._clause = cache(self._spelt)

    def _spelt(self, at: int, meaning: Clause) -> str:
        term, hedge = self._terms[at][meaning.term], _HEDGE_WORDS.get(meaning.power)
        # Beside a term that is really called "very low", the hedge on "low" is spelt as a power.
        if hedge and f"{hedge} {self._names[at][meaning.term]}" not in self._names[at]:
            term = f"{hedge} {term}"
        elif meaning.power != 1:
            term = f"{term}^{number_text(meaning.power)}"
        return f"{self._variables[at]}{self._verbs[meaning.negated]}{term}"

    def clauses(self, clauses: Clauses) -> list[str]:
        return [self._clause(at, meaning) for at, meaning in enumerate(clauses) if meaning]

    def compound(self, condition: Condition, joins: dict[str, str], is_inner: bool = False) -> str:
        if isinstance(condition, Statement):
            return self._clause(*condition)
        if not isinstance(condition, Compound):
            return number_text(condition)
        operation, parts = condition
        texts = [self.compound(part, joins, operation in joins) for part in parts]
        if operation not in joins:
            return f"{operation}({', '.join(texts)})"
        return ("({})" if is_inner else "{}").format(joins[operation].join(texts))


def rule_texts(
    rules: Iterable[Rule],
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    symbols: bool = False,
    weight_text: Callable[[float], str] = number_text,
) -> list[str]:
    if symbols:
        conditions, results = _Side(inputs, "==", "~="), _Side(outputs, "=", "~=")
        layout, joins, also = "{} => {}", {Connective.AND: " & ", Connective.OR: " | "}, ", "
    else:
        conditions, results = _Side(inputs, " is ", " is not "), _Side(outputs, " is ", " is not ")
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
