"""Compound rules as plain ones that give the same outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import prod

from fistool import limits
from fistool.errors import ModelError, excerpt
from fistool.model.clauses import Clause
from fistool.model.conditions import (
    Compound,
    CompoundRule,
    Condition,
    Statement,
    joined,
    rewritten,
    rule_with,
    with_not_inward,
    with_statements,
)
from fistool.model.definition import Definition
from fistool.model.operators import OPERATORS, usual_name
from fistool.model.parts import Rule, Term, Variable

# Rules hold numbers, so when variables or terms change places, the rules are renumbered to say the same.


Parts = Sequence[Term] | Sequence[Variable]


def _keys(parts: Parts) -> list[tuple[str, int]]:
    """Each name, with its count so far, since names may repeat."""
    seen: Counter[str] = Counter()
    keys = []
    for part in parts:
        seen[part.name] += 1
        keys.append((part.name, seen[part.name]))
    return keys


def places(old: Parts, new: Parts) -> list[int | None]:
    """Where each old part now stands, or None. Unless some name has moved, a new name is a renaming."""
    now = {key: at for at, key in enumerate(_keys(new))}
    found = [now.get(key) for key in _keys(old)]
    one_renamed = len(old) == len(new) and sum(old[at].name != new[at].name for at in range(len(old))) == 1
    if one_renamed or all(place in (at, None) for at, place in enumerate(found)):
        return [at if at < len(new) else None for at in range(len(old))]
    return found


def stay(old: Parts, new: Parts) -> bool:
    """Whether every old part keeps its place. Most edits change no name, and an output may have thousands of terms."""
    return [part.name for part in old] == [part.name for part in new] or places(old, new) == list(range(len(old)))


def renumbered(
    rules: Sequence[Rule], old: Sequence[Variable], new: Sequence[Variable], *, is_output: bool
) -> Sequence[Rule]:
    """The rules, with their conditions or their conclusions numbered for the new variables."""
    if len(old) == len(new) and stay(old, new) and all(stay(a.terms, b.terms) for a, b in zip(old, new, strict=True)):
        return rules
    columns = places(old, new)
    terms = [places(each.terms, () if at is None else new[at].terms) for each, at in zip(old, columns, strict=True)]

    def moved(number: int, said: tuple[int, Clause]) -> Statement:
        at, meaning = said
        if (column := columns[at]) is None or (place := terms[at][meaning.term]) is None:
            gone = f"term {excerpt(old[at].terms[meaning.term].name)} of {excerpt(old[at].name)}"
            raise ModelError(f"rule {number} needs {gone}, which would be gone: first drop it by with_rules")
        return Statement(column, meaning._replace(term=place))

    def followed(number: int, rule: Rule) -> Rule:
        if isinstance(rule, CompoundRule) and not is_output:
            return rule.replace(condition=with_statements(rule.condition, partial(moved, number)))
        clauses = rule.conclusions if is_output else rule.conditions
        row = dict(moved(number, (at, meaning)) for at, meaning in enumerate(clauses) if meaning)
        return rule.replace(**{"consequent" if is_output else "antecedent": list(map(row.get, range(len(new))))})

    return [followed(number, rule) for number, rule in enumerate(rules, 1)]


def operator_names(fis: Definition) -> dict[str, str]:
    """The usual name of each operator that a condition may hold, and of the system's own for "and" and "or"."""
    own = {"and": fis.and_method, "or": fis.or_method}
    return {word: usual_name(own.get(word, word)) for word in (*own, *OPERATORS)}


def _alternatives(condition: Condition, join: str) -> list[Condition]:
    """Conditions whose `join` is this one. Every operator distributes over max, and a product over a sum."""
    if not isinstance(condition, Compound) or condition.operation not in OPERATORS:
        return [condition]
    choices = [_alternatives(part, join) for part in condition.parts]
    if condition.operation == join:
        return [each for choice in choices for each in choice]
    if (join != "max" and condition.operation != "prod") or prod(map(len, choices)) > limits.MAX_CONDITION_PARTS:
        return [condition]
    return [joined(condition.operation, parts) for parts in product(*choices)]


def _as_plain(fis: Definition, rule: Rule, condition: Condition) -> Rule:
    if isinstance(condition, Compound):
        names = {usual_name(fis.or_method): "or", usual_name(fis.and_method): "and"}
        parts = tuple(dict.fromkeys(condition.parts)) if condition.operation in ("min", "max") else condition.parts
        if condition.operation in names:
            condition = joined(names[condition.operation], parts)
    return rule_with(condition, rule.conclusions, rule.weight, len(fis.inputs))


def plain_rules(fis: Definition) -> Iterator[Rule]:
    """The system's rules, with each compound one split. Raises where that would change the outputs."""
    adds = fis.agg_method == "sum" and usual_name(fis.imp_method) == "prod"
    names = operator_names(fis)
    for at, rule in enumerate(fis.rules):
        if not isinstance(rule, CompoundRule):
            yield rule
            continue
        condition = with_not_inward(rewritten(rule.condition, lambda part: part, names))
        rules = [_as_plain(fis, rule, condition)]
        takes_roots = fis.type == "sugeno" and any(each and each.power != 1 for each in rule.conclusions)
        if isinstance(rules[0], CompoundRule) and (fis.agg_method == "max" or adds) and not takes_roots:
            rules = [_as_plain(fis, rule, each) for each in _alternatives(condition, fis.agg_method)]
        if any(isinstance(each, CompoundRule) for each in rules):
            raise ModelError(
                f"rule {at + 1} has a compound condition that no plain rules equal: splitting needs max for both OR"
                " and aggregation, and each part must name an input only once",
                ("rules", at),
            )
        yield from rules
