"""What a rule says, as a diagram needs it."""

from collections.abc import Sequence

from fistool.model import Clause, Connective, Rule
from fistool.model.conditions import CompoundRule, statements


def joins_by_or(rule: Rule) -> bool:
    """A rule with one condition joins nothing, whatever its file says."""
    return not is_compound(rule) and rule.connective is Connective.OR and sum(map(bool, rule.conditions)) > 1


def is_compound(rule: Rule) -> bool:
    return isinstance(rule, CompoundRule)


def _present(clauses: Sequence[Clause | None]) -> list[tuple[int, Clause]]:
    return [(at, clause) for at, clause in enumerate(clauses) if clause]


def condition_clauses(rule: Rule) -> list[tuple[int, Clause]]:
    """Each different clause with its input's position. A compound condition may have several for one input."""
    return list(dict.fromkeys(statements(rule))) if is_compound(rule) else _present(rule.conditions)


def conclusion_clauses(rule: Rule) -> list[tuple[int, Clause]]:
    """Each clause with its output's position."""
    return _present(rule.conclusions)


def all_clauses(rule: Rule, inputs: int) -> list[tuple[int, Clause]]:
    """The clauses of both sides, with the outputs' positions following those of the inputs."""
    return [*condition_clauses(rule), *((inputs + at, clause) for at, clause in conclusion_clauses(rule))]
