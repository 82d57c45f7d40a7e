"""A `Finding`, and the checks that need no evaluation: names, unused and repeated parts, and MATLAB's limits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from fistool.engine.plan import upstream
from fistool.errors import excerpt, listing
from fistool.formats.matlab_conventions import foreign_features, unreadable_in_matlab
from fistool.model import FIS, Clause, Rule, Term, Tree, Variable
from fistool.model.categories import categories
from fistool.model.conditions import CompoundRule, statements
from fistool.model.shapes import SHAPES
from fistool.model.values import vector_text

Severity = Literal["error", "warning", "note"]

#: Worst first. An error stops evaluation; a warning is probably a mistake; a note is worth knowing.
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One thing that `check` found. `kind` names it, and `message` says it in words."""

    severity: Severity
    #: gap, dead-rule, duplicate-rule, conflicting-rules, unused-term, unused-input, missed-samples,
    #: zero-width-range, empty-name, duplicate-name, output-reach, matlab, unsettled or cannot-evaluate;
    #: in a tree also range-mismatch and unused-member; on the command line also unreadable and file.
    kind: str
    message: str
    #: The rules concerned, numbered from 1.
    rules: tuple[int, ...] = ()
    #: A row of inputs that shows it.
    example: tuple[float, ...] | None = None
    #: For output-reach and range-mismatch: the least and greatest value found.
    interval: tuple[float, float] | None = None
    #: In a tree, the member that it is about, to which `rules` and `example` then belong.
    member: str | None = None

    def __str__(self) -> str:
        place = "" if self.member is None else f" in {excerpt(self.member)}"
        return f"{self.severity} [{self.kind}]{place}: {self.message}"


def numbered(positions: Sequence[int]) -> tuple[str, tuple[int, ...]]:
    """Rules' positions as words, 'rules 1, 4', and as numbers."""
    numbers = tuple(int(at) + 1 for at in positions)
    rest = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"{'rules' if len(numbers) > 1 else 'rule'} {', '.join(map(str, numbers[:10]))}{rest}", numbers


def zero_width_ranges(fis: FIS) -> Iterator[Finding]:
    sampled = "the output can take no other value" if fis.type == "mamdani" else "it says nothing of the output"
    for variables, effect in ((fis.inputs, "any other value is out of range"), (fis.outputs, sampled)):
        for variable in variables:
            if variable.range[0] == variable.range[1]:
                message = f"the range {vector_text(variable.range)} of {excerpt(variable.name)} has zero width"
                yield Finding("warning", "zero-width-range", f"{message}, so {effect}")


def _unclear(names: Sequence[str], what: str, owner: str = "") -> Iterator[Finding]:
    for number, name in enumerate(names, 1):
        if not name.strip():
            yield Finding("warning", "empty-name", f"{what} {number}{owner} has an empty name")
    for name, count in Counter(names).items():
        if count > 1 and name.strip():
            message = f"{count} {what}s{owner} are called {excerpt(name)}, so only their numbers tell them apart"
            yield Finding("warning", "duplicate-name", message)


def unclear_names(fis: FIS) -> Iterator[Finding]:
    yield from _unclear(fis.input_names, "input")
    yield from _unclear(fis.output_names, "output")
    for name in dict.fromkeys(fis.input_names):
        if name.strip() and name in fis.output_names:
            yield Finding("warning", "duplicate-name", f"an input and an output are both called {excerpt(name)}")
    for variable in fis.inputs + fis.outputs:
        yield from _unclear([term.name for term in variable.terms], "term", f" of {excerpt(variable.name)}")


def _terms(fis: FIS) -> Iterator[tuple[Variable, Term]]:
    return ((variable, term) for variable in fis.inputs + fis.outputs for term in variable.terms)


