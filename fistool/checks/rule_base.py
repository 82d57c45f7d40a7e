"""Rules and terms that do nothing, or that work against each other."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fistool.checks.finding import Finding, numbered
from fistool.checks.probing import Probe
from fistool.errors import excerpt, listing
from fistool.model import FIS, Rule, Variable
from fistool.model.categories import categories
from fistool.model.clauses import Clauses
from fistool.model.conditions import CompoundRule, statements


def _rows(rule: Rule, width: int) -> list[Clauses]:
    """A rule's clauses for the inputs and the outputs; a compound rule takes a row for each statement."""
    if not isinstance(rule, CompoundRule):
        return [rule.conditions + rule.conclusions]
    rows = [tuple(clause if at == own else None for at in range(width)) for own, clause in statements(rule)]
    return [row + rule.conclusions for row in rows or [(None,) * width]]


def _is_partition(variable: Variable) -> bool:
    """Whether the terms are a whole scale, as `learn` makes one, so that none could go without leaving a hole."""
    terms = variable.terms
    if [term.shape for term in terms] != ["linzmf", *["trimf"] * (len(terms) - 2), "linsmf"]:
        return False
    return all(left.params[-2:] == right.params[:2] for left, right in pairwise(terms))


def unused(fis: FIS) -> Iterator[Finding]:
    """The inputs and terms that no rule names."""
    columns = zip(*(row for rule in fis.rules for row in _rows(rule, len(fis.inputs))), strict=True)
    linear = [term for variable in fis.outputs for term in variable.terms if term.shape == "linear"]
    for at, (variable, clauses) in enumerate(zip(fis.inputs + fis.outputs, columns, strict=False)):
        used = {meaning.term for meaning in clauses if meaning}
        name = excerpt(variable.name)
        is_unnamed_input = at < len(fis.inputs) and not used
        if is_unnamed_input and not any(term.params[at] for term in linear):
            yield Finding("warning", "unused-input", f"no rule uses the input {name}, so it has no effect")
        elif is_unnamed_input and len(variable.terms) == 1:
            continue  # MATLAB wants a term even on an input that only the consequents use
        elif idle := [term.name for number, term in enumerate(variable.terms) if number not in used]:
            message = f"no rule uses the term{'s' * (len(idle) > 1)} {listing(idle)} of {name}"
            is_needed = _is_partition(variable) or (at < len(fis.inputs) and categories(variable))
            yield Finding("note" if is_needed else "warning", "unused-term", message)


def dead_rules(probe: Probe) -> Iterator[Finding]:
    fis = probe.fis
    possible = np.array([holds.any(axis=0) for holds in probe.holds])
    can_hold = np.where(probe.is_or, possible.any(axis=0), possible.all(axis=0))
    causes = {
        "a weight of 0": probe.weights == 0,
        "a condition that is 0 everywhere in the input ranges": ~(can_hold | probe.is_compound),
        "no consequent": np.array([fis.type == "mamdani" and not any(rule.conclusions) for rule in fis.rules]),
    }
    for cause, dead in causes.items():
        if dead.any():
            words, numbers = numbered(np.flatnonzero(dead).tolist())
            yield Finding("warning", "dead-rule", f"{words} can never have an effect, having {cause}", numbers)


def _condition(rule: Rule) -> tuple:
    """A key that is equal for rules that always fire alike. With one clause, the connective does not matter."""
    if isinstance(rule, CompoundRule):
        return (rule.condition,)
    return rule.conditions, len(rule.conditions) - rule.conditions.count(None) != 1 and rule.connective


def _duplicates(fis: FIS, twins: list[int]) -> Finding:
    words, numbers = numbered(twins)
    weights = {fis.rules[at].weight: at for at in twins}
    if fis.agg_method != "max":
        effect = ", and repeating it makes it count more"
    elif len(weights) == 1:
        effect = ", and repeating it changes nothing"
    else:
        effect = f" but for their weights, and only the heaviest, rule {weights[max(weights)] + 1}, has an effect"
    return Finding("warning", "duplicate-rule", f"{words} are the same rule{effect}", numbers)


def repeated_conditions(fis: FIS) -> Iterator[Finding]:
    alike: dict[tuple, list[int]] = defaultdict(list)
    for at, rule in enumerate(fis.rules):
        alike[_condition(rule)].append(at)
    for group in alike.values():
        if len(group) == 1:
            continue
        same: dict[tuple, list[int]] = defaultdict(list)
        for at in group:
            same[fis.rules[at].conclusions].append(at)
        yield from (_duplicates(fis, twins) for twins in same.values() if len(twins) > 1)
        columns = zip(fis.output_names, zip(*same, strict=True), strict=True)
        if disputed := [name for name, clauses in columns if len(set(clauses) - {None}) > 1]:
            words, numbers = numbered(group)
            message = f"{words} have the same condition but conflicting conclusions for {listing(disputed)}"
            yield Finding("warning", "conflicting-rules", message, numbers)
