"""The fuzzy inference system: an immutable value, validated when built, with the edits that give a new one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from fistool import limits
from fistool.display import Block, Displayable
from fistool.errors import FistoolError, ModelError, excerpt, listing, suggestion
from fistool.model import display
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
from fistool.model.definition import Definition, validate
from fistool.model.operators import OPERATORS, usual_name
from fistool.model.parts import Rule, Term, Variable, parts_of
from fistool.model.sampling import checked_sampling
from fistool.model.shapes import Array
from fistool.model.values import find, replaced, require_name
from fistool.model.wiring import Wiring

Rules = Iterable[Rule | str] | Rule | str

METHOD_FIELDS = ("and_method", "or_method", "imp_method", "agg_method", "defuzz_method")


class _Functions(Mapping[str, Callable[..., Any] | None]):
    """A mapping that cannot change and, unlike MappingProxyType, can be pickled."""

    def __init__(self, functions: Any) -> None:
        self._functions = dict(functions)

    def __getitem__(self, name: str) -> Callable[..., Any] | None:
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __eq__(self, other: object) -> bool:
        """A name whose function is still to be supplied counts as absent. The system's fields hold that name too."""
        return isinstance(other, Mapping) and all(self.get(name) == other.get(name) for name in {*self, *other})

    def __repr__(self) -> str:
        return repr(self._functions)


