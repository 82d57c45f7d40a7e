"""Lowering: restating a system with only the features that another program has.

Each step is exact if it can be. Otherwise it takes the nearest form, and adds a Limitation to the list that it is
given.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fistool.errors import ModelError, excerpt, listing
from fistool.formats.importing import cogs_equals_wtaver
from fistool.formats.matlab_conventions import FOREIGN_SHAPES, shape_in_words
from fistool.formats.text_files import Limitation
from fistool.formats.vocabulary import point_list
from fistool.model import FIS, Array, Clause, Term, Variable, shapes
from fistool.model.conditions import (
    Compound,
    Condition,
    Statement,
    condition_of,
    joined,
    modified,
    rewritten,
)
from fistool.model.operators import OPERATORS, T_NORMS
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE, SHAPES, on_arrays
from fistool.model.system import operator_names, require_complete

#: The points of the line that stands in for a curve.
_CURVE_POINTS = 201


def degrees(term: Term, x: Array) -> Array:
    """The degrees of x in a type-1 term with a built-in shape."""
    if term.shape == shapes.POLYLINE:
        return term.height * shapes.polyline_degrees(x, term.params)
    shape = EVERY_SHAPE[term.shape]
    with np.errstate(all="ignore"):
        return term.height * on_arrays(shape.formula, ("x", *shape.params))(x, *np.array(term.params))


def _trace_points(variable: Variable, term: Term) -> Array:
    """Even steps over the range, and the term's corners within it."""
    return np.union1d(np.linspace(*variable.range, _CURVE_POINTS), np.clip(term.corners, *variable.range))


def _flat_outside(term: Term, low: float, high: float) -> Term | None:
    """The term that gives an input the degree of its clipped value, if it is made of straight lines."""
    points = shapes.points_of(term.shape, term.params, term.height)
    if points is None:
        return None
    if low < points[0][0] and points[-1][0] < high:
        return term
    first, last = degrees(term, np.array([low, high])).tolist()
    # Of a vertical edge at an end of the range, only the side that faces inward is left.
    at_low, at_high = ([point for point in points if point[0] == end] for end in (low, high))
    inside = [*at_low[-1:], *(point for point in points if low < point[0] < high), *at_high[:1]]
    return point_list(term.name, [low, first, *(number for point in inside for number in point), high, last])


def without_clipping(fis: FIS, limitations: list[Limitation], can_hold: Callable[[Term], bool] = lambda _: True) -> FIS:
    """The system with no clipped variable.

    A term with straight sides is made flat outside the range instead, unless the format `can_hold` it only as it is.
    """
    slopes = [term.params[:-1] for output in fis.outputs for term in output.terms if term.shape == "linear"]

    def flattened(term: Term, variable: Variable) -> Term | None:
        flat = None if fis.is_type2 or variable.categorical else _flat_outside(term, *variable.range)
        return None if flat and can_hold(term) and not can_hold(flat) else flat

    def unclipped(variable: Variable, terms: Sequence[Term | None], is_exact: bool) -> Variable:
        if not is_exact:
            limitations.append(Limitation("clipping", f"the clipping of {excerpt(variable.name)} to its range"))
        return replace(variable, clip=False, terms=tuple(a or b for a, b in zip(terms, variable.terms, strict=True)))

    inputs, outputs = list(fis.inputs), list(fis.outputs)
    for at, variable in enumerate(inputs):
        if variable.clip:
            terms = [flattened(term, variable) for term in variable.terms]
            inputs[at] = unclipped(variable, terms, all(terms) and not any(own[at] for own in slopes))
    for at, variable in enumerate(outputs):
        if variable.clip:
            outputs[at] = unclipped(variable, variable.terms, stays_in_range(fis, at))
    return fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules)


def stays_in_range(fis: FIS, output: int) -> bool:
    """Whether an output can never leave its range, so that clipping it changes nothing."""
    if fis.type == "mamdani":
        return True
    (low, high), terms = fis.outputs[output].range, fis.outputs[output].terms
    values = [term.params[0] if term.shape == "constant" else np.nan for term in terms]
    if fis.defuzz_method != "cogs" and not all(rule.conclusions[output] for rule in fis.rules):
        values.append(0.0)  # what a rule that leaves the output out contributes
    return fis.defuzz_method != "wtsum" and all(low <= value <= high for value in values)


