"""Conditions that a row of MATLAB's rule matrix cannot hold: with brackets, mixed and/or, or one input twice."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple, NoReturn

from fistool.errors import ModelError, excerpt
from fistool.limits import MAX_CONDITION_LEVELS, MAX_CONDITION_PARTS
from fistool.model.clauses import Clause, Clauses
from fistool.model.operators import DUALS, MODIFIERS, OPERATORS
from fistool.model.parts import Connective, Rule, rule_of_clauses


class Statement(NamedTuple):
    """What a condition says of one input."""

    input: int  # from 0
    clause: Clause


class Compound(NamedTuple):
    """Conditions joined by the system's "and" or "or", or by one of OPERATORS; or one changed by one of MODIFIERS."""

    operation: str
    parts: tuple[Any, ...]


#: A float is a fixed degree.
Condition = Statement | Compound | float

#: The degree that changes nothing under each connective.
NEUTRAL = {"and": 1.0, "or": 0.0}
_CONNECTIVES = {"and": Connective.AND, "or": Connective.OR}
_WORDS = {Connective.AND: "and", Connective.OR: "or"}


def joined(operation: str, parts: Iterable[Condition]) -> Condition:
    """The parts joined by one operator. A part that uses the same operator is merged in, not nested."""
    flat = tuple(parts)
    if Compound in map(type, flat):
        runs = (part.parts if isinstance(part, Compound) and part.operation == operation else [part] for part in flat)
        flat = tuple(chain.from_iterable(runs))
    if len(flat) > 1:
        return Compound(operation, flat)
    return flat[0] if flat else NEUTRAL[operation]


def modified(modifier: str, part: Condition) -> Condition:
    """The part under NOT or a hedge. The result is a plain statement if a clause can express it."""
    if isinstance(part, Statement):
        clause, power = part.clause, part.clause.power * {"very": 2, "somewhat": 0.5}.get(modifier, 0)
        if modifier == "not":
            return part._replace(clause=clause._replace(negated=not clause.negated))
        if power in (0.5, 1, 2, 4, 8) and not clause.negated:
            return part._replace(clause=clause._replace(power=power))
    return Compound(modifier, (part,))


def walk(condition: Condition) -> Iterator[Condition]:
    """The condition and all its parts, from left to right. Refuses one that is past the limits."""
    waiting = [(condition, 1)]
    for _ in range(MAX_CONDITION_PARTS):
        part, level = waiting.pop()
        if level > MAX_CONDITION_LEVELS:
            break
        yield part
        if isinstance(part, Compound):
            waiting += [(each, level + 1) for each in reversed(part.parts)]
        if not waiting:
            return
    most = f"{MAX_CONDITION_PARTS:,} parts or {MAX_CONDITION_LEVELS} levels"
    raise ModelError(f"the condition is past the limit of {most}")


def within_limits(condition: Condition) -> Condition:
    """Return the condition, or raise if it is past the limits."""
    for _ in walk(condition):
        pass
    return condition


def parts_within(conditions: Collection[Condition]) -> Iterator[Condition]:
    """The conditions and then their parts, level by level. A shared part is given once for each level."""
    while conditions:
        yield from conditions
        conditions = dict.fromkeys(chain.from_iterable([each.parts for each in conditions if type(each) is Compound]))


def rewritten(condition: Condition, change: Callable[[Any], Condition], names: Mapping[str, str]) -> Condition:
    """The condition with each statement and fixed degree changed, and with the operations in `names` renamed."""
    if not isinstance(condition, Compound):
        return change(condition)
    operation, parts = condition
    changed = [rewritten(part, change, names) if type(part) is Compound else change(part) for part in parts]
    return Compound(names.get(operation, operation), tuple(changed))


def with_statements(condition: Condition, change: Callable[[Statement], Condition]) -> Condition:
    """The condition with `change` applied to each statement."""
    return rewritten(condition, lambda part: change(part) if isinstance(part, Statement) else part, {})