def matlab_refusals(fis: FIS) -> Iterator[Finding]:
    """What MATLAB, or an older release of it, would not read or train."""
    if foreign := foreign_features(fis):  # it was not made for MATLAB, so nothing here is a fault
        yield Finding("note", "matlab", f"MATLAB has no place for {', '.join(foreign.values())}")
        return
    for reason in unreadable_in_matlab(fis):
        yield Finding("warning", "matlab", f"MATLAB will not read this system: {reason}")
    if empty := [at for at, rule in enumerate(fis.rules) if not any(rule.antecedent)]:
        words, numbers = numbered(empty)
        yield Finding("warning", "matlab", f"MATLAB probably refuses {words}, in which no input is used", numbers)
    if names := [term.name for _, term in _terms(fis) if term.shape == "trapmf" and term.params[1] > term.params[2]]:
        yield Finding("warning", "matlab", f"older MATLAB releases refuse a trapmf with b > c: {listing(names)}")
    if names := [name for name in fis.output_names if "Name" in name or "=" in name]:
        yield Finding("note", "matlab", f"older MATLAB releases drop 'Name' and '=' from the output {listing(names)}")
    if newer := sorted({term.shape for _, term in _terms(fis)} & {"linsmf", "linzmf"}):
        yield Finding("note", "matlab", f"MATLAB before R2022a has no {listing(newer)}")
    if fis.type == "sugeno" and fis.rules and (reasons := list(_untrainable(fis))):
        message = f"MATLAB evaluates this system, but its anfis would refuse to train it: it has {', '.join(reasons)}"
        yield Finding("note", "matlab", message)


def _untrainable(fis: FIS) -> Iterator[str]:
    concluded = [rule.consequent[0] for rule in fis.rules]
    obstacles = {
        "several outputs": len(fis.outputs) > 1,
        "type-2 terms": fis.is_type2,
        "wtsum": fis.defuzz_method == "wtsum",
        "both constant and linear consequents": len({term.shape for term in fis.outputs[0].terms}) > 1,
        "rules without a consequent of their own": len(set(concluded) - {0}) < len(concluded),
        "rule weights": any(rule.weight != 1 for rule in fis.rules),
    }
    return (obstacle for obstacle, present in obstacles.items() if present)


def _dips_below_zero(variable: Variable, term: Term) -> bool:
    x, sigmoid = np.linspace(*variable.range, 1001), SHAPES["sigmf"].degrees
    with np.errstate(over="ignore"):
        return bool((sigmoid(x, *term.params[:2]) - sigmoid(x, *term.params[2:]) < -1e-12).any())


def _has_inferred_lower(term: Term) -> bool:
    return term.shape != "trimf" and (term.shape != "gaussmf" or len(set(term.lower_lag or ())) > 1)


def matlab_differences(fis: FIS) -> Iterator[Finding]:
    """The features for which no numbers from MATLAB confirm fistool's answer."""

    def note(message: str, rules: tuple[int, ...] = ()) -> Finding:
        return Finding("note", "unsettled", f"MATLAB may differ here: {message}", rules)

    if foreign_features(fis):
        return
    if names := [term.name for owner, term in _terms(fis) if term.shape == "dsigmf" and _dips_below_zero(owner, term)]:
        yield note(f"the difference in the dsigmf {listing(names)} is negative in places, and its size is used")
    for at, variable in enumerate(fis.outputs):
        name = excerpt(variable.name)
        if fis.defuzz_method in ("som", "lom") and variable.range[0] < 0:
            yield note(f"{name} can be negative, and {fis.defuzz_method} chooses by absolute value, not by sign")
        silent = [position for position, rule in enumerate(fis.rules) if not rule.consequent[at]]
        if fis.defuzz_method == "wtaver" and silent:
            words, numbers = numbered(silent)
            yield note(f"{name} has no consequent in {words}, which counts as the value 0 in the mean", numbers)
    type2_terms = [term for _, term in _terms(fis) if term.lower_lag]
    if inferred := [term.name for term in type2_terms if _has_inferred_lower(term)]:
        yield note(
            f"the lower membership function of {listing(inferred, 5)} is inferred from MATLAB's numbers for trimf,"
            " and for gaussmf with equal lags"
        )
    if wide := [term.name for term in type2_terms if term.shape == "gaussmf" and min(term.lower_lag or ()) < 0.01]:
        yield note(
            f"with a lag under 0.01, MATLAB saves a lower bell for {listing(wide, 5)} that is wider than the upper one;"
            " fistool makes it as wide as the upper one"
        )
    negating = [at for at, rule in enumerate(fis.rules) if min(rule.antecedent + rule.consequent) < 0]
    if fis.is_type2 and negating:
        words, numbers = numbered(negating)
        yield note(f"NOT in {words} turns a type-2 degree [lower, upper] into [1 - upper, 1 - lower]", numbers)