def positional_defuzzifier(fis: FIS, variable: Variable, limitations: list[Limitation]) -> str:
    """The defuzzifier for a program that chooses a maximum by its position, where MATLAB goes by magnitude."""
    if fis.defuzz_method == "centroid_integral":
        limitations.append(
            Limitation("sampling", "the half weights that centroid_integral gives the first and the last sample")
        )
        return "centroid"
    if fis.defuzz_method not in ("som", "lom"):
        return fis.defuzz_method
    low, high = variable.range
    if low < 0 < high:
        what = f"the choice by magnitude that {fis.defuzz_method} makes for {excerpt(variable.name)}"
        limitations.append(Limitation("other", f"{what}, which has both signs"))
    return "leftmost" if (fis.defuzz_method == "som") == (high > 0) else "rightmost"


def for_matlab(fis: FIS, limitations: list[Limitation]) -> FIS:
    """The nearest system that has only MATLAB's features."""
    fis = without_clipping(fis.with_plain_rules(), limitations, _is_matlabs)
    inputs, outputs = ([_matlab_variable(each, limitations) for each in side] for side in (fis.inputs, fis.outputs))
    if fis.sampling:
        limitations.append(Limitation("sampling", f"sampling at {fis.sampling}"))
    method = _matlab_defuzzifier(fis, limitations)
    return fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules, defuzz_method=method, sampling=None)


def _is_matlabs(term: Term) -> bool:
    return term.shape not in FOREIGN_SHAPES and term.height == 1


def _matlab_defuzzifier(fis: FIS, limitations: list[Limitation]) -> str:
    """The nearest of MATLAB's defuzzifiers. Its som and lom go by magnitude, so the outputs' signs matter."""
    method, signs = fis.defuzz_method, {np.sign(end) for each in fis.outputs for end in each.range}
    if method in ("leftmost", "rightmost"):
        nearest = "som" if (method == "leftmost") == (1 in signs) else "lom"
        is_exact = not signs >= {-1, 1}
    elif method == "cogs":
        nearest, is_exact = "wtaver", cogs_equals_wtaver(fis.rules, fis.agg_method)
    elif method == "mom_first":
        nearest, is_exact = "mom", False
    else:
        return method
    if not is_exact:
        meaning = f" (singletons accumulated by {fis.agg_method})" if method == "cogs" else ""
        limitations.append(Limitation("other", f"the defuzzifier {method!r}{meaning}"))
    return nearest


def _matlab_variable(variable: Variable, limitations: list[Limitation]) -> Variable:
    name, terms = excerpt(variable.name), []
    if variable.default not in (None, variable.midpoint):
        what = f"the default {variable.fallback:g} of {name}, which takes its midpoint where no rule fires"
        limitations.append(Limitation("nan" if variable.default == "nan" else "default", what))
    for term in variable.terms:
        if term.shape == shapes.POLYLINE:
            term = point_list(term.name, term.params, term.height)
        label = f"term {excerpt(term.name)} of {name}"
        if term.shape in FOREIGN_SHAPES:
            limitations.append(Limitation("other", f"the {shape_in_words(term.shape)} of {label}"))
            term = _nearest_matlab_term(variable, term)
        elif term.height != 1:
            limitations.append(Limitation("other", f"the height of {label}"))
            term = replace(term, height=1.0)
        terms.append(term)
    return replace(variable, terms=tuple(terms), default=None)


