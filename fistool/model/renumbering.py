"""Rules hold numbers, so when variables or terms change places, the rules are renumbered to say the same."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from fistool.errors import ModelError, excerpt
from fistool.model.clauses import Clause
from fistool.model.conditions import CompoundRule, Statement, with_statements
from fistool.model.parts import Rule, Term, Variable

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