def _is_partition(variable: Variable) -> bool:
    """Whether the terms are a whole scale, as `learn` makes one, so that none could go without leaving a hole."""
    terms = variable.terms
    if [term.shape for term in terms] != ["linzmf", *["trimf"] * (len(terms) - 2), "linsmf"]:
        return False
    return all(left.params[-2:] == right.params[:2] for left, right in pairwise(terms))


def unused_parts(fis: FIS) -> Iterator[Finding]:
    """The inputs and terms that no rule names."""
    if not fis.rules:
        return
    clauses: set[tuple[int, Clause | None]] = set()
    for rule in fis.rules:
        clauses.update(statements(rule) if isinstance(rule, CompoundRule) else enumerate(rule.conditions))
        clauses.update(enumerate(rule.conclusions, len(fis.inputs)))
    used_terms = defaultdict(set)
    for at, clause in clauses:
        if clause:
            used_terms[at].add(clause.term)
    linear = [term for variable in fis.outputs for term in variable.terms if term.shape == "linear"]
    for at, variable in enumerate(fis.inputs + fis.outputs):
        used = used_terms[at]
        name = excerpt(variable.name)
        is_unnamed_input = at < len(fis.inputs) and not used
        if is_unnamed_input and not any(term.params[at] for term in linear):
            yield Finding("warning", "unused-input", f"no rule uses the input {name}, so it has no effect")
        elif is_unnamed_input and len(variable.terms) == 1:
            continue  # MATLAB wants a term even on an input that only the consequents use
        elif unused := [term.name for number, term in enumerate(variable.terms) if number not in used]:
            message = f"no rule uses the {'terms' if len(unused) > 1 else 'term'} {listing(unused)} of {name}"
            is_needed = _is_partition(variable) or (at < len(fis.inputs) and categories(variable))
            yield Finding("note" if is_needed else "warning", "unused-term", message)


def unused_members(tree: Tree) -> Iterator[Finding]:
    ports = (tree.wiring.ports[signal] for signal in upstream(tree.wiring, tree.wiring.outputs))
    used = {port.member for port in ports if port.is_output}
    for at, member in enumerate(tree.systems):
        if at not in used:
            message = "no output of the tree depends on this member, so it has no effect"
            yield Finding("warning", "unused-member", message, member=member.name)


def _condition(rule: Rule) -> tuple:
    """A key that is equal for rules that always fire alike. With one clause, the connective does not matter."""
    if isinstance(rule, CompoundRule):
        return (rule.condition,)
    clause_count = len(rule.conditions) - rule.conditions.count(None)
    return (rule.conditions, None if clause_count == 1 else rule.connective)


def _duplicates(fis: FIS, copies: list[int]) -> Finding:
    words, numbers = numbered(copies)
    weights = {fis.rules[at].weight: at for at in copies}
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
        yield from (_duplicates(fis, copies) for copies in same.values() if len(copies) > 1)
        columns = zip(fis.output_names, zip(*same, strict=True), strict=True)
        if disputed := [name for name, clauses in columns if len(set(clauses) - {None}) > 1]:
            words, numbers = numbered(group)
            message = f"{words} have the same condition but conflicting conclusions for {listing(disputed)}"
            yield Finding("warning", "conflicting-rules", message, numbers)