@dataclass(frozen=True)
class FIS(Definition, Displayable):
    """A Mamdani or Sugeno system. Build one with `mamdani` or `sugeno`, or `read` it."""

    def __post_init__(self) -> None:
        require_name(self.name, "system")
        inputs = parts_of(Variable, self.inputs, "inputs")
        outputs = parts_of(Variable, self.outputs, "outputs")
        rules = _as_rules(self.rules, inputs, outputs)
        vars(self).update(inputs=inputs, outputs=outputs, rules=rules, functions=_Functions(self.functions))
        vars(self).update(sampling=checked_sampling(self.sampling))
        if self.type == "sugeno":
            # MATLAB ignores what a Sugeno file says here.
            aggregation = self.agg_method if self.defuzz_method == "cogs" else "sum"
            vars(self).update(imp_method="prod", agg_method=aggregation, sampling=None)
        validate(self)

    @property
    def systems(self) -> tuple["FIS"]:
        """The system as the only member of a tree, so that what takes a tree takes it too."""
        return (self,)

    @property
    def wiring(self) -> Wiring:
        return Wiring.alone(len(self.inputs), len(self.outputs))

    def with_systems(self, systems: Iterable["FIS"]) -> "FIS":
        (only,) = systems
        return only

    def replace(self, **changes: Any) -> "FIS":
        """A new system with these fields changed. Rules, unless given, follow the variables and terms that move."""
        inputs = parts_of(Variable, changes.get("inputs", self.inputs), "inputs")
        outputs = parts_of(Variable, changes.get("outputs", self.outputs), "outputs")
        if "rules" not in changes:
            rules = _renumbered(self.rules, self.inputs, inputs, is_output=False)
            changes["rules"] = _renumbered(rules, self.outputs, outputs, is_output=True)
        shapes = (term.shape for output in outputs for term in output.terms)
        if not _keep_positions(self.inputs, inputs) and outputs == self.outputs and "linear" in shapes:
            raise ModelError("linear terms list their coefficients in the inputs' order: give outputs= to match")
        return replaced(self, changes | {"inputs": inputs, "outputs": outputs})

    def with_input(self, variable: Variable) -> "FIS":
        """A new system with one more input, last. The rules leave it out, and linear terms give it a coefficient 0."""

        def widened(term: Term) -> Term:
            *slopes, constant = term.params
            return Term(term.name, "linear", (*slopes, 0, constant))

        outputs = [
            replaced(each, {"terms": [widened(term) if term.shape == "linear" else term for term in each.terms]})
            for each in self.outputs
        ]
        return self._with_variables(self.inputs + _one_variable(variable, "with_input"), tuple(outputs))

    def with_output(self, variable: Variable) -> "FIS":
        """A new system with one more output, last. The rules leave it out."""
        return self._with_variables(self.inputs, self.outputs + _one_variable(variable, "with_output"))

    def _with_variables(self, inputs: tuple[Variable, ...], outputs: tuple[Variable, ...]) -> "FIS":
        reduction = self.type_reduction or _default_reduction(inputs + outputs)
        return self.replace(inputs=inputs, outputs=outputs, type_reduction=reduction)

    def with_rules(self, rules: Rules) -> "FIS":
        """A new system with these rules in place of the old: Rule values, text with a rule a line, or a rule matrix."""
        return self.replace(rules=rules)

    def with_plain_rules(self) -> "FIS":
        """The same system with each compound rule split into rules that fit MATLAB's rule matrix, if that is exact."""
        return self.replace(rules=list(_plain_rules(self)))

    def with_variable(self, variable: str | int, /, **changes: Any) -> "FIS":
        """A new system with one variable's name, range, terms or other fields changed.

        Numbers count inputs first, from 1.
        """
        variables = [*self.inputs, *self.outputs]
        at = find(variable, self.input_names + self.output_names, "variable")
        variables[at] = replaced(variables[at], changes)
        return self.replace(inputs=variables[: len(self.inputs)], outputs=variables[len(self.inputs) :])

    def with_term(self, variable: str | int, term: str | int, /, **changes: Any) -> "FIS":
        """A new system with one term's name, shape, params or height changed. Numbers count from 1.

        To add a term, use `with_variable(name, terms=[...])`.
        """
        at = find(variable, self.input_names + self.output_names, "variable")
        owner = (self.inputs + self.outputs)[at]
        terms: list[Term] = list(owner.terms)
        position = find(term, [each.name for each in terms], f"term of {excerpt(owner.name)}")
        terms[position] = replaced(terms[position], changes)
        return self.with_variable(at + 1, terms=terms)

    def with_functions(self, **functions: Callable[..., Any]) -> "FIS":
        """A new system with Python functions for the user-defined names in it.

        A shape is f(x, params), an operator f(a, b) element by element, a defuzzifier f(points, degrees) for
        one row, a type reducer f(points, upper, lower) -> (left, right) for one row. All take arrays.
        """
        if unknown := functions.keys() - self.functions.keys():
            raise ModelError(f"the system names no function {min(unknown)!r}; it names: {listing(self.functions)}")
        return self.replace(functions={**self.functions, **functions})

    def rule_texts(self, symbols: bool = False) -> list[str]:
        """Each rule in words, or in MATLAB's symbols, as `with_rules` reads it back."""
        return display.rule_texts(self.rules, self.inputs, self.outputs, symbols)

    def rule_matrix(self) -> Array:
        """MATLAB's rule matrix, which `with_rules` reads back.

        A row holds a term's number for each input and each output, the weight, and 1 for AND or 2 for OR.
        """
        rows = [(*rule.antecedent, *rule.consequent, rule.weight, rule.connective) for rule in self.rules]
        return np.array(rows, dtype=float).reshape(-1, len(self.inputs) + len(self.outputs) + 2)

    def _page(self) -> list[Block]:
        return display.system_page(self)


