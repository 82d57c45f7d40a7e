"""Systems of one kind as systems of another: `to_sugeno`, `to_type1` and `to_type2`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fistool.engine.evaluation import evaluate
from fistool.engine.firing import membership
from fistool.engine.plan import require_type2
from fistool.errors import ModelError, excerpt, listing, warn
from fistool.model import FIS, Array, Clause, Term, Tree, Variable
from fistool.model.shapes import CONSEQUENTS
from fistool.model.system import require_system

S = TypeVar("S", FIS, Tree)

#: MATLAB takes a centroid over this many points.
_CENTROID_POINTS = 101
_PROBE_ROWS = 4096
#: Past this many rules that leave an output out, neighbours among them share a constant.
_MOST_ADDED_CONSTANTS = 128
#: The ridge that holds a fitted constant near its first estimate, relative to the weight of its rows.
_RIDGE = 0.01


def _each_member(convert: Callable[[FIS], FIS], system: Any) -> Any:
    if isinstance(system, Tree):
        return system.with_systems(map(convert, system.systems))
    require_system(system)
    return convert(system)


def _probed(fis: FIS) -> Array:
    """(rows, outputs) on rows drawn from the input ranges, with defaults or midpoints where no rule gives a value."""
    low, high = np.array([variable.range for variable in fis.inputs]).reshape(-1, 2).T
    rows = np.random.default_rng(0).uniform(low, high, (_PROBE_ROWS, len(low)))
    values = np.asarray(evaluate(fis, rows, out_of_range="ignore", no_rule="nan")).reshape(len(rows), -1)
    fallbacks = [each.default if isinstance(each.default, float) else each.midpoint for each in fis.outputs]
    return np.where(np.isnan(values), fallbacks, values)


def to_sugeno(fis: S) -> S:
    """A Mamdani system as a Sugeno one, as MATLAB's convertToSugeno makes it.

    Each output term becomes a constant: its centroid. A negated or hedged conclusion gets a constant of its own.
    A Sugeno rule cannot leave an output out. Where one does, it gets a constant too, and that output's constants
    are fitted to the original's values. A rule that concludes nothing is dropped. A Sugeno system is returned as it is.
    """
    return _each_member(_to_sugeno, fis)


def _to_sugeno(fis: FIS) -> FIS:
    if fis.type == "sugeno":
        return fis
    if fis.is_type2:
        raise ModelError(
            f"{excerpt(fis.name)} is a type-2 system, and only type-1 systems can be converted to Sugeno:"
            " convert it to type-1 first"
        )
    fis = fis.with_rules([rule for rule in fis.rules if any(rule.conclusions)])
    outputs, columns, left_out = [], [], []
    for at, variable in enumerate(fis.outputs):
        conclusions = [rule.conclusions[at] for rule in fis.rules]
        plain = [Clause(term) for term in range(len(variable.terms))]
        clauses = list(dict.fromkeys(plain + [each for each in conclusions if each]))
        terms = [_constant(fis, variable, clause) for clause in clauses]
        numbers = {clause: number for number, clause in enumerate(clauses, 1)}
        column = np.array([numbers[each] if each else 0 for each in conclusions], dtype=int)
        silent = np.flatnonzero(column == 0)
        if len(silent):
            left_out.append(variable.name)
            for group in np.array_split(silent, min(len(silent), _MOST_ADDED_CONSTANTS)):
                terms.append(Term(f"rule{group[0] + 1}", "constant", variable.midpoint))
                column[group] = len(terms)
            terms = _fitted(fis, at, terms, column.tolist(), len(clauses))
        outputs.append(replace(variable, terms=tuple(terms), categorical=False))
        columns.append(column.tolist())
    if left_out:
        warn(
            f"some rules say nothing of {listing(left_out)}, which a Sugeno system cannot express: they were given"
            " constants that keep it near the original. A system for each output needs no such constants"
        )
    return _sugeno_with(fis, outputs, zip(*columns, strict=True))


def _sugeno_with(fis: FIS, outputs: list[Variable], consequents: Iterable[Iterable[int]]) -> FIS:
    rules = [rule.replace(consequent=row) for rule, row in zip(fis.rules, consequents, strict=True)]
    return fis.replace(type="sugeno", outputs=outputs, rules=rules, defuzz_method="wtaver")


def _constant(fis: FIS, variable: Variable, clause: Clause) -> Term:
    """The constant at the centroid of a conclusion."""
    term, points = variable.terms[clause.term], np.linspace(*variable.range, _CENTROID_POINTS)
    degrees, name = membership(fis, term, points) ** clause.power, term.name
    if clause.power != 1:
        name = f"{name}_{clause.power:g}"
    if clause.negated:
        degrees, name = 1 - degrees, f"not_{name}"
    return Term(name, "constant", float(points @ degrees / degrees.sum()) if degrees.any() else variable.midpoint)


def _fitted(fis: FIS, output: int, terms: list[Term], column: list[int], first_added: int) -> list[Term]:
    """The constants that bring one output nearest to the original's. `column` holds each rule's, from 1."""
    # An output that is 1 for one constant's rules and 0 for the others gives that constant's share of the mean.
    # Where no rule fires it is its midpoint, 0.
    indicator = Variable("share", (-1, 1), [("no", "constant", 0), ("yes", "constant", 1)])
    used = np.unique(column) - 1
    indicators = [replace(indicator, name=f"share{each}") for each in used]
    try:
        shares = _probed(_sugeno_with(fis, indicators, (1 + (used == number - 1) for number in column)))
        wanted = _probed(fis)[:, output]
    except ModelError:  # a user's function is still to be supplied
        return terms
    values = np.array([term.params[0] for term in terms])
    masses = shares.sum(axis=0)
    is_seen = (used >= first_added) & (masses > 0)
    values[used[is_seen]] = (wanted @ shares[:, is_seen]) / masses[is_seen]
    gram = shares.T @ shares
    ridge = np.diag(_RIDGE * (gram.diagonal() + 1))
    values[used] += np.linalg.solve(gram + ridge, (wanted - shares @ values[used]) @ shares)
    return [replace(term, params=value) for term, value in zip(terms, values.tolist(), strict=True)]


def _with_terms(fis: FIS, change: Callable[[Term], Term], type_reduction: str | None) -> FIS:
    inputs, outputs = (
        [replace(each, terms=tuple(t if t.shape in CONSEQUENTS else change(t) for t in each.terms)) for each in side]
        for side in (fis.inputs, fis.outputs)
    )
    return fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules, type_reduction=type_reduction)


def to_type1(fis: S) -> S:
    """A type-2 system with only the upper function of each term. A type-1 system is returned as it is."""

    def convert(member: FIS) -> FIS:
        if not member.is_type2:
            return member
        plain = _with_terms(member, lambda term: Term(term.name, term.shape, term.params), None)
        return plain.replace(
            functions={name: f for name, f in plain.functions.items() if name != member.type_reduction}
        )

    return _each_member(convert, fis)


def to_type2(fis: S, *, lower_scale: float | None = None, lower_lag: float | Iterable[float] | None = None) -> S:
    """An interval type-2 system whose upper functions are the system's terms. Sugeno consequents stay as they are.

    lower_scale: the height of the lower functions.
    lower_lag: the upper degree at which they start, as one number or as (left, right).
    By default a term keeps its own, or takes MATLAB's 1 and 0.2. A system is refused if it could not be evaluated as
    type-2, because of a shape, its defuzzifier or a hedge on a Sugeno consequent.
    """
    lags = tuple(lower_lag) if isinstance(lower_lag, Iterable) and not isinstance(lower_lag, str) else lower_lag

    def lowered(term: Term) -> Term:
        scale = (term.lower_scale or 1.0) if lower_scale is None else lower_scale
        return Term(term.name, term.shape, term.params, scale, term.lower_lag if lags is None else lags, term.height)

    def convert(member: FIS) -> FIS:
        try:
            require_type2(member)
        except ModelError as error:
            raise ModelError(f"{excerpt(member.name)} cannot be made type-2: {error}", error.place) from None
        return _with_terms(member, lowered, member.type_reduction or "karnikmendel")

    return _each_member(convert, fis)