@np.errstate(all="ignore")
def _nearest_matlab_term(variable: Variable, term: Term) -> Term:
    """The term of one of MATLAB's shapes with the least squared difference over the range."""
    from scipy.optimize import leastsq  # slow to import

    x = _trace_points(variable, term)
    x = np.resize(x, max(len(x), 4))  # a range with no width has one place, and the fit needs one for each parameter
    y, step = degrees(term, x), np.ptp(x) / len(x) or 1.0
    (a, d), (b, c) = (x[y >= part * y.max()][[0, -1]] for part in (0.05, 0.95))
    starts = {
        "trapmf": (a - step, b, c, d + step),
        "gaussmf": ((d - a + step) / 5, (b + c) / 2),
        "gauss2mf": ((b - a + step) / 2, b, (d - c + step) / 2, c),
        "gbellmf": ((c + d - a - b + step) / 4, 2, (b + c) / 2),
        "sigmf": (6 / (b - a + step), (a + b) / 2) if y[-1] > y[0] else (-6 / (d - c + step), (c + d) / 2),
        "pimf": (a - step, b, c, d + step),
    }

    def residuals(params: Array, name: str) -> Array:
        found = on_arrays(SHAPES[name].formula, ("x", *SHAPES[name].params))(x, *params)
        return np.where(np.isnan(found), 0, found) - y

    tried = [(name, np.array(start, float)) for name, start in starts.items()]
    tried += [(name, leastsq(residuals, start, (name,), full_output=True, maxfev=150)[0]) for name, start in tried]
    finite = [(name, params) for name, params in tried if np.isfinite(params).all()]
    valid = [(name, params) for name, params in finite if not SHAPES[name].fault(params.tolist())]
    name, params = min(valid, key=lambda each: np.square(residuals(each[1], each[0])).sum())
    return Term(term.name, name, params)


class LoweredRule(NamedTuple):
    """A rule whose operators are named, and whose conclusions are plain terms: (output, term)."""

    number: int
    condition: Condition
    conclusions: tuple[tuple[int, int], ...]
    weight: float


def operations_in(condition: Condition) -> frozenset[str]:
    """The names of the operators and hedges that a condition uses."""
    if not isinstance(condition, Compound):
        return frozenset()
    own = frozenset([condition.operation])
    return own.union(*map(operations_in, condition.parts)) if Compound in map(type, condition.parts) else own


def condition_text(condition: Condition, operand: Callable[[Any], str], conjunction: str, disjunction: str) -> str:
    """A condition with each inner join in brackets. `operand` writes a statement, or a part under NOT or a hedge."""
    if not isinstance(condition, Compound) or condition.operation not in OPERATORS:
        return operand(condition)
    texts = []
    for part in condition.parts:
        if type(part) is Compound and part.operation in OPERATORS:
            texts.append(f"({condition_text(part, operand, conjunction, disjunction)})")
        else:
            texts.append(operand(part))
    return (conjunction if condition.operation in T_NORMS else disjunction).join(texts)