def _as_rules(rules: Any, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> tuple[Rule, ...]:
    """Rules from any mix of Rule values, text with one rule a line, and rows of MATLAB's rule matrix."""
    if isinstance(rules, str | Rule) or not isinstance(rules, Iterable):
        rules = [rules]
    items: list[Any] = []
    for item in rules:
        if isinstance(item, str):
            items += filter(str.strip, item.splitlines())
        else:
            items.append(item)
    if len(items) > limits.MAX_RULES:
        raise ModelError(f"{len(items):,} rules is past the limit of {limits.MAX_RULES:,}")
    if all(issubclass(kind, Rule) for kind in set(map(type, items))):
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


def _one_variable(given: object, method: str) -> tuple[Variable, ...]:
    if not isinstance(given, Variable | tuple):
        raise ModelError(f"{method}: expected a Variable(name, range, terms), found {excerpt(given)}")
    return parts_of(Variable, [given], method)


def _default_reduction(variables: Iterable[Variable]) -> str | None:
    """The type reduction of a system that names none: MATLAB's default if any term is type-2."""
    return "karnikmendel" if any(term.lower_lag for variable in variables for term in variable.terms) else None


def require_complete(fis: FIS) -> None:
    """Refuse a system that is still being built."""
    for side in ("input", "output"):
        if not getattr(fis, f"{side}s"):
            cause = f"the system {excerpt(fis.name)} needs at least one {side}, and has none"
            raise ModelError(cause, (f"{side}s",), advice=f"add one with {{fis.with_{side}(variable)}}")


def require_system(fis: object) -> None:
    """Refuse what is given in place of a system, such as a path or a training result."""
    if not isinstance(fis, FIS):
        if hasattr(fis, "systems"):
            raise ModelError("expected a single fuzzy system, found a tree: take one out with tree.member(name)")
        if hasattr(fis, "fis"):
            raise ModelError(f"expected a fuzzy system, found a {type(fis).__name__}: use its .fis")
        found = " ".join(excerpt(fis).split())
        raise ModelError(f"expected a fuzzy system as the first argument, found {found}: fistool.read(path) gives one")


def mamdani(inputs: Iterable[Variable] = (), outputs: Iterable[Variable] = (), rules: Rules = (), **fields: Any) -> FIS:
    """A Mamdani system with MATLAB's defaults: min, max, min, max, centroid. Keywords set fields of FIS."""
    return _build("mamdani", inputs, outputs, rules, ("min", "max", "min", "max", "centroid"), fields)


def sugeno(inputs: Iterable[Variable] = (), outputs: Iterable[Variable] = (), rules: Rules = (), **fields: Any) -> FIS:
    """A Sugeno system with MATLAB's defaults: prod, probor, wtaver. Keywords set fields of FIS."""
    return _build("sugeno", inputs, outputs, rules, ("prod", "probor", "prod", "sum", "wtaver"), fields)


def _build(kind: str, inputs: Any, outputs: Any, rules: Any, methods: tuple[str, ...], fields: dict[str, Any]) -> FIS:
    inputs, outputs = parts_of(Variable, inputs, "inputs"), parts_of(Variable, outputs, "outputs")
    defaults: dict[str, Any] = dict(zip(METHOD_FIELDS, methods, strict=True))
    defaults |= {
        "name": "fis",
        "type_reduction": _default_reduction(inputs + outputs),
        "functions": {},
        "sampling": None,
    }
    if unknown := fields.keys() - defaults.keys():
        raise ModelError(f"{kind}() has no option {min(unknown)!r}{suggestion(min(unknown), defaults)}")
    return FIS(type=kind, inputs=inputs, outputs=outputs, rules=rules, **defaults | fields)


# Rules hold numbers, so they are renumbered when variables or terms change places.

Parts = Sequence[Term] | Sequence[Variable]


def _name_keys(parts: Parts) -> list[tuple[str, int]]:
    """Each name with the number of its occurrence, since names may repeat."""
    seen: Counter[str] = Counter()
    keys = []
    for part in parts:
        seen[part.name] += 1
        keys.append((part.name, seen[part.name]))
    return keys


def new_positions(old: Parts, new: Parts) -> list[int | None]:
    """The position of each old part among the new ones, or None if it is gone.

    Parts are matched by name. If no name has moved, or only one name differs, a new name is taken for a renaming.
    """
    now = {key: at for at, key in enumerate(_name_keys(new))}
    found = [now.get(key) for key in _name_keys(old)]
    one_renamed = len(old) == len(new) and sum(old[at].name != new[at].name for at in range(len(old))) == 1
    if one_renamed or all(place in (at, None) for at, place in enumerate(found)):
        return [at if at < len(new) else None for at in range(len(old))]
    return found


def _keep_positions(old: Parts, new: Parts) -> bool:
    """Whether every old part keeps its position. The first test is the quick one, as most edits change no name."""
    return [part.name for part in old] == [part.name for part in new] or new_positions(old, new) == list(
        range(len(old))
    )


def _renumbered(
    rules: Sequence[Rule], old: Sequence[Variable], new: Sequence[Variable], *, is_output: bool
) -> Sequence[Rule]:
    """The rules, renumbered so that their conditions or conclusions say the same about the new variables."""
    if (
        len(old) == len(new)
        and _keep_positions(old, new)
        and all(_keep_positions(a.terms, b.terms) for a, b in zip(old, new, strict=True))
    ):
        return rules
    columns = new_positions(old, new)
    terms = [
        new_positions(each.terms, () if at is None else new[at].terms) for each, at in zip(old, columns, strict=True)
    ]

    def moved(number: int, statement: Statement) -> Statement:
        at, clause = statement
        column, place = columns[at], terms[at][clause.term]
        if column is None or place is None:
            gone = f"term {excerpt(old[at].terms[clause.term].name)} of {excerpt(old[at].name)}"
            raise ModelError(f"rule {number} needs {gone}, which would be gone: first drop it by with_rules")
        return Statement(column, clause._replace(term=place))

    return [renumber(rule, partial(moved, number), len(new), is_output) for number, rule in enumerate(rules, 1)]


def renumber(rule: Rule, moved: Callable[[Statement], Statement | None], width: int, is_output: bool) -> Rule:
    """The rule with each statement on one side moved to its place among `width` variables.

    A statement for which `moved` gives None is left out, which a compound condition does not allow.
    """
    if isinstance(rule, CompoundRule) and not is_output:
        return rule.replace(condition=with_statements(rule.condition, moved))  # type: ignore[arg-type]
    clauses = rule.conclusions if is_output else rule.conditions
    row = dict(filter(None, (moved(Statement(at, clause)) for at, clause in enumerate(clauses) if clause)))
    return rule.replace(**{"consequent" if is_output else "antecedent": list(map(row.get, range(width)))})


# Splitting compound rules into plain ones that give the same outputs.


def operator_names(fis: FIS) -> dict[str, str]:
    """A map from "and", "or" and each operator's name to the usual name of the operator that it stands for."""
    own = {"and": fis.and_method, "or": fis.or_method}
    return {word: usual_name(own.get(word, word)) for word in (*own, *OPERATORS)}


def _alternatives(condition: Condition, join: str) -> list[Condition]:
    """Split a condition into parts that `join` combines to it. All operators distribute over max, prod over sum."""
    if not isinstance(condition, Compound) or condition.operation not in OPERATORS:
        return [condition]
    choices = [_alternatives(part, join) for part in condition.parts]
    if condition.operation == join:
        return [each for choice in choices for each in choice]
    if (join != "max" and condition.operation != "prod") or prod(map(len, choices)) > limits.MAX_CONDITION_PARTS:
        return [condition]
    return [joined(condition.operation, parts) for parts in product(*choices)]


def _as_plain(fis: FIS, rule: Rule, condition: Condition) -> Rule:
    if isinstance(condition, Compound):
        names = {usual_name(fis.or_method): "or", usual_name(fis.and_method): "and"}
        parts = tuple(dict.fromkeys(condition.parts)) if condition.operation in ("min", "max") else condition.parts
        if condition.operation in names:
            condition = joined(names[condition.operation], parts)
    return rule_with(condition, rule.conclusions, rule.weight, len(fis.inputs))


def _plain_rules(fis: FIS) -> Iterator[Rule]:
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