def with_not_inward(condition: Condition, negated: bool = False) -> Condition:
    """The same condition with no NOT around a join, by De Morgan's laws. Its operators must have their own names."""
    if isinstance(condition, float):
        return 1 - condition if negated else condition
    if isinstance(condition, Compound):
        operation, parts = condition
        if operation == "not":
            return with_not_inward(parts[0], not negated)
        if operation not in MODIFIERS and (not negated or operation in DUALS):
            return joined(DUALS[operation] if negated else operation, [with_not_inward(p, negated) for p in parts])
        condition = Compound(operation, tuple(map(with_not_inward, parts)))
    return modified("not", condition) if negated else condition


def _is_valid(part: object) -> bool:
    if isinstance(part, Compound):
        joins = part.operation in NEUTRAL or part.operation in OPERATORS
        return len(part.parts) > 1 if joins else part.operation in MODIFIERS and len(part.parts) == 1
    return isinstance(part, Statement) or (isinstance(part, float) and 0 <= part <= 1)


class CompoundRule(Rule):
    """A rule with a `condition` in place of a clause for each input. Rule text makes one where it has to.

    Asking for the clauses raises, so that nothing can take it for a plain rule.
    """

    condition: Condition

    def __init__(self, condition: Condition, consequent: Any, weight: float = 1.0) -> None:
        for part in walk(condition):
            if not _is_valid(part):
                found = excerpt(part.operation if isinstance(part, Compound) else part)
                raise ModelError(f"expected a degree from 0 to 1, a join of several parts or a hedge of one: {found}")
        checked = Rule((), consequent, weight)
        vars(self).update(condition=condition, conclusions=checked.conclusions, weight=checked.weight)

    def _refuse(self) -> NoReturn:
        raise ModelError(
            "this needs rules that fit MATLAB's rule matrix, and the system has a compound condition (brackets,"
            " 'and' mixed with 'or', or one input twice)",
            advice="{fis.with_plain_rules()} splits such rules where that is exact",
        )

    conditions = connective = property(_refuse)

    def replace(self, **changes: Any) -> "CompoundRule":
        """A new rule with its condition, consequent or weight changed."""
        arguments = self.__getstate__()
        if changes.keys() - arguments:
            self._refuse()
        return CompoundRule(**arguments | changes)

    def __getstate__(self) -> dict[str, Any]:
        return {"condition": self.condition, "consequent": self.conclusions, "weight": self.weight}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        CompoundRule.__init__(self, **arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CompoundRule) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"CompoundRule({self.condition}, {self.consequent}, {self.weight})"


def has_compound(rules: Iterable[Rule]) -> bool:
    return CompoundRule in set(map(type, rules))


@lru_cache(maxsize=2**17)
def _statement(at: int, clause: Clause | None) -> Statement | None:
    return None if clause is None else Statement(at, clause)


def condition_of(rule: Rule) -> Condition:
    """The condition of a rule of either kind."""
    if isinstance(rule, CompoundRule):
        return rule.condition
    return joined(_WORDS[rule.connective], filter(None, map(_statement, count(), rule.conditions)))


def statements(rule: Rule) -> list[Statement]:
    """All the statements in the condition of a plain or a compound rule."""
    return [part for part in walk(condition_of(rule)) if isinstance(part, Statement)]


def rule_with(condition: Condition, conclusions: Clauses, weight: float, input_count: int) -> Rule:
    """A plain rule if one can hold the condition, and else a compound one."""
    if isinstance(condition, Compound) and condition.operation in NEUTRAL:
        operation, parts = condition
    else:
        operation, parts = "or" if condition == 0.0 else "and", (condition,)
    clauses: dict[int, Clause] = dict([part for part in parts if type(part) is Statement])
    # A plain rule holds one statement for each input, and can leave out the degree that changes nothing.
    if len(clauses) < len(parts) and len(clauses) + parts.count(NEUTRAL[operation]) < len(parts):
        return CompoundRule(condition, conclusions, weight)
    return rule_of_clauses(tuple(map(clauses.get, range(input_count))), conclusions, weight, _CONNECTIVES[operation])