class LoweredSystem:
    """A type-1 system's `terms` and `rules`, ready for a writer to print.

    A term that `can_spell` refuses, or a hedge that is not among `powers`, is replaced by a term of its own. Where that
    changes the answers, a Limitation is added to `limitations`.
    """

    def __init__(
        self, fis: FIS, can_spell: Callable[[Term], bool], powers: Collection[float], limitations: list[Limitation]
    ):
        require_complete(fis)
        if fis.is_type2:
            raise ModelError("it has no type-2 terms: to_type1 keeps their upper functions")
        self._fis, self._powers, self._losses = fis, powers, limitations
        self._variables = fis.inputs + fis.outputs
        if names := [term.shape for each in self._variables for term in each.terms if term.shape in fis.functions]:
            raise ModelError(f"it has no place for the user-defined function {listing(dict.fromkeys(names))}")
        #: For the inputs, and then the outputs.
        self.terms = [
            [term if can_spell(term) else self._as_term(at, term.name, Clause(k)) for k, term in enumerate(each.terms)]
            for at, each in enumerate(self._variables)
        ]
        self._added: dict[tuple[int, Clause | float], int] = {}
        self.rules: list[LoweredRule] = []
        plain, operators = cache(self._plain), operator_names(fis)
        for number, rule in enumerate(fis.rules, 1):
            if (condition := condition_of(rule)) != 0.0:
                self._add_rule(number, rewritten(condition, plain, operators), rule.conclusions, rule.weight)

    def _as_term(self, at: int, name: str, clause: Clause) -> Term:
        """A term whose degree is the clause's. For an output, points at its samples hold that exactly."""
        variable, term = self._variables[at], self._variables[at].terms[clause.term]
        if term.shape in CONSEQUENTS:
            raise ModelError(f"it has no place for the {term.shape} term {excerpt(term.name)}")
        points = shapes.points_of(term.shape, term.params, term.height)
        if points and clause.power == 1 and not clause.negated:
            return Term(name, shapes.POLYLINE, [number for point in points for number in point])
        if at >= len(self._fis.inputs):
            x = (self._fis.sampling or Sampling()).points(*variable.range)
        elif term.shape == "gaussmf" and term.height == 1:
            return Term(name, "gaussmf", (term.params[0] / clause.power**0.5, term.params[1]))
        else:
            x = _trace_points(variable, term)
            if clause.power != 1:
                what = f"the power {clause.power:g} on"
            else:
                what = "the height of" if term.height != 1 else f"the shape {term.shape} of"
            self._losses.append(Limitation("other", f"{what} term {excerpt(term.name)} of {excerpt(variable.name)}"))
        y = degrees(term, x) ** clause.power
        return through_points(name, x, 1 - y if clause.negated else y)

    def _term_for(self, at: int, given: Clause | float) -> int:
        """The place of the term that stands for a clause, or for a fixed degree or value. It is added on first use."""
        if (at, given) not in self._added:
            if isinstance(given, Clause):
                prefix = "not_" if given.negated else ""
                suffix = f"_{given.power:g}" if given.power != 1 else ""
                term = self._as_term(at, prefix + self._variables[at].terms[given.term].name + suffix, given)
            elif at < len(self._fis.inputs):
                term = Term("always", shapes.POLYLINE, (self._variables[at].range[0], given))
            else:
                term = Term("left_out", "constant", given)
            self._added[at, given] = len(self.terms[at])
            self.terms[at].append(term)
        return self._added[at, given]

    def _plain(self, condition: Statement | float) -> Statement:
        """The statement or fixed degree in a form that the format has, which may need an added term."""
        if not isinstance(condition, Statement):
            return Statement(0, Clause(self._term_for(0, condition)))
        at, clause = condition
        if clause.power in self._powers:
            return condition
        return Statement(at, Clause(self._term_for(at, clause._replace(negated=False)), clause.negated))

    def _add_rule(self, number: int, condition: Condition, given: Sequence[Clause | None], weight: float) -> None:
        fis, shared = self._fis, []
        for output, clause in enumerate(given):
            at = len(fis.inputs) + output
            if clause is None:
                if fis.defuzz_method in ("wtaver", "wtsum"):  # a rule that leaves an output out counts as 0
                    shared.append((output, self._term_for(at, 0.0)))
            elif clause.power == 1 and not clause.negated:
                shared.append((output, clause.term))
            elif fis.type == "mamdani":
                shared.append((output, self._term_for(at, clause)))
            elif hedges := {0.5: ["very"], 2.0: ["somewhat"], 4.0: ["somewhat"] * 2}.get(clause.power):
                hedged = condition  # Octave takes a root of the strength
                for hedge in hedges:
                    hedged = Compound(hedge, (hedged,)) if 2 not in self._powers else modified(hedge, hedged)
                self.rules.append(LoweredRule(number, hedged, ((output, clause.term),), weight ** (1 / clause.power)))
            else:
                raise ModelError(f"it has no place for the power {clause.power:g} on the consequent of rule {number}")
        if shared:
            self.rules.append(LoweredRule(number, condition, tuple(shared), weight))

    def merge_by_term(self, operator: str) -> bool:
        """Join the rules of each term into one, unless their weights are in the way."""
        alike: dict[tuple[int, int], list[LoweredRule]] = {}
        for rule in self.rules:
            for conclusion in rule.conclusions:
                alike.setdefault(conclusion, []).append(rule)
        if any(len(own) > 1 and any(rule.weight != 1 for rule in own) for own in alike.values()):
            return False
        self.rules = [
            own[0]._replace(condition=joined(operator, [rule.condition for rule in own]), conclusions=(conclusion,))
            for conclusion, own in alike.items()
        ]
        return True


def through_points(name: str, x: Array, y: Array) -> Term:
    return point_list(name, np.column_stack([x, np.clip(y, 0, 1)]).ravel().tolist())
