"""Rules as text, in words or in MATLAB's symbols. What is printed here reads back here."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from fistool import limits
from fistool.errors import FistoolError, ModelError, excerpt
from fistool.model.clauses import clause
from fistool.model.parts import Connective, Rule, Variable, number_text

HEDGES = {"somewhat": 0.5, "very": 2.0, "extremely": 3.0, "very very": 4.0}

_HEDGE_WORDS = {power: word for word, power in HEDGES.items()}
_KEYWORDS = {"if", "then", "and", "or", "is", "not", "always", "never", "nothing", *HEDGES}
_PLAIN = re.compile(r"[^\W\d][\w.+-]*")


def as_rules(rules: Any, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> tuple[Rule, ...]:
    """Rules from any mix of Rule values, text with one rule a line, and rows of MATLAB's rule matrix."""
    if isinstance(rules, str | Rule) or not isinstance(rules, Iterable):
        rules = [rules]
    items: list[Any] = []
    for item in rules:
        items += filter(str.strip, item.splitlines()) if isinstance(item, str) else [item]
    if len(items) > limits.MAX_RULES:
        raise ModelError(f"{len(items):,} rules is past the limit of {limits.MAX_RULES:,}")
    if all(isinstance(item, Rule) for item in items):
        return tuple(items)

    from fistool.model.rule_reader import RuleReader  # lark is loaded only when there is text to parse

    reader = RuleReader(inputs, outputs)
    for at, item in enumerate(items):
        try:
            items[at] = item if isinstance(item, Rule) else reader.read(item)
        except FistoolError as error:
            cause = getattr(error, "cause", error)
            raise ModelError(f"rule {at + 1}, {excerpt(item, 90)}: {cause}", ("rules", at)) from None
    return tuple(items)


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
        self._verbs = equal, unequal

    def clauses(self, indices: Sequence[float]) -> list[str]:
        spelled = []
        for variable, terms, index in zip(self._variables, self._terms, indices, strict=True):
            if meaning := clause(index):
                term = terms[meaning.term]
                if meaning.power in _HEDGE_WORDS:
                    term = f"{_HEDGE_WORDS[meaning.power]} {term}"
                elif index != int(index):
                    term = f"{term}^{number_text(meaning.power)}"
                spelled.append(f"{variable}{self._verbs[meaning.negated]}{term}")
        return spelled


def rule_texts(
    rules: Iterable[Rule], inputs: Sequence[Variable], outputs: Sequence[Variable], symbols: bool = False
) -> list[str]:
    if symbols:
        conditions, results = _Side(inputs, "==", "~="), _Side(outputs, "=", "~=")
        layout, joins, also = "{} => {}", {Connective.AND: " & ", Connective.OR: " | "}, ", "
    else:
        conditions, results = _Side(inputs, " is ", " is not "), _Side(outputs, " is ", " is not ")
        layout, joins, also = "if {} then {}", {Connective.AND: " and ", Connective.OR: " or "}, " and "
    texts = []
    for rule in rules:
        clauses = conditions.clauses(rule.antecedent)
        if rule.connective is Connective.OR and len(clauses) < 2:
            clauses.append("never")  # keeps the connective, so that the rule reads back equal
        text = layout.format(
            joins[rule.connective].join(clauses) or "always", also.join(results.clauses(rule.consequent)) or "nothing"
        )
        texts.append(text if rule.weight == 1 else f"{text} ({number_text(rule.weight)})")
    return texts
